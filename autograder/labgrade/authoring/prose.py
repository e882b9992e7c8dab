"""Make a notebook's text state the points that the release gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from labgrade.authoring.cells import SourceCell
from labgrade.model.course import Assignment
from labgrade.model.manifest import Manifest
from labgrade.model.words import counted, in_words, rounded


def with_points_stated(
    cells: Sequence[SourceCell], assignment: Assignment, manifest: Manifest
) -> list[SourceCell]:
    """Fill in the text's `{{ ... }}`, and put a note above each exercise that course.toml names."""
    stated, facts = [], _facts(manifest)
    for cell in cells:
        note = _note(cell.exercise, assignment, manifest)
        if note:
            stated.append(SourceCell("markdown", note, (), cell.path, cell.line))
        if cell.kind == "markdown" and not cell.is_answer:
            cell = replace(cell, text=_filled_in(cell, facts))
        stated.append(cell)
    return stated


def _facts(manifest: Manifest) -> dict[str, Any]:
    """Return what a text can use. An exercise's number is its place in the notebook, from 1."""
    points = list(manifest.points.values())
    towards_total = list(manifest.points_towards_total.values())

    def between(values: Sequence[float], first: int, last: int | None) -> float:
        last = last or first
        if not 1 <= first <= last <= len(values):
            raise ValueError(f"the exercises' numbers run from 1 to {len(values)}")
        return sum(values[first - 1 : last])

    return {
        "total": rounded(manifest.total_points),
        "public": rounded(manifest.public_points),
        "hidden": rounded(manifest.hidden_points),
        "graded": in_words(sum(map(bool, towards_total))),
        "points": lambda first, last=None: rounded(between(towards_total, first, last)),
        "extra": lambda first, last=None: not between(points, first, last),
    }


def _filled_in(cell: SourceCell, facts: dict[str, Any]) -> str:
    import jinja2

    # The space, and blocks and comments that no text can open, leave LaTeX's braces alone.
    templates = jinja2.Environment(
        variable_start_string="{{ ",
        block_start_string="{%\0",
        comment_start_string="{#\0",
        undefined=jinja2.StrictUndefined,
    )
    lines = cell.text.split("\n")
    for index, line in enumerate(lines):
        if "{{ " in line:
            try:
                lines[index] = templates.from_string(line).render(facts)
            except (jinja2.TemplateError, ValueError, TypeError) as error:
                problem = f"this `{{{{ ... }}}}` cannot be filled in: {str(error).rstrip('.')}"
                advice = "If it is LaTeX, take out the space after the braces"
                raise cell.refusal(f"{problem}. {advice}", index + 1) from None
    return "\n".join(lines)


def _note(name: str, assignment: Assignment, manifest: Manifest) -> str:
    if name in assignment.points:
        return f"**`{name}` is worth {counted(assignment.points[name], 'point')}.**"
    if name in assignment.bonus:
        note = f"**`{name}` is optional, for {counted(assignment.bonus[name], 'bonus point')}.**"
    elif name in assignment.drop:
        note = f"**`{name}` is optional, and carries no points.**"
    else:
        return ""
    users = [f"`{each}`" for each in _users(name, manifest) if manifest.points[each]]
    if users:
        note += (
            f" You need it to check these here: {', '.join(users)}. If you skip it, you lose "
            "nothing on them: Gradescope tests them with a correct version, and those points "
            "appear with the hidden results."
        )
    return note


def _users(name: str, manifest: Manifest) -> list[str]:
    """Return the exercises that need this one, directly or through another."""
    found = [name]
    for exercise in manifest.exercises:
        if any(set(manifest.answers_of(each)) & set(exercise.test_needs) for each in found):
            found.append(exercise.name)
    return found[1:]
