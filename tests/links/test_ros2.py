"""Against a real rclpy node on Fast DDS. Both ends are confined to loopback."""

import importlib.util
import json
import os
import select
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from links.benches import DEADLINE_S, reads, until, writes
from numpy.testing import assert_allclose

from trocar.core.errors import InputError, MissingExtraError
from trocar.core.samples import Kind

DOMAIN = 78
NAMESPACE = f"/arm_{os.getpid()}"
TURNED = np.array([[0.28, -0.96, 0, 100], [0.96, 0.28, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
LOOPBACK_PROFILE = """<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors><transport_descriptor>
    <transport_id>loopback</transport_id><type>UDPv4</type>
    <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
  </transport_descriptor></transport_descriptors>
  <participant profile_name="loopback" is_default_profile="true"><rtps>
    <userTransports><transport_id>loopback</transport_id></userTransports>
    <useBuiltinTransports>false</useBuiltinTransports>
    <builtin>
      <metatrafficUnicastLocatorList><locator><udpv4><address>127.0.0.1</address></udpv4></locator>
      </metatrafficUnicastLocatorList>
      <initialPeersList><locator><udpv4><address>127.0.0.1</address></udpv4></locator></initialPeersList>
    </builtin>
  </rtps></participant>
</profiles>"""


@pytest.fixture
def node(tmp_path):
    pytest.importorskip("cyclonedds")
    python = Path(sys.prefix, "ros-peer", "bin", "python")
    if not python.exists():
        pytest.skip(f"needs the dependency group ros-peer in an environment at {python.parents[1]}")
    (tmp_path / "profile.xml").write_text(LOOPBACK_PROFILE)
    environment = {
        "HOME": str(tmp_path),
        "ROS_DOMAIN_ID": str(DOMAIN),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",  # As the profile says.
        "FASTDDS_DEFAULT_PROFILES_FILE": str(tmp_path / "profile.xml"),
    }
    command = [python, Path(__file__).with_name("rclpy_peer.py"), NAMESPACE]
    process = subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    yield process
    try:
        process.communicate(timeout=DEADLINE_S)
    finally:
        process.kill()


def test_a_real_node_and_we_understand_each_other(opened, node):
    expected = {
        reads("pose", Kind.POSE, "measured_cp"): TURNED,
        reads("base", Kind.POINT): [0, 20, 0],
        reads("joints", Kind.JOINTS, "measured_js"): [0.5, 120],
        reads("wrench", Kind.WRENCH, f"{NAMESPACE}/measured_cf"): [0, 0, -5, 250, 0, 0],
        reads("imu", Kind.IMU): [0, 0, 9.8, 0, 0.5, 0],
        reads("attitude", Kind.ORIENTATION, "imu"): [0.8, 0.6, 0, 0],
        reads("image", Kind.IMAGE): np.broadcast_to([3, 2, 1], (480, 640, 3)),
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
