"""Gauss rules fitted to a compact posterior: a few dozen nodes do the work of hundreds."""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from hbkit.arrays import Array
from hbkit.engine.likelihood import Points
from hbkit.engine.sheet import Sheet

_WIDEST = 0.5  # standard deviation of log spread; beyond it, polynomials fit poorly
_NEAR = 0.2  # in log spread; within it, polynomials fit however many sds that is
_REMOTE_MASS = 1e-7  # beyond 7 sd. Gauss rules of every order can overlook such mass alike


class Polynomials:
    """Orthonormal polynomials for weighted points, by the three-term recurrence."""

    def __init__(self, x: Array, weights: Array, count: int) -> None:
        self.values = np.ones((count + 1, len(x)))
        self.jacobi = np.zeros((count + 1, count + 1))
        for k in range(count):
            product = x * self.values[k]
            self.jacobi[k, k] = middle = (product * self.values[k]) @ weights
            product -= middle * self.values[k] + self.jacobi[k, k - 1] * self.values[k - 1]
            self.jacobi[k + 1, k] = norm = np.sqrt(product**2 @ weights)
            self.values[k + 1] = product / norm
        self.remote = weights @ (np.abs(self.values[1]) > 7)

    def gauss(self, order: int) -> tuple[Array, Array]:
        """The Gauss nodes, and each one's Lagrange polynomial at the points (Golub and Welsch)."""
        nodes, vectors = np.linalg.eigh(self.jacobi[:order, :order])
        return nodes, (vectors * vectors[0]).T @ self.values[:order]


class Sketcher:
    """Makes product rules in the spread and in what that leaves unexplained of the centre."""

    def __init__(self, sheet: Sheet, w: Array, largest: int) -> None:
        self.sheet, row_mass = sheet, sheet.mass.sum(axis=1)
        self.outer = Polynomials(w, row_mass, largest)
        if sheet.inner:
            self.middle = row_mass @ w
            offset = (w - self.middle)[:, None]
            self.slope = np.sum(sheet.mass * offset * sheet.inner.w) / (row_mass @ offset**2)[0]
            residual = sheet.inner.w - self.slope * offset
            self.inner = Polynomials(residual.ravel(), sheet.mass.ravel(), largest)

    @classmethod
    def of(cls, sheet: Sheet, largest: int) -> "Sketcher | None":
        """A sketcher, unless the posterior is too broad or too long-tailed for one."""
        if not sheet.outer:
            return None
        # The log, not the sheet's coordinate, in which a pile at a prior's bound has a long tail.
        w, mass = np.log(sheet.points.spread[:, 0]), sheet.outer.share[0]
        if mass @ (w - mass @ w) ** 2 > _WIDEST**2:
            return None
        sketcher = cls(sheet, w, largest)
        is_remote = (np.abs(sketcher.outer.values[1]) > 7) & (np.abs(w - mass @ w) > _NEAR)
        remote = mass @ is_remote + (sketcher.inner.remote if sheet.inner else 0)
        return sketcher if remote < _REMOTE_MASS else None

    def rule(self, order: int) -> tuple[Points, Array]:
        sheet, problem = self.sheet, self.sheet.problem
        w, outer_basis = self.outer.gauss(order)
        spread = np.exp(w)
        if collapsed := problem.collapse(spread):
            return collapsed[1], outer_basis @ sheet.mass[:, 0]
        residual, inner_basis = self.inner.gauss(order)
        by_row = (inner_basis.reshape(order, *sheet.mass.shape) * sheet.mass).sum(axis=2)
        u = (residual + self.slope * (w - self.middle)[:, None]).ravel()
        centre, complement = problem.centre_axis.value(u), problem.centre_axis.complement(u)
        points = Points(centre, complement, np.zeros(len(u)), np.repeat(spread, order))
        return points, (outer_basis @ by_row.T).ravel()


class RowSketcher:
    """Makes Gauss rules for the spread alone, keeping whole rows.

    It works in the log of a new group's variance, which gathers the long tail towards complete
    pooling into one point. So it suits broad posteriors too.
    """

    def __init__(self, sheet: Sheet, largest: int, law: tuple[float, float], root: int) -> None:
        self.sheet, self.mass, rows = sheet, sheet.mass.sum(axis=1), sheet.rows
        self.power = law[1] / root
        self.floor = (rows.centre_var[self.mass > 1e-9].min() / law[0]) ** (1 / root)
        if root > 1:  # then the floor has only to keep the logarithm smooth
            typical = self.mass @ np.log(rows.spread**self.power + self.floor)
            self.floor = np.exp(typical)
        self.outer = Polynomials(np.log(rows.spread**self.power + self.floor), self.mass, largest)

    @classmethod
    def of(cls, sheet: Sheet, largest: int, root: int = 1) -> "RowSketcher | None":
        """A sketcher, unless it would save little or could overlook a tail.

        With `root` 2 it works in the sd, for functions that grow with that and not its square.
        """
        centre = sheet.rows.centre[sheet.mass.sum(axis=1).argmax()]
        law = sheet.problem.likelihood.variance_law(centre)
        fewest = (2.5 if root == 1 else 1.4) * largest  # rows, below which it would not pay
        if not law or len(sheet.mass) < fewest or sheet.problem.centre.fixed is not None:
            return None
        sketcher = cls(sheet, largest, law, root)
        is_sound = np.abs(sketcher.outer.values**2 @ sketcher.mass - 1).max() < 1e-9
        return sketcher if is_sound and (root > 1 or sketcher.outer.remote < _REMOTE_MASS) else None

    def rule(self, order: int, inner: float) -> Sheet:
        """`order` rows, with the step along them multiplied by `inner`."""
        nodes, basis = self.outer.gauss(order)
        spread = np.maximum(np.exp(nodes) - self.floor, 1e-14 * self.floor) ** (1 / self.power)
        return self.sheet.at(spread, inner).reweighted(basis @ self.mass)


def along_rows(sheet: Sheet, order: int) -> tuple[Points, Array]:
    """The sheet's rows, each with a Gauss rule in place of its nodes."""
    mass = sheet.mass.sum(axis=1)
    if not (lines := sheet.inner):
        return spread_out(sheet.rows, mass, order)
    z = (lines.w - lines.centre[:, None]) / lines.scale[:, None]
    jacobi, index = np.zeros((len(z), order + 1, order + 1)), np.arange(order)
    before, last = np.zeros_like(z), np.sqrt(lines.share)
    for k in index:
        jacobi[:, k, k] = middle = (z * last**2).sum(axis=1)
        product = (z - middle[:, None]) * last - jacobi[:, k, k - 1, None] * before
        jacobi[:, k + 1, k] = norm = np.linalg.norm(product, axis=1)
        before, last = last, product / (norm[:, None] + 1e-300)
    nodes, vectors = np.linalg.eigh(np.nan_to_num(jacobi[:, :order, :order]))
    w = (lines.centre[:, None] + lines.scale[:, None] * nodes).ravel()
    spread = np.repeat(sheet.rows.spread, order)
    points = Points(lines.axis.value(w), lines.axis.complement(w), np.zeros(len(w)), spread)
    return points, (mass[:, None] * vectors[:, 0] ** 2).ravel()


def spread_out(points: Points, weights: Array, order: int) -> tuple[Points, Array]:
    """Where the centre was integrated out, put it back as a Gauss-Hermite rule."""
    if not points.centre_var.any():
        return points, weights
    z, shares = hermegauss(order)
    centre = points.centre[:, None] + np.sqrt(points.centre_var)[:, None] * z
    spread = np.repeat(points.spread, order)
    return Points.at(centre.ravel(), spread), np.outer(weights, shares / shares.sum()).ravel()
