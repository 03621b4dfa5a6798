"""Finding the table in a grid of cells: below titles and settings, above totals and notes."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from trocar.core.arrays import Ints
from trocar.core.errors import InputError
from trocar.formats.tables.cells import DecimalMark, is_text, is_value, is_word
from trocar.formats.tables.exports import Row, export_header, under_labels
from trocar.formats.tables.names import is_unit, unique, with_unit
from trocar.formats.tables.table import Table

SAMPLE_ROWS = 300
"""The header must be among this many first rows."""
COMMENT = r"^\s*(?:#(?:$|[^NnDV0-9]|N[^/U]|n[^/]|D[^I]|V[^A])|%|//)"
"""A name such as #1 and Excel's #N/A, #NUM!, #DIV/0! and #VALUE! are cells, not comments."""
_HEADER_MARK = re.compile(r"^(?:#+|%|//)\s*(?=\w)")
_SUMMARY = re.compile(r"(?:grand |sub)?(?:totals?|sum|mean|average|avg|sd|std|median|min|max|count)\b", re.I)


class Layout(NamedTuple):
    names: list[str] | None
    first_row: int
    """Index of the first row of data."""
    header_row: int
    """Index of the header, or of the first row of data where there is none."""
    width: int
    settings: Sequence[Row] = ()
    """More lines for the preamble."""


def extent(row: Row) -> int:
    """The length without empty cells at the end."""
    return next((index + 1 for index in reversed(range(len(row))) if row[index]), 0)


def find_layout(rows: Sequence[Row], *, exact_header: bool = False) -> Layout:
    """`exact_header` is for text split at spaces, where any title has several cells."""
    filled = [index for index, row in enumerate(rows) if extent(row)]
    if export := export_header([row[: extent(row)] for row in rows]):
        first = next((index for index in filled if index > export.last_row), len(rows))
        return Layout(export.names, first, first, len(export.names), export.settings)
    plain = [index for index in filled if not re.match(COMMENT, rows[index][0])]
    # In a table of words alone, only its width tells the header from a title.
    wide = [index for index in plain if extent(rows[index]) > 1]
    body = [index for index in plain if any(map(is_value, rows[index]))] or wide[1:] or plain[1:]
    if not body:
        return Layout(None, len(rows), len(rows), 0)
    # Of equally common widths the later wins, as settings come before data.
    length = Counter(len(rows[index]) for index in reversed(body)).most_common(1)[0][0]
    typical = [rows[index] for index in body if len(rows[index]) == length]
    width = max(map(extent, typical))
    numeric = [
        sum(map(is_value, column)) >= max(1, sum(map(is_text, column)))
        for column in zip(*typical, strict=True)
    ]

    def misplaced_text(row: Row) -> bool:
        return any(is_number and is_text(cell) for cell, is_number in zip(row, numeric, strict=False))

    def is_heading(row: Row) -> bool:
        misplaced = sum(is_word(cell) for cell, is_number in zip(row, numeric, strict=False) if is_number)
        if not misplaced:
            return False
        others = [cell for cell in row if cell and not is_word(cell)]
        return misplaced > (0 if _count_up(others) else len(others))

    data = {index for index in plain if not is_heading(rows[index])} if any(numeric) else set(body)
    headers = []
    for position, index in enumerate(filled):
        if index in data or (position and _is_units(rows[index], rows[filled[position - 1]])):
            continue
        names = [_HEADER_MARK.sub("", rows[index][0]), *rows[index][1:]]
        below = [later for later in filled[position + 1 : position + 12] if later in plain][:2]
        above = [rows[earlier] for earlier in filled[:position][-1:] if earlier == index - 1]
        for later in filled[position + 1 : position + 12]:
            if later > (below or [-1])[0]:
                break
            if _is_units(units := [_HEADER_MARK.sub("", rows[later][0]), *rows[later][1:]], names):
                names = list(map(with_unit, names, [*units, *[""] * len(names)]))
                below = [row for row in below if row != later]
                break
        names = _with_row_above(names, *above)
        exact = exact_header or index not in plain
        fits = width <= extent(names) <= length if exact else extent(names) >= min(2, width)
        if below and below[0] in data and fits and is_heading(names) == any(numeric):
            headers.append(Layout(names, below[0], index, max(len(names), extent(names))))
    if headers:
        return min(headers, key=lambda found: abs(extent(found.names or []) - width))
    first = next(
        (i for i in body if i in data and (extent(rows[i]) == width or not misplaced_text(rows[i]))), body[0]
    )
    return Layout(None, first, first, length)


def _with_row_above(names: list[str], above: Row = ()) -> list[str]:
    """It may give each column's unit, or label the groups whose names repeat: `Skin,,,Liver` over `x,y,z`."""
    cells = [cell for cell in above if cell]
    if len(cells) < 2 or extent(above) > extent(names) or not all(map(is_word, cells)):
        return names
    if extent(above) == extent(names) and all(
        is_unit(cell.strip("()[]")) for cell in above[1 : extent(above)]
    ):
        return list(map(with_unit, names, above)) if is_unit(above[0]) or len(cells) > 2 else names
    labelled = under_labels(above, names)
    return labelled if len({*names}) < len({*labelled}) == len(names) else names


def _count_up(cells: Row) -> bool:
    """Whether these are names such as those of `time,1,2,3`."""
    numbers = [int(cell) for cell in cells if re.fullmatch("[0-9]{1,4}", cell)]
    return len(numbers) == len(cells) > 1 and set(np.diff(numbers)) == {1}


def _is_units(row: Row, names: Row) -> bool:
    stated = [cell.strip("()[] ") for cell in row if cell.strip("()[]- ")]
    return (
        extent(row) <= extent(names) + 1
        and sum(map(bool, names)) > 1
        and not any(map(is_value, [*stated, *names]))
        and 2 * sum(map(is_unit, stated)) >= len(stated)
    )


def framed(
    path: Path,
    grid: pl.DataFrame,
    lines: Ints,
    layout: Layout,
    head: Sequence[Row],
    *,
    row_word: str,
    decimal_mark: DecimalMark,
    notes: Sequence[str] = (),
) -> Table:
    """The table in `grid`, which holds the rows from `layout.first_row` on as text."""
    first = pl.col(grid.columns[0])
    skipped = first.str.contains(COMMENT).fill_null(False)
    # Only a row whose first cell is no number can be blank or a repeated header, which keeps this cheap.
    if grid.select(first.cast(pl.Float64, strict=False).has_nulls()).item():
        stripped = [pl.col(name).str.strip_chars().fill_null("") for name in grid.columns]
        skipped |= pl.all_horizontal(cell == "" for cell in stripped)
        for repeated in head[layout.header_row : layout.first_row]:
            if extent(repeated):
                skipped |= pl.all_horizontal(a == b for a, b in zip(stripped, repeated, strict=False))
        keep = ~grid.select(skipped).to_series()
        grid, lines = grid.filter(keep), lines[keep.to_numpy()]
    if footer := _footer_rows(grid):
        notes = [*notes, f"The notes or totals from {row_word} {lines[-footer]} on were left out."]
        grid, lines = grid.head(-footer), lines[:-footer]
    if grid.is_empty():
        raise no_rows(path)
    for name in grid.columns[layout.width :]:
        if (beyond := grid[name].str.strip_chars().fill_null("") != "").any():
            raise InputError(
                f"this row has more cells than the table's {layout.width} columns",
                "Name every column, and use decimal points or quotes where commas separate the cells",
                file=path,
                place=f"{row_word} {lines[np.argmax(beyond.to_numpy())]}",
            )
    given = layout.names or [""] * layout.width
    columns = [
        column.alias(name)
        for column, name, stated in zip(grid, unique(given), given, strict=False)
        if stated or column.str.strip_chars().fill_null("").ne("").any()
    ]
    preamble = [row[: extent(row)] for row in head[: layout.header_row] if extent(row)]
    preamble += [
        row for row in head[layout.header_row + 1 : layout.first_row] if row and re.match(COMMENT, row[0])
    ]
    preamble += layout.settings
    return Table(
        path, pl.DataFrame(columns), lines, row_word, decimal_mark, layout.names is not None, preamble, notes
    )


def no_rows(path: Path) -> InputError:
    return InputError("there are no rows of data", "Check that this is the right file", file=path)


def _footer_rows(grid: pl.DataFrame) -> int:
    """How many last rows are a total or a remark, where the first rows are not like that."""

    def is_remark(row: tuple[str | None, ...]) -> bool:
        cells = [cell.strip() for cell in row if cell and cell.strip()]
        return is_text(cells[0]) and (not any(map(is_value, cells)) or bool(_SUMMARY.match(cells[0])))

    if grid.is_empty() or is_remark(grid.row(0)):
        return 0
    last = grid.tail(20).reverse().rows()
    return next((count for count, row in enumerate(last) if not is_remark(row)), 0)
