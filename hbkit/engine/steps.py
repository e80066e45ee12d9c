"""Integrate a conditional CDF that is narrower than the grid's cells."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from hbkit.arrays import Array
from hbkit.engine.conditional import Conditional
from hbkit.engine.likelihood import Points
from hbkit.engine.lines import Lines
from hbkit.engine.sheet import Sheet

_NARROW = 1.5  # a conditional narrower than this many cells of a row gets its own nodes
_SPACING = 0.6
_LATTICE = _SPACING * np.arange(-14, 15)  # those nodes, in standard deviations around the step
_LATTICE_WEIGHTS = _SPACING * np.exp(-(_LATTICE**2) / 2) / np.sqrt(2 * np.pi)


@dataclass(frozen=True)
class Steps:
    """Pairs of an x and a row, along which the conditional CDF drops from 1 to 0 in about a cell.

    The row's own nodes would give a staircase. So split that CDF into a normal step, which
    integrates by parts against the row's interpolated CDF, and a remainder that lives only near
    the step. Both take the trapezoid rule on a small lattice there.
    """

    lines: Lines
    groups: Conditional
    x: Array
    spread: Array  # of each row
    which: Array  # from here on, an entry for each pair: its x and group
    row: Array
    position: Array  # of the step along the row, in cells
    width: Array  # in cells
    rate: Array  # cells per unit of x

    @classmethod
    def find(cls, sheet: Sheet, groups: Conditional, x: Array) -> "Steps | None":
        if not (lines := sheet.inner):
            return None
        spread = sheet.points.spread[:, 0]
        centre, sd, slope = groups.crossing(x, sheet)
        position, rate = lines.locate(centre)
        rate = rate / slope
        inside = (position > 0) & (position < lines.w.shape[1] - 1)
        which, row = np.nonzero(narrow := inside & (sd * rate < _NARROW))
        if not len(row):
            return None
        pairs = which, row, position[narrow], (sd * rate)[narrow], rate[narrow]
        return cls(lines, groups, x, spread, *pairs)

    def contained(self) -> "Steps":
        """Near a bound a step is lopsided and can outrun its lattice. Leave those out."""
        soft, lattice, (cdf, _) = self._on_lattice(_LATTICE[[0, -1]], True)
        below, missed = self.lines.interpolate(self.row[soft, None], lattice)[0], 0.0 * self.row
        missed[soft] = below[:, 0] * (1 - cdf[:, 0]) + (1 - below[:, 1]) * cdf[:, 1]
        pairs = self.which, self.row, self.position, self.width, self.rate
        kept = (each[missed < 1e-8] for each in pairs)
        return Steps(self.lines, self.groups, self.x, self.spread, *kept)

    def _on_lattice(self, z: Array, with_cdf: bool) -> tuple[Array, Array, tuple[Array, Array]]:
        """Which steps are soft, the positions z sd from them, and the conditional there."""
        soft = np.flatnonzero(self.width > 1e-4)  # a sharper step is a jump, to eight digits
        which, row, axis = self.which[soft], self.row[soft, None], self.lines.axis
        lattice = self.position[soft, None] + self.width[soft, None] * z
        w = self.lines.coordinate(row, lattice)
        points = Points(axis.value(w), axis.complement(w), np.zeros(1), self.spread[row])
        return soft, lattice, self.groups[which].at(points).curves(self.x[which], with_cdf)

    def integrate(self, with_cdf: bool) -> tuple[Array, Array]:
        """The CDF and density that each pair's row gives."""
        cdf, density = self.lines.interpolate(self.row, self.position)
        pdf = density * self.rate
        soft, lattice, (step, bell) = self._on_lattice(_LATTICE, with_cdf)
        below, density = self.lines.interpolate(self.row[soft, None], lattice)
        mass = _SPACING * self.width[soft, None] * density
        cdf[soft] = below @ _LATTICE_WEIGHTS + (mass * (step - ndtr(-_LATTICE))).sum(axis=1)
        pdf[soft] = (mass * bell).sum(axis=1)
        return cdf, pdf
