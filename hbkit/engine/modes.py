"""Finding the peaks of a density over a few named axes, by zooming in with small grids."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter

from hbkit.arrays import Array
from hbkit.engine.domain import Domain
from hbkit.engine.lines import GridError

LogDensity = Callable[[Sequence[Array]], Array]  # takes coordinates that broadcast together
Change = tuple[Callable[[Array], Array], Callable[[Array], Array]]  # of variable, and its inverse

_SURVEY = {1: 60, 2: 20, 3: 10, 4: 8}  # nodes along each axis
_ZOOM = {1: 12, 2: 6, 3: 3, 4: 3}  # nodes on each side of the centre
_MAX_CLIMBS = 4
_NEGLIGIBLE = 25.0  # in log mass


class Dimension(NamedTuple):
    """One axis of a lattice. Its coordinate is that of `domain`."""

    name: str
    domain: Domain
    low: float  # the coordinates between which to look for peaks
    high: float
    moment: int = 0  # the highest power of exp(coordinate) whose mean must be accurate
    smooth: Change = (np.asarray, np.asarray)  # to one in which answers are nearly polynomials


class Mode(NamedTuple):
    """A peak, with the width of the density's shadow on each axis."""

    centre: Array
    scale: Array
    log_mass: float


def across(values: Array, axis: int) -> tuple[int, ...]:
    """All the axes of an array but one."""
    return (*range(axis), *range(axis + 1, values.ndim))


def evaluate(log_density: LogDensity, nodes: Sequence[Array]) -> Array:
    """The log density on the product of these nodes; -inf where floating point gives out."""
    values = np.broadcast_to(log_density(np.ix_(*nodes)), [len(w) for w in nodes])
    return np.where(values < np.inf, values, -np.inf)


def find_modes(log_density: LogDensity, dimensions: Sequence[Dimension]) -> list[Mode]:
    """The peaks that hold mass, the heaviest first."""
    nodes = [np.linspace(d.low, d.high, _SURVEY[len(dimensions)]) for d in dimensions]
    values = evaluate(log_density, nodes)
    tops = np.argwhere((values == maximum_filter(values, 3, mode="nearest")) & (values > -np.inf))
    if not len(tops):
        raise GridError("The data have no probability under these priors. Check their units.")
    modes: list[Mode] = []
    for top in tops[np.argsort(-values[tuple(tops.T)])][:_MAX_CLIMBS]:
        near = [slice(max(i - 2, 0), i + 3) if len(tops) > 1 else slice(None) for i in top]
        around = [w[part] for w, part in zip(nodes, near, strict=True)]
        mode = _climb(log_density, around, values[tuple(near)])
        if all((np.abs(mode.centre - m.centre) > 2 * m.scale).any() for m in modes):
            modes.append(mode)
    modes.sort(key=lambda mode: -mode.log_mass)
    return [mode for mode in modes if mode.log_mass > modes[0].log_mass - _NEGLIGIBLE]


def _climb(log_density: LogDensity, nodes: list[Array], values: Array) -> Mode:
    """Move and shrink a grid until it resolves its highest point."""
    side = np.arange(-_ZOOM[len(nodes)], _ZOOM[len(nodes)] + 1)
    for _ in range(40):
        top = values.max()
        masses = np.exp(np.maximum(values - top, -700))
        step = np.array([w[1] - w[0] for w in nodes])
        centre, scale = np.transpose(
            [_vertex(w, _shadow(values, masses, top, k)) for k, w in enumerate(nodes)]
        )
        if (inside := np.isfinite(scale)).all() and (step < 2.5 * scale).all():
            break
        step = np.where(inside, np.maximum(1.3 * scale, step / side[-1] / 1.5), 1.5 * step)
        nodes = list(centre[:, None] + np.minimum(step, 3)[:, None] * side)
        values = evaluate(log_density, nodes)
    scale = np.minimum(scale, 2)
    return Mode(centre, scale, top + np.log(scale).sum())


def _shadow(values: Array, masses: Array, top: float, axis: int) -> Array:
    """The log of the marginal along one axis; where that underflows, of the highest point."""
    others = across(values, axis)
    highest = values.max(others) - top
    return np.where(highest > -600, np.log(masses.sum(others)), np.maximum(highest, -1e300))


def _vertex(w: Array, values: Array) -> tuple[float, float]:
    """The centre and sd of the bell through the three highest values; infinite at an edge."""
    i = int(values.argmax())
    if i in (0, len(w) - 1):
        return w[i], np.inf
    left, middle, right = values[i - 1 : i + 2].tolist()
    bend, step = max(2 * middle - left - right, 1e-6), w[1] - w[0]
    return w[i] + step * (right - left) / (2 * bend), step / bend**0.5
