"""From a sensor's raw rows to channels that move with breathing, with its glitches left out."""

import math
from enum import StrEnum

import numpy as np

from trocar.core.arrays import Floats, kernel
from trocar.core.errors import InputError
from trocar.core.samples import Kind
from trocar.estimation.gravity import GravityFilter
from trocar.estimation.signals import Signal

MAX_COLUMNS = 96

_SPIKE_STEPS = 12.0
_LONGEST_SPIKE = 2  # Samples. What lasts longer really happened.
_STEP_MEMORY_S = 30.0
_MIN_STEPS = 10
_GAP_S = 0.5
_UNIT_TOLERANCE = 0.02
_HEADING_MEMORY_S = 20.0
_GRAVITY_MEMORY_S = 1.0


class SurrogateKind(StrEnum):
    SIGNAL = "signal"
    """A bellows, skin markers, or any other numbers."""
    QUATERNION = "quaternion"
    """w, x, y, z, from the sensor to a frame whose z is vertical."""
    IMU = "imu"
    """Acceleration x, y, z in any unit, then turn rate x, y, z in rad/s."""

    @property
    def port_kind(self) -> Kind:
        return {"signal": Kind.SIGNAL, "quaternion": Kind.ORIENTATION, "imu": Kind.IMU}[self]


class Conditioner:
    """Causal, and the same for rows fed one at a time or all together. A rejected row comes back as NaN."""

    def __init__(self, kind: SurrogateKind, columns: int, interval_s: float) -> None:
        needed = {SurrogateKind.QUATERNION: 4, SurrogateKind.IMU: 6}.get(kind, min(columns, MAX_COLUMNS))
        if columns != needed:
            raise InputError(f"a {kind} surrogate cannot have {columns} columns", f"Give {needed}")
        self._kind = kind
        self._spikes = _spike_state(columns)
        self._pose = np.zeros(6)
        if kind is SurrogateKind.IMU:
            self._fusion = _Fusion(interval_s)

    def run(self, time_s: Floats, raw: Floats) -> Floats:
        if self._kind is SurrogateKind.IMU:
            return self._fusion.run(time_s, raw)
        channels = raw.copy()
        if self._kind is SurrogateKind.QUATERNION:
            _tilt_and_heading(self._pose, self._spikes, time_s, channels)
        else:
            _reject_spikes(self._spikes, time_s, channels)
        return channels


def conditioned(surrogate: Signal, kind: SurrogateKind) -> Signal:
    conditioner = Conditioner(kind, surrogate.values.shape[1], surrogate.interval_s)
    return Signal(surrogate.time_s, conditioner.run(*surrogate))


class _Fusion:
    """The direction of gravity from an accelerometer and a gyroscope. Heading would drift, so is left out."""

    def __init__(self, interval_s: float) -> None:
        # Breathing turns a needle about as slowly as a gyroscope's bias, so estimating bias would eat it.
        self._filter = GravityFilter(interval_s, _GRAVITY_MEMORY_S)
        self._previous_s = math.nan
        self._spikes = _spike_state(3), _spike_state(3)

    def run(self, time_s: Floats, raw: Floats) -> Floats:
        acceleration, turn_rate = raw[:, :3].copy(), raw[:, 3:].copy()
        _reject_spikes(self._spikes[0], time_s, acceleration)
        _reject_spikes(self._spikes[1], time_s, turn_rate)
        good = np.isfinite((acceleration + turn_rate).sum(axis=1))
        gravity = np.full((len(raw), 3), np.nan)
        if good.any():
            steps_s = np.diff(time_s[good], prepend=self._previous_s)
            turns_rad = turn_rate[good] * np.where(steps_s < _GAP_S, steps_s, 0.0)[:, None]
            self._previous_s = time_s[good][-1]
            gravity[good] = self._filter.run(turns_rad, acceleration[good])
        return gravity


def _spike_state(columns: int) -> Floats:
    """The last accepted time, the mean squared step, steps seen, rejections in a row, and the last value."""
    return np.concatenate([[-np.inf], np.zeros(3 + columns)])


@kernel(forceinline=True, _nrt=False)
def _is_spike(state: Floats, now: float, value: Floats) -> bool:
    elapsed_s, square = now - state[0], 0.0
    for column in range(len(value)):
        square += (value[column] - state[4 + column]) ** 2
    if not math.isfinite(square):
        return True
    if elapsed_s <= _GAP_S:
        limit = (_SPIKE_STEPS * (1 + state[3])) ** 2 * state[1]
        if state[2] >= _MIN_STEPS and square > limit > 0:
            if state[3] < _LONGEST_SPIKE:
                state[3] += 1
                return True
            square = limit
        state[2] += 1
        state[1] += (square - state[1]) * max(1 / state[2], elapsed_s / _STEP_MEMORY_S)
    state[0], state[3] = now, 0
    for column in range(len(value)):
        state[4 + column] = value[column]
    return False


@kernel()
def _reject_spikes(state: Floats, time_s: Floats, rows: Floats) -> None:
    for row in range(len(rows)):
        if _is_spike(state, time_s[row], rows[row]):
            rows[row] = np.nan


@kernel()
def _up(w: float, x: float, y: float, z: float) -> tuple[float, float, float]:
    """The vertical, in the sensor's frame."""
    return 2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)


@kernel()
def _tilt_and_heading(pose: Floats, spikes: Floats, time_s: Floats, rows: Floats) -> None:
    """Replace each quaternion by the vertical in the sensor's frame, and the recent change of heading.

    An IMU's heading drifts, so it fades. `pose` holds the last good quaternion, its time and the heading.
    """
    for row in range(len(rows)):
        q = rows[row]
        length = math.sqrt(q[0] ** 2 + q[1] ** 2 + q[2] ** 2 + q[3] ** 2)
        if not abs(length - 1) <= _UNIT_TOLERANCE:
            q[:] = np.nan
            continue
        # q and -q are one orientation.
        scale = math.copysign(1 / length, q[0] * pose[0] + q[1] * pose[1] + q[2] * pose[2] + q[3] * pose[3])
        for term in range(4):
            q[term] *= scale
        if _is_spike(spikes, time_s[row], q):
            q[:] = np.nan
            continue
        turn = 2 * (q[3] * pose[0] - q[0] * pose[3] + q[2] * pose[1] - q[1] * pose[2])
        pose[5] = pose[5] * math.exp(-abs(time_s[row] - pose[4]) / _HEADING_MEMORY_S) + turn
        pose[0], pose[1], pose[2], pose[3], pose[4] = q[0], q[1], q[2], q[3], time_s[row]
        q[0], q[1], q[2] = _up(q[0], q[1], q[2], q[3])
        q[3] = pose[5]
