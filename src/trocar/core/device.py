"""The interface that hardware, files and phantoms share."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from trocar.core.samples import Sample, Value

Commands = Mapping[str, Value | None]
"""By output name. None says that there is no valid value, and must never be sent as one."""


class Device(Protocol):
    """Called from the control loop, so no method but `close` may block."""

    def read(self, now: float) -> Sequence[Sample]:
        """Every sample that has arrived since the last call, oldest first, named for the guide's inputs."""

    def write(self, now: float, commands: Commands) -> None:
        """Send the outputs that this device takes. Called on every tick."""

    def close(self) -> None:
        """Send what is still queued, then let go of the device."""
