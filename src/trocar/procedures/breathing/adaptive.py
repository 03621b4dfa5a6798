"""The default model: a regression on the breath and its recent past, whose offset and gain drift.

Its weights are the state of a Kalman filter. Lasting weights hold the correspondence, hysteresis included.
Passing ones wander and return to zero, some in seconds and some in minutes, so a fix corrects the estimate
at once and is trusted less as it ages. Variances are in units of a fix's noise, so one set fits everyone.
"""

import math

import numpy as np

from trocar.core.arrays import Floats, Ints, kernel
from trocar.core.validation import Schema
from trocar.estimation.recursive import learn, relax, spread
from trocar.procedures.breathing import features as f
from trocar.procedures.breathing.model import AFTER, BEFORE, Estimates, Pairs, Shapes, drift_mm2

_LASTING = math.inf
_TERMS = (
    # feature, prior variance, memory in seconds
    (f.ONE, 1e4, _LASTING),
    (f.BREATH, 1e4, _LASTING),
    (f.RATE, 5.0, _LASTING),
    (f.LAG, 5.0, _LASTING),
    (f.LONG_LAG, 0.5, _LASTING),
    (f.SQUARE, 0.1, _LASTING),
    (f.LOOP, 3.0, _LASTING),
    (f.BASELINE, 0.5, _LASTING),
    (f.ONE, 3.0, 100.0),
    (f.SWING, 0.3, 100.0),
    (f.LAG, 0.3, 100.0),
    (f.SQUARE, 0.01, 100.0),
    (f.ONE, 1.0, 2.0),
    (f.SWING, 0.3, 2.0),
)
# Organs stick and slide, so part of their lag depends on the direction of the breath and not on its speed.
_STICKING_TERMS = ((f.HEADING, 2.0, _LASTING), (f.BUMP, 2.0, _LASTING), (f.SLIDE, 2.0, _LASTING))
_SIDE_VARIANCE = 3.0

_OUTLIER_SQUARE = 4.0  # Fixes further off than two usual errors count for less.
_SHIFT_SQUARE, _SHIFT_S = 25.0, 3.0  # Five usual errors off, the same way for this long, is a lasting shift.
_NOISE_MEMORY_S, _LONGEST_FIX_S = 15.0, 5.0
_NOISE_MULTIPLE, _SPREAD_SHARE, _DRIFT_S = 2.2, 0.02, 70.0
_RELAX_S = 0.095  # Drift is slow, so a fast sensor need not pay for it on every row.
_STORED_AGE_S = 120.0  # A stored calibration's age is unknown, so it starts with most of its drift.

# Slots of the filter's scalars.
_RELAXED_S, _FIX_S, _NOISE, _NOISE_WEIGHT, _FIXES, _SPREAD, _DRIFT, _OFF_SINCE_S = range(8)


class Adaptive(Schema):
    centre_mm: list[float]
    spread_mm2: float
    misfit_mm2: float
    noise_mm2: float
    weights: list[list[float]]
    covariance: list[list[float]]
    sticking: bool = False
    """Whether it has the terms of sticking."""

    @classmethod
    def fit(cls, pairs: Pairs) -> "Adaptive":
        prior = cls.prior(pairs)
        model = AdaptiveModel(prior)
        model.run(pairs.time_s, pairs.features, pairs, np.arange(1, len(pairs.time_s) + 1))
        return prior.model_copy(update=model.aged(_STORED_AGE_S))

    @classmethod
    def prior(cls, pairs: Pairs) -> "Adaptive":
        """Scaled to these pairs, but yet to learn from any."""
        plain = pairs.features[:, [f.ONE, f.SWING, f.BASELINE, f.RATE, f.LAG]]
        misfit = pairs.target_mm - plain @ np.linalg.lstsq(plain, pairs.target_mm)[0]
        variances = _terms(pairs.features.shape[1] - f.SIDES, sticking=True)[1]
        return cls(
            centre_mm=pairs.target_mm.mean(axis=0).tolist(),
            spread_mm2=pairs.spread_mm2,
            misfit_mm2=float(np.mean(np.sum(misfit**2, axis=1))),
            noise_mm2=0.002 * pairs.spread_mm2,
            weights=np.zeros((len(variances), pairs.target_mm.shape[1])).tolist(),
            covariance=np.diag(variances).tolist(),
            sticking=True,
        )

    def shapes(self, levels: int, axes: int) -> Shapes:
        terms = len(_breath_terms(self.sticking)) + 2 * (levels - 1)
        return [(self.centre_mm, (axes,)), (self.weights, (terms, axes)), (self.covariance, (terms, terms))]

    def build(self) -> "AdaptiveModel":
        return AdaptiveModel(self)


class AdaptiveModel:
    def __init__(self, stored: Adaptive) -> None:
        self._centre_mm = np.array(stored.centre_mm)
        self._weights, self._covariance = np.array(stored.weights), np.array(stored.covariance)
        side_terms = len(self._weights) - len(_breath_terms(stored.sticking))
        self._columns, self._variances, self._rates = _terms(side_terms, stored.sticking)
        self._last_outlier_mm = np.zeros_like(self._centre_mm)
        drift = drift_mm2(stored.spread_mm2, stored.misfit_mm2)
        self._scalars = np.array([np.nan, np.nan, stored.noise_mm2, 1.0, 0.0, stored.spread_mm2, drift, 0.0])

    def run(self, time_s: Floats, features: Floats, fixes: Pairs, usable_from: Ints) -> Estimates:
        position_mm, radius_mm = np.empty((len(time_s), len(self._centre_mm))), np.empty(len(time_s))
        state = self._weights, self._covariance, self._scalars, self._last_outlier_mm
        terms = self._columns, self._variances, self._rates, self._centre_mm
        made = Estimates(position_mm, radius_mm, np.empty((len(usable_from), 2)))
        _run(*state, *terms, time_s, features, *fixes, usable_from, *made)
        return made

    def aged(self, age_s: float) -> dict[str, object]:
        """What has been learned, as it will stand after this long without a fix."""
        weights, covariance = self._weights.copy(), self._covariance.copy()
        relax(weights, covariance, self._variances, np.exp(-age_s * self._rates))
        noise_mm2 = float(self._scalars[_NOISE])
        return {"weights": weights.tolist(), "covariance": covariance.tolist(), "noise_mm2": noise_mm2}


def _breath_terms(sticking: bool) -> tuple[tuple[int, float, float], ...]:
    return _TERMS + _STICKING_TERMS if sticking else _TERMS


def _terms(side_terms: int, sticking: bool) -> tuple[Ints, Floats, Floats]:
    sides = [(f.SIDES + term, _SIDE_VARIANCE, _LASTING) for term in range(side_terms)]
    columns, variances, memories_s = zip(*_breath_terms(sticking), *sides, strict=True)
    return np.array(columns), np.array(variances), 1 / np.array(memories_s)


@kernel()
def _run(
    weights: Floats,
    covariance: Floats,
    scalars: Floats,
    last_outlier_mm: Floats,
    columns: Ints,
    variances: Floats,
    rates: Floats,
    centre_mm: Floats,
    time_s: Floats,
    features: Floats,
    fix_time_s: Floats,
    fix_features: Floats,
    fix_mm: Floats,
    usable_from: Ints,
    position_mm: Floats,
    radius_mm: Floats,
    misses_mm: Floats,
) -> None:
    terms, gain, kept = np.empty(len(columns)), np.empty(len(columns)), np.ones(len(columns))
    error_mm = np.empty(len(centre_mm))
    fix = 0
    for row in range(len(time_s) + 1):
        while fix < len(usable_from) and usable_from[fix] <= row:
            _predict(weights, columns, centre_mm, fix_features[fix], terms, error_mm)
            misses_mm[fix, BEFORE] = _miss(fix_mm[fix], error_mm)
            _take_fix(weights, covariance, scalars, last_outlier_mm, fix_time_s[fix], terms, gain, error_mm)
            _predict(weights, columns, centre_mm, fix_features[fix], terms, error_mm)
            misses_mm[fix, AFTER] = _miss(fix_mm[fix], error_mm)
            fix += 1
        if row == len(time_s):
            break
        if math.isnan(features[row, f.ONE]):
            position_mm[row], radius_mm[row] = np.nan, np.nan
            continue
        if math.isnan(scalars[_RELAXED_S]):
            scalars[_RELAXED_S], scalars[_FIX_S] = time_s[row], time_s[row] - _STORED_AGE_S
        if time_s[row] - scalars[_RELAXED_S] >= _RELAX_S:
            for term in range(len(kept)):
                kept[term] = math.exp((scalars[_RELAXED_S] - time_s[row]) * rates[term])
            scalars[_RELAXED_S] = time_s[row]
            relax(weights, covariance, variances, kept)
        _predict(weights, columns, centre_mm, features[row], terms, position_mm[row])
        variance = 1 + spread(covariance, terms, gain)
        radius_mm[row] = math.sqrt(
            variance * (_NOISE_MULTIPLE * scalars[_NOISE] + _SPREAD_SHARE * scalars[_SPREAD])
            - scalars[_DRIFT] * math.expm1(-max(time_s[row] - scalars[_FIX_S], 0.0) / _DRIFT_S)
            + scalars[_SPREAD] * features[row, f.SETTLING] ** 2
        )


@kernel(forceinline=True, _nrt=False)
def _predict(
    weights: Floats, columns: Ints, centre_mm: Floats, features: Floats, terms: Floats, position_mm: Floats
) -> None:
    for term in range(len(columns)):
        terms[term] = features[columns[term]]
    for axis in range(len(centre_mm)):
        total = centre_mm[axis]
        for term in range(len(columns)):
            total += weights[term, axis] * terms[term]
        position_mm[axis] = total


@kernel(forceinline=True, _nrt=False)
def _miss(fix_mm: Floats, estimate_mm: Floats) -> float:
    """Turns the estimate into its error, and returns the length of that."""
    square_mm2 = 0.0
    for axis in range(len(fix_mm)):
        estimate_mm[axis] = fix_mm[axis] - estimate_mm[axis]
        square_mm2 += estimate_mm[axis] ** 2
    return math.sqrt(square_mm2)


@kernel()
def _take_fix(
    weights: Floats,
    covariance: Floats,
    scalars: Floats,
    last_outlier_mm: Floats,
    time_s: float,
    terms: Floats,
    gain: Floats,
    error_mm: Floats,
) -> None:
    variance = 1 + spread(covariance, terms, gain)
    error_mm2 = change_mm2 = 0.0
    for axis in range(len(error_mm)):
        error_mm2 += error_mm[axis] ** 2
        change_mm2 += (error_mm[axis] - last_outlier_mm[axis]) ** 2
    square_mm2 = error_mm2 / variance
    surprise = square_mm2 / max(scalars[_NOISE], 1e-4 * scalars[_SPREAD])
    # An untrained filter's errors say nothing about the noise.
    settled = scalars[_FIXES] >= 20 or covariance[1, 1] < 100
    doubt = max(1.0, math.sqrt(surprise / _OUTLIER_SQUARE)) if settled else 1.0
    if settled and surprise > _SHIFT_SQUARE:
        if change_mm2 > 0.25 * error_mm2:
            scalars[_OFF_SINCE_S] = time_s
        elif time_s - scalars[_OFF_SINCE_S] >= _SHIFT_S:
            covariance[0, 0] += surprise * variance
            variance, doubt = 1 + spread(covariance, terms, gain), 1.0
        for axis in range(len(error_mm)):
            last_outlier_mm[axis] = error_mm[axis]
    else:
        last_outlier_mm[:] = 0.0
    learn(weights, covariance, gain, error_mm, variance * doubt)

    elapsed_s = max(time_s - scalars[_FIX_S], 0.0)
    if settled:
        weight = min(elapsed_s, _LONGEST_FIX_S)
        scalars[_NOISE_WEIGHT] *= math.exp(-min(elapsed_s, 2 * _LONGEST_FIX_S) / _NOISE_MEMORY_S)
        scalars[_NOISE_WEIGHT] += weight
        capped_mm2 = min(square_mm2, max(9 * scalars[_NOISE], 0.1 * scalars[_SPREAD]))
        scalars[_NOISE] += (capped_mm2 - scalars[_NOISE]) * weight / scalars[_NOISE_WEIGHT]
    scalars[_FIX_S] += elapsed_s
    scalars[_FIXES] += 1
