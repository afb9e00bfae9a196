"""AP at an IoU for a head that draws no boxes: neighbouring flagged tiles merge into scored regions."""

from dataclasses import dataclass

import numpy as np

from defectgate_runner.data.tiles import FEWEST_EXAMPLES
from defectgate_runner.metrics.resamples import Resamples, row_ranges
from defectgate_runner.metrics.scores import Scores
from defectgate_runner.metrics.tiles import Floats, Indices, Mask, ratio

COCO_IOUS = np.linspace(0.5, 0.95, 10)
_COCO_RECALLS = np.linspace(0, 1, 101)
_COCO_MOST_IN_A_FRAME = 100


def regions(cells: np.ndarray) -> Indices:
    """Numbers the groups of cells that share an edge, in order of appearance. A cell is a frame, a column and a row."""
    pairs = []
    for along in (1, 2):
        order = np.lexsort((cells[:, along], cells[:, 3 - along], cells[:, 0]))
        adjacent = (abs(np.diff(cells[order], axis=0)) <= np.eye(3)[along]).all(axis=1)
        pairs.append([order[:-1][adjacent], order[1:][adjacent]])
    one, other = np.concatenate(pairs, axis=1)
    # Each cell points to the first cell that it is known to be joined to.
    first = np.arange(len(cells))
    while (first[one] != first[other]).any():
        np.minimum.at(first, np.maximum(first[one], first[other]), np.minimum(first[one], first[other]))
        while (first[first] != first).any():
            first = first[first]
    return np.unique(first, return_inverse=True)[1]


@dataclass(frozen=True)
class _Detections:
    """Of one class."""

    true_frames: Indices
    """The frame of each true region."""
    frames: Indices
    """The frame of each predicted region, from the highest score down."""
    overlaps: Floats
    """The highest IoU of each with a true region."""

    def precisions(self, kept: Mask) -> Floats:
        """COCO_IOUS by the rows of `kept`, which say which frames count: the mean precision at 101 recalls."""
        counted, true_regions = kept[:, self.frames], kept[:, self.true_frames].sum(axis=1)
        seen, means = counted.cumsum(axis=1), []
        # Regions of one kind never touch, so none has an IoU of a half with two others, and no two compete for one.
        for hits in (self.overlaps >= iou for iou in COCO_IOUS):
            found = counted[:, hits].cumsum(axis=1, dtype=np.float64)
            envelope = np.maximum.accumulate(ratio(found, seen[:, hits])[:, ::-1], axis=1)[:, ::-1]
            reached = np.searchsorted(_COCO_RECALLS, ratio(found, true_regions[:, None]), "right")
            means.append((np.diff(reached, prepend=0) * envelope).sum(axis=1) / len(_COCO_RECALLS))
        return np.array(means)


def _detections(cells: np.ndarray, truth: Mask, confidence: Floats, flagged: Mask) -> _Detections:
    true, predicted = regions(cells[truth]), regions(cells[flagged])
    true_sizes, sizes = np.bincount(true), np.bincount(predicted)
    pairs, shared = np.unique(predicted[truth[flagged]] * len(true_sizes) + true[flagged[truth]], return_counts=True)
    own, other = np.divmod(pairs, len(true_sizes))
    overlaps = np.zeros(len(sizes))
    np.maximum.at(overlaps, own, shared / (sizes[own] + true_sizes[other] - shared))

    def frames_of(numbers: Indices, chosen: Mask) -> Indices:
        return np.asarray(cells[chosen, 0][np.unique(numbers, return_index=True)[1]])

    frames, scores = frames_of(predicted, flagged), np.bincount(predicted, confidence[flagged]) / sizes
    by_frame = np.lexsort((-scores, frames))
    rank_in_frame = np.arange(len(frames)) - np.searchsorted(frames[by_frame], frames[by_frame])
    best = by_frame[rank_in_frame < _COCO_MOST_IN_A_FRAME]
    best = best[np.argsort(-scores[best], kind="stable")]
    return _Detections(frames_of(true, truth), frames[best], overlaps[best])


class RegionMatches:
    """The regions of the frames that were scored whole, which are all frames or a simple random draw of them.

    A tile whose label is unknown is in no region, true or predicted, so its score can neither help nor harm.
    """

    def __init__(self, scores: Scores) -> None:
        has_place = scores.table.cells[:, 0] >= 0
        self.placed = scores if has_place.all() else scores.only(np.flatnonzero(has_place))
        cells = self.placed.table.cells
        self.frames = np.unique(cells[:, 0], return_inverse=True)[1]
        """Of each tile of `placed`, numbered without gaps."""
        cells = np.column_stack([self.frames, cells[:, 1:]])
        present = [name for name in scores.ranked if scores.examples[name]] if len(cells) else []
        self._detections: dict[str, _Detections] = {}
        for name in present:
            found = _detections(cells[self.placed.known(name)], *self.placed.of_class(name))
            if len(found.true_frames) >= (FEWEST_EXAMPLES if scores.sampled else 1):
                self._detections[name] = found
        self._has_every_class = bool(present) and len(self._detections) == len(present)

    def metrics(self) -> dict[str, float]:
        every_frame = np.ones((1, self.frames.max(initial=0) + 1), bool)
        return {name: float(value) for name, (value,) in self._among(every_frame).items()}

    def resampled(self, resamples: Resamples) -> dict[str, Floats]:
        """A frame is left out with any of its tiles."""
        kept = np.ones((resamples.rows, self.frames.max(initial=0) + 1), bool)
        kept[resamples.left_out_of, self.frames] = False
        return self._among(kept)

    def _among(self, kept: Mask) -> dict[str, Floats]:
        by_iou = {
            name: np.hstack([each.precisions(kept[rows]) for rows in row_ranges(len(kept), len(each.frames))])
            for name, each in self._detections.items()
        }
        at_half = {f"class_{name}_ap50": values[0] for name, values in by_iou.items()}
        return at_half | ({"ap50_95": np.mean(list(by_iou.values()), axis=(0, 1))} if self._has_every_class else {})
