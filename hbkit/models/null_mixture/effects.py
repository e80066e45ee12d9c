"""The posteriors of effects that may be exactly 0."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, lru_cache, partial
from typing import Any, cast

import numpy as np

from hbkit.arrays import Array, blocks
from hbkit.engine.conditional import Conditional
from hbkit.engine.family import Rung
from hbkit.engine.grid import Rule, WeightedPoints
from hbkit.engine.laws import Normal
from hbkit.engine.likelihood import Points
from hbkit.engine.sheet import Sheet
from hbkit.engine.tabulation import Chances, Tabulation, Tabulator
from hbkit.posterior.groups import GroupFamily


class SpikedFamily(GroupFamily):
    """Effects that are exactly 0 with some probability, and otherwise as in the normal model."""

    is_certain = False

    def __init__(self, post: Any, rows: Array | None, if_real: Conditional) -> None:
        # A future estimate's variance, which spreads the spike into a bell.
        variances = if_real.at(Points.at(np.zeros(1), np.zeros(1))).moments()[1]
        self.noise = float(variances.max(initial=0))
        super().__init__(
            post._grid, if_real, None if self.noise else Tabulator(post._grid, post.model)
        )
        self.post, self.is_new = post, rows is None
        self.studies = np.zeros(1, int) if rows is None else rows
        self.real = partial(post._real, is_new=self.is_new)
        self._if_real = lru_cache(24)(self._tilted)  # a search asks for the same ones repeatedly

    @cached_property
    @np.errstate(all="ignore")
    def _rows_if_real(self) -> tuple[Array, Points]:
        """For each row and member: P(that row, and real), and mu's mean and variance given so."""
        parts = []
        for sheet in self.grid.sheets:
            points, origin = sheet.points, sheet.rows.centre[:, None]
            mass = sheet.mass * np.exp(sheet.log_total - self.grid.log_evidence)
            offset = np.where(mass > 0, points.centre - origin, 0)
            powers = np.stack([mass, mass * offset, mass * (offset**2 + points.centre_var)], axis=1)
            total, first, second = (powers @ self.real(sheet))[..., self.studies].swapaxes(0, 1)
            mean, square = np.nan_to_num([first / total, second / total])
            spread = np.broadcast_to(points.spread[:, :1], total.shape)
            parts.append([total, origin + mean, (square - mean**2).clip(0), spread])
        total, mean, variance, spread = np.concatenate(parts, axis=1)
        return total, Points(mean, 1 - mean, variance, spread)

    @cached_property
    def prob_null(self) -> Array:
        return np.asarray(1 - self._rows_if_real[0].sum(axis=0)).clip(0, 1)

    @cached_property
    @np.errstate(all="ignore")
    def moments(self) -> tuple[Array, Array]:
        mass, points = self._rows_if_real
        means, variances = np.where(mass > 0, self.conditional.at(points).moments(), 0)
        mean = (mass * means).sum(axis=0)
        if_real = (mass * (variances + (means - mean) ** 2)).sum(axis=0)
        return mean, if_real + self.prob_null * (mean**2 + self.noise)

    def rules(self, member: Array) -> Iterator[Rung]:
        if not self.grid.is_draft:  # without a table, any value needs chances on finer grids
            yield from self._table_rungs(member, self._worth_a_table * self._asked(member))
        for level, rule in enumerate(self.grid.ladder(), -1):
            if self.grid.sheets[0].inner:
                tilted = partial(self._if_real, 0 if self.grid.is_draft else level)
                yield Rung(partial(self._one_by_one, cache(tilted)))
            else:
                yield Rung(partial(self._together, rule))

    def _described(self, members: Array) -> tuple[Conditional, tuple[Array, Array], Chances]:
        studies = self.studies[members]
        return *super()._described(members)[:2], lambda at, rows: self.real(at)[rows].take(
            studies, 2
        )

    # Two ways to the part of the CDF and density that real effects give, and their probability.

    def _together(self, rule: Rule, x: Array, member: Array, with_cdf: bool) -> Array:
        """With mu fixed, a plain sum over the rows."""
        totals = np.zeros((3, len(x)))
        for part in rule:
            real = self.real(cast(Sheet, part.sheet))[part.row, 0].T * part.weights
            for block in blocks(len(x), len(part.weights)):
                laws = self.conditional[member[block], None].at(part.points)
                cdf, pdf = laws.curves(x[block, None], with_cdf)
                weights = real[self.studies[member[block]]]
                totals[:, block] += [(weights * each).sum(axis=1) for each in (cdf, pdf, 1)]
        return totals

    def _one_by_one(
        self, rules: Callable[[int], Rule], x: Array, member: Array, with_cdf: bool
    ) -> Array:
        """Each study reweights the grid by its chance of being real."""
        totals = np.empty((3, len(x)))
        for each in np.unique(member):
            mine, parts = member == each, rules(each)
            totals[:2, mine] = super().evaluate(parts, x[mine], member[mine], with_cdf)
            totals[2, mine] = sum(part.share for part in parts)
        return totals

    def _tilted(self, level: int, member: int) -> Rule:
        sheets = [(part.share, part.sheet) for part in self.grid.level(level) if part.sheet]
        tilted = [sheet.tilted(self.real(sheet)[..., self.studies[member]]) for _, sheet in sheets]
        return [
            WeightedPoints.of(new, share * np.exp(new.log_total - old.log_total))
            for new, (share, old) in zip(tilted, sheets, strict=True)
        ]

    def evaluate(self, rule: Any, x: Array, member: Array, with_cdf: bool) -> tuple[Array, Array]:
        if isinstance(rule, Tabulation):
            cdf, pdf = super().evaluate(rule, x, member, with_cdf)
            real = np.broadcast_to(rule.totals, len(self.studies))[member]
        else:
            cdf, pdf, real = rule(x, member, with_cdf)
        if_null = (
            Normal(np.zeros(1), np.full(1, self.noise)).curves(x, True)
            if self.noise
            else (x >= 0, 0)
        )
        return cdf + (1 - real) * if_null[0], pdf + (1 - real) * if_null[1]

    def invert(self, rule: Tabulation, q: Array, member: Array) -> Array:
        real = np.broadcast_to(rule.totals, len(self.studies))[member]
        below = rule.curves(np.zeros(len(q)), member)[0]
        return rule.quantiles(np.where(q < below, q, np.maximum(q - (1 - real), below)), member)

    def pdf(self, x: Array, member: Array) -> Array:
        return np.where((x == 0) & (not self.noise), np.inf, super().pdf(x, member))

    def ppf(self, q: Array, member: Array) -> Array:
        if self.noise:
            return super().ppf(q, member)
        # Most quantiles are exactly 0. The size of the spike shows that, bar the close calls.
        jump, top = self.prob_null[member], q.copy()
        close = (q > jump) | (q < 1 - jump)
        unsure, place = np.unique(member[close], return_inverse=True)
        top[close] = self.cdf(np.zeros(len(unsure)), unsure)[place]
        off_spike = (q > top + 1e-9) | (q < top - jump - 1e-9) | (q == 0) | (q == 1)
        quantiles = np.zeros(len(q))
        quantiles[off_spike] = super().ppf(q[off_spike], member[off_spike])
        return quantiles

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        points = self.grid.draw(size, rng)
        chance = self.post._likelihood.memberships(points, self.is_new)[:, self.studies[0]]
        is_real = rng.random(size) < chance
        if_null = np.sqrt(self.noise) * rng.standard_normal(size)
        return np.where(is_real, self.conditional[:1].at(points).draw((size,), rng), if_null)
