"""Sending joint positions to ros2_control's controllers, and telling them from those that do harm."""

from typing import Any

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.ports import Port
from trocar.core.samples import Kind
from trocar.links.ros2.idl import STORE
from trocar.links.ros2.messages import ARRAY, JOINT_STATE, TRAJECTORY, header_of
from trocar.links.ros2.settings import Settings

_TYPES = {ros_type.rpartition("/")[2]: ros_type for ros_type in (JOINT_STATE, ARRAY, TRAJECTORY)}
_OTHER_INTERFACES = ("velocity", "effort", "torque", "acceleration")


def joints_type(port: Port, name: str, topic: str, settings: Settings) -> str:
    """The type of message that carries `port` on `topic`, which the rig calls `name`."""
    *_, controller, last = topic.lower().split("/")
    if last == "commands" and any(word in controller for word in _OTHER_INTERFACES):
        raise InputError(
            f"{topic} would take the positions of {port.name!r} as speeds or torques, and keep them for ever",
            "Send them to forward_position_controller/commands",
        )
    if name in settings.send_as:
        ros_type = _TYPES[settings.send_as[name]]
    elif last == "commands" and "position" not in controller:
        raise InputError(
            f"the name {topic} does not say whether this controller takes positions",
            f'If it does, set send_as = {{ "{name}" = "Float64MultiArray" }}',
        )
    else:
        ros_type = {"commands": ARRAY, "joint_trajectory": TRAJECTORY}.get(last, JOINT_STATE)
    count = len(settings.joint_names)
    if ros_type != JOINT_STATE and not count:
        raise InputError(f"{topic} needs to know the joints", "Set joint_names, from the base to the flange")
    if port.kind is Kind.JOINTS and count and port.size not in (None, count):
        raise InputError(f"{port.name!r} has {port.size} joints, and joint_names has {count}", "Correct it")
    return ros_type


def controller_order(settings: Settings) -> list[int]:
    """Where in `joint_names` each number of a forward controller's bare array comes from."""
    return [settings.joint_names.index(name) for name in settings.controller_joints or settings.joint_names]


def trajectory_of(positions: Floats, joint_names: tuple[str, ...]) -> Any:
    """One point, due at once, which the controller passes straight on and then keeps.

    It starts each new trajectory from the measured position. A point in the future, replaced on every
    cycle, would therefore never be approached. A stamp of zero means now, on the controller's own clock.
    """
    none, now = np.empty(0), STORE.types["builtin_interfaces/msg/Duration"](0, 0)
    point = STORE.types[f"{TRAJECTORY}Point"](np.ascontiguousarray(positions), none, none, none, now)
    return STORE.types[TRAJECTORY](header_of(0.0, ""), list(joint_names), [point])
