"""Scores the images that have no labels."""

from dataclasses import replace

import numpy as np

from defectgate_api.spec import SmokeTestSpec
from defectgate_runner.backends.protocol import Backend
from defectgate_runner.data.labelled import LabelledImage, LabelledSet, read_unlabelled
from defectgate_runner.data.labelled.records import bad_dataset
from defectgate_runner.data.sampling import lot
from defectgate_runner.data.tiles import TileSet
from defectgate_runner.evidence.container import provides
from defectgate_runner.evidence.context import Context
from defectgate_runner.evidence.measured_masks import read_remembering
from defectgate_runner.evidence.outputs import ScoredModel
from defectgate_runner.facts.absence import Unavailable
from defectgate_runner.facts.unlabelled import UnlabelledScores, UnlabelledTiles
from defectgate_runner.metrics.outputs import probabilities
from defectgate_runner.metrics.scores import Scores

_MOST_TILES = {"quick": 1200, "smoke": 1200, "full": 10_000}


def scored_unlabelled(spec: SmokeTestSpec, found: LabelledSet) -> list[LabelledImage]:
    drawn = sorted(range(len(found.images)), key=lambda index: lot(found.images[index].name))
    return [found.images[index] for index in sorted(drawn[: _MOST_TILES[spec.profile]])]


@provides("score")
def unlabelled_tiles(context: Context, labelled: TileSet) -> UnlabelledTiles:
    spec = context.spec
    if spec.dataset is None or spec.dataset.unlabelled is None:
        raise Unavailable("the manifest gives no dataset.unlabelled")
    found = read_remembering(context, read_unlabelled)
    if context.parts:
        context.parts.spare_downloads("unlabelled", found)
    sample, total = found.tiles(scored_unlabelled(spec, found)), len(found.images)
    known = {tile.digest for tile in labelled.core}
    if not (tiles := list({tile.digest: tile for tile in sample if tile.digest not in known}.values())):
        raise bad_dataset("dataset.unlabelled holds no image beside the labelled ones", "Point it at further images.")
    if context.parts:
        context.parts.expect("unlabelled", tiles)
    notes = [f"Scored {len(tiles):,} of {total:,} unlabelled tiles."] if len(tiles) < total else []
    return UnlabelledTiles(tiles, [*found.notes, *notes])


@provides("score")
def unlabelled_scores(backend: Backend, scored: ScoredModel, unlabelled: UnlabelledTiles) -> UnlabelledScores:
    model = scored.scores.model
    outputs = backend.score([tile.load for tile in unlabelled.tiles], "Scoring unlabelled tiles")
    scores = Scores(model, probabilities(outputs.logits, model), unlabelled.tiles, scored.scores.classes)
    return UnlabelledScores(scores, outputs.embeddings)


def on_all_tiles(scored: ScoredModel, unlabelled: UnlabelledScores | None) -> ScoredModel:
    """The labelled tiles, then the unlabelled ones."""
    if unlabelled is None:
        return scored
    own, more = scored.scores, unlabelled.scores
    scores = replace(
        own, probabilities=np.vstack([own.probabilities, more.probabilities]), tiles=own.tiles + more.tiles
    )
    parts = [each for each in (scored.embeddings, unlabelled.embeddings) if each is not None]
    return replace(scored, scores=scores, embeddings=np.concatenate(parts, dtype=np.float32) if parts else None)
