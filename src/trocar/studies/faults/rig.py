"""The real loop, supervisor and devices on a phantom, with places for a fault to take hold."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from typing import Any, cast
from unittest.mock import patch

from trocar.core.alarms import Alarm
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
from trocar.studies.faults.judge import Judge
from trocar.studies.faults.scene import Scene, Script

_ENABLING_S = 3.0


class Cable:
    """Between the loop and the phantom, which lives on while the loop stalls."""

    def __init__(self, phantom: Phantom, safe: Commands, watchdog_s: float) -> None:
        self._phantom, self._safe, self._watchdog_s = phantom, safe, watchdog_s
        self._arrived: list[Sample] = []
        self._time_s = self._fed_s = 0.0
        self.delivered = safe
        self.ahead_s = 0.0
        """Of the loop's clock, against true time."""

    def advance(self, time_s: float) -> None:
        self._time_s = time_s
        if time_s - self._fed_s > self._watchdog_s:
            self._deliver(self._safe)
        self._arrived += self._phantom.read(time_s)

    def read(self, now: float) -> Sequence[Sample]:
        samples, self._arrived = self._arrived, []
        if self.ahead_s:
            return [sample._replace(time_s=sample.time_s + self.ahead_s) for sample in samples]
        return samples

    def write(self, now: float, commands: Commands) -> None:
        self._deliver(commands)

    def _deliver(self, commands: Commands) -> None:
        self.delivered, self._fed_s = commands, self._time_s
        self._phantom.write(self._time_s, commands)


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
