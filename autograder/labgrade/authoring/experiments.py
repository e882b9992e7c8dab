"""Execute a solved notebook from top to bottom in a real kernel, and check its claims."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Mapping
from typing import Any

from labgrade.authoring.source import Document, Source
from labgrade.model.course import Assignment
from labgrade.model.errors import Refusal
from labgrade.model.manifest import load_manifest

_USAGE = """\
import resource as _resource
_usage = _resource.getrusage(_resource.RUSAGE_SELF)
print(f"{sum(_usage[:2]):.0f} CPU seconds, {_usage.ru_maxrss / 1024:.0f} MB at most")
"""


def run_experiments(assignment: Assignment, *, seed: int = 0, figures: bool = False) -> str:
    """Return what the claims printed. The executed notebook goes to build/experiments/."""
    import nbformat

    solved = Source(assignment).solved(load_manifest(assignment).notebook)
    claims = assignment.source.with_name("claims.py")
    closing = [_USAGE, claims.read_text(encoding="utf-8") if claims.is_file() else ""]
    solved["cells"] += [nbformat.v4.new_code_cell(code) for code in closing]
    settings = {"LABKIT_SEED": str(seed), "LABKIT_SAVE_FIGURES": "1" * figures}
    start = time.monotonic()
    executed = execute(solved, assignment, settings)
    printed = [output.get("text", "") for cell in executed.cells[-2:] for output in cell.outputs]
    return f"{time.monotonic() - start:.0f} seconds, {''.join(printed)}"


def execute(document: Document, assignment: Assignment, settings: Mapping[str, str]) -> Any:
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
        printed = "".join(each.get("text", "") for each in notebook.cells[-1].get("outputs", []))
        raise Refusal(f"{printed}{error.ename}: {error.evalue}\nSee {kept}.") from None
    finally:
        nbformat.write(notebook, kept)
    return notebook
