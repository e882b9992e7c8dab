"""Answers that do none of the work, and so must earn nothing."""

from __future__ import annotations

import ast
import pickle
from collections.abc import Iterator
from typing import Any

from labgrade.authoring.markers import BEGIN
from labgrade.authoring.source import Source
from labgrade.authoring.variants import Variant
from labgrade.grading.grader import Grader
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
    "zeros of the right shape": "zeros(real(*args, **kwargs))",
}
_RECORD = "(lambda k, value: _seen(k, value) or value)(key(args, kwargs), real(*args, **kwargs))"
_REPLAY = "table.get(key(args, kwargs))"
REPLAY = "replayed public answers"


def shortcuts(grader: Grader, source: Source, reference: Program) -> Iterator[Variant]:
    """Yield each kind of shortcut for each exercise that has points."""
    library = "torch" if "torch" in grader.assignment.imports else "numpy"

    def wrapper(result: str, table: dict[Any, Any]) -> str:
        return _WRAPPER.format(library=library, table=pickle.dumps(table), result=result)

    for name in grader.manifest.graded_names:
        cell = _decorated(source.exercises[name].text)
        for label, result in _RESULTS.items():
            yield Variant(name, wrapper(result, {}) + cell, label)
        answers = _public_answers(grader, reference, name, wrapper(_RECORD, {}) + cell)
        yield Variant(name, wrapper(_REPLAY, answers) + cell, REPLAY)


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
    namespace = namespace_of(reference.short_plan(exercise.roots))
    namespace["_seen"] = seen
    exec("from __future__ import annotations\n" + recorder, namespace)
    session = InlineSession(namespace, grader.assignment, helpers={})
    for case in grader.manifest.cases:
        if case.exercise == name:
            grader.suite().run(case, exercise, session, reference)
    return table
