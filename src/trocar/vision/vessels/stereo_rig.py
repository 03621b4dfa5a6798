"""The geometry of a rectified near-infrared stereo camera."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from trocar.core.arrays import Floats


@dataclass(frozen=True)
class StereoRig:
    """The left camera's frame: x right, y down and z ahead, in mm. Its axis meets the image's middle."""

    shape: tuple[int, int] = (256, 256)
    focal_px: float = 360.0
    baseline_mm: float = 24.0
    far_mm: float = 200.0
    """The depth of zero disparity, where the two views coincide."""

    @property
    def centre_px(self) -> tuple[float, float]:
        """Column and row."""
        return (self.shape[1] - 1) / 2, (self.shape[0] - 1) / 2

    @property
    def offset_px(self) -> float:
        return self.focal_px * self.baseline_mm / self.far_mm

    def points_mm(self, columns: ArrayLike, rows: ArrayLike, disparity_px: ArrayLike) -> Floats:
        """The points (..., 3) that the left camera sees at these pixels."""
        mm_per_px = self.baseline_mm / (np.asarray(disparity_px, float) + self.offset_px)
        across, down = np.subtract(columns, self.centre_px[0]), np.subtract(rows, self.centre_px[1])
        return np.stack([across * mm_per_px, down * mm_per_px, self.focal_px * mm_per_px], axis=-1)
