"""Where a class struggles, tallied a result at a time. A group's submission counts once."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from labgrade.classroom.roster import Seat
from labgrade.judge.diagnosis import Signature, same_behaviour, signature_of
from labgrade.model.course import Assignment
from labgrade.model.errors import Refusal
from labgrade.model.result import ExerciseResult, Result, total
from labgrade.report.text import claim, explain
from labgrade.submission.finding import find_submission


@dataclass
class Cluster:
    """Wrong answers that fail the same tests in the same way, and match no catalogue entry."""

    exercise: str
    signature: Signature
    tests: int
    example: Seat
    claim: str
    failure: str
    count: int = 0


@dataclass(frozen=True)
class Suspect:
    seat: Seat
    exercise: str
    public: float  # the shares of tests passed
    twins: float


class Insights:
    def __init__(self) -> None:
        self._counted: set[Path] = set()
        self.statuses: dict[str, Counter[str]] = defaultdict(Counter)
        self.earned: dict[str, float] = defaultdict(float)
        self.points: dict[str, float] = {}
        self.mistakes: Counter[tuple[str, str]] = Counter()
        self.suspects: list[Suspect] = []
        self._clusters: dict[object, list[Cluster]] = defaultdict(list)

    @property
    def submissions(self) -> int:
        return len(self._counted)

    def add(self, seat: Seat, result: Result) -> None:
        if result.refusal or seat.entry.path in self._counted:
            return
        self._counted.add(seat.entry.path)
        for exercise in result.exercises:
            name = exercise.name
            # Failing only through an earlier exercise says nothing about this one.
            rescued = bool(exercise.failures) and all(each.rescued for each in exercise.failures)
            self.statuses[name]["passed" if rescued else exercise.status] += 1
            self.earned[name] += exercise.score
            self.points[name] = exercise.points
            if sentence := exercise.mistake or exercise.hidden_mistake:
                self.mistakes[name, sentence] += 1
            elif exercise.status == "failed" and not rescued:
                if exercise.suspect:
                    self.suspects.append(_suspect(seat, exercise))
                if not exercise.fix_first:
                    self._cluster(seat, exercise).count += 1

    def clusters(self) -> list[Cluster]:
        """Those of two submissions or more, largest first."""
        shared = (each for alike in self._clusters.values() for each in alike if each.count > 1)
        return sorted(shared, key=lambda each: -each.count)

    def _cluster(self, seat: Seat, exercise: ExerciseResult) -> Cluster:
        signature = signature_of(exercise.failures)
        shape = tuple((test, each.kind, each.detail) for test, each in signature.items())
        alike = self._clusters[exercise.name, hash(shape)]
        for cluster in alike:
            if same_behaviour(cluster.signature, signature):
                return cluster
        first = exercise.failures[0]
        assert first.failure
        tests, why = len(exercise.outcomes), explain(first.failure)
        alike.append(Cluster(exercise.name, signature, tests, seat, claim(first), why))
        return alike[-1]


def example_code(cluster: Cluster, assignment: Assignment) -> str:
    """The example's answer, without comments or docstrings."""
    try:
        program = find_submission(cluster.example.entry.path, assignment, alone=True).program
        statements = program.plan([cluster.exercise]).statements
        return "\n".join(each.text for each in statements if cluster.exercise in each.binds)
    except (Refusal, OSError, RecursionError):
        return ""


def _suspect(seat: Seat, exercise: ExerciseResult) -> Suspect:
    twins = [each for each in exercise.outcomes if each.case.twin_of]
    shares = (total(o.passed for o in group) / len(group) for group in (exercise.public, twins))
    return Suspect(seat, exercise.name, *shares)
