"""The arm as it really is: heavier or lighter than its description, with friction in every joint."""

import math

import mujoco
import numpy as np

from trocar.core.arrays import Floats
from trocar.robot.arm import Arm
from trocar.robot.dynamics import Dynamics, build_model, fill_pose

STEP_S = 0.002
MASS_ERROR = 0.05
_DRY_SHARE, _VISCOUS_SHARE, _USUAL_NM = 0.0025, 0.005, 50.0
"""Of a joint's largest torque: its dry friction, and its viscous friction at 1 rad/s."""
_SERVO_RAD_S = 80.0


class Robot:
    def __init__(self, arm: Arm, start_rad: Floats, rng: np.random.Generator) -> None:
        """Each link, and the probe, is 5% too heavy or too light."""
        self._model = model = build_model(arm)
        errors = 1 + MASS_ERROR * rng.choice([-1, 1], model.nbody)
        model.body_mass *= errors
        model.body_inertia *= errors[:, None]
        self._limits_nm = np.array([hinge.max_torque_nm or math.inf for hinge in arm.hinges])
        sizes_nm = np.where(np.isfinite(self._limits_nm), self._limits_nm, _USUAL_NM)
        model.dof_frictionloss, model.dof_damping = _DRY_SHARE * sizes_nm, _VISCOUS_SHARE * sizes_nm
        # MuJoCo's default lets a joint creep, which would hide sticking.
        model.dof_solref, model.dof_solimp[:, :2] = (2 * STEP_S, 1.0), 0.99
        model.opt.timestep = STEP_S
        self._data = data = mujoco.MjData(model)
        mujoco.mj_setConst(model, data)
        self.probe_kg = float(model.body_mass[model.site_bodyid[0]])
        self.positions, self._speeds, self._applied = data.qpos, data.qvel, data.qfrc_applied
        self._site = data.site_xpos[0], data.site_xmat[0]
        self._jacobian = np.zeros((3, model.nv))
        self._servo = Dynamics(arm)
        self.probe_to_base = np.eye(4)
        self.positions[:] = start_rad
        self._settle()

    def drive(self, torques_nm: Floats, tip_force_n: Floats) -> None:
        limits_nm = self._limits_nm
        self._applied[:] = (
            np.minimum(np.maximum(torques_nm, -limits_nm), limits_nm) + tip_force_n @ self._jacobian
        )
        mujoco.mj_step2(self._model, self._data)
        self._settle()

    def weight_nm(self) -> Floats:
        """What a driver that knows only the arm's description adds for gravity."""
        self._servo.update(self.positions, np.zeros_like(self.positions))
        return self._servo.bias_nm

    def follow(self, probe_to_base: Floats) -> None:
        """A stiff position servo, which lags and which no force deflects."""
        self._servo.place(self.positions)
        self.positions += self._servo.step_towards(probe_to_base)[0] * _SERVO_RAD_S * STEP_S
        self._settle()

    def hold(self) -> None:
        if self._speeds.any():
            self._speeds[:] = 0.0
            self._settle()

    def _settle(self) -> None:
        mujoco.mj_step1(self._model, self._data)
        mujoco.mj_jacSite(self._model, self._data, self._jacobian, None, 0)
        fill_pose(*self._site, self.probe_to_base)
