"""Feedback in the terminal: a table of the exercises, then what there is to say about each.

It shows all that was tested, since only staff can run the hidden tests.
"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from rich.console import Console
from rich.text import Text

from labgrade.model.result import Result
from labgrade.model.words import counted
from labgrade.report.feedback import ExerciseFeedback, feedback_on, points_to_come, subtotal
from labgrade.report.text import fraction, points

_STYLES = {"passed": "green", "failed": "bold red", "not started": "dim", "partial": "yellow"}
_ZIP_EPOCH = 1980  # the year in which the handout's zip dates its files


def make_console(*, stderr: bool = False) -> Console:
    """Return a console with markup off, so that no student's text can be taken for styling."""
    return Console(markup=False, highlight=False, emoji=False, stderr=stderr)


def print_result(console: Console, result: Result, title: str) -> None:
    """Print the feedback on a result, under its assignment's name and title."""
    feedback = feedback_on(result)
    console.print(f"{feedback.assignment}: {title}", style="bold")
    if feedback.refusal:
        console.print(feedback.refusal, style="red", soft_wrap=True)
        return
    console.print(feedback.file + _last_saved(feedback.saved), style="dim", soft_wrap=True)
    for note in feedback.notes:
        console.print(note, style="yellow")
    console.print()
    width = max(len(exercise.name) for exercise in feedback.exercises)
    scores = [fraction(exercise.score, exercise.points) for exercise in feedback.exercises]
    score_width = max(7, *map(len, scores))
    for exercise in feedback.exercises:
        console.print(_row(exercise, width, score_width), no_wrap=True, overflow="ellipsis")
    for exercise in feedback.exercises:
        # One sentence below speaks for all that an optional exercise holds up.
        if (exercise.status == "failed" and not exercise.fix_first_is_optional) or exercise.notes:
            _print_details(console, exercise)
    console.print()
    score, untested = subtotal(feedback.exercises, feedback.withheld_points)
    console.print(Text.assemble((score, "bold"), untested))
    later = points_to_come(feedback.exercises)
    if later and feedback.withheld_points:
        console.print(later)
    if feedback.staff_note:
        console.print(f"For staff: {feedback.staff_note}")
    if feedback.next_step:
        console.print(feedback.next_step)


def print_table(console: Console, rows: Sequence[Sequence[str]]) -> None:
    """Print rows under the first, which is the header. All columns but the first align right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    header, *lines = (
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for name, *cells in rows
    )
    console.print(header, style="bold", soft_wrap=True)
    for line in lines:
        console.print(line, soft_wrap=True)


def _row(exercise: ExerciseFeedback, width: int, score_width: int) -> Text:
    remark = ""
    if exercise.fix_first_is_optional:
        remark = f"uses optional {exercise.fix_first}"
    elif exercise.fix_first:
        remark = f"fix {exercise.fix_first} first"
    elif exercise.verdict == "failed":
        remark = f"{exercise.tests_failed} of {exercise.tests_run} tests fail"
    if exercise.is_bonus:
        remark = f"bonus  {remark}"
    score = fraction(exercise.score, exercise.points)
    status = (f"  {exercise.verdict:<11}", _STYLES[exercise.verdict])
    return Text.assemble(
        status, f"  {exercise.name:<{width}}  {score:>{score_width}}  {remark}".rstrip()
    )


def _print_details(console: Console, exercise: ExerciseFeedback) -> None:
    console.print()
    console.print(exercise.name, style=_STYLES[exercise.verdict])
    for note in exercise.notes:
        _print_indented(console, note, 2, "yellow")
    if exercise.diagnosis:
        _print_indented(console, exercise.diagnosis, 2, "bold yellow")
    for failure in exercise.failures:
        first, *others = failure.claims
        heading = f"{failure.label}: {first}"
        if others:
            heading += f" (and {len(others)} more)"
        _print_indented(console, heading, 2, "bold")
        _print_indented(console, failure.explanation, 4)
    for case in exercise.cases:
        if not case.id:  # the points won back
            _print_indented(console, f"{points(case.score)} {case.title}. {case.message}", 2)


def _print_indented(console: Console, text: str, margin: int, style: str = "") -> None:
    """Print each line with its own indentation kept, and what wraps two spaces further in."""
    for line in text.split("\n"):
        indentation = " " * (margin + len(line) - len(line.lstrip(" ")))
        width = max(20, console.width - len(indentation) - 2)
        first, *wrapped = Text(line.strip()).wrap(console, width)
        console.print(indentation + first.plain.rstrip(), style=style, soft_wrap=True)
        for part in wrapped:
            console.print(f"{indentation}  {part.plain.rstrip()}", style=style, soft_wrap=True)


def _last_saved(when: datetime | None) -> str:
    if when is None or when.year <= _ZIP_EPOCH:
        return ""
    seconds = (datetime.now().astimezone() - when).total_seconds()
    return f", last saved {_ago(seconds)} ({when:%d %b %H:%M})"


def _ago(seconds: float) -> str:
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= length:
            return f"{counted(seconds // length, unit)} ago"
    return "just now"
