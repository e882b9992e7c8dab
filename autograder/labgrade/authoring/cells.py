"""Split an assignment's source into cells, and refuse any that would leak what it marks."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from labgrade.authoring.answers import Answers, Misplaced, Region, answers_in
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
    exercise: str = ""  # the name of the exercise that students do here, if any
    answers: Answers = field(default_factory=Answers)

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
        cell = replace(cell, answers=_answers_in(cell))
        if not cell.is_answer:
            _check_for_leaks(cell, parsed.metadata)
        cells.append(cell)
    return [
        replace(cell, exercise=_exercise_name(cell, cells[index + 1 :]))
        for index, cell in enumerate(cells)
    ]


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


def _answers_in(cell: SourceCell) -> Answers:
    regions = _solutions(cell)
    if not regions:
        return Answers()
    if cell.kind != "code" or cell.is_answer:
        problem = 'a model answer goes in a cell of its own, with tags=["answer"] and no markers'
        raise cell.refusal(problem, regions[0].begin)
    try:
        return answers_in(ast.parse(cell.text).body, regions)
    except SyntaxError as error:  # a magic, which is a comment in the file but not in the cell
        raise cell.refusal("an exercise's cell must be plain Python", error.lineno or 1) from None
    except Misplaced as misplaced:
        raise cell.refusal(misplaced.problem, misplaced.line) from None


def _exercise_name(cell: SourceCell, later: Sequence[SourceCell]) -> str:
    """An exercise is named after its one answer. With several, its `check` cell names it."""
    names = cell.answers.names
    if len(names) > 1:
        before_the_next = takewhile(lambda each: not each.answers.names, later)
        names = (*(each.checks for each in before_the_next if each.checks), *names)
    return names[0] if names else ""


def _solutions(cell: SourceCell) -> list[Region]:
    """Return where each solution lies. Refuse markers that do not come in pairs."""
    regions, begin, indent = [], 0, 0
    for number, line in enumerate(cell.text.split("\n"), start=1):
        if BEGIN in line and begin:
            break
        if BEGIN in line:
            begin, indent = number, len(line) - len(line.lstrip())
        elif END in line and begin:
            regions.append(Region(begin, number, indent))
            begin = 0
        elif _MISTYPED_MARKER.search(line):
            problem = f"this marker is mistyped, or has no '### {BEGIN}' before it"
            raise cell.refusal(problem, number)
        else:
            continue
        if cell.kind == "code" and not line.lstrip().startswith("#"):
            raise cell.refusal("a marker must be a comment on a line of its own", number)
    if begin:
        raise cell.refusal(f"this '{BEGIN}' is never closed with '### {END}'", begin)
    return regions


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
