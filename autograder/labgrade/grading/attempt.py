"""One submission's way through the public tests, the hidden ones and the second chances."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Generator
from contextlib import closing
from dataclasses import replace
from itertools import takewhile
from typing import Any

from labgrade.grading.rig import Rig
from labgrade.model.manifest import Exercise
from labgrade.model.result import NOT_STARTED, Case, ExerciseResult, Failure, Outcome, missing
from labgrade.sandbox.host.job import Job
from labgrade.submission.inspection import banned_use, stray_variable
from labgrade.submission.program import Program

_AFTER_TIMEOUT = Failure(
    "Not run, because an earlier test of this exercise ran out of time.", "time"
)
_NOT_REACHED = Failure("Not run, because the submission as a whole ran out of time.", "time")


class Attempt:
    def __init__(self, rig: Rig, program: Program, only: Collection[str]) -> None:
        self._rig, self._program = rig, program
        self._exercises = rig.manifest.select(only)
        self._cases = rig.cases
        self._outcomes: dict[str, list[Outcome]] = {each.name: [] for each in self._exercises}
        self._deadline = time.monotonic() + rig.assignment.course.limits.submission_seconds
        self._fatal: dict[Any, Any] = {}

    def run(self, after_each: Callable[[], None] = lambda: None) -> None:
        try:
            # Code can store an argument and show it later, so all the public tests come first.
            for hidden in (False, True) if self._rig.hidden else (False,):
                for exercise in self._exercises:
                    self._outcomes[exercise.name] += self._test(exercise, hidden)
                    after_each()
            for exercise in self._exercises if self._rig.hidden else ():
                self._rescue(exercise)
                after_each()
        finally:
            self._rig.retire_worker()  # no worker meets two submissions

    def results(self) -> tuple[ExerciseResult, ...]:
        return tuple(self._result(exercise) for exercise in self._exercises)

    def _test(self, exercise: Exercise, hidden: bool) -> list[Outcome]:
        name, program = exercise.name, self._program
        cases = [case for case in self._cases if (case.exercise, case.hidden) == (name, hidden)]
        if not program.defines(name):
            failure: Failure | None = missing(name)
        elif not program.started(name):
            failure = NOT_STARTED
        elif any(map(_timed_out, self._outcomes[name])):
            failure = _AFTER_TIMEOUT
        else:
            failure = banned_use(program, name, exercise.bans)
        if failure or not cases:
            return [Outcome(case, failure) for case in cases]
        plan = program.plan([name, *exercise.test_needs])
        job = Job(plan, self._deadline, self._fatal)
        if (memory := self._rig.memory) is None:
            return self._run(exercise, cases, job)
        # Messages quote cell numbers, so a cell that has moved counts as changed.
        state = plan, [program.locate(each.filename, 0) for each in plan.statements]
        if memory.get((name, hidden), (None,))[0] != state:
            memory[name, hidden] = state, self._run(exercise, cases, job)
        return memory[name, hidden][1]

    def _run(self, exercise: Exercise, cases: list[Case], job: Job) -> list[Outcome]:
        """A fork costs more than an exercise's tests, so they first try the worker in hand.

        Only a clean pass counts there. A failure always comes from a worker that has run nothing
        else, so it is never another exercise's doing.
        """
        failing = any(each.failure for each in self._outcomes[exercise.name])
        if self._rig.worker_is_secondhand and not failing:
            trial = replace(job, fatal=dict(job.fatal))
            with closing(self._each(exercise, cases, trial)) as outcomes:
                passed = list(takewhile(lambda outcome: outcome.failure is None, outcomes))
            if len(passed) == len(cases):
                job.fatal.update(trial.fatal)
                return passed
        self._rig.retire_worker()
        return list(self._each(exercise, cases, job))

    def _each(
        self, exercise: Exercise, cases: list[Case], job: Job
    ) -> Generator[Outcome, None, None]:
        suite, names = self._rig.suite, (exercise.name, *exercise.test_needs)
        stopped = None
        with closing(self._rig.worker(job)) as worker:
            for case in cases:
                stopped = _NOT_REACHED if time.monotonic() > self._deadline else stopped
                outcome = (
                    Outcome(case, stopped)
                    if stopped
                    else suite.run(case, worker, self._program, names)
                )
                stopped = stopped or (_AFTER_TIMEOUT if _timed_out(outcome) else None)
                yield outcome

    def _rescue(self, exercise: Exercise) -> None:
        """Try again on the reference's prerequisites. Only pass or fail leaves that worker."""
        name, program = exercise.name, self._program
        outcomes = self._outcomes[name]
        failed = [each.case for each in outcomes if each.failure and each.case.points]
        # A prerequisite can pass its own tests and still cause an error, as by returning float64.
        broke = any(each.failure and each.failure.cause != "wrong" for each in outcomes)
        in_doubt = failed and (broke or self._blockers(exercise, hidden=True))
        supplied = frozenset(self._prerequisites(exercise) if in_doubt else ())
        if not (supplied and program.started(name)) or banned_use(program, name, exercise.bans):
            return
        plan = program.plan([name, *exercise.test_needs], supplied)
        job = Job(plan, self._deadline, {}, self._rig.reference.plan(supplied), supplied)
        won = {each.case for each in self._run(exercise, failed, job) if each.failure is None}
        self._rig.retire_worker()
        self._outcomes[name] = [replace(each, rescued=each.case in won) for each in outcomes]

    def _prerequisites(self, exercise: Exercise) -> list[str]:
        """Only earlier exercises count, or two answers could each leave the work to the other."""
        names = self._rig.manifest.names
        used = self._program.reach([exercise.name, *exercise.test_needs])
        return [name for name in names[: names.index(exercise.name)] if name in used]

    def _blockers(self, exercise: Exercise, *, hidden: bool) -> list[str]:
        """The prerequisites that fail: on public tests, or with `hidden` on any."""
        return [
            name
            for name in self._prerequisites(exercise)
            if not self._program.started(name)
            or any(
                o.failure and (hidden or not o.case.hidden) for o in self._outcomes.get(name, [])
            )
        ]

    def _result(self, exercise: Exercise) -> ExerciseResult:
        name, done = exercise.name, self._outcomes[exercise.name]
        waiting = [case for case in self._cases if case.exercise == name][len(done) :]
        outcomes = [*done, *(Outcome(case, _NOT_REACHED) for case in waiting)]
        if void := self._rig.assignment.void:
            outcomes = [replace(o, void=any(o.case.is_named(v) for v in void)) for o in outcomes]
        result = ExerciseResult(name, tuple(outcomes))
        if not (self._program.started(name) and any(each.failure for each in done)):
            return result
        suite = self._rig.suite
        if any(not each.passed for each in result.public):
            if blockers := self._blockers(exercise, hidden=False):
                return replace(result, fix_first=blockers[0])
            advice = stray_variable(self._program, name)
            result = replace(result, mistake=suite.diagnose(result.public), advice=advice)
        if self._rig.hidden and not self._blockers(exercise, hidden=True):
            result = replace(result, hidden_mistake=suite.diagnose(outcomes))
        return result


def _timed_out(outcome: Outcome) -> bool:
    return outcome.failure is not None and outcome.failure.cause == "time"
