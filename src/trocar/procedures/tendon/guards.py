"""The conditions that stop a tendon-driven tool, kept apart from the code that moves it."""

import math
from collections.abc import Sequence

from trocar.core.alarms import Alarm, Severity
from trocar.core.arrays import Floats
from trocar.core.wording import words_and_unit
from trocar.models.tendon.adaptation import Verdict
from trocar.models.tendon.diagnosis import Diagnosis
from trocar.procedures.tendon.settings import Force
from trocar.robot.guards import ForceLevel, ForceLimits, Persistence

UNREACHABLE_AFTER_S = 0.5
"""Several times what a motor needs to reach full speed."""
ERROR_FAULT_AFTER_S = 2.0
"""Several times what adaptation needs for a locked joint on the phantom."""
UNMOVED_AFTER_S = 0.4
"""Longer than a servo lags."""
GROSS_TOLERANCES = 10.0
"""An error this large is a fault even where nothing is adapting."""
# An encoder at the end of the calibrated range reads a little beyond it.
_RANGE_MARGIN = 0.02
UNMOVED_SHARE = 0.005
UNCALIBRATED = "its calibrated range", "calibrate more widely"

OUTSIDE_WORKSPACE = Alarm(
    Severity.PAUSE,
    "workspace",
    "The tip is outside the workspace, or the shaft is off its remote centre",
    "Move the tool back with the robot's own controls, or correct the settings",
)
_UNREACHABLE = Alarm(
    Severity.PAUSE,
    "unreachable",
    "The target is out of reach",
    "Switch Teleoperate on to steer back, or change the path in the rig file. Then enable again",
)
UNMOVED = Alarm(
    Severity.FAULT,
    "motors",
    "The motors are told to move, and their encoders show no motion",
    "Check that the robot is powered and its encoders respond, then clear the fault",
)
OUTLIERS = Alarm(
    Severity.NOTICE,
    "outliers",
    "The tracker gives occasional wild positions, which are ignored",
    "Check that its marker is clean and in view, with no metal or reflection near",
)
_FORCE = {
    ForceLevel.CONTACT: (Severity.NOTICE, "contact", "Check that the tip should be touching something"),
    ForceLevel.WARNING: (Severity.WARNING, "force-warning", "Steer away from the contact"),
    ForceLevel.STOP: (
        Severity.FAULT,
        "force",
        "Take away what the tool is pressing on, then clear the fault",
    ),
}
_TRACKER = {
    Verdict.STUCK: "The tip stands still as the motors move: the tracker is stuck or the tool is jammed",
    Verdict.ERRATIC: "The tracker shows the tip in places where the tool cannot be",
}


def range_alarms(
    ranges: Sequence[tuple[str, float, float]], motors: Floats, called: str, widening: str
) -> list[Alarm]:
    """`ranges` has each motor's column and its two ends."""
    for (column, lower, upper), position in zip(ranges, motors.tolist(), strict=True):
        margin = _RANGE_MARGIN * max(upper - lower, 1.0)
        if not lower - margin <= position <= upper + margin:
            name, unit = words_and_unit(column.removeprefix("cmd_"))
            cause = f"The motor '{name}' is at {position:.5g}, outside {called} of {lower:.4g} to {upper:.4g}"
            cause = f"{cause} {unit}".rstrip()
            remedy = f"Check its unit, move it there with the robot's own controls, or {widening}"
            return [Alarm(Severity.PAUSE, "range", cause, remedy)]
    return []


def force_alarms(force: Force, force_n: float) -> list[Alarm]:
    limits = ForceLimits(force.contact_n, force.warning_n, force.stop_n)
    if not (level := limits.level(force_n)):
        return []
    severity, code, remedy = _FORCE[level]
    return [Alarm(severity, code, f"The force on the tip is above {limits[level - 1]:g} N", remedy)]


def tracker_alarms(verdict: Verdict) -> list[Alarm]:
    remedy = "Check the tracker, its marker and the tool, then enable again"
    return [Alarm(Severity.PAUSE, "tracker", _TRACKER[verdict], remedy)] if verdict in _TRACKER else []


def change_alarm(diagnosis: Diagnosis | None) -> Alarm:
    cause = "The tool is no longer as it was calibrated" + (f": {diagnosis}" if diagnosis else "")
    return Alarm(Severity.WARNING, "changed", cause, "Keep adaptation on, and inspect the tool soon")


class Progress:
    """Watches one spell of motion for a target that the model cannot reach, or that the real tip does not."""

    def __init__(self, tolerance_mm: float) -> None:
        self._tolerance_mm = tolerance_mm
        self._least_miss_mm, self._closer_s = math.inf, math.inf
        self._astray = Persistence(ERROR_FAULT_AFTER_S)

    def check_reach(self, now: float, miss_mm: float) -> list[Alarm]:
        if miss_mm <= self._tolerance_mm:
            self._least_miss_mm, self._closer_s = math.inf, math.inf
        elif miss_mm < 0.9 * self._least_miss_mm:
            self._least_miss_mm, self._closer_s = miss_mm, now
        return [_UNREACHABLE] if math.isnan(miss_mm) or now - self._closer_s > UNREACHABLE_AFTER_S else []

    def check_error(self, now: float, error_mm: float, adapting: bool) -> list[Alarm]:
        limit_mm = self._tolerance_mm * (1 if adapting else GROSS_TOLERANCES)
        if self._astray.exceeded(now, error_mm > limit_mm):
            cause = f"The tip is more than {limit_mm:.2g} mm from its target"
            cause += ", and adaptation cannot remove that" if adapting else ""
            remedy = "Inspect or replace the tool, then clear the fault"
            return [Alarm(Severity.FAULT, "tracking", cause, remedy)]
        if error_mm > self._tolerance_mm:
            cause = f"The tip is more than {self._tolerance_mm:.2g} mm from its target"
            remedy = (
                "Wait for adaptation, or pause" if adapting else "Switch Adaptation on, or calibrate again"
            )
            return [Alarm(Severity.WARNING, "astray", cause, remedy)]
        return []
