"""What flows between devices and guides."""

from enum import StrEnum
from typing import Any, NamedTuple

from numpy.typing import NDArray

Value = NDArray[Any] | str


class Kind(StrEnum):
    """What a stream's values are. Links convert to and from these layouts; all but two are float64."""

    SIGNAL = "signal"
    """Any vector of numbers."""
    SWITCH = "switch"
    """One number, 0 or 1: a level that is sent repeatedly, never an edge."""
    POINT = "point"
    """x, y, z in millimetres."""
    POSE = "pose"
    """A rigid 4x4 matrix in millimetres."""
    ORIENTATION = "orientation"
    """A quaternion w, x, y, z."""
    IMU = "imu"
    """Acceleration x, y, z in m/s2, then turn rate x, y, z in rad/s."""
    JOINTS = "joints"
    """One position per motor, in radians or millimetres."""
    WRENCH = "wrench"
    """Force x, y, z in newtons, then torque x, y, z in newton millimetres."""
    IMAGE = "image"
    """Rows x columns, or rows x columns x RGB, in the source's integer type. Depths are float32 mm."""
    TEXT = "text"
    """A str."""


FIXED_SHAPES: dict[Kind, tuple[int, ...]] = {
    Kind.SWITCH: (1,),
    Kind.POINT: (3,),
    Kind.POSE: (4, 4),
    Kind.ORIENTATION: (4,),
    Kind.IMU: (6,),
    Kind.WRENCH: (6,),
}


class Sample(NamedTuple):
    """One measurement. Nobody changes `value` after the sample is made."""

    stream: str
    time_s: float
    """When it was measured, on the loop's monotonic clock. Links convert a device's own stamps."""
    value: Value
    valid: bool = True
    """False when the device flagged it, as a tracker does for a hidden marker."""
    sequence: int | None = None
    """The device's frame counter, where it has one."""
    spacing_mm: tuple[float, float] | None = None
    """The width and height of an image's pixel, where the link states them. Recordings do not keep it."""
