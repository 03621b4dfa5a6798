"""`trocar study vein-arteries`: cannulations with an artery beside the vein."""

from trocar.formats.report import Report
from trocar.phantoms.vein.bench import Setup
from trocar.phantoms.vein.tissues import MODELS
from trocar.studies.runner import run_trials
from trocar.studies.vein import tallies
from trocar.studies.vein.trials import ACCESS_ONLY, Patient, Result, cannulate

_NOTE = (
    "The sixteen tissue models take turns. Each trunk vein has an artery of 1.5 to 3.5 mm running beside "
    "it, from level with it to 60 degrees below, with 0.4 to 2 mm between the lumens. Near-infrared shows "
    "a shallow artery just as it does a vein. Poor images are a 6.5 MHz probe with heavy clutter and a "
    "dim, blurred and glossy camera, all worse than in training."
)


def run(seed: int, trials: int = 300, poor_trials: int = 32) -> Report:
    setups = [
        Setup(MODELS[index % len(MODELS)], ACCESS_ONLY, True, "ordinary" if index < trials else "poor")
        for index in range(trials + poor_trials)
    ]
    found = run_trials(cannulate, [Patient(setup, retry=False) for setup in setups], seed)
    results, poor = found[:trials], found[trials:]
    figures = tallies.ORDINARY | _tally(results)
    rows = {
        number + 1: {"model": number + 1, **tallies.first_sticks(results[number :: len(MODELS)])}
        for number in range(min(trials, len(MODELS)))
    }
    tables = {"models": list(rows.values()), "first_stick_failures": tallies.endings(results)}
    tables |= {"poor_images": [_tally(poor)], "poor_images_failures": tallies.endings(poor)}
    plot = tallies.success_plot("From easy to hard, with 95% intervals", "tissue model", {"trocar": rows})
    return Report(
        "Cannulation beside an artery", "simulated", figures, tables, [_NOTE, tallies.METHOD], [plot]
    )


def _tally(results: list[Result]) -> tallies.Row:
    return {
        **tallies.first_sticks(results),
        "arterial_punctures": sum(each.arterial_punctures for each in results),
        **tallies.share("arterial_share", [each.arterial_punctures > 0 for each in results]),
        "least_artery_gap_mm": min(each.artery_gap_mm for each in results),
        "declined": sum(not each.attempts for each in results),
    }
