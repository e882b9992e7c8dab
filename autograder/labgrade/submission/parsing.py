"""Parse a cell into statements. Any text gives a result, and a syntax error stays where it is."""

from __future__ import annotations

import ast
import hashlib
import re
import sys
import warnings
from collections.abc import Iterator
from functools import lru_cache

from labgrade.model.course import NEWEST_PYTHON
from labgrade.submission.lines import top_level_pieces
from labgrade.submission.magics import magic_in, to_python
from labgrade.submission.statements import DEFINITIONS, Kind, Statement, SyntaxProblem

# Syntax that Gradescope's Python lacks must fail on the student's machine too.
_GRAMMAR = min(sys.version_info[:2], NEWEST_PYTHON)
_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
_CONFLICT = re.compile(r"^<{7}( |$)", re.MULTILINE)
_DEFINED_NAME = re.compile(r"^(?:def|class)\s+(\w+)", re.MULTILINE)
_ASSIGNED_NAME = re.compile(r"^(\w+) *=", re.MULTILINE)
_MAGICS_THAT_RUN_THEIR_CODE = ("time", "capture", "prun")
_MAX_NESTED_MAGICS = 4


@lru_cache(maxsize=4096)  # room for every cell that a kernel has run in a long day
def statements_of(cell: str) -> tuple[Statement, ...]:
    """Return a cell's top-level statements, with one name to each import."""
    parser = _CellParser(cell)
    conflict = _CONFLICT.search(cell)
    if conflict:
        line = cell.count("\n", 0, conflict.start()) + 1
        message = "a git conflict marker; keep one version and delete the rest"
        return (parser.broken(SyntaxProblem(message, line, cell)),)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # such as a backslash in a docstring
        return tuple(parser.statements(cell))


def filename_of(cell: str) -> str:
    """Name a cell by its content, so that a statement is the same wherever the cell moves."""
    return f"<cell {hashlib.sha256(cell.encode(errors='replace')).hexdigest()[:10]}>"


class _CellParser:
    def __init__(self, cell: str) -> None:
        self._cell, self._filename = cell, filename_of(cell)
        self._may_have_experiment = "check.ready" in cell

    def statements(self, source: str, offset: int = 0, depth: int = 0) -> Iterator[Statement]:
        """Parse `source`, which starts `offset` lines down the cell and inside `depth` magics."""
        for node in _nodes(source, offset):
            if isinstance(node, SyntaxProblem):
                yield self.broken(node)
                continue
            magic = magic_in(node)
            if magic and magic.name in _MAGICS_THAT_RUN_THEIR_CODE and depth < _MAX_NESTED_MAGICS:
                if magic.body is None:
                    yield from self.statements(magic.arguments, node.lineno - 1, depth + 1)
                else:
                    yield from self.statements(magic.body, node.lineno, depth + 1)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                # One name each, so that an answer imports only what it reads.
                for alias in node.names:
                    yield self._compiled(type(node)(**{**vars(node), "names": [alias]}))
            else:
                yield self._compiled(node)

    def broken(self, problem: SyntaxProblem) -> Statement:
        defined = _DEFINED_NAME.findall(problem.source)
        kind: Kind = "definition" if defined else "other"
        names = tuple(defined or _ASSIGNED_NAME.findall(problem.source))
        node = ast.Pass(lineno=problem.line, end_lineno=problem.line, col_offset=0)
        return Statement(node, self._cell, self._filename, kind, problem, names)

    def _compiled(self, node: ast.stmt) -> Statement:
        """Catch the errors that only the compiler finds, such as `return` outside a function."""
        kind = _kind(node)
        if kind == "other" and self._may_have_experiment and _waits_for_check(node):
            return Statement(node, self._cell, self._filename, "experiment")
        statement = Statement(node, self._cell, self._filename, kind)
        try:
            _ = statement.code
            _drop_docstrings(node)
            _ = statement.reads
        except _UNPARSABLE as error:
            heading = f"def {node.name}" if isinstance(node, DEFINITIONS) else ""
            return self.broken(_problem(error, heading, 0))
        return statement


def _nodes(source: str, offset: int) -> list[ast.stmt] | list[ast.stmt | SyntaxProblem]:
    try:
        return _parse(source, offset)
    except _UNPARSABLE:
        python = to_python(source)
    try:
        return _parse(python, offset)
    except _UNPARSABLE:
        return list(_nodes_piece_by_piece(python, offset))


def _nodes_piece_by_piece(source: str, offset: int) -> Iterator[ast.stmt | SyntaxProblem]:
    for piece in top_level_pieces(source):
        try:
            yield from _parse(piece, offset)
        except _UNPARSABLE as error:
            yield _problem(error, piece, offset)
        offset += piece.count("\n")


def _parse(source: str, offset: int) -> list[ast.stmt]:
    module = ast.parse(source, feature_version=_GRAMMAR)
    if offset:
        ast.increment_lineno(module, offset)
    return module.body


def _problem(error: Exception, source: str, offset: int) -> SyntaxProblem:
    if isinstance(error, SyntaxError):
        return SyntaxProblem(error.msg, offset + (error.lineno or 1), source)
    message = "the code is too deeply nested or holds an invalid character"
    return SyntaxProblem(message, offset + 1, source)


def _kind(node: ast.stmt) -> Kind:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return "import"
    return "definition" if isinstance(node, DEFINITIONS) else "other"


def _waits_for_check(statement: ast.stmt) -> bool:
    for node in ast.walk(statement):
        match node:
            case ast.Call(ast.Attribute(ast.Name("check"), "ready")):
                return True
    return False


def _drop_docstrings(node: ast.stmt) -> None:
    if isinstance(node, DEFINITIONS):
        if ast.get_docstring(node, clean=False) is not None:
            node.body = node.body[1:] or [ast.Pass()]
        for child in node.body:
            _drop_docstrings(child)
