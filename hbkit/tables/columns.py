"""Which column is which. A *layout* is a set of roles that is enough for a fit."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice, permutations, product

from hbkit.tables.headings import CONTROL, RATE, TREATED, TREATMENT, bare, claims, words
from hbkit.tables.numerals import SAMPLE, is_missing
from hbkit.tables.text import Reading, TableError, TextTable, listed, normalise

Roles = dict[str, int]  # the position of each role's column
Arms = dict[str, dict[str, list[int]]]  # for each arm and role, the columns with the best claim

_OF_COUNTS = "log_odds_ratio log_risk_ratio risk_difference"
_LAYOUTS = {  # in order of preference, each with the measures that it can be turned into
    "estimate se, estimate variance": "",
    "events trials control_events control_trials": _OF_COUNTS,
    "events non_events control_events control_non_events": _OF_COUNTS,
    "events exposure control_events control_exposure": "log_rate_ratio",
    "mean sd trials control_mean control_sd control_trials": "smd mean_difference "
    "log_ratio_of_means",
    "estimate lower upper": "",
    "o_minus_e variance": "log_hazard_ratio log_odds_ratio",
    "correlation trials": "fisher_z",
    "mean sd trials": "mean",
    "mean se, mean variance, mean lower upper, outcome": "",
    "events trials, events non_events": "log_odds",
    "events exposure": "log_rate",
}
LAYOUTS = {tuple(x.split()): to.split() for xs, to in _LAYOUTS.items() for x in xs.split(",")}
ROLES = [*dict.fromkeys(role for layout in LAYOUTS for role in layout)]
_PAPERS = "study studyorsubgroup studlab slab paper article publication citation reference"
STUDIES = f"{_PAPERS} trial author firstauthor authoryear"
LABELS = f"label labels rockettype {_PAPERS} name author authors school site hospital centre center"
LABELS += " clinic lab player subject group trial experiment id arm variant treatment"
_READY, ONE_ARM = [*LAYOUTS][:2], [x for x in LAYOUTS if "control" not in x[-1]]
_FEW = 8  # arms, or rival columns, that are worth a reading each
_NO_DATA = re.compile("|year|(note|remark|comment)s?").fullmatch


def filled(table: TextTable, column: int) -> list[str]:
    """The first cells of a column that are not missing."""
    return [cell for cell in table.column(column, SAMPLE) if not is_missing(cell)]


def is_text(cells: list[str]) -> bool:
    return 2 * sum(bool(re.search(r"[^\W\deE]|^\D+$", cell)) for cell in cells) > len(cells)


def has_control(roles: Iterable[str]) -> bool:
    return any(role.startswith("control_") for role in roles)


def _can_be(role: str, tier: int, cells: list[str]) -> bool:
    """RevMan fills the columns that it does not use with zeros, and "r" has two meanings."""
    if (role, tier) in (("correlation", 1), ("events", 3)):
        return any(re.match(r"\W*0?[.,]0*[1-9]", x) for x in cells) == (role == "correlation")
    if role in ("sd", "se", "variance", "trials", "exposure", "upper"):
        return any(cell.strip("0.") for cell in cells) and not is_text(cells[-len(cells) // 2 :])
    return bool(cells)


def by_arm(header: list[str], table: TextTable | None = None, taken: Iterable[int] = ()) -> Arms:
    """The columns that the headings offer. A table's cells can rule one out."""
    tiers: dict[tuple[str, str], dict[int, list[int]]] = defaultdict(dict)
    for i in sorted({*range(len(header))} - {*taken}):
        for (role, arm), tier in claims(header[i]).items():
            if table is None or _can_be(role, tier, filled(table, i)):
                tiers[role, arm].setdefault(tier, []).append(i)
    arms: Arms = defaultdict(dict)
    for (role, arm), found in tiers.items():
        if not (role == "exposure" and min(found) and ("trials", arm) in tiers):  # a mere "time"
            arms[arm][role] = found[min(found)]
    return arms


def choose(table: TextTable, named: Roles, measure: str | None, alerts: list[str]) -> Roles:
    """The columns to fit. Where the headings leave it open, the error lists the readings."""
    header, layouts = table.header, [layout for layout in LAYOUTS if {*named} <= {*layout}]
    if whole := [x for x in layouts if len(x) == len({*named.values()})]:
        return {role: named[role] for role in whole[0]}
    if not layouts or has_control(named):
        problem = "must all be named" if layouts else "do not go together"
        raise TableError(f"{_flags(layouts[0] if layouts else named)} {problem}")
    arms = by_arm(header, table, named.values())
    found = fill(layouts, arms, named) or fill(layouts, by_arm(header), named)
    if not (found := [roles for roles in found if measure in LAYOUTS[(*roles,)]] or found):
        raise _unusable(table, arms, named)
    if (*found[0],) in _READY:
        if counts := next((x for x in found if "events" in x and not has_control(x)), None):
            alerts.append(f"The table has counts too. To fit those instead, give {_flags(counts)}.")
        found = [roles for roles in found if roles.keys() == found[0].keys()]
    elif any(map(has_control, found)):  # one arm alone is no reading of two
        found = [x for x in found if has_control(x) or "estimate" in x or "o_minus_e" in x]
    kinds = [(next(iter(roles.values())), "exposure" in roles) for roles in found]
    # Of the layouts that fit one column in one way, the first is preferred.
    found = [x for x, kind in zip(found, kinds, strict=True) if {*x} == {*found[kinds.index(kind)]}]
    if found[1:]:
        readings = [_reading(header, roles) for roles in found]
        advice = "; rename any two that share a heading" if readings[0] == readings[1] else ""
        raise TableError(f"the columns can be read in several ways{advice}", readings)
    if not (has_control(found[0]) or next(iter(found[0])) in named):
        _check_one_arm(table, found[0])
    return found[0]


def _flags(roles: Iterable[str]) -> str:
    return " and ".join(f"--{role}".replace("_", "-") for role in roles)


def fill(layouts: Iterable[tuple[str, ...]], arms: Arms, named: Roles) -> list[Roles]:
    """Each way in which the table has the columns of a layout."""
    found = []
    for layout in layouts:
        own = [role for role in layout if not has_control([role])]
        complete = [arm for arm, its in arms.items() if {*own} <= {*its, *named}]
        if has_control(layout) and complete[2:] and all(map(str.isdigit, complete)):
            raise TableError("the table has more than two arms. Give each a row of its own")
        choices: list[tuple[str, ...]] = [("",)] if "" in complete else []
        if has_control(layout):
            choices = [] if named else _pairs(complete[:_FEW])
        for chosen in choices:
            places = [[named[x]] if x in named else arms[arm][x] for arm in chosen for x in own]
            found += [dict(zip(layout, at, strict=True)) for at in islice(product(*places), _FEW)]
    return [roles for roles in found if len({*roles.values()}) == len(roles)]


def _pairs(arms: list[str]) -> list[tuple[str, ...]]:
    """Each two arms with the control last, in both orders if their names leave it open."""

    def is_control(arm: str, other: str) -> int:
        own = " ".join(set(arm.split()) - set(other.split()))
        return bool(CONTROL.search(own) or own in ("0", "2")) - bool(TREATED.search(own))

    return [(a, b) for a, b in permutations(arms, 2) if is_control(b, a) >= is_control(a, b)]


def _reading(header: list[str], roles: Roles, meaning: str = "") -> Reading:
    names = {role: header[i] for role, i in roles.items()}
    first, second = [*names.values()][:: len(names) // 2][:2]
    link = "against" if has_control(roles) else f"as {next(iter(roles))}, with"
    return meaning or f"to fit {first!r} {link} {second!r}", names


def _check_one_arm(table: TextTable, roles: Roles) -> None:
    """Refuse if another arm has such a column too, or if two columns are a control's."""
    unused = [(x, filled(table, i)) for i, x in enumerate(table.header) if i not in roles.values()]
    numeric = [heading for heading, cells in unused if {*cells} - {"0"} and not is_text(cells)]
    controls = [x for x in numeric if re.search(f"{CONTROL.pattern}|2$", " ".join(words(x)))]
    is_arm = re.compile(f"{CONTROL.pattern}|{TREATED.pattern}|^[02b]$").search
    wanted = [*roles] if "events" in roles else [*roles][:1]
    stray = [x for x in numeric for role, arm in claims(x) if role in wanted and is_arm(arm)]
    if stray or (controls[1:] and {"events", "mean"} & {*roles}):
        raise TableError(
            f"{(stray or controls)[0]!r} seems to be a second arm. To compare arms, give each "
            "one's counts, or its mean, sd and n, which the --control- flags can name",
            [_reading(table.header, roles, "to fit the first arm alone, and compare nothing")],
        )


def _unusable(table: TextTable, arms: Arms, named: Roles) -> TableError:
    """Say what is lacking. Readings of unknown headings are offered, and never taken unasked."""
    header, known = table.header, {role: at[-1] for role, at in arms[""].items()} | named
    unknown = [i for i, x in enumerate(header) if rank(x) is None and not _NO_DATA(bare(x))]
    samples = {i: filled(table, i) for i in unknown[:60] if i not in known.values()}
    spare = [i for i, cells in samples.items() if len({*cells}) > 1 and not is_text(cells)]
    counts = [i for i in spare if all(map(str.isdecimal, samples[i]))]
    guessed: dict[tuple[str, str], Arms] = defaultdict(dict)  # by the heading without its arm
    for i, arm, role in product(spare, arms, ("events", "trials", "exposure", "estimate")):
        is_few = len(spare) == 1 or (spare == counts and len(spare) < 4 and not claims(header[i]))
        is_likely = (i in counts and role == "events") if arm else is_few
        if is_likely and role not in arms[arm] and arm in (key := normalise(header[i])):
            guessed[role, key.replace(arm, "", 1)][arm] = arms[arm] | {role: [i]}
    found = [roles for each in guessed.values() for roles in fill(LAYOUTS, each, named)]
    found += [x for its in arms.values() for x in fill(_READY, {"": its}, {})]  # es.z and vi.z
    lacking = [[role for role in x if role not in known] for x in ONE_ARM if {*x} & {*known}]
    flags = " or ".join({_flags(x): 0 for x in lacking if len(x) == min(map(len, lacking))})
    problem = f"found no columns to fit among {listed(header, 20)}"
    if "estimate" not in known and (rates := listed(x for x in header if RATE.search(x))):
        problem += f". The model needs counts, and no rate such as {rates}"
    problem += f". It lacks a column for {flags}" if flags else ". Flags can name them (see --help)"
    return TableError(problem, [_reading(header, roles) for roles in found])


def rank(heading: str, names: str = LABELS) -> int | None:
    key = re.sub("(?<=...)(id|name|no|number)$", "", bare(heading))
    return names.split().index(key) if key in names.split() else None


def study_column(table: TextTable) -> int | None:
    """The column that says which study a row comes from, if one does."""
    ranks = {i: r for i, x in enumerate(table.header) if (r := rank(x, STUDIES)) is not None}
    return min(ranks, key=ranks.__getitem__, default=None)


def label_column(table: TextTable, taken: Iterable[int]) -> int | None:
    """The column that names the groups: by its heading, or else one of mostly distinct text."""
    ranked = []
    for i in {*range(len(table.header))} - {*taken}:
        key, order, cells = bare(table.header[i]), rank(table.header[i]), filled(table, i)
        is_name = is_text(cells) and 2 * len({*cells}) >= len(cells) and not _NO_DATA(key or "?")
        is_category = len({*cells}) < len(cells) and key in ("group", *TREATMENT)
        is_period = (i, key) == (0, "year") and len({*cells}) == len(cells)
        if cells and (order is not None or is_name or is_period):
            ranked.append((is_category, 100 if order is None else order, -len({*cells}), i))
    return min(ranked)[-1] if ranked else None


def year_of(table: TextTable, column: int) -> int | None:
    """The column of years, if `column` has authors and a few of them appear twice."""
    years = [i for i, heading in enumerate(table.header) if bare(heading) in ("year", "studyyear")]
    authors = filled(table, column) if bare(table.header[column]).startswith("author") else []
    return years[0] if years and len(authors) / 2 < len({*authors}) < len(authors) else None


def cited(table: TextTable, column: int) -> list[str]:
    """A column's cells, with any years that tell them apart."""
    names, years = table.column(column), year_of(table, column)
    return names if years is None else [*map("{} {}".format, names, table.column(years))]
