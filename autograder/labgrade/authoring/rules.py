"""The rules that an assignment's tests must follow before it is released."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from labgrade.authoring.collection import check_before_collection, check_collected
from labgrade.authoring.markers import leak_in_line
from labgrade.authoring.parsing import parse_file
from labgrade.authoring.source import Source
from labgrade.model.course import Assignment
from labgrade.model.errors import Refusal
from labgrade.model.manifest import Manifest
from labgrade.submission.program import Program

if TYPE_CHECKING:
    from labgrade.judge.collection import Test


def check_files(assignment: Assignment) -> None:
    """Refuse the slips that show in the test files without running them."""
    for path in (assignment.public_tests, assignment.hidden_tests):
        text, tree = parse_file(path)
        if path == assignment.public_tests:
            _check_for_leaks(path, text)
        check_before_collection(path, tree)
        _check_probes(path, tree)
        _check_arguments(path, tree)


def check_tests(assignment: Assignment, source: Source, tests: Sequence[Test]) -> None:
    """Refuse collected tests that do not fit the source's exercises."""
    check_collected(assignment, tests)
    for test in tests:
        if test.case.exercise not in source.exercises:
            raise Refusal(
                f"{test.place}: `{test.case.exercise}` is not an exercise of the notebook."
            )
    for name, cell in source.exercises.items():
        if not any(test.case.exercise == name and not test.case.hidden for test in tests):
            raise cell.refusal(f"`{name}` has no public test")


def check_needs(source: Source, manifest: Manifest, reference: Program) -> None:
    """Refuse a call between references that is not declared, or is not to an earlier exercise."""
    declared: dict[str, set[str]] = {}  # for each exercise so far, its needs and all of theirs
    for exercise in manifest.exercises:
        name, cell = exercise.name, source.exercises[exercise.name]
        others = set(manifest.names) - {name}
        calls = reference.names_used([name], stop=others) & others
        for need in sorted({*exercise.test_needs, *calls}):
            if need in manifest.names and need not in declared:
                raise cell.refusal(f"`{name}` needs `{need}`, which is not an earlier exercise")
            if not reference.defines(need):
                raise cell.refusal(f"a test of `{name}` needs `{need}`, which is not defined")
        declared[name] = set(exercise.test_needs)
        for need in exercise.test_needs:
            declared[name] |= declared.get(need, set())
        undeclared = calls - declared[name]
        if undeclared:
            raise cell.refusal(f"`{name}` calls `{min(undeclared)}`. Add that to a test's needs=")


def _check_for_leaks(path: Path, text: str) -> None:
    for number, line in enumerate(text.split("\n"), start=1):
        problem = leak_in_line(line, code=True)
        if problem:
            raise Refusal(f"{path}:{number}: students get this file whole. {problem}.")


def _check_arguments(path: Path, tree: ast.Module) -> None:
    for node in ast.walk(tree):
        match node:
            # A string would be taken for a list of its letters.
            case ast.keyword("needs" | "bans" as key, ast.Constant(str(name))):
                raise Refusal(f'{path}:{node.lineno}: write a list, as in {key}=["{name}"].')
            case ast.Call(ast.Name("weight"), [ast.Constant(str() | None) | ast.List()]):
                raise Refusal(f"{path}:{node.lineno}: a weight is a number, 0 or more.")


def _check_probes(path: Path, tree: ast.Module) -> None:
    for probe in _probes(tree):
        for node in ast.walk(probe):
            if isinstance(node, ast.Assert):
                raise Refusal(
                    f"{path}:{node.lineno}: a probe may not assert, as it runs beside the "
                    "student's code. Return the measurement, and check it in the test."
                )


def _probes(tree: ast.Module) -> list[ast.FunctionDef]:
    """Return the functions that `student.run` is given, and any other that takes `work` first."""
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Attribute(ast.Name("student"), "run"), [ast.Name(name), *_]):
                names.add(name)
            case ast.FunctionDef(name, ast.arguments(args=[ast.arg("work"), *_])):
                names.add(name)
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    return [function for function in functions if function.name in names]
