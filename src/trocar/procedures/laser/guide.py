"""The live depth gauge, and the permission to fire that follows from it."""

from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np

from trocar.core.alarms import Alarm, Lingering
from trocar.core.calibration import Calibration
from trocar.core.errors import InputError
from trocar.core.estimate import Estimate
from trocar.core.guide import Action, Decision, Inputs, Reading
from trocar.core.ports import OFF, ON
from trocar.core.states import State
from trocar.core.validation import entered
from trocar.models.ablation import BeamMeter, BeamTime, DepthModel, Footprint
from trocar.models.ablation.dose import Setting, irradiance_w_mm2
from trocar.models.ablation.footprint import raster
from trocar.models.ablation.site import NoEstimateError
from trocar.procedures.laser import alarms, ports
from trocar.procedures.laser.field import Field
from trocar.procedures.laser.interface import INTERFACE
from trocar.procedures.laser.permission import check_limits
from trocar.procedures.laser.settings import Settings

__all__ = ["LaserGuide", "Settings", "build"]

_POWER_DEADBAND = 0.005
_OLDEST_MEASUREMENT_S = 2.0
_PAST_TARGET = 1.1
_UNSTATED_S = 0.1
"""A laser takes a setting when it changes. So a power that its knob has left is withdrawn, and sent anew."""
_LIVE_SETTINGS = {"target": "target_mm", "threshold": "threshold_mm", "auto_stop": "auto_stop"}


def build(calibration: Calibration, settings: Settings) -> "LaserGuide":
    return LaserGuide(DepthModel.from_calibration(calibration), settings)


class LaserGuide:
    interface = INTERFACE

    def __init__(self, model: DepthModel, settings: Settings) -> None:
        if "laser" in model.coverage.labels and settings.setting.laser is None:
            cause = (
                f"this calibration holds only for the laser {' or '.join(model.coverage.labels['laser'])!r}"
            )
            raise InputError(
                cause, "If that is yours, name it; if not, calibrate", place="settings.setting.laser"
            )
        self.tick_s = settings.tick_s
        self.inputs, self.outputs = ports.inputs(settings), ports.outputs(settings)
        self._settings = settings
        self._meter = BeamMeter(
            interlocked=settings.interlocked,
            latency_s=settings.latency_s,
            max_latency_s=settings.max_latency_s,
            silence_s=settings.footswitch_silence_s,
        )
        self._chosen = model.complete(settings.setting)
        self._reported_w: float | None = None
        self._permit = self._uncertain = False
        self._refusal, self._refused = Lingering(), ""
        self._history: deque[tuple[float, float]] = deque(maxlen=round(_OLDEST_MEASUREMENT_S / self.tick_s))
        self._restate_s: float | None = None
        self._field = Field(model, settings, self._chosen)
        self._meter.set_pulses(0.0, self._chosen.pulses)
        self._refresh()

    def step(self, now: float, inputs: Inputs) -> Decision:
        meter = self._meter
        for sample in inputs.new.get("footswitch", ()):
            meter.pedal(sample.time_s, bool(sample.value[0]))
        beam = meter.read(now)
        self._history.append((now, beam.likely_s))
        if "power" in inputs.new:
            self._follow_power(now, float(inputs.new["power"][-1].value[0]), beam)
        restated = self._restate_s is not None and now >= self._restate_s
        if restated:
            self._restate_s = None
        if self._field.follow(now, inputs, beam) or restated:
            self._refresh()
        for sample in inputs.new.get("depth", ())[-1:]:
            if sample.time_s > self._field.aimed_s:
                with suppress(NoEstimateError):  # A probe may report all the time.
                    self._measure(sample.time_s, float(sample.value[0]))
        for action in inputs.actions:
            self._act(now, action, beam)

        site = self._field.site
        depth, profile_mm = site.read(beam)
        if depth.reason:
            depth = depth._replace(reason=alarms.in_words(depth.reason))
        silent = meter.silent(now)
        if silent:
            self._uncertain |= self._permit or not self._settings.interlocked
            depth = Estimate(
                None, depth.low95, depth.high95, reason=depth.reason or "the footswitch is silent"
            )
        firing = meter.down and (self._permit or not self._settings.interlocked)
        raised, allowed = self._check(now, inputs, beam, firing)
        if depth.high95 is None and alarms.THRESHOLD in raised:
            raised.insert(0, alarms.UNKNOWN_DEPTH)
        past_target = (depth.value or depth.low95 or 0.0) > _PAST_TARGET * self._settings.target_mm
        if past_target:
            raised.append(alarms.PAST_TARGET)
        # Permission is given only to a raised foot, so nothing but a new press ever starts the beam.
        self._permit = allowed and (self._permit or not meter.down)
        if allowed and not self._permit:
            raised.append(alarms.HELD)
        meter.permit(now, self._permit)

        readings = {
            **self._steady,
            "depth_mm": depth,
            "profile_mm": profile_mm,
            "firing": firing,
            "at_target": alarms.TARGET in raised,
            "past_target": bool(past_target),
            "uncertain": self._uncertain,
            "near_threshold": alarms.THRESHOLD in raised or alarms.NEAR_THRESHOLD in raised,
            "beam_on_s": beam.likely_s - site.began.likely_s,
        }
        if site.setting.power_w:
            readings["energy_j"] = energy_j = site.energy_j(beam)
            readings["energy_density_j_mm2"] = energy_j * self._density_per_j
        return Decision(
            readings, self._permitting if self._permit else self._withholding, raised, self._withholding
        )

    def _check(self, now: float, inputs: Inputs, beam: BeamTime, firing: bool) -> tuple[list[Alarm], bool]:
        raised, allowed = check_limits(now, self._settings, self._limits_s, self._meter, beam, firing)
        blocking = self._blocking
        if self._reported_w is not None and "power" not in inputs.latest:
            blocking = [*blocking, alarms.POWER_LOST]
        if self._field.follows_motion and "tissue" not in inputs.latest:
            blocking = [*blocking, alarms.TISSUE_LOST]
        raised = [*blocking, *raised, *self._refusal.at(now), *self._uncovered]
        if self._short_of_target and not self._meter.down and beam.likely_s < self._limits_s.target_s:
            raised.append(self._short_of_target)
        if self._uncertain:
            raised.append(alarms.UNCERTAIN)
        if self._field.disagrees:
            raised.append(alarms.DISAGREES)
        return raised, allowed and not blocking and inputs.state is State.ENABLED

    def _follow_power(self, now: float, power_w: float, beam: BeamTime) -> None:
        if self._reported_w is None or abs(power_w - self._reported_w) > _POWER_DEADBAND * self._reported_w:
            self._reported_w = max(power_w, 1e-9)
            self._change(now, beam)

    def _measure(self, time_s: float, depth_mm: float) -> None:
        times_s, beam_s = np.array(self._history).T
        if time_s >= times_s[0]:
            place, sd_mm = self._settings.measurement_at, self._settings.measurement_sd_mm
            self._field.disagrees = not self._field.site.measure(
                place, np.interp(time_s, times_s, beam_s), depth_mm, sd_mm
            )
            self._refresh()

    def _act(self, now: float, action: Action, beam: BeamTime) -> None:
        try:
            self._apply(now, action.name, action.value, beam)
            if action.name == self._refused:
                self._refusal.clear()
        except (InputError, NoEstimateError) as error:
            reason, remedy = str(error), "Measure again while cutting, or just after"
            if isinstance(error, InputError):
                reason, remedy = error.cause, error.remedy
            self._refusal.show(now, alarms.refused(reason, remedy))
            self._refused = action.name
        self._refresh()

    def _apply(self, now: float, name: str, value: Any, beam: BeamTime) -> None:
        if name in _LIVE_SETTINGS:
            self._settings = entered(Settings, dict(self._settings) | {_LIVE_SETTINGS[name]: value})
        elif name == "measured":
            self._measure(now, value)
        elif name == "setting":
            if "pulse_s" in value:  # As in a table of cuts, it tells the mode.
                value = {"mode": "rp" if entered(Setting, value).pulse_s else "cw"} | value
            before_w, self._chosen = self._chosen.power_w, entered(Setting, self._chosen.stated() | value)
            if "power_w" in value and before_w == self._chosen.power_w != self._reported_w:
                self._restate_s = now + _UNSTATED_S
            self._change(now, beam)
        elif self._meter.down or self._meter.silent(now):
            raise InputError("the footswitch must be up", "Release it, and try again")
        else:
            if name in ("path", "area"):
                vertices_mm = raster(value, self._settings.beam_radius_mm) if name == "area" else value
                path, is_line = self._field.drawn(vertices_mm, beam, is_area=name == "area")
                if is_line:
                    self._chosen = self._chosen.model_copy(update={"length_mm": path.length_mm})
                self._change(now, beam, path)
            else:
                self._field.move_on(name == "new_specimen", beam)
                self._uncertain = False
            self._field.aimed_s = now + self._settings.max_latency_s

    def _change(self, now: float, beam: BeamTime, path: Footprint | None = None) -> None:
        setting = self._chosen.model_copy(update={"power_w": self._reported_w or self._chosen.power_w})
        self._meter.set_pulses(now, setting.pulses)
        self._field.change(setting, beam, path)
        self._refresh()

    def _refresh(self) -> None:
        """Work out what changes only on an action or a measurement, so that ticks need not."""
        settings, field, site, chosen = self._settings, self._field, self._field.site, self._chosen
        self._limits_s = limits = site.limits_s(settings.target_mm, settings.threshold_mm)
        reach_mm = site.depth_after(
            min(limits.threshold_s, limits.range_s) - settings.max_latency_s - self.tick_s
        )
        self._short_of_target = None
        if reach_mm < settings.target_mm:
            self._short_of_target = alarms.out_of_reach(
                reach_mm, by_threshold=limits.threshold_s <= limits.range_s
            )
        self._density_per_j = 1 / site.path.swept_mm2(settings.beam_radius_mm)
        self._steady: dict[str, Reading] = {
            "target_mm": settings.target_mm,
            "threshold_mm": settings.threshold_mm,
            "auto_stop": settings.auto_stop,
            "reach_mm": reach_mm if self._short_of_target else None,
            **field.readings(),
        }
        if site.setting.power_w:
            self._steady["irradiance_w_mm2"] = irradiance_w_mm2(site.setting.power_w, settings.beam_radius_mm)
        self._blocking = field.blocking()
        self._uncovered = [alarms.uncovered(str(said))] if (said := self._steady.get("uncovered")) else []
        power_w = chosen.power_w if self._restate_s is None else None
        self._withholding = {
            "permit": OFF,
            "path": field.path_mm.ravel(),
            "setting": np.array([power_w or 0.0, site.scan_time_ms or 0.0, *chosen.pulses]),
            "site": np.array([float(field.sites)]),
            "specimen": np.array([float(field.specimens)]),
        }
        self._permitting = self._withholding | {"permit": ON}
