"""Mutate a reference mechanically: operators, constants, axes and dropped statements."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator

from labgrade.authoring.markers import solution_lines
from labgrade.authoring.source import Source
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
    """Yield each reference with one change to its solution.

    A label reads `exercise: the changed line`, and so stays the same when lines move.
    """
    for name, cell in source.exercises.items():
        tree, solution = ast.parse(cell.text), solution_lines(cell.text)
        original = ast.unparse(tree)
        for index, node in enumerate(ast.walk(tree)):
            if getattr(node, "lineno", 0) not in solution:
                continue
            for change in _changes(node):
                code = _with_node(tree, index, change)
                difference = _first_difference(original, code)
                if difference:
                    yield Variant(name, code, f"{name}: {difference}")


def _with_node(tree: ast.Module, index: int, replacement: ast.AST) -> str:
    """Return the code of a tree in which the node at `index` of `ast.walk` is replaced."""
    mutant = copy.deepcopy(tree)
    target = list(ast.walk(mutant))[index]
    # A node does not know its parent, so it is turned into the replacement where it stands.
    target.__class__ = type(replacement)
    vars(target).update(vars(replacement))
    return ast.unparse(ast.fix_missing_locations(mutant))


def _first_difference(original: str, mutant: str) -> str:
    for old, new in zip(original.split("\n"), mutant.split("\n"), strict=False):
        if old == new:
            continue
        if new.strip() == "pass":
            return f"without {old.strip()}"
        return new.strip()
    return ""


def _changes(node: ast.AST) -> Iterator[ast.AST]:
    """Yield each node that may be tried in place of this one."""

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
