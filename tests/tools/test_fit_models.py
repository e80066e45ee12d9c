"""`hbkit fit` chooses the right model, or prints commands that do."""

import io
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy import stats

import hbkit as hb
from hbkit.cli.fit import main


@pytest.fixture
def fit(tmp_path, capsys):
    """Run the command on a DataFrame, or on a printed command's words."""

    def fit(data, *flags):
        if isinstance(data, pd.DataFrame):
            data.to_csv(tmp_path / "my data.csv", index=False)
            data = [str(tmp_path / "my data.csv")]
        return main([*data, *flags]), *capsys.readouterr()

    return fit


def offered(result):
    status, out, err = result
    assert (status, out) == (1, "")
    return [shlex.split(line)[2:] for line in re.findall(r"^ +(hbkit fit .*)", err, re.M)]


def table(result):
    assert result[0] == 0, result[2]
    return pd.read_csv(io.StringIO(result[1]), index_col=0)


def measurements(sizes, seed=1):
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(len(sizes)), sizes)
    values = 50 + rng.normal(0, 4, len(sizes))[group] + rng.normal(0, 3, len(group))
    return pd.DataFrame({"batch": [f"B{i}" for i in group], "strength": values})


def test_two_arms_give_the_published_risk_ratio(fit):
    trials = hb.datasets.bcg().drop(columns=["estimate", "se"])
    flags = ["--measure", "log_risk_ratio"]
    groups = table(fit(trials, *flags, "--csv"))
    assert list(groups.iloc[0, :2]) == pytest.approx([-0.8893, 0.3256**0.5], abs=1e-4)
    assert list(groups.risk_ratio_median) == pytest.approx(list(np.exp(groups["median"])))
    out = fit(trials, *flags)[1]
    assert "halfnorm(scale=0.5), the default" in out and "RoBMA" in out
    assert float(re.search(r"^pooled +\S+ +(\S+)", out, re.M)[1]) == pytest.approx(0.49, abs=0.01)


def test_two_agreeing_trials_leave_room_for_heterogeneity(fit):
    out = fit(pd.DataFrame({"study": ["A", "B"], "logOR": [-0.3, -0.31], "se": 0.05}))[1]
    assert float(re.search(r"^tau .* (\S+)$", out, re.M)[1]) > 0.4


def test_a_formula_takes_the_computed_effect_and_its_error(fit):
    trials = hb.datasets.bcg().drop(columns=["estimate", "se"])
    flags = ["--measure", "log_risk_ratio", "--formula", "yi ~ latitude + (1 | trial)", "--csv"]
    found = table(fit(trials, *flags, "--tau", "0.2763"))  # metafor's REML estimate
    assert list(found.loc["latitude", ["mean", "sd"]]) == pytest.approx([-0.0291, 0.0072], abs=1e-4)


def test_a_column_that_groups_the_rows_is_named_with_its_command(fit):
    result = fit(hb.datasets.school_calendars().sample(frac=1, random_state=1), "--csv")
    assert "'district' puts the rows into 11 groups" in result[2]
    nested, *_, flat = offered(result)
    mean = table(fit(nested)).loc["Intercept", ["mean", "sd"]]
    assert list(mean) == pytest.approx([0.185, 0.085], abs=0.012)  # Konstantopoulos (2011)
    assert len(table(fit(flat))) == 56


def test_a_measurement_with_a_few_ties_is_offered_as_a_predictor(fit):
    status, _, err = fit(hb.datasets.bcg())
    assert status == 0 and "differ by 'latitude'" in err
    found = table(fit(offered((1, "", err))[0], "--csv"))
    assert found.loc["latitude", "mean"] == pytest.approx(-0.029, abs=0.002)  # as metafor's


def test_a_column_that_groups_nothing_gets_no_word(fit):
    rng = np.random.default_rng(2)
    studies = pd.DataFrame({"yi": rng.normal(0, 0.3, 40), "sei": 0.2})
    assert fit(studies.assign(country=rng.choice(list("ABCDFGH"), 40)))[::2] == (0, "")


def test_rows_that_share_a_label_get_a_working_command_for_each_reading(fit):
    rows = pd.DataFrame(
        {"Study ID": np.repeat(list("ABCDEF"), 2), "outcome": ["pain", "sleep"] * 6}
    )
    rows = rows.assign(yi=[0.1, 0.2, 0.9, 0.8, -0.3, -0.2, 0.5, 0.6, 0, 0.1, 1.2, 1.1], vi=0.02)
    commands = offered(fit(rows))
    assert [words[1:] for words in commands] == [
        ["--where", "outcome=pain"],
        ["--formula", "yi ~ outcome + (1 | `Study ID`) + (1 | row)"],
        ["--formula", "yi ~ 1 + (1 | `Study ID`) + (1 | row)"],
        ["--independent"],
    ]
    assert [fit(words)[0] for words in commands] == [0] * 4


def test_arms_are_compared_within_their_trials(fit):
    arms = pd.DataFrame({"study": list("AABBCC"), "arm": ["drug", "placebo"] * 3, "n": 200})
    arms["events"] = events = np.array([20, 35, 90, 120, 50, 66])
    found = table(fit(offered(fit(arms))[0], "--csv", "--tau", "0"))
    odds, variances = np.log(events / (200 - events)), 1 / events + 1 / (200 - events)
    pooled = np.average(odds[::2] - odds[1::2], weights=1 / (variances[::2] + variances[1::2]))
    assert found.loc["arm[T.drug]", "mean"] == pytest.approx(pooled)


def test_one_command_settles_two_questions(fit):
    arms = {"m1i": [3, 4, 5, 7], "sd1i": 2, "n1i": 20, "m2i": 3, "sd2i": 2, "n2i": 20}
    commands = offered(fit(pd.DataFrame({"study": list("AABC")} | arms)))
    assert len(commands) == 6
    assert all("--measure" in words and fit(words)[0] == 0 for words in commands)


def test_different_comparisons_each_get_a_mean(fit):
    rows = pd.DataFrame({"TE": [1, 3, -1, -2], "seTE": 1, "treat1": list("AABB"), "treat2": "P"})
    found = table(fit(offered(fit(rows))[0], "--csv"))
    assert list(found["mean"][:2]) == pytest.approx([2, -1.5])


def test_single_observations_and_their_summaries_give_one_fit(fit):
    rows = measurements([2, 3, 1, 5, 4, 2])
    direct = hb.Multilevel("strength ~ 1 + (1 | batch)").fit(rows).groups("batch").to_numpy()
    summaries = rows.groupby("batch").strength.agg(mean="mean", sd="std", n="size").reset_index()
    for data in (rows, summaries):
        assert table(fit(data, "--csv")).to_numpy() == pytest.approx(direct, rel=1e-5)


def test_observations_of_0_and_1_are_counted(fit):
    rows = pd.DataFrame({"variant": list("AAAABBB"), "bought": [1, 0, 0, 0, 1, 1, 0]})
    for data in (rows, rows.assign(bought=rows.bought == 1)):
        counts = table(fit(data, "--csv"))[["events", "trials"]]
        assert counts.to_numpy().tolist() == [[1, 4], [2, 3]]
    status, _, err = fit(rows.assign(age=range(7)), "--formula", "bought ~ age + (1 | variant)")
    assert status == 1 and "a linear model would be wrong" in err


def test_observations_with_other_columns_are_not_guessed_at(fit):
    commands = offered(fit(hb.datasets.sleep_study()))
    assert commands[0][1:] == ["--formula", "reaction ~ day + (1 | subject)"]
    assert commands[1][1:] == ["--outcome", "reaction", "--label", "subject"]


def test_crossed_observations_whose_values_look_like_headings(fit):
    rows = pd.DataFrame({"diameter": np.arange(30) * 7 % 11 + 0.5, "plate": [*"knrsxy"] * 5})
    commands = offered(fit(rows.assign(sample=np.repeat([*"ABDGV"], 6))))
    assert commands[0][1:] == ["--formula", "diameter ~ 1 + (1 | plate) + (1 | sample)"]


def test_counts_with_unknown_headings_are_not_taken_for_observations(fit):
    wards = pd.DataFrame({"Ward": [*"ABCDEF"], "Falls": [2, 2, 3, 3, 2, 5]})
    days = [310, 420, 515, 380, 290, 700]
    (command,) = offered(fit(wards.assign(patient_days=days)))
    assert list(table(fit(command, "--csv")).exposure) == days
    assert fit(wards.assign(nights=days))[0] == 1


@pytest.mark.parametrize(("values", "word"), [([1, 2, 2], "two values"), ([0, 1, 4], "counts")])
def test_observations_that_are_far_from_normal_get_a_warning(fit, values, word):
    rows = pd.DataFrame({"site": np.repeat([*"ABC"], 4), "ticks": values * 4})
    assert word in fit(rows)[2]


def test_sparse_counts_that_a_column_groups_get_a_warning(fit):
    rows = pd.DataFrame({"herd": np.repeat(range(6), 4), "cases": [0, 1, 0, 0, 6, 8, 7, 9] * 3})
    status, _, err = fit(rows.assign(n=20))
    assert status == 0 and "(1 | herd)" in err


def test_a_group_without_trials_is_fitted_among_many(fit):
    rows = pd.DataFrame({"site": [*"ABCDEFG"], "events": range(7), "n": [0, *[30] * 6]})
    assert len(table(fit(rows, "--csv"))) == 7


def test_one_mean_for_unlike_rows_of_a_study_gets_a_warning(fit):
    rng = np.random.default_rng(4)
    rows = pd.DataFrame({"study": np.repeat([*"ABCDEFGH"], 2), "what": ["death", "rash"] * 8})
    rows = rows.assign(yi=np.repeat(rng.normal(0, 1, 8), 2) + rng.normal(0, 0.1, 16), vi=0.01)
    nested = "--formula", "yi ~ 1 + (1 | study) + (1 | row)"
    assert fit(rows, *nested)[::2] == (0, "")
    _, _, err = fit(rows.assign(yi=rows.yi + [0, 0.8] * 8), *nested)
    assert "differ by 'what'" in err and "yi ~ C(what) + (1 | study) + (1 | row)" in err


def test_events_with_an_exposure_match_the_closed_form(fit):
    found = table(fit(hb.datasets.pumps(), "--csv", "--mu", "0.5", "--s", "2"))
    assert list(found["mean"]) == pytest.approx(list((2 + found.events) / (4 + found.exposure)))


def test_each_arms_chance_of_being_the_best(fit):
    out = fit(pd.DataFrame({"arm": ["A", "B"], "yi": [0, 1], "se": 1}), "--mu", "0", "--tau", "1")[
        1
    ]
    chance = stats.norm.cdf(0.5)  # the difference is normal, with mean 1/2 and variance 1
    assert re.search(rf"^B +{chance:.2f} +{1 - chance:.2f}$", out, re.M)


def test_it_says_when_a_default_prior_matters(fit):
    one = pd.DataFrame({"yi": [0.1], "se": [0.01]})
    assert hb.NormalHierarchy().fit(estimates=one.yi, se=one.se).prior_note() in fit(one)[1]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("estimate ~ height + (1 | trial)", "no column is called 'height'"),
        ("cases_vaccinated ~ year + (1 | trial)", "summarises many observations"),
        ("exp(estimate) ~ year + (1 | trial)", "the standard errors are for 'estimate'"),
        ("estimate ~ print(year) + (1 | trial)", "print"),
    ],
)
def test_formulas_that_do_not_fit_the_file_are_refused(fit, formula, message):
    status, out, err = fit(hb.datasets.bcg(), "--formula", formula)
    assert (status, out) == (1, "") and message in err


def test_the_report_of_a_formula(fit, tmp_path):
    flags = ["--formula", "estimate ~ latitude + (1 | trial)", "--report", str(tmp_path / "r.html")]
    assert fit(hb.datasets.bcg(), *flags)[0] == 0
    page = BeautifulSoup((tmp_path / "r.html").read_text(encoding="utf-8"), "html.parser")
    assert "latitude" in [cell.text for cell in page.select("tbody th")]
    assert "Plot: The line in latitude" in [image["alt"] for image in page.select("img")]
