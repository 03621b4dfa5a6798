"""Whether the fixes of this run vouch for the calibration."""

import math

import numpy as np

from trocar.core.alarms import Alarm, Severity
from trocar.core.arrays import Floats
from trocar.procedures.breathing.doubts import AGREEING_MM, AGREEING_S
from trocar.procedures.breathing.parameters import Pattern
from trocar.procedures.breathing.tracker import Check

UNCHECKED = "No fix of this run has agreed with the calibration: take a fix"
MISFIT = Alarm(
    Severity.WARNING,
    "misfit",
    "The calibration does not fit how the patient lies",
    "Take fixes until they agree, or calibrate again",
)
MOVED = Alarm(
    Severity.PAUSE,
    "moved",
    "A fix disagrees with the estimate: the patient, the tracker or the sensor has moved",
    "Take fixes until they agree, check the entry point, then enable again",
)
FAR_FIX = Alarm(
    Severity.PAUSE,
    "far-fix",
    "A fix is far from where earlier ones put the target",
    "Check the unit and frame of the fixes. If the target has truly moved, start a new run",
)

_FAR_MM = 12.0


class Trust:
    def __init__(self, pattern: Pattern, tolerance_mm: float) -> None:
        self._axis, self._tolerance_mm = np.array(pattern.axis), tolerance_mm
        self._stroke_mm = (pattern.high[0] - pattern.low[0]) * pattern.mm_per_unit
        self._anchor_mm: Floats | None = None
        self._agreeing_since_s = math.inf
        self.alarm: Alarm | None = None
        self.checked_s = -math.inf
        """The time of the last fix that bore the estimate out."""

    @property
    def objection(self) -> str:
        """Why the target may not be shown or sent."""
        return self.alarm.cause if self.alarm else UNCHECKED if self._anchor_mm is None else ""

    def weigh(self, fix: Check, radius_mm: float) -> None:
        """`radius_mm` is that of the estimate before the fix."""
        agrees = fix.miss_mm <= AGREEING_MM
        # The model learns any shift that lasts, so its agreement cannot vouch for fixes in a wrong frame.
        if (fix.miss_mm > _FAR_MM or self.alarm is FAR_FIX) and self._is_far(fix.position_mm):
            self.alarm, agrees = FAR_FIX, False
        elif self.alarm is FAR_FIX:
            self.alarm = MOVED
        elif fix.miss_mm > max(self._tolerance_mm, radius_mm):
            self.alarm, agrees = MISFIT if self._anchor_mm is None else MOVED, False
        self._agreeing_since_s = min(self._agreeing_since_s, fix.time_s) if agrees else math.inf
        if fix.time_s - self._agreeing_since_s >= AGREEING_S:
            self.alarm = None
        if self.alarm is None:
            self.checked_s = fix.time_s
            if agrees:
                self._anchor_mm = fix.position_mm

    def _is_far(self, fix_mm: Floats) -> bool:
        """From anywhere that a breath could have taken the target since the last fix that agreed."""
        if self._anchor_mm is None:
            return False
        offset_mm = fix_mm - self._anchor_mm
        along_mm = min(max(offset_mm @ self._axis, -self._stroke_mm), self._stroke_mm)
        return math.dist(offset_mm, along_mm * self._axis) > _FAR_MM
