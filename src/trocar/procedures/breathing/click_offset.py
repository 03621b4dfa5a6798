"""A click is never quite on the point that the fixes measure. This learns by how much."""

import math

import numpy as np

from trocar.core.arrays import Floats

_PAIRED_S = 0.25
_REMEMBERED_FIXES = 8


class ClickOffset:
    """Sightings far outnumber fixes, so the estimate would otherwise settle on the clicked point."""

    def __init__(self, largest_mm: float) -> None:
        self._largest_mm = largest_mm
        self.offset_mm: Floats = np.zeros(3)
        """To add to each sighting."""
        self._fixes = 0
        self._sighting: tuple[float, Floats, Floats] = -math.inf, np.zeros(3), np.zeros(3)

    def sighted(self, time_s: float, from_estimate_mm: Floats, normal: Floats) -> None:
        """Without the offset. Measuring from the estimate takes out the breath since the sighting."""
        self._sighting = time_s, from_estimate_mm, normal

    def fixed(self, time_s: float, from_estimate_mm: Floats) -> None:
        seen_s, seen_mm, normal = self._sighting
        apart_mm = from_estimate_mm - seen_mm
        apart_mm -= (apart_mm @ normal) * normal
        # Any further apart is a wild fix or a look-alike, and must stay in dispute.
        if abs(time_s - seen_s) <= _PAIRED_S and np.linalg.norm(apart_mm) <= self._largest_mm:
            self._fixes = min(self._fixes + 1, _REMEMBERED_FIXES)
            self.offset_mm = self.offset_mm + (apart_mm - self.offset_mm) / self._fixes
