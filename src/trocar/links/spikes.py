"""Rejecting an IMU's glitches, such as the flipped top bit of a BNO055 on a marginal I2C bus."""

import math

from trocar.core.arrays import Floats
from trocar.core.samples import Kind
from trocar.core.units import GRAVITY_M_S2

# Common sensors measure up to 16 g and 2000 deg/s. A flipped top bit moves a reading by about its full range.
_MAX_ACCELERATION_M_S2 = 16.5 * GRAVITY_M_S2
_MAX_ACCELERATION_STEP_M_S2 = 1.9 * GRAVITY_M_S2
_MAX_TURN_RATE_STEP_RAD_S = math.radians(240)
_MIN_QUATERNION_AGREEMENT = math.cos(math.radians(20) / 2)
_MEMORY_S = 0.2


class SpikeGuard:
    """A step that no patient makes between two samples is believed only once the next sample confirms it."""

    def __init__(self, kind: Kind) -> None:
        self._is_imu = kind is Kind.IMU
        self._believed: list[float] = []
        self._previous: list[float] = []
        self._previous_s = -math.inf

    def believes(self, time_s: float, value: Floats) -> bool:
        numbers: list[float] = value.tolist()
        if self._is_imu and max(map(abs, numbers[:3])) > _MAX_ACCELERATION_M_S2:
            return False
        believed = (
            time_s - self._previous_s > _MEMORY_S
            or self._near(numbers, self._believed)
            or self._near(numbers, self._previous)
        )
        self._previous, self._previous_s = numbers, time_s
        if believed:
            self._believed = numbers
        return believed

    def _near(self, first: list[float], second: list[float]) -> bool:
        if not self._is_imu:
            return abs(sum(a * b for a, b in zip(first, second, strict=True))) >= _MIN_QUATERNION_AGREEMENT
        return (
            math.dist(first[:3], second[:3]) <= _MAX_ACCELERATION_STEP_M_S2
            and math.dist(first[3:], second[3:]) <= _MAX_TURN_RATE_STEP_RAD_S
        )
