"""`check` in a notebook: the public tests, on the kernel's own objects."""

from __future__ import annotations

import inspect
import os
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from labgrade.grading.grader import Grader
from labgrade.judge.suite import Suite
from labgrade.live.drift import Drift
from labgrade.live.kernel import KernelProgram, current_shell, history_of
from labgrade.model.course import Assignment, find_course
from labgrade.model.errors import Fault, Refusal
from labgrade.model.given import tests_version
from labgrade.model.result import ExerciseResult
from labgrade.report.feedback import Caveat
from labgrade.report.notebook import Bundle, overview, verdict
from labgrade.sandbox.host.job import Job
from labgrade.sandbox.inline import InlineWorker, state_restored
from labgrade.submission.finding import Submission, find_submission


class Checker:
    def __init__(self, assignment: str) -> None:
        history_of(current_shell())  # it records from now on
        with _without_traceback():
            self._assignment = find_course().assignment(assignment)
        self._grader: _KernelGrader | None = None

    def __call__(self, exercise: str | None = None) -> None:
        """Check one exercise by name, or with no name show how far you have got."""
        names = [] if exercise is None else [str(getattr(exercise, "__name__", exercise))]
        with self._grading() as grader:
            results = grader.results(names)
            caveats = grader.caveats(names)
            if not names:
                withheld = sum(each.hidden_points for each in grader.manifest.exercises)
                _display(overview(results, caveats, withheld))
                return
            (result,) = results
            _display(verdict(result, caveats))
        # nbgrader takes a cell that does not raise for one that has passed.
        if "NBGRADER_EXECUTION" in os.environ and result.score < result.points:
            raise _in_one_line(AssertionError(f"{result.name}: {result.status}"))

    def ready(self, *exercises: str) -> bool:
        """Whether an experiment can run, which it can once the exercises that it uses pass."""
        with self._grading() as grader:
            waiting = [each.name for each in grader.results(exercises) if each.status != "passed"]
        if waiting:
            advice = f"This cell uses your code. Run it again once these pass: {', '.join(waiting)}"
            print(textwrap.fill(f"{advice}.", 88))
        return not waiting

    @contextmanager
    def _grading(self) -> Iterator[_KernelGrader]:
        # It is kept only if all goes well: an interrupt leaves pytest in the middle of a test.
        grader, self._grader = self._grader, None
        with _without_traceback(), state_restored():
            if grader is None or grader.version != tests_version(self._assignment):
                grader = _KernelGrader(self._assignment)
            grader.kernel = KernelProgram(_notebook_globals(), grader.manifest)
            yield grader
        self._grader = grader


class _KernelGrader(Grader):
    kernel: KernelProgram

    def __init__(self, assignment: Assignment) -> None:
        super().__init__(assignment)
        self.version = tests_version(assignment)

    @cached_property
    def suite(self) -> Suite:
        return Suite(self.assignment, hidden=False)

    def worker(self, job: Job) -> InlineWorker:
        return InlineWorker(
            self.kernel.namespace,
            self.assignment.course.limits.test_seconds,
            self.kernel.helpers,
            obstacle=lambda roots: Drift(self.kernel, self.assignment, roots).error(),
        )

    def results(self, names: Sequence[str]) -> list[ExerciseResult]:
        self.manifest.require(names)
        self.memory = {}  # for this check alone, as any cell can change any object
        results = self.grade_program(self.kernel, names).exercises
        if names and any(each.status == "failed" for each in results):
            # Run what they use too, so that a failure can be put down to a prerequisite.
            used = self.kernel.reach(root for name in names for root in self._roots(name))
            results = self.grade_program(self.kernel, used).exercises
        return [each for each in results if not names or each.name in names]

    def caveats(self, names: Sequence[str]) -> list[Caveat]:
        saved = self._saved()
        drifts = [
            Drift(self.kernel, self.assignment, self._roots(name))
            for name in names or self.manifest.names
        ]
        return list(dict.fromkeys(caveat for drift in drifts for caveat in drift.caveats(saved)))

    def _saved(self) -> Submission | None:
        """What `make grade` would read. A hosted kernel has no such file."""
        if Path.cwd().is_relative_to(self.assignment.course.root):
            with suppress(Refusal, OSError):
                return find_submission(self.assignment.folder, self.assignment)
        return None

    def _roots(self, name: str) -> list[str]:
        return [name, *self.manifest.select([name])[0].test_needs]


def _notebook_globals() -> dict[str, Any]:
    """The globals of whoever called `check`."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") in (__name__, "contextlib"):
        frame = frame.f_back
    return frame.f_globals if frame else {}


@contextmanager
def _without_traceback() -> Iterator[None]:
    """These still raise, so that "Run All" stops."""
    try:
        yield
    except (Refusal, Fault) as problem:
        raise _in_one_line(problem) from None
    except KeyboardInterrupt:
        raise _in_one_line(KeyboardInterrupt("Interrupted, so there is no verdict.")) from None


def _in_one_line(error: BaseException) -> BaseException:
    vars(error)["_render_traceback_"] = lambda: [str(error)]  # IPython shows this instead
    return error


def _display(bundle: Bundle) -> None:
    if current_shell():
        from IPython.display import display

        display(bundle, raw=True)
    else:
        print(bundle["text/plain"])
