import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp
from sweeps import pose

from trocar.core.calibration import Calibration
from trocar.core.errors import InputError
from trocar.core.frames import apply
from trocar.estimation import registration
from trocar.estimation.poses import poses_at
from trocar.formats.plus.config import PlusConfig
from trocar.formats.sources import open_source
from trocar.formats.tables import write_table
from trocar.formats.tracking import Tracking
from trocar.geometry.rotations import pose_matrices

TIP_MM = np.array([3.0, -4.0, 150.0])
SEEDS = st.integers(0, 2**31).map(np.random.default_rng)


def random_poses(random, count, turn_rad=0.4):
    return np.array(
        [pose(random.normal(size=3) * 100, random.normal(size=3) * turn_rad) for _ in range(count)]
    )


def swivel(random, count=100, axes=(1, 1, 1), noise_mm=0.2):
    poses = np.array([pose(turn_rad=random.normal(size=3) * 0.3 * axes) for _ in range(count)])
    poses[:, :3, 3] = [10, 20, -900] - poses[:, :3, :3] @ TIP_MM + random.normal(size=(count, 3)) * noise_mm
    return poses


def pose_table(path, poses):
    """In metres, with the scalar last, as from ROS."""
    numbers = np.hstack([poses[:, :3, 3] / 1e3, Rotation.from_matrix(poses[:, :3, :3]).as_quat()])
    write_table(path, dict(zip(["x_m", "y_m", "z_m", "qx", "qy", "qz", "qw"], numbers.T, strict=True)))
    return path


@given(SEEDS)
def test_poses_between_samples_agree_with_scipy(random):
    time_s, wanted_s = np.arange(5) / 10, random.uniform(0, 0.4, 6)
    turns = Rotation.random(5, random)
    poses = pose_matrices(np.outer(time_s, [1, 2, 3]), turns.as_quat(scalar_first=True))
    found = poses_at(wanted_s, time_s, poses @ np.diag([0.1, 0.2, 0.3, 1]))
    np.testing.assert_allclose(
        found[:, :3, :3], Slerp(time_s, turns)(wanted_s).as_matrix() * [0.1, 0.2, 0.3], atol=1e-5
    )
    np.testing.assert_allclose(found[:, :3, 3], np.outer(wanted_s, [1, 2, 3]), atol=1e-5)


def test_no_pose_is_made_up_over_a_gap_or_a_hidden_tool():
    poses = np.array([pose(), pose(), np.full((4, 4), np.nan), pose(), pose()])
    found = poses_at(np.array([-0.1, 0.05, 0.1, 0.15, 0.3, 0.7, 1.1]), np.array([0, 0.1, 0.2, 0.3, 1]), poses)
    assert np.isfinite(found).all(axis=(1, 2)).tolist() == [False, True, True, False, True, False, False]


@given(SEEDS)
def test_pivot_finds_the_tip_despite_a_slip(random):
    poses = swivel(random)
    poses[40:55, :3, 3] += [8, 0, 3]
    poses[3] = np.nan
    found = registration.pivot(poses)
    np.testing.assert_allclose(found.transform[:3, 3], TIP_MM, atol=0.35)
    assert not found.used[40:55].any() and found.residual_mm == pytest.approx(0.2 * 3**0.5, rel=0.25)
    assert found.held_out_mm > found.residual_mm


@given(SEEDS, st.booleans())
def test_landmarks_agree_with_scipy(random, flat):
    moving = random.normal(size=(6, 3)) * [50, 50, 0 if flat else 50]
    fixed = apply(random_poses(random, 1, 2)[0], moving) + random.normal(size=(6, 3)) * 0.3
    turn, misfit = Rotation.align_vectors(fixed - fixed.mean(axis=0), moving - moving.mean(axis=0))
    found = registration.landmarks(moving, fixed)
    np.testing.assert_allclose(found.transform[:3, :3], turn.as_matrix(), atol=1e-8)
    assert found.held_out_mm > found.residual_mm == pytest.approx(misfit / 6**0.5)


def test_what_cannot_be_calibrated_is_refused():
    random = np.random.default_rng(0)
    points = random.normal(size=(6, 3)) * 50
    for message, attempt in {
        "one axis only": lambda: registration.pivot(swivel(random, axes=(1, 0, 0))),
        "no point of the tool stays still": lambda: registration.pivot(random_poses(random, 50)),
        "only 5 valid": lambda: registration.pivot(swivel(random, 5)),
        "mirror image": lambda: registration.landmarks(points, points * [-1, 1, 1]),
        "1000 times the size": lambda: registration.landmarks(points, points / 1e3),
        "one line": lambda: registration.landmarks(points[:, :1] * [1, 2, 3], points),
        "do not correspond": lambda: registration.landmarks(points, np.roll(points, 1, axis=0)),
        "do not fit one another": lambda: registration.hand_eye(
            *random_poses(random, 20).reshape(2, 10, 4, 4)
        ),
    }.items():
        with pytest.raises(InputError, match=message):
            attempt()


def test_pivot_command_saves_for_trocar_and_for_plus(tmp_path, trocar):
    poses = swivel(np.random.default_rng(0), noise_mm=0)
    np.savetxt(tmp_path / "matrices.txt", poses.reshape(-1, 16))
    assert trocar("calibrate", "pivot", tmp_path / "matrices.txt", "-o", tmp_path / "tip.json").code == 0
    assert (
        trocar("calibrate", "pivot", pose_table(tmp_path / "a.csv", poses), "-o", tmp_path / "tip.xml").code
        == 0
    )
    saved = Calibration.load(tmp_path / "tip.json", "calibrate").parameters["matrix"]
    for matrix in (saved, PlusConfig.load(tmp_path / "tip.xml").transforms["StylusTipToStylus"]):
        np.testing.assert_allclose(matrix, pose(TIP_MM), atol=1e-6)


@pytest.mark.parametrize("fixed_camera", [False, True])
def test_hand_eye_command(tmp_path, trocar, fixed_camera):
    random = np.random.default_rng(0)
    hands, (camera, pattern) = random_poses(random, 15), random_poses(random, 2)
    views = np.linalg.inv(camera) @ (hands if fixed_camera else np.linalg.inv(hands)) @ pattern
    views[:, :3, 3] += random.normal(size=(15, 3)) * 0.2
    tables = pose_table(tmp_path / "hand.csv", hands), pose_table(tmp_path / "views.csv", views)
    found = json.loads(
        trocar("calibrate", "hand-eye", *tables, "--json", *["--fixed-camera"] * fixed_camera).out
    )
    np.testing.assert_allclose(found["matrix"], camera, atol=0.4)
    assert found["held_out_mm"] > found["residual_mm"] == pytest.approx(0.35, abs=0.1)


def test_landmarks_command_converts_units(tmp_path, trocar):
    (tmp_path / "a.csv").write_text("Name;X (cm);Y (cm);Z (cm)\n#1;0;0;0\n#2;1,5;0;0\n#3;0;2;0\n#4;0;0;3\n")
    (tmp_path / "b.txt").write_text("1 2 3\n16 2 3\n1 22 3\n1 2 33\n")
    found = json.loads(trocar("calibrate", "landmarks", tmp_path / "a.csv", tmp_path / "b.txt", "--json").out)
    np.testing.assert_allclose(found["matrix"], pose((1, 2, 3)), atol=1e-9)


def test_a_real_stylus_gives_the_registration_and_the_tip_of_plus(data, trocar):
    folder = data / "recordings" / "plus_probe_calibration"
    sequence, config = next(folder.glob("EightLandmark*")), next(folder.glob("*RecordPhantomLandmarks.xml"))
    found = json.loads(trocar("calibrate", "landmarks", sequence, "--config", config, "--json").out)
    theirs = PlusConfig.load(next(folder.glob("PhantomRegistration*"))).transforms["PhantomToReference"]
    landmarks_mm = PlusConfig.load(config).landmarks_mm
    apart_mm = np.linalg.norm(apply(np.array(found["matrix"]) - theirs, landmarks_mm), axis=1)
    print(found["residual_mm"], found["held_out_mm"], apart_mm.max())
    assert apart_mm.max() < 0.4

    tracking = Tracking(open_source(sequence), PlusConfig.load(config))
    stylus, tip = (tracking.recorded(f"{name}ToReference").array() for name in ("Stylus", "StylusTip"))
    for landmark in apply(theirs, landmarks_mm):
        swivelled = registration.pivot(stylus[np.linalg.norm(tip[:, :3, 3] - landmark, axis=1) < 2])
        apart_mm = np.linalg.norm((swivelled.transform - tracking.fixed["StylusTipToStylus"])[:3, 3])
        print(f"pivot: {apart_mm:.2f} mm apart")
        assert apart_mm < 3
