"""The set-point's velocity in (u, v): along the plan, through the air, or led by a hand."""

import math

from trocar.geometry.surface.planning import MAX_TURN_RAD_S, Plan
from trocar.geometry.surface.routing import Router
from trocar.procedures.scan.settings import Settings
from trocar.robot.contact.gauge import Gauge
from trocar.robot.contact.impedance import HOLD_N_MM
from trocar.robot.contact.task import Task

TRAVEL_MM_S, SETTLE_RAD_S = 20.0, 10.0
_FOLLOW_RAD_S, _TRAIL_RAD_S, _PACE_S = 20.0, 6.0, 0.25
_HAND_MM_S_N, HAND_DEAD_SHARE, _BREAKAWAY_N = 15.0, 0.3, 2.5


class Steering:
    def __init__(self, settings: Settings, plan: Plan, task: Task, gauge: Gauge, tick_s: float) -> None:
        self._settings, self._plan, self._tick_s = settings, plan, tick_s
        self._task, self._gauge = task, gauge
        self.router = Router(task.surface, plan)
        self.spot = 0j
        """Where the probe is to rest."""
        self.progress_s = self.pace = 0.0
        self.top_pace = 1.0
        """As a share of the plan's speed."""

    @property
    def is_at_end(self) -> bool:
        return self.progress_s >= self._plan.duration_s

    def stay(self, place: complex) -> complex:
        gap = self.spot - place
        return gap * min(SETTLE_RAD_S, TRAVEL_MM_S / (abs(gap) or 1))

    def sweep(self, place: complex) -> complex:
        self.pace = min(self.top_pace, self.pace + self._tick_s / _PACE_S)
        before = self._plan.at(self.progress_s)
        self.progress_s += self.pace * self._tick_s
        return (self._plan.at(self.progress_s) - before) / self._tick_s + _FOLLOW_RAD_S * (before - place)

    def fly(self, place: complex, velocity: complex, goal: complex | None) -> complex:
        """To the goal, or else to the sweep's next place: gently, and tipping no faster than a plan does."""
        self.spot = self._plan.at(self.progress_s) if goal is None else goal
        gap = self.router.next_place(place, self.spot) - place
        wanted = gap * min(_TRAIL_RAD_S / 2, self.top_pace * TRAVEL_MM_S / (abs(gap) or 1))
        wanted /= max(1.0, math.hypot(*self._task.turn_rate(wanted).tolist()) / MAX_TURN_RAD_S)
        return velocity + 2 * _TRAIL_RAD_S * self._tick_s * (wanted - velocity)

    def follow_hand(self, place: complex, velocity: complex, press_n: float) -> complex:
        """The spot goes along with the hand, but not out of the allowed cells, whose edge is a wall."""
        task = self._task
        if self._settings.output == "torque":
            # A spring that slips is dry friction, which keeps errors of the arm's model from moving it.
            pulled = complex(*task.coordinates[:2].tolist()) - self.spot
            led = self.spot + pulled * max(1 - _BREAKAWAY_N / HOLD_N_MM / (abs(pulled) or 1e-9), 0.0)
        else:
            push = complex(*(task.gradient[:2, :3] @ self._gauge.vector_n).tolist())
            beyond_friction_n = max(abs(push) - HAND_DEAD_SHARE * press_n, 0.0)
            led = place + push / (abs(push) or 1) * beyond_friction_n * _HAND_MM_S_N * 2 / _TRAIL_RAD_S
        if self._plan.allowed[task.surface.cell_of((led.real, led.imag))]:
            self.spot = led
        return velocity + self._tick_s * _TRAIL_RAD_S * (_TRAIL_RAD_S * (self.spot - place) - 2 * velocity)
