"""What any submission to an assignment is graded with: its tests, reference and workers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from labgrade.model.course import Assignment
from labgrade.model.errors import Refusal
from labgrade.model.manifest import Manifest, load_manifest
from labgrade.model.result import Case, Outcome
from labgrade.sandbox.host.job import Job
from labgrade.sandbox.host.launch import make_launcher
from labgrade.sandbox.host.process import Launcher
from labgrade.submission.notebook import read_script
from labgrade.submission.program import Program

if TYPE_CHECKING:
    from labgrade.judge.student import Worker
    from labgrade.judge.suite import Suite

Self = TypeVar("Self")


class Rig:
    """Each part is loaded when it is first needed.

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
            self._launcher = make_launcher(assignment.imports, assignment.course, confined=True)
            from labgrade.sandbox.host.probe import verify_confinement

            verify_confinement(self._launcher, assignment, secrets)

    def __enter__(self: Self) -> Self:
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
            if not any(case.is_named(name) for case in cases):
                key = f"assignments.{self.assignment.name}.void"
                raise Refusal(f"course.toml: {key} names '{name}', which is not a test.")
        return cases

    @cached_property
    def reference(self) -> Program:
        source = self.assignment.source
        return Program(read_script(source.name, source.read_bytes()).cells, self.manifest)

    def warm_up(self) -> None:
        """Pay for the imports now, rather than on the first answer."""
        worker = self.worker(Job())
        worker.call(b"", (), 0)
        self.retire_worker()
        _ = self.suite

    def worker(self, job: Job) -> Worker:
        launcher = self._workers()
        from labgrade.sandbox.host.session import Session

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
            course = self.assignment.course
            self._launcher = make_launcher(self.assignment.imports, course, confined=False)
        return self._launcher
