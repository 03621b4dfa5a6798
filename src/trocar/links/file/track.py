"""One stream of a file, handed out as its samples fall due."""

import itertools
import queue
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from trocar.core.errors import TrocarError
from trocar.core.samples import Kind
from trocar.estimation.poses import advancing
from trocar.formats.streams import Stream
from trocar.links.values import Report

_FRAMES_AHEAD = 8
_MOST_AT_ONCE = 1000


class Track:
    """Samples whose time does not advance are left out. Images are decoded ahead, off the control loop."""

    def __init__(self, stream: Stream, loops: bool) -> None:
        self._stream = stream
        self._keep = advancing(stream.time_s)
        self.time_s, self._valid = stream.time_s[self._keep], stream.valid[self._keep]
        self.end_s = self.time_s[-1] + (np.median(np.diff(self.time_s)) if len(self.time_s) > 1 else 1.0)
        self.problem = ""
        self._loops = loops
        self._played = 0
        self._closed = threading.Event()
        self._frames: queue.Queue[Any] = queue.Queue(_FRAMES_AHEAD)
        self._values = self._each_value()
        self._decoder = threading.Thread(target=self._decode, name="file frames", daemon=True)
        if stream.kind is Kind.IMAGE:
            # Or a busy machine would begin with poses that have no images.
            for frame in itertools.islice(self._values, _FRAMES_AHEAD):
                self._frames.put(frame)
            self._decoder.start()

    @property
    def has_ended(self) -> bool:
        return bool(self.problem) or (not self._loops and self._played == len(self.time_s))

    def due(self, from_s: float, until_s: float, lap_s: float) -> Iterator[tuple[float, Report]]:
        """What has not been played up to `until_s`, on the file's clock. It never waits."""
        stream = self._stream
        for _ in range(_MOST_AT_ONCE):
            lap, index = divmod(self._played, len(self.time_s))
            file_s = float(self.time_s[index] + lap * lap_s)
            if file_s > until_s or (lap and not self._loops):
                return
            if stream.kind is Kind.IMAGE and self._frames.empty():
                return
            value = self._frames.get() if stream.kind is Kind.IMAGE else next(self._values)
            self._played += 1
            if file_s >= from_s:
                yield (
                    file_s,
                    Report(
                        stream.name, stream.kind, value, fault="" if self._valid[index] else "has no value"
                    ),
                )

    def close(self) -> None:
        self._closed.set()
        while not self._frames.empty():
            self._frames.get()
        if self._decoder.is_alive():
            self._decoder.join()

    def _each_value(self) -> Iterator[Any]:
        for _ in itertools.count() if self._loops else range(1):
            yield from itertools.compress(self._stream.values(), self._keep)

    def _decode(self) -> None:
        try:
            for frame in self._values:
                if self._closed.is_set():
                    return
                self._frames.put(frame)
        except TrocarError as error:
            self.problem = error.cause
