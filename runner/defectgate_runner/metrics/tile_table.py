"""Tiles, with their fields as arrays."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from defectgate_runner.data.tiles import Tile
from defectgate_runner.metrics.tiles import Floats, Indices, Mask

UNKNOWN = -1
_LABEL_CODES = {True: 1, False: 0, None: UNKNOWN}


class Slice(NamedTuple):
    column: str
    value: str

    def __str__(self) -> str:
        return f"{self.column} {self.value}"


class _Sliced(Protocol):
    @property
    def slices(self) -> Mapping[str, str]: ...


def slice_members(tiles: Sequence[_Sliced]) -> dict[Slice, Indices]:
    members = defaultdict(list)
    for index, tile in enumerate(tiles):
        for pair in tile.slices.items():
            members[pair].append(index)
    return {Slice(*pair): np.array(members[pair]) for pair in sorted(members)}


def numbered(names: Sequence[str] | np.ndarray) -> Indices:
    """Each name's place among the distinct ones, in sorted order."""
    numbers = {name: number for number, name in enumerate(sorted(dict.fromkeys(names)))}
    return np.fromiter(map(numbers.__getitem__, names), np.intp, len(names))


class TileTable(list[Tile]):
    """Reads each field from the tiles once, for all the models that are scored on them. It must not be changed."""

    def __init__(self, tiles: Iterable[Tile], parts: Sequence[tuple["TileTable", Indices | slice]] = ()) -> None:
        """`parts` are the rows of other tables that these tiles are, whose columns then need not be read again."""
        super().__init__(tiles)
        self._parts = parts
        self._columns: dict[str, np.ndarray] = {}

    def only(self, indices: Indices) -> "TileTable":
        return TileTable(map(self.__getitem__, indices.tolist()), [(self, indices)])

    def followed_by(self, tiles: list[Tile]) -> "TileTable":
        return TileTable([*self, *tiles], [(self, slice(None)), (TileTable(tiles), slice(None))])

    def labels(self, classes: list[str]) -> NDArray[np.int8]:
        """Tiles by classes: 1, 0 or UNKNOWN."""

        def of_class(name: str) -> np.ndarray:
            return self._column(f"label {name}", lambda tile: _LABEL_CODES[tile.labels[name]], np.int8)

        return np.array(list(map(of_class, classes)), np.int8).reshape(len(classes), len(self)).T

    @property
    def holds_a_defect(self) -> Mask:
        """Of any class, judged or not."""
        return self._column("holds a defect", lambda tile: any(tile.labels.values()), bool)

    @property
    def weights(self) -> Floats:
        return self._column("weight", lambda tile: tile.weight, np.float64)

    @property
    def cells(self) -> NDArray[np.int32]:
        """Tiles by the frame, column and row of their `place`. All three are -1 for a tile without one."""

        def cell(tile: Tile) -> tuple[int, int, int]:
            return (place.frame, place.column, place.row) if (place := tile.place) else (-1, -1, -1)

        return self._column("place", cell, (np.int32, 3))

    @cached_property
    def groups(self) -> Indices:
        return numbered(self._column("group", lambda tile: tile.group, object))

    @cached_property
    def names(self) -> Indices:
        return numbered([tile.name for tile in self])

    @cached_property
    def slices(self) -> dict[Slice, Indices]:
        return slice_members(self)

    def _column(self, key: str, value_of: Callable[[Tile], object], dtype: DTypeLike) -> np.ndarray:
        if key not in self._columns:
            parts = [table._column(key, value_of, dtype)[rows] for table, rows in self._parts]
            self._columns[key] = np.concatenate(parts) if parts else np.fromiter(map(value_of, self), dtype, len(self))
        return self._columns[key]
