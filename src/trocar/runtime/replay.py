"""Showing a recording, and computing its decisions again. Neither opens a device."""

import math
import threading
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from pydantic_core import from_json
from threadpoolctl import threadpool_limits

from trocar import RELEASE
from trocar.core.alarms import Alarm, Severity
from trocar.core.errors import InputError
from trocar.core.files import PathLike
from trocar.core.guide import Guide
from trocar.core.plugins import PROCEDURES, load
from trocar.core.progress import with_progress
from trocar.core.samples import Kind, Sample
from trocar.core.supervisor import Supervisor
from trocar.formats.recording import Label, Recording
from trocar.formats.recording.messages import Decoder, decode_alarms, decode_sample, encode_outcome
from trocar.runtime.guides import guide_for
from trocar.runtime.session import Frame, Session, only_healthy

LEAD_IN_S = 15.0
ROUNDING = 1e-9
_IMAGES_S = 0.2
_MOST_MARKS = 200


class Check(NamedTuple):
    """What `check_replay` found."""

    ticks: int
    seconds: float
    differing_ticks: int
    first_difference: str | None
    truncated: bool
    """Whether the recording was cut short, so that only its intact part was checked."""
    damaged: bool
    """Whether that is because it has been corrupted, and not because its run crashed."""
    tolerance: float

    @property
    def passed(self) -> bool:
        return not (self.differing_ticks or self.damaged)


def check_replay(path: PathLike, *, tolerance: float = 0.0, guide: Guide | None = None) -> Check:
    """Feed the recorded inputs to a fresh guide, by default the recorded procedure's, and compare decisions.

    With no `tolerance` every number must be the same to the last bit, which holds on one kind of machine.
    Another release's recordings are allowed `ROUNDING`, alarms in other words, and fewer readings.
    """
    recording = Recording(path)
    run = recording.run
    tolerance = tolerance or (0.0 if run.written_by == RELEASE else ROUNDING)
    try:
        supervisor = Supervisor(
            guide or guide_for(run.calibration, run.settings, run.inputs, run.composition)
        )
    except InputError as error:
        cause = f"its guide cannot be built again: {error.cause}"
        raise InputError(cause, f"Check it with {run.written_by}", file=path, place=error.place) from None
    ticks, differing, first, now = 0, 0, None, 0.0
    with threadpool_limits(1):
        for entry in with_progress(
            recording.entries(), "Replaying", round(recording.duration_s / run.tick_s)
        ):
            recorded = from_json(entry.decision)
            now = recorded["time_s"]
            outcome = supervisor.step(now, entry.samples(), entry.actions(), entry.alarms())
            ticks += 1
            if not outcome.health.keys() <= run.inputs.keys():  # An input that is newer than the recording.
                health = {name: each for name, each in outcome.health.items() if name in run.inputs}
                outcome = outcome._replace(health=health)
            computed = encode_outcome(outcome, whole=False)
            if computed == entry.decision:
                continue
            again = from_json(computed)
            if run.written_by != RELEASE:
                recorded, again = _alike(recorded, recorded), _alike(again, recorded)
            if found := _difference(recorded, again, tolerance):
                differing += 1
                first = first or f"at {now:.3f} s, {found.lstrip('.')}"
    if not ticks:
        raise _nothing_recorded(path)
    return Check(ticks, now, differing, first, recording.truncated, recording.damaged, tolerance)


def _alike(decision: dict[str, Any], recorded: dict[str, Any]) -> dict[str, Any]:
    """The part of a decision that is to be the same from release to release."""
    return {key: value for key, value in decision.items() if key in recorded} | {
        "readings": {name: decision["readings"].get(name, "absent") for name in recorded["readings"]},
        "alarms": [{key: alarm[key] for key in ("code", "severity")} for alarm in decision["alarms"]],
    }


def _difference(recorded: Any, computed: Any, tolerance: float) -> str | None:
    """The path to the first value that differs, with both values."""
    if isinstance(recorded, dict) and isinstance(computed, dict):
        # A large array is compared by its checksum, which says nothing of how close it is.
        skipped = (("data", "crc32") if tolerance else ("data",)) if "crc32" in recorded else ()
        keys = [key for key in recorded | computed if key not in skipped]
        pairs = [(f".{key}", recorded.get(key, "absent"), computed.get(key, "absent")) for key in keys]
    elif isinstance(recorded, list) and isinstance(computed, list) and len(recorded) == len(computed):
        pairs = [(f"[{index}]", *pair) for index, pair in enumerate(zip(recorded, computed, strict=True))]
    elif recorded == computed or (
        type(recorded) is type(computed) is float and abs(recorded - computed) <= tolerance
    ):
        return None
    else:
        return f" was {recorded!r:.200} and is now {computed!r:.200}"
    for step, then, now in pairs:
        if found := _difference(then, now, tolerance):
            return step + found
    return None


def open_replay(path: PathLike) -> "ReplaySession":
    """Play a recording as a `Session`. No device is opened."""
    return ReplaySession(path)


class ReplaySession(Session):
    """Shows what was recorded and computes nothing, so it still works when a guide has changed."""

    duration_s: float

    def __init__(self, path: PathLike) -> None:
        self.recording = Recording(path)
        self.run = self.recording.run.model_copy(update={"label": Label.REPLAY, "faults": {}, "controls": {}})
        if self.recording.version == 1 and self.run.procedure in PROCEDURES.names():  # It declared nothing.
            self.run = self.run.declaring(load(PROCEDURES[self.run.procedure].interface))
        self.duration_s = self.recording.duration_s
        self.recorded_to = self.recording.path
        self._open = True
        self.seek(0.0)
        if self._next is None:
            raise _nothing_recorded(path)

    @property
    def running(self) -> bool:
        return self._open

    @property
    def at_end(self) -> bool:
        return self._next is None

    @cached_property
    def alarm_marks(self) -> Sequence[tuple[float, Alarm]]:
        marks: list[tuple[float, Alarm]] = []
        threading.Thread(target=self._find_alarms, args=[marks], daemon=True).start()
        return marks

    def seek(self, time_s: float) -> None:
        self._position_s = 0.0 if math.isnan(time_s) else min(max(time_s, 0.0), self.duration_s)
        self._polled_s = time.monotonic()
        self._frames = self._frames_from(self._position_s - LEAD_IN_S)
        self._next = next(self._frames, None)
        if self._next:  # On real devices the first tick comes a little after zero.
            self._position_s = max(self._position_s, self._next.outcome.time_s)

    def poll(self) -> list[Frame]:
        before_s, self._polled_s = self._polled_s, time.monotonic()
        self._position_s += min(self.speed * (self._polled_s - before_s), LEAD_IN_S)
        frames = []
        while self._next and self._next.outcome.time_s <= self._position_s + 1e-9:
            frames.append(self._next)
            self._next = next(self._frames, None)
        return frames

    def close(self) -> None:
        self._open = False

    def _find_alarms(self, marks: list[tuple[float, Alarm]]) -> None:
        """Of those that sound. One that would be drawn over a mark as severe is left out."""
        before: set[str] = set()
        for entry in Recording(self.recording.path).entries():
            if not self._open:
                return
            if entry.status is None:
                continue
            alarms = [alarm for alarm in decode_alarms(entry.decision) if alarm.severity > Severity.NOTICE]
            for alarm in [alarm for alarm in alarms if alarm.code not in before][:1]:
                is_apart = not marks or entry.time_s - marks[-1][0] > self.duration_s / _MOST_MARKS
                if is_apart or alarm.severity > marks[-1][1].severity:
                    marks.append((entry.time_s, alarm))
            before = {alarm.code for alarm in alarms}

    def _frames_from(self, start_s: float) -> Iterator[Frame]:
        decoder = Decoder()
        unread: dict[str, bytes] = {}
        latest: dict[str, Sample] = {}
        for entry in self.recording.entries(start_s):
            unread.update(entry.inputs)
            if entry.status is None:
                continue
            outcome, status = decoder.outcome(entry.decision), decoder.status(entry.status)
            # Frames that only refill traces need no images, which would be most of a seek's time and memory.
            is_past = entry.time_s < self._position_s - _IMAGES_S
            for name in [name for name in unread if name in outcome.health]:
                if is_past and self.run.inputs[name] is Kind.IMAGE:
                    continue
                if (sample := decode_sample(name, unread.pop(name))).valid:
                    latest[name] = sample
            healthy = only_healthy(latest, outcome)
            yield Frame(outcome, status.streams, healthy, status.devices, status.truth, status.missed_ticks)


def _nothing_recorded(path: PathLike) -> InputError:
    return InputError("it holds no whole tick", "The run ended as it began; record it again", file=path)
