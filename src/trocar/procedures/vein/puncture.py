"""What the needle's force and the line say of one insertion: a puncture, and whether there is access."""

import math
from collections import deque
from collections.abc import Sequence

from trocar.core.alarms import Alarm
from trocar.procedures.vein import alarms

_DROP_S = 0.09
_WEAK_N, _STRONG_N = 0.04, 0.09
"""A fibre that snaps may give a weak drop, but hardly a strong one."""
_FIBRE_MM = 0.1
_FREE_SHARE, _USABLE_SHARE = 0.85, 0.4
_SETTLING = (0.0, 0.25, -0.25)
"""Where to try for blood, in heights of the vein below the aim."""


class Puncture:
    def __init__(self) -> None:
        self._recent: deque[tuple[float, float]] = deque()
        self._shares: list[float] = []
        self._dropped_at_mm = -math.inf
        self.drops_n: list[float] = []
        self.flashback = False
        self.flow_share = 0.0
        """Of the suction that is tried, smoothed."""

    def detect_drop(
        self, forces: Sequence[tuple[float, float]], depth_mm: float, tented_mm: float = -math.inf
    ) -> bool:
        """Give each time and force while the tip advances steadily near the wall. True as the force drops.

        Only a strong drop counts above `tented_mm`.
        """
        recent, drop_n = self._recent, 0.0
        for time_s, force_n in forces:
            recent.append((time_s, force_n))
            while recent[0][0] < time_s - _DROP_S:
                recent.popleft()
            drop_n = max(drop_n, max(before_n for _, before_n in recent) - force_n)
        # A weak drop that brought no blood is not believed again at the same place.
        if drop_n <= (_WEAK_N if depth_mm > max(self._dropped_at_mm + _FIBRE_MM, tented_mm) else _STRONG_N):
            return False
        self.drops_n.append(drop_n)
        self._dropped_at_mm = depth_mm
        recent.clear()
        return True

    def aspirate(self, flow_share: float) -> None:
        self.flow_share += 0.4 * (min(max(flow_share, 0), 1) - self.flow_share)

    @property
    def settling(self) -> float:
        """Where to try next: each place in turn, and then the best of them."""
        tried = len(self._shares)
        return _SETTLING[tried if tried < len(_SETTLING) else self._shares.index(max(self._shares))]

    def try_elsewhere(self) -> bool:
        """False once no place is left that is worth trying."""
        self._shares.append(self.flow_share)
        self.flow_share, left = 0.0, len(_SETTLING) - len(self._shares)
        return left > 0 or (left == 0 and max(self._shares) > _USABLE_SHARE)

    @property
    def has_entered(self) -> bool:
        return self.flashback or max(self.drops_n, default=0) > _STRONG_N

    @property
    def has_access(self) -> bool:
        """A bevel that is half in the wall lets blood come, but would leak an infusion."""
        enough = _FREE_SHARE if len(self._shares) < len(_SETTLING) else _USABLE_SHARE
        return self.flashback and self.flow_share > enough

    @property
    def score(self) -> float:
        """From 0 to 1: how much speaks for the tip's being in the lumen. It is no calibrated chance."""
        drop = min(max(self.drops_n, default=0) / _STRONG_N, 1)
        return 0.1 * drop + 0.2 * self.flashback + 0.7 * max([self.flow_share, *self._shares])

    def failure(self) -> Alarm:
        if self.flashback or sum(drop_n > _STRONG_N for drop_n in self.drops_n) > 1:
            return alarms.THROUGH
        return alarms.NO_FLASHBACK if self.has_entered else alarms.NO_PUNCTURE
