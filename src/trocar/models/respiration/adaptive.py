"""The default model: target_mm = centre_mm + features @ weights, with the weights in a Kalman filter.

It is a correspondence model with hysteresis (McClelland et al., Medical Image Analysis 17, 2013). Some
weights wander, so a fix corrects the estimate at once and is trusted less as it ages. The radius is a
multiple of the error that the filter expects, and that multiple rises while fixes fall outside it.
"""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from trocar.core.arrays import Floats, Ints, kernel
from trocar.core.validation import Schema
from trocar.estimation.radius import track_quantile, track_variance
from trocar.estimation.recursive import forget, learn, prediction_variance
from trocar.models.respiration import features as f
from trocar.models.respiration.model import (
    AFTER,
    BEFORE,
    MULTIPLE,
    NO_MISSES,
    Estimates,
    Pairs,
    Shapes,
    drift_mm2,
)
from trocar.models.respiration.terms import DRIFT_S, TERMS, from_first_edition, with_minors

_FLOOR_SHARE = 0.005  # Of the target's variance. Fixes close together flatter the filter.
_OUTLIER_SDS = 2.0  # A fix further off counts for less.
_SHIFT_SDS, _SHIFT_S = 5.0, 3.0  # So far off, the same way for so long, is a lasting shift.
_BREATH_S = 5.0  # Fixes within one breath of each other make one test of the radius.
_FORGET_S = 0.095  # Drift is slow, so a fast sensor need not pay for it on every row.

# Slots of the filter's scalars.
_FORGOT_S, _FIX_S, _OFF_SINCE_S, _NOISE, _NOISE_WEIGHT, _LOG_MULTIPLE = range(6)
_MOTION, _FLOOR, _DRIFT, _OUTLIER, _TEST_S = range(6, 11)


class Adaptive(Schema):
    centre_mm: list[float]
    variance_mm2: float = Field(alias="spread_mm2")
    misfit_mm2: float
    noise_mm2: float
    weights: list[list[float]]
    covariance: list[list[float]]
    edition: Literal[1, 2] = 1
    """Which terms the weights belong to."""
    sticking: bool = Field(default=False, exclude=True)
    """Whether a file of the first edition has its last three terms."""

    def migrated(self) -> "Adaptive":
        """Terms that a file lacks get no weight, so that it gives the positions that it gave."""
        if self.edition == 2:
            return self
        change = from_first_edition(len(self.weights), self.sticking)
        if (
            np.shape(self.covariance) != (change.shape[1], len(self.weights))
            or len(self.weights) < change.shape[1]
        ):
            raise ValueError("it has too few terms, so the file is damaged")
        weights, covariance = change @ self.weights, change @ self.covariance @ change.T
        return self.model_copy(
            update={"weights": weights.tolist(), "covariance": covariance.tolist(), "edition": 2}
        )

    @classmethod
    def fit(cls, pairs: Pairs) -> "Adaptive":
        prior = cls.prior(pairs)
        model = AdaptiveModel(prior)
        model.run(pairs.time_s, pairs.features, pairs, np.arange(1, len(pairs.time_s) + 1))
        return prior.model_copy(update=model.aged())

    @classmethod
    def prior(cls, pairs: Pairs) -> "Adaptive":
        """Scaled to these pairs, but yet to learn from any."""
        plain = pairs.features[:, [f.ONE, f.SWING, f.BASELINE, f.RATE, f.LAG]]
        misfit = pairs.target_mm - plain @ np.linalg.lstsq(plain, pairs.target_mm)[0]
        variances = with_minors(pairs.features.shape[1] - f.MINOR)[1]
        return cls(
            centre_mm=pairs.target_mm.mean(axis=0).tolist(),
            spread_mm2=pairs.variance_mm2,
            misfit_mm2=float(np.mean(np.sum(misfit**2, axis=1))),
            noise_mm2=0.0,
            weights=np.zeros((len(variances), pairs.target_mm.shape[1])).tolist(),
            covariance=np.diag(variances).tolist(),
            edition=2,
        )

    def shapes(self, levels: int, axes: int) -> Shapes:
        terms = len(TERMS) + 2 * (levels - 1)
        return [(self.centre_mm, (axes,)), (self.weights, (terms, axes)), (self.covariance, (terms, terms))]

    def build(self) -> "AdaptiveModel":
        return AdaptiveModel(self)


class AdaptiveModel:
    def __init__(self, stored: Adaptive) -> None:
        self._centre_mm = np.array(stored.centre_mm)
        self._weights, self._covariance = np.array(stored.weights), np.array(stored.covariance)
        self._columns, self._variances, self._rates = with_minors(len(self._weights) - len(TERMS))
        self._last_outlier_mm = np.zeros_like(self._centre_mm)
        motion, drift = stored.variance_mm2, drift_mm2(stored.variance_mm2, stored.misfit_mm2)
        learned = math.nan, math.nan, 0, stored.noise_mm2, 1, math.log(MULTIPLE)
        self._scalars = np.array([*learned, motion, _FLOOR_SHARE * motion, drift, _OUTLIER_SDS, _BREATH_S])

    def run(self, time_s: Floats, features: Floats, fixes: Pairs, usable_from: Ints) -> Estimates:
        position_mm, radius_mm = np.empty((len(time_s), len(self._centre_mm))), np.empty(len(time_s))
        state = self._weights, self._covariance, self._scalars, self._last_outlier_mm
        terms = self._columns, self._variances, self._rates, self._centre_mm
        made = position_mm, radius_mm, np.empty((len(usable_from), 2)) if len(usable_from) else NO_MISSES
        _run(*state, *terms, time_s, features, *fixes, usable_from, *made)
        return made

    def aged(self) -> dict[str, object]:
        """A stored calibration's age is unknown, so it starts with most of its drift."""
        weights, covariance = self._weights.copy(), self._covariance.copy()
        forget(weights, covariance, self._variances, np.exp(-DRIFT_S * self._rates))
        noise_mm2 = float(self._scalars[_NOISE])
        return {"weights": weights.tolist(), "covariance": covariance.tolist(), "noise_mm2": noise_mm2}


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
    size = len(columns)
    work = np.empty(3 * size + len(centre_mm))  # On one row, each allocation shows.
    terms, gain, kept = work[:size], work[size : 2 * size], work[2 * size : 3 * size]
    error_mm = work[3 * size :]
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
            scalars[_FORGOT_S], scalars[_FIX_S] = time_s[row], time_s[row] - DRIFT_S
        if time_s[row] - scalars[_FORGOT_S] >= _FORGET_S:
            for term in range(len(kept)):
                kept[term] = math.exp((scalars[_FORGOT_S] - time_s[row]) * rates[term])
            scalars[_FORGOT_S] = time_s[row]
            forget(weights, covariance, variances, kept)
        _predict(weights, columns, centre_mm, features[row], terms, position_mm[row])
        variance = 1 + prediction_variance(covariance, terms, gain)
        radius_mm[row] = math.sqrt(
            math.exp(2 * scalars[_LOG_MULTIPLE]) * _expected_mm2(scalars, variance, time_s[row])
            + scalars[_MOTION] * features[row, f.SETTLING] ** 2
        )


@kernel(forceinline=True, _nrt=False)
def _expected_mm2(scalars: Floats, variance: float, time_s: float) -> float:
    drifted = -math.expm1(-max(time_s - scalars[_FIX_S], 0.0) / DRIFT_S)
    return float(variance * (scalars[_NOISE] + scalars[_FLOOR]) + drifted * scalars[_DRIFT])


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
    square_mm2, elapsed_s = error_mm2 / variance, max(time_s - scalars[_FIX_S], 0.0)
    sds = math.sqrt(square_mm2 / max(scalars[_NOISE], 1e-4 * scalars[_MOTION]))
    inflation = max(1.0, sds / scalars[_OUTLIER])
    is_repeat = sds > _SHIFT_SDS and change_mm2 <= error_mm2 / 4
    if not is_repeat:  # A shift says nothing of the radius, and agreement so far is no reason to shrink it.
        before, scale_mm = scalars[_LOG_MULTIPLE], math.sqrt(_expected_mm2(scalars, variance, time_s))
        step = track_quantile(before, math.sqrt(error_mm2), scale_mm) - before
        scalars[_LOG_MULTIPLE] = max(before + step * min(elapsed_s / scalars[_TEST_S], 1), math.log(MULTIPLE))
        scalars[_OFF_SINCE_S] = time_s
    elif time_s - scalars[_OFF_SINCE_S] >= _SHIFT_S:
        covariance[0, 0] += sds**2 * variance
        variance, inflation = 1 + prediction_variance(covariance, terms, gain), 1.0
    for axis in range(len(error_mm)):
        last_outlier_mm[axis] = error_mm[axis] if sds > _SHIFT_SDS else 0.0
    learn(weights, covariance, gain, error_mm, variance * inflation)
    capped_mm2 = min(square_mm2, 9 * (scalars[_NOISE] + scalars[_FLOOR]))
    noise = track_variance(scalars[_NOISE], scalars[_NOISE_WEIGHT], capped_mm2, elapsed_s)
    scalars[_NOISE], scalars[_NOISE_WEIGHT] = noise
    scalars[_FIX_S] += elapsed_s
