"""The tool behind the device interface: servoed motors, a late and noisy tracker, and a hand on a master."""

import copy
import math
from collections import deque
from collections.abc import Callable
from types import MappingProxyType
from typing import Any

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.device import Commands
from trocar.core.errors import unknown_name
from trocar.core.guide import Reading
from trocar.core.ports import OFF, ON
from trocar.core.samples import Sample
from trocar.phantoms.tendon.tool import MOTORS, Tool

STEP_S = 0.01
TRACKER_EVERY = 2
TRACKER_LATENCY_S = 0.02
TRACKER_NOISE_MM = 0.1
"""Along each axis, about what an electromagnetic tracker gives."""
HOME = (0.0, 0.0, 0.0, 0.0, 0.0, 0.4)
LOCKED_ELBOW_RAD = math.radians(10)
TRACKER_SHIFT_MM = (3.0, 4.0, 0.0)
_SERVO_S = 0.015
_ENCODER_RAD = 1e-4
_COMMAND_LIFE_S = 0.1
_DAMAGED = {
    "lock_elbow1": "elbow1",
    "lock_wrist": "wrist_pitch",
    "slack_tendon": "elbow2",
    "broken_tendon": "jaw_yaw",
}


class TendonPhantom:
    latency_s = MappingProxyType({"tip": TRACKER_LATENCY_S})

    def __init__(self, seed: int) -> None:
        self.faults = {
            "lock_elbow1": "Lock elbow 1 at 10°",
            "lock_wrist": "Lock the wrist",
            "slack_tendon": "Slack tendon",
            "broken_tendon": "Broken tendon",
            "friction": "Rising friction",
            "tip_load": "Tip load",
            "collision": "Collision",
            "tracker_stuck": "Tracker sticks",
            "tracker_shift": "Tracker shifts",
            "tracker_outliers": "Tracker outliers",
        }
        self.controls: dict[str, str] = {}
        self.hand: Callable[[float], Floats | None] | None = None
        """Where a simulated person holds the master at each time; None while its clutch is released."""
        self._rng = np.random.default_rng(seed)
        self.tool = Tool(self._rng)
        self._sound = copy.deepcopy(self.tool)
        self.motors = np.array(HOME)
        # The tool is not quite where the tracker's frame would have it.
        tilt, self._shift = self._rng.normal(0, 0.02, 3), self._rng.normal(0, 0.5, 3)
        left, _, right = np.linalg.svd(np.eye(3) + np.cross(np.eye(3), tilt))
        self._turn = left @ right
        self.restart()

    def restart(self) -> None:
        """Set the clock back to zero, leaving the tool as it is."""
        self._steps = 0
        self._command, self._commanded_s = self.motors, -math.inf
        self._in_transit: deque[Sample] = deque()
        self.injected: set[str] = set()
        self._reported, self._master = np.zeros(3), np.zeros(3)

    def read(self, now: float) -> list[Sample]:
        samples = []
        while (time_s := self._steps * STEP_S) <= now + 1e-9:
            if time_s - self._commanded_s <= _COMMAND_LIFE_S:
                self.motors = self.motors + (1 - math.exp(-STEP_S / _SERVO_S)) * (self._command - self.motors)
            self._wear()
            self.tool.settle(self.motors.tolist(), STEP_S)
            samples += self._sense(time_s)
            self._steps += 1
        while self._in_transit and self._in_transit[0].time_s <= now - TRACKER_LATENCY_S + 1e-9:
            samples.append(self._in_transit.popleft())
        return samples

    def write(self, now: float, commands: Commands) -> None:
        if (servo := commands.get("servo")) is not None:
            self._command, self._commanded_s = np.array(servo), now

    def close(self) -> None:
        """There is nothing to let go of."""

    def inject(self, now: float, fault: str) -> None:
        if fault not in self.faults:
            raise unknown_name("fault", fault, self.faults)
        self.injected.add(fault)
        for joint in self.tool.joints_of(_DAMAGED.get(fault, "")):
            if fault == "lock_elbow1":
                joint.locked_at = LOCKED_ELBOW_RAD / 2
            elif fault == "lock_wrist":
                joint.locked_at = joint.angle
            elif fault == "slack_tendon":
                joint.slack += 0.08
            else:
                joint.broken = True

    def take_back(self, now: float, fault: str) -> None:
        if fault not in self.injected:
            return
        self.injected.remove(fault)
        for joint, sound in zip(self.tool.joints, self._sound.joints, strict=True):
            if fault == "friction":
                joint.friction = sound.friction
            elif MOTORS[joint.motor] == _DAMAGED.get(fault):
                joint.locked_at, joint.slack, joint.broken = None, sound.slack, False
        if fault in ("tip_load", "collision"):
            self.tool.load_n = 0.0

    def operate(self, now: float, control: str, value: Any) -> None:
        """It has no controls: a person steers with the console's pointer."""
        raise unknown_name("control", control, self.controls)

    def truth(self) -> dict[str, Reading]:
        shape = np.array(self.tool.points_mm()) @ self._turn + self._shift
        return {"tip_mm": shape[-1], "shape_mm": shape}

    def _wear(self) -> None:
        """The faults that grow."""
        if "friction" in self.injected:
            for joint in self.tool.joints:
                joint.friction = min(0.06, joint.friction + 0.005 * STEP_S)
        if self.injected & {"tip_load", "collision"}:
            most_n, rate_n_s = (6.0, 8.0) if "collision" in self.injected else (0.5, 1.0)
            self.tool.load_n = min(most_n, self.tool.load_n + rate_n_s * STEP_S)

    def _sense(self, time_s: float) -> list[Sample]:
        noise = self._rng.standard_normal(9)
        if self._steps % TRACKER_EVERY == 0:
            if "tracker_stuck" not in self.injected:
                self._reported = np.array(self.tool.points_mm()[-1]) @ self._turn + self._shift
            wild = "tracker_outliers" in self.injected and self._rng.random() < 0.05
            error = noise[:3] * (15.0 if wild else TRACKER_NOISE_MM)
            if "tracker_shift" in self.injected:
                error += TRACKER_SHIFT_MM
            self._in_transit.append(Sample("tip", time_s, self._reported + error))
        wrench = 0.02 * noise[3:]
        wrench[0] += self.tool.load_n
        samples = [
            Sample("motors", time_s, np.rint(self.motors / _ENCODER_RAD) * _ENCODER_RAD),
            Sample("force", time_s, wrench),
        ]
        if self.hand is not None:
            held = self.hand(time_s)
            self._master = self._master if held is None else held
            samples += [
                Sample("master", time_s, self._master),
                Sample("clutch", time_s, OFF if held is None else ON),
            ]
        return samples
