"""Chooses the frames that show the model's errors best."""

from collections import defaultdict

import numpy as np

from defectgate_api.frames import MarkedFrame, MarkedTile
from defectgate_api.report import SliceMetrics
from defectgate_runner.metrics.scores import Scores
from defectgate_runner.metrics.tile_table import UNKNOWN
from defectgate_runner.metrics.tiles import Mask
from defectgate_runner.report.pictures import base64_jpeg

_FRAMES, _OF_THE_WORST_SLICE = 6, 3
_TILES = 600
_PICTURE_SIDE = 800


def marked_frames(scores: Scores, baseline: Scores | None, slices: list[SliceMetrics]) -> list[MarkedFrame]:
    members = defaultdict(list)
    for index, tile in enumerate(scores.tiles):
        if tile.cut and tile.load_frame:
            members[tile.cut.frame].append(index)
    # An error that the baseline did not make explains a regression best.
    interest = ~scores.right * (1 + 3 * (baseline.right if baseline else 0))
    ranked = sorted(members, key=lambda frame: (-interest[members[frame]].sum(), -len(members[frame])))

    def in_the_worst_slice(frame: str) -> bool:
        return any(
            interest[index] and scores.tiles[index].slices.get(worst.column) == worst.value
            for worst in slices[:1]
            for index in members[frame]
        )

    chosen = dict.fromkeys([*list(filter(in_the_worst_slice, ranked))[:_OF_THE_WORST_SLICE], *ranked])
    worst_first = np.lexsort((~scores.defective, -interest)).argsort()
    return [
        _frame(scores, baseline, sorted(members[frame], key=lambda index: worst_first[index]))
        for frame in list(chosen)[:_FRAMES]
    ]


def _frame(scores: Scores, baseline: Scores | None, indices: list[int]) -> MarkedFrame:
    first = scores.tiles[indices[0]]
    assert first.cut
    assert first.load_frame
    frame = first.load_frame()
    return MarkedFrame(
        name=first.cut.frame,
        slices=dict(first.slices),
        width=frame.width,
        height=frame.height,
        picture=base64_jpeg(frame.pixels, _PICTURE_SIDE),
        scored=len(indices),
        tiles=[_tile(scores, baseline, index) for index in indices[:_TILES]],
    )


def _tile(scores: Scores, baseline: Scores | None, index: int) -> MarkedTile:
    def named(side: Scores, marks: Mask) -> list[str]:
        return [name for name, marked in zip(side.classes, marks, strict=True) if marked]

    cut = scores.tiles[index].cut
    assert cut
    return MarkedTile(
        box=(cut.left, cut.top, cut.width, cut.height),
        truth=named(scores, scores.labels[index] == 1),
        unknown=named(scores, scores.labels[index] == UNKNOWN),
        flagged=named(scores, scores.flags[index]),
        flagged_by_baseline=named(baseline, baseline.flags[index]) if baseline else None,
    )
