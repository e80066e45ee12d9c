"""Rows that sum up other rows, and would count their data twice."""

import re
from itertools import pairwise, product

import numpy as np
import pandas as pd

from hbkit.arrays import Array
from hbkit.tables.rows import Rows
from hbkit.tables.text import TableError

LONG = 10_000  # rows; in a longer table only a grand total, or the word, is looked for
_ROUNDING = 0.06  # how far a stated sum or mean may be from the true one
_ODDS = 500  # against chance, for a sum that has no hint
_TOTAL = "(sub)?total[set]?|totaal|summe|somme|(ins)?gesamt|итого|всего|合計|合计|总计|합계"
_POOLED = f"{_TOTAL}|overall|pooled|summary|(random|fixed)(?=.effect)|[rfe]e model"
_FILLER = "grand|weighted|effects?|estimate|result|model|of|for|the|all|studies|groups|sites|trials"
_CALLED = re.compile(_POOLED, re.I)
_WORDING = re.compile(rf"\(.*\)|\b({_POOLED}|{_FILLER})\b|\W", re.I)  # all of "Grand total"
_STATISTIC = "^(sum|mean|average|median|max|min)(imum)?$"
_HINT = re.compile(rf"^$|{_STATISTIC}|\b({_POOLED}|all|combined|common|model|fixed|random)\b", re.I)


@np.errstate(all="ignore")  # impossible values are refused later
def without(rows: Rows) -> Rows:
    """The rows that are no exact sum, nor pooled results whose numbers bear out their name."""
    values, has_labels = pd.DataFrame(rows.values), any(rows.labels)
    is_searched = len(values) <= LONG or "total" in "".join(rows.labels).lower()
    firsts = rows.table.column(0) if is_searched else []  # the word may stand before the label
    names = [x if _CALLED.search(x) else rows.labels[i] for i, x in enumerate(firsts)]
    hints = [i for i, name in enumerate(names) if _HINT.search(name) and (name or has_labels)]
    hints = hints[:1000] if len(hints) < len(names) else []  # what all rows share tells nothing
    called = {i for i in hints if _CALLED.search(names[i]) and not _WORDING.sub("", names[i])}
    sizes = values.filter(regex="events|trials|exposure")
    is_telling = sizes.empty or "events" in sizes  # sample sizes alone often add up by chance
    found = _sums((values if sizes.empty else sizes).to_numpy(), {*hints}, is_telling)
    plain = values.drop([*hints, *found])
    for before, i in pairwise([0, *hints]):
        name = re.sub(f"(grand )?({_TOTAL})", "sum", names[i].lower()).replace("average", "mean")
        how = re.fullmatch(_STATISTIC, name)
        if how and len(plain) > 1 and np.allclose(values.loc[i], plain.agg(how[1]), rtol=_ROUNDING):
            found.add(i)
        sections = plain.index, plain.loc[before:i].index  # all the others, or those just above
        if sizes.empty and any(_pools(values, i, each, i in called) for each in sections):
            found.add(i)
    if unexplained := sorted(called - found):
        problem = f"{rows.describe(unexplained)} is called a total, but does not sum up the others"
        raise TableError(f"{problem}. Delete it", [("if it is a group", {"keep_totals": True})])
    return rows.without({"as a total or sum of other rows (see --keep-totals)": sorted(found)})


def _pools(values: pd.DataFrame, row: int, others: pd.Index, is_called: bool) -> bool:
    """Whether an estimate lies among the others, and is about as sharp as their mean would be."""
    y, spread = values.iloc[:, 0], values.iloc[:, 1] ** (0.5 if "variance" in values else 1)
    se = (values["upper"] - spread) / 4 if "upper" in values else spread
    if len(others) < 2 or not y[others].min() <= y[row] <= y[others].max():
        return False
    means = y[others].mean(), (y / se**2)[others].sum() / (se[others] ** -2).sum()
    limit = np.sqrt((y[others].var() + np.mean(se[others] ** 2)) / len(others))
    is_central = min(means) - se[row] / 2 <= y[row] <= max(means) + se[row] / 2
    return is_called or (is_central and se[row] < min(limit, se[others].max()))


def _sums(x: Array, hints: set[int], is_telling: bool) -> set[int]:
    """Rows that add up all the others, or a run just above or below, where that is no accident."""
    grand = np.flatnonzero((abs(2 * x - x.sum(axis=0)) < 1e-6).all(axis=1) & (len(x) > 2)).tolist()
    found = {i for i in grand if i in hints or (is_telling and len(x) > 3 and x[i, 0])}
    if len(x) > LONG:
        return found
    step = max(np.gcd.reduce(x[:, -1].astype(int)), 1)  # small or round counts add up by chance
    longest = abs(x[:, :2]).min(axis=1) ** 0.5 * x[:, -1] / step / len(x) / _ODDS
    # One integer for each row, so that sums are exact and quick to look up.
    keys = [
        sum(int(v) << 99 * j for j, v in enumerate(row)) for row in np.nan_to_num(x * 1e6).round()
    ]
    # An eager pass takes every sum, and counts only if they then divide the whole table.
    for order, is_eager in product((range(len(x)), range(len(x))[::-1]), {False, is_telling}):
        total, seen, runs = 0, {0: 0}, dict[int, range]()  # seen: the plain rows' running totals
        for count, i in enumerate(order):
            run = range(seen.get(total - keys[i], len(x)), count - len(runs))
            is_likely = is_eager or i in hints or (is_telling and len(run) < longest[i])
            if (len(run) > 1 and is_likely) or (run and is_telling and i in hints):
                runs[i] = run
            else:
                seen[total := total + keys[i]] = run.stop + 1
        is_divided = len(runs) > 1 and len(set().union(*runs.values())) == len(x) - len(runs)
        found |= {*runs} if is_divided or not is_eager else set()
    return found
