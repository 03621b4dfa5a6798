"""What all links to named streams do alike. Each type adds only its transport and its encoding."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from trocar.core.device import Commands
from trocar.core.samples import Sample
from trocar.links.contract import LinkStatus, Wiring
from trocar.links.convention import Convention
from trocar.links.inbox import Inbox
from trocar.links.outbox import Outbox
from trocar.links.settings import StreamSettings
from trocar.links.tally import Tally, printable
from trocar.links.values import Report


class StreamLink(ABC):
    """The base of a link. A subclass supplies `connected`, `_receive`, `_transmit` and `close`."""

    MAX_DRIFT = 1e-3
    """How fast the device's clock may lose time. NTP slews a computer's by at most half of this."""
    HAS_POINTS = True
    """Whether the protocol can tell a position from any other three numbers."""

    def __init__(
        self, address: str, settings: StreamSettings, wiring: Wiring, convention: Convention
    ) -> None:
        self.address = address
        self.tally = Tally()
        if wiring.as_device:  # These settings describe the measurements, which a phantom sends.
            settings = settings.model_copy(update={"latency_s": 0.0, "clock": "device"})
        self._inbox = Inbox(wiring.reads, settings, convention, self.tally, self.MAX_DRIFT)
        self._outbox = Outbox(wiring.writes, settings, convention, wiring.as_device, self.HAS_POINTS)
        self._was_connected = False

    @property
    @abstractmethod
    def connected(self) -> bool: ...

    @abstractmethod
    def _receive(self, now: float) -> Sequence[Report]:
        """What has arrived. Also keeps the connection up and the queue moving."""

    @abstractmethod
    def _transmit(self, reports: Sequence[Report], *, newest_only: bool) -> None:
        """With `newest_only`, a report replaces any of its name that still waits, and goes first."""

    @abstractmethod
    def close(self) -> None: ...

    def read(self, now: float) -> Sequence[Sample]:
        reports = self._receive(now)
        samples = self._inbox.take(now, reports) if reports else []
        connected = self.connected
        if self._was_connected and not connected:
            self._inbox.forget_clocks()
        self._was_connected = connected
        return samples

    def write(self, now: float, commands: Commands) -> None:
        if reports := list(self._outbox.commanded(now, commands)):
            self._transmit(reports, newest_only=True)

    def send(self, now: float, samples: Sequence[Sample]) -> None:
        if reports := list(self._outbox.sampled(now, samples)):
            self._transmit(reports, newest_only=False)

    def status(self) -> LinkStatus:
        tally = self.tally
        problem = printable(tally.problems.get("") or next(iter(tally.problems.values()), ""))
        return LinkStatus(self.address, self.connected, dict(tally.counters), dict(tally.heard), problem)
