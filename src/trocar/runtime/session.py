"""What a display sees of a run, whether it is live, simulated or replayed."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from trocar.core.alarms import Alarm
from trocar.core.guide import Action, Reading
from trocar.core.samples import Sample
from trocar.core.streams import Health
from trocar.core.supervisor import Outcome
from trocar.formats.recording import DeviceStatus, Run, StreamStatus

__all__ = ["FRAME_S", "DeviceStatus", "Frame", "Session", "StreamStatus", "only_healthy"]

FRAME_S = 0.02
"""Displays get a frame this often, and at once when the state changes."""


class Frame(NamedTuple):
    """One tick, for display. Each frame stands alone."""

    outcome: Outcome
    streams: Mapping[str, StreamStatus]
    """The guide's inputs, whose health is in `outcome.health`."""
    latest: Mapping[str, Sample]
    """The newest sample of each healthy input, images included."""
    devices: Mapping[str, DeviceStatus]
    truth: Mapping[str, Reading]
    """The phantom's ground truth. Empty on real devices."""
    missed_ticks: int
    injected: frozenset[str] = frozenset()
    """The phantom's faults that are in force until they are taken back."""


def only_healthy(latest: Mapping[str, Sample], outcome: Outcome) -> dict[str, Sample]:
    return {name: sample for name, sample in latest.items() if outcome.health[name] is Health.OK}


class Session(ABC):
    """A live run or a replay, as a display sees it.

    No method but `close` blocks, and one that does not apply to this kind of session does nothing.
    """

    run: Run
    """In a replay its label is REPLAY, and it has no faults or controls."""
    duration_s: float | None = None
    """The length of a replay. None where the run is happening now."""
    speed: float = 1.0
    """How fast a replay plays. Set it to 0 to pause."""
    recorded_to: Path | None = None
    """The recording that is being written or played."""
    error: str | None = None
    """Why the run ended, if it did not end well."""

    @property
    @abstractmethod
    def running(self) -> bool:
        """False once no more frames will come. A replay runs until closed, since it can be wound back."""

    @property
    def alarm_marks(self) -> Sequence[tuple[float, Alarm]]:
        """When alarms began in a replay. The list grows while the recording is searched."""
        return ()

    @abstractmethod
    def poll(self) -> list[Frame]:
        """The frames since the last call, oldest first. A slow caller loses the oldest."""

    @abstractmethod
    def close(self) -> None:
        """Go safe, finish the recording and let go of the devices. May be called twice."""

    def act(self, action: Action) -> None:  # noqa: B027
        """Pass on an operator's action. Send `hold` several times a second to keep the control lease."""

    def inject(self, fault: str) -> None:  # noqa: B027
        """Start one of `run.faults` in the phantom."""

    def take_back(self, fault: str) -> None:  # noqa: B027
        """End one of a frame's `injected` faults."""

    def operate(self, control: str, value: Any) -> None:  # noqa: B027
        """Set the level of one of `run.controls`."""

    def seek(self, time_s: float) -> None:  # noqa: B027
        """Move a replay. The next poll gives the seconds that lead up to `time_s`, so that traces refill."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
