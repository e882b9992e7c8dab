"""Make the student's notebook from a source's cells, and fill copies of it with answers."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from labgrade.authoring.cells import SourceCell
from labgrade.model.course import Assignment
from labgrade.model.notebook import cells_of, id_of_given_cell, stamp_of

Document = dict[str, Any]  # a notebook's JSON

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
_METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
_NBGRADER_DEFAULTS = {"schema_version": 3, "grade": False, "solution": False, "locked": False}


def blank_notebook(
    assignment: Assignment, cells: Sequence[SourceCell], points: Mapping[str, float]
) -> Document:
    """Return the notebook that students get, given each exercise's points.

    An exercise's cell has the exercise's name as its id, and a written answer's has `answer_id`.
    """
    import nbformat
    from nbgrader.preprocessors import ClearSolutions, ComputeChecksums, LockCells

    solved = {
        "cells": _notebook_cells(cells, points, assignment.course.repository),
        "metadata": _METADATA,
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    notebook = nbformat.from_dict(solved)
    for step in (LockCells(), ClearSolutions()):
        notebook, _ = step.preprocess(notebook, {})
    for cell, cleared in zip(cells, notebook.cells, strict=True):
        cleared.source = cell.answers.with_value_stubs(cleared.source)
    notebook, _ = ComputeChecksums().preprocess(notebook, {})
    stamp = stamp_of(cells_of(notebook))
    notebook.metadata["labgrade"] = {"assignment": assignment.name, "release": stamp}
    nbformat.validate(notebook)
    document: Document = json.loads(nbformat.writes(notebook))
    return document


def with_answers(notebook: Document, answers: Mapping[str, str]) -> Document:
    """Return a copy of a generated notebook, with new source for the cells of these ids."""
    cells = [
        {**cell, "source": answers.get(cell["id"], cell["source"])} for cell in notebook["cells"]
    ]
    return {**notebook, "cells": cells}


def answer_id(number: int) -> str:
    """Return the id of the cell for a written answer, counting from 1."""
    return f"answer-{number}"


def _notebook_cells(
    cells: Sequence[SourceCell], points: Mapping[str, float], repository: str
) -> list[Document]:
    documents, answers, uses = [], 0, Counter[str]()
    for cell in cells:
        text = cell.text
        nbgrader: dict[str, Any] = {}
        if cell.exercise:
            cell_id, nbgrader = cell.exercise, {"solution": True}
        elif cell.is_answer:
            answers += 1
            cell_id, nbgrader = answer_id(answers), {"solution": True, "grade": True, "points": 0}
        elif cell.checks in points:
            cell_id = f"check-{cell.checks}"
            nbgrader = {"grade": True, "locked": True, "points": points[cell.checks]}
        elif "setup" in cell.tags:
            cell_id, text = "setup", _INSTALL.format(repository=repository) + text
        else:
            cell_id = id_of_given_cell(text)
        uses[cell_id] += 1
        if uses[cell_id] > 1:
            cell_id = f"{cell_id}-{uses[cell_id]}"
        documents.append(_notebook_cell(cell.kind, cell_id, text, nbgrader))
    return documents


def _notebook_cell(kind: str, cell_id: str, text: str, nbgrader: Mapping[str, Any]) -> Document:
    cell: Document = {"cell_type": kind, "id": cell_id, "metadata": {}, "source": text}
    if nbgrader:
        cell["metadata"]["nbgrader"] = {**_NBGRADER_DEFAULTS, "grade_id": cell_id, **nbgrader}
    if kind == "code":
        cell.update(execution_count=None, outputs=[])
    return cell
