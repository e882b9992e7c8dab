"""List a class's submissions, and who handed in each, from an export or a plain folder."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from labgrade.classroom.archive import unpack
from labgrade.model.course import Assignment
from labgrade.model.documents import dig
from labgrade.model.errors import Refusal
from labgrade.platforms.gradescope.export import METADATA, read_metadata, timestamp
from labgrade.report.text import clean
from labgrade.submission.files import ignored

_NOT_SUBMISSIONS = (METADATA, "Thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Student:
    name: str
    email: str = ""
    sid: str = ""


@dataclass(frozen=True)
class Entry:
    name: str
    path: Path
    students: tuple[Student, ...]
    submitted: datetime | None = None
    due: datetime | None = None  # the student's own, as the bundle recorded it
    attempts: int = 1
    gradescope_score: float | None = None  # the autograder's, without marks given by hand
    remark: str = ""  # for staff
    problem: str = ""  # why it cannot be graded, through no fault of the student's


def find_entries(path: Path, assignment: Assignment, out: Path, scratch: Path) -> list[Entry]:
    """A zipped class is unpacked to `scratch`, which must outlive the entries."""
    damaged = {} if path.is_dir() else unpack(path, scratch)
    root = path if path.is_dir() else scratch
    found = _children(root, out)
    while len(found) == 1 and _is_wrapper(found[0], assignment):
        root, found = found[0], _children(found[0], out)
    if root / METADATA in damaged:
        raise Refusal(f"{damaged[root / METADATA]} Export the submissions again.")
    if (root / METADATA).is_file():
        entries = _exported(root, found)
    else:
        entries = [_unlisted(each) for each in found]
    if not entries:
        raise Refusal(f"{path} holds no submissions.")
    problems = {folder: why for file, why in damaged.items() for folder in (file, *file.parents)}
    return [replace(each, problem=problems.get(each.path) or _problem(each)) for each in entries]


def _children(folder: Path, out: Path) -> list[Path]:
    return sorted(
        each
        for each in folder.iterdir()
        if not ignored(each.name) and each.name not in _NOT_SUBMISSIONS and each != out
    )


def _is_wrapper(path: Path, assignment: Assignment) -> bool:
    """Whether a lone folder holds the class, rather than one student's work."""
    if not path.is_dir() or (path.parent / METADATA).exists():
        return False
    return not (path / assignment.notebook.name).exists()


def _exported(root: Path, found: list[Path]) -> list[Entry]:
    entries: dict[Path, Entry] = {}
    for name, record in read_metadata(root / METADATA):
        path = root / name
        if path.parent != root or ignored(name) or path in entries:
            raise Refusal(f"{METADATA}: '{name}' is listed twice, or is not a folder's name.")
        entries[path] = _listed(path, record)
    strays = [_unlisted(each, f"It is not in {METADATA}.") for each in found if each not in entries]
    return [*entries.values(), *strays]


def _listed(path: Path, record: dict[str, Any]) -> Entry:
    submitters, history = record.get("submitters"), record.get("history")
    students = tuple(
        Student(*(_one_line(each.get(key) or "") for key in ("name", "email", "sid")))
        for each in (submitters if isinstance(submitters, list) else [])
        if isinstance(each, dict)
    )
    if not students:
        return replace(_listed(path, {**record, "submitters": [{}]}), remark="No one is named.")
    return Entry(
        _one_line(path.name),
        path,
        tuple(dict.fromkeys(replace(s, name=s.name or s.email or path.name) for s in students)),
        submitted=timestamp(record.get("created_at")),
        due=timestamp(dig(record, "results", "extra_data", "due")),
        attempts=1 + (len(history) if isinstance(history, list) else 0),
        gradescope_score=_number(dig(record, "results", "score")),
    )


def _unlisted(path: Path, remark: str = "") -> Entry:
    student = Student(_one_line(path.name if path.is_dir() else path.stem))
    return Entry(clean(path.name).replace("\n", r"\n"), path, (student,), remark=remark)


def _problem(entry: Entry) -> str:
    if entry.path.is_symlink():  # it could point at the solutions
        return "It is a link. Put the files themselves in its place."
    if os.path.exists(entry.path / METADATA) and not (entry.path.parent / METADATA).exists():
        return "It is a whole export. Give its own path to grade it."
    return "" if os.path.exists(entry.path) else "Its folder is missing from the export."


def _one_line(text: object) -> str:
    return clean(" ".join(str(text).split()), 300)


def _number(text: Any) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except (TypeError, ValueError):
        return None
