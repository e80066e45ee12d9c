"""Questions about pooling, for the models in which every group shrinks towards one mean."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hbkit.arrays import Array, blocks, log_sum_exp
from hbkit.engine.likelihood import Points
from hbkit.engine.lines import GridError
from hbkit.engine.ordering import chances_of_extreme, shares_below
from hbkit.posterior.fitted import Posterior
from hbkit.posterior.table import Table

MAX_RANKED = 20_000  # distinct groups


class PooledPosterior(Posterior):
    """A fitted hierarchy of estimates, counts or rates."""

    def shrinkage(self) -> pd.Series:
        """Each group's expected weight on the population mean: 0 is no pooling, 1 is complete."""
        (rows, place), grid = self._distinct, self._grid
        data = self._data[rows]

        @np.errstate(all="ignore")
        def total(at: Points, weights: Array) -> Array:
            pieces = blocks(len(data), len(weights))
            return np.concatenate([self._model.weight(data[b, None], at) @ weights for b in pieces])

        if self._model.linear():
            weight = total(grid.rows.points, grid.rows.weights)
        else:
            weight = grid.expect_smooth(total, tolerance=(0, 1e-7))
        return pd.Series(weight[place], self.labels, name="shrinkage")

    def pooling(self, level: float = 0.9) -> pd.DataFrame:
        """Each group's mean and central interval under no, partial and complete pooling.

        No pooling gives each group a flat prior of its own. Complete pooling keeps the prior on mu.
        """
        names = ["mean", "lower", "upper"]
        partial = self.summary(level)[names]
        model = self._model
        common = self._with_priors({model.spread.name: model.spread.pools_at})
        none, complete = (
            pd.DataFrame(dict(zip(names, (d.mean(), *d.interval(level)), strict=True)), self.labels)
            for d in (model.alone(self._data), common.marginal(model.centre.name))
        )
        return pd.concat({"none": none, "partial": partial, "complete": complete}, axis=1)

    def conditional_means(self, **spread: ArrayLike) -> pd.DataFrame:
        """Each group's posterior mean if the spread were known: `conditional_means(tau=[0, 1])`.

        The table has a row for each value and a column for each group.
        """
        name = self._grid.spread.name
        if list(spread) != [name]:
            raise TypeError(f"conditional_means needs values for {name}, not for {list(spread)}.")
        values = pd.Index(np.atleast_1d(spread[name]), name=name, dtype=float)
        means = [self._with_priors({name: value}).moments()["mean"].to_numpy() for value in values]
        return pd.DataFrame(np.array(means), values, self.labels)

    def _compare(self, question: Callable[..., Array], rows: Array, counts: Array) -> Array:
        """Average a question from `ordering` over the hyperparameters."""
        if len(rows) > MAX_RANKED:
            raise ValueError(
                f"Exact comparisons take at most {MAX_RANKED:,} groups with distinct data, not "
                f"{len(rows):,}. Compare the draws of `sample` instead."
            )
        data, blend = self._model.proxies(self._data[rows])
        groups, counts = self._model.conditional(data), counts @ blend

        def total(at: Points, weights: Array) -> Array:
            return question(groups.at(at.take((slice(None), None))), counts, weights)

        return blend @ self._grid.expect_smooth(total, tolerance=(0, 3e-7))

    def prob_greater(self, first: Hashable, second: Hashable) -> float:
        """The probability that the first group's effect exceeds the second's. A tie counts half."""
        rows = np.array([self._row(first), self._row(second)])
        if rows[0] == rows[1]:
            raise ValueError(f"prob_greater compares two different groups, not {first!r} twice.")
        return float(np.clip(self._compare(shares_below, rows, np.array([0.0, 1.0]))[0], 0, 1))

    def prob_best(self, lowest: bool = False) -> pd.Series:
        """Each group's probability of being the largest; or with `lowest`, the smallest.

        The probabilities add up to 1. Groups that tie, as under complete pooling, share theirs.
        """
        rows, place = self._distinct
        question = partial(chances_of_extreme, lowest=lowest)
        chances = self._compare(question, rows, np.bincount(place).astype(float))[place].clip(0)
        return pd.Series(chances / chances.sum(), self.labels, name="prob_best")

    def ranks(self) -> pd.Series:
        """Each group's expected rank, from 1 for the smallest effect."""
        rows, place = self._distinct
        shares = self._compare(shares_below, rows, np.bincount(place).astype(float))
        return pd.Series(len(place) * shares[place] + 0.5, self.labels, name="expected rank")

    def leave_one_out(self) -> pd.DataFrame:
        """The log probability (or density) of each group's data, predicted from all the others.

        Larger is better. The column `log_predictive` sums to the leave-one-group-out score.
        """
        if len(self._labels) == 1:
            raise ValueError("Leaving one group out needs at least two groups.")
        rows, place = self._distinct
        data, blend = self._model.proxies(self._data[rows])
        scores = blend @ self._reweighted_scores(data)
        if len(data) < len(rows) and (lost := np.isnan(scores)).any():
            scores[lost] = self._reweighted_scores(self._data[rows[lost]])
        for index in np.flatnonzero(np.isnan(scores)):
            try:
                others = self._with_priors({}, np.arange(len(place)) != rows[index])
            except GridError as error:
                label = self._labels.tolist()[rows[index]]
                raise GridError(f"Without group {label!r}: {error}") from None
            scores[index] = self._grid.log_evidence - others._grid.log_evidence
        return pd.DataFrame({"log_predictive": scores[place]}, self.labels)

    @np.errstate(all="ignore")
    def _reweighted_scores(self, groups: Table) -> Array:
        """Divide each group's likelihood out of the grid; NaN where the rest outgrow that grid."""
        scores = np.full(len(groups), np.nan)
        sheet, *others = self._grid.sheets
        if others:
            return scores
        likelihood: Any = self._grid.likelihood
        points = sheet.points._replace(spread=sheet.points.spread[:, :1])
        for block in blocks(len(groups), sheet.mass.size):
            surprise = likelihood.log_surprise(groups[block, None, None], points)
            log_mass = surprise + (sheet.log_mass - sheet.log_total)
            total = log_sum_exp(log_mass.reshape(len(log_mass), -1), axis=1)
            mass, fits = np.exp(log_mass - total[:, None, None]), np.isfinite(total)
            for along in mass.sum(axis=2), mass.sum(axis=1):
                if along.shape[1] > 1:
                    roughness = np.abs(along[:, ::2].sum(axis=1) - along[:, 1::2].sum(axis=1))
                    fits &= (along[:, 0] + along[:, -1] < 1e-7) & (roughness < 1e-5)
            scores[block] = np.where(fits, -total, np.nan)
        return scores
