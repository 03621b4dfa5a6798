"""What a model cannot know of its own error: a frozen or slipped sensor, a strange breath, a fix that missed.

Each widens the radius, by the same amount for rows that come one at a time and all together.
"""

import math

import numpy as np

from trocar.core.arrays import Floats, Ints, kernel
from trocar.models.respiration import features as f
from trocar.models.respiration.cycle import Cycle, confirm, follow, reseated_by
from trocar.models.respiration.model import AFTER, BEFORE, Estimates
from trocar.models.respiration.parameters import FROZEN_S, Parameters
from trocar.models.respiration.window import extremes, new_window

AGREEING_MM, AGREEING_S = 5 / 3, 3.0
"""A wrong model crosses the truth twice in every breath, so fixes must agree for a while to clear a slip."""

_WINDOW_S, _WINDOW_BREATHS = 8.0, 1.5
_STEP_SHARE, _CREEP_SHARE = 0.15, 0.5  # Of the usual breath. Real livers' rest has crept by 0.4 of one.
_WANDER_S, _PEAK_SHARE = 30.0, 0.3
_SLIP_MARGIN = 1.3  # The patient's own wander hides a part of a slip.

# Slots of the state, which ends with the target's main axis and the surrogate's last reading.
_LOW, _HIGH, _MM_PER_UNIT, _BREATH_MM, _CENTRE_MM, _SPAN_S, _FIRST_S, _PREVIOUS_S, _CHANGED_S = range(9)
_REST_MM, _PEAK_MM, _FIXED_REST_MM, _NEW_FIX, _STEPPED_S, _AGREEING_SINCE_S, _MISS_MM = range(9, 16)
_STEP_MM, _CREEP_MM, _AXIS = range(16, 19)


class Margins:
    def __init__(self, parameters: Parameters) -> None:
        pattern = parameters.pattern
        self.cycle = Cycle(pattern)
        span_s = max(_WINDOW_S, _WINDOW_BREATHS * pattern.period_s)
        self._window = new_window(span_s)
        unread = np.full(len(parameters.sensor.columns), np.nan)
        self._state = state = np.concatenate([np.zeros(_AXIS), pattern.axis, unread])
        state[[_LOW, _HIGH, _MM_PER_UNIT]] = pattern.low[0], pattern.high[0], pattern.mm_per_unit
        state[[_REST_MM, _FIXED_REST_MM]] = pattern.rest * pattern.mm_per_unit
        state[_PEAK_MM] = pattern.peak * pattern.mm_per_unit
        state[[_BREATH_MM, _STEP_MM, _CREEP_MM]] = (
            np.array([1, _STEP_SHARE, _CREEP_SHARE]) * pattern.breath_mm
        )
        state[_CENTRE_MM], state[_SPAN_S] = np.dot(pattern.centre_mm, pattern.axis), span_s
        state[[_FIRST_S, _AGREEING_SINCE_S, _STEPPED_S]] = math.inf, math.inf, -math.inf

    @property
    def changed_s(self) -> float:
        """When the surrogate's reading last differed from the one before."""
        return float(self._state[_CHANGED_S])

    def widen(
        self, time_s: Floats, raw: Floats, features: Floats, fix_s: Floats, usable_from: Ints, made: Estimates
    ) -> None:
        memory = self._state, self._window, self.cycle.state, self.cycle.minors
        _widen(*memory, time_s, raw, features, fix_s, usable_from, *made)


@kernel(_nrt=False)
def _widen(
    state: Floats,
    window: Floats,
    cycle: Floats,
    minors: Floats,
    time_s: Floats,
    raw: Floats,
    features: Floats,
    fix_s: Floats,
    usable_from: Ints,
    position_mm: Floats,
    radius_mm: Floats,
    misses_mm: Floats,
) -> None:
    fix, axes = 0, position_mm.shape[1]
    for row in range(len(time_s) + 1):
        while fix < len(usable_from) and usable_from[fix] <= row:
            state[_MISS_MM], state[_NEW_FIX] = misses_mm[fix, AFTER], True
            agrees = misses_mm[fix, BEFORE] <= AGREEING_MM
            state[_AGREEING_SINCE_S] = min(state[_AGREEING_SINCE_S], fix_s[fix]) if agrees else math.inf
            if fix_s[fix] - state[_AGREEING_SINCE_S] >= AGREEING_S:
                confirm(cycle, minors)
            fix += 1
        if row == len(time_s):
            break
        now = time_s[row]
        state[_FIRST_S] = min(state[_FIRST_S], now)
        for column in range(raw.shape[1]):
            if raw[row, column] != state[_AXIS + axes + column]:
                state[_AXIS + axes + column], state[_CHANGED_S] = raw[row, column], now
        if math.isnan(radius_mm[row]):
            continue
        along_mm = -state[_CENTRE_MM]
        for axis in range(axes):
            along_mm += position_mm[row, axis] * state[_AXIS + axis]
        slip_mm = follow(cycle, minors, now, features[row]) * state[_MM_PER_UNIT]
        slip_mm = max(slip_mm, _shift_of_rest(state, window, now, along_mm))
        frozen_mm = state[_BREATH_MM] if now - state[_CHANGED_S] > FROZEN_S else 0.0
        # Nothing vouches for the part of a breath that goes beyond the calibration's.
        main = features[row, f.SWING] + features[row, f.BASELINE] - reseated_by(cycle)
        beyond_mm = max(state[_LOW] - main, main - state[_HIGH], 0.0) * state[_MM_PER_UNIT]
        # Until the next fix, nothing tells a wild one from a target that has moved.
        disputed_mm = state[_MISS_MM] if state[_MISS_MM] > radius_mm[row] else 0.0
        sensor_mm = _SLIP_MARGIN * slip_mm + frozen_mm
        radius_mm[row] = math.sqrt(radius_mm[row] ** 2 + beyond_mm**2 + sensor_mm**2) + disputed_mm


@kernel(forceinline=True, _nrt=False)
def _shift_of_rest(state: Floats, window: Floats, time_s: float, along_mm: float) -> float:
    """How far the level of rest has moved since the last fix, where that looks like a slip.

    A patient's own level wanders slowly, or moves without the peaks. A slip moves both at once.
    """
    rest_mm, peak_mm = extremes(window, time_s, along_mm)
    elapsed_s, state[_PREVIOUS_S] = time_s - state[_PREVIOUS_S], time_s
    if time_s - state[_FIRST_S] < state[_SPAN_S]:
        return 0.0
    if state[_NEW_FIX]:
        state[_FIXED_REST_MM], state[_REST_MM], state[_PEAK_MM] = rest_mm, rest_mm, peak_mm
        state[_NEW_FIX] = False
    step_mm, peak_step_mm, shift_mm = rest_mm - state[_REST_MM], peak_mm - state[_PEAK_MM], 0.0
    if abs(step_mm) <= state[_STEP_MM]:
        share = min(abs(elapsed_s) / _WANDER_S, 1.0)
        state[_REST_MM] += share * step_mm
        state[_PEAK_MM] += share * peak_step_mm
    else:
        if peak_step_mm * step_mm > _PEAK_SHARE * step_mm**2:
            state[_STEPPED_S] = time_s
        if time_s - state[_STEPPED_S] < 2 * state[_SPAN_S]:  # Shallow or deep breaths hide the peaks' step.
            shift_mm = abs(step_mm)
    crept_mm = abs(rest_mm - state[_FIXED_REST_MM])
    return float(max(crept_mm, shift_mm) if crept_mm > state[_CREEP_MM] else shift_mm)
