"""The head's six axes and the needle's three, each behind a limit gate.

Poses are in the home frame: the probe's own, where the operator last left it. The needle's joints are its
angle to the probe's face, its setback, and its advance past that face's plane.
"""

import bisect
import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.samples import Sample
from trocar.geometry.rotations import pose_of, vector_of
from trocar.procedures.vein.settings import Settings
from trocar.robot.gate import LimitGate
from trocar.robot.guards import strays

ANGLE, SETBACK, ADVANCE = range(3)
_REACH = np.array([70.0, 90, 60, 0.5, 0.8, 0.8])
_HEAD_SPEEDS, _HEAD_ACCELERATIONS = np.repeat([100.0, 1.5], 3), np.repeat([1500.0, 25.0], 3)
_NEEDLE_SPEEDS, _NEEDLE_ACCELERATIONS = np.array([1.0, 60, 40]), np.array([20.0, 1000, 1000])
_HEAD_STRAY_MM, _NEEDLE_STRAY_MM, _JOGGED_MM = 2.5, 1.0, 2.0
_HISTORY = 2000


class Drives:
    def __init__(self, settings: Settings, scale: float, tick_s: float) -> None:
        self.scale, self.tick_s = scale, tick_s
        reach = _REACH * np.repeat([max(scale, 0.5), 1], 3)
        self._head = LimitGate(-reach, reach, _HEAD_SPEEDS, _HEAD_ACCELERATIONS, tick_s)
        ranges = (0.1, 0, -25), (0.8, 60, settings.max_travel_mm)
        self._needle = LimitGate(*ranges, _NEEDLE_SPEEDS, _NEEDLE_ACCELERATIONS, tick_s)
        self._home_to_base = self._base_to_home = np.eye(4)
        self._times: deque[float] = deque(maxlen=_HISTORY)
        self._vectors: deque[Floats] = deque(maxlen=_HISTORY)
        self._sent: deque[Floats] = deque(maxlen=round(settings.robot_lag_s / tick_s) + 5)
        self.joints = np.zeros(3)
        """The needle's, as measured."""
        self.held_back_mm = 0.0
        """How far the gate kept the head from where it was last wanted."""
        self.leave_home()

    @property
    def tip_depth_mm(self) -> float:
        return float(self.joints[ADVANCE] * math.sin(self.joints[ANGLE]))

    @property
    def commanded_depth_mm(self) -> float:
        return float(self.needle[ADVANCE] * math.sin(self.needle[ANGLE]))

    @property
    def may_be_in_skin(self) -> bool:
        """Frozen encoders hide how far the needle has gone, so its last command counts too."""
        return self.tip_depth_mm > 0 or self.commanded_depth_mm > 0

    @property
    def is_home_known(self) -> bool:
        return bool(self._times)

    @property
    def head(self) -> Floats:
        """As last commanded."""
        return self._head.positions

    @property
    def needle(self) -> Floats:
        return self._needle.positions

    def read(self, poses: Sequence[Sample], joints: Sample | None) -> None:
        for sample in poses:
            if not self._times:
                self._home_to_base = np.asarray(sample.value)
                self._base_to_home = np.linalg.inv(self._home_to_base).astype(float)
            self._times.append(sample.time_s)
            self._vectors.append(vector_of(self._base_to_home @ np.asarray(sample.value)))
        if joints is not None:
            self.joints = np.asarray(joints.value)

    def probe_to_home(self, time_s: float) -> Floats | None:
        """As measured at a past time, unless that lies outside the record or in a gap of it."""
        times, vectors = self._times, self._vectors
        if not times or not times[0] <= time_s <= times[-1] + self.tick_s:
            return None
        after = bisect.bisect_left(times, time_s)
        if after in (0, len(times)):
            return pose_of(vectors[min(after, len(times) - 1)])
        gap_s = times[after] - times[after - 1]
        share = (times[after] - time_s) / gap_s
        return (
            pose_of(vectors[after] + share * (vectors[after - 1] - vectors[after])) if gap_s < 0.2 else None
        )

    @property
    def encoders(self) -> tuple[Floats, Floats]:
        """The head's and the needle's last readings."""
        return self._vectors[-1] if self._vectors else np.zeros(6), self.joints

    def was_jogged(self) -> bool:
        """Whether someone has moved the head from where it was left."""
        return bool(self._times) and math.dist(self._vectors[-1][:3], self.head[:3]) > _JOGGED_MM

    def leave_home(self) -> None:
        """The next pose becomes home."""
        self._times.clear()
        self._vectors.clear()
        self._head.start(np.zeros(6))

    def start(self) -> None:
        """Commands begin at rest, where the robot is."""
        self._head.start(self._vectors[-1])
        self._needle.start(self.joints)
        self._sent.clear()

    def command(
        self, head: Floats | None, needle: Floats | None, advance_mm_s: float
    ) -> tuple[Floats, Floats]:
        """The probe's pose in the base and the needle's joints, one tick nearer. None brakes."""
        if needle is not None:
            gap = needle - self.needle
            speeds = np.minimum(
                [*_NEEDLE_SPEEDS[:2], advance_mm_s], np.sqrt(_NEEDLE_ACCELERATIONS * np.abs(gap) / 2)
            )
            needle = self.needle + gap.clip(-speeds * self.tick_s, speeds * self.tick_s)
        self._head.command(head)
        self._needle.command(needle)
        self.held_back_mm = 0.0 if head is None else math.dist(head[:3], self.head[:3])
        self._sent.append(np.r_[self.head[:3], self.needle[1:]])
        return self._home_to_base @ pose_of(self.head), self.needle

    def strays(self) -> bool:
        """Whether the robot is far from every command that it may still be on its way to."""
        if not self._sent:
            return False
        errors_mm = np.array(self._sent) - np.r_[self._vectors[-1][:3], self.joints[1:]]
        head_strays = strays(errors_mm[:, :3].tolist(), _HEAD_STRAY_MM, per_axis=True)
        return head_strays or strays(errors_mm[:, 3:].tolist(), _NEEDLE_STRAY_MM, per_axis=True)
