"""What the header says as a whole: with the row above it, and the cells that it heads."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import zip_longest

from hbkit.tables import columns
from hbkit.tables.headings import bare, claims
from hbkit.tables.text import TextTable, normalise

_NUMBER = r"([-−–+]?\d*[.,]?\d+)"
_BOUNDS = rf"(?:{_NUMBER} *(?=[(\[]))?[(\[]? *{_NUMBER} *(?:to|, |[;–-]) *{_NUMBER} *[)\]]?"
_COMBINED = {  # a heading's end: the cells below it, and a heading for each of their numbers
    r"(\d\d)?[ %]*\b(?:CI|confidence interval)": (_BOUNDS, r"\1|lower \2|upper \2"),
    r"\b(?:n|events) ?/ ?(?:n|total)": (r"(\d+) ?/ ?(\d+)", r"events \1|total \1"),
}


def is_header(cells: list[str], named: Mapping[str, str]) -> bool:
    """Whether a row has the columns named, or else those of a layout."""
    if named:
        return {*map(normalise, named.values())} <= {*map(normalise, cells)} and len(cells) > 1
    if any(re.fullmatch(r"[-\d.,]*\d", cell) for cell in cells):  # in data, "s" and "y" are values
        cells = [cell for cell in cells if len(cell) > 1 or cell == "n"]
    parts = [name for *_, names in _combined(cells) for name in names if any(cells[1:])]
    arms = columns.by_arm(cells + parts).values()
    return any(columns.fill(columns.ONE_ARM, {"": its}, {}) for its in arms)


def _combined(header: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    for i, heading in enumerate(header):
        for end, (form, names) in _COMBINED.items():
            if found := re.fullmatch(rf"(.{{,60}}?)[ ,(\[]*{end}\W*", heading[:99], re.I):
                yield i, form, found.expand(names).split("|")


def completed(table: TextTable) -> TextTable:
    """The table with a heading of its own for each column, and a column for each number."""
    header, cells = [*table.header], table.cells
    if table.preamble and sum(map(bool, table.preamble[-1])) > 1:  # RevMan's arms stand above
        arm = ""
        for i, (heading, above) in enumerate(zip_longest(table.header, table.preamble[-1])):
            arm = above or arm
            if heading and table.header.count(heading) > 1:
                header[i] = f"{arm} {heading}"
    stems = Counter(map(bare, filter(claims, header)))
    if sum(count > 1 for count in stems.values()) > 1:  # "Events (saline)" has an arm, not a unit
        header = [re.sub(r" ?[(\[](.*).$", r" \1", x) if stems[bare(x)] > 1 else x for x in header]
    is_named = claims(header[0]) and columns.is_text(table.column(0, columns.SAMPLE))
    if is_named and all(len(row) == len(header) + 1 and row[-1] for row in cells.values()):
        return replace(table, header=["", *header])  # R's row names, without quotation marks
    added: list[str] = []
    for i, form, names in _combined(header):  # such as "0.8 (0.6 to 1.1)" or "12/40"
        if any(found := [re.fullmatch(form, cell) for cell in table.column(i)]):
            cells = {
                line: (*(match.groups("") if match else [cell] * len(names)), *cells[line])
                for line, match, cell in zip(cells, found, table.column(i), strict=True)
            }
            header[i], added = "", [*map(str.strip, names), *added]
    return replace(table, header=added + header, cells=cells)
