"""The live behaviour: where the target is, how to aim at it, and when to insert."""

import math

import numpy as np

from trocar.core.alarms import Alarm, Severity
from trocar.core.calibration import Calibration
from trocar.core.errors import InputError
from trocar.core.estimate import Estimate
from trocar.core.guide import Decision, Inputs, Reading
from trocar.core.ports import OFF, ON, Input, Output
from trocar.core.samples import Kind, Sample
from trocar.core.states import State
from trocar.models.respiration.parameters import FROZEN_S, Parameters
from trocar.models.respiration.tracker import Tracker
from trocar.procedures.breathing.interface import INTERFACE
from trocar.procedures.breathing.needle import needle_path, no_path
from trocar.procedures.breathing.perception import TargetPerception
from trocar.procedures.breathing.settings import Settings
from trocar.procedures.breathing.sight import PORTS, Sight
from trocar.procedures.breathing.tracked_needle import PORT, TrackedNeedle
from trocar.procedures.breathing.verification import FAR_FIX, Verification

__all__ = ["BreathingGuide", "Settings", "build"]

_MIN_AGE_S, _AGE_INTERVALS = 0.15, 3

_WINDOW_SHARE = 0.25  # The gate opens only within this share of a breath from its end.
_REOPEN_SHARE = 0.85  # It opens inside its limits and closes at them, so that it does not flicker.
_AT_REST_SHARE = 0.1
_FRESH_FIX_S = 2.0
_FAR_CLICK = FAR_FIX._replace(remedy="Click the target again. If it has truly moved so far, start a new run")


def build(calibration: Calibration, settings: Settings) -> "BreathingGuide":
    parameters = calibration.parameters_as(Parameters)
    if len(parameters.target_columns) != 3:
        cause = f"the calibration's target has {len(parameters.target_columns)} column(s)"
        raise InputError(cause, "Fit it to x, y and z for live use")
    warm = Tracker(parameters)
    warm.fix(0.0, np.zeros(3))
    warm.update(0.0, np.eye(len(parameters.sensor.columns))[0])
    return BreathingGuide(parameters, settings)


class BreathingGuide:
    interface = INTERFACE

    def __init__(self, parameters: Parameters, settings: Settings) -> None:
        sensor = parameters.sensor
        self.tick_s = settings.tick_s
        self.inputs = (
            Input(
                name="surrogate",
                kind=sensor.kind.port_kind,
                size=len(sensor.columns),
                max_age_s=max(_MIN_AGE_S, _AGE_INTERVALS * sensor.interval_s),
                min_rate_hz=0.5 / sensor.interval_s,
                frozen_after_s=FROZEN_S,
                label="breathing sensor",
            ),
            Input(
                name="fix",
                kind=Kind.POINT,
                frame="Tracker",
                required=False,
                frozen_after_s=0.0,
                label="source of fixes",
            ),
            *(PORTS if settings.probe_calibration else ()),
            *([PORT] if settings.needle_calibration else ()),
        )
        self.outputs = (
            Output(name="target", kind=Kind.POINT, frame="Tracker", required=False),
            Output(name="gate", kind=Kind.SWITCH, required=False, safe=OFF),
        )
        self._settings = settings
        self._pattern = parameters.pattern
        self._tracker = Tracker(parameters)
        self._cycle = self._tracker.margins.cycle
        self._fixes = Verification(parameters.pattern, settings.tolerance_mm)
        self._newest: tuple[float, list[float], float] = -math.inf, [], math.inf
        """The last usable sample's time, with its estimate and radius."""
        self._extreme_mm: list[float] | None = None
        self._aim_mm: list[float] | None = None
        self._entry_mm = settings.entry_mm
        self._open = False
        probe, needle = settings.probe_calibration, settings.needle_calibration
        self._sight = Sight(parameters, settings, probe, self._tracker) if probe else None
        self._needle = TrackedNeedle(settings, needle) if needle else None

    def perception(self) -> TargetPerception:
        return TargetPerception()

    def step(self, now: float, inputs: Inputs) -> Decision:
        sight, needle = self._sight, self._needle
        if sight:
            sight.take(inputs)
        for action in inputs.actions:
            if action.name == "entry":
                self._entry_mm = action.value
            elif action.name == "follow" and sight:
                sight.follow(now, action.value)
        if needle:
            needle.take(inputs)
        decision = self._locate(now, inputs)
        if not (sight or needle):
            return decision
        readings = {**decision.readings, **(sight.readings(now) if sight else {})}
        return decision._replace(readings=readings | (needle.readings(readings) if needle else {}))

    def _locate(self, now: float, inputs: Inputs) -> Decision:
        for sample in inputs.new.get("fix", ()):
            self._tracker.fix(sample.time_s, sample.value)
        for sample in inputs.new.get("surrogate", ()):
            self._take_surrogate(now, sample)

        alarms = [*self._cycle.alarms, self._fixes.alarm] if self._fixes.alarm else self._cycle.alarms
        if self._sight and self._fixes.alarm is FAR_FIX:
            alarms[-1] = _FAR_CLICK
        if dispute := self._sight and self._sight.alarm:
            alarms = [*alarms, dispute]
        sample_s, target_mm, radius_mm = self._newest
        if "surrogate" not in inputs.latest:
            return self._without_target("The surrogate is not arriving", alarms)
        if now - sample_s > self.inputs[0].max_age_s:
            return self._without_target("The surrogate's samples are unusable, or too few so far", alarms)
        if alarms and alarms[0].severity >= Severity.PAUSE:
            return self._without_target(alarms[0].cause, alarms)
        if doubt := self._fixes.alarm or dispute:
            return self._without_target(doubt.cause, alarms)
        axes = zip(target_mm, self._pattern.centre_mm, self._pattern.axis, strict=True)
        along_mm = sum((value - centre) * axis for value, centre, axis in axes)
        position_mm = np.array(target_mm)
        if objection := self._fixes.objection:  # The breath can be watched, but no bound holds yet.
            unbounded = {
                "target_mm": Estimate(position_mm, reason=objection),
                "excursion_mm": Estimate(along_mm, reason=objection),
            }
            return Decision({**self._without_target(objection, alarms).readings, **unbounded}, alarms=alarms)

        reason = alarms[0].cause if alarms else self._reason_to_wait(sample_s, target_mm, radius_mm)
        if not reason and inputs.state is not State.ENABLED:
            reason = "Guidance is not enabled"
        self._open = not reason
        entry_mm, phase = self._entry_mm, self._cycle.phase
        readings: dict[str, Reading] = {
            "target_mm": Estimate.within(position_mm, radius_mm),
            "excursion_mm": Estimate.between(along_mm, along_mm - radius_mm, along_mm + radius_mm),
            "phase": phase,
            "breathing": "unknown" if phase is None else "exhaling" if phase < 0.5 else "inhaling",
            "breaths_per_min": None if phase is None else 60 / self._cycle.period_s,
            **(needle_path(entry_mm, target_mm, radius_mm) if entry_mm else no_path("No entry point is set")),
            **self._gate_readings(reason or "The target is at the aim"),
        }
        return Decision(readings, {"target": position_mm, "gate": ON if self._open else OFF}, alarms)

    def _take_surrogate(self, now: float, sample: Sample) -> None:
        estimate = self._tracker.update(sample.time_s, sample.value)
        for fix in self._tracker.residuals:
            self._fixes.check(fix, self._newest[2])
        if sight := self._sight:
            sight.update(sample, estimate)
        if estimate.radius95 is None:
            return
        target_mm = np.asarray(estimate.value).tolist()
        radius_mm = sight.widened(estimate.radius95) if sight else estimate.radius95
        self._newest = sample.time_s, target_mm, radius_mm

        cycle, at_inhale = self._cycle, self._settings.gate_at == "inhale"
        before = cycle.peaks if at_inhale else cycle.rests
        cycle.read(sample.time_s, self._tracker.features)
        if (cycle.peaks if at_inhale else cycle.rests) > before:
            self._aim_mm = self._extreme_mm
        elif cycle.at_extreme and cycle.inhaling == at_inhale:
            self._extreme_mm = target_mm
        at_rest_mm = _AT_REST_SHARE * self._pattern.breath_mm
        if sight and self._aim_mm and not cycle.alarms and math.dist(target_mm, self._aim_mm) < at_rest_mm:
            sight.start_from_outline(now)

    def _reason_to_wait(self, sample_s: float, target_mm: list[float], radius_mm: float) -> str:
        if sample_s - self._fixes.checked_s > self._settings.max_fix_age_s:
            return f"The last fix is over {self._settings.max_fix_age_s:g} s old: take a fix"
        if self._sight:
            radius_mm = max(radius_mm, self._sight.unwatched_mm(sample_s))
        spare_mm = self._settings.tolerance_mm - radius_mm
        if spare_mm <= 0 and sample_s - self._fixes.checked_s < _FRESH_FIX_S:
            return "The target is too uncertain even with a fix: check the sensor, or calibrate again"
        if spare_mm <= 0:
            return "The target is too uncertain: take a fix"
        # A sensor counts as frozen only after seconds, in which the target could have gone anywhere.
        repeated_s = sample_s - self._tracker.margins.changed_s
        if repeated_s * self._pattern.fastest[0] * self._pattern.mm_per_unit > spare_mm:
            return "The surrogate's reading has stopped changing"
        if self._aim_mm is None:
            return "Watching the first breath"
        if self._needle and (reason := self._needle.objection(self._aim_mm, radius_mm)):
            return reason
        limit_mm = min(spare_mm, _WINDOW_SHARE * self._pattern.breath_mm) * (
            1.0 if self._open else _REOPEN_SHARE
        )
        leaving = self._cycle.inhaling != (self._settings.gate_at == "inhale")
        if leaving or math.dist(target_mm, self._aim_mm) > limit_mm:
            return f"Waiting for the end of {self._settings.gate_at.removesuffix('e')}ation"
        return self._needle.objection(target_mm, radius_mm) if self._needle else ""

    def _without_target(self, reason: str, alarms: list[Alarm]) -> Decision:
        self._open = False
        readings: dict[str, Reading] = {
            "target_mm": Estimate.withheld(reason),
            "excursion_mm": Estimate.withheld(reason),
            "phase": None,
            "breathing": "unknown",
            "breaths_per_min": None,
            **no_path(reason),
            **self._gate_readings(reason),
        }
        return Decision(readings, alarms=alarms)

    def _gate_readings(self, reason: str) -> dict[str, Reading]:
        return {
            "gate": self._open,
            "gate_reason": reason,
            "entry_mm": None if self._entry_mm is None else np.array(self._entry_mm),
            "aim_mm": None if self._aim_mm is None or self._fixes.objection else np.array(self._aim_mm),
            "tolerance_mm": self._settings.tolerance_mm,
        }
