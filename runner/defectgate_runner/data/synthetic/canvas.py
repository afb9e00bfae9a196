"""A patch of pavement as colour and relief, and its photograph."""

from dataclasses import dataclass

import cv2
import numpy as np

from defectgate_runner.data.noise import Field, Random, Shape, blur, clouds, ramp
from defectgate_runner.data.tiles import Pixels

TILE_SIDE = 224
_SHADOW_REACH = (2, 4, 8, 14)
"""Pixels towards the sun at which higher ground is looked for."""
_SHADOWLESS_DEPTH = 8
"""Shallower relief casts too little shadow to be worth tracing."""


def rgb(red: float, green: float, blue: float) -> Field:
    return np.array([red, green, blue], np.float32)[:, None, None]


@dataclass
class Canvas:
    colour: Field
    """Channels first, which numpy broadcasts fastest."""
    relief: Field
    mm_per_pixel: float

    @property
    def shape(self) -> Shape:
        return self.relief.shape[0], self.relief.shape[1]

    def pixels(self, millimetres: float) -> float:
        return millimetres / self.mm_per_pixel

    def paint(self, colour: Field, opacity: Field) -> None:
        self.colour += (colour - self.colour) * opacity

    def photograph(self, random: Random) -> Pixels:
        # From the top of the picture, since a hollow that is lit from below looks like a bump.
        sun = random.uniform(0.25, 0.75) * np.pi
        slope_x, slope_y = (cv2.Sobel(self.relief, cv2.CV_32F, dx, 1 - dx, scale=1 / 8) for dx in (1, 0))
        facing = slope_x * np.float32(np.cos(sun)) + slope_y * np.float32(np.sin(sun))
        hollows = np.minimum(self.relief - blur(self.relief, 3), 0)
        light = 1 + 0.55 * np.tanh(facing) + 0.4 * np.tanh(0.35 * hollows) + 0.03 * clouds(random, self.shape, 200)
        if self.relief.min() < -_SHADOWLESS_DEPTH:
            light = np.maximum(light, 0.12) * (1 - 0.5 * self._shadows(sun))
        image = np.asarray(cv2.merge(list(self.colour * light)), np.float32)
        return np.clip(blur(image, random.uniform(0.55, 0.75)), 0, 255).astype(np.uint8)

    def _shadows(self, sun: float) -> Field:
        (height, width), margin = self.shape, max(_SHADOW_REACH)
        padded, horizon = np.pad(self.relief, margin, "edge"), np.zeros_like(self.relief)
        for reach in _SHADOW_REACH:
            top, left = margin - round(reach * np.sin(sun)), margin - round(reach * np.cos(sun))
            np.maximum(horizon, (padded[top : top + height, left : left + width] - self.relief) / reach, out=horizon)
        return blur(ramp(horizon, 0.4, 1.5), 0.8)
