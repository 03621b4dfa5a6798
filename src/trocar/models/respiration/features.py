"""The surrogate's channels as the few causal features that every model is built on.

The channels are projected onto the main component, the mix of them that follows the target best, and up to
four minor ones, the principal components of the rest. The main one has mean 0 and SD 1 over the calibration,
and rises on inhalation. Its features come from filters in continuous time, so any sampling rate serves.
"""

import math

import numpy as np

from trocar.core.arrays import Floats, kernel
from trocar.core.errors import InputError
from trocar.core.validation import Schema
from trocar.estimation.forecasting import GAP_S
from trocar.estimation.signals import Signal, detrended, principal_axes

ONE, MAIN, RATE, LAG, LONG_LAG, BASELINE, SQUARE, LOOP, SWING, SPEED, SETTLING = range(11)
HEADING, BUMP, SLIDE, DIRECTION, PACE, CUBE, MINOR = range(11, 18)
"""Columns of the features. From MINOR on, each minor component has its level and its rate."""

RATE_S = 0.2
"""The RATE feature is about this many seconds of the main component's change."""

_MOST_MINOR = 4
_SMOOTH_S, _LAG_S, _LONG_LAG_S, _BASELINE_S = 0.05, 0.6, 1.8, 15.0
_BASELINE_SHARE = 0.3  # The share of the surrogate's own drift that the target is not expected to follow.
_BEND_LIMIT = 2.0  # SDs. Beyond this the model goes on straight, since a parabola extrapolates badly.
_TURNING_RATE, _TURNING_LAG = 0.15, 0.3  # Beyond these, only the direction of the breath counts.


class Projection(Schema):
    centre: list[float]
    axes: list[list[float]]
    """One row for the main component, then one for each minor one."""

    @classmethod
    def fit(cls, channels: Signal, target_mm: Floats) -> "Projection":
        """From channels and target at the same times."""
        sds = channels.values.std(axis=0)
        moving = sds > 1e-9 * np.abs(channels.values).max(axis=0)
        if not moving.any():
            raise InputError("the surrogate is constant", "Choose columns that move with breathing")
        scale = np.where(moving, 1 / np.where(moving, sds, 1), 0)
        standard = (channels.values - channels.values.mean(axis=0)) * scale
        motion = detrended(Signal(channels.time_s, target_mm))
        along = motion @ principal_axes(motion)[:, 0]
        correlation = standard.T @ along / max(np.linalg.norm(along) * math.sqrt(len(along)), 1e-300)
        mix = np.copysign(np.abs(correlation) + 1e-6, correlation) / (1.02 - correlation**2) * moving
        mix /= (standard @ mix).std()
        # People rest longer breathed out than in, which tells the two ends apart.
        mix *= math.copysign(1, np.mean((standard @ mix) ** 3))
        rest = np.eye(len(mix)) - np.outer(mix, standard.T @ (standard @ mix) / len(standard))
        minors = rest @ principal_axes(standard @ rest)[:, : min(_MOST_MINOR, moving.sum() - 1)]
        axes = np.column_stack([mix, minors]).T * scale
        return cls(centre=channels.values.mean(axis=0).tolist(), axes=axes.tolist())


class FeatureFilter:
    def __init__(self, projection: Projection) -> None:
        self._centre, self._axes = np.array(projection.centre), np.array(projection.axes)
        self.size = MINOR + 2 * (len(self._axes) - 1)
        self._clock = np.full(2, -np.inf)
        self._state = np.zeros((len(self._axes), 8))

    def run(self, time_s: Floats, channels: Floats) -> Floats:
        """A row of features for each row of channels; NaN for a row of NaN."""
        features = np.empty((len(time_s), self.size))
        _run(self._centre, self._axes, self._clock, self._state, time_s, channels, features)
        return features


@kernel(inline="always")
def _fading(steps: float) -> tuple[float, float]:
    """A first-order lag's gains over `steps` time constants, exact for a piecewise straight input."""
    faded = -math.expm1(-steps)
    return faded, 1 - faded / steps


@kernel(inline="always")
def _low_pass(state: float, before: float, after: float, gains: tuple[float, float]) -> float:
    return state + gains[0] * (before - state) + gains[1] * (after - before)


@kernel(inline="always")
def _direction(change: float) -> float:
    return change / math.sqrt(1 + change**2)


@kernel(error_model="numpy")
def _run(
    centre: Floats, axes: Floats, clock: Floats, states: Floats, time_s: Floats, channels: Floats, out: Floats
) -> None:
    for row in range(len(time_s)):
        if math.isnan(channels[row, 0]):
            out[row] = np.nan
            continue
        elapsed_s, clock[0] = time_s[row] - clock[0], time_s[row]
        if elapsed_s > GAP_S:
            clock[1] = time_s[row]
        smoothing, rate = _fading(elapsed_s / _SMOOTH_S), _fading(elapsed_s / RATE_S)
        lag, long_lag = _fading(elapsed_s / _LAG_S), _fading(elapsed_s / _LONG_LAG_S)
        slow = _fading(elapsed_s / _BASELINE_S)
        for axis in range(len(axes)):
            raw = 0.0
            for column in range(len(centre)):
                raw += axes[axis, column] * (channels[row, column] - centre[column])
            state = states[axis]
            if elapsed_s > GAP_S:
                state[:7] = raw
            else:
                # Smoothing twice and extrapolating removes noise without delaying a steady motion.
                once = _low_pass(state[1], state[0], raw, smoothing)
                twice = _low_pass(state[2], state[1], once, smoothing)
                smooth = 2 * once - twice
                state[4] = _low_pass(state[4], state[3], smooth, rate)
                if axis == 0:
                    state[5] = _low_pass(state[5], state[3], smooth, lag)
                    state[6] = _low_pass(state[6], state[3], smooth, long_lag)
                    state[7] = _low_pass(state[7], state[3], smooth, slow)
                state[0], state[1], state[2], state[3] = raw, once, twice, smooth
            if axis:
                out[row, MINOR + 2 * axis - 2], out[row, MINOR + 2 * axis - 1] = state[3], state[3] - state[4]
        main, recent, lagged = states[0, 3], states[0, 4], states[0, 5]
        long_lagged, baseline = states[0, 6], states[0, 7]
        bend = min(max(main - baseline, -_BEND_LIMIT), _BEND_LIMIT)
        out[row, ONE] = 1.0
        out[row, MAIN] = main - _BASELINE_SHARE * baseline
        out[row, RATE] = main - recent
        out[row, LAG] = recent - lagged
        out[row, LONG_LAG] = lagged - long_lagged
        out[row, BASELINE] = baseline
        out[row, SQUARE] = bend**2 - 1
        out[row, LOOP] = bend * (main - recent)
        out[row, HEADING] = _direction((recent - lagged) / _TURNING_LAG)
        out[row, BUMP] = 1 / (1 + bend**2 / 2) ** 2
        out[row, DIRECTION] = _direction((main - recent) / _TURNING_RATE)
        out[row, SLIDE] = bend * out[row, DIRECTION]
        out[row, PACE] = abs(main - recent)
        out[row, CUBE] = bend**3 / 3
        out[row, SWING] = main - baseline
        out[row, SPEED] = (states[0, 1] - states[0, 2]) / _SMOOTH_S
        out[row, SETTLING] = math.exp(-min((time_s[row] - clock[1]) / _LAG_S, 30.0))


def levels(features: Floats) -> Floats:
    """The components as they are now, with no memory."""
    return np.column_stack([features[:, SWING] + features[:, BASELINE], features[:, MINOR::2]])


def speeds(features: Floats) -> Floats:
    """How fast the components are changing."""
    return np.abs(np.column_stack([features[:, SPEED], features[:, MINOR + 1 :: 2]]))
