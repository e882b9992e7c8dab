"""Record a class's scores in nbgrader's gradebook, so that `nbgrader export` gives them."""

from __future__ import annotations

import os
import sysconfig
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from labgrade.classroom.grades import Grade
from labgrade.classroom.tables import as_text
from labgrade.model.errors import Refusal
from labgrade.model.result import total

_OVERRIDE = "override"  # a cell worth nothing, which holds the difference that staff made


def record(path: Path, name: str, grades: Sequence[Grade], points: Mapping[str, float]) -> None:
    from nbgrader.api import Gradebook
    from sqlalchemy.exc import DatabaseError

    if missing := sum(each.score is None for each in grades):
        raise Refusal(
            f"{path} was left as it is: nbgrader would export a 0 for the {missing} without a "
            "score. Grade them again, or give them an override."
        )
    # nbgrader runs the `alembic` command to make a new gradebook.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    cells = {**{f"check-{exercise}": most for exercise, most in points.items()}, _OVERRIDE: 0.0}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # SQLAlchemy's, about nbgrader's queries
            with Gradebook(f"sqlite:///{path}") as book:
                _describe(book, name, cells)
                known = {student.id for student in book.students}
                for student, grade in zip(_ids(grades), tqdm(grades, "recording"), strict=True):
                    if student not in known:
                        _enrol(book, student, grade)
                    _enter(book, name, student, grade)
    except DatabaseError as error:
        raise Refusal(f"{path} cannot be used as nbgrader's gradebook: {error.orig}.") from None


def _describe(book: Any, name: str, cells: Mapping[str, float]) -> None:
    book.update_or_create_assignment(name)
    notebook = book.update_or_create_notebook(name, name)
    for old in notebook.grade_cells:
        if old.name.startswith("check-") and old.name not in cells:
            old.max_score = 0
    for cell, most in cells.items():
        book.update_or_create_grade_cell(cell, name, name, max_score=most, cell_type="code")


def _ids(grades: Sequence[Grade]) -> list[str]:
    """The first of id, email and name that is one student's alone."""
    students = [each.seat.student for each in grades]
    options = [[_field(text) for text in (s.sid, s.email, s.name) if text] for s in students]
    uses = Counter(text for each in options for text in set(each))
    return [
        next((text for text in each if uses[text] == 1), Path(grade.seat.page).stem)
        for each, grade in zip(options, grades, strict=True)
    ]


def _enrol(book: Any, student: str, grade: Grade) -> None:
    """A name is kept whole, since no rule can split every name."""
    who = grade.seat.student
    book.add_student(student, last_name=_field(who.name), email=_field(who.email))


def _enter(book: Any, name: str, student: str, grade: Grade) -> None:
    from nbgrader import api

    submitted = grade.seat.entry.submitted
    when = {"timestamp": submitted.isoformat()} if submitted else {}
    submission = book.update_or_create_submission(name, student, **when)
    notebook = next(each for each in submission.notebooks if each.name == name)
    earned = total(grade.exercises.values())
    difference = total([(grade.score or 0) - earned])
    scores = {f"check-{exercise}": score for exercise, score in grade.exercises.items()}
    scores[_OVERRIDE] = difference if grade.override else 0.0
    notebook.late_submission_penalty = 0.0 if grade.override else abs(difference)
    marks = {each.cell_id: each for each in notebook.grades}
    for cell in notebook.notebook.grade_cells:
        if cell.name == _OVERRIDE or cell.name.startswith("check-"):
            mark = marks.get(cell.id) or api.Grade(cell_id=cell.id, notebook=notebook)
            mark.auto_score, mark.needs_manual_grade = scores.get(cell.name, 0.0), False
            book.db.add(mark)
    book.db.commit()


def _field(text: str) -> str:
    """nbgrader's export quotes nothing, so a comma would shift the score to another column."""
    return as_text(" ".join(text.replace(",", " ").replace('"', "").split()))
