"""`trocar study vein-insertion`: insertion angle, speed and needle gauge, on the hardest tissue models."""

from trocar.formats.report import Report
from trocar.phantoms.vein.bench import Setup
from trocar.procedures.vein.settings import Settings
from trocar.studies.runner import run_trials
from trocar.studies.vein import tallies
from trocar.studies.vein.trials import ACCESS_ONLY, Patient, compare

_SWEEPS = {"angle_deg": (15.0, 40.0), "speed_mm_s": (2.0, 15.0), "needle_mm": (0.41, 0.82)}
_GAUGES = {0.41: 27, 0.51: 25, 0.82: 21}
_NOTE = (
    "One setting is changed at a time, on the same patients from the hardest quarter; easier ones succeed "
    "whatever is set. How force and tenting grow with speed, gauge and a shallow angle is the phantom's "
    "assumption, so this shows how the guide copes, and is no advice on needles."
)


def run(seed: int, repeats: int = 5) -> Report:
    usual = Settings()
    changes = [{}, *({name: value} for name, values in _SWEEPS.items() for value in values)]
    patients = [
        [Patient(Setup(tissue, ACCESS_ONLY | change | _pump(change)), retry=False) for change in changes]
        for tissue in tallies.HARDEST * repeats
    ]
    rows = []
    for change, results in zip(changes, zip(*run_trials(compare, patients, seed), strict=True), strict=True):
        used = usual.model_copy(update=change)
        named = {"angle_deg": used.angle_deg, "speed_mm_s": used.speed_mm_s, "gauge": _GAUGES[used.needle_mm]}
        rows.append(named | tallies.first_sticks(results))
    lines = {f"{row['angle_deg']:g}°\n{row['speed_mm_s']:g} mm/s\n{row['gauge']}G": row for row in rows}
    plot = tallies.success_plot("The default first, with 95% intervals", "", {"trocar": lines})
    figures = tallies.ORDINARY | {
        "trials_each": len(patients),
        "default_success": rows[0]["first_stick_success"],
    }
    return Report(
        "Insertion settings", "simulated", figures, {"sweep": rows}, [_NOTE, tallies.METHOD], [plot]
    )


def _pump(change: dict[str, float]) -> dict[str, float]:
    """A finer needle passes less blood."""
    return {"pump_ul_s": 90.0} if change.get("needle_mm", 1) < 0.5 else {}
