"""Turn the entries of `mistakes.py` and `alternatives.py` into the source of an exercise's cell."""

from __future__ import annotations

import ast
import runpy
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labgrade.authoring.source import Source, parse_file, without_markers
from labgrade.model.course import Assignment
from labgrade.model.errors import Refusal
from labgrade.submission.statements import DEFINITIONS


@dataclass(frozen=True)
class Variant:
    exercise: str
    code: str
    label: str  # where it comes from
    sentence: str = ""


def mistakes(assignment: Assignment, source: Source) -> list[Variant]:
    variants = []
    for mistake in catalogue_of(assignment).get("MISTAKES", []):
        code = _reference(source, mistake.exercise, mistake.place)
        if not isinstance(mistake.edits, Mapping):
            raise Refusal(f'{mistake.place}: write the edits as {{"old": "new"}}.')
        for old, new in mistake.edits.items():
            if (count := code.count(old)) != 1:
                problem = f"{old!r} occurs {count} times in `{mistake.exercise}`, not once"
                raise Refusal(f"{mistake.place}: {problem}.")
            code = code.replace(old, new)
        try:
            ast.parse(code)
        except SyntaxError as error:
            raise Refusal(f"{mistake.place}: the edited code is not Python: {error.msg}.") from None
        variants.append(Variant(mistake.exercise, code, mistake.place, mistake.sentence))
    return variants


def alternatives(assignment: Assignment, source: Source) -> list[Variant]:
    path = assignment.source.with_name("alternatives.py")
    body = parse_file(path)[1].body if path.is_file() else []
    shared = [
        node for node in body if not _alternative_for(node) and "labgrade" not in ast.unparse(node)
    ]
    variants = []
    for node in body:
        if isinstance(node, DEFINITIONS) and (exercise := _alternative_for(node)):
            label = f"{path}:{node.lineno}"
            cell = ast.parse(_reference(source, exercise, label)).body
            index = next(i for i, each in enumerate(cell) if getattr(each, "name", "") == exercise)
            cell[index] = _stand_in(node, cell[index])
            variants.append(Variant(exercise, ast.unparse(ast.Module(shared + cell, [])), label))
    return variants


def catalogue_of(assignment: Assignment) -> dict[str, Any]:
    path: Path = assignment.source.with_name("mistakes.py")
    if not path.is_file():
        return {}
    parse_file(path)
    try:
        return runpy.run_path(str(path))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = [each.lineno for each in frames if each.filename == str(path)][-1]
        raise Refusal(f"{path}:{line}: {type(error).__name__}: {error}.") from None


def _stand_in(
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, reference: Any
) -> ast.stmt:
    if isinstance(node, ast.ClassDef):
        reference.body += node.body  # a later method replaces an earlier one
        return reference  # type: ignore[no-any-return]
    return type(node)(
        **{**vars(node), "name": reference.name, "decorator_list": node.decorator_list[1:]}
    )


def _alternative_for(node: ast.stmt) -> str:
    match getattr(node, "decorator_list", None):
        case [ast.Call(ast.Name("alternative"), [ast.Constant(str(exercise))]), *_]:
            return exercise
    return ""


def _reference(source: Source, exercise: str, place: str) -> str:
    """The exercise's solved cell, without docstrings."""
    if exercise not in source.exercises:
        raise Refusal(f"{place}: `{exercise}` is not an exercise.")
    code = without_markers(source.exercises[exercise].text)
    lines = code.split("\n")
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, DEFINITIONS) and ast.get_docstring(node) and len(node.body) > 1:
            first, last = node.body[0].lineno - 1, node.body[0].end_lineno or 0
            lines[first:last] = [""] * (last - first)
    return "\n".join(lines)
