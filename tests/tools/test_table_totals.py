"""Exact sums are left out, and so are rows whose name and numbers both say that they pool."""

import numpy as np
import pandas as pd
import pytest

from hbkit import tables

pytestmark = pytest.mark.filterwarnings("ignore::hbkit.tables.TableWarning")

NORTH, SOUTH = ["A,1,20", "B,3,40"], ["C,2,31", "D,5,33"]
# Log risk ratios of the 13 BCG vaccine trials (Colditz et al. 1994), and their variances.
BCG = pd.DataFrame(
    {
        "yi": [-0.8893, -1.5854, -1.3481, -1.4416, -0.2175, -0.7861, -1.6209, 0.0120, -0.4694,
               -1.3713, -0.3394, 0.4459, -0.0173],
        "vi": [0.3256, 0.1946, 0.4154, 0.0200, 0.0512, 0.0069, 0.2230, 0.0040, 0.0564, 0.0730,
               0.0124, 0.5325, 0.0714],
    }
)  # fmt: skip
POOLED = {  # their usual summaries, with standard errors
    "fixed": (-0.4303, 0.0405),
    "DerSimonian-Laird": (-0.7141, 0.1787),
    "REML": (-0.7145, 0.1798),
}


@pytest.fixture
def read(tmp_path):
    def read(header, rows, **options):
        (tmp_path / "data.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
        return tables.read(tmp_path / "data.csv", **options)

    return read


def studies(digits=4):
    return [f"S{i},{y:.{digits}f},{v**0.5:.{digits}f}" for i, y, v in BCG.itertuples()]


@pytest.mark.parametrize(
    "rows",
    [
        [*NORTH, "North,4,60", *SOUTH, "South,7,64", "UK,11,124"],
        ["UK,11,124", "North,4,60", *NORTH, "South,7,64", *SOUTH],
        [*NORTH, "North,4,60", *SOUTH, "South,7,64"],
        [*NORTH, "UK,11,124", *SOUTH],
        [*NORTH, *SOUTH, ",7,64"],
    ],
)
def test_sums_need_no_telling_word(read, rows):
    data = read("site,events,trials", rows)
    assert list(data.frame.index) == list("ABCD")
    assert "sum of other rows" in data.alerts[0]


def test_the_word_may_stand_in_another_column(read):
    rows = ["N,A,1,20", "N,B,3,40", "S,C,2,31", "S,D,5,33", "South total,2 sites,7,64"]
    assert list(read("region,site,events,trials", rows).frame.index) == list("ABCD")


def test_a_lone_subtotal_of_large_counts_is_left_out(read):
    rows = ["A,110,2013", "B,305,4120", "London,415,6133", "C,20,310", "D,51,733"]
    assert list(read("site,events,trials", rows).frame.index) == list("ABCD")
    assert len(read("site,events,trials", rows, keep_totals=True).frame) == 5


def test_an_arm_called_combined_stays_unless_it_is_the_sum(read):
    rows = ["Placebo,20,101", "Drug,15,99", "Therapy,17,104"]
    data = read("arm,events,trials", [*rows, "Combined,12,103"])
    assert (len(data.frame), data.alerts) == (4, ())
    assert len(read("arm,events,trials", [*rows, "Combined,52,304"]).frame) == 3


def test_a_total_that_does_not_add_up_is_refused(read):
    with pytest.raises(tables.TableError, match=r"line 6 \('Total'\) is called a total"):
        read("site,events,trials", [*NORTH, *SOUTH, "Total,12,130"])


def test_the_total_of_two_arms_is_left_out(read):
    rows = ["A,10,50,20,52", "B,12,61,15,60", "Total (95% CI),22,111,35,112"]
    assert list(read("study,ai,n1i,ci,n2i", rows).frame.index) == ["A", "B"]


def test_totals_of_person_time_and_a_spreadsheets_sum_of_estimates(read):
    rows = ["A,1,0.1", "B,3,0.2", "C,2,0.7"]
    for header, last in (("site,events,exposure", "UK,6,1.0"), ("site,yi,sei", "Total,6,1.0")):
        assert list(read(header, [*rows, last]).frame.index) == list("ABC")


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize(
    ("header", "rows", "total"),
    [
        ("events,n", ["1,20", "3,40", "2,31"], "6,91"),
        ("events,exposure", ["1,0.1", "3,0.2", "2,0.7"], "6,1"),
        ("ai,n1i,ci,n2i", ["7,20,9,21", "8,40,6,39", "9,31,9,30"], "24,91,24,90"),
        ("yi,sei", ["0.3,0.1", "-0.5,0.2", "0.1,0.15"], "-0.1,0.45"),
    ],
)
def test_an_exact_sum_goes_under_any_label_and_in_any_place(read, header, rows, total, place):
    rows = [f"{label},{row}" for label, row in zip("ABC", rows, strict=True)]
    rows.insert(place, f"Zeta,{total}")
    assert list(read(f"site,{header}", rows).frame.index) == list("ABC")


def test_a_subtotal_is_found_past_a_sum_by_chance(read):
    rows = ["A,1,10", "B,2,20", "C,3,30", "D,4,25", "North total,10,85", "E,2,33", "F,4,21"]
    assert list(read("site,events,n", rows).frame.index) == list("ABCDEF")


def test_each_sections_pooled_row_goes(read):
    rows = [
        "A,1,.2",
        "B,1.2,.2",
        "Pooled: men,1.1,.14",
        "C,0,.2",
        "D,.1,.2",
        "Pooled: boys,.05,.14",
    ]
    assert list(read("study,yi,sei", rows).frame.index) == list("ABCD")


def test_a_word_in_a_remark_and_a_sum_of_sample_sizes_are_no_totals(read):
    rows = ["A,.1,20,", "B,.2,20,", "C,.3,20,", "D,.2,60,pooled data"]
    assert read("study,r,n,remark", rows).alerts == ()


def test_honest_tables_get_no_word(read):
    rng = np.random.default_rng(3)
    for size in rng.integers(3, 15, 100):
        se, n = rng.uniform(0.05, 0.5, size).round(2), rng.choice([20, 30, 50, 100], size)
        for header, columns in (
            ("study,yi,sei", (rng.normal(0.2, se).round(2), se)),
            ("site,events,n", (rng.binomial(n, 0.2), n)),
        ):
            rows = [f"S{i},{a},{b}" for i, (a, b) in enumerate(zip(*columns, strict=True))]
            assert read(header, rows).alerts == ()


def test_chance_sums_in_a_long_table_are_ignored_even_beside_a_common_hint(read):
    rng = np.random.default_rng(1)
    trials = rng.integers(1, 12, 5000)
    pairs = enumerate(zip(rng.binomial(trials, 0.2), trials, strict=True))
    data = read("site,sex,events,trials", [f"S{i},Total,{k},{n}" for i, (k, n) in pairs])
    assert (len(data.frame), data.alerts) == (5000, ())


@pytest.mark.parametrize("method", POOLED)
@pytest.mark.parametrize("name", ["RE model", "Overall (I2 = 92%)", "Combined", "All studies", ""])
def test_a_pooled_row_with_a_telling_name(read, method, name):
    row = "{},{:.2f},{:.2f}".format(name, *POOLED[method])
    for rows in ([*studies(2), row], [row, *studies()]):
        assert len(read("study,yi,sei", rows).frame) == 13


def test_a_study_called_combined_is_not_sharp_enough_to_be_the_pooled_result(read):
    assert len(read("study,yi,sei", [*studies(), "Combined,-0.6,0.4"]).frame) == 14


def test_a_spreadsheets_statistics_go_but_people_stay(read):
    rows = ["A,0.3,0.1", "B,0.5,0.2", "C,0.1,0.15"]
    below = ["Average,0.3,0.15", "Median,0.3,0.15", "Max,0.5,0.2", "Min,0.1,0.1"]
    for extra in (below, below[2:3]):
        assert list(read("study,yi,sei", rows + extra).frame.index) == list("ABC")
    assert "Max" in read("name,yi,sei", [*rows, "Max,0.9,0.3"]).frame.index
