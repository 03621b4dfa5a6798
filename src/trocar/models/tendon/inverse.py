"""Inverse kinematics: the motors that put the tip at a goal, within their ranges and through backlash."""

import math
from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.models.tendon.parameters import Parameters
from trocar.robot import Chain, solve_in_order

REACHED_MM = 0.01
_SOLVED_MM = REACHED_MM / 2
_POSTURES, _MOST_STARTS, _MOST_STEPS = 1024, 24, 40
_LEAST_GAIN = 1e-3
"""A step that removes less than this share of the miss is near the nearest that this start leads to."""
_PUSHES = (0.03, 0.06, 0.12, 0.25, 0.5)
"""In half ranges: from less than any backlash to more."""
_FURTHEST_MM = 1e6
_ONE_LEVEL = np.array([3])
_miss = attrgetter("miss_mm")

Move = Callable[[Floats, Floats | None], tuple[Floats, Floats, Floats]]
"""`Model.move`."""


class Solution(NamedTuple):
    """What `Model.inverse` found for one goal."""

    motors: Floats | None
    """None if the goal is out of reach."""
    state: Floats | None
    """To give to the next call: the backlash after this move, or as it was if there is no move."""
    nearest_mm: Floats
    """The model's tip: within `REACHED_MM` of the goal, or else the nearest that was found."""
    miss_mm: float
    reason: str
    """Why there are no motors."""
    new_posture: bool
    """Whether the tool must come at the goal another way, so that the motors go far for a goal close by."""


class _Attempt(NamedTuple):
    miss_mm: float
    motors: Floats
    tip_mm: Floats
    state: Floats


def working_range(parameters: Parameters) -> Floats:
    """The lower and upper ends of what was calibrated, within the tool's own limits."""
    ends = np.array([(motor.lower, motor.upper) for motor in parameters.motors]).T.copy()
    if parameters.tool is None:
        return ends
    tool = Chain(parameters.tool)
    return np.asarray(np.clip(ends, tool.lower, tool.upper))


class Inverse:
    """Bounded Levenberg-Marquardt from where the motors are, then from beyond their backlash, and last from
    other postures whose tips are near the goal.

    Every trial is one straight move from the given state, so the backlash that it crosses is solved for too.
    """

    def __init__(self, parameters: Parameters, move: Move) -> None:
        self._lower, self._upper = working_range(parameters)
        self._names = [motor.column for motor in parameters.motors]
        self._centre, self._span = map(
            np.array, (parameters.transmission.centre, parameters.transmission.span)
        )
        self._size_mm = parameters.size_mm
        # Arcsine-distributed, since the edge of the workspace needs motors at their ends.
        shares = np.sin(np.random.default_rng(0).uniform(0, math.pi / 2, (_POSTURES, len(self._names)))) ** 2
        self._postures = self._clipped(self._lower + shares * (self._upper - self._lower))
        self._tips_mm = np.array([move(posture, None)[0] for posture in self._postures])
        self._state_shape = move(self._postures[0], None)[2].shape

    def solve(self, move: Move, goal_mm: ArrayLike, state: Floats | None) -> Solution:
        goal = _checked(goal_mm)
        if state is not None and np.shape(state) != self._state_shape:
            remedy = "Give the last solution's, or `model.move(motors).state`"
            raise InputError("this is not a state of the model", remedy)
        present = (
            self._centre if state is None else self._centre + self._span * state[1 : 1 + len(self._span)]
        )
        best = self._descend(move, goal, state, self._clipped(present))
        for push in _PUSHES:
            if best.miss_mm <= REACHED_MM:
                break
            best = min(
                best, self._descend(move, goal, state, self._pushed(move, goal, best, push)), key=_miss
            )
        if is_far := best.miss_mm > REACHED_MM:
            for posture in np.argsort(np.square(self._tips_mm - goal).sum(axis=1))[:_MOST_STARTS]:
                best = min(best, self._descend(move, goal, state, self._postures[posture].copy()), key=_miss)
                if best.miss_mm <= REACHED_MM:
                    break
            else:
                return Solution(None, state, best.tip_mm, best.miss_mm, self._why_not(best), False)
        return Solution(best.motors, best.state, best.tip_mm, best.miss_mm, "", is_far and state is not None)

    def _pushed(self, move: Move, goal: Floats, stuck: _Attempt, push: float) -> Floats:
        """Within the backlash the tip shows no way, so go that which it would show once that is taken up."""
        step = self._step(stuck.motors, move(stuck.motors, None)[1], goal - stuck.tip_mm, self._size_mm / 20)
        return self._clipped(stuck.motors + push * self._span * step / max(np.abs(step).max(), 1e-12))

    def _step(self, motors: Floats, jacobian: Floats, error_mm: Floats, damping: float) -> Floats:
        """In half ranges, so that radians and millimetres weigh alike."""
        low, high = (self._lower - motors) / self._span, (self._upper - motors) / self._span
        step = np.empty(len(motors))
        solve_in_order(jacobian * self._span, error_mm, _ONE_LEVEL, np.array([damping]), low, high, step)
        return step

    def _descend(self, move: Move, goal: Floats, state: Floats | None, motors: Floats) -> _Attempt:
        tip, jacobian, after = move(motors, state)
        miss_mm, caution = math.dist(tip, goal), 0.3
        for _ in range(_MOST_STEPS):
            if miss_mm <= _SOLVED_MM:
                break
            step = self._step(motors, jacobian, goal - tip, caution * math.sqrt(miss_mm * self._size_mm))
            tried = self._clipped(motors + step * self._span)
            response = move(tried, state)
            gain = 1 - math.dist(response[0], goal) / miss_mm
            if gain > 0:
                motors, (tip, jacobian, after), miss_mm = tried, response, miss_mm * (1 - gain)
            if abs(gain) < _LEAST_GAIN * min(caution, 1.0):
                break
            caution *= 0.5 if gain > 0 else 3.0
        return _Attempt(miss_mm, motors, tip, after)

    def _clipped(self, motors: Floats) -> Floats:
        return np.asarray(np.minimum(np.maximum(motors, self._lower), self._upper))

    def _why_not(self, nearest: _Attempt) -> str:
        room = np.minimum(nearest.motors - self._lower, self._upper - nearest.motors) / self._span
        at_end = [self._names[motor] for motor in np.flatnonzero((room < 1e-6) & (self._lower < self._upper))]
        limited = f", with {', '.join(at_end)} at the end of the calibrated range" if at_end else ""
        return f"out of reach: the tip gets no nearer than {nearest.miss_mm:.3g} mm{limited}"


def _checked(goal_mm: ArrayLike) -> Floats:
    try:
        goal = np.array(goal_mm, dtype=float)
    except (TypeError, ValueError):
        goal = np.zeros(0)
    if goal.shape != (3,) or not math.hypot(*goal) < _FURTHEST_MM:
        raise InputError("the goal is not a point", "Give x, y and z in mm, in the tracker's frame")
    return goal
