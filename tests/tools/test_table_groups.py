import re
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hbkit import tables
from hbkit.tables.numerals import parse
from tests.tools.test_table_text import workbook

STUDIES = {"A": [1207.5, 110.25], "B": [-3.5, 16.0], "C": [0.125, 0.5]}
STUDY_ROWS = "A,1207.5,110.25\nB,-3.5,16\nC,0.125,0.5\n"
SITES = {"A": [1200, 16000], "B": [0, 10], "C": [7, 11]}
SITE_ROWS = "A,1200,16000\nB,0,10\nC,7,11\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "data.csv").write_text(content, encoding="utf-8")
        with warnings.catch_warnings(record=True, action="always") as caught:
            data = tables.read(tmp_path / "data.csv", **options)
        assert [str(w.message) for w in caught] == [f"data.csv: {alert}" for alert in data.alerts]
        return data

    return read


def values(data):
    return dict(zip(data.frame.index, data.frame.to_numpy().tolist(), strict=True))


@pytest.mark.parametrize(
    "content",
    [
        "study,estimate,se\n" + STUDY_ROWS,
        'Results, 2024\n\n STUDY ,"Effect size (kg)",Std. Error\n' + STUDY_ROWS,
        "slab,yi,vi\nA,1207.5,12155.0625\nB,-3.5,256\nC,0.125,0.25\n",
        "sep=;\nname;TE;seTE\nA;1.207,5;110,25\nB;−3,5;16\nC;0,125;,5\n",
        "name\test\tse\nA\t1\u00a0207,5\t110,25\nB\t3,5-\t16\nC\t1,25e-1\t0,5\n",
        'df,term,coef,se\n1,A,"1,207.5**",(110.25)\n1,B,(3.5),(16)\n1,C,.125,(0.5)\n',
        '"study"\t"yi"\t"sei"\n"1"\t"A"\t1207.5\t110.25\n"2"\t"B"\t-3.5\t16\n"3"\t"C"\t0.125\t0.5\n',
        '"yi" "sei"\n"A" 1207.5 110.25\n"B" -3.5 16\n"C" 0.125 0.5\n',
        '"yi","sei"\n"A",1207.5,110.25\n"B",-3.5,16\n"C",0.125,0.5\n',
        "yi\tsei\nA\t1207.5\t110.25\nB\t-3.5\t16\nC\t0.125\t0.5\n",
        "study,d,se_d\n" + STUDY_ROWS,
        '"study","yi","sei"\n"A" ,1207.5,110.25,\n"B",-3.5,16,\n"C",0.125,0.5,\n',
        "Study or Subgroup,Std. Mean Difference,SE\n" + STUDY_ROWS,
        "Study or Subgroup,log[Odds Ratio],SE\n" + STUDY_ROWS,
        "study,estimate (lower is better),se\n" + STUDY_ROWS,
        "study,estimate (kg),se (robust)\n" + STUDY_ROWS,
        "study,estimate (log OR),se (logOR)\n" + STUDY_ROWS,
        ",se,year,author,estimate\n0,110.25,2001,A,1207.5\n1,16,2002,B,-3.5\n2,0.5,2003,C,0.125\n",
        "study,estimate,se\nA,1207.5%,110.25%\nB,-3.5 %,16 %\nC,0.125%,0.5%\n",
    ],
)
def test_ways_to_write_estimates(read, content):
    data = read(content)
    assert (data.model, values(data), data.alerts) == ("normal", STUDIES, ())


@pytest.mark.parametrize(
    "content",
    [
        "site,events,trials\n" + SITE_ROWS,
        "rocketType,numberOfFailures,numberOfLaunches\n" + SITE_ROWS,
        "Hospital,No. events,No. patients\n" + SITE_ROWS,
        "Hospital,No. of deaths,Total patients\n" + SITE_ROWS,
        "site,events (2000),n (2000-2009)\n" + SITE_ROWS,
        "site;events;n\nA;1 200;16 000\nB;0;10\nC;7;11\n",
        "site,events (to 1/10/2020),n\n" + SITE_ROWS,
        "arm,successes,failures\nA,1200,14800\nB,0,10\nC,7,4\n",
        'site,events,n\nA,"1,200","16,000"\nB,0,10\nC,7,11\n',
        "site;events;n\nA;1.200E+03;1.600E+04\nB;0;10\nC;7;11\n",
        "site;events;n\nA;1.200;16.000\nB;0;10\nC;7;11\n",
        "site,events,n\nA,1200.0,16000.000\nB,0.0,10.000\nC,7.0,11.000\n",
        "site,events (%),events,n\nA,8,1200,16000\nB,0,0,10\nC,64,7,11\n",
    ],
)
def test_ways_to_write_counts(read, content):
    data = read(content)
    assert (data.model, values(data), data.alerts) == ("beta-binomial", SITES, ())


@pytest.mark.parametrize(
    ("rows", "alert"),
    [
        (SITE_ROWS + "Total,1207,16021\n", "as a total.*line 5"),
        (SITE_ROWS + "All sites,1207,16021\nMean,402.3,5340.3\n", "line 5.*line 6"),
        (SITE_ROWS + ",1207,16021\n", "sum of other rows.*line 5"),
        ("ALL,1207,16021\n" + SITE_ROWS, "sum of other rows.*line 2"),
        ("A,1200,16000\nB,0,10\nNorth total,1200,16010\nC,7,11\n", "sum of other rows.*line 4"),
        (SITE_ROWS + "Source: Smith, 2003, p. 4, table 2\n", "as text.*line 5"),
        (SITE_ROWS + "\nFrom the registry, 2003 edition\n", "missing value.*line 6"),
        (SITE_ROWS + "# D,1,5\n", "as text.*line 5"),
        (",(count),(count)\n" + SITE_ROWS, "as text.*line 2"),
        ("A,1200,16000\nsite,events,trials\nB,0,10\nC,7,11\n", "repeated header: line 3"),
        ("A,1200,16000\nD,NA,4\nE,3,\nB,0,10\nC,7,11\n", "missing value: line 3.*line 4"),
    ],
)
def test_rows_that_are_not_groups_are_left_out_aloud(read, rows, alert):
    data = read("site,events,trials\n" + rows)
    assert values(data) == SITES
    assert re.search(alert, " ".join(data.alerts))


def test_a_total_in_any_language_is_known_by_its_sums(read):
    data = read("site,events,trials\nA,1,9\nB,2,8\nC,0,7\nD,4,6\nToplam,7,30\n")
    assert list(data.frame.index) == list("ABCD")


@pytest.mark.parametrize("name", ["Total hip replacement", "ALL", "Model"])
def test_groups_that_only_sound_like_totals_stay(read, name):
    data = read(f"site,events,trials\nA,1,10\n{name},5,40\nB,2,20\n")
    assert values(data)[name] == [5, 40]


def test_south_dakota_is_no_statistic(read):
    assert read("state,events,trials\nSC,1,10\nSD,5,40\nTN,2,20\n").alerts == ()


def test_a_sum_by_chance_stays_and_totals_can_be_kept(read):
    data = read("site,events,trials\nA,1,10\nB,2,20\nC,3,30\n")
    assert (len(data.frame), data.alerts) == (3, ())
    assert "Total" in values(read("firm,events,trials\nBP,1,9\nTotal,2,8\n", keep_totals=True))


def test_repeated_and_blank_labels_are_told_apart(read):
    data = read("study,yi,sei\nLee,1,1\nLee,2,1\n,3,1\nNA,4,1\n\x1b[31mRed,5,1\n", independent=True)
    assert list(data.frame.index) == ["Lee (line 2)", "Lee (line 3)", "line 4", "NA", "Red"]
    assert data.alerts == ("No label, so named by its line: line 4.",)


def test_a_category_is_no_label_but_a_repeated_study_is(read):
    rows = "".join(f"{i},Peru,0,1\n" for i in range(5))
    assert list(read("x1,country,events,n\n" + rows).frame.index) == [1, 2, 3, 4, 5]
    with pytest.raises(tables.TableError, match="share a label in the column 'study'"):
        read("id,study,events,n\n" + rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("study,yi,sei\nA,1,1\nB,2,1\nA,1,1\n", "line 4 .* repeats an earlier row"),
        ("study,mean,sd\nA,1,2\n", "lacks a column for --trials or --se"),
        ("study,mean,variance,n\nA,1,2,30\n", "must be the sampling error of .mean"),
        ("study,estimate,lower,upper\nA,3,0,2\n", "line 2 .* must lie in its interval"),
        ("study,estimate,effect,se\nA,1,2,3\n", "estimate='effect', se='se'"),
        ("study,estimate,se (%)\nA,10,20\n", "in its units"),
        ("study,estimate (g),se (mg)\nA,10,20\n", "in its units"),
        ("study,estimate,se\n,g,mg\nA,10,20\n", "in its units"),
        ("study,HR,se\nA,1.5,0.2\n", "is a ratio, and its standard error"),
        ("study,Wirkung,se\nA,1.5,0.2\nB,1,1\n", "estimate='Wirkung'"),
        ("county,deaths,population (thousands)\nA,12,150\n", "is scaled"),
        ("county,deaths,population ('000)\nA,12,150\n", "is scaled"),
        ("page,clicks,visitors (k)\nA,12,150\n", "is scaled"),
        ("county,deaths,n [x 1000]\nA,12,150\n", "is scaled"),
        ("county,deaths,population\n,,millions\nA,12,150\n", "is scaled"),
        ("county,deaths (%),population\nA,12,150\n", "needs counts, and no rate"),
        ("study,events,total,events,total\nA,1,9,2,8\n", "rename any two"),
        ("study\tyi\tsei\nA\t1\t2\t30\n", "line 2 has 4 cells"),
        ("a,b,c\nA,1,2\n", "among 'a', 'b', 'c'"),
        ("study;yi;sei\nA;1.234;2.345\n", "'1.234' on line 2 could have decimals or thousands"),
        (
            "study;yi;sei\nA;1.5;2\nB;2,5;2\n",
            "line 3: '2,5' .* not a number with the decimal mark '.'",
        ),
        ("study,yi,sei\nA,1,5,0,2\nB,1,2\n", "line 2 has 5 cells"),
        ("study,yi,sei\nA,1,2\nB,<0.1,2\n", "line 3: '<0.1' in the column 'yi' is not a number"),
        ("study,yi,sei\nA,1,2\nB,12²,2\n", "'12²'"),
        ("study,yi,sei\nA,1,2\nB,1,0\n", r"line 3 \('B'\): se is 0, but must be positive"),
        ("study,yi,sei\nA,10%,0.02\n", "is a percentage"),
        ("site,events,n\nA,0.25,10\n", "events is 0.25, but must be a count"),
        ("site,events,n\nA,11,10\n", "not exceed the trials"),
        ("site,events,n\nA,1,9\n\nsite,n,events\nB,9,9\n", "line 4: 'n'"),
        ("site,events,n\n", "no row"),
        ("site\tevents\tn\nA\t1\t5.000\n", "could have decimals or thousands"),
    ],
)
def test_ambiguous_or_impossible_files_are_refused(read, content, message):
    with pytest.raises(tables.TableError, match=message):
        read(content)


def test_options_settle_what_the_file_leaves_open(read):
    content = "Title\nwho;wie;viel;se\nA;1.234;2.000;9\n"
    assert values(read(content, estimate="WIE", se="viel", decimal=".")) == {"A": [1.234, 2]}
    assert values(read(content, events="wie", trials="viel", label="se")) == {"9": [1234, 2000]}
    with pytest.raises(tables.TableError, match="do not go together"):
        read(content, estimate="wie", trials="viel")
    with pytest.raises(tables.TableError, match="no column is called 'x'"):
        read(content, estimate="x")


def test_naming_a_column_does_not_excuse_its_scale(read):
    with pytest.raises(tables.TableError, match="is a ratio"):
        read("study,OR,se\nA,1.5,0.2\n", estimate="OR")
    with pytest.raises(tables.TableError, match="is scaled"):
        read("site,deaths,pop_thousands\nA,1,20\n", trials="pop_thousands")
    assert "its units" in read("lab,yi (g),se (mg)\nA,1,2\n", se="se (mg)").alerts[0]
    assert "'thousands'" in read("People, in thousands\nsite,events,n\nA,1,2\n").alerts[0]


def test_a_table_for_both_models_says_which_was_read(read):
    content = "study,xi,ni,yi,vi\nA,1,10,-2.2,1.1\n"
    assert "give --events" in read(content).alerts[0]
    assert values(read(content, events="xi")) == {"A": [1, 10]}


def test_workbook_numbers_keep_their_point_beside_text_with_commas(tmp_path):
    rows = [["study", "yi", "sei"], ["A", 1.234, "0,5"], ["B", "2,5", 2]]
    path = workbook(tmp_path / "d.xlsx", Notes=[["read me"]], Data=rows, Old=rows)
    with pytest.warns(tables.TableWarning, match="not read: 'Old'"):
        assert values(tables.read(path)) == {"A": [1.234, 0.5], "B": [2.5, 2]}


@settings(derandomize=True, deadline=None)
@given(
    number=st.floats(-1e12, 1e12),
    form=st.sampled_from([",.2f", ".6f", ".3e", ",.0f"]),
    marks=st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]),
)
def test_numbers_read_back_in_any_convention(number, form, marks):
    written = format(number, form)
    local = written.translate(str.maketrans(",.", marks))
    assert parse(local, marks[1]) == float(written.replace(",", ""))
