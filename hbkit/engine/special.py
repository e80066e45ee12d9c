"""Beta, gamma and count distributions that keep their digits for any size of parameter.

`scipy.stats.betabinom.logpmf` subtracts log-gamma terms, which cancel once the size is large.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import betainc, gammainc, gammaln, ndtr, xlog1py, xlogy

from hbkit.arrays import Array, blocks

Curves = Callable[..., tuple[Array, Array]]

TINY = 1e-290  # the least beta parameter
MAX_EXPECTED = 1e18  # the largest Poisson mean that NumPy draws from
LOG_TWO_PI = np.log(2 * np.pi)
_LOG_ROOT_TWO_PI = LOG_TWO_PI / 2
_LARGE = 300  # with its shapes above this, the saddlepoint gives a CDF to eight digits
_OCTAVES, _THINNED = 3, 22  # so many Chebyshev nodes give every digit over so many octaves


def stirling_error(x: Array) -> Array:
    """log Gamma(x) minus Stirling's approximation to it."""
    r = 1 / np.maximum(x, 20)
    r2 = r * r
    error = r * (1 / 12 - r2 * (1 / 360 - r2 * (1 / 1260 - r2 * (1 / 1680 - r2 / 1188))))
    if (is_small := x < 20).any():
        small = x[is_small].astype(float)
        error[is_small] = gammaln(small) - (small - 0.5) * np.log(small) + small - _LOG_ROOT_TWO_PI
    return error


def log_multichoose(a: Array, k: Array) -> Array:
    """log of Gamma(a + k) / (Gamma(a) k!), from terms no larger than the result."""
    a, some = np.maximum(a, TINY), np.where(k > 0, k, 1)
    main = (a - 0.5) * np.log1p(some / a) + some * np.log1p(a / some)
    own = np.log(some) / 2 + _LOG_ROOT_TWO_PI + stirling_error(some)
    return np.where(k > 0, main + stirling_error(a + some) - stirling_error(a) - own, 0)


def beta_binomial_logpmf(events: Array, trials: Array, a: Array, b: Array) -> Array:
    """Three log-gamma ratios, arranged so that no term is much larger than the trials."""

    def excess(size: Array, count: Array) -> Array:
        """log Gamma(size + count) / Gamma(size), less count * (log(size + count) - 1)."""
        main = (size - 0.5) * np.log1p(count / size)
        return main + stirling_error(size + count) - stirling_error(size)

    others, total = trials - events, a + b + trials
    ways = log_multichoose(others + 1.0, events)
    shares = xlogy(events, (a + events) / total) + xlogy(others, (b + others) / total)
    return ways + shares + excess(a, events) + excess(b, others) - excess(a + b, trials)


def negative_binomial_logpmf(events: Array, shape: Array, mean: Array) -> Array:
    """A Poisson count with a gamma mean, as its value at `mean = events` less a deviance."""
    some, total = np.maximum(events, 1.0), shape + events
    errors = stirling_error(shape + some) - stirling_error(shape) - stirling_error(some)
    peak = errors - (np.log(some) + np.log1p(some / shape)) / 2 - _LOG_ROOT_TWO_PI
    miss, ratio = (events - mean) / (shape + mean), total / (shape + mean)
    others = shape * _log_one_plus(miss, ratio)
    own = some * _log_one_plus(-miss * shape / some, ratio * mean / some)
    return others + np.where(events > 0, peak + own, 0)


def _log_one_plus(x: Array, one_plus_x: Array) -> Array:
    return np.where(x > -0.5, np.log1p(x), np.log(one_plus_x))


def negative_binomial_cdf(events: Array, shape: Array, mean: Array) -> Array:
    shape = np.minimum(shape, 1e10 * (mean + 1))  # which is the Poisson, to ten digits
    swap, x = shape > mean, np.minimum(shape, mean) / (shape + mean)
    a, b = np.where(swap, events + 1, shape), np.where(swap, shape, events + 1)
    tail = beta_curves(x, a, b, with_cdf=True)[0]
    return np.where(swap, 1 - tail, tail)


def thinned(values: Array, weights: Array) -> tuple[Array, Array]:
    """Fewer values, and weights that give the same sum of anything smooth in log(value).

    `values` are positive, and `weights` has rows of as many. Equal values are merged, and a few
    Chebyshev nodes stand for each crowded stretch. The result is sorted.
    """
    if len(pieces := list(blocks(len(values), 1))) > 1:  # sorting is quick only in the cache
        values, weights = _joined([thinned(values[each], weights[:, each]) for each in pieces])
    values, place = np.unique(values, return_inverse=True)
    weights = np.array([np.bincount(place, each, len(values)) for each in weights], float)
    if len(values) <= 100:
        return values, weights
    nodes = chebyshev.chebpts1(_THINNED)
    basis = chebyshev.chebvander(nodes, _THINNED - 1)
    cuts = np.flatnonzero(np.diff(np.floor(np.log2(values) / _OCTAVES))) + 1
    parts = []
    for some, theirs in zip(np.split(values, cuts), np.split(weights, cuts, -1), strict=True):
        if len(some) > _THINNED:
            width = np.log(some[-1] / some[0])
            terms = chebyshev.chebvander(2 * np.log(some / some[0]) / width - 1, _THINNED - 1)
            some = some[0] * np.exp(width * (nodes + 1) / 2)
            theirs = np.linalg.solve(basis.T, (theirs @ terms).T).T
        parts.append((some, theirs))
    return _joined(parts)


def _joined(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    values, weights = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
    return values, weights


class Tally:
    """Sums `log_multichoose(a, k)` over many counts k, at a cost that does not grow with them."""

    def __init__(self, counts: Array) -> None:
        values, totals = np.array(np.unique(counts, return_counts=True), dtype=float)
        self.values, self.weights = values[values > 0], totals[values > 0]
        self.count = self.weights.sum()
        self.largest = self.values.max(initial=0)
        self.values, (self.weights,) = thinned(self.values, self.weights[None])
        self.log_factorials = gammaln(self.values + 1) @ self.weights

    def __call__(self, a: Array) -> Array:
        flat = np.maximum(a, TINY).ravel()
        total = np.empty_like(flat)
        plain = (flat + self.largest) * self.count < 1e6  # too small for cancellation to matter
        for where in np.flatnonzero(plain), np.flatnonzero(~plain):
            for block in blocks(len(where), len(self.values)):
                each = flat[where[block]]
                if plain[where[0]]:
                    each = each.astype(float)
                    sums = gammaln(each[:, None] + self.values) @ self.weights
                    total[where[block]] = sums - self.count * gammaln(each) - self.log_factorials
                else:
                    terms = log_multichoose(each[:, None], self.values.astype(flat.dtype))
                    total[where[block]] = terms @ self.weights
        return total.reshape(a.shape)

    def change(self, start: Array, a: Array, step: Array) -> Array:
        """`self(a) - self(start)`, from terms that shrink with the `step` between them.

        `start` is a column, and the others have a row for each of its values.
        """
        total, k = np.empty(a.shape), self.values
        start, a = np.maximum(start, TINY), np.maximum(a, TINY)
        for block in blocks(len(a), a.shape[1] * len(k)):
            old, new, shift = start[block, :, None], a[block, :, None], step[block, :, None]
            share, growth = shift / (old + k), (new + k) / (old + k)
            terms = (old - 0.5) * _log_one_plus(-share * (k / new), growth * (old / new))
            terms += shift * np.log1p(k / new) + k * _log_one_plus(share, growth)
            total[block] = (
                terms + stirling_error(new + k) - stirling_error(old + k)
            ) @ self.weights
        return total - self.count * (stirling_error(a) - stirling_error(start))


def beta_curves(x: Array, a: Array, b: Array, with_cdf: bool) -> tuple[Array, Array]:
    """The beta distribution's CDF (if asked for) and its density."""

    def plain(x: Array, a: Array, b: Array) -> tuple[Array, Array]:
        kernel, size = xlogy(a - 1, x) + xlog1py(b - 1, -x), a + b
        if size.max(initial=0) < 1e5:
            pdf = np.exp(kernel + gammaln(size) - gammaln(a) - gammaln(b))
        else:
            pdf = np.exp(kernel + log_multichoose(a, b) + np.log(b))
        return betainc(a, b, x) if with_cdf else pdf, pdf

    def large(x: Array, a: Array, b: Array) -> tuple[Array, Array]:
        p, q = a / (a + b), b / (a + b)
        cdf, bell = _saddlepoint(np.where(p < q, x - p, q - (1 - x)) / (p * q), p, q, a * q)
        return cdf, bell / np.maximum(x * (1 - x), TINY)

    return _either(np.minimum(a, b) > _LARGE, large, plain, x, a, b)


def gamma_curves(x: Array, shape: Array, mean: Array, with_cdf: bool) -> tuple[Array, Array]:
    """The gamma distribution's CDF (if asked for) and its density."""

    def plain(ratio: Array, shape: Array) -> tuple[Array, Array]:
        pdf = np.exp(xlogy(shape - 1, ratio) + shape * (np.log(shape) - ratio) - gammaln(shape))
        return gammainc(shape, shape * ratio) if with_cdf else pdf, pdf

    def large(ratio: Array, shape: Array) -> tuple[Array, Array]:
        cdf, bell = _saddlepoint(np.minimum(ratio - 1, 10), 1e-100, 1, shape)
        return cdf, bell / np.maximum(ratio, TINY)

    cdf, pdf = _either(shape > _LARGE, large, plain, np.minimum(x / mean, 1e200), shape)
    return cdf, pdf / mean


def _either(condition: Array, if_so: Curves, if_not: Curves, *values: Array) -> tuple[Array, Array]:
    """Each function's pair of curves, computed only where it applies."""
    if not condition.any() or condition.all():
        return (if_so if condition.any() else if_not)(*values)
    condition, *arrays = np.broadcast_arrays(condition, *values)
    cdf, pdf = np.empty((2, *condition.shape))
    for where, curves in (condition, if_so), (~condition, if_not):
        cdf[where], pdf[where] = curves(*(each[where] for each in arrays))
    return cdf, pdf


def _saddlepoint(miss: Array, p: Any, q: Any, size: Array) -> tuple[Array, Array]:
    """A beta with mean p = 1 - q and a + b = size / (p q), at p + p q miss.

    Gives its CDF, by Lugannani and Rice's formula with the next term's value at the mean, and the
    density of its logit. As p goes to 0 it is a gamma. Many times quicker than `betainc`.
    """
    root, tilt, cubes = np.sqrt(size), q - p, 1 - 3 * p * q
    up, down = np.maximum(q * miss, -1), np.maximum(-p * miss, -1)
    w = np.copysign(
        np.sqrt(2 * np.abs((up - np.log1p(up)) / q + (down - np.log1p(down)) / p)), miss
    )
    gap = 1 / w - 1 / miss
    if (is_near := np.abs(miss) < 1e-3).any():  # those differences cancel: use their series
        gap = np.where(is_near, tilt / 3 + miss * (tilt**2 / 6 - cubes / 4), gap)
        w = np.where(is_near, miss / (1 + miss * gap), w)
    w = w * root
    bell = np.exp(-(w**2) / 2 - _LOG_ROOT_TWO_PI)
    further = tilt * (0.6 * (1 - 2 * p * q) - 1.25 * cubes + 35 / 54 * tilt**2) / size
    # Stirling's error for a + b, less those for a and b.
    return ndtr(w) + bell * (gap - further) / root, bell * root * np.exp((p * q - 1) / (12 * size))
