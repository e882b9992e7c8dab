"""A result in the terminal: a table, then each failure."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from rich.console import Console
from rich.text import Text

from labgrade.model.result import ExerciseResult, Result
from labgrade.report.text import clean, distinct_failures, explain, fraction, lead, points

STYLES = {"passed": "green", "failed": "bold red", "not started": "dim"}


def make_console(*, stderr: bool = False) -> Console:
    """With markup off, no text of a student's can be taken for styling."""
    return Console(markup=False, highlight=False, emoji=False, stderr=stderr)


def print_result(console: Console, result: Result, title: str) -> None:
    console.print(f"{result.assignment}: {title}", style="bold")
    if result.refusal:
        console.print(clean(result.refusal), style="red", soft_wrap=True)
        return
    console.print(clean(result.file) + _saved(result.saved), style="dim", soft_wrap=True)
    for note in result.notes:
        console.print(clean(note), style="yellow")
    console.print()
    width = max(len(exercise.name) for exercise in result.exercises)
    for exercise in result.exercises:
        console.print(_row(exercise, width), no_wrap=True, overflow="ellipsis")
    for exercise in result.exercises:
        if exercise.status == "failed":
            _print_failures(console, exercise)
    console.print()
    console.print(Text.assemble((_total(result), "bold"), _rest(result)))
    if step := _next_step(result):
        console.print(step)


def print_table(console: Console, rows: Sequence[Sequence[str]]) -> None:
    """The first row is the header."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for number, (name, *cells) in enumerate(rows):
        line = "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        console.print(line, style=None if number else "bold", soft_wrap=True)


def _row(exercise: ExerciseResult, width: int) -> Text:
    remark = ""
    if exercise.fix_first:
        remark = f"fix {exercise.fix_first} first"
    elif exercise.status == "failed":
        remark = f"{len(exercise.failures)} of {len(exercise.outcomes)} tests fail"
    score = fraction(exercise.score, exercise.points)
    status = (f"  {exercise.status:<11}", STYLES[exercise.status])
    return Text.assemble(status, f"  {exercise.name:<{width}}  {score:>7}  {remark}".rstrip())


def _print_failures(console: Console, exercise: ExerciseResult) -> None:
    console.print()
    console.print(exercise.name, style="bold red")
    if sentence := lead(exercise):
        _print_indented(console, sentence, 2, "bold yellow")
    if exercise.fix_first:
        return
    for claims, failure in distinct_failures(exercise):
        others = f" (and {len(claims) - 1} more)" if len(claims) > 1 else ""
        _print_indented(console, f"Failed: {claims[0]}{others}", 2, "bold")
        _print_indented(console, explain(failure, hint=not sentence), 4)


def _print_indented(console: Console, text: str, margin: int, style: str = "") -> None:
    for line in text.split("\n"):
        own = len(line) - len(line.lstrip(" "))
        parts = Text(line.strip()).wrap(console, max(20, console.width - margin - own - 2))
        for number, part in enumerate(parts):
            console.print(
                " " * (margin + own + 2 * bool(number)) + part.plain.rstrip(),
                style=style,
                soft_wrap=True,
            )


def _total(result: Result) -> str:
    kind = "public points" if result.withheld_points else "points"
    return f"{points(result.score)} of {points(result.points)} {kind}."


def _rest(result: Result) -> str:
    withheld = points(result.withheld_points)
    return f" Hidden tests on Gradescope decide the other {withheld}." * bool(
        result.withheld_points
    )


def _next_step(result: Result) -> str:
    graded_first = sorted(
        result.exercises, key=lambda each: (not each.points, each.status != "failed")
    )
    for exercise in graded_first:
        if exercise.status != "passed" and exercise.points:
            verb = "fix" if exercise.status == "failed" else "write"
            return f"Next: {verb} {exercise.fix_first or exercise.name}."
    if unanswered := [
        answer.title.partition(":")[0] for answer in result.answers if not answer.text
    ]:
        return f"Next: answer {', '.join(unanswered)}."
    return ""


def _saved(when: datetime | None) -> str:
    if when is None or when.year <= 1980:  # as the handout's zip dates its files
        return ""
    seconds = (datetime.now().astimezone() - when).total_seconds()
    ago = "just now"
    for unit, length in (("minute", 60), ("hour", 3600), ("day", 86400)):
        if count := int(max(seconds, 0) // length):
            ago = f"{count} {unit}{'s' * (count > 1)} ago"
    return f", last saved {ago} ({when:%d %b %H:%M})"
