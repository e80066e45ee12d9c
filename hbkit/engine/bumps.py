"""Laws' densities in their domain's coordinate, in a form that is quick at many points."""

from typing import Any, NamedTuple, Self

import numpy as np

from hbkit.arrays import Array
from hbkit.engine.special import LOG_TWO_PI, stirling_error


def _exp(logs: Array) -> Array:
    """The exponential, in place. Underflow is slow, so it stops short of that."""
    return np.exp(np.fmax(logs, -600, out=logs), out=logs)


class Bell(NamedTuple):
    """A normal."""

    mode: Array
    sd: Array

    def take(self, index: Any) -> Self:
        return type(self)(*(each[index] for each in self))

    def density(self, w: Array) -> Array:
        z = w - self.mode
        z /= self.sd
        z *= z
        z *= -0.5
        z -= np.log(self.sd) + LOG_TWO_PI / 2
        return _exp(z)

    def tails(self, low: float, high: float) -> Array:
        """The mass beyond two remote ends."""
        return np.zeros((2, *self.mode.shape))


class Lopsided(NamedTuple):
    """The logit of a beta; or, with one shape infinite, the log of a gamma."""

    mode: Array
    lesser: Array  # of the shapes, which sets how slowly the longer tail falls
    way: Array  # 1 if that is the lower tail, and else -1
    share: Array  # the lesser shape over their sum
    log_height: Array

    @classmethod
    def of(cls, mode: Array, a: Array, b: Array | float) -> Self:
        lesser, greater = np.minimum(a, b), np.maximum(a, b)
        share = 1 / (1 + greater / lesser)
        log_height = (np.log(lesser * (1 - share)) - LOG_TWO_PI) / 2 - stirling_error(lesser)
        if np.ndim(b):
            log_height += stirling_error(a + b) - stirling_error(greater)
        return cls(*np.broadcast_arrays(mode, lesser, np.where(a <= b, 1.0, -1), share, log_height))

    @property
    def sd(self) -> Array:
        return np.asarray((self.lesser * (1 - self.share)) ** -0.5)

    def take(self, index: Any) -> Self:
        return type(self)(*(each[index] for each in self))

    def density(self, w: Array) -> Array:
        return _exp(self._log_density(w))

    def _log_density(self, w: Array | float) -> Array:
        distance = w - self.mode
        distance *= self.way
        fall = np.expm1(np.minimum(distance, 700))
        if self.share.any():
            fall *= self.share
            np.log1p(fall, out=fall)
            fall /= self.share
        distance -= fall
        distance *= self.lesser
        distance += self.log_height
        return distance

    def tails(self, low: float, high: float) -> Array:
        """The mass beyond two remote ends, where the density is exponential."""
        greater = self.lesser * (1 - self.share) / self.share
        rates = np.where([self.way > 0, self.way < 0], self.lesser, greater)
        logs = [self._log_density(low), self._log_density(high)] - np.log(rates)
        return _exp(np.minimum(logs, 0))


Bump = Bell | Lopsided
