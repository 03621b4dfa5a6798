"""The live depth gauge, and the permission to fire that follows from it."""

from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np

from trocar.core.alarms import Alarm, Lingering
from trocar.core.calibration import Calibration
from trocar.core.errors import InputError, unknown_name
from trocar.core.estimate import Estimate
from trocar.core.guide import Action, Decision, Inputs, Reading
from trocar.core.ports import OFF, ON
from trocar.core.states import State
from trocar.procedures.laser import actions, alarms, ports
from trocar.procedures.laser.depth_model import DepthModel
from trocar.procedures.laser.dose import energy_density_j_mm2, irradiance_w_mm2
from trocar.procedures.laser.footprint import Footprint, Grid, footprint, straight
from trocar.procedures.laser.meter import BeamMeter, BeamTime
from trocar.procedures.laser.permission import judge
from trocar.procedures.laser.settings import Settings
from trocar.procedures.laser.site import NoEstimateError, Site
from trocar.procedures.laser.specimen import Specimen

__all__ = ["LaserGuide", "Settings", "build"]

_POWER_DEADBAND = 0.005
_OLDEST_MEASUREMENT_S = 2.0
_PAST_TARGET = 1.1
SWITCH_ACTIONS = ("new_site", "new_specimen")
_ACTIONS = (*actions.LIVE_SETTINGS, "setting", "path", "measured", *SWITCH_ACTIONS)


def build(calibration: Calibration, settings: Settings) -> "LaserGuide":
    return LaserGuide(DepthModel.from_calibration(calibration), settings)


class LaserGuide:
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
        self._model, self._settings = model, settings
        self._meter = BeamMeter(
            interlocked=settings.interlocked,
            latency_s=settings.latency_s,
            max_latency_s=settings.max_latency_s,
            silence_s=settings.footswitch_silence_s,
        )
        self._grid = Grid.for_beam(settings.field_mm, settings.beam_radius_mm)
        self._chosen = model.complete(settings.setting)
        self._reported_w: float | None = None
        self._permit = self._uncertain = self._disagrees = False
        self._refusal, self._refused = Lingering(), ""
        self._history: deque[tuple[float, float]] = deque(maxlen=round(_OLDEST_MEASUREMENT_S / self.tick_s))
        self._sites = self._specimens = 1
        self._specimen = Specimen(model)
        self._height_mm = settings.field_height_mm or settings.field_mm
        self._aimed_s = -np.inf
        """When the beam and the probe have surely reached the present path and site."""
        beam = BeamTime(0.0, 0.0, 0.0)
        try:
            path = footprint(straight(self._chosen.length_mm or 0.0), self._grid)
        except ValueError as error:
            raise InputError(str(error), "Raise it", place="settings.field_mm") from None
        self._site = Site(model, self._grid, self._specimen, path, self._chosen, beam)
        self._meter.set_pulses(0.0, self._chosen.pulses)
        self._site.read(beam)  # Compiles the kernels.
        self._refresh()

    def step(self, now: float, inputs: Inputs) -> Decision:
        meter = self._meter
        for sample in inputs.new.get("footswitch", ()):
            meter.pedal(sample.time_s, bool(sample.value[0]))
        beam = meter.read(now)
        self._history.append((now, beam.likely_s))
        if "power" in inputs.new:
            self._follow_power(now, float(inputs.new["power"][-1].value[0]), beam)
        if "video" in inputs.new:
            self._follow_video(*inputs.new["video"][-1].value.shape[:2])
        for sample in inputs.new.get("depth", ())[-1:]:
            if sample.time_s > self._aimed_s:
                with suppress(NoEstimateError):  # A probe may report all the time.
                    self._measure(sample.time_s, float(sample.value[0]))
        for action in inputs.actions:
            self._act(now, action, beam)

        site = self._site
        depth, profile_mm = site.read(beam)
        silent = meter.silent(now)
        if silent:
            self._uncertain |= self._permit or not self._settings.interlocked
            depth = Estimate(
                None, depth.low95, depth.high95, reason=depth.reason or "the footswitch is silent"
            )
        firing = meter.down and (self._permit or not self._settings.interlocked)
        raised, allowed = self._judge(now, inputs, beam, firing)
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

    def _judge(self, now: float, inputs: Inputs, beam: BeamTime, firing: bool) -> tuple[list[Alarm], bool]:
        raised, allowed = judge(now, self._settings, self._limits_s, self._meter, beam, firing)
        blocking = self._blocking
        if self._reported_w is not None and "power" not in inputs.latest:
            blocking = [*blocking, alarms.POWER_LOST]
        raised = [*blocking, *raised, *self._refusal.at(now)]
        if self._short_of_target and not self._meter.down and beam.likely_s < self._limits_s.target_s:
            raised.append(self._short_of_target)
        if self._uncertain:
            raised.append(alarms.UNCERTAIN)
        if self._disagrees:
            raised.append(alarms.DISAGREES)
        return raised, allowed and not blocking and inputs.state is State.ENABLED

    def _follow_video(self, rows: int, columns: int) -> None:
        height_mm = self._settings.field_height_mm or self._settings.field_mm * rows / columns
        if height_mm != self._height_mm:
            self._height_mm = height_mm
            self._refresh()

    def _in_view(self, path: Footprint) -> bool:
        return bool(np.abs(path.vertices_mm[:, 1]).max() <= self._height_mm / 2)

    def _follow_power(self, now: float, power_w: float, beam: BeamTime) -> None:
        if self._reported_w is None or abs(power_w - self._reported_w) > _POWER_DEADBAND * self._reported_w:
            self._reported_w = max(power_w, 1e-9)
            self._change(now, self._site.path, beam)

    def _measure(self, time_s: float, depth_mm: float) -> None:
        times_s, beam_s = np.array(self._history).T
        if time_s >= times_s[0]:
            place, sd_mm = self._settings.measurement_at, self._settings.measurement_sd_mm
            self._disagrees = not self._site.measure(
                place, np.interp(time_s, times_s, beam_s), depth_mm, sd_mm
            )
            self._refresh()

    def _act(self, now: float, action: Action, beam: BeamTime) -> None:
        try:
            self._apply(now, action.name, action.value, beam)
            if action.name == self._refused:
                self._refusal.clear()
        except (ValueError, TypeError, OverflowError) as error:
            reason = error.cause if isinstance(error, InputError) else str(error)
            self._refusal.show(now, alarms.refused(action.name, reason))
            self._refused = action.name
        self._refresh()

    def _apply(self, now: float, name: str, value: Any, beam: BeamTime) -> None:
        if name not in _ACTIONS:
            raise unknown_name("action", name, _ACTIONS)
        if name in actions.LIVE_SETTINGS:
            self._settings = actions.changed_settings(self._settings, name, value)
        elif name == "measured":
            self._measure(now, actions.depth_mm(value))
        elif name == "setting":
            self._chosen = actions.changed_setting(self._chosen, value)
            self._change(now, self._site.path, beam)
        elif self._meter.down or self._meter.silent(now):
            raise ValueError("the footswitch must be up")
        else:
            if name == "path":
                self._redraw(now, value, beam)
            else:
                actions.check_no_value(value)
                self._move_on(name == "new_specimen", beam)
            self._aimed_s = now + self._settings.max_latency_s

    def _move_on(self, to_new_specimen: bool, beam: BeamTime) -> None:
        site = self._site
        site.leave_path()
        if to_new_specimen:
            self._specimen = Specimen(self._model)
            self._specimens += 1
        self._site = Site(self._model, self._grid, self._specimen, site.path, site.setting, beam)
        self._sites += 1
        self._uncertain = self._disagrees = False

    def _redraw(self, now: float, vertices_mm: Any, beam: BeamTime) -> None:
        if not self._settings.steered:
            raise ValueError("this rig does not steer the beam")
        path = footprint(vertices_mm, self._grid)
        if not self._in_view(path):
            raise ValueError(f"the path leaves the field, which is {self._height_mm:.3g} mm high")
        if reason := self._model.coverage.objection_to("length_mm", path.length_mm):
            raise ValueError(reason)
        self._chosen = self._chosen.model_copy(update={"length_mm": path.length_mm})
        self._change(now, path, beam)

    def _change(self, now: float, path: Footprint, beam: BeamTime) -> None:
        setting = self._chosen.model_copy(update={"power_w": self._reported_w or self._chosen.power_w})
        if setting != self._site.setting or path is not self._site.path:
            self._meter.set_pulses(now, setting.pulses)
            self._site.change(path, setting, beam)
            self._refresh()

    def _refresh(self) -> None:
        """Work out what changes only on an action or a measurement, so that ticks need not."""
        settings, site, chosen = self._settings, self._site, self._chosen
        self._limits_s = site.limits_s(settings.target_mm, settings.threshold_mm)
        self._density_per_j = energy_density_j_mm2(1.0, settings.beam_radius_mm, site.path.length_mm)
        self._steady: dict[str, Reading] = {
            "target_mm": settings.target_mm,
            "threshold_mm": settings.threshold_mm,
            "auto_stop": settings.auto_stop,
            "site": float(self._sites),
            "specimen": float(self._specimens),
            "measured_cuts": float(site.measured_cuts),
            "measured_mm": site.measured_mm,
            "specimen_rate": site.rate,
            "field_height_mm": self._height_mm,
            "path_mm": site.path.vertices_mm,
            "earlier_mm": site.earlier_mm,
            **site.setting.stated(),
            "pulse_s": site.setting.pulses[0],
        }
        if site.setting.power_w:
            self._steady["irradiance_w_mm2"] = irradiance_w_mm2(site.setting.power_w, settings.beam_radius_mm)
        self._blocking = [alarms.uncalibrated(site.objection)] if site.objection else []
        if not self._in_view(site.path):
            self._blocking.append(alarms.OUT_OF_VIEW)
        reach_mm = site.depth_after(self._limits_s.threshold_s - settings.max_latency_s - self.tick_s)
        self._short_of_target = alarms.out_of_reach(reach_mm) if reach_mm < settings.target_mm else None
        self._withholding = {
            "permit": OFF,
            "path": site.path.vertices_mm.ravel(),
            "setting": np.array([chosen.power_w or 0.0, chosen.scan_time_ms or 0.0, *chosen.pulses]),
            "site": np.array([float(self._sites)]),
            "specimen": np.array([float(self._specimens)]),
        }
        self._permitting = self._withholding | {"permit": ON}
