"""Frames from OpenCV. It frees the interpreter as it waits and decodes, so a thread costs little."""

import math
import queue
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import cv2
from numpy.typing import NDArray

from trocar.formats.video import period_s, stamp_s

_QUEUED_FRAMES = 8
_RETRY_S = 0.5


class Frame(NamedTuple):
    time_s: float
    """A camera's on the monotonic clock; a file's from its first frame."""
    number: int
    views: dict[str, NDArray[Any]]


class Source(NamedTuple):
    place: int | Path
    views: frozenset[str]
    properties: dict[int, float]
    loop: bool


def _half(image: NDArray[Any], side: int) -> NDArray[Any]:
    width = image.shape[1] // 2
    return image[:, side * width : (side + 1) * width]


VIEWS = {
    "image": lambda bgr: cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB),
    "grey": lambda bgr: cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY),
    "left": lambda bgr: cv2.cvtColor(_half(bgr, 0), cv2.COLOR_BGR2RGB),
    "right": lambda bgr: cv2.cvtColor(_half(bgr, 1), cv2.COLOR_BGR2RGB),
}


class Capture:
    """A file is decoded a few frames ahead. A camera never waits: its oldest frames are dropped."""

    def __init__(self, source: Source) -> None:
        self.frames: queue.Queue[Frame] = queue.Queue(_QUEUED_FRAMES)
        self.is_file = isinstance(source.place, Path) and source.place.is_file()
        # Folders are often named for patients, and this is shown and recorded.
        self.name = Path(str(source.place)).name if self.is_file else str(source.place)
        self.problem = f"Opening {self.name}"
        """Empty while frames are coming."""
        self.dropped = 0
        self._source = source
        self._count = 0
        self._next_s = 0.0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"capture {source.place}", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        self._thread.join(timeout=2.0)

    def _run(self) -> None:
        place = self._source.place
        while not self._stopping.is_set():
            # An absolute path cannot be taken for a URL.
            video = (
                cv2.VideoCapture(place) if isinstance(place, int) else cv2.VideoCapture(str(place.absolute()))
            )
            count_before = self._count
            with suppress(cv2.error):
                self._take_frames(video)
            video.release()
            if not self.is_file:
                self.problem = (
                    f"Camera {place} gives no frames. Plug it in, and close other programs that use it"
                )
                self._stopping.wait(_RETRY_S)
            elif self._count == count_before:
                self.problem = f"No frame of {self.name} can be decoded. Save it as H.264 MP4"
                return
            elif not self._source.loop:
                self.problem = f"{self.name} has ended. Set loop = true to repeat it"
                return

    def _take_frames(self, video: cv2.VideoCapture) -> None:
        for key, value in self._source.properties.items():
            video.set(key, value)
        start_s, played_s = self._next_s, -math.inf
        while not self._stopping.is_set() and video.grab():
            if self.is_file:
                played_s = stamp_s(video, played_s)
                time_s = start_s + played_s
                self._next_s = time_s + period_s(video)
            else:
                time_s = time.monotonic()
            decoded, image = video.retrieve()
            if not decoded:
                return
            self.problem = ""
            self._offer(Frame(time_s, self._count, {name: VIEWS[name](image) for name in self._source.views}))
            self._count += 1

    def _offer(self, frame: Frame) -> None:
        if not self.is_file and self.frames.full():
            with suppress(queue.Empty):
                self.frames.get_nowait()
                self.dropped += 1
        while not self._stopping.is_set():
            with suppress(queue.Full):
                self.frames.put(frame, timeout=0.1)
                return
