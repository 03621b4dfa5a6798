"""How single cuts scatter about a model: by a fixed amount, in proportion to depth, or some of each."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat

from trocar.core.arrays import Floats
from trocar.core.validation import Schema
from trocar.models.ablation.cuts import Cuts

_PROPORTIONAL = np.array([0.0, 0.1, 0.25, 0.45, 0.65, 0.8, 0.9, 0.96, 0.99])
_PROPORTIONAL_PRIOR = np.array([3.0, 1.5, 1.5, 1.5, 1.5, 1.2, 1.0, 1.0, 1.0])
_SHARED = np.array([0.0, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95])
_SHARED_PRIOR = np.array([6.0, 2.0, 1.5, 1.0, 1.0, 1.0, 0.7, 0.5])
_SHARED_PRIOR_ROWS = 3.0
_SPECIMEN_PROPORTIONAL = 0.96
_RATE_DOUBT = 0.1
_ROWS_AT_ONCE = 1024
# A small part of one imagined cut keeps a handful of lucky cuts from promising no scatter at all.
_PRIOR_CUTS = 0.3
_PRIOR_SD_SHARE = 0.07


class Scatter(Schema):
    """A single cut's variance is fixed_mm^2 + (proportional * depth)^2."""

    fixed_mm: PositiveFloat
    proportional: Annotated[float, Field(ge=0)] = 0.0
    rate: Annotated[float, Field(ge=0)] = 0.0
    """The part of `proportional` that is in little doubt. Only this is read as a cut's own rate."""
    quantile: PositiveFloat
    """Standard deviations to the edge of the 95% interval."""

    def variance_mm2(self, depth_mm: Floats) -> Floats:
        return self.fixed_mm**2 + (self.proportional * depth_mm) ** 2


class Noise(NamedTuple):
    """Variances of a cut of its own, and of what cuts at one setting share, such as their specimen."""

    own_fixed_mm2: float
    own_proportional: float
    shared_fixed_mm2: float
    shared_proportional: float
    rate: float
    freedom: float

    def mean_variance_mm2(self, depth_mm: Floats, count: Floats) -> Floats:
        own = self.own_fixed_mm2 + self.own_proportional * depth_mm**2
        return own / count + self.shared_fixed_mm2 + self.shared_proportional * depth_mm**2

    def scatter(self) -> Scatter:
        return Scatter(
            fixed_mm=(self.own_fixed_mm2 + self.shared_fixed_mm2) ** 0.5,
            proportional=(self.own_proportional + self.shared_proportional) ** 0.5,
            rate=self.rate,
            quantile=quantile95(self.freedom),
        )


def quantile95(freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(max(freedom, 1.0), 0.975))


def estimate_noise(cuts: Cuts, depth_mm: Floats, leverage: Floats, included: Floats) -> Noise:
    """Average over the forms that the noise may take, each weighted by how well it explains the residuals."""
    repeats, free = (cuts.count - 1) * included, (1 - leverage) * included
    forms = slice(None) if repeats.any() else slice(1)
    proportional, shared = np.broadcast_arrays(_PROPORTIONAL[:, None], _SHARED[forms])
    # A specimen changes the rate of cutting, so what its cuts share is mostly proportional to depth.
    shared_proportional = np.maximum(proportional, _SPECIMEN_PROPORTIONAL)
    parts = np.array(
        [
            (1 - shared) * (1 - proportional),
            (1 - shared) * proportional,
            shared * (1 - shared_proportional),
            shared * shared_proportional,
        ]
    ).reshape(4, -1, 1)
    typical_mm2 = max(float(np.mean(depth_mm**2)), 1e-12)
    misses_mm2, scatters_mm2 = included * (cuts.depth_mm - depth_mm) ** 2, included * cuts.scatter_mm2
    squares, log_sizes = np.zeros((2, parts.shape[1]))
    for start in range(0, len(cuts), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        size = depth_mm[rows] ** 2 / typical_mm2
        own = parts[0] + parts[1] * size
        of_mean = own / cuts.count[rows] + parts[2] + parts[3] * size
        squares += (1 / of_mean) @ misses_mm2[rows]
        log_sizes += np.log(of_mean) @ free[rows]
        if len(repeated := np.flatnonzero(repeats[rows])):
            squares += (1 / own[:, repeated]) @ scatters_mm2[rows][repeated]
            log_sizes += np.log(own[:, repeated]) @ repeats[rows][repeated]
    squares += _PRIOR_CUTS * _PRIOR_SD_SHARE**2 * typical_mm2
    freedom = free.sum() + repeats.sum() + _PRIOR_CUTS
    log_weights = np.log(np.outer(_PROPORTIONAL_PRIOR, _SHARED_PRIOR[forms])).ravel()
    log_weights -= (log_sizes + freedom * np.log(squares)) / 2
    weights = np.exp(log_weights - log_weights.max())
    variances = parts[:, :, 0] @ (weights * squares) / (freedom * weights.sum())
    # Satterthwaite: the shared part is known only from the rows and its prior, however many cuts there are.
    share = variances[2:].sum() / variances.sum()
    doubt = share**2 / (free.sum() + _SHARED_PRIOR_ROWS) + (1 - share) ** 2 / freedom
    fixed, own_share, shared_fixed, shared_share = variances / [1, typical_mm2, 1, typical_mm2]
    chances = np.cumsum(weights.reshape(len(_PROPORTIONAL), -1).sum(axis=1)) / weights.sum()
    sure = _PROPORTIONAL[np.searchsorted(chances, _RATE_DOUBT)] * variances[:2].sum() / typical_mm2
    rate = min(sure, own_share) ** 0.5
    return Noise(fixed, own_share, shared_fixed, shared_share, rate, min(freedom, 1 / doubt))
