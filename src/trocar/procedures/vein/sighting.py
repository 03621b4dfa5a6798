"""A look at the needle's tip just above the vein, since no needle is quite straight or sits quite true."""

import math

from trocar.core.arrays import Floats
from trocar.procedures.vein.drives import ANGLE, SETBACK, Drives
from trocar.procedures.vein.echoes import Echoes
from trocar.procedures.vein.pilot import Pilot

_PATIENCE_S, _ARRIVED_MM, _SLIDE_MM = 0.3, 0.15, 0.2


class Sighting:
    def __init__(self, pilot: Pilot, drives: Drives, echoes: Echoes, is_wanted: bool) -> None:
        self._pilot, self._drives, self._echoes = pilot, drives, echoes
        self.depth_mm = float(drives.needle[SETBACK] * math.tan(drives.needle[ANGLE]))
        """At which the needle's line crosses the picture."""
        self._arrived_s, self._has_looked, self.is_over = math.inf, not is_wanted, not is_wanted
        self.tip_mm: Floats | None = None
        """Across and down, if it showed. If not, the encoders are believed."""

    @property
    def has_arrived(self) -> bool:
        return self._arrived_s < math.inf

    @property
    def is_looking(self) -> bool:
        return self.has_arrived and not self._has_looked

    def advance(self, now: float, deepest_mm: float, speed_mm_s: float) -> None:
        """Bring the tip into the picture, wait for its echo, and take the picture on past it."""
        if self._has_looked:
            self.is_over = self._pilot.keep_ahead(_SLIDE_MM)
            return
        goal_mm = min(self.depth_mm, deepest_mm)
        self._pilot.push_to(goal_mm, speed_mm_s)
        if self._drives.tip_depth_mm > goal_mm - _ARRIVED_MM:
            self._arrived_s = min(self._arrived_s, now)
        self.tip_mm = self._echoes.place_mm(now, self._arrived_s)
        self._has_looked = self.tip_mm is not None or now - self._arrived_s > _PATIENCE_S
        if self.tip_mm is not None:
            self._pilot.bent_mm = float(self.tip_mm[0])
