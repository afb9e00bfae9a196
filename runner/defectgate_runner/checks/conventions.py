"""Whether the model is used as it was trained. These checks name the cause behind a drop in accuracy."""

from dataclasses import replace

import numpy as np

from defectgate_runner.checks.base import CheckResult, Family, Rule, failed, not_needed, passed, skipped
from defectgate_runner.facts.conventions import EmbeddingScale, OutputOrder, ReferenceFacts, Trial, Trials
from defectgate_runner.metrics.agreement import is_informative, mismatch, proves
from defectgate_runner.metrics.noise import Jackknife
from defectgate_runner.metrics.order import reordering
from defectgate_runner.metrics.summary import squared_error
from defectgate_runner.metrics.tiles import auc
from defectgate_runner.phrases import told_apart

REFERENCE = Family("Reference outputs")
CONVENTION = Family("Training conventions")
ORDER = Family("Class order")

REFERENCE_LIMITS = {"fp32": 0.02, "fp16": 0.04, "bf16": 0.1}
_LEARNT_AUC = 0.65
_SATURATED = (
    "the reference outputs are all too close to 0 or 1 to prove anything; write them unrounded, for more images"
)


@REFERENCE.check(
    "reference_outputs",
    "critical",
    "The trainer's own outputs on known images are reproduced within the limit for the precision, and as "
    "closely in log-odds. Another checkpoint's outputs are skipped.",
    "The gate does not run the model as the trainer did, or the file belongs to another checkpoint. Compare "
    "model.imageSize, resize, cropFrom, interpolation, mean, std, pooling, normalize, activation "
    "and the order of the classes.",
    floor=False,
    **REFERENCE_LIMITS,
)
def _reference(facts: ReferenceFacts, rule: Rule) -> CheckResult:
    limit = rule[facts.precision]
    misses, largest = mismatch(facts.ours, facts.theirs, limit).max(axis=1), np.abs(facts.ours - facts.theirs).max()
    detail = "scores differ from the trainer's by up to {}; the limit is {}".format(*told_apart(largest, limit))
    if misses.max() <= 1:
        return passed(detail) if is_informative(facts.theirs) else skipped(_SATURATED)
    if facts.of_another_model or any(mismatch(each, facts.theirs, limit).max() <= 1 for each in facts.earlier):
        return skipped("the reference outputs are those of another model")
    if largest <= limit:
        detail = "scores are as sure as the trainer's, but their log-odds differ"
    return failed(
        f"{detail}, and {facts.names[misses.argmax()]} is the worst of {(misses > 1).sum()} images that differ"
    )


@CONVENTION.check(
    "embedding_scale",
    "critical",
    "The head is given embeddings of the length that it was trained on. It fails if the standard deviation of its "
    "logits is over `max` or under `min`, and the other `model.normalize` would mend that. It is skipped if reference "
    "outputs match.",
    "The head is given embeddings of another scale than it was trained on.",
    min=0.15,
    max=20,
)
def _scale(scale: EmbeddingScale, rule: Rule) -> CheckResult:
    if (known := scale.reference) and proves(known.ours, known.theirs, REFERENCE_LIMITS[known.precision]):
        return not_needed("the reference outputs prove the scale")
    spread = f"its logits spread by {scale.declared:.3g}, and would spread by {scale.otherwise:.3g}"
    if scale.normalize == "none" and scale.declared > rule["max"] >= scale.otherwise:
        return failed(
            f"the head was probably trained on unit-length embeddings, and is given longer ones: {spread} on those",
            advice="If your code normalises the embeddings, set model.normalize: l2, and measure the floors again with "
            "`defectgate init`. If it does not, prove that with --reference-outputs.",
        )
    if scale.normalize == "l2" and scale.declared < rule["min"] < 5 * rule["min"] < scale.otherwise:
        return failed(
            f"the head was probably trained on unscaled embeddings, and is given unit-length ones: {spread} on those",
            advice="If your code does not normalise the embeddings, set model.normalize: none. If it does, the head "
            "has barely been trained.",
        )
    return passed(f"the logits spread by {scale.declared:.3g}")


def _significant_gain(trial: Trial, rule: Rule) -> float:
    """The log of the first layer's gain ratio for the trial's convention, or 0 if that could be chance."""
    if trial.gain is None or trial.gain.value <= rule["lean"]:
        return 0
    # A head that has learnt nothing from these embeddings can respond more to any of them.
    if np.mean([auc(*trial.otherwise.of_class(name)[:2]) for name in trial.otherwise.ranked] or 0) < _LEARNT_AUC:
        return 0
    # Part of the ratio comes from the images, and the baseline shares that part.
    excess = trial.gain - trial.baseline_gain if trial.baseline_gain else trial.gain
    if excess.value <= 2 * rule["lean"]:
        return 0
    return trial.gain.value * (excess.value > Jackknife(trial.declared).margin(None, excess.left_out, rule["alpha"]))


@CONVENTION.check(
    "training_convention",
    "critical",
    "The head was trained with the declared pooling, activation and input. It fails if another choice lowers the "
    "squared error by both the share `max` and the amount `margin`. It also fails if the first layer responds more to "
    "another choice by over twice the share `lean`, beyond noise at the level `alpha` and beyond what the baseline "
    "shows.",
    "The head was trained in another way than the manifest declares.",
    max=0.5,
    margin=0.015,
    lean=0.02,
    alpha=0.025,
)
def _convention(trials: Trials, rule: Rule) -> CheckResult:
    errors = [(squared_error(trial.declared), squared_error(trial.otherwise), trial) for trial in trials.each]
    declared, otherwise, trial = min(errors, key=lambda error: error[1] / max(error[0], 1e-9))
    if declared - otherwise > max(rule["margin"], rule["max"] * declared):
        return failed(
            f"the head works far better with {trial.convention.name}: its squared error is {otherwise:.3f}, against "
            f"{declared:.3f} as declared",
            advice=trial.convention.fix,
        )
    trial = max(trials.each, key=lambda each: _significant_gain(each, rule))
    if gain := _significant_gain(trial, rule):
        before = f" (the baseline's: {np.expm1(trial.baseline_gain.value):+.0%})" if trial.baseline_gain else ""
        return failed(
            f"the head was probably trained with {trial.convention.name}: its first layer responds "
            f"{np.expm1(gain):.0%} more to that than to what is declared{before}",
            advice=trial.convention.fix,
        )
    return passed(f"nothing points to {', '.join(trial.convention.name for trial in trials.each)}")


@ORDER.check(
    "class_order",
    "critical",
    "Each output detects its own class. It fails if another order raises the AUC of the moved classes by `max`, to at "
    "least `auc` (`synthetic_auc` on the synthetic set). It also fails if two outputs have traded places since the "
    "baseline, with a correlation over `reversal`.",
    "The labels had another order in training (image folders sort alphabetically), or rows of the last layer were "
    "swapped. Put model.classes, and the serving code, in the trainer's order.",
    max=0.1,
    auc=0.8,
    synthetic_auc=0.98,
    reversal=0.3,
)
def _class_order(order: OutputOrder, rule: Rule) -> CheckResult:
    moved = reordering(
        order.scores,
        order.baseline,
        gain=rule["max"],
        floor=rule["synthetic_auc"] if order.synthetic else rule["auc"],
        each_reaches=order.synthetic,
        reversal=rule["reversal"],
    )
    if not moved:
        return passed("each output detects its own class")
    detail = ", ".join(f"the {output} output detects {name}" for name, output in moved.items())
    return replace(failed(detail), classes=(*moved, *moved.values()))
