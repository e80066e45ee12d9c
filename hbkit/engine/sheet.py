"""One smooth piece of a posterior over a centre and a spread, on a grid that fits itself.

The grid has a row for each value of the spread. Every row has its own place and scale, so a
funnel costs nothing extra. A row is a single node where the centre is fixed or integrates out.
"""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hbkit.arrays import Array, log_sum_exp, shares
from hbkit.engine.domain import Domain
from hbkit.engine.hyperprior import Hyperprior
from hbkit.engine.infill import allowed_error, infilled
from hbkit.engine.likelihood import VAST, Likelihood, Points
from hbkit.engine.lines import GridError, Lines, Span, stretched, too_rough
from hbkit.engine.peaks import LogDensity, Peaks, climb, parabola

MAX_NODES = 3_000_000
LARGE = 8_000  # nodes, from which it pays to look for a way round a sum over them all
_LOG_CONCAVE = ("flat", "uniform", "beta", "norm", "gamma", "expon")  # these add no second peak


@dataclass(frozen=True)
class Problem:
    """A likelihood and its priors, on one piece of each prior's support."""

    likelihood: Likelihood
    centre: Hyperprior
    spread: Hyperprior
    centre_axis: Domain
    spread_axis: Domain
    moments: tuple[int, ...]  # the highest to get right, of what `Tails` lists
    slack: float = 1  # how far it may miss the tolerances that give six digits

    def draft(self) -> "Problem":
        """The same, for quantiles to three digits and no moments."""
        return replace(self, moments=(0, 0, 0), slack=1e5)

    @property
    def names(self) -> str:
        return f"{self.centre.name} and {self.spread.name}"

    def collapse(self, spread: Array) -> tuple[Array, Points] | None:
        """The log likelihood of each spread and its single node, if the centre needs no grid."""
        if self.centre.fixed is not None:
            centre, rows = np.full((len(spread), 1), self.centre.fixed), np.arange(len(spread))
            profiles = self.likelihood.given(spread)
            values = profiles.log_likelihood(centre, 1 - centre, rows)[:, 0] + profiles.constant
            return values, Points.at(centre[:, 0], spread)
        if closed := self.likelihood.collapse(spread, self.centre):
            return closed[0], Points(closed[1], 1 - closed[1], closed[2], spread)
        return None

    def explore(
        self, spread: Array, guide: "Sheet | None" = None
    ) -> tuple[LogDensity, Peaks, Array | float]:
        """The log density along each row, its peaks, and the constant left out of both.

        A fitted `guide` has searched already, so its neighbouring rows say where to start.
        """
        log_likelihood, guesses, widths, constant = self.likelihood.given(spread)
        axis = self.centre_axis

        def log_density(w: Array, rows: Array) -> Array:
            return self.centre.log_density(axis, w) + log_likelihood(
                axis.value(w), axis.complement(w), rows
            )

        if known := self._explored.get(spread.tobytes()):
            return log_density, known, constant
        if guide and guide.inner and guesses.shape[1] > 2:
            beside = guide.beside(spread)
            starts = guide.inner.centre[beside], guide.inner.scale[beside]
            return log_density, climb(log_density, *starts, axis.reach), constant
        is_single_peaked = self.centre.family in _LOG_CONCAVE and guesses.shape[1] == 1
        for hump in [] if is_single_peaked else self.centre.humps:
            median, width = (np.full((len(spread), 1), each) for each in hump)
            widths = np.minimum(widths, np.abs(guesses - median) + width)
            guesses, widths = np.hstack([guesses, median]), np.hstack([widths, width])
        peaks = climb(log_density, *axis.near(guesses, widths), axis.reach)
        self._explored.clear()
        self._explored[spread.tobytes()] = peaks
        return log_density, peaks, constant

    def interpolated(self, lines: Lines, spread: Array, log_row: Array) -> Array:
        """The log density along each row, from the likelihood at as few nodes as will do."""
        log_likelihood, axis, w = self.likelihood.given(spread)[0], lines.axis, lines.w
        log_prior = self.centre.log_density(axis, w)
        log_weight = np.fmax(log_prior + lines.log_cell + log_row[:, None], -np.inf)

        def at(row: Array, node: Array) -> Array:
            u = w[row, node, None]
            return log_likelihood(axis.value(u), axis.complement(u), row)[:, 0]

        def tolerance(values: Array, nodes: slice) -> Array:
            """Each node's part in the mass and in the moments sets how right it must be."""
            log_mass, centre = values + log_weight[:, nodes], axis.value(w[:, nodes])
            deviation = np.abs(centre - centre.flat[log_mass.argmax()]) + 1e-300
            sizes = (
                0,
                self.moments[0] * np.log(deviation),
                self.moments[1] * np.log(spread[:, None] + 1e-300),
            )
            return allowed_error(np.max([shares(log_mass + size) for size in sizes], 0), self.slack)

        return log_prior + infilled(at, w.shape, lines.span.stride, tolerance)

    @cached_property
    def _explored(self) -> dict[bytes, Peaks]:
        """The last search, since a fit widens and refines the same rows several times."""
        return {}

    def _rough_log_likelihood(self, spread: Array) -> Array:
        if collapsed := self.collapse(spread):
            return collapsed[0]
        _, peaks, constant = self.explore(spread)
        return np.asarray(peaks.log_mass.max(axis=1) + constant)

    @cached_property
    def peaks(self) -> Peaks:
        """The peaks of the spread's marginal, from a survey of all its plausible values."""
        axis = self.spread_axis
        if self.spread.fixed is not None:
            spread = np.array([min(self.spread.fixed, VAST)])
            return Peaks(spread[None], np.ones((1, 1)), self._rough_log_likelihood(spread)[None])

        def profile(w: Array, _: Any = None) -> Array:
            values = self._rough_log_likelihood(axis.value(w).ravel()).reshape(w.shape)
            return np.fmax(values + self.spread.log_density(axis, w), -np.inf)

        extremes = np.array(self.likelihood.spread_range(self.centre.bulk and self.centre.bulk[0]))
        marks, _ = axis.near(extremes, extremes[:1])
        if self.spread.humps:
            prior_start, prior_width = axis.near(*np.array(self.spread.humps).T)
            marks = np.append(marks, prior_start)
        w = np.arange(marks.min() - 1, marks.max() + 2)
        values = np.concatenate([[-np.inf], profile(w), [-np.inf]])
        tops = np.flatnonzero((values[1:-1] > values[:-2]) & (values[1:-1] >= values[2:]))
        shift, sd, height = parabola(values[tops[:, None] + np.arange(3)])
        starts, widths = w[tops] + shift, np.where(sd > 1e-100, np.clip(sd, 1e-4, 1), 1)
        if self.spread.humps and (prior_width.min() < 0.3 or not tops.size):
            starts, widths = np.append(starts, prior_start), np.append(widths, prior_width)
        elif np.all((sd > 0.15) & (sd < 2.5)):  # broad enough for the survey to describe them
            return Peaks(starts[None], sd[None], (height + np.log(sd))[None])
        return climb(profile, starts[None], widths[None], axis.reach)


class Sheet:
    """The nodes and masses of one problem at one resolution. Arrays are (rows, nodes in a row)."""

    def __init__(
        self,
        problem: Problem,
        rows: Span | Array,
        inner_span: Span | None,
        guide: "Sheet | None" = None,
    ) -> None:
        """`rows` is the span of a line along the spread, or else the spreads themselves."""
        self.problem = problem
        self.outer: Lines | None = None  # along the spread
        self.inner: Lines | None = None  # along the centre, one line a row
        centre, scale = problem.peaks.anchor(problem.spread_axis)
        spread = centre if isinstance(rows, Span) else rows
        log_prior = log_row = np.zeros(len(spread))
        if isinstance(rows, Span) and problem.spread.fixed is None:
            self.outer = Lines(problem.spread.name, problem.spread_axis, centre, scale, rows)
            spread = problem.spread_axis.value(self.outer.w[0])
            log_prior = problem.spread.log_density(problem.spread_axis, self.outer.w[0])
            log_row = log_prior + self.outer.log_cell[0]
        if collapsed := problem.collapse(spread):
            log_total, points = collapsed
            self.log_mass = relative = np.fmax(log_total + log_row, -np.inf)[:, None]
            self.points = points.take((slice(None), None))
        else:
            axis = problem.centre_axis
            log_density, peaks, constant = problem.explore(spread, guide)
            log_prior, log_row = log_prior + constant, log_row + constant
            centre, scale = peaks.anchor(axis)
            if guide and guide.inner and guide.problem is problem:  # reach as far as the guide
                scale = np.maximum(scale, guide.inner.scale[guide.beside(spread)].min(axis=1))
            if inner_span is None:
                heaviest = np.nanargmax(peaks.log_mass.max(axis=1) + log_row)
                inner_span = Span.first(axis, scale[heaviest]).covering(peaks, axis, log_row)
                if (detail := problem.likelihood.detail()) and axis.is_linear:
                    marks = np.append(peaks.centre, detail[:2])
                    t = stretched(np.array([[marks.min()], [marks.max()]]), centre, scale)
                    inner_span = inner_span.bent(t.min(), t.max())
            if len(spread) * (inner_span.high - inner_span.low) / inner_span.step > MAX_NODES:
                raise too_rough(problem.names)
            self.inner = Lines(problem.centre.name, axis, centre, scale, inner_span)
            w = self.inner.w
            if problem.likelihood.is_costly and w.shape[1] > 60:
                self.inner.weigh(problem.interpolated(self.inner, spread, log_row))
            else:
                self.inner.weigh(log_density(w, np.arange(len(spread))))
            log_total = self.inner.log_total
            self.log_mass = self.inner.log_mass + log_row[:, None]
            relative = self.inner.log_mass + (log_row - np.nanmax(log_row))[:, None]
            fields = axis.value(w), axis.complement(w), np.zeros(1), spread[:, None]
            self.points = Points(*np.broadcast_arrays(*fields))
        self.log_row = log_row  # all of a row's log mass that does not depend on the centre
        if self.outer:
            self.outer.weigh(log_total + log_prior)
        self.log_total = float(log_sum_exp(self.log_mass))
        self.mass = shares(relative)

    @classmethod
    def fitted(cls, problem: Problem) -> "Sheet":
        """Widen and refine both directions until neither asks for more."""
        axis = problem.spread_axis
        middle, scale = problem.peaks.anchor(axis)
        outer = Span.first(axis, float(scale[0])).covering(problem.peaks, axis)
        if (detail := problem.likelihood.detail()) and axis.low == 0 and problem.spread.parameters:
            least = min(axis.coordinate(np.array(detail[2])), problem.peaks.centre.min())
            outer = outer.bent(stretched(least, middle, scale)[0], 500)
        return cls._settled(problem, (outer, None))

    def drafted(self, problem: Problem) -> "Sheet":
        """A sheet good to three digits for the same problem under other priors, from this one."""
        vars(problem)["peaks"] = self.problem.peaks  # keeps the rows where the spans expect them
        outer, inner = self.spans
        spans = outer.scaled(2.6), inner and inner.scaled(1.8)
        return self._settled(problem, spans, self)

    @classmethod
    def _settled(
        cls,
        problem: Problem,
        spans: tuple[Span, Span | None],
        guide: "Sheet | None" = None,
    ) -> "Sheet":
        for _ in range(40):
            sheet = cls(problem, *spans, guide)
            if not np.isfinite(sheet.log_total):
                raise GridError("These data are impossible under these priors. Widen the priors.")
            better = sheet.improved(sheet.importance())
            if better == sheet.spans:
                return sheet
            spans = better
        raise too_rough(problem.names)

    @property
    def spans(self) -> tuple[Span, Span | None]:
        return self.outer.span if self.outer else Span(), self.inner.span if self.inner else None

    def beside(self, spread: Array) -> Array:
        """The rows on either side of each spread."""
        above = np.searchsorted(self.points.spread[:, 0], spread)
        return np.clip(np.stack([above - 1, above], axis=1), 0, len(self.mass) - 1)

    def importance(self) -> Array:
        """Each node's part in the total mass and in the moments that exist: all must be right."""
        points, (centre_order, spread_order, new_order) = self.points, self.problem.moments
        deviation = points.centre - points.centre.flat[self.mass.argmax()]
        square = deviation**2 + points.centre_var
        typical = np.sum(self.mass * np.sqrt(square)) ** 2  # keeps an odd power smooth at 0
        importance = self.mass.copy()
        for size in (
            (square + typical) ** (centre_order / 2),
            points.spread**spread_order,
            self.problem.likelihood.population_variance(points) if new_order == 2 else 0,
        ):
            part = self.mass * size
            if 0 < (total := part.sum()) < np.inf:
                importance += part / total
        return importance / importance.sum()

    def improved(self, importance: Array) -> tuple[Span, Span | None]:
        slack = self.problem.slack
        inner, noise = self.inner.improved(importance, 0, slack**0.8) if self.inner else None, 0.0
        if self.inner and inner != self.inner.span:  # the rows' totals are not to be trusted yet
            edges = importance[:, [0, -1]].sum()
            noise = 20 * edges + 3 * self.inner.span.roughness(importance).sum() ** 2
        rows = importance.sum(axis=1)[None]
        return self.outer.improved(rows, noise, slack) if self.outer else Span(), inner

    @cached_property
    def spare(self) -> Array:
        """How many times longer the outer and inner steps could be, were it not for the moments."""
        if self.mass.size < LARGE or not self.inner:
            return np.ones(2)
        outer = self.outer.span.spare(self.mass.sum(axis=1)[None]) if self.outer else 1
        factors = np.array([outer, self.inner.span.spare(self.mass)])
        return factors if factors.prod() > 2 else np.ones(2)  # a new sheet has its cost

    def scaled(self, outer: float, inner: float) -> "Sheet":
        """The same region with each step multiplied by a factor."""
        if outer == inner == 1:
            return self
        outer_span, inner_span = self.spans
        return Sheet(
            self.problem, outer_span.scaled(outer), inner_span and inner_span.scaled(inner), self
        )

    def at(self, spread: Array, inner: float = 1) -> "Sheet":
        """Rows at other spreads, each weighted by its likelihood alone."""
        return Sheet(self.problem, spread, self.inner.span.scaled(inner) if self.inner else None)

    def reweighted(self, weights: Array) -> "Sheet":
        """The same rows with these total masses."""
        sheet = copy(self)
        sheet.mass = weights[:, None] * (self.inner.share if self.inner else 1)
        return sheet

    def tilted(self, factor: Array) -> "Sheet":
        """The same nodes, with each mass multiplied by a smooth factor. Keeps `inner` in step."""
        tilted, log_factor = copy(self), np.log(np.maximum(factor, 1e-300))
        tilted.log_mass = self.log_mass + log_factor
        tilted.log_total = float(log_sum_exp(tilted.log_mass))
        tilted.mass = shares(tilted.log_mass)
        if old := self.inner:
            tilted.inner = Lines(old.name, old.axis, old.centre, old.scale, old.span)
            tilted.inner.weigh(old.log_mass - old.log_cell + log_factor)
        return tilted

    @cached_property
    def rows(self) -> Points:
        """Each row as one point, which carries the mean and variance of the centre along it."""
        if not self.inner:
            return self.points.take((slice(None), 0))
        share, points = self.inner.share, self.points
        mean, complement = (
            (share * points.centre).sum(axis=1),
            (share * points.complement).sum(axis=1),
        )
        variance = (share * (points.centre - mean[:, None]) ** 2).sum(axis=1)
        return Points(mean, complement, variance, points.spread[:, 0])
