"""A fitted two-level model: its distributions, tables and draws."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hbkit.arrays import Array, Seed, blocks, mean_and_variance
from hbkit.engine.conditional import Conditional
from hbkit.engine.densities import centre_density, joint_density, spread_density
from hbkit.engine.domain import REAL
from hbkit.engine.grid import Grid
from hbkit.engine.hyperprior import Hyperprior
from hbkit.engine.laws import Normal
from hbkit.engine.likelihood import VAST, Points
from hbkit.engine.marginal import Marginal
from hbkit.engine.tabulation import Tabulator
from hbkit.inputs import fraction, require_interval_kind, whole
from hbkit.posterior.base import COLUMNS, Fit, describe, existing_moments
from hbkit.posterior.distribution import Distribution, storable
from hbkit.posterior.draws import MAX_VALUES, Draws
from hbkit.posterior.groups import GroupFamily
from hbkit.posterior.intervals import ends_and_medians
from hbkit.posterior.table import Table

_BATCH = 2_500  # groups that are described together, which bounds the memory


class Posterior(Fit):
    """A fitted hierarchy. `fit` returns one; nothing changes it afterwards."""

    def __init__(self, model: Any, data: Table, labels: pd.Index, **draft: Any) -> None:
        self._model, self._data, self._labels = model, data, labels
        self._priors = model.hyperpriors(data)
        centre, spread = self._priors[model.centre.name], self._priors[model.spread.name]
        tails = model.tails(data, centre, spread)
        self._grid = Grid(model.likelihood(data, self._priors), centre, spread, tails, **draft)

    @property
    def _hyperpriors(self) -> dict[str, Hyperprior]:
        return self._priors

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        return self._data.distinct()

    def _rows(self, label: Hashable | None) -> Array | None:
        return None if label is None else np.array([self._row(label)])

    def _conditional(self, rows: Array | None) -> Conditional:
        """The groups in these rows, or a new group, given the hyperparameters."""
        return self._model.conditional(None if rows is None else self._data[rows])

    def _family(self, rows: Array | None, conditional: Conditional | None = None) -> GroupFamily:
        """Their posteriors; or those of another `conditional` quantity of theirs."""
        if conditional:
            return GroupFamily(self._grid, conditional)
        return GroupFamily(self._grid, self._conditional(rows), Tabulator(self._grid, self._model))

    @property
    def model(self) -> Any:
        """The model that was fitted."""
        return self._model

    @property
    def labels(self) -> pd.Index:
        """The groups' labels, in the order given."""
        return self._labels.copy()

    @property
    def data(self) -> pd.DataFrame:
        """The data, with a row for each group."""
        return pd.DataFrame(vars(self._data), index=self.labels)

    @property
    def defaults(self) -> frozenset[str]:
        """The hyperparameters whose prior is the model's default."""
        return frozenset(name for name in self.priors if getattr(self._model, name) is None)

    @property
    def _log_evidence(self) -> float:
        return self._grid.log_evidence

    @property
    def _observations(self) -> pd.DataFrame:
        return self.data

    @property
    def _is_discrete(self) -> bool:
        return self.data.dtypes.iloc[0].kind == "i"

    def _with_priors(self, priors: dict[str, Any], rows: Any = slice(None), **draft: Any) -> Self:
        model = replace(self._model, **{**self.priors, **priors})
        return type(self)(model, self._data[rows], self._labels[rows], **draft)

    def _varied(self, prior: Hyperprior) -> Self:
        return self._with_priors({prior.name: prior.given})

    def _headlines(self) -> dict[str, Distribution]:
        names = [each.name for each in (self._model.centre, *self._model.integrated)]
        return {**{name: self.marginal(name) for name in names}, "a new group": self.new_group()}

    def _replicate(self, draws: int, rng: np.random.Generator, kind: str) -> Array:
        if kind == "prior":
            values = {name: prior.draw(draws, rng) for name, prior in self._hyperpriors.items()}
        else:
            values = self._draw_hyperparameters(draws, rng)
        theta = self._draw_groups(values, rng, as_new=kind != "posterior")
        _, *known = vars(self._data).values()
        return self._model.observation(theta, *known).rvs(theta.shape, random_state=rng)

    def _row(self, label: Hashable) -> int:
        row = self._labels.get_loc(label) if label in self._labels else None
        if not isinstance(row, int | np.integer):
            names = self._labels[:10_000].tolist()
            close = get_close_matches(str(label), [n for n in names if isinstance(n, str)])
            hint = f"Did you mean {close[0]!r}?" if close else f"The labels begin {names[:3]}."
            raise KeyError(f"No group is labelled {label!r}. {hint}")
        return int(row)

    @storable
    def marginal(self, name: str) -> Distribution:
        """The posterior of one hyperparameter, such as `"mu"`, `"tau"` or `"s"`."""
        if name not in self._hyperpriors:
            raise KeyError(
                f"No hyperparameter is called {name!r}; choose from {list(self.priors)}."
            )
        grid, prior = self._grid, self._hyperpriors[name]
        if prior.fixed is not None:
            return Distribution._at(name, prior.fixed)
        is_centre = prior is grid.centre
        place = 0 if is_centre else 1

        def moments() -> tuple[float, float]:
            at, weights = grid.rows.points, grid.rows.weights
            values, variances = (at.centre, at.centre_var) if is_centre else (at.spread, 0)
            with np.errstate(all="ignore"):
                mean, variance = mean_and_variance(values, weights, variances)
            return existing_moments(mean, variance, grid.moments[place], prior.axis)

        def draw(size: int, rng: np.random.Generator) -> Array:
            points = grid.draw(size, rng)
            return points.centre if is_centre else points.spread

        if is_centre and not grid.sheets[0].inner:
            normal = Conditional(_centre, np.zeros(1), REAL)
            return Distribution._of(name, GroupFamily(grid, normal), moments, draw, grid.tails[0])
        family = Marginal.of_centre(grid) if is_centre else Marginal.of_spread(grid)
        distribution = Distribution._of(name, family, moments, draw, grid.tails[place])
        # The density has a direct formula, which holds beyond the grid's ends too.
        density = centre_density if is_centre else spread_density
        return replace(distribution, _pdf=partial(density, grid))

    def _is_new(self, rows: Array | None) -> Array:
        """Which groups have no data, and so inherit the hyperparameters' tails."""
        if rows is None:
            return np.ones(1, bool)
        columns = vars(self._data[rows])
        return np.all([columns[name] == value for name, value in self._model.no_data.items()], 0)

    def _moments(self, family: GroupFamily, rows: Array | None) -> tuple[Array, Array]:
        mean, variance = family.moments
        if (order := self._grid.moments[2]) == 2:
            return mean, variance
        is_new, lacking = self._is_new(rows), existing_moments(mean, variance, order, family.axis)
        return np.where(is_new, lacking[0], mean), np.where(is_new, lacking[1], variance)

    def _distribution(
        self, name: str, rows: Array | None, conditional: Conditional | None = None
    ) -> Distribution:
        family = self._family(rows, conditional)

        def moments() -> tuple[float, float]:
            mean, variance = self._moments(family, rows)
            return mean[0], variance[0]

        if family.is_certain:
            return Distribution._at(name, moments()[0])
        tail = self._grid.tails.new_group if self._is_new(rows)[0] else np.inf
        return Distribution._of(name, family, moments, family.draw, tail)

    @storable
    def group(self, label: Hashable) -> Distribution:
        """The posterior of one group's own effect, probability or rate."""
        return self._distribution(f"group {label!r}", np.array([self._row(label)]))

    @storable
    def new_group(self) -> Distribution:
        """The effect, probability or rate of a group from the same population with no data yet."""
        return self._distribution("new group", None)

    def moments(self) -> pd.DataFrame:
        """Every group's posterior mean and sd. Far quicker than `summary` on large data."""
        rows, place = self._distinct
        batches = (rows[block] for block in blocks(len(rows), 1))
        mean, variance = np.hstack([self._moments(self._family(each), each) for each in batches])
        return pd.DataFrame({"mean": mean[place], "sd": np.sqrt(variance)[place]}, self.labels)

    def unpooled(self, level: float = 0.9) -> pd.DataFrame:
        """Each group's raw `estimate`, and the central interval from its own data alone.

        For counts that is the Jeffreys interval, stretched where need be to hold the estimate.
        """
        estimate = self._model.estimate(self._data)
        lower, upper = self._model.alone(self._data, 0.5).interval(fraction("level", level))
        ends = {"lower": np.minimum(lower, estimate), "upper": np.maximum(upper, estimate)}
        return pd.DataFrame({"estimate": estimate, **ends}, self.labels)

    def summary(
        self, level: float = 0.9, kind: str = "central", groups: Iterable[Hashable] | None = None
    ) -> pd.DataFrame:
        """A row for each group: its data, and its posterior mean, sd, median and interval.

        Parameters
        ----------
        level
            The probability between the `lower` and `upper` columns.
        kind
            `"central"` leaves equal probability on each side; `"shortest"` minimises the width.
        groups
            The labels to include, in order. Default: all.
        """
        level = fraction("level", level)
        require_interval_kind(kind)
        chosen = np.arange(len(self._labels))
        if groups is not None:
            chosen = np.array([self._row(label) for label in groups], int)
        distinct, place = self._data[chosen].distinct()
        rows = chosen[distinct]
        columns = vars(self._data[chosen])
        batches = np.array_split(rows, 1 + len(rows) // _BATCH)
        values = np.hstack([self._described(batch, level, kind) for batch in batches])[:, place]
        return pd.DataFrame(columns | dict(zip(COLUMNS, values, strict=True)), self.labels[chosen])

    def _described(self, rows: Array, level: float, kind: str) -> Array:
        """The `COLUMNS` of these groups."""
        family, members = self._family(rows), np.arange(len(rows))
        mean, variance = self._moments(family, rows)
        if family.is_certain:
            return np.stack([mean, np.sqrt(variance), mean, mean, mean])
        quantiles = ends_and_medians(family.ppf, family.pdf, members, level, kind)
        return np.vstack([mean, np.sqrt(variance), quantiles])

    def hyperparameters(self, level: float = 0.9) -> pd.DataFrame:
        """The mean, sd, median and central interval of each hyperparameter and of a new group."""
        marginals = {name: self.marginal(name) for name in self._hyperpriors}
        return describe({**marginals, "new group": self.new_group()}, level)

    def density(self, **values: ArrayLike) -> Array:
        """The joint posterior density of mu and the spread, such as `density(mu=M, tau=T)`.

        Arrays broadcast. Leave out a hyperparameter that the model fixes.
        """
        axes = self._grid.centre, self._grid.spread
        free = [prior.name for prior in axes if prior.fixed is None]
        if set(values) != set(free):
            raise TypeError(f"density needs values for {free}, not for {list(values)}.")
        return joint_density(self._grid, *(values.get(prior.name) for prior in axes))

    def sample(self, size: int, rng: Seed = None) -> Draws:
        """Independent joint draws of the hyperparameters and of every group. `rng` is a seed."""
        size = whole("size", size, 1, MAX_VALUES // len(self._labels))
        generator = np.random.default_rng(rng)
        values = self._draw_hyperparameters(size, generator)
        theta = self._draw_groups(values, generator, as_new=False)
        return Draws({**values, "theta": theta}, self.labels)

    def _draw_hyperparameters(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        points, spread = self._grid.draw(size, rng), self._grid.spread
        spreads = points.spread if spread.fixed is None else spread.draw(size, rng)
        return {self._grid.centre.name: points.centre, spread.name: spreads}

    def _draw_groups(
        self, values: dict[str, Array], rng: np.random.Generator, *, as_new: bool
    ) -> Array:
        """Every group's effect for each draw; with `as_new`, as if the groups had no data."""
        centre, spread = (values[p.name][:, None] for p in (self._grid.centre, self._grid.spread))
        count = len(self._labels)
        groups = self._conditional(None if as_new else np.arange(count))
        theta = np.empty((len(centre), count))
        with np.errstate(all="ignore"):
            for block in blocks(*theta.shape):
                laws = groups.at(Points.at(centre[block], np.minimum(spread[block], VAST)))
                theta[block] = laws.draw(theta[block].shape, rng)
        return theta

    def _heading(self) -> list[str]:
        priors = ", ".join(
            f"{name} {'~ ' * (prior.fixed is None)}{prior}"
            for name, prior in self._hyperpriors.items()
        )
        count = len(self._labels)
        return [
            f"{type(self._model).__name__} fitted to {count:,} group{'s' * (count != 1)}",
            f"Priors: {priors}",
            "Posterior, with central 90% intervals:",
        ]

    def _overview(self) -> pd.DataFrame:
        return self.hyperparameters()


def _centre(data: Array, at: Points) -> Normal:
    """The law of a centre that was integrated out, as if it were a group."""
    return Normal(at.centre + data, at.centre_var + data)
