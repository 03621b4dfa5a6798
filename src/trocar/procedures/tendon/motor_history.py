"""The motors' recent past, so that a tip is compared with the motors of its own moment."""

from collections import deque
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.samples import Sample
from trocar.procedures.tendon.transmission import advance

MAX_GAP_S = 0.1
"""Motors are not interpolated over a longer gap, and are stale after it."""
_KEPT_S = 2.0
_LONGEST_DELAY_S = 0.2


class Moment(NamedTuple):
    time_s: float
    motors: Floats
    state: Floats


class MotorHistory:
    def __init__(self, feature_table: Floats, limits: Floats | None = None) -> None:
        """A wild position, beyond the `limits`, does not linger in the state of later moments."""
        self._lowest, self._highest = (-np.inf, np.inf) if limits is None else limits
        self._table, self._slopes = feature_table, np.empty(len(feature_table))
        self._moments: deque[Moment] = deque()

    @property
    def newest(self) -> Moment:
        return self._moments[-1]

    def add(self, sample: Sample) -> None:
        motors = np.array(sample.value, dtype=float)
        before = self.newest if self._moments else Moment(sample.time_s, motors, np.zeros(len(self._table)))
        self._moments.append(Moment(sample.time_s, motors, self._advanced(before, motors, sample.time_s)))
        while self._moments[0].time_s < sample.time_s - _KEPT_S:
            self._moments.popleft()

    def state_at(self, time_s: float) -> Floats | None:
        """None where the motors of that moment are not known."""
        after = None
        for before in reversed(self._moments):
            if before.time_s == time_s:
                return before.state
            if before.time_s < time_s:
                if after is None or after.time_s - before.time_s > MAX_GAP_S:
                    return None
                share = (time_s - before.time_s) / (after.time_s - before.time_s)
                return self._advanced(before, before.motors + share * (after.motors - before.motors), time_s)
            after = before
        return None

    def _advanced(self, before: Moment, motors: Floats, time_s: float) -> Floats:
        state = np.empty(len(self._table))
        motors = np.minimum(np.maximum(motors, self._lowest), self._highest)
        advance(self._table, before.state, motors, time_s - before.time_s, state, self._slopes)
        return state


class ServoDelay:
    """How long the motors take to reach a command: how far behind they are, over their speed."""

    def __init__(self, span: list[float], tick_s: float) -> None:
        self._weights, self._tick_s = 1 / np.square(span), tick_s
        self._behind, self._moved = 0.0, 1e-9
        self._pace = np.zeros(len(span))

    @property
    def seconds(self) -> float:
        return min(_LONGEST_DELAY_S, max(0.0, self._tick_s * self._behind / self._moved))

    def update(self, now: float, commanded: Floats, step: Floats, measured: Moment) -> None:
        self._pace += 0.1 * (step - self._pace)  # Reversals are crossed in jerks, which say little.
        weighted = self._pace * self._weights
        moved = float(weighted @ step)
        behind = (
            float(weighted @ (commanded - measured.motors)) - moved * (now - measured.time_s) / self._tick_s
        )
        self._behind += behind - 0.005 * self._behind
        self._moved += moved + 1e-11 - 0.005 * self._moved
