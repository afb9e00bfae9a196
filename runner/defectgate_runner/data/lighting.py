"""Other light and weather, applied to any tile."""

from collections.abc import Callable

import numpy as np

from defectgate_runner.data.noise import Field, Random, Shape, along, blur, clouds, ramp
from defectgate_runner.data.tiles import Loader, Pixels, changed


def relit(load: Loader, lighting: str, seed: int) -> Loader:
    return changed(load, f"{lighting} {seed}", lambda pixels: relight(pixels, lighting, seed))


def relight(pixels: Pixels, lighting: str, seed: int) -> Pixels:
    lit = _EFFECTS[lighting](pixels.astype(np.float32), np.random.default_rng(seed), pixels.shape[:2])
    return np.clip(lit, 0, 255).astype(np.uint8)


def _tint(red: float, green: float, blue: float) -> Field:
    return np.array([red, green, blue], np.float32)


def _sun(image: Field, random: Random, shape: Shape) -> Field:
    edge = along(shape, random.uniform(0, 2 * np.pi)) - random.uniform(0, 0.3) * shape[0]
    shadow = ramp(edge, -1.5, 1.5)[..., None]
    return np.asarray(image * (_tint(1.2, 1.16, 1.08) * (1 - shadow) + _tint(0.52, 0.55, 0.62) * shadow))


def _overcast(image: Field, random: Random, shape: Shape) -> Field:
    return np.asarray((image * 0.7 + np.float32(image.mean()) * 0.22) * _tint(0.97, 1, 1.04))


def _haze(image: Field, random: Random, shape: Shape) -> Field:
    veil = 0.35 + 0.03 * clouds(random, shape, shape[0])[..., None]
    return np.asarray(blur(image, 0.6) * (1 - veil) + _tint(200, 204, 210) * veil)


def _wet(image: Field, random: Random, shape: Shape) -> Field:
    sparkle = clouds(random, shape, 2.5) + 0.5 * clouds(random, shape, shape[0] / 3)
    glints = 0.8 * ramp(sparkle, 2.2, 2.8)[..., None]
    return np.asarray(image * 0.68 * (1 - glints) + 250 * glints)


def _dusk(image: Field, random: Random, shape: Shape) -> Field:
    return image * _tint(0.5, 0.45, 0.46) + 1.5 * clouds(random, shape, 1)[..., None]


_EFFECTS: dict[str, Callable[[Field, Random, Shape], Field]] = {
    "sun": _sun,
    "overcast": _overcast,
    "haze": _haze,
    "wet": _wet,
    "dusk": _dusk,
}
