"""The distributions that a group can have once the hyperparameters are known.

Unlike scipy's, they cost nothing to create and keep their digits for any size of parameter.
Parameters are arrays, which broadcast.
"""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit, log_expit, ndtr

from hbkit.arrays import Array
from hbkit.engine import special
from hbkit.engine.bumps import Bell, Bump, Lopsided
from hbkit.engine.domain import POSITIVE, REAL, UNIT, Domain

_WIDE = 7  # standard deviations beyond which a bell holds nothing
_LONG = 25  # and the same for an exponential tail
_SHARPEST = 1e18  # with a larger shape, a law is narrower than the digits of its mean


class Law(Protocol):
    """What averaging over the grid needs."""

    @property
    def domain(self) -> Domain: ...

    def moments(self) -> tuple[Array, Array]:
        """The mean and the variance."""

    def curves(self, x: Array, with_cdf: bool) -> tuple[Array, Array]:
        """The CDF and the density at x. Without `with_cdf` the first may be anything."""

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array: ...


class Extent(NamedTuple):
    """Where laws lie, in their domain's coordinate."""

    middle: Array
    sd: Array
    below: Array  # how far the mass reaches from the middle
    above: Array


class Ordered(Law, Protocol):
    """What tables and ranking need too. In ranking, parameters have the shape (cases, groups)."""

    def bump(self) -> Bump:
        """The density of the coordinate."""

    def extent(self) -> Extent: ...

    def log_kernel(self, origin: Array, offsets: Array) -> Array:
        """The coordinate's log density but for a constant, as (cases, groups, offsets).

        `origin` is a column, and `offsets` from it have a row for each case.
        """


class Normal(NamedTuple):
    mean: Array
    variance: Array

    @property
    def domain(self) -> Domain:
        return REAL

    def moments(self) -> tuple[Array, Array]:
        return self.mean, self.variance

    def curves(self, x: Array, with_cdf: bool) -> tuple[Array, Array]:
        sd = np.sqrt(self.variance) + 1e-300
        z = (x - self.mean) / sd
        density = np.exp(-(z**2 + special.LOG_TWO_PI) / 2) / sd
        return ndtr(z) if with_cdf else density, density

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return self.mean + np.sqrt(self.variance) * rng.standard_normal(shape)

    def bump(self) -> Bump:
        return Bell(*np.broadcast_arrays(self.mean, np.sqrt(self.variance) + 1e-300))

    def extent(self) -> Extent:
        sd = np.sqrt(self.variance) + 1e-15 * np.abs(self.mean) + 1e-150  # so that equals tie
        return Extent(self.mean, sd, _WIDE * sd, _WIDE * sd)

    def log_kernel(self, origin: Array, offsets: Array) -> Array:
        z = offsets[:, None] - (self.mean - origin)[..., None]
        z *= z
        z *= (-0.5 / self.extent().sd ** 2)[..., None]
        return z


class Beta(NamedTuple):
    a: Array
    b: Array

    @property
    def domain(self) -> Domain:
        return UNIT

    def moments(self) -> tuple[Array, Array]:
        size = self.a + self.b
        mean = self.a / size
        return mean, mean * (self.b / size) / (size + 1)

    def curves(self, x: Array, with_cdf: bool) -> tuple[Array, Array]:
        return special.beta_curves(x, self.a, self.b, with_cdf)

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.beta(self.a, self.b, shape)

    def _blunted(self) -> tuple[Array, Array]:
        factor = np.minimum(_SHARPEST / np.minimum(self.a, self.b), 1)
        return np.maximum(self.a * factor, 1e-9), np.maximum(self.b * factor, 1e-9)

    def bump(self) -> Bump:
        return Lopsided.of(np.log(self.a) - np.log(self.b), self.a, self.b)

    def extent(self) -> Extent:
        a, b = self._blunted()
        sd = np.sqrt(1 / (a + 1) + 1 / (b + 1))
        return Extent(np.log((a + 1) / (b + 1)), sd, _reach(sd, a), _reach(sd, b))

    def log_kernel(self, origin: Array, offsets: Array) -> Array:
        logs = _log_ratio(origin, offsets), _log_ratio(-origin, -offsets)  # of x, and of 1 - x
        return np.stack(self._blunted(), axis=2) @ np.stack(logs, axis=1)


class Gamma(NamedTuple):
    shape: Array
    rate: Array

    @property
    def domain(self) -> Domain:
        return POSITIVE

    def moments(self) -> tuple[Array, Array]:
        mean = self.shape / self.rate
        return mean, mean / self.rate

    def curves(self, x: Array, with_cdf: bool) -> tuple[Array, Array]:
        return special.gamma_curves(x, self.shape, self.shape / self.rate, with_cdf)

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.standard_gamma(self.shape, shape) / self.rate

    def _blunted(self) -> tuple[Array, Array]:
        factor = np.minimum(_SHARPEST / self.shape, 1)
        return np.maximum(self.shape * factor, 1e-9), self.rate * factor

    def bump(self) -> Bump:
        return Lopsided.of(np.log(self.shape) - np.log(self.rate), self.shape, np.inf)

    def extent(self) -> Extent:
        shape, rate = self._blunted()
        sd = (shape + 1) ** -0.5
        above = np.log1p(_WIDE * sd + _LONG * sd**2)
        return Extent(np.log((shape + 1) / rate), sd, _reach(sd, shape), above)

    def log_kernel(self, origin: Array, offsets: Array) -> Array:
        shape, rate = self._blunted()
        terms = np.stack([offsets, -np.expm1(np.minimum(offsets, 600))], axis=1)
        return np.stack([shape, rate * np.exp(origin)], axis=2) @ terms


class NegativeBinomial(NamedTuple):
    """A Poisson count whose rate is gamma. Its curves at x are those of the count below x."""

    shape: Array
    mean: Array

    @property
    def domain(self) -> Domain:
        return POSITIVE

    def moments(self) -> tuple[Array, Array]:
        return self.mean, self.mean + self.mean**2 / self.shape

    def curves(self, x: Array, with_cdf: bool) -> tuple[Array, Array]:
        pmf = np.exp(special.negative_binomial_logpmf(np.floor(x), self.shape, self.mean))
        return special.negative_binomial_cdf(np.floor(x), *self) if with_cdf else pmf, pmf

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        expected = Gamma(self.shape, self.shape / self.mean).draw(shape, rng)
        return rng.poisson(np.minimum(expected, special.MAX_EXPECTED))


def _reach(sd: Array, power: Array) -> Array:
    """The length of a tail that starts as a bell and goes on as exp(-power * distance)."""
    return _WIDE * sd + _LONG / power


def _log_ratio(origin: Array, offsets: Array) -> Array:
    """log of expit(origin + offsets) / expit(origin), to full precision for small offsets."""
    near = -np.log1p(expit(-origin) * np.expm1(-np.clip(offsets, -1, 1)))
    return np.where(np.abs(offsets) < 1, near, log_expit(origin + offsets) - log_expit(origin))
