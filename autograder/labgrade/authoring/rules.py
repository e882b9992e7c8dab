"""The rules that an assignment's tests must follow before it is released."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from labgrade.authoring.source import Source, parse_file
from labgrade.model.course import Assignment
from labgrade.model.errors import Refusal
from labgrade.model.manifest import Manifest
from labgrade.model.result import total
from labgrade.submission.program import Program

if TYPE_CHECKING:
    from labgrade.judge.suite import Test

PUBLIC_POINTS, HIDDEN_POINTS = 40, 60


def check_files(assignment: Assignment) -> None:
    """What shows without running them, and so before pytest can fail on them in its own way."""
    for path in (assignment.public_tests, assignment.hidden_tests):
        _check_file(path)


def check_tests(assignment: Assignment, source: Source, tests: Sequence[Test]) -> None:
    for test in tests:
        if test.case.exercise not in source.exercises:
            raise Refusal(
                f"{test.place}: `{test.case.exercise}` is not an exercise of the notebook."
            )
    for name, cell in source.exercises.items():
        if not any(test.case.exercise == name and not test.case.hidden for test in tests):
            raise Refusal(f"{cell.place}: `{name}` has no public test.")
    public = total(test.case.points for test in tests if not test.case.hidden)
    twins = total(test.case.points for test in tests if test.case.twin_of)
    hidden = total(test.case.points for test in tests if test.case.hidden)
    if public != PUBLIC_POINTS:
        raise Refusal(
            f"{assignment.public_tests}:1: the weights add up to {public:g}, not {PUBLIC_POINTS}."
        )
    if hidden != HIDDEN_POINTS:
        raise Refusal(
            f"{assignment.hidden_tests}:1: the weights add up to {hidden - twins:g}, and the "
            f"twins of the public tests to {twins:g}. Together they must make {HIDDEN_POINTS}."
        )


def check_needs(source: Source, manifest: Manifest, reference: Program) -> None:
    """Every call between references is declared, and goes to an earlier exercise."""
    declared: dict[str, set[str]] = {}
    for exercise in manifest.exercises:
        name, place = exercise.name, source.exercises[exercise.name].place
        others = set(manifest.names) - {name}
        calls = reference.reach([name], stop=others) & others
        for need in sorted({*exercise.test_needs, *calls}):
            if need in manifest.names and need not in declared:
                raise Refusal(
                    f"{place}: `{name}` needs `{need}`, which is not an earlier exercise."
                )
            if not reference.defines(need):
                raise Refusal(f"{place}: a test of `{name}` needs `{need}`, which is not defined.")
        declared[name] = {
            each for need in exercise.test_needs for each in (need, *declared.get(need, ()))
        }
        if undeclared := sorted(calls - declared[name]):
            raise Refusal(
                f"{place}: `{name}` calls `{undeclared[0]}`. Add that to a test's needs=."
            )


def _check_file(path: Path) -> None:
    tree, seen = parse_file(path)[1], set()
    for function in tree.body:
        if isinstance(function, ast.FunctionDef):
            if function.name in seen:
                raise Refusal(f"{path}:{function.lineno}: this hides an earlier `{function.name}`.")
            seen.add(function.name)
    for node in (each for probe in _probes(tree) for each in ast.walk(probe)):
        if isinstance(node, ast.Assert):
            raise Refusal(
                f"{path}:{node.lineno}: a probe may not assert, as it runs beside the "
                "student's code. Return the measurement, and check it in the test."
            )
    for node in ast.walk(tree):
        match node:
            # A string would be taken for a list of its letters.
            case ast.keyword("needs" | "bans" as key, ast.Constant(str(name))):
                raise Refusal(f'{path}:{node.lineno}: write a list, as in {key}=["{name}"].')
            case ast.Call(ast.Name("weight"), [ast.Constant(str()) | ast.UnaryOp(ast.USub())]):
                raise Refusal(f"{path}:{node.lineno}: a weight is a number, 0 or more.")


def _probes(tree: ast.Module) -> list[ast.FunctionDef]:
    """The functions that `student.run` is given, and any other that takes `work` first."""
    run = set()
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Attribute(ast.Name("student"), "run"), [ast.Name(name), *_]):
                run.add(name)
    return [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef)
        and (node.name in run or [each.arg for each in node.args.args[:1]] == ["work"])
    ]
