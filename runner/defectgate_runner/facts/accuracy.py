"""The scores on the labelled tiles."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from defectgate_runner.metrics.intervals import intervals, region_intervals
from defectgate_runner.metrics.scores import Scores
from defectgate_runner.metrics.summary import summarise
from defectgate_runner.metrics.tile_table import Slice
from defectgate_runner.metrics.tiles import Mask


@dataclass(frozen=True)
class Quality:
    scores: Scores

    @cached_property
    def metrics(self) -> dict[str, float]:
        return summarise(self.scores)

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """At 95%."""
        return intervals(self.scores) | region_intervals(self.scores)

    @cached_property
    def slices(self) -> dict[Slice, Scores]:
        return {part: self.scores.only(members) for part, members in self.scores.table.slices.items()}

    def of_class(self, name: str, metric: str) -> float:
        return self.metrics[f"class_{name}_{metric}"]


@dataclass(frozen=True)
class Uncompared:
    """Scores on a team's own images, with no earlier model to hold them against."""

    quality: Quality


@dataclass(frozen=True)
class Shift:
    """The same tiles before and after a change of light or scale."""

    before: Scores
    after: Scores


@dataclass(frozen=True)
class Conditions:
    core: Scores
    shifts: dict[str, Shift] = field(default_factory=dict)

    def on(self, surface: str) -> Mask:
        return np.array([tile.surface == surface for tile in self.core.tiles])
