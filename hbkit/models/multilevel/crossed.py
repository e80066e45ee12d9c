"""Integrating out the deviations of groups that cut across the nest.

Their sums of squares form a full matrix. In its eigenvectors, the deviations of one term are
independent, so one decomposition serves every value of that term's tau.
"""

import numpy as np

from hbkit.arrays import Array


class Crossing:
    """One varying term of a crossed grouping, which has the first `count` columns of `gram`."""

    def __init__(self, gram: Array, count: int, tau: Array) -> None:
        self.count = count
        sizes, self.vectors = np.linalg.eigh(np.nan_to_num(gram[..., :count, :count]))
        self.links = gram[..., count:, :count] @ self.vectors  # with the columns that remain
        growth = tau[..., None] ** 2 * np.maximum(sizes, 0)
        self.variances = (tau[..., None] ** 2 / (1 + growth))[..., None, :]
        self.log_determinant = np.log1p(growth).sum(axis=-1)
        # What is left is the rest, less gains @ links'. Under a huge tau that difference is all
        # rounding for a column that these groups explain, such as the intercept. So the part
        # within groups, which for such a column is exactly 0, is taken first.
        rest, links = gram[..., count:, count:], self.links.swapaxes(-1, -2)
        inverses = np.where(sizes > 1e-9 * sizes[..., -1:], 1 / sizes, 0)[..., None, :]
        within = rest - (self.links * inverses) @ links
        varies = np.einsum("...ii->...i", within) > 1e-12 * np.einsum("...ii->...i", rest)
        between = np.where(inverses > 0, inverses / (1 + growth[..., None, :]), -self.variances)
        within *= varies[..., None] & varies[..., None, :]
        self.gram = within + (self.links * between) @ links

    @property
    def gains(self) -> Array:
        return self.links * self.variances

    def absorb(self, loading: Array) -> tuple[Array, Array]:
        """Put in the deviations' means: the loading left, and that on their eigenvectors."""
        own = self.vectors.swapaxes(-1, -2) @ loading[..., : self.count, :]
        return loading[..., self.count :, :] - self.gains @ own, own

    def draw(self, outer: Array, sigma: Array, rng: np.random.Generator) -> Array:
        """Deviations (draws, groups), given the coefficients of the remaining columns."""
        noise = sigma[:, None, None] * rng.standard_normal((len(outer), 1, self.count))
        rotated = np.sqrt(self.variances) * noise - outer[:, None] @ self.gains
        return np.asarray((rotated @ self.vectors.swapaxes(-1, -2))[:, 0])
