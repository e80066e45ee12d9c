"""Many densities along one axis, as polynomials on panels that they share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from hbkit.arrays import Array, blocks
from hbkit.engine.domain import Domain

_ORDER = 16
_NODES = chebyshev.chebpts1(_ORDER)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _ORDER - 1)).T  # from values at the nodes
_TO_INTEGRAL = chebyshev.chebint(_TO_SERIES, lbnd=-1, axis=1)
_WEIGHTS = _TO_INTEGRAL.sum(axis=1)
_MARKS = np.linspace(-1, 1, 65)  # between which a search begins
_AT_MARKS = chebyshev.chebvander(_MARKS, _ORDER).T
_FIRST_EDGES = np.array([1.5, 3, 4.5, 6.5, 10, 16, 24, 36])  # in t, on each side
_MAX_ADDED = 80  # panels, by halving those that do not fit
_MISFIT = 2e-6, 3e-10  # of the tail's mass, and outright. A CDF is 30 times closer than that


@dataclass(frozen=True)
class Ruler:
    """The coordinate t of w = centre + scale sinh(t), in which any tail takes few panels."""

    axis: Domain
    centre: float
    scale: float

    def t(self, w: Array) -> Array:
        return np.asarray(np.arcsinh((w - self.centre) / self.scale))

    def w(self, t: Array) -> Array:
        return self.centre + self.scale * np.sinh(t)

    def edges(self, ends: Array, cuts: Array, middles: Array, sds: Array) -> Array | None:
        """Panels from end to end that no bump can hide in; None if that takes too many."""
        low, high = self.t(ends)
        edges = np.unique(np.r_[low, high, 0, _FIRST_EDGES, -_FIRST_EDGES, self.t(cuts)])
        edges = edges[(edges >= low) & (edges <= high)]
        marks = self.t(middles + 2 * sds * np.array([[-1], [0], [1]]))
        while len(edges) < np.clip(100_000 / len(middles), 65, 400):  # beyond, sums are quicker
            panel = np.clip(np.searchsorted(edges, marks) - 1, 0, len(edges) - 2)
            coarse = np.unique(panel[np.diff(self.w(edges))[panel] > 6 * sds])
            if not coarse.size:
                return edges
            edges = np.insert(edges, coarse + 1, (edges[coarse] + edges[coarse + 1]) / 2)
        return None


@dataclass(frozen=True)
class Panels:
    """`values` is (densities, panels, nodes), in mass per half of a panel."""

    ruler: Ruler
    edges: Array
    values: Array

    @classmethod
    def fitted(
        cls, ruler: Ruler, edges: Array, density: Callable[[Array], Array], matters: Array
    ) -> tuple["Panels", "Panels"]:
        """Halve panels until each fits the densities that matter, or there are too many.

        `density(w)` gives two terms of them, as (2, densities, w). The results are their sum and
        their difference.
        """

        def sampled(low: Array, high: Array) -> Array:
            half = (high - low)[:, None] / 2
            t = low[:, None] + half * (_NODES + 1)
            terms = density(ruler.w(t).ravel()).reshape(2, -1, *t.shape)
            return np.asarray(terms * (half * ruler.scale * np.cosh(t)))

        terms, most = sampled(edges[:-1], edges[1:]), 1.5 * len(edges) + _MAX_ADDED
        for _ in range(16):
            misfits = cls(ruler, edges, terms[0, matters] + terms[1, matters]).misfits
            bad = np.flatnonzero((misfits > 1).any(axis=0))
            if not 0 < len(bad) <= most - len(edges):
                break
            middles = (edges[bad] + edges[bad + 1]) / 2
            halves = sampled(np.r_[edges[bad], middles], np.r_[middles, edges[bad + 1]])
            terms[:, :, bad] = halves[:, :, : len(bad)]
            terms = np.insert(terms, bad + 1, halves[:, :, len(bad) :], axis=2)
            edges = np.insert(edges, bad + 1, middles)
        return cls(ruler, edges, terms[0] + terms[1]), cls(ruler, edges, terms[0] - terms[1])

    @cached_property
    def masses(self) -> Array:
        return self.values @ _WEIGHTS

    @cached_property
    def _errors(self) -> Array:
        """How far a polynomial may be from its density: the size of its last two terms."""
        return np.asarray(np.abs(self.values @ _TO_SERIES[:, -2:]).sum(axis=-1))

    @property
    def misfits(self) -> Array:
        """Each panel's error, in units of what is allowed."""
        up_to, masses = self.masses.cumsum(axis=1), np.abs(self.masses)
        tail = np.minimum(up_to - masses, up_to[:, -1:] - up_to).clip(0) + 0.03 * masses
        return np.asarray(self._errors / (_MISFIT[0] * tail + _MISFIT[1]))

    @cached_property
    def _series(self) -> tuple[Array, Array]:
        """The Chebyshev series of the mass up to a point, and of the density."""
        integral = self.values @ _TO_INTEGRAL
        integral[..., 0] += self.masses.cumsum(axis=1) - self.masses
        return integral, self.values @ _TO_SERIES

    def curves(self, x: Array, member: Array) -> tuple[Array, Array, Array]:
        """Each member's mass up to its own x, its density there, and that density's error."""
        ruler, edges = self.ruler, self.edges
        t = ruler.t(w := ruler.axis.coordinate(x))
        inside = np.clip(t, edges[0], edges[-1])
        panel = np.minimum(np.searchsorted(edges, inside, "right"), len(edges) - 1) - 1
        half = np.diff(edges)[panel] / 2
        u, curves = (inside - edges[panel]) / half - 1, np.empty((2, len(x)))
        for block in blocks(len(x), _ORDER):
            basis = chebyshev.chebvander(u[block], _ORDER)
            for curve, series in zip(curves, self._series, strict=True):
                terms = series[member[block], panel[block]]
                curve[block] = np.einsum("ij,ij->i", terms, basis[:, : terms.shape[1]])
        rate = np.exp(-ruler.axis.log_slope(w)) / (half * ruler.scale * np.cosh(t))
        error = np.where(np.abs(t - inside) < 0.1, self._errors[member, panel] * rate, np.inf)
        return curves[0], np.where(error < np.inf, curves[1].clip(0) * rate, 0), error

    def inverse(self, mass: Array, member: Array) -> Array:
        """The w up to which each member has its own mass, by Newton's method within a panel."""
        t, (integrals, densities) = np.empty(len(mass)), self._series
        up_to = self.masses.cumsum(axis=1)[:, :-1]
        for block in blocks(len(mass), _ORDER):
            target, each = mass[block], member[block]
            panel = (up_to[each] < target[:, None]).sum(axis=1)
            integral, density = integrals[each, panel], densities[each, panel]
            integral[:, 0] -= target
            misses = integral @ _AT_MARKS
            mark, index = (
                np.clip((misses < 0).sum(axis=1), 1, len(_MARKS) - 1),
                np.arange(len(each)),
            )
            low, high = _MARKS[mark - 1], _MARKS[mark]
            short, over = misses[index, mark - 1], misses[index, mark]
            u = low + (high - low) * np.nan_to_num(short / (short - over)).clip(0, 1)
            for _ in range(3):
                basis = chebyshev.chebvander(u, _ORDER)
                miss = np.einsum("ij,ij->i", integral, basis)
                slope = np.einsum("ij,ij->i", density, basis[:, :-1])
                u = np.clip(u - miss / np.maximum(slope, 1e-300), low, high)
            t[block] = self.edges[panel] + np.diff(self.edges)[panel] * (u + 1) / 2
        return np.where(mass > 0, self.ruler.w(t), -np.inf)
