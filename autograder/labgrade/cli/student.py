"""The commands that a student runs."""

from __future__ import annotations

import json
import os
import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import labgrade
from labgrade.grading.grader import Grader
from labgrade.model.course import Assignment, Course, find_course, installed_course
from labgrade.model.errors import Refusal
from labgrade.model.manifest import load_manifest
from labgrade.model.result import Result
from labgrade.platforms.gradescope.results import to_gradescope
from labgrade.report.terminal import make_console, print_result
from labgrade.submission.finding import find_submission, identify

Job = tuple[Assignment, Path]


def grade(
    what: str | None, exercises: Sequence[str], watch: bool, as_json: bool, hidden: bool
) -> None:
    try:
        jobs = _having(exercises, _jobs(what))
    except Refusal as refusal:
        if as_json:
            print(json.dumps(to_gradescope(Result("", refusal=str(refusal))), indent=1))
        raise
    if as_json and len(jobs) > 1:
        raise Refusal(
            "--json reports on one assignment. Name it, as in `labgrade grade a3 --json`."
        )
    if watch and (as_json or hidden):
        raise Refusal(
            "--watch shows the public tests, so it goes with neither --json nor --hidden."
        )
    console = make_console()
    if watch:
        from labgrade.cli.watch import watch_and_grade

        watch_and_grade(console, jobs, exercises)
        return
    for number, (assignment, path) in enumerate(jobs):
        with Grader(assignment, hidden=hidden) as grader:
            result = grader.grade(path, only=exercises)
        if as_json:
            print(json.dumps(to_gradescope(result), indent=1))
        else:
            console.line(number > 0)
            print_result(console, result, assignment.title)


def submit(assignment: str) -> None:
    _require_course_folder(find_course())
    (chosen, path), *others = _jobs(assignment)
    if others:
        raise Refusal("Submit one assignment at a time, as in `labgrade submit a3`.")
    submission, console = find_submission(path, chosen), make_console()
    target = chosen.course.build / "submissions" / f"{chosen.name}.zip"
    target.parent.mkdir(parents=True, exist_ok=True)
    suffix = ".py" if submission.file.suffix == ".py" else ".ipynb"
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(chosen.name + suffix, submission.file.content)
        for name, source in submission.helpers.items():
            archive.writestr(name, source)
    # The zip itself is graded, so that what is shown is what Gradescope will get.
    with Grader(chosen) as grader:
        result = grader.grade(target)
    shown = replace(
        result,
        file=str(submission.file.path),
        saved=submission.file.saved,
        notes=(*submission.notes, *result.notes),
    )
    print_result(console, shown, chosen.title)
    console.line()
    unstarted = [
        each.name for each in result.exercises if each.status == "not started" and each.points
    ]
    if unstarted:
        console.print(f"Warning: not started: {', '.join(unstarted)}.", style="yellow")
    for answer in result.answers:
        if not answer.text:
            console.print(f"Warning: unanswered: {answer.title}", style="yellow")
    contents = ", ".join([chosen.name + suffix, *submission.helpers])
    console.print(f"Wrote {os.path.relpath(target)} ({contents}).", style="bold", soft_wrap=True)
    console.print("Upload it to Gradescope. Nothing is handed in until you do.")


def init(folder: str) -> None:
    from labgrade.authoring.handout import install_handout

    target = Path(os.path.expanduser(folder))
    written, kept = install_handout(installed_course(), target)
    count = f"{len(written)} file{'s' * (len(written) > 1)}"
    done = f"Wrote {count} to {target}" if written else f"{target} is up to date"
    print(f"{done}. Its README.md says how to start.")
    for name in kept:
        print(f"Kept your work in {name}.")


def _jobs(what: str | None) -> list[Job]:
    course = find_course()
    if what and (path := _as_path(what, course)):
        return [(each, path) for each in identify(path, course)]
    chosen = course.select(what)
    _require_course_folder(course)
    return [(each, each.folder) for each in chosen]


def _as_path(what: str, course: Course) -> Path | None:
    """A bare `a3` is the assignment, even beside a folder of that name."""
    if any(each.name.startswith(what.strip().lower()) for each in course.assignments):
        return None
    path = Path(os.path.expanduser(what))
    # A file that is not there must never be stood in for by the course's own copy.
    return path if os.path.exists(path) or re.search(r"[/\\.]", what) else None


def _require_course_folder(course: Course) -> None:
    if course.root.parent == Path(labgrade.__file__).parent:  # the wheel's copy has no notebooks
        raise Refusal(
            "This is not a course folder. Go to yours, or make one with `labgrade init DIR`."
        )


def _having(exercises: Sequence[str], jobs: list[Job]) -> list[Job]:
    if not exercises:
        return jobs
    having = [job for job in jobs if exercises[0] in load_manifest(job[0]).names]
    if not having and len(jobs) > 1:
        raise Refusal(f"No assignment has an exercise called '{exercises[0]}'.")
    for assignment, _ in having or jobs:
        load_manifest(assignment).require(exercises)
    return having
