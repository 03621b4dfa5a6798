"""A sensor's zero cannot be told from the tissue's push. So the probe rises just clear, now and then."""

import math

from trocar.robot.contact.gauge import Gauge

_RISE_MM_S, _CLEAR_MM_S = 20.0, 10.0
_STEP_N, _CLEAR_MM, _TARE_S = 0.07, 1.0, 0.1
UNLOADING_S = 0.5


class ZeroCheck:
    """The probe is free once the force has stopped falling, whatever the sensor then reads."""

    def __init__(self, gauge: Gauge, tick_s: float) -> None:
        self._gauge, self._old_zero_n, self._tick_s = gauge, gauge.tare_n.item(2), tick_s
        self._least_n, self._left_mm, self._free_s = math.inf, 0.0, 0.0
        self.regained_n = 0.0
        """By how much the force has come back beyond its noise, as it does if the tissue catches up."""
        self.lateral_n = 0.0
        """As the probe came free."""

    @property
    def moved_n(self) -> float:
        """How far this check has moved the zero along the axis."""
        return float(self._gauge.tare_n[2] - self._old_zero_n)

    @property
    def is_free(self) -> bool:
        return self._free_s > 0

    @property
    def is_done(self) -> bool:
        return self._free_s > _TARE_S

    def speed(self, height_mm: float) -> float:
        """Call on each tick."""
        force_n, noise_n = self._gauge.untared_n, self._gauge.noise_n
        if force_n < self._least_n - max(_STEP_N, 3 * noise_n) * (1 + self.is_free):
            self._least_n, self._left_mm, self._free_s = force_n, height_mm, 0.0
        self.regained_n = force_n - self._least_n - 5 * noise_n
        if not self.is_free:
            self.lateral_n = self._gauge.lateral_n
        if self.is_free or height_mm > self._left_mm + _CLEAR_MM:
            self._free_s += self._tick_s
        return _CLEAR_MM_S if self.is_free else _RISE_MM_S
