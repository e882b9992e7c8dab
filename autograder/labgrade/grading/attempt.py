"""One submission's way through the public tests, the hidden ones and the second chances."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from labgrade.grading.runner import Run, Runner, all_failing, reason_to_stop
from labgrade.grading.second_chance import with_second_chance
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
            if run.has_failure and not self._reason_to_stop(exercise):
                run = self._run_whole_plan(exercise, run)
            self._outcomes[exercise.name] += run.outcomes
            self._origins.setdefault(exercise.name, run.origins)

    def _run_short_plan(self, exercise: Exercise, hidden: bool) -> Run:
        name, program, earlier = exercise.name, self._program, self._outcomes[exercise.name]
        cases = [case for case in self._cases if (case.exercise, case.hidden) == (name, hidden)]
        reason = self._reason_to_stop(exercise)
        if reason:
            return all_failing(cases, reason)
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

    def _reason_to_stop(self, exercise: Exercise) -> Failure | None:
        reasons = filter(None, map(reason_to_stop, self._outcomes[exercise.name]))
        return next(reasons, None)

    def _cached(self, key: tuple[object, ...], plan: Plan, run: Callable[[], Run]) -> Run:
        if self._cache is None:
            return run()
        # Messages quote cell numbers, so a cell that has moved counts as changed.
        inputs = plan, [self._program.place(statement) for statement in plan.statements]
        if key not in self._cache or self._cache[key][0] != inputs:
            self._cache[key] = inputs, run()
        return self._cache[key][1]

    def _give_second_chance(self, exercise: Exercise, reference: Program) -> None:
        outcomes = self._outcomes[exercise.name]
        causes = {outcome.failure.cause for outcome in outcomes if outcome.failure}
        if not (causes and self._was_run(exercise)):
            return
        used = self.prerequisites(exercise)
        failing = [name for name in (*used, *self._may_use(exercise)) if self._has_failure(name)]
        # A prerequisite can pass its own tests and still cause an error, as by returning float64.
        if failing or (used and causes != {"wrong"}):
            self._outcomes[exercise.name] = with_second_chance(
                self._runner(), exercise, outcomes, reference, replaced=[*used, *failing]
            )

    def _may_use(self, exercise: Exercise) -> list[str]:
        """Return the earlier exercises that it could call out of sight, by a computed name."""
        manifest = self._program.manifest
        earlier = manifest.names[: manifest.names.index(exercise.name)]
        return [
            name for name in earlier if any(map(self._program.may_call, manifest.answers_of(name)))
        ]

    def _was_run(self, exercise: Exercise) -> bool:
        return any(self._program.is_worth_running(exercise.name, whole=w) for w in (False, True))

    def _has_failure(self, name: str) -> bool:
        if name not in self._outcomes:  # it is not being graded
            return not self._program.started(name)
        return any(outcome.failure for outcome in self._outcomes[name])

    def _broken_prerequisites(self, exercise: Exercise, *, public_only: bool) -> list[str]:
        """Return those that earn nothing on some test. Falling short of a target is not broken."""
        broken = []
        for name in filter(self._has_failure, self.prerequisites(exercise)):
            outcomes = self._outcomes.get(name, [])
            if public_only:
                outcomes = [outcome for outcome in outcomes if not outcome.case.hidden]
            if not outcomes or any(each.failure and not each.credit for each in outcomes):
                broken.append(name)
        return broken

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
        if result.status != "failed" or not self._was_run(exercise):
            return result
        suite = self._runner().suite
        if any(outcome.failure for outcome in result.public):
            failing = self._broken_prerequisites(exercise, public_only=True)
            if failing:
                is_optional = failing[0] in program.manifest.optional_names
                return replace(result, fix_first=failing[0], fix_first_is_optional=is_optional)
            advice = next(filter(None, (stray_variable(program, each) for each in answers)), "")
            result = replace(result, mistake=suite.diagnose(result.public), advice=advice)
        if self._reference and not self._broken_prerequisites(exercise, public_only=False):
            result = replace(result, hidden_mistake=suite.diagnose(result.outcomes))
        return result
