"""Whether what is served is the model that was judged."""

from dataclasses import replace

import numpy as np

from defectgate_runner.checks.base import CheckResult, Family, Rule, failed, not_needed, passed
from defectgate_runner.facts.served import ServedLoad, ServedScores, Suspect
from defectgate_runner.metrics.fidelity import distance, relative_distance
from defectgate_runner.metrics.paired import PairedTest
from defectgate_runner.metrics.summary import headline
from defectgate_runner.phrases import listing, told_apart

SERVED_LOADING = Family("Served model")
SERVED = Family("Served scores")

_OTHER_MODEL = (
    "It is probably stale or damaged, or prepares its input in another way. Export and deploy this checkpoint again, "
    "in eval mode. If an endpoint computes in a lower precision, state that as served.precision."
)
_HARMFUL = "Quantise only the MatMul operators, or each channel apart, or serve the model in fp16."


@SERVED_LOADING.check(
    "served_loadable",
    "fatal",
    "The export is found, has the declared digest, loads, and has the declared input size and number of classes.",
    "Export the model again, and upload it whole.",
)
def _loadable(load: ServedLoad, rule: Rule) -> CheckResult:
    return failed(load.problem, advice=load.advice) if load.problem else passed(f"opened {load.address}")


def _closeness(scores: ServedScores, suspect: Suspect) -> float:
    """The distance that is left if the fault is there, as a share of the distance as declared."""
    declared = distance(scores.checkpoint.probabilities[suspect.tiles], scores.served.probabilities[suspect.tiles])
    left = distance(suspect.ours, suspect.theirs)
    return left / declared if declared and np.isfinite(left) else 1


def _changes(scores: ServedScores, least: float) -> str:
    names = [scores.checkpoint.tiles[index].name for index in scores.changed(least)]
    flipped = f"{len(scores.flipped)} of {len(scores.checkpoint.tiles)} tiles are flagged differently"
    return f"{flipped}; most changed: {listing(names)}" if names else flipped


@SERVED.check(
    "served_matches",
    "critical",
    "The served scores are the checkpoint's, within the limit for the precision. Quantised scores may differ by "
    "`int8` times their spread in log-odds, if the last layer is within `steps` quantisation steps of the "
    "checkpoint's. They fail if an earlier model or another preprocessing cuts the difference to under the share "
    "`explained`.",
    _OTHER_MODEL,
    fp32=0.002,
    fp16=0.03,
    bf16=0.1,
    int8=0.5,
    steps=0.5,
    explained=0.8,
)
def _matches(scores: ServedScores, rule: Rule) -> CheckResult:
    if broken := int((~np.isfinite(scores.served.probabilities).all(axis=1)).sum()):
        advice = "Its weights are damaged, or its activations overflow. Export it again, or in a higher precision."
        return failed(
            f"the served model's scores are not finite on {broken} tiles; {_changes(scores, 0.5)}", advice=advice
        )
    quantised, own = scores.precision == "int8", scores.checkpoint.model.precision
    limit, largest = max(rule[own], rule["fp32" if quantised else scores.precision]), float(scores.differences.max())
    found = f"{scores.precision} scores differ from the checkpoint's by up to {told_apart(largest, limit)[0]}"
    if largest <= limit:
        return passed(f"{found}; the limit is {limit:g}")
    if not quantised:
        found += f", and the limit is {limit:g}"

    def blocked(cause: str, advice: str | None = None) -> CheckResult:
        return failed(f"the served model {cause}: its {found}; {_changes(scores, limit)}", advice=advice)

    def fits(suspect: Suspect) -> bool:
        if quantised:
            return relative_distance(suspect.ours, suspect.theirs) <= rule["int8"]
        return bool(np.abs(suspect.ours - suspect.theirs).max() <= limit)

    suspect = min(filter(fits, scores.suspects), key=lambda each: _closeness(scores, each), default=None)
    if suspect and _closeness(scores, suspect) < rule["explained"]:
        return blocked(f"probably {suspect.cause}", suspect.fix)
    if (scores.last_layer_error or 0) > rule["steps"]:
        advice = "Export the checkpoint that is being judged, and upload it before the gate starts."
        return blocked("is stale or damaged, since its last layer is not the checkpoint's", advice)
    if not quantised:
        return blocked("is not this checkpoint")
    share = relative_distance(scores.checkpoint.probabilities, scores.served.probabilities)
    found += ", or by {} of their spread, and the limit is {}".format(*told_apart(share, rule["int8"]))
    if share > rule["int8"]:
        return blocked(
            "is harmed by its quantisation, or is another model", f"{_HARMFUL} If that fails, export it again."
        )
    return passed(f"{found}; {_changes(scores, 1)}")


@SERVED.check(
    "served_quality",
    "critical",
    "Quantisation lowers no AP or F1 by more than the share `max` beyond noise at the level `alpha`. Where it moves "
    "the scores by over `moved` times their spread, noise does not excuse such a drop in the mean of the classes.",
    f"The quantisation is harmful. {_HARMFUL}",
    max=0.05,
    alpha=0.05,
    moved=0.2,
)
def _quality(scores: ServedScores, rule: Rule) -> CheckResult:
    if scores.precision != "int8":
        return not_needed("the served model is not quantised, so its scores must match")
    served = replace(scores.served, probabilities=np.nan_to_num(scores.served.probabilities, posinf=0, neginf=0))
    test = PairedTest("checkpoint", scores.checkpoint, served, rule["alpha"])
    moved = relative_distance(scores.checkpoint.probabilities, served.probabilities) > rule["moved"]
    # In a sample, one heavy tile that flips could lower a mean, so the scored tiles themselves must show it too.
    before, after = headline(scores.checkpoint.unweighted()), headline(served.unweighted())
    lower = {name for name in after if name.startswith("macro_") and after[name] < (1 - rule["max"]) * before[name]}
    harms = {
        drop.metric: drop
        for drop in test.drops
        if drop.relative > rule["max"] and (drop.beyond_noise or (moved and drop.metric in lower))
    }
    if not harms:
        return passed("quantisation lowers no AP or F1 beyond noise")
    worst = sorted(harms.values(), key=lambda drop: -drop.relative)
    drops = listing([f"{drop.metric} drops from {drop.before:.3f} to {drop.after:.3f}" for drop in worst])
    return failed(f"in the served model, {drops}; {_changes(scores, 1)}")
