"""The coordinates in which the spreads go on the grid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hbkit.arrays import Array
from hbkit.engine.domain import POSITIVE, Domain
from hbkit.engine.hyperprior import Hyperprior
from hbkit.engine.modes import Dimension
from hbkit.models.multilevel.design import Grouping
from hbkit.models.multilevel.gaussian import Spreads
from hbkit.models.multilevel.spreads import CORRELATION, Scales, highest_moment, slope_of


def at_zero(grouping: Grouping, spreads: Spreads, origin: float) -> dict[str, Array]:
    """The coordinates of the intercept's tau and of rho, from spreads stated at `origin`."""
    intercept, slope = (grouping.taus[t] for t in grouping.pair or ())
    rho = spreads[grouping.rho]
    # The intercept's deviation has a part that goes with the slope's, and a part of its own.
    shared = rho * spreads[intercept] - origin * spreads[slope]
    own = np.sqrt((1 - rho) * (1 + rho)) * spreads[intercept]
    return {
        intercept: np.log(np.hypot(shared, own)) + np.log(spreads["sigma"]),
        grouping.rho: 2 * np.arcsinh(shared / own),
    }


@dataclass(frozen=True)
class Shear:
    """Straightens the ridge that an intercept stated far from the data makes with its slope.

    There, the intercept's sd is almost the distance times the slope's, and rho is almost -1 or 1.
    One of the two sds leads, and keeps its own coordinate.
    """

    leader: str
    follower: str
    rho: str
    sign: float  # of the mean of the slope's predictor
    sizes: tuple[float, float]  # the values of the two that match the lines' sd at that mean

    @property
    def moved(self) -> tuple[str, str]:
        return self.follower, self.rho

    def apply(self, w: dict[str, Array], pieces: Mapping[str, Domain]) -> Array | float:
        """Move the coordinates, and return the log of the Jacobian."""
        growth = np.log1p(pieces[self.leader].value(w[self.leader]) / self.sizes[0])
        w[self.follower] = np.log(self.sizes[1]) + growth + w[self.follower] * np.exp(-growth)
        w[self.rho] = w[self.rho] - 2 * self.sign * growth
        return np.asarray(-growth)


@dataclass(frozen=True)
class Centring:
    """States an intercept's sd and its rho at the mean of the slope's predictor.

    Answers are smoothest so. A prior stated at zero is not, so no density is found in these terms.
    """

    grouping: Grouping
    moved: tuple[str, str]
    mean: float

    def apply(self, w: dict[str, Array], pieces: Mapping[str, Domain]) -> Array | float:
        values = {name: pieces[name].value(w[name]) for name in w}
        w |= at_zero(self.grouping, values | {"sigma": np.ones(())}, self.mean)
        return np.nan


@dataclass(frozen=True)
class Chart:
    """Coordinates for the free spreads, on one smooth piece of each prior."""

    priors: Mapping[str, Hyperprior]
    pieces: dict[str, Domain]  # in the order of the grid's axes
    relative: frozenset[str]  # the taus whose coordinate is that of tau / sigma
    shear: Shear | Centring | None = None

    def dimensions(self, scales: Scales, orders: Mapping[str, float]) -> list[Dimension]:
        return [self._dimension(name, scales, orders.get(name)) for name in self.pieces]

    def _dimension(self, name: str, scales: Scales, order: float | None) -> Dimension:
        piece = self.pieces[name]
        if self.shear and name in self.shear.moved:
            return Dimension(name, piece, -4, 4)
        if order is None:
            return Dimension(name, piece, -4, 4, 0, (piece.value, piece.coordinate))
        least, most = scales.plausible(name)
        for middle, width in self.priors[name].humps:
            least, most = min(least, middle / 2), max(most, 2 * middle * (width < middle / 3))
        unit = scales.noise if name in self.relative else 1
        least, most = least / unit, most / unit
        low, high = piece.near(np.array([least, most]), np.array([least, most / 30]))[0]
        floor = (scales.resolution(name) / unit) ** 2
        # Answers depend on an sd through the log of its square plus a sampling variance.
        smooth = (
            lambda w: np.log1p(piece.value(w) ** 2 / floor),
            lambda v: piece.coordinate(np.sqrt(floor * np.expm1(v))),
        )
        moment = highest_moment(order) if piece.high == np.inf else 0
        ends = min(low, high - 2), max(high, low + 2)
        return Dimension(name, piece, *ends, moment, smooth)

    def is_direct(self, name: str) -> bool:
        """Whether an axis of the grid is this spread's own coordinate."""
        return name not in (*self.relative, *(self.shear.moved if self.shear else ()))

    def _unsheared(self, nodes: Sequence[Array]) -> tuple[dict[str, Array], Array | float]:
        w = dict(zip(self.pieces, nodes, strict=True))
        return w, self.shear.apply(w, self.pieces) if self.shear else 0.0

    def coordinates(self, nodes: Sequence[Array]) -> dict[str, Array]:
        """Each free spread's own coordinate."""
        w = self._unsheared(nodes)[0]
        if not self.relative:
            return w
        log_sigma = np.log(self.pieces["sigma"].value(w["sigma"]))
        return w | {name: w[name] + log_sigma for name in self.relative}

    def log_prior(self, nodes: Sequence[Array]) -> Array | float:
        total = self._unsheared(nodes)[1]
        for name, w in self.coordinates(nodes).items():
            total = total + self.priors[name].log_density(self.pieces[name], w)
        return total

    def spreads(self, nodes: Sequence[Array]) -> Spreads:
        """The values at these nodes of the grid, as `Gaussian` takes them."""
        shape, w = (1,) * (nodes[0].ndim if nodes else 0), self._unsheared(nodes)[0]
        values = {"sigma": np.ones(shape)} | {
            name: self.pieces[name].value(w[name]) if name in w else np.full(shape, prior.fixed)
            for name, prior in self.priors.items()
        }
        for name, prior in self.priors.items():
            if name[:4] == "tau[" and prior.fixed != 0 and name not in self.relative:
                values[name] = values[name] / values["sigma"]
        return values

    def centred(self, scales: Scales, nodes: Sequence[Array]) -> "tuple[Chart, dict[int, Array]]":
        """A chart for answers, and the coordinates at these nodes of each axis that it changes."""
        for g, j in _stated_at_zero(scales, self.pieces)[:1]:
            moved, mean = (g.taus[j - 1], g.rho), g.z[j].mean()
            w = self._unsheared(nodes)[0]
            Centring(g, moved, -mean).apply(w, self.pieces)
            w[g.rho] = np.nan_to_num(w[g.rho]).clip(-30, 30)
            pieces = self.pieces | {g.taus[j - 1]: POSITIVE, g.rho: CORRELATION}
            chart = replace(self, pieces=pieces, shear=Centring(g, moved, mean))
            changed = {*moved, *(self.shear.moved if self.shear else ())}
            return chart, {k: w[name] for k, name in enumerate(pieces) if name in changed}
        return self, {}


def _stated_at_zero(scales: Scales, pieces: Mapping[str, Domain]) -> list[tuple[Grouping, int]]:
    """Each grouping whose line has three free spreads with priors at zero, and its slope's term."""
    return [
        (g, j)
        for g in scales.design.groupings
        if (j := slope_of(g))
        and g.name not in scales.gaussian.origins
        and {g.taus[j - 1], g.taus[j], g.rho} <= {*pieces}
    ]


def charts(
    scales: Scales, priors: Mapping[str, Hyperprior], pieces: dict[str, Domain]
) -> list[Chart]:
    """Coordinates to try, the most promising first.

    The costly algebra depends only on tau / sigma. With those ratios as axes, sigma's is nearly
    free. That suits a sigma that the data pin down; otherwise it would make a ridge.
    """
    groupings, relative = scales.design.groupings, set[str]()
    count = sum(len(g.keys) * len(g.terms) for g in groupings)
    if len(pieces) > 2 and "sigma" in pieces and scales.spare > 5 + count / 20:
        for free in ({*g.taus} & {*pieces} for g in groupings):
            relative |= free if all(pieces[name] == POSITIVE for name in free) else set()
    found = [plain := Chart(priors, pieces, frozenset(relative))]
    for g, j in _stated_at_zero(scales, pieces):
        mean, (level, slope) = g.z[j].mean(), scales.lines(g, j)
        size = level / (scales.noise if g.taus[j] in relative else 1)
        sizes = {g.taus[j]: size / abs(mean or 1), g.taus[j - 1]: size}
        leader, follower = sorted(sizes, key=lambda name: pieces[name] == POSITIVE)
        if pieces[follower] == POSITIVE:
            shear = Shear(leader, follower, g.rho, np.sign(mean), (sizes[leader], sizes[follower]))
            found.insert(0 if abs(mean) * slope > 1.5 * level else 1, replace(plain, shear=shear))
    return found
