"""The count hierarchy: events ~ Binomial(trials, p) and p ~ Beta(mu s, (1 - mu) s)."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from hbkit import inputs
from hbkit.arrays import Array, Frozen
from hbkit.engine.conditional import Linear
from hbkit.engine.domain import POSITIVE, UNIT
from hbkit.engine.hyperprior import Hyperprior
from hbkit.engine.laws import Beta
from hbkit.engine.likelihood import Likelihood, Points
from hbkit.engine.proxies import Proxies
from hbkit.engine.special import TINY, beta_binomial_logpmf
from hbkit.models.base import Hierarchy, Parameter
from hbkit.models.binomial_forecast import MAX_PREDICTED_TRIALS, forecast
from hbkit.models.sums import BetaBinomialSum
from hbkit.posterior.pooled import PooledPosterior
from hbkit.posterior.table import Table


@dataclass(frozen=True, repr=False)
class BetaBinomialHierarchy(Hierarchy):
    r"""Counts of events, whose probabilities come from one population.

    .. math:: k_i \sim \mathrm{Binomial}(n_i, p_i), \qquad
              p_i \sim \mathrm{Beta}(\mu s, (1 - \mu) s).

    A prior is a continuous scipy distribution, `hb.flat()`, or a number that fixes the
    parameter. Fixing both gives each group the same known prior, with no pooling.

    Parameters
    ----------
    mu
        The prior on the population's mean probability. Default: Jeffreys's Beta(1/2, 1/2), faded
        out beyond 50 times the rate of events in the data, and likewise of non-events.
    s
        The prior on its size; `numpy.inf` is complete pooling. Default: heavy-tailed, so that the
        data can pool as strongly as they like. It is `stats.lomax(0.5, scale=1 / (p * (1 - p)))`,
        where `p` is the overall rate, which treats rare events and common ones alike.

    Examples
    --------
    >>> model = hb.BetaBinomialHierarchy(mu=hb.beta(mean=0.5, size=2), s=hb.exponential(rate=0.1))
    >>> rockets = hb.datasets.rockets()
    >>> post = model.fit(
    ...     events=rockets.numberOfFailures,
    ...     trials=rockets.numberOfLaunches,
    ...     labels=rockets.rocketType,
    ... )
    >>> print(f"{post.group('Delta 7925H').ppf(0.95):.4f}")
    0.2775
    """

    mu: Any = None
    s: Any = None

    centre: ClassVar = Parameter("mu", UNIT, "population mean μ")
    spread: ClassVar = Parameter("s", POSITIVE, "population size parameter s", pools_at=np.inf)
    domain: ClassVar = UNIT
    no_data: ClassVar = {"events": 0, "trials": 0}
    quantity: ClassVar = "probability"
    equations: ClassVar = (
        "Beta-binomial model: events ~ Binomial(trials, p), p ~ Beta(mean mu, size s)"
    )
    glossary: ClassVar = (
        "Here mu is the population's mean probability. The larger s, the more alike\n"
        "the groups: the population counts for s trials beside a group's own."
    )

    def fit(
        self, *, events: ArrayLike, trials: ArrayLike, labels: Any = None
    ) -> "BetaBinomialPosterior":
        """The posterior, given each group's number of events and of trials."""
        k, n, index = inputs.counts(events, trials, labels)
        return BetaBinomialPosterior(self, Table(events=k, trials=n), index)

    def log_likelihood(self, data: Table, at: Points) -> Array:
        return beta_binomial_logpmf(data.events, data.trials, *_population(at))

    def group(self, data: Table, at: Points) -> Beta:
        a, b = _population(at)
        return Beta(a + data.events, b + (data.trials - data.events))

    def observation(self, p: Array, trials: Any, /) -> Frozen:
        return stats.binom(trials, p)

    def default_prior(self, name: str, data: Table) -> Frozen:
        total, hits = float(data.trials.sum()), float(data.events.sum())
        p, q = (hits + 0.5) / (total + 1), (total - hits + 0.5) / (total + 1)
        if name == "s":
            return stats.lomax(0.5, scale=1 / (p * q))
        # One vast group must not set the scale for many small ones whose rates are higher.
        typical = np.nanmean(self.estimate(data)) if total else 0.5
        return stats.beta(0.5 + 0.02 / max(q, 1 - typical), 0.5 + 0.02 / max(p, typical))

    @np.errstate(invalid="ignore")
    def estimate(self, data: Table) -> Array:
        return data.events / data.trials

    def alone(self, data: Table, prior_events: float = 1) -> Frozen:
        return stats.beta(prior_events + data.events, prior_events + (data.trials - data.events))

    def weight(self, data: Table, at: Points) -> Array:
        return at.spread / (at.spread + data.trials)

    def likelihood(self, data: Table, priors: dict[str, Hyperprior]) -> Likelihood:
        return BetaBinomialSum(self, data)

    def proxies(self, data: Table) -> Proxies:
        events, others = data.events, data.trials - data.events
        if events.sum() < others.sum():
            return Proxies.of(events, others, lambda k, m: Table(events=k, trials=k + m))
        return Proxies.of(others, events, lambda m, k: Table(events=k, trials=k + m))

    def linear(self) -> Linear | None:
        def moments(data: Table, at: Points) -> tuple[Array, Array]:
            (mean, variance), size = self.group(data, at).moments(), at.spread + data.trials
            return mean, variance + at.spread**2 * at.centre_var / (size * (size + 1))

        return Linear(self.weight, moments)


def _population(at: Points) -> Beta:
    mu, one_less_mu, s = at.centre, at.complement, at.spread
    return Beta(np.maximum(mu * s, TINY), np.maximum(one_less_mu * s, TINY))


class BetaBinomialPosterior(PooledPosterior):
    """A fitted `BetaBinomialHierarchy`."""

    def predict(self, label: Hashable | None = None, *, trials: int) -> Frozen:
        """The number of events in the next `trials` of a known group or (None) of a new one.

        The result is a frozen discrete scipy distribution.
        """
        trials, rows = inputs.whole("trials", trials, 0, MAX_PREDICTED_TRIALS), self._rows(label)
        return forecast(trials, self._distribution("p", rows), self._family(rows))
