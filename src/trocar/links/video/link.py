"""A camera, a frame grabber or a video file as a device of a rig."""

import queue
import time
from collections.abc import Sequence
from pathlib import Path

import cv2
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from trocar.core.device import Commands
from trocar.core.errors import InputError, unknown_name
from trocar.core.samples import Kind, Sample
from trocar.core.validation import Schema
from trocar.links.contract import Link, LinkStatus, Wiring
from trocar.links.video.capture import VIEWS, Capture, Frame, Source


class Settings(Schema):
    source: NonNegativeInt | Path = 0
    """A camera's number or path, or a video file."""
    width: PositiveInt | None = None
    height: PositiveInt | None = None
    rate_hz: PositiveFloat | None = None
    """These three are asked of a camera, which picks the nearest that it has."""
    latency_s: NonNegativeFloat = 0.0
    loop: bool = False


def connect(settings: Settings, wiring: Wiring) -> Link:
    if wiring.as_device:
        raise InputError("a phantom cannot play a camera", 'Rehearse its images over type = "igtl"')
    if wiring.writes:
        raise InputError(f"video cannot take the output {wiring.writes[0].port.name!r}", "Wire it elsewhere")
    for port, remote in wiring.reads:
        if port.kind is not Kind.IMAGE:
            remedy = 'Wire it elsewhere or, to record the video, give it kind = "image"'
            raise InputError(f"video gives images, but {port.name!r} needs {port.kind}", remedy)
        if len(remote) != 1 or remote[0] not in VIEWS:
            raise unknown_name("view of a video", ", ".join(remote), VIEWS)
    source = settings.source
    if isinstance(source, Path) and not source.is_file() and not source.is_relative_to("/dev"):
        raise InputError("there is no such video file", "Check its name", file=source)
    return VideoLink(settings, {port.name: remote[0] for port, remote in wiring.reads})


class VideoLink:
    def __init__(self, settings: Settings, views: dict[str, str]) -> None:
        self._settings = settings
        self._views = views
        wishes = {
            cv2.CAP_PROP_FRAME_WIDTH: settings.width,
            cv2.CAP_PROP_FRAME_HEIGHT: settings.height,
            cv2.CAP_PROP_FPS: settings.rate_hz,
        }
        properties = {key: float(value) for key, value in wishes.items() if value}
        self._capture = Capture(Source(settings.source, frozenset(views.values()), properties, settings.loop))
        self._next: Frame | None = None
        self._file_start_s: float | None = None
        self._received = 0

    def read(self, now: float) -> Sequence[Sample]:
        samples = []
        for _ in range(self._capture.frames.maxsize):
            try:
                frame = self._next = self._next or self._capture.frames.get_nowait()
            except queue.Empty:
                break
            time_s = self._time_of(now, frame)
            if time_s > now:
                break
            self._next = None
            self._received += 1
            samples += [
                Sample(stream, time_s - self._settings.latency_s, frame.views[view], True, frame.number)
                for stream, view in self._views.items()
            ]
        return samples

    def write(self, now: float, commands: Commands) -> None:
        """Video takes no outputs."""

    def send(self, now: float, samples: Sequence[Sample]) -> None:
        """Video takes no outputs."""

    def status(self) -> LinkStatus:
        capture = self._capture
        problem = capture.problem if self._next is None and capture.frames.empty() else ""
        counters = {"received": self._received, "sent": 0, "dropped": capture.dropped}
        heard = dict.fromkeys(VIEWS, "image") if self._received else {}
        return LinkStatus(capture.name, not problem, counters, heard, problem)

    def close(self) -> None:
        self._capture.close()

    def _time_of(self, now: float, frame: Frame) -> float:
        if not self._capture.is_file:
            return now - (time.monotonic() - frame.time_s)
        if self._file_start_s is None:
            self._file_start_s = now
        return self._file_start_s + frame.time_s
