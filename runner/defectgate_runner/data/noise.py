"""Seeded textures."""

import cv2
import numpy as np
from numpy.typing import NDArray

Field = NDArray[np.floating]
Shape = tuple[int, int]
Random = np.random.Generator


def blur(field: Field, sigma: float) -> Field:
    return np.asarray(cv2.GaussianBlur(field, (0, 0), sigma), np.float32)


def ramp(field: Field, start: float, end: float) -> Field:
    """0 at `start`, 1 at `end`, and linear between."""
    return np.clip((field - np.float32(start)) / np.float32(end - start), 0, 1)


def clouds(random: Random, shape: Shape, size: float, octaves: int = 1, roughness: float = 0.55) -> Field:
    """Noise with deviation near 1 whose largest features are `size` pixels across."""
    total = np.zeros((2, 2), np.float32)
    weights = roughness ** np.arange(octaves)
    for octave, weight in enumerate(weights / np.linalg.norm(weights)):
        cell = max(size / 2**octave, 1)
        rows, columns = (int(side / cell) + 2 for side in shape)
        # Summing from coarse to fine keeps all but the last step small.
        total = np.asarray(cv2.resize(total, (columns, rows), interpolation=cv2.INTER_CUBIC), np.float32)
        total += (random.random((rows, columns), np.float32) - 0.5) * np.float32(weight * 4)
    return np.asarray(cv2.resize(total, shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def coordinates(shape: Shape) -> tuple[Field, Field]:
    """x and y from the centre, ready to broadcast."""
    y, x = (np.arange(side, dtype=np.float32) - side / 2 for side in shape)
    return x[None, :], y[:, None]


def along(shape: Shape, angle: float) -> Field:
    """Each pixel's distance from the centre in the given direction."""
    x, y = coordinates(shape)
    return x * np.float32(np.cos(angle)) + y * np.float32(np.sin(angle))
