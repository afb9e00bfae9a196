"""Whether the model is used as it was trained. These checks name the cause behind a fall in accuracy."""

from dataclasses import dataclass

import numpy as np

from defectgate_runner.checks.base import Family, Outcome, Rule, failed, passed, skipped
from defectgate_runner.metrics.affinity import Lean
from defectgate_runner.metrics.noise import Jackknife
from defectgate_runner.metrics.order import better_order, traded_places
from defectgate_runner.metrics.scores import Scores
from defectgate_runner.metrics.tiles import Floats, auc


@dataclass(frozen=True)
class Convention:
    """Another way in which the head might have been trained."""

    name: str
    fix: str


@dataclass(frozen=True)
class Trial:
    """The same tiles, scored as declared and under another convention."""

    convention: Convention
    declared: Scores
    otherwise: Scores
    lean: Lean | None = None
    baseline_lean: Lean | None = None


@dataclass(frozen=True)
class ReferenceFacts:
    names: list[str]
    precision: str
    theirs: Floats
    ours: Floats
    otherwise: dict[Convention, Floats]
    """Our outputs under other conventions, on all the images or the first few."""


@dataclass(frozen=True)
class Suspects:
    scores: Scores
    trials: list[Trial]
    synthetic: bool = False
    baseline: Scores | None = None


REFERENCE = Family[ReferenceFacts | None]("Reference outputs")
CAUSES = Family[Suspects]("Causes")

_LEARNT_AUC = 0.65


@REFERENCE.check(
    "reference_outputs",
    "critical",
    "The trainer's own outputs on known images are reproduced within the limit for the precision.",
    "The gate does not run the model as the trainer did, or the file belongs to another checkpoint. Compare "
    "model.imageSize, resize, interpolation, mean, std, pooling, activation and the order of the classes.",
    fp32=0.02,
    fp16=0.04,
    bf16=0.1,
)
def _reference(facts: ReferenceFacts | None, rule: Rule) -> Outcome:
    if facts is None:
        return skipped("the manifest gives no referenceOutputs")
    errors, limit = np.abs(facts.ours - facts.theirs).max(axis=1), rule[facts.precision]
    detail = f"scores differ from the trainer's by up to {errors.max():.2g}; the limit is {limit:g}"
    if errors.max() <= limit:
        return passed(detail)
    detail += f", and {facts.names[errors.argmax()]} is the worst of {(errors > limit).sum()} images over it"
    misses = {way: np.abs(outputs - facts.theirs[: len(outputs)]).max() for way, outputs in facts.otherwise.items()}
    if misses and misses[best := min(misses, key=misses.__getitem__)] <= limit:
        return failed(f"{detail}; they match with {best.name}", advice=best.fix)
    return failed(detail)


def squared_error(scores: Scores) -> float:
    """The mean squared error of the known labels, with each class's positives weighing as much as its negatives."""
    errors = (scores.confidences - scores.labels) ** 2
    sides = [errors[scores.labels[:, at] == side, at] for at in range(len(scores.classes)) for side in (0, 1)]
    return float(np.mean([side.mean() for side in sides if side.size]))


def _leaning(trial: Trial, rule: Rule) -> float:
    """How far the first layer leans to the trial's convention, or 0 if that could be chance."""
    if trial.lean is None or trial.lean.value <= rule["lean"]:
        return 0
    # A head that has learnt nothing from these embeddings leans anywhere.
    if np.mean([auc(*trial.otherwise.of_class(name)[:2]) for name in trial.otherwise.classes]) < _LEARNT_AUC:
        return 0
    # Some of a lean comes from the images, and the baseline shares that part.
    excess = trial.lean - trial.baseline_lean if trial.baseline_lean else trial.lean
    if excess.value <= 2 * rule["lean"]:
        return 0
    return trial.lean.value * (excess.value > Jackknife(trial.declared).margin(None, excess.left_out, rule["alpha"]))


@CAUSES.check(
    "training_convention",
    "critical",
    "No other pooling, activation or input (BGR, unnormalised) cuts the squared error by `max` of itself and by "
    "`margin`. The first layer leans to none by `lean`, and by twice that beyond the baseline's at level `alpha`.",
    "The head was trained in another way than the manifest declares.",
    max=0.5,
    margin=0.015,
    lean=0.02,
    alpha=0.025,
)
def _convention(suspects: Suspects, rule: Rule) -> Outcome:
    if not suspects.trials:
        return skipped("model.code builds the model")
    errors = [(squared_error(trial.declared), squared_error(trial.otherwise), trial) for trial in suspects.trials]
    declared, otherwise, trial = min(errors, key=lambda error: error[1] / max(error[0], 1e-9))
    if declared - otherwise > max(rule["margin"], rule["max"] * declared):
        return failed(
            f"the head works far better with {trial.convention.name}: its squared error is {otherwise:.3f}, against "
            f"{declared:.3f} as declared",
            advice=trial.convention.fix,
        )
    trial = max(suspects.trials, key=lambda each: _leaning(each, rule))
    if leaning := _leaning(trial, rule):
        before = f", against {np.expm1(trial.baseline_lean.value):+.0%} for the baseline" if trial.baseline_lean else ""
        return failed(
            f"the head's first layer fits {trial.convention.name} better than what is declared: its gain there is "
            f"{np.expm1(leaning):+.0%}{before}",
            advice=trial.convention.fix,
        )
    return passed(f"nothing points to {', '.join(trial.convention.name for trial in suspects.trials)}")


@CAUSES.check(
    "class_order",
    "critical",
    "No other order of the outputs raises the AUC of the classes that it moves by `max`, to a mean of `auc` (on the "
    "synthetic set, each to `synthetic_auc`). No two differ the other way round from the baseline's, by a correlation "
    "of `reversal`.",
    "The labels had another order in training (image folders sort alphabetically), or rows of the last layer were "
    "swapped. Put model.classes, and the serving code, in the trainer's order.",
    max=0.1,
    auc=0.8,
    synthetic_auc=0.98,
    reversal=0.3,
)
def _class_order(suspects: Suspects, rule: Rule) -> Outcome:
    floor = rule["synthetic_auc"] if suspects.synthetic else rule["auc"]
    moved = better_order(suspects.scores, rule["max"], floor, each_reaches=suspects.synthetic)
    if not moved and suspects.baseline:
        moved = traded_places(suspects.scores, suspects.baseline, rule["reversal"])
    if moved:
        return failed(", ".join(f"the {output} output detects {name}" for name, output in moved.items()))
    return passed("each output detects its own class")
