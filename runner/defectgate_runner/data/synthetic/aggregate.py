"""The stones that show where concrete has broken."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from defectgate_runner.data.noise import Field, Random, Shape, blur, clouds, coordinates

_CORNERS = 7


@dataclass(frozen=True)
class Aggregate:
    present: Field
    height: Field
    tint: Field
    """A factor on the mortar's colour, channels first."""


def aggregate(random: Random, shape: Shape, size: float) -> Aggregate:
    """Angular stones of up to `size` pixels in radius, each with its own colour, height and tilt."""
    count = int(1.5 * shape[0] * shape[1] / size**2)
    # Sorted, so that the large stones lie on top.
    radii = size * np.sort(random.uniform(0.42, 1, count)) ** 3
    centres = random.random((count, 2)) * shape[::-1]
    numbers = _scatter(random, shape, centres, radii)
    indices, stone = numbers.astype(np.intp), numbers > 0

    def per_pixel(values: Field, mortar: float) -> Field:
        return np.take(np.insert(values.astype(np.float32), 0, mortar, axis=-1), indices, axis=-1)

    tilts = random.normal(0, 0.2, (2, count))
    lifts = radii * random.uniform(-0.07, 0.32, count) - (tilts * (centres - np.array(shape[::-1]) / 2).T).sum(axis=0)
    within = stone & (cv2.morphologyEx(numbers, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0)
    dome = np.sqrt(np.asarray(cv2.distanceTransform(within.astype(np.uint8), cv2.DIST_L2, 3), np.float32))
    x, y = coordinates(shape)
    height = per_pixel(tilts[0], 0) * x + per_pixel(tilts[1], 0) * y + per_pixel(lifts, 0) + 0.9 * dome
    warmth = np.outer([1, 0.15, -1.1], random.normal(-0.007, 0.032, count))
    tints = random.uniform(0.53, 1.29, count) * (1 + warmth)
    return Aggregate(stone.astype(np.float32), blur(height, 0.7), per_pixel(tints, 1))


def _scatter(random: Random, shape: Shape, centres: Field, radii: Field) -> NDArray[np.uint16]:
    """The number of the stone at each pixel, from 1, and 0 for mortar."""
    count = len(radii)
    angles = np.linspace(0, 2 * np.pi, _CORNERS, endpoint=False) + random.uniform(0, 0.8, (count, _CORNERS))
    oval = np.cos(angles) * random.uniform(1, 1.5, (count, 1)) + 0.85j * np.sin(angles)
    turn = np.exp(2j * np.pi * random.random((count, 1)))
    corners = radii[:, None] * random.uniform(0.75, 1.2, angles.shape) * oval * turn
    outlines = (centres[:, None] + np.stack([corners.real, corners.imag], axis=-1)).astype(np.int32)
    numbers = np.zeros(shape, np.uint16)
    for number, outline in enumerate(outlines, 1):
        cv2.fillConvexPoly(numbers, outline, (number,))
    # No stone has straight sides.
    (x, y), wobble = coordinates(shape), 0.7 * clouds(random, shape, 6)
    sources = x + shape[1] / 2 + wobble, y + shape[0] / 2 + wobble[::-1]
    return np.asarray(cv2.remap(numbers, *sources, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT), np.uint16)
