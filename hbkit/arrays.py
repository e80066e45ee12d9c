"""Array types and small helpers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Seed = int | np.random.Generator | None
Frozen = Any  # a frozen scipy distribution; scipy exports no type for one

_BLOCK = 2**16  # elements in a temporary array: small enough to stay in the cache


def blocks(count: int, cost: int) -> Iterator[slice]:
    """Split `count` items, each needing `cost` elements of scratch space, into slices."""
    size = max(1, _BLOCK // max(cost, 1))
    return (slice(start, start + size) for start in range(0, count, size))


def log_sum_exp(values: Array, axis: int | None = None) -> Array:
    """`scipy.special.logsumexp` without its overhead, which would dominate a small fit."""
    top = np.maximum(values.max(axis=axis, keepdims=True), -1e300)
    return np.log(np.exp(values - top).sum(axis=axis)) + top.squeeze(axis)


def shares(log_masses: Array, axis: int | None = None) -> Array:
    """Masses scaled to add up to 1, to full precision however large their logs."""
    masses = np.exp(log_masses - np.maximum(log_masses.max(axis=axis, keepdims=True), -1e300))
    return np.asarray(masses / np.maximum(masses.sum(axis=axis, keepdims=True), 1))


def mean_and_variance(
    values: Array, weights: Array, variances: Array | float = 0
) -> tuple[float, float]:
    """The moments of a mixture whose components have these means and variances."""
    mean = float(values @ weights)
    return mean, float((variances + (values - mean) ** 2) @ weights)


def cholesky(rows: Array) -> Array:
    """Turn [A B] into [U, U'^-1 B] in place, where U'U = A. Only U's upper triangle is set.

    The first two axes are the matrix's, which is far quicker than LAPACK for many small ones.
    Nor does it give up on them all when rounding spoils one.
    """
    for k in range(len(rows)):
        rows[k, k:] -= np.einsum("ij...,i...->j...", rows[:k, k:], rows[:k, k])
        rows[k, k:] /= np.sqrt(rows[k, k])
    return rows
