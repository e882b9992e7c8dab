"""List the submissions in a run's input: an export, a folder of them, or one student's work."""

from __future__ import annotations

import os
import re
import zipfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from labgrade.classroom import fingerprints
from labgrade.classroom.archive import unpack
from labgrade.classroom.records import SubmissionRecord, make_student
from labgrade.model.course import Assignment
from labgrade.model.errors import Refusal
from labgrade.platforms.gradescope.export import (
    METADATA,
    ExportedSubmission,
    Submitter,
    is_export,
    read_export,
)
from labgrade.report.text import clean
from labgrade.submission.files import MAX_FILE_BYTES, ignored, walk
from labgrade.submission.finding import find_submission, identify

MISSING = "Its folder is missing from the export."
_NOT_SUBMISSIONS = (METADATA, "Thumbs.db", "desktop.ini")
_SAFE_LEAD = 10  # so many more notebooks of this assignment than of any other settle whose it is


@dataclass(frozen=True)
class Found:
    """A submission in this run's input, and where its files can be read now."""

    submission: SubmissionRecord
    path: Path


def find_submissions(path: Path, assignment: Assignment, out: Path, scratch: Path) -> list[Found]:
    """Return the submissions at `path`, leaving out the output folder.

    A zip is unpacked to `scratch`, which must outlive the result.
    """
    top, damaged = path, {}
    if not path.is_dir():
        if path.suffix.lower() != ".zip" and not zipfile.is_zipfile(path):
            return [single_submission(path, out)]
        top, damaged = scratch, unpack(path, scratch)
    root = _class_folder(top, assignment, out)
    if root is None or (top == scratch and _holds_one_file(root, out)):
        return [single_submission(path, out)]
    if root / METADATA in damaged:
        raise Refusal(f"{damaged[root / METADATA]} Export the submissions again.")

    source = path / root.relative_to(top)
    submissions, remark = {}, ""
    if is_export(root):
        submissions = {item.folder: _exported(item, source) for item in read_export(root)}
        remark = f"It is not in {METADATA}."
    for child in _children(root, out):
        if child.name not in submissions:
            submissions[child.name] = _named_by_file(child, source, "folder", remark)
    if not submissions:
        raise Refusal(f"{path} holds no submissions.")
    if len(submissions) == 1 and not is_export(root):
        (name,) = submissions
        submissions[name] = replace(submissions[name], origin="single")
    problems = {place: why for file, why in damaged.items() for place in (file, *file.parents)}
    return [_read(submission, root / name, problems) for name, submission in submissions.items()]


def single_submission(path: Path, out: Path) -> Found:
    """Return a file or folder as one submission. If it lies in an export, that says whose it is."""
    if out.is_relative_to(path):
        raise Refusal(f"{out} lies in a student's work. Choose another --out folder.")
    if is_export(path.parent):
        for item in read_export(path.parent):
            if item.folder == path.name:
                return _read(_exported(item, path.parent), path, {})
    return _read(_named_by_file(path, path.parent, "single"), path, {})


def require_assignment(found: Sequence[Found], assignment: Assignment, path: Path) -> None:
    """Refuse an input that has no notebook of this assignment, or more of another."""
    notebooks, reasons = Counter[str](), []
    for item in found:
        if not item.submission.has_files:
            reasons.append(item.submission.problem)
            continue
        try:
            notebooks.update(_assignments_in(item, assignment))
        except Refusal as refusal:
            reasons.append(str(refusal))
        if 2 * notebooks[assignment.name] - notebooks.total() >= _SAFE_LEAD:
            return
    nothing = "Nothing was changed."
    if not notebooks:
        raise Refusal(f"{path} holds no notebook for {assignment.name}. {nothing} {reasons[0]}")
    commonest, count = notebooks.most_common(1)[0]
    if count > notebooks[assignment.name]:
        raise Refusal(f"{path} holds work on {commonest}, but this is {assignment.name}. {nothing}")


def _assignments_in(item: Found, assignment: Assignment) -> list[str]:
    """Return this assignment's name alone if the submission has its notebook, or else the others'.

    Another course's notebook may share an exercise, so most are needed, unless staff named its
    student and thereby vouched for it.
    """
    owners = identify(item.path, assignment.course)
    if assignment not in owners:
        return [owner.name for owner in owners]
    try:
        work = find_submission(item.path, assignment, alone=True)
    except Refusal:  # it has several copies
        return [assignment.name]
    exercises = set(work.manifest.answers)
    mentioned = exercises.intersection(re.findall(r"\w+", work.notebook.code))
    vouched_for = item.submission.origin == "single" and item.submission.identified
    if vouched_for or 2 * len(mentioned) > len(exercises):
        return [assignment.name]
    return ["another assignment"]


def names_no_one(path: Path, assignment: str) -> bool:
    """Return whether a file or folder has a name that anyone's work could have."""
    usual = rf"({assignment}|submission|assignments|untitled)"
    return bool(re.fullmatch(rf"(copy of )?{usual}\d?(\W+(copy)?\W*\d*\)?)?", path.stem.lower()))


def _class_folder(top: Path, assignment: Assignment, out: Path) -> Path | None:
    """Return the folder whose children are the submissions, or None if `top` is only one."""
    folder = top
    while not is_export(folder):
        children = _children(folder, out)
        if _is_one_submission(folder, children, assignment):
            if folder == top or names_no_one(folder, assignment.name):
                return None
            return None if _is_course_folder(folder, assignment) else folder.parent
        if len(children) != 1 or not children[0].is_dir() or children[0].is_symlink():
            break
        folder = children[0]
    return folder


def _is_one_submission(folder: Path, children: Sequence[Path], assignment: Assignment) -> bool:
    """Return whether a folder holds a notebook and its helpers, and no one else's work."""
    if _is_course_folder(folder, assignment):
        return True
    if len(children) == 1 and children[0].is_file():
        return names_no_one(children[0], assignment.name)
    notebooks = [child for child in children if child.suffix.lower() == ".ipynb"]
    if len(notebooks) != 1 or not notebooks[0].is_file():
        return False
    notebook = notebooks[0]
    others = [child for child in children if child != notebook]
    if any(_could_be_a_submission(child, assignment) for child in others):
        return False
    if assignment.name in notebook.name:
        return True
    with notebook.open("rb") as stream:
        imported = re.findall(rb"(?:from|import) +(\w+)", stream.read(MAX_FILE_BYTES))
    return any(os.fsencode(child.stem) in imported for child in others)


def _holds_one_file(folder: Path, out: Path) -> bool:
    children = _children(folder, out)
    return len(children) == 1 and children[0].is_file() and not is_export(folder)


def _is_course_folder(folder: Path, assignment: Assignment) -> bool:
    """Return whether a folder is a student's copy of the course, or of its assignments."""
    if os.path.isdir(folder / "assignments" / assignment.name):
        return True
    return folder.name == "assignments" and os.path.isdir(folder / assignment.name)


def _could_be_a_submission(path: Path, assignment: Assignment) -> bool:
    if path.name == f"{assignment.name}.zip":  # the student's own, from `make submit`
        return False
    try:
        files = walk(path) if path.is_dir() else [path]
        return any(file.suffix.lower() in (".ipynb", ".zip") for file in files)
    except (OSError, RecursionError):
        return True


def _children(folder: Path, out: Path) -> list[Path]:
    return sorted(
        child
        for child in folder.iterdir()
        if not ignored(child.name) and child.name not in _NOT_SUBMISSIONS and child != out
    )


def _exported(item: ExportedSubmission, source: Path) -> SubmissionRecord:
    students = []
    for position, person in enumerate(dict.fromkeys(item.submitters or [Submitter("", "", "")])):
        email, sid = _one_line(person.email), _one_line(person.sid)
        name = _one_line(person.name) or email or _one_line(item.folder)
        students.append(make_student(name, email, sid, item.folder, position))
    return SubmissionRecord(
        name=_one_line(item.folder),
        source=str(source / item.folder),
        origin="export",
        students=tuple(students),
        identified=True,
        remark="" if item.submitters else "No one is named.",
        submitted=item.submitted,
        due=item.due,
        attempts=1 + len(item.other_attempts),
        other_attempts=item.other_attempts,
        gradescope_score=item.score,
        gradescope_fault=item.fault,
    )


def _named_by_file(
    path: Path, source: Path, origin: Literal["folder", "single"], remark: str = ""
) -> SubmissionRecord:
    who = _one_line(path.name if path.is_dir() else path.stem)
    return SubmissionRecord(
        name=clean(path.name).replace("\n", r"\n"),
        source=str(source / path.name),
        origin=origin,
        students=(make_student(who, "", "", path.name),),
        remark=remark,
    )


def _read(submission: SubmissionRecord, path: Path, problems: Mapping[Path, str]) -> Found:
    """Give a submission its fingerprint, or else the problem that prevents one."""
    problem = problems.get(path) or _problem(path)
    if not problem:
        try:
            return Found(replace(submission, fingerprint=fingerprints.of_submission(path)), path)
        except (OSError, RecursionError) as error:
            problem = f"It cannot be read ({error})."
    return Found(replace(submission, problem=problem), path)


def _problem(path: Path) -> str:
    if path.is_symlink():  # it could point at the solutions
        return "It is a link. Put the files themselves in its place."
    if not os.path.exists(path):
        return MISSING
    if is_export(path) and not is_export(path.parent):
        return "It is a whole export. Give its own path to grade it."
    return ""


def _one_line(text: str) -> str:
    return clean(" ".join(text.split()), 300)
