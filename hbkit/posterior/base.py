"""What every fit offers, whatever its model: priors, the evidence, and how much priors matter."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from html import escape
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import pandas as pd

from hbkit.arrays import Array
from hbkit.engine.domain import Domain
from hbkit.engine.hyperprior import Hyperprior
from hbkit.engine.lines import GridError
from hbkit.inputs import fraction
from hbkit.posterior.distribution import Distribution, shared_digits

COLUMNS = ("mean", "sd", "lower", "median", "upper")
MATERIAL = 0.15  # a move of this share of a 90% interval's width, about half an sd, matters
_LEVELS = [0.005, 0.05, 0.25, 0.5, 0.75, 0.95, 0.995]
_SLIGHT = 0.25  # a log ratio of two priors that varies less over the posterior moves little


def describe(distributions: Mapping[Any, Distribution], level: float) -> pd.DataFrame:
    """A row for each distribution: its mean, sd, median and central interval."""
    tail = (1 - fraction("level", level)) / 2
    rows = [[d.mean(), d.std(), *d.ppf([tail, 0.5, 1 - tail])] for d in distributions.values()]
    return pd.DataFrame(rows, index=list(distributions), columns=COLUMNS)


def existing_moments(mean: Any, variance: Any, order: int, support: Domain) -> tuple[Any, Any]:
    """Replace the moments above `order`, which the tails rule out."""
    infinite = support.low + support.high  # inf, -inf, or nan when both tails are open
    return mean if order >= 1 else infinite, variance if order >= 2 else np.inf


class Fit(ABC):
    """A fitted model. `fit` returns one; nothing changes it afterwards."""

    @property
    def _is_discrete(self) -> bool:
        """Whether the evidence is a probability, which cannot be compared with a density."""
        return False

    @abstractmethod
    def marginal(self, name: str) -> Distribution:
        """The posterior of one parameter."""

    @property
    @abstractmethod
    def defaults(self) -> frozenset[str]:
        """The parameters whose prior is the model's default."""

    @property
    @abstractmethod
    def _hyperpriors(self) -> dict[str, Hyperprior]: ...

    @property
    @abstractmethod
    def _log_evidence(self) -> float:
        """The log of the normalising constant, whether or not the priors are proper."""

    @property
    @abstractmethod
    def _observations(self) -> pd.DataFrame:
        """The outcome, then any columns that say how precisely it was observed."""

    @property
    def _glance(self) -> Self:
        """This fit, or a quicker stand-in that is good for the digits that get printed."""
        return self

    @abstractmethod
    def _varied(self, prior: Hyperprior) -> Self:
        """A fit under one other prior, of which only the headlines' intervals will be asked."""

    @abstractmethod
    def _headlines(self) -> dict[str, Distribution]:
        """The quantities by which to judge whether a prior matters."""

    @abstractmethod
    def _replicate(self, draws: int, rng: np.random.Generator, kind: str) -> Array:
        """Simulated outcomes, (draws, rows), of a kind that `predictive_check` describes."""

    @abstractmethod
    def _heading(self) -> list[str]:
        """The lines that a printed fit begins with."""

    def _overview(self) -> pd.DataFrame:
        """The table that a printed fit shows."""
        return describe({name: self.marginal(name) for name in self.priors}, 0.9)

    def __repr__(self) -> str:
        cells, widths = _as_text(self._glance._overview()), [len(name) + 1 for name in COLUMNS]
        table = cells.to_string(formatters=[str] * len(COLUMNS), col_space=widths)
        return "\n".join(filter(None, [*self._heading(), table, self.prior_note()]))

    def _repr_html_(self) -> str:
        table = _as_text(self._glance._overview()).to_html()
        note = f"<p>{escape(text)}</p>" if (text := self.prior_note()) else ""
        return f"<div><p>{'<br>'.join(map(escape, self._heading()))}</p>{table}{note}</div>"

    @property
    def priors(self) -> Mapping[str, Any]:
        """The prior used for each parameter, defaults included."""
        return MappingProxyType({name: prior.given for name, prior in self._hyperpriors.items()})

    @property
    def log_evidence(self) -> float:
        """The log probability (or density) of the data under the model. Needs proper priors."""
        for name, prior in self._hyperpriors.items():
            if not prior.is_proper:
                raise ValueError(
                    f"The evidence, and so any Bayes factor, is undefined: the flat prior on "
                    f"{name} is improper. Give {name} a proper prior."
                )
        return self._log_evidence

    def _shifts(self, others: Iterable[Hyperprior], level: float) -> Iterator[tuple[Any, ...]]:
        """The rows of `prior_sensitivity`, for each other prior that can be fitted."""
        headlines = self._glance._headlines()
        present = cache(lambda name: headlines[name].interval(level))
        for other in others:
            with suppress(GridError):
                for name, each in self._varied(other)._headlines().items():
                    ends = each.interval(level)
                    yield other.name, str(other), name, *ends, _shift(present(name), ends)

    def prior_sensitivity(self, level: float = 0.9) -> pd.DataFrame:
        """The main intervals when each prior in turn is three times as wide, and as narrow.

        There is a row for each `parameter`, `prior` tried and `quantity`. `shift` is how far an
        end of its central interval moves, as a share of the present interval's width. Flat and
        fixed priors are left as they are. To compare priors of your own, see `sensitivity`.
        """
        others = (other for prior in self._hyperpriors.values() for other in prior.variations())
        columns = ["parameter", "prior", "quantity", "lower", "upper", "shift"]
        rows = list(self._shifts(others, fraction("level", level)))
        return pd.DataFrame(rows, columns=columns).set_index(columns[:3])

    def prior_note(self, also: Iterable[str] = ()) -> str | None:
        """One line if a default prior matters here, or else None. A printed fit ends with it.

        A prior matters if making it three times as wide or as narrow moves an end of a main 90%
        interval by 15% of its width. `also` names given priors to treat as defaults.
        """
        names = self.defaults | frozenset([also] if isinstance(also, str) else also)
        if names not in self._notes:
            self._notes[names] = self._note(names)
        return self._notes[names]

    @cached_property
    def _notes(self) -> dict[frozenset[str], str | None]:
        return {}

    @np.errstate(all="ignore")
    def _note(self, names: frozenset[str]) -> str | None:
        tilts: dict[Hyperprior, float] = {}
        for name, prior in self._hyperpriors.items():
            if name in names and (others := prior.variations()):
                x = self._glance.marginal(name).ppf(_LEVELS)
                for other in others:
                    tilt = np.ptp(other.logpdf(x) - prior.logpdf(x))
                    tilts[other] = np.nan_to_num(tilt, nan=np.inf)
        # The likeliest parameter first, and its wider prior before its narrower.
        worst = {p.name: tilts[p] for p in sorted(tilts, key=tilts.__getitem__)}
        suspects = sorted((p for p in tilts if tilts[p] > _SLIGHT), key=lambda p: -worst[p.name])
        for name, tried, quantity, *after, shift in self._shifts(suspects, 0.9):
            if shift > MATERIAL:
                before = self._glance._headlines()[quantity].interval(0.9)
                return (
                    f"The default prior on {name} matters: with {tried} instead, the 90% interval "
                    f"for {quantity} would be {_span(*after)}, not {_span(*before)}. "
                    "Choose a prior that suits your field."
                )
        return None


def _shift(before: tuple[float, float], after: tuple[float, float]) -> float:
    """How far an end has moved, in widths of the interval; or of the new one, if it had none."""
    width = before[1] - before[0] or after[1] - after[0] or 1
    return float(np.abs(np.subtract(after, before)).max() / width)


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Rows of `COLUMNS` to four digits, or to as many as tell an interval's ends apart."""

    def text(row: pd.Series) -> list[str]:
        digits = max(4, 3 + shared_digits(row["lower"], row["upper"]))
        cells = (f"{x:#.{4 if name == 'sd' else digits}g}" for name, x in row.items())
        return [cell.replace("nan", "NaN") for cell in cells]

    return pd.DataFrame([text(row) for _, row in table.iterrows()], table.index, table.columns)


def _span(lower: float, upper: float) -> str:
    """An interval, with the digits that tell its ends apart."""
    digits = 3 + shared_digits(lower, upper)
    ends = (f"{float(f'{end:.{digits}g}'):.{max(digits, 7)}g}" for end in (lower, upper))
    return " to ".join(ends)
