"""The commands that a student runs."""

from __future__ import annotations

import json
import os
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from labgrade.course import Assignment, find_course, installed_course
from labgrade.errors import Refusal
from labgrade.grading import Grader
from labgrade.manifest import load_manifest
from labgrade.reading.submission import find_submission, identify
from labgrade.report.gradescope import to_gradescope
from labgrade.report.terminal import make_console, print_result
from labgrade.result import Result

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
    console = make_console()
    if watch:
        from labgrade.commands.watch import watch_and_grade

        watch_and_grade(console, jobs, exercises, hidden=hidden)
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
    chosen, console = find_course().assignment(assignment), make_console()
    if chosen.course.root.name == "content" and chosen.course.root == installed_course().root:
        raise Refusal("Run this in your course folder, the one that `labgrade init` made.")
    submission = find_submission(chosen.folder, chosen)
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
    from labgrade.handout import install_handout

    written, kept = install_handout(installed_course(), Path(folder).expanduser())
    print(f"Wrote {len(written)} files to {folder}. Its README.md says how to start.")
    for name in kept:
        print(f"Kept your work in {name}.")


def _jobs(what: str | None) -> list[Job]:
    course = find_course()
    if what is None or not _is_path(what, [each.name for each in course.assignments]):
        return [(each, each.folder) for each in course.select(what)]
    path = Path(what).expanduser()
    return [(each, path) for each in identify(path, course)]


def _is_path(what: str, names: Sequence[str]) -> bool:
    if what.isidentifier() and any(name.startswith(what.lower()) for name in names):
        return False
    return not what.isidentifier() or os.path.exists(what)


def _having(exercises: Sequence[str], jobs: list[Job]) -> list[Job]:
    if not exercises:
        return jobs
    having = [job for job in jobs if exercises[0] in load_manifest(job[0]).names]
    if not having and len(jobs) > 1:
        raise Refusal(f"No assignment has an exercise called '{exercises[0]}'.")
    for assignment, _ in having or jobs:
        load_manifest(assignment).require(exercises)
    return having
