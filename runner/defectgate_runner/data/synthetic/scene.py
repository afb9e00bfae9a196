"""One region of pavement, one or more tiles large, with at most one defect."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from defectgate_runner.data.synthetic.canvas import TILE_SIDE, Canvas
from defectgate_runner.data.synthetic.cracks import crack
from defectgate_runner.data.synthetic.damage import Damage
from defectgate_runner.data.synthetic.rebar import exposed_rebar
from defectgate_runner.data.synthetic.spalls import spalling
from defectgate_runner.data.synthetic.stains import corrosion, efflorescence
from defectgate_runner.data.synthetic.surfaces import SURFACE_PAINTERS
from defectgate_runner.data.tiles import DEFECT_SEVERITIES, Loader, Pixels, Sourced

_DEFECT_PAINTERS: dict[str, Callable[[Canvas, Damage], None]] = {
    "crack": crack,
    "spalling": spalling,
    "efflorescence": efflorescence,
    "exposed_rebar": exposed_rebar,
    "corrosion": corrosion,
}
# A hairline crack needs fine sampling to show at all; a large spall, or a row of bars, needs coarse sampling to fit.
_MM_PER_PIXEL = {
    "crack": ((0.5, 0.7), (0.7, 1.2), (1.0, 2.0)),
    "spalling": ((0.5, 0.6), (1.05, 1.3), (1.55, 1.7)),
    "exposed_rebar": ((1.0, 1.4),) * 3,
}
_USUAL_MM_PER_PIXEL = (0.7, 1.6)


@dataclass(frozen=True)
class Scene:
    seed: tuple[int, ...]
    surface: str
    defect: str | None
    severity: str
    columns: int = 1
    rows: int = 1
    sampling: float = 1.0
    """A factor on the ground sampling distance."""

    def tile(self, column: int = 0, row: int = 0) -> Pixels:
        left, top = column * TILE_SIDE, row * TILE_SIDE
        return _render(self)[top : top + TILE_SIDE, left : left + TILE_SIDE]

    def loader(self, column: int = 0, row: int = 0) -> Loader:
        return Sourced(f"{self} {column} {row}", partial(self.tile, column, row))


@lru_cache(maxsize=512)
def _render(scene: Scene) -> Pixels:
    # Separate streams keep the defect's outline when another sampling changes how much the surface draws.
    camera, ground, damage = (np.random.default_rng([*scene.seed, stream]) for stream in range(3))
    level = DEFECT_SEVERITIES.index(scene.severity)
    span = _MM_PER_PIXEL[scene.defect][level] if scene.defect in _MM_PER_PIXEL else _USUAL_MM_PER_PIXEL
    shape = (scene.rows * TILE_SIDE, scene.columns * TILE_SIDE)
    canvas = SURFACE_PAINTERS[scene.surface](ground, shape, camera.uniform(*span) * scene.sampling)
    if scene.defect:
        _DEFECT_PAINTERS[scene.defect](canvas, Damage(damage, level, 1 / scene.sampling))
    return canvas.photograph(camera)
