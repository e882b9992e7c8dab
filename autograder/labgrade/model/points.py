"""Turn the tests' weights into points, by an assignment's settings in course.toml."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from labgrade.model.course import Assignment
from labgrade.model.errors import Refusal
from labgrade.model.result import Case, total

# Points are shared out as whole numbers of these, so that what is shown adds up exactly.
_EXERCISE_UNIT, _CASE_UNIT = 0.01, 0.0001

_Key = TypeVar("_Key")


def with_points(cases: Sequence[Case], assignment: Assignment) -> list[Case]:
    """Return all of an assignment's cases, with points in the place of their weights.

    The twin of a test that weighs nothing is left out. Settings that cannot be met are refused.
    """
    _check_names(cases, assignment)
    weighed = _with_extras_weighed(cases, assignment)
    weighed = [case for case in weighed if case.points or not case.twin_of]
    is_adjusted = assignment.drop or assignment.points or assignment.bonus
    adds_up = total(case.points for case in weighed) == assignment.total
    if adds_up and not (is_adjusted or assignment.public_percent):
        return weighed

    share = _public_share(cases, assignment) or _public_share(weighed, assignment)
    shares = {}  # of each exercise's weight, what is public
    for name in {case.exercise for case in weighed if case.points}:
        own = [case for case in weighed if case.exercise == name]
        shares[name] = _weight([case for case in own if not case.hidden]) / _weight(own)
        if 0 < shares[name] < 1 and _is_extra(name, cases):
            shares[name] = share
    graded = _exercise_points(weighed, assignment)
    public = _public_points(graded, shares, share)
    if assignment.public_percent:
        _check_public_points(public, assignment)
    public.update(_public_points(assignment.bonus, shares, share))

    points: dict[Case, float] = {}
    for name, most in {**graded, **assignment.bonus}.items():
        for hidden, part in ((False, public[name]), (True, most - public[name])):
            alike = [case for case in weighed if (case.exercise, case.hidden) == (name, hidden)]
            weights = {case: case.points for case in alike if case.points}
            points.update(_share_out(part, weights, _CASE_UNIT))
    for case, value in points.items():
        if not value:
            problem = f"leaves too few points for the tests of `{case.exercise}`"
            raise _refusal(assignment, _key_for(case.exercise, assignment), problem)
    return [replace(case, points=points.get(case, 0.0)) for case in weighed]


def _check_names(cases: Sequence[Case], assignment: Assignment) -> None:
    exercises = dict.fromkeys(case.exercise for case in cases)
    keys: dict[str, str] = {}
    for key in ("drop", "points", "bonus"):
        for name in getattr(assignment, key):
            if name not in exercises:
                problem = f"which is not an exercise. Choose from {', '.join(exercises)}"
                raise _refusal(assignment, key, f"names '{name}', {problem}")
            if keys.setdefault(name, key) != key:
                raise _refusal(assignment, key, f"names '{name}', and so does `{keys[name]}`")


def _with_extras_weighed(cases: Sequence[Case], assignment: Assignment) -> list[Case]:
    """Give the tests of each extra that is to count an equal weight."""
    extras = [name for name in (*assignment.points, *assignment.bonus) if _is_extra(name, cases)]
    for name in extras:
        if not any(case.hidden for case in cases if case.exercise == name):
            problem = (
                f"counts `{name}`, whose public answers could be hard-coded for all its points. "
                "Give it a hidden test, or a public one that uses `draw`"
            )
            raise _refusal(assignment, _key_for(name, assignment), problem)
    return [replace(case, points=1.0) if case.exercise in extras else case for case in cases]


def _public_share(cases: Sequence[Case], assignment: Assignment) -> float:
    if assignment.public_percent:
        return assignment.public_percent / 100
    return _weight([case for case in cases if not case.hidden]) / (_weight(cases) or 1)


def _exercise_points(cases: Sequence[Case], assignment: Assignment) -> dict[str, float]:
    """Share the total among the exercises, by weight wherever `points` does not say."""
    named = {*assignment.drop, *assignment.points, *assignment.bonus}
    weights: dict[str, float] = {}
    for case in cases:
        if case.points and case.exercise not in named:
            weights[case.exercise] = weights.get(case.exercise, 0.0) + case.points
    if not (weights or assignment.points):
        raise _refusal(assignment, "total", "has no exercise to go to: none is left with a weight")
    fixed = total(assignment.points.values())
    rest = total([assignment.total, -fixed])
    sums = f"adds up to {fixed:g}, and `total` is {assignment.total:g}"
    if weights and rest <= 0:
        raise _refusal(assignment, "points", f"{sums}, which leaves none for {', '.join(weights)}")
    if rest and not weights:
        raise _refusal(assignment, "points", f"{sums}, with no other exercise to rescale")
    return {**_share_out(rest, weights, _EXERCISE_UNIT), **assignment.points}


def _public_points(
    points: Mapping[str, float], shares: Mapping[str, float], share: float
) -> dict[str, float]:
    """Return each exercise's public points, such that they are `share` of all, if they can be.

    Every public weight is multiplied by one factor, which is found by bisection.
    """

    def scaled(factor: float) -> dict[str, float]:
        return {
            name: most * factor * shares[name] / (factor * shares[name] + 1 - shares[name])
            for name, most in points.items()
        }

    wanted, low, high = share * sum(points.values()), 1e-6, 1e6
    if not sum(scaled(low).values()) < wanted < sum(scaled(high).values()):
        low = high = 1
    for _ in range(60):
        middle = math.sqrt(low * high)
        if sum(scaled(middle).values()) < wanted:
            low = middle
        else:
            high = middle
    exact = scaled(low)
    return _share_out(sum(exact.values()), exact, _EXERCISE_UNIT)


def _check_public_points(public: Mapping[str, float], assignment: Assignment) -> None:
    wanted = assignment.total * assignment.public_percent / 100
    if abs(sum(public.values()) - wanted) > _EXERCISE_UNIT:
        problem = "cannot be met, as too many points lie in exercises with only one kind of test"
        raise _refusal(assignment, "public_percent", problem)


def _share_out(points: float, weights: Mapping[_Key, float], unit: float) -> dict[_Key, float]:
    """Divide points by weight, in whole units. The largest remainders get the units left over."""
    # Each step is rounded, so that last bits break no tie and every machine gets the same points.
    units, weight = round(round(points / unit, 4)), sum(weights.values()) or 1
    exact = {key: round(units * value / weight, 6) for key, value in weights.items()}
    whole = {key: math.floor(value) for key, value in exact.items()}
    by_remainder = sorted(exact, key=lambda key: round(whole[key] - exact[key], 6))
    for key in by_remainder[: units - sum(whole.values())]:
        whole[key] += 1
    return {key: total([count * unit]) for key, count in whole.items()}


def _weight(cases: Sequence[Case]) -> float:
    return math.fsum(case.points for case in cases)


def _is_extra(name: str, cases: Sequence[Case]) -> bool:
    return not any(case.points for case in cases if case.exercise == name)


def _key_for(exercise: str, assignment: Assignment) -> str:
    """Return the key that decides what an exercise is worth."""
    for key in ("points", "bonus"):
        if exercise in getattr(assignment, key):
            return key
    return "total"


def _refusal(assignment: Assignment, key: str, problem: str) -> Refusal:
    return Refusal(f"course.toml: assignments.{assignment.name}.{key} {problem}.")
