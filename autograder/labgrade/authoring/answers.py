"""Find what students must write in a cell: functions and classes to fill in, and values to set."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from labgrade.authoring.parsing import first_line

_TOP_LEVEL_STUB = re.compile(r"^(# YOUR CODE HERE\n)raise NotImplementedError\(\)", re.MULTILINE)


class Region(NamedTuple):
    """A solution, by the lines of its two markers."""

    begin: int
    end: int
    indent: int  # of the first marker


class Misplaced(Exception):
    """A solution stands where no stub could take its place."""

    def __init__(self, problem: str, line: int) -> None:
        self.problem, self.line = problem, line


@dataclass(frozen=True)
class Answers:
    """The globals that one cell's solutions define."""

    definitions: tuple[str, ...] = ()  # functions and classes
    values: tuple[str, ...] = ()
    value_stubs: tuple[str, ...] = ()  # what students get for each solution at the top level

    @property
    def names(self) -> tuple[str, ...]:
        """All of them."""
        return (*self.definitions, *self.values)

    def with_value_stubs(self, cleared: str) -> str:
        """Take a cell whose solutions were cleared, and leave each value as `name = ...`.

        Unlike a `raise` at the top level, that lets "Run All" go on.
        """
        if not self.value_stubs:
            return cleared
        stubs = iter(self.value_stubs)
        return _TOP_LEVEL_STUB.sub(lambda found: found[1] + next(stubs), cleared)


def answers_in(body: Sequence[ast.stmt], regions: Sequence[Region]) -> Answers:
    """Return what a cell's statements ask of students, or raise `Misplaced`."""
    definitions, stubs = [], []
    values: list[str] = []
    for region in regions:
        touched = [node for node in body if _overlaps(node, region)]
        inside = [node for node in touched if _lies_in(node, region)]
        if touched == inside and not region.indent:
            blanks = dict(pair for node in inside for pair in _blanks(node))
            if not blanks:
                problem = "a solution outside a function must set a value, as in best_lr = 0.1"
                raise Misplaced(problem, region.begin)
            values += blanks
            stubs.append("\n".join(blanks.values()))
        else:
            definitions.append(_owner(touched, region))
    return Answers(tuple(dict.fromkeys(definitions)), tuple(dict.fromkeys(values)), tuple(stubs))


def _owner(touched: Sequence[ast.stmt], region: Region) -> str:
    match touched:
        case [ast.FunctionDef() | ast.ClassDef() as owner]:
            for node in (each for each in ast.walk(owner) if isinstance(each, ast.FunctionDef)):
                is_around = node.lineno < region.begin < (node.end_lineno or 0)
                if is_around and region.indent > node.col_offset:
                    return owner.name
    raise Misplaced(
        "a solution must lie inside one function or method, and be indented like its body, or "
        "else be whole statements at the top level that set a value",
        region.begin,
    )


def _blanks(node: ast.stmt) -> Iterator[tuple[str, str]]:
    """Yield each value that a statement sets, with its stub. Scratch names start with `_`."""
    match node:
        case ast.FunctionDef(name) | ast.ClassDef(name) if not name.startswith("_"):
            raise Misplaced(
                f"students would not get the heading of `{name}`. Put the markers inside it, or "
                f"call it `_{name}` if only this solution uses it",
                node.lineno,
            )
        case ast.AnnAssign(ast.Name(name), annotation) if not name.startswith("_"):
            yield name, f"{name}: {ast.unparse(annotation)} = ..."
        case ast.Assign(targets):
            for part in (part for target in targets for part in ast.walk(target)):
                match part:
                    case ast.Name(name, ast.Store()) if not name.startswith("_"):
                        yield name, f"{name} = ..."


def _overlaps(node: ast.stmt, region: Region) -> bool:
    return first_line(node) < region.end and region.begin < (node.end_lineno or 0)


def _lies_in(node: ast.stmt, region: Region) -> bool:
    return region.begin < first_line(node) and (node.end_lineno or 0) < region.end
