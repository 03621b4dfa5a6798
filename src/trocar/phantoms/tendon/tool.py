"""The mechanics of a Micro-IGES-like tool. Its joints are the paper's; every size and stiffness is ours.

Each joint is pulled by two opposed elastic tendons against its own springiness, dry friction and any load.
Backlash, stretch and coupling follow from that balance, and are nowhere written down as such.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

MOTORS = ("roll", "elbow1", "elbow2", "wrist_pitch", "jaw_yaw", "gripper")
_X, _Y, _Z = range(3)
# Torques are in radians of tendon stretch. This is how far one newton millimetre stretches a tendon.
_STRETCH_PER_N_MM = 1 / 250
_CREEP_S = 0.015

Point = tuple[float, float, float]


@dataclass
class Joint:
    motor: int
    axis: int
    link_mm: float
    """From this joint to the next."""
    capstan: float
    """Tendon travel for each radian of the motor. The gears turn a distal elbow's capstan twice as far."""
    passes: dict[int, float]
    """How much of that travel each earlier joint uses up, as the tendon runs through it."""
    slack: float
    friction: float
    spring: float
    angle: float = 0.0
    locked_at: float | None = None
    broken: bool = False
    """Whether the tendon that pulls in the positive direction has snapped."""


class Tool:
    """No two are alike: the seed sets each length and each tendon."""

    def __init__(self, rng: np.random.Generator) -> None:
        def joint(name: str, axis: int, link_mm: float, capstan: float, passes: dict[int, float]) -> Joint:
            slack, friction, spring = rng.uniform([0.005, 0.005, 0.03], [0.015, 0.015, 0.08]).tolist()
            motor, link_mm = MOTORS.index(name), link_mm * rng.normal(1, 0.02)
            shares = {earlier: share * rng.normal(1, 0.03) for earlier, share in passes.items()}
            return Joint(motor, axis, link_mm, capstan * rng.normal(1, 0.02), shares, slack, friction, spring)

        self.joints = [
            joint("roll", _Z, link_mm=0.0, capstan=1.0, passes={}),
            joint("elbow1", _X, link_mm=5.0, capstan=0.5, passes={}),
            joint("elbow2", _Y, link_mm=5.0, capstan=0.5, passes={1: 0.04}),
            joint("elbow1", _X, link_mm=5.0, capstan=1.0, passes={1: 1.0, 2: 0.04}),
            joint("elbow2", _Y, link_mm=7.0, capstan=1.0, passes={2: 1.0, 3: 0.04}),
            joint("wrist_pitch", _X, link_mm=6.0, capstan=1.0, passes={1: 0.12, 3: 0.12}),
            joint("jaw_yaw", _Y, link_mm=10.0, capstan=1.0, passes={2: 0.12, 4: 0.12, 5: 0.1}),
        ]
        self.load_n = 0.0
        """On the tip, along the base's x."""

    def joints_of(self, motor: str) -> list[Joint]:
        return [joint for joint in self.joints if MOTORS[joint.motor] == motor]

    def settle(self, motors: Sequence[float], elapsed_s: float) -> None:
        """Let each joint creep towards its balance."""
        share, bent = 1 - math.exp(-elapsed_s / _CREEP_S), 0.0
        beyond_mm = sum(joint.link_mm for joint in self.joints)
        roll = self.joints[0].angle
        across = math.sin(roll), math.cos(roll), 0.0
        for joint in self.joints:
            used = 0.0
            for earlier, part in joint.passes.items():
                used += self.joints[earlier].angle * part
            stretch = joint.capstan * motors[joint.motor] - used - joint.angle
            if stretch > joint.slack:
                pull = 0.0 if joint.broken else stretch - joint.slack
            else:
                pull = stretch + joint.slack if stretch < -joint.slack else 0.0
            load = self.load_n * across[joint.axis] * beyond_mm * _STRETCH_PER_N_MM
            torque = pull - joint.spring * joint.angle + load
            # A tendon rubs harder the more it has been bent on its way here.
            excess = abs(torque) - joint.friction * (1 + 0.6 * bent)
            if joint.locked_at is not None:
                joint.angle += share * (joint.locked_at - joint.angle)
            elif excess > 0:
                joint.angle += share * math.copysign(excess, torque) / (1 + joint.spring)
            bent += abs(joint.angle) * (joint.axis != _Z)
            beyond_mm -= joint.link_mm

    def points_mm(self) -> list[Point]:
        """The shaft's end, then the far end of each link."""
        axes = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
        x = y = z = 0.0
        points = []
        for joint in self.joints:
            first, second = (joint.axis + 1) % 3, (joint.axis + 2) % 3
            cos, sin = math.cos(joint.angle), math.sin(joint.angle)
            (ax, ay, az), (bx, by, bz) = axes[first], axes[second]
            axes[first] = [cos * ax + sin * bx, cos * ay + sin * by, cos * az + sin * bz]
            axes[second] = [cos * bx - sin * ax, cos * by - sin * ay, cos * bz - sin * az]
            dx, dy, dz = axes[_Z]
            x, y, z = x + joint.link_mm * dx, y + joint.link_mm * dy, z + joint.link_mm * dz
            points.append((x, y, z))
        return points
