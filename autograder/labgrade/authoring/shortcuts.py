"""Answers that do none of the work, and so must earn nothing."""

from __future__ import annotations

import ast
import pickle
from collections.abc import Iterator
from typing import Any

from labgrade.authoring.source import BEGIN, Source
from labgrade.authoring.variants import Variant
from labgrade.grading.grader import Grader

_MAX_REPLAYED_BYTES = 20_000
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
    "the input": "args['.' in real.__qualname__]",
    "NaN": "library.zeros(()) + float('nan')",
    "an empty array": "library.zeros(0)",
    "zeros of the right shape": "zeros(real(*args, **kwargs))",
}
_RECORD = "(lambda k, value: _seen(k, value) or value)(key(args, kwargs), real(*args, **kwargs))"
_REPLAY = "table.get(key(args, kwargs))"
REPLAY = "replayed public answers"


def shortcuts(grader: Grader, source: Source) -> Iterator[Variant]:
    library = "torch" if "torch" in grader.assignment.imports else "numpy"
    for exercise in grader.manifest.exercises:
        if exercise.hidden_points:
            cell = _decorated(source.exercises[exercise.name].text)
            recorder = (
                _WRAPPER.format(library=library, table=pickle.dumps({}), result=_RECORD) + cell
            )
            table = pickle.dumps(_public_answers(grader, exercise.name, recorder))
            for label, result in {**_RESULTS, REPLAY: _REPLAY}.items():
                stored = table if label == REPLAY else pickle.dumps({})
                wrapper = _WRAPPER.format(library=library, table=stored, result=result)
                yield Variant(exercise.name, wrapper + cell, label)


def _decorated(cell: str) -> str:
    """Put `@_shortcut` on each function or method that the student writes."""
    lines, top = cell.split("\n"), ast.parse(cell).body
    methods = [each for node in top if isinstance(node, ast.ClassDef) for each in node.body]
    for node in (*top, *methods):
        written = any(BEGIN in line for line in lines[node.lineno : node.end_lineno])
        if written and isinstance(node, ast.FunctionDef) and node.name != "__init__":
            lines[node.lineno - 1] = f"{' ' * node.col_offset}@_shortcut\n{lines[node.lineno - 1]}"
    return "\n".join(lines)


def _public_answers(grader: Grader, name: str, recorder: str) -> dict[Any, Any]:
    """Watch the reference answer the public tests, as a student could watch the expected values."""
    from labgrade.sandbox.inline import InlineWorker, namespace_of

    table: dict[Any, Any] = {}

    def seen(key: Any, value: Any) -> None:
        try:
            stored = pickle.dumps(value)
        except Exception:  # an object of the notebook's own, which no file of numbers holds
            return
        if len(stored) < _MAX_REPLAYED_BYTES and len(table) < 20:
            table[key] = pickle.loads(stored)

    (exercise,) = (each for each in grader.manifest.exercises if each.name == name)
    names = (name, *exercise.test_needs)
    namespace = namespace_of(grader.reference.plan(names))
    namespace["_seen"] = seen
    exec("from __future__ import annotations\n" + recorder, namespace)
    for test in grader.suite.tests:
        if test.case.exercise == name and not test.case.hidden:
            grader.suite.run(test.case, InlineWorker(namespace), grader.reference, names)
    return table
