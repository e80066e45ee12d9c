"""Integrating out the deviations of nested groups, from the innermost level to the outermost.

A group's data say no more about its s varying coefficients than s rows do, whatever their number.
Integrating out its deviation only rescales those rows. They then count as data of the group
above. Everything that is orthogonal to them goes straight into one matrix of sums of squares.

A row is an array (..., columns, groups). Its leading axes are those of the grid. Its columns are
the s varying terms, then the outer columns: crossed groups, X and y. Units are those of sigma.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add, mul
from typing import Any

import numpy as np
from scipy import sparse

from hbkit.arrays import Array
from hbkit.models.multilevel.design import NEW, Grouping

Root = list[dict[int, Array]]  # vectors v, by term, for which the covariance is the sum of v v'
Rows = list[Array]
_MAX_PRODUCTS = 5_000_000


def _sum(terms: Iterable[Any]) -> Any:
    """`sum`, without the copy that adding the first term to 0 would make."""
    return reduce(add, terms)


@dataclass(frozen=True)
class Level:
    """A grouping, numbered so that the members of each group lie side by side."""

    grouping: Grouping
    slots: list[int]  # the column of each of its terms
    place: Array  # each group's number here
    counts: Array  # how many rows, or groups of the level below, each one has
    copies: Array  # how many groups each one stands for

    def total(self, values: Array) -> Array:
        """The sum over each group's members."""
        if len(self.counts) == values.shape[-1]:
            return values
        return np.asarray(np.add.reduceat(values, self.counts.cumsum() - self.counts, axis=-1))

    def spread(self, values: Array) -> Array:
        """Each group's value, for each of its members."""
        return values.repeat(self.counts, axis=-1)

    def gather(self, rows: Rows, width: int) -> tuple[Rows, Rows, list[Rows]]:
        """Gram-Schmidt within each group: its own rows, what is left over, and the directions."""
        heads, directions = [], []
        floors = 1e-24 * self.total(_sum(row[..., :width, :] ** 2 for row in rows))
        for k in range(width):
            products = self.total(_sum(row[..., k : k + 1, :] * row for row in rows))
            size = products[..., k : k + 1, :]
            inverse = np.where(size > floors[..., k : k + 1, :], size**-0.5, 0)
            heads.append(products * inverse)
            directions.append([row[..., k : k + 1, :] * self.spread(inverse) for row in rows])
            along = self.spread(heads[-1])
            rows = [row - unit * along for row, unit in zip(rows, directions[-1], strict=True)]
        return heads, [row[..., width:, :] for row in rows], directions


class Inflation:
    """One level, given the covariance Lambda of its deviations.

    With R the varying columns of a group's rows, those rows have covariance I + R Lambda R',
    which is factored as L D L' by rank-one updates, so that a huge tau loses no digits.
    """

    def __init__(self, level: Level, rows: Rows, root: Root) -> None:
        self.level, self.given, width = level, rows, len(rows)
        self.root = [{level.slots[t]: v[..., None] for t, v in each.items()} for each in root]
        self.diagonal: list[Any] = [1.0] * width
        self.lower: dict[tuple[int, int], Any] = {}
        for vector in self.root:
            update = [_sum(row[..., k, :] * value for k, value in vector.items()) for row in rows]
            weight: Any = None
            for i in range(width):
                before, pull = self.diagonal[i], weight * update[i] if i else update[i]
                self.diagonal[i] = before + pull * update[i]
                if i + 1 < width:
                    gain, kept = pull / self.diagonal[i], before / self.diagonal[i]
                    weight = weight * kept if i else kept
                    for k in range(i + 1, width):
                        if (k, i) in self.lower:
                            update[k] = update[k] - update[i] * self.lower[k, i]
                        self.lower[k, i] = self.lower.get((k, i), 0) + gain * update[k]

    @cached_property
    def scales(self) -> list[Array]:
        return [1 / np.sqrt(d) for d in self.diagonal]

    @property
    def log_determinant(self) -> Any:
        return np.log(reduce(mul, self.diagonal)) @ self.level.copies

    def decorrelate(self, rows: Rows) -> Rows:
        """Rows whose noise, deviations included, is independent, with the variances `diagonal`."""
        rows = list(rows)
        for (k, i), factor in self.lower.items():
            rows[k] = rows[k] - factor[..., None, :] * rows[i]
        return rows

    def whiten(self, rows: Rows) -> Rows:
        """The same, scaled to unit variance."""
        pairs = zip(self.decorrelate(rows), self.scales, strict=True)
        return [row * scale[..., None, :] for row, scale in pairs]

    def _times_covariance(self, vector: Array) -> Array:
        """Lambda times a vector (..., terms, members)."""
        parts: list[Any] = [0.0] * len(self.given)
        for each in self.root:
            length = _sum(vector[..., k, :] * value for k, value in each.items())
            for k, value in each.items():
                parts[k] = parts[k] + length * value
        return np.stack(np.broadcast_arrays(*parts), axis=-2)

    def absorb(self, loading: Array, own: Array, groups: Array) -> tuple[Array, Array]:
        """Replace a deviation by its mean given all that lies outside it.

        `loading` weighs the columns' coefficients, and `own` this level's deviation alone.
        Returns the loading that remains, and those on the standard normals that this level adds.
        """
        width, is_known = len(self.given), groups != NEW
        rows = [row[..., groups] * is_known for row in self.whiten(self.given)]
        weights = loading[..., :width, :] + own
        pull = self._times_covariance(weights)
        gains = [(pull * row[..., :width, :]).sum(axis=-2) for row in rows]
        change = _sum(g[..., None, :] * row for g, row in zip(gains, rows, strict=True))
        # The variance as a sum of squares: what is left of the deviation, and what noise adds.
        left = weights - change[..., :width, :]
        noise = [g * scale[..., groups] for g, scale in zip(gains, self.scales, strict=True)]
        for (k, i), factor in reversed(self.lower.items()):
            noise[i] = noise[i] - factor[..., groups] * noise[k]
        lengths = (_sum(left[..., k, :] * v for k, v in each.items()) for each in self.root)
        parts: list[Any] = [*lengths, *noise]
        return loading - change, np.stack(np.broadcast_arrays(*parts), axis=-2)

    def draw(self, inherited: Array, outer: Array, sigma: Array, rng: np.random.Generator) -> Array:
        """Deviations (draws, terms, groups): a draw from the prior, corrected by the data."""
        size, width, count = inherited.shape
        prior = np.zeros(inherited.shape)
        for vector in self.root:
            normal = sigma[:, None] * rng.standard_normal((size, count))
            for k, value in vector.items():
                prior[:, k] += value * normal
        misses = [
            (row[..., :width, :] * (inherited + prior)).sum(axis=-2, keepdims=True)
            + outer[:, None] @ row[..., width:, :]
            + sigma[:, None, None] * rng.standard_normal((size, 1, count))
            for row in self.given
        ]
        varying = self.whiten([row[..., :width, :] for row in self.given])
        pull = _sum(z * miss for z, miss in zip(varying, self.whiten(misses), strict=True))
        return np.asarray(prior - self._times_covariance(pull))


def _squares(rows: Rows, depth: int = 0) -> Array:
    return _sum(row @ row.swapaxes(-1, -2) for row in rows)


class Merged:
    """A single level, in which groups with the same varying columns count as one.

    Their outer columns' products are summed beforehand, which leaves one matrix product a node.
    """

    def __init__(self, nest: "Nest") -> None:
        rows, width = np.array(nest.heads), nest.width
        keys = rows[:, :width].reshape(width**2, -1)
        order = np.lexsort(keys)
        starts = np.flatnonzero(np.append(True, np.diff(keys[:, order]).any(axis=0)))
        self.level = replace(nest.levels[0], copies=np.diff(starts, append=len(order)))
        self.rows, self.within = list(rows[:, :width, order[starts]]), nest.within
        outer = rows[:, width:, order]
        products = outer[:, None, :, None] * outer[None, :, None, :]
        products = np.add.reduceat(products, starts, axis=-1)
        self.products = np.moveaxis(products, -1, 2).reshape(-1, self.within.size)
        self.cost = 3 * len(self.products) + self.within.size

    def solve(self, roots: Mapping[str, Root]) -> tuple[list[Inflation], Array]:
        """As `Nest.solve`."""
        step = Inflation(self.level, self.rows, roots[self.level.grouping.name])
        mixes = step.decorrelate(list(np.eye(len(self.rows))[:, :, None]))
        weights = _sum(
            row[..., :, None, :] * row[..., None, :, :] / variance[..., None, None, :]
            for row, variance in zip(mixes, step.diagonal, strict=True)
        )
        gram = weights.reshape(-1, len(self.products)) @ self.products
        return [step], gram.reshape(*weights.shape[:-3], *self.within.shape) + self.within


class Nest:
    """Groupings of which each lies within the next, with the data reduced to the innermost."""

    @np.errstate(all="ignore")
    def __init__(
        self, groupings: Sequence[Grouping], weights: Array | None, outer: Array, crossed: Any
    ) -> None:
        """`outer` is (columns, rows); `crossed` is a sparse matrix of further ones, or None."""
        varying = {t: z for g in groupings for t, z in zip(g.terms, g.z, strict=True)}
        self.width, self.levels = len(varying), list[Level]()
        above = np.zeros(len(outer[0]), int)  # each row's group at the level above
        for depth, grouping in reversed(list(enumerate(groupings))):
            place = np.argsort(np.argsort(above[grouping.member], kind="stable"))
            above = place[grouping.codes]
            counts = np.bincount(above[groupings[depth - 1].member] if depth else above)
            self.levels.insert(
                0,
                Level(
                    grouping,
                    [*map(list(varying).index, grouping.terms)],
                    place,
                    counts,
                    np.ones(len(place)),
                ),
            )
        self.order = np.argsort(above, kind="stable")
        data = np.concatenate([[*varying.values()], outer] if varying else [outer])
        data = (data if weights is None else data * weights).take(self.order, axis=1)
        self.heads, self.residuals, directions = list[Array](), [data], list[Rows]()
        if self.levels:
            self.heads, self.residuals, directions = self.levels[0].gather([data], self.width)
        self.within = _squares(self.residuals)
        self.sizes = np.einsum("ij,ij->i", data, data)[self.width :]  # of the outer columns
        if crossed is not None:
            self._add(crossed if weights is None else crossed * weights, directions)

    def _add(self, crossed: Any, directions: list[Rows]) -> None:
        """Put sparse columns ahead of the other outer ones."""
        crossed, counts = sparse.csr_array(crossed)[:, self.order], self.levels[0].counts
        rows, ends = np.arange(counts.sum()), np.append(0, counts.cumsum())
        own = (crossed @ crossed.T).toarray()
        self.sizes = np.append(own.diagonal(), self.sizes)
        for k, (unit,) in enumerate(directions):
            head = (crossed @ sparse.csc_array((unit[0], rows, ends))).toarray()
            self.heads[k] = np.insert(self.heads[k], [self.width], head, axis=0)
            own -= head @ head.T
        mixed = crossed @ self.residuals[0].T
        self.within = np.block([[own, mixed], [mixed.T, self.within]])

    def solve(
        self,
        roots: Mapping[str, Root],
        squares: Callable[[Rows, int], Array] = _squares,
        within: Array | None = None,
    ) -> tuple[list[Inflation], Array]:
        """Each level, and the outer columns' sums of squares with every level integrated out."""
        steps, rows, gram = [], self.heads, self.within if within is None else within
        for depth, level in enumerate(self.levels, 1):
            steps.append(step := Inflation(level, rows, roots[level.grouping.name]))
            if depth < len(self.levels):
                rows, left, _ = self.levels[depth].gather(step.whiten(rows), self.width)
            else:
                left = step.whiten([row[..., self.width :, :] for row in rows])
            gram = gram + squares(left, depth)
        return steps, gram

    @cached_property
    def merged(self) -> Merged | None:
        """A quicker way to `solve`, if there is one level and its products fit in memory."""
        size = self.within.size * self.width**2 * len(self.levels[0].place) if self.levels else 0
        return Merged(self) if len(self.levels) == 1 and size < _MAX_PRODUCTS else None

    def to_outermost(self, values: Array, depth: int) -> Array:
        """Sum values of the rows (depth 0), or of a level's groups, within the outermost groups."""
        for level in self.levels[depth:]:
            values = level.total(values)
        return values

    def separate_squares(self, places: Array, rows: Rows, depth: int) -> Array:
        """Sums of squares for some of the outermost groups: (..., groups, columns, columns)."""
        rows = [np.moveaxis(row, -2, 0) for row in np.broadcast_arrays(*rows)]
        if depth == len(self.levels):
            chosen = np.array([row[..., places] for row in rows], order="C")
            squares = np.einsum("ri...,rj...->ij...", chosen, chosen)
        else:  # a column at a time, since the members may be millions
            parts = (_sum(row[k] * row for row in rows) for k in range(len(rows[0])))
            squares = np.array([self.to_outermost(part, depth)[..., places] for part in parts])
        return np.moveaxis(squares, (0, 1), (-2, -1))
