"""A result below a notebook's cell, as HTML that suits light and dark themes, and as plain text."""

from __future__ import annotations

import base64
import io
import re
from collections.abc import Sequence
from html import escape
from textwrap import indent

from labgrade.live.drift import Caveat
from labgrade.model.result import ExerciseResult, Failure, total
from labgrade.report.text import distinct_failures, explain, fraction, lead, points

# Only the border and a tint carry colour, so the text keeps the theme's own.
_COLOURS = {
    "passed": "46,160,67",
    "failed": "229,83,75",
    "not started": "128,128,128",
    "doubtful": "219,154,4",
}
_MARKS = {"passed": "&#10003;", "failed": "&#10007;", "not started": "&#9675;", "doubtful": "!"}
_PRE = (
    "margin:2px 0 0 1em;padding:0;background:none;color:inherit;"
    "white-space:pre-wrap;word-break:normal"  # Jupyter's own style breaks numbers in two
)

Bundle = dict[str, str]


def verdict(exercise: ExerciseResult, caveats: Sequence[Caveat] = ()) -> Bundle:
    status = _doubted(exercise.status, caveats)
    headline = _headline(exercise, status)
    text, html = [headline], [f"<b>{_MARKS[status]} {escape(headline)}</b>"]
    text += [caveat.sentence for caveat in caveats]
    html += map(_caveat, caveats)
    sentence = lead(exercise)
    if sentence:
        text.append(sentence)
        html.append(f'<div style="margin-top:6px">{_prose(sentence)}</div>')
    shown = exercise.status == "failed" and not exercise.fix_first
    pictures = 0
    for number, (claims, failure) in enumerate(distinct_failures(exercise) if shown else []):
        why = explain(failure, hint=not sentence)
        picture = "" if pictures else _picture(failure)
        pictures += bool(picture)
        text += [f"Failed: {claims[0]}", indent(why, "  ")]
        html.append(
            f'<details style="margin-top:6px"{" open" * (number == 0 or bool(picture))}>'
            f'<summary style="display:list-item">Failed: {_prose(claims[0])}</summary>'
            f'<pre style="{_PRE}">{escape(why)}</pre>{picture}</details>'
        )
    return {"text/plain": "\n".join(text), "text/html": _box(status, "".join(html))}


def overview(
    exercises: Sequence[ExerciseResult], caveats: Sequence[Caveat], withheld: float
) -> Bundle:
    score, most = (total(getattr(each, key) for each in exercises) for key in ("score", "points"))
    closing = (
        f"{points(score)} of {points(most)} public points. "
        f"Hidden tests on Gradescope decide the other {points(withheld)}."
    )
    rows = [(each.status, each.name, fraction(each.score, each.points)) for each in exercises]
    width = max(len(each.name) for each in exercises)
    lines = [f"{status:<11}  {name:<{width}}  {score:>7}" for status, name, score in rows]
    marked = [
        f'<span style="color:rgb({_COLOURS[row[0]]})">{_MARKS[row[0]]}</span> {escape(line)}'
        for row, line in zip(rows, lines, strict=True)
    ]
    table = "\n".join(marked)
    status = _doubted("passed" if score == most else "not started", caveats)
    html = f'<b>{closing}</b><pre style="{_PRE}">{table}</pre>{"".join(map(_caveat, caveats))}'
    text = [*lines, closing, *(caveat.sentence for caveat in caveats)]
    return {"text/plain": "\n".join(text), "text/html": _box(status, html)}


def _doubted(status: str, caveats: Sequence[Caveat]) -> str:
    return "doubtful" if status != "failed" and any(each.serious for each in caveats) else status


def _caveat(caveat: Caveat) -> str:
    look = "font-weight:600" if caveat.serious else "opacity:.7;font-size:90%"
    return f'<div style="margin-top:4px;{look}">{_prose(caveat.sentence)}</div>'


def _headline(exercise: ExerciseResult, status: str) -> str:
    if exercise.status == "not started":
        advice = "Write your answer above, run that cell, then this one."
        return f"{exercise.name}: not started{' here.' if status == 'doubtful' else f'. {advice}'}"
    count = len(exercise.outcomes)
    tests = f"{count - len(exercise.failures)} of {count} public tests pass"
    score = f" ({fraction(exercise.score, exercise.points)} points)" * bool(exercise.points)
    said = "passed here, but the grader may differ" if status == "doubtful" else status
    return f"{exercise.name}: {said}. {tests}{score}."


def _box(status: str, content: str) -> str:
    colour = _COLOURS[status]
    style = f"border-left:4px solid rgb({colour});background:rgba({colour},.1);padding:8px 12px"
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{content}</div>'


def _prose(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))


def _picture(failure: Failure) -> str:
    if failure.picture is None:
        return ""
    png = io.BytesIO()
    try:
        failure.picture().savefig(png, format="png", dpi=80)
    except Exception:  # a wrong result can be one that cannot be drawn
        return ""
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return f'<img src="{source}" alt="Expected beside yours" style="max-width:100%;margin-top:6px">'
