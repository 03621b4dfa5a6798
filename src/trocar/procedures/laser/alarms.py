"""What the gauge tells the operator."""

from trocar.core.alarms import Alarm, Severity

THRESHOLD = Alarm(
    Severity.PAUSE,
    "threshold",
    "The cut may be as deep as the safety threshold",
    "Release the footswitch. Measure the depth, or move to a new site",
)
NEAR_THRESHOLD = Alarm(
    Severity.WARNING, "near-threshold", "The cut is nearing the safety threshold", "Release the footswitch"
)
RANGE = Alarm(
    Severity.PAUSE,
    "exposure-range",
    "The cut has had the longest exposure that the calibration covers",
    "Release the footswitch. To cut deeper, calibrate with longer cuts",
)
TARGET = Alarm(Severity.NOTICE, "target", "The cut has reached its target", "Release the footswitch")
PAST_TARGET = Alarm(
    Severity.WARNING,
    "past-target",
    "The cut is well past its target",
    "Cut no further here. Check the depth, then move to a new site",
)
OUT_OF_VIEW = Alarm(
    Severity.PAUSE,
    "path-out-of-view",
    "The path runs outside the video",
    "Draw it again, or correct field_mm in the rig file",
)
HELD = Alarm(
    Severity.NOTICE, "pedal-held", "The footswitch is already down", "Release it, then press to fire"
)
UNCERTAIN = Alarm(
    Severity.NOTICE,
    "dose-uncertain",
    "The footswitch was silent while the laser could fire, so the depth is uncertain",
    "Go by the upper bound",
)
POWER_LOST = Alarm(Severity.PAUSE, "power-lost", "The laser no longer reports its power", "Check its link")
DISAGREES = Alarm(
    Severity.WARNING,
    "measurement",
    "A measured depth is far from the estimate, and the deeper of the two is shown",
    "Check the probe and the tissue, then measure again",
)


def uncalibrated(reason: str) -> Alarm:
    cause = f"The setting is not calibrated: {reason}"
    return Alarm(Severity.PAUSE, "setting-range", cause, "Change the setting, or calibrate for it")


def out_of_reach(reach_mm: float) -> Alarm:
    cause = f"The safety threshold will end this cut at about {reach_mm:.2f} mm, short of its target"
    remedy = "Measure the depth on the way, or calibrate with more cuts, some of them short"
    return Alarm(Severity.NOTICE, "target-out-of-reach", cause, remedy)


def refused(action: str, reason: str) -> Alarm:
    return Alarm(Severity.WARNING, "refused", f"'{action}' was refused: {reason}", "Nothing has changed")
