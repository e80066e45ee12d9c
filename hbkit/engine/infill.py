"""A costly, smooth function along rows of nodes, interpolated wherever that is as good."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import correlate1d, maximum_filter1d

from hbkit.arrays import Array

_MIDPOINT = np.array([-5, 49, -245, 1225, 1225, -245, 49, -5]) / 2048  # by a polynomial through 8
_DOUBT = np.array([1, -8, 28, -56, 70, -56, 28, -8, 1]) / 256  # 4 times what 2 more nodes would add


def infilled(
    function: Callable[[Array, Array], Array],
    shape: tuple[int, ...],
    stride: int,
    tolerance: Callable[[Array, slice], Array],
) -> Array:
    """`function(rows, columns)` at every node. No feature may hide between nodes `stride` apart.

    `tolerance(values, columns)` is the error allowed near the values known so far.
    """
    values, rows = np.empty(shape), np.arange(shape[0])[:, None]
    known = np.broadcast_arrays(rows, np.arange(0, shape[1], stride))
    values[:, ::stride] = function(*(each.ravel() for each in known)).reshape(len(rows), -1)
    while stride > 1:
        coarse, middles = values[:, ::stride], values[:, stride // 2 :: stride]
        doubt = np.abs(correlate1d(coarse, _DOUBT, mode="nearest"))
        is_unsure = ~(doubt < tolerance(coarse, slice(None, None, stride)))
        count, stride = middles.shape[1], stride // 2
        middles[:] = correlate1d(coarse, _MIDPOINT, mode="nearest", origin=-1)[:, :count]
        row, place = np.nonzero(maximum_filter1d(is_unsure, 4, origin=-1)[:, :count])
        middles[row, place] = function(row, stride * (2 * place + 1))
    return values


def allowed_error(mass: Array, slack: float) -> Array:
    """For a log likelihood or a probability, at nodes with these shares of the posterior."""
    budget = 3e-8 / max(int(np.sum(mass > 1e-7)), 1)
    return np.asarray(np.minimum(budget * slack**0.7 / (mass + 1e-300), 1e-4 * slack**0.4))
