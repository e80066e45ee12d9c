"""Small rules and quick charts, against the plain methods that they stand in for."""

import numpy as np
import pytest
from scipy import stats

import hbkit as hb
from hbkit.models.multilevel.held_out import held_out
from tests.multilevel.dense import assert_close, simulated

GROWTH = hb.datasets.growth()


@pytest.mark.parametrize("priors", [{}, {"tau[child]": hb.half_normal(scale=10), "sigma": 1.3}])
def test_small_rules_give_what_the_whole_lattice_does(priors):
    """The slopes may not differ at all, which gives each deviation a spike at 0."""
    post = hb.Multilevel("distance ~ age + (age | child)", priors).fit(GROWTH)
    table, ((chart, lattice, _),) = post.deviations(term="age")[::9], post._solution.pieces
    wanted = post._members(post._grouping(None), np.arange(0, 27, 9), "age", False)
    moments = post._solution.gaussian.moments(chart.spreads(np.ix_(*lattice.nodes)), wanted)
    means, variances = moments.reshape(-1, 3, 2).T
    for column, level in ("lower", 0.05), ("median", 0.5), ("upper", 0.95):
        cdf = stats.norm._cdf((table[[column]].to_numpy() - means) / np.sqrt(variances))
        assert cdf @ lattice.mass.ravel() == pytest.approx([level] * 3, abs=2e-5)
    squares = (means**2 + variances) @ lattice.mass.ravel()
    assert (table["mean"] ** 2 + table.sd**2).tolist() == pytest.approx(squares, rel=1e-4)


@pytest.mark.parametrize("se", [None, "se"])
@pytest.mark.parametrize(
    "terms, fixed",
    [
        ("(x | inner) + (1 | outer)", ["tau[inner]", "tau[inner, x]", "rho[inner]"]),
        ("(1 | inner) + (x || across)", ["tau[across]", "tau[across, x]"]),
        ("(1 | outer/inner)", ["tau[outer]"]),
    ],
)
def test_a_groups_density_is_a_ratio_of_likelihoods(terms, fixed, se):
    priors = {"x": stats.norm(0, 1)} | dict.fromkeys(fixed, 0.6)
    post = hb.Multilevel(f"y ~ x + {terms}", priors).fit(simulated(2, rows=80), se=se)
    gaussian, spreads = post._solution.gaussian, post._solution.typical
    for g in gaussian.design.groupings:
        codes = np.arange(len(g.keys))[::-2]
        rest = [gaussian.without(g.codes == code).log_likelihood(spreads) for code in codes]
        expected = gaussian.log_likelihood(spreads) - np.ravel(rest)
        assert held_out(gaussian, g)(spreads, codes).ravel() == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("by", ["person", "item"])
def test_scores_of_many_crossed_groups_equal_those_of_refits(by):
    data = simulated(3, rows=300).assign(item=np.arange(300) % 13, person=np.arange(300) // 5)
    data["y"] += np.sin(data.person) + np.cos(data.item) / 2 + 4 * (data.person == 7)
    priors = dict.fromkeys(["tau[person]", "tau[item]", "sigma"], stats.expon())
    model = hb.Multilevel("y ~ (1 | person) + (1 | item)", priors | {"Intercept": stats.norm(0, 9)})
    post = model.fit(data)
    for label, score in post.leave_one_out(by).log_predictive.iloc[4:9].items():
        others = model.fit(data[data[by] != label])
        assert score == pytest.approx(post.log_evidence - others.log_evidence, abs=1e-4)


@pytest.mark.parametrize("name, bound", [("sigma", 26), ("tau[subject]", 30), ("tau[subject]", 80)])
def test_an_upper_bound_cuts_the_posterior_off(name, bound):
    """A uniform prior gives the flat prior's posterior, given a value below the bound."""
    flat, cut = (
        hb.Multilevel("reaction ~ day + (day || subject)", {name: prior})
        .fit(hb.datasets.sleep_study())
        .marginal(name)
        for prior in (hb.flat(), stats.uniform(0, bound))
    )
    levels = np.array([0.05, 0.5, 0.95])
    assert flat.cdf(cut.ppf(levels)) / flat.cdf(bound) == pytest.approx(levels, abs=5e-5)
    assert cut.mean() == pytest.approx(flat.expect(ub=bound, conditional=True), rel=2e-5)


def test_a_bound_on_an_intercept_far_from_the_data_holds_the_slopes_back():
    """The same bound on the ridge, through coordinates that follow it and through plain ones."""
    data, tables = hb.datasets.sleep_study().eval("day = day + 20"), []
    for slope in hb.flat(), stats.uniform(1e-9, 50):
        priors = {"tau[subject]": stats.uniform(0, 120), "tau[subject, day]": slope}
        tables.append(hb.Multilevel("reaction ~ day + (day | subject)", priors).fit(data).summary())
    assert_close(*tables, 1e-4)


@pytest.mark.parametrize("group", ["(1 | child)", "(age | child)"])
def test_reweighted_priors_give_what_refits_do(group):
    """The prior on age conflicts with the data, so that it sways the spreads too."""
    priors = {"Intercept": stats.norm(15, 5), "age": stats.norm(0.3, 0.2)}
    priors |= {"tau[child]": hb.half_normal(scale=3), "sigma": hb.half_normal(scale=2)}
    formula = f"distance ~ age + {group}"
    table = hb.Multilevel(formula, priors).fit(GROWTH).prior_sensitivity().sort_index()
    for name, other in ("age", stats.norm(0.3, 0.2 / 3)), ("Intercept", stats.norm(15, 15)):
        refit = hb.Multilevel(formula, priors | {name: other}).fit(GROWTH).summary()
        found = table.loc[name, hb.describe_prior(other)][["lower", "upper"]]
        exact = refit.loc[found.index, ["lower", "upper"]]
        assert (found - exact).div(exact.upper - exact.lower, axis=0).abs().max(axis=None) < 1e-3


@pytest.mark.parametrize("sd", [1e3, 1, 1e-3, 1e-5, 1e-8])
def test_the_evidence_keeps_its_digits_under_priors_of_any_sharpness(sd):
    """Far from age 0 the two priors read almost the same line."""
    data = GROWTH.assign(age=GROWTH.age + 300)[:24]
    priors = {"Intercept": stats.norm(-160, sd), "age": stats.norm(0.6, sd / 300)}
    post = hb.Multilevel(
        "distance ~ age + (1 | child)", priors | {"tau[child]": 2, "sigma": 1.5}
    ).fit(data)
    age, child = data.age.to_numpy(), data.child.to_numpy()
    covariance = sd**2 * (1 + np.outer(age, age) / 300**2) + 4 * np.equal.outer(child, child)
    exact = stats.multivariate_normal(-160 + 0.6 * age, covariance + 2.25 * np.eye(24))
    assert post.log_evidence == pytest.approx(exact.logpdf(data.distance), abs=1e-7)
