"""Tables in text files, whatever separates their cells."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from trocar.core import limits
from trocar.core.errors import InputError
from trocar.formats.tables.cells import SPREAD, DecimalMark, decimal_mark, is_text, is_value, unit_in
from trocar.formats.tables.layout import COMMENT, SAMPLE_ROWS, Row, extent, find_layout, framed, no_rows
from trocar.formats.tables.table import Table

_SPACES = " "
_SPACED_CELL = re.compile(r'"([^"]*)"|((?:[#%]+\s*)?\S+(?:\s+[(\[][^\s()\[\]]+[)\]])?)')
_SEPARATOR_HINT = re.compile(r'"?sep=(.)"?', re.IGNORECASE)
_ROWS_THAT_SET_A_PATTERN = 20
_SPARE_COLUMNS = 2


def read_delimited(path: Path, text: str, names: Sequence[str] | None = None, first_line: int = 1) -> Table:
    """`names` and `first_line` are for formats that keep a table below a header of their own."""
    sample = _first_lines(text)
    limits.TABLE_LINE.check(max(map(len, sample)), path)
    separator = _separator(sample)
    head = _split(sample, separator)
    layout = find_layout(head, exact_header=separator == _SPACES)
    if names is not None:
        layout = layout._replace(names=list(names), width=len(names))
    if not layout.width:
        raise no_rows(path)
    limits.TABLE_COLUMNS.check(layout.width, path)
    # Short rows are padded, so a small file can stand for many cells. Most are too small to need counting.
    if len(text) * layout.width > limits.TABLE_CELLS.most:
        limits.TABLE_CELLS.check(text.count("\n") * layout.width, path)
    start = sum(len(line) + 1 for line in sample[: layout.first_row])
    end = _end_of_whole_rows(text, start, separator)
    if start >= end:
        raise no_rows(path)
    grid = _parse(path, text[:end], layout.first_row, separator, layout.width + _SPARE_COLUMNS)
    lines = np.arange(grid.height) + first_line + layout.first_row
    if separator != _SPACES and text.find('"', start) >= 0:
        breaks = grid.select(pl.sum_horizontal(pl.all().str.count_matches("\n"))).to_series().to_numpy()
        lines += np.cumsum(breaks, dtype=np.int64) - breaks
    mark: DecimalMark = decimal_mark(cell for row in head[layout.first_row :] for cell in row)
    notes = ["The last row is cut off and was left out."] if end < len(text) else []
    table = framed(
        path,
        grid,
        lines,
        layout,
        head,
        row_word="line",
        decimal_mark=mark or _usual_mark(head, separator),
        notes=notes,
    )
    if separator == _SPACES and (short := table.cells[:, -1].is_null()).any():
        raise InputError(
            "this row has too few cells, and spaces do not show which are missing",
            "Write NaN for a missing value, or separate the cells with commas",
            file=path,
            place=table.place(short.arg_max() or 0),
        )
    return table


def _usual_mark(head: Sequence[Row], separator: str) -> DecimalMark:
    """Semicolons separate cells where the comma is the decimal mark."""
    has_commas = any("," in cell and is_value(cell) for row in head for cell in row)
    return "," if separator == ";" and has_commas else None


def _first_lines(text: str) -> list[str]:
    lines: list[str] = []
    start = 0
    while len(lines) < SAMPLE_ROWS and start <= len(text):
        end = text.find("\n", start)
        end = len(text) if end < 0 else end
        lines.append(text[start:end])
        start = end + 1
    return lines


def _split(lines: Sequence[str], separator: str) -> list[list[str]]:
    if separator == _SPACES:
        return [[quoted or bare for quoted, bare in _SPACED_CELL.findall(line)] for line in lines]
    rows = (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines)
    return [[cell.strip() for cell in row] for row in rows]


def _separator(sample: Sequence[str]) -> str:
    """The separator that explains most of the text as numbers and dates, in rows of one length."""
    if hint := _SEPARATOR_HINT.fullmatch(sample[0].strip()):
        return hint[1]
    filled = [line for line in sample if line.strip() and not re.match(COMMENT, line)]
    lines = filled[-30:]

    def merit(separator: str) -> tuple[float, ...]:
        rows = _split(lines, separator)
        length, count = Counter(map(len, rows)).most_common(1)[0]
        # Splitting at spaces also finds every number that tabs separate, but loses empty cells.
        regular_tabs = separator == "\t" and length > 1 and count > 0.6 * len(rows)
        explained = sum(len(cell) + 1 for row in rows for cell in row if _is_quantity(cell))
        header = _split(filled[:1], separator)[0]
        has_header = len(header) == length and all(map(is_text, header[: extent(header)]))
        return regular_tabs, explained, has_header, length > 1, count

    present = [mark for mark in "\t;,|" if any(mark in line for line in lines)]
    return max([*present, _SPACES], key=merit) if lines else ","


def _is_quantity(cell: str) -> bool:
    """A value, or one such as `2.5 mm`, whose space is then no separator."""
    return is_value(cell) or (" " in cell and bool(unit_in(cell) or SPREAD.fullmatch(cell)))


def _end_of_whole_rows(text: str, start: int, separator: str) -> int:
    """Where the text ends, or where its last row starts if a logger was stopped while writing that row."""
    window = text[max(start, len(text) - limits.TABLE_LINE.most) :]
    *earlier, last = window.rstrip("\n").split("\n")[-SAMPLE_ROWS:]
    *above, cells = _split([line for line in earlier[len(earlier) > 2 :] if line.strip()] + [last], separator)
    above = [row for row in above if any(map(is_value, row))]
    if (
        not above
        or not extent(cells)
        or any(is_text(cell) and cell.isalpha() for cell in cells[:1] if is_value(above[-1][0]))
    ):
        return len(text)
    ended, regular = text.endswith("\n"), len(above) >= _ROWS_THAT_SET_A_PATTERN
    if len(cells) < min(map(len, above)) and len(cells) <= max(map(extent, above)):
        cut = regular or not ended
    else:
        column = [row[len(cells) - 1] for row in above if len(row) >= len(cells)]
        cut = not ended and (last.count('"') % 2 == 1 or _is_cut_number(cells[-1], column))
    return text.rfind("\n", 0, len(text.rstrip("\n"))) + 1 if cut else len(text)


def _is_cut_number(cell: str, column: Sequence[str]) -> bool:
    """Whether `cell` is only the start of a number like those above it."""
    numbers = [above for above in column if is_value(above)]
    if not numbers:
        return False
    if re.fullmatch(r"[-+]|[-+]?[\d.,]+(?:,|[eE][-+]?)", cell):
        return True
    if len(numbers) < _ROWS_THAT_SET_A_PATTERN or is_text(cell) or (not cell and len(numbers) < len(column)):
        return False

    def tail(number: str) -> int:
        return len(re.sub(r"^[-+]?\d*", "", number))

    lengths = set(map(len, numbers))
    fixed_count = len(lengths) == 1 and len(cell) < min(lengths) and min(lengths) > 3 and not tail(numbers[0])
    return not cell or fixed_count or tail(cell) < min(map(tail, numbers))


def _parse(path: Path, text: str, skipped_lines: int, separator: str, width: int) -> pl.DataFrame:
    """Polars skips the first lines itself, since each copy of the text costs a third as much as parsing."""
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    if separator == _SPACES:
        rows = pl.Series([text]).str.split("\n").explode().slice(skipped_lines)
        cells = rows.str.extract_all(r'"[^"]*"|\S+').to_frame("row")
        return cells.select(
            pl.col("row").list.get(index, null_on_oob=True).str.strip_chars('"').alias(name)
            for index, name in enumerate(schema)
        )
    if '"' in text:
        text = re.sub(f'{re.escape(separator)} +"', f'{separator}"', text)
    try:
        return pl.read_csv(
            text.encode(),
            has_header=False,
            skip_lines=skipped_lines,
            separator=separator,
            schema=schema,
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
    except pl.exceptions.ComputeError:
        raise InputError(
            "a quotation mark is not closed", "Remove it, or save the file again as CSV", file=path
        ) from None
