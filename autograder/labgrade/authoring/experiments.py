"""Execute a solved notebook from top to bottom in a real kernel, and check its claims."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Mapping
from typing import Any

from labgrade.authoring.notebooks import Document
from labgrade.authoring.parsing import parse_file
from labgrade.authoring.source import Source
from labgrade.model.course import Assignment
from labgrade.model.errors import Refusal
from labgrade.model.manifest import load_manifest

_USAGE = """\
import resource as _resource
_usage = _resource.getrusage(_resource.RUSAGE_SELF)
print(f"{sum(_usage[:2]):.0f} CPU seconds, {_usage.ru_maxrss / 1024:.0f} MB at most")
"""


def run_experiments(assignment: Assignment, *, seed: int = 0, figures: bool = False) -> str:
    """Run the solved notebook and then `claims.py`, and return the time taken and their report.

    Given code reads `seed` from LABGRADE_SEED, and `figures` from LABGRADE_SAVE_FIGURES.
    """
    import nbformat

    solved = Source(assignment).solved(load_manifest(assignment).notebook)
    claims = assignment.source.with_name("claims.py")
    closing = [_USAGE]
    if claims.is_file():
        closing.append(parse_file(claims)[0])
    solved["cells"] += [nbformat.v4.new_code_cell(code) for code in closing]
    settings = {"LABGRADE_SEED": str(seed)}
    if figures:
        settings["LABGRADE_SAVE_FIGURES"] = "1"
    start = time.monotonic()
    executed = execute(solved, assignment, settings)
    printed = "".join(map(_printed, executed.cells[-len(closing) :]))
    return f"{time.monotonic() - start:.0f} seconds, {printed}"


def execute(document: Document, assignment: Assignment, settings: Mapping[str, str]) -> Any:
    """Run a notebook with `settings` added to its environment, and return it with its outputs.

    It is kept in build/experiments/, even if a cell fails and it is refused.
    """
    import nbformat
    from nbclient import NotebookClient
    from nbclient.exceptions import CellExecutionError

    notebook = nbformat.reads(json.dumps(document), as_version=4)
    kept = assignment.course.build / "experiments" / assignment.notebook.name
    kept.parent.mkdir(parents=True, exist_ok=True)
    client = NotebookClient(
        notebook, timeout=None, resources={"metadata": {"path": assignment.folder}}
    )
    try:
        client.execute(env={**os.environ, **settings})
    except CellExecutionError as error:
        printed = _printed(notebook.cells[-1])
        raise Refusal(f"{printed}{error.ename}: {error.evalue}\nSee {kept}.") from None
    finally:
        nbformat.write(notebook, kept)
    return notebook


def _printed(cell: Any) -> str:
    return "".join(output.get("text", "") for output in cell.get("outputs", []))
