"""`trocar study laser`: the experiments of Fichera et al. (2016) on the phantom."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from trocar.estimation.scores import rms
from trocar.formats.report import Plot, Report
from trocar.models.ablation.plots import draw_curves
from trocar.procedures.laser import fit
from trocar.studies.laser import bench
from trocar.studies.laser.task import AIDS, OPERATOR, PAPER_USERS, TARGET_MM, Cut, calibrate_and_attempt
from trocar.studies.runner import run_trials

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SPECIMENS_EACH = 5
_NOTES = (
    "Columns and rows marked paper come from its real cuts; all else is simulated. The phantom's muscle "
    "was set to the paper's rate and scatter, and its agar to the paper's trends: agreement is no evidence.",
    "p is Welch's test of CW against RP at equal energy. The paper names no test, and prints 0.0823, "
    "0.0125 and 0.0011. Nor does it define nMSE: ours is the means' squared error over their square.",
    f"The task has no safety threshold, and a fresh 54-cut calibration for every {_SPECIMENS_EACH} cuts.",
    OPERATOR,
    PAPER_USERS,
)


def run(seed: int, calibrations: int = 20) -> Report:
    random = np.random.default_rng(seed)
    mode_cells, mode_lines = bench.delivery_mode(random)
    scan_cells, scan_fits = bench.scan_time(random)
    muscle = bench.muscle_cuts(random)
    model = fit(muscle)
    attempts: dict[str, list[Cut]] = {name: [] for name in AIDS}
    for found in run_trials(calibrate_and_attempt, [_SPECIMENS_EACH] * calibrations, seed):
        for name, cuts in found.items():
            attempts[name] += cuts

    task = [_score(name, cuts) for name, cuts in attempts.items()]
    unassisted, gauge, stop, measured = task
    figures = {
        "held_out_rmse_mm": model.held_out["rmse_mm"],
        "unassisted_rmse_mm": unassisted["rmse_mm"],
        "gauge_rmse_mm": gauge["rmse_mm"],
        "auto_stop_rmse_mm": stop["rmse_mm"],
        "auto_stop_measured_rmse_mm": measured["rmse_mm"],
        "auto_stop_worst_miss_of_estimate_mm": max(
            row["worst_miss_of_estimate_mm"] for row in (stop, measured)
        ),
    }
    tables = {
        "delivery_mode": mode_cells,
        "delivery_mode_lines": mode_lines,
        "scan_time": scan_cells,
        "scan_time_models": scan_fits,
        "muscle_models": bench.muscle_fits(muscle),
        "task": task,
    }
    plots = [
        Plot("The 54 simulated cuts in muscle, with the default model", partial(draw_curves, model)),
        Plot("True depths in the task. The line is the target", partial(_draw_task, attempts)),
    ]
    return Report("Laser incision depth", "real and simulated", figures, tables, _NOTES, plots)


def _score(aid: str, cuts: list[Cut]) -> dict[str, Any]:
    true_mm = np.array([cut.true_mm for cut in cuts])
    shown = [cut for cut in cuts if cut.shown.value is not None]
    depth_mm, low_mm, high_mm, found_mm = (
        np.array([(*cut.shown[:3], cut.true_mm) for cut in shown]).reshape(-1, 4).T
    )
    row = {
        "aid": aid,
        "cuts": len(cuts),
        "mean_mm": true_mm.mean(),
        "sd_mm": true_mm.std(ddof=1),
        "rmse_mm": rms(true_mm - TARGET_MM),
    }
    if not AIDS[aid].gauge:
        return row
    return row | {
        "worst_miss_of_estimate_mm": np.abs(depth_mm - TARGET_MM).max(),
        "coverage95": np.mean((low_mm <= found_mm) & (found_mm <= high_mm)),
    }


def _draw_task(attempts: dict[str, list[Cut]], figure: "Figure") -> None:
    axes = figure.subplots()
    for place, cuts in enumerate(attempts.values()):
        axes.plot(place + np.linspace(-0.25, 0.25, len(cuts)), [cut.true_mm for cut in cuts], ".")
    axes.axhline(TARGET_MM, color="0.3", lw=1)
    axes.set(ylabel="Depth (mm)", xticks=range(len(attempts)), xticklabels=list(attempts), ylim=(0, None))
