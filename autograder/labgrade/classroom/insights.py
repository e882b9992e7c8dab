"""Where a class struggles, tallied a student at a time. As in grades.csv, partners count apart."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from labgrade.classroom.grades import TOLERANCE, Grade
from labgrade.judge.diagnosis import Signature, same_behaviour, signature_of
from labgrade.model.course import Assignment
from labgrade.model.errors import Refusal
from labgrade.model.result import ExerciseResult, Outcome, Result, Status
from labgrade.report.text import claim, explain
from labgrade.submission.finding import find_submission


@dataclass
class Cluster:
    """Wrong answers that fail the same tests in the same way, and match no catalogue entry."""

    exercise: str
    signature: Signature
    tests: int  # how many the exercise has
    claim: str  # of the first test that fails
    failure: str
    grades: list[Grade] = field(default_factory=list)


@dataclass(frozen=True)
class Suspect:
    """An answer that may be hard-coded, with the shares of tests that it passes."""

    grade: Grade
    exercise: str
    public: float
    twins: float  # the public tests on other inputs


class Insights:
    """Tallies over the students who have an autograded score, given each exercise's points."""

    def __init__(self, points: Mapping[str, float]) -> None:
        self.points = points
        self.students = 0
        self.statuses = {name: Counter[Status]() for name in points}
        self.earned = dict.fromkeys(points, 0.0)
        self.mistakes = Counter[tuple[str, str]]()  # by exercise and sentence
        self.suspects: list[Suspect] = []
        self._clusters: dict[object, list[Cluster]] = defaultdict(list)

    def add(self, grade: Grade, result: Result | None) -> None:
        """Count a student. A recovered row has scores but no result."""
        if grade.autograded is None:
            return
        self.students += 1
        exercises = {exercise.name: exercise for exercise in result.exercises} if result else {}
        for name, points in self.points.items():
            score = grade.exercises.get(name, 0.0)
            status = exercise_status(score, points, exercises.get(name))
            if grade.refused:
                status = "not started"
            self.statuses[name][status] += 1
            self.earned[name] += score
            if name in exercises:
                self._add_answer(grade, exercises[name], status)

    def clusters(self) -> list[Cluster]:
        """Return the clusters that span two submissions or more, largest first."""
        shared = [
            cluster
            for alike in self._clusters.values()
            for cluster in alike
            if len({grade.submission.name for grade in cluster.grades}) > 1
        ]
        return sorted(shared, key=lambda cluster: -len(cluster.grades))

    def _add_answer(self, grade: Grade, exercise: ExerciseResult, status: Status) -> None:
        sentence = exercise.mistake or exercise.hidden_mistake
        if sentence:
            self.mistakes[exercise.name, sentence] += 1
        elif status == "failed" and not exercise.is_partial:
            if exercise.suspect:
                twins = [outcome for outcome in exercise.outcomes if outcome.case.twin_of]
                shares = _share_passed(exercise.public), _share_passed(twins)
                self.suspects.append(Suspect(grade, exercise.name, *shares))
            if not exercise.fix_first:
                self._cluster_of(exercise).grades.append(grade)

    def _cluster_of(self, exercise: ExerciseResult) -> Cluster:
        signature = signature_of(exercise.failures)
        shape = tuple((test, seen.kind, seen.detail) for test, seen in signature.items())
        alike = self._clusters[exercise.name, hash(shape)]
        for cluster in alike:
            if same_behaviour(cluster.signature, signature):
                return cluster
        first = exercise.failures[0]
        assert first.failure
        tests = len(exercise.outcomes)
        alike.append(Cluster(exercise.name, signature, tests, claim(first), explain(first.failure)))
        return alike[-1]


def exercise_status(score: float, points: float, exercise: ExerciseResult | None) -> Status:
    """Return an exercise's status as the pages show it: to pass is to have all its points.

    Only one that is worth nothing goes by its tests.
    """
    if points and score > points - 10 * TOLERANCE:
        return "passed"
    if exercise is None:
        return "failed" if points else "not started"
    if exercise.status == "failed" and all(
        outcome.passed_second_chance for outcome in exercise.failures
    ):
        return "passed"
    return exercise.status


def answer_code(path: Path, exercise: str, assignment: Assignment) -> str:
    """Return a submission's answer without comments or docstrings, or "" if it cannot be read."""
    try:
        program = find_submission(path, assignment, alone=True).program
        answers = program.manifest.answers_of(exercise)
        statements = program.short_plan(answers).statements
        return "\n".join(each.text for each in statements if each.binds.intersection(answers))
    except (Refusal, OSError, RecursionError):
        return ""


def _share_passed(outcomes: list[Outcome]) -> float:
    return sum(outcome.passed for outcome in outcomes) / len(outcomes)
