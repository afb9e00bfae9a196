"""Parallel bars that have lost their cover."""

import numpy as np

from defectgate_runner.data.noise import Field, Random, along, blur, clouds, ramp
from defectgate_runner.data.synthetic.canvas import Canvas, rgb
from defectgate_runner.data.synthetic.damage import Damage


def exposed_rebar(canvas: Canvas, damage: Damage) -> None:
    random, (height, width) = damage.random, canvas.shape
    reach = damage.patch(canvas, damage.by_level(1.05, 1.1, 1.2) * damage.zoom, 0.12)
    angle = (random.integers(2) if width == height else int(width > height)) * np.pi / 2 + random.uniform(-0.25, 0.25)
    spacing = max(canvas.pixels(random.uniform(60, 75)), 45)
    across = along(canvas.shape, angle) + 2.2 * clouds(random, canvas.shape, 90)
    offset = np.abs((across + spacing * random.uniform(0.3, 0.7)) % spacing - spacing / 2)
    scale, flakes = clouds(random, canvas.shape, 14, 3), clouds(random, canvas.shape, 5, 2)
    # Section loss makes a heavily corroded bar's edge uneven.
    radius = max(canvas.pixels(random.uniform(5.5, 6.5)), 3.5) * (1 + damage.by_level(0.12, 0.17, 0.23) * scale)
    _break_cover(canvas, random, reach)
    # Mortar still hides part of each bar, and all of it towards its ends.
    bare = ramp(reach, 0.03, 0.3) * np.minimum(1.1 + 0.3 * clouds(random, canvas.shape, 40, 2), 1.1)
    bar = ramp(radius * bare - offset, 0, 1.2)
    canvas.colour *= 1 - 0.45 * blur(bar, 3)
    rib_pitch = max(canvas.pixels(9), 5)
    ribs = np.sin(along(canvas.shape, angle + np.pi / 2 + 0.3) * np.float32(2 * np.pi / rib_pitch))
    steel = rgb(48, 39, 40) + damage.by_level(0.4, 0.7, 1) * rgb(24, 10, 0) * ramp(scale, -1, 1.5)
    canvas.paint(steel * (1 + 0.18 * clouds(random, canvas.shape, 3)), bar)
    round_bar = np.sqrt(np.maximum(radius**2 - offset**2, 0)) * 0.7 + 0.15 * ribs + 0.6 * scale + 0.5 * flakes
    canvas.relief += bar * (round_bar - 3 - canvas.relief)


def _break_cover(canvas: Canvas, random: Random, reach: Field) -> None:
    """A shallow break, through the mortar alone, wherever `reach` is positive."""
    inside = ramp(reach, 0, 0.015)
    rubble = clouds(random, canvas.shape, 24, 5, 0.6)
    grey = 0.6 * float(canvas.colour[1].mean()) + random.uniform(45, 60)
    canvas.paint(grey * rgb(1.04, 1, 0.95) * (1 + 0.05 * clouds(random, canvas.shape, 8, 3, 0.9)), inside)
    canvas.relief += 0.9 * inside * rubble - 3 * ramp(reach, 0, 0.05)
