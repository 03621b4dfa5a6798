"""A rig, opened: its guide built and its devices connected."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple

from trocar.core.calibration import Calibration
from trocar.core.errors import TrocarError
from trocar.core.interface import interface_of
from trocar.core.samples import Kind
from trocar.core.supervisor import Supervisor
from trocar.formats.recording import Composition, Member, Run
from trocar.links import Link, Wiring, open_link
from trocar.phantoms import Phantom, Rehearsal, rehearse
from trocar.phantoms.composite import CompositePhantom
from trocar.procedures import checked_settings
from trocar.runtime.devices import Devices
from trocar.runtime.guides import guide_for
from trocar.runtime.loop import AttentiveOperator, Operator
from trocar.runtime.reframing import Reframed
from trocar.runtime.rig import GuideEntry, Rig
from trocar.runtime.switches import PREFIX, SwitchOperator
from trocar.runtime.wiring import reframings, wire


class Station(NamedTuple):
    run: Run
    supervisor: Supervisor
    devices: Devices
    real_time: bool
    """False where nothing but a phantom is attached, so that time can wait for a busy machine."""
    switches: SwitchOperator | None = None
    script: Operator | None = None


def open_station(rig: Rig, scripted: bool = False) -> Station:
    """`scripted` has a script play the operator, unless any device is a live one."""
    simulated = dict(rig.settings_of(rig.phantom)) if rig.phantom else {}
    seed = simulated.get("seed")
    calibration, settings, composition = None, dict[str, Any](), None
    phantom: Phantom | None = None
    person: Operator | None = None
    if rig.procedure:
        rehearsal = None if seed is None else rehearse(rig.procedure, seed, simulated["robot"])
        entry = GuideEntry(procedure=rig.procedure, calibration=rig.calibration, settings=rig.settings)
        calibration, settings = _member(rig, entry, rehearsal, "settings")
        phantom, person = (rehearsal.phantom, rehearsal.script) if rehearsal else (None, None)
    elif rig.guides:
        rehearsals = {} if seed is None else _rehearsals(rig, seed, simulated["robot"])
        composition = Composition(
            guides={
                name: _member(rig, each, rehearsals.get(name), f"guides.{name}.settings")
                for name, each in rig.guides.items()
            },
            wires=rig.wires,
            transforms={name: matrix.tolist() for name, matrix in rig.matrices().items()},
        )
        if rehearsals:
            phantom = CompositePhantom(rehearsals)
            person = phantom.script
    kinds = {name: route.kind or Kind.SIGNAL for name, route in rig.inputs.items()}
    guide = guide_for(calibration, settings, kinds, composition, rig.file)
    supervisor = Supervisor(guide)
    wirings = wire(rig, guide)
    ports = [*guide.inputs, *(wire.port for wiring in wirings.values() for wire in wiring.reads)]
    run = Run(
        procedure=rig.title,
        calibration=calibration,
        composition=composition,
        settings=settings,
        label=rig.label,
        tick_s=guide.tick_s,
        inputs={port.name: port.kind for port in ports if not port.name.startswith(PREFIX)},
        outputs={port.name: port.kind for port in guide.outputs},
        faults=dict(phantom.faults) if phantom else {},
        controls=dict(phantom.controls) if phantom else {},
        rig=rig.without_folders(),
    ).declaring(interface_of(guide))
    script = None
    if scripted and not rig.has_live_device:
        script = AttentiveOperator(supervisor, person)
    return Station(
        run,
        supervisor,
        Devices(wirings, open_links(rig, wirings), phantom, supervisor.safe_commands, rig.simulated),
        not rig.only_phantom,
        SwitchOperator(rig.operator.switches()) if rig.operator else None,
        script,
    )


def open_links(rig: Rig, wirings: Mapping[str, Wiring]) -> dict[str, Link]:
    links = {}
    with ExitStack() as opened:
        for name, wiring in wirings.items():
            inward, outward = reframings(rig, name, wiring)
            if name == rig.phantom:
                continue
            try:
                links[name] = open_link(rig.type_of(name), rig.settings_of(name), wiring)
            except TrocarError as error:
                if error.file is None:
                    error.file, error.place = rig.file, f"devices.{name}"
                raise
            opened.callback(links[name].close)
            if inward or outward:
                links[name] = Reframed(links[name], inward, outward)
        opened.pop_all()
    return links


def _rehearsals(rig: Rig, seed: int, robot: str | None) -> dict[str, Rehearsal]:
    """`robot` is for the guides that scan. Where there is none, it is refused as in a rig of one guide."""
    has_arm = any(each.procedure == "scan" for each in rig.guides.values())
    return {
        name: rehearse(each.procedure, seed, None if has_arm and each.procedure != "scan" else robot)
        for name, each in rig.guides.items()
    }


def _member(rig: Rig, entry: GuideEntry, rehearsal: Rehearsal | None, place: str) -> Member:
    """As it will be read back from a recording, so that a replay builds the very same guide."""
    if entry.calibration:
        calibration, given = Calibration.load(rig.beside(entry.calibration), entry.procedure), entry.settings
    else:
        assert rehearsal is not None  # The rig has checked that there is one or the other.
        calibration = Calibration.model_validate_json(rehearsal.calibration.model_dump_json())
        given = {**rehearsal.settings, **entry.settings}
    settings = checked_settings(entry.procedure, given, file=rig.file, place=place)
    return Member(calibration, settings.model_dump(mode="json"))
