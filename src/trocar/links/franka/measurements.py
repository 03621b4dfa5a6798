"""libfranka's RobotState in trocar's frames and signs. Units stay SI."""

from typing import Any, NamedTuple

import numpy as np

from trocar.core.arrays import Floats

_GRAVITY_M_S2 = 9.81
"""libfranka takes the base to be upright."""


class Measurement(NamedTuple):
    stamp_s: float
    joints: Floats
    pose: Floats
    """Of the flange in the base, whatever end effector is set."""
    wrench: Floats | None
    """What acts on the tool, its weight included, about the flange and in its axes."""


def measurement_of(state: Any) -> Measurement:
    effector_to_flange = _matrix(state.F_T_EE)
    pose = _matrix(state.O_T_EE) @ np.linalg.inv(effector_to_flange)
    wrench = None
    # The estimate is exactly zero near a singularity, where a real force would go unseen.
    if any(exerted := state.K_F_ext_hat_K):
        frame = effector_to_flange @ _matrix(state.EE_T_K)
        force, torque = -np.reshape(exerted, (2, 3)) @ frame[:3, :3].T
        weight = -state.m_total * _GRAVITY_M_S2 * pose[2, :3]
        torque += _cross(frame[:3, 3], force) + _cross(state.F_x_Ctotal, weight)
        wrench = np.concatenate([force + weight, torque])
    return Measurement(state.time.to_sec(), np.array(state.q), pose, wrench)


def _matrix(columns: list[float]) -> Floats:
    return np.reshape(columns, (4, 4)).T


def _cross(a: Floats, b: Floats) -> Floats:
    """NumPy's own costs a twentieth of a cycle."""
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])
