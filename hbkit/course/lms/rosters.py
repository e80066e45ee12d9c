"""Class lists: reading them as people save them, and storing them in the gradebook."""

import re
from collections.abc import Callable
from pathlib import Path

from nbgrader import api

from hbkit.course import CourseError
from hbkit.course.console import count, say
from hbkit.course.lms.people import NOT_IN_AN_ID, Person, split_name
from hbkit.course.store.folder import Course
from hbkit.tables.text import TableError, TextTable, normalise, read_text

# Headers in normalised form, the preferred one first.
ID_COLUMNS = [
    *("sisloginid", "username", "login", "loginid", "netid", "id", "studentid", "studentnumber"),
    *("idnumber", "orgdefinedid", "sisuserid", "userid"),
]
COLUMNS = {
    "first_name": ["firstname", "givenname", "forename", "first"],
    "last_name": ["lastname", "surname", "familyname", "last"],
    "name": ["name", "fullname", "studentname", "student"],
    "email": ["email", "emailaddress", "mail"],
    "lms_user_id": ["lmsuserid", "canvasid", "identifier"],
}
NOT_STUDENTS = {"pointspossible", "studenttest", "teststudent"}  # rows that Canvas adds
NO_TAGS = str.maketrans("<>", "‹›")  # formgrader writes names into its pages unescaped
MANGLED = re.compile(r"\d[.,]\d+E\+\d+", re.IGNORECASE)


def read_table(path: Path, is_header: Callable[[list[str]], bool]) -> TextTable:
    try:
        return read_text(path, is_header=is_header)
    except TableError as error:
        raise CourseError(str(error)) from None


def position(header: list[str], names: list[str]) -> int | None:
    """The first of the named columns that the header has."""
    present = [normalise(cell) for cell in header]
    return next((present.index(name) for name in names if name in present), None)


def is_canvas(header: list[str]) -> bool:
    """Its grade sheet starts with one column for a name or with two, and then its own id."""
    present = [*map(normalise, header)]
    named = "student" in present or present[:3] == ["lastname", "firstname", "id"]
    marks = "section" in present or any(re.search(r"\(\d+\)$", cell) for cell in header)
    return named and marks and "id" in present


def is_student(row: list[str]) -> bool:
    return not NOT_STUDENTS.intersection(map(normalise, [*row, "".join(row[:2])]))


def read_roster(path: Path) -> list[Person]:
    known = ID_COLUMNS + COLUMNS["email"]
    table = read_table(path, lambda cells: position(cells, known) is not None)
    at = {field: position(table.header, names) for field, names in COLUMNS.items()}
    if is_canvas(table.header):
        at["lms_user_id"] = position(table.header, ["id"])
    choices = [n for name in known if (n := position(table.header, [name])) is not None]
    if not choices:
        raise CourseError(
            f"{path.name} needs a column called id, username, student id or email. "
            f"Its columns are: {', '.join(table.header)}."
        )
    people: dict[str, tuple[int, Person]] = {}
    for line, row in zip(table.lines, table.rows, strict=True):
        cell = {field: "" if n is None else row[n] for field, n in at.items()}
        student = next((row[n] for n in choices if row[n]), "").removeprefix("#")
        nobody = not normalise(student) and not any(cell.values())
        if nobody or not is_student(row) or row == table.header:
            continue
        where = f"{path.name}, line {line}"
        if not student or NOT_IN_AN_ID.search(student) or len(student) > 128:
            raise CourseError(
                f"{where}: {student!r} cannot be a student's id, which names a folder."
            )
        if MANGLED.fullmatch(student):
            raise CourseError(f"{where}: a spreadsheet has rounded the id to {student}.")
        first, last = cell["first_name"], cell["last_name"]
        if not (first or last):
            first, last = split_name(cell["name"])
        person = Person(student, first, last, cell["email"], cell["lms_user_id"])
        earlier, same = people.setdefault(student.casefold(), (line, person))
        if same != person:
            raise CourseError(f"{where}: the id {student!r} is also on line {earlier}.")
    if not people:
        raise CourseError(f"{path.name} lists no students.")
    return [person for _, person in people.values()]


def store(course: Course, people: list[Person]) -> None:
    """Add or update students. Nobody is removed, and no detail is blanked."""
    db = course.gradebook.db
    rows = {row.id.casefold(): row for row in db.query(api.Student)}
    for person in people:
        if (row := rows.get(person.id.casefold())) is None:
            db.add(row := api.Student(id=person.id))
        for field, value in vars(person).items():
            if value and field != "id":
                setattr(row, field, value.translate(NO_TAGS))
    db.commit()


def enrol(course: Course, people: list[Person]) -> None:
    store(course, people)
    course.settings["roster"] = True
    course.save_settings()
    first = people[0]
    say(f"The roster has {count(len(people), 'student')}; the first is {first.id} ({first.name}).")
