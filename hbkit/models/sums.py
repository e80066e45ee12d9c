"""The log likelihood of all the groups: the plain sum, and quicker ways to the same number."""

from typing import Any

import numpy as np

from hbkit.arrays import Array, blocks
from hbkit.engine.hyperprior import Hyperprior
from hbkit.engine.likelihood import Points, Profiles
from hbkit.engine.special import LOG_TWO_PI, Tally, thinned
from hbkit.posterior.table import Table


class PlainSum:
    """Adds up any model's `log_likelihood`, group by group."""

    is_costly = False

    def __init__(self, model: Any, data: Table) -> None:
        self.model, self.data = model, data

    def _own(self) -> tuple[Array, Array]:
        """The mean and variance that each observed group has alone."""
        mean, variance = self.model.alone(self.data).stats()
        known = np.isfinite(variance)
        return (mean[known], variance[known]) if known.any() else (np.ones(1), np.ones(1))

    def given(self, spread: Array) -> Profiles:
        def log_likelihood(centre: Array, complement: Array, rows: Array) -> Array:
            at = Points(centre, complement, np.zeros((1, 1)), spread[rows, None])
            total = np.zeros(centre.shape)
            for block in blocks(len(self.data), centre.size):
                total += self.model.log_likelihood(self.data[block, None, None], at).sum(axis=0)
            return total

        mean, variance = self._own()
        guess, width = np.median(mean), np.sqrt((np.median(variance) + mean.var()) / len(mean))
        return Profiles(log_likelihood, *(np.full((len(spread), 1), x) for x in (guess, width)))

    def spread_range(self, centre: float | None) -> tuple[float, float]:
        """From where groups differ less than the best is known, to where they differ as now."""
        (mean, variance), spread = self._own(), np.exp(np.arange(-200.0, 200))
        middle = np.full(1, np.median(mean))
        between = np.log(self.population_variance(Points.at(middle, spread)))
        widest = np.ptp(np.append(mean, centre or middle)) ** 2 + variance.min()
        if self.model.domain.low == 0:  # beyond this, the population only piles up at 0
            widest = min(widest, (middle[0] * (1 - middle[0] * self.model.domain.is_bounded)) ** 2)
        ends = [np.nanargmin(np.abs(between - np.log(v))) for v in (variance.min() / 9, widest)]
        return spread[min(ends)], spread[max(ends)]

    def population_variance(self, points: Points) -> Array:
        return self.model.conditional(None).at(points).moments()[1]

    def log_surprise(self, data: Table, at: Points) -> Array:
        """log of 1 / p(a group's data), averaged over what a point leaves unknown of the centre."""
        return -self.model.log_likelihood(data, at)

    def collapse(self, spread: Array, prior: Hyperprior) -> tuple[Array, Array, Array] | None:
        return None

    def detail(self) -> tuple[float, float, float] | None:
        return None

    def variance_law(self, centre: float) -> tuple[float, float] | None:
        return None


class NormalSum(PlainSum):
    """For each tau the likelihood is a bell in mu, which a flat or normal prior keeps one."""

    def __init__(self, model: Any, data: Table) -> None:
        super().__init__(model, data)
        self.estimates, self.variances = data.estimate, data.se**2
        self.origin = data.estimate[data.se.argmin()]  # measuring from here avoids cancellation

    def _bell(self, tau: Array) -> Array:
        """The log height, the centre and the precision."""
        bell, offsets = np.empty((3, len(tau))), self.estimates - self.origin
        for block in blocks(len(tau), len(offsets)):
            weights = 1 / (self.variances + tau[block, None] ** 2)
            precision = weights.sum(axis=1)
            centre = weights @ offsets / precision
            terms = np.log(weights) - weights * (offsets - centre[:, None]) ** 2
            height = (terms.sum(axis=1) - len(offsets) * LOG_TWO_PI) / 2
            bell[:, block] = height, centre + self.origin, precision
        return bell

    def given(self, spread: Array) -> Profiles:
        height, centre, precision = self._bell(spread)[..., None]

        def log_likelihood(mu: Array, complement: Array, rows: Array) -> Array:
            return -precision[rows] * (mu - centre[rows]) ** 2 / 2

        return Profiles(log_likelihood, centre, precision**-0.5, height[:, 0])

    def collapse(self, spread: Array, prior: Hyperprior) -> tuple[Array, Array, Array] | None:
        if prior.family not in ("flat", "norm"):
            return None
        height, centre, precision = self._bell(spread)
        if prior.family == "flat":
            return height + (LOG_TWO_PI - np.log(precision)) / 2, centre, 1 / precision
        mean, sd = prior.parameters.values()
        total = sd**2 + 1 / precision
        log_integral = (
            height - (np.log(precision) + np.log(total) + (centre - mean) ** 2 / total) / 2
        )
        on_data, on_prior = sd**2 / total, 1 / precision / total
        return log_integral, on_data * centre + on_prior * mean, on_data / precision

    def spread_range(self, centre: float | None) -> tuple[float, float]:
        least = np.sqrt(self.variances.min())
        away = 0 if centre is None else abs(self.origin - centre)
        return least / 3, np.ptp(self.estimates) + away + least

    def population_variance(self, points: Points) -> Array:
        return np.zeros(1)  # the grid already follows the moments of tau

    def variance_law(self, centre: float) -> tuple[float, float]:
        return 1, 2

    def log_surprise(self, data: Table, at: Points) -> Array:
        total = data.se**2 + at.spread**2
        remaining = total - at.centre_var
        remaining = np.where(remaining > 1e-6 * total, remaining, np.nan)  # else digits are lost
        square = (data.estimate - at.centre) ** 2 / remaining
        return np.log(total) + (LOG_TWO_PI - np.log(remaining) + square) / 2


class BetaBinomialSum(PlainSum):
    """The log likelihood is three sums, each over one kind of count."""

    def __init__(self, model: Any, data: Table) -> None:
        super().__init__(model, data)
        events, trials = data.events, data.trials
        self.events, self.others, self.trials = map(Tally, (events, trials - events, trials))
        self.is_costly = self.is_vast = trials.sum() > 1e8
        # Totals for groups of similar size, from which to guess mu.
        octave = np.frexp(trials)[1]
        totals = [np.bincount(octave, each) for each in (None, events, trials)]
        self.count, self.total_events, self.total_trials = (t[totals[0] > 0] for t in totals)

    def given(self, spread: Array) -> Profiles:
        # A group of n trials is worth n (s + 1) / (s + n) independent ones.
        worth = (spread[:, None] + 1) / (
            spread[:, None] + np.maximum(self.total_trials / self.count, 1)
        )
        events, trials = worth @ self.total_events + 1, worth @ self.total_trials + 2
        guess = (events / trials)[:, None]
        width, s = np.sqrt(guess * (1 - guess) / trials[:, None]), spread[:, None]

        def sums(mu: Array, complement: Array, size: Array) -> Array:
            size = size / (mu + complement)
            return self.events(mu * size) + self.others(complement * size)

        if not self.is_vast:
            common = self.trials(s)
            return Profiles(
                lambda mu, rest, rows: sums(mu, rest, s[rows]) - common[rows], guess, width
            )

        # The sums nearly cancel. So take them at the guess in the platform's longest floats, and
        # elsewhere as a change from there.
        start, size = guess.astype(np.longdouble), s.astype(np.longdouble)
        at_guess = (sums(start, 1 - start, size) - self.trials(size)).astype(float)

        def log_likelihood(mu: Array, complement: Array, rows: Array) -> Array:
            start, size = guess[rows], s[rows]
            step = size * np.where(start < 0.5, mu - start, (1 - start) - complement)
            events = self.events.change(start * size, mu * size, step)
            others = self.others.change((1 - start) * size, complement * size, -step)
            return at_guess[rows] + events + others

        return Profiles(log_likelihood, guess, width)

    def spread_range(self, centre: float | None) -> tuple[float, float]:
        return 1, 3 * self.trials.largest + 1

    def population_variance(self, points: Points) -> Array:
        return points.centre * points.complement / (points.spread + 1)

    def variance_law(self, centre: float) -> tuple[float, float]:
        return centre * (1 - centre), -1


class PoissonGammaSum(PlainSum):
    """The log likelihood is a sum over the counts, and two sums over the exposures alone."""

    MAX_EVENTS = 1e10  # in all; beyond it these sums cancel too many digits

    def __init__(self, model: Any, data: Table) -> None:
        super().__init__(model, data)
        seen = data if data.exposure.all() else data[data.exposure > 0]
        self.tally, self.total = Tally(seen.events), float(seen.events.sum())
        self.dtype = np.longdouble if self.total > 1e6 else np.float64
        self.unit = np.exp(np.log(seen.exposure).mean()) if len(seen) else 1.0
        weights = np.stack([np.ones(len(seen)), seen.events])
        self.exposures, (self.groups, self.events) = thinned(seen.exposure / self.unit, weights)
        self.constant = np.sum(seen.events * np.log(seen.exposure / self.unit), dtype=self.dtype)

    def given(self, spread: Array) -> Profiles:
        s = spread.astype(self.dtype)[:, None]
        common = self.tally(s) + self.constant

        def log_likelihood(mu: Array, complement: Array, rows: Array) -> Array:
            values = np.empty(mu.shape)
            for block in blocks(len(mu), mu.shape[1] * len(self.exposures)):
                shape = s[rows[block]]
                odds = np.clip(mu[block] / shape * self.unit, 1e-300, 1e240)
                logs = np.log1p(odds[..., None] * self.exposures)
                sums = logs @ self.events + shape * (logs @ self.groups)
                values[block] = common[rows[block]] + self.total * np.log(odds) - sums
            return values

        # A group that expects m events is worth s / (s + m) of its exposure.
        worth = np.ones((len(spread), len(self.exposures)))
        for _ in range(3):
            events = worth @ self.events + 0.5
            guess = (events / (worth @ (self.groups * self.exposures) + 1e-30))[:, None]
            worth = (spread[:, None] + 1) / (spread[:, None] + 1 + guess * self.exposures)
        guess = guess / self.unit
        return Profiles(log_likelihood, guess, guess / np.sqrt(events[:, None]))

    def spread_range(self, centre: float | None) -> tuple[float, float]:
        expected = (centre or 0) * self.unit * self.exposures.max(initial=0)
        return 0.1, 3 * max(self.tally.largest, expected) + 1

    def variance_law(self, centre: float) -> tuple[float, float]:
        return centre**2, -1
