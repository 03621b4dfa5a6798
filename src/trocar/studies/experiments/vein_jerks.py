"""`trocar study vein-jerks`: telling a sudden movement of the arm from its wandering."""

import math

import numpy as np

from trocar.formats.report import Report
from trocar.phantoms.vein.motion import STEP_S
from trocar.phantoms.vein.tissues import MODELS
from trocar.studies.runner import run_trials
from trocar.studies.vein import tallies
from trocar.studies.vein.curves import curves_plot
from trocar.studies.vein.following import Wandering, follow
from trocar.vision.vessels.scores import Curves

_PEAKS_MM_S, _DURATIONS_S, _SPEEDS_MM_S = (30.0, 300.0), (0.1, 0.25), (2.0, 10.0)
_NOTES = (
    f"The arm wanders at {_SPEEDS_MM_S[0]:g} to {_SPEEDS_MM_S[1]:g} mm/s RMS. A jerk starts at any moment, "
    f"takes {_DURATIONS_S[0]} to {_DURATIONS_S[1]} s from rest to rest, and peaks at {_PEAKS_MM_S[0]:g} to "
    f"{_PEAKS_MM_S[1]:g} mm/s, log-uniformly.",
    "A jerk is scored by the first two frames taken after it starts, against each two frames of wandering. "
    "Frames come every 60 ms, and the stop is commanded 60 ms after the frame that shows it was taken.",
)


def run(seed: int, jerks: int = 80, minutes: int = 10) -> Report:
    rng = np.random.default_rng(seed)
    runs = [
        Wandering(MODELS[3 * index % len(MODELS)], speed, 60)
        for index, speed in enumerate(np.linspace(*_SPEEDS_MM_S[::-1], minutes).tolist())
    ]
    for index in range(jerks):
        peak_mm_s, duration_s = math.exp(rng.uniform(*np.log(_PEAKS_MM_S))), rng.uniform(*_DURATIONS_S)
        jerk = 2 / math.pi * peak_mm_s * duration_s, duration_s
        runs.append(Wandering(MODELS[index % len(MODELS)], rng.uniform(*_SPEEDS_MM_S), 0, jerk=jerk))
    found = run_trials(follow, runs, seed)
    jerked = [each for each in found if each.after_jerk]
    sudden = [max(each.after_jerk[:2]) for each in jerked]
    calm = np.concatenate([np.maximum(each.suddenness[:-1:2], each.suddenness[1::2]) for each in found])
    curves = Curves.of_scores(np.r_[sudden, calm], np.arange(len(sudden) + len(calm)) < len(sudden))
    frames = [len(each.after_jerk) if each.stopped_by else math.inf for each in jerked]
    figures = {
        **tallies.ORDINARY,
        "jerks": len(jerked),
        "auc": curves.roc_area,
        "average_precision": curves.average_precision,
        **tallies.share("stopped_within_two_frames", [count <= 2 for count in frames]),
        "most_frames_to_stop": max(frames),
        "false_stops": sum(bool(each.stopped_by) and not each.after_jerk for each in found),
        "minutes_wandering": sum(len(each.errors) for each in found) * STEP_S / 60,
        "highest_calm_score": calm.max(),
    }
    plots = [curves_plot("Detecting a sudden movement within two frames", {"the guide": curves})]
    return Report("Sudden movement", "simulated", figures, notes=_NOTES, plots=plots)
