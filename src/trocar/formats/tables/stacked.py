"""Matrices one below another, among titles, stamps or NumPy's brackets, which make them no table."""

import re
from pathlib import Path

import numpy as np

from trocar.core import limits
from trocar.formats.tables.delimited import read_delimited
from trocar.formats.tables.poses import unstacked
from trocar.formats.tables.table import Table
from trocar.formats.text import read_text

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan"
_ROW = re.compile(r"(?i)[\s\[]*" + r"[\s,;]+".join([f"({_NUMBER})"] * 4) + r"[\s,;\]]*")
_STAMP = re.compile(rf"(?i)\W*?(?:t|time|timestamp|stamp)?[\s:=,]*({_NUMBER})[\s,;]*")
_FIRST_CHARACTERS = 4096


def read_stacked(path: Path) -> Table | None:
    """A row for each matrix, with its stamp if each has one. None for any other file."""
    if path.suffix.lower() not in (".txt", ".csv", ".log", ".dat") or not path.is_file():
        return None
    with path.open(encoding="latin_1") as file:
        first = [line for line in file.read(_FIRST_CHARACTERS).split("\n") if line.strip(" \t,;")]
    others = sum(not _ROW.fullmatch(line) for line in first)
    if 2 * others > len(first) or (others < 3 and "[[" not in "".join(first)):
        return None
    lines = read_text(path, limits.TABLE_BYTES).split("\n")
    rows = [_ROW.fullmatch(line) for line in lines]
    text = "".join(",".join(row.groups()) + "\n" if row else "\n" for row in rows)
    table = unstacked(read_delimited(path, text))
    if len(table.names) < 12:
        return None
    time_s = np.array([found[1] for line in lines if (found := _STAMP.fullmatch(line))], float)
    is_timed = len(time_s) == len(table) and not (np.diff(time_s) == 1).all()
    return table.with_columns({"time": time_s}) if is_timed else table
