"""The command that grades a whole class."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from labgrade.classroom.grades import Grade
from labgrade.classroom.pool import cores
from labgrade.classroom.regrade import regrade
from labgrade.model.course import find_course
from labgrade.model.errors import Refusal
from labgrade.platforms.nbgrader import record
from labgrade.report.text import clean, points

_SHOWN = 20


def grade_class(
    assignment: str, path: str, out: str, jobs: int | None = None, gradebook: str | None = None
) -> int:
    """Return 1 if anyone is left without a score."""
    if jobs is not None and jobs < 1:
        raise Refusal("--jobs must be 1 or more.")
    chosen, folder = find_course().assignment(assignment), _absolute(out)
    summary = regrade(chosen, _absolute(path), folder, jobs or cores())
    grades = summary.grades
    moved = [each for each in grades if each.movement]
    unscored = [each for each in grades if each.score is None]
    remarked = [each for each in grades if each.remarks and each.score is not None]

    print(
        f"{chosen.name}: {len(grades)} students, {len({each.seat.entry for each in grades})} "
        f"submissions, {summary.graded} graded in this run."
    )
    if any(each.before is not None for each in grades):
        _print_list("Scores that moved", "moved.csv", [_move(each) for each in moved])
    if remarked:
        _print_list("Worth a look", "grades.csv", [_remark(each) for each in remarked])
    if unscored:
        _print_list("NO SCORE GIVEN", "grades.csv", [_remark(each) for each in unscored])
    for warning in summary.warnings:
        print(f"Warning: {warning}")
    print(f"Wrote grades.csv, moved.csv, report.html and feedback{os.sep} in {out}.")
    if gradebook:
        record(_absolute(gradebook), chosen.name, grades, summary.points)
        print(f"Recorded the scores in {gradebook}.")
    return int(bool(unscored))


def _absolute(path: str) -> Path:
    return Path(path).expanduser().resolve()


def _print_list(title: str, file: str, lines: Sequence[str]) -> None:
    print(f"{title}: {len(lines) or 'none'}")
    for line in lines[:_SHOWN]:
        print(" ", clean(" ".join(line.split()), 400))
    if len(lines) > _SHOWN:
        print(f"  and {len(lines) - _SHOWN} more in {file}")


def _move(grade: Grade) -> str:
    change = f"{points(grade.before or 0)} -> {points(grade.autograded or 0)}"
    return f"{_who(grade)}: {change} ({grade.movement})"


def _remark(grade: Grade) -> str:
    return f"{_who(grade)}: {grade.remarks}"


def _who(grade: Grade) -> str:
    return f"{grade.seat.student.name} ({grade.seat.entry.name})"
