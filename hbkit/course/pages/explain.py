"""Tells a student why a cell failed, from what `grade` found safe to show."""

import re
from dataclasses import dataclass, replace
from typing import Any

from hbkit.checks.feedback import GUESS_LINE, advice
from hbkit.checks.notebook import read_seal
from hbkit.course.store.master import MasterNotebook


@dataclass(frozen=True)
class Explanation:
    text: str = ""
    line: str = ""  # of code that the student has seen
    hint: str = ""
    guess: str = ""
    reading: str = ""


class Hints:
    """The hints stored in a master notebook."""

    def __init__(self, notebook: MasterNotebook, book: str) -> None:
        self._seal, sealed_book = read_seal(notebook.source)
        self.book = book or sealed_book

    def on(self, question: str | None, mistake: str | None) -> Explanation:
        if not self._seal or question is None or question not in self._seal["questions"]:
            return Explanation()
        hint, reading = advice(self._seal, question, mistake, self.book)
        return Explanation(hint=hint, reading=reading)


def explain(fault: dict[str, Any], hints: Hints) -> Explanation:
    """`fault` is one of a record's `faults`."""
    advised = hints.on(fault["question"], fault["mistake"])
    if message := fault.get("message"):  # a check's own, whose link may lack the book's address
        labels = rf"\n(Known mistake: |Hint: |{GUESS_LINE}|Read: )"
        text, *labelled = re.split(labels, message.removeprefix("✗ "))
        said = dict(zip(labelled[::2], labelled[1::2], strict=True))
        reading = advised.reading if "Read: " in said else ""
        hint, guess = said.get("Hint: ", ""), said.get(GUESS_LINE, "")
        return Explanation(text.replace("\n  `", "\n`"), "", hint, guess, reading)
    if "text" in fault:
        return Explanation(fault["text"], fault.get("line", ""))
    # A record of format 1 names the fault and does not quote it.
    return replace(advised, text=f"This cell {fault['stopped'] or 'did not pass'}.")
