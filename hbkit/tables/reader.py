"""From a user's file to the data that a model fits."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import hbkit as hb
from hbkit.tables import columns, dependence, header, sizes, totals
from hbkit.tables.rows import Rows, clean
from hbkit.tables.text import TableError, TextTable, listed, read_text

CHOICES = {"decimal": (".", ","), "hidden": ("skip", "keep"), "se_of": ("estimate", "log", "ratio")}
OPTIONS = [*CHOICES, "measure", "label", "where", "sheet", "encoding", "keep_totals", "ci_level"]
_SYNONYMS = {"n": "trials", "control_n": "control_trials"}
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_GUESSED = "The file is not UTF-8, so Windows-1252 is a guess. For garbled labels, give --encoding."
_NOUNS = {"estimate": "estimates", "se": "standard errors", "variance": "variances"}
_MODELS = {"se": "normal", "trials": "beta-binomial", "exposure": "poisson-gamma"}


class TableWarning(UserWarning):
    """A file was read, but a row was left out or something in it needs a look."""


@dataclass(frozen=True, eq=False, repr=False)
class GroupData:
    """A table of groups, ready to fit. Printing it shows how the file was read.

    ``frame`` has, by label, ``estimate`` and ``se``, or ``events`` with ``trials`` or ``exposure``.
    ``notes`` say how the columns were used, and ``alerts`` what to check. ``measure`` is a name in
    `hbkit.effects.MEASURES` if it is known, and ``priors`` has its published prior on tau.
    """

    frame: pd.DataFrame
    notes: tuple[str, ...]
    alerts: tuple[str, ...]
    measure: str | None
    priors: Mapping[str, Any]

    @property
    def model(self) -> str:
        """``"normal"``, ``"beta-binomial"`` or ``"poisson-gamma"``."""
        return _MODELS[self.frame.columns[1]]

    @property
    def hierarchy(self) -> Any:
        """The class of that model."""
        return getattr(hb, self.model.title().replace("-", "") + "Hierarchy")

    @property
    def arguments(self) -> dict[str, Any]:
        """The keyword arguments for the model's ``fit``."""
        frame = self.frame.rename(columns={"estimate": "estimates"})
        return {name: frame[name].to_numpy() for name in frame} | {"labels": frame.index}

    def fit(self, **priors: Any) -> Any:
        """Fit the model as ``hbkit fit`` does, with any priors given in place of the defaults."""
        return self.hierarchy(**{**self.priors, **priors}).fit(**self.arguments)

    def __repr__(self) -> str:
        return "\n  ".join(self.notes) + "".join(f"\nWarning: {alert}" for alert in self.alerts)


def read(path: str | os.PathLike[str], *, independent: bool = False, **options: Any) -> GroupData:
    """Read a CSV, TSV or xlsx file with a row for each group, as ``hbkit fit`` does.

    The columns' names choose the model and the effect size. Each of the command's flags is a
    keyword: ``measure="log_risk_ratio"``, ``label="Paper"``, ``where={"outcome": "death"}``.
    An ambiguous file or an impossible value raises `TableError`. Rows that are left out, and sparse
    counts, give a `TableWarning`. For raw rows or a formula, use `hbkit.Multilevel`.
    """
    with opened(path, **options) as rows:
        if "outcome" in rows.roles:
            raise TableError("rows of single observations need hbkit fit, or hb.Multilevel")
        dependence.check(rows, independent)
        data = as_groups(rows, options.get("measure"))
    for alert in data.alerts:
        warnings.warn(f"{Path(path).name}: {alert}", TableWarning, stacklevel=2)
    return data


@contextmanager
def opened(path: Any, choose: Callable[..., Any] = columns.choose, **given: Any) -> Iterator[Rows]:
    """A file's rows of data. A `TableError` from inside the block gains the file's name.

    `choose` picks the columns, and may pick the label too.
    """
    given = {_SYNONYMS.get(key, key): value for key, value in given.items() if value is not None}
    for key, value in given.items():
        if key not in (*OPTIONS, *columns.ROLES):
            raise TypeError(f"read() has no keyword {key!r}")
        if value not in (choices := CHOICES.get(key, [value])):
            raise TableError(f"{key} must be one of {listed(choices)}, not {value!r}")
    named = {role: given[role] for role in columns.ROLES if role in given}
    source = {key: given.get(key) for key in ("sheet", "encoding")}
    table = read_text(path, is_header=lambda x: header.is_header(x, named), strict=False, **source)
    name, notes, alerts = Path(path).name, list[str](), list[str]()
    try:
        table = _chosen_rows(header.completed(table), given, notes, alerts)
        positions = {role: table.index(heading) for role, heading in named.items()}
        roles = choose(table, positions, given.get("measure"), alerts)
        at = roles.pop("label", table.index(given["label"]) if "label" in given else None)
        at = columns.label_column(table, roles.values()) if at is None else at
        names = [""] * len(table.cells) if at is None else clean(columns.cited(table, at))
        rows = Rows(name, table, roles, at, names, given, notes, alerts).with_numbers()
        if table.encoding == "windows-1252" and not (
            source["encoding"] or "".join(names).isascii()
        ):
            alerts.append(_GUESSED)
        yield rows if given.get("keep_totals") or "outcome" in roles else totals.without(rows)
    except TableError as error:
        name += f", sheet {table.sheet!r}" if table.sheet else ""
        raise TableError(f"{name}: {error.problem}", error.readings) from None


def _chosen_rows(table: TextTable, given: Any, notes: list[str], alerts: list[str]) -> TextTable:
    if table.other_sheets:
        alerts.append(f"These sheets were not read: {listed(table.other_sheets)}; see --sheet.")
    if (hidden := listed(sorted(table.hidden), 5)) and "hidden" not in given:
        readings = [(f"to {how} them", {"hidden": how}) for how in CHOICES["hidden"]]
        raise TableError(f"some rows are hidden, perhaps by a filter: {hidden}", readings)
    if hidden and given["hidden"] == "skip":
        notes.append(f"skipped, as hidden: rows {hidden}")
        table = table.only(line not in table.hidden for line in table.cells)
    for name, value in given.get("where", {}).items():
        cells = table.column(name)
        if not any(is_kept := [cell.casefold() == str(value).casefold() for cell in cells]):
            raise TableError(f"no row has {name} = {value!r}; it has {listed(sorted({*cells}))}")
        notes.append(f"only the rows with {name} = {value!r}")
        table = table.only(is_kept)
    return table


def described(rows: Rows, noun: str, also_used: Iterable[int] = ()) -> tuple[str, ...]:
    """The notes on how the file was read."""
    table, count, titles = rows.table, len(rows.labels), clean(rows.table.header)
    used = {rows.label, *rows.roles.values(), *also_used}
    unused = listed(heading for i, heading in enumerate(titles) if heading and i not in used)
    above = listed((" ".join(filter(None, cells)) for cells in table.preamble), 3)
    form = table.delimiter and f"{table.encoding}, separated by {_SEPARATORS[table.delimiter]}"
    form = form or f"sheet {table.sheet!r}"
    labels = "numbered from 1" if rows.label is None else f"column {titles[rows.label]!r}"
    notes = [
        f"Read {count:,} {noun if count == 1 else noun + 's'} from {rows.file} ({form})",
        f"labels: {labels}",
        *(f"{_NOUNS.get(role, role)}: column {titles[i]!r}" for role, i in rows.roles.items()),
        above and f"skipped above the header: {above}",
        *rows.notes,
        unused and f"not used: {unused}",
    ]
    return tuple(filter(None, notes))


def as_groups(rows: Rows, measure: str | None) -> GroupData:
    """A group for each row."""
    rows.check_values()
    try:
        frame, measure = sizes.convert(rows, measure)
    except ValueError as error:  # `effects` knows each row by its line
        problem = getattr(error, "problem", str(error).replace("Group", "line"))
        raise TableError(problem, getattr(error, "readings", ())) from None
    frame.index, priors = dependence.unique_labels(rows).rename("label"), {}
    if measure:
        arms = ", the first arm against the control" if columns.has_control(rows.roles) else ""
        rows.notes.append(f"effect: {hb.effects.MEASURES[measure].title}{arms}")
        if "control_trials" in rows.roles:  # their number gives any measure a scale
            n = rows.values["trials"] + rows.values["control_trials"]
            priors["tau"] = hb.effects.tau_prior(measure, se=frame["se"].to_numpy(), n=n)
        elif hb.effects.MEASURES[measure].unit_sd:
            priors["tau"] = hb.effects.tau_prior(measure)
    return GroupData(frame, described(rows, "group"), tuple(rows.alerts), measure, priors)
