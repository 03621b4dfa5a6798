"""A force sensor's noise, measured while nothing touches it."""

import math
from collections import deque

import numpy as np

_BLOCK_S, _KEPT, _EVERY = 0.02, 150, 5
_OUTLIER = 6.0
"""Times the median: four standard deviations. A knock or a jump of the zero is not noise."""


class NoiseMeter:
    """From second differences of the means of short blocks, which no offset or slope enters."""

    def __init__(self) -> None:
        self.density = 0.0
        """In N s^0.5: the mean over T seconds has a standard deviation of `density / sqrt(T)`."""
        self.measured_s = 0.0
        self._bends: deque[float] = deque(maxlen=_KEPT)
        self._means: deque[float] = deque(maxlen=3)
        self._sum = self._span_s = 0.0
        self.blocks = 0

    def add(self, force_n: float, interval_s: float) -> bool:
        """Call with each new reading. True if the density is new."""
        self._sum, self._span_s = self._sum + force_n * interval_s, self._span_s + interval_s
        if self._span_s < _BLOCK_S - 1e-6:
            return False
        span_s = self._span_s
        self._means.append(self._sum / span_s)
        self._sum = self._span_s = 0.0
        if len(self._means) < 3:
            return False
        first, second, third = self._means
        self._bends.append(abs(first - 2 * second + third) * math.sqrt(span_s / 6))
        self.blocks += 1
        if self.blocks % _EVERY:
            return False
        bends = np.sort(self._bends)
        bends = bends[bends <= _OUTLIER * bends[len(bends) // 2]]
        self.density, self.measured_s = math.sqrt(bends @ bends / len(bends)), self.blocks * _BLOCK_S
        return True
