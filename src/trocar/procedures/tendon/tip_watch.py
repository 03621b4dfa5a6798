"""What the tracker shows of a tool that has no model yet: where its tip is going, and how fast."""

import math
import statistics
from collections import deque

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.samples import Sample

WINDOW_S = 0.2
"""Speed is taken over this long, so that noise adds little."""
_MEDIAN_S = 0.09
_STUCK_SWEEP = 0.25
"""A share of a motor's range that is far more than its backlash."""
_FIRST_PACE, _GROWTH, _STRIDE, _STRIDES_KEPT = 0.05, 1.5, 0.2, 100
_SPEED_SHARE = 0.6
"""The next direction may move the tip further than any so far."""


class TipWatch:
    """It goes by the median of the latest tips, so one wild position changes nothing."""

    def __init__(self, ranges: Floats, still_mm: float, max_mm_s: float) -> None:
        self._ranges, self._still_mm, self._max_mm_s = ranges, still_mm, max_mm_s
        self._moved = ranges > 0
        self._latest: deque[Sample] = deque()
        self._track: deque[tuple[float, Floats]] = deque()
        self.pace = _FIRST_PACE
        """The motors' summed speeds, in ranges a second, at which the tip should keep to its limit."""
        self._mm_per_range: deque[float] = deque(maxlen=_STRIDES_KEPT)
        self.start_afresh()

    def start_afresh(self) -> None:
        self.resting_since_s, self.is_stuck = math.inf, False
        self._rest_mm = np.full(3, np.inf)
        self._least = self._most = np.zeros(0)
        self._stride: tuple[Floats, Floats] | None = None

    @property
    def tip_mm(self) -> Floats:
        return self._track[-1][1]

    @property
    def velocity_mm_s(self) -> Floats:
        (then_s, then_mm), (now_s, now_mm) = self._track[0], self._track[-1]
        return (now_mm - then_mm) / max(now_s - then_s, WINDOW_S)

    def add(self, tip: Sample) -> None:
        self._latest.append(tip)
        while self._latest[0].time_s < tip.time_s - _MEDIAN_S:
            self._latest.popleft()
        axes = np.array([sample.value for sample in self._latest]).T.tolist()
        self._track.append((tip.time_s, np.array([statistics.median(values) for values in axes])))
        while len(self._track) > 1 and self._track[1][0] <= tip.time_s - WINDOW_S:
            self._track.popleft()

    def compare(self, motors: Floats) -> None:
        """Hold the tip's motion against the motors'."""
        shares, tip_mm = motors[self._moved] / self._ranges[self._moved], self.tip_mm
        if math.dist(tip_mm, self._rest_mm) > self._still_mm:
            self.resting_since_s, self._rest_mm = self._track[-1][0], tip_mm
            self._least = self._most = shares
        self._least, self._most = np.minimum(self._least, shares), np.maximum(self._most, shares)
        # Some motors, such as a gripper's, never move the tip.
        self.is_stuck = 2 * int(np.sum(self._most - self._least > _STUCK_SWEEP)) > len(shares)

        self._stride = self._stride or (shares, tip_mm)
        if (travel := float(np.abs(shares - self._stride[0]).sum())) >= _STRIDE:
            self._mm_per_range.append(math.dist(tip_mm, self._stride[1]) / travel)
            safe_pace = _SPEED_SHARE * self._max_mm_s / max(*self._mm_per_range, 1e-9)
            self.pace, self._stride = min(_GROWTH * self.pace, safe_pace), (shares, tip_mm)
