"""Causal forecasts of breathing-like signals, learned while they run, in the signal's own unit.

x(t + horizon) - x(t) = w . (x(t) - x(t - lags)) over the last seven seconds, blended with what followed the
most similar moments of the last three minutes (Lorenz's method of analogues). The weights, the blend and the
95% radius learn from a forecast only once its outcome has arrived, so a longer horizon also starts later.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats, Ints, kernel
from trocar.core.errors import InputError
from trocar.estimation.radius import track_quantile
from trocar.estimation.recursive import forget, learn, prediction_variance

MAX_HORIZON_S = 10.0
MAX_COLUMNS = 96

_GRID_S = 0.02
_HISTORY = 1024  # Grid points: covers the longest lag and the longest horizon.
_GAP_S = 1.5
_ROUNDING_S = 1e-5

_LAGS_S = 0.1 * np.array([1, 2, 3, 4, 6, 8, 11, 14, 18, 22, 27, 33, 40, 48, 58, 70])
_KEY_LAGS = np.array([0, 1, 3, 5, 6, 8, 10])
_TREND_LAGS = np.array([0, 2, 5])
_LEVEL_WEIGHT = 0.12
_LEVEL_MEMORY_S = 20.0

_MOMENT_SPACING_S = 0.09
_MOMENTS = 1800
_MIN_OUTCOMES = 20

_SIMILAR_SHARE = 0.6
_FILTER_VARIANCE, _FILTER_MEMORY = 0.1, 1e6
_BLEND_VARIANCE, _BLEND_MEMORY = 0.03, 1e5
_ERROR_MEMORY, _RECENT_MEMORY = 600, 10

# Slots of `_State.counts` and `_State.scalars`.
_FILLED, _STORED, _MATURED, _OUTCOMES = range(4)
_ORIGIN_S, _PREVIOUS_S, _ERROR, _RECENT_SQUARE, _LOG_MULTIPLE = range(5)


class _Regression(NamedTuple):
    weights: Floats
    covariance: Floats
    prior_variance: Floats
    kept: Floats

    @classmethod
    def fresh(cls, size: int, variance: float, memory: float) -> "_Regression":
        prior = np.full(size, variance)
        return cls(np.zeros((size, 1)), np.diag(prior), prior, np.full(size, math.exp(-1 / memory)))


class _Moments(NamedTuple):
    """A ring of past moments, with what was forecast at each and what followed."""

    time_s: Floats
    keys: NDArray[np.float32]
    """Key by moment, so that the search runs along memory."""
    value: Floats
    lags: Floats
    parts: Floats
    forecast: Floats
    scale: Floats
    outcome: Floats
    known: NDArray[np.bool_]


class _State(NamedTuple):
    counts: Ints
    scalars: Floats
    previous: Floats
    level: Floats
    history: Floats
    """The recent signal on a regular grid, so that any sampling gives the same lags."""


class Forecaster:
    """Feed it rows in order, in batches of any size: the results are the same."""

    def __init__(self, columns: int, horizon_s: float) -> None:
        if not 0 < horizon_s <= MAX_HORIZON_S:
            raise InputError(
                f"cannot forecast {horizon_s} s ahead", f"Use over 0 and up to {MAX_HORIZON_S:g} s"
            )
        if columns > MAX_COLUMNS:
            raise InputError(f"cannot forecast {columns} columns at once", f"Choose up to {MAX_COLUMNS}")
        self.horizon_s = float(horizon_s)
        parts = 1 + len(_TREND_LAGS)
        linear = _Regression.fresh(len(_LAGS_S), _FILTER_VARIANCE, _FILTER_MEMORY)
        blend = _Regression.fresh(parts, _BLEND_VARIANCE, _BLEND_MEMORY)
        state = _State(
            np.zeros(4, np.int64),
            np.array([0.0, -np.inf, 0.0, 0.0, math.log(2.0)]),
            np.zeros(columns),
            np.zeros(columns),
            np.zeros((_HISTORY, columns)),
        )
        moments = _Moments(
            time_s=np.zeros(_MOMENTS),
            keys=np.zeros(((len(_KEY_LAGS) + 1) * columns, _MOMENTS), np.float32),
            value=np.zeros((_MOMENTS, columns)),
            lags=np.zeros((_MOMENTS, columns, len(_LAGS_S))),
            parts=np.zeros((_MOMENTS, columns, parts)),
            forecast=np.zeros((_MOMENTS, 2, columns)),
            scale=np.zeros(_MOMENTS),
            outcome=np.zeros((_MOMENTS, columns)),
            known=np.zeros(_MOMENTS, np.bool_),
        )
        self._memory = state, moments, linear, blend

    def run(self, time_s: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Each row's forecast, and the radius that holds all its columns' joint error 95% of the time.

        Both are NaN on a row with a NaN, and for the first two seconds after the first outcome.
        """
        forecast, radius = np.full(values.shape, np.nan), np.full(len(values), np.nan)
        _run(*self._memory, self.horizon_s, time_s, values, forecast, radius)
        return forecast, radius


@kernel()
def _run(
    state: _State,
    moments: _Moments,
    linear: _Regression,
    blend: _Regression,
    horizon_s: float,
    time_s: Floats,
    values: Floats,
    forecast: Floats,
    radius: Floats,
) -> None:
    counts, scalars = state.counts, state.scalars
    distances = np.empty(_MOMENTS, np.float32)
    for row in range(len(time_s)):
        now, value = time_s[row], values[row]
        if not math.isfinite(value.sum()):
            continue
        _extend_history(state, now, value)
        known_s = scalars[_ORIGIN_S] + (counts[_FILLED] - 1) * _GRID_S + _ROUNDING_S
        while counts[_MATURED] < counts[_STORED]:
            due = counts[_MATURED] % _MOMENTS
            if moments.time_s[due] + horizon_s > known_s:
                break
            _learn_from(state, moments, linear, blend, due, horizon_s)
            counts[_MATURED] += 1

        # Every row works in the ring's next slot; only rows far enough apart keep it.
        slot = counts[_STORED] % _MOMENTS
        _describe(state, moments, slot, now, value)
        scatter = _forecast(moments, linear, blend, slot, distances)
        moments.scale[slot] = math.sqrt((scatter + scalars[_RECENT_SQUARE]) / 2)
        if counts[_OUTCOMES] >= _MIN_OUTCOMES:
            for column in range(len(value)):
                forecast[row, column] = value[column] + moments.forecast[slot, 1, column]
            radius[row] = moments.scale[slot] * math.exp(scalars[_LOG_MULTIPLE])
        if counts[_STORED] == 0 or now - moments.time_s[slot - 1] >= _MOMENT_SPACING_S + _ROUNDING_S:
            counts[_STORED] += 1


@kernel()
def _extend_history(state: _State, now: float, value: Floats) -> None:
    counts, scalars = state.counts, state.scalars
    elapsed_s = now - scalars[_PREVIOUS_S]
    if elapsed_s > _GAP_S:  # Start anew, and give up on forecasts whose outcome fell into the gap.
        scalars[_ORIGIN_S], counts[_FILLED], counts[_MATURED] = now, 0, counts[_STORED]
    share = max(
        min(elapsed_s / _LEVEL_MEMORY_S, 1.0), min(elapsed_s / (now - scalars[_ORIGIN_S] + 1e-9), 1.0)
    )
    while scalars[_ORIGIN_S] + counts[_FILLED] * _GRID_S <= now + _ROUNDING_S:
        back = (now - scalars[_ORIGIN_S] - counts[_FILLED] * _GRID_S) / elapsed_s
        for column in range(len(value)):
            change = state.previous[column] - value[column]
            state.history[counts[_FILLED] % _HISTORY, column] = value[column] + back * change
        counts[_FILLED] += 1
    for column in range(len(value)):
        state.level[column] += (value[column] - state.level[column]) * share
        state.previous[column] = value[column]
    scalars[_PREVIOUS_S] = now


@kernel(inline="always")
def _history_at(state: _State, time_s: float, column: int) -> float:
    last = state.counts[_FILLED] - 1
    place = min(max((time_s - state.scalars[_ORIGIN_S]) / _GRID_S, 0.0), last)
    before = int(place)
    early, late = (
        state.history[before % _HISTORY, column],
        state.history[min(before + 1, last) % _HISTORY, column],
    )
    return float(early + (late - early) * (place - before))


@kernel()
def _describe(state: _State, moments: _Moments, slot: int, now: float, value: Floats) -> None:
    moments.time_s[slot], moments.known[slot] = now, False
    for column in range(len(value)):
        moments.value[slot, column] = value[column]
        for lag in range(len(_LAGS_S)):
            moments.lags[slot, column, lag] = value[column] - _history_at(state, now - _LAGS_S[lag], column)
        first = column * (len(_KEY_LAGS) + 1)
        moments.keys[first, slot] = (value[column] - state.level[column]) * _LEVEL_WEIGHT
        for index, lag in enumerate(_KEY_LAGS):
            moments.keys[first + 1 + index, slot] = (
                moments.lags[slot, column, lag] * _LAGS_S[0] / _LAGS_S[lag]
            )


@kernel(fastmath=True)
def _forecast(
    moments: _Moments, linear: _Regression, blend: _Regression, slot: int, distances: NDArray[np.float32]
) -> float:
    """Fill the slot's forecast of the displacement. Returns how widely similar moments' outcomes scatter."""
    nearest = _search(moments, slot, distances)
    columns = moments.value.shape[1]
    parts = moments.parts[slot]
    parts[:] = 0.0
    total = square = 0.0
    for other in range(_MOMENTS):
        if distances[other] < 6 * nearest:
            weight = (nearest / distances[other]) ** 3
            total += weight
            for column in range(columns):
                parts[column, 0] += weight * moments.outcome[other, column]
                square += weight * moments.outcome[other, column] ** 2
                for index, lag in enumerate(_TREND_LAGS):
                    unlike = moments.lags[slot, column, lag] - moments.lags[other, column, lag]
                    parts[column, 1 + index] += weight * unlike
    inverse = 1 / total if total > 0 else 0.0
    scatter = square * inverse
    for column in range(columns):
        filtered = 0.0
        for lag in range(len(_LAGS_S)):
            filtered += linear.weights[lag, 0] * moments.lags[slot, column, lag]
        for part in range(parts.shape[1]):
            parts[column, part] *= inverse
        scatter -= parts[column, 0] ** 2
        parts[column, 0] -= filtered
        base = blended = filtered + _SIMILAR_SHARE * parts[column, 0]
        for part in range(parts.shape[1]):
            blended += blend.weights[part, 0] * parts[column, part]
        moments.forecast[slot, 0, column], moments.forecast[slot, 1, column] = base, blended
    return max(scatter, 0.0)


@kernel(fastmath=True)
def _search(moments: _Moments, slot: int, distances: NDArray[np.float32]) -> float:
    """Fill in the squared distance to every moment with a known outcome, and return the least."""
    for other in range(_MOMENTS):
        distances[other] = 1e-20 if moments.known[other] else 1e30
    for keys in moments.keys:
        own = keys[slot]
        for other in range(_MOMENTS):
            distances[other] += (keys[other] - own) * (keys[other] - own)
    # Positive floats order as their bits do, and only the minimum of integers vectorises.
    bits = distances.view(np.int32)
    least = bits[0]
    for other in range(_MOMENTS):
        least = min(least, bits[other])
    return min(float(np.int32(least).view(np.float32)), 1e28)


@kernel()
def _learn_from(
    state: _State, moments: _Moments, linear: _Regression, blend: _Regression, due: int, horizon_s: float
) -> None:
    scalars, outcome = state.scalars, moments.outcome[due]
    square = 0.0
    for column in range(len(outcome)):
        outcome[column] = (
            _history_at(state, moments.time_s[due] + horizon_s, column) - moments.value[due, column]
        )
        square += (outcome[column] - moments.forecast[due, 1, column]) ** 2
    moments.known[due] = True
    state.counts[_OUTCOMES] += 1
    seen, error = state.counts[_OUTCOMES], math.sqrt(square)
    scalars[_ERROR] += (error - scalars[_ERROR]) / min(seen, _ERROR_MEMORY)
    scalars[_RECENT_SQUARE] += (square - scalars[_RECENT_SQUARE]) / min(seen, _RECENT_MEMORY)
    if error > 0 and seen > _MIN_OUTCOMES:
        scalars[_LOG_MULTIPLE] = track_quantile(scalars[_LOG_MULTIPLE], error, moments.scale[due])
    # Noise in proportion to the error keeps a cough from outweighing minutes of quiet breathing.
    noise = scalars[_ERROR] * max(scalars[_ERROR], error / 3)
    if noise > 0:
        _regress(linear, moments.lags[due], outcome, noise)
        _regress(blend, moments.parts[due], outcome - moments.forecast[due, 0], noise)


@kernel()
def _regress(regression: _Regression, features: Floats, wanted: Floats, noise: float) -> None:
    weights, covariance, prior_variance, kept = regression
    gain, error = np.empty(len(kept)), np.empty(1)
    forget(weights, covariance, prior_variance, kept)
    for column in range(len(wanted)):
        error[0] = wanted[column]
        for index in range(len(kept)):
            error[0] -= weights[index, 0] * features[column, index]
        variance = prediction_variance(covariance, features[column], gain)
        learn(weights, covariance, gain, error, variance * (1 + 1e-6) + noise)
