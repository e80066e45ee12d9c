"""A fit's tables, rounded for reading or in full for a spreadsheet."""

import textwrap
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import hbkit as hb
from hbkit.cli.analysis import Analysis
from hbkit.cli.report.rounding import aligned, rounded, rounded_by_row
from hbkit.tables.text import as_text

MAX_LISTED = 1000
EXTREMES = 10
MAX_ARMS = 12  # up to this many groups, each one's chance of being the best is given
DRAWS = 100_000
PHONE_CHARACTERS = 49
QUANTILES = ["lower", "median", "upper"]


class Listing(NamedTuple):
    heading: str
    caption: str
    cells: pd.DataFrame

    @property
    def columns_on_a_phone(self) -> int:
        """How many numbers fit side by side. The rest of a row wraps."""
        longest = max(map(len, [*self.cells.columns, *self.cells.to_numpy().flat]))
        return min(len(self.cells.columns), max(PHONE_CHARACTERS // (longest + 1), 1))


class Findings:
    """What both the terminal and the page say about a fit with a group for each row."""

    def __init__(self, analysis: Analysis, level: float, alerts: list[str]) -> None:
        self.analysis, self.post, self.level, self.alerts = analysis, analysis.post, level, alerts
        self.interval = f"central {100 * level:.6g}% interval"
        self.measure = hb.effects.MEASURES.get(analysis.measure or "")
        is_transformed = self.measure and self.measure.natural != self.measure.title
        self.natural = self.measure if is_transformed else None

    @property
    def model(self) -> str:
        return str(self.post.model.equations)

    @property
    def glossary(self) -> str:
        return " ".join(self.post.model.glossary.split())

    @property
    def priors(self) -> dict[str, str]:
        """Each prior, and where it came from."""
        origins = dict.fromkeys(self.analysis.given, "")
        origins |= dict.fromkeys(
            self.analysis.published, f", the default ({hb.effects.TAU_SOURCE})"
        )
        return {
            name: hb.describe_prior(prior) + origins.get(name, ", the default")
            for name, prior in self.post.priors.items()
        }

    @cached_property
    def prior_note(self) -> str | None:
        """A line on the default priors, if another choice would move an interval."""
        return self.post.prior_note(also=self.analysis.published)

    @cached_property
    def population(self) -> list[Listing]:
        return [*self._population()]

    @cached_property
    def groups(self) -> list[Listing]:
        return [*self._groups(), *self._best()]

    def _population(self) -> Iterator[Listing]:
        table = self.post.hyperparameters(level=self.level)
        yield self._parameters(table)
        if self.natural:
            shown = table.loc[["mu", "new group"], QUANTILES].apply(self.natural.to_natural)
            caption = f"The same for the {self.natural.natural} itself"
            yield Listing("", caption, rounded_by_row(shown.rename({"mu": "pooled"})))

    def _parameters(self, table: pd.DataFrame) -> Listing:
        scale = f" ({self.measure.title})" if self.measure else ""
        caption = f"The population's posterior{scale}; lower and upper bound the {self.interval}"
        for name, row in table.iterrows():
            if lacking := [moment for moment in ("mean", "sd") if not np.isfinite(row[moment])]:
                caption += f".\n{name} has no finite {' or '.join(lacking)}, so quote its median"
        return Listing("Population", caption, rounded_by_row(table))

    def _groups(self) -> Iterator[Listing]:
        post = self.post
        caption = f"Each group's {self.measure.natural if self.measure else post.model.quantity}"
        chosen = None
        if len(post.labels) > MAX_LISTED:
            caption, ends = _extremes(caption, post.moments()["mean"])
            chosen = post.labels[ends]
        table = post.summary(level=self.level, groups=chosen)
        if self.natural:
            table = table[["estimate", *QUANTILES]].apply(self.natural.to_natural)
        yield Listing("Groups", caption, rounded(table))

    def _best(self) -> Iterator[Listing]:
        if 1 < len(self.post.labels) <= MAX_ARMS and not self.measure:
            yield _chances(self.post.prob_best(), self.post.prob_best(lowest=True))

    def _every_row(self) -> pd.DataFrame:
        table = self.post.summary(level=self.level)
        if self.natural:
            prefix = self.natural.natural.replace(" ", "_") + "_"
            table = table.join(table[QUANTILES].apply(self.natural.to_natural).add_prefix(prefix))
        return table

    def setup(self) -> str:
        """How the file was read, and the model and its priors."""
        priors = (f"prior on {name}: {text}" for name, text in self.priors.items())
        model = "\n  ".join([self.model, *priors])
        return "\n  ".join(self.analysis.notes) + f"\n\n{model}\n{textwrap.fill(self.glossary, 88)}"

    def results(self) -> str:
        """The population's tables and the groups'."""
        tables = [*self.population, *self.groups]
        return "\n\n".join(f"{table.caption}:\n{aligned(table.cells)}" for table in tables)

    def csv(self) -> str:
        """Every row, with labels that no spreadsheet will run."""
        table = self._every_row().rename(index=lambda label: as_text(str(label)))
        return str(table.to_csv(float_format="%.12g", lineterminator="\n"))


class MultilevelFindings(Findings):
    """The same for a fit of `hbkit.Multilevel`."""

    @property
    def model(self) -> str:
        errors = "residual sd sigma" if "sigma" in self.post.priors else "known standard errors"
        return f"Multilevel model: {self.post.model.formula}, with {errors}"

    @property
    def glossary(self) -> str:
        return (
            "Here Intercept is the mean where every predictor is 0 or at its first level, x[T.b] "
            "is level b of x against the first, and tau[g] is the sd between the groups of g."
            if self.post.coefficients != ["Intercept"]
            else "Here Intercept is the population's mean, and tau[g] the sd between groups of g."
        )

    @property
    def priors(self) -> dict[str, str]:
        priors = super().priors
        flat = self.post.defaults.intersection(self.post.coefficients)
        if len(flat) < 2:
            return priors
        name = (
            "each coefficient"
            if len(flat) == len(self.post.coefficients)
            else "the other coefficients"
        )
        return {name: priors[min(flat)]} | {k: v for k, v in priors.items() if k not in flat}

    @cached_property
    def _summary(self) -> pd.DataFrame:
        return self.post.summary(level=self.level)

    @cached_property
    def coefficients(self) -> list[str]:
        """The coefficients, but for each study's own level."""
        terms = pd.Series({name: name.partition("[")[0] for name in self.post.coefficients})
        is_study = terms.isin(self.analysis.nuisance)
        return list(terms.index[~is_study])

    def _population(self) -> Iterator[Listing]:
        hidden = [name for name in self.post.coefficients if name not in self.coefficients]
        table = self._summary.drop(hidden)
        if by := self.analysis.grouped_by:
            new = self.post.predictions(pd.DataFrame({by: [None]}), kind="group", level=self.level)
            table = pd.concat([table, new[table.columns].set_axis(["new group"])])
        parameters = self._parameters(table)
        more = f".\n--csv adds each study's own level ({len(hidden)} rows)" * bool(hidden)
        yield parameters._replace(caption=parameters.caption + more)
        if self.natural:
            shown, caption = self._summary.loc[self.coefficients, QUANTILES], self.natural.natural
            is_level = np.array([name == "Intercept" for name in shown.index])
            levels = shown[is_level].apply(self.natural.to_natural)
            caption = f"The same for the {caption} itself"
            if self.natural.title.startswith("log") and not is_level.all():
                levels = pd.concat([levels, np.exp(shown[~is_level])])
                ratios = "odds ratios" if self.analysis.measure == "log_odds" else "factors"
                caption += f", with the other coefficients as {ratios}" * bool(is_level.any())
            if len(levels):
                yield Listing("", caption, rounded_by_row(levels))

    def _deviations(self) -> Iterator[tuple[str, str, pd.DataFrame]]:
        for by in self.post.groupings:
            for term in self.post.terms(by):
                ask = self.post.groups if self.analysis.grouped_by else self.post.deviations
                yield by, term, ask(by, term, level=self.level)

    def _groups(self) -> Iterator[Listing]:
        for by, term, table in self._deviations():
            if by not in ("row", "row_") or (
                len(self.post.groupings) == 1 and not self.analysis.nuisance
            ):
                what = "mean" if self.analysis.grouped_by else f"deviation in {term}"
                caption = f"Each {by}'s {what}"
                if len(table) > (MAX_LISTED if self.analysis.grouped_by else 4 * EXTREMES):
                    caption, ends = _extremes(caption, table["mean"])
                    table = table.iloc[ends]
                yield Listing(
                    f"Groups of {by}" * (term == self.post.terms(by)[0]), caption, rounded(table)
                )

    def _best(self) -> Iterator[Listing]:
        by = self.analysis.grouped_by
        if by and 1 < len(labels := self.post.groupings[by]) <= MAX_ARMS:
            draws = self.post.sample(DRAWS, rng=0)[f"u[{by}]"]
            highest, lowest = (
                pd.Series(np.bincount(winners, minlength=len(labels)) / DRAWS, labels)
                for winners in (draws.argmax(axis=1), draws.argmin(axis=1))
            )
            yield _chances(highest, lowest, f", from {DRAWS:,} draws")

    def _every_row(self) -> pd.DataFrame:
        if self.analysis.grouped_by:
            return next(self._deviations())[2].rename_axis("group")
        parts = [
            table.rename(index=lambda label, by=by, term=term: f"deviation {by} | {label} | {term}")
            for by, term, table in self._deviations()
        ]
        return pd.concat([self._summary, *parts])[self._summary.columns].rename_axis("quantity")


def findings_of(analysis: Analysis, level: float, alerts: list[str]) -> Findings:
    kind = MultilevelFindings if hasattr(analysis.post, "groupings") else Findings
    return kind(analysis, level, alerts)


def _extremes(caption: str, means: pd.Series) -> tuple[str, Any]:
    values = pd.Series(means.to_numpy())
    ends = np.r_[values.nsmallest(EXTREMES).index, values.nlargest(EXTREMES, "last").index[::-1]]
    caption += f", for the {EXTREMES} lowest and highest (--csv lists all {len(means):,})"
    return caption, ends


def _chances(highest: pd.Series, lowest: pd.Series, method: str = "") -> Listing:
    table = pd.DataFrame({"highest": highest, "lowest": lowest}).map("{:.2f}".format)
    caption = (
        f"Each group's chance of being the best, whether that is the highest or the lowest{method}"
    )
    return Listing("Which is best", caption, table.replace({"0.00": "<0.01", "1.00": ">0.99"}))
