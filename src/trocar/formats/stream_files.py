"""Opening the files that are no tables. Each format's libraries are imported only when it is met."""

from functools import partial
from pathlib import Path

import numpy as np

from trocar.core import limits
from trocar.core.errors import InputError
from trocar.core.samples import Kind
from trocar.formats.plus.sequence import read_sequence
from trocar.formats.raster import Raster
from trocar.formats.raster_headers import SUFFIXES, open_raster
from trocar.formats.streams import Source, Stream
from trocar.formats.volumes import Volume, is_volume

_DICOM_MARK = slice(128, 132)
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".mat", ".vxp")


def is_dicom(file: Path) -> bool:
    with file.open("rb") as opened_file:
        return opened_file.read(_DICOM_MARK.stop)[_DICOM_MARK] == b"DICM" or file.suffix.lower() == ".dcm"


def open_streams(file: Path) -> Source | None:
    """None for a table."""
    try:
        return _by_format(file)
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror or error}", "Check the path", file=file) from None


def _by_format(file: Path) -> Source | None:
    suffix = file.suffix.lower()
    if suffix in SUFFIXES:
        opened = open_raster(file)
        return _from_volume(opened) if is_volume(opened) else read_sequence(opened)
    if suffix == ".mcap":
        from trocar.formats.recording import Recording, is_recording
        from trocar.formats.recording.source import recording_source

        if is_recording(file):
            return recording_source(Recording(file))
    if suffix in (".mcap", ".db3", ".bag") or file.name == "metadata.yaml" or file.is_dir():
        from trocar.formats.rosbag import is_bag_folder, read_bag

        if not file.is_dir() or is_bag_folder(file):
            return read_bag(file.parent if suffix == ".yaml" else file)
        return _from_pictures(file)
    if file.is_fifo():  # What is read from a pipe to tell its format would be lost.
        return None
    if is_dicom(file):
        from trocar.formats.dicom import read_dicom

        return read_dicom(file)
    if suffix not in _TABLE_SUFFIXES:
        from trocar.formats.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES

        if suffix in (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES):
            return _from_pictures(file)
    return None


def _from_volume(opened: Raster) -> Source:
    """Its slices are its frames."""
    volume = Volume(np.empty(0), opened.index_to_lps)
    count, *shape = opened.sizes
    limits.FRAMES.check(count, opened.path)
    limits.IMAGE_PIXELS.check(shape[0] * shape[1], opened.path)
    slices = partial(opened.pieces, tuple(shape), count)
    stream = Stream("Image", Kind.IMAGE, np.full(count, np.nan), np.ones(count, bool), slices, tuple(shape))
    details = {"size": opened.sizes[::-1], "origin_mm": volume.origin_mm}
    is_stated = not np.array_equal(opened.index_to_lps, np.eye(4))
    return Source(
        opened.path, "volume", count, [stream], tuple(volume.spacing_mm) if is_stated else None, details
    )


def _from_pictures(path: Path) -> Source:
    from trocar.formats.pictures import read_pictures

    return read_pictures(path)
