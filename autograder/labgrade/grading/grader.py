"""Grade a submission. `make grade`, Gradescope, a class regrade and the audit all come here."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from labgrade.grading.attempt import Attempt, RunCache
from labgrade.grading.runner import Runner
from labgrade.model.course import Assignment
from labgrade.model.errors import Fault, Refusal
from labgrade.model.manifest import Manifest, load_manifest
from labgrade.model.notebook import Cell
from labgrade.model.result import Result, total
from labgrade.sandbox.host.sandbox import Confined, Sandbox
from labgrade.submission.finding import Submission, find_submission
from labgrade.submission.program import Program
from labgrade.submission.questions import written_answers
from labgrade.submission.versions import require_new_enough_python

if TYPE_CHECKING:
    from labgrade.judge.suite import Suite

_OLDER_RELEASE = (
    "This notebook comes from an older release of the assignment. It was graded all the same; "
    "see the current notebook for corrections."
)


@dataclass(frozen=True)
class Grader:
    """Grades any number of submissions to one assignment. `open_grader` puts one together."""

    assignment: Assignment
    manifest: Manifest
    sandbox: Sandbox
    suite: Callable[[], Suite]  # called only when there is code to run, as loading it is slow
    reference: Program | None = None  # if given, hidden tests and second chances are run too
    cache: RunCache | None = None  # if given, code that has not changed is not run again

    def grade(self, path: Path, *, only: Collection[str] = (), alone: bool = False) -> Result:
        """Grade a notebook, folder or zip: every exercise, or `only` some.

        A lone notebook brings the helper files beside it, unless it is `alone`. An upload that
        cannot be read gives a result with a refusal. A fault of ours or the machine's is raised.
        """
        try:
            submission = find_submission(path, self.assignment, alone=alone)
        except Refusal as refusal:
            return Result(self.assignment.name, refusal=str(refusal))
        result = self.grade_program(submission.program, only)
        return self._with_details(result, submission, only)

    def grade_program(self, program: Program, only: Collection[str] = ()) -> Result:
        """Grade code that has been read already."""
        with ExitStack() as stack:

            @cache
            def runner() -> Runner:
                session = stack.enter_context(
                    self.sandbox.session(self.assignment, self.manifest.files)
                )
                return Runner(self.suite(), session, program)

            cases = self.suite().cases if self.reference else self.manifest.cases
            exercises = Attempt(program, cases, runner, self.reference, self.cache).grade(only)
        require_new_enough_python(program, [each.name for each in exercises if each.failures])
        results = [self.manifest.with_void_tests(each, self.assignment.void) for each in exercises]
        return Result(self.assignment.name, tuple(results))

    def require_current_release(self) -> None:
        """Raise `Fault` unless the reference passes, as it does not once a test has been edited."""
        reference = self.reference or load_reference(self.assignment, self.manifest)
        for outcome in self.grade_program(reference).outcomes:
            if not outcome.passed:
                raise Fault(
                    f"The reference fails {outcome.case.id} of {self.assignment.name}. If the "
                    "tests or the solution have changed, run `labgrade release`."
                )

    def with_suite(self, suite: Suite) -> Grader:
        """Return a grader that differs from this one only in its suite."""
        return replace(self, suite=lambda: suite)

    def _with_details(
        self, result: Result, submission: Submission, only: Collection[str]
    ) -> Result:
        notebook, notes = submission.notebook, list(submission.notes)
        if notebook.stamp not in ("", self.manifest.stamp):
            notes.append(_OLDER_RELEASE)
        withheld = self.manifest.hidden_points_of(only)
        return replace(
            result,
            file=str(submission.file.path),
            saved=submission.file.saved,
            notes=tuple(notes),
            answers=() if only else written_answers(notebook.cells, self.manifest.cells),
            withheld_points=0 if self.reference else withheld,
        )


@contextmanager
def open_grader(
    assignment: Assignment,
    *,
    hidden: bool = False,
    confined: Confined = "always",
    secrets: Iterable[Path] = (),
) -> Iterator[Grader]:
    """Give a grader with the public tests or, with `hidden`, all of them.

    Workers that are always confined must first fail to open the staff's files and `secrets`.
    """
    if hidden and not assignment.course.is_staff_copy:
        raise Refusal("There are no hidden tests here. Only the staff have them.")
    manifest = load_manifest(assignment)
    with Sandbox(assignment.course, assignment.imports, confined, secrets) as sandbox:
        grader = Grader(assignment, manifest, sandbox, suite_loader(assignment, hidden=hidden))
        if hidden:
            sandbox.start(assignment)
            _check_void_names(assignment, grader.suite())
            _check_points(assignment, manifest, grader.suite())
            grader = replace(grader, reference=load_reference(assignment, manifest))
        yield grader


def suite_loader(assignment: Assignment, *, hidden: bool) -> Callable[[], Suite]:
    """Return a function that loads the tests when it is first called."""

    @cache
    def load() -> Suite:
        from labgrade.judge.suite import load_suite

        return load_suite(assignment, hidden=hidden)

    return load


def load_reference(assignment: Assignment, manifest: Manifest) -> Program:
    """Read the staff's own solution."""
    source = assignment.source.read_text(encoding="utf-8-sig")
    return Program([Cell("code", source, assignment.source.name)], manifest)


def _check_points(assignment: Assignment, manifest: Manifest, suite: Suite) -> None:
    """Refuse to grade by other points than those that the students were given."""
    for each in manifest.exercises:
        cases = [case for case in suite.cases if case.exercise == each.name]
        hidden = total(case.points for case in cases if case.hidden)
        points = total([hidden, *(case.points for case in cases if not case.hidden)])
        released = manifest.points[each.name], each.hidden_points, each.is_bonus
        if (points, hidden, each.name in assignment.bonus) != released:
            raise Refusal(
                f"The points of {assignment.name} have changed since its release, in course.toml "
                f"or in a test's weight. Run `labgrade release {assignment.name}` first."
            )


def _check_void_names(assignment: Assignment, suite: Suite) -> None:
    for name in assignment.void:
        if not any(case.is_named(name) for case in suite.cases):
            key = f"assignments.{assignment.name}.void"
            raise Refusal(f"course.toml: {key} names '{name}', which is not a test.")
