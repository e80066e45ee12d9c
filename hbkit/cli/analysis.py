"""Choose the model that a file calls for, and fit it. Where that is open, list the readings."""

import re
from argparse import Namespace
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import hbkit as hb
from hbkit.cli import formulas
from hbkit.tables import columns, dependence, reader
from hbkit.tables.columns import Roles
from hbkit.tables.rows import Rows
from hbkit.tables.text import TableError, TextTable, listed

SMALL_GROUP = 30  # below this, a group's own sd is too rough to take as known
MAX_REBUILT = 2_000_000  # observations
MAX_SEARCHED = 20_000  # rows, for a column that groups them
CLUSTERS = 5  # a column with fewer values is more likely a predictor than a level of the design


@dataclass(frozen=True)
class Analysis:
    """A fit, and what the user should know about how it came about."""

    post: Any
    notes: tuple[str, ...]
    alerts: list[str]
    measure: str | None = None
    published: frozenset[str] = frozenset()  # the priors that the measure supplied
    given: frozenset[str] = frozenset()  # and those that the user did
    grouped_by: str | None = None  # for a multilevel model that no formula asked for
    nuisance: tuple[str, ...] = ()  # terms that only give each study its own level
    hints: list[tuple[str, dict[str, Any]]] = field(default_factory=list)  # alerts with a command


def analyse(options: Namespace) -> Analysis:
    """Read the file that `options` names, and fit it."""
    model = hb.Multilevel(options.formula) if options.formula else None
    keywords = {name: getattr(options, name) for name in [*reader.OPTIONS, *columns.ROLES]}
    choose = partial(_columns_for, model) if model else partial(_columns, options.label)
    with reader.opened(options.file, choose=choose, **keywords) as rows:
        if model:
            analysis = _by_formula(rows, model, options)
        elif "outcome" in rows.roles:
            analysis = _observations(rows, options)
        else:
            dependence.check(rows, options.independent, partial(formulas.for_shared, rows))
            analysis = _groups(rows, options)
    return analysis


def _columns(
    label: str | None, table: TextTable, named: Roles, measure: str | None, alerts: list[str]
) -> Roles:
    """The columns of summaries, or else those of single observations."""
    try:
        return columns.choose(table, named, measure, alerts)
    except TableError as error:
        if named or measure or error.readings:
            raise
        found, whole = formulas.for_observations(table, table.index(label) if label else None)
        if len(found) == 1 and not whole:
            return found[0]
        if not 0 < len(found) <= 6:
            raise
    named_pairs = [{role: table.header[i] for role, i in roles.items()} for roles in found]
    raise TableError(
        f"the rows seem to be single observations, with the columns {listed(table.header)}",
        [*whole, *((f"to fit {x['outcome']} by {x['label']} alone", x) for x in named_pairs)],
    )


def _columns_for(
    model: Any, table: TextTable, named: Roles, measure: str | None, alerts: list[str]
) -> Roles:
    """The columns that give a formula its outcome, and any standard errors."""
    outcome = model.columns[0]
    if outcome in formulas.EFFECT and outcome not in table.header:
        return columns.choose(table, named, measure, alerts)
    at, plain = table.index(outcome), columns.by_arm(table.header, table)[""]
    try:
        roles = columns.choose(table, named, measure, [])
    except TableError:
        roles = {}
    is_estimate = at in (roles.get("estimate"), roles.get("mean")) or outcome in formulas.EFFECT
    if roles and is_estimate:
        return columns.choose(table, named, measure, alerts)
    has_errors = any(len(table.header[plain[r][0]]) > 1 for r in {"se", "variance"} & set(plain))
    if at in roles.values() or (roles and has_errors):
        raise TableError(
            f"each row summarises many observations, and {outcome!r} is not their effect size",
            [
                (
                    "to fit its effect size",
                    {"formula": "estimate ~" + model.formula.split("~", 1)[1]},
                )
            ],
        )
    if has_errors or {"se", "variance", "lower"} & set(named):
        return columns.choose(table, named | {"estimate": at}, measure, alerts)
    return {"outcome": at}


def _priors(options: Namespace, names: Mapping[str, list[str]]) -> dict[str, Any]:
    """The priors given. `names` has the parameters that each of --mu, --tau and --s sets."""
    priors: dict[str, Any] = {}
    for flag in ("mu", "tau", "s"):
        if (prior := getattr(options, flag)) is not None:
            if not names.get(flag):
                others = " and ".join(f"--{name}" for name in names if names[name])
                raise ValueError(f"--{flag} does not apply: this model takes {others or '--prior'}")
            if flag != "mu" and hasattr(prior, "dist") and prior.support()[0] < 0:
                raise ValueError(
                    f"{flag} cannot be negative; give a prior such as half_normal(scale)"
                )
            priors |= dict.fromkeys(names[flag], prior)
    return priors | options.prior


def _groups(rows: Rows, options: Namespace) -> Analysis:
    """A group for each row."""
    if tuple(rows.roles) == ("mean", "sd", "trials") and not options.measure:
        n = rows.values["trials"]
        if n.min() < SMALL_GROUP and n.sum() <= MAX_REBUILT and len(n) > 1:
            return _small_groups(rows, options)
    if tuple(rows.roles) == ("mean", "se"):
        rows.alerts.extend(_rough_errors(rows))
    data = reader.as_groups(rows, options.measure)
    priors = _priors(options, {name: [name] for name in data.hierarchy.parameters})
    if unknown := set(priors) - set(data.hierarchy.parameters):
        raise ValueError(f"this model has no parameter {listed(unknown)}")
    published = frozenset(data.priors.keys() - priors.keys())
    analysis = Analysis(
        data.fit(**priors), data.notes, [*data.alerts], data.measure, published, frozenset(priors)
    )
    if not options.independent and 5 < len(data.frame) <= MAX_SEARCHED:
        _check_clusters(rows, options, data, analysis)
    return analysis


def _rough_errors(rows: Rows) -> Iterator[str]:
    if (rows.beside("trials") < 10).any():
        yield (
            "A standard error from under 10 observations is too rough to take as known, so the "
            "intervals are too narrow. Give each group's sd and n, or the observations."
        )


def _check_clusters(rows: Rows, options: Namespace, data: Any, analysis: Analysis) -> None:
    """Speak up if an unused column groups the rows, and allowing for it changes the mean."""
    quiet = replace(rows, notes=[*rows.notes], alerts=[])
    counts = None if "se" in data.frame else data.frame.to_numpy(float).T
    if counts is not None:  # they are compared on the log scale, which most rows must have
        if np.mean(counts[0] == 0) >= 0.5:
            return
        quiet = quiet.without({"without trials": np.flatnonzero(counts[1] == 0).tolist()})
        counts = counts[:, counts[1] > 0]
        data = reader.as_groups(quiet, columns.LAYOUTS[tuple(rows.roles)][0])
    flat = analysis.post if "tau" in analysis.post.priors else data.fit()
    y, se = data.frame.to_numpy().T
    variances, before = se**2 + flat.marginal("tau").median() ** 2, flat.marginal("mu")
    is_sparse = counts is not None and any("sparse" in alert for alert in data.alerts)
    if counts is not None and is_sparse:  # the logarithm would be biased by the row's size
        y = counts[0] / counts[1]
        variances = (counts[0].sum() + 1) / counts[1].sum() / counts[1] + y.var()
    for heading, size in formulas.clusters(quiet, y, variances)[:3]:
        # Numbers that are mostly distinct are a measurement with a few ties, such as a latitude.
        is_numeric = not columns.is_text(rows.table.column(heading))
        is_measured = is_numeric and 3 * size > 2 * len(y) and columns.rank(heading) is None
        is_predictor = size < CLUSTERS or is_measured or heading.casefold() == "year"
        if is_predictor or is_sparse:
            formula = (formulas.for_predictor if is_predictor else formulas.for_cluster)(
                rows, heading
            )
            hint = f"The results differ by {heading!r}. To allow for it", formula
            analysis.hints[:] = analysis.hints or [hint]
            continue
        nested = formulas.for_cluster(rows, heading)
        plain = Namespace(**vars(options) | {"mu": None, "tau": None, "s": None, "prior": {}})
        after = _by_formula(quiet, hb.Multilevel(nested["formula"]), plain).post.marginal(
            "Intercept"
        )
        (centre, half), (new_centre, new_half) = ((x.mean(), x.std()) for x in (before, after))
        if new_half > 1.25 * half or abs(new_centre - centre) > half / 2:
            scale = f" {hb.effects.MEASURES[data.measure].title}" if data.measure else ""
            raise TableError(
                f"the column {heading!r} puts the rows into {size} groups, whose rows are alike. "
                f"Allowing for that changes the mean{scale} from {centre:.3g} ± {half:.2g} to "
                f"{new_centre:.3g} ± {new_half:.2g}",
                [
                    (f"to nest the rows in {heading}", nested),
                    (f"if {heading} is a predictor", formulas.for_predictor(rows, heading)),
                    ("to ignore it", {"independent": True}),
                ],
            )


def _multilevel(
    formula: str, frame: pd.DataFrame, options: Namespace, se: Any = None, tau: Any = None
) -> tuple[Any, frozenset[str], frozenset[str]]:
    """The fit, the priors that `tau` supplied and those that the user did."""
    taus = [f"tau[{by}]" for by in _varying_intercepts(formula)]
    given = _priors(options, {"mu": ["Intercept"], "tau": taus})
    published = {name: tau for name in taus if tau is not None and name not in given}
    model = hb.Multilevel(formula, priors=published | given)
    post = model.fit(frame, se=se)
    return post, frozenset(published), frozenset(given)


def _varying_intercepts(formula: str) -> list[str]:
    from hbkit.models.multilevel.formula import Formula  # formulaic is slow to import

    terms = Formula(formula).groups
    return [":".join(term.by) for term in terms if "1" in map(str, term.terms.parsed)]


def _by_formula(rows: Rows, model: Any, options: Namespace) -> Analysis:
    outcome = model.columns[0]
    rows = formulas.with_columns(rows, [name for name in model.columns if name != outcome])
    header, frame, se, tau, measure = rows.table.header, {}, None, None, None
    if "outcome" in rows.roles:
        frame[outcome] = rows.values["outcome"]
        if np.isin(frame[outcome], (0, 1)).all():
            by = [*model.grouping_columns]
            if len(by) == 1 and set(model.columns) == {outcome, *by}:
                return _observations(replace(rows, label=header.index(by[0])), options)
            raise TableError(
                f"{outcome!r} is 0 or 1, and a linear model would be wrong for it. Fit it by one "
                "grouping alone; or count the events and trials of each cell, and fit their log "
                "odds with `estimate ~ ...`; or fit a logistic model with PyMC or Bambi"
            )
        rows.alerts.extend(_far_from_normal(rows))
    else:
        if model.outcome != outcome:
            raise TableError(f"the standard errors are for {outcome!r}, not for {model.outcome!r}")
        own = columns.LAYOUTS[tuple(rows.roles)]
        measure = options.measure or (own[0] if len(own) == 1 else None)
        data = reader.as_groups(rows, measure)
        frame[outcome], se = data.frame.to_numpy().T
        frame |= {"se": se} if "se" in model.columns else {}
        tau, measure = data.priors.get("tau"), data.measure
        rows.alerts.extend(_left_out_of(model, rows, options))
    for name in model.columns:
        if name not in frame:
            frame[name] = formulas.variable(rows, name, name in model.grouping_columns)
    post, published, given = _multilevel(model.formula, pd.DataFrame(frame), options, se, tau)
    used = [header.index(name) for name in model.columns if name in header]
    notes = reader.described(rows, "row", used)
    shared = dependence.shared_labels(rows) if "outcome" not in rows.roles else None
    term = f"C({formulas.quoted(header[shared[0]])})" if shared else None
    nuisance = (term,) if term and term in model.formula else ()
    analysis = Analysis(post, notes, rows.alerts, measure, published, given, nuisance=nuisance)
    is_one_mean = set(model.columns) == {outcome, *model.grouping_columns}
    if se is not None and shared and is_one_mean and len(se) <= MAX_SEARCHED:
        for heading in formulas.unlike_within(rows, shared[1], frame[outcome], se):
            if heading not in model.columns:
                term = f"~ C({formulas.quoted(heading)}) +"
                hint = f"One mean pools results that differ by {heading!r}. To compare them"
                formula = re.sub(r"~( *1 *\+)?", lambda _: term, model.formula, count=1)  # noqa: B023
                analysis.hints[:] = analysis.hints or [(hint, {"formula": formula})]
    return analysis


def _left_out_of(model: Any, rows: Rows, options: Namespace) -> list[str]:
    """Alerts for what a formula for estimates takes for granted."""
    alerts, row = [], formulas.row_name(rows.table)
    if not model.grouping_columns:
        alerts.append(f"The formula lets no true effect differ from its line; add + (1 | {row}).")
    shared = None if options.independent else dependence.shared_labels(rows)
    if shared and (name := rows.table.header[shared[0]]) not in model.columns:
        alerts.append(f"Several rows share a label in {name!r}, which the formula ignores.")
    return alerts


def _far_from_normal(rows: Rows) -> Iterator[str]:
    """An alert if single observations are two codes, or counts that pile up at zero."""
    y, name = rows.values["outcome"], rows.table.header[rows.roles["outcome"]]
    if len(y) > 9 and np.isin(y, (y.min(), y.max())).all():
        yield f"{name!r} has only two values, but is fitted as normal. Code them as 0 and 1."
    elif y.min() == 0 and np.mean(y == 0) > 0.2 and not (y % 1).any():
        yield (
            f"{name!r} looks like counts, but is fitted as normal. To fit counts, name it with "
            "--events, and give --trials or --exposure."
        )


def _observations(rows: Rows, options: Namespace) -> Analysis:
    """Single observations in groups: counts if they are 0 or 1, and else the normal model."""
    if rows.label is None:
        raise TableError("single observations need a column of groups; name it with --label")
    y, by = (rows.table.header[i] for i in (rows.roles["outcome"], rows.label))
    rows = formulas.with_columns(rows, [by])
    frame = pd.DataFrame({y: rows.values["outcome"], by: formulas.variable(rows, by, True)})
    notes = reader.described(rows, "observation")
    if frame[y].isin((0, 1)).all():
        counts = frame.groupby(by, sort=False)[y].agg(events="sum", trials="size").astype(int)
        data = reader.GroupData(counts, notes, (), None, {})
        priors = _priors(options, {"mu": ["mu"], "s": ["s"]})
        notes += (f"events: each group's count of 1 (or yes, or true) in {y!r}",)
        return Analysis(data.fit(**priors), notes, rows.alerts, given=frozenset(priors))
    rows.alerts.extend(_far_from_normal(rows))
    post, _, given = _multilevel(
        f"{formulas.quoted(y)} ~ 1 + (1 | {formulas.quoted(by)})", frame, options
    )
    return Analysis(post, notes, rows.alerts, given=given, grouped_by=by)


def _small_groups(rows: Rows, options: Namespace) -> Analysis:
    """Means, sds and sizes are all that the model of single observations uses, so fit that."""
    rows.check_values()
    mean, sd, n = rows.values["mean"], rows.values["sd"], rows.values["trials"].astype(int)
    group = np.repeat(np.arange(len(n)), n)
    steps = np.arange(len(group)) - (np.cumsum(n) - (n + 1) / 2)[group]  # evenly spaced about 0
    values = mean[group] + steps * (sd / np.sqrt(n * (n + 1) / 12))[group]
    labels = np.array([*dependence.unique_labels(rows)], object)
    frame = pd.DataFrame({"value": values, "group": labels[group]})
    post, _, given = _multilevel("value ~ 1 + (1 | group)", frame, options)
    rows.notes.append(
        f"some groups have under {SMALL_GROUP} members, so the groups share one sd, sigma, which "
        "is estimated too"
    )
    analysis = Analysis(
        post, reader.described(rows, "group"), rows.alerts, given=given, grouped_by="group"
    )
    samples = [x for x in np.split(values, np.cumsum(n)[:-1]) if np.ptp(x)]
    if len(samples) > 1 and stats.bartlett(*samples).pvalue < 0.001:
        hint = "The groups' sds differ by more than chance. To take each as known instead"
        analysis.hints.append((hint, {"measure": "mean"}))
    return analysis
