"""Writing streams as a PLUS sequence, which PLUS and 3D Slicer open."""

import re
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from isal import isal_zlib

from trocar.core.arrays import Bools, Floats
from trocar.core.errors import InputError
from trocar.core.files import PathLike, atomic_path
from trocar.core.frames import names_two_frames
from trocar.core.progress import with_progress
from trocar.core.samples import Kind
from trocar.estimation.poses import LONGEST_GAP_S, advancing, is_known, poses_at
from trocar.formats.streams import Source, Stream
from trocar.formats.volumes import metaimage_header, nrrd_header, require_raster_name, spelt
from trocar.geometry.rotations import pose_matrices

_PLACES = (Kind.POSE, Kind.POINT, Kind.ORIENTATION)
_ZLIB, _GZIP = 15, 31
_SIZE_DIGITS = 15


class Export(NamedTuple):
    frames: int
    fields: dict[str, str]
    """The name that each stream has in the sequence."""


def write_sequence(path: PathLike, source: Source, image: str | None = None) -> Export:
    """One frame for each image or, without images, for each sample of the busiest tracked stream.

    Poses, points and orientations become transforms, interpolated to the frames' times. Other numbers
    become frame fields that hold their newest value. Text is left out, as it may name a patient.
    """
    require_raster_name(path)
    numeric = source.numeric
    video = source.stream(image, Kind.IMAGE) if image or source.of_kind(Kind.IMAGE) else None
    if video is None and not numeric:
        raise InputError("it holds no images, poses or numbers", "See 'trocar inspect'", file=source.path)
    clock = source.timed(video or max(numeric, key=lambda stream: (stream.kind in _PLACES, len(stream))))
    keep = advancing(clock.time_s)
    time_s = clock.time_s[keep]
    columns = {"Timestamp": [f"{moment:.6f}" for moment in time_s]}
    names = {}
    for stream in numeric:
        name = _field_name(stream)
        name = names[stream.name] = name if name not in columns else f"S{len(columns)}{name}"
        values = _at(time_s, source.timed(stream))
        valid = is_known(values)
        blank = spelt(np.eye(4) if stream.kind in _PLACES else np.zeros(stream.shape))
        columns[name] = [
            spelt(value) if is_valid else blank for value, is_valid in zip(values, valid, strict=True)
        ]
        columns[f"{name}Status"] = _statuses(valid)
    columns["ImageStatus"] = _statuses(clock.valid[keep] & (video is not None))
    fields = {
        f"Seq_Frame{frame:04}_{name}": column[frame]
        for frame in range(len(time_s))
        for name, column in columns.items()
    }
    is_nrrd = Path(path).suffix.lower() == ".nrrd"
    dtypes = (np.asarray(sample.value).dtype for sample in (video.samples() if video else ()) if sample.valid)
    dtype, shape = next(dtypes, np.dtype("u1")), (len(time_s), *(video.shape if video else (0, 0)))
    spacing_mm = source.spacing_mm[:2] if source.spacing_mm else (1, 1)

    def header(size: int) -> bytes:
        return (
            _nrrd(shape, dtype, spacing_mm, fields)
            if is_nrrd
            else _metaimage(shape, dtype, spacing_mm, size, fields)
        )

    with atomic_path(path) as scratch, scratch.open("wb") as file:
        start = file.write(header(video is not None))
        if video:
            _compress(file, source, video, keep, dtype, _GZIP if is_nrrd else _ZLIB)
            # A MetaImage states the size of its pixels ahead of them, so its header is written again.
            size = file.tell() - start
            file.seek(0)
            file.write(header(size))
    return Export(len(time_s), names)


def _field_name(stream: Stream) -> str:
    name = (
        "".join(word[0].upper() + word[1:] for word in re.findall(r"[A-Za-z0-9]+", stream.name)) or "Signal"
    )
    if stream.kind in _PLACES:
        return (
            f"{name if names_two_frames(name) else re.sub('To(?=[A-Z])', 'to', name) + 'ToTracker'}Transform"
        )
    is_reserved = name.endswith(("Status", "Transform", "Timestamp")) or name in ("Image", "FrameNumber")
    return f"{name}Value" if is_reserved else name


def _at(time_s: Floats, stream: Stream) -> Floats:
    values = stream.array()
    if stream.kind is Kind.POINT:
        values = pose_matrices(values, np.tile([1.0, 0, 0, 0], (len(values), 1)))
    elif stream.kind is Kind.ORIENTATION:
        values = pose_matrices(np.zeros((len(values), 3)), values)
    if stream.kind in _PLACES:
        return poses_at(time_s, stream.time_s, values)
    keep = advancing(stream.time_s)
    known_s = stream.time_s[keep]
    newest = np.searchsorted(known_s, time_s, side="right") - 1
    is_fresh = (newest >= 0) & (time_s - known_s[newest] <= LONGEST_GAP_S)
    return np.where(is_fresh[:, None], values[keep][newest], np.nan)


def _statuses(valid: Bools) -> list[str]:
    return ["OK" if is_valid else "INVALID" for is_valid in valid]


def _compress(
    file: IO[bytes], source: Source, video: Stream, keep: Bools, dtype: np.dtype[Any], container: int
) -> None:
    """An invalid frame is written black, as PLUS does."""
    packer = isal_zlib.compressobj(wbits=container)
    for index, frame in enumerate(with_progress(video.values(), "Writing", len(video))):
        frame = frame if video.valid[index] else np.zeros(video.shape, dtype)
        if frame.shape != video.shape or frame.dtype != dtype:
            cause = f"{video.name} changes its size or type, which a sequence cannot"
            raise InputError(cause, "Export each part alone", file=source.path, place=f"frame {index}")
        if keep[index]:
            file.write(packer.compress(np.ascontiguousarray(frame, dtype.newbyteorder("<")).data.cast("B")))
    file.write(packer.flush())


def _metaimage(
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    spacing_mm: tuple[float, ...],
    size: int,
    frames: dict[str, str],
) -> bytes:
    fields = {
        "Kinds": "domain domain list",
        "ElementNumberOfChannels": str(shape[3] if len(shape) > 3 else 1),
        "ElementSpacing": spelt([*spacing_mm, 1]),
        "UltrasoundImageOrientation": "MFA",
        "UltrasoundImageType": "RGB_COLOR" if len(shape) > 3 else "BRIGHTNESS",
    }
    return metaimage_header(shape[:3], dtype, size, fields | frames, _SIZE_DIGITS)


def _nrrd(
    shape: tuple[int, ...], dtype: np.dtype[Any], spacing_mm: tuple[float, ...], frames: dict[str, str]
) -> bytes:
    is_colour = len(shape) > 3
    fields = {
        "kinds": "vector " * is_colour + "domain domain list",
        "space dimension": "2",
        "space directions": "none " * is_colour + "({:.12g},0) (0,{:.12g}) none".format(*spacing_mm),
        "space origin": "(0,0)",
    }
    pairs = {
        "ultrasound image orientation": "MFA",
        "ultrasound image type": "RGB_COLOR" if is_colour else "BRIGHTNESS",
    }
    return nrrd_header(shape, dtype, fields, pairs | frames)
