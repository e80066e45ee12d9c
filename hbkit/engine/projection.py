"""The distribution of one coordinate of a lattice, or of any smooth function of them."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import fft
from scipy.interpolate import make_interp_spline
from scipy.special import erfc

from hbkit.arrays import Array, mean_and_variance
from hbkit.engine.domain import Domain
from hbkit.engine.lattice import Function, Lattice
from hbkit.engine.lines import GridError, Lines, Span

_ONLY = np.zeros(1, int)  # each curve is a single line
_MAX_POINTS, _MAX_DOUBLINGS = 12_000_000, 11


class Curve:
    """A distribution known by its masses along one line. Those below `noise` are not trusted."""

    def __init__(self, line: Lines, masses: Array, noise: float = 1e-18) -> None:
        self.domain, self.masses, self.noise = line.axis, masses, noise
        self.line = Lines(line.name, line.axis, line.centre, line.scale, line.span)
        self.line.share = masses[None]

    @np.errstate(all="ignore")
    def cdf(self, x: Array) -> Array:
        position = self.line.locate(np.nan_to_num(x, posinf=np.inf, neginf=-np.inf))[0]
        return np.where(np.isnan(x), x, self.line.interpolate(_ONLY, position)[0].clip(0, 1))

    @np.errstate(all="ignore")
    def ppf(self, q: Array) -> Array:
        position = self.line.positions(q)[0]
        cdf, density = self.line.interpolate(_ONLY, position)
        position += ((q - cdf) / (density + 1e-300)).clip(-0.01, 0.01)
        x = self.domain.value(self.line.coordinate(_ONLY, position))
        return np.where(q == 0, self.domain.low, np.where(q == 1, self.domain.high, x))

    @cached_property
    def _log_density(self) -> tuple[Callable[[Array], Array], Array, Array]:
        """A spline for the log density over the trusted nodes, their ends, and its slopes."""
        first, last = np.flatnonzero(self.masses > self.noise)[[0, -1]]
        nodes = np.arange(first, last + 1)
        w = self.line.w[0, nodes]
        values = np.log(np.maximum(self.masses[nodes], self.noise / 10))
        values -= self.line.log_cell[0, nodes] + self.domain.log_slope(w)
        slopes = (values[[1, -1]] - values[[0, -2]]) / (w[[1, -1]] - w[[0, -2]])
        is_level = (np.abs(slopes) < 0.2) & np.isfinite([self.domain.low, self.domain.high])
        spline = make_interp_spline(nodes, values, min(7, len(nodes) - 1))
        return spline, w[[0, -1]], np.where(is_level, 0, slopes)

    @np.errstate(all="ignore")
    def pdf(self, x: Array) -> Array:
        """The density, which goes on as a power of the distance to a bound past the last node."""
        spline, ends, slopes = self._log_density
        w = self.domain.coordinate(x).clip(-1e4, 1e4)
        inner = w.clip(*ends)
        log_density = spline(self.line.locate(self.domain.value(inner))[0].clip(0, 1e9))
        density = np.exp(log_density + (w - inner) * slopes[(w > inner).astype(int)])
        is_outside = (x < self.domain.low) | (x > self.domain.high) | np.isinf(x)
        return np.where(is_outside, 0, density)


@np.errstate(all="ignore")
def project(lattice: Lattice, function: Function, name: str, domain: Domain) -> Curve:
    """The distribution of the value whose coordinate on `domain` is `function` of the lattice's.

    The lattice gives its Fourier transform, which falls with the frequency until the spacing of
    the nodes makes it rise again. It is cut off in between. Where it never falls far enough, the
    masses are first interpolated onto closer nodes.
    """
    nodes = list(lattice.nodes)
    values = np.asarray(function(np.ix_(*nodes)))
    masses = lattice.summed_like(values)
    fineness, tries = np.ones(len(nodes), int), []
    strides = np.array([_stride(values, masses, k) for k in range(masses.ndim)])
    for _ in range(_MAX_DOUBLINGS):
        tries.append(_smoothed(values, masses, name, domain, max(strides / fineness)))
        error, answer = tries[-1][1], lattice.tolerance.answer
        is_stuck = len(tries) > 2 and tries[-3][1] / 2 < error < answer / 5
        if error < answer / 15 or is_stuck or 2 * masses.size > _MAX_POINTS:
            break
        axis = int(np.argmax(strides / fineness))
        fineness[axis] *= 2
        masses = _doubled(masses, axis)
        positions = np.arange(masses.shape[axis]) / fineness[axis]
        nodes[axis] = lattice.lines[axis].coordinate(_ONLY, positions)
        values = function(np.ix_(*nodes))
    curve, error = min(tries, key=lambda each: each[1])
    if error > 1e-4:
        raise GridError(f"The grid cannot resolve the posterior of {name}. Try narrower priors.")
    return curve


def _stride(values: Array, masses: Array, axis: int) -> float:
    """The average change in the value from one node to the next along an axis."""
    steps = np.moveaxis(np.nan_to_num(np.abs(np.diff(values, axis=axis))), axis, 0)
    return float(np.sum(steps * np.moveaxis(masses, axis, 0)[1:]))


def _doubled(masses: Array, axis: int) -> Array:
    """Masses at nodes half as far apart, by Fourier interpolation."""
    size = fft.next_fast_len(masses.shape[axis], real=True)
    finer = fft.irfft(fft.rfft(masses, size, axis), 2 * size, axis)
    return np.asarray(finer.take(np.arange(2 * masses.shape[axis] - 1), axis))


def _smoothed(
    values: Array, masses: Array, name: str, domain: Domain, stride: float
) -> tuple[Curve, float]:
    """The smooth curve behind weighted points `stride` apart, and the likely error of its CDF."""
    kept = (np.abs(masses) > 1e-7 / masses.size) & np.isfinite(values)
    values, masses = values[kept], masses[kept]
    # The centre and scale of the steeper side, from a sample of the points.
    some, weights = (each[:: 1 + 2 * (len(values) // 60_000)] for each in (values, masses))
    weights = np.abs(weights) / np.abs(weights).sum()
    mean, variance = mean_and_variance(some, weights)
    cells = ((some - mean) * (40 / variance**0.5) + 200).clip(0, 400).astype(int)
    places = np.interp([0.05, 0.5, 0.95], np.bincount(cells, weights, 401).cumsum(), range(401))
    low, centre, high = mean + (places - 199) * variance**0.5 / 40
    scale = min(high - centre, centre - low) / 1.645
    t = 5 * np.arcsinh((values - centre) / (5 * scale))
    start = np.floor(t.min()) - 4
    fineness = 64 * int(np.clip(scale / stride / 8, 1, 16))  # bins to a unit of t: about an sd
    size = fft.next_fast_len(int(t.max() - start) + 5, real=True) * fineness
    # Each mass is shared among three bins by a quadratic spline, whose blur is then divided out.
    position = (t - start) * fineness + 0.5
    middle = position.astype(int)
    above = position - middle
    whole, first, second = (
        np.bincount(middle, m, size) for m in (masses, masses * above, masses * above**2)
    )
    left, right = (whole + second) / 2 - first, second / 2
    bins = whole - left - right + np.roll(left, -1) + np.roll(right, 1)
    k = np.arange(size // 8)
    spectrum = fft.rfft(bins)[k] / np.sinc(k / size) ** 3
    # What is cut off, or wrongly kept, near each frequency bounds the error of the CDF.
    totals = np.append(0, np.cumsum(np.abs(spectrum[1:] / (np.pi * k[1:])) ** 2))
    # Past the first alias the transform is small again, but no longer true.
    alias = size / fineness * scale / stride
    cuts = k[8 : int(np.clip(0.62 * alias, 9, len(k) / 1.3))]
    errors = np.sqrt(
        (totals[(1.25 * cuts).astype(int)] - totals[(0.85 * cuts).astype(int)]) * cuts / 8
    )
    cut, error = cuts[errors.argmin()], errors.min()
    count = min(2 * int(1.4 * cut) + 1, 2 * len(k) - 1)
    shares = fft.irfft(spectrum * erfc((k / cut - 1.05) / 0.08) / 2, count)
    step = size / fineness / count
    first = round(start / step)  # a span's nodes are whole steps from 0
    shift = np.exp(2j * np.pi * np.arange(count // 2 + 1) * (first - start / step) / count)
    shares = fft.irfft(fft.rfft(shares) * shift, count)
    span = Span((first + 0.25) * step, (first + count - 1.25) * step, step)
    line = Lines(name, domain, np.array([centre]), np.array([scale]), span)
    return Curve(line, shares / shares.sum(), max(30 * error, 1e-9)), float(error)
