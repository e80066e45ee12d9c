"""Several distributions at once, each known through a ladder of ever more exact rules."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit, ndtri

from hbkit.arrays import Array
from hbkit.engine.domain import Domain

_AGREEMENT = 2e-6  # of the tail probability, between a rule and the next, much better one
_FLOOR = 1e-9  # probabilities are not resolved below this
_AT_THE_BOUND = 1e-9  # in widths. Any x this near is as good as another, so rules may agree less
_LENIENCE = 1000


class Rung(NamedTuple):
    """One rule of a ladder."""

    rule: Any
    suits: Array | bool = True  # which members may use it
    # How closely it must agree with the rule before, in `_AGREEMENT`s: 1 if it is sure to be far
    # better than that rule, less if it is only likely to be, and NaN if it may be worse.
    leeway: float = 1.0
    is_checked: bool = False  # it has made its own checks, so any answer but NaN stands


class Family(ABC):
    """`evaluate` and `rules` define the distributions; the rest follows from them."""

    axis: Domain  # the support

    @abstractmethod
    def rules(self, member: Array) -> Iterator[Rung]:
        """Rules for these members, from coarse to fine."""

    @abstractmethod
    def evaluate(self, rule: Any, x: Array, member: Array, with_cdf: bool) -> tuple[Array, Array]:
        """The CDF (if asked for) and the density of each member at its own x."""

    @abstractmethod
    def bulk(self, member: Array) -> tuple[Array, Array]:
        """A rough centre and width for each member, from which a search can start."""

    def invert(self, rule: Any, q: Array, member: Array) -> Array:
        """The coordinates of quantiles. Only a rule that `is_checked` is asked for them."""
        raise NotImplementedError

    @property
    def _limits(self) -> tuple[float, float]:
        """The coordinates of the values nearest to the bounds that a quantile may take."""
        axis = self.axis
        least, most = axis.coordinate(np.nextafter([axis.low, axis.high], [axis.high, axis.low]))
        return (least, most) if axis.is_linear else (max(least, -axis.reach), min(most, axis.reach))

    def cdf(self, x: Array, member: Array) -> Array:
        inside = (x > self.axis.low) & (x < self.axis.high)
        values = np.where(np.isnan(x), np.nan, x >= self.axis.high)
        values[inside] = self._settled(x[inside], member[inside], with_cdf=True)
        return np.clip(values, 0, 1)

    def pdf(self, x: Array, member: Array) -> Array:
        inside = (x >= self.axis.low) & (x <= self.axis.high) & np.isfinite(x)
        values = np.where(np.isnan(x), np.nan, 0)
        values[inside] = self._settled(x[inside], member[inside], with_cdf=False)
        return np.maximum(values, 0)

    def _agreement(self, leeway: float, x: Array, member: Array) -> Array | float:
        """The share of the tail probability at x by which a rule may differ from the last."""
        if leeway != 1 or self.axis.is_linear:
            return leeway * _AGREEMENT
        gap = np.minimum(x - self.axis.low, self.axis.high - x)
        return _AGREEMENT * np.where(gap < _AT_THE_BOUND * self.bulk(member)[1], _LENIENCE, 1)

    @np.errstate(all="ignore")
    def _settled(self, x: Array, member: Array, with_cdf: bool) -> Array:
        values, pending = np.full(len(x), np.nan), np.ones(len(x), bool)
        floor = np.full(len(x), 30 * _FLOOR) if with_cdf else 1e-6 / self.bulk(member)[1]
        tries, slopes = 0, np.zeros(len(x))
        rules = self.rules(member)
        while pending.any():
            rule, suits, leeway, is_checked = next(rules)
            todo = np.flatnonzero(pending & suits)
            cdf, pdf = self.evaluate(rule, x[todo], member[todo], with_cdf)
            new = cdf if with_cdf else pdf
            if is_checked:
                pending[todo] = np.isnan(new)
                values[todo] = np.where(pending[todo], values[todo], new)
                continue
            size = np.minimum(new, 1 - new) if with_cdf else new
            allowed = self._agreement(leeway, x[todo], member[todo]) * size + floor[todo]
            pending[todo] = ~(np.abs(new - values[todo]) <= allowed)
            if with_cdf and leeway < 1:  # two poor rules' CDFs can cross by chance
                slope = 10 * _AGREEMENT * (pdf + 1 / self.bulk(member[todo])[1])
                pending[todo] |= np.abs(pdf - slopes[todo]) > slope
            values[todo], slopes[todo] = new, pdf
            # A density can be infinite at a point, where no two rules would ever agree.
            tries += leeway == 1
            pending &= with_cdf or tries < 2
        return values

    @np.errstate(all="ignore")
    def ppf(self, q: Array, member: Array) -> Array:
        """Solve on each rule in turn, until a rule accepts the previous rule's answer."""
        pending = (q > 0) & (q < 1)
        ends = np.where(q == 0, self.axis.low, np.where(q == 1, self.axis.high, np.nan))
        centre, scale = self.axis.near(*self.bulk(member))
        w, solved = centre + scale * ndtri(q), np.zeros(len(q), bool)
        rules, previous = self.rules(member), None
        while pending.any():
            rule, suits, leeway, is_checked = next(rules)
            todo = np.flatnonzero(pending & suits)
            start, members = w[todo], member[todo]
            if is_checked:
                w[todo] = np.clip(self.invert(rule, q[todo], members), *self._limits)
                pending[todo], solved[todo] = False, True
                continue
            w[todo], agreed, pdf = self._solve(rule, q[todo], members, start, scale[todo], leeway)
            agreed |= np.abs(w[todo] - start) < 1e-9 * scale[todo]
            agreed &= solved[todo] & ~np.isnan(leeway)
            if leeway < 1 and agreed.any():
                # Two poor rules' CDFs can cross by chance. Their slopes then differ.
                before = self.evaluate(previous, self.axis.value(start), members, False)[1]
                agreed &= np.abs(pdf - before) <= 10 * _AGREEMENT * pdf
            pending[todo], solved[todo], previous = ~agreed, True, rule
        return np.where(solved, self.axis.value(w), ends)

    def _solve(
        self, rule: Any, q: Array, member: Array, start: Array, stride: Array, leeway: float
    ) -> tuple[Array, Array, Array]:
        """Newton's method on logit(CDF), kept inside a bracket.

        Also tells whether `start` was close enough already, and the density there.
        """
        axis, count = self.axis, len(q)
        result, agreed, density = start.copy(), np.zeros(count, bool), np.zeros(count)
        least, most = self._limits
        index, w = np.arange(count), np.clip(start, least, most)
        low, high, last_miss = np.full((3, count), np.inf) * [[-1], [1], [1]]
        for attempt in range(300):
            if not index.size:
                break
            x = axis.value(w)
            cdf, pdf = self.evaluate(rule, x, member[index], True)
            target = q[index]
            error, tail = np.abs(cdf - target), np.minimum(target, 1 - target)
            miss = logit(np.clip(cdf, 0, 1)) - logit(target)
            step = -miss * cdf * (1 - cdf) / (pdf * np.exp(axis.log_slope(w)))
            if attempt == 0:
                agreed, density = error <= self._agreement(leeway, x, member) * tail + _FLOOR, pdf
            close = error <= 30 * _AGREEMENT * tail  # Newton's last step squares this
            if close.all():
                result[index] = np.where(np.abs(step) < stride, w + step, w)
                break
            low, high = np.where(miss < 0, w, low), np.where(miss > 0, w, high)
            proposal = w + np.clip(step, -2 * stride, 2 * stride)
            sound = (proposal >= low) & (proposal <= high)
            bracketed = np.isfinite(high - low)
            sound &= close | ~bracketed | (np.abs(miss) < 0.7 * last_miss)
            fallback = np.where(bracketed, (low + high) / 2, w - np.sign(miss) * stride)
            w = np.clip(np.where(sound, proposal, np.where(close, w, fallback)), least, most)
            result[index] = w
            # A quantile can lie between two neighbouring floats, or closer to a bound than any.
            pinned = axis.value(high) - axis.value(low) <= 2 * np.spacing(np.abs(x))
            going = ~close & ~(pinned & bracketed) & (low < most) & (high > least)
            index, w, low, high = index[going], w[going], low[going], high[going]
            stride, last_miss = 3 * stride[going], np.abs(miss[going])
        moved = np.abs(axis.value(result) - axis.value(start))
        agreed |= moved <= 4 * np.spacing(np.abs(axis.value(start))) + 1e-290
        return result, agreed, density
