"""The default model: target_mm = centre_mm + features @ weights, with the weights in a Kalman filter.

It is a correspondence model with hysteresis (McClelland et al., Medical Image Analysis 17, 2013). Lasting
weights hold the correspondence. The others wander about zero, so a fix corrects the estimate at once and is
trusted less as it ages. A term with a larger `variance` is learned from fewer fixes, and one with a shorter
`memory_s` is forgotten sooner. Variances are in units of a fix's noise, so one set fits everyone.
"""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from trocar.core.arrays import Floats, Ints, kernel
from trocar.core.validation import Schema
from trocar.estimation.radius import track_variance
from trocar.estimation.recursive import forget, learn, prediction_variance
from trocar.models.respiration import features as f
from trocar.models.respiration.model import AFTER, BEFORE, NO_MISSES, Estimates, Pairs, Shapes, drift_mm2


class _Term(NamedTuple):
    feature: int
    variance: float
    memory_s: float = math.inf


_TERMS = (
    _Term(f.ONE, variance=1e4),
    _Term(f.MAIN, variance=1e4),
    _Term(f.RATE, variance=5.0),
    _Term(f.LAG, variance=5.0),
    _Term(f.LONG_LAG, variance=0.5),
    _Term(f.SQUARE, variance=0.1),
    _Term(f.LOOP, variance=3.0),
    _Term(f.BASELINE, variance=0.5),
    _Term(f.ONE, variance=3.0, memory_s=100.0),
    _Term(f.SWING, variance=0.3, memory_s=100.0),
    _Term(f.LAG, variance=0.3, memory_s=100.0),
    _Term(f.SQUARE, variance=0.01, memory_s=100.0),
    _Term(f.ONE, variance=1.0, memory_s=2.0),
    _Term(f.SWING, variance=0.3, memory_s=2.0),
    # Organs stick and slide, so part of their lag depends on the breath's direction and not on its speed.
    *(_Term(feature, variance=2.0) for feature in (f.HEADING, f.BUMP, f.SLIDE)),
)
_MINOR_VARIANCE = 3.0

_OUTLIER_SQUARE = 4.0  # Fixes further off than two usual errors count for less.
_SHIFT_SQUARE, _SHIFT_S = 25.0, 3.0  # Five usual errors off, the same way for this long, is a lasting shift.
_NOISE_MULTIPLE, _MOTION_SHARE, _DRIFT_S = 2.2, 0.02, 70.0
_FORGET_S = 0.095  # Drift is slow, so a fast sensor need not pay for it on every row.
_STORED_AGE_S = 120.0  # A stored calibration's age is unknown, so it starts with most of its drift.

# Slots of the filter's scalars.
_FORGOT_S, _FIX_S, _NOISE, _NOISE_WEIGHT, _FIXES, _MOTION, _DRIFT, _OFF_SINCE_S = range(8)


class Adaptive(Schema):
    centre_mm: list[float]
    variance_mm2: float = Field(alias="spread_mm2")
    misfit_mm2: float
    noise_mm2: float
    weights: list[list[float]]
    covariance: list[list[float]]
    sticking: bool = False
    """Stored as true. A file without it lacks the last three of `_TERMS`."""

    def migrated(self) -> "Adaptive":
        """Terms that a file lacks get no weight and no variance, so that they never count."""
        if self.sticking:
            return self
        places = [len(_TERMS) - 3] * 3
        if min(np.shape(self.covariance)) < places[0] or len(self.weights) < places[0]:
            raise ValueError("it has too few terms, so the file is damaged")
        covariance = np.insert(np.insert(self.covariance, places, 0, axis=0), places, 0, axis=1).tolist()
        weights = np.insert(self.weights, places, 0, axis=0).tolist()
        return self.model_copy(update={"weights": weights, "covariance": covariance, "sticking": True})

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
        variances = _terms(pairs.features.shape[1] - f.MINOR)[1]
        return cls(
            centre_mm=pairs.target_mm.mean(axis=0).tolist(),
            spread_mm2=pairs.variance_mm2,
            misfit_mm2=float(np.mean(np.sum(misfit**2, axis=1))),
            noise_mm2=0.002 * pairs.variance_mm2,
            weights=np.zeros((len(variances), pairs.target_mm.shape[1])).tolist(),
            covariance=np.diag(variances).tolist(),
            sticking=True,
        )

    def shapes(self, levels: int, axes: int) -> Shapes:
        terms = len(_TERMS) + 2 * (levels - 1)
        return [(self.centre_mm, (axes,)), (self.weights, (terms, axes)), (self.covariance, (terms, terms))]

    def build(self) -> "AdaptiveModel":
        return AdaptiveModel(self)


class AdaptiveModel:
    def __init__(self, stored: Adaptive) -> None:
        self._centre_mm = np.array(stored.centre_mm)
        self._weights, self._covariance = np.array(stored.weights), np.array(stored.covariance)
        self._columns, self._variances, self._rates = _terms(len(self._weights) - len(_TERMS))
        self._last_outlier_mm = np.zeros_like(self._centre_mm)
        drift = drift_mm2(stored.variance_mm2, stored.misfit_mm2)
        self._scalars = np.array([np.nan, np.nan, stored.noise_mm2, 1, 0, stored.variance_mm2, drift, 0])

    def run(self, time_s: Floats, features: Floats, fixes: Pairs, usable_from: Ints) -> Estimates:
        position_mm, radius_mm = np.empty((len(time_s), len(self._centre_mm))), np.empty(len(time_s))
        state = self._weights, self._covariance, self._scalars, self._last_outlier_mm
        terms = self._columns, self._variances, self._rates, self._centre_mm
        made = position_mm, radius_mm, np.empty((len(usable_from), 2)) if len(usable_from) else NO_MISSES
        _run(*state, *terms, time_s, features, *fixes, usable_from, *made)
        return made

    def aged(self, age_s: float) -> dict[str, object]:
        """What has been learned, as it will stand after this long without a fix."""
        weights, covariance = self._weights.copy(), self._covariance.copy()
        forget(weights, covariance, self._variances, np.exp(-age_s * self._rates))
        noise_mm2 = float(self._scalars[_NOISE])
        return {"weights": weights.tolist(), "covariance": covariance.tolist(), "noise_mm2": noise_mm2}


def _terms(minor_terms: int) -> tuple[Ints, Floats, Floats]:
    minors = [_Term(f.MINOR + term, _MINOR_VARIANCE) for term in range(minor_terms)]
    columns, variances, memories_s = zip(*_TERMS, *minors, strict=True)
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
        if math.isnan(scalars[_FORGOT_S]):
            scalars[_FORGOT_S], scalars[_FIX_S] = time_s[row], time_s[row] - _STORED_AGE_S
        if time_s[row] - scalars[_FORGOT_S] >= _FORGET_S:
            for term in range(len(kept)):
                kept[term] = math.exp((scalars[_FORGOT_S] - time_s[row]) * rates[term])
            scalars[_FORGOT_S] = time_s[row]
            forget(weights, covariance, variances, kept)
        _predict(weights, columns, centre_mm, features[row], terms, position_mm[row])
        variance = 1 + prediction_variance(covariance, terms, gain)
        radius_mm[row] = math.sqrt(
            variance * (_NOISE_MULTIPLE * scalars[_NOISE] + _MOTION_SHARE * scalars[_MOTION])
            - scalars[_DRIFT] * math.expm1(-max(time_s[row] - scalars[_FIX_S], 0.0) / _DRIFT_S)
            + scalars[_MOTION] * features[row, f.SETTLING] ** 2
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
    variance = 1 + prediction_variance(covariance, terms, gain)
    error_mm2 = change_mm2 = 0.0
    for axis in range(len(error_mm)):
        error_mm2 += error_mm[axis] ** 2
        change_mm2 += (error_mm[axis] - last_outlier_mm[axis]) ** 2
    square_mm2 = error_mm2 / variance
    surprise = square_mm2 / max(scalars[_NOISE], 1e-4 * scalars[_MOTION])
    # An untrained filter's errors say nothing about the noise.
    settled = scalars[_FIXES] >= 20 or covariance[1, 1] < 100
    inflation = max(1.0, math.sqrt(surprise / _OUTLIER_SQUARE)) if settled else 1.0
    if settled and surprise > _SHIFT_SQUARE:
        if change_mm2 > 0.25 * error_mm2:
            scalars[_OFF_SINCE_S] = time_s
        elif time_s - scalars[_OFF_SINCE_S] >= _SHIFT_S:
            covariance[0, 0] += surprise * variance
            variance, inflation = 1 + prediction_variance(covariance, terms, gain), 1.0
        for axis in range(len(error_mm)):
            last_outlier_mm[axis] = error_mm[axis]
    else:
        last_outlier_mm[:] = 0.0
    learn(weights, covariance, gain, error_mm, variance * inflation)

    elapsed_s = max(time_s - scalars[_FIX_S], 0.0)
    if settled:
        capped_mm2 = min(square_mm2, max(9 * scalars[_NOISE], 0.1 * scalars[_MOTION]))
        noise = track_variance(scalars[_NOISE], scalars[_NOISE_WEIGHT], capped_mm2, elapsed_s)
        scalars[_NOISE], scalars[_NOISE_WEIGHT] = noise
    scalars[_FIX_S] += elapsed_s
    scalars[_FIXES] += 1
