"""Find a simulated lesion with ultrasound, and remove it by laser while the organ breathes."""

from trocar.phantoms import rehearse
from trocar.procedures import build_guide
from trocar.runtime import simulate

phantom, calibration, settings, surgeon = rehearse("resection")  # The surgeon accepts the outline as it is.
guide = build_guide(calibration, {**settings, "last_scan": False})

stage = None
for tick in simulate(guide, phantom, seconds=400, script=surgeon):
    outcome = tick.outcome
    if outcome.readings["stage"] != stage:
        stage = outcome.readings["stage"]
        print(f"{outcome.time_s:5.1f} s  {stage}")
    if stage == "done" or outcome.state in ("paused", "fault"):
        break

print(f"Layers: {outcome.readings['layer']:.0f}.", *(alarm.cause for alarm in outcome.alarms))
print(f"By the guide's estimate, {outcome.readings['removed']:.0%} of the plan is removed (simulated).")
