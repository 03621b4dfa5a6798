"""Beam time, integrated from the footswitch's own time stamps rather than from ticks."""

import math
from collections import deque
from typing import NamedTuple

from trocar.models.ablation.dose import beam_on_s


class BeamTime(NamedTuple):
    """How long the beam has been on, with bounds that hold even if footswitch events were lost."""

    least_s: float
    likely_s: float
    most_s: float


class BeamMeter:
    """The beam is on while the pedal is down, a pulse is high, and (if interlocked) permission holds."""

    def __init__(
        self, *, interlocked: bool, latency_s: float, max_latency_s: float, silence_s: float
    ) -> None:
        self.down = False
        self._interlocked = interlocked
        self._latency_s, self._max_latency_s, self._silence_s = latency_s, max_latency_s, silence_s
        self._permits: deque[list[float]] = deque([] if interlocked else [[-math.inf, math.inf]])
        """When each permission that may still matter was given and withdrawn."""
        self._pulses = (0.0, 1.0)
        self._heard_s = self._settled_s = math.inf
        self._settled = BeamTime(0.0, 0.0, 0.0)
        self._onset_s: float | None = None
        """When the present train of pulses began."""

    def pedal(self, time_s: float, down: bool) -> None:
        """Take one sample of the pedal's level."""
        if self._heard_s == math.inf:
            self._settled_s = time_s
        # The edge's own sample may have been lost, so it came at any time since the last sample.
        changed = down != self.down
        if changed and time_s < self._settled_s:  # It was on its way while the pulses were being changed.
            least_s, likely_s, most_s = self._settled
            unsure_s = self._settled_s - self._heard_s
            self._settled = BeamTime(least_s - unsure_s, likely_s, most_s + unsure_s)
        self._settle(time_s, changed or time_s - self._heard_s > self._silence_s)
        if changed:
            self._onset_s = None
        self.down, self._heard_s = down, time_s

    def permit(self, now: float, given: bool) -> None:
        """Note what is being sent to the laser."""
        if not self._interlocked:
            return
        last = self._permits[-1] if self._permits else None
        if not given:
            if last and last[1] == math.inf:
                last[1] = now
        elif last and now <= last[1] + self._max_latency_s:
            last[1] = math.inf
        else:
            self._permits.append([now, math.inf])

    def set_pulses(self, now: float, pulses: tuple[float, float]) -> None:
        if pulses != self._pulses:
            self._settle(now, self.silent(now))
            self._pulses, self._onset_s = pulses, None

    def silent(self, now: float) -> bool:
        return now - self._heard_s > self._silence_s

    def read(self, now: float) -> BeamTime:
        return self._advance(now, now - self._heard_s > self._silence_s)[0]

    def likely_s(self, time_s: float) -> float:
        """The beam time at a coming moment, if nothing changes."""
        return self._advance(time_s, False)[0].likely_s

    def _settle(self, time_s: float, in_doubt: bool) -> None:
        if time_s > self._settled_s:
            self._settled, self._onset_s = self._advance(time_s, in_doubt)
            self._settled_s = time_s
            while self._permits and self._permits[0][1] + self._max_latency_s < time_s:
                self._permits.popleft()

    def _advance(self, time_s: float, in_doubt: bool) -> tuple[BeamTime, float | None]:
        if not self.down and not in_doubt:
            return self._settled, None
        least_s, likely_s, most_s = self._settled
        onset_s = self._onset_s
        for given_s, withdrawn_s in self._permits:
            start_s = self._settled_s
            if given_s > start_s:
                start_s, onset_s = given_s, None
            latest_end_s = min(time_s, withdrawn_s + self._max_latency_s)
            if latest_end_s <= start_s:
                continue
            end_s = max(start_s, min(time_s, withdrawn_s + self._latency_s))
            on_s = 0.0
            if self.down:
                onset_s = start_s if onset_s is None else onset_s
                on_s = beam_on_s(end_s - onset_s, *self._pulses) - beam_on_s(start_s - onset_s, *self._pulses)
            likely_s += on_s
            if in_doubt:  # Tapping the pedal restarts the pulses, so the beam may have been on throughout.
                most_s += latest_end_s - start_s
            else:
                least_s += max(0.0, on_s - max(0.0, end_s - withdrawn_s))
                most_s += on_s + latest_end_s - end_s
        return BeamTime(least_s, likely_s, most_s), onset_s
