"""The phases of a scan: hover, approach, load, then sweep, press or hands-on, and lift again."""

import math
from enum import StrEnum

import numpy as np

from trocar.geometry.surface.planning import Plan
from trocar.procedures.scan.interface import Mode
from trocar.procedures.scan.landmarks import Finding, Landmarks
from trocar.procedures.scan.settings import Settings
from trocar.procedures.scan.steering import SETTLE_RAD_S, Steering
from trocar.robot.contact.gauge import Gauge
from trocar.robot.contact.impedance import Motion
from trocar.robot.contact.lag import MOST_LAG_S, LagMeter
from trocar.robot.contact.pressing import APPROACH_MM_S, ForceController, ForceSettings
from trocar.robot.contact.set_point import SetPoint
from trocar.robot.contact.task import D, Task
from trocar.robot.contact.zeroing import UNLOADING_S, ZeroCheck

LIFT_MM_S, ALIGN_RAD_S = 12.0, 0.4
_TARE_S = 0.3
_SETTING_OFF_S = 0.1
"""A slow sensor takes the probe's own acceleration for contact. In this time it goes under 1 mm."""


class Phase(StrEnum):
    IDLE = "idle"
    HOVER = "hover"
    APPROACH = "approach"
    LOAD = "load"
    SWEEP = "sweep"
    TOUCH = "touch"
    PRESS = "press"
    HANDS_ON = "hands-on"
    ZERO = "zero"
    LIFT = "lift"


_AT_WORK = (Phase.SWEEP, Phase.TOUCH, Phase.PRESS, Phase.HANDS_ON)
_UP = (Phase.IDLE, Phase.HOVER, Phase.LIFT)


class Pilot:
    def __init__(self, settings: Settings, plan: Plan, task: Task, gauge: Gauge, tick_s: float) -> None:
        self._settings, self._plan, self._tick_s = settings, plan, tick_s
        self._task, self._gauge = task, gauge
        self.mode: Mode = settings.mode
        self.phase = Phase.IDLE
        # An arm that takes poses adds its own servo's lag to the force loop.
        force_rad_s = settings.bandwidth_rad_s * (0.6 if settings.output == "torque" else 0.4)
        force = ForceSettings(settings.force_n, force_rad_s, settings.breathing)
        self.presser = ForceController(force, task, gauge, tick_s)
        self.lag = LagMeter(tick_s, needed=settings.output != "torque")
        self.steering = Steering(settings, plan, task, gauge, tick_s)
        self.landmarks, self.zero_check = Landmarks(settings, tick_s), ZeroCheck(gauge, tick_s)
        # The floor is just past the guard's, so that reaching it is reported.
        self.set_point = SetPoint(task, settings.max_depth_mm + 1, tick_s)
        self._phase_s = 0.0
        self._is_revisiting = False
        """Whether a sweep has come down on a landmark, and not on its path."""

    @property
    def regulating(self) -> bool:
        return self.presser.press_n > 0

    @property
    def shown_phase(self) -> Phase:
        return self.phase if self.presser.left_at_mm is None else Phase.ZERO

    @property
    def progress(self) -> float:
        """A sweep is complete only once the tissue is known to have stayed."""
        return min(
            self.steering.progress_s / self._plan.duration_s, 1.0 if self.landmarks.due is None else 0.99
        )

    @property
    def is_feeling(self) -> bool:
        """Whether the force that is read decides how deep the probe goes."""
        return self.regulating or (self.phase is Phase.APPROACH and self._phase_s > _SETTING_OFF_S)

    @property
    def at_work(self) -> bool:
        return self.phase in _AT_WORK and abs(self.presser.tissue_motion.missed_mm) < 0.2

    @property
    def yielding(self) -> bool:
        """Whether the arm has no stiffness in (u, v). Held against a hand, it would learn to push back."""
        return self.mode == "hands-on" and self.phase not in _UP and self._settings.output == "torque"

    @property
    def is_free(self) -> bool:
        """Whether the probe rests at its hover height."""
        return self.phase is Phase.HOVER and self._phase_s > 0.05

    @property
    def _is_ready(self) -> bool:
        return self._phase_s > _TARE_S and self._gauge.knows_noise

    @property
    def is_barred(self) -> bool:
        """Whether the probe is asked to land where it hovers, and that is on a keep-out."""
        if self.phase is not Phase.HOVER or self.mode in ("hover", "sweep"):
            return False
        spot = self.steering.spot
        return bool(self._plan.barred[self._task.surface.cell_of((spot.real, spot.imag))])

    def start(self) -> None:
        """From rest, where the probe is."""
        self.set_point.rest()
        if self.lag.lag_s > MOST_LAG_S:  # The operator may have mended it.
            self.lag = LagMeter(self._tick_s, needed=True)
        self._enter(Phase.HOVER)

    def choose(self, mode: Mode) -> None:
        if mode == "sweep" != self.mode and self.steering.is_at_end:
            self.steering.progress_s = 0.0
        is_checking = self.presser.left_at_mm is not None
        stays_down = mode in ("press", "hands-on") and (
            is_checking or (self.regulating and self.phase in _AT_WORK)
        )
        if mode != self.mode and stays_down and is_checking:
            self.set_point.rest()
            self.steering.spot = self.set_point.place
        elif mode != self.mode and stays_down:
            self._enter(Phase(mode))
        elif mode != self.mode and self.phase not in (Phase.IDLE, Phase.LIFT):
            self._enter(Phase.HOVER)
        self.mode = mode

    def react_to(self, finding: Finding) -> None:
        """After a touch has told where the tissue is."""
        if finding in (Finding.SHIFTED, Finding.MISPLACED):
            self.landmarks.forget()
            self.steering.progress_s = 0.0
        elif self.mode == "sweep" and (finding is Finding.DOUBTFUL or self._is_revisiting):
            self._carry_on()

    def lift(self) -> None:
        if self.phase not in (Phase.IDLE, Phase.LIFT):
            self._enter(Phase.LIFT)

    def let_go(self) -> None:
        if self.phase is not Phase.IDLE:
            self._enter(Phase.IDLE)

    def advance(self, now: float) -> Motion:
        """One tick on, however late the tick is."""
        self._phase_s += self._tick_s
        if self._must_check_zero():
            self._start_zero_check()
        u, v, d, *turn = self.set_point.coordinates.tolist()
        cosine = self.presser.uprightness()
        rise_mm_s = self.presser.tissue_motion.rise(cosine) if self._settings.breathing else 0.0
        across = self._across(complex(u, v), d)
        if self.regulating:
            down = self.presser.speed(now, self._phase_s, d) - rise_mm_s * cosine
            if self.phase is Phase.LOAD and self.presser.is_loaded:
                self._enter(Phase.PRESS if self.mode == "sweep" and self._is_revisiting else Phase(self.mode))
        else:
            down = self._travel(complex(u, v), d, math.hypot(*turn))
        aligning = (
            0.0 if self.phase is Phase.LIFT else min(SETTLE_RAD_S, ALIGN_RAD_S / (math.hypot(*turn) or 1))
        )
        wanted = np.array([across.real, across.imag, down, *(-aligning * angle for angle in turn)])
        return self.set_point.advance(wanted, rise_mm_s, self.steering.spot if self.yielding else None)

    def lead(self, wanted: Motion) -> tuple[Motion, float]:
        """The motion and the tissue's rise to command, so that an arm that lags is at the set-point."""
        risen_mm = self.presser.tissue_motion.risen_mm
        if self._settings.output == "torque":
            return wanted, risen_mm
        position, risen_mm = self.set_point.ahead(min(self.lag.lag_s, MOST_LAG_S), risen_mm)
        position[D] += self.lag.rise_mm
        return Motion(position, *wanted[1:]), risen_mm

    def _must_check_zero(self) -> bool:
        settings = self._settings
        if not (self.regulating or (self.phase is Phase.APPROACH and self._leaf_mm() is None)):
            return False
        return self._gauge.drift_n + settings.max_drift_n_s * UNLOADING_S > settings.drift_n

    def _start_zero_check(self) -> None:
        if self.phase in _AT_WORK:
            self.presser.left_at_mm = self.set_point.coordinates.item(D)
        self.zero_check = ZeroCheck(self._gauge, self._tick_s)
        self._enter(Phase.ZERO)

    def _carry_on(self) -> None:
        """To the landmark that is due, or back to the sweep, or up at its end."""
        if self.landmarks.due is None and self.steering.is_at_end:
            self.mode = "hover"
        self._enter(Phase.HOVER)

    def _enter(self, phase: Phase) -> None:
        yields_on = self.yielding and phase not in (*_UP, Phase.PRESS)
        if (self.yielding and not yields_on) or phase is Phase.IDLE:
            self.set_point.rest()
        if not yields_on:
            self.steering.spot = self.set_point.place
        self.phase, self._phase_s, self.steering.pace = phase, 0.0, 0.0
        self.lag.interrupt()
        if phase in (*_UP, Phase.ZERO):
            self.presser.release()
            self.steering.router.forget()
        if phase not in (Phase.ZERO, Phase.APPROACH, Phase.LOAD):
            self.presser.left_at_mm = None

    def _leaf_mm(self) -> float | None:
        return 0.0 if self.mode == "touch" else self._settings.leaf_mm

    def _across(self, place: complex, d: float) -> complex:
        """The velocity in (u, v)."""
        steering, velocity = self.steering, self.set_point.place_mm_s
        if self.phase is Phase.SWEEP:
            wanted = steering.sweep(place)
            if steering.is_at_end:
                self.landmarks.close()
                self._carry_on()
            return wanted
        if self.phase is Phase.HANDS_ON or self.yielding:
            return steering.follow_hand(place, velocity, self.presser.press_n)
        is_clear = d > self._settings.hover_mm - 1 and self._gauge.knows_noise
        if self.phase is Phase.HOVER and self.mode == "sweep" and is_clear:
            self._is_revisiting = self.landmarks.due is not None
            return steering.fly(place, velocity, self.landmarks.due)
        return steering.stay(place)

    def _travel(self, place: complex, d: float, turn_rad: float) -> float:
        """The speed in d while no force is regulated."""
        leaf_mm, goal_mm, speed_mm_s = self._leaf_mm(), self._settings.hover_mm, LIFT_MM_S
        if self.phase is Phase.LIFT:
            goal_mm = max(goal_mm, d)
            speed_mm_s = max(speed_mm_s, self.presser.giving_way_mm_s())
            if d > goal_mm - 0.1 and not self.set_point.is_moving:
                self.let_go()
        elif self.phase is Phase.ZERO:
            if self.zero_check.is_done:
                self._enter(Phase.APPROACH)
            return self.zero_check.speed(self.presser.height_mm())
        elif self.phase is Phase.HOVER:
            if abs(d - goal_mm) > 0.5 or abs(place - self.steering.spot) > 0.2 or turn_rad > 0.01:
                self._phase_s = 0.0
                self.lag.interrupt()
            elif not self.lag.is_measured:
                if self.lag.has_begun or not self.set_point.is_moving:
                    self.lag.update(d, self._task.coordinates.item(D))
            elif self._is_ready and self.mode != "hover" and not self.is_barred:
                self._enter(Phase.APPROACH)
        elif leaf_mm is not None:
            goal_mm, speed_mm_s = leaf_mm, APPROACH_MM_S
            if self.phase is Phase.APPROACH and abs(d - leaf_mm) < 0.02:
                self._enter(Phase(self.mode))
        elif self._phase_s > _SETTING_OFF_S and self._gauge.axial_n > self._gauge.contact_n:
            self._enter(Phase.LOAD)
            self.presser.touch_down(self.lag.onset_s)
        else:
            return -min(APPROACH_MM_S, 3 + 10 * self._settings.force_n)
        return min(max(SETTLE_RAD_S * (goal_mm - d), -speed_mm_s), speed_mm_s)
