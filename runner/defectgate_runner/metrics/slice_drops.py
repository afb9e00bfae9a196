"""Tests each slice of one model against the same slice of an earlier one."""

import math
from dataclasses import dataclass, replace

import numpy as np

from defectgate_runner.metrics.noise import sign_test
from defectgate_runner.metrics.scores import Scores
from defectgate_runner.metrics.tile_table import Slice
from defectgate_runner.metrics.tiles import Floats, Indices, ratio

_KINDS = 8
_BITS = np.arange(_KINDS) & np.array([[4], [2], [1]]) > 0


@dataclass(frozen=True)
class SliceDrop:
    """In one class's recall, or in the share of the other tiles that are rightly left unflagged."""

    where: Slice
    class_name: str
    of_recall: bool
    before: float
    after: float
    excess: float
    """How much more that rate, or else the F1, dropped here than in the other slices."""
    lost: int
    gained: int
    """The tiles that became wrong, and those that became right."""

    @property
    def subject(self) -> tuple[Slice, str, bool]:
        return self.where, self.class_name, self.of_recall

    def __str__(self) -> str:
        if self.of_recall:
            change = f"the recall of {self.class_name} dropped from {self.before:.2f} to {self.after:.2f}"
        else:
            change = f"false alarms for {self.class_name} rose from {1 - self.before:.0%} to {1 - self.after:.0%}"
        return f"at {self.where}, {change}"


def slice_drops(earlier: Scores, scores: Scores, only: list[Slice] | None = None) -> list[SliceDrop]:
    """The largest excess comes first."""
    scores = replace(scores, classes=earlier.classes)
    members = scores.table.slices
    changes = [_Changes(earlier, scores, name) for name in scores.classes]
    drops = [drop for where in only or members for each in changes for drop in each.drops(where, members[where])]
    return sorted(drops, key=lambda drop: -drop.excess)


def beyond_noise(drops: list[SliceDrop], alpha: float) -> list[SliceDrop]:
    """Sign tests that share `alpha`. Those with too few changed tiles ever to reach it take no share (Tarone)."""
    able = [drop for drop in drops if drop.lost + drop.gained >= -math.log2(alpha)]
    return [drop for drop in able if sign_test(drop.lost, drop.gained) <= alpha / len(able)]


class _Changes:
    """One class's tiles, each of one of eight kinds: by its truth, its earlier flag and its flag now."""

    def __init__(self, earlier: Scores, scores: Scores, name: str) -> None:
        self._name, self._weights, at = name, scores.weights, scores.classes.index(name)
        kinds = 4 * scores.labels[:, at] + 2 * earlier.flags[:, at] + scores.flags[:, at]
        self._kinds = np.where(scores.known(name), kinds, _KINDS)
        self._whole = _by_kind(self._kinds, self._weights)

    def drops(self, where: Slice, members: Indices) -> list[SliceDrop]:
        kinds = self._kinds[members]
        counts, inside = _by_kind(kinds), _by_kind(kinds, self._weights[members])
        truth, flags = _BITS[0], _BITS[1:]
        right, places = flags == truth, np.column_stack([inside, self._whole - inside])

        def excess(values: Floats) -> float:
            """`values` are before and after, by inside and outside."""
            here, elsewhere = values[0] - values[1]
            return float(here - max(elsewhere, 0))

        f1 = ratio(2 * ((flags & truth) @ places), truth @ places + flags @ places)
        # Finding fewer defects is no loss if the F1 gains by it. Where there are none, only false alarms count.
        no_loss = counts[truth].any() and f1[1, 0] >= f1[0, 0]
        drops = []
        for of_recall, side in ((True, truth), (False, ~truth)):
            rates = ratio((right & side) @ places, side @ places)
            lost, gained = (int(counts[side & right[at] & ~right[1 - at]].sum()) for at in (0, 1))
            size = 0 if no_loss else max(excess(rates), excess(f1))
            drops.append(SliceDrop(where, self._name, of_recall, rates[0, 0], rates[1, 0], size, lost, gained))
        return drops


def _by_kind(kinds: Indices, weights: Floats | None = None) -> np.ndarray:
    """Tiles whose label is unknown come after the last kind, and are left out."""
    return np.bincount(kinds, weights, _KINDS)[:_KINDS]
