"""Groups' posteriors: each is its conjugate conditional, averaged over the hyperparameters."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from hbkit.arrays import Array, blocks
from hbkit.engine.conditional import Conditional
from hbkit.engine.family import Family, Rung
from hbkit.engine.grid import Grid, WeightedPoints
from hbkit.engine.likelihood import Points
from hbkit.engine.lines import Lines
from hbkit.engine.steps import Steps
from hbkit.engine.tabulation import Chances, Tabulation, Tabulator

_FEW_TERMS = 300_000  # groups times nodes, up to which the whole grid is quick enough
_FEW_PROXIES = 150  # for so many, moments from every node are quicker than a search for a rule
_MAX_OWN_TABLES = 15  # more groups than that are missed only where sums are quick
_WORTH_SHARING = 70  # so many quantiles, found one by one, take as long as any table of them all
_CROWDED = 8  # with so many quantiles to find for each group, a table beats even the Gauss rules


class GroupFamily(Family):
    """The posteriors of several groups."""

    def __init__(
        self, grid: Grid, conditional: Conditional, tabulator: Tabulator | None = None
    ) -> None:
        self.grid, self.conditional, self.axis = grid, conditional, conditional.axis
        self._tabulator = tabulator if grid.sheets[0].inner else None
        self._tables: dict[int | None, Tabulation | None] = {}  # each group's own, and everyone's

    @cached_property
    @np.errstate(all="ignore")
    def moments(self) -> tuple[Array, Array]:
        """Each group's mean and variance, by the laws of total expectation and variance."""
        grid, count = self.grid, len(self.conditional)
        if linear := self.conditional.linear:
            return self._averaged(grid.rows.points, grid.rows.weights, linear.moments)
        if count * len(grid.nodes.weights) <= _FEW_TERMS or count < 30:
            return self._exact()
        if self._tabulator and grid.is_large:  # its long tails would escape the smaller rules
            data, blend = self._tabulator.model.proxies(self.conditional.data)
            if len(data) <= _FEW_PROXIES:
                mean, variance = GroupFamily(grid, replace(self.conditional, data=data))._exact()
                return blend @ mean, blend @ variance
        rough = max(next(next(grid.smooth_tiers())), key=lambda part: part.weights.sum())
        origin, variance = self._averaged(rough.points, rough.weights / rough.weights.sum())
        scale = np.sqrt(variance) + 1e-15 * np.abs(origin)

        def total(points: Points, weights: Array) -> Array:
            mean, variance = self._averaged(points, weights / weights.sum())
            z = (mean - origin) / scale
            return weights.sum() * np.array([z, variance / scale**2 + z**2])

        z, square = grid.expect_smooth(total, tolerance=(3e-7, 3e-7))
        return origin + scale * z, scale**2 * (square - z**2)

    def _exact(self) -> tuple[Array, Array]:
        return self._averaged(self.grid.nodes.points, self.grid.nodes.weights)

    def _averaged(
        self, points: Points, weights: Array, shortcut: Callable[..., Any] | None = None
    ) -> tuple[Array, Array]:
        mean, variance = np.empty((2, len(self.conditional)))
        for block in blocks(len(mean), len(weights)):
            groups = self.conditional[block, None]
            each = shortcut(groups.data, points) if shortcut else groups.at(points).moments()
            mean[block] = each[0] @ weights
            variance[block] = (each[1] + (each[0] - mean[block, None]) ** 2) @ weights
        return mean, variance

    @cached_property
    @np.errstate(all="ignore")
    def _typical(self) -> tuple[Array, Array, Array]:
        """In the heaviest row, roughly: the mean, its variance, and that given the centre."""
        rows, groups = self.grid.rows, self.conditional
        point = rows.points.take([rows.weights.argmax()])
        if not self.grid.sheets[0].inner:
            mean, variance = groups.at(point).moments()
            return mean, variance, variance
        if self.axis.is_linear and self.grid.moments[0] < 2:  # the centre's variance is no guide
            lines = cast(Lines, self.grid.sheets[0].inner)
            row = [self.grid.sheets[0].mass.sum(axis=1).argmax()]
            centre = lines.axis.value(lines.centre[row])
            scale = lines.scale[row] * np.exp(lines.axis.log_slope(lines.centre[row]))
            point = point._replace(centre=centre, centre_var=scale**2)
        known = groups.at(point._replace(centre_var=np.zeros(1))).moments()[1]
        if groups.linear:
            return *groups.linear.moments(groups.data, point), known
        domain = self.grid.centre.domain
        w, step = domain.near(point.centre, np.sqrt(point.centre_var))
        either_side = Points.at(domain.value(w + step * [-1, 1]), point.spread)
        return *self._averaged(either_side, np.full(2, 0.5)), known

    @property
    def is_smooth(self) -> Array:
        """Whether the hyperparameters move each group by less than its own conditional width."""
        return self.moments[1] < 1.5 * self._typical[2]

    @property
    def is_certain(self) -> bool:
        """Whether the priors leave nothing unknown: every group equals a fixed centre."""
        fixed = self.grid.centre.fixed is not None and self.grid.spread.fixed is not None
        return fixed and bool(np.all(self._typical[1] <= 1e-60 * self._typical[0] ** 2))

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Draws of the first group."""
        return self.conditional[:1].at(self.grid.draw(size, rng)).draw((size,), rng)

    def bulk(self, member: Array) -> tuple[Array, Array]:
        return self._typical[0][member], np.sqrt(self._typical[1][member])

    def rules(self, member: Array) -> Iterator[Rung]:
        yield from self._table_rungs(member, self._slow_values(member))
        sketches, row_sketches, ladder = self.grid.tiers(len(member))
        for rule in sketches:
            yield Rung(rule, self.is_smooth[member], leeway=0.3)
        for rules, leeway in (self.grid.rough_rules(), np.nan), (row_sketches, 0.3), (ladder, 1):
            for index, rule in enumerate(rules):
                yield Rung(rule, leeway=leeway if index else np.nan)
                if rules is ladder and index == 1 and self.grid.is_large:  # finer ones cost more
                    yield from self._table_rungs(member, self._worth_a_table * self._asked(member))

    def _table_rungs(self, member: Array, asked: Array) -> Iterator[Rung]:
        """A table of all the groups, then one for each that it misses, if enough is `asked`.

        A family of several lasts for one question, so it keeps to a table once it has one. A single
        group's answers must not depend on what was asked before.
        """
        if not (tabulator := self._tabulator):
            return
        everyone, worth = np.arange(len(self.conditional)), self._worth_a_table
        if len(everyone) > 1:
            is_worth_it = asked.sum() >= min(worth * min(len(everyone), 5), _WORTH_SHARING)
            if is_worth_it and None not in self._tables:
                self._tables[None] = tabulator.together(*self._described(everyone))
            asked[[each for each in self._tables if each is not None]] = worth
            if table := self._tables.get(None):
                yield Rung(table, table.sound[member], is_checked=True)
                asked[table.sound] = 0
        missed = everyone[asked >= worth].tolist()
        for each in missed if len(missed) <= _MAX_OWN_TABLES else []:
            if each not in self._tables:
                self._tables[each] = tabulator.alone(*self._described(everyone[[each]]))
            if not ((table := self._tables[each]) and table.sound[0]):
                return  # the others would most likely fail too
            yield Rung(table, member == each, is_checked=True)

    @property
    def _worth_a_table(self) -> int:
        """So many of one group's values, found one by one, take as long as a table."""
        return 12 + 40_000 // sum(sheet.mass.size for sheet in self.grid.sheets)

    def _asked(self, member: Array) -> Array:
        """How many values are asked of each group."""
        return np.bincount(member, minlength=len(self.conditional))

    def _slow_values(self, member: Array) -> Array:
        """The same, bar those that Gauss rules give quickly."""
        asked = self._asked(member)
        is_sketched = self.grid.is_compact and len(member) < max(_CROWDED * len(asked), 400)
        return np.where(self.is_smooth, 0, asked) if is_sketched else asked

    def _described(self, members: Array) -> tuple[Conditional, tuple[Array, Array], Chances | None]:
        """What a `Tabulator` needs to know of these groups."""
        return self.conditional[members], self.bulk(members), None

    def invert(self, rule: Tabulation, q: Array, member: Array) -> Array:
        return rule.quantiles(q, member)

    def evaluate(self, rule: Any, x: Array, member: Array, with_cdf: bool) -> tuple[Array, Array]:
        if isinstance(rule, Tabulation):
            return rule.curves(x, member, None if with_cdf else self.bulk(member)[1])
        totals = np.zeros((2, len(x)))
        for part in rule:
            for block in blocks(len(x), len(part.weights)):
                groups = self.conditional[member[block], None]
                totals[:, block] += average(part, groups, x[block, None], with_cdf)
        return totals[0], totals[1]


def average(part: WeightedPoints, groups: Conditional, x: Array, with_cdf: bool) -> Array:
    """The CDF and density of each group at its own x (a column), summed over part of a rule."""
    steps = part.sheet and Steps.find(part.sheet, groups, x)
    if not (part.sheet and steps):
        return np.array(
            [curve @ part.weights for curve in groups.at(part.points).curves(x, with_cdf)]
        )
    steps = steps.contained()  # finer grids see to the others
    is_plain = np.ones((len(x), len(part.sheet.mass)), bool)
    is_plain[steps.which, steps.row] = False
    others, node = np.nonzero(is_plain[:, part.row])
    plain = groups[others, 0].at(part.points.take(node)).curves(x[others, 0], with_cdf)
    row_weights = part.share * part.sheet.mass.sum(axis=1)[steps.row]
    return np.array(
        [
            np.bincount(steps.which, row_weights * near, len(x))
            + np.bincount(others, part.weights[node] * far, len(x))
            for near, far in zip(steps.integrate(with_cdf), plain, strict=True)
        ]
    )
