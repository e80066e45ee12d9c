"""Read users' CSV, TSV and xlsx files: as groups to fit (`read`), or as text (`read_text`)."""

from hbkit.tables.reader import GroupData, TableWarning, read
from hbkit.tables.text import TableError, TextTable, read_text

__all__ = ["GroupData", "TableError", "TableWarning", "TextTable", "read", "read_text"]
