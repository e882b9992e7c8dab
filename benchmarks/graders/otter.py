"""Otter, with one exception-based test file for each exercise, and no container or PDF."""

from __future__ import annotations

from pathlib import Path

from benchmarks.clock import Time
from benchmarks.kernel import time_checks
from benchmarks.kit import IMPORT, Kit
from benchmarks.race import Run, has_full_marks
from benchmarks.submissions import save
from labgrade.authoring.notebooks import Document

_HEAD = """\
from otter.test_files import test_case
{imports}

OK_FORMAT = False
name = {name!r}
"""
_CASE = """
@test_case(points={points}, hidden={hidden})
def test_{hidden}_{number}(env):
    run_test({hidden}, {number}, env)
"""


class Otter:
    def __init__(self, kit: Kit, folder: Path, environment: Path) -> None:
        self._kit, self._bin = kit, environment / "bin"
        self._student, self._staff = folder / "student", folder / "staff"
        self._write_tests(self._student, [False])
        self._write_tests(self._staff, [False, True])
        kit.timed([self._bin / "otter", "generate"], self._staff)

    def check(self, notebook: Document) -> Run:
        took, output = self._run("check", notebook, self._student)
        return Run(took, "All tests passed!" in output)

    def gradescope(self, notebook: Document) -> Run:
        """`otter run` does what its Gradescope script does, without the conda activation."""
        took, _ = self._run("run", notebook, self._staff)
        return Run(took, has_full_marks(self._staff / "results.json", self._kit.points))

    def live(self, notebook: Document) -> Time:
        (self._student / ".OTTER_LOG").unlink(missing_ok=True)  # each check would rewrite it
        return time_checks(
            self._kit,
            notebook,
            self._student,
            setup="import otter\ngrader, _results = otter.Notebook(), []",
            check="_results.append(grader.check(_exercise)); display(_results[-1])",
            all_passed="all(each.passed_all for each in _results)",
            python=self._bin / "python",
            run=self._kit.timed,
        )

    def _write_tests(self, folder: Path, kinds: list[bool]) -> None:
        (folder / "tests").mkdir(parents=True)
        for name in self._kit.manifest.names:
            cases = "".join(
                _CASE.format(points=points, hidden=hidden, number=number)
                for hidden in kinds
                for number, points in self._kit.tests_of(name, hidden).items()
            )
            head = _HEAD.format(imports=IMPORT, name=name)
            (folder / "tests" / f"{name}.py").write_text(head + cases, encoding="utf-8")

    def _run(self, command: str, notebook: Document, folder: Path) -> tuple[Time, str]:
        path = save(self._kit.stripped(notebook), folder / self._kit.assignment.notebook.name)
        return self._kit.timed([self._bin / "otter", command, path.name], folder)
