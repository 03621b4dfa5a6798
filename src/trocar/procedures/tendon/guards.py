"""The conditions that stop a tendon-driven tool, kept apart from the code that moves it."""

import math

import numpy as np

from trocar.core.alarms import Alarm, Severity
from trocar.core.arrays import Floats
from trocar.procedures.tendon.adaptation import Verdict
from trocar.procedures.tendon.diagnosis import Diagnosis
from trocar.procedures.tendon.parameters import Parameters
from trocar.procedures.tendon.settings import Force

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
_UNMOVED_SHARE = 0.005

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
    "Change the path or steer back, then enable again",
)
_UNMOVED = Alarm(
    Severity.FAULT,
    "motors",
    "The motors' positions stay as they are, although they are told to move",
    "Check that the robot is powered and its encoders respond, then clear the fault",
)
_TRACKER = {
    Verdict.STUCK: "The tip stands still as the motors move: the tracker is stuck or the tool is jammed",
    Verdict.ERRATIC: "The tracked tip is somewhere that no change of the tool explains",
}


def range_alarms(parameters: Parameters, motors: Floats) -> list[Alarm]:
    for motor, position in zip(parameters.motors, motors.tolist(), strict=True):
        margin = _RANGE_MARGIN * max(motor.upper - motor.lower, 1.0)
        if not motor.lower - margin <= position <= motor.upper + margin:
            calibrated = f"{motor.lower:.3g} to {motor.upper:.3g}"
            cause = f"{motor.column} is at {position:.3g}, and was calibrated from {calibrated}"
            return [
                Alarm(
                    Severity.PAUSE, "range", cause, "Check its unit, move it back, or calibrate more widely"
                )
            ]
    return []


def force_alarms(limits: Force, wrench: Floats) -> list[Alarm]:
    force_n = float(np.linalg.norm(wrench[:3]))
    for severity, code, limit_n, remedy in (
        (Severity.FAULT, "force", limits.stop_n, "Free the tool, then clear the fault"),
        (Severity.WARNING, "force-warning", limits.warning_n, "Steer away from the contact"),
        (Severity.NOTICE, "contact", limits.contact_n, "Check that this is intended"),
    ):
        if force_n > limit_n:
            return [Alarm(severity, code, f"The force on the tip is above {limit_n:g} N", remedy)]
    return []


def tracker_alarms(verdict: Verdict) -> list[Alarm]:
    remedy = "Check the tracker, its marker and the tool, then enable again"
    return [Alarm(Severity.PAUSE, "tracker", _TRACKER[verdict], remedy)] if verdict in _TRACKER else []


def change_alarm(diagnosis: Diagnosis | None) -> Alarm:
    cause = "The tool is no longer as it was calibrated" + (f": {diagnosis}" if diagnosis else "")
    return Alarm(Severity.WARNING, "changed", cause, "Keep adaptation on, and inspect the tool soon")


class Encoders:
    """Still encoders are sound while the motors rest, so their freezing shows only against the commands."""

    def __init__(self, parameters: Parameters) -> None:
        self._least_step = [_UNMOVED_SHARE * (motor.upper - motor.lower) for motor in parameters.motors]
        self._measured, self._commanded, self._asked_s = b"", np.zeros(0), math.inf

    def check(self, now: float, measured: Floats, commanded: Floats | None) -> list[Alarm]:
        before, self._measured = self._measured, measured.tobytes()
        if commanded is None or before != self._measured or not self._commanded.size:
            self._commanded, self._asked_s = np.zeros(0) if commanded is None else commanded, math.inf
        elif (np.abs(commanded - self._commanded) > self._least_step).any():
            self._asked_s = min(self._asked_s, now)
        return [_UNMOVED] if now - self._asked_s > UNMOVED_AFTER_S else []


class Progress:
    """Watches one spell of motion for a target that the model cannot reach, or that the real tip does not."""

    def __init__(self, tolerance_mm: float) -> None:
        self._tolerance_mm = tolerance_mm
        self._least_miss_mm, self._closer_s = math.inf, math.inf
        self._astray_s = math.inf

    def check_reach(self, now: float, miss_mm: float) -> list[Alarm]:
        if miss_mm <= self._tolerance_mm:
            self._least_miss_mm, self._closer_s = math.inf, math.inf
        elif miss_mm < 0.9 * self._least_miss_mm:
            self._least_miss_mm, self._closer_s = miss_mm, now
        return [_UNREACHABLE] if math.isnan(miss_mm) or now - self._closer_s > UNREACHABLE_AFTER_S else []

    def check_error(self, now: float, error_mm: float, adapting: bool) -> list[Alarm]:
        limit_mm = self._tolerance_mm * (1 if adapting else GROSS_TOLERANCES)
        self._astray_s = min(self._astray_s, now) if error_mm > limit_mm else math.inf
        cause = f"The tip is more than {limit_mm:.2g} mm from its target"
        if now - self._astray_s > ERROR_FAULT_AFTER_S:
            cause += ", and adaptation cannot remove that" if adapting else ""
            return [
                Alarm(Severity.FAULT, "tracking", cause, "Inspect or replace the tool, then clear the fault")
            ]
        if error_mm > self._tolerance_mm and not adapting:
            cause = f"The tip is more than {self._tolerance_mm:.2g} mm from its target"
            return [Alarm(Severity.WARNING, "astray", cause, "Switch adaptation on, or calibrate again")]
        return []
