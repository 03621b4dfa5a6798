"""From a mesh to a calibration, for `trocar scan fit` and for Python."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.calibration import Calibration, Source
from trocar.core.errors import InputError, blamed_on, unknown_name
from trocar.core.files import PathLike
from trocar.core.validation import validated
from trocar.formats.points import points_of, read_points
from trocar.formats.regions import Region, ball_mm, curve_uv_mm, read_region
from trocar.formats.report import Report, source_of
from trocar.formats.tables import as_table
from trocar.formats.tool_calibration import read_placement
from trocar.formats.typed import Numbers, numbers
from trocar.geometry.mesh import Mesh
from trocar.geometry.surface.patch import LEAVES_MM, cut_patch
from trocar.geometry.surface.surface import Surface
from trocar.procedures.scan.clearance import patch_obstacles, require_clearance
from trocar.procedures.scan.report import fit_report, region_plot
from trocar.procedures.scan.settings import Settings
from trocar.procedures.scan.site import Probe, Site, calibrate, plan_sweep
from trocar.robot.arm import Arm, load_arm
from trocar.robot.dynamics import Dynamics
from trocar.robot.makers import flange_of, makers_arm, wrench_has_weight
from trocar.robot.reach import best_reach

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

_SETTING_OF = {
    "force": "force_n",
    "speed": "speed_mm_s",
    "heading": "heading_deg",
    "link_radius": "link_radius_mm",
    "control": "output",
    "command_timeout": "command_timeout_s",
    "gravity": "gravity",
    **{name: name for name in ("pattern", "overlap", "breathing", "wrench_has_weight")},
}


@dataclass(frozen=True)
class FittedSite:
    """What `fit` and `load` return: the region to scan, with the report of its fit."""

    calibration: Calibration
    report: Report
    settings: Settings | None = None
    """Those of the plan. They belong in a rig, so a calibration's file has none."""

    @property
    def site(self) -> Site:
        return self.calibration.parameters_as(Site)

    def save(self, path: PathLike) -> None:
        self.calibration.save(path)

    def plot(self) -> "Figure":
        return self.report.figure()

    def predict(self, points: Any) -> "pl.DataFrame":
        """u, v and d of points in the mesh's frame: a file, a table, or rows of x, y, z. Null if off it."""
        import polars as pl

        if isinstance(points, list | tuple) or (isinstance(points, np.ndarray) and not points.dtype.names):
            rows = np.array([numbers("points", row, 3) for row in points]).reshape(-1, 3)
        elif isinstance(points, str | os.PathLike):
            rows = read_points(points).positions_mm
        else:
            rows = points_of(as_table(points)).positions_mm
        surface = self.site.surface_in_mesh()
        found = np.reshape([surface.locate(row) for row in np.ascontiguousarray(rows)], (-1, 3))
        return pl.DataFrame(found, ["u_mm", "v_mm", "d_mm"], orient="row").fill_nan(None)


def load(path: PathLike) -> FittedSite:
    """Read a calibration that `fit` made."""
    calibration = Calibration.load(path, "scan")
    if calibration.model == "camera":
        raise InputError("this calibration is of a camera, and has no surface", "Run it in a rig", file=path)
    plot = region_plot(calibration.parameters_as(Site).surface_in_mesh(), None)
    return FittedSite(calibration, Report("Scan site", "your data", calibration.held_out, plots=[plot]))


def fit(
    mesh: PathLike | Mesh,
    center: Numbers | PathLike,
    radius: float,
    *,
    mesh_to_base: PathLike | Floats,
    probe_face: Numbers,
    probe_tip: Numbers,
    probe_mass: float,
    robot: str | None = None,
    arm: PathLike | None = None,
    flange: str | None = None,
    unit: str = "mm",
    path: PathLike | None = None,
    leaves: Numbers = LEAVES_MM,
    **options: Any,
) -> FittedSite:
    """Fit the surface, plan a sweep, and check that the arm can follow it, as `trocar scan fit` does.

    `options` are `force`, `speed`, `pattern`, `overlap`, `heading`, `keep_out`, `breathing`, `control`,
    `gravity` and `command_timeout`. `mesh_to_base` is a file or a 4x4 matrix.
    Give a `robot`, an `arm`, or both.
    """
    region = read_region(mesh, center, unit, path)
    settings = settings_of(region, **options | driver_options(robot, options.get("control"), "servo"))
    probe, described = probe_of(probe_face, probe_tip, probe_mass), arm_of(robot, arm, flange)
    low_mm, high_mm = numbers("--leaves", leaves, 2)
    with blamed_on("mesh" if isinstance(mesh, Mesh) else mesh):
        patch = cut_patch(
            region.mesh,
            region.centre_mm,
            radius,
            footprint_mm=probe.footprint_mm,
            leaves_mm=(low_mm, high_mm),
        )
    settings = along_curve(settings, region, patch.surface)
    sources = [] if isinstance(mesh, Mesh) else [Source.from_file(mesh, len(region.mesh.triangles))]
    file = mesh_to_base if isinstance(mesh_to_base, str | os.PathLike) else None
    placement = np.asarray(mesh_to_base) if file is None else read_placement(file, region.axes)
    calibration = calibrate(patch, placement, described, probe, sources)
    site = calibration.parameters_as(Site)
    surface = site.surface()
    surface.require_leaf(settings.hover_mm, "hover_mm")
    plan = plan_sweep(site, surface, settings)
    reach = best_reach(Dynamics(site.loaded_arm()), surface, plan, settings.hover_mm)
    if reach is None or reach.room < 1:
        cause = "reach the start of" if reach is None else "keep clear of joint limits and singular poses on"
        remedy = "Move its base or the patient, or change --heading or --radius"
        raise InputError(f"the arm cannot {cause} this plan", remedy, file=file)
    require_clearance(
        site, settings, plan, reach.start_rad, patch_obstacles(site, settings, surface), region.mesh
    )
    source = source_of(None if isinstance(mesh, Mesh) else mesh)
    report = fit_report(patch, plan, reach, described, source, settings.pattern == "drawn", region.notes)
    return FittedSite(calibration, report, settings)


def arm_of(robot: str | None, file: PathLike | None, flange: str | None) -> Arm:
    """A file, such as one with this very arm's calibration, takes the place of the maker's parameters."""
    if file is not None:
        return load_arm(file, flange or (robot and flange_of(robot)))
    if robot is None or flange:
        raise InputError("no arm's file is given", "Give --arm FILE, or --robot and no --flange")
    return makers_arm(robot)


def driver_options(robot: str | None, control: str | None, usual: str) -> dict[str, Any]:
    if robot is None:
        return {"control": control or usual}
    if control not in (None, "servo"):
        raise InputError(f"the driver of the {robot} is sent joint positions", "Leave out --control")
    return {"control": "servo", "wrench_has_weight": wrench_has_weight(robot)}


def probe_of(face: Numbers, tip: Numbers, mass_kg: float) -> Probe:
    width_mm, thickness_mm = numbers("--probe-face", face, 2)
    given = {"width_mm": width_mm, "thickness_mm": thickness_mm, "tip_mm": numbers("--probe-tip", tip, 3)}
    return validated(Probe, given | {"mass_kg": mass_kg}, place="probe")


def settings_of(region: Region, keep_out: Sequence[Numbers] | None = None, **options: Any) -> Settings:
    """From the commands' options. A curve on the mesh has to wait for `along_curve`."""
    for name in sorted(options.keys() - _SETTING_OF):
        raise unknown_name("option", name, [*_SETTING_OF, "keep_out"])
    chosen = {_SETTING_OF[name]: value for name, value in options.items()}
    chosen["keep_out_balls_mm"] = [ball_mm(region, ball) for ball in ([] if keep_out is None else keep_out)]
    if region.path_uv_mm is not None:
        chosen |= {"pattern": "drawn", "path_uv_mm": region.path_uv_mm.tolist()}
    return validated(Settings, chosen)


def along_curve(settings: Settings, region: Region, surface: Surface) -> Settings:
    if region.curve is None:
        return settings
    places = curve_uv_mm(region.curve, region.axes, surface)
    return settings.model_copy(update={"pattern": "drawn", "path_uv_mm": places})
