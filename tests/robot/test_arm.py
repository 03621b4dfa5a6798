"""Arms from files, and their dynamics against MuJoCo's own reading and against closed forms."""

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from trocar.core.errors import InputError
from trocar.robot import load_chain
from trocar.robot.arm import Arm, built_in_arm, load_arm
from trocar.robot.dynamics import Dynamics, inverse, turn_between

RANDOM = np.random.default_rng(0)
POSITIONS, SPEEDS = RANDOM.uniform(-1.2, 1.2, (2, 7))


def urdf(joints, kind="revolute", extra=""):
    inertial = '<mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>'
    parts = [
        f'<link name="l{n + 1}"><inertial>{inertial}</inertial>{extra}</link>'
        f'<joint name="j{n}" type="{kind}"><parent link="l{n}"/>'
        f'<child link="l{n + 1}"/><origin xyz="0 0 0.1"/><axis xyz="0 {n % 2} {1 - n % 2}"/>'
        '<limit lower="-2" upper="2" effort="9" velocity="1"/></joint>'
        for n in range(joints)
    ]
    return f'<robot name="r"><link name="l0"/>{"".join(parts)}</robot>'


def test_a_stored_arm_has_the_dynamics_of_its_file(data):
    path = data / "anatomy/arm-models/iiwa14_nomesh.xml"
    dynamics = Dynamics(Arm.model_validate_json(load_arm(path).model_dump_json()))
    dynamics.update(POSITIONS, SPEEDS)
    model = mujoco.MjModel.from_xml_path(str(path))
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
    state = mujoco.MjData(model)
    state.qpos, state.qvel, state.qacc = POSITIONS, SPEEDS, np.arange(7)
    mujoco.mj_inverse(model, state)
    assert dynamics.mass @ np.arange(7) + dynamics.bias_nm == pytest.approx(state.qfrc_inverse)
    assert dynamics.tip_to_base[:3, 3] == pytest.approx(1e3 * state.site("attachment_site").xpos)
    assert list(dynamics.max_torque_nm) == [320, 320, 176, 176, 110, 40, 40]


def test_a_urdf_with_fingers_agrees_with_the_chain(data):
    path = data / "anatomy/arm-models/panda_nomesh.urdf"
    dynamics = Dynamics(load_arm(path))
    dynamics.place(POSITIONS)
    pose, jacobian = load_chain(path, "panda_hand").kinematics(POSITIONS)
    assert dynamics.tip_to_base == pytest.approx(pose, abs=1e-6)
    assert dynamics.jacobian * np.repeat([1e3, 1], 3)[:, None] == pytest.approx(jacobian, abs=1e-6)


def test_an_arm_held_out_level_needs_the_torque_of_its_weights():
    arm, dynamics = built_in_arm(), Dynamics(built_in_arm())
    dynamics.update(np.array([0, np.pi / 2, 0, 0, 0, 0, 0]), np.zeros(7))
    starts_mm = np.cumsum([0, *(link.xyz_mm[2] for link in arm.links[2:])])
    moment = sum(
        link.mass_kg * (at + link.centre_mm[2]) for link, at in zip(arm.links[1:], starts_mm, strict=True)
    )
    assert dynamics.bias_nm[1] == pytest.approx(-9.81 * moment / 1e3)
    assert dynamics.dexterity_m() < 1e-6


def test_dexterity_bounds_the_least_singular_value_and_reach_gets_there():
    dynamics = Dynamics(built_in_arm())
    dynamics.place(POSITIONS)
    least = np.linalg.svd(dynamics.jacobian * np.repeat([1, 0.3], 3)[:, None])[1][-1]
    assert least / 6**0.5 <= dynamics.dexterity_m() <= least
    goal = dynamics.tip_to_base.copy()
    dynamics.place(dynamics.reach(goal, POSITIONS + 0.2))
    assert dynamics.tip_to_base == pytest.approx(goal, abs=0.02)
    goal[0, 3] = 5000
    assert dynamics.reach(goal, POSITIONS) is None


def test_turns_and_inverses_agree_with_scipy():
    for first, second in zip(Rotation.random(30, 1), Rotation.random(30, 2), strict=True):
        wanted = (second * first.inv()).as_rotvec()
        assert turn_between(first.as_matrix(), second.as_matrix()) == pytest.approx(wanted)
    assert np.linalg.norm(turn_between(np.eye(3), np.diag([1.0, -1, -1]))) == pytest.approx(np.pi)
    matrix = np.cov(RANDOM.standard_normal((7, 12)))
    assert inverse(matrix) == pytest.approx(np.linalg.inv(matrix))


def test_missing_mesh_files_do_not_matter(tmp_path):
    shape = '<collision><geometry><mesh filename="package://lab/link.stl"/></geometry></collision>'
    (path := tmp_path / "arm.urdf").write_text(urdf(6, extra=shape))
    assert [hinge.max_torque_nm for hinge in load_arm(path).hinges] == [9] * 6


@pytest.mark.parametrize(
    ("text", "flange", "cause"),
    [
        (urdf(4), None, "4 joints"),
        (urdf(7, "prismatic"), "l7", "turning joint"),
        (urdf(7), "hand", "no link or site 'hand'"),
        ("<robot", None, "cannot load"),
    ],
)
def test_an_unusable_arm_is_refused_by_name(tmp_path, text, flange, cause):
    (path := tmp_path / "arm.urdf").write_text(text)
    with pytest.raises(InputError, match=f"arm.urdf.*{cause}"):
        load_arm(path, flange)
