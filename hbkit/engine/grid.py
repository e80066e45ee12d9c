"""The posterior of the hyperparameters, and the quadrature rules that answer questions about it.

The engine knows no model. It takes a `Likelihood` and two priors. Whatever is computed from it
climbs a ladder of ever finer rules and stops when two in a row agree.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import cast

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.special import ndtr

from hbkit.arrays import Array, log_sum_exp, shares
from hbkit.engine.hyperprior import Hyperprior
from hbkit.engine.likelihood import Likelihood, Points, Tails
from hbkit.engine.lines import GridError, too_rough
from hbkit.engine.peaks import NEGLIGIBLE
from hbkit.engine.sheet import LARGE, Problem, Sheet
from hbkit.engine.sketch import RowSketcher, Sketcher, along_rows, spread_out

_SKETCH_ORDERS = (2, 4, 7, 11)  # far enough apart that each is much better than the last
_ROW_SKETCHES = ((8, 2.0), (14, 1.25), (22, 1.0))  # rows, and the factor on the step along them
_SMOOTH_ORDERS = (2, 3, 5, 7, 11)
_SMOOTH_ROWS = ((4, 2), (6, 3), (9, 4), (14, 7), (22, 12))  # rows, and Gauss nodes along each
_LEVELS = dict(enumerate([5, 2, 1, 0.7, 0.45, 0.25, 0.125, 0.0625], -2))  # times the fitted step
_STAGGERED = 100  # two staggered rules may differ by so many times the error allowed in their mean
_MOMENT_MARGIN = 0.08  # a moment this close to not existing lies beyond floating point
_SCORES = np.linspace(-6, 6, 1201)  # normal scores at which draws tabulate each row's quantiles


class _UnsettledError(Exception):
    """No two sketches agreed. The ladder has an error of its own, for when it ends."""


@dataclass(frozen=True)
class WeightedPoints:
    """One part of a rule, which is a list of parts whose weights add up to 1."""

    points: Points
    weights: Array
    sheet: Sheet | None = None
    share: float = 1.0  # of the whole posterior that the sheet holds
    row: Array | None = None  # the sheet's row for each point

    @classmethod
    def of(cls, sheet: Sheet, share: float) -> "WeightedPoints":
        """The nodes of a sheet that hold any mass to speak of."""
        mass = sheet.mass if sheet.inner else _pooled_rows_merged(sheet)
        kept = np.nonzero(mass > 1e-11 / mass.size)
        return cls(
            sheet.points.take(kept),
            share * mass[kept] / mass[kept].sum(),
            sheet,
            share,
            kept[0],
        )


Rule = list[WeightedPoints]


def _pooled_rows_merged(sheet: Sheet) -> Array:
    """Where the centre integrates out, one row serves for all whose spread is as good as none."""
    points, mass = sheet.points, sheet.mass.copy()
    if law := sheet.problem.likelihood.variance_law(1):
        pooled = np.flatnonzero(law[0] * points.spread ** law[1] < 1e-10 * points.centre_var)
        mass[pooled[-1:]], mass[pooled[:-1]] = mass[pooled].sum(), 0
    return mass


def _shares(sheets: list[Sheet]) -> Array:
    """Each sheet's share of the posterior."""
    return shares(np.array([sheet.log_total for sheet in sheets]))


@np.errstate(all="ignore")
def _fitted(problems: list[Problem]) -> list[Sheet]:
    """A sheet for each problem that holds any mass to speak of."""
    rough = np.array([problem.peaks.log_mass.max() for problem in problems])
    matters = rough >= rough.max() - 2 * NEGLIGIBLE
    return [Sheet.fitted(p) for p, keep in zip(problems, matters, strict=True) if keep]


class Grid:
    """A fitted posterior over a centre and a spread."""

    def __init__(
        self,
        likelihood: Likelihood,
        centre: Hyperprior,
        spread: Hyperprior,
        tails: Tails,
        is_draft: bool = False,
        near: "Grid | None" = None,
    ) -> None:
        """A draft gives quantiles of the centre and of groups to about three digits, and no more.

        It may start from a grid `near` it, under other priors. Then it looks for no new peaks, so
        the priors must not differ vastly wherever the data lie.
        """
        self.likelihood, self.centre, self.spread = likelihood, centre, spread
        for prior, limit in (spread, tails.spread), (centre, tails.centre):
            if limit <= 0:
                raise GridError(
                    f"The posterior is improper: with {centre.name} {centre} and {spread.name} "
                    f"{spread}, these data cannot rule out arbitrarily large values of "
                    f"{prior.name}. Give {prior.name} a proper prior, or leave it out to use the "
                    "default."
                )
        self.tails = Tails(*(limit - _MOMENT_MARGIN for limit in tails))
        self.moments = tuple(int(np.clip(limit, 0, 2)) for limit in self.tails)
        axes = product(centre.pieces, spread.pieces)
        problems = [Problem(likelihood, centre, spread, *pair, self.moments) for pair in axes]
        self.is_draft, problems = is_draft, [p.draft() if is_draft else p for p in problems]
        draft = near and near._drafted(problems)
        self.sheets = [draft] if draft else _fitted(problems)
        self.log_evidence = float(log_sum_exp(np.array([s.log_total for s in self.sheets])))
        self._levels: dict[int, Rule] = {}
        self._sketches: dict[object, Rule] = {}

    def unchecked(self) -> "Grid":
        """This grid as a draft: its quantiles, good to about five digits, skip the finer rules."""
        grid = copy(self)
        grid.is_draft = True
        return grid

    @np.errstate(all="ignore")
    def _drafted(self, problems: list[Problem]) -> Sheet | None:
        """A draft for other priors, if they are smooth over the same range as these."""
        (new, *others), old = problems, self.sheets[0].problem
        if others or (new.centre_axis, new.spread_axis) != (old.centre_axis, old.spread_axis):
            return None
        with suppress(GridError):
            return self.sheets[0].drafted(new)
        return None

    @cached_property
    @np.errstate(all="ignore")
    def rows(self) -> WeightedPoints:
        """One point for each value of the spread, with the centre's mean and variance there.

        That gives the hyperparameters' moments, but a group's only under a `Linear` shortcut.
        """
        parts = _shares(self.sheets)
        weights = np.concatenate(
            [p * s.mass.sum(1) for p, s in zip(parts, self.sheets, strict=True)]
        )
        points = Points(*map(np.concatenate, zip(*(s.rows for s in self.sheets), strict=True)))
        return WeightedPoints(points.take(weights > 0), weights[weights > 0])

    @cached_property
    def nodes(self) -> WeightedPoints:
        """Every node with any mass, however far out: enough for any mean and variance."""
        fields = zip(*(sheet.points for sheet in self.sheets), strict=True)
        points = Points(*(np.concatenate(field, axis=None) for field in fields))
        masses = (p * s.mass for p, s in zip(_shares(self.sheets), self.sheets, strict=True))
        weights = np.concatenate(list(masses), axis=None)
        held = np.concatenate([sheet.mass for sheet in self.sheets], axis=None) > 0
        return WeightedPoints(points.take(held), weights[held])

    @np.errstate(all="ignore")
    def level(self, level: int) -> Rule:
        """The trapezoid rule with the step that the mass needs at level 0, and finer ones above."""
        if level not in self._levels:
            factor = _LEVELS[level]
            sheets = [sheet.scaled(*(factor * sheet.spare)) for sheet in self.sheets]
            self._levels[level] = list(map(WeightedPoints.of, sheets, _shares(sheets)))
        return self._levels[level]

    def ladder(self, first: int = -1) -> Iterator[Rule]:
        """Ever finer trapezoid rules. Asking for more than there are is an error."""
        if self.is_draft:  # it has made its own checks, so it need only agree with itself
            yield from [self.level(0)] * 3
        yield from (self.level(level) for level in _LEVELS if level >= first)
        raise too_rough(self.sheets[0].problem.names)

    @cached_property
    def _sketcher(self) -> Sketcher | None:
        return Sketcher.of(self.sheets[0], max(_SKETCH_ORDERS)) if len(self.sheets) == 1 else None

    @property
    def is_compact(self) -> bool:
        """Whether Gauss rules of a few nodes can stand for the posterior."""
        return self._sketcher is not None

    def _gauss_rules(self, values: int) -> Iterator[Rule]:
        """Gauss rules with very few nodes, for functions that vary slowly over the posterior.

        The smallest pay only when there are many `values` to find.
        """
        for order in _SKETCH_ORDERS:
            if self._sketcher and (order > 5 or values > 30):
                if order not in self._sketches:
                    self._sketches[order] = [WeightedPoints(*self._sketcher.rule(order))]
                yield self._sketches[order]

    @cached_property
    def _row_sketcher(self) -> RowSketcher | None:
        largest = max(_ROW_SKETCHES)[0]
        return RowSketcher.of(self.sheets[0], largest) if len(self.sheets) == 1 else None

    def _row_rules(self) -> Iterator[Rule]:
        """Rules with a few rows, for a posterior whose own grid has many."""
        for size in _ROW_SKETCHES:
            if self._row_sketcher:
                if size not in self._sketches:
                    self._sketches[size] = [WeightedPoints.of(self._row_sketcher.rule(*size), 1)]
                yield self._sketches[size]

    def tiers(self, values: int = 1) -> tuple[Iterator[Rule], ...]:
        """Three ladders to try in turn, from the cheapest to the one that suits any posterior."""
        return self._gauss_rules(values), self._row_rules(), self.ladder()

    @property
    def is_large(self) -> bool:
        return sum(sheet.mass.size for sheet in self.sheets) > LARGE

    def rough_rules(self) -> Iterator[Rule]:
        """For a large grid, a rule that is good for nothing but finding where to look."""
        if self.is_large:
            yield self.level(-2)

    def smooth_tiers(self) -> Iterator[Iterator[Rule]]:
        """Cheaper ladders still, for a function that varies slowly with the centre.

        Their points leave nothing unknown of the centre, so the groups are independent at each.
        """
        sheet, *others = self.sheets
        if sketcher := self._sketcher:
            yield ([WeightedPoints(*spread_out(*sketcher.rule(n), n))] for n in _SMOOTH_ORDERS)
        if not others and (rows := RowSketcher.of(sheet, max(_SMOOTH_ROWS)[0], root=2)):
            yield (
                [WeightedPoints(*along_rows(rows.rule(n, 1), order))] for n, order in _SMOOTH_ROWS
            )
        yield (
            [
                WeightedPoints(*spread_out(part.points, part.weights, 8 * (2 + step)))
                for part in rule
            ]
            for step, rule in enumerate(self.ladder())
        )

    @cached_property
    def staggered(self) -> tuple[Rule, Rule]:
        """Two rules with twice the step: the nodes whose row and column are both even, or odd.

        Their errors are opposite, so their mean is about as good as the grid, at half the cost.
        """

        def nodes(part: WeightedPoints, odd: int) -> WeightedPoints:
            sheet = cast(Sheet, part.sheet)
            index = tuple(slice(odd, None, 2) if n > 1 else slice(None) for n in sheet.mass.shape)
            mass = sheet.mass[index] * (sheet.mass[index] > 1e-9 / sheet.mass.size)
            points = sheet.points.take(index).take(mass > 0)
            return WeightedPoints(points, part.share * mass[mass > 0] / mass.sum())

        return [nodes(part, 0) for part in self.level(0)], [
            nodes(part, 1) for part in self.level(0)
        ]

    def expect_smooth(
        self, total: Callable[[Points, Array], Array], tolerance: tuple[float, float]
    ) -> Array:
        """`expect` on the `smooth_tiers`, which tries the staggered rules before the finest."""
        *sketches, ladder = self.smooth_tiers()
        with suppress(_UnsettledError):
            return self.expect(total, sketches, tolerance)
        if self.sheets[0].inner:
            with np.errstate(all="ignore"):
                even, odd = (sum(total(p.points, p.weights) for p in r) for r in self.staggered)
            if np.all(
                np.abs(even - odd) <= _STAGGERED * (tolerance[0] * np.abs(odd) + tolerance[1])
            ):
                return np.asarray(even + odd) / 2
        return self.expect(total, [ladder], tolerance)

    @staticmethod
    @np.errstate(all="ignore")
    def expect(
        total: Callable[[Points, Array], Array],
        tiers: Iterable[Iterator[Rule]],
        tolerance: tuple[float, float] = (1e-6, 1e-9),
    ) -> Array:
        """A posterior mean, given its weighted `total` over any points.

        Two rules in a row must agree to a relative and an absolute `tolerance`.
        """
        for rules in tiers:
            previous = np.array(np.nan)
            for rule in rules:
                value = np.asarray(sum(total(part.points, part.weights) for part in rule))
                if np.all(np.abs(value - previous) <= tolerance[0] * np.abs(value) + tolerance[1]):
                    return value
                previous = value
        raise _UnsettledError

    @cached_property
    def _tables(self) -> list[tuple[Sheet, Array]]:
        """Sheets with closely spaced rows, and the centre's quantiles along each row."""
        tables = []
        for sheet in (each.scaled(*(each.spare * [0.2, 1])) for each in self.sheets):
            if sheet.inner:
                rows = np.arange(len(sheet.mass))[:, None]
                w = sheet.inner.coordinate(rows, sheet.inner.positions(ndtr(_SCORES)))
                tables.append((sheet, sheet.inner.axis.value(w)))
            else:
                tables.append(
                    (sheet, sheet.points.centre + np.sqrt(sheet.points.centre_var) * _SCORES)
                )
        return tables

    def draw(self, size: int, rng: np.random.Generator) -> Points:
        """Independent draws from the continuous posterior, not from the nodes."""
        centre, spread = np.empty(size), np.empty(size)
        chosen = rng.choice(len(self.sheets), size, p=_shares(self.sheets))
        with np.errstate(all="ignore"):
            for index, (sheet, quantiles) in enumerate(self._tables):
                mine = np.flatnonzero(chosen == index)
                row, spread[mine] = np.zeros(len(mine)), sheet.points.spread[0, 0]
                if outer := sheet.outer:
                    row = outer.positions(rng.random(len(mine)))[0]
                    spread[mine] = outer.axis.value(outer.coordinate(np.zeros(1, int), row))
                column = np.interp(rng.standard_normal(len(mine)), _SCORES, np.arange(len(_SCORES)))
                # Pick a neighbouring row: blending two would put draws between separate peaks.
                row = np.floor(row + rng.random(len(mine)))
                centre[mine] = map_coordinates(quantiles, [row, column], order=1, mode="nearest")
        if self.centre.fixed is not None:
            centre[:] = self.centre.fixed
        return Points.at(centre, spread)
