"""The one table reader and writer. See docs/reference/tables.md."""

from trocar.formats.tables.data_frames import TableLike, as_table
from trocar.formats.tables.reader import read_streams, read_table, table_file
from trocar.formats.tables.table import Table
from trocar.formats.tables.writer import write_table

__all__ = ["Table", "TableLike", "as_table", "read_streams", "read_table", "table_file", "write_table"]
