"""The data of a two-level model."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from hbkit.arrays import Array

_SAMPLE = 30_000


class Table(SimpleNamespace):
    """Any number of named columns with a row for each group, indexed as one array.

    The first column is the observation. The others are known beforehand.
    """

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, index: Any) -> "Table":
        return Table(**{name: column[index] for name, column in vars(self).items()})

    def distinct(self) -> tuple[Array, Array]:
        """One row for each distinct set of values, and each group's place among those.

        A vast table in which a sample has hardly any repeats is not searched for them.
        """
        if len(self) > 4 * _SAMPLE:
            sample = self[np.random.default_rng(0).choice(len(self), _SAMPLE, replace=False)]
            if len(sample.distinct()[0]) > 0.9995 * _SAMPLE:
                return np.arange(len(self)), np.arange(len(self))
        place, *others = vars(self).values()
        for column in others or [0]:
            place, values = pd.factorize(place + 1j * column)
        rows = np.empty(len(values), int)
        rows[place] = np.arange(len(place))
        return rows, place
