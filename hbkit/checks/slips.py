"""Slips that any numerical question invites, which need no fingerprints of their own."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hbkit.checks.seal import REACH, Fingerprints
from hbkit.checks.suspects import wrong_numbers

MOST_SHUFFLED, WIDEST_REACH = 16, 200  # these keep the search for a slip quick
NUDGE = 1.05  # a match that survives this much change says nothing about the number

Wrong = list[tuple[Fingerprints, list[Any]]]  # the values that are not right


@dataclass(frozen=True)
class Slip:
    """A change to the right number, and what undoes it. Undoing gives nan where it cannot apply."""

    name: str
    make: Callable[[float], float]
    undo: Callable[[float], float]
    hint: str

    def fits(self, prints: Fingerprints, numbers: list[float], exactly: bool) -> bool:
        """Is each wrong number this slip of the right one, by more than a tolerance's chance?"""
        passes = prints.match(numbers)

        def undone(factor: float) -> bool:
            mended = prints.match([self.undo(factor * x) for x in numbers], exactly=exactly)
            return all(map(max, passes, mended))

        return undone(1) and not (undone(NUDGE) and undone(1 / NUDGE))


def _root(x: float) -> float:
    return math.sqrt(x) if x >= 0 else math.nan


SLIPS = [
    Slip(
        "percentage",
        lambda x: 100 * x,
        lambda x: x / 100 if 0 <= x <= 100 else math.nan,
        "That is a percentage. Give a proportion, from 0 to 1.",
    ),
    Slip(
        "complement",
        lambda x: 1 - x,
        lambda x: 1 - x if 0 <= x <= 1 else math.nan,
        "That is the complement of what is asked for: the other tail, event or weight.",
    ),
    Slip("sign", lambda x: -x, lambda x: -x, "The size is right, but the sign is not."),
    Slip(
        "squared",
        lambda x: x * x,
        _root,
        "That is the square of what is asked for. Is it a variance?",
    ),
    Slip(
        "square-root",
        _root,
        lambda x: x * x if x >= 0 else math.nan,
        "That is the square root of what is asked for.",
    ),
]
HINTS = {slip.name: slip.hint for slip in SLIPS} | {
    "nan": "It holds nan. Look for 0/0, inf - inf, an empty mean, or a parameter out of its range.",
    "order": "The values are right, but not in the order asked for.",
    "swapped": "Each of these two holds the value that the other should.",
}


def slip_in(wrong: Wrong, exactly: bool = True) -> str | None:
    """The name of the slip that accounts for every one of these values, if just one does."""
    if any(prints.form.kind != "number" for prints, _ in wrong):
        return None
    if all(any(map(math.isnan, numbers)) for _, numbers in wrong):
        return "nan"
    if all(_shuffled(*pair, exactly) for pair in wrong):
        return "order"
    if _swapped(wrong, exactly):
        return "swapped"
    if all(x.is_integer() for x in wrong_numbers(wrong)):
        return None
    fitting = [slip.name for slip in SLIPS if all(slip.fits(*pair, exactly) for pair in wrong)]
    return fitting[0] if len(fitting) == 1 else None


def is_close(prints: Fingerprints, items: list[Any]) -> bool:
    """Is a wrong answer within three tolerances? A 0 is close to nothing."""
    if prints.form.kind != "number" or 0 in wrong_numbers([(prints, items)]):
        return False
    return all(prints.match(items, reach=3 * REACH))


def _shuffled(prints: Fingerprints, numbers: list[float], exactly: bool) -> bool:
    """Does every number belong somewhere, and every place have a number?"""
    if len(numbers) > MOST_SHUFFLED:
        return all(prints.match(numbers[::-1], exactly=exactly))
    fits = [prints.match([x] * len(numbers), exactly=exactly) for x in numbers]
    return all(map(any, fits)) and all(map(any, zip(*fits, strict=True)))


def _swapped(wrong: Wrong, exactly: bool) -> bool:
    return len(wrong) == 2 and all(
        mine.form == other.form and all(mine.match(numbers, exactly=exactly))
        for (mine, _), (other, numbers) in itertools.permutations(wrong)
    )


def is_rounded(prints: Fingerprints, numbers: list[Any]) -> bool:
    """Could these be the right numbers, rounded to 2 or 3 decimals?"""
    if prints.form.kind != "number" or all(x.is_integer() for x in numbers):
        return False
    digits = next((d for d in (2, 3) if all(round(x, d) == x for x in numbers)), None)
    if digits is None:
        return False
    smallest = min(map(abs, numbers))  # where the buckets are narrowest
    bucket_width = math.hypot(prints.probe.within, prints.probe.relative * smallest) / 2
    reach = min(math.ceil(0.5 * 10**-digits / bucket_width) + 1, WIDEST_REACH)
    return all(prints.match(numbers, reach=reach))
