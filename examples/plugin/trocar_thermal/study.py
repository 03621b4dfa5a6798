"""`trocar study thermal`: how hot the tissue truly gets."""

from trocar.procedures import build_guide
from trocar.runtime import simulate
from trocar.studies import Report
from trocar_thermal.phantom import rehearsal


def run(seed: int) -> Report:
    phantom, calibration, settings, _ = rehearsal(seed)
    ticks = simulate(build_guide(calibration, settings), phantom, seconds=20)
    hottest_c = max(phantom.truth()["temperature_c"] for _ in ticks)
    return Report("Heating to 60 C", "simulated", {"hottest_c": hottest_c})
