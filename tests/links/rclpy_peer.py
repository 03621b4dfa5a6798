"""A real ROS 2 node. It publishes as a robot would, and prints the first message of each command topic."""

import base64
import json
import math
import select
import struct
import sys

import rclpy
from geometry_msgs.msg import PointStamped, PoseStamped, TransformStamped, TwistStamped, WrenchStamped
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu, JointState, Joy, PointCloud2, PointField
from std_msgs.msg import Bool, Float64MultiArray, String

pose = PoseStamped()
pose.pose.position.x, pose.pose.orientation.z, pose.pose.orientation.w = 0.1, 0.6, 0.8
transform = TransformStamped()
transform.transform.translation.y = 0.02
wrench = WrenchStamped()
wrench.wrench.force.z, wrench.wrench.torque.x = -5.0, 0.25
imu = Imu()
imu.linear_acceleration.z, imu.angular_velocity.y, imu.orientation.x, imu.orientation.w = 9.8, 0.5, 0.6, 0.8
padded_row = bytes([1, 2, 3]) * 640 + bytes(4)
two_pixels = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAIAAAABCAIAAAB7QOjdAAAAD0lEQVR4nGPkEpGTk5MDAAHaAJjUg27pAAAAAElFTkSuQmCC"
)
millimetres = Image(height=1, width=2, encoding="16UC1", step=4, data=struct.pack("<2H", 0, 750))
metres = Image(
    height=1, width=3, encoding="32FC1", step=12, data=struct.pack("<3f", math.nan, 1.25, math.inf)
)
cloud = PointCloud2(height=1, width=2, point_step=20, row_step=40)
cloud.fields = [
    PointField(name=name, offset=offset, datatype=PointField.FLOAT32, count=1)
    for name, offset in (("rgb", 16), ("x", 0), ("y", 4), ("z", 8))
]
cloud.data = struct.pack("<10f", 0.125, -0.25, 0.5, 0, 7, 0.1, 0.2, math.nan, 0, 7)
camera = CameraInfo(height=480, width=640, distortion_model="plumb_bob", d=[-0.1, 0.01, 0.0, 0.0, 0.0])
camera.k = [510.0, 0.0, 320.0, 0.0, 511.0, 240.0, 0.0, 0.0, 1.0]
camera.p = [500.0, 0.0, 310.0, -2.5, 0.0, 501.0, 230.0, 0.0, 0.0, 0.0, 1.0, 0.0]
PUBLISHED = {
    "image/compressed": CompressedImage(format="bgr8; png compressed bgr8", data=two_pixels),
    "depth_camera/ir/image_raw": millimetres,
    "depth/image_raw": millimetres,
    "metres": metres,
    "points": cloud,
    "camera_info": camera,
    "measured_cp": pose,
    "setpoint_cp": PoseStamped(),
    "base": transform,
    "measured_js": JointState(name=["insertion", "yaw"], position=[0.12, 0.5]),
    "measured_cf": wrench,
    "measured_cv": TwistStamped(),
    "imu": imu,
    "image": Image(height=480, width=640, encoding="bgr8", step=len(padded_row), data=padded_row * 480),
    "pedals": Joy(buttons=[0, 1], axes=[0.5]),
    "ready": Bool(data=True),
}
SUBSCRIBED = {
    "servo_cp": (PoseStamped, lambda m: [m.pose.position.x, m.pose.orientation.z, m.pose.orientation.w]),
    "servo_jp": (JointState, lambda m: dict(zip(m.name, m.position, strict=True))),
    "target": (PointStamped, lambda m: [m.header.frame_id, m.point.z]),
    "permit": (Joy, lambda m: list(m.buttons)),
    "depth": (Float64MultiArray, lambda m: list(m.data)),
    "note": (String, lambda m: m.data),
}

rclpy.init()
node = rclpy.create_node("peer", namespace=sys.argv[1], start_parameter_services=False)
publishers = {
    topic: node.create_publisher(
        type(message), topic, 2 if topic in ("image", "base") else qos_profile_sensor_data
    )
    for topic, message in PUBLISHED.items()
}
heard = {}


def publish():
    for topic, message in PUBLISHED.items():
        if hasattr(message, "header") and topic != "setpoint_cp":
            message.header.stamp = node.get_clock().now().to_msg()
        publishers[topic].publish(message)


for topic, (message_type, summary) in SUBSCRIBED.items():
    node.create_subscription(message_type, topic, lambda m, t=topic, s=summary: heard.setdefault(t, s(m)), 10)
node.create_timer(0.1, publish)
printed = False
while not select.select([sys.stdin], [], [], 0)[0]:
    rclpy.spin_once(node, timeout_sec=0.05)
    if len(heard) == len(SUBSCRIBED) and not printed:
        print(json.dumps(heard), flush=True)
        printed = True
node.destroy_node()
rclpy.shutdown()
