"""A node on Cyclone DDS, set up by CYCLONEDDS_URI alone, with Cyclone's own serialiser.

It publishes its name on /NAME/hello and a small tf tree, and repeats on /NAME/echo what comes on /note.
"""

import select
import sys
import time
from dataclasses import dataclass

from cyclonedds.core import Policy, Qos
from cyclonedds.domain import DomainParticipant
from cyclonedds.idl import IdlStruct, types
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic


@dataclass
class String(IdlStruct, typename="std_msgs::msg::dds_::String_"):
    data: str


@dataclass
class Time(IdlStruct, typename="builtin_interfaces::msg::dds_::Time_"):
    sec: types.int32
    nanosec: types.uint32


@dataclass
class Header(IdlStruct, typename="std_msgs::msg::dds_::Header_"):
    stamp: Time
    frame_id: str


@dataclass
class Vector3(IdlStruct, typename="geometry_msgs::msg::dds_::Vector3_"):
    x: float
    y: float
    z: float


@dataclass
class Quaternion(IdlStruct, typename="geometry_msgs::msg::dds_::Quaternion_"):
    x: float
    y: float
    z: float
    w: float


@dataclass
class Transform(IdlStruct, typename="geometry_msgs::msg::dds_::Transform_"):
    translation: Vector3
    rotation: Quaternion


@dataclass
class TransformStamped(IdlStruct, typename="geometry_msgs::msg::dds_::TransformStamped_"):
    header: Header
    child_frame_id: str
    transform: Transform


@dataclass
class TFMessage(IdlStruct, typename="tf2_msgs::msg::dds_::TFMessage_"):
    transforms: types.sequence[TransformStamped]


def tf(child, parent, position, quaternion):
    header = Header(Time(*divmod(time.time_ns(), 10**9)), parent)
    return TFMessage(
        [TransformStamped(header, child, Transform(Vector3(*position), Quaternion(*quaternion)))]
    )


def writer(topic, message_type, *policies):
    qos = Qos(Policy.Reliability.Reliable(0), *policies)
    return DataWriter(participant, Topic(participant, f"rt/{topic}", message_type), qos)


name, participant = sys.argv[1], DomainParticipant(int(sys.argv[2]))
hello, echo = (writer(f"{name}/{topic}", String) for topic in ("hello", "echo"))
notes = DataReader(participant, Topic(participant, "rt/note", String))
moving = writer(f"{name}/tf", TFMessage)
latched = [writer(f"{name}/tf_static", TFMessage, Policy.Durability.TransientLocal) for _ in range(2)]
latched[0].write(tf("base", "base_link", (0, 0, 0), (0, 0, 1, 0)))
latched[1].write(tf("tool0", "wrist", (0.1, 0, 0), (0, 0, 0, 1)))
print("ready", flush=True)
while not select.select([sys.stdin], [], [], 0.05)[0]:
    hello.write(String(name))
    moving.write(tf("wrist", "base_link", (0.2, 0, 0.3), (0, 0, 0.6, 0.8)))
    for note in notes.take(8):
        if note.sample_info.valid_data:
            echo.write(String(note.data))
