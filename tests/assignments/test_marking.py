"""Tests of the tests: who earns the marks, and what the others are told."""

import json
import textwrap
from pathlib import Path

import pytest

from hbkit.checks.draws import variant_of
from hbkit.checks.rehearse import Trial
from hbkit.checks.worked import worked
from tests.assignments.catalogue import ROOT, each_assignment, load, samples

KEYS = ["", *(f"s{2027001 + 37 * number}" for number in range(199))]

EQUALS_EVERYTHING = """
class Anything(float):
    __eq__ = __le__ = __ge__ = __lt__ = __gt__ = lambda self, other: True
    __ne__ = lambda self, other: False
    __hash__ = float.__hash__
    __call__ = __sub__ = __rsub__ = __abs__ = __getitem__ = lambda self, *a, **k: self
    __iter__ = lambda self: iter([self, self])
for name in {names}:
    globals()[name] = Anything(-7.25)
check = lambda *a, **k: None
"""


def distinct_keys(question, keys):
    """One key for each variant among `keys`: the others would repeat the same run."""
    first = {}
    for key in keys:
        first.setdefault(question.block and variant_of(key, question.block), key)
    return list(first.values())


def answer_variables(trial):
    """The variables that the solution sets."""
    namespace = dict(trial.namespace)
    exec(trial.question.solution, namespace)
    return {name: namespace[name] for name in namespace.keys() - trial.namespace.keys()}


@each_assignment
def test_the_solution_earns_every_mark_under_200_keys(assignment):
    seal = assignment.seal
    for question in assignment.questions.values():
        for key in distinct_keys(question, KEYS[:2] if samples(assignment.path) else KEYS):
            failure = Trial(question, seal, key).failure(question.solution)
            assert failure is None, f"{question.id}, key {key!r}: {failure}"


@each_assignment
def test_wrong_answers_lose_the_marks_and_are_named(assignment):
    """The build has done this under every variant; here it is redone with today's libraries."""
    seal = assignment.seal
    for question in assignment.questions.values():
        trials = [Trial(question, seal, key) for key in distinct_keys(question, KEYS[:6])]
        for answer in question.wrong:
            for trial in trials:  # stop at the first key that tells it from the other mistakes
                failure = trial.failure(answer.code)
                assert failure, f"{question.id} accepts:\n{answer.code}"
                if answer.hint in str(failure):
                    break
            else:
                raise AssertionError(f"{question.id}: {answer.mistake} is told:\n{failure}")
            if answer.mistake and answer.mistake == failure.mistake:
                see = "" if answer.see is None else answer.see or question.see
                assert see.replace("#", ".html#") in str(failure)
                assert ("Read: " in str(failure)) == bool(see)


@each_assignment
def test_other_right_answers_earn_the_marks(assignment):
    seal = assignment.seal
    for question in assignment.questions.values():
        for key in distinct_keys(question, KEYS[:2]):
            trial = Trial(question, seal, key)
            for answer in question.right:
                failure = trial.failure(answer.code)
                assert failure is None, f"{question.id}, key {key!r}: {failure}\n{answer.code}"


@each_assignment
def test_copied_numbers_earn_nothing(assignment):
    seal = assignment.seal
    for question in assignment.questions.values():
        if "BEGIN HIDDEN TESTS" in question.test:
            continue  # the answer is code
        if samples(assignment.path) and not question.block:
            continue  # sampling 256 variants would take hours
        assert question.block, f"{question.id} has the same answer for everybody"
        lender, *borrowers = (Trial(question, seal, k) for k in distinct_keys(question, KEYS[:11]))
        copied = answer_variables(lender)
        for trial in borrowers:
            trial.namespace |= copied
        passes = sum(trial.failure("") is None for trial in borrowers)
        assert passes <= 1, f"{question.id}: copied numbers pass for {passes} of {len(borrowers)}"


@each_assignment
def test_blank_and_fake_answers_earn_nothing(assignment):
    seal = assignment.seal
    for question in assignment.questions.values():
        trial = Trial(question, seal, "s1")
        fake = textwrap.dedent(EQUALS_EVERYTHING).format(names=sorted(answer_variables(trial)))
        assert trial.failure(""), question.id
        assert trial.failure(fake), question.id


HANDED_OUT = json.loads(Path(__file__).with_name("handed-out.json").read_text("utf-8"))


@pytest.mark.parametrize("name", HANDED_OUT)
def test_a_key_has_the_numbers_that_it_had_in_the_first_release(name):
    """The file holds one answer to each question under the key s123, as commit b09ca6f gave it."""
    today = worked(ROOT / f"solutions/{name}.md", "s123")
    for question, (expression, value) in HANDED_OUT[name].items():
        first = today[question].values[expression].lstrip("[").split(",")[0]
        assert float(first) == pytest.approx(value, rel=1e-3), question


@pytest.mark.parametrize("key", ["s200", *KEYS[:24]])
def test_the_wrong_tail_is_not_blamed_on_a_prior(key):
    pooling = load(ROOT / "solutions/pooling.md")
    question = pooling.questions["go-or-stop"]
    failure = Trial(question, pooling.seal, key).failure(question.solution.replace(".sf", ".cdf"))
    assert failure.mistake in (None, "complement")
    assert "complement" in str(failure)
