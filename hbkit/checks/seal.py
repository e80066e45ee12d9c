"""The seal: all that a notebook knows about its answers, stored in its set-up cell.

It holds hints, and short hashes of the right answer and of each known mistake under every variant
of the data. It holds no value and no formula. It is base64 of zlib of the JSON that
`hbkit.checks.build` assembles. Format 2 is format 1 with `seeds`, the variants of an exam or a
quiz, from which a kit that knows only format 1 would draw the wrong data.
"""

import base64
import functools
import hashlib
import json
import zlib
from dataclasses import dataclass, replace
from typing import Any

from hbkit.checks.draws import Dice
from hbkit.checks.values import Form, Items, bucket

FORMAT = 2
# The bytes of each hash. With four, a wrong number passes by chance once in 10**9.
TABLES = {"right": 4, "mistakes": 2, "digits": 3, "exact": 1}
FINER = {"right": "digits", "mistakes": "exact"}  # the same answers, on the scale `EXACT`
RIGHT = ""  # the name of the one answer in the right answer's tables
# Far finer than a tolerance, but 1.96 still counts as 1.959964.
EXACT: dict[str, Any] = {"within": 1e-7, "relative": 4e-5}
REACH = 2  # buckets either side: within the tolerance always passes, past 1.5 times it never does
MISTAKE_REACH = 1  # narrower, since another mistake may land this near

Seal = dict[str, Any]


def encode(seal: Seal) -> str:
    """The seal as one line of text."""
    return base64.b64encode(zlib.compress(json.dumps(seal).encode(), 9)).decode()


def decode(text: str) -> Seal:
    """The inverse of `encode`."""
    try:
        seal: Seal = json.loads(zlib.decompress(base64.b64decode(text)))
    except (ValueError, zlib.error):
        raise ValueError("the set-up cell is damaged: copy it from a fresh notebook") from None
    if seal["format"] > FORMAT:
        raise ValueError("this notebook needs a newer hbkit than the one installed")
    return seal


def draws_for(seal: Seal, block: str, variant: int) -> Dice:
    """The random numbers of one variant of a block, sealed or not."""
    seeds = seal.get("seeds", {}).get(block, ())
    return Dice(block, variant, seeds[variant] if variant < len(seeds) else variant)


def for_students(seal: Seal) -> Seal:
    """The seal to hand out. An exam's knows only the form of each answer."""
    if not seal.get("exam"):
        return seal
    questions = {
        name: {
            **{key: entry[key] for key in ("block", "test")},
            **{"hint": "", "see": "", "mistakes": {}},
            "probes": {
                tag: {key: probe[key] for key in ("hidden", "personal", "kind", "shape")}
                for tag, probe in entry["probes"].items()
                if not probe["hidden"]
            },
        }
        for name, entry in seal["questions"].items()
    }
    return seal | {"questions": questions, "sections": {}, "form_only": True}


@dataclass(frozen=True)
class Probe:
    """One expression that a question checks, and its tolerance."""

    question: str
    expression: str
    within: float
    relative: float

    @functools.cached_property
    def tag(self) -> str:
        """Its name in the seal, which does not reveal a hidden expression."""
        text = f"{self.question}\n{self.expression}\n{self.within:g}\n{self.relative:g}"
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def levels(self, items: Items) -> list[int | str]:
        """The items as they are hashed: words whole, numbers by bucket."""
        return [x if isinstance(x, str) else bucket(x, self.within, self.relative) for x in items]


class Fingerprints:
    """One probe's entry in the seal, under one variant."""

    def __init__(self, probe: Probe, entry: dict[str, Any], variant: int) -> None:
        self.probe, self.entry, self.variant = probe, entry, variant
        self.form = Form(entry["kind"], tuple(entry["shape"]))
        self.row = variant if entry["personal"] else 0
        self._indexes: dict[tuple[str, int], dict[bytes, set[str]]] = {}
        self._found: dict[object, list[set[str]]] = {}  # the build asks each thing many times

    def make(self, items: Items, table: str = "right") -> bytes:
        """This variant's row in one of the `TABLES`."""
        levels = enumerate(self._levels(items, table))
        return b"".join(_hash(self.probe.tag, self.row, *each)[: TABLES[table]] for each in levels)

    def match(self, items: Items, reach: int = REACH, exactly: bool = False) -> list[bool]:
        """Which of the items agree with the right answer."""
        return [RIGHT in names for names in self._giving(items, "right", reach, exactly)]

    def mistakes(self, items: Items, exactly: bool = False) -> list[set[str]]:
        """For each item, the mistakes that give it: within the tolerance, or `exactly`."""
        return self._giving(items, "mistakes", MISTAKE_REACH, exactly)

    def _giving(self, items: Items, table: str, reach: int, exactly: bool) -> list[set[str]]:
        fits = self._names(items, table, reach)
        if not (exactly and any(fits) and FINER[table] in self.entry):  # words have no finer table
            return fits
        return list(map(set.intersection, fits, self._names(items, FINER[table], MISTAKE_REACH)))

    def _levels(self, items: Items, table: str) -> list[int | str]:
        return (self.probe if table in FINER else replace(self.probe, **EXACT)).levels(items)

    def _names(self, items: Items, table: str, reach: int) -> list[set[str]]:
        found = self._found.setdefault((tuple(items), table, reach), [])
        for place, level in enumerate([] if found else self._levels(items, table)):
            index = self._index(table, self.row * len(items) + place)
            near = _near(self.probe.tag, self.row, place, level, reach, TABLES[table])
            found.append({name for key in near for name in index.get(key, ())})
        return found

    def _index(self, table: str, position: int) -> dict[bytes, set[str]]:
        """The answers' names, by their hash at one position of a table."""
        if (table, position) not in self._indexes:
            index = self._indexes[table, position] = {}
            texts = self.entry[table]
            for name, text in (texts if isinstance(texts, dict) else {RIGHT: texts}).items():
                key = _table(text)[position * TABLES[table] : (position + 1) * TABLES[table]]
                index.setdefault(key, set()).add(name)
        return self._indexes[table, position]


@functools.lru_cache(maxsize=2048)
def _table(text: str) -> bytes:
    return base64.b64decode(text)


@functools.lru_cache(maxsize=4096)
def _near(tag: str, row: int, index: int, level: int | str, reach: int, width: int) -> set[bytes]:
    levels = [level] if isinstance(level, str) else range(level - reach, level + reach + 1)
    return {_hash(tag, row, index, near)[:width] for near in levels}


def _hash(tag: str, row: int, index: int, level: int | str) -> bytes:
    return hashlib.sha256(f"{tag}\n{row}\n{index}\n{level}".encode()).digest()
