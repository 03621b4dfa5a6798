"""The options that `trocar scan fit` and `trocar scan simulate` share."""

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from trocar.core.errors import InputError
from trocar.core.files import atomic_path
from trocar.core.units import factor
from trocar.core.validation import validated

if TYPE_CHECKING:
    from trocar.formats.meshes import Mesh
    from trocar.procedures.scan.settings import Settings
    from trocar.procedures.scan.site import Probe
    from trocar.robot.arm import Arm

MeshArgument = Annotated[Path, typer.Argument(help="The tissue's surface: .ply, .stl or .obj.")]
Centre = Annotated[str, typer.Option("--center", "--centre", metavar="X,Y,Z", help="A point of the mesh.")]
Radius = Annotated[float, typer.Option(metavar="MM", help="Scan this far around the centre.")]
Force = Annotated[float, typer.Option(metavar="N", help="From 0.2 to 30.")]
Unit = Annotated[
    Literal["mm", "cm", "m"], typer.Option(help="Of the mesh, and of points given in its frame.")
]
Speed = Annotated[float, typer.Option(metavar="MM/S")]
Pattern = Annotated[Literal["raster", "spiral"], typer.Option()]
Overlap = Annotated[float, typer.Option(help="Of neighbouring passes, as a share of the probe's width.")]
Heading = Annotated[float, typer.Option(metavar="DEG", help="Of the passes, from u towards v.")]
Drawn = Annotated[Path | None, typer.Option("--path", metavar="TABLE", help="Follow its columns u and v.")]
KeepOut = Annotated[
    list[str] | None, typer.Option(metavar="X,Y,Z,MM", help="A ball that the probe stays out of; repeatable.")
]
ArmFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="URDF or MJCF, in place of the built-in arm.")
]
Flange = Annotated[str | None, typer.Option(metavar="NAME", help="The link or site that holds the probe.")]
ProbeFace = Annotated[str, typer.Option(metavar="WIDTH,THICKNESS", help="In mm; the image spans the width.")]
ProbeTip = Annotated[
    str, typer.Option(metavar="X,Y,Z", help="The middle of its face, in mm from the flange.")
]
ProbeMass = Annotated[float, typer.Option(metavar="KG", help="All that hangs on the force sensor.")]
Control = Annotated[Literal["torque", "pose"], typer.Option(help="What the arm takes.")]
Gravity = Annotated[
    Literal["trocar", "driver"] | None, typer.Option(help="For torques: who adds those that carry the arm.")
]
Timeout = Annotated[
    float | None,
    typer.Option(metavar="S", help="For torques: the driver holds the arm this long after the last."),
]


def numbers(option: str, text: str, count: int) -> list[float]:
    try:
        found = [float(word) for word in text.strip("()[] ").replace(",", " ").split()]
    except ValueError:
        found = []
    if len(found) != count or not all(map(math.isfinite, found)):
        raise InputError(f"{text!r} is not {count} numbers", "Put commas between them", place=option)
    return found


def mesh_and_centre(path: Path, centre: str, unit: str) -> tuple["Mesh", list[float]]:
    from trocar.formats.meshes import read_mesh

    scale = factor(unit, "mm")
    centre_mm, mesh = [scale * part for part in numbers("--center", centre, 3)], read_mesh(path)
    return mesh._replace(vertices_mm=scale * mesh.vertices_mm), centre_mm


def probe_of(face: str, tip: str, mass_kg: float) -> "Probe":
    from trocar.procedures.scan.site import Probe

    given: dict[str, Any] = dict(
        zip(("width_mm", "thickness_mm"), numbers("--probe-face", face, 2), strict=True)
    )
    return validated(
        Probe, given | {"tip_mm": numbers("--probe-tip", tip, 3), "mass_kg": mass_kg}, place="probe"
    )


def route(pattern: str, drawn: Path | None, keep_out: list[str] | None, unit: str) -> dict[str, Any]:
    """The settings that say where the probe goes."""
    balls = [numbers("--keep-out", text, 4) for text in keep_out or ()]
    settings: dict[str, Any] = {
        "pattern": pattern,
        "keep_out_balls_mm": [[*(factor(unit, "mm") * part for part in ball[:3]), ball[3]] for ball in balls],
    }
    if drawn is None:
        return settings
    import numpy as np

    from trocar.formats.tables import read_table

    table = read_table(drawn)
    names = [name for name in map(table.find, "uv") if name]
    if len(names) != 2:
        raise InputError("a path needs the columns u and v", "Name them u_mm and v_mm", file=drawn)
    places = table.numbers(names, "mm")
    if len(missing := np.flatnonzero(~np.isfinite(places).all(axis=1))):
        raise InputError("u or v is missing", "Fill it in", file=drawn, place=table.place(int(missing[0])))
    return settings | {"pattern": "drawn", "path_uv_mm": places.tolist()}


def settings(
    force: float, speed: float, overlap: float, heading: float, control: str, more: dict[str, Any]
) -> "Settings":
    from trocar.procedures.scan.settings import Settings

    chosen = {
        "force_n": force,
        "speed_mm_s": speed,
        "overlap": overlap,
        "heading_deg": heading,
        "output": control,
    }
    return validated(Settings, chosen | more)


def write_rig(path: Path, calibration: Path, chosen: "Settings", arm: "Arm") -> None:
    """A start for a ROS 2 arm with CRTK's topics."""
    import tomli_w

    from trocar.runtime.rig import FORMAT_VERSION

    by_torque = chosen.output == "torque"
    device = {"type": "ros2", "namespace": "arm", "prismatic_joints": []}
    if all(names := [hinge.name for hinge in arm.hinges]):  # A driver may send its joints in any order.
        device["joint_names"] = names
    content = {
        "version": FORMAT_VERSION,
        "procedure": "scan",
        "calibration": os.path.relpath(calibration, path.parent),
        "settings": {"force_n": chosen.force_n, "output": chosen.output}
        | chosen.model_dump(mode="json", exclude_defaults=True),
        "devices": {"arm": device},
        "inputs": {"wrench": "arm:measured_cf", "joints": "arm:measured_js"}
        | ({} if by_torque else {"pose": "arm:measured_cp"}),
        "outputs": {"torques": "arm:torques"} if by_torque else {"target": "arm:servo_cp"},
    }
    with atomic_path(path) as scratch:
        scratch.write_text(
            "# Put in your own devices and topics.\n" + tomli_w.dumps(content), encoding="utf-8"
        )
