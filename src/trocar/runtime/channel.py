"""Messages between trocar's own processes, over a socket pair on which neither side ever has to wait."""

import pickle
import select
import socket
import struct
from typing import Any

_LENGTH = struct.Struct("<Q")
_BUFFER_BYTES = 4 << 20
_READ_BYTES = 1 << 16


class Channel:
    """`put` only queues and `flush` sends what fits, so the sender decides what to do about a `backlog`."""

    def __init__(self, end: socket.socket) -> None:
        end.setblocking(False)
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        self._socket = end
        self._outgoing = bytearray()
        self._incoming = bytearray()
        self.ended = False
        """Whether the other side has gone and all that it sent has been taken."""

    @property
    def backlog(self) -> int:
        return len(self._outgoing)

    def put(self, message: Any) -> None:
        """The message is copied now, so the sender may go on to change its arrays."""
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        self._outgoing += _LENGTH.pack(len(data))
        self._outgoing += data

    def flush(self) -> None:
        try:
            if self._outgoing:
                del self._outgoing[: self._socket.send(self._outgoing)]
        except BlockingIOError:
            pass
        except OSError:
            self._outgoing.clear()

    def drain(self, patience_s: float) -> None:
        """Send everything, unless the other side takes nothing for `patience_s`."""
        while self._outgoing and select.select([], [self._socket], [], patience_s)[1]:
            self.flush()

    def take(self, wait_s: float = 0.0) -> list[Any]:
        """Some or all of the messages that have come."""
        if self.ended or not select.select([self._socket], [], [], wait_s)[0]:
            return []
        try:
            data = self._socket.recv(_READ_BYTES)
        except BlockingIOError:
            return []
        except OSError:
            data = b""
        self.ended = not data
        self._incoming += data
        messages = []
        while len(self._incoming) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(self._incoming)[0]
            if len(self._incoming) < end:
                break
            messages.append(pickle.loads(self._incoming[_LENGTH.size : end]))
            del self._incoming[:end]
        return messages

    def close(self) -> None:
        self._socket.close()
