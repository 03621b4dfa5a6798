"""PLUS sequences: images with each frame's time, transforms and other fields in the header."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trocar.core import limits
from trocar.core.arrays import Bools, Floats
from trocar.core.errors import InputError
from trocar.core.samples import Kind
from trocar.core.units import factor
from trocar.formats.raster import Raster
from trocar.formats.streams import Source, Stream

IMAGE = "Image"

_FRAME_FIELD = re.compile(r"Seq_Frame(\d+)_(.+)")
_MOST_CELLS_PER_FIELD = 20
_BOOKKEEPING = ("Timestamp", "UnfilteredTimestamp", "FrameNumber")
_ORIENTATION = re.compile(r"[MU][FN][AD]?|[FN][MU]|XX")

_Column = Mapping[int, str]
"""One field, by frame."""


def read_sequence(raster: Raster) -> Source:
    """Images come in PLUS's standard orientation MF, which is what a calibration refers to."""
    count, shape = _layout(raster)
    columns: dict[str, dict[int, str]] = defaultdict(dict)
    for key, value in raster.fields.items():
        if field := _FRAME_FIELD.fullmatch(key):
            if int(field[1]) >= count:
                cause = f"it describes frame {int(field[1])}, but its header counts {count} frames"
                raise InputError(cause, "The recording did not finish; correct the count", file=raster.path)
            columns[field[2]][int(field[1])] = value
    if len(columns) * count > _MOST_CELLS_PER_FIELD * len(raster.fields) + limits.FRAMES.most:
        raise InputError(
            "most frames lack most fields", "Check the header's count of frames", file=raster.path
        )
    time_s, notes = _times(raster, columns, count)
    streams = [
        _field_stream(raster, name, columns, time_s)
        for name in columns
        if name not in _BOOKKEEPING and not name.endswith("Status")
    ]
    if not all(shape):
        return Source(raster.path, "PLUS sequence", count, streams, notes=notes)
    settings = {
        key.lower().replace(" ", ""): value for key, value in raster.fields.items() if key[:1] in "uU"
    }
    orientation = settings.get("ultrasoundimageorientation", "XX").upper()
    if not _ORIENTATION.fullmatch(orientation):
        cause = f"the image orientation {orientation!r} is not one of 2D images"
        raise InputError(cause, "PLUS has MF, MN, UF, UN, FM, FU, NM and NU", file=raster.path)

    def images() -> Iterator[NDArray[Any]]:
        return (
            np.ascontiguousarray(_standard(frame, orientation)) for frame in _frames(raster, count, shape)
        )

    valid = _is_ok(columns.get("ImageStatus") or columns.get("Status", {}), count)
    standard_shape = _standard(np.broadcast_to(0, shape), orientation).shape
    details = {
        "stored_orientation": orientation,
        "image_type": settings.get("ultrasoundimagetype", "BRIGHTNESS"),
    }
    spacing_mm = _spacing_mm(raster, streams)
    notes += [] if spacing_mm else ["The scale is unknown: PLUS keeps it in ImageToProbe, in the XML file."]
    streams.insert(0, Stream(IMAGE, Kind.IMAGE, time_s, valid, images, standard_shape))
    return Source(raster.path, "PLUS sequence", count, streams, spacing_mm, details, notes)


def _axes(raster: Raster) -> tuple[int | None, list[int]]:
    """The axis of the frames, and those of a frame: rows, columns and any channels."""
    space = [axis for axis, role in enumerate(raster.roles) if role == "space"]
    listed = [axis for axis, role in enumerate(raster.roles) if role == "list"] or space[:-2][:1]
    channels = [
        axis for axis, role in enumerate(raster.roles) if role == "channel" and raster.sizes[axis] > 1
    ]
    kept = [*listed[:1], *space[-2:], *channels[:1]]
    if len(space) < 2 or any(size > 1 for axis, size in enumerate(raster.sizes) if axis not in kept):
        raise InputError("its frames are not 2D images", "Save one volume, or 2D frames", file=raster.path)
    return (listed[0] if listed else None), [*space[-2:], *channels]


def _layout(raster: Raster) -> tuple[int, tuple[int, ...]]:
    listed, frame_axes = _axes(raster)
    count = 1 if listed is None else raster.sizes[listed]
    if not count:
        remedy = "The recording may not have finished; correct the count"
        raise InputError("its header counts 0 frames", remedy, file=raster.path)
    limits.FRAMES.check(count, raster.path)
    limits.IMAGE_PIXELS.check(raster.sizes[frame_axes[0]] * raster.sizes[frame_axes[1]], raster.path)
    return count, tuple(raster.sizes[axis] for axis in frame_axes)


def _frames(raster: Raster, count: int, shape: tuple[int, ...]) -> Iterator[NDArray[Any]]:
    listed, frame_axes = _axes(raster)
    order = frame_axes if listed is None else [listed, *frame_axes]
    if order == sorted(order):
        return raster.pieces(shape, count)
    # Slicer interleaves the frames pixel by pixel, so these cannot be read one at a time.
    return iter(np.moveaxis(raster.array(), order, range(len(order))).reshape(count, *shape))


def _standard(frame: NDArray[Any], orientation: str) -> NDArray[Any]:
    """The letters say where x and y point: to the Marked or Unmarked side, Far from or Near the probe."""
    if orientation[0] in "FN":
        frame = frame.swapaxes(0, 1)
    return frame[:: -1 if "N" in orientation else 1, :: -1 if "U" in orientation else 1]


def _times(raster: Raster, columns: Mapping[str, _Column], count: int) -> tuple[Floats, list[str]]:
    """Seconds, and a note if the frames are indexed by something else."""
    column, scale, notes = columns.get("Timestamp") or columns.get("UnfilteredTimestamp"), 1.0, []
    for axis in range(len(raster.sizes)):
        if column is None and raster.fields.get(f"axis {axis} index type") == "numeric":
            column = dict(enumerate(raster.fields.get(f"axis {axis} index values", "").split()[:count]))
            label, unit = (raster.quoted(field, axis) for field in ("labels", "units"))
            try:
                scale = factor(unit or ("s" if label.lower() in ("", "time") else label), "s")
            except InputError:
                index = f"{label!r}" + f" in {unit!r}" * bool(unit)
                notes = [f"The frames have no times: their index is {index}. State a rate as in @25Hz."]
                scale = np.nan
    return scale * _numbers(raster, "Timestamp", column or {}, count, 1)[:, 0], notes


def _field_stream(raster: Raster, name: str, columns: Mapping[str, _Column], time_s: Floats) -> Stream:
    column, count = columns[name], len(time_s)
    valid = _is_ok(columns.get(f"{name}Status", {}), count)
    first = next(iter(column.values())).split()
    is_numeric = bool(first) and all(
        re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?|-?nan", word, re.I) for word in first
    )
    if name.endswith("Transform") or (is_numeric and len(first) == 16):
        usable = {frame: text for frame, text in column.items() if valid[frame]}
        poses = _numbers(raster, name, usable, count, 16).reshape(count, 4, 4)
        # A tool that is out of view may also be written as all zeros, with no status.
        valid &= np.nan_to_num(poses[:, :3, :3]).any(axis=(1, 2))
        return Stream.of(name.removesuffix("Transform"), Kind.POSE, time_s, poses, valid)
    if is_numeric:
        try:
            return Stream.of(
                name, Kind.SIGNAL, time_s, _numbers(raster, name, column, count, len(first)), valid
            )
        except InputError:
            pass  # A device's own field may hold anything, and then it is text.
    texts = [column.get(frame, "") for frame in range(count)]
    return Stream(name, Kind.TEXT, time_s, valid, lambda: texts)


def _numbers(raster: Raster, name: str, column: _Column, count: int, size: int) -> Floats:
    values = np.full((count, size), np.nan)
    for frame, text in column.items():
        try:
            values[frame] = np.array(text.split(), dtype=float).reshape(size)
        except ValueError:
            cause = f"{name} should be {size} number{'s' * (size > 1)}"
            raise InputError(cause, "Correct the header", file=raster.path, place=f"frame {frame}") from None
    return values


def _is_ok(status: _Column, count: int) -> Bools:
    """Older files give no status, and then a value counts."""
    return np.array([status.get(frame, "OK").upper() == "OK" for frame in range(count)])


def pixel_size_mm(image_to_frame: Floats) -> tuple[float, ...]:
    return tuple(np.linalg.norm(image_to_frame[:3, :2], axis=0).tolist())


def _spacing_mm(raster: Raster, streams: list[Stream]) -> tuple[float, ...] | None:
    """A size of exactly 1 is what these files say when they do not know."""
    scales = [raster.index_to_lps]
    for stream in streams:
        if stream.kind is Kind.POSE and stream.name.startswith("ImageTo") and stream.valid.any():
            scales.insert(0, stream.array()[stream.valid.argmax()])
    return next((size for size in map(pixel_size_mm, scales) if not np.allclose(size, 1, atol=1e-3)), None)
