"""Given the spreads, everything else is one Gaussian. This module integrates it out.

The nested groups go first, then the crossed groups, then the coefficients.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hbkit.arrays import Array
from hbkit.engine.hyperprior import Hyperprior
from hbkit.models.multilevel.coefficients import Basis, Coefficients
from hbkit.models.multilevel.crossed import Crossing
from hbkit.models.multilevel.design import NEW, Design, Grouping
from hbkit.models.multilevel.nested import Inflation, Nest, Root

# sigma, each rho, and each tau divided by sigma, as arrays that broadcast. Known standard
# errors make sigma 1.
Spreads = Mapping[str, Array]
MAX_CROSSED = 3_000  # deviations outside the nest: their matrix is decomposed many times
_MAX_LINKS = 100_000_000  # those, times the groups that they cross
_TILE = 2**20  # elements in a temporary array


@dataclass(frozen=True)
class Combinations:
    """Linear combinations of the coefficients and of one group's deviations in each grouping."""

    x: Array  # (coefficients, members)
    groups: dict[str, tuple[Array, Array]] = field(default_factory=dict)  # codes; (terms, members)
    sigmas: float = 0.0  # the variance of further noise, in units of sigma squared
    noise: Array | float = 0.0  # and in units of the outcome

    def __len__(self) -> int:
        return int(self.x.shape[1])

    def __getitem__(self, part: slice | Array) -> "Combinations":
        groups = {name: (codes[part], z[:, part]) for name, (codes, z) in self.groups.items()}
        noise = np.broadcast_to(self.noise, len(self))[part]
        return Combinations(self.x[:, part], groups, self.sigmas, noise)


class Factor(NamedTuple):
    """Independent normals, which make a part of some combinations' uncertainty."""

    loadings: Array  # (..., normals, members)
    variances: Array  # (..., normals), in units of sigma squared
    groups: Array | None = None  # if given, only members of one group share the normals


class _Stage(NamedTuple):
    """One step of the algebra."""

    spreads: list[str]  # those that it is the first to need
    size: int  # its elements at one node
    width: int  # and those for each member that is asked about


def _split(groupings: Sequence[Grouping]) -> tuple[list[Grouping], list[Grouping]]:
    """The nest, innermost first, that leaves the fewest deviations outside it; and the rest."""
    ranked = sorted(groupings, key=lambda g: -len(g.keys))
    within = {(a.name, b.name) for a, b in combinations(ranked, 2) if a.is_constant(b.codes)}
    nests = [
        nest
        for size in range(len(ranked) + 1)
        for nest in combinations(ranked, size)
        if all((a.name, b.name) in within for a, b in pairwise(nest))
        and sum(bool(g.pair) for g in nest) == sum(bool(g.pair) for g in ranked)
    ]
    if not nests:
        raise ValueError("Only one of two crossed groupings can have correlated terms. Use ||.")
    nest = max(nests, key=lambda nest: sum(len(g.keys) * len(g.terms) for g in nest))
    rest = [g for g in ranked if all(g is not other for other in nest)]
    count = sum(len(g.keys) * len(g.terms) for g in rest)
    if rest and (count > MAX_CROSSED or count * len(nest[0].keys) > _MAX_LINKS):
        raise ValueError(
            f"{rest[0].name} and {nest[0].name} are crossed, with {count:,} and "
            f"{len(nest[0].keys):,} deviations. The limit is {MAX_CROSSED:,} for the smaller, and "
            f"{_MAX_LINKS:,} for their product. Use lme4 or PyMC."
        )
    return list(nest), rest


def root_of(grouping: Grouping, spreads: Spreads, origin: float = 0) -> Root:
    """A square root of a grouping's covariance, from spreads stated at x = origin."""
    taus = [spreads[name] for name in grouping.taus]
    root: Root = [{t: tau} for t, tau in enumerate(taus) if t not in (grouping.pair or ())]
    if grouping.pair:
        (i, j), rho = grouping.pair, spreads[grouping.rho]
        shared, own = rho * taus[j], np.sqrt((1 - rho) * (1 + rho)) * taus[j]
        root += [{i: -origin * own, j: own} if origin else {j: own}]
        root += [{i: taus[i] - origin * shared, j: shared}]
    return root


class Gaussian:
    """The data, reduced as far as they can be before the spreads are known."""

    def __init__(
        self, design: Design, priors: Mapping[str, Hyperprior], origins: Mapping[str, float]
    ) -> None:
        self.design, self.priors, self.origins = design, priors, origins
        self.basis = Basis(design, priors)
        nested, rest = _split(design.groupings)
        self.crossed = [(grouping, t) for grouping in rest for t in range(len(grouping.terms))]
        rows = np.arange(len(design.y))
        dummies = [sparse.coo_array((g.z[t], (g.codes, rows))) for g, t in self.crossed]
        columns = self.basis.columns(design)
        self.residuals = columns[-1].copy()
        weights = None if design.se is None else 1 / design.se
        self.nest = Nest(nested, weights, columns, sparse.vstack(dummies) if dummies else None)
        self.log_se = 0 if design.se is None else np.log(design.se)
        size, width = len(self.nest.within), self.nest.width
        self._stages = [
            _Stage(g.spreads, (len(g.keys) * width + size) * (size + width), 3 * (size + width))
            for g in nested
        ]
        for g, t in self.crossed:
            self._stages.append(_Stage([g.taus[t]], size * (size := size - len(g.keys)), size))
        width = size if self.basis.normal else 1
        self._stages.append(_Stage(["sigma"], width * max(len(self.basis.normal), 1), width))

    def without(self, rows: Array) -> "Gaussian":
        """The same model for the rows that are not flagged."""
        return Gaussian(self.design.take(~rows), self.priors, self.origins)

    @property
    def order(self) -> list[str]:
        """The spreads, those whose change costs most first."""
        return [name for stage in self._stages for name in stage.spreads]

    def roots(self, spreads: Spreads) -> dict[str, Root]:
        return {
            g.name: root_of(g, spreads, self.origins.get(g.name, 0)) for g in self.design.groupings
        }

    def tiled(
        self,
        work: Callable[[Spreads], Array],
        spreads: Spreads,
        members: int = 0,
        is_merged: bool = False,
    ) -> Array:
        """Apply `work` to few enough nodes at a time for its arrays to stay in the cache."""
        shape: tuple[int, ...] = ()
        stages = self._stages
        if is_merged and self.nest.merged:
            stages = [stages[0]._replace(size=self.nest.merged.cost), *stages[1:]]
        for names, size, width in stages:
            shape = np.broadcast_shapes(shape, *(spreads[name].shape for name in names))
            if prod(shape) > 1 and (cost := prod(shape) * (size + members * width)) > _TILE:
                axis = next(k for k, length in enumerate(shape) if length > 1)
                count = min(shape[axis], -(-cost // _TILE))
                tiles = [
                    {n: v.take(part, axis) if v.shape[axis] > 1 else v for n, v in spreads.items()}
                    for part in np.array_split(np.arange(shape[axis]), count)
                ]
                return np.concatenate(
                    [self.tiled(work, tile, members, is_merged) for tile in tiles], axis
                )
        return work(spreads)

    def _solve(
        self, spreads: Spreads, is_merged: bool = False
    ) -> tuple[list[Inflation], list[Crossing], Coefficients]:
        """`is_merged` says that no single group of the nest is asked about."""
        levels, gram = ((is_merged and self.nest.merged) or self.nest).solve(self.roots(spreads))
        crossings = []
        for grouping, t in self.crossed:
            crossings.append(Crossing(gram, len(grouping.keys), spreads[grouping.taus[t]]))
            gram = crossings[-1].gram
        return levels, crossings, Coefficients(self.basis, gram, spreads["sigma"])

    def log_likelihood(self, spreads: Spreads) -> Array:
        """The log density of the outcomes, given the spreads alone."""

        def work(spreads: Spreads) -> Array:
            levels, crossings, coefficients = self._solve(spreads, is_merged=True)
            log_determinant = sum(each.log_determinant for each in levels)
            log_determinant = sum((each.log_determinant for each in crossings), log_determinant)
            constant = log_determinant / 2 + np.sum(self.log_se)
            return np.asarray(coefficients.log_integral(len(self.design.y)) - constant)

        return self.tiled(work, spreads, is_merged=True)

    def factoriser(self, wanted: Combinations) -> Callable[[Spreads], tuple[Array, list[Factor]]]:
        """From spreads to the combinations' means and factors, but for new crossed groups'."""
        width, count = self.nest.width, len(wanted)
        start = [np.zeros((width, count))]
        for grouping, t in self.crossed:
            codes, z = wanted.groups.get(grouping.name, (NEW, np.zeros((t + 1, count))))
            start.append((np.arange(len(grouping.keys))[:, None] == codes) * z[t])
        first = np.concatenate([*start, self.basis.to_beta.T @ wanted.x, np.zeros((1, count))])
        paths, offset = self._paths(wanted), self.basis.start @ wanted.x

        def factorise(spreads: Spreads) -> tuple[Array, list[Factor]]:
            levels, crossings, coefficients = self._solve(spreads, is_merged=not paths)
            loading, factors = first, []
            for depth, (own, groups) in paths.items():
                loading, parts = levels[depth].absorb(loading, own, groups)
                factors.append(Factor(parts, np.ones(parts.shape[-2]), groups))
            loading = loading[..., width:, :]
            for crossing in crossings:
                loading, parts = crossing.absorb(loading)
                factors.append(Factor(parts, crossing.variances[..., 0, :]))
            mean, parts, variances = coefficients.absorb(loading)
            return mean + offset, [*factors, Factor(parts, variances)]

        return factorise

    @np.errstate(all="ignore")
    def moments(self, spreads: Spreads, wanted: Combinations) -> Array:
        """The mean and variance of each combination, given the spreads: (..., members, 2)."""
        factorise, unknown = self.factoriser(wanted), {}
        for g, t in ((g, t) for g, t in self.crossed if g.name in wanted.groups):
            codes, z = wanted.groups[g.name]
            unknown[g.taus[t]] = (codes == NEW) * z[t] ** 2

        def work(spreads: Spreads) -> Array:
            mean, factors = factorise(spreads)
            parts = [(v[..., None, :] @ each**2)[..., 0, :] for each, v, _ in factors]
            parts += [spreads[name][..., None] ** 2 * new for name, new in unknown.items()]
            variance = sum(parts, wanted.sigmas) * spreads["sigma"][..., None] ** 2 + wanted.noise
            return np.stack(np.broadcast_arrays(mean, variance), -1)

        is_merged = not any(level.grouping.name in wanted.groups for level in self.nest.levels)
        return self.tiled(work, spreads, len(wanted), is_merged=is_merged)

    def _paths(self, wanted: Combinations) -> dict[int, tuple[Array, Array]]:
        """From the first level that is involved outwards: its weights, and each member's group."""
        paths: dict[int, tuple[Array, Array]] = {}
        groups = np.full(len(wanted), NEW)
        for depth, level in enumerate(self.nest.levels):
            if paths:
                parents = level.spread(np.arange(len(level.counts)))
                groups = np.where(groups == NEW, NEW, parents[groups])
            own = np.zeros((self.nest.width, len(wanted)))
            if level.grouping.name in wanted.groups:
                codes, own[level.slots] = wanted.groups[level.grouping.name]
                given = np.where(codes == NEW, groups, level.place[codes])
                if (clash := (groups != NEW) & (groups != given)).any():
                    inner, outer = self.nest.levels[depth - 1].grouping, level.grouping
                    label = outer.labels.tolist()[codes[clash.argmax()]]
                    raise ValueError(
                        f"In the fitted data each {inner.name} lies within one {outer.name}, but "
                        f"a row puts one in another, {label!r}. For a new {inner.name}, give None."
                    )
                groups = given
            elif not paths:
                continue
            paths[depth] = own, groups
        return paths

    @np.errstate(all="ignore")
    def draw(self, spreads: Spreads, rng: np.random.Generator) -> tuple[Array, dict[str, Array]]:
        """Coefficients (draws, p), and each grouping's deviations (draws, terms, groups)."""
        groupings, size = self.design.groupings, len(self.basis.start)

        def work(spreads: Spreads) -> Array:
            (levels, crossings, coefficients), sigma = self._solve(spreads), spreads["sigma"]
            gamma = coefficients.draw(rng)
            outer = np.concatenate([gamma, -np.ones((len(gamma), 1))], axis=1)
            found: dict[str, Any] = {g.name: [] for g in groupings}
            for crossing, (grouping, _) in zip(crossings[::-1], self.crossed[::-1], strict=True):
                found[grouping.name].insert(0, crossing.draw(outer, sigma, rng))
                outer = np.concatenate([found[grouping.name][0], outer], axis=1)
            inherited = np.zeros(
                (len(gamma), self.nest.width, len(levels[-1].level.place) if levels else 0)
            )
            for step in levels[::-1]:
                own, level = step.draw(inherited, outer, sigma, rng), step.level
                found[level.grouping.name] = [own[:, slot, level.place] for slot in level.slots]
                if step is not levels[0]:
                    inherited = level.spread(inherited + own)
            beta = self.basis.start + gamma @ self.basis.to_beta.T
            return np.concatenate([beta, *(part for g in groupings for part in found[g.name])], 1)

        counts = [len(g.keys) * len(g.terms) for g in groupings]
        values = np.empty((len(spreads["sigma"]), size + sum(counts)))
        for draws, shared in self._batches(spreads):
            values[draws] = self.tiled(work, shared, sum(counts) // 20)
        beta, *parts = np.split(values, np.cumsum([size, *counts])[:-1], axis=1)
        shaped = zip(groupings, parts, strict=True)
        return beta, {g.name: part.reshape(len(beta), len(g.terms), -1) for g, part in shaped}

    def _batches(self, spreads: Spreads) -> Iterator[tuple[Array | slice, Spreads]]:
        """Draws that can share a crossed grouping's decomposition, and their spreads.

        The nest's taus are rounded by up to 1% for that. The errors cancel to first order, and
        leave the deviations' distributions right to about one part in 10,000.
        """
        names = [name for level in self.nest.levels for name in level.grouping.spreads]
        count = sum(len(g.keys) for g, _ in self.crossed)
        if count < 20 * len(names) or not count or any(n[:4] == "rho[" for n in names):
            yield slice(None), spreads
            return
        steps = np.round(50 * np.log([spreads[name] for name in names]))
        distinct, batch = np.unique(steps, axis=1, return_inverse=True)
        for k, values in enumerate(np.exp(distinct.T / 50)):
            draws = np.flatnonzero(batch == k)
            own = {name: each[draws] for name, each in spreads.items()}
            yield draws, own | dict(zip(names, values[:, None], strict=True))
