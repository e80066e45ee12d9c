"""The hierarchy of rates: events ~ Poisson(rate * exposure) and rate ~ Gamma(mean mu, shape s)."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from hbkit import inputs, priors
from hbkit.arrays import Array, Frozen
from hbkit.engine.domain import POSITIVE
from hbkit.engine.hyperprior import Hyperprior
from hbkit.engine.laws import Gamma, NegativeBinomial
from hbkit.engine.likelihood import Likelihood, Points, Tails
from hbkit.engine.proxies import Proxies
from hbkit.engine.special import MAX_EXPECTED, negative_binomial_logpmf
from hbkit.models.base import Hierarchy, Parameter
from hbkit.models.sums import PlainSum, PoissonGammaSum
from hbkit.posterior.counts import CountForecast
from hbkit.posterior.distribution import Distribution, storable
from hbkit.posterior.pooled import PooledPosterior
from hbkit.posterior.table import Table


@dataclass(frozen=True, repr=False)
class PoissonGammaHierarchy(Hierarchy):
    r"""Counts of events in an exposure, whose rates come from one population.

    .. math:: y_i \sim \mathrm{Poisson}(\lambda_i E_i), \qquad
              \lambda_i \sim \mathrm{Gamma}(\text{shape } s, \text{ rate } s / \mu).

    The exposure is a time, a population or an expected count. A prior is a continuous scipy
    distribution or a number that fixes the parameter. The defaults follow the exposure's units.

    Parameters
    ----------
    mu
        The prior on the population's mean rate. Default: a gamma of shape 1/2, which is
        Jeffreys's prior, faded out beyond ten times the rate in the data.
    s
        The prior on its shape. Rates have an sd of `mu / sqrt(s)`, so `numpy.inf` is complete
        pooling. Default: `stats.lomax(0.5, scale=0.5)`, whose heavy tail lets the data pool as
        strongly as they like.

    Examples
    --------
    >>> model = hb.PoissonGammaHierarchy(mu=hb.exponential(rate=1), s=hb.exponential(rate=1))
    >>> pumps = hb.datasets.pumps()
    >>> post = model.fit(events=pumps.failures, exposure=pumps.time)
    >>> print(f"{post.group(6).mean():.4f}")
    0.8283
    """

    mu: Any = None
    s: Any = None

    centre: ClassVar = Parameter("mu", POSITIVE, "population mean μ")
    spread: ClassVar = Parameter("s", POSITIVE, "population shape s", pools_at=np.inf)
    domain: ClassVar = POSITIVE
    no_data: ClassVar = {"events": 0, "exposure": 0}
    quantity: ClassVar = "rate"
    equations: ClassVar = (
        "Poisson-gamma model: events ~ Poisson(rate * exposure), rate ~ Gamma(mean mu, shape s)"
    )
    glossary: ClassVar = (
        "Here mu is the population's mean rate. The larger s, the more alike the\n"
        "groups: the population counts for s events beside a group's own."
    )

    def fit(
        self, *, events: ArrayLike, exposure: ArrayLike, labels: Any = None
    ) -> "PoissonGammaPosterior":
        """The posterior, given each group's number of events and its exposure."""
        y, exposed, index = inputs.rates(events, exposure, labels)
        return PoissonGammaPosterior(self, Table(events=y, exposure=exposed), index)

    def log_likelihood(self, data: Table, at: Points) -> Array:
        mu, s = at.centre, at.spread
        return negative_binomial_logpmf(data.events, shape=s, mean=mu * data.exposure)

    def group(self, data: Table, at: Points) -> Gamma:
        mu, s = at.centre, at.spread
        return Gamma(shape=s + data.events, rate=s / mu + data.exposure)

    def observation(self, rate: Array, exposure: Any, /) -> Frozen:
        return stats.poisson(np.minimum(rate * exposure, MAX_EXPECTED))

    def default_prior(self, name: str, data: Table) -> Frozen:
        if name == "s":
            return stats.lomax(0.5, scale=0.5)
        if not data.exposure.any():
            raise ValueError("Every exposure is 0, so mu has no default; give it a prior.")
        overall = (data.events.sum() + 0.5) / data.exposure.sum()
        return priors.gamma(mean=5 * max(overall, np.nanmean(self.estimate(data))), shape=0.5)

    @np.errstate(invalid="ignore")
    def estimate(self, data: Table) -> Array:
        return data.events / data.exposure

    def alone(self, data: Table, prior_events: float = 1) -> Frozen:
        exposure = np.where(data.exposure > 0, data.exposure, np.nan)
        return stats.gamma(prior_events + data.events, scale=1 / exposure)

    def weight(self, data: Table, at: Points) -> Array:
        mu, s = at.centre, at.spread
        return s / (s + mu * data.exposure)

    def tails(self, data: Table, centre: Hyperprior, spread: Hyperprior) -> Tails:
        # Each group's likelihood falls like mu^-s, which is no help if s can be close to 0.
        least_s = spread.fixed or spread.axis.low
        observed, eventful = np.count_nonzero(data.exposure), np.count_nonzero(data.events)
        mu = centre.tail_power - 1 + (observed and observed * least_s)
        if mu in (1, 2) and not least_s and eventful >= 10:
            mu += 0.1  # it still falls like log(mu)^-eventful, which tips a borderline moment
        # A new group's variance is mu^2 / s, and each group with events makes a small s rarer.
        return Tails(mu, spread.tail_power - 1, min(mu, 1 + spread.power_at_zero + eventful))

    def likelihood(self, data: Table, priors: dict[str, Hyperprior]) -> Likelihood:
        is_vast = data.events.sum() > PoissonGammaSum.MAX_EVENTS
        return (PlainSum if is_vast else PoissonGammaSum)(self, data)

    def proxies(self, data: Table) -> Proxies:
        return Proxies.of(data.events, data.exposure, lambda y, e: Table(events=y, exposure=e))


class PoissonGammaPosterior(PooledPosterior):
    """A fitted `PoissonGammaHierarchy`."""

    def predict(self, label: Hashable | None = None, *, exposure: float) -> Frozen:
        """The number of events in a further `exposure` of a known group or (None) of a new one.

        The result is a frozen discrete scipy distribution.
        """
        count = self._next_events(self._rows(label), inputs.positive("exposure", exposure))
        return CountForecast.of(count).frozen(most=np.inf)

    @storable
    def _next_events(self, rows: Array | None, exposure: float) -> Distribution:
        count = self._conditional(rows).mapped(
            lambda rate: NegativeBinomial(rate.shape, rate.shape / rate.rate * exposure)
        )
        return self._distribution("next events", rows, count)
