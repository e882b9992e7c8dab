"""Work out what a handout changes in a course folder, and then change it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from labgrade.model.course import Assignment, Course, load_course
from labgrade.model.errors import Fault, Refusal
from labgrade.model.manifest import load_manifest
from labgrade.model.notebook import stamp_in
from labgrade.submission.finding import find_submission
from labgrade.submission.notebook import worked_in
from labgrade.update.backups import Backups
from labgrade.update.handout import Handout
from labgrade.update.notebook import Document, merge_notebook, parse, serialise

_ENGINE = "autograder/labgrade/"


@dataclass
class Update:
    """What an update did. Files are named by their paths from the folder."""

    written: dict[str, bytes] = field(default_factory=dict)
    removed: list[str] = field(default_factory=list)
    merged: dict[str, int] = field(default_factory=dict)  # each notebook's count of notes
    kept: list[str] = field(default_factory=list)  # notebooks that `install` left alone
    problems: list[str] = field(default_factory=list)  # why a notebook was left alone
    backup: Path | None = None


def update_folder(course: Course, handout: Handout) -> Update:
    """Refresh the given files, and carry the student's work into the new notebooks."""
    root, current = course.root, releases_of(course)
    title = course.title.encode()
    if not (current.keys() & handout.notebooks or title in handout.files.get("course.toml", title)):
        raise Refusal(f"That handout is for another course than {course.title}.")
    update, backups = _given_files(root, handout), Backups(root)
    for name, new in handout.notebooks.items():
        earlier = backups.releases(name)
        paths = {_notebook_path(root, name)}
        if name in current:
            earlier.append(current[name])
            paths.update(_graded_notebook(course.assignment(name)))
        for path in sorted(paths):
            _plan_notebook(update, root, path, new, earlier)
    # A notebook that is merged later, or saved over from an open tab, will need its release.
    if update.written:
        for name, release in (*current.items(), *handout.notebooks.items()):
            backups.keep_release(name, release)
    update.backup = backups.replace_files(update.written, update.removed)
    return update


def update_notebook(path: Path, assignment: Assignment) -> Update:
    """Carry the work in one notebook, wherever it lies, into the course's current release."""
    update, earlier = Update(), Backups(assignment.course.root).releases(assignment.name)
    _plan_notebook(update, path.parent, path, load_manifest(assignment).notebook, earlier)
    update.backup = Backups(path.parent).replace_files(update.written)
    return update


def install(handout: Handout, root: Path) -> Update:
    """Write a handout into a new or a course folder, except over notebooks that hold work."""
    if root.is_file():
        raise Refusal(f"{root} is a file. Choose a new folder.")
    require_students_folder(root)
    update = _given_files(root, handout)
    backups, current = Backups(root), {}
    if (root / "course.toml").exists():
        with suppress(Refusal):  # a damaged course.toml is about to be replaced
            current = releases_of(load_course(root))
    else:
        for name in sorted(handout.names):
            if (root / name).exists():
                raise Refusal(f"{root} has a {name} of its own. Choose a new folder.")
    for name, new in handout.notebooks.items():
        path = _notebook_path(root, name)
        if not worked_in(path):
            _plan_notebook(update, root, path, new, [])
            continue
        update.kept.append(path.relative_to(root).as_posix())
        if name in current and stamp_in(current[name]) != stamp_in(new):
            backups.keep_release(name, current[name])  # for the update that merges it
    update.backup = backups.replace_files(update.written, update.removed)
    return update


def releases_of(course: Course) -> dict[str, Document]:
    """Return each notebook as the folder's own manifests have it, by assignment."""
    releases = {}
    for assignment in course.assignments:
        with suppress(Fault):  # an update restores a damaged manifest
            releases[assignment.name] = load_manifest(assignment).notebook
    return releases


def require_students_folder(root: Path) -> None:
    """Refuse the staff's repository, whose files a handout must never replace."""
    if Course(root).hidden.exists():
        raise Refusal(f"{root} is the staff's repository. This command is for a student's folder.")


def _given_files(root: Path, handout: Handout) -> Update:
    """Plan to write the given files that differ, and to remove those that staff withdrew."""
    update = Update()
    # course.toml goes first, so that an `install` which is cut short can be repeated.
    for name in sorted(handout.files, key=lambda name: name != "course.toml"):
        path, content = root / name, handout.files[name]
        if name == ".gitignore" and path.is_file():
            content = _with_own_lines(content, path.read_bytes())
        if not path.is_file() or _unix_lines(path.read_bytes()) != _unix_lines(content):
            update.written[name] = content
    for name in sorted({*handout.withdrawn, *_leftovers(root, handout)}):
        if (root / name).is_file() and not name.endswith(".ipynb"):
            update.removed.append(name)
    return update


def _leftovers(root: Path, handout: Handout) -> list[str]:
    """Return the places where an earlier handout had files that this one has dropped or moved."""
    names = [
        name.replace("autograder/public/", "assignments/")  # where version 1 had them
        for name in handout.names
        if name.startswith("autograder/public/") and name.count("/") == 3
    ]
    if any(name.startswith(_ENGINE) for name in handout.names):
        names += [path.relative_to(root).as_posix() for path in (root / _ENGINE).rglob("*")]
        names.append("hatch_build.py")  # version 1's
    return [name for name in names if name not in handout.names and "__pycache__" not in name]


def _plan_notebook(
    update: Update, root: Path, path: Path, new: Document, earlier: list[Document]
) -> None:
    name = path.relative_to(root).as_posix()
    if not path.exists():
        update.written[name] = serialise(new)
        return
    try:
        own = parse(name, path.read_bytes())
    except Refusal as refusal:
        update.problems.append(str(refusal))
        return
    if not worked_in(path):
        if stamp_in(own) != stamp_in(new):
            update.written[name] = serialise(new)
        return
    merged = merge_notebook(own, new, earlier)
    if merged:
        update.written[name], update.merged[name] = merged.content, merged.notes


def _notebook_path(root: Path, assignment: str) -> Path:
    return Assignment(Course(root), assignment, title="").notebook


def _graded_notebook(assignment: Assignment) -> list[Path]:
    """Return the notebook that the grader would choose, if any. The student may have renamed it."""
    with suppress(Refusal):
        path = assignment.folder / find_submission(assignment.folder, assignment).file.path
        if path.suffix == ".ipynb" and path.is_file():
            return [path]
    return []


def _with_own_lines(given: bytes, own: bytes) -> bytes:
    lines = dict.fromkeys(own.splitlines())
    missing = [line for line in given.splitlines() if line not in lines]
    if not missing:
        return own
    return b"\n".join([*own.splitlines(), *missing, b""])


def _unix_lines(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n")  # git on Windows checks files out with \r\n
