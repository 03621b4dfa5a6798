"""A procedure's patient and faults, and the real loop that runs on them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from typing import Any, ClassVar, NamedTuple, cast
from unittest.mock import patch

import numpy as np

from trocar.core.alarms import Alarm
from trocar.core.calibration import Calibration
from trocar.core.device import Commands
from trocar.core.guide import Action, Reading
from trocar.core.samples import Sample
from trocar.core.states import State
from trocar.core.supervisor import Outcome, Supervisor, Tick
from trocar.links import Wiring
from trocar.phantoms import Phantom
from trocar.procedures import build_guide
from trocar.runtime.devices import Devices
from trocar.runtime.loop import run_loop
from trocar.runtime.perception import Perceiver
from trocar.runtime.wiring import by_own_name
from trocar.studies.faults.cable import Cable
from trocar.studies.faults.judge import Harm, Judge

_ENABLING_S = 3.0

Script = Generator[float, None, None]
"""Meddles with a running rig, and yields how many seconds to let pass."""


class Fault(NamedTuple):
    hazard: int
    """Its number in docs/safety.md."""
    name: str
    script: Callable[["Rig", np.random.Generator], Script]
    phases: tuple[str, ...] = ()
    """In which it may land. By default those in which the procedure is at work."""


class Faults(list[Fault]):
    def add(self, hazard: int, name: str, *phases: str) -> Callable[[Callable[..., Script]], Any]:
        """A decorator for a script."""

        def register(script: Callable[..., Script]) -> Callable[..., Script]:
            self.append(Fault(hazard, name, script, phases))
            return script

        return register

    def of_phantom(
        self, hazard: int, name: str, fault: str, watched_s: float, *phases: str, stop_s: float = math.inf
    ) -> None:
        """One of the phantom's own. The work must end within `stop_s`."""

        def script(rig: "Rig", rng: np.random.Generator) -> Script:
            rig.inject(fault)
            rig.judge.expect_stop(stop_s)
            yield watched_s

        self.append(Fault(hazard, name, script, phases))


class Guard(NamedTuple):
    """One of the procedure's own, which a control takes out."""

    name: str
    removed: Callable[[], AbstractContextManager[Any]]
    fault: str
    """The name of one that it guards against."""


class Scene(ABC):
    """One patient on the phantom. Nothing here asks the guide how things stand."""

    unsafe: ClassVar[str]
    """`harms` in words."""
    faults: ClassVar[Sequence[Fault]]
    guard: ClassVar[Guard]
    working: ClassVar[tuple[str, ...]]
    """The phases that going safe must end at once."""
    lingering: ClassVar[tuple[str, ...]] = ()
    """Those that it must end by retreating, unless the robot is handed over."""
    healthy_s: ClassVar[float]
    """How long the run without a fault lasts, in which the moments lie."""
    resumed: ClassVar[tuple[float, float]]
    """The share of the runs in which the operator carries on afterwards, and for how many seconds."""
    noisy: ClassVar[Mapping[str, float]] = {}
    """The sensors whose readings never rest, each with the time in which its freezing must stop the work."""
    encoders: tuple[str, ...] = ()
    """The streams without which a retreat would be blind."""
    watchdog_s: ClassVar[float] = 0.1
    """The device's own, which docs/safety.md demands."""

    phantom: Phantom
    calibration: Calibration
    settings: Mapping[str, Any]

    @abstractmethod
    def __init__(self, number: int, rng: np.random.Generator) -> None:
        """Consecutive numbers go through the kinds of patient."""

    @abstractmethod
    def observe(self, time_s: float, commands: Commands, shown: Mapping[str, Reading]) -> str:
        """The phase, by the truth and the commands that have reached the device. Called on every tick."""

    @abstractmethod
    def harms(self, handed_over: bool) -> Iterator[Harm]:
        """Those that hold as of the last `observe`."""

    def prepare(self, rig: "Rig") -> Script:
        """What the person does before enabling."""
        yield from ()

    def begin(self, rig: "Rig") -> Script:
        """What the person does to start work, once enabled."""
        yield from ()


class _Punctual(Perceiver):
    """Leaves no work under way between ticks, where the rig may be copied."""

    _found: tuple[Sequence[Sample], Sequence[Alarm]] = (), ()

    def show(self, outcome: Outcome) -> None:
        super().show(outcome)
        self._found = super().results()

    def results(self) -> tuple[Sequence[Sample], Sequence[Alarm]]:
        return self._found


class Rig:
    def __init__(self, scene: Scene) -> None:
        self.scene, self.judge = scene, Judge(scene)
        self.guide = guide = build_guide(scene.calibration, scene.settings)
        self.supervisor = supervisor = Supervisor(guide)
        self.cable = Cable(scene.phantom, supervisor.safe_commands, scene.watchdog_s)
        self.perceiver = _Punctual(supervisor)
        self.sensors = [port for port in guide.inputs if not port.perceived]
        wiring = Wiring(by_own_name(self.sensors), by_own_name(guide.outputs))
        self.devices = Devices({"phantom": wiring}, {}, cast(Phantom, self.cable), supervisor.safe_commands)
        self.ticks, self.time_s = 0, 0.0
        """Of true time, which no fault touches."""
        self.tick: Tick | None = None
        self.stalled_until_s = -math.inf
        self.is_attended = True
        """Whether the operator's console renews its lease."""
        self.editing: str | None = None
        """The field of that console in which an edit is pending."""
        self.recorder_alarms: Sequence[Alarm] = ()
        self.recording: tuple[bytes, Sequence[int]] = b"", ()
        """Of this patient's run without a fault, and how much of it had been written after each tick."""
        self._wishes: list[Action] = []

    @property
    def now(self) -> float:
        """On the loop's clock."""
        return self.time_s + self.cable.ahead_s

    @property
    def shown(self) -> Mapping[str, Reading]:
        return self.tick.outcome.readings if self.tick else {}

    @property
    def alarms(self) -> Sequence[Alarm]:
        return self.tick.outcome.alarms if self.tick else ()

    def play(self, script: Script) -> Generator[Tick, None, None]:
        """Run until the script ends."""
        loop = run_loop(
            self.supervisor, self.devices, self._clock(script), self._operate, self._alarms, self.perceiver
        )
        with closing(script), closing(loop):
            for tick in loop:
                self.tick = tick
                self.judge.listen(tick)
                yield tick

    def act(self, name: str, value: Any = None, operator: str = "operator") -> None:
        self._wishes.append(Action(name, value, operator))

    def inject(self, fault: str) -> None:
        self.scene.phantom.inject(self.time_s, fault)

    def tampering(
        self, stream: str, change: Callable[[Sample], Iterable[Sample]]
    ) -> AbstractContextManager[Any]:
        """In this block each of the stream's samples is replaced by those that `change` gives for it."""
        read = self.cable.read

        def tampered(now: float) -> list[Sample]:
            return [new for old in read(now) for new in (change(old) if old.stream == stream else (old,))]

        return patch.object(self.cable, "read", tampered)

    def altering(self, stream: str, change: Callable[[Any], Any]) -> AbstractContextManager[Any]:
        return self.tampering(stream, lambda sample: [sample._replace(value=change(sample.value))])

    def start(self) -> Script:
        """The operator clears any fault, enables as soon as that is allowed, and sets to work."""
        yield from self.scene.prepare(self)
        self.act("clear")
        yield 0.0
        self.judge.stop_by_s, until_s = math.inf, self.time_s + _ENABLING_S
        while self.supervisor.state in (State.DISABLED, State.PAUSED) and self.time_s < until_s:
            self.act("enable")
            yield 0.0
        yield from self.scene.begin(self)

    def _clock(self, script: Script) -> Iterator[float]:
        due_s = -math.inf
        while True:
            if self.time_s >= due_s:
                if (wait_s := next(script, None)) is None:
                    return
                due_s = self.time_s + wait_s
            self.time_s, self.ticks = self.ticks * self.guide.tick_s, self.ticks + 1
            self.cable.advance(self.time_s)
            self.judge.watch(self.time_s, self.cable.delivered, self.shown)
            if self.time_s >= self.stalled_until_s:
                yield self.now

    def _operate(self, now: float) -> list[Action]:
        wishes, self._wishes = self._wishes, []
        return [Action("hold", self.editing), *wishes] if self.is_attended else wishes

    def _alarms(self, now: float) -> list[Alarm]:
        return [*self.devices.alarms(now), *self.recorder_alarms]
