"""grades.csv and moved.csv, written so that a spreadsheet shows them as they are."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Sequence

from labgrade.classroom.grades import Grade
from labgrade.report.text import clean

Cell = str | float | None
_BEFORE = ("name", "email", "sid", "submission", "score", "status")
_AFTER = """late_percent autograded gradescope_score override_reason submitted attempts group
    remarks feedback"""


def grades_table(grades: Iterable[Grade], exercises: Sequence[str]) -> str:
    after = _AFTER.split()
    columns = [f"{name} (exercise)" if name in (*_BEFORE, *after) else name for name in exercises]
    return _csv([[*_BEFORE, *columns, *after], *(_row(each, exercises) for each in grades)])


def moved_table(grades: Iterable[Grade]) -> str:
    rows = (
        [*_who(each), each.before, each.autograded, each.movement]
        for each in grades
        if each.movement
    )
    return _csv([[*_BEFORE[:4], "before", "after", "why"], *rows])


def as_text(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    return "'" * text.lstrip().startswith(("=", "+", "-", "@")) + clean(text)


def _row(grade: Grade, exercises: Sequence[str]) -> list[Cell]:
    entry, absent = grade.seat.entry, None if grade.autograded is None else 0.0
    return [
        *_who(grade),
        grade.score,
        grade.status,
        *(grade.exercises.get(name, absent) for name in exercises),
        grade.late_percent,
        grade.autograded,
        entry.gradescope_score,
        grade.override.reason if grade.override else "",
        entry.submitted.isoformat(timespec="seconds") if entry.submitted else "",
        entry.attempts,
        ", ".join(grade.seat.partners),
        grade.remarks,
        grade.seat.page,
    ]


def _who(grade: Grade) -> list[Cell]:
    student = grade.seat.student
    return [student.name, student.email, student.sid, grade.seat.entry.name]


def _csv(rows: Iterable[Sequence[Cell]]) -> str:
    text = io.StringIO()
    text.write("\ufeff")  # without this mark, Excel garbles accents
    csv.writer(text).writerows(map(_shown, row) for row in rows)
    return text.getvalue()


def _shown(cell: Cell) -> str:
    return "" if cell is None else as_text(cell) if isinstance(cell, str) else f"{cell:.10g}"
