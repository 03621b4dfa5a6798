"""The arm as it really is: heavier or lighter than its description, with friction in every joint."""

import math

import mujoco
import numpy as np

from trocar.core.arrays import Floats
from trocar.phantoms.arm import Servo
from trocar.robot.arm import Arm
from trocar.robot.dynamics import Dynamics, build_model, fill_pose

STEP_S = 0.002
MASS_ERROR = 0.05
_DRY_SHARE, _VISCOUS_SHARE, _USUAL_NM = 0.0025, 0.005, 50.0
"""Of a joint's largest torque: its dry friction, and its viscous friction at 1 rad/s."""
_SERVO = Servo(share=0.16, step_s=STEP_S)
_JOINT_SERVO_RAD_S = 150.0


class JointedArm:
    def __init__(
        self,
        arm: Arm,
        start_rad: Floats,
        rng: np.random.Generator,
        rotors_kg_m2: Floats | float = 0.0,
        dry_share: float = _DRY_SHARE,
    ) -> None:
        """Each link, and the probe, is 5% too heavy or too light. The rotors are beyond its description."""
        self._model = model = build_model(arm)
        errors = 1 + MASS_ERROR * rng.choice([-1, 1], model.nbody)
        model.body_mass *= errors
        model.body_inertia *= errors[:, None]
        self._limits_nm = np.array([hinge.max_torque_nm or math.inf for hinge in arm.hinges])
        sizes_nm = np.where(np.isfinite(self._limits_nm), self._limits_nm, _USUAL_NM)
        model.dof_frictionloss, model.dof_damping = dry_share * sizes_nm, _VISCOUS_SHARE * sizes_nm
        model.dof_armature = np.maximum(model.dof_armature, rotors_kg_m2)
        # MuJoCo's default lets a joint creep, which would hide sticking.
        model.dof_solref, model.dof_solimp[:, :2] = (2 * STEP_S, 1.0), 0.99
        model.opt.timestep = STEP_S
        self._data = data = mujoco.MjData(model)
        mujoco.mj_setConst(model, data)
        self.probe_kg = float(model.body_mass[model.site_bodyid[0]])
        self.positions, self._speeds, self._applied = data.qpos, data.qvel, data.qfrc_applied
        self._bias_nm = data.qfrc_bias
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

    def servo(self, positions: Floats, speeds: Floats, tip_force_n: Floats) -> None:
        """The maker's own joint servos, which friction and the tissue's push deflect a little."""
        rad_s, torques_nm = _JOINT_SERVO_RAD_S, np.empty_like(positions)
        wanted = rad_s * (rad_s * (positions - self.positions) + 2 * (speeds - self._speeds))
        mujoco.mj_mulM(self._model, self._data, torques_nm, wanted - rad_s**2 * STEP_S * speeds)
        self.drive(torques_nm + self._bias_nm, tip_force_n)

    def weight_nm(self) -> Floats:
        """What a driver that knows only the arm's description adds for gravity."""
        self._servo.update(self.positions, np.zeros_like(self.positions))
        return self._servo.bias_nm

    def follow(self, probe_to_base: Floats) -> None:
        self._servo.place(self.positions)
        self.positions += _SERVO.step(self._servo.step_towards(probe_to_base)[0])
        self._settle()

    def hold(self) -> None:
        if self._speeds.any():
            self._speeds[:] = 0.0
            self._settle()

    def _settle(self) -> None:
        mujoco.mj_step1(self._model, self._data)
        mujoco.mj_jacSite(self._model, self._data, self._jacobian, None, 0)
        fill_pose(*self._site, self.probe_to_base)
