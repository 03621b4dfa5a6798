"""ROS's standard messages in trocar's units and layouts. Any object with the message's fields will do."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.samples import Kind
from trocar.geometry.rotations import pose_matrices

NOT_MEASURED = -1.0
"""In the first entry of an IMU's covariance."""

_MM_PER_M = 1e3
_LENGTHS = {Kind.POSE: slice(3), Kind.POINT: slice(3), Kind.WRENCH: slice(3, 6)}
_NUMBER = re.compile(r"std_msgs/msg/(?:Float(?:32|64)|U?Int(?:8|16|32|64))(?:MultiArray)?")
_KINDS = {
    **dict.fromkeys(
        ("Pose", "PoseWithCovariance", "Odometry", "Transform", "TFMessage", "tfMessage"), Kind.POSE
    ),
    **dict.fromkeys(("Image", "CompressedImage"), Kind.IMAGE),
    "Point": Kind.POINT,
    "Quaternion": Kind.ORIENTATION,
    "Vector3": Kind.SIGNAL,
    "Wrench": Kind.WRENCH,
    "Imu": Kind.IMU,
    "JointState": Kind.JOINTS,
    "Bool": Kind.SWITCH,
    "String": Kind.TEXT,
}
_PACKAGES = ("geometry_msgs/", "sensor_msgs/", "std_msgs/", "nav_msgs/", "tf2_msgs/", "tf/")


class Measurement(NamedTuple):
    stream: str
    kind: Kind
    value: Any
    stamp_s: float | None


@cache
def kind_of(message_type: str) -> Kind | None:
    """None for a type that is not decoded."""
    if _NUMBER.fullmatch(message_type):
        return Kind.SIGNAL
    short = message_type.rpartition("/")[2].removesuffix("Stamped")
    return _KINDS.get(short) if message_type.startswith(_PACKAGES) else None


def measurements(topic: str, kind: Kind, message: Any) -> Iterator[Measurement]:
    """Numbers are as ROS has them, for `in_our_layout`, and an image stays the message, for `image_of`.

    tf's transforms get PLUS's names, as `ProbeToTracker`.
    """
    if hasattr(message, "transforms"):
        for one in message.transforms:
            name = f"{_camel(one.child_frame_id)}To{_camel(one.header.frame_id)}"
            yield Measurement(name, kind, _value(kind, one), stamp_of(one))
        return
    yield Measurement(topic, kind, _value(kind, message), stamp_of(message))
    if kind is Kind.IMU and (turn := orientation_of(message)) is not None:
        yield Measurement(f"{topic}/orientation", Kind.ORIENTATION, turn, stamp_of(message))


def in_our_layout(kind: Kind, numbers: Floats) -> Floats:
    """From a row of `numbers_of` for each message. They are scaled in place."""
    numbers[:, _LENGTHS.get(kind, slice(0))] *= _MM_PER_M
    return pose_matrices(numbers[:, :3], numbers[:, 3:]) if kind is Kind.POSE else numbers


def numbers_of(kind: Kind | None, message: Any) -> Floats:
    """In ROS's own units. A pose is x, y, z and then its quaternion, w first."""
    for wrapper in ("pose", "pose", "transform", "point", "quaternion", "vector", "wrench"):
        message = getattr(message, wrapper, message)
    match kind:
        case Kind.POSE if hasattr(message, "position"):
            numbers = _xyz(message.position) + _wxyz(message.orientation)
        case Kind.POSE:
            numbers = _xyz(message.translation) + _wxyz(message.rotation)
        case Kind.ORIENTATION:
            numbers = _wxyz(message)
        case Kind.WRENCH:
            numbers = _xyz(message.force) + _xyz(message.torque)
        case Kind.IMU:
            numbers = _xyz(message.linear_acceleration) + _xyz(message.angular_velocity)
            doubts = message.linear_acceleration_covariance[0], message.angular_velocity_covariance[0]
            numbers = [np.nan] * 6 if NOT_MEASURED in doubts else numbers
        case Kind.JOINTS:
            numbers = message.position
        case _ if hasattr(message, "buttons"):
            numbers = [*message.buttons, *message.axes]
        case _:
            numbers = message.data if hasattr(message, "data") else _xyz(message)
    return np.array(numbers, dtype=np.float64, ndmin=1)


def orientation_of(imu: Any) -> Floats | None:
    return None if imu.orientation_covariance[0] == NOT_MEASURED else np.array(_wxyz(imu.orientation), float)


def stamp_of(message: Any) -> float | None:
    """Seconds. A stamp of zero is one that the sender never set."""
    stamp = message.header.stamp if hasattr(message, "header") else None
    return (stamp.sec + stamp.nanosec / 1e9 or None) if stamp else None


def _value(kind: Kind, message: Any) -> Any:
    if kind in (Kind.IMAGE, Kind.TEXT):
        return message.data if kind is Kind.TEXT else message
    return numbers_of(kind, message)


def _xyz(vector: Any) -> list[float]:
    return [vector.x, vector.y, vector.z]


def _wxyz(quaternion: Any) -> list[float]:
    return [quaternion.w, *_xyz(quaternion)]


@lru_cache(maxsize=1024)
def _camel(frame: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in re.findall(r"[^\W_]+", frame))
