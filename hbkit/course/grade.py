"""`hbkit course grade`: marks what is new or changed in submitted/."""

import dataclasses
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from hbkit.course import CourseError, status
from hbkit.course.console import count, points, say, section
from hbkit.course.lateness import Deadlines
from hbkit.course.marking import handin, solution
from hbkit.course.marking.marks import Marked, Marker
from hbkit.course.marking.other_data import OtherData
from hbkit.course.marking.workspace import Workspaces
from hbkit.course.parallel import default_jobs, each_student
from hbkit.course.standing import Roll, Standing, Status
from hbkit.course.store import files, gradebook
from hbkit.course.store.folder import Course
from hbkit.course.store.master import Master
from hbkit.course.store.record import FIGURES, Record
from hbkit.notebooks.processes import Launcher
from hbkit.tables.text import as_text


def run(
    course: Course,
    assignment: str,
    launcher: Launcher,
    *,
    jobs: int | None,
    student: list[str] | None,
    force: bool,
    unconfined: bool,
    ignore_solution: bool,
) -> None:
    master = Master(course, assignment)
    workspaces = Workspaces(course, master, launcher)
    submitters = course.submitters(assignment)
    roll, limits = Roll(course, master), dataclasses.asdict(course.limits)
    authors = {who: each.author for who, each in roll.standings.items()}  # a group shares one
    if unknown := [who for who in student or [] if authors.get(who) not in submitters]:
        raise CourseError(f"{min(unknown)} has handed in nothing for {assignment}.")
    chosen = sorted({authors[who] for who in student}) if student else submitters
    pending = [each for each in chosen if force or _is_due(roll.standings[each], limits)]
    marker = _prepare(workspaces, ignore_solution) if pending else None
    gradebook.sync(course, master)

    def work(who: str) -> Marked:
        assert marker
        return marker.mark(course.path("submitted", assignment, who))

    changes = []
    for who, marked in each_student(work, pending, jobs or default_jobs(course.limits), "Grading"):
        marked.record.limits = limits
        changes += _log_changes(course, roll.standings[who], marked.record, assignment)
        _save(course, master, who, marked, roll.deadlines)
    skipped = len(chosen) - len(pending)
    say(f"Graded {count(len(pending), 'submission')}; skipped {skipped} unchanged.")
    section("Changed scores", sorted(changes))
    status.show(course, Roll(course, master))


def _prepare(workspaces: Workspaces, ignore_solution: bool) -> Marker:
    """Run the model solution, on the practice data and on other data at once."""
    with ThreadPoolExecutor(1) as pool:
        other_data = pool.submit(OtherData, workspaces)
        try:
            if not ignore_solution:
                solution.verify(workspaces)
        except solution.SolutionFails as error:
            raise CourseError(f"{error}\nTo grade regardless, add --ignore-solution.") from None
    return Marker(workspaces, other_data.result())


def _is_due(standing: Standing, limits: dict[str, float]) -> bool:
    record = standing.record
    cut_short = any(fault["stopped"] for fault in record.faults.values())
    return standing.status is Status.UNGRADED or (cut_short and record.limits != limits)


def _log_changes(course: Course, before: Standing, record: Record, assignment: str) -> list[str]:
    """Note how the automatic marks differ, on disk first in case this run is cut short."""
    old = {name: mark.auto for name, mark in before.marks.items() if mark.auto is not None}
    new = {name: score for name, score in record.marks.items() if score is not None}
    moved = sorted(name for name in old | new if old.get(name, 0) != new.get(name, 0))
    if not old or not moved:
        return []
    who, now = before.person.id, f"{datetime.now().astimezone():%Y-%m-%d %H:%M %z}"
    rows = [[now, as_text(who), as_text(n), points(old.get(n)), points(new.get(n))] for n in moved]
    path = course.root / "reports" / f"{assignment}-changes.csv"
    path.parent.mkdir(exist_ok=True)
    with open(path, "a", encoding="utf-8", newline="") as log:
        header = [] if log.tell() else [["time", "student_id", "question", "old", "new"]]
        log.write(files.csv_text(header + rows))
    questions = ", ".join(name.partition("/")[2] for name in moved)
    return [f"{who}: {points(sum(old.values()))} -> {points(sum(new.values()))} ({questions})"]


def _save(course: Course, master: Master, who: str, marked: Marked, deadlines: Deadlines) -> None:
    """Void the old record first and write the new one last: half a result never looks current."""
    previous, record = Record.load(course, master.name, who), marked.record
    if previous.submission:
        dataclasses.replace(previous, submission="").save(course, master.name, who)
    folder = course.path("autograded", master.name, who)
    for notebook in master.notebooks:
        path = folder / f"{notebook.name}.ipynb"
        if notebook.name in marked.notebooks:
            files.write(path, marked.notebooks[notebook.name])
        else:
            path.unlink(missing_ok=True)
    (folder / FIGURES).unlink(missing_ok=True)
    if marked.figures:
        files.write(folder / FIGURES, json.dumps(marked.figures))
    submitted = course.path("submitted", master.name, who)
    receipts = {
        name: path for name, path in files.walk(submitted).items() if name in handin.RECEIPTS
    }
    for name, path in (master.files | receipts).items():
        files.write(folder / name, path.read_bytes())
    if record.problem:
        record.work = previous.work  # manual marks still belong to the work that they were for
    time = deadlines.stamped(who)
    gradebook.save(course, master.name, who, record, previous, blank=marked.blank, handed_in=time)
    record.save(course, master.name, who)
