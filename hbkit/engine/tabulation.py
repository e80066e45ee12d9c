"""Groups' posterior densities, tabulated along one axis, and the checks that let them be trusted.

By Bayes' rule a group's density at theta is its own likelihood there, times what the other groups
say: the population's density at theta, summed over the grid with that group's own factor divided
out. The population's density is the same for every group, so one matrix product serves them all.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from hbkit.arrays import Array, blocks
from hbkit.engine.conditional import Conditional
from hbkit.engine.grid import Grid
from hbkit.engine.likelihood import Points
from hbkit.engine.mixing import Mixture
from hbkit.engine.panels import Panels, Ruler
from hbkit.engine.proxies import Proxies
from hbkit.engine.sheet import Sheet

_MAX_RIPPLE = 2e-5  # which moves a CDF by about a hundredth of that
_ROWS_AGREE = 6e-5  # the even rows' CDF with the odd rows'. All together err by about its square
_TOTAL_AGREES = 2e-7

# Each group's share of the mass at the nodes of some rows of a sheet: (rows, nodes, groups).
Chances = Callable[[Sheet, Array], Array]


@dataclass(frozen=True)
class Tabulation:
    """The groups' distributions. Only `sound` groups can be looked up."""

    panels: Panels
    first: Array  # the mass below the first panel
    totals: Array
    sound: Array

    def curves(self, x: Array, group: Array, width: Array | None = None) -> tuple[Array, Array]:
        """Each group's mass up to its own x, and its density there.

        What the table cannot tell is NaN. Given the groups' widths, so is a density that lacks six
        digits on that scale.
        """
        group = self._own(group)
        below, density, error = self.panels.curves(x, group)
        if width is not None:
            density[~(error < 2e-6 * (density + 1 / width))] = np.nan
        is_unknown = (x < 1e-150) & (self.first[group] > 1e-10)  # too near 0 for the panels
        return np.where(is_unknown, np.nan, self.first[group] + below), density

    def quantiles(self, mass: Array, group: Array) -> Array:
        """The coordinate w below which each group has its own `mass`."""
        group = self._own(group)
        mass = np.minimum(mass, self.totals[group] - 1e-12)  # the rows left out hold the rest
        return self.panels.inverse(mass - self.first[group], group)

    def _own(self, group: Array) -> Array:
        """A table of one group is asked only about that group, whatever its number."""
        return group if len(self.sound) > 1 else 0 * group


@dataclass(frozen=True)
class Tabulator:
    """Makes tables for the groups of a model, on a grid with a centre axis."""

    grid: Grid
    model: Any

    def _sheets(self) -> Iterator[tuple[Sheet, Array, Array]]:
        """The odd and the even rows of each sheet that hold any mass, and their log masses."""
        for part in self.grid.level(0):
            sheet = cast(Sheet, part.sheet)
            log_mass = sheet.log_mass - sheet.log_total + np.log(part.share)
            held = np.flatnonzero(np.exp(log_mass).sum(axis=1) > 1e-11)
            for odd in 0, 1:
                rows = held[held % 2 == odd]
                yield sheet, rows, log_mass[rows, :, None]

    @np.errstate(all="ignore")
    def alone(
        self, group: Conditional, bulk: tuple[Array, Array], chances: Chances | None = None
    ) -> Tabulation | None:
        """The table of one group, or of a new one, from its own conditional."""
        if not (layout := self._layout(bulk)):
            return None
        mixtures, population = [], self.model.conditional(None)
        for sheet, rows, log_mass in self._sheets():
            masses = np.exp(log_mass) * (chances(sheet, rows) if chances else 1)
            mixtures.append(Mixture(sheet, rows, masses, group, population))
        totals = sum(each.masses.sum(axis=(0, 1)) for each in mixtures)
        return self._checked(layout, mixtures, np.ones_like, np.asarray(totals), np.ones(1, bool))

    @np.errstate(all="ignore")
    def together(
        self, groups: Conditional, bulk: tuple[Array, Array], chances: Chances | None = None
    ) -> Tabulation | None:
        """The table of many groups.

        Without a group that decides the centre, a row's masses may no longer be smooth, and then
        their interpolant ripples. That cancels in the total, so it is measured apart.
        """
        if not (layout := self._layout(bulk)):
            return None
        model, axis, population = self.model, groups.axis, self.model.conditional(None)
        data, blend = Proxies.none(groups.data) if chances else model.proxies(groups.data)
        mixtures, (totals, ripple) = [], np.zeros((2, len(data)))
        for sheet, rows, log_mass in self._sheets():
            nodes = sheet.points.take((rows, slice(None), None))
            nodes = nodes._replace(spread=nodes.spread[:, :1])
            divided = np.empty((*log_mass.shape[:2], len(data)))
            mixtures.append(Mixture(sheet, rows, divided, population, population))
            for block in blocks(len(rows), log_mass.shape[1] * len(data)):
                likelihood = np.exp(model.log_likelihood(data, nodes.take(block)).clip(-300, 300))
                masses = np.exp(log_mass[block]) * (chances(sheet, rows[block]) if chances else 1)
                np.divide(masses, likelihood, out=divided[block])
                totals += masses.sum(axis=(0, 1))
                ripple += mixtures[-1].ripple(block, likelihood)

        def own_factor(w: Array) -> Array:
            """With complete pooling, the likelihood of the centre is that of a group's theta."""
            pooled = np.full(1, min(model.spread.pools_at, 1e200))
            theta = Points(axis.value(w), axis.complement(w), np.zeros(1), pooled)
            return np.exp(model.log_likelihood(data, theta))

        table = self._checked(layout, mixtures, own_factor, totals, ripple < _MAX_RIPPLE)
        values = blend @ table.panels.values.reshape(len(data), -1)
        panels = replace(table.panels, values=values.reshape(-1, *table.panels.values.shape[1:]))
        sound = abs(blend) @ ~table.sound == 0
        return Tabulation(panels, blend @ table.first, blend @ table.totals, sound)

    @property
    def _remote(self) -> float:
        """The probability of a centre near the least that floats allow, where they all pile up.

        A table stops short of that pile, and takes its mass to be whatever is missing.
        """
        nodes, axis = self.grid.nodes, self.model.domain
        if axis.is_linear:
            return 0
        return float(nodes.weights @ (nodes.points.centre < axis.value(np.array(60 - axis.reach))))

    def _layout(self, bulk: tuple[Array, Array]) -> tuple[Ruler, Array] | None:
        """The first panels, unless the groups lie too far apart to share any."""
        axis, pieces = self.model.domain, self.grid.centre.pieces
        middles, sds = axis.near(*bulk)
        ruler = Ruler(axis, np.median(middles), np.hypot(np.median(sds), middles.std()))
        reach = ruler.w(np.array(36)) - ruler.centre if axis.is_linear else axis.reach
        ends = ruler.centre * axis.is_linear + np.array([8 * (self._remote > 1e-9) - reach, reach])
        # Where the prior on the centre has a bound or a corner, so has the density.
        cuts = axis.coordinate(np.array([(piece.low, piece.high) for piece in pieces]).ravel())
        edges = ruler.edges(ends, cuts, middles, sds)
        return None if edges is None else (ruler, edges)

    def _checked(
        self,
        layout: tuple[Ruler, Array],
        mixtures: list[Mixture],
        factor: Callable[[Array], Array],
        totals: Array,
        is_smooth: Array,
    ) -> Tabulation:
        """Tabulate `factor` times the sum of the mixtures, which should add up to `totals`."""

        def density(w: Array) -> Array:
            halves = [sum(each.density(w) for each in mixtures[odd::2]) for odd in (0, 1)]
            return np.swapaxes(np.array(halves) * factor(w[:, None]), 1, 2)

        panels, gaps = Panels.fitted(*layout, density, is_smooth)
        (ruler, edges), tails = layout, np.zeros((len(mixtures), 2, len(totals)))
        if not ruler.axis.is_linear:  # so far out, a tail is one exponential
            ends = ruler.w(edges[[0, -1]])
            tails = np.array([each.beyond(ends) for each in mixtures]) * factor(ends[:, None])
        beyond = tails.sum(axis=0)
        missing = totals - panels.masses.sum(axis=1) - beyond.sum(axis=0)
        sound = is_smooth & (np.abs(missing) < _TOTAL_AGREES + self._remote)
        sound &= (panels.misfits <= 1).all(axis=1)
        if self.grid.sheets[0].outer:
            gap = (
                gaps.masses[:, ::-1].cumsum(axis=1) + (tails[::2] - tails[1::2]).sum(0)[1, :, None]
            )
            sound &= np.abs(gap).max(axis=1) < _ROWS_AGREE
        first = beyond[0] + missing * (self._remote > _TOTAL_AGREES)
        scale = totals / (first + panels.masses.sum(axis=1) + beyond[1] + 1e-300)
        panels = replace(panels, values=panels.values * scale[:, None, None])
        return Tabulation(panels, first * scale, totals, sound)
