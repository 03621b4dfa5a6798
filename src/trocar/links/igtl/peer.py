"""One open connection, which never blocks."""

import socket
import struct
import time
from collections.abc import Sequence
from contextlib import suppress

from trocar.links.backlog import Backlog, Packet
from trocar.links.igtl.message import Header, Message
from trocar.links.igtl.parser import Parser
from trocar.links.tally import Tally

_BACKLOG_BYTES = 1 << 24
_WORTH_NOT_COPYING_BYTES = 1 << 16
_PATIENCE_S = 2.0
_SLOWEST_BYTES_PER_S = 1e6
_MOST_BYTES_AT_ONCE = 1 << 19
# A pulled cable sends no goodbye: probe after a second of silence. Not every system has these options.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 1, "TCP_KEEPINTVL": 1, "TCP_KEEPCNT": 3}


class Peer:
    """Its methods raise OSError once the connection is of no more use."""

    def __init__(
        self, connection: socket.socket, parser: Parser, tally: Tally, send_buffer_bytes: int
    ) -> None:
        self.socket = connection
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        if send_buffer_bytes:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, send_buffer_bytes)
        for option, value in _KEEP_ALIVE.items():
            if hasattr(socket, option):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
        self.backlog = Backlog(_BACKLOG_BYTES, tally.counters)
        self._parser = parser
        self._blocked_since_s: float | None = None
        self._awaited: Header | None = None
        self._give_up_s = 0.0

    def receive(self, messages: list[Message], deadline_s: float) -> None:
        """Take what has arrived, or as much of it as the time until `deadline_s` allows."""
        parser = self._parser
        while True:
            space = parser.space()[:_MOST_BYTES_AT_ONCE]
            try:
                count = self.socket.recv_into(space)
            except BlockingIOError:
                break
            if not count:
                raise ConnectionError("the peer closed the connection")
            parser.advance(count, messages)
            if time.monotonic() > deadline_s:
                return
        if parser.unfinished is not self._awaited:
            self._awaited = parser.unfinished
            size = self._awaited.body_size if self._awaited else 0
            self._give_up_s = time.monotonic() + _PATIENCE_S + size / _SLOWEST_BYTES_PER_S
        elif self._awaited and time.monotonic() > self._give_up_s:
            parser.abandon()

    def send(self, pieces: Sequence[Packet], command: str | None) -> None:
        *head, last = pieces
        if len(last) >= _WORTH_NOT_COPYING_BYTES and not self.backlog:
            self.backlog.begin([b"".join(head), last], self.socket.send)
        else:
            self.backlog.add(b"".join(pieces), command)
        self.flush()

    def flush(self) -> None:
        if self.backlog.drain(self.socket.send) or not self.backlog:
            self._blocked_since_s = None
        elif self._blocked_since_s is None:
            self._blocked_since_s = time.monotonic()
        elif time.monotonic() - self._blocked_since_s > _PATIENCE_S:
            raise TimeoutError("the peer stopped reading")

    def abort(self) -> None:
        """Close, and discard what the system still holds: it would arrive as stale commands."""
        self._parser.abandon()
        with suppress(OSError):
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()
