"""An OpenIGTLink server for several clients."""

import os
import socket
from contextlib import suppress

from trocar.core.errors import DeviceError
from trocar.links.igtl.endpoint import ACCEPT_INTERVAL_S, Endpoint

_MOST_CLIENTS = 8


class Server(Endpoint):
    """Port 0 takes a free one, which `port` then gives."""

    def _start(self) -> None:
        try:
            self._listener = socket.create_server(self._address, family=self._family)
        except OSError as error:
            raise DeviceError(
                f"cannot listen on {self.host}:{self.port} ({os.strerror(error.errno or 0)})",
                "Stop the program that uses this port, or choose another port or host",
            ) from None
        self._listener.setblocking(False)
        self.port = self._listener.getsockname()[1]
        self.tally.problems[""] = f"No client has connected to {self.host}:{self.port}. Connect one"

    def _connect(self, now: float) -> None:
        self._next_attempt_s = now + ACCEPT_INTERVAL_S
        with suppress(OSError):  # Nobody is calling, or the caller has hung up again.
            connection, _ = self._listener.accept()
            if len(self._peers) < _MOST_CLIENTS:
                self._adopt(connection)
            else:
                connection.close()
                self.tally.counters["refused clients"] += 1

    def close(self) -> None:
        self._listener.close()
        super().close()
