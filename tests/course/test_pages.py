"""Feedback, the class report and formgrader: nothing hidden leaks, and no student's script runs."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from bs4 import BeautifulSoup

from hbkit.checks.feedback import GUESS_LINE
from hbkit.course.pages.explain import Explanation, explain
from tests.course.classroom import Classroom
from tests.course.notebooks import HIDDEN_INPUT, HIDDEN_MESSAGE, MODEL_ANSWER, cell, notebook

SCRIPT = "<script>window.ran=1</script><img src=x onerror='window.ran=1'>"
MARKDOWN = f"{SCRIPT}\n\n[a](javascript:ran=1) ![b](attachment:gone.png) $a<b$\n\n[c]: javascript:1"
TELLTALE = """
import inspect
seen = []
def square(x):
    seen.append((x, inspect.stack()[1].frame.f_code.co_consts))
    print(seen)
    if x > 9:
        raise type(f"Saw{x}", (KeyError,), {"mistake": str(x)})(seen)
    return x * x
"""
SHOWY = f"""
from IPython.display import HTML, Javascript, display
display(HTML({SCRIPT!r}), Javascript("window.ran=1"))
display({{"image/png": '" onerror="window.ran=1'}}, raw=True)
print({SCRIPT!r})
raise ValueError({SCRIPT!r})
"""


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    room = Classroom(tmp_path_factory.mktemp("pages"), roster=f'id,name\nshowy,"{SCRIPT}"\n')
    spy = room.work(square=TELLTALE, mean="raise ValueError(seen)", why="Mine.")
    room.submit("spy", spy.add("raise ValueError(In)", after="total-test"))
    room.submit(
        "slip",
        room.work(grid="def log_grid(p):\n    return p.logg()", mean="import os\nos._exit(1)"),
    )
    room.submit("showy", room.work(mean=SHOWY, why=MARKDOWN).add(SCRIPT, after="grid", code=False))
    room.submit("odd", {"<b>.ipynb": "{"})
    room.run("grade")
    room.mark_by_hand("spy", 2, "Say <why>.")
    room.run("feedback")
    room.run("status", "--report")
    return room


def test_feedback_has_marks_errors_and_comments(graded):
    assert "4 of 8 points" in graded.page("spy")
    assert "Say &lt;why&gt;." in graded.page("spy")
    assert "Your code raised KeyError on the inputs of a hidden test" in graded.page("spy")
    assert "has no attribute &#39;logg&#39;" in graded.page("slip")
    assert "ended the Python process" in graded.page("slip")
    assert "not final yet" in graded.page("showy")
    assert "could not be read" in graded.page("odd")


def test_a_guess_is_kept_apart_from_the_hint():
    message = f"✗ `x` is not right.\n{GUESS_LINE}Three.\nHint: One.\nAnd: Two."
    hints = SimpleNamespace(on=lambda question, mistake: Explanation(reading="unasked for"))
    told = explain({"question": "q", "mistake": None, "message": message}, hints)
    assert told == Explanation("`x` is not right.", hint="One.\nAnd: Two.", guess="Three.")


def test_feedback_leaks_nothing_even_through_the_students_code(graded):
    assert HIDDEN_INPUT in (graded.folder("autograded", "spy") / "ps1.ipynb").read_text()
    assert "ValueError: [(3, " in graded.page("spy")
    for path in graded.root.glob("feedback/*/ps1/*"):
        text = path.read_text("utf-8")
        assert not any(
            word in text for word in (HIDDEN_INPUT, HIDDEN_MESSAGE, MODEL_ANSWER, "x**2")
        )


def test_solutions_leave_out_what_is_for_markers(tmp_path):
    code = "# Rubric: SECRET\n# SECRET\nx = 'given'\n"
    code += "### BEGIN HIDDEN TESTS\nSECRET = 1\n### END HIDDEN TESTS"
    solved = "### BEGIN SOLUTION\ny = 'given'\n### END SOLUTION\n# START KEY\n# SECRET\n# STOP KEY"
    source = notebook(
        cell("title", "# Plots", code=False),
        cell("plot", code, points=1, solution=True),
        cell("own", solved, points=1, solution=True),
        cell("why", "Also given.\n\n> Marking guide: SECRET", code=False, points=1, solution=True),
    )
    config = "c.ClearMarkScheme.begin_mark_scheme_delimeter = 'START KEY'\n"
    config += "c.ClearMarkScheme.end_mark_scheme_delimeter = 'STOP KEY'\n"
    config += "c.ClearMarkScheme.enforce_metadata = False"
    room = Classroom(tmp_path, notebooks={"ps1": source}, config=config)
    room.submit("ann", room.blank(why="Mine."))
    room.run("grade")
    room.run("feedback", "--solutions")
    assert room.page("ann").count("given") == 3 and "SECRET" not in room.page("ann")


def test_pages_have_no_script_and_load_nothing(graded):
    for path in [*graded.root.glob("feedback/*/ps1/*.html"), graded.root / "reports" / "ps1.html"]:
        page = BeautifulSoup(text := path.read_text("utf-8"), "html.parser")
        assert page.select("script, link, b, [onerror], [href], img:not([src^='data:'])") == []
        assert "url(" not in text and "http:" not in text


@contextlib.contextmanager
def jupyter(folder, runtime):
    """A Jupyter server on loopback, with formgrader."""
    options = ["--ip=127.0.0.1", "--port=0", "--allow-root", "--ServerApp.open_browser=False"]
    words = [sys.executable, "-m", "jupyter_server", *options]
    environment = os.environ | {"JUPYTER_RUNTIME_DIR": str(runtime)}
    with subprocess.Popen(words, cwd=folder, env=environment) as server:
        try:
            while not list(runtime.glob("jpserver-*-open.html")):
                assert server.poll() is None
                time.sleep(0.1)
            yield json.loads((runtime / f"jpserver-{server.pid}.json").read_text())
        finally:
            server.kill()


def test_written_answers_are_marked_in_formgrader(graded, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium on PATH")
    with graded.gradebook() as book:
        submission = book.find_submission_notebook("ps1", "ps1", "showy").id
    with jupyter(graded.root, tmp_path) as server, playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(60_000)
        page.route(lambda url: not url.startswith(server["url"]), lambda route: route.abort())
        page.set_extra_http_headers({"Authorization": f"token {server['token']}"})
        page.goto(f"{server['url']}formgrader/gradebook/ps1/ps1")
        page.click(f"a[href*='{submission}']")
        page.wait_for_function("document.querySelector('#square-test')?.placeholder == '2'")
        page.wait_for_load_state("networkidle")
        for field, text, kind in [("#why", "1.5", "grade"), ("#why-comment", "Thin.", "comment")]:
            with page.expect_response(f"**/api/{kind}/*"):
                page.fill(field, text)
                page.locator(field).blur()
        assert page.evaluate("window.ran") is None
        assert page.locator("a[href^='javascript']").count() == 0
        assert "window.ran=1" in page.inner_text("body")
        assert MODEL_ANSWER in page.inner_text(".for-marker")
    assert graded.export()["showy"]["score"] == "5.5"
