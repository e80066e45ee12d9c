"""What the two-axis grid asks of a model.

Its axes are a *centre* and a *spread*, each named by its prior: mu and tau, say, or mu and s.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from hbkit.arrays import Array
from hbkit.engine.hyperprior import Hyperprior

VAST = 1e100  # stands in for an infinite spread


class Points(NamedTuple):
    """Values of the hyperparameters. A centre that was integrated out is normal around `centre`."""

    centre: Array
    complement: Array  # 1 - centre, to full precision
    centre_var: Array
    spread: Array

    @classmethod
    def at(cls, centre: Array, spread: Array) -> "Points":
        return cls(centre, 1 - centre, np.zeros(np.shape(centre)), spread)

    def take(self, index: Any) -> "Points":
        return Points(*(each[index] for each in self))


class Profiles(NamedTuple):
    """The likelihood as a function of the centre, at each of several values of the spread."""

    log_likelihood: Callable[[Array, Array, Array], Array]  # (centre, complement, rows) -> values
    guesses: Array  # where to look for peaks: (rows, starts)
    widths: Array
    constant: Array | float = 0.0  # each row's own term, kept apart since it can swamp the rest


class Tails(NamedTuple):
    """The orders below which posterior moments exist. At 0 or less, the posterior is improper."""

    centre: float
    spread: float
    new_group: float


class Likelihood(Protocol):
    """The probability of all the data, with the groups integrated out."""

    is_costly: bool  # so much so that interpolating it between nodes pays

    def given(self, spread: Array) -> Profiles: ...

    def spread_range(self, centre: float | None) -> tuple[float, float]:
        """Spreads outside which the likelihood has no peak, given the median of the other prior."""

    def population_variance(self, points: Points) -> Array:
        """The variance of a new group around the centre."""

    def collapse(self, spread: Array, prior: Hyperprior) -> tuple[Array, Array, Array] | None:
        """The log integral over the centre, and its mean and variance, if it is exactly normal."""

    def detail(self) -> tuple[float, float, float] | None:
        """If the likelihood is level elsewhere: the least and greatest centre, and least spread."""

    def variance_law(self, centre: float) -> tuple[float, float] | None:
        """c and p, if nearly equal groups have a variance of c * spread ** p."""
