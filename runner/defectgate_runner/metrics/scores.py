"""A model's outputs on labelled tiles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np
from numpy.typing import NDArray

from defectgate_api.spec.model import ModelSpec
from defectgate_runner.data.tiles import Tile
from defectgate_runner.metrics.tile_table import UNKNOWN, TileTable
from defectgate_runner.metrics.tiles import Floats, Indices, Mask, ratio


def label_matrix(tiles: list[Tile], classes: list[str]) -> NDArray[np.int8]:
    return TileTable(tiles).labels(classes)


@dataclass(frozen=True)
class Scores:
    model: ModelSpec
    probabilities: Floats
    """Tiles by `model.classes`."""
    tiles: list[Tile]
    classes: list[str]
    """The defect classes that are judged."""

    def __post_init__(self) -> None:
        # Scores that are made from these ones' tiles then share their columns.
        if not isinstance(self.tiles, TileTable):
            object.__setattr__(self, "tiles", TileTable(self.tiles))

    @property
    def table(self) -> TileTable:
        return cast("TileTable", self.tiles)

    @cached_property
    def labels(self) -> NDArray[np.int8]:
        return self.table.labels(self.classes)

    @property
    def weights(self) -> Floats:
        """How many tiles of the whole set each one stands for."""
        return self.table.weights

    @property
    def sampled(self) -> bool:
        return bool((self.weights > 1).any())

    @cached_property
    def examples(self) -> dict[str, int]:
        """How many scored tiles hold each class."""
        return dict(zip(self.classes, (self.labels == 1).sum(axis=0).tolist(), strict=True))

    @cached_property
    def ranked(self) -> list[str]:
        """The classes that some tile is known to lack. The others have a recall, and no other metric."""
        return [name for name, labels in zip(self.classes, self.labels.T, strict=True) if (labels == 0).any()]

    @cached_property
    def confidences(self) -> Floats:
        return self.probabilities[:, [self.model.classes.index(name) for name in self.classes]]

    @cached_property
    def flags(self) -> Mask:
        return self.confidences > np.array([self.model.thresholds[name] for name in self.classes])

    @cached_property
    def defective(self) -> Mask:
        return np.asarray((self.labels == 1).any(axis=1))

    @cached_property
    def intact(self) -> Mask:
        """Known to hold no judged defect, and not known to hold any other."""
        return np.asarray(~self.table.holds_a_defect & (self.labels == 0).all(axis=1))

    @cached_property
    def right(self) -> Mask:
        """Flagged for exactly its known labels."""
        return np.asarray(((self.labels == UNKNOWN) | (self.flags == (self.labels == 1))).all(axis=1))

    @cached_property
    def top(self) -> NDArray[np.intp]:
        """The index of the most confident flagged class, or len(classes) where none is flagged."""
        flagged_best = np.where(self.flags, self.confidences, -1).argmax(axis=1)
        return np.where(self.flags.any(axis=1), flagged_best, len(self.classes))

    @cached_property
    def true_confidence(self) -> Floats:
        """The confidence in a defective tile's own class."""
        return np.asarray(np.where(self.labels == 1, self.confidences, 0).max(axis=1))

    def known(self, name: str) -> Mask:
        return np.asarray(self.labels[:, self.classes.index(name)] != UNKNOWN)

    def of_class(self, name: str) -> tuple[Mask, Floats, Mask]:
        """Truth, confidence and flag on the tiles whose label for the class is known."""
        known, column = self.known(name), self.classes.index(name)
        return self.labels[:, column][known] == 1, self.confidences[:, column][known], self.flags[:, column][known]

    def weights_of(self, name: str) -> Floats:
        """The weights of the tiles that `of_class` gives."""
        return self.weights[self.known(name)]

    def ranking(self, name: str) -> tuple[Mask, Floats, Floats]:
        """Truth, confidence and weight, as the measures of a ranking take them."""
        return *self.of_class(name)[:2], self.weights_of(name)

    def mean(self, values: Floats | Mask, among: Mask | bool = True) -> float:
        """The whole set's mean of a value that each tile has; 0 if there are no such tiles."""
        counted = self.weights * among
        return float(ratio(counted @ values, counted.sum()))

    def unweighted(self) -> Self:
        """For what concerns the scored tiles themselves."""
        if (self.weights == 1).all():
            return self
        return replace(self, tiles=[replace(tile, weight=1.0) for tile in self.tiles])

    def only(self, indices: Sequence[int] | Indices) -> Self:
        rows = np.asarray(indices, np.intp)
        return replace(self, probabilities=self.probabilities[rows], tiles=self.table.only(rows))
