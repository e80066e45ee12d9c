"""The trapezoid rule along many lines at once, and the tests that say when it can be trusted.

A line's nodes are evenly spaced in t and lie at w = centre + scale * 5 sinh(t / 5): even near the
peak, ever wider in the tails. On a smooth density that vanishes at both ends, the rule's error
falls geometrically with the step, and the masses at the nodes determine the whole curve.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, floor

import numpy as np
from scipy import fft
from scipy.special import wrightomega

from hbkit.arrays import Array, log_sum_exp, shares
from hbkit.engine.domain import Domain
from hbkit.engine.peaks import NEGLIGIBLE, Peaks

_STRETCH = 5.0
_EDGE_MASS = 1e-10  # the most that an outermost node may hold
_ROUGHNESS = 5e-7  # about the error at twice the step; the rule's own is far smaller
_UPSAMPLING = 12
_MAX_NODES = 40_000  # on one line


class GridError(ValueError):
    """The posterior is improper, or the grid cannot resolve it to six digits."""


@dataclass(frozen=True)
class Span:
    """The range of t and the step between nodes.

    Beyond a knee the density has no more detail, only a tail. There t runs exponentially faster.
    """

    low: float = -6.0
    high: float = 6.0
    step: float = 0.5
    knees: tuple[float, float] | None = None
    longest: float = 0.5  # a step at which no peak could hide

    @classmethod
    def first(cls, axis: Domain, scale: float) -> "Span":
        """A first try. On a log or logit axis, a broad peak has long tails and finer detail."""
        if axis.is_linear:
            return cls()
        half = min(max(6, 2 + 16 * scale), 12)
        return cls(-half, half, min(0.5, max(0.22 / scale, 0.1)))

    @cached_property
    def t(self) -> Array:
        return self.step * np.arange(floor(self.low / self.step), ceil(self.high / self.step) + 1)

    @property
    def stride(self) -> int:
        """Every so many nodes, a peak still shows in the log density."""
        return int(2 ** np.clip(np.floor(np.log2(4 * self.longest / self.step)), 0, 4))

    def scaled(self, factor: float) -> "Span":
        return replace(self, step=self.step * factor)

    def hastened(self, t: Array) -> tuple[Array, Array | float]:
        """What takes the place of t, and its slope."""
        if not self.knees:
            return t, 1.0
        left, right = np.exp(np.minimum([self.knees[0] - t, t - self.knees[1]], 7))
        return t - left + right, 1 + left + right

    def unhastened(self, fast: Array) -> Array:
        if not self.knees:
            return fast
        fast = np.clip(fast, -1000, 1000)
        t = fast + wrightomega(self.knees[0] - fast) - wrightomega(fast - self.knees[1])
        for _ in range(2):  # that was exact for one knee at a time
            value, slope = self.hastened(t)
            t = t - (value - fast) / slope
        return np.asarray(t)

    def bent(self, low: float, high: float) -> "Span":
        """The same range, with knees outside these values of t."""
        span = replace(self, knees=(min(low, 0) - 2, max(high, 0) + 2))
        low, high = span.unhastened(np.array([self.low, self.high]))
        return replace(span, low=low, high=high)

    def covering(self, peaks: Peaks, axis: Domain, log_weight: Array | float = 0.0) -> "Span":
        """Widen and refine until no peak that matters can hide between or beyond the nodes."""
        if peaks.centre.shape[1] == 1:
            return self
        centre, scale = peaks.anchor(axis)
        log_mass = peaks.log_mass + np.reshape(log_weight, (-1, 1))
        matters = log_mass >= log_mass.max() - NEGLIGIBLE
        z = ((peaks.centre - centre[:, None]) / (_STRETCH * scale[:, None]))[matters]
        t, width = _STRETCH * np.arcsinh(z), (peaks.scale / scale[:, None])[matters]
        step = min(self.step, 2 * (width / np.hypot(1, z)).min())
        return Span(
            min(self.low, t.min() - step), max(self.high, t.max() + step), step, longest=step
        )

    def roughness(self, masses: Array) -> Array:
        """Each line's Fourier amplitude at the highest frequencies; two, as one can vanish."""
        phase = np.pi * np.arange(len(self.t))
        waves = masses @ np.stack([np.cos(phase), np.cos(0.9 * phase), np.sin(0.9 * phase)], 1)
        return np.maximum(np.abs(waves[:, 0]), np.hypot(waves[:, 1], waves[:, 2]) / 5)

    def spare(self, masses: Array) -> float:
        """The factor by which the step could grow before the highest frequency held anything."""
        size = 2 * fft.next_fast_len(len(self.t), real=True)
        amplitudes = np.abs(fft.rfft(masses, size)).sum(axis=0)
        factor = size / 2 / (1 + np.flatnonzero(amplitudes > _ROUGHNESS / 10)[-1])
        return float(np.clip(factor, 1, 6))

    def improved(self, importance: Array, noise: float = 0, slack: float = 1) -> "Span":
        """A better span for lines whose nodes hold `importance`; this span if it is adequate.

        Roughness up to `noise` has another cause, which a finer step would not cure. The
        span may miss its tolerances by a factor of `slack`.
        """
        t, columns = self.t, importance.sum(axis=0)
        edge, roughness = max(columns[0], columns[-1]), self.roughness(importance).sum()
        is_rough = roughness > slack * _ROUGHNESS + 2 * edge + noise
        if edge <= slack * _EDGE_MASS and not is_rough:
            return self
        held = t[columns > slack * _EDGE_MASS / 100]
        low, high = max(t[0], held[0] - self.step), min(t[-1], held[-1] + self.step)
        if columns[0] > slack * _EDGE_MASS:
            low = self._widened(low, -1)
        if columns[-1] > slack * _EDGE_MASS:
            high = self._widened(high, 1)
        step = self.step * (0.5 if roughness > 1e-5 else 0.7) ** is_rough
        return replace(self, low=low, high=high, step=step)

    def _widened(self, end: float, way: int) -> float:
        fast, haste = self.hastened(np.array(end))
        return float(
            self.unhastened(fast + way * np.maximum(2, abs(fast) * (1.5 if haste > 20 else 0.5)))
        )


class Lines:
    """Nodes along each of several lines. `weigh` gives them their masses."""

    log_mass: Array

    def __init__(self, name: str, axis: Domain, centre: Array, scale: Array, span: Span) -> None:
        if (span.high - span.low) / span.step > _MAX_NODES:
            raise too_rough(name)
        self.name, self.axis, self.span = name, axis, span
        self.centre, self.scale = centre, scale
        self.w = self.coordinate(np.arange(len(centre))[:, None], np.arange(len(span.t)))
        t, haste = span.hastened(span.t)
        self.log_cell = np.log(scale)[:, None] + np.log(span.step * haste * np.cosh(t / _STRETCH))

    def weigh(self, log_density: Array) -> "Lines":
        self.log_mass = np.fmax(log_density + self.log_cell, -np.inf)
        return self

    def improved(self, importance: Array, noise: float = 0, slack: float = 1) -> Span:
        """The span to try next, or this one. Refuses mass at the limits of floating point."""
        if importance[self.axis.overflows(self.w)].sum() > 100 * _EDGE_MASS:
            raise GridError(
                f"The posterior of {self.name} has mass at values too extreme for floating point. "
                f"Give {self.name} a prior with a lighter tail."
            )
        return self.span.improved(importance, noise, slack)

    def coordinate(self, line: Array, position: Array) -> Array:
        """w at a position along a line, counted in cells from its first node."""
        t, _ = self.span.hastened(self.span.t[0] + self.span.step * position)
        w = self.centre[line] + self.scale[line] * (_STRETCH * np.sinh(t / _STRETCH))
        return np.clip(w, -1e150, 1e150)

    def locate(self, x: Array, line: Array | slice = slice(None)) -> tuple[Array, Array]:
        """The position of x (lines on the last axis), and the number of cells per unit of x."""
        position, rate = self.place(w := self.axis.coordinate(x), line)
        return position, np.where(rate > 0, rate * np.exp(-self.axis.log_slope(w)), 0)

    def place(self, w: Array, line: Array | slice) -> tuple[Array, Array]:
        """The same for a coordinate w."""
        span, scale = self.span, self.scale[line]
        z = (w - self.centre[line]) / (_STRETCH * scale)
        t = span.unhastened(_STRETCH * np.arcsinh(z))
        cell = scale * span.step * np.hypot(1, z) * span.hastened(t)[1]
        return (t - span.t[0]) / span.step, np.where(np.isfinite(z), 1 / cell, 0)

    @cached_property
    def log_total(self) -> Array:
        return log_sum_exp(self.log_mass, axis=1)

    @cached_property
    def share(self) -> Array:
        """Each node's share of its own line's mass."""
        return shares(self.log_mass, axis=1)

    @cached_property
    def _curve(self) -> tuple[Array, Array]:
        """Each line's CDF and density at finer positions, by Fourier interpolation."""
        size = len(self.span.t) | 1  # odd, so that no frequency is ambiguous
        while fft.next_fast_len(size) != size:
            size += 2
        spectrum = fft.rfft(self.share, size) * _UPSAMPLING
        frequency = 2j * np.pi * np.arange(1, spectrum.shape[1]) / size
        density = fft.irfft(spectrum, size * _UPSAMPLING)
        spectrum[:, 1:] /= frequency
        cdf = fft.irfft(spectrum, size * _UPSAMPLING) + np.arange(size * _UPSAMPLING) / (
            size * _UPSAMPLING
        )
        return cdf - cdf[:, :1], density

    def interpolate(self, line: Array, position: Array) -> tuple[Array, Array]:
        """A line's own CDF, and its density per cell, at any position."""
        cdf, density = self._curve
        last = (len(self.span.t) - 1) * _UPSAMPLING
        fine = np.clip(position * _UPSAMPLING, 0, last)
        left = np.minimum(fine.astype(int), last - 1)
        u, base = fine - left, cdf[line, left]
        rise = cdf[line, left + 1] - base
        d0, d1 = density[line, left] / _UPSAMPLING, density[line, left + 1] / _UPSAMPLING
        c2, c3 = 3 * rise - 2 * d0 - d1, d0 + d1 - 2 * rise  # cubic Hermite
        slope = np.maximum(d0 + u * (2 * c2 + 3 * u * c3), 0) * _UPSAMPLING
        value = np.where(fine < last, base + u * (d0 + u * (c2 + u * c3)), 1)
        return value, np.where((fine > 0) & (fine < last), slope, 0)

    def positions(self, q: Array) -> Array:
        """Each line's quantiles q, as positions: (lines, quantiles). Fine enough for draws."""
        cdf = np.maximum.accumulate(self._curve[0], axis=1)
        fine = np.arange(cdf.shape[1]) / _UPSAMPLING
        return np.array([np.interp(q, each, fine) for each in cdf])


def stretched(w: Array, centre: Array, scale: Array) -> Array:
    """The t at which a line with no knees reaches w."""
    return np.asarray(_STRETCH * np.arcsinh((w - centre) / (_STRETCH * scale)))


def too_rough(name: str) -> GridError:
    return GridError(
        f"The grid cannot resolve the posterior of {name} to six digits. Either a prior has a "
        "jump or a corner (choose a smooth one), or the posterior has peaks of vastly different "
        "widths (narrow the priors), or the data have more digits than a float holds."
    )
