"""A table as streams, for inspecting it, playing it and calibrating from its poses."""

from functools import partial

import numpy as np

from trocar.core.files import PathLike
from trocar.core.samples import Kind
from trocar.formats.streams import Source, Stream
from trocar.formats.tables.poses import polled_again, read_poses
from trocar.formats.tables.reader import read_streams, table_file


def table_source(path: PathLike) -> Source:
    """A stream for each column and for each pose. Where parts share names, it is `PART/COLUMN`."""
    tables = read_streams(path)
    names = [name for table in tables.values() for name in table.names]
    streams = []
    notes: list[str] = []
    for part, table in tables.items():
        prefix = f"{part}/" if len(set(names)) < len(names) else ""
        time_s = table.time_s() if table.time_name else np.full(len(table), np.nan)
        for name, poses in read_poses(table).items():
            again = polled_again(table, name, poses)
            streams.append(Stream.of(prefix + name, Kind.POSE, time_s[~again], poses[~again]))
            if again.any():
                notes.append(f"Poses of {name} that repeat a frame were left out: {again.sum()}.")
        for name in table.names:
            if name in table.numeric_names and name != table.time_name:
                values = table.numbers([name])
                streams.append(Stream.of(prefix + name, Kind.SIGNAL, time_s, values, unit=table.unit(name)))
            elif name != table.time_name:
                streams.append(
                    Stream(
                        prefix + name, Kind.TEXT, time_s, np.ones(len(table), bool), partial(table.text, name)
                    )
                )
        notes += table.notes
        if table.time_name and not table.unit(table.time_name, "s"):
            notes.append(
                f"Column {table.time_name} is the time, in {table.time_unit(table.time_name) or 'dates'}."
            )
    lengths = list(map(len, tables.values()))
    is_interleaved = all(table.row_word == "line" for table in tables.values())
    return Source(
        table_file(path),
        "table",
        sum(lengths) if is_interleaved else max(lengths),
        streams,
        notes=list(dict.fromkeys(notes)),
    )
