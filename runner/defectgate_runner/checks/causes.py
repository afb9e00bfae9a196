"""Whether the model is used as it was trained. These checks name the cause behind a fall in accuracy."""

from dataclasses import dataclass

import numpy as np

from defectgate_api.spec.model import BACKGROUND
from defectgate_runner.checks.base import Family, Outcome, Rule, failed, passed, skipped
from defectgate_runner.metrics.affinity import Lean
from defectgate_runner.metrics.noise import Jackknife
from defectgate_runner.metrics.scores import UNKNOWN, Scores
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


def _gaps(truth: np.ndarray, outputs: Floats) -> Floats:
    """How much higher each output is on the tiles with a class than on those without."""
    return np.asarray(outputs[truth == 1].mean(axis=0) - outputs[truth == 0].mean(axis=0))


@CAUSES.check(
    "class_order",
    "critical",
    "No other order of the outputs raises the AUC of the classes that it moves by `max`, to a mean of `auc` (on the "
    "synthetic set, each to `synthetic_auc`).",
    "The labels had another order in training (image folders sort alphabetically), or rows of the last layer were "
    "swapped. Put model.classes, and the serving code, in the trainer's order.",
    max=0.1,
    auc=0.8,
    synthetic_auc=0.98,
)
def _class_order(suspects: Suspects, rule: Rule) -> Outcome:
    scores, outputs = suspects.scores, suspects.scores.model.classes
    truths = {name: scores.labels[:, column] for column, name in enumerate(scores.classes)}
    if BACKGROUND in outputs and scores.intact.any():
        truths[BACKGROUND] = np.where(scores.intact, 1, np.where(scores.defective, 0, UNKNOWN))
    fit = np.array(
        [
            [auc(truth[truth != UNKNOWN] == 1, output[truth != UNKNOWN]) for output in scores.probabilities.T]
            for truth in truths.values()
        ]
    )
    rows, own = np.arange(len(truths)), np.array([outputs.index(name) for name in truths])
    if (fit.max(axis=1) - fit[rows, own]).max() > rule["max"]:
        from scipy.optimize import linear_sum_assignment

        # The small bonus leaves a class where it is when nothing is gained by moving it.
        _, best = linear_sum_assignment(fit + 0.02 * (np.arange(len(outputs)) == own[:, None]), maximize=True)
        moved = rows[best != own]
        reached = fit[moved, best[moved]]
        # Even a random head ranks some class well with some output; a reordered one ranks as well as a healthy one.
        sound = moved.size and (
            reached.min() >= rule["synthetic_auc"] if suspects.synthetic else reached.mean() >= rule["auc"]
        )
        # An output that never fires can still rank a class well. The class's own output must tell less of it.
        gaps = np.array([_gaps(truth, scores.probabilities) for truth in truths.values()])
        fires = gaps[moved, best[moved]].sum() > max(gaps[moved, own[moved]].sum(), 0)
        if sound and fires and (reached - fit[moved, own[moved]]).mean() > rule["max"]:
            names = list(truths)
            return failed(", ".join(f"the {outputs[best[row]]} output detects {names[row]}" for row in moved))
    return passed("each output detects its own class")
