"""`check` in a notebook: the public tests, on the kernel's own objects."""

from __future__ import annotations

import inspect
import os
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from labgrade.grading.attempt import Attempt
from labgrade.grading.runner import Runner
from labgrade.judge.suite import Suite, load_suite
from labgrade.live.caveats import Comparison
from labgrade.live.files import caveats_on_files, restore_missing_files
from labgrade.live.kernel import KernelProgram, current_shell, history_of
from labgrade.live.saved import Saved, find_saved
from labgrade.model.course import Assignment, find_course
from labgrade.model.errors import Fault, Refusal
from labgrade.model.given import tests_version
from labgrade.model.manifest import load_manifest
from labgrade.model.result import ExerciseResult
from labgrade.report.feedback import Caveat
from labgrade.report.notebook import Bundle, not_ready, overview, verdict
from labgrade.sandbox.inline import InlineSession, state_restored


class Checker:
    """A notebook's `check`."""

    def __init__(self, assignment: str) -> None:
        history_of(current_shell())  # it records from now on
        with _without_traceback():
            self._assignment = find_course().assignment(assignment)
        restore_missing_files(self._assignment)
        self._loaded: tuple[object, Suite] | None = None  # the tests, and their version

    def __call__(self, exercise: str | None = None) -> None:
        """Check one exercise by name, or with no name show how far you have got."""
        names = [] if exercise is None else [str(getattr(exercise, "__name__", exercise))]
        with self._new_check() as check:
            names = [check.exercise_of(name) for name in names]
            results, caveats = check.results(names), check.caveats(names)
            if not names:
                _display(overview(results, caveats, check.manifest.hidden_points))
                return
            (result,) = results
            _display(verdict(result, caveats))
        # nbgrader takes a cell that does not raise for one that has passed.
        if "NBGRADER_EXECUTION" in os.environ and result.score < result.points:
            raise _in_one_line(AssertionError(f"{result.name}: {result.status}"))

    def ready(self, *exercises: str) -> bool:
        """Whether an experiment can run, which it can once the exercises that it uses pass."""
        with self._new_check() as check:
            results = check.results(exercises)
        waiting = [each for each in results if each.failures and not each.is_partial]
        if waiting:
            print(textwrap.fill(not_ready(waiting, check.manifest.optional_names), 88))
        return not waiting

    @contextmanager
    def _new_check(self) -> Iterator[_Check]:
        # The tests are kept only if all goes well: an interrupt leaves pytest in the middle of one.
        loaded, self._loaded = self._loaded, None
        with _without_traceback(), state_restored():
            version = tests_version(self._assignment)
            if loaded is None or loaded[0] != version:
                loaded = version, load_suite(self._assignment, hidden=False)
            yield _Check(self._assignment, loaded[1], _notebook_globals())
        self._loaded = loaded


class _Check:
    """One use of `check`. Nothing is kept for the next, as any cell can change any object."""

    def __init__(self, assignment: Assignment, suite: Suite, namespace: dict[str, Any]) -> None:
        self._assignment, self.manifest = assignment, load_manifest(assignment)
        self._kernel = kernel = KernelProgram(namespace, self.manifest)
        self._comparisons: dict[str, Comparison] = {}
        self._session = InlineSession(
            namespace,
            assignment,
            kernel.modules.files,
            obstacle=lambda exercise: self._comparison(exercise).syntax_error(),
        )
        runner = Runner(suite, self._session, kernel)
        self._attempt = Attempt(kernel, self.manifest.cases, lambda: runner, cache={})

    def exercise_of(self, name: str) -> str:
        exercise = self.manifest.answers.get(name)
        return exercise.name if exercise else name

    def results(self, names: Sequence[str]) -> list[ExerciseResult]:
        self.manifest.require(names)
        results = self._grade(names)
        if names and any(result.status == "failed" for result in results):
            # Run what they use too, so that a failure can be put down to a prerequisite.
            exercises = self.manifest.select(names)
            used = [name for each in exercises for name in self._attempt.prerequisites(each)]
            results = self._grade([*names, *used])
        wanted = [result for result in results if not names or result.name in names]
        # Old runs of a cell stay in the history, so once there is an answer its notes mislead.
        return [
            result if result.status == "not started" else replace(result, notes=())
            for result in wanted
        ]

    def caveats(self, names: Sequence[str]) -> list[Caveat]:
        caveats = [self._saved.caveat] if self._saved.caveat else []
        for name in names or self.manifest.names:
            caveats.extend(self._comparison(name).caveats())
        roots = [name for each in self.manifest.select(names) for name in each.roots]
        code = "\n".join(each.text for each in self._kernel.short_plan(roots).statements)
        caveats += caveats_on_files(self._assignment, self._session.files_read, code)
        return list(dict.fromkeys(caveats))

    def _grade(self, names: Sequence[str]) -> list[ExerciseResult]:
        results = self._attempt.grade(names)
        return [self.manifest.with_void_tests(each, self._assignment.void) for each in results]

    @cached_property
    def _saved(self) -> Saved:
        return find_saved(self._assignment, self._kernel)

    def _comparison(self, name: str) -> Comparison:
        if name not in self._comparisons:
            (exercise,) = self.manifest.select([name])
            self._comparisons[name] = Comparison(self._kernel, self._saved.submission, exercise)
        return self._comparisons[name]


def _notebook_globals() -> dict[str, Any]:
    """Return the globals of whoever called `check`."""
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
