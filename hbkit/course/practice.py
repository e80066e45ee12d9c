"""`hbkit course practice`: a course folder with a made-up class, mishaps included."""

import contextlib
import copy
import io
import json
import random
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import nbformat
from nbgrader.utils import is_solution

from hbkit.checks import build
from hbkit.checks.assignment import Assignment
from hbkit.checks.notebook import set_key
from hbkit.course import CourseError, init, release
from hbkit.course.console import count, points, say
from hbkit.course.lms.people import Person
from hbkit.course.lms.rosters import enrol
from hbkit.course.store import files
from hbkit.course.store.folder import Course
from hbkit.course.store.master import Master

DUE = datetime(2030, 3, 1, 17)
WRITTEN = "A synthetic answer, there to practise marking on. Give it any mark you like."
MOST_STUDENTS = 5000


class SyntheticClass:
    """Made-up work on a released assignment: mostly right, with known mistakes and a few blanks."""

    def __init__(self, course: Course, name: str) -> None:
        self._questions = Assignment.load(course.path("source", name) / f"{name}.ipynb").questions
        self._released = nbformat.read(course.path("release", name) / f"{name}.ipynb", 4)

    def notebook(self, number: int) -> nbformat.NotebookNode:
        notebook, chance = copy.deepcopy(self._released), random.Random(number)
        set_key(notebook, f"synthetic-{number:03}")
        slips = chance.uniform(0, 0.5)
        for cell in filter(is_solution, notebook.cells):
            question = self._questions.get(cell.metadata.nbgrader.grade_id.removesuffix("-answer"))
            if cell.cell_type == "markdown":
                cell.source = WRITTEN
            elif question and chance.random() > slips / 5:
                right = [question.solution, *(answer.code for answer in question.right)]
                wrong = [answer.code for answer in question.wrong]
                cell.source = chance.choice(wrong if wrong and chance.random() < slips else right)
        return notebook


def run(folder: Path, assignment: str, students: int, solutions: Path | None) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise CourseError(f"{folder} is not empty. A made-up class must not mix with a real one.")
    if students > MOST_STUDENTS:
        raise CourseError(f"A practice class has at most {MOST_STUDENTS} students.")
    source = init.find_solutions(solutions)
    if not source or assignment not in build.available(source):
        raise CourseError(f"{assignment} was not found. Give --solutions CLONE/solutions.")
    people = [
        Person(f"synthetic-{n:03}", "Synthetic", f"Student {n:03}") for n in range(1, students + 1)
    ]
    with contextlib.closing(init.create(folder, None, "UTC", source)) as course:
        with contextlib.redirect_stdout(io.StringIO()):
            enrol(course, people)
            release.run(course, assignment, due=f"{DUE}", late_penalty=10)
        download, sheet = (
            course.root / f"synthetic-{end}" for end in ("download.zip", "sheet.csv")
        )
        files.write(download, _download(course, assignment, people))
        column = f"{assignment} [Total Pts: {points(Master(course, assignment).points)} Score] |1"
        rows = [[each.last_name, each.first_name, each.id, ""] for each in people]
        files.write(sheet, files.csv_text([["Last Name", "First Name", "Username", column], *rows]))
        say(f"{course.root} has {count(students, 'synthetic student')}; {assignment} is out.")
        say(f"Their work is in {download.name}, and {sheet.name} is a grade sheet to fill in.")
        say(f"\nNext: {course.command('collect', assignment, download)}")


def _download(course: Course, name: str, people: list[Person]) -> bytes:
    """A zip as Blackboard makes them. Among the first dozen students are the usual mishaps."""
    synthetic = SyntheticClass(course, name)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, person in enumerate(people, 1):
            notebook, file = synthetic.notebook(number), f"{name}.ipynb"
            time, cells = DUE - timedelta(hours=number), notebook["cells"]
            answer = next(filter(is_solution, cells))
            match number:
                case 3:
                    file = f"{name} (1).ipynb.json"
                case 4:
                    for cell in cells:
                        cell.metadata = {}
                case 5:
                    cells.insert(cells.index(answer), copy.deepcopy(answer))
                    answer.source += "\n# a second try"
                case 6:
                    answer.source = "import os\nos._exit(1)"
                case 7:
                    time = DUE + timedelta(hours=30)
                case 8:
                    notebook = synthetic.notebook(2)
                case 9:
                    file, notebook = f"{name}.pdf", nbformat.from_dict({"synthetic": "no notebook"})
                case 10:
                    continue
            stem = f"{name}_{person.id}_attempt_{time:%Y-%m-%d-%H-%M-%S}"
            archive.writestr(f"{stem}.txt", f"Name: {person.name} ({person.id})\n")
            archive.writestr(f"{stem}_{file}", json.dumps(notebook))
    return buffer.getvalue()
