"""The calibration of the robot's head: where its ultrasound picture and its cameras lie on the probe.

The probe's frame is (across, along, down) in mm, from the middle of its face. The picture is at along = 0,
and the needle comes from negative `along`, at across = 0.
"""

import math

import numpy as np
from pydantic import PositiveFloat

from trocar.core.arrays import Floats
from trocar.core.validation import Schema
from trocar.vision.forearm.cameras import Cameras, PictureShape


class Head(Schema):
    shape: PictureShape
    """Of the ultrasound picture: rows and columns."""
    pixel_to_probe: tuple[tuple[float, float, float], tuple[float, float, float]]
    """From (column, row, 1) to (across, down)."""
    error_mm: float | None = None
    """How far the needle's tip lay from where this puts it, held out. Without it there is advice only."""
    face_mm: tuple[PositiveFloat, PositiveFloat] = (20.0, 5.0)
    """The probe's, across and along."""
    cameras: Cameras | None = None

    @property
    def spacing_mm(self) -> Floats:
        """A pixel's width and height."""
        return np.asarray(np.hypot(*np.array(self.pixel_to_probe)[:, :2]))

    @property
    def width_mm(self) -> float:
        return math.hypot(self.pixel_to_probe[0][0], self.pixel_to_probe[1][0]) * self.shape[1]

    def places_mm(self, pixels: Floats) -> Floats:
        """(across, down) for each row of (column, row)."""
        matrix = np.array(self.pixel_to_probe)
        return np.asarray(pixels @ matrix[:, :2].T + matrix[:, 2])

    def pixel_at(self, across_mm: float, down_mm: float) -> Floats:
        (a, b, left_mm), (c, d, top_mm) = self.pixel_to_probe
        across_mm, down_mm = across_mm - left_mm, down_mm - top_mm
        return np.divide(
            [d * across_mm - b * down_mm, a * down_mm - c * across_mm], a * d - b * c, dtype=float
        )
