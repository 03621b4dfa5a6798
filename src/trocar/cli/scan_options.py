"""The options that `trocar scan fit` and `trocar scan simulate` share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from trocar.core.files import atomic_path

if TYPE_CHECKING:
    from trocar.procedures.scan.settings import Settings
    from trocar.robot.arm import Arm

MeshArgument = Annotated[Path, typer.Argument(help="The tissue's surface: a mesh or a point cloud.")]
Centre = Annotated[
    str,
    typer.Option(
        "--center",
        "--centre",
        metavar="X,Y,Z",
        help="A point of the mesh; ras:X,Y,Z as Slicer shows it; or a file.",
    ),
]
Radius = Annotated[float, typer.Option(metavar="MM", help="Scan this far around the centre.")]
Force = Annotated[float, typer.Option(metavar="N", help="From 0.2 to 30.")]
Unit = Annotated[
    Literal["mm", "cm", "m"], typer.Option(help="Of the mesh, and of points given in its frame.")
]
Speed = Annotated[float, typer.Option(metavar="MM/S")]
Pattern = Annotated[Literal["raster", "spiral"], typer.Option()]
Overlap = Annotated[float, typer.Option(help="Of neighbouring passes, as a share of the probe's width.")]
Heading = Annotated[float, typer.Option(metavar="DEG", help="Of the passes, from u towards v.")]
Drawn = Annotated[
    Path | None,
    typer.Option("--path", metavar="FILE", help="Follow its columns u and v, or its points on the mesh."),
]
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
Control = Annotated[
    Literal["servo", "pose", "torque"] | None,
    typer.Option(help="What the arm takes; servo is joint positions."),
]
Robot = Annotated[
    Literal["ur5e", "fr3", "iiwa14"] | None, typer.Option(help="A make of arm, with its usual driver.")
]
Gravity = Annotated[
    Literal["trocar", "driver"] | None, typer.Option(help="For torques: who adds those that carry the arm.")
]
Timeout = Annotated[
    float | None,
    typer.Option(metavar="S", help="For torques: the driver holds the arm this long after the last."),
]


def write_rig(path: Path, calibration: Path, chosen: "Settings", arm: "Arm", robot: str | None) -> None:
    """For the robot's usual driver; or else a start for a ROS 2 arm with CRTK's topics."""
    import tomli_w

    from trocar.links.arm_rigs import arm_rig
    from trocar.runtime.rig import FORMAT_VERSION

    steps = arm_rig(robot).steps if robot else ("Put in your own devices and topics.",)
    tables = arm_rig(robot).tables if robot else _crtk_tables(chosen.output)
    names, device = [hinge.name for hinge in arm.hinges], tables["devices"]["arm"]
    if device["type"] == "ros2" and all(names):  # A driver may send its joints in any order.
        device["joint_names"] = names
    content = {
        "version": FORMAT_VERSION,
        "procedure": "scan",
        "calibration": os.path.relpath(calibration, path.parent),
        "settings": {"force_n": chosen.force_n, "output": chosen.output}
        | chosen.model_dump(mode="json", exclude_defaults=True),
        **tables,
    }
    with atomic_path(path) as scratch:
        scratch.write_text(
            "".join(f"# {step}\n" for step in steps) + tomli_w.dumps(content), encoding="utf-8"
        )


def _crtk_tables(output: str) -> dict[str, dict[str, Any]]:
    port, topic = {
        "servo": ("servo", "servo_jp"),
        "pose": ("target", "servo_cp"),
        "torque": ("torques",) * 2,
    }[output]
    return {
        "devices": {"arm": {"type": "ros2", "namespace": "arm", "prismatic_joints": []}},
        "inputs": {"wrench": "arm:measured_cf", "joints": "arm:measured_js"}
        | ({"pose": "arm:measured_cp"} if output == "pose" else {}),
        "outputs": {port: f"arm:{topic}"},
    }
