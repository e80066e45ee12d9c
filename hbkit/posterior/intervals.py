"""Intervals and regions, for the kit's distributions and for scipy's."""

from collections.abc import Callable

import numpy as np
from scipy.optimize.elementwise import find_root

from hbkit.arrays import Array, Frozen
from hbkit.inputs import fraction
from hbkit.priors import as_frozen

Curves = Callable[[Array, Array], Array]  # (values, which distribution) -> values
# Shares of the left-out probability that may lie below the interval, denser towards the ends.
_SPLITS = np.array([0, 1e-6, 1e-3, 0.03, 0.15, 0.32, 0.5, 0.68, 0.85, 0.97, 1 - 1e-3, 1 - 1e-6, 1])
_FAR_OUT = (_SPLITS * (1 - _SPLITS) > 0) & (_SPLITS * (1 - _SPLITS) < 0.01)


def shortest(ppf: Curves, pdf: Curves, count: int, level: float) -> Array:
    """The shortest interval of each of `count` distributions, as rows of lower and upper ends."""

    def both(curve: Curves, pair: Array, member: Array) -> Array:
        return curve(pair.ravel(), np.tile(member.ravel(), 2)).reshape(pair.shape)

    def ends(split: Array, member: Array) -> Array:
        return both(ppf, np.stack([split * (1 - level), 1 - (1 - split) * (1 - level)]), member)

    def imbalance(split: Array, member: Array) -> Array:
        """Has the sign of the width's slope, and vanishes where the two ends are equally dense."""
        lower, upper = both(pdf, ends(split, member), member)
        return np.arctan2(lower, upper) - np.pi / 4

    members = np.arange(count)
    with np.errstate(all="ignore"):
        # Quantiles far out are slow to find, so look there only if the best of the rest is near.
        scan = np.full((2, count, len(_SPLITS)), np.nan)
        wanted = np.broadcast_to(~_FAR_OUT, scan.shape[1:])
        for _ in range(2):
            member, split = np.nonzero(wanted)
            scan[:, member, split] = ends(_SPLITS[split], member)
            best = np.fmin(scan[1] - scan[0], np.inf).argmin(axis=1)
            wanted = _FAR_OUT & (np.abs(_SPLITS - _SPLITS[best, None]) < 0.1)
        result = scan[:, members, best]
        bracket = (_SPLITS[np.clip(best + side, 1, len(_SPLITS) - 2)] for side in (-1, 1))
        root = find_root(imbalance, tuple(bracket), args=(members,), tolerances={"xrtol": 1e-7})
        found = members[root.success]
        refined = ends(root.x[found], found)
        better = refined[1] - refined[0] <= (result[1] - result[0])[found] * (1 + 1e-7)
    result[:, found[better]] = refined[:, better]
    return result


def ends_and_medians(ppf: Curves, pdf: Curves, members: Array, level: float, kind: str) -> Array:
    """Rows of these distributions' lower ends, medians and upper ends, for a kind of interval."""
    if kind == "central":
        q = np.repeat([(1 - level) / 2, 0.5, (1 + level) / 2], len(members))
        return ppf(q, np.tile(members, 3)).reshape(3, -1)
    lower, upper = shortest(
        lambda q, i: ppf(q, members[i]), lambda x, i: pdf(x, members[i]), len(members), level
    )
    return np.stack([lower, ppf(np.full(len(members), 0.5), members), upper])


def shortest_interval(distribution: Frozen, confidence: float) -> tuple[float, float]:
    """The shortest interval that holds the given probability.

    On a skewed posterior it differs a lot from the central one, `distribution.interval`.

    Examples
    --------
    >>> lower, upper = hb.shortest_interval(stats.beta(1, 4), 0.9)
    >>> print(f"{lower:.4f} {upper:.4f}")
    0.0000 0.4377
    """
    level, distribution = fraction("confidence", confidence), as_frozen(distribution)
    if (
        hasattr(distribution, "pmf")
        or not hasattr(distribution, "pdf")
        or np.ndim(distribution.support()[0])
    ):
        raise TypeError("shortest_interval takes one continuous distribution; try `.interval`.")
    ends = shortest(lambda q, _: distribution.ppf(q), lambda x, _: distribution.pdf(x), 1, level)
    return float(ends[0, 0]), float(ends[1, 0])


def prob_within(distribution: Frozen, low: float, high: float) -> float:
    """The probability of a value from `low` to `high`, such as a region of practical equivalence.

    Examples
    --------
    >>> print(f"{hb.prob_within(stats.norm(0, 1), -1, 1):.4f}")
    0.6827
    """
    if np.ndim(low) or np.ndim(high) or not low <= high:
        raise ValueError(f"low and high must be two numbers in order, not {low!r} and {high!r}.")
    below, up_to = distribution.cdf([np.nextafter(low, -np.inf), high])
    return float(up_to - below)
