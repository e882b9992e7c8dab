"""What has no peer: the other commands, and a notebook ten times the usual size."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.clock import median
from benchmarks.graders.ours import Labgrade
from benchmarks.race import Entrant, race
from benchmarks.submissions import Submissions
from benchmarks.table import Row
from labgrade.authoring.notebooks import Document
from labgrade.model.course import Assignment

_TIMES = 10


def extras(assignment: Assignment, ours: Labgrade, folder: Path, runs: int) -> Iterator[Row]:
    work = Submissions(assignment)
    pictures = _pictures(assignment)

    def usual(notebook: Document) -> Document:
        return _with_outputs(notebook, pictures)

    def large(notebook: Document) -> Document:
        return _with_outputs(_with_drafts(notebook), pictures * _TIMES)

    entrants: dict[str, Entrant] = {
        f"a check: {_size(usual(work.solved()))}": lambda each: ours.check(usual(each)),
        f"a check: {_size(large(work.solved()))}": lambda each: ours.check(large(each)),
        "submit": lambda each: ours.check(usual(each), "submit"),
    }
    for job, time in race(entrants, work.in_turn(runs)).items():
        yield Row(job, time)
    yield Row("init", median([ours.staff("init", folder / f"init-{run}") for run in range(runs)]))
    # --check does all of a release's work, and leaves the course's files alone.
    yield Row("release --check, one run", ours.staff("release", "--check", assignment.name))
    yield Row("audit, one run", ours.staff("audit", assignment.name))


def _pictures(assignment: Assignment) -> list[str]:
    """The reference's plots, which make up most of a finished notebook's bytes."""
    figures = assignment.folder.parent / "labkit" / "figures"
    paths = sorted(figures.glob(f"{assignment.name.partition('_')[0]}_*.png"))
    return [base64.b64encode(path.read_bytes()).decode() for path in paths]


def _with_outputs(notebook: Document, pictures: list[str]) -> Document:
    outputs = [
        {"output_type": "display_data", "metadata": {}, "data": {"image/png": each}}
        for each in pictures
    ]
    cell = {"cell_type": "code", "id": "plots", "metadata": {}, "source": "", "outputs": outputs}
    return {**notebook, "cells": [*notebook["cells"], cell]}


def _with_drafts(notebook: Document) -> Document:
    """Put earlier drafts of every cell in front. Each differs, so each has to be read."""
    drafts = [
        {**cell, "id": f"{cell['id']}-{draft}", "source": f"{''.join(cell['source'])}\n# {draft}"}
        for draft in range(1, _TIMES)
        for cell in notebook["cells"]
    ]
    return {**notebook, "cells": [*drafts, *notebook["cells"]]}


def _size(notebook: Document) -> str:
    return f"{len(notebook['cells'])} cells, {len(json.dumps(notebook)) / 1e6:.1f} MB"
