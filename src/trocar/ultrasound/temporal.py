"""Temporal calibration: the lag between a video and a tracker, from a probe moved up and down."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats
from trocar.core.errors import InputError, blamed_on
from trocar.core.files import PathLike
from trocar.core.progress import with_progress
from trocar.core.samples import Kind
from trocar.estimation.poses import advancing
from trocar.estimation.signals import Signal
from trocar.formats.sources import open_source
from trocar.formats.streams import Source, Stream
from trocar.formats.tracking import Tracking

if TYPE_CHECKING:
    from trocar.estimation.alignment import Alignment

_SCAN_LINES = 40
_LINE_WIDTH = 5
_ECHO_ROWS = 15
_LEAST_LINES = 4


def sync_video(
    a: PathLike,
    b: PathLike,
    name_a: str | None = None,
    name_b: str | None = None,
    *,
    max_lag_s: float = math.inf,
) -> "Alignment":
    """Align a video and a tracker, given in either order. One tracked sequence may be both.

    A name picks a stream, a chain of transforms, or a table's columns. Without one, the tracker's motion is
    ProbeToReference, or else that of the pose that moves most.
    """
    from trocar.estimation.alignment import align  # SciPy is slow to import, and reconstruction needs none.

    first, second = open_source(a), open_source(b)
    first_shows = bool(_videos(first)) and not (_videos(second) and not _poses(second))
    motions = _motion(a, first, name_a, first_shows), _motion(b, second, name_b, not first_shows)
    with blamed_on(f"{a} and {b}"):
        return align(*motions, max_lag_s=max_lag_s)


def _motion(path: PathLike, source: Source, name: str | None, prefer_video: bool) -> Signal:
    if source.format == "table" and (name or not _poses(source)):
        from trocar.formats.tables import read_table, signals

        table = read_table(path)
        return signals.timeline(table).signal(
            table.numbers(table.select(name) if name else signals.signal_names(table))
        )
    stream = source.timed(_chosen(source, name, prefer_video))
    if stream.kind is Kind.IMAGE:
        frames = zip(
            with_progress(stream.values(), "Following the echo", len(stream)), stream.valid, strict=True
        )
        values = np.full((len(stream), 1), np.nan)
        values[stream.valid, 0] = echo_depth_px(frame for frame, valid in frames if valid)
        if np.isfinite(values).sum() < stream.valid.sum() / 4:
            remedy = "Move the probe up and down over a flat surface, such as the floor of a water tank"
            raise InputError("no bright line moves through the video", remedy, file=source.path)
    else:
        values = stream.array()[:, :3, 3] if stream.kind is Kind.POSE else stream.array()
    keep = advancing(stream.time_s)
    return Signal(stream.time_s[keep], values[keep])


def echo_depth_px(frames: Iterable[NDArray[Any]]) -> Floats:
    """How deep the brightest moving line is in each frame; NaN where there is none.

    The line is tilted and only partly visible, so each scan line gives a depth, a straight line goes through
    those, and the depth is read at one column for all frames.
    """
    lines = np.array([_scan_lines(frame) for frame in frames])
    if not lines.size:
        return np.empty(0)
    fixed = np.quantile(lines[:: len(lines) // 200 + 1], 0.1, axis=0).astype(np.float32)  # Such as text.
    depth, strength = np.stack([_echoes(frame - fixed) for frame in lines], axis=1)
    depth[strength < 0.2 * np.median(strength.max(axis=1))] = np.nan
    seen = np.isfinite(depth)
    middle = np.median(np.nonzero(seen)[1]) if seen.any() else 0.0
    return np.array([_line_at(middle, row) for row in depth])


def _scan_lines(frame: NDArray[Any]) -> NDArray[Any]:
    """Scan lines by depth."""
    centres = np.linspace(0, frame.shape[1], _SCAN_LINES + 2)[1:-1].astype(int)
    columns = (centres[:, None] + np.arange(_LINE_WIDTH) - _LINE_WIDTH // 2).clip(0, frame.shape[1] - 1)
    strips = frame[:, columns].reshape(len(frame), _SCAN_LINES, -1)
    return np.asarray(strips.mean(axis=2, dtype=np.float32).T, frame.dtype)


def _echoes(lines: NDArray[np.float32]) -> tuple[Floats, Floats]:
    """For each scan line, the centre and the brightness of its brightest stretch."""
    padded = np.pad(lines.clip(min=0), ((0, 0), (_ECHO_ROWS, _ECHO_ROWS)))
    sums = padded.cumsum(axis=1)
    start = (sums[:, _ECHO_ROWS:] - sums[:, :-_ECHO_ROWS]).argmax(axis=1)
    rows = start[:, None] + np.arange(1, _ECHO_ROWS + 1)
    weights = np.take_along_axis(padded, rows, axis=1).astype(float)
    strength = weights.sum(axis=1)
    return (weights * rows).sum(axis=1) / np.where(strength > 0, strength, np.nan) - _ECHO_ROWS, strength


def _line_at(column: float, depths: Floats) -> float:
    """By Theil and Sen's median of slopes, which a few scan lines on other echoes do not bend."""
    (lines,) = np.nonzero(np.isfinite(depths))
    if len(lines) < _LEAST_LINES:
        return np.nan
    first, second = lines[np.array(np.triu_indices(len(lines), 1))]
    slope = np.median((depths[second] - depths[first]) / (second - first))
    return float(np.median(depths[lines] + slope * (column - lines)))


def _chosen(source: Source, name: str | None, prefer_video: bool) -> Stream:
    tracking = Tracking(source)
    if name is not None:
        is_stream = name.casefold().strip("/") in [
            stream.name.casefold().strip("/") for stream in source.streams
        ]
        return source.stream(name, *set(Kind) - {Kind.TEXT}) if is_stream else tracking.recorded(name)
    videos, poses = _videos(source), _poses(source)
    if videos and (prefer_video or not poses):
        return videos[0] if len(videos) == 1 else source.stream(None, Kind.IMAGE)
    if {"ProbeToTracker", "ReferenceToTracker"} <= {stream.name for stream in poses}:
        return tracking.recorded("ProbeToReference")
    if poses:
        return max(poses, key=lambda stream: np.nanvar(stream.array()[:, :3, 3], axis=0).sum())
    return source.stream(None, *set(Kind) - {Kind.TEXT, Kind.IMAGE})


def _videos(source: Source) -> list[Stream]:
    """A tracker's file may carry an image of one pixel, which is no video."""
    return [
        stream for stream in source.of_kind(Kind.IMAGE) if stream.valid.any() and stream.shape[0] > _ECHO_ROWS
    ]


def _poses(source: Source) -> list[Stream]:
    return [stream for stream in source.of_kind(Kind.POSE) if stream.valid.any()]
