"""A real ROS 2 node that plays a dVRK PSM by the rules of its software, and a tracker on its tip.

It takes `servo_jp` by position, ignores the names, clips it without a word, and holds the last one.
The tip comes from the dVRK's own modified DH table. When its input closes, it prints every command.
"""

import json
import math
import select
import sys

import numpy as np
import rclpy
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState

NAMES = ["yaw", "pitch", "insertion", "roll", "wrist_pitch", "wrist_yaw"]
UPPER = np.array([1.588, 0.925025, 0.24, 4.53786, 1.39626, 1.39626])
LOWER = -UPPER * [1, 1, 0, 1, 1, 1]
RIGHT = math.pi / 2
positions = np.array([0.0, 0.0, 0.15, 0.0, 0.0, 0.0])
goal, commands, noise = positions, [], np.random.default_rng(0)


def tip_m(q):
    pose = np.eye(4)
    for alpha, a, theta, d in (
        (RIGHT, 0, q[0] + RIGHT, 0),
        (-RIGHT, 0, q[1] - RIGHT, 0),
        (RIGHT, 0, 0, q[2] - 0.4318),
        (0, 0, q[3], 0.4162),
        (-RIGHT, 0, q[4] - RIGHT, 0),
        (-RIGHT, 0.0091, q[5] - RIGHT, 0),
    ):
        ca, sa, ct, st = math.cos(alpha), math.sin(alpha), math.cos(theta), math.sin(theta)
        rows = [[ct, -st, 0, a], [st * ca, ct * ca, -sa, -sa * d], [st * sa, ct * sa, ca, ca * d]]
        pose = pose @ [*rows, [0, 0, 0, 1]]
    return pose[:3] @ [0, 0.0102, 0, 1]


def servo(message):
    global goal
    commands.append(list(message.position))
    goal = np.clip(message.position, LOWER, UPPER)


def cycle():
    global positions
    positions = positions + 0.5 * (goal - positions)
    joints, tip = JointState(name=NAMES, position=positions.tolist()), PoseStamped()
    point, tip.pose.orientation.w = tip.pose.position, 1.0
    point.x, point.y, point.z = noise.normal(tip_m(positions), 2e-5).tolist()
    joints.header.stamp = tip.header.stamp = node.get_clock().now().to_msg()
    measured.publish(joints)
    tracker.publish(tip)


rclpy.init()
node = rclpy.create_node("psm", start_parameter_services=False)
measured = node.create_publisher(JointState, "/PSM1/measured_js", 10)
tracker = node.create_publisher(PoseStamped, "/tracker/tip/measured_cp", 10)
node.create_subscription(JointState, "/PSM1/servo_jp", servo, 10)
node.create_timer(0.01, cycle)
while not select.select([sys.stdin], [], [], 0)[0]:
    rclpy.spin_once(node, timeout_sec=0.05)
print(json.dumps(commands))
node.destroy_node()
rclpy.shutdown()
