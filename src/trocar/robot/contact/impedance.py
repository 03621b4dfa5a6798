"""Impedance control in the task coordinates y, with an energy tank. SI units inside.

    torque = bias + J^T (L (y''set - J' q') + D (y'set - y') + K (y_set - y) - contact) + integral + posture

L is the arm's inertia in those coordinates, K = w^2 L and D = 2 w L, so every direction is critically damped
at the bandwidth w. Hands-on, u and v count as having no inertia to hold, which leaves them no stiffness.
"""

import math
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats, kernel
from trocar.robot.contact.task import D, Task
from trocar.robot.dynamics import Dynamics, inverse, times_transpose

TANK_J, RESERVE_J = 1.0, 0.1
"""Below the reserve, whatever would give the arm energy fades out, and only damping is left."""
_INTEGRAL_SHARE = 0.3
_POSTURE_RAD_S = 12.0
_MOST_PUSH_N = 25.0
HOLD_N_MM = 2.0
"""Hands-on, this spring ties the probe to a spot that slips along behind it."""


class ImpedanceSettings(NamedTuple):
    bandwidth_rad_s: float
    """w. Higher follows more closely, and shakes on a slow link or an elastic arm."""
    power_w: float
    """What flows into the tank. At zero the controller is passive."""
    feedforward: bool = True
    """False leaves the bare spring and damper."""


class Motion(NamedTuple):
    """Of the set-point, in millimetres and radians."""

    position: Floats
    velocity: Floats
    acceleration: Floats
    yielding: bool = False
    """Whether u and v are left to a hand."""


class Impedance:
    def __init__(self, dynamics: Dynamics, settings: ImpedanceSettings, tick_s: float) -> None:
        self._dynamics = dynamics
        self._constants = settings.bandwidth_rad_s, float(settings.feedforward), settings.power_w, tick_s
        self._posture = np.zeros_like(dynamics.bias_nm)
        self._memory = np.zeros(len(self._posture) + 1)
        """The integral, by joints since the model's errors are, and then the energy in the tank."""
        self._last_jacobian = np.zeros_like(dynamics.jacobian)

    @property
    def tank_j(self) -> float:
        return float(self._memory[-1])

    def start(self, positions: Floats) -> None:
        self._posture = positions.copy()
        self._memory[:-1], self._memory[-1], self._last_jacobian[:] = 0.0, TANK_J, np.nan

    def torques(
        self, task: Task, positions: Floats, speeds: Floats, wanted: Motion, press_n: float
    ) -> Floats:
        """For the state that the dynamics and the task were last given. `press_n` is the force expected."""
        arm = self._dynamics
        return _torques(
            arm.jacobian,
            arm.mass,
            arm.bias_nm,
            arm.max_torque_nm,
            self._posture,
            positions,
            speeds,
            task.gradient,
            task.coordinates,
            wanted.position,
            wanted.velocity,
            wanted.acceleration,
            wanted.yielding,
            press_n,
            self._constants,
            self._memory,
            self._last_jacobian,
        )


@kernel(error_model="numpy")
def _torques(
    tip_jacobian: Floats,
    mass: Floats,
    bias: Floats,
    limits: Floats,
    posture: Floats,
    positions: Floats,
    speeds: Floats,
    gradient: Floats,
    measured: Floats,
    position: Floats,
    velocity: Floats,
    acceleration: Floats,
    hands_on: bool,
    press_n: float,
    constants: tuple[float, float, float, float],
    memory: Floats,
    last_jacobian: Floats,
) -> Floats:
    bandwidth, feedforward, power_w, tick_s = constants
    count = len(speeds)
    jacobian = times_transpose(gradient, tip_jacobian.T.copy())
    response = times_transpose(jacobian, inverse(mass))
    mobility = times_transpose(response, jacobian)
    inertia = held = inverse(mobility)
    free_kg = 1 / max(mobility[0, 0], mobility[1, 1])
    if hands_on:
        mobility[0, 0] = mobility[1, 1] = 1e9
        held = inverse(mobility)

    # Accelerations, until an inertia makes forces of them: spring, set velocity, damper and feedforward.
    asked, pull = np.zeros((4, 6)), np.empty((2, count))
    for axis in range(6):
        scale = 1e-3 if axis < 3 else 1.0
        asked[0, axis] = bandwidth**2 * scale * (position[axis] - measured[axis])
        asked[1, axis] = feedforward * scale * 2 * bandwidth * velocity[axis]
        asked[3, axis] = feedforward * scale * acceleration[axis]
        for joint in range(count):
            asked[2, axis] -= 2 * bandwidth * jacobian[axis, joint] * speeds[joint]
            if not math.isnan(last_jacobian[axis, joint]):
                change = jacobian[axis, joint] - last_jacobian[axis, joint]
                asked[3, axis] -= feedforward * change / tick_s * speeds[joint]
            last_jacobian[axis, joint] = jacobian[axis, joint]
    forces, ahead = times_transpose(asked, held), times_transpose(asked, inertia)
    wrench = np.empty((2, 6))  # What may give energy, and what only takes it.
    for axis in range(6):
        wrench[0, axis], wrench[1, axis] = forces[0, axis] + forces[1, axis] + ahead[3, axis], forces[2, axis]
        if hands_on and axis < D:
            wrench[0, axis] += 1e3 * HOLD_N_MM * asked[0, axis] / bandwidth**2
            wrench[1, axis] += 0.7 * free_kg * asked[2, axis]
    at_tip, push = times_transpose(wrench, gradient.T.copy()), 0.0
    for axis in range(3):
        push += (at_tip[0, axis] + at_tip[1, axis]) ** 2
    share = min(1.0, _MOST_PUSH_N / math.sqrt(push))
    for axis in range(6):
        wrench[0, axis], wrench[1, axis] = share * wrench[0, axis], share * wrench[1, axis]
    wrench[0, D] -= feedforward * press_n

    for joint in range(count):
        pull[0, joint] = _POSTURE_RAD_S**2 * (posture[joint] - positions[joint])
        pull[1, joint] = -2 * _POSTURE_RAD_S * speeds[joint]
    # The spring settles at the nearest posture in joint angles, which is what `reach` foresees.
    spanned = times_transpose(
        times_transpose(pull, tip_jacobian), inverse(times_transpose(tip_jacobian, tip_jacobian))
    )
    for joint in range(count):
        for axis in range(6):
            pull[0, joint] -= tip_jacobian[axis, joint] * spanned[0, axis]
    parts, felt = times_transpose(pull, mass), times_transpose(times_transpose(pull, jacobian), inertia)
    integrating = feedforward * _INTEGRAL_SHARE * bandwidth * tick_s
    for joint in range(count):
        for axis in range(6):
            memory[joint] += (share == 1) * integrating * jacobian[axis, joint] * forces[0, axis]
        parts[0, joint] += memory[joint]
    watts = np.zeros(2)
    for part in range(2):
        for joint in range(count):
            for axis in range(6):
                parts[part, joint] += jacobian[axis, joint] * (wrench[part, axis] - felt[part, axis])
            watts[part] += parts[part, joint] * speeds[joint]

    given = min(max(memory[count] / RESERVE_J, 0.0), 1.0) if watts[0] > 0 else 1.0
    memory[count] = min(memory[count] + tick_s * (power_w - given * watts[0] - watts[1]), TANK_J)
    torques = np.empty(count)
    for joint in range(count):
        torque = bias[joint] + given * parts[0, joint] + parts[1, joint]
        torques[joint] = min(max(torque, -limits[joint]), limits[joint])
    return torques
