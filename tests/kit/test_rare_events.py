"""Broad, long-tailed posteriors, for which tables and proxies stand in for sums over the grid."""

import numpy as np
import pytest
from scipy import stats

import hbkit as hb
from hbkit.engine.proxies import Proxies
from hbkit.models.base import Hierarchy
from hbkit.models.null_mixture import likelihood
from hbkit.models.sums import BetaBinomialSum
from hbkit.posterior.groups import GroupFamily
from tests.kit.support import BruteForce

SIZES = np.random.default_rng(3).integers(50, 3000, 30)
EVENTS = np.bincount([4, 17], minlength=30)
VAGUE = stats.gamma(0.01, scale=100)
CASES = {
    "rare": (hb.BetaBinomialHierarchy(), {"events": EVENTS, "trials": SIZES}),
    "certain": (hb.BetaBinomialHierarchy(s=VAGUE), {"events": SIZES - EVENTS, "trials": SIZES}),
    "none": (hb.PoissonGammaHierarchy(mu=VAGUE), {"events": 0 * EVENTS, "exposure": SIZES}),
    "cornered": (
        hb.PoissonGammaHierarchy(mu=stats.triang(0.1, 0, 2e-4)),
        {"events": EVENTS, "exposure": SIZES},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_tables_are_sound_and_agree_with_sums(name):
    model, data = CASES[name]
    post, q = model.fit(**data), np.tile([0.3, 0.7, 0.99], 2)
    family, groups = post._family(np.arange(30)), np.repeat([0, 4], 3)
    shared = family._tabulator.together(*family._described(np.arange(30)))
    own = family._tabulator.alone(*family._described(np.array([4])))
    assert shared.sound.all()
    assert own.sound.all()
    x = post.model.domain.value(shared.quantiles(q, groups)).clip(1e-9, 1 - 1e-9)
    summed = GroupFamily(post._grid, family.conditional).cdf(x, groups)
    assert shared.curves(x, groups)[0] == pytest.approx(summed, abs=2e-7)
    assert own.curves(x[3:], groups[3:])[0] == pytest.approx(summed[3:], abs=2e-7)


def test_a_whole_curve_against_brute_force():
    priors = stats.uniform(0, 0.01), stats.uniform(0, 400)
    data = {"events": [0, 1, 0], "trials": [300, 800, 40]}
    edges = np.r_[0, np.geomspace(1e-8, 1, 14)]
    exact = BruteForce(*priors, 0.01 * edges, 400 * edges, **data)
    x = np.geomspace(1e-100, 0.02, 100)
    found = hb.BetaBinomialHierarchy(*priors).fit(**data).group(0).cdf(x)[::11]
    assert found == pytest.approx(exact.conditional(0).cdf(x[::11, None]) @ exact.weights, abs=1e-7)


def test_a_curve_goes_on_beyond_its_table():
    group = hb.PoissonGammaHierarchy().fit(events=[0, 1], exposure=[4, 90]).group(0)
    x = np.geomspace(1e-300, 1, 100)
    assert group.cdf(x)[[0, 30, 60]] == pytest.approx(group.cdf(x[[0, 30, 60]]), abs=1e-7)


def test_a_tables_farthest_quantiles_stay_near_its_mass():
    se = np.geomspace(0.3, 3, 30)
    new = hb.NormalHierarchy(stats.t(3)).fit(estimates=se * np.sin(se * 9), se=se).new_group()
    quantiles = new.ppf(np.linspace(1e-13, 1 - 1e-13, 500))
    assert np.all(np.diff(quantiles) > 0)
    assert np.abs(quantiles).max() < 100 * new.std()


def test_a_group_that_no_table_serves_still_gets_its_shortest_interval(monkeypatch):
    monkeypatch.setattr("hbkit.engine.tabulation._TOTAL_AGREES", -1)
    post = hb.BetaBinomialHierarchy().fit(events=[3, 9, 4, 0, 7, 5], trials=np.arange(40, 46))
    ends = post.summary(kind="shortest").loc[1, ["lower", "upper"]].to_numpy()
    lower, upper = post.group(1).pdf(ends)
    assert lower == pytest.approx(upper, rel=1e-5)


@pytest.mark.parametrize("kind", ["trials", "exposure"])
def test_proxies_answer_as_the_groups_would(kind, monkeypatch):
    rng = np.random.default_rng(1)
    sizes = rng.integers(1000, 3000, 90)
    model = hb.BetaBinomialHierarchy if kind == "trials" else hb.PoissonGammaHierarchy
    data = {"events": rng.poisson(sizes * 2e-4), kind: sizes}

    def answers():
        post = model(s=stats.lognorm(0.7, scale=3000 if kind == "trials" else 1)).fit(**data)
        tables = (
            post.ranks() / 90,
            post.prob_best(),
            post.leave_one_out(),
            post.summary().upper * 1e3,
        )
        return len(post.model.proxies(post._data).data), np.column_stack(tables)

    few, quick = answers()
    monkeypatch.setattr(model, "proxies", Hierarchy.proxies)
    assert few < 75
    assert quick == pytest.approx(answers()[1], abs=2e-7)


def test_groups_with_no_data_stand_for_themselves():
    sizes = np.r_[np.zeros(20), np.linspace(4, 10, 50)]
    data, blend = Proxies.of(np.zeros(70), sizes, lambda _, sizes: sizes)
    assert len(data) == 20 + 12
    assert blend @ np.exp(-data) == pytest.approx(np.exp(-sizes), abs=1e-9)


def test_a_long_forecast_has_the_mean_of_its_probability():
    post = hb.BetaBinomialHierarchy(s=VAGUE).fit(events=[0, 0, 1, 0], trials=[20, 45, 30, 9])
    forecast = post.predict(0, trials=5000)
    assert forecast.mean() == pytest.approx(5000 * post.group(0).mean(), abs=1e-6 * forecast.std())


@pytest.mark.parametrize("rate", [1e-7, 0.3, 1 - 1e-7])
def test_vast_counts_as_a_change_from_a_guess(rate):
    rng = np.random.default_rng(2)
    trials = rng.integers(10**6, 10**7, 40)
    post = hb.BetaBinomialHierarchy().fit(events=rng.binomial(trials, rate), trials=trials)
    nodes = post._grid.level(0)[0].points.take(slice(None, None, 37))
    profiles = BetaBinomialSum(post.model, post._data).given(nodes.spread)
    found = profiles.log_likelihood(*(x[:, None] for x in nodes[:2]), np.arange(len(nodes.spread)))
    plain = post.model.log_likelihood(post._data[:, None], nodes).sum(axis=0)
    assert found[:, 0] == pytest.approx(plain, abs=1e-6, rel=0)


def test_a_null_mixture_is_the_same_with_its_likelihood_interpolated(monkeypatch):
    rng = np.random.default_rng(4)
    se = rng.lognormal(-1.6, 0.6, 40)
    data = {"estimates": rng.normal(0, se), "se": se}
    quick = hb.NullMixtureHierarchy().fit(**data)
    monkeypatch.setattr(likelihood, "_COSTLY", 1000)
    plain = hb.NullMixtureHierarchy().fit(**data)
    assert quick.log_evidence == pytest.approx(plain.log_evidence, abs=1e-8, rel=0)
    assert quick.hyperparameters().to_numpy() == pytest.approx(
        plain.hyperparameters().to_numpy(), abs=1e-8
    )
    assert quick.new_group().entropy() == -np.inf


def test_very_many_rates_are_summed_in_pieces():
    rng = np.random.default_rng(5)
    exposure = rng.lognormal(0, 1, 140_000)
    events = rng.poisson(exposure * rng.gamma(2, 0.25, len(exposure)))
    post = hb.PoissonGammaHierarchy(mu=0.5, s=2).fit(events=events, exposure=exposure)
    exact = stats.nbinom.logpmf(events, 2, 4 / (4 + exposure)).sum()
    assert post.log_evidence == pytest.approx(exact, abs=1e-6, rel=0)
    np.testing.assert_allclose(post.moments()["mean"], (2 + events) / (4 + exposure))


def test_a_near_certain_event_prints_with_the_digits_that_matter():
    post = hb.BetaBinomialHierarchy().fit(events=[99_999, 100_000, 99_997], trials=100_000)
    for end in post.marginal("mu").interval(0.9):
        assert f"{end:.7g}" in repr(post.marginal("mu"))
        assert f"{end:#.7g}" in repr(post)
        assert f"{end:#.7g}" in post._repr_html_()


def test_many_groups_moments_reach_a_tail_that_holds_little_mass():
    sizes = np.random.default_rng(3).integers(50, 3000, 1000)
    post = hb.PoissonGammaHierarchy(mu=VAGUE).fit(events=0 * sizes, exposure=sizes)
    for label, (mean, sd) in post.moments().iloc[[0, sizes.argmin(), sizes.argmax()]].iterrows():
        assert (mean, sd) == pytest.approx(
            (post.group(label).mean(), post.group(label).std()), 1e-7, 0
        )
