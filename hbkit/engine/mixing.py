"""The density of a law that is mixed over rows of the grid, however narrow the law is.

Along a row, the masses are smooth and the population's density at theta is a bump around it. A wide
bump is summed over the row's nodes. A narrower one is summed over nodes of its own, to which the
masses are interpolated: a lattice around theta if it is a bell, or else a finer copy of the row.
"""

from functools import cached_property, lru_cache
from typing import cast

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial.polynomial import polyvander
from scipy.ndimage import maximum_filter1d
from scipy.special import ndtr

from hbkit.arrays import Array, blocks
from hbkit.engine.bumps import Bump
from hbkit.engine.conditional import Conditional
from hbkit.engine.domain import POSITIVE, UNIT
from hbkit.engine.laws import Ordered
from hbkit.engine.likelihood import Points
from hbkit.engine.lines import Lines
from hbkit.engine.sheet import Sheet

_WIDE = 1.1  # cells. The trapezoid rule gives nine digits of a bump with this sd
_CLIFF = 0.6  # on a log or logit axis, even the broadest law ends as steeply as this sd would
_BELLS = {POSITIVE: 0.2, UNIT: 0.1}  # and there, a bump with a larger sd outruns its lattice
_NEGLIGIBLE = 1e-14  # a node's mass
_MAX_REFINEMENT = 128
_SPACING = 0.8
_LATTICE = _SPACING * np.arange(-9, 10)  # in sds
_TAPS = 24  # the nodes on each side from which a value between them is interpolated
_AROUND, _SLOTS = 14, 8  # a lattice's weights gather within so many cells, in so many slots each
_STENCIL = np.arange(-2, 4)
_LAGRANGE = np.linalg.inv(np.vander(_STENCIL, increasing=True)).T


def _taper(gap: Array) -> Array:
    return np.exp(-np.minimum(gap**2 / 46, 100))


def _window(gap: Array) -> Array:
    """A node's weight in the value so many cells away: a sinc, tapered."""
    return np.sinc(gap) * _taper(gap)


_SLOTS_TO_NODES = _window(
    np.arange(-_AROUND * _SLOTS, _AROUND * _SLOTS + 1)[:, None] / _SLOTS
    - np.arange(-_AROUND - _TAPS, _AROUND + _TAPS + 1)
)


@lru_cache(maxsize=1)
def _highest_frequency(size: int) -> Array:
    """Measures how much a row's masses alternate within the window around each node."""
    gap = np.subtract.outer(np.arange(size), np.arange(size))
    return np.asarray((1 - 2 * (gap % 2)) * _taper(gap))


def _refined(size: int, refinement: int, positions: Array) -> tuple[Array, Array, Array]:
    """A finer rule that takes over smoothly from a row's nodes, around these positions.

    Gives its own positions, the share that each node keeps, and how its weights go to the nodes.
    """
    low, high = int(positions.min()) - _AROUND, int(positions.max()) + _AROUND + 1

    def taken(x: Array) -> Array:
        return np.asarray(ndtr((np.minimum(x - low, high - x) - _AROUND / 2) / 1.15))

    slots = np.arange(max(low, 0) * refinement, min(high, size) * refinement)
    reach = refinement * (_TAPS + _AROUND)
    window = _window(np.arange(-reach, reach + 1) / refinement) / refinement
    shared = window.take(slots[:, None] + (reach - refinement * np.arange(size)), mode="clip")
    fine = slots / refinement
    return fine, 1 - taken(np.arange(size)), taken(fine)[:, None] * shared


class Mixture:
    """Some `rows` of a sheet, with several sets of `masses`: (rows, nodes, sets).

    `law` is one group's, which is no narrower along a row than the `population`'s.
    """

    def __init__(
        self, sheet: Sheet, rows: Array, masses: Array, law: Conditional, population: Conditional
    ) -> None:
        self.lines, self.rows, self.masses = cast(Lines, sheet.inner), rows, masses
        self.law, self.population, self.axis = law, population, law.axis
        self.spread = sheet.points.spread[rows, :1]
        self.nearby = maximum_filter1d(sheet.mass[rows], 7, axis=1)  # the most mass near each node
        self.centres = self.lines.w[rows]  # in the law's coordinate, like every w
        if self.lines.axis != self.axis:
            self.centres = self.axis.coordinate(sheet.points.centre[rows])
        self.laws = self._laws(sheet.points.take(rows)._replace(spread=self.spread))
        self.held = self.nearby > _NEGLIGIBLE
        held = np.where(self.held, self.centres, np.nan)
        self.low, self.high = np.fmin.reduce(held, axis=1), np.fmax.reduce(held, axis=1)

    def _laws(self, points: Points) -> Bump:
        return cast(Ordered, self.law.at(points)).bump()

    def _points(self, w: Array, spread: Array) -> Points:
        return Points(self.axis.value(w), self.axis.complement(w), np.zeros(1), spread)

    def _locate(self, w: Array, row: Array) -> tuple[Array, Array]:
        """The position along a row of the centre at w, and the cells per unit of w."""
        if self.lines.axis == self.axis:
            return self.lines.place(w, self.rows[row])
        position, rate = self.lines.locate(self.axis.value(w), self.rows[row])
        return position, rate * np.exp(self.axis.log_slope(w))

    def _bumps(self, w: Array, row: Array) -> tuple[Array, Array, Array, Array]:
        """Each bump's sd; whether it is a whole bell; and its position and width, in cells."""
        points = self._points(w, self.spread[row, 0])
        sd = cast(Ordered, self.population.at(points)).bump().sd + 0 * w
        is_bell, width = sd < _BELLS.get(self.axis, np.inf), sd
        if not self.axis.is_linear:
            width = 1 / np.hypot(1 / sd, 1 / _CLIFF)
        if (piece := self.lines.axis) != self.axis:  # cells shrink without limit near its ends
            low, high = self.axis.coordinate(np.array([piece.low, piece.high]))
            depth = np.minimum(w - low, high - w) / width
            is_whole = depth > _LATTICE[-1] + 0.1
            inward = np.where(w - low < high - w, 1, -1) * width * (2 - np.minimum(depth, 0))
            w = np.where(is_whole | is_bell & (depth < -_LATTICE[-1]), w, w + inward)
            is_bell &= is_whole | (depth < -_LATTICE[-1])
        position, rate = self._locate(w, row)
        if self.lines.span.knees:  # beyond one, cells can grow manyfold within a bump
            middle = self.lines.centre[self.rows[row]]
            inner = self._locate(np.clip(middle, w - 7 * sd, w + 7 * sd), row)[1]
            outer = self._locate(w + np.copysign(3 * sd, w - middle), row)[1]
            is_even = inner < 4 * outer
            is_bell, rate = is_bell & is_even, np.where(is_even, rate, outer)
        return sd, is_bell, position, width * rate

    def density(self, w: Array) -> Array:
        """The density of the coordinate w under each set of masses: (w, sets)."""
        (count, size), total = self.nearby.shape, np.zeros((len(w), self.masses.shape[2]))
        row = np.arange(count)
        sd, is_bell, position, cells = self._bumps(w[:, None], row)
        nearby = self.nearby[row, np.clip(np.nan_to_num(position), 0, size - 1).astype(int)]
        is_narrow = (cells < _WIDE) & (position > 0) & (position < size - 1)
        is_narrow &= nearby > _NEGLIGIBLE
        refinement = np.where(is_narrow, np.exp2(np.ceil(np.log2(_WIDE / cells))), 1)
        # A bell that is on a lattice, or reaches no mass, needs none of the row's nodes.
        reaches = (w[:, None] + 8 * sd > self.low) & (w[:, None] - 8 * sd < self.high)
        is_idle = is_bell & (is_narrow | ~reaches)
        refinement = np.where(is_idle, 0, np.minimum(refinement, _MAX_REFINEMENT)).astype(int)
        for factor in np.unique(refinement[refinement > 0]):
            self._add_nodes(total, w, refinement == factor, factor, position)
        # A bell is as good as a spike if the masses curve too little within it to matter.
        is_spike = (cells < 3e-4) | (cells < 0.01) & (cells**2 * nearby < 1e-12)
        for wanted, scores in (is_spike, np.zeros(1)), (~is_spike, _LATTICE):
            self._add_lattices(total, w, wanted & is_bell & is_narrow, sd, scores)
        return total

    def beyond(self, ends: Array) -> Array:
        """The mass below the first of two remote w, and above the second: (2, sets)."""
        tails = self.laws.tails(*ends)
        return np.tensordot(tails, self.masses)

    def _add_nodes(
        self, total: Array, w: Array, wanted: Array, refinement: int, position: Array
    ) -> None:
        """Sum the `wanted` pairs of w and row over the row's nodes, made finer near the bumps."""
        rows, size = np.flatnonzero(wanted.any(axis=0)), self.masses.shape[1]
        laws, cost = self.laws.take(rows), size
        if refinement > 1:
            fine, kept, shared = _refined(size, refinement, position[wanted])
            axis, u = self.lines.axis, self.lines.coordinate(self.rows[rows, None], fine)
            points = Points(axis.value(u), axis.complement(u), np.zeros(1), self.spread[rows])
            fine_laws, cost = self._laws(points), size + len(fine)
            near = slice(max(int(fine[0]) - _TAPS, 0), int(fine[-1]) + _TAPS)
            shared = shared[:, near]
        for block in blocks(len(rows), wanted.sum(axis=0).max() * cost // 2):
            some = np.flatnonzero(wanted[:, rows[block]].any(axis=1))
            held = np.flatnonzero(self.held[rows[block]].any(axis=0) | (refinement > 1))
            nodes = slice(held.min(initial=size - 1), held.max(initial=0) + 1)
            kernel = laws.take((block, nodes)).density(w[some, None, None])  # (w, rows, nodes)
            if refinement > 1:
                kernel *= kept
                finer = fine_laws.take(block).density(w[some, None, None])
                kernel[..., near] += np.tensordot(finer, shared, 1)
            kernel[~wanted[some[:, None], rows[block]]] = 0
            total[some] += np.tensordot(kernel, self.masses[rows[block], nodes])

    def _add_lattices(self, total: Array, w: Array, wanted: Array, sd: Array, z: Array) -> None:
        """Sum the `wanted` pairs over centres at z sds from w."""
        rows, size = np.flatnonzero(wanted.any(axis=0)), self.masses.shape[1]
        if not rows.size:
            return
        reach = _AROUND + _TAPS
        for block in blocks(len(rows), wanted.sum(axis=0).max() * max(size, 100) // 4):
            some = np.flatnonzero(wanted[:, rows[block]].any(axis=1))
            which, place = np.nonzero(wanted[some[:, None], rows[block]])
            at, row = w[some[which], None], rows[block][place, None]
            width = sd[some[which, None], row]
            position, weights = self._locate(at + width * z, row)
            if len(z) > 1:
                laws = self._laws(self._points(at + width * z, self.spread[row, 0]))
                weights *= _SPACING * width * laws.density(at)
            nearest = np.rint(position[:, len(z) // 2]).astype(int)
            kernel = np.zeros((len(some), len(rows[block]), size + 2 * reach))
            windows = sliding_window_view(kernel, 2 * reach + 1, axis=2, writeable=True)
            windows[which, place, nearest] = _shared_out(position - nearest[:, None], weights)
            total[some] += np.tensordot(kernel[..., reach:-reach], self.masses[rows[block]])

    @cached_property
    def _damping(self) -> Array:
        """The share of a ripple that a bump at each node leaves."""
        cells = self._bumps(self.centres, np.arange(len(self.rows))[:, None])[3]
        return np.where((cells < _WIDE) & self.held, np.exp(-((np.pi * cells) ** 2) / 2), 0)

    def ripple(self, rows: slice, factor: Array) -> Array:
        """How far interpolating some rows may put out each set of masses, times `factor`.

        That is their highest Fourier amplitude near a node, less what a bump there smooths out.
        """
        damping, masses = self._damping[rows], self.masses[rows]
        rough = np.flatnonzero(damping.any(axis=1))
        waves = np.abs(_highest_frequency(masses.shape[1]) @ masses[rough]) * factor[rough]
        return np.asarray((waves * damping[rough, :, None]).max(axis=1).sum(axis=0))


def _shared_out(offsets: Array, weights: Array) -> Array:
    """Move each row of weights, at these offsets from a node, to the nodes around that one."""
    count, slots = len(offsets), len(_SLOTS_TO_NODES)
    fine = np.clip((offsets + _AROUND) * _SLOTS, -_STENCIL[0], slots - 1 - _STENCIL[-1])
    left = fine.astype(int)
    parts = _LAGRANGE @ polyvander((fine - left).ravel(), len(_STENCIL) - 1).T * weights.ravel()
    place = (left + slots * np.arange(count)[:, None]).ravel() + _STENCIL[:, None]
    gathered = np.bincount(place.ravel(), parts.ravel(), count * slots).reshape(count, slots)
    used = slice(left.min() + _STENCIL[0], left.max() + _STENCIL[-1] + 1)
    return gathered[:, used] @ _SLOTS_TO_NODES[used]
