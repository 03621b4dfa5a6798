"""A calibration from a camera in place of a mesh, for `trocar scan fit` and for Python."""

import os
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tomli_w

from trocar.core.arrays import Floats
from trocar.core.calibration import Calibration
from trocar.core.errors import InputError
from trocar.core.files import PathLike, atomic_path
from trocar.core.validation import validated
from trocar.formats.regions import Region
from trocar.formats.report import Report
from trocar.formats.stereo_calibration import LengthUnit, read_stereo_calibration
from trocar.formats.tool_calibration import read_placement
from trocar.formats.typed import Numbers, numbers
from trocar.geometry.mesh import Mesh
from trocar.geometry.surface.patch import LEAVES_MM
from trocar.procedures.scan.camera_site import CameraSite, StereoPair
from trocar.procedures.scan.fitting import arm_of, driver_options, probe_of, settings_of
from trocar.procedures.scan.settings import Settings
from trocar.procedures.scan.viewing import camera_inputs

_TOPICS = {
    "left": "left/image_raw",
    "right": "right/image_raw",
    "depth": "depth/image_rect",
    "cloud": "points",
}


class FittedCamera(NamedTuple):
    site: CameraSite
    report: Report
    settings: Settings

    @property
    def calibration(self) -> Calibration:
        return self.site.calibration()

    def save(self, path: PathLike) -> None:
        self.calibration.save(path)

    def add_to_rig(self, path: Path) -> None:
        """A ROS 2 device for the camera, in a rig file that has just been written."""
        text = path.read_text(encoding="utf-8")
        rig, comments = tomllib.loads(text), [line for line in text.splitlines(True) if line.startswith("#")]
        rig["devices"]["camera"] = {"type": "ros2", "namespace": "camera"}
        needed = [port.name for port in camera_inputs(self.site) if port.required]
        rig["inputs"] |= {name: f"camera:{_TOPICS[name]}" for name in needed}
        with atomic_path(path) as scratch:
            scratch.write_text("".join(comments) + tomli_w.dumps(rig), encoding="utf-8")


def fit_camera(
    radius: float,
    *,
    camera_to_base: PathLike | Floats,
    probe_face: Numbers,
    probe_tip: Numbers,
    probe_mass: float,
    robot: str | None = None,
    arm: PathLike | None = None,
    stereo: PathLike | Sequence[PathLike] | None = None,
    depth: Numbers | None = None,
    cloud: bool = False,
    flange: str | None = None,
    unit: LengthUnit | None = None,
    leaves: Numbers = LEAVES_MM,
    **options: Any,
) -> FittedCamera:
    """Give one of `stereo`, its calibration's files; `depth`, its fx, fy, cx and cy; and `cloud`.

    `options` are those of `fit`, with keep-outs in the arm's base frame.
    """
    if bool(stereo) + (depth is not None) + cloud != 1:
        raise InputError("a scan with no mesh needs one camera", "Give one of --stereo, --depth and --cloud")
    camera: Any = {"kind": "cloud"}
    figures: dict[str, Any] = {}
    notes = ["The arm's reach and its links' clearance are checked for each region, when it is clicked."]
    if stereo:
        files = [stereo] if isinstance(stereo, str | os.PathLike) else stereo
        pair = read_stereo_calibration(*files, unit=unit)
        camera, figures["baseline_mm"] = StereoPair.of(pair), pair.baseline_mm
        if pair.inferred_unit:
            notes.append("The baseline was taken as millimetres. If it is not, give --baseline-unit.")
    elif depth is not None:
        fx, fy, cx, cy = numbers("--depth", depth, 4)
        camera = {"kind": "depth", "focal_px": (fx, fy), "centre_px": (cx, cy)}
    if isinstance(camera_to_base, str | os.PathLike):
        camera_to_base = read_placement(camera_to_base, None)
    placement = np.asarray(camera_to_base)
    given = {
        "camera": camera,
        "camera_to_base": placement.tolist(),
        "radius_mm": radius,
        "leaves_mm": tuple(numbers("--leaves", leaves, 2)),
        "arm": arm_of(robot, arm, flange),
        "probe": probe_of(probe_face, probe_tip, probe_mass),
    }
    site = validated(CameraSite, given)
    figures |= {"camera": site.camera.kind, "camera_at_mm": placement[:3, 3], "arm": site.arm.name}
    base = Region(Mesh(np.empty((0, 3)), np.empty((0, 3), int)), [], None, "mm", [])
    settings = settings_of(base, **options | driver_options(robot, options.get("control"), "servo"))
    return FittedCamera(site, Report("Scan camera", "your data", figures, notes=notes), settings)
