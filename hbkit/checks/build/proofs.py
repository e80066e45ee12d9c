"""What the build proves of a question, under every variant: fair marks, and no false diagnosis."""

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hbkit.checks.assignment import Answer, AuthoringError, Question
from hbkit.checks.evaluate import Evaluated
from hbkit.checks.feedback import judge
from hbkit.checks.rehearse import Calls
from hbkit.checks.seal import REACH, Fingerprints, Probe
from hbkit.checks.slips import SLIPS
from hbkit.checks.suspects import Read, suspects
from hbkit.checks.values import Form, Items, WrongForm

GUESSES = (0.0, 1.0)
MOST_SHARED = 1 / 4  # of the variants, for which one answer may be right
SAME_SLIP = 0.9  # of the variants; in the rest, the slip may happen to be within the tolerance
FEWEST_COMPARED = 8  # variants; with fewer, that share means nothing

Prints = dict[Probe, Fingerprints]  # under one variant


class Unfair(AuthoringError):
    """The question would mark unfairly under these variants of its data."""

    def __init__(self, message: str, variants: Iterable[int] = ()) -> None:
        super().__init__(message)  # unpickling passes only this, and then restores `variants`
        self.variants = list(variants)


@dataclass(frozen=True)
class Run:
    """What the checks saw under one variant: of the solution, and of each wrong answer."""

    right: Calls
    wrong: list[Calls]


def refuse_constants(question: Question, truths: dict[Probe, tuple[Form, list[Items]]]) -> None:
    """Refuse a question that can be passed, or a value that can be matched, with no work."""
    functions = re.findall(r"^def (\w+)", question.solution, re.MULTILINE)
    if any(re.search(rf"\b{name}\(", probe.expression) for name in functions for probe in truths):
        guess = next(iter(truths.values()))[1][0]
        if all(_passes(probe, guess, truth[0]) for probe, (_, truth) in truths.items()):
            raise AuthoringError(
                f"{question.id}: a function that returns a constant earns the marks. "
                "Check it on inputs that give different results."
            )
        return
    for (probe, (form, truth)), constant in itertools.product(truths.items(), GUESSES):
        guess = [constant] * len(truth[0])
        lucky = [
            v for v, items in enumerate(truth) if items != guess and _passes(probe, guess, items)
        ]
        # 1 is a natural guess only for a probability.
        if form.kind == "number" and lucky and (not constant or np.max(truth) <= 1):
            raise Unfair(
                f"{question.id}: the constant {constant:g} passes as `{probe.expression}` under "
                f"{len(lucky)} of {len(truth)} variants. Choose a tolerance that suits the value.",
                lucky,
            )
    # Entry (i, j): does the answer to variant i pass under variant j?
    shared = np.logical_and.reduce([_overlaps(p, truth) for p, (_, truth) in truths.items()])
    most = int(shared.sum(axis=1).max())
    if len(shared) >= FEWEST_COMPARED and most > max(MOST_SHARED * len(shared), FEWEST_COMPARED):
        raise AuthoringError(
            f"{question.id}: one constant answer earns the marks under {most} of {len(shared)} "
            "variants. Let the data vary more, tighten the tolerance, or also ask for a number."
        )


def _passes(probe: Probe, items: Items, truth: Items) -> bool:
    return len(items) == len(truth) and all(
        abs(a - b) <= REACH if isinstance(a, int) and isinstance(b, int) else a == b
        for a, b in zip(probe.levels(items), probe.levels(truth), strict=True)
    )


def _overlaps(probe: Probe, truth: list[Items]) -> np.ndarray:
    apart: dict[str, float] = {}  # words and infinities, each on a level of its own

    def place(level: int | str) -> float:
        return apart.setdefault(level, 1e15 + 9 * len(apart)) if isinstance(level, str) else level

    levels = np.array([list(map(place, probe.levels(items))) for items in truth], np.float64)
    if (levels == levels[0]).all():
        return np.ones((len(truth), len(truth)), dtype=bool)
    return np.asarray((abs(levels[:, None] - levels) <= REACH).all(axis=2))


def withhold_doubtful_names(question: Question, runs: list[Run], probes: dict[str, Any]) -> None:
    """Keep each mistake's name from every answer, among those tried, that is not that mistake.

    Those are the other wrong answers, the general slips, the constants and every flipped choice.
    Where one would get the name by chance, the mistake goes unnamed under that variant.
    """
    prints = [
        {probe: Fingerprints(probe, probes[probe.tag], v) for call in run.right for probe in call}
        for v, run in enumerate(runs)
    ]
    failures, unfair = [], []
    for number in range(len(question.wrong)):
        try:
            failures.append(_first_failures(question, number, runs, prints))
        except Unfair as error:
            unfair.append(error)
    if unfair:  # all at once, so that an exam can replace those variants in one round
        raise Unfair("\n".join(map(str, unfair)), {v for each in unfair for v in each.variants})
    own = {
        answer.mistake: [read for read, _ in found]
        for answer, found in zip(question.wrong, failures, strict=True)
        if answer.mistake
    }
    truths = [_read(call, prints[v]) for v, run in enumerate(runs) for call in run.right]
    # A mistake that fails an earlier check never reaches a later one.
    _withhold(
        (mistake, truth, "except")
        for truth, (mistake, reads) in itertools.product(truths, own.items())
        if not _same_call(reads[_variant(truth)], truth)
    )
    doubtful = []
    for answer, found in zip(question.wrong, failures, strict=True):
        _refuse_unrecognised(question, answer, found)
        for read in filter(None, (read for read, _ in found)):
            doubtful += [(name, read) for name in suspects(read) if name != answer.mistake]
    taken: dict[tuple[str, str], list[Read]] = defaultdict(list)  # by mistake and slip
    for truth in truths:
        for label, slipped in _slipped(truth, runs):
            for mistake in suspects(slipped):
                taken[mistake, label].append(slipped)
    for (mistake, label), reads in taken.items():
        # A mistake that is this very slip under every variant is only a better name for it.
        # Many mistakes come near a constant, so there only equality counts.
        loosely = not label.startswith("constant")
        same = sum(loosely or _equal(read, own[mistake][_variant(read)]) for read in reads)
        if same < SAME_SLIP * len(runs):
            doubtful += [(mistake, read) for read in reads]
    _withhold(
        [
            (name, read, "except" if name in suspects(read, partly=False) else "partly")
            for name, read in doubtful
        ]
    )
    for entry in probes.values():
        for mistake, variants in entry.get("except", {}).items():
            if len(variants) == len(runs):  # never named here, so its fingerprints can go
                entry["mistakes"][mistake] = ""
                entry.get("exact", {}).pop(mistake, None)


def _withhold(cases: Iterable[tuple[str, Read, str]]) -> None:
    """Leave each mistake unnamed in that check, under that variant: wholly, or in part."""
    for mistake, read, table in cases:
        for prints, _ in read:
            if mistake in prints.entry["mistakes"]:
                variants = prints.entry.setdefault(table, {}).setdefault(mistake, [])
                if prints.variant not in variants:
                    bisect.insort(variants, prints.variant)


def _variant(read: Read) -> int:
    return read[0][0].variant


def _read(call: dict[Probe, Evaluated], prints: Prints) -> Read:
    return [(prints[probe], prints[probe].form.read(seen.value)) for probe, seen in call.items()]


def _first_failures(
    question: Question, number: int, runs: list[Run], prints: list[Prints]
) -> list[tuple[Read | None, str]]:
    """Under each variant, the values in the first check that a wrong answer fails, and why."""
    found: list[tuple[Read | None, str]] = []
    passing = []
    for variant, run in enumerate(runs):
        for call in run.wrong[number]:
            if fault := judge([(prints[variant][probe], seen) for probe, seen in call.items()]):
                found.append((_read(call, prints[variant]) if fault.wrong else None, fault.text))
                break
        else:
            passing.append(variant)
    if passing:
        raise Unfair(
            f"{question.id}: wrong answer {question.wrong[number].mistake or number + 1} earns the "
            f"marks under {len(passing)} of {len(runs)} variants, such as {passing[0]}. "
            "Choose data that keep it apart, or tighten the tolerance.",
            passing,
        )
    return found


def _refuse_unrecognised(
    question: Question, answer: Answer, reads: list[tuple[Read | None, str]]
) -> None:
    """Two mistakes may give the same number now and then, but not as a rule."""
    missed = [
        (text, sorted(set(names) - {answer.mistake}))
        for read, text in reads
        if (names := suspects(read or [])) != [answer.mistake]
    ]
    if answer.mistake and len(missed) > len(reads) * 3 / 4:
        text, others = missed[0]
        raise AuthoringError(
            f"{question.id}: wrong answer {answer.mistake} is not recognised under {len(missed)} "
            f"of {len(reads)} variants. "
            + (f"It looks like {others[0]}." if others else f"The student would be told: {text}")
        )


def _same_call(one: Read | None, other: Read) -> bool:
    return [prints.probe for prints, _ in one or []] == [prints.probe for prints, _ in other]


def _equal(one: Read, other: Read | None) -> bool:
    return other is not None and all(
        a == b or (mine.form.kind == "number" and np.allclose(a, b, 1e-9, 0, equal_nan=True))
        for (mine, a), (_, b) in zip(one, other, strict=False)
    )


def _slipped(truth: Read, runs: list[Run]) -> Iterator[tuple[str, Read]]:
    """Each wrong answer that a general slip makes of the truth: in one value, or in them all."""
    changes = [dict(_changes(prints, items, runs)) for prints, items in truth]
    places = [{index} for index in range(len(truth))] + [set(range(len(truth)))] * (len(truth) > 1)
    for chosen in places:
        for name in dict.fromkeys(name for index in chosen for name in changes[index]):
            slipped = [
                (prints, changes[index].get(name, items) if index in chosen else items)
                for index, (prints, items) in enumerate(truth)
            ]
            yield from _if_wrong(f"{name} in {sorted(chosen)} of {truth[0][0].probe.tag}", slipped)
    for i, j in itertools.combinations(range(len(truth)), 2):
        if truth[i][0].form == truth[j][0].form:
            swapped = list(truth)
            swapped[i], swapped[j] = (truth[i][0], truth[j][1]), (truth[j][0], truth[i][1])
            yield from _if_wrong(f"swapped {i} and {j} of {truth[0][0].probe.tag}", swapped)


def _if_wrong(label: str, read: Read) -> Iterator[tuple[str, Read]]:
    if not all(all(prints.match(items)) for prints, items in read):
        yield label, read


def _changes(
    prints: Fingerprints, items: list[Any], runs: list[Run]
) -> Iterator[tuple[str, Items]]:
    if prints.form.kind == "number":
        for slip in SLIPS:
            yield slip.name, [slip.make(x) for x in items]
        for constant in (*GUESSES, np.nan):
            yield f"constant {constant}", [constant] * len(items)
        yield "order", items[::-1]
    elif prints.form.kind == "yes/no":
        yield "flipped", [1 - x for x in items]
    else:  # the choice that each wrong answer makes, whether or not its numbers go with it
        for number, calls in enumerate(runs[prints.variant].wrong):
            for seen in (call[prints.probe] for call in calls if prints.probe in call):
                try:
                    yield f"choice {number}", prints.form.read(seen.value)
                except WrongForm:
                    continue
