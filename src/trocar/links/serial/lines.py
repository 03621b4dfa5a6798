"""The line format: `@MILLISECONDS #FRAME name numbers... *CHECKSUM`, of which only numbers are required."""

import json
import math
import re
from functools import reduce
from operator import xor

import numpy as np

from trocar.core.samples import Kind
from trocar.links.tally import Tally
from trocar.links.values import Report

UNNAMED = "line"
NAME = re.compile(r"(?!(?i:nan|inf|ovf)\b)[A-Za-z_/][\w./-]*", re.ASCII)
MAX_LINE_BYTES = 4096
# A pause this long inside a line means that its two halves do not belong together.
_MAX_PAUSE_S = 0.5

_LINE_END = re.compile(rb"[\r\n]")
_CHECKSUM = re.compile(rb"\*[0-9A-Fa-f]{2}")
_NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
_FIELD = re.compile(
    rf"""(?: @(?P<stamp>\d{{1,15}}(?:\.\d++)?) | \#(?P<frame>\d{{1,18}}) | (?P<number>{_NUMBER})
           | (?P<name>{NAME.pattern}) | (?P<missing>-?(?i:nan|inf|ovf)) | (?P<text>"(?:[^"\\]|\\.)*+") )
         (?: [ \t]*+[,;:=][ \t]*+ | [ \t]++ | \Z )""",
    re.ASCII | re.VERBOSE,
)


class LineReader:
    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        # Whatever precedes the first line end may be the tail of a line, and is discarded like a broken one.
        self._partial: bytes | None = None
        self._heard_s = -math.inf
        self._needs_checksum = False

    def feed(self, now: float, data: bytes) -> list[Report]:
        """Call it on every tick, with no bytes if none came."""
        if not data:
            if self._partial and now - self._heard_s > _MAX_PAUSE_S:
                self._discard("truncated")
            return []
        self._heard_s = now
        reports = []
        for index, piece in enumerate(_LINE_END.split(data)):
            if index:
                reports += self._parse(self._partial) if self._partial else []
                self._partial = b""
            if self._partial is not None:
                self._partial += piece
                if len(self._partial) > MAX_LINE_BYTES:
                    self._discard("oversized")
        return reports

    def _discard(self, reason: str) -> None:
        self._tally.counters[reason] += 1
        self._partial = None

    def _parse(self, line: bytes) -> list[Report]:
        if _CHECKSUM.fullmatch(line[-3:]):
            line, stated = line[:-3], int(line[-2:], 16)
            intact = _checksum(line) == stated
            # A device that has sent one checksum sends them all, so a line without one was cut short.
            self._needs_checksum |= intact
        else:
            intact = not self._needs_checksum
        try:
            reports = parse_line(line.decode()) if intact else []
        except ValueError:
            reports = []
        self._tally.counters["received" if reports else "malformed" if intact else "bad checksum"] += 1
        for name, kind, value, *_ in reports:
            self._tally.hear(name, kind or f"{len(value)} number{'s' * (len(value) != 1)}")
        return reports


def parse_line(line: str) -> list[Report]:
    """Raises ValueError unless the whole line is well formed."""
    line = line.strip()
    stamp_s = sequence = None
    streams: list[tuple[str, list[float], list[str]]] = []
    position = 0
    while position < len(line):
        field = _FIELD.match(line, position)
        if field is None:
            raise ValueError("not a field")
        position, role = field.end(), field.lastgroup or ""
        if role == "stamp" and stamp_s is None:
            stamp_s = float(field[role]) / 1e3
        elif role == "frame" and sequence is None:
            sequence = int(field[role])
        elif role in ("stamp", "frame"):
            raise ValueError("two lines have run together")
        elif role == "name":
            streams.append((field[role], [], []))
        else:
            streams = streams or [(UNNAMED, [], [])]
            if role == "text":
                streams[-1][2].append(json.loads(field[role]).encode().decode())
            else:
                streams[-1][1].append(float(field[role]) if role == "number" else math.nan)
    return [_report(*stream)._replace(stamp_s=stamp_s, sequence=sequence) for stream in streams]


def format_line(report: Report, stamp_ms: float | None) -> bytes:
    """Commands go without a stamp, to keep a microcontroller's parser short."""
    if report.fault:
        payload = "nan"
    elif isinstance(report.value, str):
        payload = json.dumps(report.value)
    else:
        payload = " ".join(f"{number:.9g}" for number in report.value.tolist())
    fields = [
        "" if stamp_ms is None else f"@{stamp_ms:.3f}",
        "" if report.sequence is None else f"#{report.sequence}",
        report.name,
        payload,
    ]
    line = " ".join(filter(None, fields)).encode()
    return line + b"*%02X\n" % _checksum(line)


def _report(name: str, numbers: list[float], texts: list[str]) -> Report:
    if len(texts) == 1 and not numbers:
        return Report(name, Kind.TEXT, texts[0])
    if texts or not numbers:
        raise ValueError("a stream holds numbers, or one text")
    if all(map(math.isnan, numbers)):
        return Report.invalid(name)
    return Report(name, None, np.array(numbers))


def _checksum(line: bytes) -> int:
    return reduce(xor, line, 0)
