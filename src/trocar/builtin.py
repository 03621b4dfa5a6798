"""The records of trocar's own procedures and links, which pyproject.toml registers."""

from dataclasses import replace
from pathlib import Path

from trocar.core.plugins import LinkType, Procedure


def _procedure(name: str, summary: str, *further_studies: str) -> Procedure:
    studies = [name, *(f"{name}-{part}" for part in further_studies)]
    return Procedure(
        summary=summary,
        guide=f"trocar.procedures.{name}.guide:build",
        settings=f"trocar.procedures.{name}.guide:Settings",
        interface=f"trocar.procedures.{name}.interface:INTERFACE",
        phantom=f"trocar.phantoms.{name}.rehearsal:rehearsal",
        panel=Path(__file__).parent / "console" / "panels" / f"{name}.js",
        commands=f"trocar.cli.{name}:app",
        studies={study: f"trocar.studies.experiments.{study.replace('-', '_')}:run" for study in studies},
        outcomes=f"trocar.procedures.{name}.outcomes:OUTCOMES",
        faults=f"trocar.studies.faults.{name}:{name.capitalize()}",
    )


def _link(name: str) -> LinkType:
    return LinkType(
        settings=f"trocar.links.{name}.link:Settings", connect=f"trocar.links.{name}.link:connect"
    )


BREATHING = _procedure("breathing", "Locate a target that moves with breathing.")
LASER = _procedure("laser", "Estimate the depth of a laser incision.")
RESECTION = _procedure(
    "resection", "Find a lesion, and remove it with a steered laser while the organ breathes."
)
SCAN = replace(
    _procedure("scan", "Sweep ultrasound over tissue at a set force, and build 3D volumes.", "stereo"),
    guide="trocar.procedures.scan.choosing:build",
)
TENDON = _procedure("tendon", "Learn and adapt the kinematics of a tendon-driven tool.")
VEIN = _procedure(
    "vein",
    "Find vessels in ultrasound and near-infrared images.",
    *("arteries", "doppler", "failures", "imaging", "insertion"),
    *("jerks", "kinds", "policies", "tissues", "tracking"),
)

FILE, FRANKA, IGTL, ROS2, SERIAL, VIDEO = map(_link, ("file", "franka", "igtl", "ros2", "serial", "video"))
