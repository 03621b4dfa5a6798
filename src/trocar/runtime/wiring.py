"""Matching a rig's routes to a guide's ports."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.core.errors import InputError, blamed_on, unknown_name
from trocar.core.guide import Guide
from trocar.core.interface import interface_of
from trocar.core.ports import Input, Output, Port
from trocar.core.samples import Kind
from trocar.links import Wire, Wiring
from trocar.runtime.rig import Rig
from trocar.runtime.routes import Route
from trocar.runtime.switches import switch_port

STATE = Output(name="state", kind=Kind.TEXT, required=False)
ALARM = Output(name="alarm", kind=Kind.TEXT, required=False)
"""Any rig may send the state and the most severe alarm, for a display such as 3D Slicer."""

_SUPERVISOR_ACTIONS = ("enable", "pause", "stop", "clear", "silence")


def wire(rig: Rig, guide: Guide) -> dict[str, Wiring]:
    """What each device reads and writes. A rig with nothing but a phantom may leave out its routes."""
    sensed = [port for port in guide.inputs if not port.perceived]
    inputs: dict[str, Port] = {port.name: port for port in sensed}
    outputs: dict[str, Port] = {port.name: port for port in (*guide.outputs, STATE, ALARM)}
    if rig.phantom and rig.only_phantom and not rig.inputs and not rig.outputs:
        return {rig.phantom: Wiring(by_own_name(sensed), by_own_name(guide.outputs))}

    reads: dict[str, list[Wire]] = {device: [] for device in rig.devices}
    writes: dict[str, list[Wire]] = {device: [] for device in rig.devices}
    for name, route in rig.inputs.items():
        if route.kind and name not in inputs and route.device != rig.phantom:
            port: Port = Input(name=name, kind=route.kind, required=False)
        else:
            port = _port(rig, "input", name, route, inputs)
        reads[route.device].append(Wire(port, route.name or (name,)))
    for name, routes in rig.outputs.items():
        for route in routes:
            port = _port(rig, "output", name, route, outputs)
            if isinstance(port, Output) and port.barred and rig.is_live(route.device):
                raise rig.error(f"outputs.{name}", port.barred, "")
            needed = not route.optional and port not in (STATE, ALARM)
            writes[route.device].append(Wire(replace(port, required=needed), route.name or (name,)))
    switchable = [name for name, spec in interface_of(guide).actions.items() if spec.suits_a_switch]
    for name, route in rig.operator.switches().items() if rig.operator else ():
        if name not in (actions := (*switchable, *_SUPERVISOR_ACTIONS)):
            raise unknown_name("action for a switch", name, actions, file=rig.file, place="operator.actions")
        reads[route.device].append(Wire(switch_port(name), route.name or (name,)))

    _require(rig, "input", sensed, rig.inputs)
    if all(rig.is_live(route.device) for route in rig.inputs.values()):  # Other data may drive no device.
        _require(rig, "output", guide.outputs, [name for name, routes in rig.outputs.items() if routes])
    return {device: Wiring(reads[device], writes[device]) for device in rig.devices}


def reframings(rig: Rig, device: str, wiring: Wiring) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """The transforms into the guide's frames and out of them, for the device's routes that state a frame."""
    found: dict[str, dict[str, Floats]] = {"inputs": {}, "outputs": {}}
    routes = [("inputs", wire.port, rig.inputs.get(wire.port.name)) for wire in wiring.reads]
    routes += [
        ("outputs", wire.port, route)
        for wire in wiring.writes
        for route in rig.outputs.get(wire.port.name, ())
    ]
    for section, port, route in routes:
        if route is None or route.frame is None or route.device != device:
            continue
        with blamed_on(rig.file or "", f"{section}.{port.name}"):
            if port.kind not in frames.PLACED_KINDS or not port.frame or device == rig.phantom:
                raise InputError("only a guide's point or pose, on a link, has a frame", "Leave frame out")
            ends = (route.frame, port.frame) if section == "inputs" else (port.frame, route.frame)
            if (transform := frames.joining(*ends, rig.matrices())) is not None:
                found[section][port.name] = transform
    return found["inputs"], found["outputs"]


def by_own_name(ports: Sequence[Port]) -> list[Wire]:
    return [Wire(port, (port.name,)) for port in ports]


def _require(rig: Rig, direction: str, ports: Sequence[Port], wired: Container[str]) -> None:
    for port in ports:
        if port.required and port.name not in wired:
            cause = f"{rig.title} needs the {port.kind} {direction} {port.name!r}"
            raise rig.error(f"{direction}s", cause, f'Add a line such as {port.name} = "DEVICE:NAME"')


def _port(rig: Rig, direction: str, name: str, route: Route, ports: Mapping[str, Port]) -> Port:
    place = f"{direction}s.{name}"
    if name not in ports:
        error = unknown_name(direction, name, ports, file=rig.file, place=place)
        if direction == "input":
            error.remedy += ". To record a further stream from a link, give it a kind"
        raise error
    if route.kind not in (None, ports[name].kind):
        raise rig.error(place, f"{rig.title} takes this as kind '{ports[name].kind}'", "Leave kind out")
    if route.device == rig.phantom and route.name not in ((), (name,)):
        raise rig.error(place, "a phantom's streams have the procedure's own names", "Leave the name out")
    return ports[name]
