"""nbgrader, with its usual course folders and one test cell for each exercise."""

from __future__ import annotations

import json
import math
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from nbgrader.api import Gradebook

from benchmarks.clock import Time
from benchmarks.kit import IMPORT, Kit
from benchmarks.race import Run
from benchmarks.submissions import save
from labgrade.authoring.notebooks import Document, with_answers
from labgrade.model.notebook import cells_of


class Nbgrader:
    def __init__(self, kit: Kit, folder: Path, solved: Document) -> None:
        self._kit, self._folder = kit, folder
        self._name, self._file = kit.assignment.name, kit.assignment.notebook.name
        self._tests = {f"check-{name}": self._test_cell(name) for name in kit.manifest.names}
        source = with_answers(kit.stripped(solved), self._tests)
        save(source, folder / "source" / self._name / self._file)
        self._run("generate_assignment", self._name)
        self._released = json.loads((folder / "release" / self._name / self._file).read_bytes())

    def check(self, notebook: Document) -> Run:
        took, output = self._run("validate", self._fill_in(notebook, self._folder / "student"))
        return Run(took, "Success! Your notebook passes all the tests." in output)

    def gradescope(self, notebook: Document) -> Run:
        took, full = self.grade_class({"one": notebook})
        return Run(took, full["one"])

    def grade_class(self, notebooks: Mapping[str, Document]) -> tuple[Time, dict[str, bool]]:
        """Return the time, and whether each has full marks."""
        for student, notebook in notebooks.items():
            self._fill_in(notebook, self._folder / "submitted" / student / self._name)
        took, _ = self._run("autograde", self._name)
        for step in ("submitted", "autograded"):
            shutil.rmtree(self._folder / step)
        with Gradebook(f"sqlite:///{self._folder / 'gradebook.db'}") as book:
            graded = {student: book.find_submission(self._name, student) for student in notebooks}
            full = {
                student: math.isclose(each.code_score, each.max_code_score)
                for student, each in graded.items()
            }
        return took, full

    def start_up(self) -> Time:
        """What a run costs before its first submission."""
        return self._run("autograde", "--help")[0]

    def _test_cell(self, exercise: str) -> str:
        public, hidden = (
            [f"run_test({secret}, {n}, globals())" for n in self._kit.tests_of(exercise, secret)]
            for secret in (False, True)
        )
        return "\n".join(
            [IMPORT, *public, "### BEGIN HIDDEN TESTS", *hidden, "### END HIDDEN TESTS"]
        )

    def _fill_in(self, notebook: Document, folder: Path) -> Path:
        cells = cells_of(self._kit.stripped(notebook))
        work = {cell.id: cell.source for cell in cells if cell.id not in self._tests}
        return save(with_answers(self._released, work), folder / self._file)

    def _run(self, *arguments: str | Path) -> tuple[Time, str]:
        return self._kit.timed([sys.executable, "-m", "nbgrader", *arguments], self._folder)
