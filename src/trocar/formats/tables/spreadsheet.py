"""Tables in Excel and OpenDocument workbooks."""

from pathlib import Path

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from trocar.core.errors import InputError
from trocar.formats.tables.cells import is_value
from trocar.formats.tables.layout import SAMPLE_ROWS, find_layout, framed, no_rows
from trocar.formats.tables.table import Table


def read_sheets(path: Path) -> dict[str, Table]:
    """Each visible sheet that holds numbers."""
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            shown = [
                sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible
            ]
            opened = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in shown}
            sheets = {name: sheet.to_python(skip_empty_area=False) for name, sheet in opened.items()}
    except CalamineError as error:
        raise InputError(f"the workbook cannot be read ({error})", "Save it again", file=path) from None
    tables = {}
    for name, cells in sheets.items():
        rows = [[_spelt(cell) for cell in row] for row in cells]
        head = rows[:SAMPLE_ROWS]
        layout = find_layout(head)
        if any(is_value(cell) for row in head[layout.first_row :] for cell in row):
            grid = pl.DataFrame(rows[layout.first_row :], orient="row").select(pl.all().replace("", None))
            lines = np.arange(layout.first_row, len(rows)) + 1
            tables[name] = framed(path, grid, lines, layout, head, row_word="row", decimal_mark=None)
    if not tables:
        raise no_rows(path)
    return tables


def _spelt(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()
