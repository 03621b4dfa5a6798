"""A rig, opened: its guide built and its devices connected."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple

from trocar.core.calibration import Calibration
from trocar.core.discovery import import_named
from trocar.core.errors import TrocarError
from trocar.core.samples import Kind
from trocar.core.supervisor import Supervisor
from trocar.core.validation import validated
from trocar.formats.recording import Run
from trocar.links import Link, Wiring, open_link
from trocar.phantoms import Rehearsal, rehearse
from trocar.runtime.guides import guide_for
from trocar.runtime.loop import AttentiveOperator, Operator
from trocar.runtime.patchbay import Patchbay
from trocar.runtime.rig import Rig
from trocar.runtime.switches import PREFIX, SwitchOperator
from trocar.runtime.wiring import wire


class Station(NamedTuple):
    run: Run
    supervisor: Supervisor
    patchbay: Patchbay
    real_time: bool
    """False where nothing but a phantom is attached, so that time can wait for a busy machine."""
    switches: SwitchOperator | None = None
    script: Operator | None = None


def open_station(rig: Rig, scripted: bool = False) -> Station:
    """`scripted` has a script play the operator, unless any device is a live one."""
    rehearsal = None
    if rig.procedure and rig.phantom:
        rehearsal = rehearse(rig.procedure, dict(rig.settings_of(rig.phantom))["seed"])
    calibration, settings = _calibration_and_settings(rig, rehearsal)
    kinds = {name: route.kind or Kind.SIGNAL for name, route in rig.inputs.items()}
    guide = guide_for(calibration, settings, kinds, rig.file)
    supervisor = Supervisor(guide)
    wirings = wire(rig, guide)
    ports = [*guide.inputs, *(wire.port for wiring in wirings.values() for wire in wiring.reads)]
    phantom = rehearsal.phantom if rehearsal else None
    run = Run(
        procedure=rig.procedure,
        calibration=calibration,
        settings=settings,
        label=rig.label,
        tick_s=guide.tick_s,
        inputs={port.name: port.kind for port in ports if not port.name.startswith(PREFIX)},
        outputs={port.name: port.kind for port in guide.outputs},
        faults=dict(phantom.faults) if phantom else {},
        controls=dict(phantom.controls) if phantom else {},
        rig=rig.without_folders(),
    )
    script = None
    if scripted and not rig.has_live_device:
        script = AttentiveOperator(supervisor, rehearsal.script if rehearsal else None)
    return Station(
        run,
        supervisor,
        Patchbay(wirings, open_links(rig, wirings), phantom, supervisor.safe_commands),
        not rig.only_phantom,
        SwitchOperator(rig.operator.switches()) if rig.operator else None,
        script,
    )


def open_links(rig: Rig, wirings: Mapping[str, Wiring]) -> dict[str, Link]:
    links = {}
    with ExitStack() as opened:
        for name, wiring in wirings.items():
            if name == rig.phantom:
                continue
            try:
                links[name] = open_link(rig.type_of(name), rig.settings_of(name), wiring)
            except TrocarError as error:
                if error.file is None:
                    error.file, error.place = rig.file, f"devices.{name}"
                raise
            opened.callback(links[name].close)
        opened.pop_all()
    return links


def _calibration_and_settings(
    rig: Rig, rehearsal: Rehearsal | None
) -> tuple[Calibration | None, dict[str, Any]]:
    """Both as they will be read back from a recording, so that a replay builds the very same guide."""
    if rig.procedure and rig.calibration:
        calibration, given = Calibration.load(rig.beside(rig.calibration), rig.procedure), rig.settings
    elif rehearsal:
        calibration = Calibration.model_validate_json(rehearsal.calibration.model_dump_json())
        given = {**rehearsal.settings, **rig.settings}
    else:
        return None, {}
    schema = import_named("procedure", calibration.procedure, "trocar.procedures", "guide").Settings
    return calibration, validated(schema, given, file=rig.file, place="settings").model_dump(mode="json")
