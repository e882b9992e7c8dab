"""Read an assignment's single source, and make the student's and the solved notebook from it."""

from __future__ import annotations

import ast
import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from labgrade.model.course import Assignment
from labgrade.model.errors import Refusal
from labgrade.model.notebook import cells_of, stamp_of
from labgrade.submission.questions import QUESTION

BEGIN, END = "BEGIN SOLUTION", "END SOLUTION"
Document = dict[str, Any]

_INSTALL = """\
# Run this cell first. On Colab and other hosted kernels it installs the course.
import importlib.util
import subprocess
import sys

REPOSITORY = "{repository}"
if importlib.util.find_spec("labgrade") is None:
    assert REPOSITORY, "Choose the course's kernel, or put the course's address in REPOSITORY."
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", REPOSITORY], check=True)
    importlib.invalidate_caches()

"""


@dataclass(frozen=True)
class SourceCell:
    kind: str
    text: str
    tags: tuple[str, ...]
    place: str  # file and line
    exercise: str = ""


class Source:
    def __init__(self, assignment: Assignment) -> None:
        import jupytext

        self._assignment = assignment
        text, tree = parse_file(assignment.source)
        self.cells: list[SourceCell] = []
        position = 0
        for cell in jupytext.reads(text, fmt="py:percent").cells:
            position = max(position, text.find(cell.source.partition("\n")[0], position))
            line = text.count("\n", 0, position) + 1
            self.cells.append(self._checked(cell, line))
        self.exercises = {cell.exercise: cell for cell in self.cells if cell.exercise}
        self._check_layout()
        self._check_names(tree)

    def blank(self, points: Mapping[str, float]) -> Document:
        """Return the student's notebook."""
        import nbformat
        from nbgrader.preprocessors import ClearSolutions, ComputeChecksums, LockCells

        cells = [self._cell(cell, points) for cell in self.cells]
        ids: list[str] = []
        for cell in cells:
            ids.append(cell["id"])
            cell["id"] += f"-{ids.count(cell['id'])}" * (ids.count(cell["id"]) > 1)
        kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
        metadata = {"kernelspec": kernel, "language_info": {"name": "python"}}
        blank = nbformat.from_dict(
            {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
        )
        for step in (LockCells(), ClearSolutions(), ComputeChecksums()):
            blank, _ = step.preprocess(blank, {})
        stamp = stamp_of(cells_of(blank))
        blank.metadata["labgrade"] = {"assignment": self._assignment.name, "release": stamp}
        nbformat.validate(blank)
        document: Document = json.loads(nbformat.writes(blank))
        return document

    def solved(self, blank: Document) -> Document:
        """Fill in a released notebook, as a student would."""
        answers = {name: without_markers(cell.text) for name, cell in self.exercises.items()}
        written = [cell.text for cell in self.cells if "answer" in cell.tags]
        answers.update({f"answer-{number}": text for number, text in enumerate(written, start=1)})
        return with_answers(blank, answers)

    def _cell(self, cell: SourceCell, points: Mapping[str, float]) -> Document:
        text, name = cell.text, hashlib.sha256(cell.text.encode()).hexdigest()[:8]
        role: dict[str, Any] = {}
        if cell.exercise:
            name, role = cell.exercise, {"solution": True}
        elif "answer" in cell.tags:
            number = sum("answer" in each.tags for each in self.cells[: self.cells.index(cell) + 1])
            name, role = f"answer-{number}", {"solution": True, "grade": True, "points": 0}
        elif (checked := _checked_exercise(cell)) in points:
            name = f"check-{checked}"
            role = {"grade": True, "locked": True, "points": points[checked]}
        elif "setup" in cell.tags:
            name = "setup"
            text = _INSTALL.format(repository=self._assignment.course.repository) + text
        plain = {"schema_version": 3, "grade": False, "solution": False, "locked": False}
        metadata = {"nbgrader": {**plain, "grade_id": name, **role}} if role else {}
        runnable: Document = {"execution_count": None, "outputs": []} if cell.kind == "code" else {}
        return {
            "cell_type": cell.kind,
            "id": name,
            "metadata": metadata,
            "source": text,
            **runnable,
        }

    def _checked(self, cell: Any, line: int) -> SourceCell:
        def refuse(offset: int, problem: str) -> NoReturn:
            raise Refusal(f"{self._assignment.source}:{line + offset}: {problem}.")

        opened, regions = None, []
        for offset, text in enumerate(cell.source.split("\n")):
            if BEGIN in text and opened is None:
                opened = offset
            elif BEGIN in text:
                break
            elif END in text and opened is not None:
                regions.append(opened)
                opened = None
            elif re.search(r"(?i)#.*\b(begin|end)[ _]*solutions?\b", text):
                refuse(offset, f"this marker is mistyped, or has no '### {BEGIN}' before it")
        if opened is not None:
            refuse(opened, f"this '{BEGIN}' is never closed with '### {END}'")
        name = ""
        if regions and cell.cell_type != "code":
            refuse(regions[0], 'a model answer goes in a cell of its own, with tags=["answer"]')
        elif regions:
            body = ast.parse(cell.source).body
            owners = [node for node in body if node.lineno <= regions[-1]]
            owner = owners[-1] if owners else None
            if not isinstance(owner, ast.FunctionDef | ast.ClassDef) or owner.lineno > regions[0]:
                refuse(regions[0], "a cell's solutions must lie inside one function or class")
            name = owner.name
        tags = tuple(cell.metadata.get("tags", ()))
        return SourceCell(
            cell.cell_type, cell.source, tags, f"{self._assignment.source}:{line}", name
        )

    def _check_layout(self) -> None:
        if not self.exercises or not any("setup" in cell.tags for cell in self.cells):
            raise Refusal(
                f'{self._assignment.source}:1: it needs an exercise and a tags=["setup"] cell.'
            )
        checks = [_checked_exercise(cell) for cell in self.cells]
        for index, cell in enumerate(self.cells):
            problem = ""
            if cell.exercise and self.exercises[cell.exercise] is not cell:
                problem = f"a later exercise is also called `{cell.exercise}`"
            elif cell.exercise and checks.count(cell.exercise) != 1:
                problem = f'this exercise needs one cell that holds only check("{cell.exercise}")'
            elif checks[index] and checks[index] not in self.exercises:
                problem = f"`{checks[index]}` is not an exercise: it has no '### {BEGIN}'"
            elif "answer" in cell.tags and not QUESTION.search(self.cells[index - 1].text):
                problem = "an answer must follow a cell with a '### Question N' heading"
            elif cell.kind == "markdown" and QUESTION.search(cell.text):
                answered = any("answer" in each.tags for each in self.cells[index + 1 : index + 2])
                problem = "" if answered else 'the next cell must have tags=["answer"]'
            if problem:
                raise Refusal(f"{cell.place}: {problem}.")

    def _check_names(self, tree: ast.Module) -> None:
        """A wrong name here would pass every test, and fail only in a student's notebook."""
        source, own = self._assignment.source, self._assignment.name
        for node in ast.walk(tree):
            match node:
                case ast.Call(ast.Name("checker"), [ast.Constant(name)]) if name != own:
                    raise Refusal(f'{source}:{node.lineno}: this must be checker("{own}").')
                case ast.Call(ast.Attribute(ast.Name("check"), "ready"), names):
                    for each in names:
                        if isinstance(each, ast.Constant) and each.value not in self.exercises:
                            raise Refusal(
                                f"{source}:{each.lineno}: {each.value!r} is not an exercise."
                            )


def parse_file(path: Path) -> tuple[str, ast.Module]:
    """Return the text and the syntax tree of a file that staff wrote."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        return text, ast.parse(text)
    except OSError:
        raise Refusal(f"{path} is missing. This command needs the staff's files.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Refusal(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    except SyntaxError as error:
        raise Refusal(f"{path}:{error.lineno}: {error.msg}.") from None


def without_markers(text: str) -> str:
    return "\n".join(line for line in text.split("\n") if BEGIN not in line and END not in line)


def with_answers(notebook: Document, answers: Mapping[str, str]) -> Document:
    """Copy a generated notebook, with new source for the cells of the named exercises."""
    cells = [
        {**cell, "source": answers.get(cell["id"], cell["source"])} for cell in notebook["cells"]
    ]
    return {**notebook, "cells": cells}


def _checked_exercise(cell: SourceCell) -> str:
    match = re.fullmatch(r"check\([\"'](\w+)[\"']\)", cell.text.strip())
    return match[1] if match and cell.kind == "code" else ""
