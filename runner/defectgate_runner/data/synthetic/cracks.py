"""Thin, dark, branching cracks."""

import cv2
import numpy as np

from defectgate_runner.data.noise import Field, Random, blur
from defectgate_runner.data.synthetic.canvas import Canvas
from defectgate_runner.data.synthetic.damage import Damage

_CRACK_WIDTH_MM = ((0.7, 1.0), (1.6, 3.0), (3.5, 7.0))
"""By severity, after ASTM D5340."""
_SUBPIXEL_BITS = 4


def crack(canvas: Canvas, damage: Damage) -> None:
    random, (height, width) = damage.random, canvas.shape
    thickness = canvas.pixels(random.uniform(*_CRACK_WIDTH_MM[damage.level]))
    heading = random.uniform(0, np.pi) if width == height else (0 if width > height else np.pi / 2)
    trunk = _wander(random, heading, 1.25 * max(width, height))
    trunk += np.array([width, height]) / 2 - trunk.mean(axis=0) + random.uniform(-25, 25, 2)
    opening = np.zeros((height * 2, width * 2), np.uint8)
    _draw(opening, random, trunk, thickness, taper=0.2)
    for _ in range(random.integers(1, 4)):
        fork = trunk[random.integers(len(trunk) // 4, 3 * len(trunk) // 4)]
        branch = _wander(random, heading + random.choice([-1, 1]) * random.uniform(0.5, 1.1), random.uniform(30, 80))
        _draw(opening, random, branch + fork, thickness * 0.7, taper=0.8)
    mask = np.asarray(cv2.resize(opening, (width, height), interpolation=cv2.INTER_AREA), np.float32) / 255
    canvas.colour *= (1 - 0.75 * mask) * (1 - 0.2 * blur(mask, 2.5))
    canvas.relief -= 0.9 * blur(mask, 0.8)


def _wander(random: Random, heading: float, length: float) -> Field:
    steps = int(length / 4)
    bends = np.repeat(random.uniform(-0.65, 0.65, steps // 6 + 1), 6)[:steps]
    angles = heading + bends + random.uniform(-0.7, 0.7, steps)
    return np.cumsum(4.5 * np.stack([np.cos(angles), np.sin(angles)], axis=1), axis=0).astype(np.float32)


def _draw(opening: np.ndarray, random: Random, path: Field, thickness: float, taper: float) -> None:
    points = (path * 2 * 2**_SUBPIXEL_BITS).astype(int).tolist()
    widths = 2 * thickness * random.uniform(0.7, 1.3, len(points)) * np.linspace(1, 1 - taper, len(points))
    for start, end, line_width in zip(points, points[1:], widths, strict=False):
        cv2.line(opening, start, end, (255,), max(1, round(line_width)), cv2.LINE_8, _SUBPIXEL_BITS)
