"""Mutate a reference mechanically: operators, constants, axes and dropped statements."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator

from labgrade.authoring.source import BEGIN, END, Source
from labgrade.authoring.variants import Variant

_OPERATORS: dict[type, type] = {
    ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult,
    ast.FloorDiv: ast.Mod, ast.Mod: ast.FloorDiv, ast.Pow: ast.Mult,
    ast.BitAnd: ast.BitOr, ast.BitOr: ast.BitAnd, ast.And: ast.Or, ast.Or: ast.And,
    ast.Eq: ast.NotEq, ast.NotEq: ast.Eq, ast.In: ast.NotIn, ast.NotIn: ast.In,
    ast.Lt: ast.GtE, ast.LtE: ast.Lt, ast.Gt: ast.LtE, ast.GtE: ast.Gt,
    ast.Is: ast.IsNot, ast.IsNot: ast.Is,
}  # fmt: skip
_METHODS = {"sum": "mean", "mean": "sum", "max": "min", "min": "max", "argmax": "argmin"}
_DROPPABLE_CALLS = ("detach", "clone", "copy", "abs", "exp", "log", "clamp", "relu")


def mutants(source: Source) -> Iterator[Variant]:
    """Each label reads `exercise: the changed line`, and stays the same when lines move."""
    for name, cell in source.exercises.items():
        tree, solution = ast.parse(cell.text), _solution_lines(cell.text)
        original = ast.unparse(tree).split("\n")
        for index, node in enumerate(ast.walk(tree)):
            for change in _changes(node) if getattr(node, "lineno", 0) in solution else ():
                mutant = copy.deepcopy(tree)
                target = list(ast.walk(mutant))[index]
                target.__class__, target.__dict__ = type(change), {**vars(target), **vars(change)}
                code = ast.unparse(ast.fix_missing_locations(mutant))
                pairs = zip(original, code.split("\n"), strict=False)
                old, new = next(((a.strip(), b.strip()) for a, b in pairs if a != b), ("", ""))
                if old:
                    yield Variant(
                        name, code, f"{name}: {f'without {old}' if new == 'pass' else new}"
                    )


def _changes(node: ast.AST) -> Iterator[ast.AST]:
    def changed(**fields: object) -> ast.AST:
        return type(node)(**{**vars(node), **fields})

    match node:
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.AugAssign(op=op) if type(op) in _OPERATORS:
            yield changed(op=_OPERATORS[type(op)]())
        case ast.Compare(ops=[op, *rest]):
            yield changed(ops=[_OPERATORS[type(op)](), *rest])
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value)):
            yield ast.Constant(value + 1)
            if value > 0:
                yield ast.Constant(value - 1)
        case ast.Constant(float(value)):
            yield ast.Constant(value * 0.5 if value else 1.0)
        case ast.Attribute(attr=method) if method in _METHODS:
            yield changed(attr=_METHODS[method])
        case ast.Call(ast.Attribute(owner, method), []) if method in _DROPPABLE_CALLS:
            yield owner
    if isinstance(node, ast.Assign | ast.AugAssign | ast.Break | ast.Continue) or (
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    ):
        yield ast.Pass()


def _solution_lines(cell: str) -> set[int]:
    inside, numbers = False, set()
    for number, line in enumerate(cell.split("\n"), start=1):
        inside = (inside or BEGIN in line) and END not in line
        if inside:
            numbers.add(number)
    return numbers
