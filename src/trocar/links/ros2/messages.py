"""Between ROS 2 messages and the kinds of value that guides use. Values here are in SI units."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.samples import Kind, Value
from trocar.formats.ros_images import image_of
from trocar.formats.ros_messages import NOT_MEASURED, numbers_of, orientation_of, stamp_of
from trocar.links.quaternions import pose_from, quaternion_of
from trocar.links.ros2.idl import OPERATING_STATE, STORE
from trocar.links.values import Report

IMAGE = "sensor_msgs/msg/Image"
IMU = "sensor_msgs/msg/Imu"
JOINT_STATE = "sensor_msgs/msg/JointState"

READ_AS: dict[str, Kind | None] = {
    "geometry_msgs/msg/PoseStamped": Kind.POSE,
    "geometry_msgs/msg/TransformStamped": Kind.POSE,
    "geometry_msgs/msg/PointStamped": Kind.POINT,
    "geometry_msgs/msg/QuaternionStamped": Kind.ORIENTATION,
    "geometry_msgs/msg/Vector3Stamped": None,
    "geometry_msgs/msg/WrenchStamped": Kind.WRENCH,
    JOINT_STATE: Kind.JOINTS,
    IMU: Kind.IMU,
    IMAGE: Kind.IMAGE,
    "sensor_msgs/msg/Joy": None,
    "std_msgs/msg/String": Kind.TEXT,
    OPERATING_STATE: Kind.TEXT,
    **{
        f"std_msgs/msg/{name}": None
        for name in ("Bool", "Int32", "Float32", "Float64", "Float32MultiArray", "Float64MultiArray")
    },
}

SENT_AS: dict[Kind | None, str] = {
    Kind.POSE: "geometry_msgs/msg/PoseStamped",
    Kind.POINT: "geometry_msgs/msg/PointStamped",
    Kind.ORIENTATION: "geometry_msgs/msg/QuaternionStamped",
    Kind.WRENCH: "geometry_msgs/msg/WrenchStamped",
    Kind.JOINTS: JOINT_STATE,
    Kind.IMU: IMU,
    Kind.IMAGE: IMAGE,
    Kind.SWITCH: "sensor_msgs/msg/Joy",
    Kind.TEXT: "std_msgs/msg/String",
    Kind.SIGNAL: "std_msgs/msg/Float64MultiArray",
    None: "std_msgs/msg/Float64MultiArray",
}


def report_of(name: str, message: Any, joint_names: Sequence[str]) -> Report:
    """Raises ValueError, with the cause, if the message cannot be used."""
    kind = READ_AS[message.__msgtype__]
    orientation = orientation_of(message) if kind is Kind.IMU else None
    return Report(name, kind, _value(kind, message, joint_names), stamp_of(message), orientation=orientation)


def _value(kind: Kind | None, message: Any, joint_names: Sequence[str]) -> Value:
    if kind is Kind.IMAGE:
        return image_of(message)
    if kind is Kind.TEXT:
        return str(message.state if message.__msgtype__ == OPERATING_STATE else message.data)
    if kind is Kind.JOINTS and joint_names:
        positions = dict(zip(message.name, message.position, strict=False))
        if not positions.keys() >= set(joint_names):
            raise ValueError(f"its joints are {', '.join(positions) or 'unnamed'}, not those in joint_names")
        return np.array([positions[joint] for joint in joint_names])
    numbers = numbers_of(kind, message)
    return pose_from(numbers[:3], numbers[3:]) if kind is Kind.POSE else numbers


def message_of(report: Report, frame_id: str, joint_names: Sequence[str]) -> Any:
    make, value = STORE.types[SENT_AS[report.kind]], report.value
    if isinstance(value, str):
        return make(value)
    stamp = STORE.types["builtin_interfaces/msg/Time"](*divmod(round((report.stamp_s or 0) * 1e9), 10**9))
    header = STORE.types["std_msgs/msg/Header"](stamp, frame_id)
    match report.kind:
        case Kind.POSE:
            w, x, y, z = quaternion_of(value)
            pose = _geometry("Pose", _geometry("Point", *value[:3, 3]), _geometry("Quaternion", x, y, z, w))
            return make(header, pose)
        case Kind.POINT:
            return make(header, _geometry("Point", *value))
        case Kind.ORIENTATION:
            return make(header, _geometry("Quaternion", *value[1:], value[0]))
        case Kind.WRENCH:
            return make(header, _geometry("Wrench", *_vectors(value)))
        case Kind.JOINTS:
            return make(header, list(joint_names), np.ascontiguousarray(value), np.empty(0), np.empty(0))
        case Kind.IMU:
            acceleration, turn_rate = _vectors(value)
            level, unknown, absent = (
                _geometry("Quaternion", 0, 0, 0, 1),
                np.zeros(9),
                np.full(9, NOT_MEASURED),
            )
            return make(header, level, absent, turn_rate, unknown, acceleration, unknown)
        case Kind.IMAGE:
            bits = 8 * value.itemsize
            encoding = f"rgb{bits}" if value.ndim == 3 else f"mono{bits}"
            data = np.ascontiguousarray(value, value.dtype.newbyteorder("<")).view(np.uint8).ravel()
            return make(header, *value.shape[:2], encoding, 0, len(data) // len(value), data)
        case Kind.SWITCH:
            return make(header, np.empty(0, np.float32), value.astype(np.int32))
    return make(STORE.types["std_msgs/msg/MultiArrayLayout"]([], 0), np.ascontiguousarray(value))


def _geometry(name: str, *fields: Any) -> Any:
    return STORE.types[f"geometry_msgs/msg/{name}"](*fields)


def _vectors(six: Floats) -> tuple[Any, Any]:
    return _geometry("Vector3", *six[:3]), _geometry("Vector3", *six[3:])
