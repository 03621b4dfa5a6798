"""Against a real rclpy node on Fast DDS. Both ends are confined to loopback."""

import importlib.util
import json
import os
import select
import time

import numpy as np
import pytest
from links.benches import reads, until, writes
from links.ros_nodes import DOMAIN, rclpy_node
from numpy.testing import assert_allclose

from trocar.core.errors import InputError, MissingExtraError
from trocar.core.samples import Kind

NAMESPACE = f"/arm_{os.getpid()}"
TURNED = np.array([[0.28, -0.96, 0, 100], [0.96, 0.28, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


@pytest.fixture
def node(tmp_path):
    with rclpy_node("rclpy_peer.py", tmp_path, NAMESPACE) as process:
        yield process


def test_a_real_node_and_we_understand_each_other(opened, node):
    expected = {
        reads("pose", Kind.POSE, "measured_cp"): TURNED,
        reads("base", Kind.POINT): [0, 20, 0],
        reads("joints", Kind.JOINTS, "measured_js"): [0.5, 120],
        reads("wrench", Kind.WRENCH, f"{NAMESPACE}/measured_cf"): [0, 0, -5, 250, 0, 0],
        reads("imu", Kind.IMU): [0, 0, 9.8, 0, 0.5, 0],
        reads("attitude", Kind.ORIENTATION, "imu"): [0.8, 0.6, 0, 0],
        reads("image", Kind.IMAGE): np.broadcast_to([3, 2, 1], (480, 640, 3)),
        reads("packed", Kind.IMAGE, "image/compressed"): [[[10, 20, 30], [40, 50, 60]]],
        reads("infrared", Kind.IMAGE, "depth_camera/ir/image_raw"): [[0, 750]],
        reads("near", Kind.IMAGE, "depth/image_raw"): [[np.nan, 750]],
        reads("far", Kind.IMAGE, "metres"): [[np.nan, 1250, np.nan]],
        reads("cloud", Kind.IMAGE, "points"): [[[125, -250, 500]], [[np.nan] * 3]],
        reads("camera", Kind.SIGNAL, "camera_info"): [
            *(500, 501, 310, 230, 640, 480, 5, 510, 511, 320, 240, -0.1, 0.01, 0, 0, 0, 0, 0, 0)
        ],
        reads("pedal", Kind.SWITCH, "pedals[2]"): [1],
        reads("ready", Kind.SWITCH): [1],
        reads("unstamped", Kind.POSE, "setpoint_cp"): None,
    }
    commands = {
        writes("servo_cp", Kind.POSE): TURNED,
        writes("servo_jp", Kind.JOINTS): np.array([0.25, 80]),
        writes("target", Kind.POINT): np.array([0, 0, 5.0]),
        writes("permit", Kind.SWITCH): np.ones(1),
        writes("depth", Kind.SIGNAL): np.array([1.5, 2]),
        writes("note", Kind.TEXT): "hello",
    }
    common = {"domain": DOMAIN, "namespace": NAMESPACE}
    joints = {"joint_names": ["yaw", "insertion"], "prismatic_joints": [2]}
    link = opened("ros2", list(expected), list(commands), frame_id="patient", **common, **joints)
    wrong = opened("ros2", [reads("speed", Kind.SIGNAL, "measured_cv")], **common)
    latest = {}

    def tick():
        assert node.poll() is None
        now = time.monotonic()
        latest.update({sample.stream: sample for sample in [*link.read(now), *wrong.read(now)]})
        link.write(now, {wire.port.name: value for wire, value in commands.items()})
        is_explained = "is a geometry_msgs/msg/TwistStamped" in wrong.status().problem
        return len(latest) == len(expected) and is_explained and select.select([node.stdout], [], [], 0)[0]

    until(tick)
    for wire, value in expected.items():
        sample = latest[wire.port.name]
        assert sample.valid == (value is not None)
        if sample.valid:
            assert_allclose(sample.value, value, atol=1e-9)
    assert link.status().heard[f"{NAMESPACE}/imu"] == "sensor_msgs/msg/Imu"
    assert json.loads(node.stdout.readline()) == {
        "servo_cp": pytest.approx([0.1, 0.6, 0.8]),
        "servo_jp": pytest.approx({"yaw": 0.25, "insertion": 0.08}),
        "target": ["patient", 0.005],
        "permit": [1],
        "depth": [1.5, 2],
        "note": "hello",
    }
    os.write(node.stdin.fileno(), b"stop")
    until(lambda: not link.read(time.monotonic()) and not link.status().connected)
    assert link.read(time.monotonic()) == []


def test_a_robot_that_is_not_enabled_and_homed_counts_as_away(opened):
    """The robot is played with Cyclone, since rclpy's wheels have no crtk_msgs."""
    pytest.importorskip("cyclonedds")
    from cyclonedds.core import Policy, Qos
    from cyclonedds.pub import DataWriter

    from trocar.links.ros2.idl import OPERATING_STATE, STORE

    common = {"domain": DOMAIN, "namespace": f"{NAMESPACE}_state"}
    robot = opened("ros2", as_device=True, **common)._node
    topic = robot._topic(f"{NAMESPACE}_state/operating_state", OPERATING_STATE)
    latched = Qos(Policy.Reliability.Reliable(0), Policy.Durability.TransientLocal)
    writer = DataWriter(robot._participant, topic, latched)
    header = STORE.types["std_msgs/msg/Header"](STORE.types["builtin_interfaces/msg/Time"](0, 0), "")

    def say(state, is_homed):
        writer.write(writer.data_type(STORE.types[OPERATING_STATE](header, state, is_homed, False)))

    def status():
        heard.extend(sample.value for sample in link.read(time.monotonic()))
        return link.status()

    say("FAULT", True)  # Before anyone listens.
    heard, state = [], reads("operating_state", Kind.TEXT)
    link = opened("ros2", [state], [writes("servo_cp", Kind.POSE)], **common)
    until(lambda: "it is FAULT" in status().problem)
    assert not link.connected
    say("ENABLED", False)
    until(lambda: "not homed" in status().problem)
    assert not link.connected
    say("ENABLED", True)
    until(lambda: status().connected and not status().problem)
    say("PAUSED", True)
    until(lambda: not status().connected)
    assert heard == ["FAULT", "ENABLED", "ENABLED", "PAUSED"]


@pytest.mark.parametrize(
    ("wire", "message"),
    [
        (reads("measured_js", Kind.JOINTS), "prismatic_joints"),
        (reads("x", Kind.POSE, "no way"), "not a ROS 2 topic"),
    ],
)
def test_bad_wiring_is_refused(opened, wire, message):
    pytest.importorskip("cyclonedds")
    with pytest.raises(InputError, match=message):
        opened("ros2", [wire], domain=DOMAIN)


def test_the_missing_extra_is_named(opened, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match="'ros'"):
        opened("ros2")
