"""The spreads: their rough sizes, and their default priors."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats

from hbkit.engine.domain import POSITIVE, Domain
from hbkit.models.multilevel.design import INTERCEPT, Design, Grouping
from hbkit.models.multilevel.gaussian import Gaussian
from hbkit.priors import half_cauchy

CORRELATION = Domain(-1, 1)
_UNIFORM = stats.uniform(-1, 2)


def domains(design: Design) -> dict[str, Domain]:
    """The model's spreads, in the order of its summary."""
    names = (name for grouping in design.groupings for name in grouping.spreads)
    found = {name: CORRELATION if name.startswith("rho[") else POSITIVE for name in names}
    return found | ({"sigma": POSITIVE} if design.se is None else {})


def slope_of(grouping: Grouping) -> int | None:
    """The term, if any, whose deviations are correlated with the intercept's."""
    pair = grouping.pair
    return pair[1] if pair and grouping.terms[pair[0]] == INTERCEPT else None


class Scales:
    """Rough sizes, which follow the units and the origin of every column."""

    def __init__(self, gaussian: Gaussian) -> None:
        self.gaussian, self.design = gaussian, gaussian.design
        design, residuals = self.design, gaussian.residuals
        self.total = np.sqrt(residuals @ residuals / max(len(residuals) - len(design.x), 1))
        # How much of the outcome a unit of each tau stands for.
        self.units = {
            name: z.std() if term != INTERCEPT and INTERCEPT in g.terms else np.sqrt(z @ z / len(z))
            for g in design.groupings
            for name, term, z in zip(g.taus, g.terms, g.z, strict=True)
        }

    @cached_property
    def _within(self) -> tuple[float, int]:
        """The sum of squares that no line of any group can fit, and its degrees of freedom."""
        nest = self.gaussian.nest
        gram, units = nest.within, np.sqrt(nest.sizes[:-1].clip(1e-300))
        strengths, vectors = np.linalg.eigh(gram[:-1, :-1] / np.outer(units, units))
        is_real = strengths > 1e-11
        fitted = (gram[-1, :-1] / units @ vectors[:, is_real]) ** 2 @ (1 / strengths[is_real])
        taken = sum(np.count_nonzero(head[k]) for k, head in enumerate(nest.heads))
        return gram[-1, -1] - fitted, len(self.design.y) - taken - is_real.sum()

    @property
    def spare(self) -> int:
        """How many rows inform sigma alone."""
        return self._within[1]

    @cached_property
    def noise(self) -> float:
        """About the sd of one observation around its group's line."""
        design, nest = self.design, self.gaussian.nest
        if design.se is not None:
            return float(np.mean(design.se**-2) ** -0.5)
        if (sigma := self.gaussian.priors.get("sigma")) and sigma.fixed:
            return sigma.fixed
        rounding = 1e-28 * design.y @ design.y
        if self.total**2 * len(design.y) <= rounding:
            cause = "is constant, or the predictors fit it exactly"
        elif self.spare <= 0:
            return float(self.total)
        elif self._within[0] > rounding + 1e-13 * nest.within[-1, -1]:
            return float(np.sqrt(self._within[0] / self.spare))
        else:
            by = nest.levels[0].grouping.name
            cause = f"has no noise within any {by}. Are rows repeated? Keep one row for each {by}"
        raise ValueError(
            f"The data cannot identify sigma: the outcome {design.formula.outcome_name} {cause}."
        )

    def resolution(self, name: str) -> float:
        """A value of an sd below which even the largest group can hardly tell it from 0."""
        design = self.design
        for g in (g for g in design.groupings if name in g.taus):
            z = g.z[g.taus.index(name)] / (self.noise if design.se is None else design.se)
            return float(np.bincount(g.codes, z * z).max() ** -0.5)
        return self.noise / 5

    @cached_property
    def typical(self) -> float:
        """How far an outcome lies from the population's line."""
        if self.design.se is None:
            return max(float(self.total), self.noise / 1e3)  # which refuses a perfect fit
        residuals = self.gaussian.residuals
        robust_sd = 1.4826 * np.median(np.abs(residuals - np.median(residuals)))
        return float(np.hypot(np.median(self.design.se), robust_sd))

    def default(self, name: str) -> Any:
        """The default prior on a spread."""
        if name.startswith("rho["):
            return _UNIFORM
        return half_cauchy(scale=self.typical / (self.units.get(name) or 1) * self.leverage(name))

    def leverage(self, name: str) -> float:
        """How much an intercept's spread can grow for being stated far from the data."""
        for g in self.design.groupings:
            if (j := slope_of(g)) and name == g.taus[j - 1] and g.name not in self.gaussian.origins:
                return float(np.hypot(1, g.z[j].mean() / (g.z[j].std() or 1)))
        return 1.0

    def lines(self, grouping: Grouping, term: int) -> tuple[float, float]:
        """About the sd of the groups' own levels, and of their slopes, noise included."""
        codes, z, residuals = grouping.codes, grouping.z[term], self.gaussian.residuals
        counts = np.bincount(codes)
        z = z - (np.bincount(codes, z) / counts)[codes]
        level = np.sqrt(np.sum(np.bincount(codes, residuals) ** 2 / counts) / len(z))
        squares = np.bincount(codes, z * z) + 1e-300
        slope = np.sqrt(np.sum(np.bincount(codes, z * residuals) ** 2 / squares) / squares.sum())
        return max(level, self.noise / np.sqrt(counts.mean())), slope

    def plausible(self, name: str) -> tuple[float, float]:
        """Values of an sd between which the likelihood can have a peak."""
        design, basis = self.design, self.gaussian.basis
        misses = np.abs(basis.prior_mean - basis.start[basis.normal]) - basis.prior_sd
        conflict = np.maximum(misses, 0) @ np.abs(design.x[basis.normal]).max(axis=1)
        most = 2 * (self.total + self.noise + conflict)
        if name == "sigma":
            return self.noise / 2, most
        count = next(len(g.keys) for g in design.groupings if name in g.taus)
        least, unit = self.noise * count**0.25 / len(design.y) ** 0.5 / 3, self.units[name] or 1
        return least / unit, most / unit * self.leverage(name)


def highest_moment(order: Any) -> Any:
    """Of the first two moments, how many exist by enough for floating point to find them."""
    return 1 * (order > 1.08) + 1 * (order > 2.08)
