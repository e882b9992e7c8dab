"""The rules that an assignment's tests must follow before it is released."""

from __future__ import annotations

import ast
import math
from collections.abc import Mapping, Sequence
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
    _check_limits(assignment, tests)


def check_needs(source: Source, manifest: Manifest, reference: Program) -> None:
    """Refuse a call between references that is not declared, or is not to an earlier exercise."""
    declared: dict[str, set[str]] = {}  # for each exercise so far, its needs and all of theirs
    for exercise in manifest.exercises:
        name, cell = exercise.name, source.exercises[exercise.name]
        others = manifest.answers.keys() - exercise.answers
        calls = set(reference.exercises_used(exercise.answers, stop=others)) - {name}
        needs = {manifest.answers[need].name for need in others & set(exercise.test_needs)}
        for need in sorted((needs | calls) - declared.keys()):
            raise cell.refusal(f"`{name}` needs `{need}`, which is not an earlier exercise")
        for need in exercise.test_needs:
            if not reference.defines(need):
                raise cell.refusal(f"a test of `{name}` needs `{need}`, which is not defined")
        declared[name] = needs.union(*(declared[need] for need in needs))
        undeclared = calls - declared[name]
        if undeclared:
            raise cell.refusal(f"`{name}` calls `{min(undeclared)}`. Add that to a test's needs=")


def check_values_are_used(
    source: Source, manifest: Manifest, reference: Program, looked_up: Mapping[str, set[str]]
) -> None:
    """Refuse a value that students would be asked for, and that no test of its exercise sees."""
    for exercise in manifest.exercises:
        used = looked_up[exercise.name] | reference.names_used(exercise.definitions)
        for name in exercise.values:
            if name not in used:
                raise source.exercises[exercise.name].refusal(
                    f"students would be asked for `{name}`, and no test reads it. Test it, or "
                    f"call it `_{name}` if it is only a step of the solution"
                )


def _check_limits(assignment: Assignment, tests: Sequence[Test]) -> None:
    stated: dict[tuple[str, str], float] = {}
    course, raised = assignment.course.limits, {}
    for test in tests:
        for key in ("seconds", "memory_mb"):
            limit, name = getattr(test.declaration, key), test.case.exercise
            if limit is None:
                continue
            if type(limit) not in (int, float) or not 0 < limit < math.inf:
                raise Refusal(f"{test.place}: {key} must be a number above 0, not {limit!r}.")
            if stated.setdefault((name, key), limit) != limit:
                raise Refusal(
                    f"{test.place}: another test gives `{name}` {key}={stated[name, key]:g}. "
                    "An exercise has one limit, so state it once."
                )
            if key == "seconds" and limit > course.test_seconds:
                raised[name] = limit
        # An answer that hangs is tried twice, on half a CPU, before the next one has its turn.
        if 4 * sum(raised.values()) > course.submission_seconds:
            raise Refusal(
                f"{test.place}: the raised time limits come to {sum(raised.values()):g} s, and may "
                f"take a quarter of limits.submission_seconds ({course.submission_seconds:g}). "
                "Lower one, or raise that in course.toml and on Gradescope."
            )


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
            case ast.Call(ast.Attribute(ast.Name("pytest"), "raises") | ast.Name("raises")):
                raise Refusal(
                    f"{path}:{node.lineno}: pytest.raises cannot see into the worker. Write "
                    "`with expect.raises(ValueError):`."
                )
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
