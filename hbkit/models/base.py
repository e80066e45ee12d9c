"""What a two-level model must say, and what follows from that. See "Add a model" in the docs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hbkit.arrays import Array, Frozen
from hbkit.engine.conditional import Conditional, Linear
from hbkit.engine.domain import Domain
from hbkit.engine.hyperprior import Hyperprior
from hbkit.engine.laws import Law
from hbkit.engine.likelihood import Likelihood, Points, Tails
from hbkit.engine.proxies import Proxies
from hbkit.models.sums import PlainSum
from hbkit.posterior.table import Table
from hbkit.priors import describe_prior


@dataclass(frozen=True)
class Parameter:
    """A hyperparameter: its name, its range, and how a figure labels it."""

    name: str
    domain: Domain
    label: str
    pools_at: float | None = None  # for a spread, the value at which all groups are equal


@dataclass(frozen=True, repr=False)
class Hierarchy(ABC):
    """Groups from one population. The fields are the priors; None stands for the default.

    Methods take the groups' `data` and the hyperparameters `at` which to answer. Both broadcast.
    """

    centre: ClassVar[Parameter]
    spread: ClassVar[Parameter]
    integrated: ClassVar[tuple[Parameter, ...]] = ()  # those that `likelihood` integrates out
    parameters: ClassVar[dict[str, Parameter]]  # all of the above, by name
    domain: ClassVar[Domain]  # of a group's own quantity
    no_data: ClassVar[dict[str, float]]  # the row of a group that has not been observed
    quantity: ClassVar[str]  # these three word the reports and figures
    equations: ClassVar[str]
    glossary: ClassVar[str]

    # The model itself.

    @abstractmethod
    def log_likelihood(self, data: Table, at: Points) -> Array:
        """The log probability of each group's data, with its own quantity integrated out."""

    @abstractmethod
    def group(self, data: Table, at: Points) -> Law:
        """Each group's posterior if the hyperparameters were known."""

    @abstractmethod
    def observation(self, theta: Array, size: Any, /) -> Frozen:
        """The distribution of a group's observation, given its quantity and its other columns."""

    @abstractmethod
    def default_prior(self, name: str, data: Table) -> Any: ...

    # What the questions about pooling compare with.

    @abstractmethod
    def estimate(self, data: Table) -> Array:
        """Each group's raw estimate."""

    @abstractmethod
    def alone(self, data: Table, prior_events: float = 1) -> Frozen:
        """Each group's posterior from its own data: under a flat prior, or with 1/2, Jeffreys's."""

    @abstractmethod
    def weight(self, data: Table, at: Points) -> Array:
        """The weight on the centre in each group's mean; the rest is on its `estimate`."""

    def tails(self, data: Table, centre: Hyperprior, spread: Hyperprior) -> Tails:
        """Which moments exist. By default, the data are not trusted to thin the priors' tails."""
        limits = centre.tail_power - 1, spread.tail_power - 1
        return Tails(*limits, np.inf if self.domain.is_bounded else min(limits))

    # Optional shortcuts, each of which is tested against the plain rule.

    def likelihood(self, data: Table, priors: dict[str, Hyperprior]) -> Likelihood:
        """The sum of `log_likelihood` over the groups. A model may know a quicker way."""
        return PlainSum(self, data)

    def linear(self) -> Linear | None:
        """Offer this only if a group's mean is a straight line in the centre."""
        return None

    def proxies(self, data: Table) -> Proxies:
        """Fewer groups, between whose answers those of all these groups can be interpolated."""
        return Proxies.none(data)

    # What follows.

    def __init_subclass__(cls) -> None:
        cls.parameters = {each.name: each for each in (*cls.integrated, cls.centre, cls.spread)}

    def __post_init__(self) -> None:
        given = {
            name: Hyperprior(name, prior, parameter.domain)
            for name, parameter in self.parameters.items()
            if (prior := getattr(self, name)) is not None
        }
        for name, prior in given.items():
            low, high = prior.axis.low, prior.axis.high
            if prior.fixed not in (None, self.parameters[name].pools_at) and not (
                low < float(prior.given) < high
            ):
                raise ValueError(
                    f"{name} cannot be fixed at {prior.fixed:g}; choose a finite value between "
                    f"{low:g} and {high:g}."
                )
        object.__setattr__(self, "_given", given)

    def hyperpriors(self, data: Table) -> dict[str, Hyperprior]:
        """Every parameter's prior, given or default."""
        return {
            name: vars(self)["_given"].get(name)
            or Hyperprior(name, self.default_prior(name, data), parameter.domain)
            for name, parameter in self.parameters.items()
        }

    def conditional(self, data: Table | None) -> Conditional:
        """`group` for these data, or for a new group."""
        if data is None:
            data = Table(**{name: np.full(1, value) for name, value in self.no_data.items()})
        return Conditional(self.group, data, self.domain, self.linear())

    def __repr__(self) -> str:
        priors = ((name, getattr(self, name)) for name in self.parameters)
        given = (f"{name}={describe_prior(prior)}" for name, prior in priors if prior is not None)
        return f"{type(self).__name__}({', '.join(given)})"
