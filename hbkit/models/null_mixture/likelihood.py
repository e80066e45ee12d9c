"""The null mixture's likelihood in mu and tau, with the fraction pi integrated out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import roots_sh_jacobi

from hbkit.arrays import Array, blocks, log_sum_exp, shares
from hbkit.engine.hyperprior import Hyperprior
from hbkit.engine.likelihood import Points, Profiles
from hbkit.engine.lines import Lines, Span, too_rough
from hbkit.engine.special import LOG_TWO_PI
from hbkit.models.sums import NormalSum
from hbkit.posterior.table import Table

_COSTLY = 20  # studies, beyond which the likelihood takes most of the time
_BATCH = 24  # the most studies whose factors are multiplied out into one polynomial in pi


@dataclass(frozen=True)
class Fractions:
    """A quadrature rule for pi: its values, their complements, and their log prior masses."""

    pi: Array
    complement: Array
    log_prior: Array
    lines: list[Lines]

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, prior: Hyperprior, studies: int, refinement: float = 1) -> "Fractions":
        """Nodes close enough for the narrowest posterior that so many studies can produce."""
        if prior.fixed is not None:
            return cls(np.array([prior.fixed]), np.array([1 - prior.fixed]), np.zeros(1), [])
        lines = []
        for axis in prior.pieces:
            centre, width = axis.near(*np.array(prior.bulk or (0.5, 0.25))[:, None])
            precision = 2 + studies / 4 + (1 + centre[0] ** 2 / 4) / (0.7 * width[0]) ** 2
            span = Span(-30, 30, 2 / np.sqrt(precision) / refinement)
            for trim in (True, False):
                line = Lines("pi", axis, np.zeros(1), np.full(1, 0.4), span)
                log_mass = line.weigh(prior.log_density(axis, line.w)).log_mass[0]
                # Beyond this the likelihood is level, so the prior alone says what matters.
                core = np.abs(line.w[0]) < np.log(studies) + 2
                matters = log_mass > max(log_mass[core].min() - 25, log_mass.max() - 700)
                if trim:
                    span = Span(span.t[matters][0], span.t[matters][-1], span.step)
            lines.append(line)
        pi, complement, log_prior = np.hstack(
            [[ln.axis.value(ln.w[0]), ln.axis.complement(ln.w[0]), ln.log_mass[0]] for ln in lines]
        )
        if abs(log_sum_exp(log_prior)) > 1e-7:
            raise too_rough("pi")
        return cls(pi, complement, log_prior, lines)

    @classmethod
    def fewest(cls, prior: Hyperprior, studies: int) -> "Fractions":
        """A rule for integrals alone. A broad beta prior has a Gauss rule, which needs fewer."""
        a, b, *place = prior.parameters.values() if prior.family == "beta" else (0, 0)
        if place != [0, 1] or a + b > 50 or min(a, b) < 0.1:
            return cls.of(prior, studies)
        count = min(studies // 2 + 2, int(3.3 * np.sqrt(studies + a + b)) + 4)
        pi, weights = roots_sh_jacobi(count, a + b - 1, a)
        return cls(pi, 1 - pi, np.log(weights / weights.sum()), [])


class Product:
    """The product over studies of pi * real + (1 - pi) * null, at many points and values of pi.

    A batch's product is a polynomial whose k-th coefficient sums over the ways for k studies to
    be real. One matrix product then evaluates it at every pi.
    """

    def __init__(self, real: Array, null: Array, log_scale: Array, rule: Fractions) -> None:
        self.rule, (self.studies, points) = rule, real.shape
        size = min(_BATCH, self.studies, 4 + len(rule.pi) // 6)
        padding = np.ones((-self.studies % size, points))  # factors of pi + (1 - pi)
        self.real, self.null = (np.vstack([x, padding]).reshape(size, -1) for x in (real, null))
        *_, coefficients = self._stages()
        self.powers = np.vander(rule.pi, size + 1, increasing=True) * np.vander(
            rule.complement, size + 1
        )
        # One more coefficient keeps every batch above 0.
        floored = np.vstack([coefficients, np.full(self.real.shape[1], 1e-300)])
        powers = np.vstack([self.powers.T, np.ones(len(rule.pi))])
        self.batches = (floored.T @ powers).reshape(-1, points, len(rule.pi))
        # No factor is below the least of pi and 1 - pi, which says how many can share a logarithm.
        least = max(min(rule.pi.min(), rule.complement.min()), 1e-300)
        run = max(1, int(-650 / (size * np.log(least))))
        self.log_joint = rule.log_prior + log_scale[:, None]
        for start in range(0, len(self.batches), run):
            self.log_joint += np.log(self.batches[start : start + run].prod(axis=0))

    def _stages(self) -> Iterator[Array]:
        """The coefficients after each factor of a batch, from none. Each overwrites the last."""
        stage, raised = np.zeros((len(self.real) + 1, self.real.shape[1])), np.empty_like(self.real)
        stage[0] = 1
        for count, (if_real, if_null) in enumerate(zip(self.real, self.null, strict=True), 1):
            yield stage[:count]
            np.multiply(stage[:count], if_real, out=raised[:count])
            stage[:count] *= if_null
            stage[1 : count + 1] += raised[:count]
        yield stage

    def memberships(self) -> Array:
        """P(real) for each study, by running the stages backwards."""
        posterior = shares(self.log_joint, axis=1)
        worth = self.powers.T @ (posterior / self.batches).reshape(-1, len(self.rule.pi)).T
        chances, stages = np.empty_like(self.real), [each.copy() for each in self._stages()]
        for i in reversed(range(len(chances))):
            chances[i] = self.real[i] * np.einsum("kn,kn->n", worth[1:], stages[i])
            worth = worth[1:] * self.real[i] + worth[:-1] * self.null[i]
        return chances.reshape(-1, len(posterior))[: self.studies].T

    def mean_pi(self) -> Array:
        """P(real) for a new study, as a column."""
        return shares(self.log_joint, axis=1) @ self.rule.pi[:, None]


def _ratio(logs: Array) -> Array:
    """The exponential, in place. Underflow is slow, so it stops short of that."""
    return np.exp(np.maximum(logs, -700, out=logs), out=logs)


class NullMixtureSum(NormalSum):
    """Each study contributes pi N(estimate; mu, se^2 + tau^2) + (1 - pi) N(estimate; 0, se^2)."""

    def __init__(self, model: Any, data: Table, prior: Hyperprior) -> None:
        super().__init__(model, data)
        self.prior, self.fractions = prior, Fractions.fewest(prior, len(data))
        self.is_costly = len(data) > _COSTLY
        self.log_null = (
            -(LOG_TWO_PI + np.log(self.variances) + data.estimate**2 / self.variances) / 2
        )

    def terms(self, mu: Array, tau: Array) -> tuple[Array, Array, Array]:
        """Likelihoods if real and if null, (studies, points), at most 1; and the log scale."""
        precision = 1 / (self.variances[:, None] + tau**2)
        log_real = np.log(precision)
        log_real -= (self.estimates[:, None] - mu) ** 2 * precision + LOG_TWO_PI
        log_real /= 2
        top = np.maximum(log_real, self.log_null[:, None])
        return _ratio(log_real - top), _ratio(self.log_null[:, None] - top), top.sum(axis=0)

    def over_pi(self, mu: Array, tau: Array, rule: Fractions) -> Iterator[tuple[slice, Product]]:
        """The likelihood at each pi of a rule, for one block of points after another."""
        for block in blocks(len(mu), len(self.estimates) + len(rule.pi)):
            yield block, Product(*self.terms(mu[block], tau[block]), rule)

    def given(self, spread: Array) -> Profiles:
        def log_likelihood(mu: Array, complement: Array, rows: Array) -> Array:
            tau = np.repeat(spread[rows], mu.shape[1])
            products = self.over_pi(mu.ravel(), tau, self.fractions)
            sums = [log_sum_exp(product.log_joint, axis=1) for _, product in products]
            return np.concatenate(sums or [tau]).reshape(mu.shape)

        # Any cluster of studies might be the real ones, so look for peaks all along the estimates.
        order = np.argsort(self.estimates)
        picks = order[np.unique(np.linspace(0, len(order) - 1, 9).round().astype(int))]
        widths = np.sqrt(self.variances[picks] + spread[:, None] ** 2)
        return Profiles(
            log_likelihood, np.broadcast_to(self.estimates[picks], widths.shape), widths
        )

    def collapse(self, spread: Array, prior: Hyperprior) -> None:
        return None

    def detail(self) -> tuple[float, float, float]:
        reach = 2 * np.sqrt(self.variances)
        least = np.sum(1 / self.variances) ** -0.5
        return (self.estimates - reach).min(), (self.estimates + reach).max(), least

    def spread_range(self, centre: float | None) -> tuple[float, float]:
        least, most = super().spread_range(centre)
        return least, most + np.abs(self.estimates).max()

    @np.errstate(all="ignore")
    def memberships(self, points: Points, is_new: bool) -> Array:
        """P(real) at each point, with a column for each study or one for a new study."""
        chances = np.empty((len(points.centre), 1 if is_new else len(self.data)))
        for block, product in self.over_pi(points.centre, points.spread, self.fractions):
            chances[block] = product.mean_pi() if is_new else product.memberships()
        return np.clip(np.nan_to_num(chances), 0, 1)
