"""The trapezoid rule over up to four named axes, widened and refined until it can be trusted.

The density is asked for on a product of nodes, as coordinates that broadcast together. So work
that depends on only some of the axes is done once for all the others.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import combinations
from math import log, prod
from typing import NamedTuple

import numpy as np
from scipy.ndimage import spline_filter

from hbkit.arrays import Array, mean_and_variance
from hbkit.engine.lines import GridError, Lines, Span
from hbkit.engine.modes import Dimension, LogDensity, across, evaluate, find_modes
from hbkit.engine.spacing import COARSE, FINE, first_line, judge, lowered, planned, respanned

Function = Callable[[Sequence[Array]], Array]  # of the coordinates
MAX_AXES = 4
MAX_NODES = 25_000_000


class Rule(NamedTuple):
    """Nodes along each axis, and a weight for each point of their product."""

    nodes: Sequence[Array]
    weights: Array


class Lattice:
    """The masses of a smooth density at a product of nodes."""

    def __init__(
        self,
        log_density: LogDensity,
        dimensions: Sequence[Dimension],
        lines: Sequence[Lines],
        log_mass: Array | None = None,
    ) -> None:
        self.log_density, self.dimensions, self.lines = log_density, dimensions, lines
        self.nodes = [line.w[0] for line in lines]
        self.tolerance = FINE if len(lines) < 3 else COARSE
        if log_mass is None:
            cells = np.ix_(*(line.log_cell[0] for line in lines))
            log_mass = evaluate(log_density, self.nodes) + sum(cells)
        top = log_mass.max()
        mass = np.exp(np.maximum(log_mass - top, -600))  # exp is slow where it underflows
        total = mass.sum()
        self.mass, self.log_total = np.asarray(mass / total), float(top + np.log(total))

    @classmethod
    @np.errstate(all="ignore")
    def fit(cls, log_density: LogDensity, dimensions: Sequence[Dimension]) -> "Lattice":
        """A lattice that holds all the mass and resolves the density."""
        if not dimensions:
            return cls(log_density, [], [])
        modes = find_modes(log_density, dimensions)
        tolerance = FINE if len(dimensions) < 3 else COARSE
        first = [first_line(each, modes, k, tolerance) for k, each in enumerate(dimensions)]
        is_draft = len(dimensions) > 2 and len(modes) == 1  # finding the edges costs less so
        if is_draft:
            first = [respanned(line, line.span.scaled(2)) for line in first]
        return cls(log_density, dimensions, _affordable(first))._settled(is_draft)

    @np.errstate(all="ignore")
    def tilted(self, log_density: LogDensity, log_ratio: Array | None) -> "Lattice | None":
        """A rougher lattice for a density that is this one times a ratio; None if it lies afar."""
        log_mass = None
        if log_ratio is not None:
            log_mass = np.log(self.mass * (self.mass > 1e-250)) + self.log_total
            log_mass = np.where(np.isfinite(log_ratio), log_mass + log_ratio, -np.inf)
        other = Lattice(log_density, self.dimensions, self.lines, log_mass)
        edge = max((max(each[0], each[-1]) for each in other._shadows), default=0)
        if not edge < 0.05 or abs(other.log_total - self.log_total) > 10:
            return None
        return other._settled(slack=(30, 30))

    @np.errstate(all="ignore")
    def for_variance(self, function: Function, drops: Sequence[float]) -> "Lattice":
        """A lattice that gives the variance of a bounded function, however small that is.

        The function strays furthest when each coordinate `drops` by so much from its centre, and
        then levels off. There the mass may be negligible and still decide the variance.
        """

        def importance(lattice: Lattice) -> Array:
            values = function(np.ix_(*lattice.nodes))
            squares = lattice.mass * (values - np.sum(values * lattice.mass)) ** 2
            return np.asarray(lattice.mass + squares / squares.sum()) / 2

        lines = [*map(lowered, self.lines, drops)]
        lines = [respanned(line, line.span.scaled(1.4)) for line in lines]
        deep = Lattice(self.log_density, self.dimensions, _affordable(lines))
        return deep._settled(False, importance, slack=(3, 15))

    def _settled(
        self,
        is_draft: bool = False,
        weigh: Callable[["Lattice"], Array] | None = None,
        slack: tuple[float, float] = (1, 1),
    ) -> "Lattice":
        """`slack` says how far the edges and the roughness may miss their tolerances."""
        lattice, limit, plans = self, self.tolerance, 2 * (len(self.lines) > 2)
        limit = limit._replace(edge=limit.edge * slack[0], roughness=limit.roughness * slack[1])
        for _ in range(30):
            importance = weigh(lattice) if weigh else lattice._importance()
            verdicts = [
                judge(each, importance, k, limit, is_draft) for k, each in enumerate(lattice.lines)
            ]
            is_adequate = all(max(edge, rough) <= 1 for edge, rough, _ in verdicts)
            if is_adequate and not is_draft:
                return lattice
            lines = [respanned(old, v.span) for old, v in zip(lattice.lines, verdicts, strict=True)]
            for k, (old, (_, rough, span)) in enumerate(zip(lattice.lines, verdicts, strict=True)):
                if is_draft and is_adequate:
                    lines[k] = planned(old, importance, k, span, limit.roughness / 2)
                elif plans and rough > 5:
                    new = planned(old, importance, k, span, limit.roughness / 20)
                    lines[k] = min(lines[k], new, key=lambda line: line.w.size)
            plans -= plans and any(rough > 5 for _, rough, _ in verdicts)
            is_draft = is_draft and not is_adequate
            lattice = Lattice(self.log_density, self.dimensions, _affordable(lines))
        raise _unresolved(lines)

    def _importance(self) -> Array:
        """Each node's share of the mass, plus its share of each moment that its tail could sway."""
        importance = self.mass
        for k, (dimension, w) in enumerate(zip(self.dimensions, np.ix_(*self.nodes), strict=True)):
            if dimension.moment:
                power = np.exp(np.minimum(dimension.moment * (w - self.lines[k].centre), 500))
                power /= power.ravel() @ self.shadow(k)
                if power.max() > 30:
                    importance = importance + self.mass * power
        return importance / importance.sum()

    def shadow(self, axis: int) -> Array:
        """The marginal masses along one axis."""
        return self._shadows[axis]

    def summed_like(self, values: Array) -> Array:
        """The masses, summed along each axis on which these values do not depend."""
        return np.asarray(
            self.mass.sum(tuple(np.flatnonzero(np.equal(values.shape, 1))), keepdims=True)
        )

    def sd(self, axis: int) -> float:
        """The standard deviation of one coordinate."""
        return float(np.sqrt(mean_and_variance(self.nodes[axis], self.shadow(axis))[1]))

    @cached_property
    def _shadows(self) -> list[Array]:
        return [self.mass.sum(across(self.mass, k)) for k in range(self.mass.ndim)]

    @np.errstate(all="ignore")
    def refined(self, factor: float) -> "Lattice":
        """The same lattice with every step multiplied by `factor`."""
        lines = [respanned(line, line.span.scaled(factor)) for line in self.lines]
        return Lattice(self.log_density, self.dimensions, lines)

    @np.errstate(all="ignore")
    def interleaved(self, reach: float, factor: float) -> list[tuple[list[Array], Array]]:
        """The even and the odd nodes of a wider lattice with another step, and their log masses.

        With four axes they are an eighth of the whole, and integrate as well, unless a ridge runs
        along a diagonal. The step shrinks as far as that requires.
        """
        factor *= np.clip(log(self._ridge + 1e-30) / log(self.tolerance.answer / 100), 0.6, 1)
        spans = (line.span for line in self.lines)
        spans = (Span(each.low - reach, each.high + reach, each.step * factor) for each in spans)
        lines, halves = [*map(respanned, self.lines, spans)], []
        for first in 0, 1:
            nodes = [line.w[0, first::2] for line in lines]
            cells = sum(np.ix_(*(line.log_cell[0, first::2] + log(2) for line in lines)))
            halves.append(
                (nodes, evaluate(self.log_density, nodes) + cells - log(2) - self.log_total)
            )
        return halves

    @cached_property
    def _ridge(self) -> float:
        """The greatest Fourier amplitude near the highest frequency of two axes at once."""
        waves, amplitudes = [np.exp(0.92j * np.pi * np.arange(len(w))) for w in self.nodes], [0.0]
        for i, j in combinations(range(len(waves)), 2):
            along = waves[i] @ self.mass.sum(tuple({*range(len(waves))} - {i, j}))
            amplitudes += [abs(along @ waves[j]), abs(along @ waves[j].conj())]
        return max(amplitudes)

    @property
    def rule(self) -> Rule:
        return Rule(self.nodes, self.mass)

    def thinned(self) -> Array:
        """Weights for the rule that uses only every other node."""
        weights, kept = np.zeros(self.mass.shape), (slice(None, None, 2),) * self.mass.ndim
        weights[kept] = self.mass[kept] / self.mass[kept].sum()
        return weights

    @cached_property
    def _spline_totals(self) -> Array:
        return np.maximum(spline_filter(self.mass, 2, mode="grid-constant"), 0).cumsum()

    def draw(self, size: int, rng: np.random.Generator) -> list[Array]:
        """Coordinates drawn from the quadratic spline through the masses.

        That spline is a sum of bells, one at each node, and a bell is the sum of three uniforms.
        """
        if not self.lines:
            return []
        totals = self._spline_totals
        chosen = np.unravel_index(
            totals.searchsorted(totals[-1] * rng.random(size)), self.mass.shape
        )
        return [
            line.coordinate(np.zeros(1, int), node + rng.random((3, size)).sum(axis=0) - 1.5)
            for line, node in zip(self.lines, chosen, strict=True)
        ]


def _affordable(lines: list[Lines]) -> list[Lines]:
    if prod(line.w.size for line in lines) > MAX_NODES:
        raise _unresolved(lines)
    return lines


def _unresolved(lines: list[Lines]) -> GridError:
    name = max(lines, key=lambda line: line.w.size).name
    return GridError(
        f"The grid cannot resolve the posterior of {name}. Either its prior has a jump, or the "
        "posterior lies along a very narrow ridge, as when the data fix only the sum of two "
        "variances. Choose smooth, narrower priors, centre the predictors, or drop a term."
    )
