"""How well each group is predicted from all the others.

That density's inverse is the posterior mean of the inverse of its density at known spreads. Small
rules give it for a group with little influence, and a part of the lattice for most of the others.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from hbkit.arrays import Array, log_sum_exp
from hbkit.engine.lattice import Lattice, Rule
from hbkit.engine.modes import across
from hbkit.engine.reduction import Trial
from hbkit.models.multilevel.averages import Averages
from hbkit.models.multilevel.charts import Chart
from hbkit.models.multilevel.design import Grouping
from hbkit.models.multilevel.held_out import HeldOut, held_out
from hbkit.models.multilevel.solution import Solution
from hbkit.models.multilevel.spreads import Scales

_MAX_VALUES = 2_000_000  # groups times nodes, at a time
_MILD = 0, 0.2, 0.5  # classes of influence: the sd of a group's log density over the posterior
_TRIES = (0.7, 1), (3, 0.9)  # how much further a lattice reaches, and its relative step


@np.errstate(all="ignore")
def log_predictive(averages: Averages, grouping: Grouping) -> Array:
    """For each group, the evidence of all the data over that of the rest."""
    solution = averages.solution
    densities, codes = held_out(solution.gaussian, grouping), np.arange(len(grouping.keys))
    parts = [
        np.log(share) - _scores(averages, densities, codes, chart, lattice)
        for chart, lattice, share in solution.pieces
    ]
    scores = -log_sum_exp(np.array(parts), axis=0)
    for code in np.flatnonzero(~np.isfinite(scores)):
        try:
            others = Scales(solution.gaussian.without(grouping.codes == code))
            scores[code] = (
                solution.log_evidence - Solution(others, solution.all_priors).log_evidence
            )
        except ValueError as error:
            label = grouping.labels.tolist()[code]
            raise type(error)(f"Without {grouping.name} {label!r}: {error}") from None
    return scores


def _scores(
    averages: Averages, densities: HeldOut, codes: Array, chart: Chart, lattice: Lattice
) -> Array:
    """The scores from one piece of the posterior; NaN for a group that needs a refit."""
    centre = chart.spreads([line.centre for line in lattice.lines])
    typical = densities(centre, codes).ravel()
    if not lattice.lines:
        return typical

    def log_ratios(chart: Chart, codes: Array, nodes: Sequence[Array]) -> Array:
        return np.asarray(typical[codes] - densities(chart.spreads(nodes), codes))

    logs, codes = np.full(len(typical), np.nan), np.flatnonzero(np.isfinite(typical))
    if len(codes) > 12 and len(codes) * lattice.mass.size > 100_000:
        logs[codes] = _from_small_rules(averages, chart, lattice, log_ratios, codes)
    for reach, factor in _TRIES:
        if len(codes := codes[~np.isfinite(logs[codes])]):
            ratios = partial(log_ratios, chart)
            logs[codes] = _from_lattice(lattice, reach, factor, ratios, codes)
    return np.asarray(typical - logs)


def _blocks(codes: Array, nodes: int) -> list[Array]:
    return np.array_split(codes, min(len(codes), 1 + len(codes) * nodes // _MAX_VALUES))


def _from_small_rules(
    averages: Averages,
    chart: Chart,
    lattice: Lattice,
    log_ratios: Callable[[Chart, Array, Sequence[Array]], Array],
    codes: Array,
) -> Array:
    """The log of each group's mean ratio, if its influence is mild and two rules agree."""
    (chart, reduction), answer = averages.reduced(chart, lattice, 0), lattice.tolerance.answer

    def on(rule: Rule, codes: Array) -> Iterator[Array]:
        blocks = _blocks(codes, rule.weights.size)
        return (log_ratios(chart, block, np.ix_(*rule.nodes)) for block in blocks)

    def log_means(rule: Rule, codes: Array) -> Array:
        means = [np.tensordot(rule.weights, np.exp(v), v.ndim - 1) for v in on(rule, codes)]
        return np.log(np.concatenate(means))

    rough = np.concatenate([*on(reduction.gauss(2), codes)], axis=-1)
    axes = tuple(range(rough.ndim - 1))
    slopes = np.array([np.diff(rough, axis=k).mean(axes) for k in axes])
    logs, influence = np.full(len(codes), np.nan), rough.std(axes)
    for least, most in pairwise(_MILD):
        mild = np.flatnonzero((influence >= least) & (influence < most))
        while len(mild) > 8:
            # Among many, those that pull hardest each way on each axis stand for all.
            ends = np.union1d(slopes[:, mild].argmin(axis=1), slopes[:, mild].argmax(axis=1))
            hardest = mild[ends] if len(mild) > 20 else mild
            trial = Trial(reduction, partial(log_ratios, chart, codes[hardest]), np.exp)
            if not (is_held := _is_held(trial.shadows, answer)).all():
                mild = np.setdiff1d(mild, hardest[~is_held])
                continue
            rules = [trial.next_rule(trial.means * answer * share) for share in (0.5, 0.1)]
            if rules[1].weights.size < lattice.mass.size / 20:
                first, second = (log_means(rule, codes[mild]) for rule in rules)
                is_agreed = np.abs(first - second) < answer
                if is_agreed.mean() > 0.9:  # or else the others may agree by chance
                    logs[mild[is_agreed]] = second[is_agreed]
            break
    return logs


def _from_lattice(
    lattice: Lattice,
    reach: float,
    factor: float,
    log_ratios: Callable[[Array, Sequence[Array]], Array],
    codes: Array,
) -> Array:
    """The same from every even and every odd node, if those resolve and hold the posterior."""
    halves, answer = lattice.interleaved(reach, factor), lattice.tolerance.answer
    total = sum(np.exp(log_mass).sum() for _, log_mass in halves)
    logs = []
    for block in _blocks(codes, halves[0][1].size // 2):
        pairs = []
        for nodes, log_mass in halves:
            masses = np.exp(log_ratios(block, np.ix_(*nodes)) + log_mass[..., None])
            masses[np.isnan(masses) & (log_mass < -37)[..., None]] = 0
            pairs.append([masses.sum(across(log_mass, k)) for k in range(log_mass.ndim)])
        shadows = [
            np.insert(a, np.arange(1, len(b) + 1), b, 0) for a, b in zip(*pairs, strict=True)
        ]
        even, odd = (each[0].sum(axis=0) for each in pairs)
        is_sound = _is_held(shadows, answer) & (np.abs(even - odd) < 30 * answer * (even + odd))
        logs.append(np.where(is_sound, np.log((even + odd) / total), np.nan))
    return np.concatenate(logs)


def _is_held(shadows: list[Array], answer: float) -> Array:
    """Whether each group's masses (nodes, groups) are negligible at the ends of every axis."""
    edges = [(each[0] + each[-1]) / each.sum(axis=0) for each in shadows]
    return np.asarray(np.abs(edges).max(axis=0) < answer / 5)
