"""`hbkit course export`: final marks, with a status beside each. Anything else stays blank."""

from pathlib import Path

from hbkit.course import CourseError, collect, lateness, status, times, written
from hbkit.course.console import count, points, say, section
from hbkit.course.lms import sheets
from hbkit.course.standing import Roll, Status
from hbkit.course.store import files
from hbkit.course.store.folder import Course
from hbkit.course.store.master import Master
from hbkit.tables.text import as_text

HEADER = (
    "student_id,last_name,first_name,email,status,score,max_score,score_before_penalty,"
    "late_penalty,days_late,handed_in,due,notes"
)


def run(
    course: Course,
    assignment: str,
    *,
    sheet: Path | None,
    column: str | None,
    scale: bool | None,
    late_penalty: float | None,
    grace: float | None,
    others_on_time: bool,
    output: Path | None,
) -> int:
    master = Master(course, assignment)
    path = output or course.root / "exports" / f"{assignment}{'-for-lms' * bool(sheet)}.csv"
    if sheet and path.exists() and path.samefile(sheet):
        raise CourseError(f"That would overwrite {sheet}. Name another file with --output.")
    if sheet and sheets.system_of(table := sheets.read(sheet)) == "Moodle":
        collect.apply_worksheet(course, master, table)
    lateness.set_penalty(course, assignment, late_penalty, grace)
    if others_on_time:
        collect.assume_on_time(course, assignment)
    roll = Roll(course, master)
    filled = sheets.fill(sheet, roll, column, scale) if sheet else None
    course.save_settings()
    if filled:
        files.write(path, filled.content)
        say(f"Put {count(filled.marks, 'mark')} in {filled.summary}: {path}")
        section("Check these", filled.notes)
    else:
        files.write(path, files.csv_text(_rows(course, roll)).encode("utf-8-sig", "replace"))
        say(f"Wrote {path}")
    written.Written(course, roll).note(path, "sheet")
    say(status.tally(roll) or "There are no students yet.")
    _report_lateness(course, roll)
    blank = [each for each in Status if any(s.score is None for s in roll.having(each))]
    if blank:
        say(f"No mark is given where the status is: {', '.join(blank)}.")
    section("Collected, but not matched to a student", roll.originals.unmatched())
    done = f"import {path.name} into your LMS."
    if not filled:
        done = "to fill in your LMS's own sheet, add --sheet FILE."
        if any(each.system == "Moodle" for each in roll.originals.attempts):
            done += " Moodle's worksheet also shows which uploads are only drafts."
    elif any(each.is_stand_in for each in roll.students) and "Canvas" in filled.summary:
        done = (
            "post grades in Canvas, so that it names the students; then download and collect again."
        )
    elif not filled.marks:
        done = "see that this is the right sheet. It has no mark in it, so do not import it."
    elif roll.having(Status.MISSING) and "Canvas" in filled.summary and not roll.originals.shares:
        done += (
            f" If this is group work, first: {course.command('collect', assignment)} --groups FILE"
        )
    say(f"\nNext: {status.next_step(course, roll) or done}")
    return int(bool(filled and not filled.marks))


def _rows(course: Course, roll: Roll) -> list[list[str]]:
    rows = [HEADER.split(",")]
    for each in roll.students:
        person, timing = each.person, each.timing
        rows.append(
            [
                *map(as_text, [person.id, person.last_name, person.first_name, person.email]),
                each.status,
                *map(points, [each.score, roll.master.points, each.earned, each.penalty]),
                str(timing.days_late) if timing.handed_in and timing.due else "",
                times.show(timing.handed_in, course.zone),
                times.show(timing.due, course.zone),
                as_text("; ".join(each.notes)),
            ]
        )
    return rows


def _report_lateness(course: Course, roll: Roll) -> None:
    deadlines = roll.deadlines
    if not deadlines.date:
        say("There is no due date, so no lateness was worked out.")
        return
    late = sum(each.timing.seconds_late > 0 for each in roll.students)
    say(f"Due {times.show(deadlines.date, course.zone)}; {deadlines.rule}. Late: {late}.")
    assumed = sum(each.score is not None and not each.timing.handed_in for each in roll.students)
    if assumed and deadlines.penalises:
        say(f"Taken as on time, with no hand-in time: {assumed}.")
