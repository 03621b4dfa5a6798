"""Following a target through a recording, and placing it through the probe's poses."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError, blamed_on
from trocar.core.files import PathLike
from trocar.core.progress import with_progress
from trocar.core.samples import Kind
from trocar.formats.plus.config import ConfigPaths, PlusConfig
from trocar.formats.sources import open_source
from trocar.formats.streams import Source
from trocar.formats.tracking import Tracking
from trocar.ultrasound.following import Follower

NO_PICTURE = "invalid frame"
NO_POSE = "no pose"

_CROP = "ImageToCroppedImage"


@dataclass(frozen=True)
class Track:
    """A row for each frame, NaN where the target is withheld."""

    time_s: Floats
    point_px: Floats
    radius95_px: Floats
    reasons: list[str]
    spacing_mm: tuple[float, ...] | None
    placed_mm: Floats | None
    """In the tracker's frame, or the one asked for, taking the target to lie in the picture's plane."""
    notes: Sequence[str]

    @property
    def withheld(self) -> dict[str, int]:
        return dict(Counter(filter(None, self.reasons)))

    def columns(self) -> dict[str, Any]:
        columns: dict[str, Any] = {"time_s": self.time_s}
        columns |= dict(zip(("column_px", "row_px"), self.point_px.T, strict=True))
        columns["radius95_px"] = self.radius95_px
        if self.spacing_mm:
            columns |= dict(zip(("column_mm", "row_mm"), (self.point_px * self.spacing_mm).T, strict=True))
            columns["radius95_mm"] = self.radius95_px * max(self.spacing_mm)
        if self.placed_mm is not None:
            columns |= dict(zip(("x_mm", "y_mm", "z_mm"), self.placed_mm.T, strict=True))
        return columns | {"reason": self.reasons}


def follow_file(
    pictures: PathLike,
    at_px: Sequence[float],
    *,
    spacing_mm: float | None = None,
    window_px: float | None = None,
    config: ConfigPaths | None = None,
    reference_frame: str = "Tracker",
    lag_s: float = 0.0,
) -> Track:
    """Follow `at_px` of the first frame. The frame at time t takes the pose at t + `lag_s`."""
    if spacing_mm is not None and not 0 < spacing_mm < np.inf:
        raise InputError(f"a pixel cannot be {spacing_mm:g} mm wide", "Give its size", place="--spacing")
    source = open_source(pictures)
    video = source.timed(source.stream(None, Kind.IMAGE))
    if str(source.details.get("image_type")).startswith("RF"):
        raise InputError("it holds raw RF lines, not B-mode images", "Scan-convert it first", file=pictures)
    if not video.valid[0]:
        raise InputError("the first frame is marked invalid", "Trim the recording's start", file=pictures)
    poses = (
        _image_poses(source, PlusConfig.load(config), reference_frame, video.time_s, lag_s)
        if config
        else None
    )
    spacing = (spacing_mm, spacing_mm) if spacing_mm else source.spacing_mm and source.spacing_mm[:2]
    if poses is not None:
        spacing = tuple(np.nanmedian(np.linalg.norm(poses[:, :3, :2], axis=1), axis=0).tolist())
        if spacing_mm and not np.allclose(spacing, spacing_mm, rtol=0.05):
            cause = (
                f"the calibration's pixels are {spacing[0]:.4g} by {spacing[1]:.4g} mm, not {spacing_mm:g}"
            )
            raise InputError(cause, "Leave the spacing out, or calibrate at this depth", place="--spacing")

    found, reasons, follower = np.full((len(video), 3), np.nan), [NO_PICTURE] * len(video), None
    for index, frame in enumerate(with_progress(video.values(), "Following", len(video))):
        if not video.valid[index]:
            continue
        with blamed_on(source.path, f"frame {index + 1}"):
            if follower is None:
                follower = Follower(frame, at_px, window_px)
            else:
                follower.step(frame)
        estimate = follower.estimate
        reasons[index] = estimate.reason
        if estimate.value is not None:
            found[index, :2], found[index, 2] = estimate.value, estimate.radius95

    placed = None
    if poses is not None:
        placed = np.einsum("nij,nj->ni", poses[:, :3, :2], found[:, :2]) + poses[:, :3, 3]
        reasons = [why or NO_POSE * bool(np.isnan(at).any()) for why, at in zip(reasons, placed, strict=True)]
    notes = [note for note in source.notes if not (spacing and "scale is unknown" in note)]
    return Track(video.time_s, found[:, :2], found[:, 2], reasons, spacing, placed, notes)


def _image_poses(source: Source, config: PlusConfig, frame: str, time_s: Floats, lag_s: float) -> Floats:
    # How an image was cropped belongs to the image, so it does not lag.
    streams = [
        replace(each, time_s=each.time_s + lag_s) if each.name == _CROP else each for each in source.streams
    ]
    tracking = Tracking(replace(source, streams=streams), config)
    name = f"{'CroppedImage' if _CROP in tracking.streams else 'Image'}To{frame}"
    poses = tracking.at(name, time_s + lag_s)
    if np.isnan(poses).any(axis=(1, 2)).all():
        remedy = "Check that the tools were in view, and the lag"
        raise InputError(f"no frame has a valid {name}", remedy, file=source.path)
    return poses
