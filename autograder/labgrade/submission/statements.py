"""Split a cell into top-level statements, and say what each binds and reads."""

from __future__ import annotations
import __future__

import ast
import hashlib
import marshal
import re
import symtable
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from types import CodeType
from typing import Literal

from labgrade.submission.notebook import CONFLICT

Kind = Literal["import", "definition", "constant", "other"]
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)

_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
# Worth importing IPython for: a magic, a shell line, help, a pasted prompt, an indented cell.
_MAGIC = re.compile(r"^[ \t]*(?:[%!?]|>>> |In \[)|= ?[%!]|\?$|\A\n*[ \t]", re.MULTILINE)
_WHOLE_IMPORT = re.compile(r"(?:import|from) [^(\\]*$")
_STARTS_STATEMENT = re.compile(r"(?:def|class|import|from)\s|@|\w+\s*(?::[^=]+)?=[^=]")
_DEFINES = re.compile(r"^(?:def|class)\s+(\w+)", re.MULTILINE)
_WRAPPING_MAGICS = ("time", "capture", "prun")


@dataclass(frozen=True)
class SyntaxProblem:
    message: str
    line: int


@dataclass(frozen=True, eq=False)
class Statement:
    node: ast.stmt
    cell: str  # the whole cell's source
    kind: Kind
    names: tuple[str, ...] = ()  # what it binds, where the node itself cannot tell
    problem: SyntaxProblem | None = None

    @property
    def filename(self) -> str:
        return filename_of(self.cell)

    @cached_property
    def text(self) -> str:
        """The statement without its comments, docstrings and layout."""
        return ast.unparse(self.node)

    @cached_property
    def binds(self) -> frozenset[str]:
        if isinstance(self.node, DEFINITIONS):
            return frozenset([self.node.name])
        symbols = self._scopes[0].get_symbols()
        bound = [each.get_name() for each in symbols if each.is_assigned() or each.is_imported()]
        return frozenset([*self.names, *bound])

    @cached_property
    def reads(self) -> frozenset[str]:
        """The globals that it, or a function inside it, looks up."""
        nodes = ast.walk(self.node) if self.kind == "other" else ()
        updated = {root_name(node.target) for node in nodes if isinstance(node, ast.AugAssign)}
        return frozenset(updated - {""}).union(
            symbol.get_name()
            for scope in self._scopes
            for symbol in scope.get_symbols()
            # The top level and class bodies fall back on globals even for names that they bind.
            if symbol.is_declared_global()
            or (symbol.is_referenced() and (symbol.is_global() or scope.get_type() != "function"))
        )

    @cached_property
    def alters(self) -> frozenset[str]:
        """Globals that it may change without binding: `Box.size = 3`, `global n` in a function."""
        names: set[str] = set()
        for node in ast.walk(self.node):
            match node:
                case ast.Global():
                    names.update(node.names)
                case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                    names.add(root_name(node))
                case ast.Call(ast.Name("setattr"), [target, *_]):
                    names.add(root_name(target))
                case ast.Expr(ast.Call(ast.Attribute() as method)):
                    names.add(root_name(method))
        return self.reads & names

    @cached_property
    def modules(self) -> frozenset[str]:
        """The top-level packages that it imports, anywhere inside it."""
        names: set[str] = set()
        for node in ast.walk(self.node):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                names.add(node.module or "")
        return frozenset(name.partition(".")[0] for name in names)

    @property
    def imports_everything(self) -> bool:
        return isinstance(self.node, ast.ImportFrom) and self.node.names[0].name == "*"

    @cached_property
    def code(self) -> bytes:
        return marshal.dumps(_compile(self.node, self.filename))

    @cached_property
    def _scopes(self) -> list[symtable.SymbolTable]:
        scopes = [symtable.symtable(self.text, self.filename, "exec")]
        for scope in scopes:
            scopes.extend(scope.get_children())
        return scopes


@lru_cache(maxsize=4096)
def filename_of(cell: str) -> str:
    """Name a cell by its content, so that a statement is the same wherever the cell moves."""
    return f"<cell {hashlib.sha256(cell.encode(errors='replace')).hexdigest()[:10]}>"


@lru_cache(maxsize=4096)  # room for every cell that a kernel has run in a long day
def statements_of(cell: str) -> tuple[Statement, ...]:
    if conflict := CONFLICT.search(cell):
        line = cell.count("\n", 0, conflict.start()) + 1
        problem = SyntaxProblem("a git conflict marker; keep one version and delete the rest", line)
        return (_broken(cell, cell, problem),)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # such as a backslash in a docstring
        return tuple(_statements(cell, cell, 0))


def root_name(node: ast.expr) -> str:
    """Return `a` for `a.b[0].c`, and nothing for anything less plain."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _statements(source: str, cell: str, offset: int) -> Iterator[Statement]:
    try:
        nodes = _parse(source, offset)
    except _UNPARSABLE:
        yield from _salvage(source, cell, offset)
        return
    for node in nodes:
        if wrapped := _wrapped_by_magic(node):
            yield from _statements(wrapped[0], cell, node.lineno - 1 + wrapped[1])
        elif isinstance(node, ast.Import | ast.ImportFrom):
            # One name each, so that a missing package takes nothing else with it.
            for alias in node.names:
                yield _checked(type(node)(**{**vars(node), "names": [alias]}), cell)
        else:
            yield _checked(node, cell)


def _parse(source: str, offset: int) -> list[ast.stmt]:
    try:
        module = ast.parse(source)
    except SyntaxError:
        if not _MAGIC.search(source):
            raise
        from IPython.core.inputtransformer2 import TransformerManager

        # The transformer drops leading blank lines, which would move every line number.
        blank = re.findall(r"\A(?:[ \t]*\n)*", source)[0]
        module = ast.parse(blank + TransformerManager().transform_cell(source))
    return (ast.increment_lineno(module, offset) if offset else module).body


def _salvage(source: str, cell: str, offset: int) -> Iterator[Statement]:
    """Keep a syntax error to the definition that has it, even if cells were merged."""
    lines = source.split("\n")
    starts = [0] + [
        number
        for number in range(1, len(lines))
        if not lines[number - 1].startswith("@")
        and (_STARTS_STATEMENT.match(lines[number]) or _WHOLE_IMPORT.match(lines[number - 1]))
    ]
    pieces = ["\n".join(lines[a:b]) for a, b in zip(starts, [*starts[1:], len(lines)], strict=True)]
    index = 0
    while index < len(pieces):
        start, problem = offset + starts[index], None
        # A line inside a string or brackets can look like a start, so try the next few too.
        for end in range(index + 1, min(index + 8, len(pieces)) + 1):
            text = "\n".join(pieces[index:end])
            try:
                _parse(text, 0)
            except _UNPARSABLE as error:
                problem = problem or _problem(error, start)
            else:
                yield from _statements(text, cell, start)
                index = end
                break
        else:
            yield _broken(pieces[index], cell, problem)
            index += 1


def _checked(node: ast.stmt, cell: str) -> Statement:
    """Catch the errors that only the compiler finds, such as `return` outside a function."""
    statement = Statement(node, cell, _kind(node))
    try:
        _ = statement.code
        _drop_docstrings(node)
        _ = statement.reads
    except _UNPARSABLE as error:
        head = f"def {node.name}" if isinstance(node, DEFINITIONS) else ""
        return _broken(head, cell, _problem(error, 0))
    return statement


def _compile(node: ast.stmt, filename: str) -> CodeType:
    flags = __future__.annotations.compiler_flag  # a type hint never needs its import
    return compile(ast.Module([node], []), filename, "exec", flags, dont_inherit=True)


def _problem(error: Exception, offset: int) -> SyntaxProblem:
    if isinstance(error, SyntaxError):
        return SyntaxProblem(error.msg, offset + (error.lineno or 1))
    return SyntaxProblem("the code is too deeply nested or holds an invalid character", offset + 1)


def _broken(source: str, cell: str, problem: SyntaxProblem | None) -> Statement:
    defined = _DEFINES.findall(source) or re.findall(r"\A\s*(?:def|class)\s+(\w+)", source)
    names = defined or re.findall(r"^(\w+)\s*=", source, re.MULTILINE)
    return Statement(ast.Pass(), cell, "definition" if defined else "other", tuple(names), problem)


def _wrapped_by_magic(node: ast.stmt) -> tuple[str, int] | None:
    """Return the code inside `%%time` and its like, and how many lines down it starts."""
    match node:
        case ast.Expr(
            ast.Call(ast.Attribute(attr=method), [ast.Constant(magic), *_, ast.Constant(str(body))])
        ) if method in ("run_cell_magic", "run_line_magic") and magic in _WRAPPING_MAGICS:
            return body, int(method == "run_cell_magic")
    return None


def _kind(node: ast.stmt) -> Kind:
    match node:
        case ast.Import() | ast.ImportFrom():
            return "import"
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return "definition"
        case ast.Assign([ast.Name()], ast.Lambda()):
            return "definition"
        case ast.Assign([ast.Name() | ast.Tuple()], value) | ast.AnnAssign(ast.Name(), _, value):
            if value and _is_immutable_literal(value):
                return "constant"
    return "other"


def _is_immutable_literal(value: ast.expr) -> bool:
    allowed = (ast.Constant, ast.Tuple, ast.UnaryOp, ast.BinOp, ast.unaryop, ast.operator, ast.Load)
    return all(isinstance(node, allowed) for node in ast.walk(value))


def _drop_docstrings(node: ast.stmt) -> None:
    if isinstance(node, DEFINITIONS):
        if ast.get_docstring(node, clean=False) is not None:
            node.body = node.body[1:] or [ast.Pass()]
        for child in node.body:
            _drop_docstrings(child)
