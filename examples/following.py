"""Two guides under one supervisor: a tendon-driven tool follows a breathing lesion, until a cough."""

from pathlib import Path

import numpy as np

from trocar.runtime import Rig, open_station, simulate

APPROACH_S, COUGH_S = 4, 16

rig = Rig.load(Path(__file__).with_suffix(".toml"))
liver_to_tool = rig.matrices()["LiverTrackerToToolTracker"]
station = open_station(rig)  # Calibrates each guide on its phantom.

errors_mm, coughed = [], False
for tick in simulate(station.supervisor.guide, station.devices, seconds=COUGH_S + 2):
    time_s, truth = tick.outcome.time_s, station.devices.truth()
    lesion_mm = (liver_to_tool @ [*truth["liver.target_mm"], 1])[:3]
    if APPROACH_S <= time_s < COUGH_S:
        errors_mm.append(np.linalg.norm(truth["tool.tip_mm"] - lesion_mm))
    if time_s >= COUGH_S and not coughed:
        station.devices.inject(time_s, "liver.cough")
        coughed = True
    if tick.outcome.state == "paused":
        break

rms_mm = np.sqrt(np.mean(np.square(errors_mm)))
print(f"Tip to lesion: {rms_mm:.2f} mm RMS, and at most {max(errors_mm):.2f} mm (simulated)")
print(f"{time_s - COUGH_S:.2f} s after the cough: {tick.outcome.state}. {tick.outcome.alarms[0].cause}")
