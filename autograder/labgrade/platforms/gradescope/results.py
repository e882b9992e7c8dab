"""Feedback as Gradescope's results.json. Text is always sent as `text`, never as HTML."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from labgrade.model.result import Result
from labgrade.report.feedback import (
    AnswerFeedback,
    CaseFeedback,
    Feedback,
    Visibility,
    feedback_on,
    points_to_come,
)
from labgrade.report.html import image
from labgrade.report.pictures import Picture, shrunk
from labgrade.report.text import clean, points

Json = dict[str, Any]
# Gradescope cuts each output at 100,000 characters, and base64 takes four for three bytes.
_MAX_SUMMARY_CHARACTERS = 90_000
_MAX_PICTURE_BYTES = 72_000
_VISIBILITY = {
    Visibility.AT_ONCE: "visible",
    Visibility.ONCE_PUBLISHED: "after_published",
    Visibility.NEVER: "hidden",
}
_FORMATS = {
    "output_format": "text",
    "test_output_format": "text",
    "test_name_format": "text",
    "stdout_visibility": "hidden",
}


def to_gradescope(result: Result) -> Json:
    """Return the content of results.json for a submission that was graded or refused."""
    feedback = feedback_on(result)
    tests = [_test(each.name, case) for each in feedback.exercises for case in each.cases]
    for answer in feedback.answers:
        tests.append(_answer(answer))
        tests += [_picture(answer, picture) for picture in answer.pictures]
    if feedback.staff_note:
        tests.append(_unscored("For staff: worth a look", feedback.staff_note, Visibility.NEVER))
    return {
        "score": feedback.score,
        "output": clean(_summary(feedback), _MAX_SUMMARY_CHARACTERS),
        **_FORMATS,
        "extra_data": _for_regrade(result.due),
        "tests": tests,
    }


def not_a_grade(due: datetime | None = None) -> Json:
    """Return what results.json holds until grading has finished, and so after any fault.

    Gradescope's specification needs a score, so there is a placeholder, and a flag for staff.
    """
    output = (
        "This is not a grade: the autograder stopped before it had finished.\n"
        "That is not caused by your work, and the score of 0 is only a placeholder. Please tell "
        "the course staff, who can run the autograder again on this same submission."
    )
    extra = {**_for_regrade(due), "fault": True}
    return {"score": 0, "output": output, **_FORMATS, "extra_data": extra, "tests": []}


def _for_regrade(due: datetime | None) -> Json:
    """An export of the class has no due dates, so a regrade finds each student's own here."""
    return {"due": due and due.isoformat()}


def _summary(feedback: Feedback) -> str:
    if feedback.refusal:
        return "\n".join([feedback.refusal, *feedback.notes])
    lines = [
        f"Graded {feedback.file}.",
        f"Public tests: {points(feedback.public_score)} of {points(feedback.public_points)} "
        f"points. Hidden tests decide the other {points(feedback.hidden_points)}, and appear "
        "when grades are published.",
        _bonus(feedback),
        points_to_come(feedback.exercises),
        *feedback.notes,
        *(f"{each.name}: {note}" for each in feedback.exercises for note in each.notes),
        *(f"{answer.title} has no answer." for answer in feedback.answers if not answer.text),
    ]
    return "\n".join(filter(None, lines))


def _bonus(feedback: Feedback) -> str:
    names = ", ".join(each.name for each in feedback.exercises if each.is_bonus)
    if not names:
        return ""
    return f"On top of that, {names} can earn a bonus of {points(feedback.bonus_points)}."


def _test(exercise: str, case: CaseFeedback) -> Json:
    test = {
        "name": f"{exercise}: {case.title}",
        "score": case.score,
        "max_score": case.points,
        "status": "passed" if case.passed else "failed",
        "output": case.message,
        "visibility": _VISIBILITY[case.visibility],
        "tags": [exercise],
    }
    if case.id:
        test["extra_data"] = {"test": case.id}
    return test


def _answer(answer: AnswerFeedback) -> Json:
    return _unscored(answer.title, f"{answer.question}\n\nANSWER\n{answer.text or '(none)'}")


def _picture(answer: AnswerFeedback, picture: Picture) -> Json:
    """Give a picture an entry of its own, with the full length and no student's text in HTML."""
    name = f"{answer.title} [{picture.label}]"
    small = shrunk(picture, _MAX_PICTURE_BYTES)
    if small is None:
        return _unscored(name, "This picture is too large or damaged. See the notebook.")
    return {**_unscored(name, image(small)), "output_format": "html"}


def _unscored(name: str, output: str, visibility: Visibility = Visibility.AT_ONCE) -> Json:
    return {"name": name, "output": output, "visibility": _VISIBILITY[visibility]}
