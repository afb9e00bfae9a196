"""Polygons, boxes and run-length masks, measured on pycocotools without drawing a frame's pixels."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from defectgate_runner.data.labelled.names import AREA, doubted
from defectgate_runner.data.labelled.records import Coverage, bad_dataset, wrong_size
from defectgate_runner.data.tiling import Grid, tile_starts

Runs = dict[str, Any]
"""A mask in COCO's run-length encoding."""
Outline = Callable[[Grid], list[Runs]]
# pycocotools needs about 80 bytes for each pixel of an outline.
_MAX_PERIMETER = 1_000_000
_MERGED_AT_ONCE = 16


class Broken(ValueError):
    """Says what is wrong with a shape, without naming it."""


class Shape(NamedTuple):
    meaning: str
    name: str
    """Within its file, such as line 3."""
    outline: Outline


@dataclass(frozen=True)
class Shapes:
    source: str
    frame: str
    shapes: list[Shape]
    size: tuple[int, int] | None = None
    """Of the frame, if the file states it."""

    def cover(self, grid: Grid) -> Coverage:
        if self.size and self.size != (grid.width, grid.height):
            raise wrong_size(f"The image that {self.source} annotates", self.size, self.frame, grid)
        parts: dict[str, list[Runs]] = {}
        for shape in self.shapes:
            with naming(f"{self.source}: {shape.name} of {self.frame}"):
                runs = shape.outline(grid)
            for each in runs:
                meaning = doubted(shape.meaning) if each.get("thin") and shape.meaning != AREA else shape.meaning
                parts.setdefault(meaning, []).append(each)
        return {meaning: _counted(_union(runs), grid) for meaning, runs in parts.items()}


@contextmanager
def naming(shape: str) -> Iterator[None]:
    try:
        yield
    except Broken as error:
        raise bad_dataset(f"{shape} is broken: {error}", "Correct it or remove it.") from None


def polygon(coordinates: Any, grid: Grid) -> list[Runs]:
    points = points_of(coordinates, grid, at_least=3)
    if np.abs(points - np.roll(points, 1, axis=0)).max(axis=1).sum() > _MAX_PERIMETER:
        raise Broken(f"its outline is over the limit of {_MAX_PERIMETER:,} pixels")
    runs = _filled(points, grid)
    if _masks().area(runs):
        return [runs]
    # It is thinner than a pixel, or lies along the edge. Its tiles are not intact for that.
    return [_box(np.floor(points.min(axis=0)), np.ceil(points.max(axis=0)), grid) | {"thin": True}]


def box(corners: Any, grid: Grid) -> list[Runs]:
    """From left, top, right and bottom."""
    first, last = points_of(corners, grid, at_least=2, at_most=2)
    if (last < first).any():
        raise Broken("its width or its height is negative")
    return [_box(np.floor(first + 0.5), np.floor(last + 0.5), grid)]


def run_lengths(counts: str | Sequence[int], size: Sequence[int], grid: Grid) -> list[Runs]:
    if tuple(size) != (grid.height, grid.width):
        stated = " by ".join(map(str, size[::-1]))[:40]
        raise Broken(f"its mask is {stated} pixels, and the frame is {grid.width} by {grid.height}")
    lengths = _unpacked(counts) if isinstance(counts, str) else np.array(counts, float)
    # pycocotools never returns from runs that do not add up.
    if (lengths < 0).any() or lengths.sum() != grid.width * grid.height:
        raise Broken("its runs do not add up to the size of the frame")
    return [_masks().frPyObjects({"counts": lengths.astype(int).tolist(), "size": list(size)}, *size)]


def bitmap(marked: np.ndarray) -> list[Runs]:
    return [_masks().encode(np.asfortranarray(marked, np.uint8))]


def compact(coordinates: Any) -> Any:
    """As an array, which takes a quarter of the memory. What is no array is left for `points_of` to refuse."""
    try:
        return np.asarray(coordinates, float)
    except (TypeError, ValueError, OverflowError):
        return coordinates


def points_of(coordinates: Any, grid: Grid, at_least: int, at_most: int | None = None) -> np.ndarray:
    """To a hundredth of a pixel, so that a format's own rounding does not move them."""
    try:
        numbers = np.asarray(coordinates, float)
    except (TypeError, ValueError, OverflowError):
        raise Broken("its points are not pairs of numbers") from None
    if numbers.size % 2 or (numbers.ndim > 1 and numbers.shape[1:] != (2,)):
        raise Broken("its coordinates do not come in pairs")
    if not np.isfinite(numbers).all():
        raise Broken("one of its coordinates is not a number")
    points, size = numbers.reshape(-1, 2), np.array([grid.width, grid.height])
    if not at_least <= len(points) <= (at_most or len(points)):
        raise Broken(f"it needs {'' if at_most else 'at least '}{at_least} points, and has {len(points)}")
    beyond = (points.min(axis=0) > size).any() or (points.max(axis=0) < 0).any()
    if beyond or (np.abs(points - size / 2) > size).any():
        raise Broken(f"it lies far outside the frame, which is {grid.width} by {grid.height} pixels")
    return points.round(2)


def _box(first: np.ndarray, last: np.ndarray, grid: Grid) -> Runs:
    """At least one pixel, inside the frame."""
    size = np.array([grid.width, grid.height])
    first = first.clip(0, size - 1)
    (left, top), (right, bottom) = first, last.clip(first + 1, size)
    return _filled(np.array([left, top, right, top, right, bottom, left, bottom]), grid)


def _filled(points: np.ndarray, grid: Grid) -> Runs:
    runs: Runs = _masks().frPyObjects([points.ravel().tolist()], grid.height, grid.width)[0]
    return runs


def _counted(runs: Runs, grid: Grid) -> np.ndarray:
    """The marked pixels in each tile. The runs go down one column of pixels after another, and start unmarked."""
    lengths = np.append(0, _unpacked(runs["counts"].decode()))
    ends = lengths.cumsum()
    lengths[1::2] = 0
    marked = lengths.cumsum()
    lefts, tops = (np.array(tile_starts(length, grid.tile_size)) for length in (grid.width, grid.height))
    above, through = (
        np.interp(np.arange(grid.width)[:, None] * grid.height + rows, ends, marked)
        for rows in (tops, np.minimum(tops + grid.tile_size, grid.height))
    )
    to_the_left = np.vstack([np.zeros(len(tops)), (through - above).cumsum(axis=0)])
    return np.asarray(to_the_left[np.minimum(lefts + grid.tile_size, grid.width)] - to_the_left[lefts]).T.ravel()


def _union(runs: list[Runs]) -> Runs:
    """In rounds, since merging all at once takes time that grows with the square of their number."""
    while len(runs) > 1:
        runs = [_masks().merge(runs[at : at + _MERGED_AT_ONCE]) for at in range(0, len(runs), _MERGED_AT_ONCE)]
    return runs[0]


def _unpacked(text: str) -> np.ndarray:
    """COCO packs five bits into a character, and from the fourth run on stores the change from two runs before."""
    codes = np.frombuffer(text.encode(errors="replace"), np.uint8).astype(np.int64) - 48
    ends = np.flatnonzero(codes & 32 == 0)
    if not len(ends) or ends[-1] != len(codes) - 1 or ((codes < 0) | (codes > 63)).any():
        raise Broken("its counts are not in COCO's run-length encoding")
    starts = np.r_[0, ends[:-1] + 1]
    places = np.arange(len(codes)) - np.repeat(starts, ends - starts + 1)
    runs: np.ndarray = np.add.reduceat((codes & 31) << 5 * places, starts)
    runs -= (codes[ends] & 16) << 5 * places[ends] + 1
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs.astype(float)


def _masks() -> Any:
    from pycocotools import mask

    return mask
