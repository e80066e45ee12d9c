"""Numbers as people write them. One decimal mark holds for a whole table, and is never guessed."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain, islice

import numpy as np

from hbkit.arrays import Array
from hbkit.tables.text import StoredNumber, TableError, TextTable

SAMPLE = 1000  # cells that show what kind of column it is
YES_OR_NO = {"yes": "1", "true": "1", "y": "1", "no": "0", "false": "0", "n": "0"}
_MISSING = r"[-–—.?…]*|#?n\.?/?[ard]\.?|<na>|nan|null|none|missing|unknown|not [a-z]+(ed|able)"
is_missing = re.compile(_MISSING, re.IGNORECASE).fullmatch
_TYPOGRAPHY = str.maketrans("−–‐－＋．，％’\u00a0\u202f\u2009", "----+.,%'   ")
_AS_ENGLISH = {".": _TYPOGRAPHY, ",": _TYPOGRAPHY | str.maketrans(".,．，", ",.,.")}
_NUMERAL = re.compile(
    r"(?:±|\+/-)? ?([-+(]?) ?[$€£¥]? ?"
    r"((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[1-9]\d{0,2}(?:,\d\d)*(?:[, ']\d{3})+(?:\.\d*)?)"
    r" ?[$€£¥%]? ?([-)]?)[*†‡]*"
)
_MARK, _COUNT = re.compile("[.,．，]"), re.compile("events|trials")
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}


def parse(cell: str, mark: str) -> float:
    """The number in `cell` when `mark` is the decimal mark, or NaN if it then holds none."""
    if type(cell) is StoredNumber:
        return float(cell)
    if len(cell) > 100 or not (numeral := _NUMERAL.fullmatch(cell.translate(_AS_ENGLISH[mark]))):
        return np.nan
    return _SIGNS.get(numeral[1] + numeral[3], np.nan) * float(re.sub("[, ']", "", numeral[2]))


def parse_column(cells: list[str], mark: str) -> Array:
    """`parse` for each cell. Plain numbers go straight to `float`."""
    if not "".join(cells).encode().translate(None, f"-+0123456789eE{mark}".encode()):
        with suppress(ValueError):
            plain = cells if mark == "." else [cell.replace(",", ".") for cell in cells]
            return np.fromiter(map(float, plain), float, len(cells))
    distinct = {cell: parse(cell, mark) for cell in set(cells)}
    return np.fromiter(map(distinct.__getitem__, cells), float, len(cells))


def choose_mark(columns: Mapping[str, list[str]], table: TextTable) -> str:
    """The decimal mark under which more cells are numbers. `columns` has each role's cells."""
    faults = {".": 0, ",": 0}
    doubtful: dict[str, str] = {}  # for each role, a cell such as 1.234, which could be 1234
    for role, cells in columns.items():
        marked = [] if "".join(cells).isdecimal() else islice(filter(_MARK.search, cells), SAMPLE)
        for cell in marked:
            numbers = {mark: parse(cell, mark) for mark in faults}
            for mark, x in numbers.items():
                faults[mark] += np.isnan(x) or bool(_COUNT.search(role) and x % 1)
            if abs(numbers["."] - numbers[","]) > 0:
                doubtful.setdefault(role, cell)
    if faults["."] != faults[","]:
        return min(faults, key=faults.__getitem__)
    for role, cell in doubtful.items():
        is_mixed = _COUNT.search(role) and any(map(str.isdecimal, chain(*columns.values())))
        if "," in cell or table.delimiter == ";" or is_mixed:  # 1.000 beside 15
            line = table.lines[columns[role].index(cell)]
            readings = [(f"if it is {parse(cell, mark):g}", {"decimal": mark}) for mark in faults]
            raise TableError(f"{cell!r} on line {line} could have decimals or thousands", readings)
    return "."
