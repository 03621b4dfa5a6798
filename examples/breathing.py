"""Calibrate on a minute of a simulated needle-hub IMU, then follow the lesion from the IMU alone."""

import numpy as np

from trocar.phantoms.breathing import Bench, Setup
from trocar.procedures import breathing

bench = Bench(Setup(style="irregular"), seed=1)
first = bench.advance(seconds=60)
calibration = breathing.fit(
    (first.time_s, first.quaternion), (first.time_s, first.tracker_mm), kind="quaternion"
)
print(f"Held-out error: {calibration.held_out['rmse_mm']:.2f} mm RMS (simulated)")

later = bench.advance(seconds=10)
print(calibration.predict((later.time_s, later.quaternion)).tail(3))

tracker = breathing.Tracker(calibration)
for row, (time_s, quaternion) in enumerate(zip(later.time_s, later.quaternion, strict=True)):
    target = tracker.update(time_s, quaternion)
    if row % 100 == 99 and target.value is not None:
        error_mm = np.linalg.norm(target.value - later.true_mm[row])
        print(f"{time_s:.0f} s: {target.value.round(1)} +/- {target.radius95:.1f} mm, off by {error_mm:.1f}")
