"""Which ROS 2 message carries which kind of value, and making one. Numbers here are in SI units."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.samples import Kind
from trocar.formats.ros_depth import MM_PER_M
from trocar.formats.ros_messages import NOT_MEASURED
from trocar.geometry.rotations import quaternion_of
from trocar.links.ros2.idl import OPERATING_STATE, STORE
from trocar.links.values import Report

IMAGE = "sensor_msgs/msg/Image"
IMU = "sensor_msgs/msg/Imu"
JOINT_STATE = "sensor_msgs/msg/JointState"
ARRAY = "std_msgs/msg/Float64MultiArray"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
CLOUD = "sensor_msgs/msg/PointCloud2"
COMPRESSED = "sensor_msgs/msg/CompressedImage"
TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
TRANSFORMS = "tf2_msgs/msg/TFMessage"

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
    COMPRESSED: Kind.IMAGE,
    CLOUD: Kind.IMAGE,
    CAMERA_INFO: None,
    TRAJECTORY: Kind.JOINTS,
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
    Kind.SIGNAL: ARRAY,
    None: ARRAY,
}


def header_of(stamp_s: float, frame_id: str) -> Any:
    stamp = STORE.types["builtin_interfaces/msg/Time"](*divmod(round(stamp_s * 1e9), 10**9))
    return STORE.types["std_msgs/msg/Header"](stamp, frame_id)


def message_of(report: Report, frame_id: str, joint_names: Sequence[str]) -> Any:
    make, value = STORE.types[SENT_AS[report.kind]], report.value
    if isinstance(value, str):
        return make(value)
    header = header_of(report.stamp_s or 0.0, frame_id)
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
            if value.dtype.kind == "f":  # Depths or points.
                value, encoding = value / MM_PER_M, f"{bits}FC{3 if value.ndim == 3 else 1}"
            data = np.ascontiguousarray(value, value.dtype.newbyteorder("<")).view(np.uint8).ravel()
            return make(header, *value.shape[:2], encoding, 0, len(data) // len(value), data)
        case Kind.SWITCH:
            return make(header, np.empty(0, np.float32), value.astype(np.int32))
    return make(STORE.types["std_msgs/msg/MultiArrayLayout"]([], 0), np.ascontiguousarray(value))


def _geometry(name: str, *fields: Any) -> Any:
    return STORE.types[f"geometry_msgs/msg/{name}"](*fields)


def _vectors(six: Floats) -> tuple[Any, Any]:
    return _geometry("Vector3", *six[:3]), _geometry("Vector3", *six[3:])
