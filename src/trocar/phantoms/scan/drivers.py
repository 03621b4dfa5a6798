"""How each maker's driver and force sensor act. A phantom draws from these ranges, and tells no guide."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import unknown_name
from trocar.phantoms.arm import Servo
from trocar.phantoms.scan.robot import STEP_S

Range = tuple[float, float]
_WANDER_RAD_S = 2 * math.pi / 200


class DriverKind(NamedTuple):
    """Each takes joint positions, carries the arm's weight itself, and keeps its last command for ever."""

    rate_hz: float
    delay_s: Range
    """Of a command, besides its wait for the driver's next cycle."""
    smoothing_s: Range
    """The time constant of the driver's own filter on commands."""
    force_noise_n: float
    """RMS, on each axis of each reading."""
    drift_n_s: Range = (0.002, 0.01)
    wrench_has_weight: bool = True
    rotors_kg_m2: tuple[float, ...] = ()
    """Within a quarter. No URDF has them."""
    friction_share: Range = (0.005, 0.01)
    """Of a joint's largest torque."""


DRIVERS = {
    "ur5e": DriverKind(
        500, (0.008, 0.014), (0.02, 0.03), 0.3, wrench_has_weight=False, rotors_kg_m2=(0.1,) * 6
    ),
    # Its 1 kHz is run at the phantom's own step.
    "fr3": DriverKind(500, (0.002, 0.006), (0.008, 0.014), 0.1, rotors_kg_m2=(0.195,) * 4 + (0.074,) * 3),
    "iiwa14": DriverKind(100, (0.01, 0.02), (0.035, 0.045), 0.1, rotors_kg_m2=(1.0,) * 4 + (0.3,) * 3),
}
PLAIN = DriverKind(500, (0.002, 0.002), (0.01, 0.01), 0.02, (0.0, 0.0), friction_share=(0.0025, 0.0025))
"""For an arm of no known make."""


def driver_kind(robot: str | DriverKind) -> DriverKind:
    if isinstance(robot, DriverKind):
        return robot
    if robot not in DRIVERS:
        raise unknown_name("robot", robot, DRIVERS)
    return DRIVERS[robot]


class Driver:
    def __init__(self, kind: DriverKind, start_rad: Floats, rng: np.random.Generator) -> None:
        self.kind, self.cycle_steps = kind, round(1 / (kind.rate_hz * STEP_S))
        steps = max(round(rng.uniform(*kind.delay_s) / STEP_S), 1)
        self._on_the_way: deque[Floats | None] = deque([None] * steps, steps)
        self._smoothing = Servo.lagging(rng.uniform(*kind.smoothing_s), STEP_S)
        self._latched = self._reference = start_rad.copy()
        self._wander_n = rng.uniform(*kind.drift_n_s) / _WANDER_RAD_S
        self._phases = rng.uniform(0, 2 * math.pi, 3)

    def reference(self, step: int, command: Floats | None) -> tuple[Floats, Floats]:
        """The positions and speeds that the joints' servos are given on this step."""
        self._on_the_way.append(command)
        if step % self.cycle_steps == 0 and (arrived := self._on_the_way[0]) is not None:
            self._latched = arrived
        moved = self._smoothing.share * (self._latched - self._reference)
        self._reference = self._reference + moved
        return self._reference, moved / STEP_S

    def drift_n(self, time_s: float) -> Floats:
        return np.asarray(
            self._wander_n * (np.sin(_WANDER_RAD_S * time_s + self._phases) - np.sin(self._phases))
        )
