"""How independent variables compare: each one's rank, and its chance of being the largest.

Both are integrals over one axis. All the variables share its panels, so the work grows with their
number and not with the number of pairs.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from hbkit.arrays import Array, blocks
from hbkit.engine.laws import Extent

_ORDER = 10
_NODES, _WEIGHTS = legendre.leggauss(_ORDER)
# From the masses at a panel's nodes to the mass below each, by the polynomial through them.
_RUNNING = (
    legendre.legval(
        _NODES, legendre.legint(np.linalg.inv(legendre.legvander(_NODES, _ORDER - 1)), lbnd=-1)
    )
    / _WEIGHTS[:, None]
)
_AROUND = np.arange(-4, 5)
_BAND = 200_000  # variables times nodes. A band shares the panels that any of its variables reaches


def shares_below(laws: Any, counts: Array, weights: Array) -> Array:
    """The share of all variables that each exceeds, counting half of itself.

    `laws` is `Ordered`, with a column for each `counts` identical variables. Its cases are added
    up with `weights`.
    """
    shares = np.zeros(len(counts))
    for cases, panels in _in_blocks(laws):
        bands, crowd = list(panels.bands()), np.zeros(panels.offsets.shape)
        for members, window, mass in bands:
            crowd[:, window] += counts[members] @ mass
        below = _cumulative(crowd / counts.sum())
        for members, window, mass in bands:
            shares[members] += weights[cases] @ (mass @ below[:, window, None])[..., 0]
    return shares


def chances_of_extreme(laws: Any, counts: Array, weights: Array, lowest: bool) -> Array:
    """Each variable's chance of being the largest, or the lowest. Arguments are as above."""
    chances, way = np.zeros(len(counts)), -1 if lowest else 1
    for cases, panels in _in_blocks(laws, way, counts.sum()):
        bands, log_all = [], np.zeros(panels.offsets.shape)
        for members, window, mass in panels.bands():
            beyond = _cumulative(mass[..., ::-way])[..., ::-way]  # keeps the tail's digits
            short = np.clip(1 - beyond, 1e-12, 1)
            log_all[:, window] += counts[members] @ np.log(short)
            log_all[:, slice(window.stop, None) if lowest else slice(window.start)] = -np.inf
            bands.append((members, window, mass / short))
        for members, window, hazard in bands:
            each = (hazard @ np.exp(log_all[:, window, None]))[..., 0]
            chances[members] += weights[cases] @ each
    return chances


def _cumulative(mass: Array) -> Array:
    """The mass below each node, along the last axis."""
    nodes = np.ascontiguousarray(mass).reshape(-1, _ORDER)
    totals = (nodes @ np.ones(_ORDER)).reshape(*mass.shape[:-1], -1)
    below = nodes @ _RUNNING
    below += (totals.cumsum(axis=-1) - totals).reshape(-1, 1)
    return below.reshape(mass.shape)


def _take(laws: Any, index: Any) -> Any:
    return type(laws)(*(parameter[index] for parameter in laws))


def _in_blocks(laws: Any, way: int = 0, crowd: float = 1) -> Iterator[tuple[slice, "_Panels"]]:
    laws = type(laws)(*np.broadcast_arrays(*laws))
    cases, variables = laws[0].shape
    for block in blocks(cases, 60 * variables):
        yield block, _Panels(_take(laws, block), way, crowd)


class _Panels:
    """Gauss nodes for a few cases, as offsets from each case's narrowest variable."""

    def __init__(self, laws: Any, way: int, crowd: float) -> None:
        """With `way` 1 or -1, variables that cannot be the largest or the lowest are left out."""
        middle, sd, below, above = laws.extent()
        self.origin = np.take_along_axis(middle, sd.argmin(axis=1)[:, None], axis=1)
        middle = middle - self.origin
        self.laws, self.low, self.high = laws, middle - below, middle + above
        near, far = (self.low, self.high) if way > 0 else (-self.high, -self.low)
        kept = np.flatnonzero((far >= near.max(axis=1, keepdims=True)).any(axis=0) | (way == 0))
        # Variables of like width and place reach the same panels.
        self.order = kept[np.lexsort([middle[0, kept], np.log(sd[0, kept]) // 2])]
        self.edges = _edges(Extent(*(each[:, kept] for each in (middle, sd, below, above))), crowd)
        widths = np.diff(self.edges)[..., None]
        nodes = self.edges[:, :-1, None] + widths * (_NODES + 1) / 2
        self.offsets = nodes.reshape(len(widths), -1)
        self.cells = (widths * _WEIGHTS).reshape(self.offsets.shape)

    def bands(self) -> Iterator[tuple[Array, slice, Array]]:
        """Some variables, the nodes that they reach, and their probabilities at those."""
        band = int(np.clip(_BAND / self.offsets.shape[1], 12, 100))
        for members in np.split(self.order, range(band, len(self.order), band)):
            low, high = self.low[:, members].min(axis=1), self.high[:, members].max(axis=1)
            first = max((self.edges <= low[:, None]).sum(axis=1).min() - 1, 0)
            last = (self.edges < high[:, None]).sum(axis=1).max()
            window = slice(first * _ORDER, last * _ORDER)
            laws = _take(self.laws, (slice(None), members))
            mass = laws.log_kernel(self.origin, self.offsets[:, window])
            mass -= mass.max(axis=2, keepdims=True)
            np.exp(np.maximum(mass, -200, out=mass), out=mass)
            mass *= self.cells[:, None, window]
            mass *= 1 / mass.sum(axis=2, keepdims=True)
            yield members, window, mass


def _edges(extent: Extent, crowd: float) -> Array:
    """Panels about one sd wide near each variable's middle, which double in width farther out.

    Widths are powers of two and edges their multiples, so variables that overlap share them.
    """
    middle, sd, below, above = extent
    low, high = (middle - below).min(axis=1)[:, None], (middle + above).max(axis=1)[:, None]
    width, reach = np.exp2(np.floor(np.log2(1.9 * sd))), np.maximum(below, above)
    edges = [low, high]
    cores = (middle - 4 * sd).min(axis=1)[:, None], (middle + 4 * sd).max(axis=1)[:, None]
    unit = sd.max(axis=1)[:, None]
    while width.size:
        around = (np.rint(middle / width)[..., None] + _AROUND) * width[..., None]
        edges.append(np.clip(around.reshape(len(low), -1), *cores))
        going = (3.5 * width < np.minimum(reach, cores[1] - cores[0])).any(axis=0)
        middle, width, reach = middle[:, going], 2 * width[:, going], reach[:, going]
    # Beyond every core there are only tails, and far out each is one exponential. That is level
    # until near its end, even for the product of thousands of variables.
    distances = unit * (
        1.8 ** np.arange(1, 2 + np.log(np.max((high - low) / unit)) / np.log(1.8)) - 1
    )
    for end, way, tails in (cores[0], -1, below), (cores[1], 1, above):
        shortest = np.where(tails > 100 * unit, tails, np.inf).min(axis=1)[:, None]
        is_level = (distances > 100 * unit) & (distances < shortest / (25 * crowd))
        edges.append(end + way * np.where(is_level, 0, distances))
    merged = np.sort(np.clip(np.hstack(edges), low, high), axis=1)
    merged[:, 1:] = np.where(np.diff(merged) > 0, merged[:, 1:], high)  # repeats go to the end
    merged.sort(axis=1)
    return merged[:, : (merged < high).sum(axis=1).max() + 1]
