"""The text of grades.csv and moved.csv."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import astuple, fields

from labgrade.classroom.grades import Grade
from labgrade.classroom.records import Move
from labgrade.platforms.spreadsheet import Cell, to_csv

_BEFORE_EXERCISES = ("name", "email", "sid", "submission", "score", "status")
_AFTER_EXERCISES = (
    "late_percent",
    "autograded",
    "gradescope_score",
    "override_reason",
    "submitted",
    "attempts",
    "group",
    "remarks",
    "feedback",
)
COLUMNS = (*_BEFORE_EXERCISES, *_AFTER_EXERCISES)


def grades_table(grades: Iterable[Grade], exercises: Sequence[str]) -> str:
    """Return grades.csv, with a column for each exercise."""
    columns = [f"{name} (exercise)" if name in COLUMNS else name for name in exercises]
    header = [*_BEFORE_EXERCISES, *columns, *_AFTER_EXERCISES]
    return to_csv([header, *(_row(grade, exercises) for grade in grades)])


def moved_table(moves: Iterable[Move]) -> str:
    """Return moved.csv."""
    return to_csv([[field.name for field in fields(Move)], *map(astuple, moves)])


def _row(grade: Grade, exercises: Sequence[str]) -> list[Cell]:
    student, submission = grade.student, grade.submission
    absent = None if grade.autograded is None else 0.0
    return [
        student.name,
        student.email,
        student.sid,
        submission.name,
        grade.score,
        grade.status,
        *(grade.exercises.get(name, absent) for name in exercises),
        grade.late_percent,
        grade.autograded,
        submission.gradescope_score,
        grade.override_reason,
        submission.submitted.isoformat(timespec="seconds") if submission.submitted else "",
        submission.attempts,
        ", ".join(grade.entry.partners),
        grade.remarks,
        student.page,
    ]
