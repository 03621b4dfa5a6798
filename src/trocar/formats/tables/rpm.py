"""Varian RPM breathing traces (.vxp)."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from trocar.core.errors import InputError, unknown_name
from trocar.formats.tables.delimited import read_delimited, read_text
from trocar.formats.tables.table import Table

_NAMES = {"amplitude": "amplitude_mm", "phase": "phase_rad", "timestamp": "timestamp_ms"}
_REMEDY = "Export the trace from RPM again"


def read_rpm(path: Path, part: str | None = None) -> Table:
    """Samples that RPM flagged are emptied, unless `part` is `all`. The patient's ID is not read."""
    if part not in (None, "all"):
        raise unknown_name("part", str(part), ["all"], file=path)
    header, *data = re.split(r"(?im)^\[data\].*\n", read_text(path), maxsplit=1)
    settings = dict(re.findall(r"(?m)^\s*(data_layout|scale_factor)\s*=\s*(.*\S)", header.lower()))
    if not data or "data_layout" not in settings:
        raise InputError("there is no Data_layout line or no [Data] section", _REMEDY, file=path)
    if not re.fullmatch(r"-?0*(?:[1-9]\d*(?:\.\d*)?|\.0*[1-9]\d*)", settings.get("scale_factor", "")):
        raise InputError("the amplitude's Scale_factor is missing or unusable", _REMEDY, file=path)
    names = [_NAMES.get(name, name) for name in re.split(r"\s*,\s*", settings["data_layout"])]
    table = read_delimited(path, data[0], names, first_line=header.count("\n") + 2)
    amplitude, phase, flag = table.numbers(["amplitude_mm", "phase_rad", "validflag"]).T
    # A negative flag stands for a lost marker, bad video or irregular breathing; the file does not say which.
    flagged = (flag < 0) & (part is None)
    note = f"{flagged.sum()} samples that RPM flagged are empty; add :all to the file's name to keep them."
    columns = {
        "amplitude_mm": np.where(flagged, np.nan, amplitude * float(settings["scale_factor"])),
        "phase_rad": np.where(flagged, np.nan, phase),
    }
    return replace(table.with_columns(columns, note if flagged.any() else ""), preamble=())
