"""How a simulated robot follows its commands."""

import math
from typing import NamedTuple, Self

import cv2
import numpy as np

from trocar.core.arrays import Floats


class Servo(NamedTuple):
    """A stiff position servo, which no force deflects: each step closes `share` of the error."""

    share: float
    step_s: float

    @classmethod
    def lagging(cls, lag_s: float, step_s: float) -> Self:
        """A first-order lag with this time constant."""
        return cls(-math.expm1(-step_s / lag_s), step_s)

    def step(self, error: Floats, top_speed: Floats | float = math.inf) -> Floats:
        """How far each axis moves in one step."""
        return (self.share * error).clip(-top_speed * self.step_s, top_speed * self.step_s)

    def follow(self, pose: Floats, target: Floats, top_mm_s: float, top_rad_s: float) -> Floats:
        """The pose of a Cartesian arm after one step."""
        turn = self.step(cv2.Rodrigues(pose[:3, :3].T @ target[:3, :3])[0].ravel().astype(float), top_rad_s)
        moved = pose.copy()
        moved[:3, :3] = pose[:3, :3] @ np.asarray(cv2.Rodrigues(turn)[0], float)
        moved[:3, 3] += self.step(target[:3, 3] - pose[:3, 3], top_mm_s)
        return moved
