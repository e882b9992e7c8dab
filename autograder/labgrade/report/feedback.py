"""What a reader is told about a result, and who may see each part when.

The terminal, the notebook, Gradescope and the class's pages only format this. Its text is plain
and has been through `clean`, so a view has only to escape it for its own medium.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from typing import Any, NamedTuple

from labgrade.model.result import Answer, ExerciseResult, Failure, Outcome, Result, Status, total
from labgrade.report.pictures import Picture, split_pictures
from labgrade.report.text import claim, clean, explain, points

MAX_ANSWER_CHARACTERS = 90_000
_TRIED_AGAIN = (
    "Gradescope tries again with a correct version, and the points won back appear with the "
    "hidden results."
)


class Visibility(Enum):
    """When a student may see something. Staff see everything at once."""

    AT_ONCE = "at once"
    ONCE_PUBLISHED = "once grades are published"
    NEVER = "never"


class Caveat(NamedTuple):
    """A way in which the grader could differ from a check in a live kernel."""

    sentence: str
    serious: bool = True  # it casts doubt on the verdict, where a reminder to save does not


@dataclass(frozen=True)
class CaseFeedback:
    """One line of an exercise's score: a test, or the points won back on a second chance."""

    id: str  # the test's, and empty for points won back
    title: str
    passed: bool
    score: float
    points: float  # 0 for a bonus, as for all else that lies above the total
    message: str
    visibility: Visibility


@dataclass(frozen=True)
class FailureFeedback:
    """One way in which an exercise fails, in full. An exception in five tests is one failure."""

    label: str  # "Failed", or "Short of the target"
    claims: tuple[str, ...]  # of the tests that it fails
    explanation: str  # for staff only, if a hidden test is among them
    draw: Callable[[], Any] | None = field(compare=False, repr=False)  # see `pictures.drawn`


@dataclass(frozen=True)
class ExerciseFeedback:
    """What is said about one exercise.

    `name` and `notes` may be shown at once, and `cases` say for themselves. The rest
    takes in every test that was run, so if hidden ones were, it waits until grades are published.
    """

    name: str
    notes: tuple[str, ...]  # such as which of two definitions counted; shown even for a pass
    cases: tuple[CaseFeedback, ...]  # their scores add up to `score`
    failures: tuple[FailureFeedback, ...]  # none while an earlier exercise has to be fixed first
    status: Status
    verdict: str  # the status, or "partial" for one that only falls short of a target
    score: float
    points: float
    tests_run: int
    tests_failed: int
    fix_first: str  # an earlier exercise that this one uses, and that fails too
    fix_first_is_optional: bool
    is_bonus: bool
    diagnosis: str  # the most useful sentence about the exercise as a whole


@dataclass(frozen=True)
class AnswerFeedback:
    """A written answer under its question. `text` says "[picture 1]" where that one stood."""

    title: str
    question: str
    text: str  # empty if there is no answer
    pictures: tuple[Picture, ...]


@dataclass(frozen=True)
class Feedback:
    """What is said about one submission. Comments mark what a student may not see at once."""

    assignment: str
    refusal: str  # why nothing could be graded
    file: str
    saved: datetime | None
    notes: tuple[str, ...]
    exercises: tuple[ExerciseFeedback, ...]
    answers: tuple[AnswerFeedback, ...]
    public_score: float  # this and the next three leave out any bonus
    public_points: float
    hidden_points: float  # whether or not those tests were run
    withheld_points: float  # on hidden tests that were not run
    bonus_points: float  # on the tests that were run
    score: float  # after any late penalty; once published, if hidden tests were run
    next_step: str  # once published, if hidden tests were run
    staff_note: str  # never


def feedback_on(result: Result) -> Feedback:
    """Return all that there is to say about a result."""
    counted = [one for each in result.exercises if not each.is_bonus for one in each.outcomes]
    public = [outcome for outcome in counted if not outcome.case.hidden]
    hidden = [outcome for outcome in counted if outcome.case.hidden]
    return Feedback(
        assignment=result.assignment,
        refusal=clean(result.refusal),
        file=clean(result.file),
        saved=result.saved,
        notes=tuple(map(clean, result.notes)),
        exercises=tuple(map(exercise_feedback, result.exercises)),
        answers=tuple(map(answer_feedback, result.answers)),
        public_score=total(outcome.own_score for outcome in public),
        public_points=total(outcome.case.points for outcome in public),
        hidden_points=result.withheld_points or total(outcome.case.points for outcome in hidden),
        withheld_points=result.withheld_points,
        bonus_points=total(each.points for each in result.exercises if each.is_bonus),
        score=result.score,
        next_step=_next_step(result),
        staff_note=_staff_note(result),
    )


def exercise_feedback(exercise: ExerciseResult) -> ExerciseFeedback:
    """Return what there is to say about one exercise."""
    cases = [_case(outcome, exercise) for outcome in exercise.outcomes]
    second_chances = [outcome for outcome in exercise.failures if outcome.second_chance_credit]
    if second_chances:
        cases.append(_second_chance_points(second_chances))
    diagnosis = _diagnosis(exercise, with_hidden=True)
    return ExerciseFeedback(
        name=exercise.name,
        notes=tuple(map(clean, [*exercise.notes, *_targets_reached(exercise)])),
        cases=tuple(cases),
        failures=_distinct_failures(exercise, hint=not diagnosis),
        status=exercise.status,
        verdict=_verdict(exercise),
        score=exercise.score,
        points=exercise.points,
        tests_run=len(exercise.outcomes),
        tests_failed=len(exercise.failures),
        fix_first=exercise.fix_first,
        fix_first_is_optional=exercise.fix_first_is_optional,
        is_bonus=exercise.is_bonus,
        diagnosis=diagnosis,
    )


def answer_feedback(answer: Answer) -> AnswerFeedback:
    """Return a written answer with its pictures set apart, so that they use none of its length."""
    text, pictures = split_pictures(answer.text)
    text = clean(text, MAX_ANSWER_CHARACTERS)
    return AnswerFeedback(clean(answer.title), clean(answer.question), text, pictures)


def subtotal(exercises: Sequence[ExerciseFeedback], withheld: float) -> tuple[str, str]:
    """Return a sentence that gives the score, and one for any points that were not tested."""

    def out_of(*, bonus: bool) -> str:
        alike = [each for each in exercises if each.is_bonus == bonus]
        score, most = total(each.score for each in alike), total(each.points for each in alike)
        return f"{points(score)} of {points(most)}"

    unit, untested = "points", ""
    if withheld:
        unit = "public points"
        untested = f" Hidden tests on Gradescope decide the other {points(withheld)}."
    parts = [f"{out_of(bonus=False)} {unit}"]
    if any(each.is_bonus for each in exercises):
        parts.append(f"{out_of(bonus=True)} as a bonus")
    return f"{', and '.join(parts)}.", untested


def points_to_come(exercises: Sequence[ExerciseFeedback]) -> str:
    """Return a sentence on the exercises that an optional one holds up, or "" if there are none."""
    held_up = [each for each in exercises if each.fix_first_is_optional and each.points]
    if not held_up:
        return ""
    optional = ", ".join(dict.fromkeys(each.fix_first for each in held_up))
    return (
        f"Skipping what is optional ({optional}) costs you nothing on "
        f"{', '.join(each.name for each in held_up)}: {_TRIED_AGAIN}"
    )


def _verdict(exercise: ExerciseResult) -> str:
    return "partial" if exercise.is_partial else exercise.status


def _diagnosis(exercise: ExerciseResult, *, with_hidden: bool) -> str:
    if exercise.fix_first_is_optional:
        return (
            f"This exercise uses `{exercise.fix_first}`, which is optional and does not pass yet. "
            f"Finish that to check this one now. If you skip it, you lose nothing: {_TRIED_AGAIN}"
        )
    if exercise.fix_first:
        return f"Fix `{exercise.fix_first}` first: this exercise uses it."
    sentence = exercise.advice or exercise.mistake
    if with_hidden and not sentence:
        sentence = exercise.hidden_mistake
    return clean(sentence)


def _case(outcome: Outcome, exercise: ExerciseResult) -> CaseFeedback:
    case = outcome.case
    title, most = claim(outcome), total([case.points])
    if exercise.is_bonus:
        title, most = f"{title} (bonus)", 0.0
    return CaseFeedback(
        id=case.id,
        title=title,
        passed=outcome.passed,
        score=total([outcome.own_score]),
        points=most,
        message=_message(outcome, exercise),
        visibility=Visibility.ONCE_PUBLISHED if case.hidden else Visibility.AT_ONCE,
    )


def _message(outcome: Outcome, exercise: ExerciseResult) -> str:
    failure = outcome.failure
    if outcome.void:
        return "Staff have withdrawn this test, so everyone gets its points."
    if outcome.measurement and (failure is None or outcome.case.hidden):
        return outcome.measurement.sentence
    if failure is None:
        return ""
    if not outcome.case.hidden:
        diagnosis = _diagnosis(exercise, with_hidden=False)
        return f"{diagnosis}\n{explain(failure, hint=not diagnosis)}".strip()
    # No inputs or expected values: the tests may be used again next term.
    parts = [f"This does not hold: {outcome.case.claim}"]
    if failure.cause != "wrong":
        parts.append(failure.outline or failure.summary)  # only our own words have no outline
    parts.append(_diagnosis(exercise, with_hidden=True) or failure.hint)
    return clean("\n".join(filter(None, parts)))


def _targets_reached(exercise: ExerciseResult) -> list[str]:
    return [
        each.measurement.sentence
        for each in exercise.public
        if each.measurement and not each.failure
    ]


def _second_chance_points(outcomes: Sequence[Outcome]) -> CaseFeedback:
    claims = "\n".join(f"  {claim(outcome)}" for outcome in outcomes)
    verb = "pass" if all(outcome.passed_second_chance for outcome in outcomes) else "do better"
    return CaseFeedback(
        id="",
        title="points won back",
        passed=True,
        score=total(outcome.score - outcome.own_score for outcome in outcomes),
        points=0,
        message=f"These {verb} with the staff's version of the earlier exercises, so one "
        f"mistake is not paid for twice:\n{claims}",
        visibility=Visibility.ONCE_PUBLISHED,
    )


def _distinct_failures(exercise: ExerciseResult, *, hint: bool) -> tuple[FailureFeedback, ...]:
    if exercise.status != "failed" or exercise.fix_first:
        return ()
    groups: dict[object, tuple[Failure, list[Outcome]]] = {}
    for outcome in exercise.failures:
        failure = outcome.failure
        assert failure is not None
        key: object = (failure.summary, failure.where)
        if failure.cause == "wrong":
            key = outcome.case if outcome.measurement else outcome.case.claim
        _, alike = groups.setdefault(key, (failure, []))
        alike.append(outcome)
    return tuple(_failure(failure, alike, hint) for failure, alike in groups.values())


def _failure(failure: Failure, outcomes: Sequence[Outcome], hint: bool) -> FailureFeedback:
    return FailureFeedback(
        label="Short of the target" if outcomes[0].credit else "Failed",
        claims=tuple(dict.fromkeys(map(claim, outcomes))),
        explanation=explain(failure, hint=hint),
        draw=failure.picture,
    )


def _next_step(result: Result) -> str:
    required = [each for each in result.exercises if each.points and not each.is_bonus]
    for verdict, verb in (("failed", "fix"), ("not started", "write"), ("partial", "improve")):
        for exercise in required:
            if _verdict(exercise) == verdict and not exercise.fix_first_is_optional:
                return f"Next: {verb} {exercise.fix_first or exercise.name}."
    unanswered = [answer.title.partition(":")[0] for answer in result.answers if not answer.text]
    if unanswered:
        return f"Next: answer {', '.join(unanswered)}."
    for exercise in required:
        if exercise.fix_first_is_optional:
            return f"Next, if you want to check {exercise.name} here: finish {exercise.fix_first}."
    for exercise in result.exercises:
        if exercise.is_bonus and exercise.failures:
            return f"Next, for a bonus: finish {exercise.name}."
    return ""


def _staff_note(result: Result) -> str:
    suspects = [exercise.name for exercise in result.exercises if exercise.suspect]
    if not suspects:
        return ""
    return (
        f"{', '.join(suspects)}: a public test passes, and fails on other inputs. "
        "That can be an honest bug, or hard-coded public answers."
    )
