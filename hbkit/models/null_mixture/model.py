"""A field in which a fraction pi of effects is N(mu, tau^2) and the rest are exactly 0.

The grid is over mu and tau, as for the normal hierarchy; the likelihood integrates pi out.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from hbkit import inputs
from hbkit.arrays import Frozen
from hbkit.engine.domain import UNIT
from hbkit.engine.hyperprior import Hyperprior
from hbkit.engine.likelihood import Likelihood, Tails
from hbkit.engine.lines import GridError
from hbkit.models.base import Parameter
from hbkit.models.normal import Studies
from hbkit.models.null_mixture.likelihood import NullMixtureSum
from hbkit.models.null_mixture.posterior import NullMixturePosterior
from hbkit.posterior.table import Table
from hbkit.priors import half_normal

MAX_STUDIES = 1_000


@dataclass(frozen=True, repr=False)
class NullMixtureHierarchy(Studies):
    r"""Studies of a field in which only some effects are real.

    .. math:: \hat\theta_r \sim \mathcal{N}(\theta_r, \sigma_r^2), \qquad
              \theta_r \sim \pi\,\mathcal{N}(\mu, \tau^2) + (1 - \pi)\,\delta_0.

    Every prior must be proper, because all the effects might be null. The defaults follow the
    data's units, through a size :math:`c` that combines the largest estimate with the median
    standard error. The limit is 1,000 studies.

    Parameters
    ----------
    pi
        The prior on the fraction of effects that are not null. Default: uniform.
    mu, tau
        The priors on their mean and sd. Defaults: normal and half-normal with scale :math:`c`.

    Examples
    --------
    >>> post = hb.NullMixtureHierarchy().fit(estimates=[0.02, -0.05, 0.6, 0.5], se=0.1)
    >>> post.prob_null().round(2).tolist()
    [0.88, 0.89, 0.0, 0.0]
    """

    pi: Any = None
    mu: Any = None
    tau: Any = None

    integrated: ClassVar = (Parameter("pi", UNIT, "fraction of real effects π"),)
    equations: ClassVar = (
        "Null mixture: estimate ~ Normal(theta, sd se); theta ~ Normal(mu, sd tau) with "
        "probability pi, and else 0"
    )
    glossary: ClassVar = (
        "Here pi is the fraction of effects that are not 0, and mu and tau are their mean and sd."
    )

    def fit(
        self, *, estimates: ArrayLike, se: ArrayLike, labels: Any = None
    ) -> NullMixturePosterior:
        """The posterior, given each study's estimate and standard error (not its variance)."""
        y, errors, index = inputs.studies(estimates, se, labels)
        if len(y) > MAX_STUDIES:
            raise ValueError(f"This model takes at most {MAX_STUDIES:,} studies, not {len(y):,}.")
        return NullMixturePosterior(self, Table(estimate=y, se=errors), index)

    def default_prior(self, name: str, data: Table) -> Frozen:
        if name == "pi":
            return stats.beta(1, 1)
        size = np.hypot(np.abs(data.estimate).max(), np.median(data.se))
        return stats.norm(0, size) if name == "mu" else half_normal(scale=size)

    def tails(self, data: Table, centre: Hyperprior, spread: Hyperprior) -> Tails:
        for prior in centre, spread:
            if not prior.is_proper:
                raise GridError(
                    f"The posterior is improper: if every effect is null, the data say nothing "
                    f"about {prior.name}. Give it a proper prior, or leave it out for the default."
                )
        return super().tails(data, centre, spread)

    def likelihood(self, data: Table, priors: dict[str, Hyperprior]) -> Likelihood:
        return NullMixtureSum(self, data, priors["pi"])
