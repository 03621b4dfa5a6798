"""From a device's reports to a guide's samples."""

import math
import time
from collections import Counter
from collections.abc import Sequence

from trocar.core.errors import unknown_name
from trocar.core.samples import Sample
from trocar.links.clock import DeviceClock
from trocar.links.contract import Wire
from trocar.links.convention import Convention
from trocar.links.feeds import Feed
from trocar.links.settings import StreamSettings
from trocar.links.tally import Tally
from trocar.links.values import Report

# USB adapters and wireless links hold samples back for up to about this long, and then deliver a burst.
_LONGEST_BURST_S = 0.05
_LATE_S = 0.5
_MAX_LEAD_S = 0.05


class _Stream:
    def __init__(self, latency_s: float, max_drift: float) -> None:
        self.latency_s = latency_s
        self.clock = DeviceClock(max_drift)
        self.feeds: list[Feed] = []
        self.arrived_s = -math.inf


class Inbox:
    def __init__(
        self,
        wires: Sequence[Wire],
        settings: StreamSettings,
        convention: Convention,
        tally: Tally,
        max_drift: float,
    ) -> None:
        self._clock = settings.clock
        self._tally = tally
        self._streams: dict[str, _Stream] = {}
        latency = settings.latency_s
        for feed in (Feed(wire, convention, tally) for wire in wires):
            for name in feed.names:
                latency_s = latency.get(name, 0.0) if isinstance(latency, dict) else latency
                self._streams.setdefault(name, _Stream(latency_s, max_drift)).feeds.append(feed)
        for name in latency if isinstance(latency, dict) else ():
            if name not in self._streams:
                raise unknown_name("wired stream", name, self._streams, place="latency_s")
        self.names = self._streams.keys()

    def forget_clocks(self) -> None:
        for stream in self._streams.values():
            stream.clock.forget_offset()

    def take(self, now: float, reports: Sequence[Report]) -> list[Sample]:
        # The whole batch informs the clocks first, so that a burst keeps its spacing.
        admitted = [report for report in reports if report.name in self._streams and self._admit(now, report)]
        unstamped = Counter(report.name for report in admitted if self._stamp(report) is None)
        samples = []
        for report in admitted:
            stream, stamp_s = self._streams[report.name], self._stamp(report)
            if stamp_s is None:
                start_s = max(stream.arrived_s, now - _LONGEST_BURST_S)
                unstamped[report.name] -= 1
                still_to_come = unstamped[report.name]
                time_s = stream.arrived_s = now - (now - start_s) * still_to_come / (still_to_come + 1)
            else:
                time_s = self._time_of(now, report.name, stamp_s)
            for feed in stream.feeds:
                if sample := feed.take(report, time_s - stream.latency_s):
                    samples.append(sample)
        return samples

    def _stamp(self, report: Report) -> float | None:
        return None if self._clock == "arrival" else report.stamp_s

    def _admit(self, now: float, report: Report) -> bool:
        if report.fault:  # Bad news is believed whatever its stamp.
            return True
        stamp_s = self._stamp(report)
        objection = None if stamp_s is None else self._objection(now, report.name, stamp_s)
        if objection:
            self._tally.counters[objection] += 1
            remedy = 'If its stamps mean nothing, set clock = "arrival"'
            self._tally.problems[report.name] = f"{report.name!r} is dropped ({objection}). {remedy}"
        else:
            self._tally.problems.pop(report.name, None)
        return objection is None

    def _objection(self, now: float, name: str, stamp_s: float) -> str | None:
        if self._clock == "shared" and stamp_s > time.time() + _MAX_LEAD_S:
            return "stamp in the future"
        return self._streams[name].clock.observe(now, stamp_s)

    def _time_of(self, now: float, name: str, stamp_s: float) -> float:
        offset_s = now - time.time() if self._clock == "shared" else self._streams[name].clock.offset_s
        age_s = max(now - (stamp_s + offset_s), 0.0)
        if age_s > _LATE_S:
            self._tally.counters["late"] += 1
        return now - age_s
