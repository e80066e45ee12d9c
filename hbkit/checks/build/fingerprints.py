"""Making one question's fingerprints, by running its solution and mistakes on every variant."""

import ast
import base64
import io
import math
import time
import tokenize
from collections.abc import Sequence
from typing import Any

from hbkit.checks.assignment import AuthoringError, Question
from hbkit.checks.build import proofs
from hbkit.checks.build.proofs import Run, Unfair
from hbkit.checks.draws import VARIANTS
from hbkit.checks.evaluate import Evaluated
from hbkit.checks.notebook import visible_part
from hbkit.checks.rehearse import Calls, Recording
from hbkit.checks.seal import TABLES, Fingerprints, Probe
from hbkit.checks.values import Form, Items, WrongForm

MAX_PERSONAL_VALUES = 16  # each costs a kilobyte of notebook, and nearly as much again per mistake
SECONDS_ALONE = 2  # about what other processes take to start


def fingerprint(
    question: Question, seeds: Sequence[int] = range(VARIANTS), done: dict[int, Run] | None = None
) -> dict[str, Any]:
    """The question's `probes` entry in the seal. Refuses a question that would mark unfairly.

    `done` keeps the runs by seed, for a caller who will try again with some seeds replaced.
    """
    names = [answer.mistake for answer in question.wrong if answer.mistake]
    if len(set(names)) < len(names):
        raise AuthoringError(f"{question.id}: two of its mistakes have the same name")
    done = {} if done is None else done
    seeds = seeds if question.block else [0]
    _run_all(question, {seed: v for v, seed in enumerate(seeds) if seed not in done}, done)
    runs = [done[seed] for seed in seeds]
    shown, _ = Recording(question, seeds[0]).record(question.solution, visible_part(question.test))
    checked = _merge(runs[0].right)
    if unknown := question.hints.keys() - {probe.expression for probe in checked}:
        raise AuthoringError(f"{question.id}: `hints` has {min(unknown)!r}, which is not checked")
    truths = {probe: _truth(probe, runs) for probe in checked}
    proofs.refuse_constants(question, truths)
    kinds, probes = _kinds_of_input(question.test), {}
    for probe, (form, truth) in truths.items():
        hidden = probe not in _merge(shown)
        probes[probe.tag] = {"hidden": hidden} | _entry(question, probe, form, truth, runs)
        if hidden and probe.expression in kinds:
            probes[probe.tag]["inputs"] = kinds[probe.expression]
    proofs.withhold_doubtful_names(question, runs, probes)
    return probes


def _merge(calls: Calls) -> dict[Probe, Evaluated]:
    return {probe: answer for call in calls for probe, answer in call.items()}


def _run_all(question: Question, variants: dict[int, int], done: dict[int, Run]) -> None:
    """Run each seed: here at first, and on every core if the question proves slow."""
    waiting, began = list(variants), time.monotonic()
    while waiting and time.monotonic() - began < SECONDS_ALONE:
        seed = waiting.pop(0)
        done[seed] = _run(question, seed, variants[seed])
    if waiting:
        from joblib import Parallel, delayed  # kept out of the start-up of every course command

        jobs = (delayed(_run)(question, seed, variants[seed]) for seed in waiting)
        done.update(zip(waiting, Parallel(-1, return_as="generator")(jobs), strict=True))


def _run(question: Question, seed: int, variant: int) -> Run:
    recording = Recording(question, seed)
    calls, error = recording.record(question.solution)
    where = f"{question.id}: under variant {variant}, the solution"
    for answer in _merge(calls).values():
        error = error or answer.error
        if answer.used_kit:
            raise AuthoringError(f"{where} calls the kit, which own_code=True forbids")
    if error:
        raise Unfair(
            f"{where} raised {error!r}. It can use the read-only cells, with one block of "
            "personal data, but nothing from another answer.",
            [variant],
        ) from error
    return Run(calls, [recording.record(answer.code)[0] for answer in question.wrong])


def _truth(probe: Probe, runs: list[Run]) -> tuple[Form, list[Items]]:
    """The right answer's form, and its items under each variant."""
    where = f"{probe.question}: `{probe.expression}`"
    if any(probe not in _merge(run.right) for run in runs):
        raise AuthoringError(f"{where} must be the same text under every key")
    form = Form.of(_merge(runs[0].right)[probe].value)
    try:
        truth = [form.read(_merge(run.right)[probe].value) for run in runs]
    except WrongForm as problem:
        raise AuthoringError(f"{where} {problem}") from None
    if nans := [v for v, items in enumerate(truth) if any(map(_is_nan, items))]:
        raise Unfair(f"{where} is nan under the solution", nans)
    return form, truth


def _is_nan(item: float | str) -> bool:
    return isinstance(item, float) and math.isnan(item)


def _entry(
    question: Question, probe: Probe, form: Form, truth: list[Items], runs: list[Run]
) -> dict[str, Any]:
    columns: dict[str, list[Any]] = {}
    for number, answer in enumerate(question.wrong):
        column = [_read(form, _merge(run.wrong[number]).get(probe)) for run in runs]
        if answer.mistake and column != truth:
            columns[answer.mistake] = column
    personal = any(items != column[0] for column in (truth, *columns.values()) for items in column)
    if personal and len(truth[0]) > MAX_PERSONAL_VALUES:
        raise AuthoringError(
            f"{probe.question}: `{probe.expression}` has over {MAX_PERSONAL_VALUES} values: "
            "check a few of them"
        )
    entry: dict[str, Any] = {"personal": personal, "kind": form.kind, "shape": list(form.shape)}
    if partly := [a.mistake for a in question.wrong if a.partly and a.mistake in columns]:
        entry["partly"] = {name: [] for name in partly}
    variants = range(len(runs) if personal else 1)
    rows = [Fingerprints(probe, entry, variant) for variant in variants]

    def hashes(table: str, column: list[Any]) -> str:
        blank = bytes(TABLES[table] * len(truth[0]))
        pairs = zip(rows, column, strict=False)
        packed = b"".join(row.make(items, table) if items else blank for row, items in pairs)
        return base64.b64encode(packed).decode()

    if form.kind == "number":
        entry["digits"] = hashes("digits", truth)
        entry["exact"] = {name: hashes("exact", column) for name, column in columns.items()}
    entry["right"] = hashes("right", truth)
    return entry | {"mistakes": {name: hashes("mistakes", c) for name, c in columns.items()}}


def _read(form: Form, answer: Evaluated | None) -> Items | None:
    try:
        return form.read(answer.value if answer else None)
    except WrongForm:
        return None


def _kinds_of_input(test: str) -> dict[str, str]:
    """The comment at the end of each checked expression's line."""
    tokens = tokenize.generate_tokens(io.StringIO(test).readline)
    comments = {t.start[0]: t.string.lstrip("# ") for t in tokens if t.type == tokenize.COMMENT}
    return {
        node.value: comments[node.end_lineno]
        for node in ast.walk(ast.parse(test))
        if isinstance(node, ast.Constant)
        and isinstance(node.value, str)
        and node.end_lineno in comments
    }
