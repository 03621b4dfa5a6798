"""A ROS 2 device's table in a rig file."""

import os
from typing import Literal

from pydantic import Field, PositiveInt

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
    frame_id: str = ""
    operating_state: str = "operating_state"
    """The CRTK topic on which a commanded robot says whether it is ready. Empty to ignore it."""
