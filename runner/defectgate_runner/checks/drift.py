"""Whether the frozen backbone is still the same."""

from defectgate_runner.checks.base import CheckResult, Family, Rule, failed, passed
from defectgate_runner.facts.comparison import Drift
from defectgate_runner.facts.trained_blocks import trained_names
from defectgate_runner.facts.weights import Departures
from defectgate_runner.phrases import listing, told_apart

PUBLISHED = Family("Published backbone")
DRIFT = Family("Embedding drift")

# Saving in bf16 moves a tensor by up to half of this.
_ROUNDING = 0.015


@PUBLISHED.check(
    "backbone_intact",
    "critical",
    "On a first run, each tensor of the backbone is within the share `max` of the published DINOv2 weights. A changed "
    "last norm, or a backbone whose last block was trained too, is only info.",
    "Part of the backbone was overwritten, misplaced or never loaded. Export the checkpoint again. If you changed it "
    "on purpose, name the model in baseline.accept.",
    max=0.1,
)
def _intact(departures: Departures, rule: Rule) -> CheckResult:
    names = departures.names
    distance = dict(zip(names, departures.distances.diagonal(), strict=True))
    far = [name for name in names if distance[name] > rule["max"]]
    if moved := [name for name in far if departures.distances[names.index(name)].min() <= _ROUNDING]:
        return failed(f"backbone tensors have changed places: {listing(moved)}")
    free = trained_names(names, departures.trained_blocks)
    changed = [name for name in names if distance[name] > _ROUNDING and name not in free]
    far = [name for name in far if name not in free]
    last_block = f"blocks.{max(int(name.split('.')[1]) for name in names if name.startswith('blocks.'))}."
    # Fine-tuning starts at the head, so it moves nothing deeper without moving the last block. Below declared
    # blocks, only a change of many tensors is training.
    trained = len(changed) > len(names) / 4 if free else any(name.startswith(last_block) for name in changed)
    if not trained and (damaged := [name for name in far if not name.startswith("norm.")]):
        return failed(f"the backbone is the published one, except for {listing(damaged)}")
    if changed:
        return failed(
            f"{len(changed)} of {len(names)} backbone tensors are not the published ones: {listing(changed)}",
            advice="Nothing to do if you fine-tuned or quantised it. Otherwise it was not frozen in training.",
            at_most="info",
        )
    return passed("the backbone is the published one" + (", except for its trained blocks" if free else ""))


def _what_changed(drift: Drift) -> str:
    now, reference = drift.now.tensor_digests, drift.reference.tensor_digests
    changed = [name for name, digest in now.items() if reference.get(name) != digest]
    if not changed:
        return "The backbone's weights are the same, so preprocessing, precision, a library or the device has changed."
    if len(changed) > 0.9 * len(now):
        return "Nearly every tensor differs: this is another backbone, or a fine-tuned one, and the head must match it."
    if {now[name] for name in changed} <= set(reference.values()):
        return f"Backbone tensors have changed places: {listing(changed)}."
    return (
        f"The backbone is not frozen, or was damaged, in {listing(changed)}. If each release trains its last blocks, "
        "set model.trainedBlocks."
    )


def _frozen_part(drift: Drift) -> CheckResult:
    now, reference = drift.now.tensor_digests, drift.reference.tensor_digests
    frozen = sorted((now.keys() | reference.keys()) - trained_names(now, drift.trained_blocks))
    changed = [name for name in frozen if now.get(name) != reference.get(name)]
    if changed := [*changed, *(f"model.{name}" for name in drift.changed_settings)]:
        return failed(
            f"only the last {drift.trained_blocks} blocks may change, but so has {listing(changed)}",
            advice=f"The rest of the backbone was not frozen, was damaged, or is fed otherwise. {drift.how_to_accept}",
        )
    return passed(f"only the last {drift.trained_blocks} blocks have changed")


@DRIFT.check(
    "embedding_drift",
    "critical",
    "The probe images' embeddings keep a cosine similarity of `min` to those of the anchor, or of a backbone that was "
    "accepted since. Their mean, in standard deviations, and their variance move by at most `max`. If the blocks in "
    "`model.trainedBlocks` have changed, every other tensor must be the same instead.",
    "The backbone, the preprocessing or the runtime has changed.",
    min=0.99,
    max=0.05,
)
def _drift(drift: Drift, rule: Rule) -> CheckResult:
    if drift.trained_blocks:
        return _frozen_part(drift)
    now, reference = drift.now.probes, drift.reference.probes
    if now.shape != reference.shape:
        cause = "The backbone has another width, or only one of the two models is built by model.code."
        detail = "the embeddings have another shape than the reference's, so they cannot be compared"
        return failed(detail, advice=f"{cause} {drift.how_to_accept}")
    cosine = drift.now.lowest_cosine(drift.reference)
    mean_shift = float(abs(now.mean() - reference.mean()) / reference.std())
    variance_shift = float(abs(now.var() / reference.var() - 1))
    shown, limit = told_apart(cosine, rule["min"])
    detail = (
        f"the lowest cosine to the reference is {shown} (at least {limit}); the mean moved "
        f"{mean_shift:.1%} and the variance {variance_shift:.1%} (at most {rule['max']:.0%})"
    )
    if cosine >= rule["min"] and max(mean_shift, variance_shift) <= rule["max"]:
        return passed(detail)
    return failed(detail, advice=f"{_what_changed(drift)} {drift.how_to_accept}")
