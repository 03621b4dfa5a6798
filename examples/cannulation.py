"""Draw blood from a simulated forearm: a vein of 2.2 mm that rolls, with an artery beside it."""

from trocar.phantoms.vein import MODELS, Setup, set_up
from trocar.procedures import build_guide
from trocar.runtime import simulate

phantom, calibration, _ = set_up(Setup(MODELS[9], artery=True), seed=0)
step = None
for tick in simulate(build_guide(calibration, {"draw_ul": 100}), phantom, seconds=30):
    outcome = tick.outcome
    if outcome.readings["step"] != step:
        step = outcome.readings["step"]
        print(f"{outcome.time_s:5.2f} s  {step}")
    if step == "withdraw":
        break

truth = phantom.truth()
print(f"Truly drawn: {truth['drawn_ul']:.0f} ul. Infused: {truth['infused_ul']:.0f} ul.")
print(f"Needle sticks: {truth['sticks']:.0f}. Arteries punctured: {truth['arterial_punctures']:.0f}.")
