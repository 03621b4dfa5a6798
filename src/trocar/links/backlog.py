"""Bytes that wait for a socket or a serial port."""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress

Packet = bytes | memoryview


class Backlog:
    """Commands go first, and only the newest of each. Samples keep their order; the oldest are dropped."""

    def __init__(self, max_bytes: int, counters: Counter[str]) -> None:
        self._max_bytes = max_bytes
        self._counters = counters
        self._begun = memoryview(b"")
        self._commands: dict[Hashable, Packet] = {}
        self._samples: deque[Packet] = deque()
        self._sample_bytes = 0

    def __bool__(self) -> bool:
        return bool(self._begun or self._commands or self._samples)

    def add(self, packet: Packet, command: Hashable | None = None) -> None:
        if command is not None:
            if command in self._commands:
                self._counters["superseded"] += 1
            self._commands[command] = packet
            return
        while self._samples and self._sample_bytes + len(packet) > self._max_bytes:
            self._next_sample()
            self._counters["dropped"] += 1
        self._samples.append(packet)
        self._sample_bytes += len(packet)

    def begin(self, pieces: Sequence[Packet], write: Callable[[memoryview], int]) -> None:
        """Write a packet while nothing else waits. Only what `write` does not take is copied."""
        for index, piece in enumerate(memoryview(each) for each in pieces):
            written = 0
            with suppress(BlockingIOError):
                written = write(piece)
            if written < len(piece):
                self._begun = memoryview(b"".join([piece[written:], *pieces[index + 1 :]]))
                return
        self._counters["sent"] += 1

    def drain(self, write: Callable[[memoryview], int]) -> bool:
        """Write until `write` takes no more. Returns whether any byte went."""
        progressed = False
        while self:
            packet = self._begun or memoryview(
                next(iter(self._commands.values())) if self._commands else self._samples[0]
            )
            try:
                written = write(packet)
            except BlockingIOError:
                break
            if not written:
                break
            progressed = True
            # A packet leaves its queue only once it has begun, and until then can still be superseded.
            if not self._begun and self._commands:
                del self._commands[next(iter(self._commands))]
            elif not self._begun:
                self._next_sample()
            self._begun = packet[written:]
            if not self._begun:
                self._counters["sent"] += 1
        return progressed

    def _next_sample(self) -> None:
        self._sample_bytes -= len(self._samples.popleft())
