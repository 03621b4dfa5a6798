"""The report of a fit, and its plot."""

from typing import Any

import numpy as np

from trocar.formats.report import Plot, Report, Verdict
from trocar.geometry.surface.patch import Patch
from trocar.geometry.surface.planning import Plan
from trocar.geometry.surface.surface import Surface
from trocar.robot.arm import Arm
from trocar.robot.reach import ENOUGH_ROOM, Reach

_NOTEWORTHY_SHARE = 0.02
_MOST_ERROR_MM, _LEAST_COVERAGE = 2.0, 0.9
"""Ours. Force control takes up this much error in height, and a probe misses some of a region's rim."""


def fit_report(
    patch: Patch, plan: Plan, reach: Reach, arm: Arm, source: str, is_drawn: bool, more_notes: list[str]
) -> Report:
    notes = [*patch_notes(patch), "The held-out error is against the mesh, whose own error comes on top."]
    figures = patch_figures(patch, plan) | {
        "arm": f"{arm.name}, up to {arm.links[arm.tip].name}",
        "reachable": reach.room >= 1,
        "start_joints_rad": reach.start_rad.round(3),
    }
    plots, verdict = [region_plot(patch.surface, plan)], _verdict(patch, plan, reach, source, is_drawn)
    return Report("Scan site", "your data", figures, notes=notes + more_notes, plots=plots, verdict=verdict)


def _verdict(patch: Patch, plan: Plan, reach: Reach, source: str, is_drawn: bool) -> Verdict:
    finding = (
        f"The surface's held-out 95% error is {patch.held_out_95_mm:.2f} mm, "
        f"and the plan images {plan.coverage:.0%} of the region"
    )
    remedies = []
    if patch.held_out_95_mm > _MOST_ERROR_MM:
        remedies.append("Fit a smaller --radius, or use a smoother mesh")
    if plan.coverage < _LEAST_COVERAGE and not is_drawn:
        remedies.append("Choose a --center and --radius clear of steep parts, or raise --overlap")
    if reach.room < ENOUGH_ROOM:
        finding += ", but takes the arm close to a joint limit or a singular pose"
        remedies.append("Move the arm's base or the patient, or change --heading")
    tolerance = f"{_MOST_ERROR_MM:g} mm; {_LEAST_COVERAGE:.0%} imaged; the arm clear of its limits"
    return Verdict(not remedies, finding, ". ".join(remedies), tolerance, source)


def patch_figures(patch: Patch, plan: Plan) -> dict[str, Any]:
    surface = patch.surface
    stretches = surface.cells.stretches[surface.region]
    return {
        "surface_held_out_mm": patch.held_out_mm,
        "leaves_mm": surface.leaves_mm,
        "distortion_percent": 100 * np.quantile(np.abs(stretches - 1).max(axis=1), 0.95),
        "area_mm2": stretches.prod(axis=1).sum() * surface.cell_mm**2,
        "left_out_percent": 100 * max(patch.left_out_share, 0.0),
        "planned_coverage_percent": 100 * plan.coverage,
        "sweep_s": plan.duration_s,
    }


def patch_notes(patch: Patch) -> list[str]:
    share = patch.left_out_share
    note = f"{share:.0%} of the surface within the radius is too steep, sharp or overhung, and is left out."
    return [note] * (share > _NOTEWORTHY_SHARE)


def region_plot(surface: Surface, plan: Plan | None) -> Plot:
    def draw(figure: Any) -> None:
        axes, wanted = figure.subplots(), plan.wanted if plan else surface.region
        tilt_deg = np.degrees(np.arccos((surface.cells.normals @ surface.survey([0, 0]).normals).clip(-1, 1)))
        edges = (-surface.half_mm, surface.half_mm) * 2
        shown = axes.imshow(np.where(wanted, tilt_deg, np.nan).T, "YlOrBr", origin="lower", extent=edges)
        if plan:
            axes.plot(plan.path_mm.real, plan.path_mm.imag, color="tab:blue")
        axes.set(xlabel="u, mm", ylabel="v, mm")
        figure.colorbar(shown, label="Tilt from the centre, degrees")

    return Plot("The plan, over the region that is to be imaged" if plan else "The region", draw)
