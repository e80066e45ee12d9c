"""A table's rows as the data of a multilevel model, and the formulas that they could call for."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from hbkit.tables import columns, dependence, numerals
from hbkit.tables.headings import CONTROL, TREATMENT, bare, claims, words
from hbkit.tables.rows import Rows, clean
from hbkit.tables.text import Reading, TableError, TextTable, listed

EFFECT = ("estimate", "yi")  # in a formula, the effect size that was computed
MAX_LEVELS = 12  # of a column that is offered as a predictor


def quoted(heading: str) -> str:
    """A heading as a formula must spell it."""
    return heading if heading.isidentifier() else f"`{heading}`"


def row_name(table: TextTable) -> str:
    """What a formula calls the rows themselves."""
    return "row_" if "row" in table.header else "row"


def with_columns(rows: Rows, names: Iterable[str]) -> Rows:
    """The rows that have a value in each of these columns, where the file has such a column."""
    lacking = {}
    for name in names:
        if name in rows.table.header:
            cells = rows.table.column(name)
            missing = set(filter(numerals.is_missing, set(cells))) - {"none", "None", "unknown"}
            lacking[f"for a missing {name!r}"] = [i for i, x in enumerate(cells) if x in missing]
        elif name not in (*EFFECT, "se", "comparison", row_name(rows.table)):
            raise TableError(f"no column is called {name!r}; they are {listed(rows.table.header)}")
    return rows.without(lacking)


def variable(rows: Rows, name: str, is_grouping: bool) -> Any:
    """A column as numbers if it holds them, or else as categories with a control first."""
    table = rows.table
    if name not in table.header and name == row_name(table):
        return [*map(str, dependence.unique_labels(replace(rows, alerts=[])))]
    if name not in table.header and (sides := dependence.comparisons(table)):
        return [" vs ".join(pair) for pair in zip(*sides.values(), strict=True)]
    cells = table.column(name)
    if not is_grouping and not columns.is_text(cells[: columns.SAMPLE]):
        is_marked = rows.mark == "," or "," not in "".join(cells)
        mark = rows.mark if is_marked else numerals.choose_mark({name: cells}, table)
        numbers = numerals.parse_column(cells, mark)
        if bad := np.flatnonzero(np.isnan(numbers))[:1].tolist():
            raise TableError(f"{rows.describe(bad)}: {cells[bad[0]]!r} in {name!r} is no number")
        return (
            numbers.astype(int)
            if all(map(str.isdecimal, cells)) and numbers.max() < 2**53
            else numbers
        )
    codes, spellings = pd.factorize(np.array(cells, object))
    first: dict[str, str] = {}  # "Leeds" and "leeds" are one
    merged = np.array([first.setdefault(x.casefold(), x) for x in clean([*spellings])], object)
    if is_grouping:
        return merged[codes]
    levels = sorted(
        first.values(), key=lambda x: (not CONTROL.search(x), len(x) * bool(CONTROL.search(x)), x)
    )
    return pd.Categorical(merged[codes], levels)


def _outcome(rows: Rows) -> str:
    """The left side of a formula for these rows."""
    heading = rows.table.header[next(iter(rows.roles.values()))]
    return quoted(heading) if "estimate" in rows.roles or "outcome" in rows.roles else "estimate"


def _unused(rows: Rows) -> Iterator[tuple[str, np.ndarray, list[str]]]:
    """The heading, codes and cells of each unfitted column of categories or whole numbers."""
    header = rows.table.header
    for i, heading in enumerate(
        header[: min(map(len, rows.table.cells.values()))]
    ):  # the rest have gaps
        if heading and header.count(heading) == 1 and i not in rows.roles.values():
            cells = rows.table.column(i)
            if columns.is_text(cells) or (all(map(str.isdecimal, cells)) and not claims(heading)):
                yield heading, pd.factorize(np.array(cells, object))[0], cells


def for_shared(rows: Rows, column: int | None) -> list[Reading]:
    """Readings of rows that share a label in `column`, or else that make different comparisons."""
    table, y, row = rows.table, _outcome(rows), f"(1 | {row_name(rows.table)})"
    if column is None:
        return [("to fit a mean for each", {"formula": f"{y} ~ 0 + comparison + {row}"})]
    if not (study := quoted(table.header[column])).strip("`"):
        return []
    years = columns.year_of(table, column)
    by = study if years is None else f"{study}:{quoted(table.header[years])}"
    groups = pd.factorize(np.array(columns.cited(table, column), object))[0]
    within = []  # the columns that tell a study's rows apart
    for heading, codes, texts in _unused(rows):
        is_arm = bare(heading) in TREATMENT or any(map(CONTROL.fullmatch, texts))
        is_outcome = re.search("outcome|endpoint|criterion|measure|scale", bare(heading))
        pairs = len({*zip(groups, codes, strict=True)})
        is_step = re.fullmatch("(dose|year|day|week|month|wave|visit)s?", bare(heading))
        is_usable = (
            is_arm or is_outcome or is_step or (columns.is_text(texts) and codes.max() < MAX_LEVELS)
        )
        is_shared = pairs > groups.max() + 1 and 2 * codes.max() < len(codes) + 3
        if is_shared and is_usable and not any(map(numerals.is_missing, set(texts))):
            within.append((not is_arm, not is_outcome, bool(is_step), -pairs, heading, texts))
    nested = f"(1 | {by}) + {row}"
    readings: list[Reading] = [
        ("if they are several effects of one study", {"formula": f"{y} ~ 1 + {nested}"})
    ]
    if bare(study) in ("arm", "variant", "treatment", "group"):  # as in an A/B test
        return [(f"to compare each {study}", for_predictor(rows, table.header[column])), *readings]
    if not within:
        return readings
    is_no_arm, is_no_outcome, is_numeric, _, heading, texts = min(within)
    x = quoted(heading) if columns.is_text(texts) or is_numeric else f"C({quoted(heading)})"
    readings.append((f"to compare them by {heading}", {"formula": f"{y} ~ {x} + {nested}"}))
    commonest = pd.Series(texts).mode()[0]
    if is_no_arm or columns.has_control(rows.roles):
        is_enough = pd.Index(groups[np.array(texts) == commonest]).is_unique
        alone: dict[str, Any] = {"where": {heading: commonest}}
        alone |= {} if is_enough else readings[0][1]
        pooled = f"if they are several effects of one study, and {heading} makes no difference"
        others = [(f"to fit one {heading} alone", alone), readings[1]]
        if not is_no_outcome:  # different things, unless the user knows better
            return [*others, (pooled, readings[0][1])]
        return [(pooled, readings[0][1]), *others[::-1][: 1 + is_enough]]
    # Each study keeps its own level, so that only arms that were randomised together are compared.
    arms = ("if they are the arms of trials", {"formula": f"{y} ~ {x} + C({study}) + {row}"})
    return [arms] * (by == study) + readings[::-1]


def unlike_within(rows: Rows, studies: list[str], estimates: Any, se: np.ndarray) -> list[str]:
    """The unused columns of a few categories by which the rows of one study clearly differ."""
    by_study = pd.Series(estimates).groupby(np.array(studies, object))
    within = np.asarray(estimates - by_study.transform("mean"))
    found = clusters(rows, within, se**2 + within.var())
    return [heading for heading, size in found if size <= MAX_LEVELS]


def clusters(rows: Rows, estimates: np.ndarray, variances: np.ndarray) -> list[tuple[str, int]]:
    """The unused columns within whose groups the estimates are clearly alike, likeliest first.

    The test is a weighted analysis of variance. Each comes with its number of groups.
    """
    found, weights = [], 1 / variances
    for heading, codes, cells in _unused(rows):
        between, within = codes.max(), len(codes) - codes.max() - 1
        if between and within > 1 and not any(map(numerals.is_missing, set(cells))):
            means = (np.bincount(codes, weights * estimates) / np.bincount(codes, weights))[codes]
            explained = weights @ (means - np.average(estimates, weights=weights)) ** 2
            left = max(weights @ (estimates - means) ** 2, 1e-12)
            chance = stats.f.sf(explained / between / (left / within), between, within)
            found.append((chance, heading, between + 1))
    return [
        (heading, size) for chance, heading, size in sorted(found) if chance * len(found) < 0.01
    ]


def for_cluster(rows: Rows, heading: str) -> dict[str, str]:
    """The options that nest the rows in a column's groups."""
    y, inner = _outcome(rows), row_name(rows.table)
    return {"formula": f"{y} ~ 1 + (1 | {quoted(heading)}) + (1 | {inner})"}


def for_observations(
    table: TextTable, label: int | None
) -> tuple[list[dict[str, int]], list[Reading]]:
    """Each outcome and group that rows of single observations could have.

    If that is open, it also gives the formulas that use every such column.
    """
    outcomes, groups = [], []
    for i, heading in enumerate(table.header):
        cells, key = columns.filled(table, i), bare(heading)
        roles = {role for role, _ in claims(heading)} if len(key) > 1 or key == "n" else set()
        is_binary = {numerals.YES_OR_NO.get(x.casefold(), x) for x in cells} == {"0", "1"}
        if roles & {"se", "variance", "sd", "trials", "lower"} and not columns.is_text(cells):
            return [], []
        if claims(heading).get(("exposure", "")) == 0:  # person-time, and no mere "time"
            return [], []
        if (
            i == label
            or columns.rank(heading) is not None
            or words(heading)[-1:] == ["id"]
            or (columns.is_text(cells) and not is_binary)
        ):
            if _repeats(table, i):
                groups.append(i)
            elif i == columns.study_column(table):  # a row for each study is a summary
                return [], []
        elif heading and key != "year" and len(set(cells)) > 1 and not _counts_rows(cells):
            is_summary = (
                not is_binary and roles & {"estimate", "events"} and len(words(heading)) == 1
            )
            outcomes += [] if is_summary else [i]
    is_guess = not groups and label is None
    if is_guess and outcomes[1:] and _repeats(table, outcomes[0]):
        groups = [outcomes.pop(0)]  # groups that are numbered
        is_guess = columns.label_column(table, [*groups, *outcomes]) is not None
    groups = groups if label is None else [label]
    levels = {i: len(set(table.column(i, columns.SAMPLE))) for i in (*outcomes, *groups)}
    outcomes.sort(key=lambda i: (-levels[i], -i))  # a predictor usually has fewer values
    pairs = [{"outcome": y, "label": by} for y in outcomes for by in groups]
    if not pairs or (len(pairs) == 1 and not is_guess):
        return pairs, []
    name = {i: quoted(table.header[i]) for i in levels}
    varying = [i for i in groups if levels[i] >= min(5, max(levels[j] for j in groups))]
    whole: list[Reading] = []
    for y in (y for y in outcomes[:2] if 2 * levels[y] > levels[outcomes[0]]):
        fixed = [name[i] for i in levels if i != y and i not in varying] or ["1"]
        terms = " + ".join([*fixed, *(f"(1 | {name[i]})" for i in varying)])
        whole += [(f"to fit {table.header[y]} on the others", {"formula": f"{name[y]} ~ {terms}"})]
    return pairs, whole


def _counts_rows(cells: list[str]) -> bool:
    return all(map(str.isdecimal, cells)) and (np.diff(np.array(cells, float)) == 1).all().item()


def _repeats(table: TextTable, column: int) -> bool:
    cells = table.column(column)
    return len(cells) >= 1.5 * len(set(cells)) > 1.5


def for_predictor(rows: Rows, heading: str) -> dict[str, str]:
    """The options that make a column a predictor."""
    return {"formula": f"{_outcome(rows)} ~ {quoted(heading)} + (1 | {row_name(rows.table)})"}
