"""Run an exercise's tests on one plan, so that a failure is never another exercise's doing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import TYPE_CHECKING

from labgrade.model.manifest import Exercise
from labgrade.model.result import Case, Failure, Outcome
from labgrade.sandbox.session import Job, Session
from labgrade.submission.program import Program
from labgrade.submission.statements import Statement

if TYPE_CHECKING:  # pytest is slow to import, and a blank notebook needs none of it
    from labgrade.judge.suite import Suite

_AFTER_TIMEOUT = Failure(
    "Not run, because an earlier test of this exercise ran out of time.", "time"
)
_NOT_REACHED = Failure("Not run, because the submission as a whole ran out of time.", "time")


@dataclass(frozen=True)
class Run:
    """The outcomes of some of an exercise's tests."""

    outcomes: tuple[Outcome, ...]
    origins: Mapping[str, Statement | None] = field(default_factory=dict)  # what made each answer

    @property
    def has_failure(self) -> bool:
        """Whether any test failed."""
        return any(outcome.failure for outcome in self.outcomes)

    @property
    def merit(self) -> tuple[float, int, int]:
        """Orders runs of the same tests: by points, then passes, then results to look at."""
        points = sum(outcome.score for outcome in self.outcomes)
        causes = [outcome.failure.cause for outcome in self.outcomes if outcome.failure]
        return round(points, 6), len(self.outcomes) - len(causes), causes.count("wrong")


def all_failing(cases: Sequence[Case], failure: Failure) -> Run:
    """Return the run in which every test has this failure."""
    return Run(tuple(Outcome(case, failure) for case in cases))


def reason_to_stop(outcome: Outcome) -> Failure | None:
    """Return the failure of an exercise's later tests, if this outcome spares running them."""
    if outcome.failure is None or outcome.failure is _NOT_REACHED:
        return outcome.failure
    if outcome.failure.cause == "banned":
        return outcome.failure
    return _AFTER_TIMEOUT if outcome.failure.cause == "time" else None


@dataclass(frozen=True)
class Runner:
    """Runs tests on one submission."""

    suite: Suite
    session: Session
    program: Program

    def run(self, exercise: Exercise, cases: Sequence[Case], job: Job, *, hopeful: bool) -> Run:
        """Take any failure from a fresh worker.

        A new worker costs more than most tests do, so if `hopeful` they first try the one in hand.
        That is no saving for an exercise with limits of its own.
        """
        if hopeful and not (self.session.is_fresh or exercise.seconds or exercise.memory_mb):
            outcomes = self._outcomes(exercise, cases, job)
            passed = list(takewhile(lambda outcome: not outcome.failure, outcomes))
            if len(passed) == len(cases):
                return self._as_run(exercise, passed)
        self.session.refresh()
        return self._as_run(exercise, list(self._outcomes(exercise, cases, job)))

    def run_again(self, exercise: Exercise, earlier: Run, job: Job) -> Run:
        """Run the same tests on a job that is slow to load, and return the better run.

        The worker in hand may have it loaded, so a fresh one is spent only on a new failure.
        """
        cases, was_fresh = [outcome.case for outcome in earlier.outcomes], self.session.is_fresh
        later = self._as_run(exercise, list(self._outcomes(exercise, cases, job)))
        if later.outcomes == earlier.outcomes:
            return earlier
        if later.has_failure and not was_fresh:
            later = self.run(exercise, cases, job, hopeful=False)
        return later if later.merit >= earlier.merit else earlier

    def _outcomes(self, exercise: Exercise, cases: Sequence[Case], job: Job) -> Iterator[Outcome]:
        self.session.prepare(job, exercise)
        failure = None
        for case in cases:
            if self.session.is_out_of_time:
                failure = failure or _NOT_REACHED
            if failure:
                yield Outcome(case, failure)
            else:
                outcome = self.suite.run(case, exercise, self.session, self.program)
                failure = reason_to_stop(outcome)
                yield outcome

    def _as_run(self, exercise: Exercise, outcomes: Sequence[Outcome]) -> Run:
        for outcome in outcomes:
            if outcome.failure and outcome.failure.cause == "banned":  # it costs every test
                return all_failing([each.case for each in outcomes], outcome.failure)
        return Run(tuple(outcomes), {name: self.session.origin(name) for name in exercise.answers})
