"""Calibrating a 95% radius from a model's own recent errors, in the way that suits how they arrive.

`RunningRadius` ranks them, as conformal prediction does. `track_quantile` needs no memory (Gibbs and Candes,
2021). `track_variance` serves where errors are too few to rank, and come at uneven times.
"""

import bisect
import math
from collections import deque

import numpy as np

from trocar.core.arrays import Floats, kernel

MISS_SHARE = 0.05

_SCORES, _FIRST = 200, 2.0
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
    """In units of the error that the learner expects."""

    def __init__(self) -> None:
        self._scores: deque[float] = deque()
        self._sorted: list[float] = []
        self.usual = self.value = _FIRST
        """The 95th percentile, and that widened for a while after each miss, as a percentile is slow."""

    def add(self, score: float) -> None:
        caution = min(4.0, max(1.0, self.value / self.usual * (1.25 if score > self.value else 0.97)))
        if len(self._scores) == _SCORES:
            del self._sorted[bisect.bisect_left(self._sorted, self._scores.popleft())]
        self._scores.append(score)
        bisect.insort(self._sorted, score)
        count = len(self._scores)
        percentile = self._sorted[min(count, math.ceil((1 - MISS_SHARE) * (count + 1))) - 1]
        self.usual = max(percentile, _FIRST - 0.05 * count, 0.5)
        self.value = caution * self.usual
