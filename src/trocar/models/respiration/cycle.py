"""Follows the breath: its phase, its rate, and whether it still resembles the calibration's."""

import math
from collections.abc import Sequence

import numpy as np

from trocar.core.alarms import Alarm, Severity
from trocar.core.arrays import Floats, kernel
from trocar.models.respiration import features as f
from trocar.models.respiration.parameters import Pattern
from trocar.models.respiration.window import extremes, new_window

JOLT = Alarm(
    Severity.PAUSE,
    "jolt",
    "The patient coughed or moved, or the sensor was knocked",
    "Wait for a quiet breath, then enable again",
)
SLIPPED = Alarm(
    Severity.PAUSE,
    "slipped",
    "The sensor has slipped or the patient has shifted",
    "Take new fixes of the target, or calibrate again",
)
APNOEA = Alarm(Severity.WARNING, "apnoea", "Breathing has stopped", "Check the patient and the sensor")
BEYOND = Alarm(
    Severity.WARNING, "beyond", "This breath goes beyond the calibrated range", "Ask for calm, even breaths"
)

# Levels are shares of the calibration's usual breath, from its rest to its peak.
_TURN_SHARE = 0.2
_BEYOND_SHARE = 0.4
_SLIP_SHARE = 0.5
_SLIP_AFTER_JOLT_SHARE = 0.2
_MINOR_SLIP_SDS = 2.0
_JOLT_MULTIPLE = 3.0
_JERK_MM_S, _JERK_S, _QUICK_S = 6.5, 0.25, 0.05
_NOISE_MULTIPLE, _NOISE_MEMORY_S = 5.0, 30.0
_SETTLED, _LEARNING_S = 0.4, 0.5  # Speeds start from 0, and that step is no jerk.
_STILL_S = 3.0
_APNOEA_PERIODS, _MIN_APNOEA_S = 1.5, 6.0

# Slots of the state, which ends with the window of the speed's quick part.
_USUAL, _SPEED_LIMIT, _JERK_LIMIT, _PERIOD_S, _REST, _PEAK, _TRUSTED_REST, _EXTREME, _TURN_S = range(9)
_PEAK_S, _JOLT_S, _RESTS, _PEAKS, _AT_EXTREME, _INHALING, _SHAKEN, _SLIP, _FULL_REST = range(9, 18)
_FIRST_REST, _LAST_S, _NOISE, _LEARNT_S, _SPEED, _QUICK, _QUICKER, _SPEEDS = range(18, 26)
# Columns of each minor component's state.
_MINOR_LOW, _MINOR_HIGH, _MINOR_SPEED_LIMIT, _MINOR_AT_EXTREME, _MINOR_EXCESS, _MINOR_SHIFT = range(6)


class Cycle:
    """`follow` advances `state` and `minors` by one row, and `read` says how they stand."""

    def __init__(self, pattern: Pattern) -> None:
        self._pattern = pattern
        self.state = state = np.concatenate([np.zeros(_SPEEDS), new_window(_JERK_S)])
        state[_USUAL], state[_PERIOD_S] = pattern.peak - pattern.rest, pattern.period_s
        state[[_REST, _FULL_REST, _TRUSTED_REST, _FIRST_REST]], state[_PEAK] = pattern.rest, pattern.peak
        state[_EXTREME], state[[_JOLT_S, _LAST_S]] = math.nan, -math.inf
        state[_SPEED_LIMIT] = _JOLT_MULTIPLE * pattern.fastest[0]
        state[_JERK_LIMIT] = _JERK_MM_S / max(pattern.mm_per_unit, 1e-9)
        self.minors = minors = np.zeros((len(pattern.low) - 1, _MINOR_SHIFT + 1))
        minors[:, _MINOR_LOW], minors[:, _MINOR_HIGH] = pattern.low[1:], pattern.high[1:]
        # A minor component may have been all but still.
        fastest = np.maximum(pattern.fastest[1:], pattern.fastest[0] * f.RATE_S)
        minors[:, _MINOR_SPEED_LIMIT] = _JOLT_MULTIPLE * fastest

        self.period_s = pattern.period_s
        self.phase: float | None = None
        """0 at the end of inhalation, 0.5 at the end of exhalation."""
        self.rests = self.peaks = 0
        """How many of each turning point have passed."""
        self.at_extreme = False
        """Whether this sample is the furthest so far towards the next turning point."""
        self.inhaling = False
        self.alarms: list[Alarm] = []

    def read(self, time_s: float, features: Sequence[float]) -> None:
        """Bring the attributes up to the newest row, whose time and features these are."""
        state, pattern = self.state[:_SPEEDS].tolist(), self._pattern
        self.period_s, self.rests, self.peaks = state[_PERIOD_S], int(state[_RESTS]), int(state[_PEAKS])
        self.at_extreme, self.inhaling = bool(state[_AT_EXTREME]), bool(state[_INHALING])
        main = features[f.SWING] + features[f.BASELINE]
        swing = (main - (state[_PEAK] + state[_REST]) / 2) * 2 * math.pi / self.period_s
        self.phase = math.atan2(-features[f.RATE] / f.RATE_S, swing) / (2 * math.pi) % 1.0
        margin, shift = _BEYOND_SHARE * state[_USUAL], state[_TRUSTED_REST] - pattern.rest
        self.alarms = []
        if state[_SHAKEN]:
            self.alarms.append(JOLT)
        if state[_SLIP]:
            self.alarms.append(SLIPPED)
        if time_s - state[_TURN_S] > max(_APNOEA_PERIODS * self.period_s, _MIN_APNOEA_S):
            self.alarms.append(APNOEA)
            self.phase = None
        if not pattern.low[0] - margin <= main - shift <= pattern.high[0] + margin:
            self.alarms.append(BEYOND)


@kernel(_nrt=False)
def follow(state: Floats, minors: Floats, time_s: float, features: Floats) -> float:
    """Returns how far the sensor has slipped, in the main component's units, or 0."""
    main = features[f.SWING] + features[f.BASELINE]
    if math.isnan(state[_EXTREME]):
        state[_EXTREME], state[_TURN_S] = main, time_s
    if _jolted(state, minors, time_s, features):
        state[_JOLT_S], state[_SHAKEN] = time_s, True
    still = time_s - state[_JOLT_S] > _STILL_S
    retreat = state[_EXTREME] - main if state[_INHALING] else main - state[_EXTREME]
    state[_AT_EXTREME] = retreat <= 0 or not still
    if state[_AT_EXTREME]:
        state[_EXTREME] = main
        for minor in range(len(minors)):
            minors[minor, _MINOR_AT_EXTREME] = features[f.MINOR + 2 * minor]
    elif retreat > _TURN_SHARE * state[_USUAL]:
        if state[_INHALING]:
            _passed_peak(state, time_s)
        elif state[_PEAKS]:  # The stream may have begun in the middle of a breath.
            _passed_rest(state, minors)
        state[_INHALING], state[_EXTREME], state[_TURN_S] = 1 - state[_INHALING], main, time_s
    if not still:
        state[_INHALING], state[_PEAKS], state[_TURN_S] = False, 0, time_s
    return float(state[_SLIP])


@kernel(_nrt=False)
def reseated_by(state: Floats) -> float:
    """How far from the calibration's the level of rest lay when fixes last agreed."""
    return float(state[_TRUSTED_REST] - state[_FIRST_REST])


@kernel(_nrt=False)
def confirm(state: Floats, minors: Floats) -> None:
    """Fixes have agreed with the estimate, so the sensor's present seat can be trusted."""
    if not state[_SHAKEN]:
        state[_TRUSTED_REST], state[_SLIP] = state[_FULL_REST], 0.0
        for minor in range(len(minors)):
            minors[minor, _MINOR_SHIFT] = minors[minor, _MINOR_EXCESS]


@kernel(forceinline=True, _nrt=False)
def _jolted(state: Floats, minors: Floats, time_s: float, features: Floats) -> bool:
    jolted = _jerked(state, time_s, features) or abs(features[f.SPEED]) > state[_SPEED_LIMIT]
    for minor in range(len(minors)):
        jolted |= abs(features[f.MINOR + 2 * minor + 1]) > minors[minor, _MINOR_SPEED_LIMIT]
    return bool(jolted)


@kernel(forceinline=True, _nrt=False, error_model="numpy")
def _jerked(state: Floats, time_s: float, features: Floats) -> bool:
    """A cough may be no faster than a quick breath, but its speed has a part that changes far sooner.

    Two high-pass filters leave that part. Its limit rises with the sensor's noise, not the breath's pace.
    """
    elapsed_s, state[_LAST_S] = time_s - state[_LAST_S], time_s
    steps = elapsed_s / _QUICK_S
    kept, passed = math.exp(-steps), -math.expm1(-steps) / steps
    quick = kept * state[_QUICK] + passed * (features[f.SPEED] - state[_SPEED])
    state[_QUICKER] = kept * state[_QUICKER] + passed * (quick - state[_QUICK])
    state[_SPEED], state[_QUICK] = features[f.SPEED], quick
    if features[f.SETTLING] > _SETTLED or math.isinf(elapsed_s):
        return False
    least, most = extremes(state[_SPEEDS:], time_s, state[_QUICKER])
    limit = max(state[_JERK_LIMIT], _NOISE_MULTIPLE * state[_NOISE])
    limit = limit if state[_LEARNT_S] > _LEARNING_S else math.inf
    state[_LEARNT_S] = min(state[_LEARNT_S] + elapsed_s, _NOISE_MEMORY_S)
    state[_NOISE] += (min(most - least, limit) - state[_NOISE]) * elapsed_s / state[_LEARNT_S]
    return bool(most - least > limit)


@kernel(forceinline=True, _nrt=False)
def _passed_peak(state: Floats, time_s: float) -> None:
    if state[_PEAKS] and time_s - state[_PEAK_S] < 3 * state[_PERIOD_S]:
        state[_PERIOD_S] += (time_s - state[_PEAK_S] - state[_PERIOD_S]) / 3
    state[_PEAK], state[_PEAK_S] = state[_EXTREME], time_s
    state[_PEAKS] += 1


@kernel(forceinline=True, _nrt=False)
def _passed_rest(state: Floats, minors: Floats) -> None:
    """People breathe out to much the same level each time, so that is where a slip shows."""
    previous, state[_REST] = state[_REST], state[_EXTREME]
    state[_RESTS] += 1
    share = _SLIP_AFTER_JOLT_SHARE if state[_SLIP] or state[_SHAKEN] else _SLIP_SHARE
    moved = abs(state[_REST] - state[_TRUSTED_REST])
    state[_SLIP], state[_SHAKEN] = moved if moved > share * state[_USUAL] else 0.0, False
    for index in range(len(minors)):
        minor = minors[index]
        level = minor[_MINOR_AT_EXTREME]
        minor[_MINOR_EXCESS] = level - min(max(level, minor[_MINOR_LOW]), minor[_MINOR_HIGH])
        if abs(minor[_MINOR_EXCESS] - minor[_MINOR_SHIFT]) > _MINOR_SLIP_SDS:
            state[_SLIP] = max(state[_SLIP], state[_USUAL])
    # A breath that was cut short must not become the level that later ones are held to.
    state[_FULL_REST] = state[_REST] if state[_SLIP] else min(state[_REST], previous)
