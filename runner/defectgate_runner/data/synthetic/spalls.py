"""Hollows where the surface has broken away."""

import numpy as np

from defectgate_runner.data.noise import Field, Random, along, clouds, ramp
from defectgate_runner.data.synthetic.aggregate import aggregate
from defectgate_runner.data.synthetic.canvas import TILE_SIDE, Canvas, rgb
from defectgate_runner.data.synthetic.damage import Damage

_LENGTH_MM = ((120, 148), (250, 330), (680, 760))
"""By severity, after ASTM D5340."""


def spalling(canvas: Canvas, damage: Damage) -> None:
    random = damage.random
    inset = _outline(canvas, random, canvas.pixels(random.uniform(*_LENGTH_MM[damage.level])))
    inside = ramp(inset, 0, 1.5)
    # The wall is sheer in places and feathers out in others.
    sheer = ramp(clouds(random, canvas.shape, 80), -1, 1)
    colour, height = _fracture(canvas, random)
    canvas.paint(colour, inside)
    canvas.colour *= 1 - 0.3 * sheer * inside * ramp(inset, 5, 1)
    canvas.relief += inside * height * (0.4 + 0.6 * ramp(inset, 0, 10))
    canvas.relief -= 4 * (0.15 + sheer) * ramp(inset, 0, 3) + 14 * ramp(inset, 0, 35)


def _outline(canvas: Canvas, random: Random, length: float) -> Field:
    """About how many pixels each point lies inside a rough oval of this length."""
    # A spall that spans tiles stays round and central, so that each of them shows it.
    spans_tiles = max(canvas.shape) > TILE_SIDE
    shift = 10 if spans_tiles else min(0.2 * length, 50)
    width = length * (random.uniform(0.85, 0.95) if spans_tiles else random.uniform(0.6, 0.8))
    heading, bearing = random.uniform(0, 2 * np.pi, 2)
    lengthwise = (along(canvas.shape, heading) - np.float32(shift * np.cos(bearing))) / np.float32(length / 2)
    crosswise = (along(canvas.shape, heading + np.pi / 2) - np.float32(shift * np.sin(bearing))) / np.float32(width / 2)
    ragged = 0.09 * clouds(random, canvas.shape, 0.3 * length, 5, 0.6)
    return np.asarray((1 - np.sqrt(lengthwise**2 + crosswise**2) + ragged) * np.float32(length / 2.3))


def _fracture(canvas: Canvas, random: Random) -> tuple[Field, Field]:
    """The colour and height of broken concrete: stones in lumpy, porous mortar."""
    shape = canvas.shape
    stones = aggregate(random, shape, float(np.clip(canvas.pixels(random.uniform(14, 20)), 15, 22)))
    mortar = 1 - 0.65 * stones.present
    pores = mortar * ramp(clouds(random, shape, 7, 2, 0.7), 1.5, 2.2)
    lumps = 4 * clouds(random, shape, 50, 3, 0.5) - 3.5 * np.abs(clouds(random, shape, 22, 2, 0.4))
    height = stones.height + lumps + 0.5 * mortar * clouds(random, shape, 6, 3, 0.65) - 2.4 * pores
    grey = 0.6 * float(canvas.colour[1].mean()) + random.uniform(58, 78)
    tone = 1 + 0.075 * clouds(random, shape, 4, 3, 0.9) + 0.06 * clouds(random, shape, 30, 3, 0.7) - 0.32 * pores
    warmth = 0.05 + 0.018 * clouds(random, shape, 45, 3)
    return stones.tint * (1 + rgb(1, 0.1, -1.1) * warmth) * (grey * tone), height
