"""Which rows hold data, and their numbers. No row is left out without an alert."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from typing import Any

import numpy as np

from hbkit.arrays import Array
from hbkit.tables import columns, numerals
from hbkit.tables.headings import is_error_of
from hbkit.tables.text import TableError, TextTable, listed

_MULTIPLES = r"\b(hundreds|thousands?|millions?|billions?|lakhs?|crores?|(?<![\d,.])000'?s?)\b"
_SCALED = re.compile(
    rf"(?i){_MULTIPLES}|[(\[] ?(in )?(k|mn|mio|mill?|bn|tsd|1[,. 0]*00s)\.? ?[)\]]|%|percent|"
    r"(\bx|[×*/]|\bper|\(in) ?1([,. ]?00|0\^|0[³⁶])"
)
_FOOTNOTE = re.compile(r"(?i)[*†‡§¹²³]|# |//|```|(notes?|sources?|heterogeneity|test for)\b")
_CONTROL = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\ufeff]")


def clean(labels: list[str]) -> list[str]:
    """Labels on one line each, without control characters that a terminal would obey."""
    if (text := "".join(labels)).isprintable() and "  " not in text:
        return labels
    return [" ".join(_CONTROL.sub("", label).split()) for label in labels]


@dataclass
class Rows:
    """A table's rows, with the numbers and the label of each, and what to tell the user."""

    file: str
    table: TextTable
    roles: Mapping[str, int]
    label: int | None
    labels: list[str]
    given: Mapping[str, Any]  # the user's options
    notes: list[str]
    alerts: list[str]
    mark: str = "."
    values: dict[str, Array] = field(default_factory=dict)  # by role

    def beside(self, role: str) -> Array:
        """The numbers of a column that need not be fitted, or NaN if the table has none."""
        if found := columns.by_arm(self.table.header, self.table)[""].get(role):
            return numerals.parse_column(self.table.column(found[0]), self.mark)
        return np.full(len(self.labels), np.nan)

    def describe(self, positions: Sequence[int]) -> str:
        """The first few of some rows, for a message: ``line 3 ('B'), line 9 ('Total')``."""
        named = [f"line {self.table.lines[i]} ({listed([self.labels[i]])})" for i in positions[:5]]
        more = f" and {len(positions) - 5:,} more" if len(positions) > 5 else ""
        return ", ".join(named).replace(" ('')", "") + more

    def require(self, role: str, is_valid: Array, rule: str) -> None:
        if bad := np.flatnonzero(~is_valid)[:1].tolist():
            value = self.values[role][bad[0]]
            raise TableError(f"{self.describe(bad)}: {role} is {value:.12g}, but must {rule}")

    def without(self, reasons: Mapping[str, list[int]]) -> "Rows":
        """The other rows, with an alert for each reason for leaving some out."""
        if not any(reasons.values()):
            return self
        for reason, positions in reasons.items():
            if positions:
                self.alerts.append(f"Left out {reason}: {self.describe(positions)}.")
        is_kept = ~np.isin(np.arange(len(self.labels)), [*chain(*reasons.values())])
        values = {role: column[is_kept] for role, column in self.values.items()}
        table, labels = self.table.only(is_kept), [*compress(self.labels, is_kept)]
        return replace(self, table=table, values=values, labels=labels)

    def with_numbers(self) -> "Rows":
        """The rows that have every number. A cell that is neither that nor missing is refused."""
        table, left_out = self.table, defaultdict(list)
        texts = {role: table.column(i) for role, i in self.roles.items()}
        if "(" in "".join(texts.get("se", [])):  # elsewhere, brackets mean a negative number
            texts["se"] = [cell.strip("()") if "(" in cell else cell for cell in texts["se"]]
        if "outcome" in texts and columns.is_text(texts["outcome"][: columns.SAMPLE]):
            texts["outcome"] = [numerals.YES_OR_NO.get(x.casefold(), x) for x in texts["outcome"]]
        self.mark = self.given.get("decimal") or numerals.choose_mark(texts, table)
        if self.mark == ",":
            self.notes.append("decimal mark: comma")
        self.values = {role: numerals.parse_column(x, self.mark) for role, x in texts.items()}
        if "sd" in texts:  # one observation has no sd, and needs none
            self.values["sd"][(self.values["trials"] == 1) & np.isnan(self.values["sd"])] = 0
        is_full: Any = ~np.isnan([*self.values.values()]).any(axis=0)
        if "# " in "".join(self.labels):  # a row that is commented out
            is_full &= [not re.match(r"# \D", label) for label in self.labels]
        first, last = np.flatnonzero(is_full)[[0, -1]] if is_full.any() else (1, np.inf)
        is_wide = np.fromiter(map(len, table.cells.values()), int) > len(table.header)
        for i in np.flatnonzero(~is_full | is_wide).tolist():
            row, cells = table.cells[table.lines[i]], [x[i] for x in texts.values()]
            is_wordy = not (first <= i <= last or any(re.match(r"\W*\d|#", x) for x in cells))
            is_wordy &= not all(map(numerals.is_missing, cells))
            if is_wordy or _FOOTNOTE.match(row[0]) or [*row] == table.header:
                left_out["as text or a repeated header"].append(i)
                continue
            table.check_width(table.lines[i])
            if any(map(numerals.is_missing, cells)):
                left_out["for a missing value"].append(i)
            elif bad := [role for role in texts if np.isnan(self.values[role][i])]:
                raise TableError(
                    f"line {table.lines[i]}: {listed([texts[bad[0]][i]])} in the column "
                    f"{table.header[self.roles[bad[0]]]!r} is not a number with the decimal mark "
                    f"{self.mark!r}. Correct it, or empty the cell to leave the row out"
                )
        if not is_full.any():
            hint = ". If they are formulas, open and save the workbook" if table.sheet else ""
            raise TableError(f"no row has numbers for {' and '.join(texts)}{hint}")
        self._check_units(texts, is_full)
        return self.without(left_out)

    def _check_units(self, texts: dict[str, list[str]], is_full: Array) -> None:
        """Refuse scaled counts, and errors in another unit. A unit may stand below its heading."""
        if any("%" in text or "％" in text for text in map("".join, texts.values())):
            signs = {"%" in x or "％" in x for c in texts.values() for x in compress(c, is_full)}
            if any(signs) and (not all(signs) or {"events", "variance"} & {*texts}):
                raise TableError("a cell is a percentage; give counts, or one unit for all")
        titles = []
        for role, cells in texts.items():
            heading, below = self.table.header[self.roles[role]], cells[0].strip("()[]'")
            is_unit = re.fullmatch(r"(?!n/?[ar])[a-zµμ]{1,2}(/\w+)?", below) or _SCALED.match(below)
            titles.append(title := f"{heading} ({below})" if is_unit else heading)
            if role.endswith(("events", "trials")) and _SCALED.search(title.replace("_", " ")):
                raise TableError(f"{title!r} is scaled, but the model needs the counts themselves")
            if role in ("se", "variance") and not is_error_of(titles[0], title):
                problem = f"{title!r} must be the sampling error of {titles[0]!r}, in its units"
                if role not in self.given:
                    raise TableError(problem, [("if it is", {role: heading})])
                self.alerts.append(f"{problem}; it was read as it stands.")
        if "events" in texts and (scale := re.search(_MULTIPLES, str(self.table.preamble), re.I)):
            self.alerts.append(f"The title says {scale[0]!r}, but counts are read as they stand.")

    def check_values(self) -> None:
        """Refuse impossible values here, where the message can give the line."""
        for role, x in self.values.items():
            self.require(role, np.isfinite(x), "be finite")
            if role.endswith(("events", "trials")) and "events" in self.values:
                self.require(role, (x >= 0) & (x % 1 == 0) & (x < 2**53), "be a count")
                trials = self.values.get(role.replace("events", "trials"), x)
                self.require(role, x <= trials, "not exceed the trials")
            elif role.endswith(("se", "variance", "exposure", "trials")):
                self.require(role, x > 0, "be positive")
            elif role.endswith("sd"):
                self.require(role, x >= 0, "be 0 or more")
