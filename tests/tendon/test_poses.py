"""Fitting to poses, on robots whose orientation has a closed form."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.spatial.transform import Rotation

from trocar.core.errors import InputError
from trocar.formats.tables import write_table
from trocar.procedures import tendon

TRACKER, MARKER = Rotation.from_rotvec([0.4, -1.9, 0.7]), Rotation.from_rotvec([2.0, 0.5, -1.0])
NOISE_RAD = 0.003


def pointer(motors):
    """Pan, tilt, and a roll that turns the tip on the spot, so that no point shows it."""
    turns = Rotation.from_euler("ZXY", motors)
    return turns.apply([0, 80, 0]), turns


def arc(motors):
    """100 mm long, and bent by the first two motors."""
    bend, angle = motors[:, :2], np.linalg.norm(motors[:, :2], axis=1, keepdims=True)
    tips_mm = 100 / angle * np.hstack([bend / angle * (1 - np.cos(angle)), np.sin(angle)])
    return tips_mm, Rotation.from_rotvec(np.column_stack([-bend[:, 1], bend[:, 0], 0 * angle]))


def tracked(robot, motors, noisy=True):
    rng, poses = np.random.default_rng(1), np.tile(np.eye(4), (len(motors), 1, 1))
    tips_mm, turns = robot(motors)
    jitter = Rotation.from_rotvec(noisy * rng.normal(0, NOISE_RAD, tips_mm.shape))
    poses[:, :3, :3] = (jitter * TRACKER * turns * MARKER).as_matrix()
    poses[:, :3, 3] = TRACKER.apply(tips_mm) + 200 + noisy * rng.normal(0, 0.05, tips_mm.shape)
    return poses


def angles_rad(table, poses):
    found = Rotation.from_quat(table["tip_qw", "tip_qx", "tip_qy", "tip_qz"].to_numpy(), scalar_first=True)
    return (found * Rotation.from_matrix(poses[:, :3, :3]).inv()).magnitude()


@pytest.mark.parametrize(("robot", "count", "tool"), [(pointer, 3, None), (arc, 2, "constant-curvature:100")])
def test_the_orientation_is_learned_despite_gaps_and_flips(robot, count, tool):
    motors, others = np.random.default_rng(0).uniform(-0.9, 0.9, (2, 200, count))
    poses = tracked(robot, motors)
    poses[::7, :3, :3], poses[3:100:25, :3, :2] = np.nan, -poses[3:100:25, :3, :2]
    fitted, truth = tendon.fit(motors, tool, tip=poses), tracked(robot, others, noisy=False)
    table = fitted.predict(others)
    assert angles_rad(table, truth).mean() < NOISE_RAD
    np.testing.assert_allclose(table[:, :3], truth[:, :3, 3], atol=0.4)
    assert fitted.model.parameters.orientation95_rad == pytest.approx(2.8 * NOISE_RAD, rel=0.4)

    rotation, jacobian = fitted.model.turn(others[0])
    turned = [fitted.model.turn(others[0] + step).rotation @ rotation.T for step in 1e-6 * np.eye(count)]
    np.testing.assert_allclose(Rotation.from_matrix(turned).as_rotvec().T / 1e-6, jacobian, atol=1e-4)


def test_the_commands_take_a_pose_and_give_one_unless_only_the_point_is_named(trocar, tmp_path):
    motors = np.random.default_rng(0).uniform(-0.9, 0.9, (100, 2))
    poses, (log, cal, out) = tracked(arc, motors), (tmp_path / name for name in ("l.csv", "c.json", "o.csv"))
    quaternions = Rotation.from_matrix(poses[:, :3, :3]).as_quat()
    names = ["cmd_1", "cmd_2", "tip_x_mm", "tip_y_mm", "tip_z_mm", "tip_qx", "tip_qy", "tip_qz", "tip_qw"]
    write_table(log, dict(zip(names, np.hstack([motors, poses[:, :3, 3], quaternions]).T, strict=True)))
    fit = ["tendon", "fit", log, "--tool", "constant-curvature:100", "-o", cal, "--json"]
    for tip in ([], ["--tip", "tip_*"]):
        assert json.loads(trocar(*fit, *tip).out)["orientation95_deg"] < 1
        assert not trocar("tendon", "predict", cal, log, *tip, "--adapt", "-o", out).code
        assert angles_rad(pl.read_csv(out), poses).mean() < 3 * NOISE_RAD
    assert "orientation95_deg" not in trocar(*fit, "--tip", "tip_x_mm,tip_y_mm,tip_z_mm").out
    with pytest.raises(InputError, match="points alone"):
        tendon.load(cal).model.turn(motors[0])
