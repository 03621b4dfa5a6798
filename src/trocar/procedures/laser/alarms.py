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


def refused(action: str, reason: str) -> Alarm:
    return Alarm(Severity.NOTICE, "refused", f"'{action}' was refused: {reason}", "Nothing has changed")
