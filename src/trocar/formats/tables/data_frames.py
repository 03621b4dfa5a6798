"""Tables that are already in memory, read by the same rules as files."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from trocar.core.errors import InputError
from trocar.formats.tables.reader import read_table, understood
from trocar.formats.tables.table import Table

TableLike: TypeAlias = Any
"""A path, a pandas or Polars frame, a structured array, a dictionary of columns, or a `Table`."""


def as_table(data: TableLike) -> Table:
    """Columns' names give their meaning and unit. A named index of pandas counts as a column."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return read_table(data)
    if hasattr(data, "reset_index"):  # pandas, which is not ours to import.
        timed = data.index.dtype.kind in "mM" and data.index.name is None
        data = data.rename_axis("time") if timed else data
        data = dict(data.reset_index(drop=not any(data.index.names)).items())
    elif isinstance(data, pl.DataFrame):
        data = data.to_dict()
    elif isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if not isinstance(data, Mapping) or not data:
        remedy = "Give a path, a data frame, or a dictionary such as {'time_s': times, 'x_mm': positions}"
        raise InputError(f"this {type(data).__name__} has no named columns", remedy)
    columns = {str(name): _series(str(name), values) for name, values in data.items()}
    if len({len(column) for column in columns.values()}) > 1:
        raise InputError("the columns differ in length", "Give each a value for every row, NaN where unknown")
    return understood(Table.from_columns(Path("data"), columns))


def _series(name: str, values: Any) -> Any:
    missing = np.asarray(values.isna()) if hasattr(values, "isna") else False
    array = np.atleast_1d(values)
    if array.ndim != 1:
        raise InputError(f"the column {name!r} has several numbers in a row", "Give each its own column")
    if array.dtype.kind == "m":
        return array / np.timedelta64(1, "s")
    if array.dtype.kind == "M":
        return pl.Series(array.astype("datetime64[ns]")).dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    if array.dtype.kind in "OUS":
        cells = np.where(missing, np.array(None), array).tolist()
        return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
    return array
