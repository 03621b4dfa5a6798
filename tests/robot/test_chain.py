import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from trocar.core.errors import InputError
from trocar.robot import Chain, Description, Drive, Joint, RemoteCentre, constant_curvature, load_chain

ARM = """<?xml version="1.0"?>
<robot name="arm">
  <joint name="camera_mount" type="fixed"><parent link="base"/><child link="camera"/></joint>
  <joint name="follower" type="revolute"><parent link="slider"/><child link="finger"/>
    <origin xyz="0 0 0.02"/><axis xyz="0 2 0"/><mimic joint="shoulder" multiplier="-2" offset="0.1"/></joint>
  <joint name="shoulder" type="revolute"><parent link="base"/><child link="upper"/>
    <origin xyz="0.01 0 0.1" rpy="0.3 -0.2 0.5"/><limit lower="-1" upper="2" velocity="3"/></joint>
  <joint name="slide" type="prismatic"><parent link="upper"/><child link="slider"/>
    <axis xyz="0 0 1"/><limit lower="0" upper="0.2" velocity="0.05"/></joint>
  <joint name="end" type="fixed"><parent link="finger"/><child link="tip"/><origin xyz="0 0 0.03"/></joint>
</robot>"""


def urdf(tmp_path, text=ARM):
    (tmp_path / "arm.urdf").write_text(text)
    return tmp_path / "arm.urdf"


def test_the_dvrk_gives_the_tips_that_its_authors_derived(data):
    rows = np.loadtxt(data / "tendon/dvrk-hwang2020/pick_place.csv", delimiter=",", skiprows=1)
    poses = load_chain("dvrk-psm").along(rows[:, 7:13] * [1, 1, 1e3, 1, 1, 1]).tip_to_base
    np.testing.assert_allclose(poses[:, :3, 3], rows[:, 13:16], atol=1e-3)


def test_a_urdf_with_a_branch_a_slide_and_a_mimic_matches_composed_rotations(tmp_path):
    chain = load_chain(urdf(tmp_path))
    assert chain.names == ["shoulder", "slide"]
    np.testing.assert_allclose([chain.lower, chain.upper, chain.max_speed], [[-1, 0], [2, 200], [3, 50]])
    upper = Rotation.from_euler("xyz", [0.3, -0.2, 0.5]) * Rotation.from_rotvec([0.4, 0, 0])
    finger = upper * Rotation.from_rotvec([0, -2 * 0.4 + 0.1, 0])
    pose = chain.kinematics([0.4, 70]).tip_to_base
    np.testing.assert_allclose(pose[:3, :3], finger.as_matrix(), atol=1e-12)
    np.testing.assert_allclose(
        pose[:3, 3], np.array([10, 0, 100]) + upper.apply([0, 0, 90]) + finger.apply([0, 0, 30])
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</robot>", "", "well-formed"),
        ('xyz="0 0 0.02"', 'xyz="0 0 ${length}"', "xacro"),
        ('type="prismatic"', 'type="floating"', "'floating' is not read"),
        ('joint="shoulder"', 'joint="sholder"', "Did you mean 'shoulder'"),
        ('joint="shoulder"', 'joint="follower"', "in a ring"),
        ('<parent link="base"/><child link="upper"/>', '<parent link="tip"/><child link="upper"/>', "loop"),
        (
            '<parent link="base"/><child link="camera"/>',
            '<parent link="finger"/><child link="lens"/>',
            "any of",
        ),
    ],
)
def test_a_bad_urdf_is_refused_with_its_name_and_the_cause(tmp_path, old, new, message):
    with pytest.raises(InputError, match=rf"arm\.urdf.*{message}"):
        load_chain(urdf(tmp_path, ARM.replace(old, new)))


@given(st.integers(0, 1000), st.sampled_from(["dvrk-psm", "micro-iges-like", "arcs"]))
def test_jacobians_match_finite_differences(seed, name):
    chain = Chain(constant_curvature([60, 40])) if name == "arcs" else load_chain(name)
    positions = np.random.default_rng(seed).uniform(-1, 1, len(chain)) * np.where(chain.slides, 20, 1)
    ahead, behind = (
        chain.along(positions + sign * 1e-6 * np.eye(len(chain))).tip_to_base for sign in (1, -1)
    )
    turns = Rotation.from_matrix(ahead[:, :3, :3] @ behind[:, :3, :3].mT).as_rotvec()
    expected = np.hstack([(ahead - behind)[:, :3, 3], turns]).T / 2e-6
    np.testing.assert_allclose(chain.kinematics(positions).jacobian, expected, atol=1e-6)


@pytest.mark.parametrize("heading", [0.0, 0.8, 2.0])
def test_an_arc_bent_by_a_right_angle_ends_where_a_circle_does(heading):
    bend, radius = math.pi / 2, 200 / math.pi
    pose = Chain(constant_curvature([100])).kinematics(
        [-bend * math.sin(heading), bend * math.cos(heading), 0]
    )[0]
    assert math.dist(pose[:3, 3], radius * np.array([math.cos(heading), math.sin(heading), 1])) < 1.2


@pytest.mark.parametrize("angles", [[0.3, -1.0, 2.5], [0.7, math.pi / 2, -0.4], [3.0, -math.pi / 2, 1.0]])
def test_a_fixed_joint_keeps_its_pose_even_in_gimbal_lock(angles):
    pose = np.eye(4)
    pose[:3] = np.column_stack([Rotation.from_euler("xyz", angles).as_matrix(), [1, 2, 3]])
    chain = Chain(Description(name="fixed", drives=[Drive(name="idle")], joints=[Joint.from_pose("a", pose)]))
    np.testing.assert_allclose(chain.kinematics([0]).tip_to_base, pose, atol=1e-12)


def test_the_dvrks_shaft_always_passes_through_its_origin_and_no_other_point():
    chain, positions = load_chain("dvrk-psm"), np.array([0.0, 0.0, 150, 1, 0.5, -0.5])
    assert RemoteCentre(chain, "shaft", (0, 0, 0)).distance_mm(positions + 0.4) < 1e-9
    assert RemoteCentre(chain, "shaft", (3, 4, -50)).distance_mm(positions) == pytest.approx(5)
