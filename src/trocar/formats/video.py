"""The frames of a video file, each at the time that the file gives it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
from numpy.typing import NDArray

from trocar.core import limits
from trocar.core.errors import InputError

_ASSUMED_RATE_HZ = 30.0


def timed_frames(path: Path) -> Iterator[tuple[float, NDArray[Any]]]:
    """Seconds and RGB. Phones and screen recorders vary their rate, and frame grabbers drop frames."""
    with _opened(path) as video:
        decoded, frame = video.read()
        if not decoded:
            raise InputError("no frame of this video can be decoded", "Save it as H.264 MP4", file=path)
        time_s = -math.inf
        while decoded:
            time_s = stamp_s(video, time_s)
            yield time_s, cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
            decoded, frame = video.read()


def stamp_s(video: cv2.VideoCapture, previous_s: float) -> float:
    """Of the frame that was grabbed last. One without a stamp of its own follows at the nominal rate."""
    stated_s = video.get(cv2.CAP_PROP_POS_MSEC) / 1e3
    return stated_s if stated_s > previous_s else previous_s + period_s(video)


def period_s(video: cv2.VideoCapture) -> float:
    rate_hz = video.get(cv2.CAP_PROP_FPS)
    return 1 / (rate_hz if 0 < rate_hz < math.inf else _ASSUMED_RATE_HZ)


def missing_frames(path: Path, count: int, last_s: float) -> int:
    """Of those that the header promises. Some formats only estimate that number, from the duration."""
    with _opened(path) as video:
        stated = video.get(cv2.CAP_PROP_FRAME_COUNT)
        return max(0, round(stated - max(count, last_s / period_s(video) + 1)))


@contextmanager
def _opened(path: Path) -> Iterator[cv2.VideoCapture]:
    if not path.is_file():
        raise InputError("there is no such file", "Check its name", file=path)
    # An absolute path cannot be taken for a URL.
    video = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    try:
        pixels = video.get(cv2.CAP_PROP_FRAME_WIDTH) * video.get(cv2.CAP_PROP_FRAME_HEIGHT)
        limits.IMAGE_PIXELS.check(pixels, path)
        yield video
    finally:
        video.release()
