"""Choosing the reader for a file, and the part of the file that a path such as `study.mat:si@1Hz` names."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from trocar.core import limits
from trocar.core.errors import InputError, unknown_name
from trocar.core.files import PathLike
from trocar.formats.address import Address
from trocar.formats.tables.clock import timed, with_clock
from trocar.formats.tables.delimited import read_delimited
from trocar.formats.tables.exports import vicon_sections
from trocar.formats.tables.ndi import with_tracker_conventions
from trocar.formats.tables.recorded import holds_streams, recording_table, stream_tables
from trocar.formats.tables.ros import with_ros_conventions
from trocar.formats.tables.rpm import is_rpm, read_rpm
from trocar.formats.tables.table import Table
from trocar.formats.tables.validity import without_flagged
from trocar.formats.text import read_text

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ARRAYS = (".mat", ".h5", ".hdf5")


def table_file(path: PathLike) -> Path:
    """The file itself, for a path that may also name a part of it or a rate."""
    return Address.parse(path).file


def read_table(path: PathLike) -> Table:
    """Read `FILE`, or `FILE:PART` for one sheet, stream, device or set of variables.

    A final `@10Hz` gives the rows times at that rate, in the column `time_s`.
    """
    file, part, rate_hz = Address.parse(path)
    with _readable(file):
        if file.suffix.lower() in _ARRAYS:
            from trocar.formats.tables.matlab import read_variables

            table = without_flagged(with_clock(read_variables(file, part)))
        elif file.suffix.lower() == ".vxp":
            table = read_rpm(file, read_text(file, limits.TABLE_BYTES), part)
        elif part is None and file.suffix.lower() == ".mcap" and (recorded := recording_table(file)):
            table = recorded
        elif part is None and not _is_workbook(file) and not holds_streams(file):
            table = _chosen(file, _text_tables(file), None)
        else:
            table = _chosen(file, read_streams(file), part)
    if rate_hz is None:
        return _with_assumed_time_unit(table)
    note = f"Column {table.time_name} gave way to the rate of {rate_hz:g} Hz." if table.time_name else ""
    table = timed(table, np.arange(len(table)) / rate_hz, note)
    return table if holds_streams(file) else without_flagged(table)


def read_streams(path: PathLike) -> dict[str, Table]:
    """Every table in a file, under the `PART` that `read_table` takes. A lone table is under `""`."""
    file = Path(path)
    if Address.parse(path) != Address(file) or file.suffix.lower() == ".vxp":
        return {"": read_table(path)}
    with _readable(file):
        if file.suffix.lower() in _ARRAYS:
            from trocar.formats.tables.matlab import read_groups

            return {name: without_flagged(with_clock(group)) for name, group in read_groups(file).items()}
        if _is_workbook(file):
            from trocar.formats.tables.spreadsheet import read_sheets

            return {name: _understood(sheet) for name, sheet in read_sheets(file).items()}
        if holds_streams(file):
            return stream_tables(file)
        tables = _text_tables(file)
    if (table := tables.get("")) is None or table.device_name is None:
        return tables
    devices = np.array(table.text(table.device_name))
    return {str(device): table.rows(devices == device) for device in np.unique(devices)}


def _is_workbook(file: Path) -> bool:
    """Instruments call their tab-separated text .xls, so that Excel opens it."""
    if file.suffix.lower() not in _WORKBOOKS:
        return False
    with file.open("rb") as opened:
        return opened.read(4) in _WORKBOOK_SIGNATURES


def _with_assumed_time_unit(table: Table) -> Table:
    name = table.time_name
    if name is None or table.unit(name, "s") or (unit := table.time_unit(name)) in (None, "s"):
        return table
    return replace(table, notes=[*table.notes, f"Column {name} states no unit and was read as {unit}."])


def _text_tables(file: Path) -> dict[str, Table]:
    text = read_text(file, limits.TABLE_BYTES)
    # Under any name, so that the patient's ID in its header is never taken for a title or a column.
    if is_rpm(text):
        return {"": read_rpm(file, text)}
    sections = list(vicon_sections(text))
    return {
        title: _understood(read_delimited(file, section, first_line=line))
        for title, line, section in (sections if len(sections) > 1 else [("", 1, text)])
    }


def _understood(table: Table) -> Table:
    return without_flagged(with_clock(with_tracker_conventions(with_ros_conventions(table))))


def _chosen(file: Path, streams: dict[str, Table], part: str | None) -> Table:
    if part is None:
        if len(streams) == 1:
            return next(iter(streams.values()))
        raise InputError(
            f"it holds several tables: {', '.join(streams)}",
            f"Name one, as in {file.name}:{next(iter(streams), 'NAME')}",
            file=file,
        )
    for name, table in streams.items():
        if name.casefold().strip("/") == part.casefold().strip("/"):
            return table
    raise unknown_name("sheet, stream or device", part, filter(None, streams), file=file)


@contextmanager
def _readable(file: Path) -> Iterator[None]:
    try:
        if not holds_streams(file):  # These are read a piece at a time, and have limits of their own.
            limits.TABLE_BYTES.check_file(file)
        yield
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror or error}", "Check the path", file=file) from None
