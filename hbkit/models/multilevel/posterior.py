"""What a fitted multilevel model offers."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from hbkit.arrays import Array, Seed
from hbkit.engine.hyperprior import Hyperprior
from hbkit.inputs import whole
from hbkit.models.multilevel import leave_out, simulation
from hbkit.models.multilevel.averages import Averages
from hbkit.models.multilevel.design import INTERCEPT, Grouping
from hbkit.models.multilevel.gaussian import Combinations
from hbkit.models.multilevel.marginals import spread_marginal, variance_share
from hbkit.models.multilevel.pooling import Estimates, pooled_lines
from hbkit.models.multilevel.quantities import Quantities
from hbkit.models.multilevel.records import Records, find_name
from hbkit.models.multilevel.solution import Solution
from hbkit.models.multilevel.spreads import slope_of
from hbkit.posterior.base import COLUMNS, Fit
from hbkit.posterior.distribution import Distribution, storable
from hbkit.posterior.draws import MAX_VALUES, Draws
from hbkit.posterior.intervals import shortest_interval

_COLUMNS = pd.Index(COLUMNS)


def _refitted(model: Any, data: pd.DataFrame, se: Array | None) -> "MultilevelPosterior":
    """A pickle holds the model and the data, which outlast any change in how a fit is stored."""
    return model.fit(data, se=se)


class MultilevelPosterior(Fit):
    """A fitted `Multilevel`. In its methods, `by` names a grouping, such as `"county"`."""

    def __init__(self, model: Any, solution: Solution, defaults: frozenset[str]) -> None:
        self._model, self._solution, self._defaults = model, solution, defaults
        self._design, self._averages = solution.gaussian.design, Averages(solution)

    @property
    def model(self) -> Any:
        """The model that was fitted."""
        return self._model

    @property
    def defaults(self) -> frozenset[str]:
        """The parameters whose prior is the model's default."""
        return self._defaults

    @property
    def data(self) -> pd.DataFrame:
        """The columns of the data that the model read."""
        return self._design.table.frame().copy()

    @property
    def coefficients(self) -> list[str]:
        """The names of the coefficients that all groups share."""
        return list(self._design.coefficients)

    @property
    def groupings(self) -> dict[str, pd.Index]:
        """Each grouping's labels, in the order in which the data first have them."""
        return {g.name: g.labels.copy() for g in self._design.groupings}

    def terms(self, by: str | None = None) -> list[str]:
        """The terms whose coefficients vary between these groups."""
        return list(self._grouping(by).terms)

    def _grouping(self, by: str | None) -> Grouping:
        known = {g.name: g for g in self._design.groupings}
        if by is None and len(known) != 1:
            raise ValueError(
                f"Say which grouping, with by= one of {list(known)}."
                if known
                else "This model has no groups. Add a term such as (1 | group) to its formula."
            )
        return next(iter(known.values())) if by is None else known[find_name(by, known, "grouping")]

    # One quantity at a time

    @storable
    def marginal(self, name: str) -> Distribution:
        """The posterior of a coefficient or a spread: any row of `summary`."""
        name = find_name(name, self._hyperpriors, "parameter")
        if name not in self._marginals:
            self._marginals[name] = (
                spread_marginal(self._solution, name)
                if name in self._solution.priors
                else self._coefficients.distribution(name, self.coefficients.index(name))
            )
        return self._marginals[name]

    @cached_property
    def _marginals(self) -> dict[str, Distribution]:
        return {}

    @cached_property
    def _coefficients(self) -> Quantities:
        return Quantities(self._averages, Combinations(np.eye(len(self._design.x))))

    def __reduce__(self) -> tuple[Any, ...]:
        return _refitted, (self._model, self._design.table.frame(), self._design.se)

    def _weighted(self, weights: Mapping[str, float]) -> Combinations:
        names = self._design.coefficients
        x = np.zeros((len(names), 1))
        for name, weight in weights.items():
            x[names.index(find_name(name, names, "coefficient"))] += weight
        return Combinations(x)

    @storable
    def contrast(self, weights: Mapping[str, float]) -> Distribution:
        """A weighted sum of coefficients: `{"a": 1, "b": -1}` gives a - b."""
        if not isinstance(weights, Mapping) or not all(
            isinstance(weight, Real) and np.isfinite(float(weight)) for weight in weights.values()
        ):
            raise TypeError(f"Give each coefficient's weight, as in {{'x': 1}}; not {weights!r}.")
        return self._distribution("contrast", self._weighted(weights))

    def _members(
        self, grouping: Grouping, codes: Array, term: str, with_coefficient: bool
    ) -> Combinations:
        term = find_name(term, grouping.terms, f"term that varies by {grouping.name}")
        x = [with_coefficient and each == term for each in self._design.coefficients]
        z = [each == term for each in grouping.terms]
        ones = np.ones(len(codes))
        return Combinations(np.outer(x, ones), {grouping.name: (codes, np.outer(z, ones))})

    @storable
    def deviation(self, by: str, label: Hashable, term: str = INTERCEPT) -> Distribution:
        """How far one group's intercept, or its slope for `term`, lies from the population's."""
        grouping = self._grouping(by)
        wanted = self._members(grouping, np.array([grouping.code(label)]), term, False)
        return self._distribution(f"deviation of {grouping.name} {label!r}, {term}", wanted)

    @storable
    def group(self, by: str, label: Hashable, term: str = INTERCEPT) -> Distribution:
        """One group's own intercept or slope: the shared coefficient plus its deviation."""
        grouping = self._grouping(by)
        wanted = self._members(grouping, np.array([grouping.code(label)]), term, True)
        return self._distribution(f"{grouping.name} {label!r}, {term}", wanted)

    @storable
    def variance_share(self, by: str | None = None) -> Distribution:
        """The share of the variance around the population's line that lies between these groups.

        That is the intraclass correlation. With standard errors it is I-squared, and their
        typical variance, as metafor defines it, stands in for sigma squared.
        """
        if any(g.terms != [INTERCEPT] for g in self._design.groupings):
            raise ValueError("With a varying slope, the share changes with its predictor.")
        return variance_share(self._solution, self._grouping(by))

    def _distribution(self, name: str, wanted: Combinations) -> Distribution:
        return Quantities(self._averages, wanted).distribution(name)

    # Tables

    def _table(self, wanted: Combinations, level: float) -> Array:
        batches = self._averages.batches(wanted)
        return np.concatenate([Quantities(self._averages, each).table(level) for each in batches])

    def summary(self, level: float = 0.9, kind: str = "central") -> pd.DataFrame:
        """A row for each coefficient and each spread: its mean, sd, median and interval.

        Parameters
        ----------
        level
            The probability between the `lower` and `upper` columns.
        kind
            `"central"` leaves equal probability on each side; `"shortest"` minimises the width.
        """
        rows = list(self._coefficients.table(level, kind))
        levels = np.array([1 - level, 1, 1 + level]) / 2
        for each in map(self.marginal, self._solution.priors):
            rows.append(row := np.array([each.mean(), each.std(), *each.ppf(levels)]))
            if kind == "shortest":
                row[2::2] = shortest_interval(each, level)
        return pd.DataFrame(
            np.array(rows), pd.Index(list(self._hyperpriors), object), _COLUMNS.copy()
        )

    def _groups(self, by: str | None, term: str, level: float, is_whole: bool) -> pd.DataFrame:
        grouping = self._grouping(by)
        wanted = self._members(grouping, np.arange(len(grouping.keys)), term, is_whole)
        table = pd.DataFrame(self._table(wanted, level), grouping.labels.copy(), _COLUMNS.copy())
        table.insert(0, "n", np.bincount(grouping.codes))
        return table

    def deviations(
        self, by: str | None = None, term: str = INTERCEPT, level: float = 0.9
    ) -> pd.DataFrame:
        """A row for each group: its number of rows, and a summary of its `deviation`."""
        return self._groups(by, term, level, is_whole=False)

    def groups(
        self, by: str | None = None, term: str = INTERCEPT, level: float = 0.9
    ) -> pd.DataFrame:
        """A row for each group: its number of rows, and a summary of its own intercept or slope."""
        return self._groups(by, term, level, is_whole=True)

    def _means(self, wanted: Combinations) -> Array:
        means = [self._averages.mixtures(b).moments[0] for b in self._averages.batches(wanted)]
        return np.concatenate([np.zeros(0), *means])

    def _lines(self, grouping: Grouping) -> dict[str, Estimates]:
        codes = np.arange(len(grouping.keys))
        deviations = [self._means(self._members(grouping, codes, t, False)) for t in grouping.terms]
        beta = self._coefficients.mixtures.moments[0]
        return pooled_lines(self._design, grouping, Estimates(beta, np.array(deviations)))

    def _encoded(self, rows: pd.DataFrame, grouping: Grouping) -> tuple[Array, Array]:
        """X and a grouping's Z for new rows."""
        table = self._new_rows(rows, "group", None)
        return self._design.encoder(table), grouping.encode(table)

    def pooling(self, by: str | None = None) -> pd.DataFrame:
        """Each group's own coefficients under no, partial and complete pooling.

        `"none"` is least squares within the group, with the terms that do not vary held at their
        posterior means; NaN if the group has too few rows. `"partial"` is the posterior mean.
        `"complete"` is least squares with the groups ignored.
        """
        grouping, columns = self._grouping(by), {}
        for kind, (beta, deviations) in self._lines(grouping).items():
            shared = dict(zip(self._design.coefficients, beta, strict=True))
            for term, deviation in zip(grouping.terms, deviations, strict=True):
                columns[kind, term] = shared.get(term, 0) + deviation
        return pd.DataFrame(columns, grouping.labels.copy())

    # New rows

    def _new_rows(self, rows: Any, kind: str, se: Any, needed: Sequence[str] = ()) -> Records:
        if kind not in ("observation", "group", "population"):
            raise ValueError(f"kind must be 'observation', 'group' or 'population', not {kind!r}.")
        formula = self._design.formula
        predictors = formula.fixed.columns if kind == "population" else formula.predictors
        needed = [*predictors, *needed, *[se] * isinstance(se, str)]
        return Records({} if rows is None else rows, needed, formula.grouping_columns)

    def _forecasts(self, table: Records, kind: str, se: Any, new_groups: bool) -> Combinations:
        design = self._design
        needs_se = kind == "observation" and design.se is not None
        if needs_se and se is None:
            raise ValueError(
                "A new estimate needs its standard error: give se=. For the true effect instead, "
                "give kind='group'; for the population's mean, kind='population'."
            )
        if se is not None and not needs_se:
            raise ValueError("se applies only to kind='observation', in a model fitted with se.")
        groups = {
            g.name: (g.codes_of(table, new_groups), g.encode(table))
            for g in (design.groupings if kind != "population" else [])
        }
        noise = table.standard_errors(se) ** 2 if needs_se else 0.0
        sigmas = float(kind == "observation" and not needs_se)
        return Combinations(design.encoder(table), groups, sigmas, noise)

    @storable
    def predict(
        self,
        row: Any = None,
        kind: str = "observation",
        *,
        se: Any = None,
        new_groups: bool = False,
    ) -> Distribution:
        """The posterior predictive distribution for one new row.

        Parameters
        ----------
        row
            The predictors and the groups, such as `{"floor": 0, "county": "Aitkin"}`. A group
            that is left out, or None, is a new one from the same population.
        kind
            `"population"` is the line that all groups share. `"group"` adds the group's
            deviations: its true mean. `"observation"` adds the noise of one observation too.
        se
            The new estimate's standard error, if the model was fitted with them.
        new_groups
            Whether a label that the data did not have is a new group. By default it is an error.
        """
        table = self._new_rows(row, kind, se)
        if len(table) != 1:
            raise ValueError(f"predict takes one row, not {len(table):,}; use predictions.")
        return self._distribution(f"predicted {kind}", self._forecasts(table, kind, se, new_groups))

    def predictions(
        self,
        rows: Any,
        kind: str = "observation",
        *,
        se: Any = None,
        new_groups: bool = False,
        level: float = 0.9,
    ) -> pd.DataFrame:
        """A summary of `predict` for each row of a table, with central intervals."""
        table = self._new_rows(rows, kind, se)
        values = self._table(self._forecasts(table, kind, se, new_groups), level)
        return pd.DataFrame(values, table.index.copy(), _COLUMNS.copy())

    def log_predictive(self, rows: Any, *, se: Any = None, new_groups: bool = False) -> pd.Series:
        """The log density of each new row's outcome, taken alone. Larger is better."""
        table = self._new_rows(rows, "observation", se, self._design.formula.outcome.columns)
        outcomes, scores = self._design.outcome(table)[0], []
        for batch in self._averages.batches(self._forecasts(table, "observation", se, new_groups)):
            mine, outcomes = np.split(outcomes, [len(batch)])
            scores.append(self._averages.mixtures(batch).logpdf(mine))
        return pd.Series(np.concatenate(scores), table.index.copy(), name="log_predictive")

    def leave_one_out(self, by: str | None = None) -> pd.DataFrame:
        """The log density of each group's outcomes, predicted from all the other groups.

        Larger is better. The column `log_predictive` sums to the leave-one-group-out score.
        """
        grouping = self._grouping(by)
        if len(grouping.keys) == 1:
            raise ValueError("Leaving one group out needs at least two groups.")
        scores = leave_out.log_predictive(self._averages, grouping)
        return pd.DataFrame({"log_predictive": scores}, grouping.labels.copy())

    def sample(self, size: int, rng: Seed = None) -> Draws:
        """Independent joint draws. `rng` is a seed.

        Each name of `summary` has shape (draws,). The deviations are `"u[g]"` and `"u[g, x]"`,
        with shape (draws, groups) and columns in the order of `groupings`.
        """
        count = sum(len(g.keys) * len(g.terms) for g in self._design.groupings)
        size = whole("size", size, 1, MAX_VALUES // (count + len(self._hyperpriors)))
        return Draws(simulation.sample(self._solution, size, np.random.default_rng(rng)))

    # What `Fit` asks for

    @property
    def _hyperpriors(self) -> dict[str, Hyperprior]:
        return self._solution.all_priors

    @property
    def _log_evidence(self) -> float:
        return self._solution.log_evidence

    @property
    def _observations(self) -> pd.DataFrame:
        known = {} if self._design.se is None else {"se": self._design.se}
        return pd.DataFrame({"outcome": self._design.y, **known})

    def _varied(self, prior: Hyperprior) -> Self:
        return type(self)(self._model, self._solution.under(prior), self._defaults - {prior.name})

    def _as_stated(self, name: str) -> Distribution:
        if name in self._places:
            return spread_marginal(self._solution, name, as_stated=True)
        return self.marginal(name)

    def _headlines(self) -> dict[str, Distribution]:
        names = (name for name in self._hyperpriors if not name.startswith("rho["))
        return {name + self._places.get(name, ""): self._as_stated(name) for name in names}

    def _replicate(self, draws: int, rng: np.random.Generator, kind: str) -> Array:
        return simulation.replicate(self._solution, draws, rng, kind)

    @cached_property
    def _places(self) -> dict[str, str]:
        """Where a prior applies, for those that do not apply at zero."""
        origins = self._solution.gaussian.origins
        return {
            name: f" at {g.terms[j]} = {origins[g.name]:.6g}"
            for g in self._design.groupings
            if g.name in origins and (j := slope_of(g))
            for name in (g.taus[j - 1], g.rho)
        }

    def _heading(self) -> list[str]:
        design, places = self._design, self._places
        is_flat = all(self._hyperpriors[name].family == "flat" for name in design.coefficients)
        priors = ["coefficients flat"] * is_flat + [
            f"{name}{places.get(name, '')} {'~ ' * (prior.fixed is None)}{prior}"
            for name, prior in (self._solution.priors if is_flat else self._hyperpriors).items()
        ]
        rows = "rows" if design.se is None else "estimates"
        groups = " and ".join(f"{len(g.keys):,} groups by {g.name}" for g in design.groupings)
        return [
            f"Multilevel: {self._model.formula}",
            f"Fitted to {len(design.y):,} {rows}{f' in {groups}' * bool(groups)}",
            f"Priors: {', '.join(priors)}",
            "Posterior, with central 90% intervals:",
        ]

    def _overview(self) -> pd.DataFrame:
        return self.summary()
