"""Stereo pairs from two stills, videos or folders, or from one that holds both eyes."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Literal

import numpy as np

from trocar.core.errors import InputError, blamed_on
from trocar.core.files import PathLike
from trocar.formats.images import Image, read_frames, read_timed_frames

Layout = Literal["side-by-side", "top-bottom", "left-on-even-rows", "left-on-odd-rows"]

_INTERLACED = 1.2
"""In any one picture, a row is more like its neighbour than like the row beyond."""


def read_pairs(
    left: PathLike, right: PathLike | None = None, layout: Layout | None = None
) -> Iterator[tuple[Image, Image]]:
    """Without `right`, each frame is halved: by default across its longer side, with the left eye first."""
    if right is None:
        for count, frame in enumerate(read_frames(left)):
            if not (count or layout) and _is_interlaced(frame):
                remedy = "Give --layout left-on-even-rows or left-on-odd-rows, counting the top row as 0"
                raise InputError("the two eyes seem to be on alternate rows (interlaced)", remedy, file=left)
            with blamed_on(left):
                yield _eyes(frame, layout)
        return
    previous_s = np.nan
    for count, (one, other) in enumerate(zip_longest(read_timed_frames(left), read_timed_frames(right))):
        if one is None or other is None:
            raise InputError(
                f"this eye ends after {count} frames, before the other",
                "Give two recordings of the same length",
                file=left if one is None else right,
            )
        if abs(one[0] - other[0]) > 0.75 * (min(one[0], other[0]) - previous_s):
            raise InputError(
                f"frame {count} was taken at {one[0]:.3f} s on the left, and {other[0]:.3f} s here",
                "One dropped a frame or has another rate. Resample both to one constant rate",
                file=right,
            )
        previous_s = min(one[0], other[0])
        yield one[1], other[1]


def _is_interlaced(frame: Image) -> bool:
    levels = frame[:, :: max(1, frame.shape[1] // 128)].astype(np.float32)
    return bool(
        np.abs(levels[1:-1] - levels[:-2]).sum() > _INTERLACED * np.abs(levels[2:] - levels[:-2]).sum()
    )


def _eyes(frame: Image, layout: Layout | None) -> tuple[Image, Image]:
    axis = int(layout == "side-by-side" if layout else frame.shape[1] > frame.shape[0])
    if frame.shape[axis] % 2:
        cause = f"a frame of {frame.shape[1]}x{frame.shape[0]} does not halve into two eyes"
        raise InputError(cause, "Give the right image too")
    if layout in ("left-on-even-rows", "left-on-odd-rows"):
        first_row = int(layout == "left-on-odd-rows")
        return _field(frame, first_row), _field(frame, 1 - first_row)
    first, second = np.split(frame, 2, axis)
    return first, second


def _field(frame: Image, first_row: int) -> Image:
    """Every other row, with those between them interpolated, so that the calibration still fits."""
    beside = np.concatenate([frame[1:2], frame, frame[-2:-1]]).astype(np.float32)
    whole = ((beside[:-2] + beside[2:]) / 2).astype(frame.dtype)
    whole[first_row::2] = frame[first_row::2]
    return whole
