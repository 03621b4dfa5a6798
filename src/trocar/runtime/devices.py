"""All of a rig's devices as one, with alarms for those that fail, are away or send other names."""

import difflib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from trocar.core.alarms import Alarm, Severity
from trocar.core.device import Commands, Device
from trocar.core.guide import Reading
from trocar.core.samples import Sample
from trocar.core.states import State
from trocar.core.supervisor import Outcome
from trocar.formats.recording import DeviceStatus
from trocar.links import Link, LinkStatus, Wire, Wiring
from trocar.phantoms import Mendable, Phantom
from trocar.runtime.wiring import ALARM, STATE

PATIENCE_S = 2.0
"""How long a device has to connect and speak before it is reported."""
_SURVEY_S = 0.05
_MOST_NAMES_LISTED = 40

_Result = TypeVar("_Result")


class Devices:
    """A device's exception becomes a fault, so that the other devices still get their safe commands."""

    def __init__(
        self,
        wirings: Mapping[str, Wiring],
        links: Mapping[str, Link],
        phantom: Phantom | None,
        safe_commands: Commands,
        simulated: bool = False,
    ) -> None:
        """A `simulated` rig wires every input, though its phantom never sends some that are optional."""
        self.wirings = wirings
        self._links = links
        self._phantom = phantom
        self._mendable = phantom if isinstance(phantom, Mendable) else None
        self._phantom_name = next((name for name in wirings if name not in links), "")
        self._devices: dict[str, Device] = {**links, **({self._phantom_name: phantom} if phantom else {})}
        self._streams = {device: {wire.port.name for wire in wirings[device].reads} for device in wirings}
        self._safe = safe_commands
        self._shown: Commands = {STATE.name: str(State.DISABLED), ALARM.name: ""}
        ports = [wire.port for wiring in wirings.values() for wire in wiring.reads]
        self._unheard = {port.name for port in ports if port.required or not simulated}
        self._failures: list[Alarm] = []
        self._surveyed: list[Alarm] = []
        self._now = self._next_survey_s = 0.0
        self.statuses: Mapping[str, DeviceStatus] = {}

    def read(self, now: float) -> list[Sample]:
        self._now = now
        samples = [
            sample
            for name, device in self._devices.items()
            for sample in self._guarded(name, device.read, now) or ()
            if sample.stream in self._streams[name]
        ]
        if self._unheard:
            self._unheard.difference_update(sample.stream for sample in samples)
        return samples

    def write(self, now: float, commands: Commands) -> None:
        for name, link in self._links.items():
            self._guarded(name, link.write, now, {**self._shown, **commands})
        if self._phantom:
            wired = (wire.port.name for wire in self.wirings[self._phantom_name].writes)
            given = {name: commands[name] for name in wired if name in commands}
            self._guarded(self._phantom_name, self._phantom.write, now, {**self._safe, **given})

    def close(self) -> None:
        self._shown = {STATE.name: str(State.DISABLED), ALARM.name: "trocar has stopped"}
        self.write(self._now, self._safe)
        for device in self._devices.values():
            with suppress(Exception):
                device.close()

    def show(self, outcome: Outcome) -> None:
        """Have the state and the top alarm sent with the next commands."""
        top = f"{outcome.alarms[0].cause}. {outcome.alarms[0].remedy}." if outcome.alarms else ""
        self._shown = {STATE.name: str(outcome.state), ALARM.name: top}

    def inject(self, now: float, fault: str) -> None:
        if self._phantom and fault in self._phantom.faults:
            self._guarded(self._phantom_name, self._phantom.inject, now, fault)

    def take_back(self, now: float, fault: str) -> None:
        if self._mendable and fault in self.injected:
            self._guarded(self._phantom_name, self._mendable.take_back, now, fault)

    @property
    def injected(self) -> frozenset[str]:
        return frozenset(self._mendable.injected if self._mendable else ())

    def operate(self, now: float, control: str, value: Any) -> None:
        if self._phantom and control in self._phantom.controls:
            self._guarded(self._phantom_name, self._phantom.operate, now, control, value)

    def truth(self) -> Mapping[str, Reading]:
        return (self._phantom and self._guarded(self._phantom_name, self._phantom.truth)) or {}

    def alarms(self, now: float) -> list[Alarm]:
        if now >= self._next_survey_s:
            self._next_survey_s = now + _SURVEY_S
            statuses = {name: link.status() for name, link in self._links.items()}
            self.statuses = {name: _summarised(status) for name, status in statuses.items()}
            self._surveyed = [
                alarm for name, status in statuses.items() for alarm in self._troubles(now, name, status)
            ]
        failures, self._failures = self._failures, []
        return failures + self._surveyed

    def _troubles(self, now: float, device: str, status: LinkStatus) -> list[Alarm]:
        reads, writes, _ = self.wirings[device]
        unheard = [wire for wire in reads if wire.port.name in self._unheard and now >= PATIENCE_S]
        alarms = [_unheard_alarm(device, wire, status) for wire in unheard]
        # Pausing means that a robot which comes back gets no command until the operator enables again.
        if not status.connected and any(wire.port.required for wire in writes):
            cause = f"Device '{device}' ({status.address}), which takes commands, is not ready"
            remedy = status.problem or "Connect it or, if it only displays, mark its outputs optional"
            alarms.append(Alarm(Severity.PAUSE, f"away:{device}", cause, remedy.rstrip(".")))
        elif status.problem and reads and not unheard and now >= PATIENCE_S:
            cause = f"Device '{device}' ({status.address}) has a problem"
            alarms.append(Alarm(Severity.NOTICE, f"link:{device}", cause, status.problem.rstrip(".")))
        return alarms

    def _guarded(self, device: str, method: Callable[..., _Result], *arguments: Any) -> _Result | None:
        try:
            return method(*arguments)
        except Exception as error:
            cause = f"Device '{device}' failed with {type(error).__name__}: {error}"
            remedy = "Check the device, then clear the fault"
            self._failures.append(Alarm(Severity.FAULT, f"device:{device}", cause, remedy))
            return None


def _summarised(status: LinkStatus) -> DeviceStatus:
    summary = status.problem or ("connected" if status.connected else "not connected")
    troubles = {name: count for name, count in status.counters.items() if name not in ("received", "sent")}
    return DeviceStatus(summary, tuple(status.heard)[:_MOST_NAMES_LISTED], troubles, status.connected)


def _unheard_alarm(device: str, wire: Wire, status: LinkStatus) -> Alarm:
    wanted = " and ".join(map(repr, wire.remote))
    cause = f"Input '{wire.port.name}' has had nothing named {wanted} from '{device}' ({status.address})"
    remedy = status.problem.rstrip(".") or "Check that the device is on and sending"
    if status.heard:
        cause += f", which sends: {_listed([f'{name} ({kind})' for name, kind in status.heard.items()])}"
        missing = [name for name in wire.remote if name not in status.heard]
        if missing and not status.problem:
            matches = difflib.get_close_matches(missing[0], status.heard, n=1)
            remedy = (
                "".join(f"Did you mean {name!r}? " for name in matches) + "Correct the name in the rig file"
            )
    # The supervisor's own alarm for this has the same code, so that this fuller one takes its place.
    severity = Severity.PAUSE if wire.port.required else Severity.NOTICE
    return Alarm(severity, f"waiting:{wire.port.name}", cause, remedy)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMES_LISTED]) + (", ..." if len(names) > _MOST_NAMES_LISTED else "")
