"""Where the nodes along one axis of a lattice go, and the tests that they must pass."""

from collections.abc import Sequence
from math import hypot, log, prod
from typing import NamedTuple

import numpy as np

from hbkit.arrays import Array
from hbkit.engine.lines import GridError, Lines, Span, stretched
from hbkit.engine.modes import Dimension, Mode, across


class Tolerance(NamedTuple):
    """What a lattice must achieve, for results good to `answer` of their width."""

    answer: float
    edge: float  # the most that the outermost nodes of an axis may hold
    roughness: float  # the highest Fourier amplitude of an axis's marginal
    steps: tuple[float, float]  # the first to try, in sds: for a narrow peak, and for a broad one


FINE = Tolerance(1e-6, 1e-9, 5e-7, (0.54, 0.37))
COARSE = Tolerance(1e-4, 1e-6, 1e-4, (0.66, 0.6))


class Verdict(NamedTuple):
    """How many times over a line misses each tolerance, and the span for it to have next."""

    edge: float
    roughness: float
    span: Span


def judge(line: Lines, importance: Array, axis: int, limit: Tolerance, is_draft: bool) -> Verdict:
    """A draft is judged by its edges alone."""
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
    return Verdict(edge / limit.edge, excess, Span(low, high, step))


def planned(line: Lines, importance: Array, axis: int, span: Span, roughness: float) -> Lines:
    """The line of fewest nodes that covers `span`, and that should be no rougher than this.

    A bell of mass m whose log has curvature k leaves a roughness of m exp(-pi^2 / 2 k h^2) at
    spacing h. Even a draft shows the curvature, and so the spacing that each place needs.
    """
    w, cells = line.w[0], np.exp(line.log_cell[0])
    rows = np.moveaxis(importance, axis, -1).reshape(-1, len(w))
    rows = rows[rows.sum(axis=1) > 1e-6 / len(rows)]
    shadow = rows.sum(axis=0)

    def spacing(rows: Array, limit: float) -> Array:
        slopes = np.diff(np.log(rows / cells + 1e-300)) / np.diff(w)
        bends = np.maximum(-2 * np.diff(slopes) / (w[2:] - w[:-2]), 0)
        bend = (bends * rows[:, 1:-1]).sum(axis=0) / shadow[1:-1] + 1e-9
        mass = shadow[1:-1] / cells[1:-1] * np.minimum(2.5 / np.sqrt(bend), 5)
        return np.asarray(np.pi / np.sqrt(2 * bend * np.maximum(np.log(mass / limit), 1e-9)))

    needed = np.fmin(spacing(shadow[None], roughness), spacing(rows, 30 * roughness))
    # Where the density is smooth, answers still change over a unit of a log or a logit.
    needed = np.fmin(needed, 5 / np.log(shadow / cells / roughness)[1:-1].clip(1e-9))
    ends = line.centre + line.scale * 5 * np.sinh(np.array([span.low, span.high]) / 5)
    centres = np.interp(np.linspace(0.02, 0.98, 13), shadow.cumsum(), w)[:, None, None]
    scales = line.scale * np.geomspace(0.5, 8, 9)[:, None]
    steps = np.nanmin(needed / np.hypot(scales, (w[1:-1] - centres) / 5), axis=-1).clip(0, 1.2)
    reaches = stretched(ends, centres, scales)
    i, j = np.unravel_index((np.diff(reaches)[..., 0] / steps).argmin(), steps.shape)
    span = Span(reaches[i, j, 0], reaches[i, j, 1], 0.85 * steps[i, j])
    return Lines(line.name, line.axis, centres[i, 0], scales[j], span)


def respanned(line: Lines, span: Span) -> Lines:
    return Lines(line.name, line.axis, line.centre, line.scale, span)


def lowered(line: Lines, drop: float) -> Lines:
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


def first_line(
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
