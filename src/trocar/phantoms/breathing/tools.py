"""A hand-held probe over the liver and a needle through the skin, both seen by the tracker."""

import math
from collections import deque
from typing import Any

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.frames import apply
from trocar.core.samples import Sample
from trocar.phantoms.rendering.liver import PIXEL_MM, SIZE_PX, LiverPictures

POSE_S, PICTURE_S, VIDEO_LAG_S = 0.03, 0.1, 0.06

_MIDDLE_MM = (SIZE_PX - 1) / 2 * PIXEL_MM
_RIBS_MM = (2.0, 72.0)
_POSE_NOISE_MM = 0.05
_SWAY_MM, _SWAY_RAD_S = np.array([1.5, 0.5, 0.4]), np.array([1.1, 0.7, 0.45])
_ZOOMED_MM = np.array([-_MIDDLE_MM, 40.0, 0.0])  # The picture's first pixel, from the probe's marker.
_PROBE_ERROR_MM, _TIP_ERROR_MM = 0.12, 0.1  # On each axis of their calibrations.
_SD_TO_95 = 2.8
_NEEDLE_MM, _SHORT_MM, _ASKEW_MM = 150.0, 25.0, (-7.0, 4.0)
_FASTEST_MM_S = 100.0


class Needle:
    """Straight, and pivoting at the skin. Its marker's x is up, y is right, and z is along the shaft."""

    def __init__(self, entry_mm: Floats, towards_mm: Floats) -> None:
        self._entry_mm, self._reach_mm = entry_mm, math.dist(entry_mm, towards_mm)
        self.depth_mm = self._reach_mm - _SHORT_MM
        self.steering_mm_s, self.advancing_mm_s = np.zeros(2), 0.0
        """Right and up at the target's depth, and along the shaft."""
        self.point_at(towards_mm)
        self.point_at(towards_mm + self.axes[:, [1, 0]] @ _ASKEW_MM)

    @property
    def tip_mm(self) -> Floats:
        return self._entry_mm + self.depth_mm * self.axes[:, 2]

    def point_at(self, point_mm: Floats) -> None:
        forward = (point_mm - self._entry_mm) / math.dist(point_mm, self._entry_mm)
        right = np.cross(forward, (0, 0, 1))
        right /= np.linalg.norm(right)
        self.axes = np.column_stack([np.cross(right, forward), right, forward])

    def move(self, step_s: float) -> None:
        if self.steering_mm_s.any():
            right_mm, up_mm = step_s * self.steering_mm_s.clip(-_FASTEST_MM_S, _FASTEST_MM_S)
            ahead_mm = self.axes @ (up_mm, right_mm, self._reach_mm)
            if 0.1 < -ahead_mm[2] / self._reach_mm < 0.99:  # Neither along the skin nor upright.
                self.point_at(self._entry_mm + ahead_mm)
        self.depth_mm = min(max(self.depth_mm + step_s * self.advancing_mm_s, 0.0), _NEEDLE_MM - 20)


class Tools:
    """The picture is centred on `target_mm`, upright, and turned from +x by `heading_rad`."""

    def __init__(self, target_mm: Floats, heading_rad: float, entry_mm: Floats, seed: int) -> None:
        self._rng = rng = np.random.default_rng([seed, 1])
        self._pictures, self.needle = LiverPictures(rng), Needle(entry_mm, target_mm)
        across, down = np.array([math.cos(heading_rad), math.sin(heading_rad), 0]), np.array([0, 0, -1.0])
        self._axes = np.column_stack([across, down, np.cross(across, down)])
        self._rest_mm = target_mm
        self._corner_mm = target_mm - self._axes @ (_MIDDLE_MM, _MIDDLE_MM, 0)
        self._sway_rad = rng.uniform(0, 2 * math.pi, 3)
        image_to_probe, tip_to_needle = np.diag([PIXEL_MM] * 3 + [1]), np.eye(4)
        image_to_probe[:3, 3] = _ZOOMED_MM + rng.normal(0, _PROBE_ERROR_MM, 3)
        tip_to_needle[:3, 3] = rng.normal((0, 0, _NEEDLE_MM), _TIP_ERROR_MM)
        self.settings: dict[str, Any] = {
            "probe_calibration": {
                "matrix": image_to_probe.tolist(),
                "error95_mm": _SD_TO_95 * _PROBE_ERROR_MM,
                "lag_s": -VIDEO_LAG_S,
                "size_px": [SIZE_PX, SIZE_PX],
            },
            "needle_calibration": {"matrix": tip_to_needle.tolist(), "error95_mm": _SD_TO_95 * _TIP_ERROR_MM},
            "needle_axis": [0.0, 0.0, 1.0],
        }
        """As calibrating them would give, with its errors."""
        self.in_use = {"ultrasound", "probe", "needle"}
        """The streams that are sent."""
        self.hidden: set[str] = set()
        """Markers that the tracker cannot see, and `target` while a rib is over it."""
        self.look_alike_mm = np.zeros(3)
        """From the target to what the pictures show in its place."""
        self.target_px = np.full(2, (SIZE_PX - 1) / 2)
        """In the last picture that was sent."""
        self._on_the_way: deque[tuple[Sample, Floats]] = deque()
        self._posed_s = self._pictured_s = -math.inf

    def read(self, time_s: float, target_mm: Floats) -> list[Sample]:
        samples = []
        if time_s - self._posed_s > POSE_S - 1e-6 and self.in_use:
            self.needle.move(min(time_s - self._posed_s, 2 * POSE_S))
            self._posed_s, needle = time_s, self.needle
            for name, axes, place_mm in (
                ("probe", self._axes, self._corner_at(time_s) - self._axes @ _ZOOMED_MM),
                ("needle", needle.axes, needle.tip_mm - _NEEDLE_MM * needle.axes[:, 2]),
            ):
                pose = np.eye(4)
                pose[:3, :3], pose[:3, 3] = axes, self._rng.normal(place_mm, _POSE_NOISE_MM)
                samples += [Sample(name, time_s, pose, name not in self.hidden)] * (name in self.in_use)
        if time_s - self._pictured_s > PICTURE_S - 1e-6 and "ultrasound" in self.in_use:
            self._pictured_s = time_s
            self._on_the_way.append(self._picture(time_s, target_mm))
        while self._on_the_way and self._on_the_way[0][0].time_s <= time_s + 1e-6:
            picture, self.target_px = self._on_the_way.popleft()
            samples.append(picture)
        return samples

    def _corner_at(self, time_s: float) -> Floats:
        sway_mm: Floats = _SWAY_MM * np.sin(_SWAY_RAD_S * time_s + self._sway_rad)
        return np.asarray(self._corner_mm + self._axes @ sway_mm)

    def _picture(self, time_s: float, target_mm: Floats) -> tuple[Sample, Floats]:
        """Stamped when it arrives, as from a frame grabber."""
        to_picture = np.column_stack([self._axes.T, -self._corner_at(time_s) @ self._axes])
        lesion_mm = apply(to_picture, target_mm + self.look_alike_mm)
        shaft_mm = self.needle.tip_mm - np.arange(0, 30, 0.6)[:, None] * self.needle.axes[:, 2]
        ribs_mm = [*_RIBS_MM, *([lesion_mm[0]] if "target" in self.hidden else [])]
        inhaled_mm = float((target_mm - self._rest_mm) @ self._axes[:, 0])
        picture = self._pictures.render(lesion_mm, inhaled_mm, ribs_mm, apply(to_picture, shaft_mm))
        return Sample("ultrasound", time_s + VIDEO_LAG_S, picture), lesion_mm[:2] / PIXEL_MM
