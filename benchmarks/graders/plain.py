"""The gradescope-utils harness in run_tests.py. It has no kernel, limits or confinement."""

from __future__ import annotations

import sys
from pathlib import Path

from benchmarks.kit import Kit
from benchmarks.race import Run, has_full_marks
from benchmarks.submissions import save
from labgrade.authoring.notebooks import Document


def gradescope(kit: Kit, folder: Path, notebook: Document) -> Run:
    path = save(kit.stripped(notebook), folder / kit.assignment.notebook.name)
    results = folder / "results.json"
    took, _ = kit.timed([sys.executable, "-m", "benchmarks.run_tests", path, results], folder)
    return Run(took, has_full_marks(results, kit.points))
