"""Default priors, and the arithmetic, follow the units and the origin of every column."""

import numpy as np
import pytest
from scipy import stats

import hbkit as hb
from tests.multilevel.dense import assert_close, figures, simulated

DATA = simulated(0)
ROWS = DATA.iloc[:3]


@pytest.mark.parametrize(
    "terms, se, tolerance",
    [
        ("(1 | inner)", None, 1e-6),
        ("(1 | outer/inner)", "se", 1e-6),
        ("(1 | inner) + (1 | across)", None, 1e-4),
        ("(x | inner)", "se", 1e-4),
    ],
)
@pytest.mark.parametrize("unit, origin", [(1e12, 1e15), (1e-30, 0)])
def test_other_units_and_origins_give_the_same_answers(terms, se, tolerance, unit, origin):
    def converted(rows):
        return rows.assign(y=rows.y * unit + origin, se=rows.se * unit, x=rows.x * 3e4 + 1.7e9)

    model = hb.Multilevel(f"y ~ x + w + {terms}")
    before, after = model.fit(DATA, se=se), model.fit(converted(DATA), se=se)
    factors = {"x": unit / 3e4, "w": unit, "sigma": unit, "tau[inner, x]": unit / 3e4}
    for name in factors.keys() & before.priors.keys():
        levels = before.marginal(name).cdf(after.marginal(name).ppf([0.05, 0.9]) / factors[name])
        assert levels == pytest.approx([0.05, 0.9], abs=tolerance)
    moved = after.predictions(converted(ROWS), "group") - origin * np.array([1, 0, 1, 1, 1])
    assert_close(moved / unit, before.predictions(ROWS, "group"), tolerance)


def test_spreads_at_a_distant_zero_follow_from_those_at_the_mean():
    data = hb.datasets.sleep_study().eval("day = day + 2000")
    table = hb.Multilevel("reaction ~ day + (day | subject)").fit(data).summary()
    slope = table.loc["tau[subject, day]"]
    assert_close(table.loc["tau[subject]"], 2004.5 * slope, 0.02)
    assert -1 < table.loc["rho[subject]", "lower"] < table.loc["rho[subject]", "upper"] < -0.9999


def test_priors_stated_at_a_distant_zero_are_honoured():
    """Flat priors on a covariance matrix do not depend on the origin, and these nearly are."""
    tables = []
    for shift in 0, 300:
        rising = stats.gamma(3, scale=1e9)  # the Jacobian of a covariance is tau^2 for each sd
        priors = {"tau[subject]": rising, "tau[subject, day]": rising, "rho[subject]": hb.flat()}
        data = hb.datasets.sleep_study().assign(day=lambda d, shift=shift: d.day + shift)
        table = hb.Multilevel("reaction ~ day + (day | subject)", priors).fit(data).summary()
        tables.append(table.loc[["day", "tau[subject, day]", "sigma"]])
    assert_close(*tables, 1e-4)


@pytest.mark.parametrize("tau", [0, 1e5])
def test_no_spread_and_a_vast_one(tau):
    """In a balanced table, sums of squares give the likelihood of the two sds."""
    rng = np.random.default_rng(0)
    noise, x = rng.normal(size=(2, 30, 4))
    noise -= noise.mean(axis=1, keepdims=True)
    y = noise + tau * rng.normal(size=(30, 1))
    data = {"y": y.ravel(), "x": x.ravel(), "g": np.arange(30).repeat(4)}
    post = hb.Multilevel("y ~ (1 | g)").fit(data)
    sigma = np.exp(np.linspace(-0.7, 0.7, 200))[:, None]
    spread = np.exp(np.linspace(-25, 15, 2000))
    between = sigma**2 + 4 * spread**2
    log_mass = -90 * np.log(sigma) - np.sum(noise**2) / 2 / sigma**2 - 14.5 * np.log(between)
    log_mass -= 60 * y.mean(axis=1).var() / between
    for name, value in ("sigma", sigma), ("tau[g]", spread):
        log_mass += post.priors[name].logpdf(value) + np.log(value)
    mass = np.exp(log_mass - log_mass.max())
    for name, value in ("sigma", sigma), ("tau[g]", spread):
        assert post.marginal(name).mean() == pytest.approx(np.sum(mass * value) / mass.sum())
    slope = hb.Multilevel("y ~ x + (1 | g)").fit(data).marginal("x")
    if tau:
        x -= x.mean(axis=1, keepdims=True)
        assert slope.mean() == pytest.approx(np.sum(x * noise) / np.sum(x * x), abs=1e-6)


def test_three_crossed_groups_far_apart():
    """Their tau has a heavy tail, and so far out only the three groups' offsets matter."""
    offsets = np.array([0, 1e3, 3e3])
    data, priors = (
        DATA.assign(y=DATA.y + offsets[DATA.third]),
        {"tau[third]": stats.halfcauchy(0, 1e3)},
    )
    post = hb.Multilevel("y ~ (1 | inner) + (1 | third)", priors).fit(data, se="se")
    same = hb.NormalHierarchy(tau=priors["tau[third]"]).fit(estimates=offsets, se=0.3)
    assert_close(figures(post.marginal("tau[third]")), figures(same.marginal("tau")), 1e-3)


def test_the_order_of_rows_and_the_type_of_labels_do_not_matter():
    model = hb.Multilevel("y ~ x + (1 | outer/inner)")
    shuffled = DATA.sample(frac=1, random_state=0).astype({"inner": str, "outer": "category"})
    first, second = model.fit(DATA, se="se"), model.fit(shuffled, se=shuffled.se)
    assert_close(second.summary(), first.summary(), 1e-7)
    label = (DATA.outer[0], DATA.inner[0])
    means = [post.deviation("inner:outer", label).mean() for post in (first, second)]
    assert means[0] == pytest.approx(means[1])


@pytest.mark.parametrize(
    "subjects, shift, priors",
    [
        (18, 30, {}),
        (18, -2000, {}),
        (8, 2000, {}),
        (18, 20, {"rho[subject]": stats.beta(2, 2, -1, 2)}),
        (18, 2000, {"rho[subject]": stats.uniform(-1, 2)}),
        (18, -200, {"tau[subject]": hb.half_normal(scale=5000)}),
        (
            18,
            200,
            {"tau[subject]": stats.uniform(0, 1e5), "tau[subject, day]": stats.uniform(0, 99)},
        ),
    ],
)
def test_the_moments_of_a_rho_near_its_bound(subjects, shift, priors):
    """A slope's tau near 0 is all but impossible, yet holds most of this variance.

    In a balanced table, the subjects' own least-squares lines give the likelihood. One grid states
    the spreads at the mean day, and another where the priors do. Each takes the part that suits it.
    """
    data = hb.datasets.sleep_study()[: 10 * subjects]
    model = hb.Multilevel("reaction ~ day + (day | subject)", priors)
    post, distance = model.fit(data.eval(f"day = day + {shift}")), shift + 4.5
    y, x = data.reaction.to_numpy().reshape(-1, 10), np.arange(10) - 4.5
    lines = np.array([y.mean(axis=1), y @ x / (x @ x)])
    (s00, s01), (_, s11) = np.cov(lines) * (subjects - 1)
    within = np.sum((y - lines.T @ [np.ones(10), x]) ** 2)
    logs = np.arange(-6, 7, 0.16), np.arange(-16, 6, 0.16), np.arange(-8, 8, 0.3)
    log_size, log_slope, z = np.ix_(*logs)
    size, slope, lever = np.exp(log_size), np.exp(log_slope), distance * np.exp(log_slope)
    own, masses, values = size / np.cosh(z), [], []
    for origin in (0, 1) if priors else (0,):
        shared = size * np.tanh(z) + origin * lever  # with the slope, at the mean day
        stated = shared - lever * bool(priors)
        level, tau, mass = np.hypot(shared, own), np.hypot(stated, own), 0
        for sigma in np.exp(np.arange(2.7, 4.1, 0.07)):
            a, b, c = level**2 + sigma**2 / 10, slope**2 + sigma**2 / (x @ x), shared * slope
            det = a * b - c**2
            deviance = (subjects - 1) * np.log(det) + (b * s00 + a * s11 - 2 * c * s01) / det
            deviance += 16 * subjects * np.log(sigma) + within / sigma**2
            mass += np.exp(40 * subjects - deviance / 2) * sigma * post.priors["sigma"].pdf(sigma)
        mass *= post.priors["tau[subject]"].pdf(tau) * post.priors["rho[subject]"].pdf(stated / tau)
        mass *= post.priors["tau[subject, day]"].pdf(slope) * slope * size * (own / tau) ** 2
        masses.append(mass * (level if origin else tau) ** 6 / (level**6 + tau**6))
        values.append((shared - lever) / np.hypot(shared - lever, own))
    mean = np.average(values, weights=masses)
    sd = np.sqrt(np.average((values - mean) ** 2, weights=masses))
    got = post.marginal("rho[subject]")
    assert [got.mean(), got.std()] == pytest.approx([mean, sd], abs=1e-4 * sd, rel=0)
