"""Several guides as one, so that one supervisor stands over them all and one fault stops them all.

Ports, readings, actions and alarms are named `GUIDE.NAME`. A frame takes its guide's name in front:
`Tracker` of the guide `tool` is `ToolTracker`, since nothing says that two calibrations share a frame.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from trocar.core import frames
from trocar.core.alarms import Alarm, Severity
from trocar.core.arrays import Floats
from trocar.core.errors import InputError, blamed_on, unknown_name
from trocar.core.guide import Action, Decision, Guide, Inputs, Perceiving, Perception, Reading, failure_alarm
from trocar.core.interface import Interface, interface_of
from trocar.core.ports import Input, Output, Port
from trocar.core.samples import Sample, Value
from trocar.core.states import State

_Item = TypeVar("_Item")
_Port = TypeVar("_Port", bound=Port)
_KEPT_AT_REST = 16


def qualified(guide: str, named: Mapping[str, _Item]) -> dict[str, _Item]:
    return {f"{guide}.{name}": item for name, item in named.items()}


def share_of(guide: str, named: Mapping[str, _Item]) -> dict[str, _Item]:
    """Those that are one guide's, under its own names."""
    prefix = f"{guide}."
    return {name.removeprefix(prefix): item for name, item in named.items() if name.startswith(prefix)}


def qualified_samples(guide: str, samples: Sequence[Sample]) -> list[Sample]:
    return [sample._replace(stream=f"{guide}.{sample.stream}") for sample in samples]


def next_turn_s(after_s: float, period_s: float, turn_s: float) -> float:
    """The first time after `after_s` that is `turn_s` past a multiple of the period."""
    return turn_s + period_s * (math.floor((after_s - turn_s) / period_s) + 1)


def _own_samples(guide: str, samples: Mapping[str, Sample]) -> dict[str, Sample]:
    return {name: sample._replace(stream=name) for name, sample in share_of(guide, samples).items()}


class _Wire(NamedTuple):
    source: Output
    sink: Input
    transform: Floats | None


class _Member:
    """One guide, with what has come for it since its last step, and what it decided then."""

    def __init__(self, name: str, guide: Guide, wires: Mapping[str, _Wire]) -> None:
        self.name, self.guide, self.wires = name, guide, wires
        self.new: dict[str, list[Sample]] = {}
        self.taken_s: dict[str, float] = {}
        self.actions: list[Action] = []
        self.state: State | None = None
        self.stepped_s = self.due_s = -math.inf
        self.decision = Decision({})

    def rest(self) -> None:
        self.state, self.decision = None, Decision({})
        for samples in self.new.values():
            del samples[:-_KEPT_AT_REST]


class Composite:
    """Each guide steps at its own tick, in the order given, and at once when the state changes.

    `wires` names for an input the output that feeds it. A wire carries what its guide commands in any state,
    and only the supervisor's state lets anything move. `transforms` join the frames of a wire's two ends.
    `turns_s` has a guide step that long after each multiple of its tick, so that no tick gets all the work.
    """

    def __init__(
        self,
        guides: Mapping[str, Guide],
        wires: Mapping[str, str] | None = None,
        transforms: Mapping[str, Floats] | None = None,
        turns_s: Mapping[str, float] | None = None,
    ) -> None:
        inputs = {port.name: port for name in guides for port in _qualified_ports(name, guides[name].inputs)}
        outputs = {
            port.name: port for name in guides for port in _qualified_ports(name, guides[name].outputs)
        }
        joined = {}
        for sink, source in (wires or {}).items():
            with blamed_on("", f"wires.{sink}"):
                joined[sink] = _joined(source, sink, outputs, inputs, transforms or {})
        sources = {wire.source.name for wire in joined.values()}
        self.tick_s = min(guide.tick_s for guide in guides.values())
        self.inputs = [port for name, port in inputs.items() if name not in joined]
        self.outputs = [
            replace(port, required=False) if port.name in sources else port for port in outputs.values()
        ]
        declared = {name: interface_of(guide) for name, guide in guides.items()}
        self.interface = Interface(
            {f"{name}.{each}": spec for name in guides for each, spec in declared[name].readings.items()},
            {f"{name}.{each}": spec for name in guides for each, spec in declared[name].actions.items()},
        )
        self._members = {name: _Member(name, guide, share_of(name, joined)) for name, guide in guides.items()}
        self._turns_s = turns_s or {}
        self.held: set[str] = set()
        """Guides that a workflow has paused, whatever the rig's state. Their safe commands are sent."""
        self.resting: set[str] = set()
        """Guides that are not stepped, and command nothing. Each wakes with its last few samples."""

    def restart(self, name: str, guide: Guide) -> None:
        """Put a fresh guide, with the same ports, in a member's place."""
        self._members[name].guide = guide

    def perception(self) -> Perception:
        guides = {name: member.guide for name, member in self._members.items()}
        return _Perceptions(
            {name: each.perception() for name, each in guides.items() if isinstance(each, Perceiving)}
        )

    def step(self, now: float, inputs: Inputs) -> Decision:
        for stream, samples in inputs.new.items():
            guide, _, name = stream.partition(".")
            self._members[guide].new.setdefault(name, []).extend(
                each._replace(stream=name) for each in samples
            )
        for action in inputs.actions:
            guide, _, name = action.name.partition(".")
            self._members[guide].actions.append(action._replace(name=name))
        readings: dict[str, Reading] = {}
        commands: dict[str, Value | None] = {}
        safe_commands: dict[str, Value | None] = {}
        alarms: list[Alarm] = []
        for member in self._members.values():
            if member.name in self.resting:
                member.rest()
                continue
            is_held = member.name in self.held and inputs.state is State.ENABLED
            own = inputs._replace(state=State.PAUSED) if is_held else inputs
            if (
                now >= member.due_s - self.tick_s / 2
                or now < member.stepped_s
                or own.state is not member.state
            ):
                self._step(member, now, own)
            readings |= member.decision.readings
            commands |= member.decision.safe_commands if is_held else member.decision.commands
            safe_commands |= member.decision.safe_commands
            alarms += member.decision.alarms
        return Decision(readings, commands, alarms, safe_commands)

    def _step(self, member: _Member, now: float, inputs: Inputs) -> None:
        name, latest, alarms = member.name, _own_samples(member.name, inputs.latest), []
        for port, wire in member.wires.items():
            source = self._members[wire.source.name.partition(".")[0]]
            value = source.decision.commands.get(wire.source.name, wire.source.safe)
            if value is not None and not wire.sink.defect(value):
                value = value if wire.transform is None else frames.moved(wire.transform, value)
                latest[port] = Sample(port, source.stepped_s, value)
                if source.stepped_s != member.taken_s.get(port):
                    member.new[port], member.taken_s[port] = [latest[port]], source.stepped_s
            elif wire.sink.required:
                cause = f"Input '{port}' has no value from '{wire.source.name}'"
                alarms.append(Alarm(Severity.PAUSE, f"stale:{port}", cause, f"See to '{source.name}' first"))
        try:
            decision = member.guide.step(now, Inputs(inputs.state, member.new, latest, member.actions))
        except Exception as error:  # The other guides must still be able to retreat.
            decision = Decision({}, alarms=[failure_alarm(error)])
        on_time = abs(now - member.due_s) <= self.tick_s
        member.due_s = (member.due_s if on_time else now) + member.guide.tick_s
        if name in self._turns_s:
            member.due_s = next_turn_s(now + self.tick_s / 2, member.guide.tick_s, self._turns_s[name])
        member.new, member.actions, member.state, member.stepped_s = {}, [], inputs.state, now
        member.decision = Decision(
            qualified(name, decision.readings),
            qualified(name, decision.commands),
            [
                alarm._replace(code=f"{name}.{alarm.code}", cause=f"{name}: {alarm.cause}")
                for alarm in (*decision.alarms, *alarms)
            ],
            qualified(name, decision.safe_commands),
        )


class _Perceptions(NamedTuple):
    by_guide: Mapping[str, Perception]

    def see(self, frames: Mapping[str, Sample], readings: Mapping[str, Reading]) -> Sequence[Sample]:
        found = []
        for guide, perception in self.by_guide.items():
            if own := _own_samples(guide, frames):
                found += qualified_samples(guide, perception.see(own, share_of(guide, readings)))
        return found


def _qualified_ports(guide: str, ports: Sequence[_Port]) -> list[_Port]:
    return [
        replace(port, name=f"{guide}.{port.name}", frame=guide.capitalize() + port.frame) for port in ports
    ]


def _joined(
    source: str,
    sink: str,
    outputs: Mapping[str, Output],
    inputs: Mapping[str, Input],
    transforms: Mapping[str, Floats],
) -> _Wire:
    sensed = [name for name, port in inputs.items() if not port.perceived]
    if sink not in sensed:
        raise unknown_name("input", sink, sensed)
    if source not in outputs:
        raise unknown_name("output", source, outputs)
    given, taken = outputs[source], inputs[sink]
    if given.kind is not taken.kind or (given.size and taken.size and given.size != taken.size):
        kinds = [f"{port.kind}{f' of {port.size}' if port.size else ''}" for port in (given, taken)]
        raise InputError(f"{source} gives a {kinds[0]}, and {sink} takes a {kinds[1]}", "Wire another output")
    placed = given.kind in frames.PLACED_KINDS
    return _Wire(given, taken, frames.joining(given.frame, taken.frame, transforms) if placed else None)
