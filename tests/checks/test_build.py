"""The build refuses a question that would mark unfairly, and says why."""

from dataclasses import replace
from pathlib import Path

import nbformat
import pytest
from nbgrader.converters import NbGraderException

from hbkit.checks import build, seal
from hbkit.checks.assignment import Assignment
from hbkit.checks.build import fingerprints, proofs, sealing
from hbkit.checks.grading import release
from hbkit.checks.notebook import code_cells, read_seal
from hbkit.checks.rehearse import stale
from tests.checks.sample import ANSWERS, TEST, by_id, write_sample


def built(root, *options):
    return build.main(["--source", str(root / "solutions"), "--no-release", *options])


def wrong(lines):
    return {"answers": f"{ANSWERS}\n[[spread.wrong]]\n{lines}"}


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        (wrong('code = "total_sd = np.hypot(trial.se, max(trial.tau, 0.68))"'), "earns the marks"),
        (wrong('mistake = "twin"\nhint = "h"\nreplace = { "np.sqrt" = "abs" }'), "not recognised"),
        (wrong('mistake = "added-sds"\nhint = "h"\ncode = "total_sd = 9"'), "same name"),
        (wrong('replace = { "cos" = "sin" }'), "no 'cos' to replace"),
        (wrong('mistake = "no-hint"\ncode = ""'), "needs a name with no spaces, and a `hint`"),
        (wrong('cod = ""'), "unknown key 'cod'"),
        ({"answers": "[sprad]"}, "no question 'sprad'"),
        ({"answers": "[spread"}, "sample.toml"),
        ({"spread_answer": "total_sd = update(1, 2)", "answers": ""}, "another answer"),
        ({"spread_answer": "total_sd = np.nan", "answers": ""}, "is nan"),
        ({"spread_answer": "total_sd = np.full(17, trial.se)", "answers": ""}, "over 16 values"),
        (
            {"spread_answer": "total_sd = hb.half_normal(scale=1)", "answers": ""},
            "should be one number",
        ),
        ({"spread": TEST.replace('"spread"', '"other"')}, "test cell with the id 'other'"),
        ({"given_trial": 'trial = personal("trail").given(se=1, tau=1)'}, "variable `trail`"),
        ({"imports": "%matplotlib inline"}, "read-only cell"),
        ({"key": "pass"}, "STUDENT_KEY"),
        ({"answers": '[spread]\nhints.total = "h"'}, "'total', which is not checked"),
        ({"spread_answer": "total_sd = trial.se**5", "answers": ""}, "the constant 0 passes"),
        ({"spread_answer": "total_sd = 1 - trial.se**5", "answers": ""}, "the constant 1 passes"),
        ({"spread_answer": "total_sd = 500 + trial.se", "answers": ""}, "one constant answer"),
        ({"spread_answer": "total_sd = trial.se > 0.2", "answers": ""}, "one constant answer"),
        ({"update_answer": "def update(e, t): return 0.5", "answers": ""}, "returns a constant"),
    ],
)
def test_an_unsound_question_is_refused(tmp_path, capsys, edits, message):
    path = write_sample(tmp_path, **edits)
    before = path.read_bytes()
    assert built(tmp_path) == 1
    assert path.read_bytes() == before
    assert message in capsys.readouterr().err


def test_a_draft_writes_nothing(tmp_path, capsys):
    path = write_sample(tmp_path)
    before = path.read_bytes()
    assert built(tmp_path, "--draft") == 0
    assert "spread: fine so far" in capsys.readouterr().out
    assert path.read_bytes() == before


def test_only_an_edited_question_is_stale_and_rebuilt(tmp_path, monkeypatch):
    path = write_sample(tmp_path)
    assert built(tmp_path) == 0
    before = path.read_bytes()
    assert built(tmp_path, "--force") == 0
    assert path.read_bytes() == before
    notebook = nbformat.read(path, 4)
    by_id(notebook, "update").source += '\ncheck("update", "update(2, 2)")'
    nbformat.write(notebook, path)
    with pytest.raises(NbGraderException):
        release(tmp_path / "solutions", "sample", tmp_path / "out")
    assert stale(Assignment.load(path)) == ["update"]
    redone, fingerprint = [], sealing.fingerprint
    monkeypatch.setattr(
        sealing, "fingerprint", lambda q, s: redone.append(q.id) or fingerprint(q, s)
    )
    assert built(tmp_path) == 0
    assert (redone, stale(Assignment.load(path))) == (["update"], [])


@pytest.mark.parametrize(
    ("cell", "old", "new", "expected"),
    [
        ("spread", '"total_sd")', '"total_sd")\nassert total_sd > 9  # stricter', []),
        ("spread-answer", "np.sqrt(", "1.0 * np.sqrt(", []),
        ("spread-answer", "np.sqrt(", "2.0 * np.sqrt(", ["spread"]),
        ("given-trial", "0.7", "0.8", ["spread"]),
    ],
)
def test_an_edit_is_stale_only_if_it_would_change_marks(sample, tmp_path, cell, old, new, expected):
    notebook = nbformat.read(sample.path, 4)
    assert old in by_id(notebook, cell).source
    by_id(notebook, cell).source = by_id(notebook, cell).source.replace(old, new)
    (tmp_path / "sample").mkdir()
    nbformat.write(notebook, tmp_path / "sample/sample.ipynb")
    assert stale(Assignment.load(tmp_path / "sample/sample.ipynb")) == expected


def test_the_seal_holds_no_hidden_input_and_no_solution(sample):
    text = str(read_seal(sample.notebook)[0])
    assert "update(1, 5)" in text
    assert not any(secret in text for secret in ("31337", "sqrt", "hypot", "trials + 2"))


def test_a_damaged_or_newer_seal_is_refused():
    with pytest.raises(ValueError, match="damaged"):
        seal.decode(seal.encode({"format": 1})[:-8])
    with pytest.raises(ValueError, match="newer hbkit"):
        seal.decode(seal.encode({"format": seal.FORMAT + 1}))


def test_a_notebook_handed_out_in_format_1_still_works():
    """Commit b09ca6f built this file. It stands for the notebooks in students' hands."""
    notebook = nbformat.read(Path(__file__).with_name("format-1.json"), 4)
    namespace = {}
    with pytest.raises(AssertionError, match="Known mistake: needs-an-event"):
        for cell in code_cells(notebook):
            exec(cell.source, namespace)


def test_other_processes_give_the_same_fingerprints_and_refusals(sample, monkeypatch):
    question, seeds = sample.questions["spread"], range(12)
    alone = fingerprints.fingerprint(question, seeds)
    monkeypatch.setattr(fingerprints, "SECONDS_ALONE", 0)
    assert fingerprints.fingerprint(question, seeds) == alone
    with pytest.raises(proofs.Unfair, match="ZeroDivisionError") as refusal:
        fingerprints.fingerprint(replace(question, solution="total_sd = 1 / 0"), seeds)
    assert len(refusal.value.variants) == 1
