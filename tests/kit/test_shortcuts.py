"""Every shortcut against the plain rule, and a model written as "Add a model" describes."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hbkit as hb
from hbkit.engine.domain import POSITIVE
from hbkit.engine.laws import Gamma
from hbkit.models.base import Hierarchy, Parameter
from hbkit.posterior.groups import GroupFamily
from hbkit.posterior.pooled import PooledPosterior
from hbkit.posterior.table import Table
from tests.kit.support import SCHOOLS, TINY_COUNTS, TINY_RATES, assert_same, described

RNG = np.random.default_rng(5)
SIZES = RNG.lognormal(4, 0.7, 400)
CASES = {
    "studies": (hb.NormalHierarchy(stats.norm(0, 10)), SCHOOLS),
    "counts": (hb.BetaBinomialHierarchy(), TINY_COUNTS),
    "rates": (hb.PoissonGammaHierarchy(), TINY_RATES),
    "many rates": (
        hb.PoissonGammaHierarchy(),
        {"events": RNG.poisson(SIZES * RNG.gamma(4, 1, 400)), "exposure": SIZES},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_model_gives_the_same_answers_without_its_shortcuts(name, monkeypatch):
    model, data = CASES[name]

    def answers():
        post = model.fit(**data)
        quantities = post.marginal("mu"), post.group(1), post.new_group()
        tables = post.shrinkage(), post.leave_one_out().log_predictive
        return np.r_[post.log_evidence, *tables], [described(each) for each in quantities]

    quick = answers()
    for shortcut in "likelihood", "linear":
        monkeypatch.setattr(type(model), shortcut, getattr(Hierarchy, shortcut))
    plain = answers()
    assert quick[0] == pytest.approx(plain[0], abs=1e-6, rel=0)
    for one, other in zip(quick[1], plain[1], strict=True):
        assert_same(one, other)


@pytest.mark.parametrize("shape", [4, 1e6])
def test_the_moments_of_many_rates_at_once_are_those_of_each(shape):
    rng, exposure = np.random.default_rng(6), np.geomspace(1, 900, 3000)
    events = rng.poisson(exposure * rng.gamma(shape, 1 / shape, len(exposure)))
    post = hb.PoissonGammaHierarchy().fit(events=events, exposure=exposure)
    for row, (mean, sd) in post.moments().iloc[::999].iterrows():
        assert (mean, sd) == pytest.approx(
            (post.group(row).mean(), post.group(row).std()), abs=1e-6 * sd, rel=0
        )


TRIALS = RNG.integers(20, 400, 60)
ALIKE = {
    "counts": (hb.BetaBinomialHierarchy(), {"events": RNG.binomial(TRIALS, 0.3), "trials": TRIALS}),
    "rare": (hb.PoissonGammaHierarchy(), {"events": RNG.poisson(TRIALS / 300), "exposure": TRIALS}),
    "studies": (
        hb.NormalHierarchy(stats.cauchy()),
        {"estimates": RNG.normal(0, 10 / TRIALS), "se": 10 / TRIALS},
    ),
}


def shared_table(post):
    rows = np.arange(len(post.labels))
    family = post._family(rows)
    return family._tabulator.together(*family._described(rows))


def forbid_tables(monkeypatch):
    monkeypatch.setattr(GroupFamily, "_table_rungs", lambda *_: iter(()))


@pytest.mark.parametrize("name", ALIKE)
def test_a_table_of_all_the_groups_agrees_with_each_on_its_own(name, monkeypatch):
    model, data = ALIKE[name]
    post = model.fit(**data)
    assert shared_table(post).sound.mean() > 0.9
    central, shortest = post.summary(), post.summary(kind="shortest")
    forbid_tables(monkeypatch)
    for row in TRIALS.argmin(), TRIALS.argmax():
        group = post.group(row)
        assert_same(central.iloc[row, 2:], described(group), 1e-7)
        assert list(shortest.loc[row, ["lower", "upper"]]) == pytest.approx(
            hb.shortest_interval(group, 0.9), abs=1e-6 * group.std()
        )


@pytest.mark.parametrize(
    "model",
    [hb.NormalHierarchy(stats.t(3, 0, 5)), hb.NullMixtureHierarchy(tau=hb.half_normal(scale=0.05))],
    ids=["normal", "mixture"],
)
def test_a_table_is_not_trusted_for_a_study_that_decides_the_mean(model, monkeypatch):
    post = model.fit(estimates=[1.05, 1.1, 0.9, 0.7, 1.3], se=[0.03, 0.4, 0.2, 0.45, 0.25])
    ends = post.summary(kind="shortest").loc[0, ["lower", "upper"]]
    forbid_tables(monkeypatch)
    assert hb.prob_within(post.group(0), *ends) == pytest.approx(0.9, abs=1e-7)
    assert post.group(0).pdf(ends.lower) == pytest.approx(post.group(0).pdf(ends.upper), rel=1e-5)


def test_the_null_mixtures_polynomial_is_its_formula():
    post = hb.NullMixtureHierarchy(pi=0.3, mu=9, tau=4).fit(**SCHOOLS)
    y, se = post.data.to_numpy().T
    each = 0.3 * stats.norm.pdf(y, 9, np.hypot(se, 4)) + 0.7 * stats.norm.pdf(y, 0, se)
    assert post.log_evidence == pytest.approx(np.log(each).sum())


@pytest.mark.parametrize("mu", [None, stats.laplace(0.1, 0.5), stats.uniform(0, 1)])
def test_the_null_mixtures_table_agrees_with_one_study_at_a_time(mu, monkeypatch):
    rng = np.random.default_rng(7)
    se = rng.uniform(0.1, 0.3, 20)
    post = hb.NullMixtureHierarchy(mu=mu).fit(estimates=rng.normal([0.6] * 3 + [0] * 17, se), se=se)
    assert shared_table(post).sound.all()
    tabulated = post.summary(0.99, groups=[0, 5])
    forbid_tables(monkeypatch)
    assert tabulated.to_numpy() == pytest.approx(
        post.summary(0.99, groups=[0, 5]).to_numpy(), abs=1e-7
    )


@dataclass(frozen=True, repr=False)
class WaitingTimes(Hierarchy):
    """The time until `events` events is gamma. It has three columns and no parameter called mu."""

    pace: Any = None
    likeness: Any = None

    centre: ClassVar = Parameter("pace", POSITIVE, "mean rate")
    spread: ClassVar = Parameter("likeness", POSITIVE, "shape k", pools_at=np.inf)
    domain: ClassVar = POSITIVE
    no_data: ClassVar = {"time": 0, "events": 0, "load": 1}
    quantity: ClassVar = "rate"

    def fit(self, **columns):
        data = Table(**{name: np.array(column, float) for name, column in columns.items()})
        return PooledPosterior(self, data, pd.RangeIndex(len(data)))

    def log_likelihood(self, data, at):
        scale = at.spread / at.centre / data.load
        return stats.betaprime.logpdf(data.time, data.events, at.spread, scale=scale)

    def group(self, data, at):
        return Gamma(at.spread + data.events, at.spread / at.centre + data.time * data.load)

    def observation(self, rate, events, load):
        return stats.gamma(events, scale=1 / (rate * load))

    def default_prior(self, name, data):
        return stats.uniform(0.2, 3) if name == "pace" else stats.uniform(2, 20)

    def estimate(self, data):
        return data.events / (data.time * data.load)

    def alone(self, data, prior_events=1):
        return stats.gamma(prior_events + data.events, scale=1 / (data.time * data.load))

    def weight(self, data, at):
        return at.spread / (at.spread + at.centre * data.time * data.load)


def test_a_new_model_needs_only_its_equations():
    """Waiting for so many events says the same about a rate as counting them in that time."""
    time, events, load = np.array([1.5, 1, 3]), np.array([1, 4, 11]), np.array([1, 2, 3])
    post = WaitingTimes().fit(time=time, events=events, load=load)
    twin = hb.PoissonGammaHierarchy(*post.priors.values()).fit(events=events, exposure=time * load)
    assert post.log_evidence == pytest.approx(twin.log_evidence + np.log(events / time).sum())
    for question in "summary", "hyperparameters", "pooling":
        one, other = (getattr(each, question)().to_numpy()[:, -5:] for each in (post, twin))
        assert one == pytest.approx(other)
    assert list(post.prob_best()) == pytest.approx(list(twin.prob_best()))
    assert list(post.sample(5, rng=1)) == ["pace", "likeness", "theta"]
    assert 0 < hb.predictive_check(post, np.max, rng=1).p_value < 1
    assert "pace ~ uniform" in repr(post)


def test_gauss_rules_serve_a_spread_that_piles_up_at_its_priors_bound(monkeypatch):
    rng = np.random.default_rng(8)
    data = {"events": rng.poisson(50 * rng.gamma(0.5, 2, 150)), "exposure": np.full(150, 50)}
    model = hb.PoissonGammaHierarchy(s=stats.pareto(1.5))
    quick = model.fit(**data)
    assert quick._grid.is_compact
    answers = quick.ranks(), described(quick.group(3))
    monkeypatch.setattr("hbkit.engine.sketch._WIDEST", 0)
    plain = model.fit(**data)
    assert answers[0].to_numpy() == pytest.approx(plain.ranks().to_numpy(), abs=1e-5)
    assert_same(answers[1], described(plain.group(3)))
