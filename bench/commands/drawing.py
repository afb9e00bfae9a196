"""Made-up surveys that a tiny model can learn. A tile shows each of its defects as a bright stripe."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from defectgate_api.spec.model import DEFECTS

SIDE = 16
"""Of the model's input."""
NAME_PATTERN = "{site}_{camera}_*"
_SITES, _CAMERAS = 20, 4
_TILES_A_DEFECT = 12


class Defect(NamedTuple):
    name: str
    left: int
    top: int
    right: int
    bottom: int


@dataclass(frozen=True)
class Frame:
    name: str
    image: Image.Image
    defects: list[Defect]


@dataclass(frozen=True)
class Survey:
    frames: int
    columns: int
    rows: int
    tile_size: int
    seed: int = 0
    repeats: int = 1
    """This many frames in a row are the same picture, which is embedded only once."""

    @property
    def tiles(self) -> int:
        return self.frames * self.columns * self.rows

    @property
    def size(self) -> tuple[int, int]:
        return self.columns * self.tile_size, self.rows * self.tile_size

    def __iter__(self) -> Iterator[Frame]:
        return map(self._frame, range(self.frames))

    def _frame(self, number: int) -> Frame:
        random, defects = np.random.default_rng([self.seed, number // self.repeats]), []
        stripes = np.zeros((self.rows, 1, self.columns, SIDE))
        for _ in range(random.poisson(self.columns * self.rows / _TILES_A_DEFECT * 2)):
            kind, first = int(random.integers(len(DEFECTS))), random.integers([self.columns, self.rows])
            last = np.minimum(first + random.integers(1, 3, 2), [self.columns, self.rows])
            # Faint ones are missed, so that the metrics have errors to work on.
            stripes[first[1] : last[1], :, first[0] : last[0], 3 * kind : 3 * kind + 2] = random.uniform(5, 120)
            defects.append(Defect(DEFECTS[kind], *(np.r_[first, last] * self.tile_size).tolist()))
        ground = random.normal(80, 12, (self.rows, SIDE, self.columns, SIDE))
        pixels = (ground + stripes).clip(0, 255).astype(np.uint8).reshape(self.rows * SIDE, -1)
        image = Image.fromarray(pixels).resize(self.size, Image.Resampling.NEAREST).convert("RGB")
        return Frame(f"site{number % _SITES}_camera{number // _SITES % _CAMERAS}_{self.seed}-{number}", image, defects)
