"""ROS 2 message types as DDS types. rosbags supplies their definitions, and its quicker serialiser."""

from functools import cache
from typing import Any

from cyclonedds.idl import make_idl_struct, types
from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

# The messages that we use are the same in every release of ROS 2.
STORE = get_typestore(Stores.ROS2_HUMBLE)
OPERATING_STATE = "crtk_msgs/msg/OperatingState"
STORE.register(
    get_types_from_msg("std_msgs/Header header\nstring state\nbool is_homed\nbool is_busy", OPERATING_STATE)
)
_PLAIN_TYPES = {"string": str, "bool": bool, "uint8": types.byte}


def dds_name(ros_type: str) -> str:
    """`std_msgs/msg/Bool` is `std_msgs::msg::dds_::Bool_`."""
    package, _, name = ros_type.rpartition("/")
    return f"{package.replace('/', '::')}::dds_::{name}_"


def ros_name(dds_type: str) -> str:
    return dds_type.replace("::dds_", "").replace("::", "/").removesuffix("_")


@cache
def envelope(ros_type: str) -> Any:
    """A DDS type that wraps a message of rosbags: `envelope(ros_type)(message).message`."""

    def wrap(self: Any, message: Any) -> None:
        self.message = message

    def deserialize(data: bytes) -> Any:
        try:
            return made(STORE.deserialize_cdr(data, ros_type))
        except SerdeError:
            return made(None)

    fields = {name: _field_type(*field) for name, field in STORE.fielddefs[ros_type][1]}
    made: Any = make_idl_struct(ros_type.rpartition("/")[2], dds_name(ros_type), fields, dataclassify=False)
    made.__init__, made.deserialize = wrap, deserialize
    made.deserialize_key = lambda data: None  # Called when a publisher leaves.
    made.serialize = lambda self, **_: bytes(STORE.serialize_cdr(self.message, ros_type))
    STORE.get_msgdef(ros_type)
    made.__idl__.fill_type_data()
    return made


def _field_type(node: Nodetype, detail: Any) -> Any:
    if node is Nodetype.BASE:
        return _PLAIN_TYPES.get(detail[0]) or getattr(types, detail[0])
    if node is Nodetype.NAME:
        return envelope(detail)
    element = _field_type(*detail[0])
    if node is Nodetype.ARRAY:
        return types.array[element, detail[1]]  # type: ignore[misc]
    return types.sequence[element]  # type: ignore[misc]
