"""Finding the messages in a stream of bytes that may be cut short, corrupt or hostile."""

import re
import struct
import weakref
from collections import deque

import numpy as np
from fastcrc import crc64
from numpy.typing import NDArray

from trocar.links.igtl.content import text_of
from trocar.links.igtl.message import CONTENT_TYPES, HEADER, Header, Message, unpack
from trocar.links.tally import Tally

_BUFFER_BYTES = 1 << 14
_SPARE_BYTES = 1 << 24
_MOST_SPARES = 64
_ANY_HEADER = re.compile(rb"\x00[\x01-\x03][A-Z][A-Z0-9_]{1,11}+(?:\x00|(?<=.{12}))", re.DOTALL)
_KNOWN_HEADER = re.compile(rb"\x00[\x01-\x03](?:%s)\x00" % "|".join(CONTENT_TYPES).encode())
# Tight limits keep a corrupt size from swallowing many later messages, and a long list from stalling a tick.
_SIZE_LIMITS = {
    **dict.fromkeys(["TRANSFORM", "POSITION", "SENSOR"], 1 << 13),
    **dict.fromkeys(["TDATA", "STRING", "STATUS"], 1 << 17),
    "POINT": 1 << 20,
}


class ForeignProtocolError(ConnectionError):
    """A connection did not begin with a header."""


class _Bodies:
    """Reuses an image's memory once nothing refers to it, because fresh pages cost most of receiving."""

    def __init__(self) -> None:
        self._size = 0
        self._spares: deque[NDArray[np.uint8]] = deque()

    def take(self, size: int) -> memoryview:
        if size <= _BUFFER_BYTES:
            return memoryview(bytearray(size))
        if size != self._size:
            self._size, self._spares = size, deque(maxlen=min(_SPARE_BYTES // size, _MOST_SPARES))
        # Unlike a bytearray, an empty array takes memory only as the bytes really come.
        memory = self._spares.pop() if self._spares else np.empty(size, np.uint8)
        lent = memory[:]
        weakref.finalize(lent, self._spares.append, memory)
        return lent.data


class Parser:
    """Bytes are received straight into `space()`, and announced with `advance`.

    Memory is bounded: a small buffer, one body of at most `max_bytes`, and a few spare ones.
    Trouble is counted and skipped.
    """

    def __init__(self, tally: Tally, max_bytes: int, check_crc: bool = True) -> None:
        self._tally = tally
        self._max_bytes = max_bytes
        self._check_crc = check_crc
        self._buffer = memoryview(bytearray(_BUFFER_BYTES))
        self._buffered = 0
        self._has_begun = False
        self._is_lost = False
        self.unfinished: Header | None = None
        """The header of a message whose body is still arriving."""
        self._body = self._buffer[:0]
        self._bodies = _Bodies()
        self._filled = 0
        self._crc = 0

    def space(self) -> memoryview:
        return self._body[self._filled :] if self.unfinished else self._buffer[self._buffered :]

    def advance(self, count: int, messages: list[Message]) -> None:
        """`count` bytes were written to `space()`. Appends the messages that they complete."""
        if not self.unfinished:
            self._buffered += count
            self._split(messages)
            return
        self._crc = crc64.ecma_182(self._body[self._filled : self._filled + count], self._crc)
        self._filled += count
        if self._filled == len(self._body):
            self._finish(self.unfinished, self._body, self._crc, messages)
            self.unfinished, self._body = None, self._buffer[:0]

    def abandon(self) -> None:
        """Give up on the message that is under way, if there is one."""
        if self.unfinished or (self._buffered and not self._is_lost):
            self._tally.counters["truncated"] += 1
            self._is_lost = True
        self.unfinished, self._body, self._buffered = None, self._buffer[:0], 0

    def _split(self, messages: list[Message]) -> None:
        buffer, start, end = self._buffer, 0, self._buffered
        while end - start >= HEADER.size:
            if self._is_lost:
                found = _KNOWN_HEADER.search(buffer, start, end)
                self._is_lost = found is None
                start = found.start() if found else end - HEADER.size + 1
                continue
            header = Header(*HEADER.unpack_from(buffer, start))
            if trouble := self._trouble(header, start):
                self._tally.counters[trouble] += 1
                self._is_lost = True
                start += 1
                continue
            start += HEADER.size
            piece = buffer[start : min(start + header.body_size, end)]
            start += len(piece)
            if len(piece) == header.body_size:
                self._finish(header, memoryview(bytearray(piece)), crc64.ecma_182(piece), messages)
            else:
                self.unfinished, self._body = header, self._bodies.take(header.body_size)
                self._body[: len(piece)] = piece
                self._filled, self._crc = len(piece), crc64.ecma_182(piece)
        self._buffered = end - start
        buffer[: self._buffered] = buffer[start:end]

    def _trouble(self, header: Header, start: int) -> str | None:
        if not _ANY_HEADER.match(self._buffer, start):
            # Skipping ahead here would let a web page send commands inside an HTTP request.
            if not self._has_begun:
                raise ForeignProtocolError("the peer does not speak OpenIGTLink")
            return "lost sync"
        self._has_begun = True
        limit = min(_SIZE_LIMITS.get(text_of(header.type_field), self._max_bytes), self._max_bytes)
        return "oversized" if header.body_size > limit else None

    def _finish(self, header: Header, body: memoryview, crc: int, messages: list[Message]) -> None:
        counters, type_name = self._tally.counters, text_of(header.type_field)
        if self._check_crc and crc != header.crc:
            counters["bad CRC"] += 1
        elif type_name not in CONTENT_TYPES:
            counters["unsupported"] += 1
            self._tally.hear(text_of(header.name_field), type_name)
        else:
            try:
                messages.append(unpack(header, CONTENT_TYPES[type_name], body))
                counters["received"] += 1
            except (ValueError, struct.error):
                counters["malformed"] += 1
