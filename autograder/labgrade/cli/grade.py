"""`labgrade grade`: run the tests on saved notebooks, and print the feedback."""

from __future__ import annotations

import json
from collections.abc import Sequence

from labgrade.cli.targets import find_targets, with_exercises
from labgrade.grading.grader import open_grader
from labgrade.model.errors import Refusal
from labgrade.model.result import Result
from labgrade.report.terminal import make_console, print_result
from labgrade.sandbox.host.sandbox import confinement_needed


def grade(
    what: str | None, exercises: Sequence[str], *, watch: bool, as_json: bool, hidden: bool
) -> None:
    """Grade an assignment, a path or everything. A low score is no failure of the command."""
    try:
        targets = with_exercises(find_targets(what), exercises)
    except Refusal as refusal:
        if as_json:
            _print_json(Result("", refusal=str(refusal)))
        raise
    if as_json and len(targets) > 1:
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

        watch_and_grade(console, targets, exercises)
        return
    for number, (assignment, path) in enumerate(targets):
        confined = "always" if hidden else confinement_needed(assignment, path)
        with open_grader(assignment, hidden=hidden, confined=confined) as grader:
            result = grader.grade(path, only=exercises)
        if as_json:
            _print_json(result)
            continue
        if number > 0:
            console.line()
        print_result(console, result, assignment.title)


def _print_json(result: Result) -> None:
    from labgrade.platforms.gradescope.results import to_gradescope

    print(json.dumps(to_gradescope(result), indent=1))
