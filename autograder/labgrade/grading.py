"""Grade a submission. `make grade`, Gradescope, a class regrade and the audit all come here."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from labgrade.attempt import Attempt, is_named
from labgrade.course import Assignment
from labgrade.errors import Fault, Refusal
from labgrade.manifest import Manifest, load_manifest
from labgrade.reading.notebook import read_script
from labgrade.reading.program import Program
from labgrade.reading.questions import written_answers
from labgrade.reading.submission import Submission, find_submission
from labgrade.result import Case, Outcome, Result
from labgrade.worker.job import Job
from labgrade.worker.launch import Launcher, make_launcher

if TYPE_CHECKING:
    from labgrade.judge.student import Worker
    from labgrade.judge.suite import Suite

_OLDER_RELEASE = (
    "This notebook comes from an older release of the assignment. It was graded all the same; "
    "see the current notebook for corrections."
)


class Grader:
    """Grades any number of submissions to one assignment.

    With `hidden`, workers are confined, and must fail to read the staff's files and `secrets`.
    With `remember`, an exercise whose code has not changed is not run again.
    """

    def __init__(
        self,
        assignment: Assignment,
        *,
        hidden: bool = False,
        secrets: Iterable[Path] = (),
        remember: bool = False,
        launcher: Launcher | None = None,
    ) -> None:
        self.assignment, self.hidden = assignment, hidden
        self.memory: dict[object, tuple[object, list[Outcome]]] | None = {} if remember else None
        self._launcher = launcher
        if hidden and launcher is None:
            self._launcher = make_launcher(
                assignment.imports, assignment.course.limits, confined=True
            )
            from labgrade.worker.probe import verify_confinement

            verify_confinement(self._launcher, assignment, secrets)

    def __enter__(self) -> Grader:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._launcher:
            self._launcher.close()

    @cached_property
    def manifest(self) -> Manifest:
        return load_manifest(self.assignment)

    @cached_property
    def suite(self) -> Suite:
        self._workers()  # first, so that they start without the tests in their memory
        from labgrade.judge.suite import Suite

        return Suite(self.assignment, hidden=self.hidden)

    @cached_property
    def cases(self) -> Sequence[Case]:
        if not self.hidden:
            return self.manifest.cases
        cases = [test.case for test in self.suite.tests]
        for name in self.assignment.void:
            if not any(is_named(case, name) for case in cases):
                key = f"assignments.{self.assignment.name}.void"
                raise Refusal(f"course.toml: {key} names '{name}', which is not a test.")
        return cases

    @cached_property
    def reference(self) -> Program:
        source = self.assignment.source
        return Program(read_script(source.name, source.read_bytes()).cells, self.manifest)

    def grade(
        self,
        path: Path,
        *,
        only: Collection[str] = (),
        alone: bool = False,
        progress: Callable[[Callable[[], Result]], None] = lambda so_far: None,
    ) -> Result:
        """Grade a notebook, folder or zip. `progress` can ask for the result so far."""
        try:
            submission = find_submission(path, self.assignment, alone=alone)
        except Refusal as refusal:
            return Result(self.assignment.name, refusal=str(refusal))
        cover, attempt = self._cover(submission, only), Attempt(self, submission.program, only)

        def so_far() -> Result:
            return replace(cover, exercises=attempt.results())

        attempt.run(lambda: progress(so_far))
        return so_far()

    def grade_program(self, program: Program, only: Collection[str] = ()) -> Result:
        attempt = Attempt(self, program, only)
        attempt.run()
        return Result(self.assignment.name, attempt.results())

    def require_current_release(self) -> None:
        """Tests that have moved away from their expected values would fail right answers."""
        failed = [each for each in self.grade_program(self.reference).outcomes if not each.passed]
        if failed:
            raise Fault(
                f"The reference fails {failed[0].case.id} of {self.assignment.name}. If the tests "
                "or the solution have changed, run `labgrade release`."
            )

    def warm_up(self) -> None:
        """Pay for the imports now, rather than on the first answer."""
        worker = self.worker(Job())
        worker.call(b"", (), 0)
        self.retire_worker()
        _ = self.suite

    def worker(self, job: Job) -> Worker:
        launcher = self._workers()
        from labgrade.worker.session import Session

        return Session(launcher, self.assignment, job)

    @property
    def worker_is_secondhand(self) -> bool:
        return self._launcher is not None and self._launcher.secondhand

    def retire_worker(self) -> None:
        if self._launcher:
            self._launcher.retire()

    def _workers(self) -> Launcher:
        """Started late for public tests, so that a blank notebook never imports torch."""
        if self._launcher is None:
            limits = self.assignment.course.limits
            self._launcher = make_launcher(self.assignment.imports, limits, confined=False)
        return self._launcher

    def _cover(self, submission: Submission, only: Collection[str]) -> Result:
        notebook, manifest = submission.notebook, self.manifest
        older = notebook.stamp not in ("", manifest.stamp)
        withheld = sum(each.hidden_points for each in manifest.select(only))
        return Result(
            self.assignment.name,
            file=str(submission.file.path),
            saved=submission.file.saved,
            notes=(*submission.notes, *([_OLDER_RELEASE] if older else [])),
            answers=() if only else written_answers(notebook.cells, manifest.cells),
            withheld_points=0 if self.hidden else withheld,
        )
