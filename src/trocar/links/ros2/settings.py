"""A ROS 2 device's table in a rig file."""

import os
from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from trocar.links.settings import StreamSettings


class Settings(StreamSettings):
    domain: int = Field(
        default_factory=lambda: os.environ.get("ROS_DOMAIN_ID") or 0, ge=0, le=232, validate_default=True
    )
    discovery: Literal["localhost", "network"] = "localhost"
    namespace: str = ""
    """Put before each name that has no leading slash."""
    prismatic_joints: tuple[PositiveInt, ...] | None = None
    """The joints that slide, counted from 1. Needed wherever joints are wired."""
    joint_names: tuple[str, ...] = ()
    """The joints to use, in order. By default all, as they come."""
    controller_joints: tuple[str, ...] = ()
    """The same joints in the order of a forward controller's own `joints`, if that differs."""
    send_as: dict[str, Literal["JointState", "Float64MultiArray", "JointTrajectory"]] = Field(
        default_factory=dict
    )
    """The message for joints, by name, where the topic's name does not say."""
    wrench_reversed: bool = False
    """Whether the driver gives what the tool exerts, and not what acts on it."""
    expected_frame: dict[str, str | tuple[str, ...]] = Field(default_factory=dict)
    """By name, the frame_id that a message must have, or several that will do."""
    tf_topic: str = "/tf"
    frame_id: str = ""
    operating_state: str = "operating_state"
    """The CRTK topic on which a commanded robot says whether it is ready. Empty to ignore it."""

    @model_validator(mode="after")
    def _joints_agree(self) -> Self:
        if len(set(self.joint_names)) < len(self.joint_names):
            raise ValueError("joint_names has a joint twice")
        if self.controller_joints and sorted(self.controller_joints) != sorted(self.joint_names):
            raise ValueError("controller_joints must have the same joints as joint_names")
        return self

    def frames_expected_of(self, name: str) -> list[str]:
        frames = self.expected_frame.get(name, ())
        return [frame.strip("/") for frame in ([frames] if isinstance(frames, str) else frames)]
