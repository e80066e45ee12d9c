"""A few groups that stand for a crowd of similar ones.

With the hyperparameters' posterior held fixed, whatever is asked of a group is smooth in the log
of its size. So groups with the same count and like sizes are interpolated between Chebyshev nodes.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.polynomial import chebyshev
from scipy import sparse

from hbkit.arrays import Array

_ORDER = 12
_NODES = chebyshev.chebpts1(_ORDER)
_LAGRANGE = np.linalg.inv(chebyshev.chebvander(_NODES, _ORDER - 1))
_WIDTH = 1.2  # in log size, of a crowd with no events; this gives nine digits


class Proxies(NamedTuple):
    """`blend @ answers` turns the answers for these `data` into those for the groups."""

    data: Any
    blend: sparse.csr_array

    @classmethod
    def none(cls, data: Any) -> "Proxies":
        return cls(data, sparse.eye_array(len(data), format="csr"))

    @classmethod
    def of(cls, counts: Array, sizes: Array, table: Callable[[Array, Array], Any]) -> "Proxies":
        """For groups whose data are `table(counts, sizes)`."""
        width = _WIDTH / np.sqrt(1 + counts / 2)
        level, within = np.divmod(np.log(np.where(sizes > 0, sizes, 1)) / width, 1)
        crowd, keys = pd.factorize(counts + 1j * np.where(sizes > 0, level, 0.5))
        is_large = (np.bincount(crowd) > _ORDER) & (keys.imag != 0.5)
        keys, is_alone = keys[is_large, None], ~is_large[crowd]
        nodes = (keys.imag + (_NODES + 1) / 2) * _WIDTH / np.sqrt(1 + keys.real / 2)
        data = table(
            np.r_[np.repeat(keys.real, _ORDER), counts[is_alone]],
            np.r_[np.exp(nodes).ravel(), sizes[is_alone]],
        )
        members, alone = np.flatnonzero(~is_alone), np.flatnonzero(is_alone)
        weights = chebyshev.chebvander(2 * within[members] - 1, _ORDER - 1) @ _LAGRANGE
        columns = (is_large.cumsum() - 1)[crowd[members], None] * _ORDER + np.arange(_ORDER)
        places = (
            np.r_[np.repeat(members, _ORDER), alone],
            np.r_[columns.ravel(), nodes.size + np.arange(len(alone))],
        )
        entries = np.r_[weights.ravel(), np.ones(len(alone))]
        return cls(data, sparse.csr_array((entries, places), (len(counts), len(data))))
