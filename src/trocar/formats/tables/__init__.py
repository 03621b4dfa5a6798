"""The one table reader and writer. See docs/tables.md."""

from trocar.formats.tables.reader import read_streams, read_table, table_file
from trocar.formats.tables.table import Table
from trocar.formats.tables.writer import write_table

__all__ = ["Table", "read_streams", "read_table", "table_file", "write_table"]
