"""Tracking, priorities and teleoperation, judged by the phantom's truth."""

import copy

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from trocar.core.errors import InputError
from trocar.core.validation import validated
from trocar.models.tendon.control import Controller
from trocar.procedures import tendon
from trocar.procedures.tendon.settings import Settings
from trocar.robot import Chain, Description, Drive, Joint, RemoteCentre, load_chain
from trocar.robot.chain import X, Y, Z
from trocar.studies.tendon.trials import SETTLING_S


def test_a_healthy_tool_tracks_its_circle_with_no_alarm(rig):
    bench = rig().start(7)
    assert bench.rmse_mm(5) < 0.15
    assert bench.outcomes[-1].readings["laps"] > 1
    assert not any(outcome.alarms for outcome in bench.outcomes[10:])
    estimates = [outcome.readings["tip_mm"] for outcome in bench.outcomes[200:]]
    inside = [
        np.linalg.norm(e.value - tip) < e.radius95 for e, tip in zip(estimates, bench.tips[200:], strict=True)
    ]
    assert np.mean(inside) > 0.95


def test_a_locked_elbow_defeats_the_fixed_model_and_is_learned_within_a_quarter_lap(rig):
    fixed, adaptive = rig(adapt=False).start(), rig().start()
    for bench in (fixed, adaptive):
        bench.inject("lock_elbow1")
        bench.run(SETTLING_S + 4)
    assert fixed.rmse_mm(4) > 2
    assert adaptive.rmse_mm(4) < 0.25


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ("lock_elbow1", "elbow1 does not follow"),
        ("lock_wrist", "wrist_pitch does not follow"),
        ("slack_tendon", "elbow2"),
        ("broken_tendon", "jaw_yaw"),
        ("tip_load", "loaded"),
        ("friction", ""),
    ],
)
def test_each_fault_is_made_up_for_and_named(rig, fault, named):
    bench = rig()
    bench.phantom.motors[4] = 0.5  # So that the jaw's tendon is one that the path needs.
    bench.start().inject(fault)
    if bench.run(3).state == "paused":  # A tendon may displace the tip just as a tracker that has shifted.
        assert (fault.endswith("tendon"), bench.codes[0]) == (True, "tracker")
        bench.run(0.1, "accept")
        bench.start(0.1)
    assert bench.run(7).state == "enabled"
    assert bench.rmse_mm(5) < 0.4
    assert any(named in outcome.readings["diagnosis"] for outcome in bench.outcomes[200:])


def test_the_height_is_held_in_the_redundancy_at_no_cost_to_the_path(rig):
    circle = {"centre_mm": [0, 0, 34.5], "radius_mm": 6}
    holding, free = (rig(circle=circle, aims=aims).start(8) for aims in (["height"], []))
    assert holding.rmse_mm(4, axes=3) < 0.5 * free.rmse_mm(4, axes=3)
    assert holding.rmse_mm(4) < 0.2


def test_a_path_from_a_file_is_followed_once_in_three_axes(rig, tmp_path):
    (tmp_path / "path.csv").write_text("X (cm);Y (cm);Z (cm)\n1,2;0;3,4\n1,2;0,8;3,3\n0,6;1,4;3,2\n")
    path = validated(Settings, {"path": "path.csv"}, file=tmp_path / "rig.toml").path
    bench = rig(circle=None, path=path, axes="xyz").start(5)
    assert bench.outcomes[-1].readings["laps"] == 1
    assert np.linalg.norm(bench.tips[-1] - [6, 14, 32]) < 0.3


def test_a_master_moves_the_tip_by_its_scale_and_only_while_clutched_in(rig):
    def hand(time_s):
        """20 mm along x, back again with the clutch released, then 8 mm along y."""
        if 2.5 < time_s < 3:
            return None
        return np.array([20 * np.clip(time_s - 1, 0, 1) * (time_s < 3), 8 * np.clip(time_s - 3.5, 0, 1), 0])

    bench = rig(circle=None)
    bench.phantom.hand = hand
    start = bench.start(0.8).tips[-1]
    bench.run(4.5)
    np.testing.assert_allclose((bench.tips[-1] - start)[:2], [5, 2], atol=0.3)


def held_on_an_arm():
    """The Micro-IGES-like tool on a gantry with a gimbal, so that its shaft could leave the port."""
    tool = load_chain("micro-iges-like").description
    drives = [Drive(name=name, slides=True, lower=-30, upper=30, max_speed=100) for name in "xyz"]
    drives += [Drive(name=name, lower=-0.5, upper=0.5, max_speed=1) for name in ("tilt", "pan")]
    joints = [
        Joint(link=d.name, drive=d.name, axis=axis) for d, axis in zip(drives, (X, Y, Z, X, Y), strict=True)
    ]
    joints.append(Joint(link="tube", xyz_mm=(0, 0, 100)))
    return Chain(Description(name="arm", drives=drives + tool.drives, joints=joints + tool.joints))


@pytest.fixture(scope="module")
def drive_arm():
    """Steers the arm's tip 25 mm sideways, and returns the arm with the motors' path."""
    arm = held_on_an_arm()
    motors = np.random.default_rng(0).uniform(arm.lower, arm.upper, (200, len(arm)))
    log = tendon.Log(motors, arm.along(motors).tip_to_base[:, :3, 3])
    model = tendon.Model.from_calibration(tendon.fit(log, arm).calibration)

    def drive(**settings):
        controller, home = Controller(model, Settings(**settings)), (arm.lower + arm.upper) / 2
        tip, _, state = model.move(home)
        controller.start(model, home, state)
        targets = tip + np.outer(np.minimum(np.arange(400) / 150, 1), [20, 15, -5])
        path = np.array([controller.command(controller.solve(model, target)[0]) for target in targets])
        assert np.linalg.norm(arm.kinematics(path[-1]).tip_to_base[:3, 3] - targets[-1]) < 0.05
        return arm, path

    return drive


def test_the_shaft_keeps_to_its_remote_centre(drive_arm):
    arm, free = drive_arm()
    port = RemoteCentre(arm, "tube", (0, 0, 60))
    _, pivoting = drive_arm(remote_centre={"link": "tube", "point_mm": (0, 0, 60)})
    assert max(map(port.distance_mm, pivoting)) < 0.02
    assert port.distance_mm(free[-1]) > 3


def test_an_orientation_is_reached_in_the_redundancy(drive_arm):
    arm, path = drive_arm(aims=["orientation"], direction=(-0.6, 0, 0.8))
    np.testing.assert_allclose(arm.kinematics(path[-1]).tip_to_base[:3, 2], [-0.6, 0, 0.8], atol=0.01)


def test_the_tips_direction_is_held_by_a_model_that_was_fitted_to_poses(rig, rehearsal):
    """The tracker is turned by a radian, which the nominal tool knows nothing of."""
    phantom, turn = copy.deepcopy(rehearsal.phantom), Rotation.from_rotvec([0, 0, 1.0]).as_matrix()
    motors, poses = tendon.excite("micro-iges-like", share=0.7, rate_hz=8).motors, []
    for row in motors:
        for _ in range(4):
            phantom.tool.settle(row.tolist(), 0.1)
        joints = Rotation.from_rotvec([np.eye(3)[joint.axis] * joint.angle for joint in phantom.tool.joints])
        poses.append(np.eye(4))
        poses[-1][:3, :3] = turn @ phantom._turn.T @ np.linalg.multi_dot(joints.as_matrix())
        poses[-1][:3, 3] = turn @ phantom.truth()["tip_mm"]
    calibration = tendon.fit(motors, "micro-iges-like", tip=np.array(poses)).calibration
    direction = np.array([0.28, 0, 0.96])
    bench = rig(calibration, aims=["orientation"], direction=direction.tolist())
    bench.tamper = lambda each: each._replace(value=turn @ each.value) if each.stream == "tip" else each
    bench.start(2.5)
    angles_deg = []
    for _ in range(10):
        assert bench.run(0.4).readings["error_mm"] < 1
        (jaw,) = np.diff(bench.phantom.truth()["shape_mm"][-2:], axis=0) @ turn.T
        angles_deg.append(np.degrees(np.arccos(jaw @ direction / np.linalg.norm(jaw))))
    assert np.mean(angles_deg) < 4  # Left to itself, the jaw swings round with the circle.


def test_the_aim_of_limits_draws_a_motor_back_while_the_tip_stays(model):
    controller, motors = (
        Controller(model, Settings(axes="xy", aims=["limits"])),
        np.array([0, 0, 0, 1.0, 0, 0.4]),
    )
    tip, _, state = model.move(motors)
    controller.start(model, motors, state)
    for _ in range(300):
        motors = controller.command(controller.solve(model, tip)[0])
    assert motors[3] < 0.85
    assert np.linalg.norm((model.tip_at(controller.state) - tip)[:2]) < 0.05


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"path": [[0, 0, 0], [1, 1, 1]]}, "not both"),
        ({"aims": ["orientation"]}, "needs a direction"),
        ({"remote_centre": {"link": "shafts", "point_mm": [0, 0, 0]}}, "Did you mean 'shaft'"),
        ({"max_speed": [1, 2]}, "1 or 6 numbers"),
        ({"circle": None, "path": "nowhere.csv"}, "nowhere.csv"),
    ],
)
def test_bad_settings_are_named(rig, settings, message):
    with pytest.raises(InputError, match=message):
        rig(**settings)
