"""Evaluating a checked expression among the student's variables."""

import contextlib
import io
import itertools
import sys
import traceback
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from types import CodeType, FrameType
from typing import Any

import numpy as np

from hbkit.checks.values import Plain
from hbkit.notebooks.errors import EXPRESSION, Raised

# These supply inputs or pictures, run the notebook or load a module: they implement no answer.
ALWAYS_ALLOWED = (
    "hbkit.checks",
    "hbkit.datasets",
    "hbkit.notebooks",
    "hbkit.plot",
    "hbkit.priors",
    "importlib",
)
NO_BRACKET = (
    "The root finder needs a function that crosses zero between the two ends that you gave it. "
    "Print yours at each end: either it is the wrong function, or the root lies outside them."
)
LARGEST_TOLD = 20  # the size of a wrong shape
TYPES = {  # those that a message may always name
    *("NoneType", "ellipsis", "bool", "int", "float", "float64", "int64", "str", "function"),
    *("list", "tuple", "set", "dict", "ndarray", "Series", "DataFrame"),
}


@dataclass(frozen=True)
class Evaluated:
    """An expression's value, or the error that it raised, and whether the kit computed it."""

    value: Plain = field(default_factory=Plain)
    error: Raised | None = None
    used_kit: bool = False

    @classmethod
    def received(cls, told: Any) -> "Evaluated":
        """From the JSON of a process that may have written anything."""
        error = Raised.received(told["error"]) if told["error"] else None
        return cls(Plain.received(told["value"]), error, bool(told["used_kit"]))

    def hushed(self, known: str, expected: dict[str, Any]) -> "Evaluated":
        """The same answer, less the words and sizes in which it could pass on a hidden input."""
        value = self.value if self.value.type in TYPES else replace(self.value, type="value")
        fits = expected.get("kind") == "set" or list(value.shape) == expected.get("shape")
        if not fits and (len(value.shape) > 2 or max(value.shape, default=0) > LARGEST_TOLD):
            value = Plain("value of another shape")
        return Evaluated(value, self.error and self.error.hushed(known), self.used_kit)


def trouble(error: Raised, expression: str, hidden: bool) -> tuple[str, bool]:
    """What went wrong, and whether the student has attempted the question.

    An error's own text could quote hidden inputs, so for those it is left out.
    """
    if error.undefined:
        advice = "Write your answer above, and run it. If it stops with an error, mend that first."
        return f"`{error.undefined}` is not defined yet. {advice}", False
    if not error.attempted:
        return "Your function has no answer yet: it gave None. It needs a `return`.", False
    text = ("On other inputs than those shown" if hidden else f"In `{expression}`") + ", your code"
    text += " raised " if error.own else " gave a result that the check cannot use: "
    text += error.name if hidden else str(error)
    text += f"\n    at: {error.line}" if error.line else ""
    return text + (f"\n{NO_BRACKET}" if "must have different signs" in error.text else ""), True


def evaluate(expression: str, namespace: dict[str, Any], own_code: bool) -> Evaluated:
    """Evaluate quietly: nbgrader gives no marks to a test cell that shows a warning."""
    kit_calls: list[str] = []
    with (
        warnings.catch_warnings(action="ignore"),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        try:
            with _watching_kit(kit_calls) if own_code else contextlib.nullcontext():
                value = _value(compile(expression, EXPRESSION, "eval"), {**namespace, "np": np})
                if isinstance(value, Iterator):
                    value = list(value)
            return Evaluated(Plain.of(value), used_kit=bool(kit_calls))
        except (Exception, SystemExit) as error:
            return Evaluated(error=Raised.of(error))


def _value(code: CodeType, names: dict[str, Any]) -> Any:
    """A check that calls a frozen distribution's methods accepts `stats.Normal(...)` too."""
    try:
        return eval(code, names)
    except AttributeError as error:
        from hbkit.priors import as_frozen  # kept out of the start-up of every course command

        lacking = [name for name in code.co_names if names.get(name, code) is error.obj]
        if not lacking or (frozen := as_frozen(error.obj)) is error.obj:
            raise
        return _value(code, names | dict.fromkeys(lacking, frozen))


def _module(frame: FrameType) -> str:
    return frame.f_globals.get("__name__") or ""


@contextlib.contextmanager
def _watching_kit(calls: list[str]) -> Iterator[None]:
    """Note a call into the kit's statistics, under whatever name it was reached."""

    def watch(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and not calls and _module(frame).startswith("hbkit."):
            stack = (caller for caller, _ in traceback.walk_stack(frame))
            chain = list(itertools.takewhile(lambda f: _module(f) != __name__, stack))
            if chain and not any(_module(f).startswith(ALWAYS_ALLOWED) for f in chain):
                calls.append(_module(frame))

    previous = sys.getprofile()
    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(previous)
