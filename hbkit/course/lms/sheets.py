"""Fills in a grade sheet exported from Canvas, Moodle, Blackboard or Brightspace."""

import html
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from hbkit.course import CourseError
from hbkit.course.console import count, points
from hbkit.course.lms import worksheet
from hbkit.course.lms.people import Directory, Person
from hbkit.course.lms.rosters import (
    COLUMNS,
    ID_COLUMNS,
    is_canvas,
    is_student,
    position,
    read_table,
)
from hbkit.course.lms.worksheet import NUMBER
from hbkit.course.pages.questions import all_titles
from hbkit.course.standing import Roll, Standing
from hbkit.course.store import files
from hbkit.tables.text import TextTable, as_text, normalise

EXCUSED = ("ex", "excused", "exempt")
GRADE_HEADERS = {
    "Canvas": r".* \(\d+\)",
    "Blackboard": r".*\|\s*\w+",
    "Brightspace": r"(?i).* Points Grade\b.*",
}


@dataclass
class Filled:
    content: bytes
    summary: str
    marks: int
    notes: list[str]


def read(path: Path) -> TextTable:
    return read_table(path, _is_header)


def fill(path: Path, roll: Roll, column: str | None, scale: bool | None) -> Filled:
    """The sheet, with each final mark in its student's row. All other cells stay as they are."""
    table = read(path)
    system = system_of(table)
    target = _grade_column(table, system, column, roll.master.name)
    factor = _factor(_full_marks(table, system, target), roll.master.points, scale)
    decimal_comma = any(re.fullmatch(r"\d+,\d\d?", cell) for row in table.rows for cell in row)
    rows = [row.copy() for row in table.rows]
    owners = _moodle_owners(table, roll) if system == "Moodle" else _owners(table, system, roll)
    claims = Counter(owners.values())
    comments = worksheet.comment_column(table) if system == "Moodle" else None
    marks, notes, titles = 0, [], all_titles(roll.master)
    for number, who in owners.items():
        standing = roll.standings.get(who or "")
        if standing is None or (claims[who] > 1 and not standing.is_stand_in):
            notes.append(f"line {table.lines[number]} ({' '.join(rows[number][:2])}): no one match")
        elif rows[number][target].casefold() in EXCUSED:
            notes.append(f"{who} is excused in the sheet, and stays so")
        elif standing.score is not None:
            text = points(round(standing.score * factor, 2 if factor != 1 else 4))
            old = rows[number][target]
            if NUMBER.fullmatch(old) and abs(float(old.replace(",", ".")) - float(text)) > 0.005:
                notes.append(f"{who}: the sheet's own {old} became {text}")
            rows[number][target] = text.replace(".", ",") if decimal_comma else text
            if comments is not None:
                rows[number][comments] = _comment(rows[number][comments], standing, roll, titles)
            marks += 1
        elif old := rows[number][target]:
            notes.append(f"{who} is '{standing.status}'; the sheet's own {old} was left")
    reached = {roll.standings[who].author for who in claims if who in roll.standings}
    for each in roll.students:
        who = each.person.id
        if each.score is not None and not (claims[who] or (each.is_stand_in and who in reached)):
            notes.append(f"{who} has a mark, but no row")
    everything = [table.header, *rows]  # an LMS imports no title above its header
    text = files.csv_text(([*map(_guarded, row)] for row in everything), table.delimiter or ",")
    wide = (table.encoding or "").startswith("utf-16")
    with open(path, "rb") as original:
        marked = original.read(3) == b"\xef\xbb\xbf" or system == "Moodle"
    content = text.encode("utf-16" if wide else "utf-8-sig" if marked else "utf-8")
    return Filled(content, f"the column {table.header[target]!r} of a {system} sheet", marks, notes)


def _comment(old: str, standing: Standing, roll: Roll, titles: dict[str, str]) -> str:
    """The total and the marker's comments, as the HTML that Moodle takes, after any of its own."""
    title = f"{roll.master.name}: "
    lines = [f"{title}{points(standing.score)} of {points(roll.master.points)} points"]
    if standing.penalty:
        days = count(standing.timing.days_late, "day")
        lines[0] += f", after {points(standing.penalty)} off for being {days} late"
    for name in filter(standing.comments.get, titles):
        lines += f"{titles[name]}: {standing.comments[name]}".splitlines()
    ours = rf"(?:<br ?/?>|<p>|\s)*{re.escape(html.escape(title))}[\d.]+ of [\d.]+ points"
    kept = re.split(ours, old)[0]
    return "<br>".join([kept] * bool(kept) + [html.escape(line, quote=False) for line in lines])


def _guarded(cell: str) -> str:
    return cell if cell == "-" else as_text(cell)  # Moodle's sign for "nothing"


def _is_header(cells: list[str]) -> bool:
    return position(cells, [*ID_COLUMNS, "identifier", *COLUMNS["email"]]) is not None


def system_of(table: TextTable) -> str:
    header = [*map(normalise, table.header)]
    if is_canvas(table.header):
        return "Canvas"
    if "endoflineindicator" in header:
        return "Brightspace"
    if "username" in header and any("|" in cell for cell in table.header):
        return "Blackboard"
    return "Moodle" if worksheet.is_worksheet(table) else "plain"


def _grade_column(table: TextTable, system: str, column: str | None, assignment: str) -> int:
    header, pattern = table.header, GRADE_HEADERS.get(system, ".+")
    if column in header:
        return header.index(column)
    if system == "Moodle" and not column:
        if (named := position(header, ["grade"])) is not None:
            return named
        if maximum := worksheet.maximum(table):
            return maximum - 1
    choices = [n for n, cell in enumerate(header) if re.fullmatch(pattern, cell)]
    wanted = normalise(column or assignment)
    titles = {n: re.split(r" \(\d+\)$| ?\[|\|| Points Grade", header[n])[0] for n in choices}
    whole_words = re.compile(r"(?<![^\W_])" + r"[\W_]*".join(wanted) + r"(?![^\W_])", re.IGNORECASE)
    found = [n for n in choices if normalise(titles[n]) == wanted] or [
        n for n in choices if whole_words.search(titles[n])
    ]
    if not found and not column and len(choices) == 1 and not any(_marks_in(table, choices[0])):
        found = choices
    if len(found) != 1:
        listing = "\n  ".join(header[n] for n in found or choices or range(len(header)))
        raise CourseError(f"Say which column takes the marks, with --column NAME:\n  {listing}")
    return found[0]


def _marks_in(table: TextTable, column: int) -> list[bool]:
    return [bool(NUMBER.fullmatch(row[column])) for row in table.rows if is_student(row)]


def _full_marks(table: TextTable, system: str, target: int) -> float | None:
    """What the LMS thinks that the assignment is out of."""
    stated = re.search(r"(?i)(?:Total Pts|MaxPoints): ?(?:up to )?([\d.,]+)", table.header[target])
    texts = [row[target] for row in table.rows if "pointspossible" in map(normalise, row)]
    if system == "Moodle" and table.rows and (maximum := worksheet.maximum(table)):
        texts = [table.rows[0][maximum]]
    text = stated[1] if stated else "".join(texts[:1])
    return float(text.replace(",", ".")) if NUMBER.fullmatch(text) else None


def _factor(theirs: float | None, ours: float, scale: bool | None) -> float:
    if scale and theirs is None:
        raise CourseError("The sheet does not say what the column is out of, so nothing can scale.")
    if theirs is None or not ours or abs(theirs - ours) < 0.005 or scale is False:
        return 1
    if scale is None:
        raise CourseError(
            f"The sheet's column is out of {points(theirs)}, but the assignment is out of "
            f"{points(ours)}. Add --scale to convert the marks, or --no-scale to enter them as is."
        )
    return theirs / ours


def _people(roll: Roll) -> dict[str, Person]:
    return {who: each.person for who, each in roll.standings.items() if not each.is_stand_in}


def _moodle_owners(table: TextTable, roll: Roll) -> dict[int, str | None]:
    """A row's own student where it names one of those behind its upload; else the upload's."""
    directory, originals = Directory(_people(roll).values()), roll.originals
    owners = {}
    for number, row in enumerate(worksheet.read(table, originals.names)):
        sender = originals.students.get(row.sender or "", "")
        sure = directory.find(row.logins, "")
        who = sure or directory.find([], row.name)
        is_member = who and (row.group or originals.author(who) == originals.author(sender))
        if sender and not (is_member and roll.standings[who].folder.exists()):
            who = sure = sender
        owners[number] = who or None, bool(sure)
    return _without_namesakes(owners)


def _owners(table: TextTable, system: str, roll: Roll) -> dict[int, str | None]:
    """The student of each row that is about a person, or None where that is not certain."""
    people = _people(roll)
    directory, senders = Directory(people.values()), roll.originals.students
    at = {field: position(table.header, names) for field, names in COLUMNS.items()}
    at["id"] = position(table.header, ["id"] if system == "Canvas" else ["username"])
    logins = [name for name in ID_COLUMNS if (system, name) != ("Canvas", "id")]
    login_columns = [n for name in logins if (n := position(table.header, [name])) is not None]
    owners = {}
    for number, row in enumerate(table.rows):
        cell = {field: "" if n is None else row[n] for field, n in at.items()}
        name = cell["name"] or f"{cell['first_name']} {cell['last_name']}".strip()
        keys = [row[n].removeprefix("#") for n in login_columns] + [c for c in row if "@" in c]
        if not is_student(row) or not (name or any(keys)):
            continue
        own = cell["id"]
        sender = f"{system}:{own}"
        named = directory.by_name(name)
        if system == "Canvas":
            named = {each for each in named if not people[each].lms_user_id.isdigit()}
        guesses = [
            {senders[sender]} if sender in senders else set(),
            directory.by_lms_id(own) if system == "Canvas" else set(),
            *map(directory.by_login, filter(None, keys)),
            {own} & people.keys() if system == "Canvas" else set(),
        ]
        sure = next((each for each in guesses if len(each) == 1), None)
        owners[number] = (
            (min(sure), True) if sure else (min(named) if len(named) == 1 else None, False)
        )
    return _without_namesakes(owners)


def _without_namesakes(owners: dict[int, tuple[str | None, bool]]) -> dict[int, str | None]:
    """A row that was matched by name must not take the mark of someone whose own row is known."""
    certain = {who for who, sure in owners.values() if sure}
    return {n: who if sure or who not in certain else None for n, (who, sure) in owners.items()}
