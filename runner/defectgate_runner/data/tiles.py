"""Labelled tiles, wherever they come from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""An RGB image, height by width by 3."""
Loader = Callable[[], Pixels]

LIGHTINGS = ("sun", "overcast", "haze", "wet", "dusk")
SCALES = {"scale_0.5x": 0.5, "scale_2x": 2.0}
"""The factor on the ground sampling distance, by condition."""
SURFACES = ("asphalt", "concrete", "composite", "porous")
DEFECT_SEVERITIES = ("low", "medium", "high")
FEWEST_EXAMPLES = 5
"""A metric on fewer tiles than this is not judged."""


@dataclass(frozen=True, slots=True, eq=False)
class Sourced:
    """A loader that can say what it loads, so that its embedding can be found without decoding anything."""

    source: str
    """Only loaders of the same pixels share it."""
    load: Loader

    def __call__(self) -> Pixels:
        return self.load()


@dataclass(frozen=True)
class GridCell:
    """A tile's cell in a frame. True regions are the groups of neighbouring cells that hold a class."""

    frame: int
    column: int
    row: int


@dataclass(frozen=True, slots=True)
class Cut:
    """Where a tile lies in the frame that the gate cut it from."""

    frame: str
    column: int
    row: int
    left: int
    top: int
    width: int
    height: int


@dataclass(frozen=True)
class Overview:
    """A whole frame, reduced to at most 1.5 megapixels."""

    pixels: Pixels
    width: int
    height: int
    """The frame's own size, in which a `Cut` is measured."""


@dataclass(frozen=True)
class Tile:
    name: str
    load: Loader
    labels: Mapping[str, bool | None]
    """By defect class; None where nobody knows."""
    group: str
    """The photograph, frame or region that it was cut from. Tiles of one group are not independent."""
    surface: str | None = None
    severity: str | None = None
    place: GridCell | None = None
    """Set if its whole frame is scored, so that regions can be found."""
    cut: Cut | None = None
    slices: Mapping[str, str] = field(default_factory=dict)
    """By slice column, such as site."""
    weight: float = 1.0
    """How many tiles of the whole set it stands for."""
    digest: str = ""
    """Of its file and its place there, for a tile of a team's own images. Labels and names do not change it."""
    load_frame: Callable[[], Overview] | None = None
    """Set with `cut`."""


@dataclass(frozen=True)
class Variant:
    """A core tile under another light or scale."""

    original: int
    load: Loader


@dataclass(frozen=True)
class TileSet:
    version: str
    synthetic: bool
    core: list[Tile]
    variants: dict[str, list[Variant]]
    """By condition."""
    sha256: str | None = None
    """The value for `dataset.sha256` that pins these images."""
    notes: tuple[str, ...] = ()

    @property
    def loaders(self) -> list[Loader]:
        """The core tiles, then each condition's."""
        return [tile.load for tile in self.core] + [each.load for group in self.variants.values() for each in group]


def changed(load: Loader, name: str, change: Callable[[Pixels], Pixels]) -> Loader:
    """`name` must tell this change from every other."""

    def load_changed() -> Pixels:
        return change(load())

    return Sourced(f"{load.source} {name}", load_changed) if isinstance(load, Sourced) else load_changed


def as_bgr(load: Loader) -> Loader:
    return changed(load, "BGR", lambda pixels: pixels[..., ::-1])
