"""Which of a question's known mistakes would give a wrong answer."""

import math

from hbkit.checks.seal import Fingerprints
from hbkit.checks.values import Items

SIMPLEST = 1 / 12  # its multiples include the whole numbers, halves, thirds and quarters
NEARLY = 1e-5  # a probability far out in a tail is as good as 0

Read = list[tuple[Fingerprints, Items]]  # the values of one call of `check`


def suspects(
    read: Read, partly: bool = True, withheld: bool = False, exactly: bool = True
) -> list[str]:
    """The known mistakes that would give the whole of this answer: its right values too.

    Failing those, the ones that may be made `partly`, where each value is the mistake's or right.
    `withheld` includes those that the build found in doubt under this variant.
    """
    names = _giving_every_wrong_item(read, exactly)

    def explains(mistake: str, in_part: bool) -> bool:
        for prints, items in read:
            if mistake not in prints.entry["mistakes"]:  # it leaves this value right
                continue
            # Both tables give, for each mistake, the variants under which it is withheld.
            doubts = prints.entry.get("except", {}).get(mistake, [])
            if in_part:
                if mistake not in prints.entry.get("partly", {}):
                    return False
                doubts = doubts + prints.entry["partly"][mistake]
            elif not all(mistake in each for each in prints.mistakes(items)):
                return False
            if prints.variant in doubts and not withheld:
                return False
        return not in_part or bool(wrong_numbers(read))

    wholly = [name for name in names if explains(name, in_part=False)]
    return wholly or [name for name in names if partly and explains(name, in_part=True)]


def side_by_side(read: Read) -> list[str]:
    """Known mistakes, each in values of its own, that between them give every wrong number."""
    numbers = [pair for pair in read if pair[0].form.kind == "number"]
    left, found = [pair for pair in numbers if wrong_numbers([pair])], []
    while left:
        fitting = []
        for name in _giving_every_wrong_item(left[:1], exactly=True):
            its_own = [pair for pair in numbers if name in pair[0].entry["mistakes"]]
            fitting += [name] * (is_telling(its_own) and suspects(its_own, partly=False) == [name])
        if len(fitting) != 1:
            return []
        found += fitting
        left = [pair for pair in left if fitting[0] not in pair[0].entry["mistakes"]]
    return found if len(found) > 1 else []


def is_telling(read: Read) -> bool:
    """Many mistakes share a choice, a simple fraction or nan, but few share another number."""
    numbers = filter(math.isfinite, wrong_numbers(read))
    return any(abs(math.remainder(x, SIMPLEST)) > NEARLY for x in numbers)


def wrong_numbers(read: Read) -> list[float]:
    """The numbers that do not pass."""
    return [
        float(items[place])
        for prints, items in read
        if prints.form.kind == "number"
        for place, passes in enumerate(prints.match(items))
        if not passes
    ]


def _giving_every_wrong_item(read: Read, exactly: bool) -> list[str]:
    givers = [
        names
        for prints, items in read
        for passes, names in zip(prints.match(items), prints.mistakes(items, exactly), strict=True)
        if not passes
    ]
    return sorted(set.intersection(*givers)) if givers else []
