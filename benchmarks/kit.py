"""What every peer is given: the same tests, and a notebook with nothing to run but its answers."""

from __future__ import annotations

import inspect
import os
import pickle
import shutil
from collections.abc import Sequence
from pathlib import Path

from benchmarks.clock import Time, timed
from benchmarks.standin import Packed, tests_path
from labgrade.authoring.notebooks import Document, with_answers
from labgrade.judge.collection import Test
from labgrade.judge.suite import Suite, load_suite
from labgrade.model.course import Assignment
from labgrade.model.manifest import load_manifest
from labgrade.model.notebook import cells_of
from labgrade.submission.parsing import statements_of
from labgrade.submission.program import Program

IMPORT = "from benchmarks.standin import run_test"


class Kit:
    def __init__(self, assignment: Assignment, folder: Path) -> None:
        self.assignment, self.manifest, self._folder = assignment, load_manifest(assignment), folder
        suite = load_suite(assignment, hidden=True)
        self.tests = {
            hidden: [
                self._pack(suite, test)
                for test in suite.tests.values()
                if test.case.hidden == hidden
            ]
            for hidden in (False, True)
        }
        self.points = sum(test.case.points for test in suite.tests.values())
        folder.mkdir()
        # nbformat spends a second importing this if JupyterLab has brought it. No peer needs it.
        (folder / "rfc3987_syntax.py").write_text("raise ImportError\n", encoding="utf-8")
        for hidden, tests in self.tests.items():
            tests_path(folder, hidden).write_bytes(pickle.dumps(tests))
            shutil.copy(assignment.hidden_tests if hidden else assignment.public_tests, folder)

    def tests_of(self, exercise: str, hidden: bool) -> dict[int, float]:
        """The number that `run_test` knows each test by, and its points."""
        numbered = enumerate(self.tests[hidden])
        return {number: test.points for number, test in numbered if test.exercise == exercise}

    def stripped(self, notebook: Document) -> Document:
        """Keep the answers and what they need. Other code cells are left empty, and so not run."""
        cells, manifest = cells_of(notebook), self.manifest
        roots = [name for each in manifest.exercises for name in (each.name, *each.test_needs)]
        needed = {each.text for each in Program(cells, manifest).short_plan(roots).statements}
        kept = {
            cell.id: "\n".join(
                each.text for each in statements_of(cell.source) if each.text in needed
            )
            for cell in cells
            if cell.kind == "code" and cell.id not in manifest.names
        }
        return with_answers(notebook, kept)

    def timed(self, command: Sequence[str | Path], cwd: Path) -> tuple[Time, str]:
        """The tests are on the path as if installed, so no peer has to copy or compile them."""
        path = os.pathsep.join([str(self._folder), str(Path(__file__).parents[1])])
        return timed(command, cwd, PYTHONPATH=path, BENCH_KIT=str(self._folder))

    def _pack(self, suite: Suite, test: Test) -> Packed:
        case, function = test.case, test.item.function
        return Packed(
            exercise=case.exercise,
            points=case.points,
            module=function.__module__,
            function=function.__name__,
            fixtures=tuple(inspect.signature(function).parameters),
            parameters=test.item.callspec.params if hasattr(test.item, "callspec") else {},
            tensors="torch" in self.assignment.imports,
            draw_seed=suite.draw_seed(case),
            worker_seed=suite.worker_seed(case),
            expected=suite.recording_of(case).values.get(case.id, []),
        )
