"""A type of link: one datagram for each value, such as `thermocouple 41.5`, on this computer."""

import socket
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from pydantic import Field

from trocar.core import DeviceError
from trocar.links import Report, StreamLink, UnitSettings, Wiring

_SILENCE_S = 0.5
_MOST_PER_TICK = 100


class Settings(UnitSettings):
    port: int = Field(ge=1, le=65535)
    """The device sends here, and gets its commands back."""


class UdpLink(StreamLink):
    def __init__(self, settings: Settings, wiring: Wiring) -> None:
        super().__init__(f"udp://127.0.0.1:{settings.port}", settings, wiring, settings.convention())
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._device: tuple[str, int] | None = None
        self._now, self._heard_s = 0.0, -np.inf
        try:
            self._socket.bind(("127.0.0.1", settings.port))
        except OSError as error:
            self.close()
            raise DeviceError(f"cannot listen on port {settings.port}", "Choose another") from error

    @property
    def connected(self) -> bool:
        return self._now - self._heard_s < _SILENCE_S

    def _receive(self, now: float) -> Sequence[Report]:
        self._now, reports = now, []
        with suppress(OSError):  # Nothing more is waiting.
            for _ in range(_MOST_PER_TICK):
                datagram, self._device = self._socket.recvfrom(1024)
                self._heard_s = now
                try:
                    name, *numbers = datagram.decode().split()
                    reports.append(Report(name, None, np.array(numbers, float)))
                except ValueError:
                    self.tally.counters["malformed"] += 1
        return reports

    def _transmit(self, reports: Sequence[Report], *, newest_only: bool) -> None:
        for report in reports if self._device else ():
            if report.fault:  # The value is withdrawn, and the device's watchdog makes it safe.
                continue
            with suppress(OSError):  # The device's watchdog notices.
                self._socket.sendto(
                    " ".join(map(str, [report.name, *np.ravel(report.value)])).encode(), self._device
                )

    def close(self) -> None:
        self._socket.close()
