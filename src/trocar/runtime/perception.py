"""Runs a guide's perception beside the loop. A replay has its results on record, and never runs it."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

from trocar.core.alarms import Alarm, Severity
from trocar.core.errors import TrocarError
from trocar.core.guide import Perceiving
from trocar.core.samples import Kind, Sample
from trocar.core.supervisor import Outcome, Supervisor


class Perceiver:
    """In real time it never waits, and skips the frames that it is too busy for.

    A phantom's time can wait, so there each result arrives on the next tick, and a seed gives one run.
    """

    def __init__(self, supervisor: Supervisor, real_time: bool = False) -> None:
        guide, self._real_time = supervisor.guide, real_time
        self._perception = guide.perception() if isinstance(guide, Perceiving) else None
        self._cameras = {
            name: stream
            for name, stream in supervisor.streams.items()
            if self._perception and stream.port.kind is Kind.IMAGE and not stream.port.perceived
        }
        self._seen_s: dict[str, float] = {}
        self._worker = ThreadPoolExecutor(1, "trocar perception")
        self._pending: Future[Sequence[Sample]] | None = None

    def catch_up(self) -> None:
        """Wait for the work in hand, unless this is real time."""
        if self._pending and not self._real_time:
            wait([self._pending])

    def results(self) -> tuple[Sequence[Sample], Sequence[Alarm]]:
        """What has been found since the last tick, or why nothing could be."""
        pending = self._pending
        if pending is None or not wait([pending], 0 if self._real_time else None).done:
            return (), ()
        self._pending = None
        if (error := pending.exception()) is None:
            return pending.result(), ()
        cause, remedy = (
            f"Perception failed with {type(error).__name__}: {error}",
            "Keep the recording and report this",
        )
        if isinstance(error, TrocarError):
            cause, remedy = error.cause[:1].upper() + error.cause[1:], error.remedy
        return (), [Alarm(Severity.FAULT, "perception", cause, remedy)]

    def show(self, outcome: Outcome) -> None:
        """Hand over the frames that passed the supervisor's checks."""
        if self._perception is None or self._pending is not None:
            return
        frames = {
            name: stream.latest
            for name, stream in self._cameras.items()
            if stream.latest and stream.latest.time_s != self._seen_s.get(name)
        }
        if frames:
            self._seen_s |= {name: frame.time_s for name, frame in frames.items()}
            self._pending = self._worker.submit(self._perception.see, frames, outcome.readings)

    def close(self) -> None:
        self._worker.shutdown(wait=False)
