"""Arms that hold a tool against tissue: they take poses, joint positions or torques."""

import math
from typing import Any

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.ports import Input, Output
from trocar.core.samples import Kind, Sample
from trocar.robot.arm import Arm
from trocar.robot.contact.impedance import Impedance, ImpedanceSettings, Motion
from trocar.robot.contact.task import Task
from trocar.robot.dynamics import Dynamics, turn_between

MAX_AGE_S = 0.03
"""In this time a probe at its fastest goes 1.2 mm."""
_SPEED_SHARE = 0.7
_RATE_SHARE = 0.8
"""A device that runs at the rate that is asked for is a little under it half of the time."""
_AGREED_MM, _AGREED_RAD = 10.0, 0.1
_JOINT_RAD_S, _POSTURE_RAD_S = 1.3, 6.0
"""The first is the top speed of the slowest joint of a UR5e, an FR3 and an iiwa."""


def steady_input(name: str, kind: Kind, rate_hz: float, **more: Any) -> Input:
    return Input(name=name, kind=kind, max_age_s=MAX_AGE_S, min_rate_hz=_RATE_SHARE * rate_hz, **more)


class PoseArm:
    """An arm that takes poses of its flange. The force loop is its admittance, and its joints are watched."""

    tank_j = dexterity_m = margin_rad = math.inf

    def __init__(self, arm: Arm, probe_to_flange: Floats, *, weightless: bool = False) -> None:
        """`arm` is `holding` the probe."""
        self._dynamics = dynamics = Dynamics(arm, weightless=weightless)
        self._ranges = list(zip(dynamics.lower_rad.tolist(), dynamics.upper_rad.tolist(), strict=True))
        self.input = steady_input("pose", Kind.POSE, 100, frame="Base")
        self.watched = [steady_input("joints", Kind.JOINTS, 100, size=len(self._ranges))]
        self.is_as_described = True
        """Whether the calibration's arm, at these joints, has this pose."""
        self.output = Output(name="target", kind=Kind.POSE, frame="Base")
        self._probe_to_flange = probe_to_flange
        self._flange_to_probe = np.linalg.inv(self._probe_to_flange)
        self.probe_to_base, self.tip_mm_s = np.eye(4), np.zeros(3)
        self.has_moved = False
        self.commanded: Floats | None = None
        """The probe's pose that was last asked for, if the arm takes positions."""
        self._last: Sample | None = None

    def read(self, sample: Sample | None) -> None:
        last, self._last = self._last, sample
        if sample is not None and sample is not last:
            value = np.asarray(sample.value)
            before = value if last is None else np.asarray(last.value)
            self.has_moved = value.tobytes() != before.tobytes()
            tip_mm = self.probe_to_base[:3, 3].copy()
            rate_hz = 0.0 if last is None else 1 / (sample.time_s - last.time_s)
            self._place(value, (value - before) * rate_hz)
            self.tip_mm_s = (self.probe_to_base[:3, 3] - tip_mm) * rate_hz

    def _place(self, value: Floats, rate: Floats) -> None:
        self.probe_to_base = value @ self._probe_to_flange

    def watch(self, joints: Sample | None) -> None:
        if joints is None or self._last is None:
            self.is_as_described = True
            return
        positions, described = np.asarray(joints.value), self._dynamics.tip_to_base
        self._dynamics.place(positions)
        self._measure_room(positions)
        self.is_as_described = (
            math.dist(described[:3, 3].tolist(), self.probe_to_base[:3, 3].tolist()) < _AGREED_MM
            and math.hypot(*turn_between(described, self.probe_to_base)) < _AGREED_RAD
        )

    def _measure_room(self, positions: Floats) -> None:
        self.dexterity_m = self._dynamics.dexterity_m()
        pairs = zip(positions.tolist(), self._ranges, strict=True)
        self.margin_rad = min(min(angle - low, high - angle) for angle, (low, high) in pairs)

    def start(self) -> None:
        self.commanded = None

    def command(self, task: Task, wanted: Motion, risen_mm: float, press_n: float) -> Floats:
        self.commanded = task.pose(wanted.position, risen_mm)
        return self.commanded @ self._flange_to_probe

    def outline_mm(self) -> Floats:
        ends_mm = (self.probe_to_base @ self._flange_to_probe)[:3, 3], self.probe_to_base[:3, 3]
        return np.vstack([np.zeros(3), self._dynamics.joints_mm(), *ends_mm])


class ServoArm(PoseArm):
    """An arm that takes joint positions. Each is solved from the last, so no encoder's fault moves it."""

    def __init__(self, arm: Arm, probe_to_flange: Floats, tick_s: float) -> None:
        super().__init__(arm, probe_to_flange)
        count = len(arm.hinges)
        self.input, self.watched = steady_input("joints", Kind.JOINTS, 100, size=count), []
        self.output = Output(name="servo", kind=Kind.JOINTS, size=count)
        self._solver, self._tick_s = Dynamics(arm), tick_s
        self._positions = self._sent = self._posture = np.zeros(count)
        self.probe_to_base = self._dynamics.tip_to_base

    def _place(self, value: Floats, rate: Floats) -> None:
        self._positions = value
        self._dynamics.place(value)
        self._measure_room(value)

    def watch(self, joints: Sample | None) -> None:
        """They are what it reads."""

    def start(self) -> None:
        super().start()
        self._sent = self._posture = self._positions.copy()

    def command(self, task: Task, wanted: Motion, risen_mm: float, press_n: float) -> Floats:
        solver, self.commanded = self._solver, task.pose(wanted.position, risen_mm)
        solver.place(self._sent)
        drift = _POSTURE_RAD_S * self._tick_s * (self._posture - self._sent)
        step = solver.step_towards(self.commanded, drift)[0]
        step /= max(1.0, max(map(abs, step.tolist())) / (_JOINT_RAD_S * self._tick_s))
        self._sent = np.minimum(np.maximum(self._sent + step, solver.lower_rad), solver.upper_rad)
        return self._sent


class TorqueArm(PoseArm):
    def __init__(
        self,
        arm: Arm,
        probe_to_flange: Floats,
        settings: ImpedanceSettings,
        tick_s: float,
        *,
        weightless: bool,
    ) -> None:
        super().__init__(arm, probe_to_flange, weightless=weightless)
        self._impedance = Impedance(self._dynamics, settings, tick_s)
        count = len(arm.hinges)
        self.input, self.watched = steady_input("joints", Kind.JOINTS, 300, size=count), []
        self.output = Output(name="torques", kind=Kind.SIGNAL, size=count, must_lapse=True)
        self._positions, self._speeds = np.zeros(count), np.zeros(count)
        self.probe_to_base = self._dynamics.tip_to_base

    def _place(self, value: Floats, rate: Floats) -> None:
        self._positions = value
        self._speeds += _SPEED_SHARE * (rate - self._speeds)
        self._dynamics.update(value, self._speeds)
        self._measure_room(value)

    def watch(self, joints: Sample | None) -> None:
        """They are what it reads."""

    def start(self) -> None:
        self._impedance.start(self._positions)
        self.tank_j = self._impedance.tank_j

    def command(self, task: Task, wanted: Motion, risen_mm: float, press_n: float) -> Floats:
        torques = self._impedance.torques(task, self._positions, self._speeds, wanted, press_n)
        self.tank_j = self._impedance.tank_j
        return torques
