"""Find an assignment's notebook, and its helper modules, among whatever was uploaded."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from labgrade.model.course import Assignment, Course
from labgrade.model.errors import Fault, Refusal
from labgrade.model.manifest import Manifest, load_manifest
from labgrade.model.notebook import Notebook
from labgrade.submission.files import File, TooLarge, Upload
from labgrade.submission.notebook import read_notebook, read_script
from labgrade.submission.program import Program

_IMPORT_LINE = re.compile(r"^[ \t]*(?:from|import)[ \t].*", re.MULTILINE)


@dataclass(frozen=True)
class Submission:
    file: File
    notebook: Notebook
    manifest: Manifest
    helpers: Mapping[str, str]  # source by path, relative to the notebook
    notes: list[str] = field(default_factory=list)

    @cached_property
    def program(self) -> Program:
        return Program(self.notebook.cells, self.manifest, self.helpers)

    @cached_property
    def started(self) -> bool:
        return any(map(self.program.started, self.manifest.names))


def find_submission(path: Path, assignment: Assignment, *, alone: bool = False) -> Submission:
    """Choose what to grade. A single file brings the helpers beside it, unless it is `alone`."""
    upload = Upload(path)
    beside = [] if alone or path.is_dir() else path.parent.glob("*.py")
    files = upload.files + [upload.on_disk(each, path.parent) for each in beside if each.is_file()]
    manifest, unreadable, strangers = load_manifest(assignment), upload.problems, []
    found: list[Submission] = []
    for scripts in (False, True):
        if any(each.started for each in found):
            break
        for file in filter(_is_script if scripts else _is_notebook, upload.files):
            try:
                notebook = (read_script if scripts else read_notebook)(file.path.name, file.load())
                owner = owner_of(notebook, assignment.course, assignment)
                if owner == assignment:
                    found.append(
                        Submission(file, notebook, manifest, helpers_of(file, notebook, files))
                    )
                elif not scripts:
                    strangers.append(_wrong_notebook(file, owner, assignment))
            except TooLarge:
                raise
            except Refusal as refusal:
                unreadable.append(str(refusal))
    if not found:
        raise Refusal([*unreadable, *strangers, _nothing_found(upload.files, assignment)][0])
    chosen = _choose(found, assignment)
    chosen.notes.extend(f"Passed over a file: {problem}" for problem in unreadable[:3])
    if len(found) > 1:
        others = _listing(each.file for each in found if each is not chosen)
        chosen.notes.append(f"Graded {chosen.file.path}, and not {others}.")
    return chosen


def identify(path: Path, course: Course) -> list[Assignment]:
    """Return the assignments that have a notebook under `path`."""
    upload, owners = Upload(path), []
    for file in upload.files:
        read = read_notebook if _is_notebook(file) else read_script if _is_script(file) else None
        try:
            owners.append(read and owner_of(read(file.path.name, file.load()), course))
        except Refusal as refusal:
            upload.problems.append(str(refusal))
    if not any(owners):
        advice = "holds no notebook of this course. Give the path of your .ipynb file."
        raise Refusal(upload.problems[0] if upload.problems else f"{path.name} {advice}")
    return [assignment for assignment in course.assignments if assignment in owners]


def owner_of(
    notebook: Notebook, course: Course, likely: Assignment | None = None
) -> Assignment | None:
    """Go by the exercises that it defines, since names and metadata do not survive."""
    code = notebook.code
    names = set(re.findall(r"\b(?:def|class)[ \t]+(\w+)", code))
    names.update(re.findall(r"\w+", " ".join(_IMPORT_LINE.findall(code))))

    def share(assignment: Assignment) -> float:
        try:
            exercises = load_manifest(assignment).names
        except Fault:  # not released yet
            return 0
        return len(names.intersection(exercises)) / len(exercises)

    if likely and share(likely) > 0.5:
        return likely
    best = max(course.assignments, key=lambda each: (share(each), each == likely))
    if share(best):
        return best
    return next((each for each in course.assignments if f'checker("{each.name}")' in code), None)


def _choose(found: Sequence[Submission], assignment: Assignment) -> Submission:
    filled = [each for each in found if each.started] or found
    named = [each for each in filled if each.file.path.name.lower() == assignment.notebook.name]
    candidates = named or filled
    # A zipped workspace also holds the older zips that `make submit` left in it.
    depth = min(each.file.depth for each in candidates)
    candidates = [each for each in candidates if each.file.depth == depth]
    if candidates[0].started and len({each.notebook.code for each in candidates}) > 1:
        raise Refusal(
            f"There are different filled-in copies: {_listing(each.file for each in candidates)}. "
            f"Keep only the one to be graded, or give it alone the name {assignment.notebook.name}."
        )
    return candidates[0]


def helpers_of(home: File, notebook: Notebook, files: Iterable[File]) -> dict[str, str]:
    """Read the modules below the notebook's folder that it imports, directly or not."""
    nearby: dict[str, list[tuple[str, File]]] = {}
    for file in files:
        if (
            file.suffix == ".py"
            and file.path != home.path
            and home.path.parent in file.path.parents
        ):
            path = file.path.relative_to(home.path.parent)
            parts = path.with_suffix("").parts
            if all(part.isidentifier() for part in parts):
                nearby.setdefault(parts[0], []).append((str(path), file))
    helpers, unread = {}, [notebook.code]
    while nearby and unread:
        for word in re.findall(r"\w+", " ".join(_IMPORT_LINE.findall(unread.pop()))):
            for name, file in nearby.pop(word, []):
                try:
                    helpers[name] = read_script(name, file.content).code
                except Refusal as refusal:  # costs only the exercises that import it
                    helpers[name] = f"raise ImportError({str(refusal)!r})"
                unread.append(helpers[name])
    return helpers


def _is_notebook(file: File) -> bool:
    # Browsers and mail programs add .json or .txt.
    return file.path.name.lower().endswith((".ipynb", ".ipynb.json", ".ipynb.txt"))


def _is_script(file: File) -> bool:
    return file.suffix == ".py" and not file.path.name.startswith("test_")


def _wrong_notebook(file: File, owner: Assignment | None, wanted: Assignment) -> str:
    what = f"is the notebook for {owner.name}" if owner else "has none of this course's exercises"
    return f"{file.path.name} {what}, but this is {wanted.name}. Use {wanted.notebook.name}."


def _nothing_found(files: Sequence[File], assignment: Assignment) -> str:
    seen = f"only {_listing(files)}" if files else "no files"
    return (
        f"There is no notebook for {assignment.name}: found {seen}. "
        f"The grader needs {assignment.notebook.name} itself, on its own or in a zip."
    )


def _listing(files: Iterable[File]) -> str:
    names = [str(file.path)[-120:] for file in files]
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
