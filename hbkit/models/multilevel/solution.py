"""The spreads' posterior on a grid."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from hbkit.arrays import Array, log_sum_exp, shares
from hbkit.engine.domain import POSITIVE, REAL, Domain
from hbkit.engine.hyperprior import Hyperprior
from hbkit.engine.lattice import MAX_AXES, Lattice
from hbkit.engine.lines import GridError
from hbkit.models.multilevel.charts import Chart, charts
from hbkit.models.multilevel.design import Design
from hbkit.models.multilevel.gaussian import Combinations, Gaussian, Spreads
from hbkit.models.multilevel.identification import refuse_unidentified, tail_orders
from hbkit.models.multilevel.spreads import Scales, domains, slope_of
from hbkit.priors import flat

_MAX_KEPT = 10_000_000  # coefficients times nodes


class Piece(NamedTuple):
    """The posterior where every prior is smooth. Only a prior with corners makes several."""

    chart: Chart
    lattice: Lattice
    share: float


class Solution:
    """Bayes' rule for the spreads: prior times `Gaussian.log_likelihood`, on a lattice."""

    @classmethod
    def of(cls, design: Design, given: Mapping[str, Hyperprior]) -> "Solution":
        """Check that the data can answer the model, fill in the default priors, and solve."""
        spreads = domains(design)
        free = [name for name in spreads if name not in given or given[name].fixed is None]
        if len(free) > MAX_AXES:
            raise ValueError(
                f"This model has {len(free)} spreads ({', '.join(free)}), and a grid takes "
                f"{MAX_AXES}. Drop a term, write || for |, or fix a spread at a number; or else "
                "fit the model with PyMC."
            )
        priors = {n: given.get(n) or Hyperprior(n, flat(), REAL) for n in design.coefficients}
        # Default priors on an intercept and its correlation with a slope apply at the mean of the
        # slope's predictor, so that they do not depend on where its zero is.
        origins = {
            g.name: g.z[j].mean()
            for g in design.groupings
            if (j := slope_of(g)) and g.taus[j] in free and not {g.taus[j - 1], g.rho} & {*given}
        }
        scales = Scales(Gaussian(design, {**priors, **given}, origins))
        refuse_unidentified(scales.gaussian, free)
        for name, domain in spreads.items():
            priors[name] = given.get(name) or Hyperprior(name, scales.default(name), domain)
        return cls(scales, priors)

    def under(self, prior: Hyperprior) -> "Solution":
        """The same data under one of a prior's variations, to about three digits."""
        priors, scales = {**self.all_priors, prior.name: prior}, self.scales
        if prior.name not in self.priors:
            scales = Scales(Gaussian(scales.design, priors, self.gaussian.origins))
        return Solution(scales, priors, (self, prior.name))

    @np.errstate(all="ignore")
    def __init__(
        self,
        scales: Scales,
        priors: dict[str, Hyperprior],
        near: "tuple[Solution, str] | None" = None,
    ) -> None:
        """`near` is a solution from which to start, and the one prior in which it differs."""
        self.scales, self.gaussian, self.all_priors = scales, scales.gaussian, priors
        self.priors = priors = {name: priors[name] for name in domains(scales.design)}
        self.free = [n for n in self.gaussian.order if n in priors and priors[n].fixed is None]
        self.orders = tail_orders(self.gaussian, priors)
        fits = (near and self._tilted(*near)) or [
            self._fit(dict(zip(self.free, pieces, strict=True)))
            for pieces in product(*(priors[name].pieces for name in self.free))
        ]
        totals = np.array([lattice.log_total for _, lattice in fits])
        self.log_evidence = float(log_sum_exp(totals))
        self.pieces = [Piece(*fit, share) for fit, share in zip(fits, shares(totals), strict=True)]
        self.tolerance, self.is_draft = fits[0][1].tolerance, bool(near)

    def _tilted(self, near: "Solution", changed: str) -> list[tuple[Chart, Lattice]]:
        fits = []
        if all(
            near.priors[name].pieces == prior.pieces and near.priors[name].fixed == prior.fixed
            for name, prior in self.priors.items()
        ):
            for place, (old, lattice, _) in enumerate(near.pieces):
                chart = replace(old, priors=self.priors)
                log_density = partial(_log_density, self.gaussian, chart)
                tilted = lattice.tilted(
                    log_density, near._log_ratio(place, self.all_priors[changed])
                )
                if not tilted or self._overstepped(chart, tilted):
                    return []
                fits.append((chart, tilted))
        return fits

    def _log_ratio(self, place: int, prior: Hyperprior) -> Array | None:
        """By how much another prior would multiply a piece's masses, if that is quick to find."""
        chart, lattice, _ = self.pieces[place]
        if prior.name in self.priors:
            nodes, other = (
                np.ix_(*lattice.nodes),
                replace(chart, priors={**self.priors, prior.name: prior}),
            )
            return np.asarray(other.log_prior(nodes) - chart.log_prior(nodes))
        if not self._conditionals:
            return None
        # The mean of the two normal priors' ratio, over the coefficient's normal conditional.
        column = self.scales.design.coefficients.index(prior.name)
        mean, variance = np.moveaxis(self._conditionals[place][..., column, :], -1, 0)
        (centre, old), new = (
            self.all_priors[prior.name].parameters.values(),
            prior.parameters["scale"],
        )
        gain = new**-2 - old**-2
        growth = 1 + gain * variance
        return np.asarray(
            np.log(old / new) - (np.log(growth) + gain * (mean - centre) ** 2 / growth) / 2
        )

    @cached_property
    def _conditionals(self) -> list[Array]:
        """Each coefficient's mean and variance at every node, unless those are too many."""
        every = Combinations(np.eye(len(self.scales.design.x)))
        if len(every) * sum(piece.lattice.mass.size for piece in self.pieces) > _MAX_KEPT:
            return []
        spreads = (chart.spreads(np.ix_(*lattice.nodes)) for chart, lattice, _ in self.pieces)
        return [self.gaussian.moments(each, every) for each in spreads]

    def _fit(self, pieces: dict[str, Domain]) -> tuple[Chart, Lattice]:
        """Upper bounds are ignored until they prove to matter, to allow the quickest charts."""
        ignored = {name for name in pieces if len(pieces) > 2 and self._may_ignore_bound(name)}
        while ignored:
            try:
                fit = self._fit_within(pieces | dict.fromkeys(ignored, POSITIVE))
            except GridError:
                break
            if not (overstepped := self._overstepped(*fit)):
                return fit
            ignored.remove(max(overstepped, key=overstepped.__getitem__))
        return self._fit_within(pieces)

    def _may_ignore_bound(self, name: str) -> bool:
        """Whether an sd's prior goes on smoothly past its bound, and the data would rein it in."""
        prior, design = self.priors[name], self.scales.design
        counts = (len(g.keys) for g in design.groupings if name in g.taus)
        return bool(
            name in self.orders
            and prior.pieces == [Domain(0, prior.axis.high)] != [POSITIVE]
            and next(counts, len(design.y) - len(design.x)) > 6
            and np.isfinite(prior.log_density(POSITIVE, np.log([2 * prior.axis.high]))).all()
        )

    def _overstepped(self, chart: Chart, lattice: Lattice) -> dict[str, float]:
        """For each ignored bound that matters, the share of the sd's mean square beyond it."""
        found = {}
        for name in (
            n for n, piece in chart.pieces.items() if piece.high > self.priors[n].axis.high
        ):
            w = chart.coordinates(np.ix_(*lattice.nodes))[name]
            squares = lattice.summed_like(w) * np.exp(2 * np.minimum(w, 300))
            found[name] = squares[w > np.log(self.priors[name].axis.high)].sum() / squares.sum()
        return {name: share for name, share in found.items() if not share < 2e-6}

    def _fit_within(self, pieces: dict[str, Domain]) -> tuple[Chart, Lattice]:
        failure = GridError()
        for chart in charts(self.scales, self.priors, pieces):
            try:
                log_density = partial(_log_density, self.gaussian, chart)
                return chart, Lattice.fit(log_density, chart.dimensions(self.scales, self.orders))
            except GridError as error:
                failure = error
        raise failure

    def orders_of(self, wanted: Combinations) -> Array:
        """The order below which each combination has moments: that of any sd that it grows with."""
        orders = np.full(len(wanted), np.inf)
        for name in (name for name, order in self.orders.items() if order < 5):
            spreads = {n: np.repeat(v.ravel(), 2) for n, v in self.typical.items()}
            factors = np.array([1e3, 1e4]) * (
                1 + 1 / spreads[name] / self.scales.units.get(name, np.inf)
            )
            if name == "sigma":
                spreads |= {n: v / factors for n, v in spreads.items() if n[:4] == "tau["}
            spreads[name] = spreads[name] * factors
            near, far = self.gaussian.moments(spreads, wanted)[..., 1]
            orders = np.where(far > 10 * near, np.minimum(orders, self.orders[name]), orders)
        return orders

    @cached_property
    def typical(self) -> Spreads:
        chart, lattice, _ = max(self.pieces, key=lambda piece: piece.share)
        return chart.spreads([line.centre for line in lattice.lines])

    def draw(self, size: int, rng: np.random.Generator) -> Spreads:
        """Independent draws of the spreads."""
        counts = rng.multinomial(size, [piece.share for piece in self.pieces])
        parts = [
            {
                n: np.broadcast_to(v, count)
                for n, v in chart.spreads(lattice.draw(count, rng)).items()
            }
            for (chart, lattice, _), count in zip(self.pieces, counts, strict=True)
        ]
        order = rng.permutation(size)
        return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}


def _log_density(gaussian: Gaussian, chart: Chart, nodes: Sequence[Array]) -> Array:
    return gaussian.log_likelihood(chart.spreads(nodes)) + chart.log_prior(nodes)
