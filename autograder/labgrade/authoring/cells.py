"""Split an assignment's source into cells, and refuse any that would leak what it marks."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from labgrade.authoring.markers import BEGIN, END, leak_in_line, leak_in_metadata, solution_lines
from labgrade.model.errors import Refusal

_CELL_HEADER = re.compile(r"\s*#\s*%%+(\s|$)")
_MISTYPED_MARKER = re.compile(r"(?i)#.*\b(begin|end)[ _]*solutions?\b")


@dataclass(frozen=True)
class SourceCell:
    """One cell of the source, with its solution still in it."""

    kind: str  # "code", "markdown" or "raw"
    text: str
    tags: tuple[str, ...]
    path: Path
    line: int  # of the first line of its text
    exercise: str = ""  # the function or class that students write here, if any

    @property
    def place(self) -> str:
        """The file and line, for a message."""
        return f"{self.path}:{self.line}"

    @property
    def is_answer(self) -> bool:
        """Whether this is the model answer to a written question."""
        return "answer" in self.tags

    @property
    def checks(self) -> str:
        """The exercise's name if the cell holds only `check("name")`, or else ""."""
        found = re.fullmatch(r"check\([\"'](\w+)[\"']\)", self.text.strip())
        if found and self.kind == "code":
            return found[1]
        return ""

    def refusal(self, problem: str, line: int = 1) -> Refusal:
        """Return an error that points at a line of the cell. Its `# %%` header is line 0."""
        return Refusal(f"{self.path}:{self.line + line - 1}: {problem}.")


def read_cells(path: Path, text: str) -> list[SourceCell]:
    """Return the cells of a `py:percent` file, given its text."""
    import jupytext

    lines, cells, end = text.split("\n"), [], 0
    for number, line in enumerate(lines, start=1):
        has_metadata = _CELL_HEADER.match(line) and ("=" in line or "{" in line)
        if has_metadata and not _is_readable(line):
            problem = 'this metadata cannot be read. Write it as in tags=["answer"]'
            raise Refusal(f"{path}:{number}: {problem}.")
    for parsed in jupytext.reads(text, fmt="py:percent").cells:
        content = parsed.source.split("\n") if parsed.source else []
        start = _find_content(lines, content, end)
        end = start + len(content)
        tags = tuple(parsed.metadata.get("tags", ()))
        cell = SourceCell(parsed.cell_type, parsed.source, tags, path, start + 1)
        cell = replace(cell, exercise=_exercise_in(cell))
        if not cell.is_answer:
            _check_for_leaks(cell, parsed.metadata)
        cells.append(cell)
    return cells


def _is_readable(header: str) -> bool:
    """Whether jupytext understands all of a cell's `# %%` line."""
    import jupytext
    from nbformat import ValidationError

    try:
        cells = jupytext.reads(header, fmt="py:percent").cells
    except ValidationError:
        return False
    return not any("incorrectly_encoded_metadata" in cell.metadata for cell in cells)


def _find_content(lines: Sequence[str], content: Sequence[str], start: int) -> int:
    """Return the index of the line where a cell's content begins, which jupytext does not keep."""
    for index in range(start, len(lines)):
        if _CELL_HEADER.match(lines[index]):
            if not content:
                return index + 1
        elif content and all(map(str.__contains__, lines[index:], content)):
            return index
    return start


def _exercise_in(cell: SourceCell) -> str:
    """Return the name of the function or class that holds the cell's solutions, if it has any."""
    starts = _solution_starts(cell)
    if not starts:
        return ""
    if cell.kind != "code" or cell.is_answer:
        problem = 'a model answer goes in a cell of its own, with tags=["answer"] and no markers'
        raise cell.refusal(problem, starts[0])
    try:
        body = ast.parse(cell.text).body
    except SyntaxError as error:  # a magic, which is a comment in the file but not in the cell
        raise cell.refusal("an exercise's cell must be plain Python", error.lineno or 1) from None
    match [node for node in body if node.lineno <= starts[-1]]:
        case [*_, ast.FunctionDef() | ast.ClassDef() as owner] if owner.lineno <= starts[0]:
            return owner.name
    raise cell.refusal("a cell's solutions must lie inside one function or class", starts[0])


def _solution_starts(cell: SourceCell) -> list[int]:
    """Return the line of each BEGIN marker. Refuse markers that do not come in pairs."""
    starts, inside = [], False
    for number, line in enumerate(cell.text.split("\n"), start=1):
        if BEGIN in line and inside:
            break
        if BEGIN in line:
            starts.append(number)
            inside = True
        elif END in line and inside:
            inside = False
        elif _MISTYPED_MARKER.search(line):
            problem = f"this marker is mistyped, or has no '### {BEGIN}' before it"
            raise cell.refusal(problem, number)
        else:
            continue
        if cell.kind == "code" and not line.lstrip().startswith("#"):
            raise cell.refusal("a marker must be a comment on a line of its own", number)
    if inside:
        raise cell.refusal(f"this '{BEGIN}' is never closed with '### {END}'", starts[-1])
    return starts


def _check_for_leaks(cell: SourceCell, metadata: dict[str, Any]) -> None:
    stripped = solution_lines(cell.text)
    if not stripped:
        problem = leak_in_metadata(metadata)
        if problem:
            raise cell.refusal(problem, line=0)
    for number, line in enumerate(cell.text.split("\n"), start=1):
        problem = leak_in_line(line, code=cell.kind == "code", first_in_cell=number == 1)
        if problem and number not in stripped:
            raise cell.refusal(problem, number)
