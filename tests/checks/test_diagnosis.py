"""A mistake is named only when it explains the whole answer, and never by chance."""

import sys
import urllib.request
from base64 import b64encode
from types import SimpleNamespace

import pytest

from hbkit.checks import build, links
from hbkit.checks.assignment import Assignment
from hbkit.checks.draws import VARIANTS, variant_of
from hbkit.checks.evaluate import Evaluated
from hbkit.checks.feedback import UNSURE_HINT, judge
from hbkit.checks.rehearse import Trial
from hbkit.checks.seal import Fingerprints, Probe
from tests.checks.sample import TEST, write_sample

SOLUTION = "low = trial.se\nhigh = trial.tau\nwide = high > 0.55"
ANSWERS = """
[spread]
hint = "The general hint."
hints.high = "The hint on high."
see = "two-levels#marginal-estimate"

[[spread.wrong]]
mistake = "doubled"
hint = "Doubled."
replace = { "= trial" = "= 2 * trial" }

[[spread.wrong]]
mistake = "tripled"
hint = "Tripled."
see = false
partly = true
replace = { "= trial" = "= 3 * trial" }

[[spread.wrong]]
mistake = "seven"
hint = "Seven."
replace = { "trial.tau" = "7 / 3" }

[[spread.wrong]]
mistake = "low-plus-one"
hint = "One more in low."
replace = { "trial.se" = "trial.se + 1" }

[[spread.wrong]]
mistake = "high-plus-one"
hint = "One more in high."
replace = { "high > 0.55" = "high > 0.55\\nhigh += 1" }

[[spread.wrong]]
mistake = "vanishes"
hint = "Nearly 0, as many other mistakes are."
replace = { "trial.se" = "trial.se**9" }

[[spread.wrong]]
mistake = "sometimes-the-complement"
hint = "The same as a general slip, but only for some data."
replace = { "trial.se" = "1 - trial.se if trial.se < 0.2 else 5" }

[[spread.wrong]]
mistake = "sometimes-only-the-choice"
hint = "The same as a flipped choice, but only for some data."
replace = { "high > 0.55" = "high <= 0.55\\nlow *= 1 if low < 0.2 else 7" }
"""
KEYS = list({variant_of(str(n), "trial"): str(n) for n in range(3000)}.values())


def checker(root, solution, answers, values):
    """Builds a question. The result gives the failure of its solution with a line added."""
    test = TEST.replace('"total_sd"', values)
    path = write_sample(root, answers, spread_answer=solution, spread=test)
    assert build.main(["--source", str(root / "solutions"), "--no-release"]) == 0
    built = Assignment.load(path)
    trials = {key: Trial(built.questions["spread"], built.seal, key) for key in KEYS}
    return lambda change, key=KEYS[0]: trials[key].failure(f"{solution}\n{change}")


@pytest.fixture(scope="module")
def told(tmp_path_factory):
    return checker(tmp_path_factory.mktemp("diagnosis"), SOLUTION, ANSWERS, '"low", "high", "wide"')


@pytest.mark.parametrize(
    ("change", "names"),
    [
        ("wide = not wide", {None}),
        ("low = 0", {None}),
        ("low = 1e-7", {None}),
        ("low = 1 - low", {"complement"}),
        ("low, high = high, low", {"swapped"}),
        ("high *= 2; wide = True", {None}),  # only a part of "doubled"
        ("low *= 2; high = 9.5; wide = True", {None}),
        ("low *= 2; high *= 2; wide = True", {"doubled"}),
        ("low *= 3", {"tripled", None}),
    ],
)
def test_under_every_variant(told, change, names):
    assert len(KEYS) == VARIANTS
    assert {told(change, key).mistake for key in KEYS} - {None} == names - {None}


def test_the_first_wrong_value_has_its_own_hint(told):
    assert "Hint: The hint on high." in str(told("high = 9.5"))
    assert f"Hint: The general hint. {UNSURE_HINT}" in str(told("low = high = 9.5"))


def test_a_number_that_is_only_near_a_mistake_gets_a_guess_and_no_name(told):
    failures = [told("low *= 2.0004; high *= 2; wide = True", key) for key in KEYS]
    guessed = ["Doubled.\nHint: If it is not that: The general" in str(each) for each in failures]
    assert sum(guessed) >= 248  # a hash of one byte collides once in 85 times
    assert [each.mistake is None for each in failures] == guessed


def test_a_slip_that_is_only_near_is_not_named(told):
    failures = [told("high = high**0.5 * 1.0002", key) for key in KEYS]
    assert not any(failure.mistake for failure in failures)
    assert all("square root" in str(failure) for failure in failures)


def test_a_simple_fraction_is_too_little_to_name_a_mistake_by(told):
    failure = told("high = 7 / 3; wide = True")
    assert failure.mistake is None
    assert "same answer: Seven." in str(failure)


def test_an_order_of_whole_numbers_is_only_a_guess():
    probe, entry = Probe("q", "shape", 1e-4, 0), {"personal": False, "kind": "number", "shape": [2]}
    prints = Fingerprints(probe, entry, 0)
    entry |= {"right": b64encode(prints.make([3.0, 5.0])), "mistakes": {}, "hidden": False}
    fault = judge([(prints, Evaluated([5, 3]))])
    assert (fault.mistake, fault.guesses) == (None, ("order",))


def test_two_mistakes_side_by_side_are_both_told(told):
    both = "low += 1; high += 1"
    assert "Hint: One more in low.\nAnd: One more in high." in str(told(both))
    assert "One more" not in str(told("low += 1; high += 1.5"))


def test_a_slip_in_the_first_value_is_told_but_not_named(told):
    failure = told("low = -low; high = 9.5")
    assert failure.mistake is None
    assert "Start with `low`. The size is right" in str(failure)


def test_a_slip_in_a_later_value_is_told_unless_it_may_be_inherited(told):
    assert "Start with `high`. That is the square of" in str(told("low = 9.5; high **= 2"))
    assert "Hint: The general hint." in str(told("low = 9.5; high = np.nan"))


@pytest.fixture(scope="module")
def told_of_lists(tmp_path_factory):
    solution = "low, high = trial.se, trial.tau\nthree = [low, high, low + high]"
    answers = '[spread]\nhints.high = "On high."\nhints.low = "On low."'
    return checker(tmp_path_factory.mktemp("lists"), solution, answers, '"low", "high", "three"')


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("three[1] **= 2", "in its second value.\nKnown mistake: squared"),
        ("three[0] = three[2] = 9.5", "in its first and third values."),
        ("three[2] *= 1.0023", "in its third value, though it is close."),
        ("low = 9.5", "Hint: On low."),
        ("low = 0", "`low` is not right.\nHint: On low. These are only the usual places"),
        ("low = high = 9.5", "Hint: Start with `high`. On high."),
    ],
)
def test_a_message_says_which_value_it_is_about(told_of_lists, change, words):
    assert words in str(told_of_lists(change))


@pytest.mark.parametrize("change", ["low *= 3; high *= 3; wide = True", "low = -low"])
def test_no_link_leads_to_another_subject(told, change):
    assert "Read:" not in str(told(change))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return 1 / 0", "ZeroDivisionError"),
        ("from scipy.optimize import brentq; return brentq(np.exp, 0, 1)", "crosses zero"),
        ("return [1, 2]", "should be one number"),
        ("return (e + 1) / (t + 2) + 0 * (1 / e)", "On a hidden test with no events, your code"),
        ("return (e + 1) / (t + 2) * (np.float64(e) / e)", "holds nan"),
        ("return 2 / 7 if e else None", "every path reach a `return`"),
        ("return 2 / 7", "some of this kind"),
    ],
)
def test_the_general_hint_is_not_given_for_another_cause(sample, body, words):
    trial = Trial(sample.questions["update"], sample.seal, "s1")
    message = str(trial.failure(f"def update(e, t): {body}"))
    assert words in message
    assert sample.questions["update"].hint not in message


def test_a_handed_out_book_is_served_to_a_local_notebook(tmp_path, monkeypatch):
    (tmp_path / "site/book").mkdir(parents=True)
    (tmp_path / "site/index.html").touch()
    (tmp_path / "site/book/page.html").write_text("the passage")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("JUPYTERHUB_USER", raising=False)
    for book in ("site", str(tmp_path / "the instructor's folder")):
        assert links.address(book, "page#label") == "site/book/page.html#label"
    shell = SimpleNamespace(kernel=None)
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(links.address("site", "page#label")) as page:
        assert page.read() == b"the passage"
