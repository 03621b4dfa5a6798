"""A serial port as a device of a rig."""

import time
from collections.abc import Sequence

from pydantic import Field, PositiveFloat, PositiveInt

from trocar.core.errors import InputError
from trocar.core.samples import Kind
from trocar.links.backlog import Backlog
from trocar.links.base import StreamLink
from trocar.links.contract import Link, Wiring
from trocar.links.serial.lines import NAME, LineReader, format_line
from trocar.links.serial.ports import Opener, Port, PseudoTerminal
from trocar.links.settings import UnitSettings
from trocar.links.values import Report, bare_numbers

_BACKLOG_BYTES = 1 << 16
_CLOSE_TIMEOUT_S = 0.5
_GARBLED = "Only garbled lines arrive. Check baud, and the format of the lines"


class Settings(UnitSettings):
    port: str = Field(min_length=1)
    baud: PositiveInt = 115200
    max_rate_hz: PositiveFloat = 100.0


def connect(settings: Settings, wiring: Wiring) -> Link:
    return SerialLink(settings, wiring)


class SerialLink(StreamLink):
    MAX_DRIFT = 1e-2
    """Boards with a ceramic resonator are off by up to half of this."""
    HAS_POINTS = False

    def __init__(self, settings: Settings, wiring: Wiring) -> None:
        self._convention = settings.convention()
        super().__init__(settings.port, settings, wiring, self._convention)
        for wire in (*wiring.reads, *wiring.writes):
            if wire.port.kind is Kind.IMAGE:
                raise InputError(
                    f"a serial line cannot carry the image {wire.port.name!r}", "Use igtl or video"
                )
        for name in (*self._inbox.names, *self._outbox.streams):
            if not NAME.fullmatch(name):
                raise InputError(f"{name!r} cannot be a name on a serial line", "Use letters, digits and _")
        self._source = (
            PseudoTerminal(settings.port) if wiring.as_device else Opener(settings.port, settings.baud)
        )
        self._port: Port | None = None
        self._begin(self._source.port)

    @property
    def connected(self) -> bool:
        return self._port is not None

    def close(self) -> None:
        deadline_s = time.monotonic() + _CLOSE_TIMEOUT_S
        while self._port and self._backlog and time.monotonic() < deadline_s:
            time.sleep(0.002)
            self._flush()
        self._port = None
        self._source.close()

    def _begin(self, port: Port | None) -> None:
        """Nothing that was half read or not yet sent carries over to a new connection."""
        self._port = port
        self._reader = LineReader(self.tally)
        self._backlog = Backlog(_BACKLOG_BYTES, self.tally.counters)
        self._line_start = b"\n"  # Ends whatever the far end has half heard.

    def _receive(self, now: float) -> Sequence[Report]:
        if self._port is None and self._source.port:
            self._begin(self._source.port)
        self._flush()
        try:
            reports = self._reader.feed(now, self._port.read()) if self._port else []
        except OSError:
            self._lose()
            reports = []
        counters = self.tally.counters
        if self._port is None:
            self.tally.problems[""] = self._source.problem
        elif not counters["received"] and (counters["malformed"] or counters["oversized"]):
            self.tally.problems[""] = _GARBLED
        else:
            self.tally.problems.pop("", None)
        return reports

    def _transmit(self, reports: Sequence[Report], *, newest_only: bool) -> None:
        for report in reports if self._port else ():
            if report.kind and not isinstance(report.value, str):
                report = report._replace(value=bare_numbers(report.kind, report.value, self._convention))
            stamp_ms = None if newest_only or report.stamp_s is None else report.stamp_s * 1e3
            line = self._line_start + format_line(report, stamp_ms)
            self._backlog.add(line, report.name if newest_only else None)
            self._line_start = b""
        self._flush()

    def _flush(self) -> None:
        try:
            if self._port:
                self._backlog.drain(self._port.write)
        except OSError:
            self._lose()

    def _lose(self) -> None:
        self.tally.counters["disconnections"] += 1
        self._source.lose()
        self._begin(None)
