"""The checks on one input stream: bad samples are dropped and counted, and good ones expire."""

import math
from collections import Counter, deque
from enum import StrEnum

import numpy as np

from trocar.core.alarms import Alarm, Severity
from trocar.core.ports import Input
from trocar.core.samples import Kind, Sample, Value

# Links estimate each device's clock offset, so an honest stamp can lead the loop's clock by a little.
_MAX_LEAD_S = 0.05
_RATE_WINDOW = 16
_OVERDUE_SAMPLES = 16
# A counter that falls further than this has wrapped or restarted; a smaller fall is a frame out of order.
_REORDER_DEPTH = 8


class Health(StrEnum):
    OK = "ok"
    WAITING = "waiting"
    STALE = "stale"
    SLOW = "slow"
    FROZEN = "frozen"


_TROUBLES = {
    Health.WAITING: "has sent no usable sample yet",
    Health.STALE: "has gone silent or sends only unusable samples",
    Health.SLOW: "arrives too slowly",
    Health.FROZEN: "repeats one value",
}
_LABELS = {Kind.WRENCH: "force sensor", Kind.JOINTS: "joint readout"}


def stream_alarm(port: Input, health: Health) -> Alarm:
    """For a stream that is not healthy. Only a required one pauses."""
    guide, _, _ = port.name.rpartition(".")
    label = port.label or _LABELS.get(port.kind)
    source = f"{guide and f'{guide}: '}The {label}" if label else f"Input '{port.name}'"
    is_tracked = port.kind in (Kind.POINT, Kind.POSE) and port.frame.endswith("Tracker")
    if port.perceived:
        remedy = "Check the pictures that it is found in, and close other programs"
    elif health is Health.WAITING:
        remedy = f"Check the device, and the input '{port.name}' in the rig file"
    elif health is Health.SLOW:
        remedy = "Check the device's rate and the load on its link"
    else:
        remedy = f"Check its cable, and that it is {'in view of the tracker' if is_tracked else 'running'}"
    severity = Severity.PAUSE if port.required else Severity.NOTICE
    return Alarm(severity, f"{health}:{port.name}", f"{source} {_TROUBLES[health]}", remedy)


class StreamMonitor:
    def __init__(self, port: Input) -> None:
        self.port = port
        self.latest: Sample | None = None
        self.accepted = 0
        self.dropped: Counter[str] = Counter()
        self._times: deque[float] = deque(maxlen=_RATE_WINDOW)
        self._changed_s = self._arrived_s = -math.inf

    def accept(self, now: float, sample: Sample) -> bool:
        reason = self._objection(now, sample)
        if reason:
            self.dropped[reason] += 1
            return False
        previous = self.latest
        if (
            previous is None
            or self.port.frozen_after_s == math.inf
            or not _same(previous.value, sample.value)
        ):
            self._changed_s = sample.time_s
        if previous is not None and sample.time_s - previous.time_s > self.port.max_age_s:
            self._times.clear()  # An outage was reported as stale, and says nothing of the rate after it.
        self.latest, self._arrived_s = sample, now
        self.accepted += 1
        self._times.append(sample.time_s)
        return True

    @property
    def rate_hz(self) -> float:
        return (len(self._times) - 1) / (self._times[-1] - self._times[0]) if len(self._times) > 1 else 0.0

    def present_rate_hz(self, now: float) -> float:
        """Zero once several samples are overdue, even where the stream may rest and stay healthy."""
        is_silent = self.latest and (now - self.latest.time_s) * self.rate_hz > _OVERDUE_SAMPLES
        return 0.0 if is_silent else self.rate_hz

    def health(self, now: float) -> Health:
        if self.latest is None:
            return Health.WAITING
        # After the clock has run backwards, the sample's age is unknown.
        if now - self.latest.time_s > self.port.max_age_s or now < self._arrived_s:
            return Health.STALE
        if self.latest.time_s - self._changed_s > self.port.frozen_after_s:
            return Health.FROZEN
        if len(self._times) == _RATE_WINDOW and self.rate_hz < self.port.min_rate_hz:
            return Health.SLOW
        return Health.OK

    def _objection(self, now: float, sample: Sample) -> str | None:
        if not sample.valid:
            return "flagged invalid"
        if not -math.inf < sample.time_s <= now + _MAX_LEAD_S:
            return "bad time stamp"
        previous = self.latest
        if previous is not None:
            if sample.time_s <= previous.time_s:
                return "time did not advance"
            if (
                sample.sequence is not None
                and previous.sequence is not None
                and 0 <= previous.sequence - sample.sequence <= _REORDER_DEPTH
            ):
                return "repeated frame"
        return self.port.defect(sample.value)


def _same(first: Value, second: Value) -> bool:
    return np.asarray(first).tobytes() == np.asarray(second).tobytes()
