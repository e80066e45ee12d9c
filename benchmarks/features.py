"""Every public function, on a small and a large input, as a multiple of the fit that it follows.

Run: python -m benchmarks.features
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import product
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import hbkit as hb
from benchmarks.scale import simulate
from benchmarks.timing import cpu


def drawn(plot: Callable[[Any], Any]) -> Callable[[Any], None]:
    def draw(post: Any) -> None:
        plot(post).figure.canvas.draw()
        plt.close("all")

    return draw


def predict(post: Any) -> object:
    size = post.data.columns[1]
    return post.predict(0, **{size: 1 if size == "se" else 50}).interval(0.9)


FEATURES: dict[str, Callable[[Any], object]] = {
    "print": repr,
    "moments": lambda post: post.moments(),
    "summary": lambda post: post.summary(),
    "summary, shortest": lambda post: post.summary(kind="shortest"),
    "group.pdf, 400 points": lambda post: post.group(0).pdf(np.linspace(0, 0.5, 400)),
    "group.cdf, 400 points": lambda post: post.group(0).cdf(np.linspace(0, 0.5, 400)),
    "sample(1000)": lambda post: post.sample(1000, rng=1),
    "predict": predict,
    "pooling": lambda post: post.pooling(),
    "conditional_means, 50": lambda post: post.conditional_means(
        **{post.model.spread.name: np.geomspace(0.1, 100, 50)}
    ),
    "prob_greater": lambda post: post.prob_greater(0, 1),
    "prob_best": lambda post: post.prob_best(),
    "prior_sensitivity": lambda post: post.prior_sensitivity(),
    "ranks": lambda post: post.ranks(),
    "leave_one_out": lambda post: post.leave_one_out(),
    "predictive_check": lambda post: hb.predictive_check(post, np.max, rng=1),
    "plot.forest": drawn(hb.plot.forest),
    "plot.tau_dial": drawn(hb.plot.tau_dial),
    "plot.joint": drawn(hb.plot.joint),
}


def null_fields() -> Iterator[tuple[str, Callable[[], Any]]]:
    rng = np.random.default_rng(0)
    for name, studies, share, mu in (
        ("100 nearly null", 100, 0.02, None),
        ("300 nearly null", 300, 0.02, None),
        ("100, half real", 100, 0.5, None),
        ("25 null, Cauchy mu", 25, 0, stats.cauchy()),
    ):
        se = rng.uniform(0.1, 0.3, studies)
        effects = (rng.random(studies) < share) * rng.normal(0.5, 0.2, studies)
        yield (
            name,
            partial(hb.NullMixtureHierarchy(mu=mu).fit, estimates=rng.normal(effects, se), se=se),
        )


def equal_groups() -> Iterator[tuple[str, Callable[[], Any]]]:
    """With no spread, the posterior is broadest and every group leans on the others."""
    rng = np.random.default_rng(0)
    size = rng.integers(20, 400, 2000)
    events = rng.binomial(size, 0.1)
    yield "2,000 counts", partial(hb.BetaBinomialHierarchy().fit, events=events, trials=size)
    yield "2,000 rates", partial(hb.PoissonGammaHierarchy().fit, events=events, exposure=size)


def rare_events() -> Iterator[tuple[str, Callable[[], Any]]]:
    """With almost no events, the posterior has long tails on both axes."""
    rng, vague = np.random.default_rng(3), stats.gamma(0.01, scale=100)
    counts, rates = hb.BetaBinomialHierarchy, hb.PoissonGammaHierarchy
    for groups in 30, 1000:
        size = rng.integers(50, 3000, groups)
        events = rng.binomial(size, 1.5e-3 / groups)
        yield f"{groups:,} counts", partial(counts().fit, events=events, trials=size)
        yield f"{groups:,} rates", partial(rates().fit, events=events, exposure=size)
    yield "no events, vague mu", partial(rates(mu=vague).fit, events=0 * size, exposure=size)
    yield "no events, vague s", partial(rates(s=vague).fit, events=0 * size, exposure=size)


def timed(fit: Callable[[], Any], names: Iterable[str]) -> dict[str, str]:
    times = {"fit": cpu(fit, 5)} | {name: cpu(partial(FEATURES[name], fit())) for name in names}
    return {name: f"{1e3 * t:.0f} ms ({t / times['fit']:.0f}x)" for name, t in times.items()}


def main() -> None:
    plt.switch_backend("Agg")
    table = {}
    for kind, groups in product(("studies", "counts", "rates"), (12, 2000)):
        model, data = simulate(kind, groups)
        table[f"{groups:,} {kind}"] = timed(partial(model().fit, **data), FEATURES)
    print(pd.DataFrame(table).to_string())
    common = "print", "summary", "summary, shortest", "sample(1000)", "predict", "prior_sensitivity"
    for title, fits, names in (
        ("The null mixture", null_fields(), common),
        ("No spread", equal_groups(), common),
        ("Rare events", rare_events(), (*common, "group.cdf, 400 points", "prob_best", "ranks")),
    ):
        print(f"\n{title}")
        print(pd.DataFrame({name: timed(fit, names) for name, fit in fits}).to_string())


if __name__ == "__main__":
    main()
