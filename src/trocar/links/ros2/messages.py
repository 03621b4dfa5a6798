"""Between ROS 2 messages and the kinds of value that guides use. Values here are in SI units."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.samples import Kind, Value
from trocar.formats.ros_messages import image_of
from trocar.links.quaternions import pose_from, quaternion_of
from trocar.links.ros2.idl import STORE
from trocar.links.values import Report

IMAGE = "sensor_msgs/msg/Image"
IMU = "sensor_msgs/msg/Imu"
JOINT_STATE = "sensor_msgs/msg/JointState"

# In the first entry of an IMU's covariance, this says that the quantity is not measured.
_NOT_MEASURED = -1.0


def _xyz(*vectors: Any) -> Floats:
    return np.array([part for vector in vectors for part in (vector.x, vector.y, vector.z)])


def _wxyz(quaternion: Any) -> Floats:
    return np.array([quaternion.w, quaternion.x, quaternion.y, quaternion.z])


def _imu(message: Any) -> Floats:
    unknown = _NOT_MEASURED in (
        message.linear_acceleration_covariance[0],
        message.angular_velocity_covariance[0],
    )
    return np.full(6, np.nan) if unknown else _xyz(message.linear_acceleration, message.angular_velocity)


def _numbers(message: Any) -> Floats:
    return np.array(message.data, np.float64, ndmin=1)


READERS: dict[str, tuple[Kind | None, Callable[[Any], Value]]] = {
    "geometry_msgs/msg/PoseStamped": (
        Kind.POSE,
        lambda m: pose_from(_xyz(m.pose.position), _wxyz(m.pose.orientation)),
    ),
    "geometry_msgs/msg/TransformStamped": (
        Kind.POSE,
        lambda m: pose_from(_xyz(m.transform.translation), _wxyz(m.transform.rotation)),
    ),
    "geometry_msgs/msg/PointStamped": (Kind.POINT, lambda m: _xyz(m.point)),
    "geometry_msgs/msg/QuaternionStamped": (Kind.ORIENTATION, lambda m: _wxyz(m.quaternion)),
    "geometry_msgs/msg/Vector3Stamped": (None, lambda m: _xyz(m.vector)),
    "geometry_msgs/msg/WrenchStamped": (Kind.WRENCH, lambda m: _xyz(m.wrench.force, m.wrench.torque)),
    JOINT_STATE: (Kind.JOINTS, lambda m: np.array(m.position)),
    IMU: (Kind.IMU, _imu),
    IMAGE: (Kind.IMAGE, image_of),
    "sensor_msgs/msg/Joy": (None, lambda m: np.concatenate([m.buttons, m.axes], dtype=np.float64)),
    "std_msgs/msg/String": (Kind.TEXT, lambda m: str(m.data)),
    **{
        f"std_msgs/msg/{name}": (None, _numbers)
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
    ros_type = message.__msgtype__
    kind, read = READERS[ros_type]
    value = read(message)
    if ros_type == JOINT_STATE and joint_names:
        positions = dict(zip(message.name, message.position, strict=False))
        if not positions.keys() >= set(joint_names):
            raise ValueError(f"its joints are {', '.join(positions) or 'unnamed'}, not those in joint_names")
        value = np.array([positions[joint] for joint in joint_names])
    stamp = message.header.stamp if hasattr(message, "header") else None
    has_orientation = ros_type == IMU and message.orientation_covariance[0] != _NOT_MEASURED
    return Report(
        name,
        kind,
        value,
        stamp.sec + stamp.nanosec / 1e9 or None if stamp else None,
        orientation=_wxyz(message.orientation) if has_orientation else None,
    )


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
                np.full(9, _NOT_MEASURED),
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
