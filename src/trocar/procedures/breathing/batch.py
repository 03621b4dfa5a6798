"""Running a tracker through a recording.

Live, a frozen or slipped sensor stops guidance. A table has no alarms, so there they widen the radius.
"""

import numpy as np

from trocar.core.arrays import Bools, Floats, kernel
from trocar.estimation.signals import Signal
from trocar.procedures.breathing.parameters import FROZEN_S
from trocar.procedures.breathing.tracker import Track, Tracker

_BATCH_ROWS = 32768
_SLIP_SHARE = 0.75  # Of the usual breath. A real patient's resting level has moved by over half of one.
_REST_WINDOW_S = 12.0  # Holds the end of a breath, even of a slow one.


def run_tracker(tracker: Tracker, surrogate: Signal, fixes: Signal | None) -> Track:
    if fixes is not None:
        tracker.add_fixes(fixes)
    starts = range(0, len(surrogate.time_s), _BATCH_ROWS)
    batches = [tracker.run(surrogate.rows(slice(start, start + _BATCH_ROWS))) for start in starts]
    position_mm, radius_mm = map(np.concatenate, zip(*batches, strict=True))

    pattern = tracker.parameters.pattern
    breath_mm = (pattern.peak - pattern.rest) * pattern.mm_per_unit
    along_mm = (position_mm - pattern.centre_mm) @ np.array(pattern.axis)
    fix_s = np.empty(0) if fixes is None else fixes.time_s[fixes.present]
    rest_mm = pattern.rest * pattern.mm_per_unit
    slip_mm = _rest_shift(surrogate.time_s, along_mm, rest_mm, fix_s)
    doubt_mm = np.where(slip_mm > _SLIP_SHARE * breath_mm, slip_mm, 0.0) + breath_mm * _frozen(*surrogate)
    return Track(position_mm, np.sqrt(radius_mm**2 + doubt_mm**2))


@kernel()
def _frozen(time_s: Floats, values: Floats) -> Bools:
    frozen, changed = np.zeros(len(time_s), np.bool_), 0
    for row in range(len(time_s)):
        for column in range(values.shape[1]):
            if values[row, column] != values[changed, column]:
                changed = row
                break
        frozen[row] = time_s[row] - time_s[changed] > FROZEN_S
    return frozen


@kernel()
def _rest_shift(time_s: Floats, along_mm: Floats, trusted_mm: float, fix_s: Floats) -> Floats:
    """How far the lowest estimate of the last few breaths has moved since the last fix."""
    shift_mm, lowest = np.zeros(len(time_s)), np.empty(len(time_s), np.int64)
    first = end = fixes = 0
    for row in range(len(time_s)):
        if np.isnan(along_mm[row]):
            continue
        # `lowest[first:end]` are the window's rows that no later row undercuts.
        while end > first and along_mm[lowest[end - 1]] >= along_mm[row]:
            end -= 1
        lowest[end], end = row, end + 1
        while time_s[lowest[first]] < time_s[row] - _REST_WINDOW_S:
            first += 1
        fixes_seen = fixes
        while fixes < len(fix_s) and fix_s[fixes] < time_s[row]:
            fixes += 1
        if time_s[row] - time_s[0] >= _REST_WINDOW_S:
            trusted_mm = along_mm[lowest[first]] if fixes > fixes_seen else trusted_mm
            shift_mm[row] = abs(along_mm[lowest[first]] - trusted_mm)
    return shift_mm
