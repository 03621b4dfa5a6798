"""An OpenIGTLink client that keeps trying to connect."""

import errno
import os
import select
import socket
from contextlib import suppress

from trocar.links.igtl.endpoint import Endpoint

_RETRY_S = 0.2
_CONNECT_TIMEOUT_S = 3.0


class Client(Endpoint):
    def _start(self) -> None:
        self._attempt: socket.socket | None = None
        self._attempt_ends_s = 0.0
        self.tally.problems[""] = f"Connecting to {self.host}:{self.port}"

    def _connect(self, now: float) -> None:
        if self._peers:
            self._next_attempt_s = now + _RETRY_S
            return
        try:
            if self._attempt is None:
                self._attempt = socket.socket(self._family)
                self._attempt_ends_s = now + _CONNECT_TIMEOUT_S
                self._attempt.setblocking(False)
                with suppress(BlockingIOError):
                    self._attempt.connect(self._address)
            if self._has_connected(self._attempt, now):
                self._adopt(self._attempt)
                self._attempt = None
        except OSError as error:
            self._give_up()
            self._next_attempt_s = now + _RETRY_S
            self.tally.problems[""] = (
                f"Cannot connect to {self.host}:{self.port} ({error.strerror}). "
                "Start the server there, and check host and port"
            )

    def _has_connected(self, attempt: socket.socket, now: float) -> bool:
        if any(select.select([], [attempt], [attempt], 0)):
            code = attempt.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
            # Retrying a free port on this computer can connect a socket to itself.
            if not code and attempt.getsockname() != attempt.getpeername():
                return True
            code = code or errno.ECONNREFUSED
        elif now < self._attempt_ends_s:
            return False
        else:
            code = errno.ETIMEDOUT
        raise OSError(code, os.strerror(code))

    def _give_up(self) -> None:
        if self._attempt:
            self._attempt.close()
        self._attempt = None

    def close(self) -> None:
        self._give_up()
        super().close()
