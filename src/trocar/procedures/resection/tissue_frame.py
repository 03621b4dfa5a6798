"""The tissue's frame as it moves with breathing, and the fibre within it."""

import bisect
import math
from collections import deque
from typing import NamedTuple

import numpy as np

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.core.samples import Sample
from trocar.procedures.resection.calibration import Parts

_KEPT = 200
_NEAR_S = 0.05


class Fibre(NamedTuple):
    """In the tissue's frame."""

    time_s: float
    tip_mm: Floats
    direction: Floats

    def spot_mm(self, level_mm: float) -> Floats:
        """Where the beam crosses this height."""
        range_mm: float = (level_mm - self.tip_mm.item(2)) / min(self.direction.item(2), -1e-6)
        return self.tip_mm + range_mm * self.direction


class TissueFrame:
    """It shifts as the organ's marker does, and does not turn."""

    def __init__(self, parts: Parts) -> None:
        self._to_tracker = parts.tissue_to_tracker()
        self.from_tracker = np.linalg.inv(self._to_tracker).astype(float)
        """To the frame as it lies at rest."""
        self._from_organ = (self.from_tracker @ parts.organ_to_tracker)[:3, :3]
        self._rest_mm = np.array(parts.marker_mm)
        self._times_s: deque[float] = deque(maxlen=_KEPT)
        self._shifts_mm: deque[Floats] = deque(maxlen=_KEPT)
        self.shift_mm: Floats = np.zeros(3)
        """The last that was known."""
        self.follows = True
        """A study switches this off, to show what following is worth."""
        self.miss_mm = 0.0
        """Between the marker's newest fix and the estimate for its time."""

    def shift_of(self, marker_mm: Floats) -> Floats:
        return self._from_organ @ (marker_mm - self._rest_mm) if self.follows else np.zeros(3)

    def follow(self, now: float, marker_mm: Floats) -> None:
        if self._times_s and now < self._times_s[-1]:
            self._times_s.clear()
            self._shifts_mm.clear()
        self.shift_mm = self.shift_of(marker_mm)
        self._times_s.append(now)
        self._shifts_mm.append(self.shift_mm)

    def check(self, fix: Sample) -> None:
        if (shift_mm := self.shift_at(fix.time_s)) is not None:
            self.miss_mm = math.dist(self.shift_of(np.asarray(fix.value)).tolist(), shift_mm.tolist())

    def shift_at(self, time_s: float) -> Floats | None:
        """None if the organ was not followed then."""
        times_s, shifts_mm = self._times_s, self._shifts_mm
        after = min(bisect.bisect_left(times_s, time_s), len(times_s) - 1)
        if after < 0 or abs(times_s[after] - time_s) > _NEAR_S:
            return None
        if not after or times_s[after] <= time_s:
            return shifts_mm[after]
        share = (times_s[after] - time_s) / (times_s[after] - times_s[after - 1])
        return shifts_mm[after] + share * (shifts_mm[after - 1] - shifts_mm[after])

    def fibre(self, sample: Sample) -> Fibre:
        pose, shift_mm = self.from_tracker @ np.asarray(sample.value), self.shift_at(sample.time_s)
        return Fibre(
            sample.time_s, pose[:3, 3] - (self.shift_mm if shift_mm is None else shift_mm), pose[:3, 2]
        )

    def in_tracker(self, point_mm: Floats) -> Floats:
        """Where a point of the tissue is now."""
        return frames.apply(self._to_tracker, point_mm + self.shift_mm)
