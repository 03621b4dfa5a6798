"""The reports of `trocar scan simulate` and `trocar scan fit`, and their plots."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from trocar.procedures.scan.patch import Patch
from trocar.procedures.scan.planning import Plan
from trocar.procedures.scan.reach import ENOUGH_ROOM, Reach
from trocar.studies.report import Plot, Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from trocar.phantoms.scan.bench import Bench
    from trocar.studies.scan.simulation import Log

_NOTEWORTHY_SHARE = 0.02


def fit_report(patch: Patch, plan: Plan, reach: Reach, arm_name: str, flange: str) -> Report:
    notes = [*_patch_notes(patch), "The held-out error is against the mesh, whose own error comes on top."]
    if reach.room < ENOUGH_ROOM:
        notes.insert(0, "The plan takes the arm close to a joint limit or a singular pose.")
    figures = _patch_figures(patch, plan) | {
        "arm": f"{arm_name}, up to {flange}",
        "reachable": reach.room >= 1,
        "start_joints_rad": reach.start_rad.round(3),
    }
    return Report("Scan site", "your data", figures, notes=notes, plots=[_plan_plot(patch, plan)])


def simulation_report(bench: "Bench", log: "Log", scores: dict[str, Any], more_notes: list[str]) -> Report:
    tissue = bench.tissue
    notes = [
        f"The tissue is {tissue.stiffness_n_mm:g} N/mm and breathes {tissue.breathing_mm:g} mm (--tissue). "
        "Forces, positions and coverage are the phantom's truth. The axis points out of the tissue.",
        *_patch_notes(bench.patch),
        *more_notes,
    ]
    if log.alarm:
        notes.insert(0, f"The scan ended early. {log.alarm.cause}. {log.alarm.remedy}.")
    figures = {"completed": log.alarm is None, **scores, **_patch_figures(bench.patch, bench.plan)}
    plots = [Plot("True force", partial(draw_forces, {"trocar": log})), _plan_plot(bench.patch, bench.plan)]
    return Report("Scan", "simulated", figures, notes=notes, plots=plots)


def draw_forces(logs: dict[str, "Log"], figure: "Figure") -> None:
    axes = figure.subplots()
    for name, log in logs.items():
        axes.plot(log.columns["time_s"], log.columns["force_n"], label=name, linewidth=1)
    axes.set(xlabel="Time, s", ylabel="Force, N")
    axes.legend()


def _patch_figures(patch: Patch, plan: Plan) -> dict[str, Any]:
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


def _patch_notes(patch: Patch) -> list[str]:
    share = patch.left_out_share
    note = f"{share:.0%} of the surface within the radius is too steep, sharp or overhung, and is left out."
    return [note] * (share > _NOTEWORTHY_SHARE)


def _plan_plot(patch: Patch, plan: Plan) -> Plot:
    def draw(figure: "Figure") -> None:
        surface, axes = patch.surface, figure.subplots()
        tilt_deg = np.degrees(np.arccos((surface.cells.normals @ surface.survey([0, 0]).normals).clip(-1, 1)))
        edges = (-surface.half_mm, surface.half_mm) * 2
        shown = axes.imshow(np.where(plan.wanted, tilt_deg, np.nan).T, "YlOrBr", origin="lower", extent=edges)
        axes.plot(plan.path_mm.real, plan.path_mm.imag, color="tab:blue")
        axes.set(xlabel="u, mm", ylabel="v, mm")
        figure.colorbar(shown, label="Tilt from the centre, degrees")

    return Plot("The plan, over the region that is to be imaged", draw)
