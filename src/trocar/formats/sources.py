"""Opening any file that trocar reads."""

from dataclasses import replace

import numpy as np

from trocar.core.files import PathLike
from trocar.core.samples import Kind
from trocar.formats.address import Address
from trocar.formats.stream_files import is_dicom, open_streams
from trocar.formats.streams import Source

__all__ = ["holds_images", "is_dicom", "open_source"]


def open_source(path: PathLike) -> Source:
    """A sequence, volume, DICOM file, bag, recording, video or table, as streams.

    `FILE:NAME` keeps one stream, and `FILE@25Hz` gives times to a file that has none.
    """
    file, part, rate_hz = Address.parse(path)
    source = open_streams(file)
    if source is None:
        from trocar.formats.tables.source import table_source

        return table_source(path)
    streams = [source.stream(name) for name in part.split(",")] if part else source.streams
    if rate_hz:
        if any(np.isfinite(stream.time_s).any() for stream in streams):
            source = replace(
                source, notes=[*source.notes, f"The file's times were replaced by {rate_hz:g} Hz."]
            )
        streams = [replace(stream, time_s=np.arange(len(stream)) / rate_hz) for stream in streams]
    return replace(source, streams=streams)


def holds_images(path: PathLike) -> bool:
    """Whether a file is a PLUS sequence, or any other that has images."""
    source = open_streams(Address.parse(path).file)
    return source is not None and (source.format == "PLUS sequence" or bool(source.of_kind(Kind.IMAGE)))
