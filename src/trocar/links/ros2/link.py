"""ROS 2 topics as a device of a rig."""

import importlib.util

from trocar.core.errors import InputError, MissingExtraError
from trocar.core.ports import Output
from trocar.core.samples import Kind
from trocar.links.contract import Link, Wiring
from trocar.links.ros2.settings import Settings

__all__ = ["Settings", "connect"]


def connect(settings: Settings, wiring: Wiring) -> Link:
    if importlib.util.find_spec("cyclonedds") is None:
        raise MissingExtraError.for_feature("ROS 2", "ros")
    from trocar.links.ros2.topics import RosLink

    for port, _ in (*wiring.reads, *wiring.writes):
        if port.kind is Kind.JOINTS and settings.prismatic_joints is None:
            raise InputError(
                f"a JointState does not say which joints of {port.name!r} are in metres",
                "Set prismatic_joints: [3] for a dVRK PSM, or [] if every joint turns",
            )
    for port, names in wiring.writes:
        must_lapse = isinstance(port, Output) and port.must_lapse
        if must_lapse and any(name.split("/")[-1] == "commands" for name in names):
            raise InputError(
                f"{names[0]!r} is a ros2_control forward controller, which would repeat the last "
                f"{port.name!r} for ever",
                "Send joint positions, or send these to a node that holds the arm when they stop",
            )
    return RosLink(settings, wiring)
