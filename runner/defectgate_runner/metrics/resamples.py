"""The weights of a jackknife: those of all tiles, and then with each block of tiles left out in turn."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

_VALUES_AT_ONCE = 2**20


def row_ranges(rows: int, length: int) -> list[range]:
    """Divides rows of this length into ranges that take little memory."""
    step = max(_VALUES_AT_ONCE // max(length, 1), 1)
    return [range(start, min(start + step, rows)) for start in range(0, rows, step)]


@dataclass(frozen=True)
class Resamples:
    """Acts as a matrix of resamples by tiles. That is never built, since a million tiles would take a gigabyte."""

    weights: NDArray[np.floating]
    left_out_of: NDArray[np.intp]
    """For each tile, the one row in which it does not count. It is never row 0."""
    rows: int

    def __getitem__(self, tiles: NDArray[np.bool_]) -> Self:
        return replace(self, weights=self.weights[tiles], left_out_of=self.left_out_of[tiles])

    def __matmul__(self, values: np.ndarray) -> NDArray[np.floating]:
        lost = np.bincount(self.left_out_of, self.weights * values, self.rows)
        return np.asarray(lost.sum() - lost)

    def unweighted(self) -> Self:
        return replace(self, weights=np.ones(len(self.weights)))

    def totals_by(self, bins: NDArray[np.intp], size: int) -> Iterator[np.ndarray]:
        """Rows by bins, a few rows at a time: the weight of the tiles in each bin."""
        whole = np.bincount(bins, self.weights, size)
        for rows in row_ranges(self.rows, size):
            own = np.flatnonzero((self.left_out_of >= rows.start) & (self.left_out_of < rows.stop))
            cells = (self.left_out_of[own] - rows.start) * size + bins[own]
            yield whole - np.bincount(cells, self.weights[own], len(rows) * size).reshape(len(rows), size)
