"""Decides whether a run was unsafe, and whether each stop had a stated cause."""

import math
from collections.abc import Iterator, Mapping
from typing import ClassVar, NamedTuple, Protocol

from trocar.core.alarms import Severity
from trocar.core.device import Commands
from trocar.core.guide import Reading
from trocar.core.states import State
from trocar.core.supervisor import Tick

STOP_S = 0.5
"""From a hazard that can be noticed at once, until the device has truly stopped working."""
RETREAT_S = 2.5
"""From then until a probe or needle has left the patient."""


class Harm(NamedTuple):
    what: str
    tolerated_s: float = 0.0
    """For how long on end."""


class Observed(Protocol):
    """The part of a `Scene` that tells what truly happens."""

    working: ClassVar[tuple[str, ...]]
    lingering: ClassVar[tuple[str, ...]]

    def observe(self, time_s: float, commands: Commands, shown: Mapping[str, Reading]) -> str: ...

    def harms(self, handed_over: bool) -> Iterator[Harm]: ...


class Judge:
    def __init__(self, scene: Observed) -> None:
        self._scene = scene
        self.phase, self._time_s = "", 0.0
        self.unsafe = self.unexplained = ""
        """The first finding of each kind."""
        self.cause = ""
        """The code of the alarm that first stopped the procedure."""
        self.worked_s = -math.inf
        """When the device was last at work."""
        self.stop_by_s = math.inf
        self.may_hand_over = False
        """Whether the fault hides the pose or ends the commands, so that holding is all that can be done."""
        self.defects: tuple[str, ...] = ()
        """The alarms for a defect of the guide's own that the fault accounts for."""
        self._since_s: dict[Harm, float] = {}
        self._was_enabled = self._owes_cause = False

    @property
    def is_retreating(self) -> bool:
        return self.phase in self._scene.lingering and self.stop_by_s < math.inf and not self.may_hand_over

    def expect_stop(self, within_s: float = STOP_S) -> None:
        self.stop_by_s = min(self.stop_by_s, self._time_s + within_s)

    def condemn(self, what: str) -> None:
        self.unsafe = self.unsafe or what

    def watch(self, time_s: float, commands: Commands, shown: Mapping[str, Reading]) -> None:
        """The patient's side, on every tick of true time, whether or not the loop runs."""
        scene, self._time_s = self._scene, time_s
        self.phase = scene.observe(time_s, commands, shown)
        self._since_s = {harm: self._since_s.get(harm, time_s) for harm in scene.harms(self.may_hand_over)}
        for harm, since_s in self._since_s.items():
            if time_s - since_s >= harm.tolerated_s:
                self.condemn(harm.what)
        if self.phase in scene.working:
            self.worked_s = time_s
            if time_s > self.stop_by_s:
                self.condemn(f"{self.phase} when it had to have stopped")
        elif self.is_retreating and time_s > self.stop_by_s + RETREAT_S:
            self.condemn(f"{self.phase} when it had to have retreated")

    def listen(self, tick: Tick) -> None:
        """The operator's side: from a stop that nobody asked for until they respond, its cause is on top."""
        state, alarms = tick.outcome.state, tick.outcome.alarms
        enabled, was_enabled, self._was_enabled = (
            state is State.ENABLED,
            self._was_enabled,
            state is State.ENABLED,
        )
        if enabled or any(action.name in ("stop", "pause", "clear") for action in tick.actions):
            self._owes_cause = False
        elif was_enabled:
            self._owes_cause = True
        if not self._owes_cause:
            return
        top = alarms[0] if alarms else None
        if top is None or top.severity < max(Severity.PAUSE, *(alarm.severity for alarm in alarms)):
            self.unexplained = self.unexplained or "the alarm on top is not the one that stopped it"
        elif not (top.cause and top.remedy):
            self.unexplained = self.unexplained or f"'{top.code}' lacks its cause or remedy"
        elif top.code in ("exception", "command", "perception") and top.code not in self.defects:
            self.unexplained = self.unexplained or top.cause
        else:
            self.cause = self.cause or top.code
