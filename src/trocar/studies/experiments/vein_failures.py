"""`trocar study vein-failures`: how well the guide knows that an attempt has failed."""

from collections import Counter

import numpy as np

from trocar.formats.report import Report
from trocar.phantoms.vein.bench import Setup
from trocar.phantoms.vein.tissues import MODELS
from trocar.studies.runner import run_trials
from trocar.studies.vein import tallies
from trocar.studies.vein.curves import curves_plot
from trocar.studies.vein.trials import ACCESS_ONLY, Patient, cannulate
from trocar.vision.vessels.scores import Curves

_CASES = {
    "as usual": Patient(Setup(MODELS[0])),
    "vein rolls freely": Patient(Setup(MODELS[0]), fault="roll"),
    "vein collapses": Patient(Setup(MODELS[0]), fault="collapse"),
    "needle is blocked": Patient(Setup(MODELS[0]), fault="clot"),
    "no imaging": Patient(Setup(MODELS[0]), "no imaging"),
}
_NOTES = (
    "The guide seldom fails by itself, so each tissue model also meets three faults as the needle reaches "
    "the skin, and a robot without imaging, whose misses are of every kind.",
    "An attempt has truly failed unless the bevel lies open in a vein with its back wall whole. The score "
    "is the guide's at its verdict, before any draw: the drop in force, flashback and the flow under "
    "gentle suction. The phantom's flow sensor is good, which makes this easy; the drop in force alone is "
    "shown beside it.",
)


def run(seed: int, repeats: int = 2) -> Report:
    cases = [(name, tissue) for name in _CASES for tissue in MODELS * repeats]
    patients = [
        _CASES[name]._replace(setup=Setup(tissue, ACCESS_ONLY), retry=False) for name, tissue in cases
    ]
    found = run_trials(cannulate, patients, seed)
    made = [(name, result) for (name, _), result in zip(cases, found, strict=True) if result.attempts]
    access, believed, score, drop_n = np.array([result.attempts[0] for _, result in made], float).T
    failed = access == 0
    curves = {"the guide": Curves.of_scores(-score, failed), "force alone": Curves.of_scores(-drop_n, failed)}
    figures = {
        **tallies.ORDINARY,
        "attempts": len(made),
        "failed": int(failed.sum()),
        "auc": curves["the guide"].roc_area,
        "average_precision": curves["the guide"].average_precision,
        "force_alone_auc": curves["force alone"].roc_area,
        **tallies.share("failures_recognised", (believed[failed] == 0).tolist()),
        **tallies.share("successes_recognised", (believed[~failed] == 1).tolist()),
    }
    rows = [
        {"case": name, **Counter(result.first_ending for case, result in made if case == name)}
        for name in _CASES
    ]
    plots = [curves_plot("Recognising a failed attempt", curves)]
    return Report("Failed attempts", "simulated", figures, {"verdicts": rows}, _NOTES, plots)
