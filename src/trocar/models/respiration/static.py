"""Models that stay as they were fitted, and the linear one among them."""

import math
from collections.abc import Callable

import numpy as np

from trocar.core.arrays import Floats, Ints
from trocar.core.validation import Schema
from trocar.estimation.radius import conformal_multiple
from trocar.models.respiration.features import levels
from trocar.models.respiration.model import MULTIPLE, NO_MISSES, Estimates, Pairs, Shapes, drift_mm2

Predictor = Callable[[Floats], Floats]
TRAINING_SHARE = 2 / 3


class StaticModel:
    """Learns from no fix, so its radius always allows for drift."""

    def __init__(self, predict: Predictor, radius95_mm: float) -> None:
        self._predict, self._radius95_mm = predict, radius95_mm

    def run(self, time_s: Floats, features: Floats, fixes: Pairs, usable_from: Ints) -> Estimates:
        present = features[:, 0]  # 1, or NaN for a missing row.
        misses_mm = np.column_stack([errors_mm(self._predict, fixes)] * 2) if len(usable_from) else NO_MISSES
        return self._predict(features) * present[:, None], self._radius95_mm * present, misses_mm


def errors_mm(predict: Predictor, pairs: Pairs) -> Floats:
    distances: Floats = np.linalg.norm(predict(pairs.features) - pairs.target_mm, axis=1)
    return distances


def radius95_mm(held_out_errors_mm: Floats, pairs: Pairs) -> float:
    drift = drift_mm2(pairs.variance_mm2, float(np.mean(held_out_errors_mm**2)))
    return math.hypot(conformal_multiple(held_out_errors_mm), MULTIPLE * math.sqrt(drift))


class Linear(Schema):
    """target_mm = offset + components @ weights, by least squares on the surrogate as it is now."""

    weights: list[list[float]]
    """The offset, then a row for each component."""
    radius95_mm: float

    @classmethod
    def fit(cls, pairs: Pairs) -> "Linear":
        early, late = pairs.split(TRAINING_SHARE)
        radius_mm = radius95_mm(errors_mm(_predictor(_solve(early)), late), pairs)
        return cls(weights=_solve(pairs).tolist(), radius95_mm=radius_mm)

    def shapes(self, levels: int, axes: int) -> Shapes:
        return [(self.weights, (1 + levels, axes))]

    def build(self) -> StaticModel:
        return StaticModel(_predictor(np.array(self.weights)), self.radius95_mm)


def _solve(pairs: Pairs) -> Floats:
    inputs = np.column_stack([np.ones(len(pairs.time_s)), levels(pairs.features)])
    weights: Floats = np.linalg.lstsq(inputs, pairs.target_mm, rcond=1e-6)[0]
    return weights


def _predictor(weights: Floats) -> Predictor:
    return lambda features: weights[0] + levels(features) @ weights[1:]
