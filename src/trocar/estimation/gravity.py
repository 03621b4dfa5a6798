"""The vertical in an IMU's frame, from its accelerometer and gyroscope.

This is the inclination of VQF (Laidig and Seel, 2023), without its estimate of the gyroscope's bias.
"""

import math

import numpy as np

from trocar.core.arrays import Floats, kernel

_UP, _DELAYED, _TWICE_DELAYED, _AVERAGED = range(4)
"""The rows of the filter's state."""


class GravityFilter:
    """The gyroscope holds a frame nearly still. In that frame a low-pass filter leaves only gravity."""

    def __init__(self, interval_s: float, memory_s: float) -> None:
        # A second-order Butterworth filter that lags by `memory_s`. Rows too sparse for it pass unchanged.
        self._taps = np.array([1.0, 0.0, 0.0, 0.0, 0.0])
        if memory_s >= interval_s / 2:
            c = math.tan(interval_s / (math.sqrt(2) * memory_s))
            taps = [c * c, 2 * c * c, c * c, 2 * (c * c - 1), 1 - math.sqrt(2) * c + c * c]
            self._taps = np.array(taps) / (1 + math.sqrt(2) * c + c * c)
        self._interval_s, self._memory_s = interval_s, memory_s
        self._to_still = np.eye(3)
        self._state = np.zeros((4, 3))
        self._state[_UP, 2] = 1.0

    def run(self, turns_rad: Floats, accelerations: Floats) -> Floats:
        """For each row's rotation vector since the last, and its acceleration in any unit."""
        up = np.empty((len(turns_rad), 3))
        timing = self._interval_s, self._memory_s
        _filter(self._to_still, self._state, self._taps, timing, turns_rad, accelerations, up)
        return up


@kernel(_nrt=False)
def _filter(
    to_still: Floats,
    state: Floats,
    taps: Floats,
    timing: tuple[float, float],
    turns_rad: Floats,
    accelerations: Floats,
    up: Floats,
) -> None:
    (interval_s, memory_s), (b0, b1, b2, a1, a2) = timing, taps
    for row in range(len(up)):
        x, y, z = turns_rad[row]
        ax, ay, az = accelerations[row]
        angle = max(math.sqrt(x * x + y * y + z * z), 1e-100)
        cosine, across, along = (
            math.cos(angle),
            math.sin(angle) / angle,
            2 * (math.sin(angle / 2) / angle) ** 2,
        )
        for axis in range(3):
            p, q, r = to_still[axis]
            shared = along * (p * x + q * y + r * z)
            to_still[axis, 0] = cosine * p + across * (q * z - r * y) + shared * x
            to_still[axis, 1] = cosine * q + across * (r * x - p * z) + shared * y
            to_still[axis, 2] = cosine * r + across * (p * y - q * x) + shared * z
            if ax == ay == az == 0:  # No reading.
                continue
            felt = to_still[axis, 0] * ax + to_still[axis, 1] * ay + to_still[axis, 2] * az
            if state[_AVERAGED, axis] * interval_s < memory_s:  # At first the plain mean stands in.
                state[_AVERAGED, axis] += 1
                steady = state[_UP, axis] + (felt - state[_UP, axis]) / state[_AVERAGED, axis]
                state[_TWICE_DELAYED, axis] = (b2 - a2) * steady
                state[_DELAYED, axis] = (1 - b0) * steady
            else:
                steady = b0 * felt + state[_DELAYED, axis]
                state[_DELAYED, axis] = b1 * felt - a1 * steady + state[_TWICE_DELAYED, axis]
                state[_TWICE_DELAYED, axis] = b2 * felt - a2 * steady
            state[_UP, axis] = steady
        p, q, r = state[_UP]
        length = max(math.sqrt(p * p + q * q + r * r), 1e-100)
        for axis in range(3):
            up[row, axis] = (to_still[0, axis] * p + to_still[1, axis] * q + to_still[2, axis] * r) / length
