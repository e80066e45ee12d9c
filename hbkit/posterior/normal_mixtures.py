"""Quantities that are normal at each node of a grid, and so mixtures of normals."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from hbkit.arrays import Array, blocks
from hbkit.engine.domain import REAL
from hbkit.engine.family import Family, Rung

_ROOT_TWO_PI = np.sqrt(2 * np.pi)


class Components:
    """One rule: the nodes' weights, and each member's normals, worked out when first needed."""

    def __init__(
        self,
        weights: Array,
        compute: Callable[[Array], tuple[Array, Array]],
        count: int,
        leeway: float,
        is_exact: bool,
    ) -> None:
        """`compute` gives the means and sds of some of `count` members, as (members, nodes).

        `leeway` is a `Rung`'s; infinite for a rule that has the last word on the CDF. An exact
        rule is one that is known to give the moments.
        """
        self.weights, self.leeway, self.is_exact = weights, leeway, is_exact
        self._compute, self._place = compute, np.full(count, -1)
        self.means = self.sds = np.zeros((0, len(weights)))

    def reweighted(self, weights: Array) -> "Components":
        """A coarser rule, on those of the nodes to which it gives weight."""
        used = np.flatnonzero(weights)

        def compute(member: Array) -> tuple[Array, Array]:
            rows = self.rows(member)[:, None]
            return self.means[rows, used], self.sds[rows, used]

        return Components(weights[used], compute, len(self._place), 1, False)

    def rows(self, member: Array) -> Array:
        """Where these members are in `means` and `sds`."""
        if (is_missing := self._place[member] < 0).any():
            is_few = len(self._place) * len(self.weights) < 200_000
            new = np.flatnonzero(self._place < 0) if is_few else np.unique(member[is_missing])
            means, sds = self._compute(new)
            self._place[new] = len(self.means) + np.arange(len(new))
            self.means = np.concatenate([self.means, means])
            self.sds = np.concatenate([self.sds, sds])
        return np.asarray(self._place[member])

    @cached_property
    def bulk(self) -> tuple[Array, Array]:
        """A rough centre and sd for each member. The sd is 0 if it has only one possible value."""
        rows = self.rows(np.arange(len(self._place)))
        weights = np.where(self.weights > 1e-4 * self.weights.max(), self.weights, 0)
        centre = self.means[rows] @ weights / weights.sum()
        variance = ((self.means[rows] - centre[:, None]) ** 2 + self.sds[rows] ** 2) @ weights
        return centre, np.sqrt(variance * self.sds[rows].any(axis=1))

    @np.errstate(all="ignore")
    def extremes(self) -> Array:
        """A few members, among them those whose normals differ most from node to node."""
        (centre, sd), rows = self.bulk, self.rows(np.arange(len(self._place)))
        shifts = np.abs(self.means[rows] - centre[:, None]) @ self.weights
        traits = np.nan_to_num([shifts / sd, self.sds[rows] @ self.weights / sd, centre / sd, sd])
        return np.union1d(traits.argmin(axis=1), traits.argmax(axis=1))


class Probes:
    """What a rule must average well to suit some members: moments, and points of their CDFs."""

    _Z = np.array([-9, -5, -3, -1.6, -0.6, -0.15, 0.15, 0.6, 1.6, 3, 5, 9])

    def __init__(self, centre: Array, sd: Array) -> None:
        self.centre, self.sd = centre[:, None], np.where(sd > 0, sd, 1)[:, None]

    def __call__(self, moments: Array) -> Array:
        """Their values, from means and variances (..., members, 2)."""
        mean, variance = (moments[..., :1] - self.centre) / self.sd, moments[..., 1:] / self.sd**2
        cdf = ndtr((self._Z - mean) / np.sqrt(variance))
        values = np.nan_to_num(np.concatenate([mean, mean**2 + variance, cdf], axis=-1), posinf=0)
        return values.reshape(*values.shape[:-2], -1)

    def allowed(self, means: Array, share: float, floor: float) -> Array:
        """The error in each mean that is a `share` of a tail's probability, plus a `floor`."""
        means = means.reshape(len(self.sd), -1)
        moments = np.maximum(means[:, [1, 1]], 1) * share / 5
        tails = np.abs(np.minimum(means[:, 2:], 1 - means[:, 2:]))
        return np.concatenate([moments, share * tails + floor], axis=1).ravel()


class NormalMixtures(Family):
    """Several such quantities. `ladder` yields ever better rules, each when it is first needed."""

    axis = REAL

    def __init__(self, ladder: Iterator[Components], count: int, tolerance: float) -> None:
        self._ladder, self._rules = ladder, list[Components]()
        self._everyone, self._tolerance = np.arange(count), tolerance

    def _components(self) -> Iterator[Components]:
        done = 0
        while done < len(self._rules) or (rule := next(self._ladder, None)):
            if done == len(self._rules):
                self._rules.append(rule)  # type: ignore[arg-type]
            yield self._rules[done]
            done += 1

    def rules(self, member: Array) -> Iterator[Rung]:
        for rule in self._components():
            yield Rung(rule, leeway=min(rule.leeway, 1e15))
            if rule.leeway == np.inf:
                break
        while True:  # nothing finer is to be had
            yield Rung(rule)

    @np.errstate(all="ignore")
    def _converged(self, answer: Callable[[Array, Array, Array, Array], Array]) -> Array:
        """Each member's answer and its scale, from the first rule that is exact or confirms it.

        `answer` takes the members, their means, their sds and the weights.
        """
        values, pending = np.full((2, len(self._everyone)), np.nan), self._everyone
        for rule in self._components():
            rows = rule.rows(pending)
            new = answer(pending, rule.means[rows], rule.sds[rows], rule.weights)
            is_done = (np.abs(new - values[:, pending]) <= self._tolerance * new[1]).all(axis=0)
            values[:, pending], pending = new, pending[~is_done]
            if rule.is_exact or not len(pending):
                break
        return values

    @cached_property
    def moments(self) -> Array:
        """The members' means, and their sds."""

        def answer(member: Array, means: Array, sds: Array, weights: Array) -> Array:
            offsets = means - (origin := means[:, weights.argmax()])[:, None]
            shift = offsets @ weights
            return np.array([origin + shift, np.sqrt((offsets**2 + sds**2) @ weights - shift**2)])

        return self._converged(answer)

    def logpdf(self, x: Array) -> Array:
        """Each member's log density at its own x, however far out that is."""

        def answer(member: Array, means: Array, sds: Array, weights: Array) -> Array:
            terms = -(((x[member, None] - means) / sds) ** 2) / 2 - np.log(sds)
            top = terms.max(axis=1)
            total = np.exp(np.maximum(terms - top[:, None], -600)) @ weights
            return np.array([top + np.log(total / _ROOT_TWO_PI), np.full(len(top), 3.0)])

        return np.asarray(self._converged(answer)[0])

    @property
    def _bulk(self) -> tuple[Array, Array]:
        return next(self._components()).bulk

    @property
    def is_certain(self) -> Array:
        """Which members have only one possible value."""
        return np.asarray(self._bulk[1] == 0)

    def bulk(self, member: Array) -> tuple[Array, Array]:
        return self._bulk[0][member], self._bulk[1][member]

    def draw(self, member: int, size: int, rng: np.random.Generator) -> Array:
        rule = next(rule for rule in self._components() if rule.is_exact)
        row, nodes = (
            rule.rows(np.array([member])),
            rng.choice(len(rule.weights), size, p=rule.weights),
        )
        return np.asarray(rng.normal(rule.means[row, nodes], rule.sds[row, nodes]))

    def evaluate(
        self, rule: Components, x: Array, member: Array, with_cdf: bool
    ) -> tuple[Array, Array]:
        (cdf, pdf), rows = np.empty((2, len(x))), rule.rows(member)
        for block in blocks(len(x), len(rule.weights)):
            sds = rule.sds[rows[block]] + 1e-300
            z = (x[block, None] - rule.means[rows[block]]) / sds
            if with_cdf:
                cdf[block] = ndtr(z) @ rule.weights
            pdf[block] = (np.exp(np.maximum(z * z * -0.5, -600)) / sds) @ rule.weights
        return cdf, pdf / _ROOT_TWO_PI
