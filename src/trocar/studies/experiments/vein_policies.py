"""`trocar study vein-policies`: the same robot and patients, with less imaging."""

from typing import get_args

from trocar.formats.report import Report
from trocar.phantoms.vein.bench import Setup
from trocar.phantoms.vein.tissues import MODELS
from trocar.studies.runner import run_trials
from trocar.studies.vein import policies, tallies
from trocar.studies.vein.tallies import ORDINARY
from trocar.studies.vein.trials import ACCESS_ONLY, Patient, compare

_NOTES = (
    "These are simulated policies of one robot. They say nothing about how people would do.",
    "Without cameras the arm is held steady, and the vein is felt for with an error of "
    f"{policies.PALPATION_MM} mm plus {policies.PALPATION_PER_DEPTH:.0%} of its depth, and "
    f"{policies.PALPATION_DEG:g} degrees. Without ultrasound the needle goes on until the force drops or "
    "blood shows, to at most 8 mm deep.",
    tallies.METHOD,
)


def run(seed: int, repeats: int = 5) -> Report:
    tissues = [tissue for tissue in MODELS for _ in range(repeats)]
    arms = {
        policy: [Patient(Setup(tissue, ACCESS_ONLY), policy, retry=False) for tissue in tissues]
        for policy in get_args(policies.Policy)
    }
    found = run_trials(compare, list(zip(*arms.values(), strict=True)), seed)
    results = dict(zip(arms, zip(*found, strict=True), strict=True))
    quarter = len(tissues) // 4
    by_quarter = {
        name: {index + 1: tallies.first_sticks(each[index * quarter :][:quarter]) for index in range(4)}
        for name, each in results.items()
    }
    rows = [
        {
            "policy": name,
            **tallies.first_sticks(each),
            **tallies.share("hardest_quarter_success", [result.first_stick for result in each[-quarter:]]),
            "declined": sum(not result.attempts for result in each),
            "arterial_punctures": sum(result.arterial_punctures for result in each),
        }
        for name, each in results.items()
    ]
    figures = {
        **ORDINARY,
        "trials_each": len(tissues),
        "no_imaging_hardest_quarter_success": by_quarter["no imaging"][4]["first_stick_success"],
    }
    plot = tallies.success_plot(
        "With 95% intervals", "quarter of the tissue models, easy to hard", by_quarter
    )
    return Report("What each kind of imaging gives", "simulated", figures, {"policies": rows}, _NOTES, [plot])
