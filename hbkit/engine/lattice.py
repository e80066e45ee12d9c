"""The trapezoid rule over up to four named axes, widened and refined until it can be trusted.

The density is asked for on a product of nodes, as coordinates that broadcast together. So work
that depends on only some of the axes is done once for all the others.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from math import hypot, log, prod
from typing import NamedTuple

import numpy as np
from scipy.ndimage import spline_filter

from hbkit.arrays import Array, mean_and_variance
from hbkit.engine.lines import GridError, Lines, Span, stretched
from hbkit.engine.modes import Dimension, LogDensity, Mode, across, evaluate, find_modes
from hbkit.engine.sketch import Polynomials

Function = Callable[[Sequence[Array]], Array]  # of the coordinates
MAX_AXES = 4
MAX_NODES = 25_000_000
_MAX_ORDER = 14  # of a Gauss rule
_WIDEST = 1.3  # the sd of a smooth coordinate, beyond which Gauss rules converge too slowly to test


class Tolerance(NamedTuple):
    """What a lattice must achieve, for results good to `answer` of their width."""

    answer: float
    edge: float  # the most that the outermost nodes of an axis may hold
    roughness: float  # the highest Fourier amplitude of an axis's marginal
    steps: tuple[float, float]  # the first to try, in sds: for a narrow peak, and for a broad one


FINE = Tolerance(1e-6, 1e-9, 5e-7, (0.54, 0.37))
COARSE = Tolerance(1e-4, 1e-6, 5e-5, (0.66, 0.6))


class Rule(NamedTuple):
    """Nodes along each axis, and a weight for each point of their product."""

    nodes: Sequence[Array]
    weights: Array


class Lattice:
    """The masses of a smooth density at a product of nodes."""

    slack = 1  # how far it may miss its tolerances, which leave a margin, before it is redone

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
        first = [_first_line(each, modes, k, tolerance) for k, each in enumerate(dimensions)]
        is_draft = len(dimensions) > 2 and len(modes) == 1  # finding the edges costs less so
        if is_draft:
            first = [_respanned(line, line.span.scaled(2)) for line in first]
        return cls(log_density, dimensions, _affordable(first))._settled(is_draft)

    @np.errstate(all="ignore")
    def tilted(self, log_density: LogDensity, log_ratio: LogDensity) -> "Lattice | None":
        """The lattice of a density that is this one times a ratio; None if that moves it far."""
        log_mass = np.log(self.mass) + self.log_total + evaluate(log_ratio, self.nodes)
        other = Lattice(log_density, self.dimensions, self.lines, log_mass)
        edge = max((max(each[0], each[-1]) for each in other._shadows), default=0)
        if not edge < 0.05 or abs(other.log_total - self.log_total) > 10:
            return None
        other.slack = 5
        return other._settled(is_draft=False)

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

        lines = [*map(_lowered, self.lines, drops)]
        deep = Lattice(self.log_density, self.dimensions, _affordable(lines))
        return deep._settled(False, importance, slack=10)

    def _settled(
        self,
        is_draft: bool,
        weigh: Callable[["Lattice"], Array] | None = None,
        slack: int = 1,
    ) -> "Lattice":
        lattice = self
        for _ in range(30):
            lattice.slack = max(lattice.slack, slack)
            importance = weigh(lattice) if weigh else lattice._importance()
            better = [lattice._improved(k, importance, is_draft) for k in range(len(self.lines))]
            if all(is_adequate for is_adequate, _ in better):
                if not is_draft:
                    return lattice
                is_draft, better = False, [(True, span.scaled(0.5)) for _, span in better]
            lines = _affordable([*map(_respanned, self.lines, (span for _, span in better))])
            lattice = Lattice(self.log_density, self.dimensions, lines)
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

    def _improved(self, axis: int, importance: Array, is_draft: bool) -> tuple[bool, Span]:
        """Whether an axis is adequate, and the span for it to have next."""
        line, limit = self.lines[axis], self.tolerance
        t, step, columns = line.span.t, line.span.step, importance.sum(across(importance, axis))
        if columns[line.axis.overflows(line.w[0])].sum() > 100 * limit.edge:
            raise GridError(
                f"The posterior of {line.name} has mass at values too extreme for floating "
                f"point. Give {line.name} a prior with a lighter tail."
            )
        held = t[columns > limit.edge / 3]
        low, high = max(t[0], held[0] - step), min(t[-1], held[-1] + step)
        if columns[0] > limit.edge:
            low -= step * _shortfall(columns[:2], limit.edge, abs(low) / step)
        if columns[-1] > limit.edge:
            high += step * _shortfall(columns[:-3:-1], limit.edge, abs(high) / step)
        edge = max(columns[0], columns[-1])
        allowed = limit.roughness + 2 * edge
        excess = 0 if is_draft else roughness(importance, axis) / allowed
        if excess > 1:  # the log of the roughness goes as 1 / step, or faster
            step *= np.clip(0.9 + 0.9 * np.log(excess) / np.log(limit.roughness), 0.4, 0.85)
        return edge <= self.slack * limit.edge and excess <= self.slack, Span(low, high, step)

    def shadow(self, axis: int) -> Array:
        """The marginal masses along one axis."""
        return self._shadows[axis]

    def sd(self, axis: int) -> float:
        """The standard deviation of one coordinate."""
        return float(np.sqrt(mean_and_variance(self.nodes[axis], self.shadow(axis))[1]))

    @cached_property
    def _shadows(self) -> list[Array]:
        return [self.mass.sum(across(self.mass, k)) for k in range(self.mass.ndim)]

    @np.errstate(all="ignore")
    def refined(self, factor: float) -> "Lattice":
        """The same lattice with every step multiplied by `factor`."""
        lines = [_respanned(line, line.span.scaled(factor)) for line in self.lines]
        return Lattice(self.log_density, self.dimensions, lines)

    @property
    def rule(self) -> Rule:
        return Rule(self.nodes, self.mass)

    def thinned(self) -> Array:
        """Weights for the rule that uses only every other node."""
        weights, kept = np.zeros(self.mass.shape), (slice(None, None, 2),) * self.mass.ndim
        weights[kept] = self.mass[kept] / self.mass[kept].sum()
        return weights

    @cached_property
    @np.errstate(all="ignore")
    def _polynomials(self) -> list[Polynomials | None]:
        """Each axis's orthogonal polynomials, unless it is too broad or long-tailed for them."""
        found: list[Polynomials | None] = []
        for dimension, w, mass in zip(self.dimensions, self.nodes, self._shadows, strict=True):
            count = min(_MAX_ORDER, int(np.count_nonzero(mass > 1e-9)) * 2 // 3)
            each = Polynomials(dimension.smooth[0](w), mass, max(count, 1))
            is_sound = np.abs(each.values**2 @ mass - 1).max() < 1e-9
            is_compact = each.jacobi[1, 0] < _WIDEST and each.remote < 10 * self.tolerance.answer
            found.append(each if is_sound and is_compact else None)
        return found

    def sketch(self, order: int, whole: Collection[str] = ()) -> Rule:
        """A smaller rule, with `order` Gauss nodes along each axis that is not to stay `whole`."""
        nodes, weights = list(self.nodes), self.mass
        for k, (dimension, each) in enumerate(zip(self.dimensions, self._polynomials, strict=True)):
            if each and order < len(each.values) and dimension.name not in whole:
                points, basis = each.gauss(order)
                nodes[k], shape = dimension.smooth[1](points), weights.shape
                weights = basis @ weights.reshape(prod(shape[:k]), shape[k], -1)
                weights = weights.reshape(*shape[:k], order, *shape[k + 1 :])
        return Rule(nodes, weights)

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


def _respanned(line: Lines, span: Span) -> Lines:
    return Lines(line.name, line.axis, line.centre, line.scale, span)


def _lowered(line: Lines, drop: float) -> Lines:
    """A line whose nodes stay close for a long way below its centre."""
    if not drop:
        return line
    scale = np.maximum(line.scale, 1)
    ends = np.array([min(line.centre.item() - drop, line.w[0, 0]), line.w[0, -1]])
    low, high = stretched(ends, line.centre, scale)
    span = Span(low - 4, high, min(line.span.step * (line.scale / scale).item(), 0.2))
    return Lines(line.name, line.axis, line.centre, scale, span)


def roughness(masses: Array, axis: int) -> float:
    """The Fourier amplitude near the highest frequency, which is the error at twice the step.

    It is that of the marginal, or a fraction of the sum over single lines, which shows a ridge.
    Two frequencies are tried, as one can vanish by its phase.
    """
    phase = np.pi * np.arange(masses.shape[axis])
    waves = np.array([np.cos(phase), np.cos(0.9 * phase), np.sin(0.9 * phase)])
    lines = (waves @ masses.reshape(prod(masses.shape[:axis]), len(phase), -1)).swapaxes(0, 1)
    highest, *near = lines.sum(axis=(1, 2))
    return float(max(abs(highest), np.hypot(*near) / 5, np.abs(lines[0]).sum() / 30))


def _shortfall(outermost: Array, limit: float, half: float) -> float:
    """How many more nodes a tail needs to fall to `limit`, if it goes on falling as it does."""
    rate = np.log(outermost[1] / outermost[0])
    needed = np.log(outermost[0] / limit) / rate + 1 if rate > 0 else np.inf
    return float(min(needed, max(4, half / 1.5)))


def _first_line(
    dimension: Dimension, modes: Sequence[Mode], axis: int, tolerance: Tolerance
) -> Lines:
    """A first try that covers every peak.

    A broad peak has finer detail than its width suggests, and long, smooth tails. Near a bound,
    those fall as exp(-w); on the way to infinity, more steeply.
    """
    centre, sd = modes[0].centre[axis], modes[0].scale[axis]
    scale, is_bounded = sd / hypot(1, sd / 0.3), dimension.domain.is_bounded
    step = (
        tolerance.steps[int(sd > 0.07)] * sd / hypot(1, sd / (1.05 if is_bounded else 0.7)) / scale
    )
    centre += 0 if is_bounded else 0.7 * (sd - scale)
    steep = sd * (-2 * log(tolerance.edge)) ** 0.5
    gentle = steep - log(tolerance.edge) * min(1, 4 * sd) ** 3
    above = gentle if is_bounded else steep * (1.05 + min(1.5 * sd, 0.5))
    low, high = 5 * np.arcsinh(np.array([-gentle, above]) / (5 * scale))
    for mode in modes[1:]:
        z = (mode.centre[axis] - centre) / (5 * scale)
        t, width = 5 * np.arcsinh(z), mode.scale[axis] / scale / np.hypot(1, z)
        low, high, step = min(low, t - width), max(high, t + width), min(step, width)
    span = Span(low, high, step)
    return Lines(dimension.name, dimension.domain, np.array([centre]), np.array([scale]), span)
