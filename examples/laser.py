"""Calibrate on simulated cuts, plan an incision, and cut it with one measurement and the automatic stop."""

import numpy as np

from trocar.phantoms.laser import LaserPhantom, trial_cut
from trocar.procedures import laser
from trocar.runtime import simulate

random = np.random.default_rng(0)
exposures_s = np.linspace(0.5, 5.0, 40)
depths_mm = [trial_cut(random, "chicken muscle", time_s, length_mm=4.6) for time_s in exposures_s]
model = laser.fit({"exposure_s": exposures_s, "depth_mm": depths_mm}, power_w=3, length_mm=4.6)
print(f"Held-out RMSE: {model.held_out['rmse_mm']:.3f} mm")
print(model.predict([1.0, 3.0, 8.0]))

plan = laser.plan_exposure(model, depth_mm=0.85)
print(
    f"0.85 mm takes {plan.exposure_s:.2f} s (95%: {plan.depth_mm.low95:.2f} to {plan.depth_mm.high95:.2f} mm)"
)
print(f"At 5 W: {model.estimate(3.0, power_w=5).reason}")

settings = laser.Settings(target_mm=0.85, threshold_mm=1.8, interlocked=True, auto_stop=True)
guide = laser.LaserGuide(model, settings)
phantom = LaserPhantom(seed=1, video=False)
phantom.operate(0.2, "footswitch", True)
measured = False
for tick in simulate(guide, phantom, seconds=5.0):
    depth = tick.outcome.readings["depth_mm"]
    if not measured and depth.value > 0.42:
        phantom.operate(tick.outcome.time_s, "oct", True)
        measured = True
print(f"Stopped at {depth.value:.3f} mm (95%: {depth.low95:.2f} to {depth.high95:.2f} mm)")
print(f"The true depth is {phantom.depth_mm:.3f} mm")
