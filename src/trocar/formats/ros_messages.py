"""ROS 2's standard messages in trocar's units and layouts. Any object with the message's fields will do."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats
from trocar.core.samples import Kind
from trocar.estimation.poses import pose_matrices

_MM_PER_M = 1e3
_NUMBER = re.compile(r"std_msgs/msg/(?:Float(?:32|64)|U?Int(?:8|16|32|64))(?:MultiArray)?")
_ENCODINGS = {
    **dict.fromkeys(("mono8", "8UC1"), ("u1", 1)),
    **dict.fromkeys(("mono16", "16UC1"), ("u2", 1)),
    **dict.fromkeys(("rgb8", "bgr8", "8UC3"), ("u1", 3)),
    **dict.fromkeys(("rgba8", "bgra8"), ("u1", 4)),
    "32FC1": ("f4", 1),
}
_KINDS = {
    **dict.fromkeys(("Pose", "PoseWithCovariance", "Odometry", "Transform", "TFMessage"), Kind.POSE),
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
_PACKAGES = ("geometry_msgs/", "sensor_msgs/", "std_msgs/", "nav_msgs/", "tf2_msgs/")


class Measurement(NamedTuple):
    stream: str
    kind: Kind
    value: Any
    stamp_s: float | None


def kind_of(message_type: str) -> Kind | None:
    """None for a type that is not decoded."""
    if _NUMBER.fullmatch(message_type):
        return Kind.SIGNAL
    short = message_type.rpartition("/")[2].removesuffix("Stamped")
    return _KINDS.get(short) if message_type.startswith(_PACKAGES) else None


def measurements(topic: str, kind: Kind, message: Any) -> Iterator[Measurement]:
    """An image stays the message, for `image_of`. tf's transforms get PLUS's names, as `ProbeToTracker`."""
    if hasattr(message, "transforms"):
        for one in message.transforms:
            name = f"{_camel(one.child_frame_id)}To{_camel(one.header.frame_id)}"
            yield Measurement(name, kind, _value(kind, one), _stamp_s(one))
        return
    yield Measurement(topic, kind, _value(kind, message), _stamp_s(message))
    # An IMU without an orientation says so with -1 here.
    if kind is Kind.IMU and message.orientation_covariance[0] != -1:
        turn = _numbers(message.orientation, "wxyz")
        yield Measurement(f"{topic}/orientation", Kind.ORIENTATION, turn, _stamp_s(message))


def image_of(message: Any) -> NDArray[Any]:
    """Grey or RGB. Raises ValueError for one that cannot be decoded."""
    if hasattr(message, "format"):
        import cv2

        image = cv2.imdecode(np.asarray(message.data), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
        if image is None:
            raise ValueError(f"an image in the format {message.format!r} cannot be decoded")
        return np.ascontiguousarray(image[..., ::-1]) if image.ndim == 3 else image
    if message.encoding not in _ENCODINGS:
        raise ValueError(f"its encoding is not one of {', '.join(_ENCODINGS)}")
    code, channels = _ENCODINGS[message.encoding]
    dtype = np.dtype((">" if message.is_bigendian else "<") + code)
    rows = np.frombuffer(message.data, np.uint8).reshape(message.height, message.step)
    packed = np.ascontiguousarray(rows[:, : message.width * channels * dtype.itemsize])
    image = packed.view(dtype).astype(code, copy=False).reshape(message.height, message.width, channels)
    if channels == 1:
        return image[..., 0]
    return np.ascontiguousarray(image[..., :3] if message.encoding.startswith("rgb") else image[..., 2::-1])


def _value(kind: Kind, message: Any) -> Any:
    for wrapper in ("pose", "pose", "transform", "point", "quaternion", "vector", "wrench"):
        message = getattr(message, wrapper, message)
    match kind:
        case Kind.POSE:
            shift = message.position if hasattr(message, "position") else message.translation
            turn = message.orientation if hasattr(message, "orientation") else message.rotation
            return pose_matrices(_numbers(shift)[None] * _MM_PER_M, _numbers(turn, "wxyz")[None])[0]
        case Kind.POINT:
            return _numbers(message) * _MM_PER_M
        case Kind.ORIENTATION:
            return _numbers(message, "wxyz")
        case Kind.WRENCH:
            return np.concatenate([_numbers(message.force), _numbers(message.torque) * _MM_PER_M])
        case Kind.IMU:
            return np.concatenate([_numbers(message.linear_acceleration), _numbers(message.angular_velocity)])
        case Kind.JOINTS:
            return np.array(message.position, dtype=float)
        case Kind.TEXT:
            return message.data
        case Kind.IMAGE:
            return message
    return np.array(message.data, dtype=float, ndmin=1) if hasattr(message, "data") else _numbers(message)


def _numbers(message: Any, fields: str = "xyz") -> Floats:
    return np.array([getattr(message, field) for field in fields], dtype=float)


def _stamp_s(message: Any) -> float | None:
    """A stamp of zero is one that the sender never set."""
    stamp = message.header.stamp if hasattr(message, "header") else None
    return (stamp.sec + stamp.nanosec / 1e9 or None) if stamp else None


def _camel(frame: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in re.findall(r"[^\W_]+", frame))
