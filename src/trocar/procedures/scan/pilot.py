"""The set-point's course: hover, approach, load, then sweep, press or hands-on, and lift again."""

import math
from enum import StrEnum

import numpy as np

from trocar.core.arrays import Floats
from trocar.procedures.scan.force import Breath, Regulator, Stiffness
from trocar.procedures.scan.gauge import Gauge
from trocar.procedures.scan.impedance import HOLD_N_MM, Motion
from trocar.procedures.scan.landmarks import Finding, Landmarks
from trocar.procedures.scan.planning import MAX_TURN_RAD_S, Plan
from trocar.procedures.scan.routing import Router
from trocar.procedures.scan.settings import Mode, Settings
from trocar.procedures.scan.task import D, Task, U, V
from trocar.procedures.scan.zeroing import UNLOADING_S, Hop
from trocar.robot.gate import LimitGate

APPROACH_MM_S, LIFT_MM_S, TRAVEL_MM_S, ALIGN_RAD_S = 8.0, 12.0, 20.0, 0.4
_SETTLE_RAD_S, _FOLLOW_RAD_S, _TRAIL_RAD_S = 10.0, 20.0, 6.0
_TARE_S, _LOAD_S, _FIRST_LOAD = 0.3, 1.6, 0.6
_PACE_S, _RELOAD_S = 0.25, 0.2
_SETTING_OFF_S = 0.1
"""A slow sensor takes the probe's own acceleration for contact. In this time it goes under 1 mm."""
_HAND_MM_S_N, _HAND_DEAD_SHARE, _BREAKAWAY_N = 15.0, 0.3, 2.5
_SPEEDS = (60.0, 60.0, 75.0, 1.0, 1.0, 1.0)
_ACCELERATIONS = (400.0, 400.0, 1500.0, 4.0, 4.0, 4.0)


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
        self.progress_s = 0.0
        self.top_pace = 1.0
        """As a share of the plan's speed."""
        self.press_n = 0.0
        """The force that is being asked for."""
        self.stiffness, self.breath = Stiffness(tick_s), Breath(tick_s)
        self.landmarks, self.router = Landmarks(settings, tick_s), Router(task.surface, plan)
        self.hop = Hop(tick_s)
        self._hopped_from_mm: float | None = None
        """The d at which work was broken off to check the zero."""
        self._old_tare_n = 0.0
        # An arm that takes poses adds its own servo's lag to the force loop.
        self._force_rad_s = settings.bandwidth_rad_s * (0.6 if settings.output == "torque" else 0.4)
        self._regulator = Regulator(self._force_rad_s, tick_s)
        half_mm, (_, high_mm) = task.surface.half_mm, task.surface.leaves_mm
        # The floor is just past the guard's, so that reaching it is reported.
        lower = (-half_mm, -half_mm, -settings.max_depth_mm - 1, *[-math.pi] * 3)
        upper = (half_mm, half_mm, high_mm, *[math.pi] * 3)
        self._gate = LimitGate(lower, upper, _SPEEDS, _ACCELERATIONS, tick_s)
        self._phase_s = self._pace = 0.0
        self._spot = 0j
        self._is_on_errand = False
        """Whether a sweep has come down on a landmark, and not on its path."""
        self._velocity = np.zeros(6)

    @property
    def regulating(self) -> bool:
        return self.press_n > 0

    @property
    def shown_phase(self) -> Phase:
        return self.phase if self._hopped_from_mm is None else Phase.ZERO

    @property
    def progress(self) -> float:
        """A sweep is complete only once the tissue is known to have stayed."""
        return min(self.progress_s / self._plan.duration_s, 1.0 if self.landmarks.due is None else 0.99)

    @property
    def rezeroed_n(self) -> float:
        """How far this hop has moved the zero along the axis."""
        return self._gauge.tare_n.item(2) - self._old_tare_n

    @property
    def is_feeling(self) -> bool:
        """Whether the force that is read decides how deep the probe goes."""
        return self.regulating or (self.phase is Phase.APPROACH and self._phase_s > _SETTING_OFF_S)

    @property
    def at_work(self) -> bool:
        return self.phase in _AT_WORK and abs(self.breath.missed_mm) < 0.2

    @property
    def yielding(self) -> bool:
        """Whether the arm has no stiffness in (u, v). Held against a hand, it would learn to push back."""
        return self.mode == "hands-on" and self.phase not in _UP and self._settings.output == "torque"

    @property
    def is_free(self) -> bool:
        """Whether the probe rests at its hover height."""
        return self.phase is Phase.HOVER and self._phase_s > 0.05

    @property
    def is_barred(self) -> bool:
        """Whether the probe is asked to land where it hovers, and that is on a keep-out."""
        if self.phase is not Phase.HOVER or self.mode in ("hover", "sweep"):
            return False
        return bool(self._plan.barred[self._task.surface.cell_of((self._spot.real, self._spot.imag))])

    @property
    def speed_mm_s(self) -> float:
        return math.hypot(*self._velocity[:3].tolist())

    @property
    def set_point(self) -> Floats:
        return self._gate.positions

    def start(self) -> None:
        """From rest, where the probe is."""
        self._come_to_rest()
        self._enter(Phase.HOVER)

    def choose(self, mode: Mode) -> None:
        if mode == "sweep" != self.mode and self.progress_s >= self._plan.duration_s:
            self.progress_s = 0.0
        is_hopping = self._hopped_from_mm is not None
        stays_down = mode in ("press", "hands-on") and (
            is_hopping or (self.regulating and self.phase in _AT_WORK)
        )
        if mode != self.mode and stays_down and is_hopping:
            self._come_to_rest()
            self._spot = complex(*self._gate.positions[:2].tolist())
        elif mode != self.mode and stays_down:
            self._enter(Phase(mode))
        elif mode != self.mode and self.phase not in (Phase.IDLE, Phase.LIFT):
            self._enter(Phase.HOVER)
        self.mode = mode

    def heed(self, finding: Finding) -> None:
        """After a touch has told where the tissue is."""
        if finding in (Finding.SHIFTED, Finding.MISPLACED):
            self.landmarks.forget()
            self.progress_s = 0.0
        elif self.mode == "sweep" and (finding is Finding.DOUBTFUL or self._is_on_errand):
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
            self._start_hop()
        u, v, d, *turn = self._gate.positions.tolist()
        cosine = self._uprightness()
        rise_mm_s = self.breath.rise(cosine) if self._settings.breathing else 0.0
        across = self._across(complex(u, v), d)
        if self.regulating:
            down = self._regulate(now) - rise_mm_s * cosine
        else:
            down = self._travel(complex(u, v), d, math.hypot(*turn))
        aligning = (
            0.0 if self.phase is Phase.LIFT else min(_SETTLE_RAD_S, ALIGN_RAD_S / (math.hypot(*turn) or 1))
        )
        wanted = np.array([across.real, across.imag, down, *(-aligning * angle for angle in turn)])
        self._gate.command(self._gate.positions + wanted * self._tick_s)
        position, velocity = self._gate.positions, self._gate.step / self._tick_s
        self._task.anchor = complex(position.item(U), position.item(V))
        velocity[3:] += self._task.turn_rate(complex(velocity.item(U), velocity.item(V)))
        if self.yielding:
            position = np.array([self._spot.real, self._spot.imag, *position[D:]])
            velocity[:D] = 0.0
        if rise_mm_s:  # The coordinates ride on the tissue, so standing still in them is moving.
            velocity[:3] += rise_mm_s * (self._task.gradient[:3, :3] @ self._task.up)
        acceleration, self._velocity = (velocity - self._velocity) / self._tick_s, velocity
        return Motion(position, velocity, acceleration, self.yielding)

    def _must_check_zero(self) -> bool:
        settings = self._settings
        if not (self.regulating or (self.phase is Phase.APPROACH and self._leaf_mm() is None)):
            return False
        return self._gauge.drift_n + settings.max_drift_n_s * UNLOADING_S > settings.drift_n

    def _start_hop(self) -> None:
        if self.phase in _AT_WORK:
            self._hopped_from_mm = self._gate.positions.item(D)
        self.hop, self._old_tare_n = Hop(self._tick_s), self._gauge.tare_n.item(2)
        self._enter(Phase.ZERO)

    def _carry_on(self) -> None:
        """To the landmark that is due, or back to the sweep, or up at its end."""
        if self.landmarks.due is None and self.progress_s >= self._plan.duration_s:
            self.mode = "hover"
        self._enter(Phase.HOVER)

    def _come_to_rest(self) -> None:
        self._task.drop_anchor()
        self._gate.start(self._task.coordinates)
        self._velocity = np.zeros(6)

    def _enter(self, phase: Phase) -> None:
        yields_on = self.yielding and phase not in (*_UP, Phase.PRESS)
        if (self.yielding and not yields_on) or phase is Phase.IDLE:
            self._come_to_rest()
        if not yields_on:
            self._spot = complex(*self._gate.positions[:2].tolist())
        self.phase, self._phase_s, self._pace = phase, 0.0, 0.0
        if phase in (*_UP, Phase.ZERO):
            self.press_n = 0.0
            self.breath.interrupt()
            self.router.forget()
        if phase not in (Phase.ZERO, Phase.APPROACH, Phase.LOAD):
            self._hopped_from_mm = None

    def _leaf_mm(self) -> float | None:
        return 0.0 if self.mode == "touch" else self._settings.leaf_mm

    def _across(self, place: complex, d: float) -> complex:
        """The velocity in (u, v)."""
        if self.phase is Phase.SWEEP:
            self._pace = min(self.top_pace, self._pace + self._tick_s / _PACE_S)
            before = self._plan.at(self.progress_s)
            self.progress_s += self._pace * self._tick_s
            if self.progress_s >= self._plan.duration_s:
                self.landmarks.close()
                self._carry_on()
            return (self._plan.at(self.progress_s) - before) / self._tick_s + _FOLLOW_RAD_S * (before - place)
        if self.phase is Phase.HANDS_ON or self.yielding:
            return self._led(place)
        if self.phase is Phase.HOVER and self.mode == "sweep" and d > self._settings.hover_mm - 1:
            due = self.landmarks.due
            self._spot, self._is_on_errand = (
                self._plan.at(self.progress_s) if due is None else due,
                due is not None,
            )
            return self._flown(self.router.next_place(place, self._spot) - place)
        gap = self._spot - place
        return gap * min(_SETTLE_RAD_S, TRAVEL_MM_S / (abs(gap) or 1))

    def _flown(self, gap: complex) -> complex:
        """Gently, and tipping no faster than a plan does."""
        wanted = gap * min(_TRAIL_RAD_S / 2, self.top_pace * TRAVEL_MM_S / (abs(gap) or 1))
        wanted /= max(1.0, math.hypot(*self._task.turn_rate(wanted).tolist()) / MAX_TURN_RAD_S)
        velocity = complex(*self._gate.step[:2].tolist()) / self._tick_s
        return velocity + 2 * _TRAIL_RAD_S * self._tick_s * (wanted - velocity)

    def _led(self, place: complex) -> complex:
        """The spot goes along with the hand, but not out of the allowed cells, whose edge is a wall."""
        task = self._task
        if self._settings.output == "torque":
            # A spring that slips is dry friction, which keeps errors of the arm's model from moving it.
            pulled = complex(*task.coordinates[:2].tolist()) - self._spot
            led = self._spot + pulled * max(1 - _BREAKAWAY_N / HOLD_N_MM / (abs(pulled) or 1e-9), 0.0)
        else:
            push = complex(*(task.gradient[:2, :3] @ self._gauge.vector_n).tolist())
            beyond_friction_n = max(abs(push) - _HAND_DEAD_SHARE * self.press_n, 0.0)
            led = place + push / (abs(push) or 1) * beyond_friction_n * _HAND_MM_S_N * 2 / _TRAIL_RAD_S
        if self._plan.allowed[task.surface.cell_of((led.real, led.imag))]:
            self._spot = led
        velocity = complex(*self._gate.step[:2].tolist()) / self._tick_s
        return velocity + self._tick_s * _TRAIL_RAD_S * (_TRAIL_RAD_S * (self._spot - place) - 2 * velocity)

    def _travel(self, place: complex, d: float, turn_rad: float) -> float:
        """The speed in d while no force is regulated."""
        leaf_mm, goal_mm, speed_mm_s = self._leaf_mm(), self._settings.hover_mm, LIFT_MM_S
        if self.phase is Phase.LIFT:
            goal_mm = max(goal_mm, d)
            # Tissue that pushes faster than the probe lifts, as in a cough, is given way to.
            excess_n = self._gauge.axial_n - self._settings.force_n
            speed_mm_s = max(speed_mm_s, self._force_rad_s * excess_n / self.stiffness.n_mm)
            if d > goal_mm - 0.1 and not np.abs(self._gate.step).max() > 1e-3:
                self.let_go()
        elif self.phase is Phase.ZERO:
            if self.hop.is_done:
                self._enter(Phase.APPROACH)
            return self.hop.speed(self._gauge.axial_n + self.rezeroed_n, self.height_mm())
        elif self.phase is Phase.HOVER:
            if abs(d - goal_mm) > 0.5 or abs(place - self._spot) > 0.2 or turn_rad > 0.01:
                self._phase_s = 0.0
            elif self._phase_s > _TARE_S and self.mode != "hover" and not self.is_barred:
                self._enter(Phase.APPROACH)
        elif leaf_mm is not None:
            goal_mm, speed_mm_s = leaf_mm, APPROACH_MM_S
            if self.phase is Phase.APPROACH and abs(d - leaf_mm) < 0.02:
                self._enter(Phase(self.mode))
        elif self._phase_s > _SETTING_OFF_S and self._gauge.axial_n > self._settings.contact_n:
            self._enter(Phase.LOAD)
            self.press_n = self._gauge.axial_n
            self._regulator.drift_mm_s = 0.0
            if self._hopped_from_mm is None:
                self.stiffness.restart(self._gauge.axial_n, -self._task.coordinates[D])
        else:
            return -min(APPROACH_MM_S, 3 + 10 * self._settings.force_n)
        return min(max(_SETTLE_RAD_S * (goal_mm - d), -speed_mm_s), speed_mm_s)

    def height_mm(self) -> float:
        """Of the tip along the normal, breathing included."""
        return float(self._task.coordinates[D]) + self.breath.risen_mm * self._uprightness()

    def _uprightness(self) -> float:
        """The cosine between the normal under the probe and the way that the tissue rises."""
        return float(self._task.gradient[D, :3] @ self._task.up)

    def _regulate(self, now: float) -> float:
        """The speed along the normal that holds the force."""
        force_n, set_n, height_mm = self._gauge.axial_n, self._settings.force_n, self.height_mm()
        if self._hopped_from_mm is not None:
            return self._reload(force_n, height_mm, self._hopped_from_mm)
        self.stiffness.update(force_n, -height_mm)
        stiffness_n_mm, loading = self.stiffness.n_mm, self.phase is Phase.LOAD
        # The last part of the force waits until the stiffness is known.
        rest = min(max(self._phase_s / _LOAD_S * 2 - 0.8, 0.0), 1.0) if loading else 1.0
        share = _FIRST_LOAD + (1 - _FIRST_LOAD) * rest * rest * (3 - 2 * rest)
        self.press_n += 20 * self._tick_s * (share * set_n - self.press_n)
        ripple_n, ripple_mm_s = self.stiffness.ripple(set_n, 2.5 - 1.5 * rest)
        excess_n = force_n - self.press_n - ripple_n
        if loading and self._phase_s > _LOAD_S and abs(excess_n) < 0.05 * set_n:
            self._set_to_work()
        if self._settings.breathing and rest == 1:
            self.breath.update(now, height_mm + (force_n - self.press_n) / stiffness_n_mm)
        trusted_n = 0.1 * set_n * (force_n > 0.7 * self.press_n or not loading)
        speed_mm_s = self._regulator.speed(excess_n, stiffness_n_mm, trusted_n)
        return self._no_faster(speed_mm_s + self.breath.speed_mm_s - ripple_mm_s, force_n)

    def _reload(self, force_n: float, height_mm: float, left_mm: float) -> float:
        """After a hop the stiffness is known, so the force is built up at once."""
        set_n = self._settings.force_n
        self.press_n += 20 * self._tick_s * (set_n - self.press_n)
        if self._phase_s > _RELOAD_S and abs(force_n - set_n) < 0.05 * set_n:
            self.stiffness.resume(force_n, -height_mm)
            if self._settings.breathing:
                self.breath.missed_mm = (self._gate.positions.item(D) - left_mm) / max(
                    self._uprightness(), 0.5
                )
            self._set_to_work()
        trusted_n = 0.1 * set_n * (force_n > 0.8 * set_n)
        return self._no_faster(
            self._regulator.speed(force_n - self.press_n, self.stiffness.n_mm, trusted_n), force_n
        )

    def _set_to_work(self) -> None:
        self._enter(Phase.PRESS if self.mode == "sweep" and self._is_on_errand else Phase(self.mode))

    def _no_faster(self, speed_mm_s: float, force_n: float) -> float:
        """Tissue that has gone is sought no faster than it was approached."""
        return max(speed_mm_s, -APPROACH_MM_S * (1 if force_n < self._settings.contact_n else 2.5))
