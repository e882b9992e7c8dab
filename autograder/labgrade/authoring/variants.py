"""Turn the entries of `mistakes.py` and `alternatives.py` into the source of an exercise's cell."""

from __future__ import annotations

import ast
import copy
import runpy
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from labgrade.authoring.markers import without_markers
from labgrade.authoring.parsing import parse_file
from labgrade.authoring.source import Source
from labgrade.catalogue import Mistake
from labgrade.model.course import Assignment
from labgrade.model.errors import Refusal

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


@dataclass(frozen=True)
class Variant:
    """Another answer to one exercise, as the whole source of its cell."""

    exercise: str
    code: str
    label: str  # where it comes from
    sentence: str = ""  # what a student who makes this mistake is told
    spared: frozenset[str] = frozenset()  # ids of the tests that a shortcut may rightly pass


def mistakes(assignment: Assignment, source: Source) -> list[Variant]:
    """Return the catalogued mistakes. Refuse one whose edits do not fit the reference."""
    return [_edited(source, mistake) for mistake in catalogue_of(assignment).get("MISTAKES", [])]


def alternatives(assignment: Assignment, source: Source) -> list[Variant]:
    """Return the catalogued right answers, each with the file's imports and shared definitions."""
    path = assignment.alternatives_file
    if not path.is_file():
        return []
    body = parse_file(path)[1].body
    shared = [
        node for node in body if not _alternative_for(node) and "labgrade" not in ast.unparse(node)
    ]
    variants = []
    for node in body:
        name = _alternative_for(node)
        if name and isinstance(node, _Definition):
            label = f"{path}:{node.lineno}"
            exercise = _exercise_of(source, name, label)
            cell = _with_alternative(
                ast.parse(_reference(source, exercise)).body, name, node, label
            )
            variants.append(Variant(exercise, ast.unparse(ast.Module(shared + cell, [])), label))
    return variants


def catalogue_of(assignment: Assignment) -> dict[str, Any]:
    """Run `mistakes.py`, if there is one, and return its globals."""
    path = assignment.mistakes_file
    if not path.is_file():
        return {}
    parse_file(path)  # which refuses a syntax error with its line
    try:
        return runpy.run_path(str(path))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = [each.lineno for each in frames if each.filename == str(path)][-1]
        raise Refusal(f"{path}:{line}: {type(error).__name__}: {error}.") from None


def _edited(source: Source, mistake: Mistake) -> Variant:
    exercise = _exercise_of(source, mistake.exercise, mistake.place)
    code = _reference(source, exercise)
    if not isinstance(mistake.edits, Mapping):
        raise Refusal(f'{mistake.place}: write the edits as {{"old": "new"}}.')
    for old, new in mistake.edits.items():
        count = code.count(old)
        if count != 1:
            problem = f"{old!r} occurs {count} times in `{exercise}`, not once"
            raise Refusal(f"{mistake.place}: {problem}.")
        code = code.replace(old, new)
    try:
        ast.parse(code)
    except SyntaxError as error:
        raise Refusal(f"{mistake.place}: the edited code is not Python: {error.msg}.") from None
    return Variant(exercise, code, mistake.place, mistake.sentence)


def _with_alternative(
    cell: list[ast.stmt], name: str, alternative: _Definition, place: str
) -> list[ast.stmt]:
    """Return the cell with another answer in it. A class can hold several, or a value."""
    definitions = {node.name: node for node in cell if isinstance(node, _Definition)}
    reference = definitions.get(name)
    if isinstance(alternative, ast.ClassDef) and not isinstance(reference, ast.ClassDef):
        replaced = {getattr(node, "name", ""): node for node in alternative.body}
        cell = [replaced.get(getattr(node, "name", "?"), node) for node in cell]
        return cell + [node for node in alternative.body if node not in cell]
    if reference is None:
        raise Refusal(
            f"{place}: `{name}` is no function. Write this alternative as a class, whose body "
            "has the definitions and values that replace the reference's."
        )
    return [_stand_in(alternative, node) if node is reference else node for node in cell]


def _stand_in(alternative: _Definition, reference: Any) -> ast.stmt:
    """Return the definition that takes the reference's place, under the reference's name."""
    if isinstance(alternative, ast.ClassDef):
        merged: ast.ClassDef = copy.copy(reference)
        merged.body = reference.body + alternative.body  # a later method replaces an earlier one
        return merged
    function = copy.copy(alternative)
    function.name = reference.name
    function.decorator_list = alternative.decorator_list[1:]  # the first is @alternative
    return function


def _alternative_for(node: ast.stmt) -> str:
    match getattr(node, "decorator_list", None):
        case [ast.Call(ast.Name("alternative"), [ast.Constant(str(exercise))]), *_]:
            return exercise
    return ""


def _exercise_of(source: Source, name: str, place: str) -> str:
    """Return the exercise that has this name, or an answer of this name."""
    for exercise, cell in source.exercises.items():
        if name in (exercise, *cell.answers.names):
            return exercise
    raise Refusal(f"{place}: `{name}` is not an exercise.")


def _reference(source: Source, exercise: str) -> str:
    """Return the exercise's solved cell, without docstrings."""
    code = without_markers(source.exercises[exercise].text)
    lines = code.split("\n")
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, _Definition) and ast.get_docstring(node) and len(node.body) > 1:
            first, last = node.body[0].lineno - 1, node.body[0].end_lineno or 0
            lines[first:last] = [""] * (last - first)
    return "\n".join(lines)
