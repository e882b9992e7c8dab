"""What grading found, as plain data."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

Status = Literal["passed", "failed", "not started"]


@dataclass(frozen=True)
class Case:
    """One run of one test."""

    id: str
    exercise: str
    claim: str
    points: float
    hidden: bool = False
    twin_of: str = ""  # the public test that this one repeats on a secret seed

    def is_named(self, name: str) -> bool:
        """A test's name covers its parameters and its twin, and an id means that run alone."""
        test = self.id.partition("[")[0]
        if test.startswith("hidden:") and name == test:
            return True
        return name in (self.id, test.rpartition(":")[2])


@dataclass(frozen=True)
class Evidence:
    """How a test failed, in a form that can be matched with a known mistake's."""

    kind: str
    detail: str = ""
    sketch: tuple[float, ...] = ()  # a few random projections of the wrong value
    tolerance: float = 0.0
    telling: bool = False  # unlike zeros or NaN, the value is unlikely to come about another way


@dataclass(frozen=True)
class Failure:
    """Why one test failed, in the parts from which feedback is made."""

    summary: str
    cause: Literal["wrong", "error", "time", "banned", "unstarted"] = "wrong"
    where: str = ""  # the student's cells and lines
    details: str = ""  # the input, expected and got
    outline: str = ""  # an error and its place, in no words that the student's code chose
    hint: str = ""
    printed: str = ""
    evidence: Evidence = Evidence("other")
    picture: Callable[[], Any] | None = field(default=None, compare=False, repr=False)


NOT_STARTED = Failure("Not started.", "unstarted")


def not_defined(name: str) -> Failure:
    """Return the failure of an exercise that the notebook has lost."""
    return Failure(
        f"The notebook does not define `{name}`.",
        cause="error",
        hint="Was it renamed, or its cell deleted or made a text cell? The tests use that name.",
    )


@dataclass(frozen=True)
class Measurement:
    """A finite number that a test gives credit for: none at `baseline`, and all at `target`."""

    what: str
    value: float
    baseline: float
    target: float  # below `baseline` if lower is better

    @property
    def credit(self) -> float:
        """The share of the points, from 0 to 1. Rounding keeps last bits from deciding a pass."""
        share = (self.value - self.baseline) / (self.target - self.baseline)
        return round(min(1.0, max(0.0, share)), 4)

    @property
    def sentence(self) -> str:
        """The number, its credit and the scale, as a student reads them."""
        return (
            f"{self.what[:1].upper()}{self.what[1:]} is {self.value:.5g}, which earns "
            f"{100 * self.credit:.4g}% of this test's points. Credit starts at "
            f"{self.baseline:g} and is full at {self.target:g}."
        )


@dataclass(frozen=True)
class Outcome:
    """What became of one case. It passed outright if there is no failure."""

    case: Case
    failure: Failure | None = None
    void: bool = False  # staff gave everyone its points
    measurement: Measurement | None = None  # only if all else in the test held
    second_chance_credit: float = 0.0  # with the reference's earlier exercises, if that is more

    @property
    def passed(self) -> bool:
        """Whether it passed outright, or is void."""
        return self.failure is None or self.void

    @property
    def passed_second_chance(self) -> bool:
        """Whether it failed, and then passed on the reference's earlier exercises."""
        return self.second_chance_credit == 1

    @property
    def credit(self) -> float:
        """The share of its points that it earns before any second chance."""
        if self.passed:
            return 1.0
        return self.measurement.credit if self.measurement else 0.0

    @property
    def own_score(self) -> float:
        """The points that it earns before any second chance."""
        return self.case.points * self.credit

    @property
    def score(self) -> float:
        """The points that it earns."""
        return self.case.points * max(self.credit, self.second_chance_credit)


@dataclass(frozen=True)
class ExerciseResult:
    """One exercise's outcomes, and what is known of their cause."""

    name: str
    outcomes: tuple[Outcome, ...]
    # All but `hidden_mistake` are drawn from the public tests alone.
    fix_first: str = ""  # an earlier exercise that this one uses, and that fails too
    advice: str = ""
    mistake: str = ""  # the catalogue's sentence, if exactly one matches
    hidden_mistake: str = ""
    notes: tuple[str, ...] = ()  # shown at once, even for a pass, so never from a hidden test
    is_bonus: bool = False  # its points are above the total
    fix_first_is_optional: bool = False  # it is an extra or a bonus, so it may be skipped

    @property
    def public(self) -> list[Outcome]:
        """The outcomes of its public tests."""
        return [outcome for outcome in self.outcomes if not outcome.case.hidden]

    @property
    def failures(self) -> list[Outcome]:
        """The outcomes that did not pass outright."""
        return [outcome for outcome in self.outcomes if not outcome.passed]

    @property
    def status(self) -> Status:
        """Its verdict, before any second chance."""
        ran = [outcome.failure for outcome in self.outcomes if not outcome.void]
        if ran and all(failure and failure.cause == "unstarted" for failure in ran):
            return "not started"
        return "failed" if self.failures else "passed"

    @property
    def is_partial(self) -> bool:
        """Whether it works, and has failed only by falling short of a target."""
        return bool(self.failures) and all(outcome.credit for outcome in self.failures)

    @property
    def score(self) -> float:
        """The points earned, second chances included."""
        return total(outcome.score for outcome in self.outcomes)

    @property
    def points(self) -> float:
        """The most that it could earn on the tests that were run."""
        return total(outcome.case.points for outcome in self.outcomes)

    @property
    def suspect(self) -> bool:
        """Whether it passed a public test yet failed the same test on other inputs."""
        passed = {outcome.case.id for outcome in self.public if outcome.failure is None}
        return any(each.case.twin_of in passed and not each.score for each in self.failures)


@dataclass(frozen=True)
class Answer:
    """A written question, and what the student wrote under it."""

    title: str
    question: str
    text: str


@dataclass(frozen=True)
class Result:
    """The grade of one submission, or why it has none."""

    assignment: str
    exercises: tuple[ExerciseResult, ...] = ()
    refusal: str = ""  # why nothing could be graded
    file: str = ""
    saved: datetime | None = None
    notes: tuple[str, ...] = ()
    answers: tuple[Answer, ...] = ()
    withheld_points: float = 0.0  # on hidden tests that were not run, without any bonus
    due: datetime | None = None
    late_percent: float = 0.0

    @property
    def outcomes(self) -> list[Outcome]:
        """Every exercise's outcomes, in order."""
        return [outcome for exercise in self.exercises for outcome in exercise.outcomes]

    @property
    def earned(self) -> float:
        """The points earned, before any late penalty."""
        return total(outcome.score for outcome in self.outcomes)

    @property
    def points(self) -> float:
        """The most that it could earn on the tests that were run."""
        return total(outcome.case.points for outcome in self.outcomes)

    @property
    def score(self) -> float:
        """The grade: the points earned, less any late penalty."""
        return total([self.earned * (1 - self.late_percent / 100)])


def total(points: Iterable[float]) -> float:
    """Add points so that thirds come to a whole."""
    return round(float(sum(points)), 4)
