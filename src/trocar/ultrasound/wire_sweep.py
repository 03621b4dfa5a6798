"""A tracked sweep over a wire phantom, cut down to its bright spots and its poses."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.files import PathLike
from trocar.core.progress import with_progress
from trocar.core.samples import Kind
from trocar.estimation.poses import is_known
from trocar.formats.plus.config import PlusConfig
from trocar.formats.sources import open_source
from trocar.formats.streams import Stream
from trocar.formats.tracking import Tracking
from trocar.ultrasound.wire_echoes import bright_spots, likeliest

LEAST_FRAMES = 10

_MOST_FRAMES = 2000
_CROP = "ImageToCroppedImage"


def frame_named(config: PlusConfig, role: str) -> str:
    """What the configuration calls the Image, Probe, Phantom or Reference frame."""
    section = config.holding("vtkPlusProbeCalibrationAlgo").root.find(".//vtkPlusProbeCalibrationAlgo")
    return role if section is None else section.get(f"{role}CoordinateFrame", role)


@dataclass(frozen=True, eq=False)
class WireSweep:
    """Its arrays have a row for each frame that is used: those with a valid picture and pose."""

    tracking: Tracking
    transform: str
    """The name of ProbeToPhantom."""
    video: Stream
    frames: NDArray[np.intp]
    """Their numbers in the file."""
    spots: Floats
    origin_px: Floats
    """Of the stored pictures, in the picture as it was before PLUS cropped it."""
    correction: Floats = field(default_factory=lambda: np.eye(4))
    """From the phantom's frame as registered to its frame as the sweep shows it."""

    @classmethod
    def read(cls, path: PathLike, config: PlusConfig) -> "WireSweep":
        source = open_source(path)
        video, tracking = source.stream(None, Kind.IMAGE), Tracking(source, config)
        if str(source.details.get("image_type")).startswith("RF"):
            raise InputError("it holds raw RF lines, not B-mode images", "Scan-convert it first", file=path)
        probe, phantom = frame_named(config, "Probe"), frame_named(config, "Phantom")
        if phantom not in tracking.frames:
            cause = f"{phantom}To{frame_named(config, 'Reference')} is missing, so the wires have no place"
            remedy = "Find it with 'trocar calibrate landmarks', and give that file as a second --config"
            raise InputError(cause, remedy, file=config.path)
        transform = f"{probe}To{phantom}"
        frames = np.flatnonzero(video.valid & is_known(tracking.at(transform, video.time_s)))
        if len(frames) < LEAST_FRAMES:
            cause = f"only {len(frames)} frames have both a valid picture and a valid {transform}"
            raise InputError(cause, "Sweep for ten seconds, with the markers in view", file=path)
        frames = frames[:: len(frames) // _MOST_FRAMES + 1]
        pictures = with_progress(_picked(video, frames), "Finding the wires", len(frames))
        spots = likeliest(np.array([bright_spots(picture) for picture in pictures]))
        origin_px = np.zeros(2)
        if _CROP in tracking.streams:
            origin_px = -np.nanmedian(tracking.at(_CROP, video.time_s)[:, :2, 3], axis=0)
        spots[..., :2] += origin_px
        return cls(tracking, transform, video, frames, spots, origin_px)

    @property
    def time_s(self) -> Floats:
        return self.video.time_s[self.frames]

    @property
    def corners_px(self) -> Floats:
        height, width = self.video.shape[:2]
        return np.asarray(self.origin_px + list(itertools.product((0, width - 1), (0, height - 1))))

    def poses(self, lag_s: float = 0.0) -> Floats:
        """ProbeToPhantom at each frame's time plus the lag; NaN where that was not tracked."""
        time_s = self.tracking.source.timed(self.video).time_s + lag_s if lag_s else self.video.time_s
        return self.correction @ self.tracking.at(self.transform, time_s)[self.frames]

    def pictures(self, rows: Iterable[int]) -> Iterator[NDArray[Any]]:
        """Read again from the file, for rows in ascending order."""
        return _picked(self.video, self.frames[list(rows)])


def _picked(video: Stream, frames: NDArray[np.intp]) -> Iterator[NDArray[Any]]:
    return itertools.compress(video.values(), np.isin(np.arange(len(video)), frames))
