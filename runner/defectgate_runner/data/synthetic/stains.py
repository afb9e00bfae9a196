"""What water leaves on the surface: salts and rust."""

import numpy as np

from defectgate_runner.data.noise import blur, clouds, ramp
from defectgate_runner.data.synthetic.canvas import Canvas, rgb
from defectgate_runner.data.synthetic.damage import Damage


def efflorescence(canvas: Canvas, damage: Damage) -> None:
    depth = damage.patch(canvas, damage.by_level(0.7, 0.82, 0.95) * damage.zoom, 0.3)
    crust = clouds(damage.random, canvas.shape, 16, 4, 0.8)
    opacity = ramp(depth + 0.08 * crust, -0.1, 0.55) * damage.by_level(0.65, 0.8, 0.95)
    canvas.paint(rgb(238, 237, 230) * (1 + 0.02 * crust), opacity)
    canvas.relief *= 1 - opacity
    canvas.relief += 0.2 * opacity * crust


def corrosion(canvas: Canvas, damage: Damage) -> None:
    random, shape = damage.random, canvas.shape
    flakes, grain = clouds(random, shape, 12, 4, 0.8), clouds(random, shape, 3, 2, 0.9)
    depth = damage.patch(canvas, damage.by_level(0.6, 0.7, 0.8) * damage.zoom, 0.16) + 0.03 * flakes
    freckles = 0.3 * clouds(random, shape, 18, 3) - 0.43 + 0.5 * np.minimum(depth + 0.3, 0)
    depth = np.maximum(depth, freckles)
    # The surface around the stain is etched, which brings out its sand.
    sand = clouds(random, shape, 5, 2, 0.8)
    canvas.colour *= 1 + 0.18 * ramp(depth, -0.6, 0) * (ramp(sand, 1.2, 2) - ramp(sand, -1.2, -2))
    # Rust tints the surface, so that the grain shows through everywhere but in the crust at its source.
    canvas.colour *= 1 - rgb(-0.03, 0.07, 0.26) * ramp(depth, -0.3, 0.2)
    canvas.colour *= 1 - rgb(0.15, 0.38, 0.56) * ramp(depth, 0.08, 0.22)
    canvas.paint(rgb(100, 52, 33) * (1 + 0.15 * flakes), ramp(depth, 0.18, 0.32) * damage.by_level(0.6, 0.7, 0.8))
    crust = ramp(depth + 0.04 * grain - damage.by_level(0.42, 0.38, 0.35), -0.07, 0.07)
    scale = rgb(45, 31, 29) + rgb(35, 12, 0) * ramp(clouds(random, shape, 16, 4, 0.8), 0, 1.5)
    canvas.paint(scale * (1 + 0.2 * grain), crust * damage.by_level(0.85, 0.9, 0.95))
    plates = blur(np.floor(1.2 * clouds(random, shape, 24, 4)), 0.7)
    canvas.relief += crust * (0.4 * flakes + 0.3 * plates + 1)
