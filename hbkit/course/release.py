"""`hbkit course release`: the student's version of an assignment, and a zip that stands alone."""

import contextlib
import copy
import importlib.metadata
import io
import tomllib
import zipfile
from pathlib import Path

import nbformat
from nbgrader.auth import Authenticator
from nbgrader.exchange import ExchangeError, ExchangeFactory

import hbkit
from hbkit.checks import build
from hbkit.checks.assignment import Assignment, AuthoringError
from hbkit.checks.build.edition import new_edition
from hbkit.checks.links import SITE
from hbkit.checks.notebook import hand_out, read_seal
from hbkit.checks.rehearse import stale
from hbkit.course import CourseError, lateness, times
from hbkit.course.console import points, say
from hbkit.course.marking import solution
from hbkit.course.marking.workspace import Workspaces
from hbkit.course.pages import templating
from hbkit.course.store import files, gradebook
from hbkit.course.store.folder import QUIET, Course
from hbkit.course.store.master import Master
from hbkit.notebooks.processes import PlainLauncher

PROMISE = "A check that recognises your mistake names it and points to the book."
EXAM_PROMISE = "This is an exam, so a check confirms only the form of your answer."


def run(
    course: Course,
    assignment: str,
    *,
    due: str | None = None,
    timezone: str | None = None,
    late_penalty: float | None = None,
    grace: float | None = None,
    book: str | None = None,
    exchange: str | None = None,
    exam: bool = False,
) -> None:
    if due and "timezone" not in course.settings:
        course.set_zone(times.split(due)[1])
    course.set_zone(timezone)
    due_utc = times.parse(due, course.settings.get("timezone")) if due else None
    lateness.set_penalty(course, assignment, late_penalty, grace)
    _set_book(course, book)
    exam = exam or course.policy(assignment).get("exam", False)
    if exam:
        _make_exam(course, assignment)
    master = Master(course, assignment)
    sealed = [each.name for each in master.notebooks if read_seal(each.source)[0]]
    _check_seals(course, master, sealed)
    gradebook.sync(course, master)
    row = course.gradebook.find_assignment(assignment)
    row.duedate = due_utc or row.duedate
    course.gradebook.db.commit()
    course.save_settings()

    deadline = times.show(row.duedate, course.zone)
    # A copy of the book would bring the public notebooks along, hints and all.
    address = "" if exam else course.settings.get("book", "")
    site = Path(address) if address and "://" not in address else None
    folder = _write_release(course, master, SITE if site else address)
    handout = course.root / "handouts" / f"{assignment}.zip"
    notebooks = [f"{each.name}.ipynb" for each in master.notebooks]
    readme = templating.render(
        "handout.txt",
        assignment=assignment,
        notebooks=notebooks,
        due=deadline,
        site=site,
        key=sealed,
        exam=exam,
    )
    files.write(handout, _zip(assignment, folder, readme, site))

    say(f"{assignment} is worth {points(master.points)} points. Due: {deadline or 'not set'}.")
    say(f"The student's version is in {folder}")
    if exam:
        say("It is an exam: it has its own numbers, no hints, and checks of an answer's form only.")
    elif sealed and not address:
        say("Hints name sections of the book. To make them links, add --book URL.")
    if exchange is not None:
        _publish(course, assignment, exchange)
        say(f"\nNext, once the work is in: {course.command('collect', assignment)} --exchange")
    else:
        say(f"\nNext: hand out {handout}")
        say(f"Once the work is in: {course.command('collect', assignment, 'DOWNLOAD.zip')}")


def _set_book(course: Course, book: str | None) -> None:
    book = course.settings.get("book") if book is None else book
    if book and not book.startswith(("http://", "https://")):
        if not Path(book, "index.html").is_file():
            raise CourseError(f"--book needs a web address or a built site, and {book} is neither.")
        book = str(Path(book).resolve())
    if book is not None:
        course.settings["book"] = book


def _make_exam(course: Course, name: str) -> None:
    """Seal the source on numbers of its own, unless that has been done."""
    source = course.path("source", name).parent
    try:
        checked = [each for each in build.load(source, name) if each.questions]
        if not checked:
            raise CourseError(f"{name} has no question that calls `check`, so --exam cannot help.")
        if public := [each for each in checked if not each.seal.get("exam")]:
            if course.submitters(name):
                raise CourseError(
                    f"Work on {name} has been handed in, and an exam has other numbers. "
                    f"Make a new assignment of its questions: {course.command('compose')}"
                )
            say("Drawing the exam's own numbers, and sealing its checks. This may take minutes.")
            exams = [(each.path, new_edition(each, exam=True)) for each in public]
            for path, notebook in exams:
                for cell in notebook.cells:
                    cell.source = cell.source.replace(PROMISE, EXAM_PROMISE)
                files.write(path, nbformat.writes(notebook) + "\n")
            if course.path("release", name).exists():
                say("The copy that you released before has other numbers. Withdraw it.")
    except AuthoringError as error:
        raise CourseError(f"{name} cannot be made an exam.\n{error}") from None
    course.policy(name)["exam"] = True


def _check_seals(course: Course, master: Master, sealed: list[str]) -> None:
    """Where a question was edited, see that its checks still accept the solution."""
    try:
        edited = any(stale(Assignment.load(master.folder / f"{name}.ipynb")) for name in sealed)
    except AuthoringError as error:
        raise CourseError(str(error)) from None
    if edited:
        with contextlib.closing(PlainLauncher()) as launcher:  # the instructor's own code
            solution.verify(Workspaces(course, master, launcher))


def _write_release(course: Course, master: Master, book: str) -> Path:
    folder = course.path("release", master.name)
    with files.replacing(folder) as partial:
        for name, path in master.files.items():
            files.write(partial / name, path.read_bytes())
        for each in master.notebooks:
            notebook = copy.deepcopy(each.released)
            hand_out(notebook, book)
            files.write(partial / f"{each.name}.ipynb", nbformat.writes(notebook) + "\n")
    return folder


def _needs_and_licence(parent: Path) -> tuple[list[str], str]:
    """From the clone, if the kit runs from one: an editable install's metadata goes stale."""
    with contextlib.suppress(FileNotFoundError, KeyError):
        project = tomllib.loads((parent / "pyproject.toml").read_text("utf-8"))["project"]
        if project["name"] == "hbkit":
            return project["dependencies"], (parent / "LICENSE").read_text("utf-8")
    installed = importlib.metadata.distribution("hbkit")
    needs = [each for each in installed.requires or [] if "extra ==" not in each]
    return needs, installed.read_text("licenses/LICENSE") or ""


def _zip(assignment: str, folder: Path, readme: str, site: Path | None) -> bytes:
    """The release, with the kit beside the notebook, where it imports without being installed."""
    contents = {
        f"hbkit/{name}": path
        for name, path in files.walk(Path(hbkit.__file__).parent).items()
        if not name.startswith("course/") and "__pycache__" not in name
    }
    if site:
        contents |= {f"{SITE}/{name}": path for name, path in files.walk(site).items()}
    contents |= files.walk(folder)
    needs, licence = _needs_and_licence(Path(hbkit.__file__).parents[1])
    if own_needs := contents.pop("requirements.txt", None):
        needs += own_needs.read_text("utf-8").splitlines()
    texts = {
        "START-HERE.txt": readme,
        "requirements.txt": "\n".join([*needs, ""]),
        "hbkit/LICENSE": licence,
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name, path in contents.items():
            archive.write(path, f"{assignment}/{name}")
        for name in sorted(texts.keys() - contents.keys()):
            archive.writestr(f"{assignment}/{name}", texts[name])
    return buffer.getvalue()


def _publish(course: Course, assignment: str, root: str) -> None:
    if root:
        course.settings["exchange"] = str(Path(root).resolve())
    if "exchange" in course.settings:
        course.config.Exchange.root = course.settings["exchange"]
    course.layout.assignment_id = assignment
    try:
        publisher = ExchangeFactory(config=course.config).ReleaseAssignment(
            coursedir=course.layout,
            authenticator=Authenticator(config=course.config),
            config=course.config,
            log=QUIET,
        )
        publisher.force = True
        publisher.start()
    except ExchangeError as error:
        raise CourseError(f"The zip is ready, but the exchange refused: {error}") from None
    course.save_settings()
    say(f"Published to the exchange, as course {course.layout.course_id}.")
