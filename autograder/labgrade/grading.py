"""Grade a submission. `make grade`, Gradescope, a class regrade and the audit all come here."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labgrade.course import Assignment
from labgrade.errors import Fault, Refusal
from labgrade.manifest import Exercise, Manifest, load_manifest
from labgrade.reading.inspection import banned_use, stray_variable
from labgrade.reading.notebook import read_script
from labgrade.reading.program import Program
from labgrade.reading.questions import written_answers
from labgrade.reading.submission import Submission, find_submission
from labgrade.result import NOT_STARTED, Case, ExerciseResult, Failure, Outcome, Result, missing
from labgrade.worker.launch import Launcher, make_launcher

if TYPE_CHECKING:
    from labgrade.judge.suite import Suite

_AFTER_TIMEOUT = Failure(
    "Not run, because an earlier test of this exercise ran out of time.", "time"
)
_NOT_REACHED = Failure("Not run, because the submission as a whole ran out of time.", "time")
_OLDER_RELEASE = (
    "This notebook comes from another release of the assignment. It was graded all the same; "
    "see the current notebook for corrections."
)


class Grader:
    """Grades any number of submissions to one assignment. Hidden tests are always confined."""

    def __init__(
        self, assignment: Assignment, *, hidden: bool = False, launcher: Launcher | None = None
    ) -> None:
        self.assignment, self.hidden = assignment, hidden
        self._launcher = launcher
        if hidden and launcher is None:
            from labgrade.worker.probe import verify_confinement

            limits = assignment.course.limits
            self._launcher = make_launcher(assignment.imports, limits, confined=True)
            verify_confinement(self._launcher, assignment)

    def __enter__(self) -> Grader:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._launcher:
            self._launcher.close()

    @property
    def launcher(self) -> Launcher:
        """Started late for public tests, so that a blank notebook never imports torch."""
        if self._launcher is None:
            limits = self.assignment.course.limits
            self._launcher = make_launcher(self.assignment.imports, limits, confined=False)
        return self._launcher

    @cached_property
    def manifest(self) -> Manifest:
        return load_manifest(self.assignment)

    @cached_property
    def suite(self) -> Suite:
        self._start()
        from labgrade.judge.suite import Suite

        return Suite(self.assignment, hidden=self.hidden)

    @cached_property
    def cases(self) -> Sequence[Case]:
        cases = [test.case for test in self.suite.tests] if self.hidden else self.manifest.cases
        for name in self.assignment.void if self.hidden else ():
            if not any(_is_named(case, name) for case in cases):
                key = f"assignments.{self.assignment.name}.void"
                raise Fault(f"course.toml: {key} names '{name}', which is not a test.")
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
        progress: Callable[[Result], object] | None = None,
    ) -> Result:
        """Grade a notebook, a folder or a zip. `progress` gets the result so far, as it grows."""
        try:
            submission = find_submission(path, self.assignment, alone=alone)
        except Refusal as refusal:
            return Result(self.assignment.name, refusal=str(refusal))
        cover = self._cover(submission)
        attempt = Attempt(self, submission.program, only)
        for _ in attempt.run():
            if progress:
                progress(replace(cover, exercises=attempt.results()))
        return replace(cover, exercises=attempt.results())

    def grade_program(self, program: Program, only: Collection[str] = ()) -> Result:
        attempt = Attempt(self, program, only)
        for _ in attempt.run():
            pass
        return Result(self.assignment.name, attempt.results())

    def session(
        self, program: Program, names: Sequence[str], supplied: Collection[str], fatal: Any
    ) -> Any:
        """A worker with `names` defined: by the student, or by the reference if `supplied`."""
        launcher = self.launcher
        from labgrade.worker.session import Session

        reference = self.reference.plan(supplied) if supplied else None
        plan = program.plan(names, supplied)
        return Session(launcher, self.assignment, plan, fatal, reference, supplied)

    def _start(self) -> None:
        _ = self.launcher

    def _cover(self, submission: Submission) -> Result:
        notebook, manifest = submission.notebook, self.manifest
        older = notebook.stamp not in ("", manifest.stamp)
        return Result(
            self.assignment.name,
            file=str(submission.file.path),
            saved=submission.file.saved,
            notes=(*submission.notes, *([_OLDER_RELEASE] if older else [])),
            answers=written_answers(notebook.cells, manifest.cells),
            withheld_points=0 if self.hidden else sum(e.hidden_points for e in manifest.exercises),
        )


class Attempt:
    """One submission on its way through the public tests, the hidden ones and the rescues."""

    def __init__(self, grader: Grader, program: Program, only: Collection[str]) -> None:
        self._grader, self._program = grader, program
        self._exercises = [e for e in grader.manifest.exercises if not only or e.name in only]
        self._cases = grader.cases
        self._outcomes: dict[str, list[Outcome]] = {each.name: [] for each in self._exercises}
        self._fatal: dict[Any, Any] = {}

    def run(self) -> Iterator[None]:
        """Pause after each exercise, for callers that report progress."""
        yield
        # Code can store an argument and show it later, so all public tests come first.
        for hidden in (False, True) if self._grader.hidden else (False,):
            for exercise in self._exercises:
                earlier = self._outcomes[exercise.name]
                self._outcomes[exercise.name] = earlier + self._test(exercise, hidden, earlier)
                yield
        for exercise in self._exercises if self._grader.hidden else ():
            if self._rescue(exercise):
                yield

    def results(self) -> tuple[ExerciseResult, ...]:
        return tuple(self._result(exercise) for exercise in self._exercises)

    def _test(self, exercise: Exercise, hidden: bool, earlier: list[Outcome]) -> list[Outcome]:
        name, program = exercise.name, self._program
        cases = [case for case in self._cases if (case.exercise, case.hidden) == (name, hidden)]
        if not program.defines(name):
            failure: Failure | None = missing(name)
        elif not program.started(name):
            failure = NOT_STARTED
        elif any(map(_timed_out, earlier)):
            failure = _AFTER_TIMEOUT
        else:
            failure = banned_use(program, name, exercise.bans)
        return [Outcome(case, failure) for case in cases] if failure else self._run(exercise, cases)

    def _run(
        self, exercise: Exercise, cases: list[Case], supplied: Collection[str] = ()
    ) -> list[Outcome]:
        if not cases:
            return []
        suite, names = self._grader.suite, (exercise.name, *exercise.needs)
        tests = {test.case.id: test for test in suite.tests}
        if any(case.id not in tests for case in cases):
            raise Fault("The tests have changed since their last release. Run `labgrade release`.")
        outcomes: list[Outcome] = []
        fatal = {} if supplied else self._fatal
        with closing(self._grader.session(self._program, names, supplied, fatal)) as worker:
            for case in cases:
                if outcomes and _timed_out(outcomes[-1]):
                    outcomes.append(Outcome(case, _AFTER_TIMEOUT))
                else:
                    outcomes.append(suite.run(tests[case.id], worker, self._program, names))
        return outcomes

    def _rescue(self, exercise: Exercise) -> bool:
        """Try again on the reference's prerequisites. Only pass or fail leaves that worker."""
        name, program = exercise.name, self._program
        outcomes = self._outcomes[name]
        failed = [each.case for each in outcomes if each.failure and each.case.points]
        if not (failed and program.started(name) and self._failed_before(exercise, hidden=True)):
            return False
        if banned_use(program, name, exercise.bans):
            return False
        retried = self._run(exercise, failed, supplied=self._prerequisites(exercise))
        won = {each.case for each in retried if each.failure is None}
        self._outcomes[name] = [replace(each, rescued=each.case in won) for each in outcomes]
        return True

    def _prerequisites(self, exercise: Exercise) -> list[str]:
        """Only earlier exercises count, or two answers could each leave the work to the other."""
        names = self._grader.manifest.names
        used = self._program.reach([exercise.name, *exercise.needs])
        return [name for name in names[: names.index(exercise.name)] if name in used]

    def _failed_before(self, exercise: Exercise, *, hidden: bool) -> list[str]:
        return [
            name
            for name in self._prerequisites(exercise)
            if not self._program.started(name)
            or any(
                each.failure and each.case.hidden <= hidden for each in self._outcomes.get(name, [])
            )
        ]

    def _result(self, exercise: Exercise) -> ExerciseResult:
        name, done = exercise.name, self._outcomes[exercise.name]
        waiting = [case for case in self._cases if case.exercise == name][len(done) :]
        outcomes = [*done, *(Outcome(case, _NOT_REACHED) for case in waiting)]
        if void := self._grader.assignment.void:
            outcomes = [replace(o, void=any(_is_named(o.case, v) for v in void)) for o in outcomes]
        result = ExerciseResult(name, tuple(outcomes))
        if not (self._program.started(name) and any(each.failure for each in done)):
            return result
        from labgrade.judge.diagnosis import diagnose

        known = self._grader.suite.recordings
        if any(each.failure for each in result.public):
            if blockers := self._failed_before(exercise, hidden=False):
                return replace(result, fix_first=blockers[0])
            mistake = diagnose(result.public, known[False].mistakes)
            result = replace(result, mistake=mistake, advice=stray_variable(self._program, name))
        if self._grader.hidden and not self._failed_before(exercise, hidden=True):
            result = replace(result, hidden_mistake=diagnose(outcomes, known[True].mistakes))
        return result


def _timed_out(outcome: Outcome) -> bool:
    return outcome.failure is not None and outcome.failure.cause == "time"


def _is_named(case: Case, name: str) -> bool:
    """A test's name covers its parameters and its twin."""
    return name in (case.id, case.id.partition("[")[0].rpartition(":")[2])
