"""Simulated rigs behind the same interface as hardware."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from trocar.core.calibration import Calibration
from trocar.core.device import Device
from trocar.core.errors import InputError
from trocar.core.guide import Action, Reading
from trocar.core.plugins import PROCEDURES, load


class Phantom(Device, Protocol):
    """A device whose clock starts at zero, and which advances to `now` whenever it is read.

    One whose samples come late may have `latency_s`, by stream, for the rig file of `trocar phantom`.
    """

    @property
    def faults(self) -> Mapping[str, str]:
        """What can be injected: each name with a label for its button."""

    @property
    def controls(self) -> Mapping[str, str]:
        """Physical controls that a person works in a demo, such as a footswitch: each name with a label."""

    def inject(self, now: float, fault: str) -> None:
        """Start one of `faults`."""

    def operate(self, now: float, control: str, value: Any) -> None:
        """Set a control's level. The value is anything that JSON can hold."""

    def truth(self) -> Mapping[str, Reading]:
        """The ground truth as of the last read. For studies and displays; never for a guide."""


@runtime_checkable
class Mendable(Protocol):
    """A phantom with faults that last until they are taken back."""

    @property
    def injected(self) -> Collection[str]:
        """The faults that are in force and will not end by themselves."""

    def take_back(self, now: float, fault: str) -> None:
        """Remove the cause, as a person at the bench would. Harmless if the fault is not in force."""


class Rehearsal(NamedTuple):
    """All that a procedure needs to run on its phantom."""

    phantom: Phantom
    calibration: Calibration
    """Fitted from the phantom's sensors, as a user would fit it from theirs."""
    settings: Mapping[str, Any]
    """The guide's settings, as a rig file would hold them."""
    script: Callable[[float], Sequence[Action]] | None = None
    """Plays the person in a headless demo: called on every tick, it may work the phantom's controls too."""


def rehearse(procedure: str, seed: int = 0, robot: str | None = None) -> Rehearsal:
    """Set up a procedure's phantom, and calibrate on it. The same seed gives the same patient."""
    if robot and procedure != "scan":
        raise InputError(f"the phantom of {procedure} has no choice of robot", "Leave out --robot")
    if not (reference := PROCEDURES[procedure].phantom):
        raise InputError(f"{procedure} has no phantom", "Run it on devices, with 'trocar run'")
    rehearsal: Rehearsal = load(reference)(seed, robot) if robot else load(reference)(seed)
    return rehearsal
