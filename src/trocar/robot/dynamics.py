"""An arm's kinematics and dynamics, from MuJoCo. Poses are in millimetres; all else here is SI."""

import math
from typing import Any

import mujoco
import numpy as np

from trocar.core.arrays import Floats, kernel
from trocar.robot.arm import Arm
from trocar.robot.chain import MM_PER_M

TURN_LENGTH_M = 0.3
"""Weighs a turn against a shift, where one number must stand for both."""
_DAMPING_M = 0.01
_LONGEST_STEP_RAD = 0.3
_AS_LENGTHS = np.repeat([1.0, TURN_LENGTH_M], 3)
_DAMPING_M2 = np.diag((_DAMPING_M / _AS_LENGTHS) ** 2)
"""For the Jacobian as it is, whose turns are not weighed."""


def build_model(arm: Arm) -> Any:
    """The arm as a MuJoCo model with no shapes, whose only site is the tip."""
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    bodies: list[Any] = []
    for link in arm.links:
        body = (bodies[link.parent] if link.parent >= 0 else spec.worldbody).add_body(
            pos=np.divide(link.xyz_mm, MM_PER_M),
            quat=link.quaternion,
            mass=link.mass_kg,
            ipos=np.divide(link.centre_mm, MM_PER_M),
            iquat=link.inertia_quaternion,
            inertia=link.inertia_kg_m2,
            explicitinertial=True,
        )
        if hinge := link.hinge:
            body.add_joint(
                axis=hinge.axis,
                pos=np.divide(hinge.anchor_mm, MM_PER_M),
                ref=hinge.rest_rad,
                range=hinge.range_rad or (0, 0),
                armature=hinge.rotor_kg_m2,
            )
        bodies.append(body)
    bodies[arm.tip].add_site()
    return spec.compile()


class Dynamics:
    """`place` and `update` fill the arrays in place, so copy what is to be kept."""

    def __init__(self, arm: Arm, *, weightless: bool = False) -> None:
        """`weightless` leaves gravity out of the bias, for a driver that adds it."""
        self._model = build_model(arm)
        if weightless:
            self._model.opt.gravity[:] = 0.0
        self._data = data = mujoco.MjData(self._model)
        ranges = [hinge.range_rad or (-math.inf, math.inf) for hinge in arm.hinges]
        self.lower_rad, self.upper_rad = np.array(ranges).T.copy()
        self.max_torque_nm = np.array([hinge.max_torque_nm or math.inf for hinge in arm.hinges])
        count = len(ranges)
        self.tip_to_base = np.eye(4)
        self.jacobian = np.zeros((6, count))
        """The tip's velocity, then its turn rate, both in the base's frame."""
        self.mass = np.zeros((count, count))
        self.bias_nm = np.zeros(count)
        """Gravity, Coriolis and centrifugal torques."""
        # Each look-up in MuJoCo's data makes a new view, which costs as much as the kinematics.
        self._positions, self._speeds, self._anchors = data.qpos, data.qvel, data.xanchor
        self._site = data.site_xpos[0], data.site_xmat[0]
        self._halves = self.jacobian[:3], self.jacobian[3:]

    def place(self, positions: Floats) -> None:
        """Work out the tip's pose and Jacobian."""
        self._positions[:] = positions
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_comPos(self._model, self._data)
        mujoco.mj_jacSite(self._model, self._data, *self._halves, 0)
        fill_pose(*self._site, self.tip_to_base)

    def update(self, positions: Floats, speeds: Floats) -> None:
        """Also the mass matrix and the bias."""
        self.place(positions)
        self._speeds[:] = speeds
        mujoco.mj_makeM(self._model, self._data)
        mujoco.mj_fullM(self._model, self._data, self.mass)
        mujoco.mj_comVel(self._model, self._data)
        mujoco.mj_rne(self._model, self._data, 0, self.bias_nm)

    def joints_mm(self) -> Floats:
        return np.asarray(self._anchors * MM_PER_M)

    def dexterity_m(self) -> float:
        """A lower bound on how far the tip moves for a radian, in its worst direction. Zero is singular."""
        return _dexterity(self.jacobian)

    def step_towards(self, tip_to_base: Floats, drift: Floats | None = None) -> tuple[Floats, float]:
        """A damped least-squares step from the last placing, and how far off that was, in metres.

        As much of `drift` is added as leaves the tip where it is.
        """
        shift_m = (tip_to_base[:3, 3] - self.tip_to_base[:3, 3]) / MM_PER_M
        error, jacobian = (
            np.array([*shift_m.tolist(), *turn_between(self.tip_to_base, tip_to_base)]),
            self.jacobian,
        )
        left = error if drift is None else error - jacobian @ drift
        step = inverse(times_transpose(jacobian, jacobian) + _DAMPING_M2) @ left @ jacobian
        if drift is not None:
            step += drift
        longest_rad = max(map(abs, step.tolist()))
        return step / max(1.0, longest_rad / _LONGEST_STEP_RAD), math.hypot(*(_AS_LENGTHS * error).tolist())

    def reach(self, tip_to_base: Floats, start: Floats, steps: int = 60) -> Floats | None:
        """Positions near `start` that put the tip there, or None."""
        positions = start
        for _ in range(steps):
            self.place(positions)
            step, off_m = self.step_towards(tip_to_base)
            if off_m < 1e-5:
                return positions
            positions = np.clip(positions + step, self.lower_rad, self.upper_rad)
        return None


@kernel()
def fill_pose(position_m: Floats, rotation: Floats, pose: Floats) -> None:
    """From a site's position and flat rotation, as MuJoCo has them."""
    for row in range(3):
        pose[row, 3] = position_m[row] * MM_PER_M
        for column in range(3):
            pose[row, column] = rotation[3 * row + column]


@kernel()
def turn_between(first: Floats, second: Floats) -> tuple[float, float, float]:
    """The rotation vector, in the common frame, that takes the first pose's axes to the second's."""
    x = y = z = cosine = 0.0
    for axis in range(3):
        x += (first[1, axis] * second[2, axis] - first[2, axis] * second[1, axis]) / 2
        y += (first[2, axis] * second[0, axis] - first[0, axis] * second[2, axis]) / 2
        z += (first[0, axis] * second[1, axis] - first[1, axis] * second[0, axis]) / 2
        for row in range(3):
            cosine += first[row, axis] * second[row, axis] / 2
    sine = math.sqrt(x * x + y * y + z * z)
    if sine < 1e-9:  # At half a turn the axis is lost, but the size must not be.
        return (x, y, z) if cosine > 0.5 else (0.0, 0.0, math.pi)
    scale = math.atan2(sine, cosine - 0.5) / sine
    return x * scale, y * scale, z * scale


@kernel()
def times_transpose(left: Floats, right: Floats) -> Floats:
    """`left @ right.T`. At these sizes a call to BLAS costs more than the sums."""
    result = np.empty((len(left), len(right)))
    for row in range(len(left)):
        for column in range(len(right)):
            total = 0.0
            for inner in range(left.shape[1]):
                total += left[row, inner] * right[column, inner]
            result[row, column] = total
    return result


@kernel(error_model="numpy")
def inverse(matrix: Floats) -> Floats:
    """Of a symmetric positive definite matrix, which needs no pivoting."""
    result, size = matrix.copy(), len(matrix)
    for pivot in range(size):
        scale = 1.0 / result[pivot, pivot]
        result[pivot, pivot] = 1.0
        for column in range(size):
            result[pivot, column] *= scale
        for row in range(size):
            if row != pivot:
                factor, result[row, pivot] = result[row, pivot], 0.0
                for column in range(size):
                    result[row, column] -= factor * result[pivot, column]
    return result


@kernel()
def _dexterity(jacobian: Floats) -> float:
    effort, total = inverse(times_transpose(jacobian, jacobian)), 0.0
    for axis in range(6):
        total += abs(effort[axis, axis]) / (1.0 if axis < 3 else TURN_LENGTH_M**2)
    return 1 / math.sqrt(total) if total > 0 else 0.0
