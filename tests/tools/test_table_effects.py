"""Tables of what papers report give the effect size that a hand calculation does."""

import numpy as np
import openpyxl
import pytest
from scipy import stats

from hbkit import describe_prior, tables

pytestmark = pytest.mark.filterwarnings("ignore::hbkit.tables.TableWarning")

LOG_OR = [np.log(10 / 40 / (20 / 30)), np.sqrt(1 / 10 + 1 / 40 + 1 / 20 + 1 / 30)]
RATIOS = [(0.5, 0.3), (1.4, 0.2), (0.8, 0.45)]  # each with the se of its logarithm


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "data.csv").write_text(content, encoding="utf-8")
        return tables.read(tmp_path / "data.csv", **options)

    return read


def readings(read, content, **options):
    with pytest.raises(tables.TableError) as refusal:
        read(content, **options)
    return [options for _, options in refusal.value.readings]


@pytest.mark.parametrize(
    "content",
    [
        "study,ai,n1i,ci,n2i\nA,10,50,20,50",
        "study,ai,bi,ci,di\nA,10,40,20,30",
        "study,tpos,tneg,cpos,cneg\nA,10,40,20,30",
        "studlab,event.c,n.c,event.e,n.e\nA,20,50,10,50",
        "Study,events,n,events_control,n_control\nA,10,50,20,50",
        "Name,Events 1,Mean 1,SD 1,Total 1,Events 2,Mean 2,SD 2,Total 2\nA,10,0,0,50,20,0,0,50",
        "Study,GIV Mean,GIV SE,Experimental cases,Experimental N,Control cases,Control N\n"
        "A,,,10,50,20,50",
        ",Experimental,,Control,\nStudy or Subgroup,Events,Total,Events,Total\nA,10,50,20,50",
        "trial,Placebo deaths,Placebo patients,Aspirin deaths,Aspirin patients\nA,20,50,10,50",
        "trial,Events (treated),Total (treated),Events (control),Total (control)\nA,10,50,20,50",
        "trial,treatment_events,treatment_n,control_events,control_n\nA,10,50,20,50",
        "trial,Treatment n/N,Control (n/N)\nA,10/50,20 / 50",
        "trial,r0,n0,r1,n1\nA,20,50,10,50",
        "trial,xTi,nTi,xCi,nCi\nA,10,50,20,50",
    ],
)
def test_ways_to_write_two_arms_counts(read, content):
    data = read(content)
    assert (data.measure, list(data.frame.loc["A"])) == ("log_odds_ratio", pytest.approx(LOG_OR))
    assert describe_prior(data.priors["tau"]) == "halfnorm(scale=0.5)"
    assert read(content, measure="log_risk_ratio").frame.estimate["A"] == pytest.approx(np.log(0.5))


@pytest.mark.parametrize(
    "header",
    [
        "m1i,sd1i,n1i,m2i,sd2i,n2i",
        "mean.e,sd.e,n.e,mean.c,sd.c,n.c",
        "Mean 1,SD 1,Total 1,Mean 2,SD 2,Total 2",
        "Intervention mean,Intervention SD,Intervention N,Control mean,Control SD,Control N",
    ],
)
def test_two_arms_means_need_their_measure(read, header):
    content = f"study,{header}\nA,7,3,9,5,4,16"
    assert readings(read, content)[:2] == [{"measure": "smd"}, {"measure": "mean_difference"}]
    assert list(read(content, measure="mean_difference").frame.loc["A"]) == [2, 2**0.5]


@pytest.mark.parametrize(
    ("content", "measure", "expected"),
    [
        ("ri,ni\n0.5,28", "fisher_z", [np.log(3) / 2, 0.2]),
        ("r,N\n0.5,28", "fisher_z", [np.log(3) / 2, 0.2]),
        ("Correlation,Sample size\n-0.5,28", "fisher_z", [-np.log(3) / 2, 0.2]),
        ("x1i,t1i,x2i,t2i\n8,100,8,50", "log_rate_ratio", [np.log(0.5), 0.5]),
        ("event.e,time.e,event.c,time.c\n8,100,8,50", "log_rate_ratio", [np.log(0.5), 0.5]),
        ("OmE,V\n-8,16", "log_hazard_ratio", [-0.5, 0.25]),
        ("estimate,conf.low,conf.high\n1,-0.96,2.96", None, [1, 1]),
        ("MD,Lower 90% CI,Upper 90% CI\n1,-0.645,2.645", "mean_difference", [1, 1]),
        ("HR,95% CI lower,95% CI upper\n1,0.5,2", "log_hazard_ratio", [0, np.log(2) / 1.96]),
        ("or,or.lb,or.ub\n1,0.5,2", "log_odds_ratio", [0, np.log(2) / 1.96]),
        ("OR,se (log OR)\n2,0.3", "log_odds_ratio", [np.log(2), 0.3]),
        ("logOR,SE,CI lower,CI upper\n0.69315,0.3,1.11,3.6", "log_odds_ratio", [np.log(2), 0.3]),
        ("OR (95% CI)\n1 (0.5 to 2)", "log_odds_ratio", [0, np.log(2) / 1.96]),
        ("RR,95% CI\n1,0.5-2", "log_risk_ratio", [0, np.log(2) / 1.96]),
        ('MD [90% CI]\n"-2 [-3.645, -0.355]"', "mean_difference", [-2, 1]),
        ("estimate,2.5 %,97.5 %\n1,-0.96,2.96", None, [1, 1]),
        ("ES,CI (lower),CI (upper)\n1,-0.96,2.96", None, [1, 1]),
        ("mean,sd,n\n5,8,64", "mean", [5, 1]),
    ],
)
def test_other_measures(read, content, measure, expected):
    data = read(content)
    assert (data.measure, list(data.frame.iloc[0])) == (measure, pytest.approx(expected, 1e-3))


def test_counts_of_one_arm_keep_their_own_model(read):
    assert read("site,r,n\nA,3,10").model == "beta-binomial"
    data = read("area,observed,expected\nA,3,1.5")
    assert (data.model, list(data.frame.loc["A"])) == ("poisson-gamma", [3, 1.5])
    assert readings(read, "ward,deaths,patients,person-years\nA,3,10,7.5") == [
        {"events": "deaths", "trials": "patients"},
        {"events": "deaths", "exposure": "person-years"},
    ]


def exported(header, se_of):
    rows = (
        f"S{i},{y},{se_of(y, se):.3f},{np.log(y) / se:.2f},"
        f"{y * np.exp(-1.96 * se):.3f},{y * np.exp(1.96 * se):.3f}"
        for i, (y, se) in enumerate(RATIOS)
    )
    return "\n".join([header, *rows])


@pytest.mark.parametrize(
    "content",
    [
        exported("term,estimate,std.error,statistic,conf.low,conf.high", lambda y, se: se),
        exported("term,estimate,std.error,statistic,a,b", lambda y, se: se),
        exported("term,Odds ratio,Std. err.,z,ll,ul", lambda y, se: y * se),  # as Stata's
        exported("term,Haz. Ratio,Std. err.,z,u1,u2", lambda y, se: y * se),
    ],
)
def test_ratios_beside_standard_errors_are_fitted_as_logarithms(read, content):
    expected = [[np.log(y), se] for y, se in RATIOS]
    assert read(content).frame.to_numpy() == pytest.approx(np.array(expected), abs=2e-3)


def test_p_values_show_what_the_standard_errors_belong_to(read):
    y, se = np.array(RATIOS).T
    for scale in (np.log(y), y):
        rows = zip(y, se, 2 * stats.norm.sf(abs(scale / se)), strict=True)
        content = "estimate,std.error,p.value\n" + "\n".join(f"{a},{b},{p:.3f}" for a, b, p in rows)
        assert list(read(content).frame.estimate) == pytest.approx(list(scale))


def test_a_ratios_bare_standard_error_is_offered_both_ways(read):
    content = "study,OR,se\nA,2,0.3"
    found = [read(content, **each).frame.loc["A"] for each in readings(read, content)]
    assert np.array(found) == pytest.approx(np.array([[np.log(2), 0.3], [np.log(2), 0.15]]))


@pytest.mark.parametrize("measure", [None, "log_odds_ratio"])
def test_estimates_that_only_resemble_ratios_get_a_warning(read, measure):
    content = "estimate,se\n0.5,0.3\n1.4,0.2\n0.8,0.45\n0.7,0.2"
    assert "--se-of log" in read(content, measure=measure).alerts[0]
    for se_of, first in (("estimate", 0.5), ("log", np.log(0.5))):
        data = read(content, measure=measure, se_of=se_of)
        assert (data.frame.estimate.iloc[0], data.alerts) == (pytest.approx(first), ())


def test_bare_ratios_far_below_1_get_the_warning_and_honest_estimates_seldom_do(read):
    rng = np.random.default_rng(5)

    def is_warned(y, se):
        rows = "".join(f"{a:.2f},{b:.2f}\n" for a, b in zip(y, se, strict=True))
        return bool(read("estimate,se\n" + rows).alerts)

    errors = rng.uniform(0.1, 0.5, (30, 10))
    assert sum(is_warned(np.exp(rng.normal(-1.2, se)), se) for se in errors) >= 27
    assert sum(is_warned(rng.normal(0.2, se), se) for se in errors) <= 3


@pytest.mark.parametrize("heading", ["Pooled OR", "RR_adj", "Prevalence ratio"])
def test_naming_a_ratio_of_an_unusual_heading_still_asks_for_its_scale(read, heading):
    found = readings(read, f"study,{heading},se\nA,2,0.3", estimate=heading)
    assert found == [{"se_of": "log"}, {"se_of": "ratio"}]


def test_unknown_arms_in_brackets_are_offered_both_ways(read):
    content = "trial,Events (tea),N (tea),Events (coffee),N (coffee)\nA,10,50,20,50"
    effects = [read(content, **each).frame.estimate["A"] for each in readings(read, content)]
    assert effects == pytest.approx([LOG_OR[0], -LOG_OR[0]])


def test_a_cell_that_names_a_ratio_gets_a_warning(read):
    assert "--se-of log" in read("study,ES,se,measure\nA,0.2,0.1,OR").alerts[0]


def test_proportions_with_lopsided_intervals_are_not_taken_for_ratios(read):
    content = "estimate,se,lower,upper\n0.05,0.022,0.022,0.112\n0.1,0.03,0.055,0.174"
    assert list(read(content, **readings(read, content)[-1]).frame.estimate) == [0.05, 0.1]


def test_correlations_are_not_taken_for_their_z(read):
    with pytest.raises(tables.TableError, match="holds correlations"):
        read("r,lower,upper\n0.5,0.3,0.66", estimate="r", measure="fisher_z")


def test_each_pair_of_three_arms_is_offered(read):
    content = (
        "trial,events low,n low,events high,n high,events placebo,n placebo\nA,10,50,5,50,20,50"
    )
    effects = [read(content, **each).frame.estimate["A"] for each in readings(read, content)]
    assert effects == pytest.approx(np.log([9 / 4, 3 / 8, 4 / 9, 1 / 6]))


def test_one_column_that_mentions_a_control_is_no_arm(read):
    assert read("ward,events,n,infection control staff\nA,1,9,2").model == "beta-binomial"


def test_lopsided_intervals_alone_must_be_declared_ratios(read):
    content = exported("study,estimate,a,b,lower,upper", lambda y, se: 0)
    option, other = readings(read, content)
    assert list(read(content, **other).frame.estimate) == [0.5, 1.4, 0.8]
    assert list(read(content, **option).frame.se) == pytest.approx([0.3, 0.2, 0.45], abs=2e-3)


def test_positive_estimates_with_symmetric_intervals_are_no_ratios(read):
    rows = "A,1.5,0.2,1.11,1.89\nB,0.9,0.1,0.70,1.10\nC,120,1,118,122"
    data = read("study,estimate,se,lower,upper\n" + rows)
    assert (data.measure, list(data.frame.estimate), data.alerts) == (None, [1.5, 0.9, 120], ())


def test_arms_that_the_headings_do_not_settle_are_offered_both_ways(read):
    content = "trial,sick_tea,n_tea,sick_coffee,n_coffee\nA,10,50,20,50\nB,9,40,8,41"
    effects = [read(content, **each).frame.estimate["A"] for each in readings(read, content)]
    assert effects == pytest.approx([LOG_OR[0], -LOG_OR[0]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("study,events,n,control_events\nA,1,9,2", "seems to be a second arm"),
        ("study,events,n,ctrl,ctrl_n\nA,1,9,2,9", "seems to be a second arm"),
        ("study,mean,se,control_mean,control_se\nA,1,1,2,1", "seems to be a second arm"),
        ("study,events,n,ev_sham,tot_sham\nA,1,9,2,9", "seems to be a second arm"),
        ("study,events,n\nA drug,1,9\nA placebo,2,9\nB drug,1,8\nB placebo,3,9", "arms of trials"),
        ("study,events,n,ev2,tot2\nA,1,9,2,9", "seems to be a second arm"),
        ("study,effect,lower,upper\nA,0.8,0.5,1.3\nB,1.5,1,2.3\nC,0.1,0,0.8", "lopsided"),
        ("Reference,yi,vi\nLee,1,1\nLee,2,1\nLee,3,1", "share a label"),
        ("study,type,yi,sei\nA,SMD,1,1\nB,MD,9,3\nC,SMD,1,2", "different things"),
        ("term,estimate,std.error\n(Intercept),9,1\nage,1,1\nsex,2,1", "different things"),
        ("study,mean,se,mean_b,se_b\nA,1,1,2,1", "seems to be a second arm"),
        ("study,estimate,se,estimate_control,se_control\nA,1,1,2,1", "seems to be a second arm"),
        ("id,Trial no,yi,vi\n1,1,1,1\n2,1,2,1\n3,2,2,1", "share a label in .* 'Trial no'"),
        ("site,Exp(B),S.E.\nA,1.5,0.2", "is a ratio"),
        ("study,e1,x1,n1,x2,n2,x3,n3\nA,1,1,9,2,9,3,9", "more than two arms"),
        ("id,TE,seTE,treat1,treat2\n1,1,1,A,B\n2,1,2,A,C", "2 different comparisons"),
        ("id,TE,seTE,treatment,control\n1,1,1,A,B\n2,1,2,B,C", "2 different comparisons"),
        ("id,TE,seTE,comparison\n1,1,1,A vs B\n2,1,2,A vs C", "2 different comparisons"),
        ("label,study,yi,vi\na,Lee,1,1\nb,lee,2,1\nc,Wu,2,1", "share a label in .* 'study'"),
        ("study,year,yi,vi\nA,2001,1,1\nA,2005,2,1\nB,2001,2,1", "share a label"),
        ("site,year,events,n\nA,2001,1,9\nA,2002,2,9\nB,2001,3,9", "share a label"),
        ("study,r,n\nA,0.3,20\nB,1.5,20", "line 3 has correlation = 1.5"),
    ],
)
def test_tables_that_one_mean_would_misdescribe_are_refused(read, content, message):
    with pytest.raises(tables.TableError, match=message):
        read(content)


def test_an_authors_two_papers_are_two_studies(read):
    data = read("author,year,yi,vi\nLee,2001,1,1\nLee,2005,2,1\nWu,2001,2,1")
    assert list(data.frame.index) == ["Lee 2001", "Lee 2005", "Wu 2001"]


def test_sparse_counts_are_said_to_be(read):
    assert "too sparse" in read("study,ai,n1i,ci,n2i\nA,0,50,2,50\nB,9,50,8,50").alerts[0]


def test_hidden_rows_are_never_fitted_or_dropped_unasked(tmp_path):
    book = openpyxl.Workbook()
    for row in (["site", "events", "n"], ["A", 1, 9], ["B", 2, 8], ["C", 5, 7]):
        book.active.append(row)
    book.active.row_dimensions[3].hidden = True
    book.save(path := tmp_path / "d.xlsx")
    options = readings(lambda path: tables.read(path), path)
    assert ["".join(tables.read(path, **each).frame.index) for each in options] == ["AC", "ABC"]


def test_a_guessed_encoding_is_mentioned_where_it_shows(tmp_path):
    (path := tmp_path / "d.csv").write_bytes("site,events,n\nМосква,1,9\n".encode("cp1251"))
    assert "--encoding" in tables.read(path).alerts[0]
    data = tables.read(path, encoding="cp1251")
    assert (list(data.frame.index), data.alerts) == (["Москва"], ())
