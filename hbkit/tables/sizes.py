"""From the columns of any layout to the two that a model takes."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from hbkit import effects
from hbkit.tables.columns import LAYOUTS
from hbkit.tables.headings import bare, claims, measure_of
from hbkit.tables.rows import Rows
from hbkit.tables.text import TableError

_VAGUE = re.compile("(point|effect)?est(imates?)?|effect|(?P<size>es|effectsize)")
_RATIO = re.compile(r"(?<![A-Z])(OR|RR|HR|IRR)(?![A-Za-z])|(?i:(?<![a-z])ratio(?!n))")  # "OR_adj"
_MEANINGS = {  # of --measure and --se-of
    "smd": "if the studies measured on different scales",
    "mean_difference": "if they all measured in the same units",
    "log_ratio_of_means": "to compare positive means as a ratio",
    "log": "if they are ratios, with their logarithms' errors, as from R or RevMan",
    "ratio": "if they are ratios, with their own errors or intervals, as from Stata",
    "estimate": "if they are no ratios",
}


def convert(rows: Rows, measure: str | None) -> tuple[pd.DataFrame, str | None]:
    """Counts of one arm as they are, and anything else as estimates with their measure."""
    x = pd.DataFrame(rows.values, np.fromiter(rows.table.cells, int))  # by line
    if not (offered := LAYOUTS[(*rows.roles,)]):
        return _as_reported(rows, x, measure)
    for arm in (role.removesuffix("non_events") for role in x.filter(like="non_events")):
        x[f"{arm}trials"] = x[f"{arm}events"] + x.pop(f"{arm}non_events")
    if not measure and "events" in x and "control_events" not in x:
        return x.astype({role: int for role in x if role != "exposure"}), None
    if measure not in (None, *offered) or (not measure and "control_sd" in x):
        readings = [(_MEANINGS[each], {"measure": each}) for each in offered if not measure]
        raise TableError(f"for these columns, --measure must be {' or '.join(offered)}", readings)
    if offered[1:] and not measure:
        rows.notes.append(f"--measure could instead be {' or '.join(offered[1:])}")
    if (measure := measure or offered[0]) == "mean":
        rows.require("sd", x["sd"] > 0, "be positive")
        return pd.DataFrame({"estimate": x["mean"], "se": x["sd"] / x["trials"] ** 0.5}), measure
    x = x if "events" in x else x.rename(columns=lambda role: role.replace("trials", "n"))
    with warnings.catch_warnings(record=True, action="always") as caught:
        frame = getattr(effects, "peto" if "o_minus_e" in x else measure)(**x)
    rows.alerts.extend(str(w.message) for w in caught if w.category is effects.SparseWarning)
    return frame, measure


def _as_reported(rows: Rows, x: pd.DataFrame, given: str | None) -> tuple[pd.DataFrame, str | None]:
    """Estimates with an se or an interval. Ratios, known by heading or numbers, are logged."""
    title, *others = (rows.table.header[i] for i in rows.roles.values())
    measure, y = given or measure_of(title)[0], x.iloc[:, 0]
    if measure == "fisher_z" and ("correlation", "") in claims(title):
        raise TableError(f"{title!r} holds correlations, not Fisher's z. Give their sizes with --n")
    se = x["variance"] ** 0.5 if "variance" in x else x.get("se", y * np.nan)
    ends = {end: x.get(end, rows.beside(end)) for end in ("lower", "upper")}
    se_of = rows.given.get("se_of") or _scale(rows, y, se, given, **ends)
    if is_ratio := se_of != "estimate":
        if not effects.measure_named(measure := measure or "log_ratio").is_ratio or (y <= 0).any():
            raise TableError(f"{title!r} is a ratio, so it cannot be {measure} or below 0")
        rows.notes.append(f"{title!r} holds ratios, so their logarithms are fitted")
    if "lower" in x or (se_of == "ratio" and all(ends["lower"] < ends["upper"])):
        stated = re.search(r"(?<![\d.])(80|90|95|99)(?![\d.])", " ".join(others))
        level = rows.given.get("ci_level") or (int(stated[1]) / 100 if stated else 0.95)
        rows.notes.append(f"the intervals are taken to be {100 * level:g}% ones (see --ci-level)")
        return effects.from_interval(estimate=y, **ends, ratio=is_ratio, level=level), measure
    reach = ((ends["upper"] - ends["lower"]) / se / 2).median()
    if not measure and y.between(*ends.values()).mean() > 0.5 and not 0.9 < reach < 4.5:
        rows.alerts.append(f"The intervals reach {reach:.2g} standard errors each way: check both.")
    se = se / y if se_of == "ratio" else se
    return pd.DataFrame({"estimate": np.log(y) if is_ratio else y, "se": se}), measure


@np.errstate(all="ignore")
def _scale(rows: Rows, y: Any, se: Any, given: str | None, lower: Any, upper: Any) -> str:
    """What --se-of should be, going by the headings and by the file's intervals or tests."""
    title, spread, *_ = (rows.table.header[i] for i in rows.roles.values())
    (named, is_ratio), is_vague = measure_of(title), _VAGUE.fullmatch(bare(title))
    is_ratio = is_ratio or bool(_RATIO.search(title) and not re.search("log|ln", title, re.I))
    if not is_ratio and (named or (y <= 0).any() or "ratio" not in (given or "ratio")):
        return "estimate"
    if (is_ratio or is_vague) and re.search("log|ln", spread, re.I):
        return "log"
    if "lower" in rows.roles or y.between(lower, upper).mean() > 0.5:
        shown = _shown_by_intervals(y, se, lower, upper, is_ratio)
    else:
        shown = _shown_by_tests(y, se, rows.beside("statistic"), rows.beside("p_value"))
    if is_ratio and shown not in ("log", "ratio"):
        problem = f"{title!r} is a ratio, and its standard error may be its own or its logarithm's"
        raise TableError(problem, [(_MEANINGS[x], {"se_of": x}) for x in ("log", "ratio")])
    if shown == "ratio" and not (is_ratio or given):
        problem = f"{title!r} has the lopsided intervals, or the tests, that a ratio would have"
        choices = ("ratio", "estimate") if "lower" in rows.roles else ("log", "ratio", "estimate")
        raise TableError(problem, [(_MEANINGS[x], {"se_of": x}) for x in choices])
    is_said = any(measure_of(x)[1] for x in rows.table.cells[y.index[0]] if x != rows.labels[0])
    if not shown and (is_said or (is_vague and _resemble_ratios(y, se, not is_vague["size"]))):
        advice = "If it holds ratios, give --se-of log; if not, --se-of estimate."
        rows.alerts.append(f"{title!r} is all positive, and is fitted as it stands. {advice}")
    return shown or "estimate"


def _shown_by_intervals(y: Any, se: Any, lower: Any, upper: Any, is_ratio: bool) -> str:
    off_middle = abs(y - (lower + upper) / 2).sum()
    off_log_middle = abs(y - (lower * upper) ** 0.5).sum()
    is_visible = off_middle > np.nansum(upper - lower) / 100 and not (lower < 0).any()
    is_ratio = is_ratio or (is_visible and off_log_middle < off_middle / 2)
    fits_plain = 1.6 < ((upper - lower) / se / 2).median() < 2.7  # at a level of 90% to 99%
    fits_logs = abs(np.log(upper / lower) / se / 2 - 1.96).median() < 0.2  # at 95%
    if fits_logs and (is_ratio or not fits_plain):
        return "log"
    return "ratio" if is_ratio else "estimate"


def _shown_by_tests(y: Any, se: Any, statistic: Any, p_value: Any) -> str:
    z = abs(statistic) if np.isfinite(statistic).any() else stats.norm.isf(p_value / 2)
    scores = {"estimate": y / se, "log": np.log(y) / se, "ratio": np.log(y) * y / se}
    gaps = {of: (abs(abs(score) - z) / (1 + z)).median() for of, score in scores.items()}
    return min(gaps, key=gaps.__getitem__) if min(gaps.values()) < 0.1 else ""  # within a tenth


def _resemble_ratios(y: Any, se: Any, is_lenient: bool) -> bool:
    """Whether the errors suit the logarithms better. Near 1, or near 0, less evidence will do."""
    sds = [(x, np.sqrt(se**2 + max(np.var(x) - np.mean(se**2), 0))) for x in (y, np.log(y))]
    plain, logged = (stats.norm.logpdf(x, x @ s**-2 / (s**-2).sum(), s).sum() for x, s in sds)
    is_near_one = len(y) > 3 and y.median() > 0.5 and np.mean(abs(y - 1) < 2 * se) > 1 / 3
    needed = -1 if is_near_one else 1 if y.mean() < 2 * y.std() else 2  # in log likelihood
    is_usual = 0.03 < se.median() < 1  # for the error of a log ratio
    return is_usual and logged - np.log(y).sum() - plain > (needed if is_lenient else 2)
