"""A sensor's zero cannot be told from the tissue's push. So the probe rises just clear, now and then."""

import math

_RISE_MM_S, _CLEAR_MM_S = 20.0, 10.0
_STEP_N, _CLEAR_MM, _TARE_S = 0.07, 1.0, 0.1
_SETTLING_S = 0.04
"""The gauge's filter takes this long to follow a new zero."""
UNLOADING_S = 0.5


class Hop:
    """The probe is free once the force has stopped falling, whatever the sensor then reads."""

    def __init__(self, tick_s: float) -> None:
        self._tick_s = tick_s
        self._least_n, self._left_mm, self._free_s = math.inf, 0.0, 0.0
        self.regained_n = 0.0
        """By how much the force has come back, which it does only if the tissue catches up."""

    @property
    def is_free(self) -> bool:
        return self._free_s > 0

    @property
    def is_done(self) -> bool:
        return self._free_s > _TARE_S

    def speed(self, force_n: float, height_mm: float) -> float:
        """Call on each tick, with the force by the zero from before the hop."""
        if not 0 < self._free_s < _SETTLING_S:
            if force_n < self._least_n - _STEP_N * (1 + self.is_free):
                self._least_n, self._left_mm, self._free_s = force_n, height_mm, 0.0
            self.regained_n = force_n - self._least_n
        if self.is_free or height_mm > self._left_mm + _CLEAR_MM:
            self._free_s += self._tick_s
        return _CLEAR_MM_S if self.is_free else _RISE_MM_S
