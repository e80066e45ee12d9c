"""The posterior of one spread, or of a function of several, as a `Distribution`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from operator import itemgetter

import numpy as np
from scipy.optimize.elementwise import find_root

from hbkit.arrays import Array, mean_and_variance
from hbkit.engine.domain import POSITIVE, UNIT, Domain
from hbkit.engine.lattice import Function, Lattice
from hbkit.engine.lines import GridError
from hbkit.engine.projection import Curve, project
from hbkit.models.multilevel.charts import Chart, at_zero
from hbkit.models.multilevel.design import Grouping
from hbkit.models.multilevel.solution import Solution
from hbkit.models.multilevel.spreads import CORRELATION, highest_moment, slope_of
from hbkit.posterior.base import existing_moments
from hbkit.posterior.distribution import Distribution

Coordinate = Callable[[Chart, Sequence[Array]], Array]  # of a quantity, at nodes of the grid


def spread_marginal(solution: Solution, name: str, as_stated: bool = False) -> Distribution:
    """One spread. `as_stated` gives it where its prior applies, if that is not at zero."""
    prior, gaussian = solution.priors[name], solution.gaussian
    order = solution.orders.get(name, np.inf)
    if prior.fixed is not None:
        return Distribution._at(name, prior.fixed)
    for g in () if as_stated else gaussian.design.groupings:
        if g.name in gaussian.origins and (j := slope_of(g)) and name in (g.rho, g.taus[j - 1]):

            def moved(chart: Chart, nodes: Sequence[Array], g: Grouping = g) -> Array:
                spreads = chart.spreads(nodes)
                return at_zero(g, spreads, gaussian.origins[g.name])[name]

            if name == g.rho:
                return _derived(solution, name, CORRELATION, moved)
            order = min(order, solution.orders.get(g.taus[j], np.inf))
            return _derived(solution, name, POSITIVE, moved, order)
    axis = solution.free.index(name) if solution.pieces[0].chart.is_direct(name) else None
    return _derived(
        solution,
        name,
        prior.axis,
        lambda c, w: c.coordinates(w)[name],
        order,
        itemgetter(name),
        axis,
    )


def _deepened(solution: Solution, name: str, rho: Function, lattice: Lattice) -> Lattice:
    """A lattice for the moments of a rho that is nearly -1 or 1.

    Far from the data it is so, unless the slope's tau is so small that the intercept's outweighs it
    even there. That may be very unlikely, and yet hold most of the variance.
    """
    (g,) = (g for g in solution.gaussian.design.groupings if g.pair and g.rho == name)
    slope, middle = g.taus[max(g.pair or ())], [line.centre for line in lattice.lines]
    # The part of the intercept's deviation that goes with the slope's, over its own part.
    lever = np.sinh(np.abs(CORRELATION.coordinate(rho(middle))).clip(0, 40) / 2).item()
    drops = [np.log1p(lever) * (each == slope) for each in solution.free]
    return lattice.for_variance(rho, drops)


def variance_share(solution: Solution, grouping: Grouping) -> Distribution:
    """One tau squared, over the sum of them all and of the noise's variance."""
    design, name = solution.gaussian.design, f"share of variance between {grouping.name}"
    (own,), noise = grouping.taus, 1.0
    others = [g.taus[0] for g in design.groupings if g is not grouping]
    if design.se is not None:
        leverage = (np.linalg.qr((design.x / design.se).T)[0] ** 2).sum(axis=1)
        noise = (len(design.y) - len(design.x)) / np.sum((1 - leverage) / design.se**2)

    @np.errstate(all="ignore")
    def support(pieces: Mapping[str, Domain]) -> Domain:
        ends = {"sigma": np.ones(2)} | {
            n: np.array([pieces[n].low, pieces[n].high] if n in pieces else [prior.fixed] * 2)
            for n, prior in solution.priors.items()
        }
        rest = noise * ends["sigma"] ** 2 + sum(ends[n] ** 2 for n in others)
        return Domain(*np.where(ends[own] == 0, 0, 1 / (1 + rest[::-1] / ends[own] ** 2)))

    def coordinate(chart: Chart, nodes: Sequence[Array]) -> Array:
        spreads, domain = chart.spreads(nodes), support(chart.pieces)
        odds = spreads[own] ** 2 / (noise + sum(spreads[n] ** 2 for n in others))
        return np.log(odds) if domain == UNIT else domain.coordinate(odds / (1 + odds))

    whole = support({n: solution.priors[n].axis for n in solution.free})
    if whole.low == whole.high:
        return Distribution._at(name, whole.low)
    return _derived(solution, name, whole, coordinate, np.inf, support)


def _derived(
    solution: Solution,
    name: str,
    support: Domain,
    coordinate: Coordinate,
    order: float = np.inf,
    support_on: Callable[[Mapping[str, Domain]], Domain] | None = None,
    axis: int | None = None,
) -> Distribution:
    """A smooth function of the spreads, which may be the lattice's own `axis`.

    `support_on` gives its range on each piece of the grid.
    """

    def domain_of(chart: Chart) -> Domain:
        return support_on(chart.pieces) if support_on else support

    def value(chart: Chart, nodes: Sequence[Array]) -> Array:
        return np.nan_to_num(domain_of(chart).value(coordinate(chart, nodes)))

    def curve(chart: Chart, lattice: Lattice) -> Curve:
        if axis is not None:
            return Curve(lattice.lines[axis], lattice.shadow(axis))
        return project(lattice, partial(coordinate, chart), name, domain_of(chart))

    @cache
    def curves() -> list[tuple[float, Curve]]:
        return [(share, curve(chart, lattice)) for chart, lattice, share in solution.pieces]

    def weighted(lattices: Iterable[Lattice]) -> tuple[Array, Array]:
        values, masses = [], []
        for piece, lattice in zip(solution.pieces, lattices, strict=True):
            x = value(piece.chart, np.ix_(*lattice.nodes))
            values.append(x.ravel())
            masses.append(piece.share * lattice.summed_like(x).ravel())
        return np.concatenate(values), np.concatenate(masses)

    def points() -> tuple[Array, Array]:
        plain = weighted(p.lattice for p in solution.pieces) if axis is None else _points(curves())
        if not name.startswith("rho["):
            return plain
        mean, variance = mean_and_variance(*plain)
        if variance < 1e-2 and abs(mean) > 0.5:
            with suppress(GridError):
                return weighted(
                    _deepened(solution, name, partial(value, chart), lattice)
                    for chart, lattice, _ in solution.pieces
                )
        # rho can turn over between two nodes. Its curve has closer ones, but noise in its tails.
        return _points(curves()) if variance > 1e-3 else plain

    return _distribution(name, support, curves, points, order)


def _points(curves: list[tuple[float, Curve]]) -> tuple[Array, Array]:
    values = [curve.domain.value(curve.line.w[0]) for _, curve in curves]
    return np.concatenate(values), np.concatenate([share * c.masses for share, c in curves])


def _distribution(
    name: str,
    support: Domain,
    curves: Callable[[], list[tuple[float, Curve]]],
    points: Callable[[], tuple[Array, Array]],
    order: float,
) -> Distribution:
    def cdf(x: Array) -> Array:
        return np.clip(sum(share * curve.cdf(x) for share, curve in curves()), 0, 1)

    def pdf(x: Array) -> Array:
        parts = [
            share * curve.pdf(x) * ((x < curve.domain.high) | (x == support.high))
            for share, curve in curves()
        ]
        return np.asarray(sum(parts))

    def ppf(q: Array) -> Array:
        each = np.array([curve.ppf(q) for _, curve in curves()])
        if len(each) == 1:
            return np.asarray(each[0].clip(support.low, support.high))
        low, high = each.min(axis=0), each.max(axis=0)
        with np.errstate(all="ignore"):
            root = find_root(lambda x, q: cdf(x) - q, (low, high), args=(q,))
        return np.where(root.success & (q > 0) & (q < 1), root.x, np.where(q < 0.5, low, high))

    @cache
    @np.errstate(all="ignore")
    def moments() -> tuple[float, float]:
        return existing_moments(*mean_and_variance(*points()), highest_moment(order), support)

    return Distribution(name, pdf, cdf, ppf, moments, lambda n, rng: ppf(rng.random(n)), order)
