"""Joint draws of the parameters, and data simulated from them."""

import numpy as np

from hbkit.arrays import Array, blocks
from hbkit.models.multilevel.charts import at_zero
from hbkit.models.multilevel.design import INTERCEPT
from hbkit.models.multilevel.gaussian import Spreads
from hbkit.models.multilevel.solution import Solution
from hbkit.models.multilevel.spreads import CORRELATION, slope_of


@np.errstate(all="ignore")
def sample(solution: Solution, size: int, rng: np.random.Generator) -> dict[str, Array]:
    """Draws of every parameter, and of each varying term's deviations."""
    gaussian, spreads = solution.gaussian, solution.draw(size, rng)
    beta, deviations = gaussian.draw(spreads, rng)
    values = dict(zip(gaussian.design.coefficients, beta.T, strict=True))
    for name, prior in solution.priors.items():
        values[name] = spreads[name] * (spreads["sigma"] if name.startswith("tau[") else 1)
        if prior.fixed is not None:
            values[name] = np.full(size, prior.fixed)
    for g in gaussian.design.groupings:
        if g.name in gaussian.origins and (j := slope_of(g)):
            moved = at_zero(g, spreads, gaussian.origins[g.name])
            values[g.taus[j - 1]] = np.exp(moved[g.taus[j - 1]])
            values[g.rho] = CORRELATION.value(moved[g.rho])
        for t, term in enumerate(g.terms):
            values[f"u[{g.name}{f', {term}' * (term != INTERCEPT)}]"] = deviations[g.name][:, t]
    return values


def replicate(solution: Solution, size: int, rng: np.random.Generator, kind: str) -> Array:
    """Outcomes (draws, rows) for the same groups, for new ones, or from the priors alone."""
    gaussian, design = solution.gaussian, solution.gaussian.design
    if kind == "prior":
        values = {name: prior.draw(size, rng) for name, prior in solution.all_priors.items()}
        beta = np.reshape([values.pop(name) for name in design.coefficients], (-1, size)).T
        sigma = values.setdefault("sigma", np.ones(size))
        spreads: Spreads = {n: v / sigma if n.startswith("tau[") else v for n, v in values.items()}
    else:
        spreads = solution.draw(size, rng)
        beta, deviations = gaussian.draw(spreads, rng)
    sigma = spreads["sigma"][:, None]
    if kind != "posterior":
        deviations, roots = {}, gaussian.roots(spreads)
        for g in design.groupings:
            deviations[g.name] = np.zeros((size, len(g.terms), len(g.keys)))
            for vector in roots[g.name]:
                normal = sigma * rng.standard_normal((size, len(g.keys)))
                for t, value in vector.items():
                    deviations[g.name][:, t] += value[:, None] * normal
    outcomes = rng.standard_normal((size, len(design.y)))
    for part in blocks(size, len(design.y)):
        outcomes[part] *= sigma[part] if design.se is None else design.se
        outcomes[part] += beta[part] @ design.x
        for g in design.groupings:
            outcomes[part] += (deviations[g.name][part][..., g.codes] * g.z).sum(axis=1)
    return outcomes
