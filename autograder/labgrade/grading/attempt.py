"""One submission's way through the public tests, the hidden ones and the second chances."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from labgrade.grading.runner import Run, Runner, all_failing, reason_to_stop
from labgrade.model.manifest import Exercise
from labgrade.model.result import NOT_STARTED, Case, ExerciseResult, Failure, Outcome, not_defined
from labgrade.sandbox.session import Job
from labgrade.submission.advice import notes_on, stray_variable
from labgrade.submission.program import Plan, Program
from labgrade.submission.statements import Statement

# The last run of each exercise on each kind of plan, with all that it depended on.
RunCache = dict[tuple[object, ...], tuple[object, Run]]


class Attempt:
    """Decides which tests are run on which plan, and what the student is told of each exercise."""

    def __init__(
        self,
        program: Program,
        cases: Sequence[Case],
        runner: Callable[[], Runner],
        reference: Program | None = None,
        cache: RunCache | None = None,
    ) -> None:
        """`runner` is called only if there is code to run. Second chances need the `reference`."""
        self._program, self._cases, self._runner = program, cases, runner
        self._reference, self._cache = reference, cache
        self._outcomes: dict[str, list[Outcome]] = {}
        self._origins: dict[str, Mapping[str, Statement | None]] = {}

    def grade(self, only: Collection[str] = ()) -> tuple[ExerciseResult, ...]:
        """Return the results of the named exercises, or of all."""
        exercises = self._program.manifest.select(only)
        self._outcomes = {exercise.name: [] for exercise in exercises}
        # One that may be slow waits for the others, whose time it could otherwise use up.
        slow = [each for each in exercises if self._waits_for_others(each)]
        self._run_all([each for each in exercises if each not in slow])
        if slow and self._reference:
            self._runner().session.refresh()  # that worker has seen hidden inputs
        self._run_all(sorted(slow, key=lambda exercise: exercise.seconds or 0))
        return tuple(map(self._result, exercises))

    def prerequisites(self, exercise: Exercise) -> list[str]:
        """Return the earlier exercises that this one uses.

        Later ones do not count, or two answers could each leave the work to the other.
        """
        names, used = self._program.manifest.names, self._program.exercises_used(exercise.roots)
        return [name for name in names[: names.index(exercise.name)] if name in used]

    def _waits_for_others(self, exercise: Exercise) -> bool:
        """Whether it has a time limit of its own, or needs the verdict on one that has."""
        timed = {each.name for each in self._program.manifest.exercises if each.seconds}
        return bool(timed and timed.intersection([exercise.name, *self.prerequisites(exercise)]))

    def _run_all(self, exercises: Sequence[Exercise]) -> None:
        # Code can store an argument and show it later, so all the public tests come first.
        self._run_tests(exercises, hidden=False)
        if self._reference:
            self._run_tests(exercises, hidden=True)
            for exercise in exercises:
                self._give_second_chance(exercise, self._reference)

    def _run_tests(self, exercises: Sequence[Exercise], *, hidden: bool) -> None:
        runs = {exercise: self._run_short_plan(exercise, hidden) for exercise in exercises}
        for exercise, run in runs.items():
            if run.has_failure and not self._has_stopped(exercise):
                run = self._run_whole_plan(exercise, run)
            self._outcomes[exercise.name] += run.outcomes
            self._origins.setdefault(exercise.name, run.origins)

    def _run_short_plan(self, exercise: Exercise, hidden: bool) -> Run:
        name, program, earlier = exercise.name, self._program, self._outcomes[exercise.name]
        cases = [case for case in self._cases if (case.exercise, case.hidden) == (name, hidden)]
        for failure in filter(None, map(reason_to_stop, earlier)):
            return all_failing(cases, failure)
        if not (cases and program.is_worth_running(name, whole=False)):
            return all_failing(cases, self._why_not_run(exercise))
        job = Job(program.short_plan(exercise.roots))
        hopeful = not any(outcome.failure for outcome in earlier)
        return self._cached(
            (name, hidden, "short"),
            job.plan,
            lambda: self._runner().run(exercise, cases, job, hopeful=hopeful),
        )

    def _why_not_run(self, exercise: Exercise) -> Failure:
        lost = [name for name in exercise.answers if not self._program.defines(name)]
        return not_defined(lost[0]) if lost else NOT_STARTED

    def _run_whole_plan(self, exercise: Exercise, short: Run) -> Run:
        if not self._program.is_worth_running(exercise.name, whole=True):
            return short
        job = Job(self._program.whole_plan)
        return self._cached(
            (exercise.name, short.outcomes[0].case.hidden, "whole"),
            job.plan,
            lambda: self._runner().run_again(exercise, short, job),
        )

    def _has_stopped(self, exercise: Exercise) -> bool:
        return any(map(reason_to_stop, self._outcomes[exercise.name]))

    def _cached(self, key: tuple[object, ...], plan: Plan, run: Callable[[], Run]) -> Run:
        if self._cache is None:
            return run()
        # Messages quote cell numbers, so a cell that has moved counts as changed.
        inputs = plan, [self._program.place(statement) for statement in plan.statements]
        if key not in self._cache or self._cache[key][0] != inputs:
            self._cache[key] = inputs, run()
        return self._cache[key][1]

    def _give_second_chance(self, exercise: Exercise, reference: Program) -> None:
        """Try again on the reference's prerequisites. Only the credit leaves that worker."""
        name, program, outcomes = exercise.name, self._program, self._outcomes[exercise.name]
        failures = [outcome.failure for outcome in outcomes if outcome.failure]
        if not failures:
            return
        # A prerequisite can pass its own tests and still cause an error, as by returning float64.
        has_error = any(failure.cause != "wrong" for failure in failures)
        in_doubt = self._prerequisites_in_doubt(exercise, has_error=has_error)
        from_reference = frozenset(
            n for each in in_doubt for n in program.manifest.answers_of(each)
        )
        credit = {outcome.case: 0.0 for outcome in outcomes}
        failed = [outcome.case for outcome in outcomes if outcome.failure]
        for whole in (False, True):
            if from_reference and failed and program.is_worth_running(name, whole=whole):
                plan = program.short_plan(exercise.roots, from_reference)
                if whole:
                    plan = program.whole_plan
                job = Job(plan, from_reference, reference.short_plan(from_reference))
                run = self._runner().run(exercise, failed, job, hopeful=False)
                self._runner().session.refresh()
                failed = [outcome.case for outcome in run.outcomes if outcome.failure]
                for outcome in run.outcomes:
                    credit[outcome.case] = max(credit[outcome.case], outcome.credit)
        self._outcomes[name] = [_with_second_chance(each, credit[each.case]) for each in outcomes]

    def _prerequisites_in_doubt(self, exercise: Exercise, *, has_error: bool) -> list[str]:
        """Return the earlier exercises to replace on a second chance, or none if it cannot help."""
        manifest, seen = self._program.manifest, self.prerequisites(exercise)
        earlier = manifest.names[: manifest.names.index(exercise.name)]
        # A computed name can hide which of the student's functions the answer really calls.
        possible = [
            name for name in earlier if any(map(self._program.may_call, manifest.answers_of(name)))
        ]
        failing = [
            name for name in (*seen, *possible) if self._credit_of_failures(name, hidden=True)
        ]
        return [*seen, *failing] if failing or has_error else []

    def _failing_prerequisites(self, exercise: Exercise, *, hidden: bool) -> list[str]:
        """Return those that earn nothing on a public test or, with `hidden`, on any test."""
        used = self.prerequisites(exercise)
        return [name for name in used if 0 in self._credit_of_failures(name, hidden=hidden)]

    def _credit_of_failures(self, name: str, *, hidden: bool) -> list[float]:
        """An exercise that is not being graded has one failure if it is not started."""
        if name not in self._outcomes:
            return [] if self._program.started(name) else [0]
        counted = [each for each in self._outcomes[name] if hidden or not each.case.hidden]
        return [outcome.credit for outcome in counted if outcome.failure]

    def _result(self, exercise: Exercise) -> ExerciseResult:
        name, program = exercise.name, self._program
        origins, answers = self._origins[name], exercise.answers
        notes = [note for each in answers for note in notes_on(program, each, origins.get(each))]
        result = ExerciseResult(
            name,
            tuple(self._outcomes[name]),
            notes=tuple(dict.fromkeys(notes)),
            is_bonus=exercise.is_bonus,
        )
        was_run = any(program.is_worth_running(name, whole=whole) for whole in (False, True))
        if result.status != "failed" or not was_run:
            return result
        suite = self._runner().suite
        if any(outcome.failure for outcome in result.public):
            failing = self._failing_prerequisites(exercise, hidden=False)
            if failing:
                is_optional = failing[0] in program.manifest.optional_names
                return replace(result, fix_first=failing[0], fix_first_is_optional=is_optional)
            advice = next(filter(None, (stray_variable(program, each) for each in answers)), "")
            result = replace(result, mistake=suite.diagnose(result.public), advice=advice)
        if self._reference and not self._failing_prerequisites(exercise, hidden=True):
            result = replace(result, hidden_mistake=suite.diagnose(result.outcomes))
        return result


def _with_second_chance(outcome: Outcome, credit: float) -> Outcome:
    if credit <= outcome.credit:
        return outcome
    if credit == 1:
        return replace(outcome, passed_second_chance=True)
    return replace(outcome, second_chance_credit=credit)
