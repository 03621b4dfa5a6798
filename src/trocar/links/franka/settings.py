"""A Franka's table in a rig file."""

from pydantic import Field

from trocar.links.settings import StreamSettings


class Settings(StreamSettings):
    host: str
    """The address of the robot's control unit."""
    realtime: bool = True
    """Whether to insist on a real-time kernel and priority, as a real robot needs."""
    max_speed_rad_s: float = Field(0.5, gt=0, le=2)
