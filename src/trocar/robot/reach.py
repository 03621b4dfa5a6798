"""Whether an arm can carry the probe along a plan, found from kinematics before anything moves."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.geometry.surface.planning import Plan, as_uv
from trocar.geometry.surface.surface import Surface
from trocar.robot.dynamics import Dynamics

LEAST_DEXTERITY_M, JOINT_MARGIN_RAD = 0.025, 0.06
"""Nearer than this to a singular pose or a joint limit, an arm stops work."""
ENOUGH_ROOM = 1.8
_EVERY = 10
_STARTS, _TRIED = 24, 3


class Reach(NamedTuple):
    start_rad: Floats
    """The joints at which the probe hovers over the start of the path."""
    room: float
    """The least distance from a joint limit or a singular pose, as a multiple of what stops work."""


def best_reach(dynamics: Dynamics, surface: Surface, plan: Plan, hover_mm: float) -> Reach | None:
    """Of some postures that reach the start, the one that leaves most room over the whole path."""
    poses = [
        surface.tilted(u, v, surface.pose(u, v, 0.0 if index else hover_mm, plan.heading_rad))
        for index, (u, v) in enumerate(as_uv(plan.path_mm[::_EVERY]))
    ]
    low, high = np.maximum(dynamics.lower_rad, -math.pi), np.minimum(dynamics.upper_rad, math.pi)
    guesses = low + (high - low) * np.random.default_rng(0).uniform(0.2, 0.8, (_STARTS, len(low)))
    found = (dynamics.reach(poses[0], guess) for guess in guesses)
    starts = [_centred(dynamics, poses[0], start, (low + high) / 2) for start in found if start is not None]
    starts.sort(key=lambda start: -_merit(dynamics, start))
    best = None
    for start in starts[:_TRIED]:
        reach = Reach(start, _least_room(dynamics, poses, start))
        best = max(best or reach, reach, key=lambda each: each.room)
        if best.room > ENOUGH_ROOM:
            break
    return best


def _centred(dynamics: Dynamics, pose: Floats, positions: Floats, posture: Floats, steps: int = 20) -> Floats:
    """Drawn towards `posture` as far as the pose allows, as the controller does it."""
    for step in range(steps + 2):
        dynamics.place(positions)
        positions = positions + dynamics.step_towards(pose, (posture - positions) / 2 * (step < steps))[0]
    return positions


def _least_room(dynamics: Dynamics, poses: Sequence[Floats], start: Floats) -> float:
    positions, room = start, math.inf
    for pose in poses:
        positions = _centred(dynamics, pose, positions, start, 1)
        room = min(room, _room(dynamics, positions))
        if dynamics.step_towards(pose)[1] > 1e-3 or room < 0:
            return 0.0
    return room


def _merit(dynamics: Dynamics, positions: Floats) -> float:
    """Room counts up to a point. Beyond it, the higher arm is further from the patient."""
    return min(_room(dynamics, positions), ENOUGH_ROOM + 1) + float(dynamics.joints_mm()[:, 2].mean()) / 100


def _room(dynamics: Dynamics, positions: Floats) -> float:
    dynamics.place(positions)
    margin_rad = np.minimum(positions - dynamics.lower_rad, dynamics.upper_rad - positions).min()
    return min(float(margin_rad) / JOINT_MARGIN_RAD, dynamics.dexterity_m() / LEAST_DEXTERITY_M)
