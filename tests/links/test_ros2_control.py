"""The makers' rigs against an rclpy node that repeats its last command for ever, as ros2_control does."""

import json
import os
import time
from types import SimpleNamespace

import numpy as np
import pytest
from links.benches import DEADLINE_S, reads, until, writes
from links.commander import commanding, told
from links.ros_nodes import DOMAIN, rclpy_node
from numpy.testing import assert_allclose

from trocar.core.errors import InputError
from trocar.core.samples import Kind, Sample
from trocar.links import link_settings
from trocar.links.arm_rigs import ROBOTS, arm_rig
from trocar.runtime.rig import Rig

pytest.importorskip("cyclonedds")
NAMESPACE = f"/ur_{os.getpid()}"
START = np.array([0.1, -1.2, 1.3, -1.4, -1.5, 0.6])
STEP = 1e-3 * np.array([1, -2, 3, -4, 5, -6])
FORWARD, TRAJECTORY = (
    "forward_position_controller/commands",
    "scaled_joint_trajectory_controller/joint_trajectory",
)
TWO = {"domain": DOMAIN, "joint_names": ["a", "b"], "prismatic_joints": []}


@pytest.mark.parametrize(
    ("topic", "ending"), [(FORWARD, "kill -9"), (FORWARD, "pause"), (TRAJECTORY, "kill -9")]
)
def test_the_arm_follows_and_then_stays_where_it_was_last_sent(tmp_path, topic, ending):
    tables, order = arm_rig("ur5e").tables, []
    device = tables["devices"]["arm"]
    if ending == "pause":
        order = device["controller_joints"] = list(np.roll(device["joint_names"], 2))
    device |= {"domain": DOMAIN, "namespace": NAMESPACE}
    tables["outputs"]["servo"] = f"arm:{topic}"
    path = START + np.outer(np.arange(5000), STEP)
    with (
        rclpy_node("rclpy_arm.py", tmp_path, NAMESPACE, json.dumps(order)) as node,
        commanding(tables, path, tmp_path, pause_row=40) as process,
    ):
        moving = told(process, DEADLINE_S)
        if ending == "pause":
            process.stdin.write(b"pause\n")
            assert told(process, DEADLINE_S)["state"] == "paused"
        else:
            process.kill()
        ended_s = time.monotonic()
        time.sleep(1.0)
        cycles = np.array(json.loads(node.communicate(timeout=DEADLINE_S)[0]))
    assert moving["state"] == "enabled"
    assert_allclose(moving["wrench"], [0, 0, -5, 250, 0, 0])
    # Every joint has gone the same number of its own steps, so none was mixed up, either way.
    for joints in (moving["joints"], cycles[-1, 8:]):
        steps = (joints - START) / STEP
        assert steps.min() > 5 and np.ptp(steps) < 1e-6
    _, taken, commands, positions = np.split(cycles[cycles[:, 0] > ended_s + 0.3], [1, 2, 8], axis=1)
    assert len(taken) > 10 and np.ptp(taken) == 0
    assert (commands == commands[0]).all()
    assert_allclose(positions[-1], commands[0], atol=1e-4)


@pytest.mark.parametrize("robot", ROBOTS)
def test_each_makers_tables_are_a_valid_part_of_a_rig(robot):
    tables = arm_rig(robot).tables
    device = tables["devices"]["arm"]
    inputs = {
        name: {"device": "arm", "name": route[4:], "kind": name} for name, route in tables["inputs"].items()
    }
    assert Rig.parse({"devices": {"arm": device}, "inputs": inputs}).has_live_device
    settings = link_settings(device.pop("type"), device)
    assert robot == "fr3" or settings.frames_expected_of(tables["inputs"]["wrench"].removeprefix("arm:"))


@pytest.mark.parametrize(
    ("topic", "settings", "message"),
    [
        ("forward_velocity_controller/commands", {}, "as speeds or torques"),
        ("effort/commands", {"send_as": {"effort/commands": "Float64MultiArray"}}, "as speeds or torques"),
        ("arm_controller/commands", {}, "does not say whether"),
        (FORWARD, {"joint_names": []}, "needs to know the joints"),
        (FORWARD, {"joint_names": ["a", "b", "c"]}, "has 2 joints"),
        (FORWARD, {"controller_joints": ["a", "c"]}, "same joints"),
        (FORWARD, {"expected_frame": {"wrench": "tool0"}}, "no wired topic 'wrench'"),
    ],
)
def test_commands_that_a_controller_could_misread_are_refused(opened, topic, settings, message):
    with pytest.raises(InputError, match=message):
        opened("ros2", writes=[writes("servo", Kind.JOINTS, topic, size=2)], **TWO | settings)


def test_a_wrench_is_reversed_if_asked_and_refused_in_another_frame_and_a_missing_controller_is_named(opened):
    common, wrench = TWO | {"namespace": f"{NAMESPACE}_wrench"}, reads("wrench", Kind.WRENCH)
    driver = opened("ros2", writes=[wrench], as_device=True, frame_id="base", **common)
    turned = opened("ros2", [wrench], wrench_reversed=True, expected_frame={"wrench": "base"}, **common)
    servo = writes("servo", Kind.JOINTS, FORWARD)
    misplaced = opened("ros2", [wrench], expected_frame={"wrench": "tool0"}, **common)
    alone = opened("ros2", [wrench], [servo], **common)

    def heard(link):
        driver.send(now := time.monotonic(), [Sample("wrench", now, np.arange(6.0))])
        return link.read(now)

    assert_allclose(until(lambda: heard(turned))[0].value, -np.arange(6.0))
    assert not until(lambda: heard(misplaced))[0].valid
    assert "its frame_id is 'base', not 'tool0'" in misplaced.status().problem
    until(lambda: heard(alone))
    assert not alone.connected and "No controller listens" in alone.status().problem


def test_without_joint_names_the_first_order_is_kept():
    from trocar.links.ros2.reading import Reader

    reader = Reader("joints", "/joints", [], link_settings("ros2", {}))
    for names, positions in (("ab", [1, 2]), ("ba", [2, 1])):
        message = SimpleNamespace(
            __msgtype__="sensor_msgs/msg/JointState", name=list(names), position=positions
        )
        assert reader.report(message).value.tolist() == [1, 2]
