"""The contract of a procedure's live behaviour."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol, runtime_checkable

from numpy.typing import NDArray

from trocar.core.alarms import Alarm, Severity
from trocar.core.device import Commands
from trocar.core.estimate import Estimate
from trocar.core.ports import Input, Output
from trocar.core.samples import Sample
from trocar.core.states import State

Reading = Estimate | float | bool | str | NDArray[Any] | None


class Action(NamedTuple):
    """Something that an operator did.

    The supervisor takes `hold` (renew the control lease), `release`, `enable`, `pause`, `stop`, `clear` and
    `silence`. Any other name goes to the guide, if it comes from the holder of the lease. A `hold` may
    name a field that shows something not yet in force. Until one names none, the guide is paused.
    """

    name: str
    value: Any = None
    """Anything that JSON can hold."""
    operator: str = "operator"


class Inputs(NamedTuple):
    """What a guide may know on one tick. Every sample has passed its port's checks."""

    state: State
    new: Mapping[str, Sequence[Sample]]
    """The samples that arrived on this tick, oldest first. Streams with none are absent."""
    latest: Mapping[str, Sample]
    """The newest sample of each healthy stream. Stale, slow and frozen streams are absent."""
    actions: Sequence[Action] = ()


class Decision(NamedTuple):
    """What a guide returns on each tick."""

    readings: Mapping[str, Reading]
    """For the operator. Each tick's readings stand alone, since a display may skip ticks."""
    commands: Commands = MappingProxyType({})
    """Sent only while enabled. An output that is left out gets its safe value."""
    alarms: Sequence[Alarm] = ()
    """The conditions that hold on this tick."""
    safe_commands: Commands = MappingProxyType({})
    """Sent while not enabled, where going safe takes more than an output's fixed safe value.

    A run that is ending waits for as long as these keep changing.
    """


class Guide(Protocol):
    """A procedure's live logic.

    It does no I/O and reads no clock, so the same inputs always give the same decisions. It is stepped in
    every state, because an estimate must keep up with the patient while nothing may move.
    """

    @property
    def tick_s(self) -> float: ...

    @property
    def inputs(self) -> Sequence[Input]: ...

    @property
    def outputs(self) -> Sequence[Output]: ...

    def step(self, now: float, inputs: Inputs) -> Decision:
        """Decide on one tick. `now` is in seconds from the start of the run."""


def failure_alarm(error: Exception) -> Alarm:
    cause = f"The guide failed with {type(error).__name__}: {error}"
    return Alarm(Severity.FAULT, "exception", cause, "Keep the recording and report this")


class Perception(Protocol):
    """Work on images that is too slow for the loop. What it finds reaches the guide as recorded inputs."""

    def see(self, frames: Mapping[str, Sample], readings: Mapping[str, Reading]) -> Sequence[Sample]:
        """`frames` has the newest unseen sample of each image input, and `readings` are the guide's last."""


@runtime_checkable
class Perceiving(Protocol):
    """A guide with inputs that are `perceived`."""

    def perception(self) -> Perception: ...
