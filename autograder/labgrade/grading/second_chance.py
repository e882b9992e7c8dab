"""Try failed tests again with the reference's earlier exercises, so no mistake costs twice."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from labgrade.grading.runner import Runner
from labgrade.model.manifest import Exercise
from labgrade.model.result import Outcome
from labgrade.sandbox.session import Job
from labgrade.submission.program import Plan, Program


def with_second_chance(
    runner: Runner,
    exercise: Exercise,
    outcomes: Sequence[Outcome],
    reference: Program,
    replaced: Collection[str],
) -> list[Outcome]:
    """Return the outcomes, with what they earn once the `replaced` exercises are the reference's.

    That worker holds solutions, so only the credit is kept from it, and it is then discarded.
    """
    manifest = reference.manifest
    names = frozenset(answer for name in replaced for answer in manifest.answers_of(name))
    credit = {outcome.case: 0.0 for outcome in outcomes}
    failed = [outcome.case for outcome in outcomes if outcome.failure]
    for plan in _plans(runner.program, exercise, names):
        job = Job(plan, names, reference.short_plan(names))
        run = runner.run(exercise, failed, job, hopeful=False)
        runner.session.refresh()
        for outcome in run.outcomes:
            credit[outcome.case] = max(credit[outcome.case], outcome.credit)
        failed = [outcome.case for outcome in run.outcomes if outcome.failure]
        if not failed:
            break
    return [_credited(outcome, credit[outcome.case]) for outcome in outcomes]


def _plans(program: Program, exercise: Exercise, from_reference: Collection[str]) -> Iterator[Plan]:
    if program.is_worth_running(exercise.name, whole=False):
        yield program.short_plan(exercise.roots, from_reference)
    if program.is_worth_running(exercise.name, whole=True):
        yield program.whole_plan


def _credited(outcome: Outcome, credit: float) -> Outcome:
    if credit <= outcome.credit:
        return outcome
    return replace(outcome, second_chance_credit=credit)
