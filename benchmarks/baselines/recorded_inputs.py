"""Simulated ROS bags of any size, written into the current folder."""

import numpy as np
from baselines.inputs import SEED
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

POSE = "geometry_msgs/msg/PoseStamped"


def _write_poses(bag, store, serialise, count, numbered):
    """At 100 Hz."""
    random, types = np.random.default_rng(SEED), store.types
    places, turns = random.normal(0, 0.1, (count, 3)), Rotation.random(count, rng=random).as_quat()
    with bag:
        topic = bag.add_connection("/tool", POSE, typestore=store)
        for number, (place, turn) in enumerate(zip(places.tolist(), turns.tolist(), strict=True)):
            time_ns = 10**9 + number * 10**7
            stamp = types["builtin_interfaces/msg/Time"](*divmod(time_ns, 10**9))
            header = types["std_msgs/msg/Header"](*[number] * numbered, stamp, "tracker")
            parts = types["geometry_msgs/msg/Point"](*place), types["geometry_msgs/msg/Quaternion"](*turn)
            bag.write(
                topic, time_ns, serialise(types[POSE](header, types["geometry_msgs/msg/Pose"](*parts)), POSE)
            )


def ros1_bag(messages):
    store = get_typestore(Stores.ROS1_NOETIC)
    _write_poses(rosbag1.Writer("poses.bag"), store, store.serialize_ros1, messages, numbered=True)


def ros2_bag(messages):
    store = get_typestore(Stores.ROS2_JAZZY)
    bag = rosbag2.Writer("poses", version=9, storage_plugin=rosbag2.StoragePlugin.MCAP)
    _write_poses(bag, store, store.serialize_cdr, messages, numbered=False)
