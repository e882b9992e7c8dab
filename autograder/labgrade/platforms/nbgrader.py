"""Record a class's scores in nbgrader's gradebook, so that `nbgrader export` gives them."""

from __future__ import annotations

import os
import subprocess
import sysconfig
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from tqdm import tqdm

from labgrade.model.errors import Refusal
from labgrade.model.result import total
from labgrade.platforms.spreadsheet import as_text

_EXERCISE = "check-"  # what the name of an exercise's cell starts with
_OVERRIDE = "override"  # a cell worth nothing, which holds the difference that staff made


@dataclass(frozen=True)
class GradebookEntry:
    """One student's scores on one assignment."""

    name: str
    email: str
    sid: str
    unique_id: str  # for a student who shares all three of those with others
    submitted: datetime | None
    exercises: Mapping[str, float]
    late_penalty: float
    score: float  # what nbgrader is to export


def record(
    path: Path, assignment: str, entries: Sequence[GradebookEntry], points: Mapping[str, float]
) -> None:
    """Create or update a gradebook. Other students, assignments and cells are left as they are.

    `points` gives what each exercise is worth.
    """
    from sqlalchemy.exc import DatabaseError

    # nbgrader runs the `alembic` command to make a new gradebook.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    is_new = not path.exists()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # SQLAlchemy's, about nbgrader's queries
            _record(path, assignment, entries, points)
    except (DatabaseError, subprocess.CalledProcessError) as error:
        if is_new:
            path.unlink(missing_ok=True)  # nbgrader cannot open one that is half made
        cause = getattr(error, "orig", "it could not be created")
        raise Refusal(f"{path} cannot be used as nbgrader's gradebook: {cause}.") from None


def _record(
    path: Path, assignment: str, entries: Sequence[GradebookEntry], points: Mapping[str, float]
) -> None:
    from nbgrader.api import Gradebook

    with Gradebook(f"sqlite:///{path}") as book:
        _describe(book, assignment, points)
        known = {student.id for student in book.students}
        for student, entry in zip(_ids(entries), tqdm(entries, "recording"), strict=True):
            if student not in known:
                # A name is kept whole, since no rule can split every name.
                book.add_student(student, last_name=_field(entry.name), email=_field(entry.email))
            scores = {name: entry.exercises.get(name, 0.0) for name in points}
            _enter(book, assignment, student, entry, scores)


def _describe(book: Any, assignment: str, points: Mapping[str, float]) -> None:
    """Give the assignment a cell for each exercise. One that has gone is worth nothing."""
    cells = {_EXERCISE + name: most for name, most in points.items()}
    cells[_OVERRIDE] = 0.0
    book.update_or_create_assignment(assignment)
    notebook = book.update_or_create_notebook(assignment, assignment)
    for cell in notebook.grade_cells:
        if cell.name.startswith(_EXERCISE) and cell.name not in cells:
            cell.max_score = 0
    for name, most in cells.items():
        book.update_or_create_grade_cell(
            name, assignment, assignment, max_score=most, cell_type="code"
        )


def _ids(entries: Sequence[GradebookEntry]) -> list[str]:
    """Return for each student the first of id, email and name that is theirs alone."""
    options = [
        [_field(text) for text in (entry.sid, entry.email, entry.name) if text] for entry in entries
    ]
    uses = Counter(text for texts in options for text in set(texts))
    return [
        next((text for text in texts if uses[text] == 1), entry.unique_id)
        for texts, entry in zip(options, entries, strict=True)
    ]


def _enter(
    book: Any, assignment: str, student: str, entry: GradebookEntry, scores: Mapping[str, float]
) -> None:
    from nbgrader.api import Grade

    when = {"timestamp": entry.submitted.isoformat()} if entry.submitted else {}
    submission = book.update_or_create_submission(assignment, student, **when)
    notebook = next(notebook for notebook in submission.notebooks if notebook.name == assignment)
    notebook.late_submission_penalty = entry.late_penalty
    by_cell = {_EXERCISE + name: score for name, score in scores.items()}
    by_cell[_OVERRIDE] = total([entry.score, entry.late_penalty, -total(scores.values())])
    grades = {grade.cell_id: grade for grade in notebook.grades}
    for cell in notebook.notebook.grade_cells:
        if cell.name == _OVERRIDE or cell.name.startswith(_EXERCISE):
            grade = grades.get(cell.id) or Grade(cell_id=cell.id, notebook=notebook)
            grade.auto_score = by_cell.get(cell.name, 0.0)
            grade.needs_manual_grade = False
            book.db.add(grade)
    book.db.commit()


def _field(text: str) -> str:
    """nbgrader's export quotes nothing, so a comma would shift the score to another column."""
    return as_text(" ".join(text.replace(",", " ").replace('"', "").split()))
