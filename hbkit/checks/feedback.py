"""Judging a question's answers, and telling the student why one is wrong but never its value."""

from dataclasses import dataclass, replace
from typing import Any

from hbkit.checks import links, slips
from hbkit.checks.evaluate import Evaluated, trouble
from hbkit.checks.seal import Fingerprints, Seal
from hbkit.checks.suspects import Read, is_telling, side_by_side, suspects
from hbkit.checks.values import Items, Plain, WrongForm

MISTAKE_LINE = "Known mistake: "
GUESS_LINE = "Only a guess, since other mistakes give much the same answer: "
KIT_MISTAKE = "used-the-kit"
CLOSE = "though it is close"
CLOSE_HINT = "A small slip can miss by this much, and so can rounding or the noise of a simulation."
UNSURE_HINT = "These are only the usual places: the check cannot tell which slip you made."
ROUNDED_HINT = "It looks rounded, or found in steps that are too coarse. Keep all the digits."
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")
OTHER_INPUTS = "On other inputs than those shown"
# The hints that are the same in every question.
HINTS = slips.HINTS | {KIT_MISTAKE: "Write the calculation yourself, with NumPy and SciPy."}
HIDDEN_HINT = (
    "The inputs that you can see give right results. "
    "Try your function on some of this kind, and compare what it does with its docstring."
)

NO_RESULT = (
    "is None, but these inputs have a value. If your function gives None on purpose, check the "
    "condition for that, and every formula that it rests on. "
    "If not, it has no answer yet here: does every path reach a `return`?"
)


class CheckFailed(AssertionError):
    """A wrong answer. Its text is safe to show to the student, and `mistake` names it if known."""

    def __init__(self, message: str, mistake: str | None = None) -> None:
        super().__init__(message)
        self.mistake = mistake

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback, which would quote hidden tests."""
        return str(self).splitlines()


@dataclass(frozen=True)
class Fault:
    """What is wrong, with the mistake's name and a hint where the seal has none."""

    text: str
    mistake: str | None = None
    hint: str = ""
    complete: bool = False  # the text is the whole cause, as it is for an error or a wrong shape
    wrong: tuple[Fingerprints, ...] = ()
    several: tuple[str, ...] = ()  # mistakes that were made side by side
    guesses: tuple[str, ...] = ()  # mistakes that fit, as unlisted ones might


def judge(answers: list[tuple[Fingerprints, Evaluated]]) -> Fault | None:
    """The fault in the answers to one call of `check`, if there is one."""
    read: Read = []
    for prints, answer in answers:
        if answer.error:
            text, _ = trouble(answer.error, prints.probe.expression, prints.entry["hidden"])
            return Fault(text.replace(OTHER_INPUTS, _inputs(prints)), complete=True)
        if answer.used_kit:
            return Fault("Your code calls hbkit to do what this question asks.", KIT_MISTAKE)
        try:
            read.append((prints, prints.form.read(answer.value)))
        except WrongForm as problem:
            called = prints.probe.expression.endswith(")") and Plain.of(answer.value).is_blank
            text = NO_RESULT if called else str(problem)
            return Fault(f"{_name(prints)} {text}", complete=True)
    # An exam's notebook has no fingerprints, so there any value of the right form passes.
    wrong = [(p, items) for p, items in read if "right" in p.entry and not all(p.match(items))]
    if not wrong:
        return None
    text = "\n  ".join(dict.fromkeys(_not_right(*pair) for pair in wrong))
    probes = tuple(prints for prints, _ in wrong)
    return _diagnose(Fault(text, wrong=probes), read, wrong)


def _diagnose(fault: Fault, read: Read, wrong: Read) -> Fault:
    """Name a cause that alone gives the whole answer, to the last digit. Less is only a guess."""
    known = suspects(read)
    if len(known) == 1 and is_telling(wrong):
        return replace(fault, mistake=known[0])
    fault = replace(fault, guesses=tuple(known))
    slip = slips.slip_in(wrong)
    if slip and slip != "nan" and not is_telling(wrong):
        return replace(fault, guesses=fault.guesses or (slip,))
    if slip == "nan" or (slip and (len(known) == 1 or not suspects(read, withheld=True))):
        return replace(fault, mistake=slip)
    if suspects(read, withheld=True):
        return fault
    if several := side_by_side(read):
        return replace(fault, several=tuple(several))
    if all(slips.is_rounded(*pair) for pair in wrong):
        return replace(fault, hint=ROUNDED_HINT)
    # A slip in one value is worth telling, though not naming. A later nan may only be inherited.
    for place, (prints, items) in enumerate(wrong):
        slip = None if prints.entry["hidden"] else slips.slip_in([(prints, items)])
        is_its_own = place == 0 if slip == "nan" else is_telling([(prints, items)])
        if slip and is_its_own:
            return replace(fault, hint=f"Start with {_name(prints)}. {HINTS[slip]}")
    # A mistake made by simulation, or on another grid, gives only about its sealed numbers.
    if not is_telling(wrong) or all(slips.is_close(*pair) for pair in wrong):
        return fault
    near = suspects(read, exactly=False) or filter(None, [slips.slip_in(wrong, exactly=False)])
    return replace(fault, guesses=tuple(near))


def _inputs(prints: Fingerprints) -> str:
    kind = prints.entry.get("inputs")
    return f"On a hidden test with {kind}" if kind else OTHER_INPUTS


def _name(prints: Fingerprints) -> str:
    hidden = prints.entry["hidden"]
    return f"{_inputs(prints)}, your result" if hidden else f"`{prints.probe.expression}`"


def _not_right(prints: Fingerprints, items: Items) -> str:
    places = _places(prints.match(items)) if prints.form.kind == "number" else ""
    close = f", {CLOSE}" if slips.is_close(prints, items) else ""
    return f"{_name(prints)} is not right{places}{close}."


def _places(right: list[bool]) -> str:
    """Which values of a list are wrong, unless all are."""
    if not any(right):
        return ""
    if len(right) > len(ORDINALS):
        return f" in {right.count(False)} of its {len(right)} values"
    *others, last = (word for word, fits in zip(ORDINALS, right, strict=False) if not fits)
    return f" in its {', '.join(others)} and {last} values" if others else f" in its {last} value"


def advice(seal: Seal, question: str, mistake: str | None, book: str = "") -> tuple[str, str]:
    """A mistake's hint, or else the question's own, and where to read about it."""
    entry: dict[str, Any] = seal["questions"][question]
    if mistake in HINTS and mistake not in entry["mistakes"]:
        return HINTS[mistake], ""  # the question's passage is on another subject
    known = entry["mistakes"].get(mistake, entry)
    see = entry["see"] if known["see"] == "" else known["see"]
    if not see:
        return known["hint"], ""
    title, address = seal["sections"].get(see), links.address(book, see)
    return known["hint"], f"{title}: {address}" if title else address


def explain(fault: Fault, seal: Seal, question: str, book: str, hint: str = "") -> CheckFailed:
    """The error that a failed check raises. `hint` is that of the call of `check`."""
    lines = [f"✗ {fault.text}"]
    if not fault.complete:
        sealed, reading = advice(seal, question, fault.mistake, book)
        guesses = {advice(seal, question, name)[0] for name in fault.guesses}
        guess = guesses.pop() if len(guesses) == 1 else ""  # forms of one mistake share a hint
        if fault.mistake:
            hint = sealed
        elif fault.several:
            hint = "\nAnd: ".join(advice(seal, question, name)[0] for name in fault.several)
        elif fault.hint:
            hint, reading = fault.hint, ""
        elif fault.wrong[0].entry["hidden"]:
            hint, reading = hint or HIDDEN_HINT, ""
        else:
            own = _first_hint(seal["questions"][question].get("hints", {}), fault)
            if hint := own or hint or sealed:
                hint = f"If it is not that: {hint}" if guess else f"{hint} {UNSURE_HINT}"
            if CLOSE in fault.text:
                hint = f"{hint} {CLOSE_HINT}".lstrip()
        labelled = (MISTAKE_LINE, fault.mistake), (GUESS_LINE, guess), ("Hint: ", hint)
        lines += [label + text for label, text in (*labelled, ("Read: ", reading)) if text]
    return CheckFailed("\n".join(lines), fault.mistake)


def _first_hint(hints: dict[str, str], fault: Fault) -> str:
    """The author lists the values' hints so that each comes after those that it rests on."""
    wrong = [prints.probe.expression for prints in fault.wrong]
    if wrong[0] not in hints:
        return ""
    first = next(text for text in hints if text in wrong)
    return hints[first] if first == wrong[0] else f"Start with `{first}`. {hints[first]}"
