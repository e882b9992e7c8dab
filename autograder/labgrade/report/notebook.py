"""Feedback below a notebook's cell, as HTML that suits light and dark themes, and as plain text."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from html import escape
from textwrap import indent

from labgrade.model.result import ExerciseResult
from labgrade.report.feedback import (
    Caveat,
    ExerciseFeedback,
    FailureFeedback,
    exercise_feedback,
    points_to_come,
    subtotal,
)
from labgrade.report.html import image, prose
from labgrade.report.pictures import Picture, drawn
from labgrade.report.text import fraction

# Only the border and a tint carry colour, so the text keeps the theme's own.
_COLOURS = {
    "passed": "46,160,67",
    "failed": "229,83,75",
    "not started": "128,128,128",
    "doubtful": "219,154,4",
    "partial": "219,154,4",
}
_MARKS = {
    "passed": "&#10003;",
    "failed": "&#10007;",
    "not started": "&#9675;",
    "doubtful": "!",
    "partial": "&#9680;",
}
_PRE = (
    "margin:2px 0 0 1em;padding:0;background:none;color:inherit;"
    "white-space:pre-wrap;word-break:normal"  # Jupyter's own style breaks numbers in two
)

Bundle = dict[str, str]  # one output by its media types, as IPython displays it


def verdict(result: ExerciseResult, caveats: Sequence[Caveat] = ()) -> Bundle:
    """Return the output of a check on one exercise."""
    exercise = exercise_feedback(result)
    status = _status_given(caveats, exercise.verdict)
    headline = _headline(exercise, status)
    text = [headline, *(caveat.sentence for caveat in caveats)]
    html = [f"<b>{_MARKS[status]} {escape(headline)}</b>", *map(_caveat, caveats)]
    for sentence in filter(None, [*exercise.notes, exercise.diagnosis]):
        text.append(sentence)
        html.append(_paragraph(sentence))
    pictured, picture = _first_picture(exercise.failures)
    for failure in exercise.failures:
        text += [f"{failure.label}: {failure.claims[0]}", indent(failure.explanation, "  ")]
        if failure is pictured:
            html.append(_details(failure, unfolded=True, picture=picture))
        else:
            html.append(_details(failure, unfolded=failure is exercise.failures[0]))
    return _bundle(status, text, html)


def overview(
    results: Sequence[ExerciseResult], caveats: Sequence[Caveat], withheld: float
) -> Bundle:
    """Return the output of a check on all exercises. `withheld` is the hidden tests' points."""
    exercises = [exercise_feedback(result) for result in results]
    closing = "".join(subtotal(exercises, withheld))
    scores = [fraction(exercise.score, exercise.points) for exercise in exercises]
    score_width = max(7, *map(len, scores))
    width = max(len(exercise.name) for exercise in exercises)
    lines, marked_lines = [], []
    for exercise, score in zip(exercises, scores, strict=True):
        status = exercise.verdict
        line = f"{status:<11}  {exercise.name:<{width}}  {score:>{score_width}}"
        if exercise.is_bonus:
            line += "  bonus"
        mark = f'<span style="color:rgb({_COLOURS[status]})">{_MARKS[status]}</span>'
        lines.append(line)
        marked_lines.append(f"{mark} {escape(line)}")
    table = "\n".join(marked_lines)
    notes = [f"{exercise.name}: {note}" for exercise in exercises for note in exercise.notes]
    notes += filter(None, [points_to_come(exercises)])
    text = [*lines, closing, *(caveat.sentence for caveat in caveats), *notes]
    html = [f'<b>{closing}</b><pre style="{_PRE}">{table}</pre>']
    html += [*map(_caveat, caveats), *map(_paragraph, notes)]
    is_done = all(each.score == each.points or each.is_bonus for each in exercises)
    overall = "passed" if is_done else "not started"
    return _bundle(_status_given(caveats, overall), text, html)


def not_ready(waiting: Sequence[ExerciseResult], optional: Collection[str]) -> str:
    """Return what an experiment says while it waits for exercises, or for those that they use."""
    names = [name for each in waiting for name in (each.fix_first, each.name) if name]
    names = list(dict.fromkeys(names))
    advice = f"This cell uses your code. Run it again once these pass: {', '.join(names)}."
    skippable = [name for name in names if name in optional]
    if skippable:
        advice += f" Full marks do not need {', '.join(skippable)}, but this experiment does."
    return advice


def _status_given(caveats: Sequence[Caveat], status: str) -> str:
    if status not in ("failed", "partial") and any(caveat.serious for caveat in caveats):
        return "doubtful"
    return status


def _headline(exercise: ExerciseFeedback, status: str) -> str:
    name = exercise.name
    if exercise.status == "not started":
        if status == "doubtful":
            return f"{name}: not started here."
        return f"{name}: not started. Write your answer above, run that cell, then this one."
    if status == "doubtful":
        status = "passed here, but the grader may differ"
    passed = exercise.tests_run - exercise.tests_failed
    tests = f"{passed} of {exercise.tests_run} public tests pass"
    if exercise.is_bonus:
        tests += f" ({fraction(exercise.score, exercise.points)} bonus points)"
    elif exercise.points:
        tests += f" ({fraction(exercise.score, exercise.points)} points)"
    return f"{name}: {status}. {tests}."


def _first_picture(
    failures: Sequence[FailureFeedback],
) -> tuple[FailureFeedback | None, Picture | None]:
    """Draw only one failure, since each picture takes time and makes the notebook larger."""
    for failure in failures:
        if failure.draw:
            picture = drawn("Expected beside yours", failure.draw)
            if picture:
                return failure, picture
    return None, None


def _details(failure: FailureFeedback, *, unfolded: bool, picture: Picture | None = None) -> str:
    attributes = 'style="margin-top:6px"'
    if unfolded:
        attributes += " open"
    content = (
        f'<summary style="display:list-item">{failure.label}: {prose(failure.claims[0])}</summary>'
        f'<pre style="{_PRE}">{escape(failure.explanation)}</pre>'
    )
    if picture:
        content += image(picture)
    return f"<details {attributes}>{content}</details>"


def _paragraph(sentence: str) -> str:
    return f'<div style="margin-top:6px">{prose(sentence)}</div>'


def _caveat(caveat: Caveat) -> str:
    look = "font-weight:600" if caveat.serious else "opacity:.7;font-size:90%"
    return f'<div style="margin-top:4px;{look}">{prose(caveat.sentence)}</div>'


def _bundle(status: str, text: Sequence[str], html: Sequence[str]) -> Bundle:
    colour = _COLOURS[status]
    style = f"border-left:4px solid rgb({colour});background:rgba({colour},.1);padding:8px 12px"
    box = f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{"".join(html)}</div>'
    return {"text/plain": "\n".join(text), "text/html": box}
