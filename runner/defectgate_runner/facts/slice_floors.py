"""The manifest's floors for slices, beside what was measured."""

from dataclasses import dataclass

from defectgate_runner.metrics.tile_table import Slice


@dataclass(frozen=True)
class SliceReading:
    slice: Slice
    metric: str
    value: float
    floor: float


@dataclass(frozen=True)
class SliceFloors:
    readings: list[SliceReading]
    unjudged: list[str]
    """The slices that a floor for a whole column passes over, since the set has too few examples there."""
