"""One top-level statement of a notebook, and the global names that it binds, reads or changes."""

from __future__ import annotations
import __future__

import ast
import marshal
import re
import symtable
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from labgrade.submission.magics import Magic, magic_in

# An experiment is a statement that waits for `check.ready`. It is never run, or even compiled.
Kind = Literal["import", "definition", "experiment", "other"]
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_ASYNC = re.compile(r"\b(?:await|async) ")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


@dataclass(frozen=True)
class SyntaxProblem:
    """Why a statement cannot be compiled."""

    message: str
    line: int
    source: str  # the statement as it was typed


@dataclass(frozen=True, eq=False)
class Statement:
    """A statement, or a placeholder with a `problem` for text that is not one."""

    node: ast.stmt
    cell: str  # the whole cell's source
    filename: str  # what tracebacks call the cell
    kind: Kind
    problem: SyntaxProblem | None = None
    intended_names: tuple[str, ...] = ()  # what a statement with a problem looks meant to bind

    @cached_property
    def code(self) -> bytes:
        """The compiled statement, marshalled. An expression's code gives its value to `eval`."""
        flags = __future__.annotations.compiler_flag  # a type hint never needs its import
        flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT  # as in IPython
        tree: ast.Module | ast.Expression = ast.Module([self.node], [])
        mode = "exec"
        if isinstance(self.node, ast.Expr):
            tree, mode = ast.Expression(self.node.value), "eval"
        return marshal.dumps(compile(tree, self.filename, mode, flags, dont_inherit=True))

    @cached_property
    def text(self) -> str:
        """The statement without its comments, docstrings and layout."""
        return ast.unparse(self.node)

    @cached_property
    def words(self) -> frozenset[str]:
        """Every word in it, those in strings too."""
        return frozenset(re.findall(r"\w+", self.text))

    @cached_property
    def magic(self) -> Magic | None:
        """The IPython magic that it calls."""
        return magic_in(self.node)

    @cached_property
    def binds(self) -> frozenset[str]:
        """The globals that it assigns, defines, imports or deletes."""
        if isinstance(self.node, DEFINITIONS):
            return frozenset([self.node.name])
        symbols = self._scopes[0].get_symbols()
        bound = [symbol for symbol in symbols if symbol.is_assigned() or symbol.is_imported()]
        return frozenset([*self.intended_names, *(symbol.get_name() for symbol in bound)])

    @cached_property
    def reads(self) -> frozenset[str]:
        """The globals that it, or a function inside it, looks up."""
        names = set()
        for scope in self._scopes:
            # The top level and class bodies fall back on globals even for names that they bind.
            falls_back = scope.get_type() != "function"
            for symbol in scope.get_symbols():
                looked_up = symbol.is_referenced() and (symbol.is_global() or falls_back)
                if looked_up or symbol.is_declared_global():
                    names.add(symbol.get_name())
        return frozenset(names)

    @cached_property
    def changes(self) -> frozenset[str]:
        """The globals that it, or a function inside it, visibly changes without binding them."""
        names: set[str] = set()
        for node in ast.walk(self.node):
            match node:
                case ast.Global():
                    names.update(node.names)
                case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                    names.add(_root_name(node))
                case ast.Call(ast.Name("setattr"), [target, *_]):
                    names.add(_root_name(target))
                case ast.Expr(ast.Call(ast.Attribute() as method)):
                    names.add(_root_name(method))
                case ast.FunctionDef() | ast.ClassDef():
                    names.update(_registries(node.decorator_list))
        return self.reads & names

    @cached_property
    def attributes_used(self) -> frozenset[tuple[str, str]]:
        """Each `name.attribute` that its functions take of a global. A call takes `__call__`."""
        used = set()
        for node in _inside_functions(self.node):
            match node:
                case ast.Call(ast.Name(name)):
                    used.add((name, "__call__"))
                case ast.Attribute(ast.Name(name), attribute, ast.Load()):
                    used.add((name, attribute))
        return frozenset(pair for pair in used if pair[0] in self.reads)

    @property
    def module(self) -> str:
        """For an import, the module's dotted name."""
        match self.node:
            case ast.Import([alias]):
                return alias.name
            case ast.ImportFrom(str(module)):
                return module
        return ""

    @property
    def imports_everything(self) -> bool:
        """Whether it is `from module import *`."""
        return isinstance(self.node, ast.ImportFrom) and self.node.names[0].name == "*"

    @cached_property
    def _scopes(self) -> list[symtable.SymbolTable]:
        synchronous = _ASYNC.sub("", self.text)  # symtable allows no `await` at the top level
        scopes = [symtable.symtable(synchronous, self.filename, "exec")]
        for scope in scopes:
            scopes.extend(scope.get_children())
        return scopes


def _root_name(node: ast.expr) -> str:
    """Return `a` for `a.b[0].c`, and nothing for anything less plain."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _registries(decorators: list[ast.expr]) -> Iterator[str]:
    """Yield `a` for `@a.register`, `@a.register(int)` and `@add_to_class(a)`."""
    for decorator in decorators:
        match decorator:
            case ast.Attribute() as method:
                yield _root_name(method)
            case ast.Call(ast.Attribute() as method):
                yield _root_name(method)
            case ast.Call(ast.Name(), [ast.Name(name), *_]):
                yield name


def _inside_functions(statement: ast.stmt) -> Iterator[ast.AST]:
    waiting: list[ast.AST] = [statement]
    while waiting:
        node = waiting.pop()
        if isinstance(node, _FUNCTIONS):
            yield from ast.walk(node)
        else:
            waiting.extend(ast.iter_child_nodes(node))
