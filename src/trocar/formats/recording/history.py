"""A recording as what changed and when, read in one pass, for reports and tables."""

import array
import math
from collections import defaultdict
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json

from trocar.core.alarms import Alarm
from trocar.core.arrays import Bools, Floats
from trocar.core.composite import share_of
from trocar.core.errors import InputError
from trocar.core.ports import Input
from trocar.core.samples import Kind
from trocar.core.states import State
from trocar.core.streams import Health, StreamMonitor
from trocar.formats.recording.messages import Decoder, alarms_in, decode_sample
from trocar.formats.recording.quantities import POINT_NUMBERS, Bounded, Group, Quantity
from trocar.formats.recording.reader import Recording
from trocar.formats.recording.run import Status


class Span(NamedTuple):
    value: Any
    start_s: float
    end_s: float

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s


class _Spans:
    """For each name, the stretches of time over which it kept one value. Absent, it has none."""

    def __init__(self) -> None:
        self._open: dict[str, tuple[Hashable, float]] = {}
        self._present: dict[str, Any] = {}
        self.closed: dict[str, list[Span]] = defaultdict(list)

    def add(self, time_s: float, present: dict[str, Any]) -> None:
        if present == self._present:
            return
        self._present = present
        for name in [name for name, (value, _) in self._open.items() if present.get(name) != value]:
            self.closed[name].append(Span(*self._open.pop(name), time_s))
        for name, value in present.items():
            self._open.setdefault(name, (value, time_s))


class _Alarms:
    """An alarm's words may hold a figure that changes on every tick, so its code identifies it."""

    def __init__(self) -> None:
        self.spans = _Spans()
        self._severities: dict[str, Any] = {}
        self._worded: dict[tuple[str, float], Alarm] = {}

    def add(self, time_s: float, present: list[Alarm]) -> None:
        before, self._severities = self._severities, {alarm.code: alarm.severity for alarm in present}
        self.spans.add(time_s, self._severities)
        self._worded |= {(one.code, time_s): one for one in present if before.get(one.code) != one.severity}

    def as_first_worded(self) -> list[Span]:
        raised = (
            span._replace(value=self._worded[code, span.start_s])
            for code, spans in self.spans.closed.items()
            for span in spans
        )
        return sorted(raised, key=lambda span: span.start_s)


@dataclass(frozen=True)
class History:
    recording: Recording
    time_s: Floats
    """Of every tick."""
    states: list[Span]
    alarms: list[Span]
    """In the order in which they began. Each holds its `Alarm` as it was first worded."""
    health: dict[str, list[Span]]
    texts: dict[str, list[Span]]
    readings: dict[str, Quantity]
    truths: dict[str, Quantity]
    """A phantom's."""
    inputs: dict[str, Quantity]
    """Those that were asked for, at the times when they were measured."""
    measured_s: dict[str, Floats]
    """Those times."""
    commands: dict[str, Quantity]
    status: Status | None
    """The last, in which a large truth may be missing."""

    @property
    def duration_s(self) -> float:
        return float(self.time_s[-1] - self.time_s[0])

    @property
    def enabled(self) -> Bools:
        return self._within([span for span in self.states if span.value is State.ENABLED])

    def seconds(self, ticks: Bools) -> float:
        """How long these ticks lasted in all."""
        return float(np.diff(self.time_s)[ticks[:-1]].sum())

    def says(self, reading: str, *texts: str) -> Bools:
        """The ticks on which a reading was one of these texts."""
        return self._within([span for span in self.texts.get(reading, ()) if span.value in texts])

    def bounded(self, reading: str) -> Bounded:
        """A reading on every tick."""
        return self.readings.get(reading, Quantity()).at(self.time_s)

    def numbers(self, reading: str) -> Floats:
        """A scalar reading on every tick. A flag is 0 or 1."""
        return self.bounded(reading).value[:, 0]

    def true_numbers(self, truth: str) -> Floats:
        return self.truths.get(truth, Quantity()).at(self.time_s).value[:, 0]

    def of(self, guide: str) -> "History":
        """One guide's share of a composed rig's run."""
        return replace(
            self,
            texts=share_of(guide, self.texts),
            readings=share_of(guide, self.readings),
            truths=share_of(guide, self.truths),
        )

    def _within(self, spans: list[Span]) -> Bools:
        edges = np.ravel([span[1:] for span in spans])
        return np.asarray(np.searchsorted(edges, self.time_s, side="right") % 2 == 1)


def read_history(recording: Recording, inputs: Collection[str] = (), *, whole: bool = False) -> History:
    """Only numbers and points are kept, with a pose as its position. `whole` adds arrays and commands."""
    most_numbers = math.inf if whole else POINT_NUMBERS
    readings, commands, truths = Group(most_numbers), Group(most_numbers), Group(POINT_NUMBERS)
    streams = {name: Quantity(most_numbers) for name in inputs}
    measured_s = {name: array.array("d") for name in inputs}
    monitors = {name: StreamMonitor(Input(name=name, kind=recording.run.inputs[name])) for name in inputs}
    states, health, texts, alarms = _Spans(), _Spans(), _Spans(), _Alarms()
    ticks_s, status, last = array.array("d"), None, dict.fromkeys(("state", "health", "alarms"))
    for entry in recording.entries():
        # Little changes from tick to tick, so a decision is compared as JSON, and only its news is decoded.
        decision = from_json(entry.decision)
        ticks_s.append(now := decision["time_s"])
        readings.add(now, decision["readings"])
        texts.add(now, readings.texts)
        if whole:
            commands.add(now, decision["commands"])
        if decision["state"] != last["state"]:
            states.add(now, {"": State(decision["state"])})
        if decision["health"] != last["health"]:
            health.add(now, {name: Health(word) for name, word in decision["health"].items()})
        if decision["alarms"] != last["alarms"]:
            alarms.add(now, alarms_in(decision))
        last = decision
        if entry.status:
            truths.add(now, from_json(status := entry.status)["truth"])
        for name, data in entry.inputs:
            if name in monitors and monitors[name].accept(now, sample := decode_sample(name, data)):
                value: Any = sample.value
                is_reduced = not whole and monitors[name].port.kind is Kind.POSE
                streams[name].add(sample.time_s, (value[:3, 3] if is_reduced else value.ravel()).tolist())
                measured_s[name].append(sample.time_s)
    if not ticks_s:
        raise InputError("this recording holds no ticks", "Record for longer", file=recording.path)
    for spans in (states, alarms.spans, health, texts):
        spans.add(ticks_s[-1] + recording.run.tick_s, {})
    return History(
        recording,
        np.array(ticks_s),
        states.closed[""],
        alarms.as_first_worded(),
        dict(health.closed),
        dict(texts.closed),
        readings.quantities if whole else dict(sorted(readings.quantities.items())),
        truths.quantities,
        streams,
        {name: np.array(times_s) for name, times_s in measured_s.items()},
        commands.quantities,
        Decoder().status(status) if status else None,
    )
