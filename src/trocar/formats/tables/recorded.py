"""Recordings, bags and PLUS sequences as tables."""

from pathlib import Path

import numpy as np

from trocar.formats.tables.layout import no_rows
from trocar.formats.tables.table import Table

_SUFFIXES = (".mcap", ".db3", ".bag", ".mha", ".mhd", ".nrrd", ".nhdr")


def holds_streams(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES or (path / "metadata.yaml").exists()


def recording_table(path: Path) -> Table | None:
    """All of a recording's numbers on one clock; None for an MCAP file that trocar did not write."""
    from trocar.formats.recording import Recording, is_recording
    from trocar.formats.recording.table import recording_columns

    if not is_recording(path):
        return None
    recording = Recording(path)
    columns = recording_columns(recording)
    if not len(columns["time_s"]):
        raise no_rows(path)
    return Table.from_columns(path, columns, recording.notes)


def stream_tables(path: Path) -> dict[str, Table]:
    """A table for each stream of numbers, on its own clock."""
    from trocar.formats.recording.table import stream_columns
    from trocar.formats.stream_files import open_streams

    if (source := open_streams(path)) is None:
        raise no_rows(path)
    tables = {}
    for stream in source.numeric:
        columns = stream_columns(stream, np.arange(len(stream)), len(stream))
        tables[stream.name] = Table.from_columns(path, {"time_s": stream.time_s, **columns}, source.notes)
    if not tables:
        raise no_rows(path)
    return tables
