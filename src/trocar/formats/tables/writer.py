"""Plain CSV that any program opens."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from numpy.typing import NDArray

from trocar.core.files import PathLike, atomic_path

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"


def write_table(path: PathLike, columns: Mapping[str, NDArray[Any] | Sequence[Any] | pl.Series]) -> None:
    """Write all of the table or none of it. NaN gives an empty cell, and text never becomes a formula."""
    names = _defused(pl.Series(list(columns), dtype=pl.String))
    named = zip(names, columns.values(), strict=True)
    # From a generator, Polars takes a thousand items at a time, and so fails on more columns.
    frame = pl.DataFrame([_tidied(pl.Series(name, values, strict=False)) for name, values in named])
    with atomic_path(path) as scratch:
        frame.write_csv(scratch)


def _tidied(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return _defused(column).replace("", None)
    if column.dtype == pl.Boolean:
        return column.cast(pl.Int8)
    return column.fill_nan(None) if column.dtype.is_float() else column


def _defused(text: pl.Series) -> pl.Series:
    is_number = text.str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False).is_not_null()
    risky = (text.str.contains(_FORMULA) & ~is_number).fill_null(False)
    return text.zip_with(~risky, "'" + text)
