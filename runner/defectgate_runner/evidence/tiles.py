"""The tiles that a run scores, and what they share with the training set."""

from defectgate_runner.data.labelled import LabelledSet, read_labelled
from defectgate_runner.data.selection import tiles_for
from defectgate_runner.data.tiles import TileSet
from defectgate_runner.evidence.container import provides
from defectgate_runner.evidence.context import Context
from defectgate_runner.evidence.measured_masks import read_remembering
from defectgate_runner.evidence.splits import overlap
from defectgate_runner.facts.absence import Unavailable
from defectgate_runner.facts.leakage import Overlap


@provides("score")
def labelled_set(context: Context) -> LabelledSet:
    spec = context.spec
    if spec.dataset is None:
        raise Unavailable("the manifest gives no dataset")
    return read_remembering(context, read_labelled)


@provides("score")
def tile_set(context: Context, labelled: LabelledSet | None) -> TileSet:
    context.progress("Listing the tiles")
    if context.parts and labelled:
        context.parts.spare_downloads("labelled", labelled)
    tiles = tiles_for(context.spec, labelled)
    if context.parts:
        context.parts.expect("labelled", tiles.core)
    return tiles


@provides("score")
def leakage(context: Context, labelled: LabelledSet | None) -> Overlap:
    if (found := overlap(context, labelled)) is None:
        raise Unavailable("the manifest gives no dataset.trainingList, and the labels mark no rows as train")
    return found
