"""Whether the rows are separate groups of one kind, and what each is then called."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from hbkit.tables import columns
from hbkit.tables.headings import CONTROL, TREATMENT, bare, measure_of
from hbkit.tables.rows import Rows
from hbkit.tables.text import Reading, TableError, TextTable, listed

_CONTROL_ARM = re.compile(r"(.+?)[\W_]+(control|placebo|sham|usual care)\W*$", re.I)
_INTERCEPT = re.compile(r"\(?intercept\)?|_cons|const", re.I)


def check(rows: Rows, independent: bool, models: Callable[..., Any] = lambda _: []) -> None:
    """Refuse rows that one mean cannot describe. `models` has readings for a shared column."""
    table, anyway = rows.table, ("if each row is a separate study or group", {"independent": True})
    if sides := comparisons(table):
        pairs = Counter(zip(*sides.values(), strict=True))
        problem = f"the rows make {len(pairs)} different comparisons ({listed(sides)})"
        alone = [_only(dict(zip(sides, x, strict=True))) for x, _ in pairs.most_common(2)]
        raise TableError(f"{problem}, so their mean would mean nothing", [*models(None), *alone])
    if independent:
        return
    for i, heading in enumerate(table.header):
        kinds = Counter(columns.filled(table, i))
        slopes = [x for x in kinds if not _INTERCEPT.fullmatch(x)]
        measures = {measure_of(x)[0] for x in kinds} if len(kinds) < 9 else {None}
        is_unlike = 0 < len(slopes) < len(kinds) or (len(measures) > 1 and None not in measures)
        if is_unlike and "estimate" in rows.roles:
            problem = f"the rows estimate different things ({listed(kinds, 4)})"
            alone = [_only({heading: x}) for x in slopes[:4] if kinds[x] > 1]
            raise TableError(f"{problem}, so their mean would mean nothing", [*alone, anyway])
    labels = rows.labels[: columns.SAMPLE]
    stems = [arm[1] for arm in map(_CONTROL_ARM.match, labels) if arm]
    if sum(sum(label.startswith(x) for label in labels) > 1 for x in stems[:20]) > 1:
        problem = f"the labels seem to name the arms of trials, such as {stems[0]!r}"
        raise TableError(f"{problem}. Give the study and the arm a column each", [anyway])
    if shared := shared_labels(rows):
        if copies := np.flatnonzero(pd.Series(table.cells).duplicated()).tolist():
            problem = f"{rows.describe(copies[:1])} repeats an earlier row exactly"
            raise TableError(f"{problem}, so its data would count twice. Delete one", [anyway])
        repeated = listed((x for x, count in Counter(shared[1]).items() if count > 1), 3)
        raise TableError(
            f"several rows share a label in the column {table.header[shared[0]]!r} ({repeated}). "
            "Fitted as separate groups, one study's rows would make the result look too certain",
            [*models(shared[0]), anyway],
        )


def _only(where: dict[str, str]) -> Reading:
    return f"to fit only {' against '.join(where.values())}", {"where": where}


def comparisons(table: TextTable) -> dict[str, list[str]]:
    """The columns that say what each row compares, if the rows compare different things."""
    sides, is_numbered = {}, False
    for i, heading in enumerate(table.header):
        cells = columns.filled(table, i)
        if bare(heading) in ("comparison", "contrast") and all(" v" in x for x in cells):
            return {heading: table.column(i)} if len({*cells}) > 1 else {}
        if re.fullmatch("(t|treat|treatment|trt|arm|drug|intervention)[12ab]", bare(heading)):
            sides[heading] = table.column(i)
            is_numbered |= columns.is_text(cells) or len(bare(heading)) > 2  # t1 may be a time
        elif (bare(heading) in TREATMENT or CONTROL.fullmatch(heading)) and columns.is_text(cells):
            sides[heading] = table.column(i)
    sides = dict([*sides.items()][:2])
    if len(sides) < 2 or len({*zip(*sides.values(), strict=True)}) < 2:
        return {}
    # "Intervention" and "Control" may only describe the arms of one comparison, unless they mix.
    first, second = map(set, sides.values())
    return sides if is_numbered or (first & second) - {""} else {}


def shared_labels(rows: Rows) -> tuple[int, list[str]] | None:
    """The column that names studies or groups and gives one name to several rows, and its cells."""
    table = rows.table
    for i in dict.fromkeys(i for i in (columns.study_column(table), rows.label) if i is not None):
        cells = rows.labels if i == rows.label else columns.cited(table, i)
        if _has_repeats(map(str.casefold, filter(None, cells))):
            return i, cells
    return None


def _has_repeats(labels: Iterable[str]) -> bool:
    return not np.diff(np.sort(np.fromiter(map(hash, labels), int))).all()  # quicker than a set


def unique_labels(rows: Rows) -> pd.Index:
    """The labels, with the line added to those that are blank or repeated."""
    if rows.label is None:
        return pd.RangeIndex(1, len(rows.labels) + 1)
    index = pd.Index(rows.labels, object)
    if all(rows.labels) and index.is_unique:
        return index
    if blank := [i for i, label in enumerate(rows.labels) if not label]:
        rows.alerts.append(f"No label, so named by its line: {rows.describe(blank)}.")
    lines = pd.Index([f"line {line}" for line in rows.table.lines], object)
    index = index.where(~index.duplicated(False) | (index == ""), index + " (" + lines + ")")
    return index.where(index != "", lines)
