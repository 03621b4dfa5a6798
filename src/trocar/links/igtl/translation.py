"""Between OpenIGTLink's contents and the kinds of value that guides use."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.samples import Kind, Value
from trocar.geometry.rotations import pose_from, quaternion_of
from trocar.links.backlog import Packet
from trocar.links.convention import Convention
from trocar.links.igtl.content import (
    Content,
    Points,
    Position,
    Sensor,
    String,
    TrackingData,
    Transform,
)
from trocar.links.igtl.image import Image
from trocar.links.igtl.polydata import PolyData
from trocar.links.igtl.units import stated_unit
from trocar.links.values import Report, bare_numbers

MessageType = Literal["TRANSFORM", "POSITION", "TDATA", "POINT", "SENSOR", "STRING", "IMAGE"]

_ORIGIN, _NO_TURN = (0.0, 0.0, 0.0), (1.0, 0.0, 0.0, 0.0)


def message_types(kind: Kind | None) -> tuple[MessageType, ...]:
    """What can carry a kind. The first is the default: 3D Slicer shows a TRANSFORM, but no POSITION."""
    match kind:
        case Kind.POINT:
            return ("TRANSFORM", "POSITION", "TDATA", "POINT", "SENSOR", "STRING")
        case Kind.POSE | Kind.ORIENTATION:
            return ("TRANSFORM", "POSITION", "TDATA", "SENSOR", "STRING")
        case Kind.TEXT:
            return ("STRING",)
        case Kind.IMAGE:
            return ("IMAGE",)
    return ("SENSOR", "STRING")


def content_of(report: Report, carrier: MessageType, convention: Convention) -> Content:
    name, kind, value = report.name, report.kind, report.value
    if isinstance(value, str):
        return String(value)
    if carrier == "IMAGE":
        return Image.from_frame(value)
    if carrier == "POINT":
        return Points(value.reshape(-1, 3), [name])
    if carrier in ("SENSOR", "STRING"):
        numbers = bare_numbers(kind, value, convention) if kind else value
        return (
            Sensor(numbers) if carrier == "SENSOR" else String(" ".join(f"{x:.9g}" for x in numbers.tolist()))
        )
    pose = value
    if kind is not Kind.POSE:
        pose = pose_from(value, _NO_TURN) if kind is Kind.POINT else pose_from(_ORIGIN, value)
    if carrier == "POSITION":
        return Position(pose[:3, 3], np.array(quaternion_of(pose)))
    return Transform(pose) if carrier == "TRANSFORM" else TrackingData({name: pose})


def value_of(content: Content, convention: Convention) -> tuple[Kind | None, Value] | None:
    """None for what no guide can take."""
    match content:
        case Transform(matrix):
            return Kind.POSE, matrix
        case Position(position, quaternion):
            return (
                (Kind.POINT, position) if quaternion is None else (Kind.POSE, pose_from(position, quaternion))
            )
        case Sensor(values, packed):
            # The rig file's units are applied to all bare numbers later, so these are brought into those.
            unit = stated_unit(packed)
            return None, _scaled(values, unit[1] / convention.sizes[unit[0]]) if unit else values
        case String(text):
            return Kind.TEXT, text
        case Points(positions) | PolyData(positions):
            return Kind.POINT, positions.ravel()
        case Image() if content.frame is not None:
            return Kind.IMAGE, content.frame
    return None


def _scaled(values: Floats, scale: float) -> Floats:
    return np.array([value * scale for value in values.tolist()])


@dataclass(slots=True)
class StartTracking:
    """Asks a server for TDATA, as often as it has any, in its default frame."""

    TYPE: ClassVar[str] = "STT_TDATA"

    def pack(self) -> Sequence[Packet]:
        return [struct.pack(">I32s", 0, b"")]

    @classmethod
    def unpack(cls, body: memoryview) -> Self:
        return cls()
