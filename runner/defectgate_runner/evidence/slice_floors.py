"""Measures the slices that `gate.sliceFloors` names. A floor that cannot be judged ends the run."""

from collections.abc import Collection, Sequence

from defectgate_api.parsing import suggest
from defectgate_api.spec.policy import SliceFloor
from defectgate_runner.data.labelled import LabelledImage, LabelledSet
from defectgate_runner.data.selection import has_examples
from defectgate_runner.data.tiles import FEWEST_EXAMPLES, Tile
from defectgate_runner.errors import CannotJudge
from defectgate_runner.evidence.container import Evidence, provides
from defectgate_runner.evidence.context import Context
from defectgate_runner.facts.absence import NotNeeded
from defectgate_runner.facts.accuracy import Quality
from defectgate_runner.facts.slice_floors import SliceFloors, SliceReading
from defectgate_runner.metrics.slices import slice_metrics
from defectgate_runner.metrics.summary import CLASS_METRICS
from defectgate_runner.metrics.tile_table import Slice, slice_members


@provides("score")
def slice_floors(context: Context, labelled: LabelledSet | None, evidence: Evidence) -> SliceFloors:
    if not context.spec.gate.slice_floors:
        raise NotNeeded("the manifest gives no gate.sliceFloors")
    images, quality = labelled.images if labelled else [], evidence.get(Quality)
    whole_set = {part: [images[index] for index in members.tolist()] for part, members in slice_members(images).items()}
    readings, unjudged = [], []
    for index, floor in enumerate(context.spec.gate.slice_floors):
        where = f"gate.sliceFloors[{index}]"
        parts, classes = _slices_named(floor, whole_set, where), _classes_of(floor, quality.scores.classes, where)
        judged = [part for part in parts if _can_show(floor.metric, classes, whole_set[part])]
        if not judged:
            lacking = f"The {parts[0]} has fewer" if floor.value else f"No {floor.column} has that many"
            raise CannotJudge(
                "TooFewExamples",
                f"{where} cannot be judged: {floor.metric} needs {FEWEST_EXAMPLES} examples of a class and, unless it "
                f"is a recall, {FEWEST_EXAMPLES} without it. {lacking}.",
                "Label more images there, or remove the floor.",
            )
        readings += [_reading(floor, part, classes, quality, where) for part in judged]
        unjudged += [f"{floor.metric} in {part}" for part in parts if part not in judged]
    return SliceFloors(readings, unjudged)


def _slices_named(floor: SliceFloor, slices: Collection[Slice], where: str) -> list[Slice]:
    """Case does not matter, as in the label files."""
    if not (columns := sorted({part.column for part in slices})):
        raise _bad_floor(where, "column", floor.column, "the data has no slices; name the column in dataset.slices")
    if not (parts := [part for part in slices if part.column.casefold() == floor.column.casefold()]):
        raise _bad_floor(where, "column", floor.column, suggest(floor.column[:80], columns))
    if floor.value is None:
        return parts
    if not (named := [part for part in parts if part.value.casefold() == floor.value.casefold()]):
        raise _bad_floor(where, floor.column, floor.value, suggest(floor.value[:80], (part.value for part in parts)))
    return named


def _classes_of(floor: SliceFloor, classes: list[str], where: str) -> list[str]:
    by_metric = {f"class_{name}_{kind}": [name] for name in classes for kind in CLASS_METRICS}
    by_metric |= dict.fromkeys(("macro_f1", "macro_ap", "ap50_95"), classes)
    if floor.metric not in by_metric:
        raise _bad_floor(where, "metric", floor.metric, suggest(floor.metric[:80], by_metric))
    return by_metric[floor.metric]


def _can_show(metric: str, classes: list[str], images: Sequence[LabelledImage | Tile]) -> bool:
    sides = (True,) if metric.endswith("_recall") else (True, False)
    return any(all(has_examples(images, name, label=side) for side in sides) for name in classes)


def _reading(floor: SliceFloor, part: Slice, classes: list[str], quality: Quality, where: str) -> SliceReading:
    scores = quality.slices.get(part)
    metrics = slice_metrics(scores) if scores and _can_show(floor.metric, classes, scores.tiles) else {}
    if floor.metric in metrics:
        return SliceReading(part, floor.metric, metrics[floor.metric], floor.min)
    if "ap50" in floor.metric and not quality.scores.tiles[0].cut:
        raise _bad_floor(where, "metric", floor.metric, "it needs whole frames, and dataset.tileSize")
    raise CannotJudge(
        "TooFewExamples",
        f"{where} cannot be judged: the sample holds too little of the {part} to show {floor.metric}.",
        "Set profile: full, which scores every image.",
    )


def _bad_floor(where: str, kind: str, name: str, hint: str) -> CannotJudge:
    return CannotJudge(
        "BadSliceFloor",
        f"{where} names the {kind} {name[:80]!r}, which this run does not have ({hint}).",
        "Correct the floor, or remove it.",
    )
