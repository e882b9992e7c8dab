"""The command that grades a whole class."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from labgrade.classroom.grades import GRADESCOPE_FAULT, NOT_REGRADED, Grade
from labgrade.classroom.pool import cores
from labgrade.classroom.records import Move
from labgrade.classroom.regrade import Summary, regrade
from labgrade.model.course import find_course
from labgrade.model.errors import Refusal
from labgrade.model.result import total
from labgrade.model.words import counted
from labgrade.platforms import nbgrader
from labgrade.report.text import clean, points

_SHOWN = 20  # lines of each list


def grade_class(
    assignment: str,
    path: str,
    out: str,
    jobs: int | None = None,
    gradebook: str | None = None,
    student: str | None = None,
    forget: Sequence[str] = (),
) -> int:
    """Grade the submissions at `path` into `out`. Return 1 if anyone is left without a score."""
    if jobs is not None and jobs < 1:
        raise Refusal("--jobs must be 1 or more.")
    chosen = find_course().assignment(assignment)
    summary = regrade(
        chosen,
        _absolute(path),
        _absolute(out),
        jobs=jobs or cores(),
        student=student,
        forget=forget,
    )
    _print_summary(chosen.name, summary)
    print(f"Wrote grades.csv, moved.csv, report.html and feedback{os.sep} in {out}.")
    unscored = sum(grade.score is None for grade in summary.grades)
    if gradebook:
        if unscored:
            raise Refusal(
                f"{gradebook} was left as it is: nbgrader would export a 0 for the {unscored} "
                "without a score. Grade them again, or give them an override."
            )
        entries = [_gradebook_entry(grade) for grade in summary.grades]
        nbgrader.record(_absolute(gradebook), chosen.name, entries, summary.points)
        print(f"Recorded the scores in {gradebook}.")
    return 1 if unscored else 0


def _absolute(path: str) -> Path:
    return Path(path).expanduser().resolve()


def _gradebook_entry(grade: Grade) -> nbgrader.GradebookEntry:
    assert grade.score is not None
    late_penalty = 0.0
    if grade.late_percent and not grade.override:
        late_penalty = total([grade.earned - grade.score])
    return nbgrader.GradebookEntry(
        name=grade.student.name,
        email=grade.student.email,
        sid=grade.student.sid,
        unique_id=Path(grade.student.page).stem,
        submitted=grade.submission.submitted,
        exercises=grade.exercises,
        late_penalty=late_penalty,
        score=grade.score,
    )


def _print_summary(assignment: str, summary: Summary) -> None:
    grades = summary.grades
    students = counted(len(grades), "student")
    submissions = counted(len({grade.submission.name for grade in grades}), "submission")
    print(f"{assignment}: {students}, {submissions}, {summary.graded} graded in this run.")
    _print_list("Added to the class", [_score(grade) for grade in summary.added])
    _print_list("Scores that moved", [_move(move) for move in summary.moves], "moved.csv")
    if not summary.moves and any(grade.before is not None for grade in grades):
        print("Scores that moved: none")
    scored = [grade for grade in grades if grade.score is not None]
    _print_list("Worth a look", [_remark(grade) for grade in scored if _own_remarks(grade)])
    _print_list(
        "NO GRADE ON GRADESCOPE (its autograder failed, and shows a 0; run it again there)",
        [_score(grade) for grade in grades if grade.submission.gradescope_fault],
    )
    _print_list(
        "NO SCORE GIVEN (the next run tries again)",
        [_remark(grade) for grade in grades if grade.score is None],
    )
    for warning in summary.warnings:
        print(f"Warning: {warning}")


def _print_list(title: str, lines: Sequence[str], file: str = "grades.csv") -> None:
    if lines:
        print(f"{title}: {len(lines)}")
    for line in lines[:_SHOWN]:
        print(" ", clean(" ".join(line.split()), 400))
    if len(lines) > _SHOWN:
        print(f"  and {len(lines) - _SHOWN} more in {file}")


def _own_remarks(grade: Grade) -> str:
    """Return the remarks that have no list or warning to themselves."""
    return grade.remarks.replace(NOT_REGRADED, "").replace(GRADESCOPE_FAULT, "").strip()


def _move(move: Move) -> str:
    change = f"{points(move.before)} -> {points(move.after)}"
    return f"{move.name} ({move.submission}): {change} ({move.why})"


def _score(grade: Grade) -> str:
    if grade.score is None:
        return f"{_who(grade)}: no score"
    return f"{_who(grade)}: {points(grade.score)}"


def _remark(grade: Grade) -> str:
    return f"{_who(grade)}: {_own_remarks(grade)}"


def _who(grade: Grade) -> str:
    return f"{grade.student.name} ({grade.submission.name})"
