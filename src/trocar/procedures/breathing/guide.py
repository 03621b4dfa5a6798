"""The live behaviour: where the target is, how to aim at it, and when to insert."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from trocar.core.alarms import Alarm, Severity
from trocar.core.calibration import Calibration
from trocar.core.errors import InputError
from trocar.core.estimate import Estimate
from trocar.core.guide import Decision, Inputs, Reading
from trocar.core.ports import OFF, ON, Input, Output
from trocar.core.samples import Kind, Sample
from trocar.core.states import State
from trocar.core.validation import Schema, validated
from trocar.procedures.breathing.needle import needle_path, no_path
from trocar.procedures.breathing.parameters import FROZEN_S, Parameters
from trocar.procedures.breathing.tracker import Tracker
from trocar.procedures.breathing.trust import Trust

_MIN_AGE_S, _AGE_INTERVALS = 0.15, 3
SWITCH_ACTIONS = ("entry",)  # With no value, it removes the entry point.

_WINDOW_SHARE = 0.25  # The gate opens only within this share of a breath from its end.
_REOPEN_SHARE = 0.85  # It opens inside its limits and closes at them, so that it does not flicker.

_Coordinate = Annotated[float, Field(strict=True, ge=-1e5, le=1e5)]


class Settings(Schema):
    entry_mm: tuple[_Coordinate, _Coordinate, _Coordinate] | None = None
    """Where the needle meets the skin, in the target's frame."""
    tolerance_mm: Annotated[float, Field(gt=0)] = 5.0
    """The gate opens only while the whole 95% sphere lies within this distance of the aim."""
    gate_at: Literal["exhale", "inhale"] = "exhale"
    max_fix_age_s: Annotated[float, Field(gt=0)] = 30.0
    """The gate closes this long after the last fix, since only a fix shows that the patient has moved."""
    tick_s: Annotated[float, Field(ge=0.001, le=0.1)] = 0.01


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
            ),
            Input(name="fix", kind=Kind.POINT, frame="Tracker", required=False, frozen_after_s=0.0),
        )
        self.outputs = (
            Output(name="target", kind=Kind.POINT, frame="Tracker", required=False),
            Output(name="gate", kind=Kind.SWITCH, required=False, safe=OFF),
        )
        self._settings = settings
        self._pattern = parameters.pattern
        self._tracker = Tracker(parameters)
        self._cycle = self._tracker.doubts.cycle
        self._trust = Trust(parameters.pattern, settings.tolerance_mm)
        self._newest: tuple[float, list[float], float] = -math.inf, [], math.inf
        """The last usable sample's time, with its estimate and radius."""
        self._extreme_mm: list[float] | None = None
        self._aim_mm: list[float] | None = None
        self._bad_entry: Alarm | None = None
        self._open = False

    def step(self, now: float, inputs: Inputs) -> Decision:
        for action in inputs.actions:
            if action.name == "entry":
                self._set_entry(action.value)
        for sample in inputs.new.get("fix", ()):
            self._tracker.fix(sample.time_s, sample.value)
        for sample in inputs.new.get("surrogate", ()):
            self._take_surrogate(sample)

        troubles = [*self._cycle.alarms, self._trust.alarm] if self._trust.alarm else self._cycle.alarms
        alarms = [*troubles, self._bad_entry] if self._bad_entry else troubles
        sample_s, target_mm, radius_mm = self._newest
        if "surrogate" not in inputs.latest:
            return self._without_target("The surrogate is not arriving", alarms)
        if now - sample_s > self.inputs[0].max_age_s:
            return self._without_target("The surrogate's samples are unusable, or too few so far", alarms)
        if troubles and troubles[0].severity >= Severity.PAUSE:
            return self._without_target(troubles[0].cause, alarms)
        if objection := self._trust.objection:
            return self._without_target(objection, alarms)

        reason = troubles[0].cause if troubles else self._reason_to_wait(sample_s, target_mm, radius_mm)
        if not reason and inputs.state is not State.ENABLED:
            reason = "Guidance is not enabled"
        self._open = not reason
        entry_mm, phase = self._settings.entry_mm, self._cycle.phase
        axes = zip(target_mm, self._pattern.centre_mm, self._pattern.axis, strict=True)
        along_mm = sum((value - centre) * axis for value, centre, axis in axes)
        position_mm = np.array(target_mm)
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

    def _set_entry(self, value: object) -> None:
        try:
            self._settings = validated(Settings, {**self._settings.model_dump(), "entry_mm": value})
            self._bad_entry = None
        except InputError:
            cause = f"The entry point was not changed, because {value!r:.60} is not x, y and z in millimetres"
            self._bad_entry = Alarm(Severity.WARNING, "entry", cause, "Set it again")

    def _take_surrogate(self, sample: Sample) -> None:
        estimate = self._tracker.update(sample.time_s, sample.value)
        for fix in self._tracker.checks:
            self._trust.weigh(fix, self._newest[2])
        if estimate.radius95 is None:
            return
        target_mm = np.asarray(estimate.value).tolist()
        self._newest = sample.time_s, target_mm, estimate.radius95

        cycle, at_inhale = self._cycle, self._settings.gate_at == "inhale"
        before = cycle.peaks if at_inhale else cycle.rests
        cycle.read(sample.time_s, self._tracker.features)
        if (cycle.peaks if at_inhale else cycle.rests) > before:
            self._aim_mm = self._extreme_mm
        elif cycle.at_extreme and cycle.inhaling == at_inhale:
            self._extreme_mm = target_mm

    def _reason_to_wait(self, sample_s: float, target_mm: list[float], radius_mm: float) -> str:
        if sample_s - self._trust.checked_s > self._settings.max_fix_age_s:
            return f"The last fix is over {self._settings.max_fix_age_s:g} s old: take a fix"
        spare_mm = self._settings.tolerance_mm - radius_mm
        if spare_mm <= 0:
            return "The target is too uncertain: take a fix"
        # A sensor counts as frozen only after seconds, in which the target could have gone anywhere.
        repeated_s = sample_s - self._tracker.doubts.changed_s
        if repeated_s * self._pattern.fastest[0] * self._pattern.mm_per_unit > spare_mm:
            return "The surrogate's reading has stopped changing"
        if self._aim_mm is None:
            return "Watching the first breath"
        breath_mm = (self._pattern.peak - self._pattern.rest) * self._pattern.mm_per_unit
        limit_mm = min(spare_mm, _WINDOW_SHARE * breath_mm) * (1.0 if self._open else _REOPEN_SHARE)
        leaving = self._cycle.inhaling != (self._settings.gate_at == "inhale")
        if leaving or math.dist(target_mm, self._aim_mm) > limit_mm:
            return f"Waiting for the end of {self._settings.gate_at.removesuffix('e')}ation"
        return ""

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
        entry_mm = self._settings.entry_mm
        return {
            "gate": self._open,
            "gate_reason": reason,
            "entry_mm": None if entry_mm is None else np.array(entry_mm),
            "entry_refusal": self._bad_entry and self._bad_entry.cause,
            "aim_mm": None if self._aim_mm is None or self._trust.objection else np.array(self._aim_mm),
            "tolerance_mm": self._settings.tolerance_mm,
        }
