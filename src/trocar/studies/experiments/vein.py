"""`trocar study vein`: cannulations over the sixteen tissue models, and of a rat's tail."""

import numpy as np

from trocar.formats.report import Report
from trocar.phantoms.vein.bench import RAT, Setup
from trocar.phantoms.vein.tissues import MODELS
from trocar.studies.runner import run_trials
from trocar.studies.vein import tallies
from trocar.studies.vein.tallies import Row, attempts_per_access, first_sticks, share
from trocar.studies.vein.trials import Patient, Result, cannulate

_NOTES = (
    tallies.METHOD,
    "After a failed attempt the operator allows another, up to three. A draw or infusion succeeds if 95% "
    "of its 250 microlitres truly came from or went into the vein. The rat's tail is not in the headline "
    "figures.",
    "The publication's success rates are from a real robot on gel phantoms and rats, and are no comparison.",
)


def run(seed: int, repeats: int = 20) -> Report:
    setups = [*map(Setup, MODELS), RAT]
    found = run_trials(cannulate, [Patient(setup) for _ in range(repeats) for setup in setups], seed)
    *models, rat = (found[index :: len(setups)] for index in range(len(setups)))
    results = [result for model in models for result in model]
    hardest = [result for model in models[-len(tallies.HARDEST) :] for result in model]
    figures = {
        **tallies.ORDINARY,
        **first_sticks(results),
        **share("hardest_quarter_success", [each.first_stick for each in hardest]),
        "first_sticks_redirected": sum(
            each.first_stick and each.attempts[0].was_redirected for each in results
        ),
        "arterial_punctures": sum(each.arterial_punctures for each in results),
        "attempts_per_access": attempts_per_access(results),
        "asked_to_accept_another_site": sum(each.other_sites > 0 for each in results),
        **share("draw_success", [each.drew for each in results]),
        **share("infusion_success", [each.infused for each in results]),
        "median_time_to_access_s": np.nanmedian([each.access_s for each in results]),
        "false_motion_stops": sum(each.motion_stops for each in results),
        "minutes_watched": sum(each.watched_s for each in results) / 60,
    }
    names = [*range(1, len(MODELS) + 1), "rat"]
    rows = {
        name: _row(name, setup, each) for name, setup, each in zip(names, setups, [*models, rat], strict=True)
    }
    tables = {"models": list(rows.values()), "first_stick_failures": tallies.endings(results)}
    plot = tallies.success_plot("From easy to hard, with 95% intervals", "tissue model", {"trocar": rows})
    return Report("Autonomous cannulation", "simulated", figures, tables, _NOTES, [plot])


def _row(name: object, setup: Setup, results: list[Result]) -> Row:
    return {
        "model": name,
        "diameter_mm": setup.tissue.diameter_mm,
        "depth_mm": setup.tissue.depth_mm,
        **first_sticks(results),
        "attempts_per_access": attempts_per_access(results),
        "drew": sum(each.drew for each in results),
        "infused": sum(each.infused for each in results),
    }
