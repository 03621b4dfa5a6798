"""Calibrate a simulated tendon-driven tool, then follow a circle while its elbow locks."""

import numpy as np

from trocar.phantoms.tendon import TendonPhantom, record_calibration
from trocar.procedures import build_guide, tendon
from trocar.runtime import simulate

phantom = TendonPhantom(seed=0)
log = record_calibration(phantom)  # With your own robot: "log.csv", or a data frame
calibration = tendon.fit(log, tool="micro-iges-like").calibration
print(f"Held-out error: {calibration.held_out['mean_mm']:.2f} mm")

guide = build_guide(calibration, {"circle": {"centre_mm": [0, 0, 36], "radius_mm": 6}, "axes": "xy"})
errors_mm = []
for tick in simulate(guide, phantom, seconds=8):
    time_s, readings = tick.outcome.time_s, tick.outcome.readings
    if time_s >= 3:
        phantom.inject(time_s, "lock_elbow1")
    if readings.get("wanted_mm") is not None:
        errors_mm.append(np.linalg.norm((phantom.truth()["tip_mm"] - readings["wanted_mm"])[:2]))
    if len(errors_mm) == 100:
        print(f"{time_s:.0f} s: largest error {max(errors_mm):.2f} mm  {readings['diagnosis']}")
        errors_mm.clear()
