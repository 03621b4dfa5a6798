"""How the arm moves, and how the robot follows its commands. The base's frame is (across, along, down)."""

import math

import cv2
import numpy as np

from trocar.core.arrays import Floats

STEP_S = 0.02
PARKED = (math.radians(20), 12.0, -8.0)
"""The needle's angle, setback and advance at the start."""

_ARM_TO_BED = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])
_SHARES = np.array([0.72, 0.62, 0.31, 0.002, 0.001, 0.003])
"""Of the arm's speed: along each axis, then about each in radians for each millimetre."""
_EASING_S = 0.7
_LAG_S = 0.03
_MOST_MM_S, _MOST_RAD_S = 120.0, 2.0
_JOINT_SPEEDS = np.array([2.0, 100.0, 60.0])
_PLUNGER_UL, _MOST_UL_S, _STALLING_UL_S = 3000.0, 2500.0, 1.0


def _rotation(vector: Floats) -> Floats:
    return np.asarray(cv2.Rodrigues(vector)[0], float)


class Arm:
    """Wanders smoothly in all six degrees of freedom, at 0.1 to 0.5 Hz, and may be jerked."""

    def __init__(self, top_mm: float, speed_mm_s: float, scale: float, rng: np.random.Generator) -> None:
        """`top_mm` is how far its upper side is from its axis. That side starts near the base's origin."""
        self.speed_mm_s, self._rng, self._scale = speed_mm_s, rng, scale
        self._top_mm = top_mm
        self._rest = rng.uniform(-1, 1, 6) * np.r_[np.array([4, 10, 2]) * scale, 0.04, 0.08, 0.12]
        self._rates = 2 * np.pi * rng.uniform((0.1, 0.22, 0.35), (0.22, 0.35, 0.5), (6, 3))
        self._phases = rng.uniform(0, 7, (6, 3))
        self._sizes = (_SHARES / np.repeat([1, scale], 3))[:, None] * math.sqrt(2 / 3) / self._rates
        self._eased = np.full(2, speed_mm_s)
        self._jerks: list[tuple[float, float, Floats]] = []
        self.step(0.0)

    def jerk(self, time_s: float, size_mm: float, duration_s: float) -> None:
        """In a random direction, but not up into the probe, and back towards the middle."""
        way = self._rng.standard_normal(3) * (1, 1, 0.3)
        if self._jerks and way @ sum(jerk[2] for jerk in self._jerks) > 0:
            way = -way
        way[2] = abs(way[2])
        self._jerks.append((time_s, duration_s, way * (self._scale * size_mm / np.linalg.norm(way))))

    def step(self, time_s: float) -> None:
        self._eased += (np.array([self.speed_mm_s, self._eased[0]]) - self._eased) * (STEP_S / _EASING_S)
        place = self._rest + self._eased[1] * (self._sizes * np.sin(self._rates * time_s + self._phases)).sum(
            1
        )
        for began_s, duration_s, shift_mm in self._jerks:
            place[:3] += shift_mm * math.sin(math.pi / 2 * min(max(time_s - began_s, 0) / duration_s, 1)) ** 2
        self.to_base = np.eye(4)
        self.to_base[:3, :3] = _rotation(place[3:]) @ _ARM_TO_BED
        self.to_base[:3, 3] = place[:3] + self._top_mm * self.to_base[:3, 2]


class Pump:
    """A syringe's plunger, which goes to a position with a lag or, if it is given none, keeps a speed."""

    def __init__(self) -> None:
        self.plunger_ul, self.flow_ul_s = _PLUNGER_UL, 0.0

    def step(self, target_ul: Floats | None, flow_ul_s: float) -> None:
        if target_ul is not None:
            flow_ul_s = -math.expm1(-STEP_S / _LAG_S) * (float(target_ul[0]) - self.plunger_ul) / STEP_S
        self.flow_ul_s = min(max(flow_ul_s, -_MOST_UL_S), _MOST_UL_S) * (abs(flow_ul_s) > _STALLING_UL_S)
        self.plunger_ul += self.flow_ul_s * STEP_S


class Robot:
    """A head with six axes and a needle with three. Each has a step of delay, a lag and a top speed."""

    def __init__(self, hover_mm: float) -> None:
        self.probe_to_base = np.eye(4)
        self.probe_to_base[2, 3] = -hover_mm
        self.joints = np.array(PARKED)
        self.advancing_mm_s = 0.0

    def step(self, pose: Floats | None, joints: Floats | None) -> None:
        """None holds."""
        share = -math.expm1(-STEP_S / _LAG_S)
        if pose is not None:
            now = self.probe_to_base.copy()
            turn = share * cv2.Rodrigues(now[:3, :3].T @ pose[:3, :3])[0].ravel()
            now[:3, :3] = now[:3, :3] @ _rotation(turn.clip(-_MOST_RAD_S * STEP_S, _MOST_RAD_S * STEP_S))
            now[:3, 3] += (share * (pose[:3, 3] - now[:3, 3])).clip(-_MOST_MM_S * STEP_S, _MOST_MM_S * STEP_S)
            self.probe_to_base = now
        step = np.zeros(3) if joints is None else share * (joints - self.joints)
        step = step.clip(-_JOINT_SPEEDS * STEP_S, _JOINT_SPEEDS * STEP_S)
        self.joints, self.advancing_mm_s = self.joints + step, float(step[2]) / STEP_S
