"""Causal forecasts of breathing-like signals, learned while they run, in the signal's own unit.

The forecast is what followed the most similar moments of the last three minutes (Lorenz's method of
analogues), plus a regression on how this moment differs from them. The regression and the 95% radius learn
from a forecast only once its outcome has arrived, so a longer horizon also starts later.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats, Ints, kernel
from trocar.core.errors import InputError
from trocar.estimation.radius import track_quantile, track_variance
from trocar.estimation.recursive import learn, prediction_variance

MAX_HORIZON_S = 10.0
MAX_COLUMNS = 96
GAP_S = 1.5
"""After a longer gap, what came before it says nothing of the present breath."""

_GRID_S = 0.02
_HISTORY = 1024  # Grid points: covers the longest lag and the longest horizon.
_ROUNDING_S = 1e-5

# A moment is its change over each lag, and its height above the recent mean.
_LAGS_S: Floats = 0.1 * 2 ** np.arange(6.0)
_LEVEL_MEMORY_S = 20.0
_RECENCY, _LEVEL_WEIGHT = 1.25, 0.06  # Similarity weighs a lag by its length to the power -_RECENCY.

_MOMENT_SPACING_S = 0.09
_MOMENTS, _ANALOGUES = 1800, 32
_MIN_OUTCOMES = 20
_PRIOR_VARIANCE, _STRETCH_VARIANCE = 1.0, 1.0
_UNKNOWN = 1e30

# Slots of `_State.counts` and `_State.scalars`.
_FILLED, _STORED, _MATURED, _OUTCOMES = range(4)
_ORIGIN_S, _PREVIOUS_S, _NOISE, _NOISE_WEIGHT, _LOG_MULTIPLE = range(5)


class _Moments(NamedTuple):
    """A ring of past moments, with what was forecast at each and what followed."""

    time_s: Floats
    keys: NDArray[np.float32]
    """Key by moment, so that the search runs along memory."""
    value: Floats
    shape: Floats
    followed: Floats
    """The mean outcome of its analogues."""
    unlike: Floats
    """Its shape less theirs, and last their outcome stretched by how much brisker it is."""
    forecast: Floats
    radius: Floats
    outcome: Floats
    known: NDArray[np.bool_]


class _State(NamedTuple):
    counts: Ints
    scalars: Floats
    previous: Floats
    level: Floats
    history: Floats
    """The recent signal on a regular grid, so that any sampling gives the same lags."""
    lags_s: Floats
    key_weights: Floats
    analogues: Ints
    weights: Floats
    covariance: Floats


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
        size = len(_LAGS_S) + 1
        state = _State(
            np.zeros(4, np.int64),
            np.array([0.0, -np.inf, 0.0, 0.0, math.log(2.0)]),
            np.zeros(columns),
            np.zeros(columns),
            np.zeros((_HISTORY, columns)),
            _LAGS_S,
            np.append((_LAGS_S / _LAGS_S[0]) ** -_RECENCY, _LEVEL_WEIGHT),
            np.arange(_ANALOGUES),
            np.zeros((size + 1, 1)),
            np.diag([_PRIOR_VARIANCE] * size + [_STRETCH_VARIANCE]),
        )
        moments = _Moments(
            time_s=np.zeros(_MOMENTS),
            keys=np.zeros((size * columns, _MOMENTS), np.float32),
            value=np.zeros((_MOMENTS, columns)),
            shape=np.zeros((_MOMENTS, columns, size)),
            followed=np.zeros((_MOMENTS, columns)),
            unlike=np.zeros((_MOMENTS, columns, size + 1)),
            forecast=np.zeros((_MOMENTS, columns)),
            radius=np.zeros(_MOMENTS),
            outcome=np.zeros((_MOMENTS, columns)),
            known=np.zeros(_MOMENTS, np.bool_),
        )
        self._memory = state, moments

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
            _learn_from(state, moments, due, horizon_s)
            counts[_MATURED] += 1

        # Every row works in the ring's next slot; only rows far enough apart keep it.
        slot = counts[_STORED] % _MOMENTS
        _describe(state, moments, slot, now, value)
        scatter = _forecast(state, moments, slot, distances)
        moments.radius[slot] = math.sqrt((scatter + scalars[_NOISE]) / 2) * math.exp(scalars[_LOG_MULTIPLE])
        if counts[_OUTCOMES] >= _MIN_OUTCOMES:
            for column in range(len(value)):
                forecast[row, column] = value[column] + moments.forecast[slot, column]
            radius[row] = moments.radius[slot]
        if counts[_STORED] == 0 or now - moments.time_s[slot - 1] >= _MOMENT_SPACING_S + _ROUNDING_S:
            counts[_STORED] += 1


@kernel(_nrt=False)
def _extend_history(state: _State, now: float, value: Floats) -> None:
    counts, scalars = state.counts, state.scalars
    elapsed_s = now - scalars[_PREVIOUS_S]
    if elapsed_s > GAP_S:  # Start anew, and give up on forecasts whose outcome fell into the gap.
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


@kernel(_nrt=False)
def _describe(state: _State, moments: _Moments, slot: int, now: float, value: Floats) -> None:
    moments.time_s[slot], moments.known[slot] = now, False
    for column in range(len(value)):
        moments.value[slot, column], shape = value[column], moments.shape[slot, column]
        for lag in range(len(state.lags_s)):
            shape[lag] = value[column] - _history_at(state, now - state.lags_s[lag], column)
        shape[-1] = value[column] - state.level[column]
        for part in range(len(shape)):
            moments.keys[column * len(shape) + part, slot] = shape[part] * state.key_weights[part]


@kernel(fastmath=True, _nrt=False)
def _forecast(state: _State, moments: _Moments, slot: int, distances: NDArray[np.float32]) -> float:
    """Fill the slot's forecast of the displacement. Returns how widely its analogues' outcomes scatter."""
    analogues = state.analogues[: _search(moments, slot, distances, state.analogues)]
    shape, followed, unlike = moments.shape[slot], moments.followed[slot], moments.unlike[slot]
    followed[:], unlike[:] = 0.0, 0.0
    total = scatter = brisker = size = 0.0
    for other in analogues:
        total += (distances[analogues[0]] / distances[other]) ** 2
    for other in analogues:
        weight = (distances[analogues[0]] / distances[other]) ** 2 / total
        for column in range(len(shape)):
            followed[column] += weight * moments.outcome[other, column]
            scatter += weight * moments.outcome[other, column] ** 2
            for part in range(shape.shape[1]):
                unlike[column, part] += weight * (shape[column, part] - moments.shape[other, column, part])
    for column in range(len(shape)):
        for part in range(shape.shape[1]):
            own, theirs = shape[column, part], shape[column, part] - unlike[column, part]
            brisker += state.key_weights[part] ** 2 * (own - theirs) * theirs
            size += state.key_weights[part] ** 2 * (own**2 + theirs**2)
    for column in range(len(shape)):
        unlike[column, -1] = followed[column] * brisker / size if size > 0 else 0.0
        moments.forecast[slot, column] = followed[column] + _correction(state, unlike[column])
        scatter -= followed[column] ** 2
    return max(scatter, 0.0)


@kernel(inline="always")
def _correction(state: _State, unlike: Floats) -> float:
    total = 0.0
    for part in range(len(unlike)):
        total += state.weights[part, 0] * unlike[part]
    return total


@kernel(fastmath=True, _nrt=False)
def _search(moments: _Moments, slot: int, distances: NDArray[np.float32], nearest: Ints) -> int:
    """Fill in the squared distances, and the nearest moments with a known outcome. Returns how many."""
    for other in range(_MOMENTS):
        distances[other] = 1e-20 if moments.known[other] else _UNKNOWN
    for keys in moments.keys:
        own = keys[slot]
        for other in range(_MOMENTS):
            distances[other] += (keys[other] - own) * (keys[other] - own)
    # Any so many moments bound the search. What came just after the last row's analogues bounds it closely.
    found, limit = 0, distances[(nearest[0] + 1) % _MOMENTS]
    for other in nearest:
        limit = max(limit, distances[(other + 1) % _MOMENTS])
    for other in range(_MOMENTS):
        distance = distances[other]
        if distance <= limit and moments.known[other]:
            found = min(found + 1, len(nearest))
            place = found - 1
            while place and distances[nearest[place - 1]] > distance:
                nearest[place], place = nearest[place - 1], place - 1
            nearest[place] = other
            if found == len(nearest):
                limit = distances[nearest[-1]]
    return found


@kernel()
def _learn_from(state: _State, moments: _Moments, due: int, horizon_s: float) -> None:
    scalars, outcome = state.scalars, moments.outcome[due]
    square = 0.0
    for column in range(len(outcome)):
        outcome[column] = (
            _history_at(state, moments.time_s[due] + horizon_s, column) - moments.value[due, column]
        )
        square += (outcome[column] - moments.forecast[due, column]) ** 2
    moments.known[due] = True
    state.counts[_OUTCOMES] += 1
    noise = track_variance(scalars[_NOISE], scalars[_NOISE_WEIGHT], square, _MOMENT_SPACING_S)
    scalars[_NOISE], scalars[_NOISE_WEIGHT] = noise
    if square > 0 and state.counts[_OUTCOMES] > _MIN_OUTCOMES:
        # It is judged by the radius that was given. Forecasts in flight miss together, so they share a step.
        share = min(3 * _MOMENT_SPACING_S / horizon_s, 1.0)
        scalars[_LOG_MULTIPLE] += share * track_quantile(0.0, math.sqrt(square), moments.radius[due])
    # Noise in proportion to the error keeps a cough from outweighing minutes of quiet breathing.
    variance = math.sqrt(scalars[_NOISE] * max(scalars[_NOISE], square))
    gain, error = np.empty(len(state.weights)), np.empty(1)
    for column in range(len(outcome) if variance > 0 else 0):
        unlike = moments.unlike[due, column]
        error[0] = outcome[column] - moments.followed[due, column] - _correction(state, unlike)
        own = prediction_variance(state.covariance, unlike, gain)
        learn(state.weights, state.covariance, gain, error, own * (1 + 1e-6) + variance)
