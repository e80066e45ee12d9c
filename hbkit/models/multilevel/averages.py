"""Averages over the spreads, from the smallest rules that give them accurately."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import numpy as np

from hbkit.arrays import Array
from hbkit.engine.lattice import Lattice, Rule
from hbkit.engine.reduction import Reduction, Trial, moved
from hbkit.engine.spacing import FINE
from hbkit.models.multilevel.charts import Chart
from hbkit.models.multilevel.gaussian import Combinations
from hbkit.models.multilevel.solution import Solution
from hbkit.posterior.normal_mixtures import Components, NormalMixtures, Probes

_SMALL = 2_000  # members times nodes, below which smaller rules save nothing
_MAX_VALUES = 4_000_000  # members times nodes, at a time
# The share of a tail's probability and the floor by which each axis may err; the rule's leeway.
_RUNGS = (1.5e-4, 5e-6, np.nan), (3e-5, 2e-7, 100), (2e-5, 1e-8, np.inf)
Rules = list[tuple[Chart, Rule]]  # one for each piece


class Averages:
    """Turns combinations of coefficients and deviations into mixtures of normals."""

    def __init__(self, solution: Solution) -> None:
        self.solution, self.pieces = solution, solution.pieces
        self.gaussian, self.tolerance = solution.gaussian, solution.tolerance

    @np.errstate(all="ignore")
    def reduced(self, chart: Chart, lattice: Lattice, floor: float) -> tuple[Chart, Reduction]:
        """A lattice's small rules, which may leave out a mass of `floor`, and their chart."""
        chart, changes = chart.centred(self.solution.scales, np.ix_(*lattice.nodes))
        if not changes:
            return chart, Reduction.of(lattice)
        smooth = [
            each.smooth for each in chart.dimensions(self.solution.scales, self.solution.orders)
        ]
        return chart, Reduction(moved(lattice.rule, changes, floor + 1e-30), smooth)

    @cached_property
    def reductions(self) -> list[tuple[Chart, Reduction]]:
        return [self.reduced(chart, lattice, self._floor) for chart, lattice, _ in self.pieces]

    def _ladder(self, wanted: Combinations) -> Iterator[Components]:
        """Ever better rules: Gauss rules if they save work, the lattice, and finer lattices."""
        plain = [(chart, lattice.rule) for chart, lattice, _ in self.pieces]
        size, previous = sum(rule.weights.size for _, rule in plain), 0
        if self.tolerance is not FINE:
            yield from self._tailored(wanted)
            yield self._components(wanted, plain, np.inf, True)
            return
        if size * len(wanted) > _SMALL or self.gaussian.crossed:
            for order in (5, 7, 10, 14) if len(wanted) > 20 else (8, 11, 14):
                rules = self._gauss(order, wanted)
                if not previous < (previous := sum(r.weights.size for _, r in rules)) < size / 4:
                    break
                yield self._components(wanted, rules, 1, False)
        # Halving the step squares the error, so the two may differ by about its root.
        full = self._components(wanted, plain, 100, True)
        thinned = [(c, Rule(each.nodes, each.thinned())) for c, each, _ in self.pieces]
        yield full.reweighted(self._weights(thinned, self._kept(plain)))
        yield full
        for factor in 0.5, 0.25:
            if self.solution.free and size / factor ** len(self.solution.free) < _MAX_VALUES:
                rules = [(chart, each.refined(factor).rule) for chart, each, _ in self.pieces]
                yield self._components(wanted, rules, 100, True)

    def _tailored(self, wanted: Combinations) -> Iterator[Components]:
        """Rules for three or four axes, each of which gets the nodes that some members need."""
        first = [(chart, each.gauss(3)) for chart, each in self.reductions]
        yield (rough := self._components(wanted, first, 1, False))
        if self.solution.is_draft:
            yield self._components(
                wanted, [(c, each.gauss(5)) for c, each in self.reductions], 500, False
            )
        members = rough.extremes()
        probes, some = Probes(*(each[members] for each in rough.bulk)), wanted[members]

        def values(chart: Chart, nodes: Sequence[Array]) -> Array:
            return probes(self.gaussian.moments(chart.spreads(nodes), some))

        trials = [(chart, Trial(each, partial(values, chart))) for chart, each in self.reductions]
        for share, floor, leeway in _RUNGS:
            rules = [(c, t.next_rule(probes.allowed(t.means, share, floor))) for c, t in trials]
            yield self._components(wanted, rules, leeway, False)

    def _gauss(self, order: int, wanted: Combinations) -> Rules:
        """Rules that keep whole each axis on which Gauss rules could agree and be wrong.

        It is broad, or its tau may be near 0 and take a combination's whole spread with it.
        """
        has_more = wanted.sigmas or np.any(wanted.noise) or wanted.x.any(axis=0).all()
        groupings = [] if has_more else self.solution.scales.design.groupings
        names, rules = [n for g in groupings if g.name in wanted.groups for n in g.taus], []
        for piece, (chart, each) in zip(self.pieces, self.reductions, strict=True):
            whole = [
                k
                for k, name in enumerate(self.solution.free)
                if not each.is_compact(k, self.tolerance.answer)
                or (name in names and piece.lattice.sd(k) > 0.3)
            ]
            rules.append((chart, each.gauss(order, whole)))
        return rules

    @property
    def _floor(self) -> float:
        """The mass that may be left out. None may, if a heavy tail could sway a moment."""
        return self.tolerance.answer / 100 * (min(self.solution.orders.values(), default=9) > 4)

    def _kept(self, rules: Rules) -> list[Array]:
        return [np.abs(w) > self._floor / max(w.size, 1000) + 1e-200 for _, (_, w) in rules]

    def _weights(self, rules: Rules, kept: list[Array]) -> Array:
        parts = zip(self.pieces, rules, kept, strict=True)
        weights = np.concatenate([piece.share * rule.weights[k] for piece, (_, rule), k in parts])
        return np.asarray(weights / weights.sum())

    def _components(
        self, wanted: Combinations, rules: Rules, leeway: float, is_exact: bool
    ) -> Components:
        weights = self._weights(rules, kept := self._kept(rules))

        def compute(members: Array) -> tuple[Array, Array]:
            values = [
                self.gaussian.moments(chart.spreads(np.ix_(*rule.nodes)), wanted[members])
                for chart, rule in rules
            ]
            shape = (len(members), 2)
            means, variances = np.concatenate(
                [np.broadcast_to(v, k.shape + shape)[k] for v, k in zip(values, kept, strict=True)]
            ).T
            if not (is_sound := np.isfinite(means + variances)).all():  # far out in a tail
                top = [weights.argmax()]
                means, variances = (np.where(is_sound, v, v[:, top]) for v in (means, variances))
            return means, np.sqrt(variances)

        return Components(weights, compute, len(wanted), leeway, is_exact)

    def mixtures(self, wanted: Combinations) -> NormalMixtures:
        """The posterior of each combination."""
        return NormalMixtures(self._ladder(wanted), len(wanted), self.tolerance.answer / 5)

    def batches(self, wanted: Combinations) -> Iterator[Combinations]:
        """The combinations, as many at a time as memory allows."""
        size = max(len(wanted), 1)
        if size > 16:
            nodes = min(sum(rule.weights.size for _, rule in self._gauss(7, wanted)), 10_000)
            size = max(16, _MAX_VALUES // (nodes + len(self.gaussian.nest.within)))
        return (wanted[start : start + size] for start in range(0, len(wanted), size))
