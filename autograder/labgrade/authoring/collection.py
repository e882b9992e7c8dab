"""Refuse a test that would not run as it is written: one that is skipped, hidden or never found."""

from __future__ import annotations

import ast
import copy
import inspect
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from labgrade.authoring.parsing import first_line, parse_file
from labgrade.model.course import Assignment
from labgrade.model.errors import Refusal

if TYPE_CHECKING:
    import pytest

    from labgrade.judge.collection import Test

_Function = ast.FunctionDef | ast.AsyncFunctionDef

_OUR_DECORATORS = ("exercise", "weight")
_HONOURED_MARKS = ("parametrize", "usefixtures")
_SKIPPING_CALLS = ("skip", "xfail", "importorskip")
_EVERY_TEST_RUNS = "Every test runs and counts. Remove the test, or `void` it in course.toml"
# The attribute that a decorator leaves on a function, the decorator, and what to do in its place.
_UNHONOURED = {
    "__visibility__": ("visibility", "A test is hidden if it is in the hidden test file"),
    "__hide_errors__": ("hide_errors", "Students see how a public test failed"),
    "__number__": ("number", "Tests are listed in their order in the file"),
    "__tags__": ("tags", "A test's one tag is its exercise"),
    "__leaderboard_column__": ("leaderboard", "There is no leaderboard"),
    "__unittest_skip__": ("unittest.skip", _EVERY_TEST_RUNS),
    "__unittest_expecting_failure__": ("unittest.expectedFailure", _EVERY_TEST_RUNS),
}


def check_before_collection(path: Path, tree: ast.Module) -> None:
    """Refuse what shows in a test file's text, before pytest can fail on it in its own way."""
    for other in sorted([*path.parent.glob("test_*.py"), *path.parent.glob("conftest.py")]):
        if other != path:
            raise Refusal(f"{other}:1: this file is never read. Move its code to {path.name}.")
    _check_repeated_names(path, tree)
    _check_imports(path, tree)
    for test in _written_tests(_without_aliases(tree)):
        if isinstance(test, ast.AsyncFunctionDef) or _yields(test):
            raise Refusal(
                f"{path}:{test.lineno}: a test is a plain function, with no `async` or `yield`."
            )
        names = _decorator_names(test)
        for name in _OUR_DECORATORS:
            if names.count(name) > 1:
                raise Refusal(f"{path}:{first_line(test)}: a test takes only one @{name}.")


def check_collected(assignment: Assignment, tests: Sequence[Test]) -> None:
    """Refuse unless each written test was collected, and asks for nothing more."""
    for test in tests:
        problem = _problem_with(test.item)
        if problem:
            raise Refusal(f"{test.place}: {problem}.")
    places = {test.place for test in tests}
    for path in (assignment.public_tests, assignment.hidden_tests):
        for function in _written_tests(_without_aliases(parse_file(path)[1])):
            place = f"{path}:{first_line(function)}"
            if place not in places:
                raise Refusal(
                    f"{place}: `{function.name}` would never run. A test is a function named "
                    "test_..., at the top of the file or in a plain class named Test..., and no "
                    "other code may take its name."
                )


def _problem_with(item: pytest.Function) -> str:
    # Read from the objects, so that no import, alias or wrapper can hide a decorator.
    for attribute, (decorator, advice) in _UNHONOURED.items():
        if hasattr(item.function, attribute) or hasattr(item.cls, attribute):
            return f"@{decorator} is not supported. {advice}"
    if _has_partial_credit(item.function):
        return (
            "@partial_credit is not supported. Use @weight, and give credit for a measured number "
            "with expect.credit(number, baseline=..., target=...)"
        )
    if hasattr(item.cls, "__weight__") or hasattr(item.cls, "__exercise__"):
        return "@exercise and @weight go on each test, and not on its class"
    for mark in item.iter_markers():
        if mark.name == "parametrize":
            problem = _problem_with_parameters(mark)
            if problem:
                return problem
    for mark in item.iter_markers():
        if mark.name not in _HONOURED_MARKS:
            return f"pytest.mark.{mark.name} is not supported. {_EVERY_TEST_RUNS}"
    return ""


def _has_partial_credit(function: object) -> bool:
    # It leaves only the attribute that `weight` does, so it is known by the wrapper that it adds.
    def is_its_wrapper(layer: object) -> bool:
        return getattr(layer, "__globals__", {}).get("__name__", "").startswith("gradescope_utils.")

    return callable(function) and is_its_wrapper(inspect.unwrap(function, stop=is_its_wrapper))


def _problem_with_parameters(mark: pytest.Mark) -> str:
    arguments = dict(zip(("argnames", "argvalues", "indirect", "ids"), mark.args, strict=False))
    arguments.update(mark.kwargs)
    values, ids = arguments["argvalues"], arguments.get("ids")
    if not isinstance(values, Sequence):
        return ""
    if not values:
        return "its list of parameters is empty, so it would never run"
    if not isinstance(ids, Sequence):
        ids = []
    # pytest would add a digit to each, and `void` could then not name them as they are written.
    named = [*ids, *(getattr(value, "id", None) for value in values)]
    for name, count in Counter(each for each in named if isinstance(each, str)).items():
        if count > 1:
            return f"{count} of its parameters have the id `{name}`. Give each its own"
    return ""


def _check_repeated_names(path: Path, tree: ast.Module) -> None:
    for scope in ast.walk(tree):
        if not isinstance(scope, ast.Module | ast.ClassDef):
            continue
        seen = set()
        for node in scope.body:
            if not isinstance(node, _Function | ast.ClassDef):
                continue
            # A property and its setter share a name.
            if node.name in seen and "setter" not in _decorator_names(node):
                raise Refusal(f"{path}:{node.lineno}: this hides an earlier `{node.name}`.")
            seen.add(node.name)


def _check_imports(path: Path, tree: ast.Module) -> None:
    """Refuse an imported test, and the calls by which a test would skip itself."""
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    calls = {}  # as the file would spell each one
    for node in imports:
        for alias in node.names:
            bound = alias.asname or alias.name
            if isinstance(node, ast.Import):
                if alias.name == "pytest":
                    calls.update({f"{bound}.{name}": name for name in _SKIPPING_CALLS})
            elif node.module == "pytest":
                if alias.name == "*":
                    calls.update({name: name for name in _SKIPPING_CALLS})
                elif alias.name in _SKIPPING_CALLS:
                    calls[bound] = alias.name
            elif bound.startswith("test_"):
                raise Refusal(
                    f"{path}:{alias.lineno}: an imported test is never run. Define `{bound}` in "
                    "this file, or name it otherwise if it is no test."
                )
    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and ast.unparse(call.func) in calls:
            name = calls[ast.unparse(call.func)]
            raise Refusal(
                f"{path}:{call.lineno}: pytest.{name} is not supported. {_EVERY_TEST_RUNS}."
            )


def _without_aliases(tree: ast.Module) -> ast.Module:
    """Return a copy in which each name imported with `as` has its own name again."""
    tree = copy.deepcopy(tree)
    names = {node.asname: node.name for node in ast.walk(tree) if isinstance(node, ast.alias)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    return tree


def _written_tests(tree: ast.Module) -> Iterator[_Function]:
    """Yield each function, at any depth, that its author must have meant as a test."""
    for node in ast.walk(tree):
        if not isinstance(node, _Function):
            continue
        decorators = _decorator_names(node)
        takes_student = any(argument.arg == "student" for argument in node.args.args)
        if "fixture" in decorators or "wraps" in decorators:
            continue
        if (
            node.name.startswith("test_")
            or any(name in _OUR_DECORATORS for name in decorators)
            or (takes_student and any(isinstance(each, ast.Call) for each in node.decorator_list))
        ):
            yield node


def _decorator_names(node: _Function | ast.ClassDef) -> list[str]:
    """Return the last part of each decorator's name, such as `weight` for `@utils.weight(2)`."""
    return [ast.unparse(each).partition("(")[0].rpartition(".")[2] for each in node.decorator_list]


def _yields(node: ast.AST) -> bool:
    """Whether a function's own body has a `yield`."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Yield | ast.YieldFrom):
            return True
        if not isinstance(child, _Function | ast.Lambda) and _yields(child):
            return True
    return False
