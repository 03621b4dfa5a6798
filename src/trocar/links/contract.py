"""What every type of link is given and what it offers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from trocar.core.device import Device
from trocar.core.ports import Port
from trocar.core.samples import Sample


class Wire(NamedTuple):
    """Joins one of a guide's ports to what a device calls the same stream."""

    port: Port
    remote: tuple[str, ...]
    """Usually one name. Several are joined end to end into one vector, as skin markers are."""


class Wiring(NamedTuple):
    reads: Sequence[Wire] = ()
    writes: Sequence[Wire] = ()
    as_device: bool = False
    """Play the far end of the same settings, as a phantom does: listen where a rig would connect."""


class LinkStatus(NamedTuple):
    address: str
    connected: bool
    counters: Mapping[str, int]
    """`received`, `sent`, and each kind of trouble that has happened, such as `bad CRC`."""
    heard: Mapping[str, str]
    """The names that the device has sent, wired or not, each with its type."""
    problem: str = ""
    """Why the link is down or a wired stream is of no use, with the remedy."""


class Link(Device, Protocol):
    """A device that reconnects by itself. It does its work inside `read`, so call that on every tick."""

    def send(self, now: float, samples: Sequence[Sample]) -> None:
        """Send each wired sample once, with its own stamp and validity, as a sensor does."""

    def status(self) -> LinkStatus: ...
