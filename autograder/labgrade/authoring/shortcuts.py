"""Answers that do none of the work, and so must earn nothing."""

from __future__ import annotations

import ast
import pickle
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from labgrade.authoring.markers import BEGIN, solution_lines
from labgrade.authoring.notebooks import with_answers
from labgrade.authoring.source import Source
from labgrade.authoring.variants import Variant
from labgrade.grading.grader import Grader
from labgrade.model.manifest import Exercise
from labgrade.model.notebook import cells_of
from labgrade.sandbox.paths import working_in
from labgrade.sandbox.session import Job
from labgrade.submission.program import Program

_MAX_REPLAYED_BYTES = 20_000
# A decorator that replaces the reference, `real`, with a function that returns `result`.
_WRAPPER = """
def _shortcut(real):
    import hashlib, pickle
    import {library} as library
    table = pickle.loads({table!r})
    def data(value):
        if isinstance(value, dict):
            return data(list(value.items()))
        if isinstance(value, (list, tuple)):
            return [data(item) for item in value]
        if hasattr(value, "tolist"):
            return value.tolist()
        return value if isinstance(value, (int, float, str)) else None
    def key(*call):
        return real.__name__, hashlib.sha256(repr(data(call)).encode()).hexdigest()
    def zeros(value):
        if isinstance(value, (list, tuple)):
            return [zeros(item) for item in value]
        if hasattr(value, "shape"):
            return library.zeros_like(value)
        return type(value)(0) if isinstance(value, (int, float)) else None
    def or_none(call):
        try:
            return call()
        except Exception:  # a test that expects this must not be passed by the reference's doing
            return None
    def throw(name):
        raise type(name, (Exception,), {{}})
    def answer(*args, **kwargs):
        return {result}
    return answer
"""
_RESULTS = {
    "the constant 0": "library.zeros(())",
    "the constant 1": "library.ones(())",
    "the input": "args[1] if '.' in real.__qualname__ else args[0]",  # a method's first is `self`
    "NaN": "library.zeros(()) + float('nan')",
    "an empty array": "library.zeros(0)",
    "zeros of the right shape": "zeros(or_none(lambda: real(*args, **kwargs)))",
}
_VALUES = {
    "the constant 0": "0",
    "the constant 1": "1",
    "NaN": "float('nan')",
    "an empty array": "[]",
    "zeros of the right shape": "{0} * 0 if hasattr({0}, 'shape') else 0.0",
}
_RECORD = "(lambda k, value: _seen(k, value) or value)(key(args, kwargs), real(*args, **kwargs))"
_REPLAY = "table.get(key(args, kwargs))"
REPLAY = "replayed public answers"


def shortcuts(grader: Grader, source: Source, reference: Program) -> Iterator[Variant]:
    """Yield each kind of shortcut for each exercise that has points."""
    library = "torch" if "torch" in grader.assignment.imports else "numpy"

    def wrapper(result: str, table: dict[Any, Any]) -> str:
        return _WRAPPER.format(library=library, table=pickle.dumps(table), result=result)

    for exercise in grader.manifest.select(grader.manifest.graded_names):
        name, text = exercise.name, source.exercises[exercise.name].text
        cell, has_functions = _decorated(text), exercise.answers != exercise.values
        results = dict(_RESULTS)
        for kind in _exceptions_expected(grader, name):
            results[f"always raising {kind}"] = f"throw({kind!r})"
        variants = [
            Variant(name, wrapper(result, {}) + cell + _values(exercise, label), label)
            for label, result in results.items()
            if has_functions or label in _VALUES
        ]
        if has_functions:
            answers = _public_answers(grader, reference, name, wrapper(_RECORD, {}) + cell)
            code = wrapper(_REPLAY, answers) + cell + _values(exercise, REPLAY)
            variants.append(Variant(name, code, REPLAY))
        without_init = _without_init(cell)
        if without_init != cell:
            # Those all keep the reference's `__init__`, which earns the tests that need no more.
            nothing_else = wrapper("throw('NotImplementedError')", {})
            spared = _tests_passed(grader, source, name, nothing_else + cell)
            variants = [replace(variant, spared=spared) for variant in variants]
            variants.append(Variant(name, nothing_else + without_init, "an empty `__init__`"))
        yield from variants


def _values(exercise: Exercise, label: str) -> str:
    """Return lines that overwrite the reference's values."""
    value = _VALUES.get(label, "None")
    return "".join(f"\n{name} = {value.format(name)}" for name in exercise.values)


def _exceptions_expected(grader: Grader, name: str) -> list[str]:
    from labgrade.judge.expect import RAISES

    suite = grader.suite()
    cases = [case for case in suite.cases if case.exercise == name]
    recorded = [each for case in cases for each in suite.recording_of(case).values[case.id]]
    expected = [each[RAISES] for each in recorded if isinstance(each, dict) and RAISES in each]
    return sorted({kinds[0] for kinds in expected})


def _without_init(cell: str) -> str:
    """Empty each `__init__` that the student writes, but for its call of the base class's."""
    lines, solution = cell.split("\n"), solution_lines(cell)
    for node in ast.walk(ast.parse(cell)):
        if isinstance(node, ast.FunctionDef) and node.name == "__init__":
            for statement in node.body:
                first, last = statement.lineno, statement.end_lineno or 0
                if first in solution and ".__init__(" not in ast.unparse(statement):
                    lines[first - 1 : last] = [" " * statement.col_offset + "pass"] * (
                        last - first + 1
                    )
    return "\n".join(lines)


def _tests_passed(grader: Grader, source: Source, name: str, code: str) -> frozenset[str]:
    notebook = with_answers(source.solved(grader.manifest.notebook), {name: code})
    result = grader.grade_program(Program(cells_of(notebook), grader.manifest), [name])
    return frozenset(outcome.case.id for outcome in result.outcomes if outcome.score)


def _decorated(cell: str) -> str:
    """Put `@_shortcut` on each function or method that the student writes."""
    lines, top = cell.split("\n"), ast.parse(cell).body
    methods = [each for node in top if isinstance(node, ast.ClassDef) for each in node.body]
    for node in (*top, *methods):
        has_solution = any(BEGIN in line for line in lines[node.lineno : node.end_lineno])
        if has_solution and isinstance(node, ast.FunctionDef) and node.name != "__init__":
            indent = " " * node.col_offset
            lines[node.lineno - 1] = f"{indent}@_shortcut\n{lines[node.lineno - 1]}"
    return "\n".join(lines)


def _public_answers(grader: Grader, reference: Program, name: str, recorder: str) -> dict[Any, Any]:
    """Watch the reference answer the public tests, as a student could watch the expected values."""
    from labgrade.sandbox.inline import InlineSession, namespace_of

    table: dict[Any, Any] = {}

    def seen(key: Any, value: Any) -> None:
        try:
            stored = pickle.dumps(value)
        except Exception:  # an object of the notebook's own, which no file of numbers holds
            return
        if len(stored) < _MAX_REPLAYED_BYTES and len(table) < 20:
            table[key] = pickle.loads(stored)

    (exercise,) = grader.manifest.select([name])
    with _beside_the_files(grader):
        namespace = namespace_of(reference.short_plan(exercise.roots))
        namespace["_seen"] = seen
        exec("from __future__ import annotations\n" + recorder, namespace)
        session = InlineSession(namespace, grader.assignment, helpers={})
        session.prepare(Job(), exercise)
        for case in grader.manifest.cases:
            if case.exercise == name:
                grader.suite().run(case, exercise, session, reference)
    return table


@contextmanager
def _beside_the_files(grader: Grader) -> Iterator[None]:
    """Work in a new folder that has the notebook's files, as a worker does."""
    with tempfile.TemporaryDirectory() as folder, working_in(folder):
        if grader.manifest.files:
            shutil.copytree(grader.assignment.files_folder, folder, dirs_exist_ok=True)
        yield
