"""Calibrating a 95% radius as a multiple of the error that a model itself expects.

`conformal_multiple` finds the multiple from left-out errors, and `track_quantile` keeps it true as more
arrive (Gibbs and Candes, 2021). That takes hundreds, so the expected error should learn its own level too.
"""

import math

import numpy as np

from trocar.core.arrays import Floats, kernel

MISS_SHARE = 0.05

_NORMAL_MULTIPLE = 1.614
"""Of their RMS, that holds 95% of errors that are normal and alike along three axes."""
_LEVEL_MEMORY = 20
_QUANTILE_STEP = 0.08
_VARIANCE_MEMORY_S, _LONGEST_WEIGHT_S = 15.0, 5.0


def conformal_multiple(scores: Floats) -> float:
    """The multiple of its scale that holds 95% of further errors, from left-out errors over their scales."""
    return float(np.quantile(scores, min(1.0, (1 - MISS_SHARE) * (1 + 1 / len(scores)))))


@kernel()
def track_quantile(log_multiple: float, error: float, scale: float) -> float:
    """The radius is `scale * exp(log_multiple)`. A miss raises it 19 times as far as a hit lowers it."""
    return log_multiple + _QUANTILE_STEP * ((error > scale * math.exp(log_multiple)) - MISS_SHARE)


@kernel()
def track_variance(variance: float, weight: float, square: float, elapsed_s: float) -> tuple[float, float]:
    """The fading mean of squared errors and its weight, in which each counts for the time since the last."""
    added = min(elapsed_s, _LONGEST_WEIGHT_S)
    weight = weight * math.exp(-min(elapsed_s, 2 * _LONGEST_WEIGHT_S) / _VARIANCE_MEMORY_S) + added
    return variance + (square - variance) * added / weight, weight


class RunningRadius:
    """For errors in three dimensions, in units of the one that the learner expects."""

    def __init__(self) -> None:
        self._log_multiple, self._count = math.log(_NORMAL_MULTIPLE), 2  # The learner's word counts twice.
        self.level = 1.0
        """The RMS of the recent errors."""
        self.value = _NORMAL_MULTIPLE

    def add(self, score: float) -> None:
        self._log_multiple = track_quantile(self._log_multiple, score, self.level)
        self._count = min(self._count + 1, _LEVEL_MEMORY)
        self.level = math.sqrt(self.level**2 + (score**2 - self.level**2) / self._count)
        self.value = self.level * math.exp(self._log_multiple)
