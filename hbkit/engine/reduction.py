"""Small rules that do the work of a lattice, for answers that are smoother than its density.

Along each axis, the answer is replaced by a polynomial through a few Gauss nodes. The lattice then
gives the weight of each point of their product.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline, make_interp_spline
from scipy.special import expit, logit

from hbkit.arrays import Array, mean_and_variance
from hbkit.engine.lattice import Function, Lattice, Rule
from hbkit.engine.modes import Change, across
from hbkit.engine.sketch import Polynomials

_ORDERS = (2, 3, 4, 5, 6, 7, 9, 11, 14)  # those that are put on trial
_WIDEST = 1.3  # the sd of a smooth coordinate, beyond which Gauss rules converge too slowly to test


class Nodes(NamedTuple):
    """Coordinates on one axis, and how the mass at each of the lattice's is shared among them."""

    w: Array
    shares: Array | None = None  # None for the lattice's own

    def gather(self, weights: Array, axis: int) -> Array:
        if self.shares is None:
            return weights
        before, after = weights.shape[:axis], weights.shape[axis + 1 :]
        gathered = self.shares @ weights.reshape(prod(before), weights.shape[axis], -1)
        return np.asarray(gathered.reshape(*before, -1, *after))


class _Gauss:
    """Gauss rules for one axis's marginal, in some function of its coordinate."""

    @np.errstate(all="ignore")
    def __init__(self, w: Array, mass: Array, change: Change) -> None:
        count = max(1, min(_ORDERS[-1], int(np.count_nonzero(mass > 1e-9)) * 2 // 3))
        self.polynomials, self.to_w = Polynomials(change[0](w), mass, count), change[1]
        is_sound = np.abs(self.polynomials.values**2 @ mass - 1) < 1e-9
        self.highest = count if is_sound.all() else int(is_sound.argmin()) - 1

    def nodes(self, order: int) -> Nodes:
        points, shares = self.polynomials.gauss(order)
        return Nodes(self.to_w(points), shares)


def _squashed(middle: float) -> list[Change]:
    """Bounded variables, for answers that level off in the tails: quickly, or slowly."""
    return [
        (lambda w: np.arctan(np.exp(w - middle)), lambda v: middle + np.log(np.tan(v))),
        (lambda w: expit((w - middle) / 2), lambda v: middle + 2 * logit(v)),
    ]


def _cardinal(w: Array) -> BSpline:
    """For each node, the spline that is 1 there and 0 at the others."""
    return make_interp_spline(w, np.eye(len(w)), min(5, len(w) - 1))


class Reduction:
    """Makes the small rules of one lattice."""

    def __init__(self, whole: Rule, smooth: Sequence[Change]) -> None:
        """`smooth` has, for each axis, a variable in which answers are nearly polynomials."""
        self.whole = whole
        shadows = (np.abs(whole.weights.sum(across(whole.weights, k))) for k in range(len(smooth)))
        self._shadows = [each / each.sum() for each in shadows]
        self._smooth = [*map(_Gauss, whole.nodes, self._shadows, smooth)]

    @classmethod
    def of(cls, lattice: Lattice) -> "Reduction":
        return cls(lattice.rule, [each.smooth for each in lattice.dimensions])

    def is_compact(self, axis: int, error: float) -> bool:
        """Whether two Gauss rules that agree on this axis can be believed."""
        each = self._smooth[axis].polynomials
        is_sound = self._smooth[axis].highest == len(each.values) - 1
        return bool(is_sound and each.jacobi[1, 0] < _WIDEST and each.remote < 10 * error)

    def rule(self, chosen: Sequence[Nodes]) -> Rule:
        weights = self.whole.weights
        for k, nodes in enumerate(chosen):
            weights = nodes.gather(weights, k)
        return Rule([nodes.w for nodes in chosen], weights)

    def gauss(self, order: int, whole: Collection[int] = ()) -> Rule:
        """`order` nodes along each axis that is not to stay `whole`."""
        pairs = enumerate(zip(self.whole.nodes, self._smooth, strict=True))
        return self.rule(
            [Nodes(w) if k in whole or order > g.highest else g.nodes(order) for k, (w, g) in pairs]
        )

    @cached_property
    def lines(self) -> list[Rule]:
        """For each axis, a rule that keeps it whole and has few nodes on the others."""
        return [self.gauss(3, [k]) for k in range(len(self._smooth))]

    @cached_property
    @np.errstate(all="ignore")
    def candidates(self) -> list[tuple[list[Nodes], Array]]:
        """For each axis, sets of nodes, and the matrix that interpolates to them all."""
        found = []
        for k, (w, mass) in enumerate(zip(self.whole.nodes, self._shadows, strict=True)):
            kinds = [self._smooth[k], *(_Gauss(w, mass, each) for each in _squashed(w @ mass))]
            sets = [each.nodes(n) for each in kinds for n in _ORDERS if n <= each.highest]
            sets = [*(each for each in sets if np.isfinite(each.w).all()), Nodes(w)]
            found.append((sets, _cardinal(w)(np.concatenate([each.w for each in sets]))))
        return found


class Trial:
    """How well each axis's candidates average some functions, which are known along its line."""

    @np.errstate(all="ignore")
    def __init__(
        self, reduction: Reduction, inner: Function, outer: Callable[[Array], Array] = np.asarray
    ) -> None:
        """The functions are `outer` of `inner`, which is smooth and adds a last axis for them."""
        self.reduction, self.errors, self.shadows = reduction, list[Array](), list[Array]()
        for k, (nodes, weights) in enumerate(reduction.lines):
            (sets, interpolation), values = reduction.candidates[k], inner(np.ix_(*nodes))
            values = np.broadcast_to(values, (*weights.shape, values.shape[-1]))
            weights = np.moveaxis(weights, k, 0).reshape(len(nodes[k]), -1)
            values = outer(np.tensordot(interpolation, values, (1, k)))
            shared = np.concatenate([each.gather(weights, 0) for each in sets])
            terms = (shared[:, None] @ values.reshape(*shared.shape, -1))[:, 0]
            means = np.add.reduceat(terms, np.cumsum([0, *(len(each.w) for each in sets[:-1])]))
            self.errors.append(np.abs(means - means[-1]))
            self.shadows.append(terms[-len(weights) :])
        self.means = means[-1]
        self._sizes = [0] * len(self.errors)

    def next_rule(self, allowed: Array | float) -> Rule:
        """The smallest rule that is finer than the last on every axis, and errs no more on any."""
        chosen = []
        for k, (sets, _) in enumerate(self.reduction.candidates):
            excess = (self.errors[k] / allowed).max(axis=1)
            good = [
                (len(each.w), excess[i], i)
                for i, each in enumerate(sets)
                if excess[i] <= 1 and len(each.w) > self._sizes[k]
            ]
            chosen.append(sets[min(good)[2] if good else -1])
        self._sizes = [len(each.w) for each in chosen]
        return self.reduction.rule(chosen)


def moved(rule: Rule, coordinates: Mapping[int, Array], floor: float) -> Rule:
    """The same distribution on a product of nodes, some of whose axes are new `coordinates`.

    A spline shares each mass above `floor` among the new nodes around it.
    """
    shape = np.broadcast_shapes(*(each.shape for each in coordinates.values()))
    involved = [k for k, length in enumerate(shape) if length > 1]
    first = range(len(involved))
    masses = np.moveaxis(rule.weights, involved, first)
    rest, masses = masses.shape[len(involved) :], masses.reshape(prod(shape), -1)
    totals = masses.sum(axis=1)
    kept = np.flatnonzero(totals > floor / len(totals))
    nodes, splines = list(rule.nodes), {}
    places, parts = np.zeros((len(kept), 1), np.int32), np.ones((len(kept), 1))
    for k, index in enumerate(np.unravel_index(kept, shape)):
        if k in coordinates:
            w = np.broadcast_to(coordinates[k], shape).ravel()[kept]
            nodes[k] = _covering(w, totals[kept])
            splines[k] = _cardinal(nodes[k])
            basis = BSpline.design_matrix(w, splines[k].t, splines[k].k, extrapolate=True)
            own = basis.indices.reshape(len(w), 1, -1)
            places = (places[..., None] * len(nodes[k]) + own).reshape(len(w), -1)
            parts = (parts[..., None] * basis.data.reshape(own.shape)).reshape(len(w), -1)
        elif k in involved:
            places = places * len(nodes[k]) + index[:, None].astype(np.int32)
    sizes, starts = [len(nodes[k]) for k in involved], np.arange(len(kept) + 1) * parts.shape[1]
    sharing = sparse.csc_array((parts.ravel(), places.ravel(), starts), (prod(sizes), len(kept)))
    weights = np.moveaxis((sharing @ masses[kept]).reshape(*sizes, *rest), first, involved)
    for k, spline in splines.items():
        weights = Nodes(nodes[k], spline.c.T).gather(weights, k)
    return Rule(nodes, weights / weights.sum())


def _covering(w: Array, masses: Array) -> Array:
    """Nodes from the least of these coordinates to the greatest, closest where their mass is."""
    centre, variance = mean_and_variance(w, masses / masses.sum())
    scale = 3 * min(variance**0.5, 0.6)
    low, high = np.arcsinh((np.array([w.min(), w.max()]) - centre) / scale)
    return np.asarray(centre + scale * np.sinh(np.linspace(low, high, 6 + int(6 * (high - low)))))
