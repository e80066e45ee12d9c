"""Checks, sensitivity, printing and figures of a multilevel fit."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import hbkit as hb
from tests.multilevel.dense import simulated

BCG, SLEEP = hb.datasets.bcg(), hb.datasets.sleep_study()


@pytest.fixture(scope="module")
def sleep():
    yield hb.Multilevel("reaction ~ day + (day | subject)").fit(SLEEP)
    plt.close("all")


def test_a_default_prior_that_matters_is_named():
    model = hb.Multilevel("estimate ~ latitude + (1 | trial)")
    assert "The default prior on tau[trial] matters" in repr(model.fit(BCG[:4], se="se"))
    radon = hb.Multilevel("log_radon ~ floor + (1 | county)").fit(hb.datasets.radon())
    assert radon.prior_note() is None


def test_sensitivity_equals_separate_fits():
    formula = "estimate ~ latitude + (1 | trial)"
    models = {s: hb.Multilevel(formula, {"tau[trial]": hb.half_normal(scale=s)}) for s in (1, 3)}
    table = hb.sensitivity(models, parameter="latitude", data=BCG, se="se")
    tried = models[1].fit(BCG, se="se").prior_sensitivity()
    wider = tried.loc["tau[trial]", "halfnorm(scale=3)", "latitude"]
    assert wider.upper == pytest.approx(table.upper[3])
    assert table.sd[3] > table.sd[1]


def test_predictive_checks_simulate_what_they_say(sleep):
    for kind, row in ("posterior", SLEEP.iloc[9]), ("new groups", {"day": 9}):
        check = hb.predictive_check(sleep, lambda y: y[9], kind=kind, draws=500, rng=0)
        assert stats.kstest(check.replicated, sleep.predict(row).cdf).pvalue > 0.01
    priors = {"Intercept": stats.norm(1, 2), "tau[inner]": 3, "sigma": 6}
    post = hb.Multilevel("y ~ (1 | inner)", priors).fit(simulated(0))
    check = hb.predictive_check(post, lambda y: y[0], kind="prior", rng=0)
    assert stats.kstest(check.replicated, stats.norm(1, 7).cdf).pvalue > 0.01


def test_shortest_intervals_are_shorter(sleep):
    central, shortest = (
        sleep.summary(kind=k).eval("upper - lower") for k in ("central", "shortest")
    )
    assert (shortest <= central * (1 + 1e-4)).all()
    assert shortest["tau[subject]"] < 0.99 * central["tau[subject]"]


@pytest.mark.peers
def test_arviz_accepts_the_draws(sleep):
    import arviz

    draws = sleep.sample(1000, rng=0).for_arviz()
    is_new = not arviz.__version__.startswith("0.")
    table = arviz.summary(
        arviz.from_dict({"posterior": draws}) if is_new else arviz.from_dict(draws)
    )
    assert float(table.loc["day", "mean"]) == pytest.approx(sleep.marginal("day").mean(), abs=0.3)


def test_each_panel_has_the_three_lines_of_pooling(sleep):
    own = SLEEP[SLEEP.subject == 335]
    (panel,) = hb.plot.group_lines(sleep, groups=335).child_axes
    none, partial, complete = (np.polyfit(*line.get_data(), 1) for line in panel.lines[1:])
    assert none == pytest.approx(np.polyfit(own.day, own.reaction, 1))
    assert complete == pytest.approx(np.polyfit(SLEEP.day, SLEEP.reaction, 1))
    assert partial[0] == pytest.approx(sleep.group("subject", 335, "day").mean(), abs=1e-4)
    slopes = sleep.pooling().loc[335].xs("day", level=1)
    assert slopes.tolist() == pytest.approx([none[0], partial[0], complete[0]])


def test_interval_plots_draw_the_tables(sleep):
    ax = hb.plot.coefficients(sleep)
    assert ax.collections[0].get_segments()[0][:, 0] == pytest.approx(
        sleep.marginal("day").interval(0.9)
    )
    _, given = plt.subplots()
    assert hb.plot.deviations(sleep, term="day", ax=given) is given
    assert given.get_yticklabels()[0].get_text() == "308"


def test_the_regression_plot_draws_the_predictions():
    post = hb.Multilevel("estimate ~ latitude + allocation + (1 | trial)").fit(BCG, se="se")
    ax = hb.plot.regression(post, at={"allocation": "systematic"})
    new = post.predict({"latitude": 13, "allocation": "systematic"}, "group")
    assert [line.get_ydata()[0] for line in ax.lines[1:]] == pytest.approx(new.interval(0.9))
    with pytest.raises(ValueError, match="numeric predictors"):
        hb.plot.regression(post, "allocation")
    plt.close("all")
