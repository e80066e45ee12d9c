"""Integrating out the coefficients, once the deviations are gone."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from hbkit.arrays import Array, cholesky
from hbkit.engine.hyperprior import Hyperprior
from hbkit.models.multilevel.design import Design

LOG_TWO_PI = np.log(2 * np.pi)
_SHARP = 1e7  # a prior's precision over the data's; past it, only singular vectors keep the digits
_COLLINEAR = 1e-10  # the least share of a column that the others may leave unexplained


class Basis:
    """Coordinates gamma in which the predictors are orthonormal: beta = start + to_beta gamma.

    So neither the units nor the origin of any column costs digits. `start` is a least-squares fit.
    """

    def __init__(self, design: Design, priors: Mapping[str, Hyperprior]) -> None:
        x, names, se = design.x, design.coefficients, design.se
        # Columns that are constant within groups go first. A huge tau leaves them almost no
        # weight, which rounding would swamp if they were mixed with the others.
        constant = sum((g.is_constant(x) for g in design.groupings), np.zeros(len(x)))
        order = np.argsort(-constant - (x == x[:, :1]).all(axis=1), kind="stable")
        weights = np.ones(1) if se is None else 1 / np.hypot(se, np.median(se))
        stacked = np.concatenate([x[order], design.y[None]]) * weights
        if len(design.y) < len(x):
            raise ValueError(f"{len(design.y)} rows cannot determine {len(x)} coefficients.")
        full = np.asarray(np.linalg.qr(stacked.T, mode="r"))
        root = full[: len(x), :-1]
        _refuse_collinear(root, [names[i] for i in order])
        self.to_beta = np.empty(root.shape)
        self.to_beta[order] = np.linalg.inv(root)
        self.start = self.to_beta @ full[: len(x), -1]
        self.log_jacobian = -np.log(np.abs(root.diagonal())).sum()
        self.normal = [i for i, name in enumerate(names) if priors[name].family == "norm"]
        self.prior_mean, self.prior_sd = np.reshape(
            [[*priors[names[i]].parameters.values()] for i in self.normal], (-1, 2)
        ).T

    def columns(self, design: Design) -> Array:
        """The predictors in these coordinates, and last what `start` leaves of the outcome."""
        return np.concatenate([self.to_beta.T @ design.x, [design.y - self.start @ design.x]])


def _refuse_collinear(root: Array, names: list[str]) -> None:
    sizes = np.sqrt((root**2).sum(axis=0))
    for j in np.flatnonzero(np.abs(root.diagonal()) <= _COLLINEAR * sizes)[:1]:
        if not sizes[j]:
            raise ValueError(
                f"The predictor {names[j]} is 0 in every row, so it is collinear with the others "
                "and its coefficient is unknowable. Drop it, or merge categories that never meet."
            )
        shares = np.abs(np.linalg.solve(root[:j, :j], root[:j, j])) * sizes[:j] / sizes[j]
        others = [name for name, share in zip(names, shares, strict=False) if share > 1e-7]
        how = "constant" if others == ["Intercept"] else "a combination of the others"
        raise ValueError(
            f"The predictors {', '.join(others)} and {names[j]} are collinear: {names[j]} is "
            f"{how}, so the data cannot tell their coefficients apart. Drop one."
        )


class Coefficients:
    """The Gaussian posterior of the coefficients, given the sums of squares of [X y] and sigma.

    With flat priors, xi = L' gamma is N(`estimate`, sigma^2 I), where L L' = X' V^-1 X. Normal
    priors then count as observations of xi. Their singular vectors serve every sigma.
    """

    def __init__(self, basis: Basis, gram: Array, sigma: Array) -> None:
        self.basis, self.gram, self.sigma = basis, gram, sigma
        size = gram.shape[-1] - 1
        rows = cholesky(np.moveaxis(gram, (-1, -2), (0, 1))[:size].copy())
        self._upper, self.estimate = rows[:, :size], rows[:, size]
        self.pivots = np.einsum("ii...->i...", self._upper)
        self.squares = np.maximum(gram[..., size, size] - (self.estimate**2).sum(axis=0), 0)

    @cached_property
    def _to_gamma(self) -> Array:
        """The inverse of L', as (..., p, p)."""
        upper, inverse = self._upper, np.zeros(self._upper.shape)
        for k in reversed(range(len(upper))):
            inverse[k] = -np.einsum("i...,ij...->j...", upper[k, k + 1 :], inverse[k + 1 :])
            inverse[k, k] = 1
            inverse[k] /= upper[k, k]
        return np.moveaxis(inverse, (0, 1), (-2, -1))

    @cached_property
    def _readings(self) -> tuple[Array, Array]:
        """How each normal prior reads xi, and by how much the estimate misses it, in its sds."""
        basis = self.basis
        reading = (basis.to_beta[basis.normal] / basis.prior_sd[:, None]) @ self._to_gamma
        target = (basis.prior_mean - basis.start[basis.normal]) / basis.prior_sd
        return reading, target - np.einsum("...ij,j...->...i", reading, self.estimate)

    @cached_property
    def _priors(self) -> tuple[Array, Array, Array]:
        """In the singular vectors: the priors' sharpness, their misses, and the vectors."""
        reading, miss = self._readings
        left, sharpness, right = np.linalg.svd(np.where(np.isfinite(reading), reading, 0))
        return sharpness, np.einsum("...ij,...i->...j", left, miss), right

    def log_integral(self, count: Array | int) -> Array:
        """The log density of `count` observations, leaving aside the determinant of V."""
        variance, basis = self.sigma**2, self.basis
        twice = (count - len(self.estimate)) * (LOG_TWO_PI + np.log(variance))
        twice = twice + self.squares / variance + 2 * np.log(self.pivots).sum(axis=0)
        if basis.normal:
            twice += self._surprise(variance) + np.sum(LOG_TWO_PI + 2 * np.log(basis.prior_sd))
        return np.asarray(basis.log_jacobian - twice / 2)

    def _surprise(self, variance: Array) -> Array:
        """log det C + miss' C^-1 miss, where C is the covariance of the priors' misses."""
        reading, miss = (
            each[(None,) * (variance.ndim + 2 - self.gram.ndim)] for each in self._readings
        )
        overlap = np.moveaxis(reading @ reading.swapaxes(-1, -2), (-2, -1), (0, 1))
        if not np.any(variance * np.trace(overlap) > _SHARP):
            rows = np.empty(
                (size := len(overlap), size + 1, *np.broadcast(variance, miss[..., 0]).shape)
            )
            np.multiply(overlap, variance, out=rows[:, :size])
            rows[:, size], diagonal = (
                np.moveaxis(miss, -1, 0),
                np.einsum("ii...->i...", rows[:, :size]),
            )
            diagonal += 1
            return np.asarray(np.sum(cholesky(rows)[:, size] ** 2 + 2 * np.log(diagonal), axis=0))
        sharpness, miss, _ = self._priors
        totals = 1 + variance[..., None] * sharpness**2
        return np.asarray(np.sum(np.log(totals) + miss**2 / totals, axis=-1))

    @cached_property
    def _posterior(self) -> tuple[Array, Array, Array]:
        """gamma = axes @ (independent normals): the axes, their means, and their sds in sigmas."""
        mean = np.moveaxis(self.estimate, 0, -1)
        if not self.basis.normal:
            return self._to_gamma, mean, np.ones(mean.shape[-1])
        sharpness, miss, right = self._priors
        padding = np.zeros((*miss.shape[:-1], mean.shape[-1] - miss.shape[-1]))
        sharpness, miss = (np.concatenate([v, padding], axis=-1) for v in (sharpness, miss))
        pull = self.sigma[..., None] ** 2 * sharpness
        kept = 1 / (1 + pull * sharpness)
        mean = (right @ mean[..., None])[..., 0] + pull * kept * miss
        return self._to_gamma @ right.swapaxes(-1, -2), mean, np.sqrt(kept)

    def absorb(self, loading: Array) -> tuple[Array, Array, Array]:
        """A loading (..., [X y], members)'s mean, that on the axes, and their variances."""
        axes, mean, sd = self._posterior
        along = axes.swapaxes(-1, -2) @ loading[..., :-1, :]
        means = np.einsum("...i,...ij->...j", mean, along) - loading[..., -1, :]
        return means, along, sd**2

    def draw(self, rng: np.random.Generator) -> Array:
        """gamma, for each value of sigma."""
        axes, mean, sd = self._posterior
        noise = self.sigma[:, None] * rng.standard_normal((len(self.sigma), mean.shape[-1]))
        return np.asarray((axes @ (mean + sd * noise)[..., None])[..., 0])
