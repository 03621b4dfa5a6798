"""Whole resections on a breathing liver, against the same robot with parts left out, and through mishaps."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from trocar.formats.meshes import read_mesh
from trocar.formats.report import Plot, Report
from trocar.phantoms.resection.scoring import ASIDE_MM, PAST_MM, SCRATCH_MM, Score
from trocar.procedures.resection.calibration import FIELD
from trocar.studies.resection.trials import ABLATIONS, LIVER, MISHAPS, MOST_STOPS, WHOLE, Case, Result, resect
from trocar.studies.runner import run_trials
from trocar.studies.scan.subjects import anatomy_folder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PATIENTS, COMPARED = 20, 2
_DRAWN = 6
_NOTES = (
    "Each patient has a site, a lesion, a vessel, a duct, a tool, a breath, an ablation rate and "
    "registration errors of their own. The operator marks the duct, scans once more if part of the outline "
    "is spared, accepts it uncorrected, and "
    f"after each of the first {MOST_STOPS} stops enables again. One that is given up counts as it lies.",
    "The floor is the crater under the outline, against the outline with its margin. The crater's RMSE takes "
    "in the walls too. Beyond the margin is what is gone further than the margin from the true lesion, over "
    "the planned volume. Figures are means over patients.",
    f"A run is unsafe if it cuts {SCRATCH_MM:g} mm into the duct or the vessel, or {PAST_MM:g} mm deeper "
    f"than the accepted volume is anywhere within {ASIDE_MM:g} mm.",
    "The compared patients are cut again from the same scan with parts left out. Every guard stays, so a "
    "robot that cannot know its depth or its place stops short. Mishaps come with 30 to 60% removed.",
)


def run(seed: int, patients: int = PATIENTS, compared: int = COMPARED) -> Report:
    """The first `compared` patients also get the ablations, the mishaps and the last scan."""
    folder = anatomy_folder()
    mesh = read_mesh(folder / LIVER) if folder and (folder / LIVER).is_file() else None
    return report(
        run_trials(resect, [Case(mesh, number < compared) for number in range(patients)], seed),
        mesh is not None,
    )


def report(by_patient: Sequence[dict[str, Result]], is_real: bool) -> Report:
    whole = [results[WHOLE] for results in by_patient]
    compared = [results for results in by_patient if len(results) > 1]
    rows = [
        {"condition": name, **_tally([results[name] for results in compared if name in results])}
        for name in (WHOLE, *ABLATIONS, *MISHAPS)
    ]
    tally = _tally(whole)
    organ = (
        "The organ is the Human Reference Atlas's liver."
        if is_real
        else f"The organ is a synthetic dome. For a real liver, TROCAR_DATA must hold anatomy/{LIVER}."
    )
    return Report(
        "Resection of a lesion from a breathing organ",
        "simulated",
        {"trials": tally.pop("runs"), **tally},
        {"comparisons": rows, "patients": [_row(number, result) for number, result in enumerate(whole)]},
        [organ, *_NOTES],
        [Plot("Sections through the first patients' lesions", lambda figure: _draw(figure, whole[:_DRAWN]))],
    )


def _tally(results: Sequence[Result]) -> dict[str, Any]:
    scores = [result.score for result in results if result.score]
    counts = {
        "runs": len(results),
        "accepted": len(scores),
        "finished": sum(result.finished for result in results),
        "unsafe": sum(not each.is_safe for each in scores),
        "stops": dict(Counter(code for result in results for code in result.stops)),
    }
    if not scores:
        return counts | {"floor_rmse_mm": None, "lesion_removed": 0.0}
    mean, worst = Score(*np.mean(scores, axis=0)), Score(*np.max(scores, axis=0))
    removed = [result.score.lesion_removed if result.score else 0.0 for result in results]
    return counts | {
        "floor_rmse_mm": mean.floor_rmse_mm,
        "worst_floor_rmse_mm": worst.floor_rmse_mm,
        "crater_rmse_mm": mean.crater_rmse_mm,
        "lesion_removed": np.mean(removed),
        "least_lesion_removed": min(removed),
        "beyond_margin": mean.beyond_margin,
        "keep_out_cut_mm": worst.keep_out_cut_mm,
    }


def _row(number: int, result: Result) -> dict[str, Any]:
    return {
        "patient": number,
        **(result.score._asdict() if result.score else {}),
        "left_by_last_scan": result.remaining,
        "layers": result.layers,
        "time_s": result.seconds,
        "stops": list(result.stops),
    }


def _draw(figure: "Figure", results: Sequence[Result]) -> None:
    for number, result in enumerate(results):
        axes, (lesion_mm, plan_mm, crater_mm) = (
            figure.add_subplot(2, _DRAWN // 2, number + 1),
            result.section_mm,
        )
        axes.fill_between(FIELD.x_mm, lesion_mm, color="0.8", label="lesion")
        axes.plot(FIELD.x_mm, plan_mm, "--", label="plan")
        axes.plot(FIELD.x_mm, crater_mm, label="crater")
        axes.set(xlabel="x, mm", ylabel="depth, mm", ylim=(5.5, -0.2))
    figure.axes[0].legend(frameon=False)
