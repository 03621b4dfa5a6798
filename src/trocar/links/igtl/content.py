"""The bodies of OpenIGTLink's messages. `unpack` raises ValueError or struct.error on a malformed one."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar, Protocol, Self

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.links.backlog import Packet

NAME_BYTES = 20
ASCII, UTF_8 = 3, 106
# The numbers are IANA's.
_ENCODINGS = {ASCII: "ascii", 4: "latin-1", UTF_8: "utf-8"}

_MATRIX = struct.Struct(">12f")
_TOOL = struct.Struct(">20sBx48s")
_SIX_AXIS_TOOL = 2
_SENSOR = struct.Struct(">BxQ")
_STRING = struct.Struct(">HH")
_STATUS = struct.Struct(">Hq20s")
_POINT = struct.Struct(">64s32s4B3ff20s")
_YELLOW = (255, 255, 0, 255)


class Content(Protocol):
    TYPE: ClassVar[str]

    def pack(self) -> Sequence[Packet]:
        """The body in pieces, so that pixels need not be copied."""

    @classmethod
    def unpack(cls, body: memoryview) -> Self: ...


def text_of(field: Packet) -> str:
    """What follows the first zero of a fixed-width field is whatever a C program left there."""
    return bytes(field).partition(b"\0")[0].decode(errors="replace")


def pack_matrix(matrix: Floats) -> bytes:
    return matrix[:3].T.astype(">f4").tobytes()


def unpack_matrix(field: Packet) -> Floats:
    a, d, g, b, e, h, c, f, i, x, y, z = _MATRIX.unpack(field)
    return np.array((a, b, c, x, d, e, f, y, g, h, i, z, 0.0, 0.0, 0.0, 1.0)).reshape(4, 4)


@dataclass(slots=True, eq=False)
class Transform:
    TYPE: ClassVar[str] = "TRANSFORM"
    matrix: Floats

    def pack(self) -> Sequence[Packet]:
        return [pack_matrix(self.matrix)]

    @classmethod
    def unpack(cls, body: memoryview) -> Self:
        return cls(unpack_matrix(body))


@dataclass(slots=True, eq=False)
class Position:
    TYPE: ClassVar[str] = "POSITION"
    position_mm: Floats
    quaternion_wxyz: Floats | None = None

    def pack(self) -> Sequence[Packet]:
        w, x, y, z = (1, 0, 0, 0) if self.quaternion_wxyz is None else self.quaternion_wxyz
        return [np.array([*self.position_mm, x, y, z, w], ">f4").tobytes()]

    @classmethod
    def unpack(cls, body: memoryview) -> Self:
        # Senders may leave out w, or the whole quaternion.
        if len(body) not in (12, 24, 28):
            raise ValueError("a position has 3, 6 or 7 numbers")
        numbers = struct.unpack(f">{len(body) // 4}f", body)
        position, axis = np.array(numbers[:3]), numbers[3:6]
        if not axis:
            return cls(position)
        w = numbers[6] if len(numbers) == 7 else max(0.0, 1 - sum(part * part for part in axis)) ** 0.5
        return cls(position, np.array([w, *axis]))


@dataclass(slots=True, eq=False)
class TrackingData:
    TYPE: ClassVar[str] = "TDATA"
    tools: Mapping[str, Floats]

    def pack(self) -> Sequence[Packet]:
        refuse_collisions(list(self.tools))
        return [
            _TOOL.pack(name.encode(), _SIX_AXIS_TOOL, pack_matrix(pose)) for name, pose in self.tools.items()
        ]

    @classmethod
    def unpack(cls, body: memoryview) -> Self:
        return cls({text_of(name): unpack_matrix(matrix) for name, _, matrix in _TOOL.iter_unpack(body)})


@dataclass(slots=True, eq=False)
class Sensor:
    TYPE: ClassVar[str] = "SENSOR"
    values: Floats
    unit: int = 0
    """The protocol's packed SI unit, or 0 for none."""

    def pack(self) -> Sequence[Packet]:
        return [_SENSOR.pack(len(self.values), self.unit), self.values.astype(">f8").tobytes()]

    @classmethod
    def unpack(cls, body: memoryview) -> Self:
        count, unit = _SENSOR.unpack_from(body)
        return cls(np.array(struct.unpack(f">{count}d", body[_SENSOR.size :])), unit)


@dataclass(slots=True)
class String:
    TYPE: ClassVar[str] = "STRING"
    text: str

    def pack(self) -> Sequence[Packet]:
        encoded = self.text.encode()
        return [_STRING.pack(ASCII if self.text.isascii() else UTF_8, len(encoded)), encoded]

    @classmethod
    def unpack(cls, body: memoryview) -> Self:
        encoding, length = _STRING.unpack_from(body)
        (encoded,) = struct.unpack_from(f"{length}s", body, _STRING.size)
        if encoding not in _ENCODINGS:
            raise ValueError("unknown character set")
        # The C++ library labels everything as ASCII, of which UTF-8 is a superset.
        return cls(encoded.rstrip(b"\0").decode(_ENCODINGS[UTF_8 if encoding == ASCII else encoding]))


StatusCode = IntEnum(
    "StatusCode",
    "OK UNKNOWN_ERROR PANIC NOT_FOUND ACCESS_DENIED BUSY TIME_OUT OVERFLOW CHECKSUM_ERROR "
    "CONFIGURATION_ERROR NO_RESOURCE UNKNOWN_INSTRUCTION NOT_READY MANUAL_MODE DISABLED NOT_PRESENT "
    "UNKNOWN_VERSION HARDWARE_FAILURE SHUTTING_DOWN",
)


@dataclass(slots=True)
class Status:
    TYPE: ClassVar[str] = "STATUS"
    code: StatusCode = StatusCode.OK
    subcode: int = 0
    error_name: str = ""
    text: str = ""

    def pack(self) -> Sequence[Packet]:
        return [_STATUS.pack(self.code, self.subcode, self.error_name.encode()), self.text.encode() + b"\0"]

    @classmethod
    def unpack(cls, body: memoryview) -> Self:
        code, subcode, error_name = _STATUS.unpack_from(body)
        return cls(StatusCode(code), subcode, text_of(error_name), text_of(body[_STATUS.size :]))


@dataclass(slots=True, eq=False)
class Points:
    TYPE: ClassVar[str] = "POINT"
    positions_mm: Floats
    """One point per row."""
    names: Sequence[str] = ()

    def pack(self) -> Sequence[Packet]:
        names = self.names or [""] * len(self.positions_mm)
        return [
            _POINT.pack(name.encode(), b"", *_YELLOW, *position, 0.0, b"")
            for name, position in zip(names, self.positions_mm.tolist(), strict=True)
        ]

    @classmethod
    def unpack(cls, body: memoryview) -> Self:
        rows = list(_POINT.iter_unpack(body))
        return cls(np.array([row[6:9] for row in rows]).reshape(-1, 3), [text_of(row[0]) for row in rows])


def short_name(name: str) -> str:
    """As much of a name as a header holds."""
    return text_of(name.encode()[:NAME_BYTES])


def refuse_collisions(names: Sequence[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        other = seen.setdefault(short_name(name), name)
        if other != name:
            raise InputError(
                f"{other!r} and {name!r} are the same in their first {NAME_BYTES} bytes",
                "Shorten one, or set header_version = 2, which carries whole device names",
            )
