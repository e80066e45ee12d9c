"""A fitted null mixture, and the posterior of pi."""

from collections.abc import Hashable, Iterator
from copy import copy
from functools import cached_property
from itertools import chain
from typing import Self, cast

import numpy as np
import pandas as pd

from hbkit.arrays import Array, blocks, mean_and_variance, shares
from hbkit.engine.conditional import Conditional
from hbkit.engine.hyperprior import Hyperprior
from hbkit.engine.infill import allowed_error, infilled
from hbkit.engine.lines import too_rough
from hbkit.engine.marginal import Marginal, WeightedLines
from hbkit.engine.sheet import Sheet
from hbkit.models.normal import next_estimate
from hbkit.models.null_mixture.effects import SpikedFamily
from hbkit.models.null_mixture.likelihood import Fractions, NullMixtureSum
from hbkit.posterior.distribution import Distribution, storable
from hbkit.posterior.fitted import Posterior

_REFINEMENT = 1.6  # of pi's nodes, that nearly always gives its quantiles
_SMOOTH = 1e-5  # a Fourier amplitude of pi's masses that is small enough for a draft


class NullMixturePosterior(Posterior):
    """A fitted `NullMixtureHierarchy`.

    A study's distribution has a spike at exactly 0. There `cdf` jumps and `pdf` is infinite.
    """

    @property
    def _likelihood(self) -> NullMixtureSum:
        return cast(NullMixtureSum, self._grid.likelihood)

    @cached_property
    def _glance(self) -> Self:
        glance = object.__new__(type(self))  # with none of this fit's caches
        vars(glance).update({k: vars(self)[k] for k in ("_model", "_data", "_labels", "_priors")})
        glance._grid = self._grid.unchecked()
        return glance

    def _varied(self, prior: Hyperprior) -> Self:
        # A default covers all the data, so changing it can raise no peak that the grid left out.
        near = self._grid if prior.name in self.defaults else None
        is_draft = bool(near) or self._likelihood.is_costly
        return self._with_priors({prior.name: prior.given}, is_draft=is_draft, near=near)._glance

    def _family(self, rows: Array | None, conditional: Conditional | None = None) -> SpikedFamily:
        return SpikedFamily(self, rows, conditional or self._conditional(rows))

    @storable
    def predict(self, label: Hashable | None = None, *, se: float) -> Distribution:
        """The next estimate, with standard error `se`, of a known study or (None) of a new one."""
        rows = self._rows(label)
        return self._distribution("next estimate", rows, next_estimate(self._conditional(rows), se))

    @cached_property
    def _memberships(self) -> dict[tuple[Sheet, bool], Array]:
        return {}

    @np.errstate(all="ignore")
    def _real(self, sheet: Sheet, is_new: bool) -> Array:
        """P(real) at each node of a sheet: for each study, or for a new one."""
        if (sheet, is_new) not in self._memberships:
            self._memberships[sheet, is_new] = (self._new_real if is_new else self._each_real)(
                sheet
            )
        return self._memberships[sheet, is_new]

    def _each_real(self, sheet: Sheet) -> Array:
        real = np.zeros((*sheet.mass.shape, len(self._labels)))
        row, node = np.nonzero(sheet.importance() > 1e-12 / sheet.mass.size)
        for block in blocks(len(row), len(self._labels) // 8):
            at = row[block], node[block]
            real[at] = self._likelihood.memberships(sheet.points.take(at), is_new=False)
        return real

    def _new_real(self, sheet: Sheet) -> Array:
        def at(*node: Array) -> Array:
            return self._likelihood.memberships(sheet.points.take(node), is_new=True)[:, 0]

        allowed = allowed_error(sheet.importance(), sheet.problem.slack)
        stride = sheet.inner.span.stride if sheet.inner else 1
        return infilled(at, sheet.mass.shape, stride, lambda _, nodes: allowed[:, nodes])[..., None]

    def prob_null(self) -> pd.Series:
        """Each study's posterior probability that its effect is exactly 0."""
        studies = self._family(np.arange(len(self._labels)))
        return pd.Series(studies.prob_null, self.labels, name="prob_null")

    @property
    def _is_rough(self) -> bool:
        """Whether pi's posterior is wanted only as a draft, and would be slow in full."""
        return self._grid.is_draft and self._likelihood.is_costly

    @cached_property
    def _pi_rules(self) -> dict[float, tuple[Fractions, Array]]:
        return {}

    @np.errstate(all="ignore")
    def _pi_masses(self, refinement: float) -> tuple[Fractions, Array]:
        """A rule for pi, and the posterior mass at each of its values."""
        if refinement not in self._pi_rules:
            rule = Fractions.of(self._likelihood.prior, len(self._labels), refinement)
            mass = np.zeros(len(rule.pi))
            # Half the nodes of a full grid are enough for a draft.
            is_halved = self._is_rough and self._grid.sheets[0].problem.slack == 1
            rules = self._grid.staggered if is_halved else [self._grid.level(0)]
            for part in chain(*rules):
                held = part.weights * len(part.weights) > (1e-5 if self._is_rough else 1e-10)
                points, weights = part.points.take(held), part.weights[held] / len(rules)
                for block, product in self._likelihood.over_pi(points.centre, points.spread, rule):
                    mass += weights[block] @ shares(product.log_joint, axis=1)
            self._pi_rules[refinement] = rule, mass
        return self._pi_rules[refinement]

    @storable
    def marginal(self, name: str) -> Distribution:
        """The posterior of `"pi"`, `"mu"` or `"tau"`."""
        prior = self._likelihood.prior
        if name != "pi" or prior.fixed is not None:
            return super().marginal(name)

        is_draft = self._is_rough

        def ladder() -> Iterator[WeightedLines]:
            for refinement in (1 if is_draft else _REFINEMENT, 3, 6, 12):
                rule, mass = self._pi_masses(refinement)
                masses = np.split(mass, np.cumsum([line.w.size for line in rule.lines])[:-1])
                pieces = list(zip(rule.lines, masses, strict=True))
                lines = [
                    (copy(line).weigh(np.log(each) - line.log_cell), each.sum(keepdims=True))
                    for line, each in pieces
                ]
                yield lines
                if is_draft and sum(ln.span.roughness(m[None])[0] for ln, m in pieces) < _SMOOTH:
                    yield lines  # and so agrees with itself
            raise too_rough("pi")

        def moments() -> tuple[float, float]:
            rule, mass = self._pi_masses(1 if is_draft else _REFINEMENT)
            return mean_and_variance(rule.pi, mass)

        family = Marginal(prior.axis, ladder)
        return Distribution._of(
            "pi", family, moments, lambda size, rng: self._draw_hyperparameters(size, rng)["pi"]
        )

    @np.errstate(all="ignore")
    def _draw_hyperparameters(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        values, prior = super()._draw_hyperparameters(size, rng), self._likelihood.prior
        if prior.fixed is not None:
            return {"pi": prior.draw(size, rng), **values}
        # Given mu and tau, choose one of many narrow cells, then a place within that cell.
        rule, pi = Fractions.of(prior, len(self._labels), 5), np.empty(size)
        order = np.argsort(rule.pi)
        for block, product in self._likelihood.over_pi(values["mu"], values["tau"], rule):
            cdf = shares(product.log_joint[:, order], axis=1).cumsum(axis=1)
            cell, within = (cdf < rng.random((len(cdf), 1))).sum(axis=1), rng.random(len(cdf))
            pi[block] = np.interp(cell + within - 0.5, np.arange(len(order)), rule.pi[order])
        return {"pi": pi, **values}

    def _draw_groups(
        self, values: dict[str, Array], rng: np.random.Generator, *, as_new: bool
    ) -> Array:
        theta, chance = super()._draw_groups(values, rng, as_new=as_new), values["pi"][:, None]
        if not as_new:
            real, null, _ = self._likelihood.terms(values["mu"], values["tau"])
            chance = chance * real.T / (chance * real.T + (1 - chance) * null.T)
        return np.where(rng.random(theta.shape) < chance, theta, 0)
