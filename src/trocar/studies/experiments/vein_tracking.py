"""`trocar study vein-tracking`: keeping the probe over a vein while the arm wanders."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from trocar.estimation.scores import rms
from trocar.formats.report import Plot, Report
from trocar.phantoms.vein.motion import STEP_S
from trocar.phantoms.vein.tissues import MODELS
from trocar.studies.runner import run_trials
from trocar.studies.vein.following import Followed, Wandering, follow
from trocar.studies.vein.tallies import ORDINARY, Row

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SPEEDS_MM_S, _TARGET_MM_S = (2.0, 5.0, 10.0, 20.0), 10.0
_METHODS: dict[str, dict[str, Any]] = {
    "recurrent": {},
    "single-frame": {"recurrent": False},
    "recurrent, segmentations alone": {"settings": {"skin_texture": False}},
    "single-frame, segmentations alone": {"settings": {"skin_texture": False}, "recurrent": False},
    "recurrent, no forecast": {"settings": {"forecast": False}},
}
_OURS, _SINGLE = list(_METHODS)[:2]
_NOTES = (
    "The arm wanders in six degrees of freedom at 0.1 to 0.5 Hz, and speeds are RMS. The error is the true "
    "probe's, so it holds the pictures' latency and the robot's lag. Across the vein it counts from the "
    "vein's true axis, and otherwise from where the probe settled on the resting arm.",
    "Single-frame is the same networks with their memory wiped before each frame. Registering the "
    "segmentations alone is the publication's method; the default adds the skin's texture. A run that "
    "stops is scored until then.",
)


def run(seed: int, seconds: int = 60, arms: int = 2) -> Report:
    tissues = [MODELS[(3 + 7 * index) % len(MODELS)] for index in range(arms)]
    cases = [
        (method, speed)
        for method in _METHODS
        for speed in (_SPEEDS_MM_S if method in (_OURS, _SINGLE) else (_TARGET_MM_S,))
    ]
    # Every method meets the same arms.
    jobs = [
        (Wandering(tissue, speed, seconds, **_METHODS[method]), seed * arms + index)
        for method, speed in cases
        for index, tissue in enumerate(tissues)
    ]
    found = run_trials(_follow, jobs, seed)
    runs = {case: found[index * arms :][:arms] for index, case in enumerate(cases)}
    rows = [
        {"method": method, "speed_mm_s": speed, **_scores(each)} for (method, speed), each in runs.items()
    ]
    ours = [row for row in rows if row["method"] == _OURS and row["speed_mm_s"] <= _TARGET_MM_S]
    figures = {
        **ORDINARY,
        "worst_rms_mm": max(row["rms_mm"] for row in ours),
        "worst_rms_deg": max(row["rms_deg"] for row in ours),
        "motion_correlation": ours[-1]["motion_correlation"],
    }
    plots = [
        Plot("Tracking error against the arm's speed", partial(_draw_errors, rows)),
        Plot(f"One arm at {_TARGET_MM_S:g} mm/s", partial(_draw_motion, runs[_OURS, _TARGET_MM_S][0])),
    ]
    return Report("Tracking a moving arm", "simulated", figures, {"runs": rows}, _NOTES, plots)


def _follow(job: tuple[Wandering, int], _: int) -> Followed:
    return follow(*job)


def _scores(runs: list[Followed]) -> Row:
    errors, steps_mm = np.vstack([each.errors for each in runs]), np.vstack([each.steps_mm for each in runs])
    estimated, true = steps_mm.transpose(1, 0, 2).reshape(2, -1)
    return {
        "rms_mm": rms(np.linalg.norm(errors[:, :3], axis=1)),
        "across_rms_mm": rms(errors[:, 0]),
        "rms_deg": rms(errors[:, 3]),
        "motion_correlation": np.corrcoef(estimated, true)[0, 1] if len(true) else np.nan,
        "seconds": len(errors) * STEP_S,
        "stops": [each.stopped_by for each in runs if each.stopped_by],
    }


def _draw_errors(rows: list[Row], figure: "Figure") -> None:
    for place, (name, unit) in enumerate((("rms_mm", "mm"), ("rms_deg", "degrees")), 1):
        axes = figure.add_subplot(1, 2, place, xlabel="arm's speed, mm/s", ylabel=f"RMS error, {unit}")
        for method in _METHODS:
            line = np.array([(row["speed_mm_s"], row[name]) for row in rows if row["method"] == method])
            axes.plot(*line.T, "o-", label=method if place == 1 else None)
        axes.set_ylim(0)
    figure.legend(loc="outside upper center", ncols=3)


def _draw_motion(run: Followed, figure: "Figure") -> None:
    path = figure.add_subplot(1, 3, (1, 2), xlabel="time, s", ylabel="across the bed, mm")
    probe_mm, site_mm = run.places_mm[: round(20 / STEP_S), :, 0].T
    path.plot(np.arange(len(site_mm)) * STEP_S, site_mm, linewidth=4, alpha=0.4, label="site")
    path.plot(np.arange(len(site_mm)) * STEP_S, probe_mm, linewidth=1, label="probe")
    path.legend()
    steps = figure.add_subplot(133, xlabel="true motion in a frame, mm", ylabel="estimated, mm", aspect=1)
    for axis, name in reversed(list(enumerate(("across", "along", "down")))):
        steps.plot(run.steps_mm[:, 1, axis], run.steps_mm[:, 0, axis], ".", markersize=2, label=name)
    steps.legend(markerscale=4)
