"""The live scan: it measures, checks, steers the set-point, and commands the arm."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from trocar.core.alarms import Alarm, Lingering
from trocar.core.arrays import Floats
from trocar.core.calibration import Calibration
from trocar.core.errors import InputError
from trocar.core.estimate import Estimate
from trocar.core.guide import Action, Decision, Inputs, Reading
from trocar.core.ports import Input
from trocar.core.samples import Kind, Sample
from trocar.core.states import State
from trocar.geometry.surface.planning import Plan
from trocar.procedures.scan import alarms
from trocar.procedures.scan.clearance import LinkGuard, patch_obstacles
from trocar.procedures.scan.display import Display
from trocar.procedures.scan.guards import MOST_BIAS_N, Guards, posture_trouble, top_pace
from trocar.procedures.scan.interface import INTERFACE
from trocar.procedures.scan.landmarks import Finding
from trocar.procedures.scan.pilot import Phase, Pilot
from trocar.procedures.scan.revising import Revision
from trocar.procedures.scan.settings import Settings
from trocar.procedures.scan.site import Site, plan_sweep
from trocar.procedures.scan.steering import HAND_DEAD_SHARE
from trocar.robot.contact.arms import PoseArm, ServoArm, TorqueArm, steady_input
from trocar.robot.contact.gauge import UNTARED_N, Gauge
from trocar.robot.contact.impedance import RESERVE_J, ImpedanceSettings
from trocar.robot.contact.task import D, Task
from trocar.robot.contact.unloading import BlindLift

__all__ = ["ScanGuide", "Settings", "build"]

TICK_S = 0.002
MOST_POINTS = 300
_WORST_START_RAD = math.radians(60)
_NOTICE_S = 3.0
_MOVED = {Finding.SHIFTED: alarms.SHIFTED, Finding.MISPLACED: alarms.MISPLACED}


class ScanGuide:
    interface = INTERFACE
    tick_s = TICK_S

    def __init__(self, site: Site, settings: Settings) -> None:
        self._site, self._revision = site, Revision(settings)
        self._first = surface = site.surface()
        surface.require_leaf(settings.hover_mm, "hover_mm")
        surface.require_leaf(settings.leaf_mm or 0.0, "leaf_mm")
        plan = plan_sweep(site, surface, settings)
        self._arm = driven_arm(site, settings)
        self._task = Task(surface, plan.heading_rad)
        self._blind: BlindLift | None = None
        self._begin(settings, plan)
        self._links = LinkGuard(patch_obstacles(site, settings, surface), settings.link_radius_mm)
        self._shift_mm: Floats = np.zeros(3)
        """How far the surface has been moved after the tissue."""
        self._notice, self._refusal = Lingering(_NOTICE_S), Lingering()
        self.inputs = [
            self._arm.input,
            *self._arm.watched,
            steady_input("wrench", Kind.WRENCH, 100, frozen_after_s=0.05),
            Input(name="image", kind=Kind.IMAGE, max_age_s=1.0, required=False),
            Input(name="points", kind=Kind.SIGNAL, required=False),
        ]
        self.outputs = [replace(self._arm.output, barred=settings.output_hazard)]

    def _begin(self, settings: Settings, plan: Plan) -> None:
        """Make anew all that rests on the force or the plan."""
        self._settings, self.plan = settings, plan
        self._gauge = Gauge(
            self._site.probe.mass_kg,
            settings.max_drift_n_s,
            TICK_S,
            force_n=settings.force_n,
            contact_n=settings.contact_n,
            has_weight=settings.wrench_has_weight,
        )
        self._pilot = Pilot(settings, plan, self._task, self._gauge, TICK_S)
        self._guards = Guards(settings, TICK_S)
        self._display = Display(self._site, self._task.surface, plan, settings, TICK_S)

    def _obey(self, now: float, action: Action, enabled: bool) -> None:
        if action.name == "mode":
            self._pilot.choose(action.value)
        elif action.name != "section":
            try:
                revision = self._revision.after(
                    action, is_held=not enabled and self._pilot.phase is Phase.IDLE
                )
                if revision != self._revision:
                    settings = revision.settings.model_copy(update={"mode": self._pilot.mode})
                    self._begin(settings, plan_sweep(self._site, self._first, settings))
                self._revision = revision
                self._refusal.clear()
            except InputError as error:
                self._refusal.show(now, alarms.not_changed(error.cause, error.remedy))
        elif self._display.preview:
            self._display.preview.depth_mm = action.value
        else:
            self._refusal.show(now, alarms.NO_VOLUME)

    def step(self, now: float, inputs: Inputs) -> Decision:
        plan, enabled = self.plan, inputs.state is State.ENABLED
        for action in inputs.actions:
            self._obey(now, action, enabled)
        pilot, arm = self._pilot, self._arm
        state, wrench = inputs.latest.get(arm.input.name), inputs.latest.get("wrench")
        arm.read(state)
        arm.watch(inputs.latest.get("joints"))
        if state is not None and "joints" in inputs.latest:
            self._links.watch(arm.outline_mm)
        if self._blind:
            state = None  # Until the lift is over, even if the encoders come back.
        placed = state is not None and self._task.measure(
            arm.probe_to_base, pilot.presser.tissue_motion.risen_mm
        )
        if felt := state is not None and wrench is not None:
            self._gauge.update(np.asarray(wrench.value), arm.probe_to_base, arm.tip_mm_s)
            if pilot.is_free or pilot.phase is Phase.IDLE:
                self._gauge.measure_noise()
        elif not self._blind:
            self._gauge.interrupt()
        if "points" in inputs.new and not (placed and self._rescan(inputs.new["points"][-1])):
            self._notice.show(now, alarms.POINTS_IGNORED)

        found = self._check(placed, felt, now - state.time_s) if state is not None else []
        if finding := self._locate_tissue() if placed and felt and not found else None:
            pilot.react_to(finding)
        if finding in _MOVED:
            found.append(_MOVED[finding])
            self._display.clear()
        if not placed:
            self._distrust_pose()
        elif found or not (enabled and felt):
            pilot.lift()
        elif pilot.phase is Phase.IDLE:
            arm.start()
            pilot.start()
        if self._blind and not self._goes_on_blind(self._blind, wrench):
            pilot.let_go()
        command = None if pilot.phase is Phase.IDLE else self._drive(now)
        if pilot.phase is Phase.IDLE:
            self._blind = None
        if pilot.phase is Phase.LIFT and not enabled:
            found.append(alarms.LIFTING)
        if felt and self._gauge.axial_n > self._guards.force.warning:
            found.append(alarms.NEAR_FORCE)
        if pilot.is_barred:
            found.append(alarms.KEPT_OUT)
        if pilot.steering.router.is_blocked:
            found.append(alarms.NO_WAY)
        if pilot.landmarks.is_in_doubt and pilot.mode != "sweep":
            found.append(alarms.MAY_HAVE_SHIFTED)
        found += (*self._notice.at(now), *self._refusal.at(now))
        commands = {arm.output.name: command}
        readings = self._readings(inputs, state, placed, felt)
        if finding or self.plan is not plan:
            readings["tissue"] = (finding or Finding.REPLANNED).value
        return Decision(readings, commands, found, commands if pilot.phase is Phase.LIFT else {})

    def _distrust_pose(self) -> None:
        """Holding against a patient who breathes does harm. But without a pose, a torque would be a guess."""
        pilot = self._pilot
        if self._arm.commanded is None or pilot.phase is Phase.IDLE:
            pilot.let_go()
        elif not self._blind:
            d_mm = pilot.set_point.coordinates.item(D)
            self._blind = BlindLift(self._task, self._gauge, self._settings.stop_n, d_mm)
            pilot.lift()

    def _goes_on_blind(self, lift: BlindLift, wrench: Sample | None) -> bool:
        commanded, risen_mm = self._arm.commanded, self._pilot.presser.tissue_motion.risen_mm
        if wrench is None or commanded is None:
            return False
        return lift.is_borne_out(np.asarray(wrench.value), commanded, risen_mm)

    def _locate_tissue(self) -> Finding | None:
        pilot, place = self._pilot, complex(*self._task.coordinates[:D].tolist())
        if pilot.phase in (Phase.HOVER, Phase.ZERO):
            pilot.landmarks.lifted(briefly=pilot.phase is Phase.ZERO)
        elif pilot.at_work and pilot.regulating:
            return pilot.landmarks.press(place, pilot.presser.height_mm())
        elif pilot.is_feeling:
            return pilot.landmarks.descend(place, pilot.presser.height_mm(), self._gauge.axial_n)
        return None

    def _check(self, placed: bool, felt: bool, age_s: float) -> list[Alarm]:
        """Why the probe must lift, or may not start. An arm that cannot be trusted is let go."""
        pilot, arm, gauge, guards = self._pilot, self._arm, self._gauge, self._guards
        if not arm.is_as_described:
            pilot.let_go()
            return [alarms.OTHER_ARM]
        found = [posture_trouble(arm.dexterity_m, arm.margin_rad), self._links.trouble()]
        if pilot.phase in (Phase.IDLE, Phase.HOVER):
            found.append(guards.unfit(gauge, pilot.lag.lag_s if pilot.phase is Phase.HOVER else 0.0))
        if not placed or (pilot.phase is Phase.IDLE and not self._may_start()):
            found.append(alarms.OFF_PATCH)
        elif pilot.phase is not Phase.IDLE:
            guards.tick()
            errors = pilot.set_point.coordinates - self._task.coordinates
            if guards.strays(errors, pilot.set_point.speed_mm_s, arm.has_moved, pilot.yielding, pilot.lag):
                found.append(alarms.TRACKING if arm.commanded is None else alarms.UNLOADING)
                self._distrust_pose()
            untrusted = [
                alarms.LATE if guards.lags(age_s) else None,
                alarms.ENERGY if arm.tank_j < 0.9 * RESERVE_J else None,
                posture_trouble(arm.dexterity_m, arm.margin_rad, 0.5),
                self._links.trouble(0.5),
            ]
            if any(untrusted):
                found += untrusted
                pilot.let_go()
        if felt and placed and pilot.phase not in (Phase.IDLE, Phase.LIFT):
            height_mm = pilot.presser.height_mm()
            found.append(guards.limits(gauge, pilot.lag.lag_s, -height_mm))
            if pilot.regulating:
                found.append(guards.contact(gauge, pilot.presser.stiffness.n_mm, height_mm))
            else:
                guards.lifted()
            if pilot.phase is Phase.APPROACH and pilot.landmarks.is_missing(height_mm):
                found.append(alarms.TOO_DEEP)
            found.append(guards.zero(gauge.axial_n, pilot.is_feeling))
            if is_checking := pilot.phase is Phase.ZERO:
                found.append(guards.zero_check(pilot.zero_check))
            is_free = pilot.zero_check.is_free if is_checking else pilot.is_free
            # A hand that leads the probe pushes across its axis. Less than that is drift, and would lead too.
            is_light = is_checking and pilot.zero_check.lateral_n < HAND_DEAD_SHARE * self._settings.force_n
            if is_free and not gauge.tare(MOST_BIAS_N, axial_only=pilot.mode == "hands-on" and not is_light):
                found.append(alarms.BIASED)
        return [alarm for alarm in found if alarm]

    def _may_start(self) -> bool:
        u, v, d, *turn = self._task.coordinates.tolist()
        surface = self._task.surface
        over = surface.surroundings[surface.cell_of((u, v))] and d <= surface.leaves_mm[1]
        return bool(over) and math.hypot(*turn) < _WORST_START_RAD

    def _drive(self, now: float) -> Floats:
        pilot = self._pilot
        pilot.steering.top_pace = top_pace(self._arm.dexterity_m)
        wanted, risen_mm = pilot.lead(pilot.advance(now))
        return self._arm.command(self._task, wanted, risen_mm, pilot.presser.press_n)

    def _rescan(self, sample: Sample) -> bool:
        """Move the surface onto new points of the tissue, if the probe is clear of it and they make sense."""
        numbers, pilot, task = np.asarray(sample.value), self._pilot, self._task
        if not (pilot.is_free or pilot.phase is Phase.IDLE) or numbers.size % 3:
            return False
        points_mm = numbers.reshape(-1, 3)
        try:
            surface = task.surface.refitted(points_mm[:: max(1, math.ceil(len(points_mm) / MOST_POINTS))])
            surface.require_leaf(max(self._settings.hover_mm, self._settings.leaf_mm or 0.0))
        except InputError:
            return False
        trial = Task(surface, self.plan.heading_rad)
        if not trial.measure(self._arm.probe_to_base, pilot.presser.tissue_motion.risen_mm):
            return False
        pilot.landmarks.refit(task.surface, surface)
        task.surface, task.coordinates = surface, trial.coordinates
        self._display.show_surface(surface)
        if pilot.is_free:
            pilot.start()
        return True

    def _readings(self, inputs: Inputs, state: Sample | None, placed: bool, felt: bool) -> dict[str, Reading]:
        pilot, gauge, settings = self._pilot, self._gauge, self._settings
        readings: dict[str, Any] = {
            "phase": pilot.shown_phase.value,
            "mode": pilot.mode,
            "progress": pilot.progress,
            "max_force_n": self._revision.max_force_n,
            "drawn_keep_outs": len(self._revision.keep_outs),
            "force_n": Estimate.withheld("the force sensor or the arm is not heard"),
            "stiffness_n_mm": Estimate.withheld("it is learned while the probe presses"),
        }
        if felt:
            force_n, bound_n = gauge.axial_n, gauge.bound_n
            if pilot.phase is Phase.IDLE:  # A sensor that is further off is refused before the next descent.
                bound_n = min(bound_n, UNTARED_N)
            bound_n += 2 * abs(gauge.behind_n)  # The reading is about as old again as the filter makes it.
            readings["force_n"] = Estimate.between(force_n, force_n - bound_n, force_n + bound_n)
        if pilot.regulating and pilot.phase is not Phase.LOAD:
            value, factor = pilot.presser.stiffness.n_mm, math.exp(2 * pilot.presser.stiffness.log_sd)
            readings["stiffness_n_mm"] = Estimate.between(value, value / factor, value * factor)
        if placed and state is not None:
            readings["uvd_mm"] = self._task.coordinates[:3].copy()
            readings["risen_mm"] = pilot.presser.tissue_motion.risen_mm
            if pilot.phase is not Phase.IDLE:
                readings["set_uvd_mm"] = pilot.set_point.coordinates[:3].copy()
            if felt and pilot.at_work and gauge.axial_n > settings.force_n / 2:
                shift_mm = pilot.presser.tissue_motion.risen_mm * self._task.up + self._shift_mm
                self._display.touch(
                    state.time_s, self._task.coordinates[:D], self._arm.probe_to_base, shift_mm
                )
        frames = inputs.new.get("image")
        return readings | self._display.readings(self._arm if state else None, frames[-1] if frames else None)


def driven_arm(site: Site, settings: Settings) -> PoseArm:
    arm, probe_to_flange = site.loaded_arm(), site.probe.to_flange
    if settings.output == "pose":
        return PoseArm(arm, probe_to_flange)
    if settings.output == "servo":
        return ServoArm(arm, probe_to_flange, TICK_S)
    impedance = ImpedanceSettings(settings.bandwidth_rad_s, settings.power_w, settings.feedforward)
    return TorqueArm(arm, probe_to_flange, impedance, TICK_S, weightless=settings.gravity == "driver")


def build(calibration: Calibration, settings: Settings) -> ScanGuide:
    site = calibration.parameters_as(Site)
    _warm_up(ScanGuide(site, settings), site)
    return ScanGuide(site, settings)


def _warm_up(guide: ScanGuide, site: Site) -> None:
    """Run every kernel once, on a guide that is then thrown away."""
    arm, pilot, task = guide._arm, guide._pilot, guide._task
    arm.read(Sample("", 0.0, np.eye(4) if arm.input.kind is Kind.POSE else np.ones(arm.input.size or 0)))
    arm.watch(Sample("", 0.0, np.ones(len(site.arm.hinges))))
    guide._links.watch(arm.outline_mm)
    start = guide.plan.at(0.0)
    pose = task.surface.pose(start.real, start.imag, 0.0, guide.plan.heading_rad)
    task.measure(pose, 0.0)
    guide._gauge.update(np.zeros(6), pose, arm.tip_mm_s)
    pilot.start()
    guide._drive(0.0)
    pilot.presser.stiffness.update(0.0, 0.0)
    for tick in range(40):
        pilot.presser.tissue_motion.update(tick * TICK_S, 0.0)
    guide._display.touch(0.0, np.zeros(2), pose, np.zeros(3))
    guide._display.readings(arm, Sample("image", guide._settings.image_lag_s, np.zeros((8, 8), np.uint8)))
