"""What a heading says: the quantity below it, the arm that it belongs to, and its scale."""

import re
from functools import lru_cache

from hbkit.tables.text import normalise

MEASURES = {  # estimates whose name, perhaps after "log" or "adjusted", gives their measure
    "log_odds_ratio": "or|oddsratio",
    "log_risk_ratio": "rr|riskratio|relativerisk",
    "log_hazard_ratio": "hr|haz(ard)?ratio",
    "log_rate_ratio": "irr|(incidence)?rateratio",
    "smd": "smd|hedgesg|cohensd|(std|standardi[sz]ed)meandifference",
    "mean_difference": "md|meandifference",
    "risk_difference": "riskdifference",
    "fisher_z": "fishers?z",
}
NAMES = {  # each role's normalised names; those before a bar win over those after it
    "estimate": "estimate estimates est yi effect effects effectsize effectestimate pointestimate "
    "es te treatmenteffect coef coefficient givmean effekt effet efecto | y beta b d g diff "
    "difference log ln",
    "se": "se sei stderr stderror standarderror standarderrors sterr sem givse | sigma",
    "variance": "vi samplingvariance | variance var v",
    "o_minus_e": "ome oe ominuse observedminusexpected",
    "correlation": "correlation correlations cor corr ri pearsonr pearsonsr | r rho",
    "non_events": "nonevents noevents noevent nonevent neg | failures failure misses negatives",
    "events": "events event xi | successes success | failures failure failed cases deaths death "
    "hits conversions clicks positives pos defects responders observed | x y k r count",
    "exposure": "exposure personyears persontime patientyears persondays patientdays personmonths "
    "pyears pyrs py timeatrisk expected | time ti hours",
    "sd": "sd sdi stdev stddev standarddeviation std | s",
    "mean": "mean average | m mi y",
    "trials": "trials ni launches attempts atbats | n total samplesize | size patients subjects "
    "participants tests tested visitors impressions population ab randomised randomized users",
}
_ROLES: dict[str, dict[str, int]] = {}  # for each name, its tier in each role
for _role, _tiers in NAMES.items():
    for _name in re.finditer(r"\w+", _tiers):
        _ROLES.setdefault(_name[0], {})[_role] = _tiers.count("|", 0, _name.start())
_COUNTED = "|".join(re.findall(r"\w{3,}", NAMES["events"] + " " + NAMES["trials"]))
_ERRORS = "se|stderr|standarderror|var|variance"
_EFFECTS = "log.*|ln.*|est|estimate|effect|effectsize|es|te|beta|coef|diff|smd|md|d|g"
_SPELLINGS = {"ai": "events 1", "bi": "nonevents 1", "ci": "events 2", "di": "nonevents 2"} | {
    r"t([12])i": r"exposure \1",
    r"(x|r|n|m|sd|events?|mean)([tce])i?|(\w)(pos|neg|events|mean)": r"\1\4 \2\3",
    r"(\w)total": r"trials \1",
    rf"(?:numberof|noof|num|total|n)({_COUNTED})": r"\1",
    rf"({_ERRORS})(?:of|ofthe)?(?:{_EFFECTS})|(?:{_EFFECTS})({_ERRORS})": r"\1\2",
}
_FILLER = {"i", "n", "total", "number", "of", "in", "arm", "group"}
_OF_A_DOSE = {"events", "cases", "deaths", "n", "total", "sd", "dose"}  # "n low" is no limit
_CHECKS = {  # roles of no arm, by their words
    "lower": r"\b(low|lower|lo|lb|ll|lcl|lci|(ci|conf)(low|lower|l|lb| l| start))\b|^2 5$",
    "upper": r"\b(high|upper|hi|ub|ul|ucl|uci|(ci|conf)(high|upper|u|ub| u| end))\b|^97 5$",
    "statistic": r"^(statistic|[zt]( ?(val|value|stat))?)$",
    "p_value": r"^pr?( ?(val|value|z|t))?$",
}
_CONTROLS = "c|p|con|cont|contr|controls?|ctr?l|placebo|plac|pbo|comparator|comparison|ref|sham"
CONTROL = re.compile(rf"\b({_CONTROLS}|reference|usual|un(exposed|treated|vaccinated))\b", re.I)
TREATED = re.compile(r"\b(t|e|exp|experimental|trt|treat(ed|ment)?|intervention|active)\b")
TREATMENT = ("treatment", "treat", "trt", "intervention", "arm", "drug", "condition", "variant")
RATE = re.compile(r"%|‰|percent|\bper\b|\b(?:rate|pct|proportion|share)\b", re.I)
_NO_UNIT = re.compile("^(sem?|var|vi)$|robust|cluster|boot|adjusted|estimate|effect|mean|log|ln")
_BRACKET = re.compile(r"[(\[](.*)[)\]]")


def bare(heading: str) -> str:
    """A heading, normalised and without its unit in brackets."""
    return normalise(_BRACKET.sub("", heading[:200]))


def unit(heading: str) -> str:
    return normalise("".join(_BRACKET.findall(heading[:200])).replace("%", "percent"))


def words(heading: str) -> list[str]:
    """``"nEvents_arm1"`` is ``["n", "events", "arm", "1"]``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _BRACKET.sub("", heading[:200]))
    return re.findall(r"\d+|[^\W\d_]+", spaced.casefold())


def measure_of(heading: str) -> tuple[str | None, bool]:
    """The measure that a heading names, and whether it is a ratio still without its logarithm."""
    for name in (bare(heading), unit(heading)):
        for measure, names in MEASURES.items():
            if re.fullmatch(f"(adjusted|adj|crude|a(?=.r$))?(log|ln)?({names})", name):
                return measure, "ratio" in measure and not re.search("log|ln", heading, re.I)
    return ("log_ratio", True) if re.match(r"exp ?\(", heading, re.I) else (None, False)


@lru_cache(maxsize=4096)
def claims(heading: str) -> dict[tuple[str, str], int]:
    """Each role and arm that a heading could stand for, with its tier. No arm is ``""``."""
    telling = rf"(?=..)({CONTROL.pattern}|{TREATED.pattern}|(ci)?(lower|upper).{{,5}})"
    if re.fullmatch(telling, unit(heading)):  # "n (control)" and "CI (lower)" have no unit
        heading = re.sub(r"[][()]", " ", heading)
    name, parts = bare(heading := re.sub(r"(?i)^no\.", "n ", heading)), words(heading)
    for pattern, plain in _SPELLINGS.items():
        parts = found.expand(plain).split() if (found := re.fullmatch(pattern, name)) else parts
    for role, pattern in _CHECKS.items():
        if re.search(pattern, " ".join(parts)) and not _OF_A_DOSE.intersection(parts):
            return {(role, ""): 0}
    if (measure := measure_of(heading))[0] and {*_ROLES.get(name, ())} <= {"estimate"}:
        return {("estimate", ""): 2 if measure[1] else 0}
    spans = [(i, i + n) for n in (4, 3, 2, 1) for i in range(min(len(parts), 8) - n + 1)]
    # The longest name among the words gives the role, and the other words are the arm.
    for i, j in sorted(spans, key=lambda s: (s[0] - s[1], parts[s[0]] in _FILLER)):
        arm = " ".join(word for word in parts[:i] + parts[j:] if word not in _FILLER)
        if (roles := _ROLES.get(word := "".join(parts[i:j]))) and (arm or word[1:] or word == name):
            allowed = ("estimate", "se", "mean") if RATE.search(heading) else NAMES
            return {(role, arm): tier for role, tier in roles.items() if role in allowed}
    return {}


def is_error_of(estimate: str, spread: str) -> bool:
    """Whether the headings let a standard error or a variance be its estimate's, in its unit."""
    own, other = (re.sub("(2|squared)$", "", unit(heading)) for heading in (estimate, spread))
    differ = own and other not in ("", own, bare(estimate)) and not _NO_UNIT.search(other)
    is_vague = re.fullmatch("(mean|average)(sigma|variance|var|v)", bare(estimate) + bare(spread))
    return not (differ or is_vague or ("%" in spread and not RATE.search(estimate)))
