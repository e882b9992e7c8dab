"""Rebuild a class's record from grades.csv and moved.csv, for a folder whose database has none.

That is so when version 1 wrote the folder, and when its hidden files were deleted or left behind.
"""

from __future__ import annotations

import csv
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from labgrade.classroom.records import (
    ClassRecord,
    LastScore,
    Move,
    RecoveredRow,
    SubmissionRecord,
    make_student,
)
from labgrade.classroom.tables import COLUMNS
from labgrade.model.errors import Refusal
from labgrade.platforms.spreadsheet import from_text

Row = dict[str, str]


def recover(
    out: Path, stored_scores: Mapping[str, LastScore], exercises: Collection[str]
) -> ClassRecord:
    """Return the record that an output folder's tables show. With no tables it is empty.

    A table that is not as a run wrote it is refused, since the next would be written over it.
    """
    path = out / "grades.csv"
    try:
        groups = defaultdict(list)
        for row in _rows(path):
            if not _exercises(row).keys() & set(exercises):
                raise Refusal(
                    f"{path} holds the grades of another assignment. Choose another --out."
                )
            groups[row["submission"]].append(row)
        submissions = [_submission(rows, out, stored_scores) for rows in groups.values()]
        path = out / "moved.csv"
        moves = [_move(row) for row in _rows(path)]
    except (LookupError, ValueError, csv.Error):
        raise Refusal(
            f"{path} is not as grade-class wrote it, so it cannot be added to. Move it out of the "
            "folder, and grade the whole class."
        ) from None
    last_scores = {
        student.key: LastScore(submission.fingerprint, row.autograded)
        for submission in submissions
        for student, row in zip(submission.students, submission.recovered, strict=True)
        if row.autograded is not None
    }
    return ClassRecord(submissions, {**last_scores, **stored_scores}, moves, len(moves))


def _rows(path: Path) -> list[Row]:
    if not path.exists():
        return []
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    return [dict(zip(header, map(from_text, row), strict=True)) for row in rows if any(row)]


def _submission(
    rows: Sequence[Row], out: Path, scores: Mapping[str, LastScore]
) -> SubmissionRecord:
    first = rows[0]
    students = tuple(
        make_student(row["name"], row["email"], row["sid"], row["submission"], position)
        for position, row in enumerate(rows)
    )
    submission = SubmissionRecord(
        name=first["submission"],
        source=first["submission"],
        origin="export" if first["submitted"] else "folder",
        students=students,
        identified=bool(first["submitted"] or first["email"] or first["sid"]),
        attempts=int(first["attempts"]),
        gradescope_score=_number(first["gradescope_score"]),
        recovered=tuple(
            _row(row, out / student.page) for row, student in zip(rows, students, strict=True)
        ),
    )
    if first["submitted"]:
        submission = replace(submission, submitted=datetime.fromisoformat(first["submitted"]))
    if students[0].key in scores and first["autograded"]:
        submission = replace(submission, fingerprint=scores[students[0].key].fingerprint)
    return submission


def _row(row: Row, page: Path) -> RecoveredRow:
    return RecoveredRow(
        score=_number(row["score"]),
        override_reason=row["override_reason"],
        autograded=_number(row["autograded"]),
        exercises={name: float(cell) for name, cell in _exercises(row).items() if cell},
        late_percent=float(row["late_percent"]),
        refused=row["status"] == "refused",
        remarks=row["remarks"],
        page=page.read_text(encoding="utf-8") if page.is_file() else "",
    )


def _exercises(row: Row) -> Row:
    if not set(COLUMNS) <= row.keys():
        raise LookupError
    return {
        column.removesuffix(" (exercise)"): cell
        for column, cell in row.items()
        if column not in COLUMNS
    }


def _move(row: Row) -> Move:
    who = row["name"], row["email"], row["sid"], row["submission"]
    return Move(*who, float(row["before"]), float(row["after"]), row["why"], row.get("when", ""))


def _number(cell: str) -> float | None:
    return float(cell) if cell else None
