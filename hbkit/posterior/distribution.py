"""The object that users get for any one unknown. It has scipy's method names."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, wraps
from typing import Any, ParamSpec

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import quad
from scipy.special import expit, logit

from hbkit.arrays import Array, Seed
from hbkit.engine.family import Family
from hbkit.inputs import whole
from hbkit.posterior.quantile_curve import REACH, QuantileCurve

Arguments = ParamSpec("Arguments")
Curve = Callable[[Array], Array]
Sampler = Callable[[int, np.random.Generator], Array]


def generator(random_state: Seed | np.random.RandomState) -> np.random.Generator:
    """The source of random numbers that scipy would use: without a seed, NumPy's global one."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(list((random_state or np.random).bytes(16)))
    return np.random.default_rng(random_state)


@dataclass(frozen=True, repr=False)
class Distribution:
    """The posterior of one quantity. Use it as you would a frozen scipy distribution.

    A moment that does not exist is `inf`, or `nan` for a mean that is infinite in both directions.
    """

    name: str
    _pdf: Curve
    _cdf: Curve
    _ppf: Curve
    _moments: Callable[[], tuple[float, float]]
    _draw: Sampler
    _tail: float = np.inf  # moments exist below this order
    _origin: Callable[[], "Distribution"] | None = None  # the call that made it; see `storable`

    @classmethod
    def _of(
        cls,
        name: str,
        family: Family,
        moments: Callable[[], tuple[float, float]],
        draw: Sampler,
        tail: float = np.inf,
    ) -> "Distribution":
        def first(method: Callable[[Array, Array], Array]) -> Curve:
            return lambda x: method(x, np.zeros(len(x), int))

        return cls(
            name, first(family.pdf), first(family.cdf), first(family.ppf), moments, draw, tail
        )

    @classmethod
    def _at(cls, name: str, value: float) -> "Distribution":
        """All the mass at one value."""
        return cls(
            name,
            lambda x: np.where(x == value, np.inf, 0.0),
            lambda x: 1.0 * (x >= value),
            lambda q: np.full(len(q), value),
            lambda: (value, 0.0),
            lambda size, _: np.full(size, value),
        )

    def mean(self) -> float:
        """The posterior mean."""
        return float(self._moments()[0])

    def var(self) -> float:
        """The posterior variance."""
        return float(self._moments()[1])

    def std(self) -> float:
        """The posterior standard deviation."""
        return float(np.sqrt(self.var()))

    def median(self) -> float:
        """The value with half the probability on each side."""
        return float(self.ppf(0.5))

    def pdf(self, x: ArrayLike) -> Any:
        """The density at `x`."""
        return _elementwise(self._pdf, x)

    def logpdf(self, x: ArrayLike) -> Any:
        """The log of the density at `x`."""
        with np.errstate(divide="ignore"):
            return np.log(self.pdf(x))

    def cdf(self, x: ArrayLike) -> Any:
        """The probability of a value at most `x`."""
        return _elementwise(self._cdf, x)

    def sf(self, x: ArrayLike) -> Any:
        """The probability of a value above `x`."""
        return 1 - self.cdf(x)

    def logcdf(self, x: ArrayLike) -> Any:
        """The log of `cdf`."""
        with np.errstate(divide="ignore"):
            return np.log(self.cdf(x))

    def logsf(self, x: ArrayLike) -> Any:
        """The log of `sf`."""
        with np.errstate(divide="ignore"):
            return np.log1p(-self.cdf(x))

    def ppf(self, q: ArrayLike) -> Any:
        """The quantile: the value with probability `q` below it. Outside 0 to 1 it is `nan`."""
        levels = np.asarray(q, dtype=float)
        if (outside := (levels < 0) | (levels > 1)).any():
            problem = f"q must lie between 0 and 1 (0.95 is 95%), not {levels[outside][0]:g}."
            warnings.warn(problem, RuntimeWarning, stacklevel=2)
        return _elementwise(self._ppf, np.where(outside, np.nan, levels))

    def isf(self, q: ArrayLike) -> Any:
        """The value with probability `q` above it."""
        return self.ppf(1 - np.asarray(q))

    def interval(self, confidence: ArrayLike) -> tuple[Any, Any]:
        """The central interval: equal probability is left out on each side."""
        level = np.asarray(confidence, dtype=float)
        if not np.all((level >= 0) & (level <= 1)):
            raise ValueError(f"confidence must lie between 0 and 1 (0.9 is 90%), not {level}.")
        ends = self.ppf([(1 - level) / 2, (1 + level) / 2])
        lower, upper = ends if level.ndim else ends.tolist()
        return lower, upper

    def support(self) -> tuple[float, float]:
        """The least and the greatest possible value."""
        lower, upper = self.ppf([0, 1])
        return float(lower), float(upper)

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Seed = None) -> Any:
        """Independent random draws."""
        shape = () if size is None else size
        draws = self._draw(int(np.prod(shape)), generator(random_state))
        return draws.reshape(shape)[()]

    @cached_property
    def _curve(self) -> QuantileCurve:
        return QuantileCurve(self)

    @property
    def _is_certain(self) -> bool:
        return self.support()[0] == self.support()[1]

    @np.errstate(all="ignore")
    def _moment_about(self, origin: float, order: int) -> float:
        if self._is_certain:
            return (self.mean() - origin) ** order
        if order >= self._tail or not np.isfinite(self.var()):
            return sum(end**order for end in self.support())
        x, mass = self._curve.rule(self._curve.knots, 4)
        return float(mass @ (x - origin) ** order)

    def moment(self, order: int) -> float:
        """The mean of the quantity raised to the power `order`."""
        order, mean = whole("order", order, 0, 100), self.mean()
        if order > 2:
            return self._moment_about(0, order)
        return (1.0, mean, self.var() + mean * mean if np.isfinite(mean) else np.inf)[order]

    def stats(self, moments: str = "mv") -> Any:
        """Any of the mean (`m`), variance (`v`), skewness (`s`) and excess kurtosis (`k`)."""
        mean, sd = self.mean(), self.std()

        def standardised(order: int) -> float:
            return self._moment_about(mean, order) / sd**order if 0 < sd < np.inf else np.nan

        known: dict[str, Callable[[], float]] = {
            "m": self.mean,
            "v": self.var,
            "s": lambda: standardised(3),
            "k": lambda: standardised(4) - 3,
        }
        values = tuple(value() for letter, value in known.items() if letter in moments)
        return values[0] if len(values) == 1 else values

    def expect(
        self,
        func: Callable[[Any], Any] | None = None,
        lb: float | None = None,
        ub: float | None = None,
        conditional: bool = False,
    ) -> float:
        """The mean of `func`, over values from `lb` to `ub`; if `conditional`, given that range."""
        if func is None and lb is None and ub is None:
            return self.mean()
        func = func or float
        ends = np.nextafter(-np.inf if lb is None else lb, -np.inf), np.inf if ub is None else ub
        below, up_to = self.cdf(ends)
        if self._is_certain:
            total = func(self.mean()) * (up_to - below)
        else:
            low, high = np.clip(logit([below, up_to]), -REACH / 2, REACH / 2)
            total = quad(
                lambda t: func(self._curve(t)[()]) * expit(t) * expit(-t),
                low,
                high,
                points=np.clip([-8, -3, 0, 3, 8], low, high),
                epsabs=0,
                epsrel=1e-7,
                limit=100,
                full_output=True,  # and so no warning that an integral near 0 lacks 7 digits
            )[0]
        with np.errstate(invalid="ignore"):
            return float(total / (up_to - below) if conditional else total)

    def entropy(self) -> float:
        """The differential entropy; minus infinity if one value has a probability of its own."""
        if self._is_certain or np.ptp(self.cdf([-1e-300, 0])) > 1e-9:
            return -np.inf
        x, mass = self._curve.rule(np.array([-16.0, -8, -4, -2, 0, 2, 4, 8, 16]), 16)
        return float(-mass @ np.log(np.maximum(self.pdf(x), 1e-300)))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return (self._origin, ()) if self._origin else super().__reduce_ex__(protocol)

    def __repr__(self) -> str:
        lower, upper = self.interval(0.9)
        form = f".{max(4, 3 + shared_digits(lower, upper))}g"
        return (
            f"<{self.name}: mean {self.mean():{form}}, sd {self.std():.4g}, "
            f"central 90% interval {lower:{form}} to {upper:{form}}>"
        )


def shared_digits(lower: float, upper: float) -> int:
    """About how many leading digits an interval's ends have in common."""
    sharpness = max(abs(lower), abs(upper)) / (upper - lower) if lower < upper < np.inf else 1
    return int(np.clip(np.log10(sharpness), 0, 13))


def storable(method: Callable[Arguments, Distribution]) -> Callable[Arguments, Distribution]:
    """Let `pickle` store a method's result, whose curves it cannot, as the fit and the call."""

    @wraps(method)
    def recorded(*args: Arguments.args, **options: Arguments.kwargs) -> Distribution:
        call = partial(getattr(args[0], method.__name__), *args[1:], **options)
        return replace(method(*args, **options), _origin=call)

    return recorded


def _elementwise(curve: Curve, x: ArrayLike) -> Any:
    values = np.asarray(x, dtype=float)
    known, results = ~np.isnan(values), np.full(values.shape, np.nan)
    results[known] = curve(values[known])
    return results[()]
