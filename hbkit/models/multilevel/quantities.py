"""The posteriors of linear combinations of coefficients and deviations."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from hbkit.arrays import Array
from hbkit.engine.domain import REAL
from hbkit.inputs import fraction, require_interval_kind
from hbkit.models.multilevel.averages import Averages
from hbkit.models.multilevel.gaussian import Combinations
from hbkit.models.multilevel.spreads import highest_moment
from hbkit.posterior.base import existing_moments
from hbkit.posterior.distribution import Distribution
from hbkit.posterior.intervals import ends_and_medians


class Quantities:
    """Several combinations, which share the work."""

    def __init__(self, averages: Averages, wanted: Combinations) -> None:
        self._solution, self._wanted = averages.solution, wanted
        self.mixtures = averages.mixtures(wanted)

    @cached_property
    def _orders(self) -> Array:
        return self._solution.orders_of(self._wanted)

    def distribution(self, name: str, member: int = 0) -> Distribution:
        mixtures, order = self.mixtures, self._orders[member]
        if mixtures.is_certain[member]:
            return Distribution._at(name, mixtures.moments[0, member])

        def moments() -> tuple[float, float]:
            mean, sd = mixtures.moments[:, member]
            return existing_moments(mean, sd**2, highest_moment(order), REAL)

        def own(method: Callable[[Array, Array], Array]) -> Callable[[Array], Array]:
            return lambda x: method(x, np.full(len(x), member))

        curves = own(mixtures.pdf), own(mixtures.cdf), own(mixtures.ppf)
        return Distribution(name, *curves, moments, partial(mixtures.draw, member), order)

    def table(self, level: float, kind: str = "central") -> Array:
        """A row for each: its mean, sd, lower end, median and upper end."""
        level, mixtures = fraction("level", level), self.mixtures
        require_interval_kind(kind)
        table = mixtures.moments[[0, 1, 0, 0, 0]]
        if len(members := np.flatnonzero(~mixtures.is_certain)):
            table[2:, members] = ends_and_medians(mixtures.ppf, mixtures.pdf, members, level, kind)
        existing = highest_moment(self._orders)
        table[0, existing < 1], table[1, existing < 2] = np.nan, np.inf
        return table.T
