"""The report of `trocar scan simulate`."""

from functools import partial
from typing import TYPE_CHECKING, Any

from trocar.formats.report import Plot, Report
from trocar.procedures.scan.report import patch_figures, patch_notes, region_plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from trocar.phantoms.scan.bench import Bench
    from trocar.studies.scan.simulation import Log


def simulation_report(bench: "Bench", log: "Log", scores: dict[str, Any], more_notes: list[str]) -> Report:
    tissue = bench.tissue
    notes = [
        f"The tissue is {tissue.stiffness_n_mm:g} N/mm and breathes {tissue.breathing_mm:g} mm (--tissue). "
        "Forces, positions and coverage are the phantom's truth. The axis points out of the tissue.",
        *patch_notes(bench.patch),
        *more_notes,
    ]
    if log.alarm:
        notes.insert(0, f"The scan ended early. {log.alarm.cause}. {log.alarm.remedy}.")
    figures = {"completed": log.alarm is None, **scores, **patch_figures(bench.patch, bench.plan)}
    plots = [
        Plot("True force", partial(draw_forces, {"trocar": log})),
        region_plot(bench.patch.surface, bench.plan),
    ]
    return Report("Scan", "simulated", figures, notes=notes, plots=plots)


def draw_forces(logs: dict[str, "Log"], figure: "Figure") -> None:
    axes = figure.subplots()
    for name, log in logs.items():
        axes.plot(log.columns["time_s"], log.columns["force_n"], label=name, linewidth=1)
    axes.set(xlabel="Time, s", ylabel="Force, N")
    axes.legend()
