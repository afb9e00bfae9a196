"""How severe a defect is, and where it lies."""

from dataclasses import dataclass

import numpy as np

from defectgate_runner.data.noise import Field, Random, clouds, coordinates
from defectgate_runner.data.synthetic.canvas import Canvas


@dataclass(frozen=True)
class Damage:
    random: Random
    level: int
    """0 is low severity, 2 is high."""
    zoom: float
    """Magnifies the defects whose size is a share of the canvas."""

    def by_level(self, *values: float) -> float:
        return values[self.level]

    def patch(self, canvas: Canvas, share: float, ragged: float) -> Field:
        """Depth inside an irregular oval that spans `share` of the canvas: 1 at its centre, 0 at its edge."""
        x, y = coordinates(canvas.shape)
        height, width = canvas.shape
        shift_x, shift_y = (float(shift) for shift in self.random.uniform(-20, 20, 2))
        squeeze = [1.0, float(self.random.uniform(0.75, 1))]
        self.random.shuffle(squeeze)
        radius_x, radius_y = share * width / 2 * squeeze[0], share * height / 2 * squeeze[1]
        distance = np.sqrt(((x - shift_x) / radius_x) ** 2 + ((y - shift_y) / radius_y) ** 2)
        outline = clouds(self.random, canvas.shape, min(radius_x, radius_y) * 0.8, 5, 0.6)
        return np.asarray(1 - distance + ragged * outline)
