"""A whole message: the header of version 1, and the extended header and metadata of version 2."""

import struct
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from fastcrc import crc64

from trocar.core.errors import InputError
from trocar.links.backlog import Packet
from trocar.links.igtl.content import (
    ASCII,
    NAME_BYTES,
    UTF_8,
    Content,
    Points,
    Position,
    Sensor,
    Status,
    String,
    TrackingData,
    Transform,
    text_of,
)
from trocar.links.igtl.image import Image
from trocar.links.igtl.polydata import PolyData

HEADER = struct.Struct(">H12s20sQQQ")
_EXTENDED_HEADER = struct.Struct(">HHII")
_ENTRY = struct.Struct(">HHI")
_STAMPS_PER_S = 2**32
_LONG_NAME = "IGTL_DEVICE_NAME"
_NO_METADATA: Mapping[str, str] = MappingProxyType({})

CONTENT_TYPES: dict[str, type[Content]] = {
    content.TYPE: content
    for content in (Transform, Position, TrackingData, Image, Sensor, String, Status, Points, PolyData)
}


class Header(NamedTuple):
    version: int
    type_field: bytes
    name_field: bytes
    stamp: int
    body_size: int
    crc: int


class Message(NamedTuple):
    name: str
    content: Content
    stamp_s: float | None = None
    """Seconds since 1970, by the sender's clock."""
    metadata: Mapping[str, str] = _NO_METADATA
    """Only header version 2 carries it."""


def pack(message: Message, version: int) -> list[Packet]:
    """The bytes in order. Pixels are not copied, so the pieces hold only until the caller changes them."""
    name = message.name.encode()
    try:
        pieces = message.content.pack()
        if version > 1:
            long_name = {_LONG_NAME: message.name} if len(name) > NAME_BYTES else {}
            pieces = _extended(pieces, {**message.metadata, **long_name})
        crc = size = 0
        for piece in pieces:
            crc = crc64.ecma_182(piece, crc)
            size += len(piece)
        stamp = int((message.stamp_s or 0) * _STAMPS_PER_S)
        return [HEADER.pack(version, message.content.TYPE.encode(), name, stamp, size, crc), *pieces]
    except (struct.error, OverflowError) as error:
        cause = f"{message.name!r} does not fit a {message.content.TYPE} message ({error})"
        raise InputError(cause, "Send less in each") from None


def unpack(header: Header, content_type: type[Content], body: memoryview) -> Message:
    """Raises ValueError or struct.error if the body is malformed."""
    metadata = _NO_METADATA
    if header.version > 1:
        start, index_size, values_size, _ = _EXTENDED_HEADER.unpack_from(body)
        end = len(body) - index_size - values_size
        if not _EXTENDED_HEADER.size <= start <= end:
            raise ValueError("the extended header's sizes do not fit the body")
        if index_size:
            metadata = _metadata(body[end : end + index_size], body[end + index_size :])
        body = body[start:end]
    name = metadata.get(_LONG_NAME) or text_of(header.name_field)
    return Message(name, content_type.unpack(body), header.stamp / _STAMPS_PER_S or None, metadata)


def _extended(content: Sequence[Packet], metadata: Mapping[str, str]) -> list[Packet]:
    index, values = struct.pack(">H", len(metadata)), b""
    for key, value in metadata.items():
        index += _ENTRY.pack(len(key.encode()), ASCII if value.isascii() else UTF_8, len(value.encode()))
        values += (key + value).encode()
    return [_EXTENDED_HEADER.pack(_EXTENDED_HEADER.size, len(index), len(values), 0), *content, index, values]


def _metadata(index: memoryview, values: memoryview) -> dict[str, str]:
    (count,) = struct.unpack_from(">H", index)
    metadata = {}
    for entry in range(count):
        key_size, _, value_size = _ENTRY.unpack_from(index, 2 + entry * _ENTRY.size)
        end = key_size + value_size
        if end > len(values):
            raise ValueError("the metadata is longer than its space")
        metadata[text_of(values[:key_size])] = text_of(values[key_size:end])
        values = values[end:]
    return metadata
