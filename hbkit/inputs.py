"""Checks on what users pass in. Each error names the group, the value and the fix."""

from collections.abc import Iterator, MappingView
from numbers import Real
from typing import Any, cast

import numpy as np
import pandas as pd

from hbkit.arrays import Array

MAX_GROUPS = 20_000_000
MAX_TRIALS = 1e10  # beyond this, rounding in the likelihood reaches the sixth digit
MAX_EXPOSURE = 1e30  # a rate times a shape, or over one, must fit in a float
MAX_MAGNITUDE = 1e80  # squares, and tails far beyond them, must fit in a float


def positive(name: str, value: float) -> float:
    """Return `value` if it is a finite number above zero."""
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def require_interval_kind(kind: str) -> None:
    if kind not in ("central", "shortest"):
        raise ValueError(f"kind must be 'central' or 'shortest', not {kind!r}.")


def fraction(name: str, value: float) -> float:
    """Return `value` if it lies strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie between 0 and 1 (0.9 means 90%), not {value!r}.")
    return float(value)


def whole(name: str, value: float, least: int, most: float) -> int:
    """Return `value` as an int if it is a whole number in the given range."""
    if not isinstance(value, Real) or not least <= float(value) <= most or value % 1:
        raise ValueError(
            f"{name} must be a whole number from {least} to {most:,.0f}, not {value!r}."
        )
    return int(value)


class Columns:
    """Equally long numeric columns with a row for each labelled group."""

    def __init__(self, labels: Any, **columns: Any) -> None:
        _refuse_misaligned({**columns, "labels": labels})
        columns = {name: _sequence(name, column) for name, column in columns.items()}
        for name, column in columns.items():
            if getattr(column, "dtype", np.dtype(float)).kind in "mMc":
                raise TypeError(f"{name} holds {column.dtype} values; give real numbers.")
            if np.ndim(column) > 1:
                raise ValueError(
                    f"{name} has shape {np.shape(column)}; give a flat list, one value a group."
                )
        first, *others = columns
        size = np.size(columns[first])
        if not 0 < size <= MAX_GROUPS:
            raise ValueError(f"{first} has {size:,} values; give from 1 to {MAX_GROUPS:,} groups.")
        for name in others:
            if np.ndim(columns[name]) and len(columns[name]) != size:
                raise ValueError(
                    f"{first} has {size} values but {name} has {len(columns[name])}; "
                    "give one of each for every group."
                )
        self.labels = _labels(labels, size)
        self.values = {name: self._numbers(name, column) for name, column in columns.items()}
        for name, values in self.values.items():
            self.require(name, np.isfinite(values), "give a finite number or leave the group out")

    def _numbers(self, name: str, column: Any) -> Array:
        values = np.empty(len(self.labels))  # a copy, and safe from small integer types
        try:
            values[:] = np.ma.filled(np.asanyarray(column, dtype=float), np.nan)
        except (TypeError, ValueError):
            cells = np.broadcast_to(np.asarray(column, dtype=object), values.shape)
            row = int(np.argmax(pd.isna(pd.to_numeric(cells, errors="coerce"))))
            raise ValueError(self._message(name, row, repr(cells[row]), "give a number")) from None
        values.flags.writeable = False
        return values

    def _message(self, name: str, row: int, value: str, fix: str) -> str:
        return f"Group {self.labels[row : row + 1].tolist()[0]!r} has {name} = {value}: {fix}."

    def require(self, name: str, holds: Array, fix: str) -> None:
        """Raise an error about the first group for which `holds` is false."""
        if not holds.all():
            row = int(np.argmin(holds))
            raise ValueError(self._message(name, row, f"{self.values[name][row]:.12g}", fix))


def _sequence(name: str, column: Any) -> Any:
    """The column as something that NumPy reads in order."""
    if isinstance(column, set | frozenset | dict):
        raise TypeError(f"{name} is a {type(column).__name__}; give a list, in the groups' order.")
    if isinstance(column, MappingView | Iterator):
        return list(cast(Any, column))
    return column.to_numpy() if isinstance(column, pd.Series) else column


def _refuse_misaligned(columns: dict[str, Any]) -> None:
    """Columns pair up by position, which is wrong for Series in different orders."""
    series = {name: each.index for name, each in columns.items() if isinstance(each, pd.Series)}
    for name, index in list(series.items())[1:]:
        first, reference = next(iter(series.items()))
        if not index.equals(reference) and index.isin(reference).all():
            raise ValueError(
                f"{first} and {name} are Series whose indexes are in different orders; "
                "take both from one DataFrame."
            )


def _labels(labels: Any, size: int) -> pd.Index:
    if labels is None:
        return pd.RangeIndex(size, name="group")
    if isinstance(labels, set | frozenset):
        raise TypeError("labels is a set, which has no order; give a list.")
    index = pd.Index(
        [labels] if isinstance(labels, str) else labels, name="group", tupleize_cols=False
    )
    if len(index) != size:
        raise ValueError(f"There are {size} groups but {len(index)} labels; give one for each.")
    if index.hasnans:
        raise ValueError(f"Row {np.argmax(index.isna())} has no label; name every group.")
    if not (labels if isinstance(labels, pd.Index) else index).is_unique:  # an index remembers
        repeated = index[index.duplicated()].tolist()[0]
        raise ValueError(f"The label {repeated!r} is repeated; merge those rows or rename one.")
    return index


def studies(estimates: Any, se: Any, labels: Any = None) -> tuple[Array, Array, pd.Index]:
    """Check estimates and their standard errors."""
    columns = Columns(labels, estimates=estimates, se=se)
    estimates, se = columns.values.values()
    columns.require("se", se > 0, "a standard error must be above 0")
    rescale = f"change the units so that sizes lie within {1 / MAX_MAGNITUDE} to {MAX_MAGNITUDE}"
    columns.require("estimates", np.abs(estimates) < MAX_MAGNITUDE, rescale)
    columns.require("se", (se > 1 / MAX_MAGNITUDE) & (se < MAX_MAGNITUDE), rescale)
    return estimates, se, columns.labels


def _whole_counts(columns: Columns, name: str) -> Array:
    values = columns.values[name]
    is_whole = np.abs(values - np.rint(values)) <= 1e-13 * values  # as 0.07 * 100 is
    columns.require(name, values >= 0, "a count cannot be negative")
    columns.require(name, is_whole, "give a whole count, not a rate")
    columns.require(name, values <= MAX_TRIALS, f"the limit is {MAX_TRIALS:,.0f} a group")
    return np.rint(values).astype(np.int64)


def rates(events: Any, exposure: Any, labels: Any = None) -> tuple[Array, Array, pd.Index]:
    """Check counts of events and the exposures in which they arose."""
    columns = Columns(labels, events=events, exposure=exposure)
    events, exposure = _whole_counts(columns, "events"), columns.values["exposure"]
    columns.require("exposure", exposure >= 0, "an exposure cannot be negative")
    columns.require("exposure", (exposure > 0) | (events == 0), "its events need some exposure")
    in_range = (exposure > 1 / MAX_EXPOSURE) & (exposure < MAX_EXPOSURE) | (exposure == 0)
    rescale = f"change the units so that it lies within {1 / MAX_EXPOSURE:g} to {MAX_EXPOSURE:g}"
    columns.require("exposure", in_range, rescale)
    return events, exposure, columns.labels


def counts(events: Any, trials: Any, labels: Any = None) -> tuple[Array, Array, pd.Index]:
    """Check counts of events and of trials."""
    columns = Columns(labels, events=events, trials=trials)
    events, trials = (_whole_counts(columns, name) for name in columns.values)
    if (over := events > trials).any():
        fix = f"that is more than its {trials[over][0]:.0f} trials; are the two columns swapped?"
        columns.require("events", ~over, fix + " Events cannot exceed trials")
    return events, trials, columns.labels
