"""From a CSV, TSV or xlsx file to a header and rows of text. Knows nothing of what they mean."""

import csv
import io
import os
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, islice
from pathlib import Path
from statistics import mode
from typing import Any

MAX_MEGABYTES, MAX_ROWS, MAX_COLUMNS = 200, 2_000_000, 2_000  # a workbook's size is once unpacked
MAX_PADDED = 20_000_000  # rows times columns, where short rows are filled out
HEADER_SEARCH_ROWS = 200
_HIDDEN_ROW = re.compile(rb'<(?:\w+:)?row (?=[^<>]*\bhidden="(?:1|true)")[^<>]*?\br="(\d+)"')

Row = tuple[str, ...]
HeaderTest = Callable[[list[str]], bool]
Reading = tuple[str, dict[str, Any]]  # when it is the right one, and the options that choose it


class TableError(ValueError):
    """A file cannot be read. If it is ambiguous, ``readings`` has the keywords for each meaning."""

    def __init__(self, problem: str, readings: Iterable[Reading] = ()) -> None:
        self.problem, self.readings = problem, list(readings)
        for meaning, options in self.readings:
            problem += f"\n  {meaning}: " + ", ".join(f"{k}={v!r}" for k, v in options.items())
        super().__init__(problem)


class StoredNumber(str):
    """The text of a workbook cell that holds a number, so its point is surely a decimal point."""


@dataclass(frozen=True, eq=False)
class TextTable:
    """A table as stripped text, without its blank rows."""

    header: list[str]
    preamble: list[list[str]]  # the rows above the header
    cells: dict[int, Row]  # the rows below it, by their first line; short ones are not padded
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    other_sheets: tuple[str, ...] = ()  # later ones that have a suitable header too
    hidden: frozenset[int] = frozenset()  # the sheet's rows that it does not show

    @cached_property
    def lines(self) -> list[int]:
        return [*self.cells]

    @cached_property
    def rows(self) -> list[list[str]]:
        """The rows below the header, padded to its width."""
        return [*map(list, zip(*map(self.column, range(len(self.header))), strict=True))]

    def index(self, name: str) -> int:
        """The position of the one column called `name`, exactly or else once normalised."""
        key = str if name in self.header else normalise
        if len(found := [i for i, cell in enumerate(self.header) if key(cell) == key(name)]) != 1:
            problem = f"{len(found)} columns are" if found else "no column is"
            raise TableError(f"{problem} called {name!r}; the columns are {listed(self.header)}")
        return found[0]

    def column(self, which: str | int, limit: int | None = None) -> list[str]:
        """The cells of a column, given its name or its position."""
        i = self.index(which) if isinstance(which, str) else which
        return [row[i] if i < len(row) else "" for row in islice(self.cells.values(), limit)]

    def only(self, is_kept: Iterable[bool]) -> "TextTable":
        return replace(self, cells=dict(compress(self.cells.items(), is_kept)))

    def check_width(self, line: int) -> None:
        """Refuse a row with more cells than the header, since its values may have shifted."""
        if any((row := self.cells[line])[len(self.header) :]):
            raise TableError(
                f"line {line} has {len(row)} cells but the header has {len(self.header)}: "
                f"{listed(row)}. Name every column, and quote values that have {self.delimiter!r}"
            )


def normalise(name: str) -> str:
    """A column name without case, spaces or punctuation: ``"Student_ID "`` is ``"studentid"``."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def as_text(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula and not re.fullmatch(r"[+-]\d+(\.\d+)?", cell) else cell


def listed(items: Iterable[object], limit: int = 12) -> str:
    """The first few items, quoted and shortened, for a message."""
    shown = [repr(x[:57] + "..." if isinstance(x, str) and len(x) > 60 else x) for x in items]
    return ", ".join(shown[:limit]) + (f" and {len(shown) - limit:,} more" if shown[limit:] else "")


def read_text(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    is_header: HeaderTest = lambda cells: False,
    encoding: str | None = None,
    strict: bool = True,
) -> TextTable:
    """Read a CSV, TSV or xlsx file as text, whatever its extension, or raise `TableError`.

    `is_header` says whether a row's cells are the header, which also settles the separator and the
    sheet. If it accepts no row, the header is the first that is about as full as the rest.
    `strict` refuses a row that is wider than the header, and a table too large to pad.
    """
    try:
        with open(path, "rb") as file:
            _check_size(len(content := file.read(MAX_MEGABYTES * 10**6 + 1)))
        if len(content) < 4:  # at most a byte-order mark
            raise TableError("the file is empty")
        if content.startswith(b"PK\x03\x04"):
            table = _read_workbook(content, sheet, is_header)
        else:
            table = _read_delimited(content, encoding, is_header)
        if not strict:
            return table
        if len(table.cells) * len(table.header) > MAX_PADDED:
            raise TableError(f"the table is past the limit of {MAX_PADDED:,} cells")
        for line in table.cells:
            table.check_width(line)
        return table
    except (OSError, TableError) as error:
        raise TableError(f"{Path(path).name}: {getattr(error, 'strerror', error)}") from None


def _check_size(size: int = 0, rows: int = 0, columns: int = 0) -> None:
    if size > MAX_MEGABYTES * 10**6 or rows > MAX_ROWS or columns > MAX_COLUMNS:
        limits = f"{MAX_MEGABYTES} MB, {MAX_ROWS:,} rows or {MAX_COLUMNS:,} columns"
        raise TableError(f"the file is past the limit of {limits}")


def _find_header(rows: Iterable[tuple[int, Row]], is_header: HeaderTest) -> tuple[bool, int, int]:
    """Whether `is_header` accepts a row, how many cells line up with the header, and its place."""
    top: list[Row] = []
    with suppress(TableError):  # the wrong separator makes good quoting look bad
        top.extend(row for _, row in islice(rows, HEADER_SEARCH_ROWS))
    filled = [sum(map(bool, row)) for row in top]
    _check_size(columns=max(filled, default=0))
    accepted = next((i for i, row in enumerate(top) if is_header([*row[:MAX_COLUMNS]])), None)
    usual = mode(filled or [0])  # a header may lack one heading: the first, or any of many
    full = (i for i, n in enumerate(filled) if n >= usual - (usual > 3 or not top[i][0]))
    at = next(full, 0) if accepted is None else accepted
    return accepted is not None, sum(len(row) - 1 for row in top if len(row) == len(top[at])), at


def _table(cells: dict[int, Row], position: int, **source: Any) -> TextTable:
    if not cells:
        raise TableError("the file is empty")
    *preamble, header = ([*cells.pop(line)] for line in [*islice(cells, position + 1)])
    return TextTable(header[:MAX_COLUMNS], preamble, cells, **source)


def _read_delimited(content: bytes, encoding: str | None, is_header: HeaderTest) -> TextTable:
    from bs4.dammit import UnicodeDammit

    # It tries them in order; a statistical detector takes some valid UTF-8 for Windows-1252.
    named = [encoding] if encoding else []
    decoded = UnicodeDammit(content, named, user_encodings=["utf-8", "windows-1252"])
    if encoding and decoded.tried_encodings[1:]:
        raise TableError(f"this is not text in the encoding {encoding!r}")
    text = unicodedata.normalize("NFC", decoded.unicode_markup or "")
    if text[:1000].count("\0") > 50 or content.startswith(b"\xd0\xcf\x11\xe0"):  # as .xls does
        raise TableError("this is neither text nor an open xlsx workbook; save it as xlsx or CSV")
    _check_size(rows=max(text.count("\n"), text.count("\r")) - 1)
    lines = [*io.StringIO(text + "\n\n", newline="")]  # the last exposes an unclosed quote
    separators = " " if re.match(r'"[^"]+" "', text) else ",;\t|"  # R's write.table has spaces
    merits = {each: _find_header(_split(lines, each), is_header) for each in separators}
    delimiter = max(merits, key=lambda each: merits[each][:2])
    source = {"delimiter": delimiter, "encoding": decoded.original_encoding}
    table = _table(dict(_split(lines, delimiter)), merits[delimiter][2], **source)
    if all(len(row) == len(table.header) + 1 and row[-1] for row in table.cells.values()):
        is_quoted = text.startswith('"') and text.count('\n"') >= len(table.cells)
        if is_quoted or (delimiter != "," and table.column(0, 2) == ["1", "2"]):
            table.header.insert(0, "")  # write.table gives its row names no heading
    return table


def _split(lines: list[str], delimiter: str) -> Iterator[tuple[int, Row]]:
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in reader:
            if (end := reader.line_num) > line:  # a real line break in a cell, or rows swallowed?
                next(csv.reader(lines[line - 1 : end], reader.dialect, strict=True))
            if any(row := tuple(map(str.strip, cells))):
                yield line, row
            line = end + 1
    except csv.Error as error:
        raise TableError(f"line {line} has an unclosed quotation mark ({error})") from None


def _read_workbook(content: bytes, name: str | None, is_header: HeaderTest) -> TextTable:
    from openpyxl import load_workbook

    try:
        _check_size(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).filelist))
        with warnings.catch_warnings(action="ignore"):  # about styles and other features unread
            sheets = load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets
            wanted = [s for s in sheets if s.sheet_state == "visible"]
            if name and not (wanted := [s for s in sheets if s.title.lower() == name.lower()]):
                titles = listed(sheet.title for sheet in sheets)
                raise TableError(f"no sheet is called {name!r}; the sheets are {titles}")
            merits = {sheet: _find_header(_sheet_rows(sheet), is_header) for sheet in wanted}
            suitable = [sheet for sheet in wanted if merits[sheet][0]]
            chosen, *others = suitable or [max(wanted, key=merits.__getitem__)]
            table = _table(dict(_sheet_rows(chosen)), merits[chosen][2], sheet=chosen.title)
        xml = chosen._get_source().read()  # a read-only sheet offers no row_dimensions
    except TableError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise TableError(f"this is not a readable xlsx workbook ({error})") from error
    table.header.extend([""] * (max(map(len, table.cells.values()), default=0) - len(table.header)))
    hidden = frozenset(map(int, _HIDDEN_ROW.findall(xml))).intersection(table.cells)
    return replace(table, other_sheets=tuple(sheet.title for sheet in others), hidden=hidden)


def _sheet_rows(sheet: Any) -> Iterator[tuple[int, Row]]:
    sheet.reset_dimensions()  # some programs record the wrong size, which would cut rows off
    for line, cells in enumerate(sheet.iter_rows(), 1):
        width = max((cell.column for cell in cells if cell.value is not None), default=0)
        _check_size(rows=line, columns=width)
        if any(row := tuple(map(_cell_text, cells[:width]))):
            yield line, row


def _cell_text(cell: Any) -> str:
    if type(value := cell.value) not in (int, float):
        text = "" if value is None else str(value).removesuffix(" 00:00:00")
        return unicodedata.normalize("NFC", text).strip()
    zeros = 0 if cell.number_format.strip("0") else len(cell.number_format)  # an id such as 007
    return StoredNumber(value if value % 1 else str(int(value)).zfill(zeros))
