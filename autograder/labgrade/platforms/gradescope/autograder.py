"""What Gradescope's run_autograder starts: grade /autograder/submission into results.json."""

from __future__ import annotations

import json
import os
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from labgrade.grading.grader import Grader
from labgrade.grading.lateness import apply_late_policy
from labgrade.model.course import Assignment, load_course
from labgrade.model.errors import Refusal
from labgrade.model.result import Result
from labgrade.platforms.gradescope.metadata import read_dates
from labgrade.platforms.gradescope.results import fault_report, to_gradescope

_SECONDS_BETWEEN_WRITES = 1


def grade_submission(root: Path) -> None:
    """Whatever happens, results.json is there afterwards and says what."""
    results, submission = root / "results" / "results.json", root / "submission"
    written = time.monotonic()

    def write(report: dict[str, Any]) -> None:
        draft = results.with_suffix(".part")
        draft.write_text(json.dumps(report, indent=1), encoding="utf-8")
        draft.replace(results)

    def publish(result: Result) -> None:
        dated = apply_late_policy(result, assignment.course.late, submitted, due or assignment.due)
        write(to_gradescope(dated))

    def progress(so_far: Callable[[], Result]) -> None:
        nonlocal written
        if time.monotonic() - written > _SECONDS_BETWEEN_WRITES:
            publish(so_far())
            written = time.monotonic()

    try:
        assignment = _assignment(root)
        submitted, due = read_dates(root / "submission_metadata.json")
        submission.mkdir(exist_ok=True)
        with Grader(assignment, hidden=True, secrets=[results]) as grader:
            publish(grader.grade(submission, progress=progress))
    except Exception as error:
        traceback.print_exc()  # only staff see this, and it may quote a hidden test
        detail = str(error) if isinstance(error, Refusal) else ""
        write(fault_report(detail))


def self_test(root: Path) -> None:
    with Grader(_assignment(root), hidden=True) as grader:
        grader.require_current_release()


def _assignment(root: Path) -> Assignment:
    name = (root / "source" / "assignment.txt").read_text(encoding="utf-8")
    return load_course(root / "source").assignment(name)


if __name__ == "__main__":
    (self_test if "--self-test" in sys.argv else grade_submission)(Path(sys.argv[1]))
    sys.stderr.flush()
    os._exit(0)  # unloading torch would take a fifth of the whole run
