"""The state machine between every guide and its devices: inputs expire, faults latch, stop always wins."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from trocar.core.alarms import Alarm, Lingering, Severity
from trocar.core.device import Commands
from trocar.core.errors import InputError
from trocar.core.guide import Action, Decision, Guide, Inputs, Reading, failure_alarm
from trocar.core.interface import Declaring
from trocar.core.lease import Lease
from trocar.core.samples import Sample
from trocar.core.states import TRANSITIONS, Event, State
from trocar.core.streams import Health, StreamMonitor, stream_alarm

LEASE_S = 1.0
"""Long enough for a browser's heartbeat to be late a few times over."""
MAX_TICK_GAP_S = 0.25
"""Inside the 300 ms that the dVRK allows its watchdog, and well above a desktop scheduler's delays."""

_LEASE_LOST = Alarm(
    Severity.PAUSE, "lease", "The operator's control was lost", "Reconnect, then enable again"
)


class Outcome(NamedTuple):
    """What the supervised procedure decided on one tick."""

    time_s: float
    state: State
    readings: Mapping[str, Reading]
    commands: Commands
    """Every output, as it is to be sent."""
    alarms: Sequence[Alarm]
    """Most severe first. One that paused or faulted the procedure stays until the operator responds."""
    health: Mapping[str, Health]
    operator: str | None
    """Who holds the control lease."""
    silenced: bool
    """Whether the operator has silenced every present alarm. A new or worse alarm sounds again."""
    ended: frozenset[str] = frozenset()
    """The codes of the alarms that stay only until the operator responds, since nothing raises them now."""


class Tick(NamedTuple):
    """All that went into one step of the supervisor, and what came out."""

    samples: Sequence[Sample]
    actions: Sequence[Action]
    alarms: Sequence[Alarm]
    outcome: Outcome


class Supervisor:
    """Like a guide it does no I/O and reads no clock, so a recording of its arguments replays exactly."""

    def __init__(self, guide: Guide, *, lease_s: float = LEASE_S, max_gap_s: float = MAX_TICK_GAP_S) -> None:
        self.guide = guide
        self.state = State.DISABLED
        self.streams = {port.name: StreamMonitor(port) for port in guide.inputs}
        self.safe_commands: Commands = {port.name: port.safe for port in guide.outputs}
        self._outputs = {port.name: port for port in guide.outputs}
        self._lease = Lease(lease_s)
        self.max_gap_s = max(max_gap_s, 3 * guide.tick_s)
        self._previous_s: float | None = None
        self._editing: str | None = None
        self._refused_action = Lingering()
        self._latched: dict[str, Alarm] = {}
        self._silenced: set[tuple[str, Severity]] = set()

    def step(
        self,
        now: float,
        samples: Sequence[Sample] = (),
        actions: Sequence[Action] = (),
        alarms: Sequence[Alarm] = (),
    ) -> Outcome:
        """Run one tick. `alarms` are the runtime's own, such as a failing recorder or device."""
        present = list(alarms)
        punctual = self._check_clock(now, present)
        requests, guide_actions = self._sort_actions(now, actions, present)
        new, latest, health = self._check_streams(now, samples, present)

        self._transition(requests - {Event.ENABLE}, present)
        # A pedal on the floor knows nothing of what is being typed, so the hold for an edit is made here.
        state = State.PAUSED if self._editing and self.state is State.ENABLED else self.state
        decision = self._decide(now, Inputs(state, new, latest, guide_actions), present)
        # Enabling waits for the guide's alarms, and commands follow on the next tick, once the guide knows.
        # A request that sat out a stall of the loop may no longer be what the operator wants.
        was_enabled = state is State.ENABLED
        may_enable = Event.ENABLE in requests and not requests & {Event.CLEAR, Event.PAUSE, Event.STOP}
        self._transition({Event.ENABLE} if may_enable and punctual else set(), present)

        active = was_enabled and self.state is State.ENABLED
        commands = {**self.safe_commands, **(decision.commands if active else decision.safe_commands)}
        shown = _most_severe_first([*present, *self._latched.values()])
        sounding = {(alarm.code, alarm.severity) for alarm in shown}
        self._silenced = sounding if "silence" in requests else self._silenced & sounding
        return Outcome(
            now,
            self.state,
            decision.readings,
            commands,
            shown,
            health,
            self._lease.holder,
            bool(shown) and len(self._silenced) == len(shown),
            self._ended(present),
        )

    def _ended(self, present: Sequence[Alarm]) -> frozenset[str]:
        blocking = (alarm.code for alarm in present if alarm.severity >= Severity.PAUSE)
        return frozenset(self._latched).difference(blocking) if self._latched else frozenset()

    def _check_clock(self, now: float, alarms: list[Alarm]) -> bool:
        """Whether this tick follows the last in good time."""
        gap_s = 0.0 if self._previous_s is None else now - self._previous_s
        self._previous_s = now
        if 0 <= gap_s <= self.max_gap_s:
            return True
        # A clock that runs backwards makes old samples look fresh, which matters in every state.
        if self.state is State.ENABLED or not gap_s > 0:
            cause = f"The control loop's clock jumped by {gap_s * 1e3:.0f} ms"
            alarms.append(
                Alarm(Severity.FAULT, "overrun", cause, "Close other programs, then clear the fault")
            )
        return False

    def _sort_actions(
        self, now: float, actions: Sequence[Action], alarms: list[Alarm]
    ) -> tuple[set[str], list[Action]]:
        requests: set[str] = set()
        guide_actions = []
        lost = self._lease.expire(now)
        for action in actions:
            if action.name in ("stop", "pause"):  # Anyone may make things safer.
                requests.add(action.name)
            elif action.name == "release":
                lost |= self._lease.release(action.operator)
            elif not self._lease.hold(now, action.operator):
                continue
            elif action.name == "hold":
                self._editing = action.value
            elif action.name in ("enable", "clear", "silence"):
                requests.add(action.name)
            else:
                guide_actions += self._checked(now, action)
        alarms += self._refused_action.at(now)
        if lost and (self.state is State.ENABLED or "enable" in requests):
            alarms.append(_LEASE_LOST)
        if lost:
            self._editing = None
        elif self._editing:
            cause = f"Holding, because what is typed in '{self._editing}' is not in force"
            alarms.append(Alarm(Severity.WARNING, "editing", cause, "Press Enter to apply it"))
        return requests, guide_actions

    def _checked(self, now: float, action: Action) -> list[Action]:
        if not isinstance(self.guide, Declaring):
            return [action]
        try:
            return [action._replace(value=self.guide.interface.parsed(action.name, action.value))]
        except InputError as error:
            self._refused_action.show(
                now, Alarm(Severity.WARNING, "action", f"Not done: {error.cause}", error.remedy)
            )
            return []

    def _check_streams(
        self, now: float, samples: Sequence[Sample], alarms: list[Alarm]
    ) -> tuple[dict[str, list[Sample]], dict[str, Sample], dict[str, Health]]:
        new: dict[str, list[Sample]] = {}
        for sample in samples:
            monitor = self.streams.get(sample.stream)
            if monitor is not None and monitor.accept(now, sample):
                new.setdefault(sample.stream, []).append(sample)
        latest, health = {}, {}
        for name, monitor in self.streams.items():
            health[name] = status = monitor.health(now)
            if status is Health.OK and monitor.latest is not None:
                latest[name] = monitor.latest
                continue
            if status is Health.FROZEN:
                new.pop(name, None)
            if monitor.port.required or status is not Health.WAITING:
                alarms.append(stream_alarm(monitor.port, status))
        return new, latest, health

    def _decide(self, now: float, inputs: Inputs, alarms: list[Alarm]) -> Decision:
        try:
            decision = self.guide.step(now, inputs)
            refusal = self._refusal(decision)
        except Exception as error:  # Whatever went wrong, the devices must get their safe values.
            alarms.append(failure_alarm(error))
            return Decision({})
        alarms.extend(decision.alarms)
        if refusal:
            alarms.append(Alarm(Severity.FAULT, "command", refusal, "Keep the recording and report this"))
            return Decision(decision.readings)
        return decision

    def _refusal(self, decision: Decision) -> str | None:
        for name, value in (*decision.commands.items(), *decision.safe_commands.items()):
            port = self._outputs.get(name)
            defect = "undeclared" if port is None else None if value is None else port.defect(value)
            if defect:
                return f"The command '{name}' was refused: {defect}"
        return None

    def _transition(self, requests: set[str], alarms: Sequence[Alarm]) -> None:
        if not requests and not alarms:
            return
        blocking = [alarm for alarm in alarms if alarm.severity >= Severity.PAUSE]
        faults = [alarm for alarm in blocking if alarm.severity is Severity.FAULT]
        events = set(requests)
        if blocking:
            events = events - {Event.ENABLE} | {Event.FAULT if faults else Event.PAUSE}
        for event in Event:
            if event not in events:
                continue
            before, self.state = self.state, TRANSITIONS[self.state][event]
            if self.state in (State.DISABLED, State.ENABLED):
                self._latched.clear()
            elif event is Event.FAULT or before is State.ENABLED:
                self._latched.update((alarm.code, alarm) for alarm in faults or blocking)


def _most_severe_first(alarms: list[Alarm]) -> list[Alarm]:
    """One alarm for each code: the most severe, and among equals the first."""
    by_code: dict[str, Alarm] = {}
    for alarm in sorted(alarms, key=lambda alarm: -alarm.severity):
        by_code.setdefault(alarm.code, alarm)
    return list(by_code.values())
