"""What an output folder remembers between runs, as plain data.

These are stored as JSON. A new field needs a default; any other change needs a new `store.VERSION`.
"""

from __future__ import annotations

import hashlib
import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from typing import Literal


@dataclass(frozen=True)
class Student:
    """Someone who handed in work. Two with the same key are the same person."""

    key: str
    name: str
    email: str = ""
    sid: str = ""

    @property
    def page(self) -> str:
        """The feedback page's path. The hash keeps namesakes apart on any file system."""
        plain = unicodedata.normalize("NFKD", self.name).encode("ascii", "ignore").decode()
        words = "-".join(re.findall(r"[a-z0-9]+", plain.lower()))[:40] or "student"
        digest = hashlib.sha256(self.key.encode()).hexdigest()
        return f"feedback/{words}-{digest[:10]}.html"


@dataclass(frozen=True)
class RecoveredRow:
    """A student's row and page, taken from an output folder that has no copy of their files."""

    score: float | None
    override_reason: str
    autograded: float | None
    exercises: dict[str, float]
    late_percent: float
    refused: bool
    remarks: str
    page: str  # its HTML, or empty if it was missing


@dataclass(frozen=True)
class SubmissionRecord:
    """One piece of work, and what is known about who handed it in and when."""

    name: str  # as grades.csv shows it
    source: str  # the path that it was read from, going on into any zip
    origin: Literal["export", "folder", "single"]  # "single": the run's input held no other
    students: tuple[Student, ...]
    identified: bool = False  # the export or staff named the students, and not the file's name
    fingerprint: str = ""  # of its files, or empty if there are none to grade
    problem: str = ""  # why there are none, through no fault of the student's
    remark: str = ""  # for staff
    submitted: datetime | None = None
    due: datetime | None = None
    attempts: int = 1
    other_attempts: tuple[str, ...] = ()  # their names, as far as the export gives them
    superseded: bool = False  # a later run's export had another attempt as the active one
    gradescope_score: float | None = None
    gradescope_fault: bool = False  # the autograder there gave no grade
    recovered: tuple[RecoveredRow, ...] = ()  # one for each student, in place of files

    @property
    def has_files(self) -> bool:
        """Whether its files were read, by this run or by one that kept a copy."""
        return bool(self.fingerprint) and not self.recovered


@dataclass(frozen=True)
class LastScore:
    """The autograded score that a student last had, and the fingerprint of the work."""

    fingerprint: str
    score: float


@dataclass(frozen=True)
class Move:
    """A change in a student's autograded score. The fields are the columns of moved.csv."""

    name: str
    email: str
    sid: str
    submission: str
    before: float
    after: float
    why: str
    when: str = ""


@dataclass(frozen=True)
class ClassRecord:
    """All that finished runs have recorded."""

    submissions: list[SubmissionRecord]  # the latest to be added or changed comes last
    last_scores: dict[str, LastScore]  # by student's key
    moves: list[Move]  # oldest first
    moves_reported: int  # how many of them a finished run has shown to staff


def make_student(name: str, email: str, sid: str, submission: str, position: int = 0) -> Student:
    """Return the student at a position in a submission's list of submitters.

    Only an email, or else an id with the same name, makes two submitters one student.
    """
    if email:
        key = folded(email)
    elif sid:
        key = f"{sid}/{folded(name)}"
    else:
        key = f"{submission!a}/{position}"
    return Student(key, name, email, sid)


def folded(text: str) -> str:
    """Return text in a form that ignores case, spacing and how accents were typed."""
    return unicodedata.normalize("NFKC", " ".join(text.split())).casefold()
