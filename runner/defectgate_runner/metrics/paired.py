"""Tests one model against an earlier one, on the same tiles."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from defectgate_runner.metrics.noise import Drop, Jackknife
from defectgate_runner.metrics.scores import Scores

_FEWEST_GROUPS = 8


@dataclass(frozen=True)
class PairedTest:
    """Noise is measured between groups. Too few groups would excuse any drop, so then it is measured between tiles."""

    role: str
    earlier: Scores
    scores: Scores
    alpha: float

    @cached_property
    def drops(self) -> list[Drop]:
        """The F1 of a class whose groups cannot show a drop is tested tile by tile too."""
        rare = {f"class_{name}_f1" for name, visible in self._visible_by_group.items() if not visible}
        by_tile = self._noise.by_tile().drops_from(self.earlier, self.alpha) if rare else []
        narrower = {drop.metric: drop.noise for drop in by_tile if drop.metric in rare}
        return [
            replace(drop, noise=min(drop.noise, narrower.get(drop.metric, drop.noise)))
            for drop in self._noise.drops_from(self.earlier, self.alpha)
        ]

    @cached_property
    def smallest_visible(self) -> dict[str, float | None]:
        """The smallest relative drop in each class's F1 that beats the noise; None if not even a total loss would."""
        return {
            name: visible or Jackknife(self.earlier).by_tile().smallest_visible_drop(name, self.alpha)
            for name, visible in self._visible_by_group.items()
        }

    def rate_drops(self, name: str) -> list[Drop]:
        """Of a class's recall and specificity."""
        return self._noise.flag_shifts(self.earlier, name, self.alpha / len(self.earlier.classes))

    @cached_property
    def _noise(self) -> Jackknife:
        return _jackknife(replace(self.scores, classes=self.earlier.classes))

    @cached_property
    def _visible_by_group(self) -> dict[str, float | None]:
        noise = _jackknife(self.earlier)
        holding = (np.unique(self.scores.table.groups[labels == 1]) for labels in self.earlier.labels.T)
        return {
            name: noise.smallest_visible_drop(name, self.alpha) if len(groups) >= _FEWEST_GROUPS else None
            for name, groups in zip(self.earlier.classes, holding, strict=True)
        }


def _jackknife(scores: Scores) -> Jackknife:
    enough = scores.table.groups.max() + 1 >= _FEWEST_GROUPS
    return Jackknife(scores) if enough else Jackknife(scores).by_tile()
