"""The 95% radius of an adapting model, from its own recent errors."""

import bisect
import math
from collections import deque

_SCORES = 200
_FIRST = 2.0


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
        percentile = self._sorted[min(count, math.ceil(0.95 * (count + 1))) - 1]
        self.usual = max(percentile, _FIRST - 0.05 * count, 0.5)
        self.value = caution * self.usual
