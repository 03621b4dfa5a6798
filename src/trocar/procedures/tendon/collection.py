"""The guide of `trocar tendon collect`. With no model yet, its guards rest on the sensors alone."""

import math
from collections.abc import Mapping

import numpy as np

from trocar.core.alarms import Alarm, Severity
from trocar.core.arrays import Floats
from trocar.core.calibration import Calibration
from trocar.core.errors import InputError
from trocar.core.guide import Decision, Inputs, Reading
from trocar.core.samples import Sample
from trocar.core.states import State
from trocar.models.tendon import Verdict
from trocar.models.tendon.control_settings import EntryPort
from trocar.models.tendon.excitation import Plan
from trocar.procedures.tendon import guards
from trocar.procedures.tendon.interface import COLLECTION
from trocar.procedures.tendon.ports import FROZEN_S, ports
from trocar.procedures.tendon.settings import TOLERANCE_MM, Settings
from trocar.procedures.tendon.tip_watch import WINDOW_S, TipWatch
from trocar.procedures.tendon.tour import Tour
from trocar.robot import Chain, RemoteCentre
from trocar.robot.guards import FrozenEncoders, Persistence

PLAN = "plan"
"""The model of a calibration that holds only the motion from which one is to be fitted."""
_LOOK_AHEAD_S = 0.3
"""To see the tip's motion and to brake, besides the tracker's own delay."""
_CONFIRMED_S = 0.1
"""Longer than a few wild tips can mislead their median."""
_BEHIND_SHARE = 0.2
"""Of a motor's range: twice what a slow servo lags at full speed."""

_TOUCHING = Alarm(
    Severity.PAUSE,
    "touching",
    "The tip touches something, and a calibration needs it free",
    "Take that away, or narrow the ranges. Then enable again",
)
_TOO_FAST = Alarm(
    Severity.PAUSE,
    "speed",
    "The tracked tip moves faster than its limit",
    "Check that the tracker is fixed, and that the tool is the one that was named. Then enable again",
)
_BEHIND = Alarm(
    Severity.FAULT,
    "tracking",
    "A motor is far from where it is told to be",
    "Check that the tool is free and that the robot allows these ranges, then clear the fault",
)


def as_calibration(plan: Plan) -> Calibration:
    """What a rig takes, and a recording keeps, in place of a fitted model."""
    ranges = {name: [low, high] for name, low, high in zip(plan.names, plan.low, plan.high, strict=True)}
    return Calibration(
        procedure="tendon",
        model=PLAN,
        valid_range=ranges,
        held_out={},
        fitted_from=[],
        parameters=plan.model_dump(mode="json"),
    )


class CollectionGuide:
    interface = COLLECTION

    def __init__(self, plan: Plan, settings: Settings) -> None:
        if settings.remote_centre:
            _refuse_leaving(settings.remote_centre, plan)
        self.tick_s, self._settings = settings.tick_s, settings
        self.inputs, self.outputs = ports(settings, len(plan.names), require_goal=False)
        self._ends = list(zip(plan.names, plan.low, plan.high, strict=True))
        ranges = np.subtract(plan.high, plan.low)
        self._tolerance_mm = settings.tolerance_mm or TOLERANCE_MM
        self._tour, trial = Tour(plan, settings), Tour(plan, settings)
        trial.gate.start(np.array(plan.waypoints[1]))
        trial.advance(1.0, 1.0)  # The kernels are loaded now, and not on the first tick of motion.
        self._watch = TipWatch(ranges, self._tolerance_mm / 2, settings.max_tip_speed_mm_s)
        self._encoders = FrozenEncoders(guards.UNMOVED_SHARE * ranges, guards.UNMOVED_AFTER_S)
        self._most_behind = np.where(ranges > 0, _BEHIND_SHARE * ranges, np.inf)
        self._behind = Persistence(guards.UNMOVED_AFTER_S)
        self._outside, self._too_fast = Persistence(_CONFIRMED_S), Persistence(_CONFIRMED_S)
        self._least_clearance_mm, self._speed_share = 0.0, 1.0
        self._cut_short, self._running = 0, False

    def step(self, now: float, inputs: Inputs) -> Decision:
        tour, latest = self._tour, inputs.latest
        for tip in inputs.new.get("tip", ()):
            self._watch.add(tip)
        if "motors" not in latest:  # Where the tool is cannot be trusted, so there is no braking either.
            self._running = False
            tour.gate.start(tour.gate.positions)
            tour.brake()
            return Decision(self._readings(now, latest))
        motors, enabled = np.asarray(latest["motors"].value), inputs.state is State.ENABLED
        if enabled and not self._running and not tour.gate.moving:
            tour.gate.start(motors)
        self._running = enabled
        alarms = self._check_motors(now, motors) + self._check_force(latest.get("force"))
        if "tip" in latest:
            alarms += self._check_tip(now, motors, now - latest["tip"].time_s)
        self._running = enabled and not any(alarm.severity >= Severity.PAUSE for alarm in alarms)
        servo = tour.advance(self._watch.pace, self._speed_share) if self._running else tour.brake()
        # The supervisor sends only safe commands on the tick that an alarm is raised, so braking starts then.
        safe = None if self._running else servo
        return Decision(self._readings(now, latest), {"servo": servo}, alarms, {"servo": safe})

    def _check_motors(self, now: float, motors: Floats) -> list[Alarm]:
        alarms = guards.range_alarms(self._ends, motors, "its planned range", "plan another range")
        commanded = self._tour.gate.positions
        if self._encoders.check(now, motors, commanded if self._running else None):
            alarms.append(guards.UNMOVED)
        if self._behind.exceeded(now, self._running and any(abs(commanded - motors) > self._most_behind)):
            alarms.append(_BEHIND)
        return alarms

    def _check_force(self, wrench: Sample | None) -> list[Alarm]:
        if self._settings.force is None or wrench is None:
            return []
        if alarms := guards.force_alarms(self._settings.force, math.hypot(*np.asarray(wrench.value)[:3])):
            self._tour.give_up_move()
            alarms.append(_TOUCHING)
        return alarms

    def _check_tip(self, now: float, motors: Floats, age_s: float) -> list[Alarm]:
        tour, watch, alarms = self._tour, self._watch, []
        if self._running:
            watch.compare(motors)
        else:
            watch.start_afresh()
        if watch.is_stuck:
            alarms += guards.tracker_alarms(Verdict.STUCK)
        most_mm_s = self._settings.max_tip_speed_mm_s + self._tolerance_mm / WINDOW_S
        if self._too_fast.exceeded(now, math.hypot(*watch.velocity_mm_s) > most_mm_s):
            alarms.append(_TOO_FAST)
        clearance_mm = self._clearance_mm(watch.tip_mm)
        if self._outside.exceeded(now, clearance_mm < 0):
            alarms.append(guards.OUTSIDE_WORKSPACE)
        ahead_s = _LOOK_AHEAD_S + age_s
        near_wall_mm_s = max(clearance_mm, self._tolerance_mm) / (2 * ahead_s)
        self._speed_share = min(1.0, near_wall_mm_s / self._settings.max_tip_speed_mm_s)
        ahead_mm = watch.tip_mm + watch.velocity_mm_s * ahead_s
        if not tour.under_way:  # A move that starts near a wall may still lead away from it.
            self._least_clearance_mm = min(self._tolerance_mm, clearance_mm - self._tolerance_mm / 2)
        elif not tour.returning and self._clearance_mm(ahead_mm) < self._least_clearance_mm:
            tour.turn_back()
            self._cut_short += 1
        return alarms

    def _clearance_mm(self, tip_mm: Floats) -> float:
        """From the workspace's nearest wall, and negative outside."""
        if (box := self._settings.workspace_mm) is None:
            return math.inf
        return float(np.min([tip_mm - np.min(box, axis=0), np.max(box, axis=0) - tip_mm]))

    def _readings(self, now: float, latest: Mapping[str, Sample]) -> dict[str, Reading]:
        tour, watch = self._tour, self._watch
        # Whatever stopped the tool took a moment to be noticed.
        noticing_s = max(FROZEN_S, self._settings.tracker_max_age_s) + WINDOW_S
        since_s = min(now - noticing_s, watch.resting_since_s if watch.is_stuck else math.inf)
        unfinished = tour.progress == 1 and (tour.returning or tour.gate.moving)
        return {
            "progress": tour.progress - 1e-3 * unfinished,
            "cut_short": float(self._cut_short),
            "tip_speed_mm_s": math.hypot(*watch.velocity_mm_s) if "tip" in latest else None,
            "left_out_since_s": None if self._running else since_s,
        }


def _refuse_leaving(port: EntryPort, plan: Plan) -> None:
    """The motors move at random, so only a mechanism can hold the shaft at its port."""
    if plan.tool is None:
        raise InputError("A remote centre needs a nominal tool", "Give --tool")
    centre = RemoteCentre(Chain(plan.tool), port.link, port.point_mm, port.axis)
    if (off_mm := max(map(centre.distance_mm, np.array(plan.waypoints)))) > port.tolerance_mm:
        raise InputError(
            f"the planned moves take the shaft {off_mm:.3g} mm off its remote centre",
            "Narrow the ranges, or collect in free air with a rig that has no remote_centre",
        )
