"""The normal hierarchy: estimate ~ N(theta, se^2) and theta ~ N(mu, tau^2)."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from hbkit import inputs
from hbkit.arrays import Array, Frozen, mean_and_variance
from hbkit.engine.conditional import Conditional, Linear
from hbkit.engine.domain import POSITIVE, REAL
from hbkit.engine.hyperprior import Hyperprior
from hbkit.engine.laws import Normal
from hbkit.engine.likelihood import Likelihood, Points, Tails
from hbkit.engine.special import LOG_TWO_PI
from hbkit.models.base import Hierarchy, Parameter
from hbkit.models.sums import NormalSum
from hbkit.posterior.distribution import Distribution, storable
from hbkit.posterior.pooled import PooledPosterior
from hbkit.posterior.table import Table
from hbkit.priors import flat, half_cauchy


class Studies(Hierarchy):
    """The equations for estimates with known standard errors, around effects that are normal."""

    centre: ClassVar = Parameter("mu", REAL, "population mean μ")
    spread: ClassVar = Parameter("tau", POSITIVE, "spread between groups τ", pools_at=0)
    domain: ClassVar = REAL
    no_data: ClassVar = {"estimate": 0, "se": np.inf}
    quantity: ClassVar = "effect"

    def log_likelihood(self, data: Table, at: Points) -> Array:
        mu, tau = at.centre, at.spread
        variance = data.se**2 + tau**2
        return -(LOG_TWO_PI + np.log(variance) + (data.estimate - mu) ** 2 / variance) / 2

    def group(self, data: Table, at: Points) -> Normal:
        mu, tau = at.centre, at.spread
        ratio = np.minimum(tau**2 / data.se**2, 1e300)
        weight = 1 / (1 + ratio)
        # The last term is what remains unknown of mu, where that was integrated out.
        variance = weight * tau**2 + weight**2 * at.centre_var
        return Normal(weight * mu + ratio * weight * data.estimate, variance)

    def observation(self, theta: Array, se: Any, /) -> Frozen:
        return stats.norm(theta, se)

    def estimate(self, data: Table) -> Array:
        return data.estimate

    def alone(self, data: Table, prior_events: float = 1) -> Frozen:
        return stats.norm(data.estimate, data.se)

    def weight(self, data: Table, at: Points) -> Array:
        return 1 / (1 + at.spread**2 / data.se**2)

    def linear(self) -> Linear | None:
        return Linear(self.weight, self.group)


@dataclass(frozen=True, repr=False)
class NormalHierarchy(Studies):
    r"""Estimates with known standard errors, whose true effects come from one population.

    .. math:: \hat\theta_r \sim \mathcal{N}(\theta_r, \sigma_r^2), \qquad
              \theta_r \sim \mathcal{N}(\mu, \tau^2).

    A prior is a continuous scipy distribution, `hb.flat()`, or a number that fixes the
    parameter. The defaults follow the data's units and origin.

    Parameters
    ----------
    mu
        The prior on the population mean. Default: flat.
    tau
        The prior on the sd between groups; 0 is complete pooling. Default: half-Cauchy, whose
        scale combines the median standard error with a robust sd of the estimates.

    Examples
    --------
    >>> model = hb.NormalHierarchy(mu=stats.norm(0, 5), tau=hb.half_cauchy(scale=5))
    >>> schools = hb.datasets.eight_schools()
    >>> post = model.fit(estimates=schools.estimate, se=schools.se, labels=schools.school)
    >>> print(f"{post.group('A').mean():.3f}")
    6.212
    """

    mu: Any = None
    tau: Any = None

    equations: ClassVar = (
        "Normal model: estimate ~ Normal(theta, sd se), theta ~ Normal(mu, sd tau)"
    )
    glossary: ClassVar = (
        "Here mu is the population's mean effect, and tau the sd between groups' effects."
    )

    def fit(self, *, estimates: ArrayLike, se: ArrayLike, labels: Any = None) -> "NormalPosterior":
        """The posterior, given each group's estimate and standard error (not its variance)."""
        y, errors, index = inputs.studies(estimates, se, labels)
        return NormalPosterior(self, Table(estimate=y, se=errors), index)

    def default_prior(self, name: str, data: Table) -> Any:
        if name == "mu":
            return flat()
        robust_sd = 1.4826 * np.median(np.abs(data.estimate - np.median(data.estimate)))
        return half_cauchy(scale=np.hypot(np.median(data.se), robust_sd))

    def tails(self, data: Table, centre: Hyperprior, spread: Hyperprior) -> Tails:
        # Far out, the likelihood falls like tau^-groups wherever mu is within tau of the data.
        power = spread.tail_power + len(data)
        mu, tau = power + centre.tail_power - 2, power + min(centre.tail_power, 1) - 2
        return Tails(mu, tau, min(mu, tau))

    def likelihood(self, data: Table, priors: dict[str, Hyperprior]) -> Likelihood:
        return NormalSum(self, data)


def next_estimate(effect: Conditional, se: float) -> Conditional:
    """An effect as it would be measured with this standard error."""
    noise = inputs.positive("se", se) ** 2
    noisy = effect.mapped(lambda theta: Normal(theta.mean, theta.variance + noise))
    linear = effect.linear and Linear(effect.linear.slope, noisy.law)  # type: ignore[arg-type]
    return replace(noisy, linear=linear)


class NormalPosterior(PooledPosterior):
    """A fitted `NormalHierarchy`."""

    @storable
    def predict(self, label: Hashable | None = None, *, se: float) -> Distribution:
        """The next estimate, with standard error `se`, of a known group or (None) of a new one."""
        rows = self._rows(label)
        return self._distribution("next estimate", rows, next_estimate(self._conditional(rows), se))

    @storable
    def i_squared(self) -> Distribution:
        r"""The share of the estimates' variance that is real spread: :math:`\tau^2/(\tau^2 + v)`.

        :math:`v` is the typical sampling variance :math:`(R-1) \sum w / ((\sum w)^2 - \sum w^2)`,
        where :math:`w = \sigma^{-2}`.
        """
        variances = np.sort(self._data.se**2)
        if len(variances) < 2:
            raise ValueError("I-squared needs at least two groups.")
        w = variances[0] / variances
        typical = variances[0] * (len(w) - 1) * w.sum() / (2 * w[:-1] @ w[::-1].cumsum()[-2::-1])
        tau, rows = self.marginal("tau"), self._grid.rows

        @np.errstate(all="ignore")
        def share(spread: Array) -> Array:
            return 1 / (1 + typical / spread**2)

        @np.errstate(all="ignore")
        def spread(x: Array) -> Array:
            return np.sqrt(typical * np.clip(x, 0, 1) / (1 - np.clip(x, 0, 1)))

        @np.errstate(all="ignore")
        def pdf(x: Array) -> Array:
            return np.where(
                (x > 0) & (x < 1), tau.pdf(spread(x)) * spread(x) / (2 * x * (1 - x)), 0
            )

        def moments() -> tuple[float, float]:
            return mean_and_variance(share(rows.points.spread), rows.weights)

        return Distribution(
            "I-squared",
            pdf,
            lambda x: tau.cdf(spread(x)) * (x >= 0),
            lambda q: share(tau.ppf(q)),
            moments,
            lambda size, rng: share(tau.rvs(size, rng)),
        )
