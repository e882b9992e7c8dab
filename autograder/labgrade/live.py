"""`check` in a notebook: the public tests, on the kernel's own objects."""

from __future__ import annotations

import inspect
import os
from collections.abc import Sequence
from typing import Any

from labgrade.course import Assignment, find_course
from labgrade.errors import Refusal
from labgrade.grading import Grader
from labgrade.judge.suite import Suite
from labgrade.reading.notebook import Cell
from labgrade.reading.program import Program
from labgrade.report.notebook import Bundle, overview, verdict
from labgrade.result import ExerciseResult
from labgrade.worker.inline import InlineWorker
from labgrade.worker.job import Job


class Checker:
    def __init__(self, assignment: str) -> None:
        self._grader = _LiveGrader(find_course().assignment(assignment))

    def __call__(self, exercise: str | None = None) -> None:
        """Check one exercise by name, or with no name show how far you have got."""
        manifest = self._grader.manifest
        if exercise is None:
            withheld = sum(each.hidden_points for each in manifest.exercises)
            _display(overview(self._grade(manifest.names), withheld))
            return
        (result,) = self._grade([getattr(exercise, "__name__", exercise)])
        _display(verdict(result))
        # nbgrader takes a cell that does not raise for one that has passed.
        if "NBGRADER_EXECUTION" in os.environ and result.score < result.points:
            raise AssertionError(f"{result.name}: {result.status}")

    def ready(self, *exercises: str) -> bool:
        """Whether an experiment can run, which it can once the exercises that it uses pass."""
        waiting = [each.name for each in self._grade(exercises) if each.status != "passed"]
        if waiting:
            print(
                f"This cell uses your own code. It will run once these pass: {', '.join(waiting)}."
            )
        return not waiting

    def _grade(self, names: Sequence[str]) -> list[ExerciseResult]:
        grader = self._grader
        grader.manifest.require(names)
        grader.namespace = namespace = _notebook_globals()
        program = _LiveProgram(namespace, grader)
        # Prerequisites are run too, so that a failure can be put down to them.
        needs = [
            need
            for each in grader.manifest.exercises
            if each.name in names
            for need in each.test_needs
        ]
        results = grader.grade_program(program, names).exercises
        if any(each.status == "failed" for each in results):
            results = grader.grade_program(program, program.reach([*names, *needs])).exercises
        return [each for each in results if each.name in names]


class _LiveGrader(Grader):
    def __init__(self, assignment: Assignment) -> None:
        super().__init__(assignment)
        self.namespace: dict[str, Any] = {}
        self.suite = Suite(assignment, hidden=False)

    def worker(self, job: Job) -> InlineWorker:
        return InlineWorker(self.namespace)


class _LiveProgram(Program):
    """Reads the cells that have been run, which is all that a kernel knows of its notebook."""

    def __init__(self, namespace: dict[str, Any], grader: Grader) -> None:
        self._namespace = namespace
        # Keep each cell's latest run, so that going back to an earlier answer counts.
        history = list(dict.fromkeys(reversed(namespace.get("_ih", []))))[::-1]
        super().__init__([Cell("code", text, "its cell") for text in history], grader.manifest)

    def defines(self, name: str) -> bool:
        return name in self._namespace or name in self.exercises

    def started(self, name: str) -> bool:
        """Without a history, as in a script, the only way to tell is to call it."""
        return name in self._namespace and ("_ih" not in self._namespace or super().started(name))


def _notebook_globals() -> dict[str, Any]:
    frame = inspect.currentframe()
    while frame and frame.f_globals is globals():
        frame = frame.f_back
    if frame is None:
        raise Refusal("Call check from a notebook's cell.")
    return frame.f_globals


def _display(bundle: Bundle) -> None:
    from IPython import get_ipython
    from IPython.display import display

    if get_ipython():
        display(bundle, raw=True)
    else:
        print(bundle["text/plain"])
