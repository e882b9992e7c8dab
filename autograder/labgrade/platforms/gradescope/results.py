"""A result as Gradescope's results.json. Every text is sent as `text`, never as HTML."""

from __future__ import annotations

from typing import Any

from labgrade.model.result import ExerciseResult, Outcome, Result, total
from labgrade.report.text import claim, clean, explain, lead, points

Entry = dict[str, Any]
_MAX_ANSWER = 10_000
_FORMATS = {
    "output_format": "text",
    "test_output_format": "text",
    "test_name_format": "text",
    "stdout_visibility": "hidden",
}


def to_gradescope(result: Result) -> Entry:
    tests = [entry for exercise in result.exercises for entry in _entries(exercise)]
    tests += _unscored(result)
    # An export of the class has no due dates, so a regrade finds each student's own here.
    extra = {"due": result.due and result.due.isoformat()}
    return {
        "score": result.score,
        "output": _summary(result),
        **_FORMATS,
        "extra_data": extra,
        "tests": tests,
    }


def fault_report(message: str) -> Entry:
    """With no score, Gradescope shows a failed autograder and not a zero."""
    output = (
        "The autograder has a fault of its own. It is not caused by your work, and no score was "
        f"given. Please tell the course staff.\n\n{clean(message)}"
    )
    return {"output": output.strip(), **_FORMATS, "extra_data": {"fault": True}}


def _summary(result: Result) -> str:
    if result.refusal:
        return clean("\n".join([result.refusal, *result.notes]))
    public = [outcome for outcome in result.outcomes if not outcome.case.hidden]
    earned = total(outcome.case.points for outcome in public if outcome.passed)
    most = total(outcome.case.points for outcome in public)
    hidden = result.withheld_points or result.points - most
    lines = [
        f"Graded {result.file}.",
        f"Public tests: {points(earned)} of {points(most)} points. Hidden tests decide the other "
        f"{points(hidden)}, and appear when grades are published.",
        *result.notes,
        *(f"{answer.title} has no answer." for answer in result.answers if not answer.text),
    ]
    return clean("\n".join(lines))


def _entries(exercise: ExerciseResult) -> list[Entry]:
    entries = [
        {
            "name": f"{exercise.name}: {claim(outcome)}",
            "score": total([outcome.case.points * outcome.passed]),
            "max_score": total([outcome.case.points]),
            "status": "passed" if outcome.passed else "failed",
            "output": _output(outcome, exercise),
            "visibility": "after_published" if outcome.case.hidden else "visible",
            "tags": [exercise.name],
            "extra_data": {"test": outcome.case.id},
        }
        for outcome in exercise.outcomes
    ]
    if rescued := [outcome for outcome in exercise.failures if outcome.rescued]:
        claims = "\n".join(f"  {claim(outcome)}" for outcome in rescued)
        entries.append(
            {
                "name": f"{exercise.name}: points won back",
                "score": total(outcome.case.points for outcome in rescued),
                "max_score": 0,
                "status": "passed",
                "output": "These pass with the staff's version of the earlier exercises, so one "
                f"mistake is not paid for twice:\n{claims}",
                "visibility": "after_published",
                "tags": [exercise.name],
            }
        )
    return entries


def _output(outcome: Outcome, exercise: ExerciseResult) -> str:
    failure = outcome.failure
    if outcome.void:
        return "Staff have withdrawn this test, so everyone gets its points."
    if failure is None:
        return ""
    if not outcome.case.hidden:
        sentence = lead(exercise, hidden=False)
        return f"{sentence}\n{explain(failure, hint=not sentence)}".strip()
    # No inputs or expected values: the tests may be used again next term.
    crash = [] if failure.cause == "wrong" else [failure.summary, failure.where]
    parts = [f"This does not hold: {outcome.case.claim}", *crash, lead(exercise) or failure.hint]
    return clean("\n".join(filter(None, parts)))


def _unscored(result: Result) -> list[Entry]:
    entries = [
        {
            "name": answer.title,
            "output": f"{answer.question}\n\nANSWER\n{clean(answer.text, _MAX_ANSWER) or '(none)'}",
            "visibility": "visible",
        }
        for answer in result.answers
    ]
    if suspects := [exercise.name for exercise in result.exercises if exercise.suspect]:
        output = (
            f"{', '.join(suspects)}: a public test passes, and fails on other inputs. "
            "That can be an honest bug, or hard-coded public answers."
        )
        entries.append(
            {"name": "For staff: worth a look", "output": output, "visibility": "hidden"}
        )
    return entries
