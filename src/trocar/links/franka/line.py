"""The socket between the link and its driver process. Neither side ever waits on it."""

import pickle
import socket
from contextlib import suppress
from typing import Any

_MOST_BYTES = 4096
_MOST_TAKEN = 512


class Line:
    def __init__(self, end: socket.socket) -> None:
        end.setblocking(False)
        self._socket = end
        self.ended = False

    def put(self, message: Any) -> None:
        """Dropped if the other side is far behind or gone, so each message must stand alone."""
        with suppress(OSError):
            self._socket.send(pickle.dumps(message))

    def take(self) -> list[Any]:
        messages: list[Any] = []
        while not self.ended and len(messages) < _MOST_TAKEN:
            try:
                messages.append(pickle.loads(self._socket.recv(_MOST_BYTES)))
            except BlockingIOError:
                break
            except (OSError, EOFError):
                self.ended = True
        return messages

    def close(self) -> None:
        self._socket.close()
