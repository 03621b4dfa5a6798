"""A recording as what changed and when, read in one pass, for reports."""

import array
import math
from collections import defaultdict
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from trocar.core.alarms import Alarm
from trocar.core.arrays import Bools, Floats
from trocar.core.composite import share_of
from trocar.core.errors import InputError
from trocar.core.estimate import Estimate
from trocar.core.ports import Input
from trocar.core.samples import Kind
from trocar.core.states import State
from trocar.core.streams import StreamMonitor
from trocar.formats.recording.messages import Decoder, decode_sample
from trocar.formats.recording.reader import Recording
from trocar.formats.recording.run import Status


class Span(NamedTuple):
    value: Any
    start_s: float
    end_s: float

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s


class Bounded(NamedTuple):
    """A quantity at several times, as an `Estimate` has it at one. NaN where a part was not shown."""

    value: Floats
    """A row for each time, of one number or of a point's coordinates."""
    low95: Floats
    high95: Floats
    radius95: Floats

    @property
    def shown(self) -> Bools:
        return np.asarray(np.isfinite(self.value).all(axis=1))


class Quantity:
    """A number, a point or an estimate of either. Only its changes are kept, as most readings seldom move."""

    _MOST_NUMBERS = 3
    _ABSENT = (math.nan,) * (3 + _MOST_NUMBERS)

    def __init__(self) -> None:
        self.width = 1
        self._last = self._ABSENT
        self._rows = array.array("d", (-math.inf, *self._ABSENT))

    @property
    def changes_s(self) -> Floats:
        return self._table()[1:, 0]

    def add(self, time_s: float, reading: Any) -> None:
        value, *bounds = reading[:4] if isinstance(reading, Estimate) else (reading, None, None, None)
        row = self._ABSENT
        if isinstance(value, np.ndarray) and value.ndim == 1 and 0 < len(value) <= self._MOST_NUMBERS:
            numbers = value.tolist()
        else:
            numbers = [value] if isinstance(value, int | float) else []
        if numbers:
            self.width = len(numbers)
            row = (*(math.nan if bound is None else bound for bound in bounds), *numbers, *row)[: len(row)]
        if row != self._last:  # The one NaN object is equal to itself inside a tuple.
            self._last = row
            self._rows.extend((time_s, *row))

    def at(self, time_s: Floats) -> Bounded:
        """As it stood at each time."""
        table = self._table()
        rows = table[np.searchsorted(table[:, 0], time_s, side="right") - 1]
        return Bounded(rows[:, 4 : 4 + self.width], rows[:, 1], rows[:, 2], rows[:, 3])

    def _table(self) -> Floats:
        return np.frombuffer(self._rows).reshape(-1, 1 + len(self._ABSENT))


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
    """Those that were asked for, at the times when they were measured. A pose counts as its position."""
    status: Status | None
    """The last."""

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


def read_history(recording: Recording, inputs: Collection[str] = ()) -> History:
    ticks_s, decoder, status = array.array("d"), Decoder(), None
    readings: dict[str, Quantity] = defaultdict(Quantity)
    truths: dict[str, Quantity] = defaultdict(Quantity)
    streams = {name: Quantity() for name in inputs}
    monitors = {name: StreamMonitor(Input(name=name, kind=recording.run.inputs[name])) for name in inputs}
    states, alarms, health, texts = _Spans(), _Spans(), _Spans(), _Spans()
    worded: dict[tuple[str, float], Alarm] = {}
    severities: dict[str, Any] = {}
    for entry in recording.entries():
        outcome = decoder.outcome(entry.decision)
        ticks_s.append(now := outcome.time_s)
        for name in outcome.readings.keys() | readings.keys():
            readings[name].add(now, outcome.readings.get(name))
        states.add(now, {"": outcome.state})
        health.add(now, dict(outcome.health))
        texts.add(now, {name: text for name, text in outcome.readings.items() if isinstance(text, str)})
        # An alarm's words may hold a figure that changes on every tick, so its code identifies it.
        before, severities = severities, {alarm.code: alarm.severity for alarm in outcome.alarms}
        alarms.add(now, severities)
        worded |= {
            (one.code, now): one for one in outcome.alarms if before.get(one.code) != severities[one.code]
        }
        if entry.status:
            status = decoder.status(entry.status)
            for name, truth in status.truth.items():
                truths[name].add(now, truth)
        for name, data in entry.inputs:
            if name in monitors and monitors[name].accept(now, sample := decode_sample(name, data)):
                value, is_pose = np.asarray(sample.value), monitors[name].port.kind is Kind.POSE
                streams[name].add(sample.time_s, value[:3, 3] if is_pose else value)
    if not ticks_s:
        raise InputError("this recording holds no ticks", "Record for longer", file=recording.path)
    for spans in (states, alarms, health, texts):
        spans.add(ticks_s[-1] + recording.run.tick_s, {})
    raised = [
        span._replace(value=worded[code, span.start_s])
        for code, spans_of_code in alarms.closed.items()
        for span in spans_of_code
    ]
    return History(
        recording,
        np.array(ticks_s),
        states.closed[""],
        sorted(raised, key=lambda span: span.start_s),
        dict(health.closed),
        dict(texts.closed),
        dict(sorted(readings.items())),
        dict(truths),
        streams,
        status,
    )
