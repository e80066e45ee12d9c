"""The density of each group's outcomes given all the other rows, at known spreads."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

import numpy as np

from hbkit.arrays import Array, cholesky
from hbkit.models.multilevel.coefficients import LOG_TWO_PI, Coefficients
from hbkit.models.multilevel.design import Design, Grouping
from hbkit.models.multilevel.gaussian import Combinations, Factor, Gaussian, Spreads

_MAX_VALUES = 2_000_000  # rows times columns, at a time
_LEAST = 1e-8  # an eigenvalue of I - H below this has lost too many digits


HeldOut = Callable[[Spreads, Array], Array]  # for some codes: (..., groups); NaN if digits run out


def held_out(gaussian: Gaussian, grouping: Grouping) -> HeldOut:
    """The log densities, by the quickest of three methods."""
    if gaussian.nest.levels[-1].grouping is grouping and not gaussian.crossed:
        return _by_subtraction(gaussian)
    from_fit = _FromFit(gaussian, grouping)
    is_quick = from_fit.sizes.max() <= max(10, min(len(grouping.keys) / 5, 200))
    return from_fit if is_quick else _afresh(gaussian, grouping)


def _afresh(gaussian: Gaussian, grouping: Grouping) -> HeldOut:
    """The algebra is redone without each group."""
    without = cache(lambda code: gaussian.without(grouping.codes == code))

    def log_densities(spreads: Spreads, codes: Array) -> Array:
        whole = gaussian.log_likelihood(spreads)
        values = np.full((*whole.shape, len(codes)), np.nan)
        for i, code in enumerate(codes):
            with suppress(ValueError):  # a refit will say why
                values[..., i] = whole - without(code).log_likelihood(spreads)
        return values

    return log_densities


def _by_subtraction(gaussian: Gaussian) -> HeldOut:
    """Each outermost group of a nested model adds a term of its own to every sum."""
    nest, basis, rows = gaussian.nest, gaussian.basis, len(gaussian.design.y)
    counts = nest.to_outermost(np.ones(rows), 0)
    within = nest.separate_squares(np.arange(len(counts)), nest.residuals, 0)
    log_se = nest.to_outermost(np.broadcast_to(gaussian.log_se, rows)[nest.order], 0)

    def work(places: Array, spreads: Spreads) -> Array:
        roots, sigma = gaussian.roots(spreads), spreads["sigma"][..., None]
        levels, own = nest.solve(roots, partial(nest.separate_squares, places), within[places])
        gram = (nest.merged or nest).solve(roots)[1][..., None, :, :]
        whole = Coefficients(basis, gram, sigma)
        others = Coefficients(basis, gram - own, sigma)
        constants = log_se + sum(
            nest.to_outermost(np.log(d), depth) / 2
            for depth, level in enumerate(levels, 1)
            for d in level.diagonal
        )
        values = whole.log_integral(rows) - others.log_integral(rows - counts[places])
        is_sound = (others.pivots > 1e-4 * whole.pivots).all(axis=0)
        return np.where(is_sound, values - constants[..., places], np.nan)

    def log_densities(spreads: Spreads, codes: Array) -> Array:
        places = nest.levels[-1].place[codes]
        return gaussian.tiled(partial(work, places), spreads, len(within))

    return log_densities


class _FromFit:
    """A group's residuals r in the fit to all the rows are normal, with covariance I - H.

    H is the posterior covariance of its fitted values. Units are those of the noise.
    """

    def __init__(self, gaussian: Gaussian, grouping: Grouping) -> None:
        self.gaussian, (self.rows, self.outcomes) = gaussian, _condensed(gaussian.design)
        codes = self.rows.groups[grouping.name][0]
        self.order, self.sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
        self.starts, self.counts = self.sizes.cumsum() - self.sizes, np.bincount(grouping.codes)
        self.log_se = np.bincount(grouping.codes, gaussian.log_se + np.zeros(len(grouping.codes)))

    def __call__(self, spreads: Spreads, codes: Array) -> Array:
        order = np.argsort(self.sizes[codes], kind="stable")
        loads = self.sizes[codes[order]].cumsum() * len(self.gaussian.nest.within) // _MAX_VALUES
        parts = [self._sorted(spreads, codes[order[loads == load]]) for load in np.unique(loads)]
        return np.concatenate(parts, axis=-1)[..., np.argsort(order)]

    def _sorted(self, spreads: Spreads, codes: Array) -> Array:
        """`codes` are in order of size, so that the groups of one size make one array."""
        sizes = self.sizes[codes]
        ends = sizes.cumsum()
        rows = self.order[np.repeat(self.starts[codes] - ends + sizes, sizes) + np.arange(ends[-1])]
        factorise, outcomes = self.gaussian.factoriser(self.rows[rows]), self.outcomes[rows]
        distinct, counts = np.unique(sizes, return_counts=True)
        edges = np.append(0, np.cumsum(distinct * counts))

        def work(spreads: Spreads) -> Array:
            mean, factors = factorise(spreads)
            terms = partial(_terms, outcomes - mean, factors)
            parts = [*map(terms, map(slice, edges[:-1], edges[1:]), distinct)]
            log_determinant, squares = np.concatenate(parts, axis=-1)
            variance = spreads["sigma"][..., None] ** 2
            twice = self.counts[codes] * (LOG_TWO_PI + np.log(variance)) + squares / variance
            return np.asarray((log_determinant - twice) / 2 - self.log_se[codes])

        return self.gaussian.tiled(work, spreads, len(rows) // 2 + int(sizes @ sizes) // 24)


def _condensed(design: Design) -> tuple[Combinations, Array]:
    """Rows of unit noise that say what the data do, and their outcomes.

    Rows that share all their groups are rotated so that no more remain than there are columns.
    """
    named = dict(zip(design.coefficients, design.x, strict=True))
    named |= {term: z for g in design.groupings for term, z in zip(g.terms, g.z, strict=True)}
    table = (np.array([*named.values(), design.y]) / (1 if design.se is None else design.se)).T
    cells = np.zeros(len(table), int)
    for g in design.groupings:
        cells = np.unique(cells * len(g.keys) + g.codes, return_inverse=True)[1]
    order, counts = np.argsort(cells), np.bincount(cells)
    starts, parts, sources = counts.cumsum() - counts, [], []
    for count in np.unique(counts):
        rows = order[starts[counts == count, None] + np.arange(count)]
        part = table[rows]
        part = np.asarray(np.linalg.qr(part, mode="r")) if count > table.shape[1] else part
        parts.append(part.reshape(-1, table.shape[1]))
        sources.append(rows[:, : part.shape[1]].ravel())
    columns, source, names = np.concatenate(parts).T, np.concatenate(sources), list(named)
    groups = {
        g.name: (g.codes[source], columns[[*map(names.index, g.terms)]]) for g in design.groupings
    }
    return Combinations(columns[: len(design.x)], groups), columns[-1]


def _terms(residuals: Array, factors: list[Factor], part: slice, size: int) -> Array:
    """The log determinant of I - H, and r' (I - H)^-1 r, for groups of one size."""

    def grouped(values: Array) -> Array:
        return values[..., part].reshape(*values.shape[:-1], -1, size)

    matrix, residuals = np.eye(size), grouped(residuals)
    for loadings, variances, groups in factors:
        own = grouped(loadings).swapaxes(-2, -3)
        if size == 1:
            shared = (variances[..., None, :] @ loadings[..., part] ** 2).swapaxes(-1, -2)[
                ..., None
            ]
        else:
            shared = (own * variances[..., None, :, None]).swapaxes(-1, -2) @ own
        if groups is not None:
            shared *= grouped(groups)[:, None] == grouped(groups)[..., None]
        matrix = matrix - shared
    # The answer to a fixed, uneven right-hand side shows whether an eigenvalue is tiny.
    rows = np.empty((size, size + 2, *np.broadcast_shapes(matrix.shape[:-1], residuals.shape)[:-1]))
    view = np.moveaxis(rows, (0, 1), (-2, -1))
    view[..., :size], view[..., size], view[..., -1] = (
        matrix,
        residuals,
        np.cos(np.arange(size) ** 2),
    )
    squares, growth = np.sum(cholesky(rows)[:, size:] ** 2, axis=0)
    log_determinant = 2 * np.log(np.einsum("ii...->i...", rows[:, :size])).sum(axis=0)
    return np.array([np.where(growth < 1 / _LEAST, log_determinant, np.nan), squares])
