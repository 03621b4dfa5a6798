"""The tables of a scan's rig file for each maker's usual driver, as that driver is launched by default."""

from typing import Any, NamedTuple

from trocar.core.errors import unknown_name

ROBOTS = ("ur5e", "fr3", "iiwa14")
_UR_JOINTS = ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")


class ArmRig(NamedTuple):
    tables: dict[str, dict[str, Any]]
    """`devices`, `inputs` (`joints` and `wrench`) and `outputs` (`servo`)."""
    flange: str
    """The link of the maker's URDF in whose axes the wrench comes. It is what acts on the tool."""
    wrench_has_weight: bool
    """False where the driver takes out the tool's weight."""
    rate_hz: float
    """How often the driver measures and takes a command."""
    steps: tuple[str, ...]
    """What the user must do on the robot's side, as sentences for the top of the file."""


def arm_rig(robot: str) -> ArmRig:
    if robot == "ur5e":
        names = [f"{joint}_joint" for joint in _UR_JOINTS]
        wrench, frames = "force_torque_sensor_broadcaster/wrench", ["tool0", "tool0_controller"]
        steps: tuple[str, ...] = (
            "Launch ur_robot_driver with initial_joint_controller:=forward_position_controller.",
            "On the pendant, enter the probe as the payload, and leave the TCP unrotated.",
            "Call io_and_status_controller/zero_ftsensor with the probe in free air.",
        )
        return ArmRig(_ros2_control(names, wrench, frames, max_rate_hz=500), "tool0", False, 500, steps)
    if robot == "iiwa14":
        names = [f"lbr_A{number}" for number in range(1, 8)]
        # The two ends' cycles drift past each other, so sending at the driver's own rate would skip some.
        tables = _ros2_control(names, "/ft_sensor/wrench", ["lbr_link_ee"], namespace="lbr", max_rate_hz=250)
        steps = (
            "Launch lbr_bringup with ctrl:=forward_position_controller.",
            "The arm's own force estimate ignores 2 N, so fit a sensor, and put its topic in both places.",
            "Publish the force on the probe, its weight included, in the axes of lbr_link_ee.",
        )
        return ArmRig(tables, "lbr_link_ee", True, 100, steps)
    if robot == "fr3":
        tables = _tables({"type": "franka", "host": ""}, "joints", "wrench", "servo")
        steps = (
            "Set host to the address of the robot's control unit.",
            "In Desk, enter the probe's mass as the end effector's, unlock the joints, and activate FCI.",
        )
        return ArmRig(tables, "fr3_link8", True, 1000, steps)
    raise unknown_name("robot", robot, ROBOTS)


def _ros2_control(joints: list[str], wrench: str, frames: list[str], **more: Any) -> dict[str, Any]:
    device = {"type": "ros2", **more, "joint_names": joints, "prismatic_joints": []}
    device["expected_frame"] = {wrench: frames}
    return _tables(device, "joint_states", wrench, "forward_position_controller/commands")


def _tables(device: dict[str, Any], joints: str, wrench: str, servo: str) -> dict[str, Any]:
    return {
        "devices": {"arm": device},
        "inputs": {"joints": f"arm:{joints}", "wrench": f"arm:{wrench}"},
        "outputs": {"servo": f"arm:{servo}"},
    }
