"""A real ROS 2 node that plays a UR arm behind ros2_control, by the rules of its controllers.

Either controller's last command is applied on every cycle, for ever. When its input closes, it prints
the wall time, the commands taken so far, the command and the joints of each cycle.
"""

import json
import select
import sys
import time

import numpy as np
import rclpy
from geometry_msgs.msg import WrenchStamped
from rclpy.qos import qos_profile_system_default
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

JOINTS = [
    f"{name}_joint" for name in ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
]
CYCLE_S, SERVO_SHARE = 0.01, 0.5
forward_joints, shuffle = json.loads(sys.argv[2]) or JOINTS, np.random.default_rng(0).permutation
positions = np.array([0.1, -1.2, 1.3, -1.4, -1.5, 0.6])
command, trajectory, taken, cycles = positions.copy(), None, 0, []


def forward(message):
    """Bare numbers, in the order of its own joints. It drops NaN, and fails on a wrong size."""
    global command, taken
    if np.isfinite(message.data).all():
        by_name = dict(zip(forward_joints, message.data, strict=True))
        command, taken = np.array([by_name[joint] for joint in JOINTS]), taken + 1


def follow(message):
    """A new trajectory replaces the old, and starts from the measured joints."""
    global trajectory, taken
    if sorted(message.joint_names) != sorted(JOINTS) or not message.points:
        return
    (point,), stamp = message.points, message.header.stamp
    seconds = point.time_from_start.sec + point.time_from_start.nanosec / 1e9
    has_ended = 0 < stamp.sec + stamp.nanosec / 1e9 < time.time() - seconds
    if not (has_ended or any(point.velocities) or point.effort):
        goal = np.array([point.positions[message.joint_names.index(joint)] for joint in JOINTS])
        trajectory, taken = (len(cycles), positions, goal, seconds), taken + 1


def cycle():
    global command, positions
    if trajectory:
        began, start, goal, seconds = trajectory
        elapsed_s = (len(cycles) - began) * CYCLE_S
        command = goal if elapsed_s >= seconds else start + (goal - start) * elapsed_s / seconds
    positions = positions + SERVO_SHARE * (command - positions)
    cycles.append([time.monotonic(), taken, *command, *positions])
    order, wrench = shuffle(6), WrenchStamped()
    wrench.header.frame_id, wrench.wrench.force.z, wrench.wrench.torque.x = "tool0_controller", -5.0, 0.25
    for publisher, message in (
        (states, JointState(name=[JOINTS[i] for i in order], position=positions[order].tolist())),
        (states, JointState(name=["finger_joint"], position=[0.02])),
        (forces, wrench),
    ):
        message.header.stamp = node.get_clock().now().to_msg()
        publisher.publish(message)


rclpy.init()
node = rclpy.create_node("arm", namespace=sys.argv[1], start_parameter_services=False)
usual = qos_profile_system_default
states = node.create_publisher(JointState, "joint_states", 10)
forces = node.create_publisher(WrenchStamped, "force_torque_sensor_broadcaster/wrench", usual)
node.create_subscription(Float64MultiArray, "forward_position_controller/commands", forward, usual)
node.create_subscription(
    JointTrajectory, "scaled_joint_trajectory_controller/joint_trajectory", follow, usual
)
node.create_timer(CYCLE_S, cycle)
while not select.select([sys.stdin], [], [], 0)[0]:
    rclpy.spin_once(node, timeout_sec=0.05)
print(json.dumps(cycles))
node.destroy_node()
rclpy.shutdown()
