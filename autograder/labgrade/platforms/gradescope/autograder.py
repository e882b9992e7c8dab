"""What run_autograder starts: grade /autograder/submission into results.json.

run_autograder has already written a results.json which says that it is not a grade. Any fault
leaves that in place, and its traceback goes to the run's output, which only staff see.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
from pathlib import Path

from labgrade.grading.grader import open_grader
from labgrade.grading.lateness import apply_late_policy
from labgrade.model.course import Assignment, load_course
from labgrade.model.documents import write_atomically
from labgrade.platforms.gradescope.metadata import read_dates
from labgrade.platforms.gradescope.results import Json, not_a_grade, to_gradescope


def grade_submission(root: Path) -> None:
    """Grade the submission under `root`, and only then put a grade in results.json."""
    results, submission = root / "results" / "results.json", root / "submission"
    submitted, due = read_dates(root / "submission_metadata.json")
    if due:  # so that a regrade after a fault still knows of an extension
        _write(results, not_a_grade(due))
    assignment = _assignment(root)
    submission.mkdir(exist_ok=True)
    with open_grader(assignment, hidden=True, secrets=[results]) as grader:
        result = grader.grade(submission)
    result = apply_late_policy(result, assignment.course.late, submitted, due or assignment.due)
    _write(results, to_gradescope(result))


def self_test(root: Path) -> None:
    """Raise unless the reference gets full marks here, and the course's packages can be used."""
    assignment = _assignment(root)
    with open_grader(assignment, hidden=True) as grader:
        grader.require_current_release()
    for name in filter(str.isidentifier, assignment.packages):  # the others are pip's names
        importlib.import_module(name)


def _write(path: Path, report: Json) -> None:
    write_atomically(path, json.dumps(report, indent=1, allow_nan=False).encode())


def _assignment(root: Path) -> Assignment:
    name = (root / "source" / "assignment.txt").read_text(encoding="utf-8")
    return load_course(root / "source").assignment(name)


if __name__ == "__main__":
    if "--self-test" in sys.argv:
        self_test(Path(sys.argv[1]))
    else:
        grade_submission(Path(sys.argv[1]))
    sys.stderr.flush()
    os._exit(0)  # unloading torch would take a fifth of the whole run
