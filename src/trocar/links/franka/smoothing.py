"""From positions that come at any rate to one for each millisecond, within libfranka's limits."""

import numpy as np

from trocar.core.arrays import Floats

CYCLE_S = 1e-3
# libfranka's rate_limiting.h allows an FR3 10 rad/s2 and 5000 rad/s3. The rest is for rounding.
_MOST_ACCELERATION, _MOST_JERK = 8.0, 2500.0
_BRAKING = 0.75 * _MOST_ACCELERATION
_POSITION_GAIN, _SPEED_GAIN, _ACCELERATION_GAIN = 100.0, 300.0, 900.0
"""In 1/s. They put three poles near 300 rad/s, so a slow ramp is followed 10 ms late."""
_ROUNDING_RAD = 3e-7
"""The robot reports in single precision."""
_AT_REST_RAD_S, _AT_REST_RAD_S2 = 1e-6, 1e-3


class Smoother:
    """Each joint heads for its target no faster than it could stop there, so it does not overshoot."""

    def __init__(self, positions: Floats, max_speed_rad_s: float) -> None:
        self.positions = np.array(positions, np.float64)
        self._speeds, self._accelerations = np.zeros((2, len(positions)))
        self._max_speed = max_speed_rad_s

    @property
    def is_at_rest(self) -> bool:
        return bool(
            abs(self._speeds).max() < _AT_REST_RAD_S and abs(self._accelerations).max() < _AT_REST_RAD_S2
        )

    def agree_with(self, positions: Floats, speeds: Floats, accelerations: Floats) -> None:
        """The robot extrapolates over a command that it missed, and the next must continue from there."""
        if abs(positions - self.positions).max() > _ROUNDING_RAD:
            self.positions, self._speeds, self._accelerations = positions, speeds, accelerations

    def step(self, target: Floats | None) -> Floats:
        """The next cycle's positions. With no target it brakes."""
        speeds = np.zeros_like(self._speeds)
        if target is not None:
            gap, knee = target - self.positions, _BRAKING / _POSITION_GAIN
            stoppable = np.sqrt(2 * _BRAKING * abs(gap) + knee**2) - knee
            speeds = np.copysign(np.minimum(stoppable, self._max_speed), gap)
        wanted = _within(_SPEED_GAIN * (speeds - self._speeds), _MOST_ACCELERATION)
        jerks = _within(_ACCELERATION_GAIN * (wanted - self._accelerations), _MOST_JERK)
        self._accelerations = self._accelerations + CYCLE_S * jerks
        self._speeds = self._speeds + CYCLE_S * self._accelerations
        self.positions = self.positions + CYCLE_S * self._speeds
        return self.positions


def _within(values: Floats, limit: float) -> Floats:
    return np.minimum(np.maximum(values, -limit), limit)
