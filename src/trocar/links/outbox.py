"""From a guide's commands, or a phantom's samples, to a device's reports."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.device import Commands
from trocar.core.errors import InputError
from trocar.core.ports import Output
from trocar.core.samples import FIXED_SHAPES, Kind, Sample, Value
from trocar.links.contract import Wire
from trocar.links.convention import Convention
from trocar.links.feeds import remotes_of
from trocar.links.settings import StreamSettings
from trocar.links.values import Report, bare_numbers

_SMALLEST_STEP_S = 2e-6
# Ticks jitter, and a limit equal to the loop's rate must not halve it.
_RATE_SLACK = 0.9


class Outlet:
    """One wired output. `streams` gives each name that it sends under, with that stream's kind."""

    def __init__(self, wire: Wire, convention: Convention, as_device: bool, has_points: bool) -> None:
        self.port = port = wire.port
        self._remotes = remotes = remotes_of(wire)
        self._convention = convention
        self._is_whole = len(remotes) == 1 and remotes[0].picks is None
        if not as_device and any(remote.picks for remote in remotes):
            raise InputError(f"the output {port.name!r} cannot be part of a stream", "Leave out the brackets")
        self.streams: dict[str, Kind | None] = {remotes[0].name: port.kind}
        if not self._is_whole:
            size = 7 if port.kind is Kind.POSE else FIXED_SHAPES.get(port.kind, (port.size,))[0]
            share = self._share(size) if size else None
            # Three numbers of a signal are a marker's position.
            is_marker = port.kind is Kind.SIGNAL and share == 3 and has_points
            self.streams = {
                each.name: Kind.POINT if is_marker and not each.picks else None for each in remotes
            }
        self.sent: Value | None = None
        self.sent_s = -math.inf
        self.stamp_s = -math.inf

    def reports(self, value: Value | None, stamp_s: float, sequence: int | None = None) -> Iterator[Report]:
        if value is None:
            yield from (Report.invalid(name, stamp_s) for name in self.streams)
            return
        if not isinstance(value, str):
            value = self._convention.to_device(self.port.kind, value)
        for name, part in self._split(value).items():
            yield Report(name, self.streams[name], part, stamp_s, sequence)

    def _split(self, value: Value) -> Mapping[str, Value]:
        if self._is_whole or isinstance(value, str):
            return {self._remotes[0].name: value}
        numbers = bare_numbers(self.port.kind, value, self._convention)
        share = self._share(len(numbers))
        parts: dict[str, Floats] = {}
        for name, picks in self._remotes:
            part, numbers = np.split(numbers, [len(picks) if picks else share])
            if picks:
                part = _scattered(parts.get(name, np.empty(0)), picks, part)
            kind = self.streams[name]
            parts[name] = self._convention.to_device(kind, part) if kind else part
        return parts

    def _share(self, size: int) -> int:
        """How many numbers go to each name that picks none."""
        unpicked = sum(remote.picks is None for remote in self._remotes)
        left = size - sum(len(remote.picks or ()) for remote in self._remotes)
        if (left < unpicked or left % unpicked) if unpicked else left:
            raise InputError(
                f"the {size} numbers of {self.port.name!r} do not divide among its names",
                "Give each name an equal share, or pick its numbers as in imu[1-3]",
            )
        return left // max(unpicked, 1)


class Outbox:
    def __init__(
        self,
        wires: Sequence[Wire],
        settings: StreamSettings,
        convention: Convention,
        as_device: bool,
        has_points: bool,
    ) -> None:
        self._outlets = {wire.port.name: Outlet(wire, convention, as_device, has_points) for wire in wires}
        self.streams: dict[str, Kind | None] = {}
        for outlet in self._outlets.values():
            if shared := self.streams.keys() & outlet.streams.keys():
                raise InputError(
                    f"two values would be sent as {min(shared)!r}", "Give each a name of its own"
                )
            self.streams |= outlet.streams
        self._interval_s = _RATE_SLACK / settings.max_rate_hz
        self._repeat_s = _RATE_SLACK * settings.repeat_s
        self._wall_offset_s: float | None = None

    def commanded(self, now: float, commands: Commands) -> Iterator[Report]:
        """The reports that are due: changes, and repeats of what has not changed."""
        for name, outlet in self._outlets.items():
            value = commands.get(name)
            if self._is_due(outlet, value, abs(now - outlet.sent_s)):
                outlet.sent, outlet.sent_s = value, now
                # A loop's last, safe command shares its tick with the one before, and must not look repeated.
                outlet.stamp_s = max(self._wall_s(now, now), outlet.stamp_s + _SMALLEST_STEP_S)
                yield from outlet.reports(value, outlet.stamp_s)

    def sampled(self, now: float, samples: Sequence[Sample]) -> Iterator[Report]:
        for sample in samples:
            if outlet := self._outlets.get(sample.stream):
                value = sample.value if sample.valid else None
                yield from outlet.reports(value, self._wall_s(now, sample.time_s), sample.sequence)

    def _is_due(self, outlet: Outlet, value: Value | None, waited_s: float) -> bool:
        if waited_s >= self._repeat_s:
            return True
        if _equal(value, outlet.sent):
            return False
        port = outlet.port
        return (
            waited_s >= self._interval_s
            or value is None
            or port.kind in (Kind.SWITCH, Kind.TEXT)
            or (isinstance(port, Output) and _equal(value, port.safe))
        )

    def _wall_s(self, now: float, time_s: float) -> float:
        """Peers expect wall time. The offset is fixed once, so that setting the clock moves no stamp."""
        if self._wall_offset_s is None:
            self._wall_offset_s = time.time() - now
        return time_s + self._wall_offset_s


def _equal(first: Value | None, second: Value | None) -> bool:
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return first is second or first.tobytes() == second.tobytes()
    return type(first) is type(second) and first == second


def _scattered(stream: Floats, picks: list[int], numbers: Floats) -> Floats:
    """`stream` with `numbers` at `picks`, lengthened with zeros as needed."""
    result = np.pad(stream, (0, max(0, max(picks) + 1 - len(stream))))
    result[picks] = numbers
    return result
