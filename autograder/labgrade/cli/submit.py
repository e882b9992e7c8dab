"""`labgrade submit`: write the zip to upload, and show the grade that it gets."""

from __future__ import annotations

import os
from dataclasses import replace

from rich.console import Console

from labgrade.cli.targets import course_folder, find_targets
from labgrade.grading.grader import open_grader
from labgrade.model.documents import write_zip
from labgrade.model.errors import Refusal
from labgrade.model.result import Result
from labgrade.report.terminal import make_console, print_result
from labgrade.report.text import clean
from labgrade.sandbox.host.sandbox import confinement_needed
from labgrade.submission.finding import Submission, find_submission


def submit(what: str) -> None:
    """Pack one assignment's notebook and helper files in build/submissions/."""
    course = course_folder()
    (assignment, path), *others = find_targets(what)
    if others:
        raise Refusal("Submit one assignment at a time, as in `labgrade submit a3`.")
    submission = find_submission(path, assignment)
    files = submission.packed(assignment.name)
    upload = course.build / "submissions" / f"{assignment.name}.zip"
    write_zip(upload, files)

    # The zip itself is graded, so that what is shown is what Gradescope will get.
    with open_grader(assignment, confined=confinement_needed(assignment, path)) as grader:
        result = grader.grade(upload)
    result = replace(
        result,
        file=str(submission.file.path),
        saved=submission.file.saved,
        notes=(*submission.notes, *result.notes),
    )
    console = make_console()
    print_result(console, result, assignment.title)
    console.line()
    _warn_of_empty_answers(console, result)
    contents = clean(", ".join(files))
    console.print(f"Wrote {os.path.relpath(upload)} ({contents}).", style="bold", soft_wrap=True)
    console.print("Upload it to Gradescope. Nothing is handed in until you do.")
    if submission.other_copies:
        _warn_of_other_copies(console, submission, assignment.notebook.name)


def _warn_of_empty_answers(console: Console, result: Result) -> None:
    required = [each for each in result.exercises if each.points and not each.is_bonus]
    not_started = [each.name for each in required if each.status == "not started"]
    if not_started:
        console.print(f"Warning: not started: {', '.join(not_started)}.", style="yellow")
    for answer in result.answers:
        if not answer.text:
            console.print(f"Warning: unanswered: {answer.title}", style="yellow")


def _warn_of_other_copies(console: Console, submission: Submission, graded_name: str) -> None:
    others = ", ".join(str(each.path) for each in submission.other_copies)
    warning = (
        f"Warning: this packed {submission.file.path}, and NOT your work in {others}. "
        f"To hand in another copy, rename it to {graded_name} and submit again."
    )
    console.print(clean(warning), style="bold yellow", soft_wrap=True)
