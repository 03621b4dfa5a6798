"""Where a picture lay in the tracker's frame when it was taken."""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.samples import Sample
from trocar.estimation.poses import poses_at
from trocar.procedures.breathing.settings import ProbeCalibration

POSE_GAP_S = 0.2
"""A hand goes anywhere while its probe is hidden for longer."""
_KEPT_S = 3.0


class Plane(NamedTuple):
    origin_mm: Floats
    steps_mm: Floats
    """3 x 2: of one column, and of one row."""
    normal: Floats

    def point_mm(self, pixel: Floats) -> Floats:
        return self.origin_mm + self.steps_mm @ pixel

    def pixel(self, point_mm: Floats) -> Floats:
        """The nearest."""
        return np.asarray(np.linalg.pinv(self.steps_mm) @ (point_mm - self.origin_mm), float)


class Probe:
    def __init__(self, calibration: ProbeCalibration) -> None:
        self._image_to_probe = np.array(calibration.matrix)
        self.pixel_mm = float(np.linalg.norm(self._image_to_probe[:3, :2], axis=0).max())
        self._poses: list[Sample] = []
        poses_at(np.ones(1), np.array([0.9, 1.1]), np.array([np.eye(4)] * 2))  # It imports on first use.

    def add(self, poses: Sequence[Sample]) -> None:
        self._poses += poses
        while self._poses and self._poses[0].time_s < self._poses[-1].time_s - _KEPT_S:
            del self._poses[0]

    def has_passed(self, time_s: float) -> bool:
        return bool(self._poses) and self._poses[-1].time_s >= time_s

    def plane_at(self, time_s: float) -> Plane | None:
        after = bisect.bisect_left(self._poses, time_s, key=lambda pose: pose.time_s)
        if not (near := self._poses[max(after - 1, 0) : after + 1]):
            return None
        times_s, poses = np.array([pose.time_s for pose in near]), np.array([pose.value for pose in near])
        placed = poses_at(np.array([time_s]), times_s, poses, POSE_GAP_S)[0] @ self._image_to_probe
        if np.isnan(placed).any():
            return None
        normal = np.cross(placed[:3, 0], placed[:3, 1])
        return Plane(placed[:3, 3], placed[:3, :2], normal / np.linalg.norm(normal))
