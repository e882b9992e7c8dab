"""The released notebooks are nbgrader's too: its own `validate` agrees with our grader."""

import sys

import pytest
from desk import COURSE, GRIDWORLD, Desk, blank, run, solved

from labgrade.model.manifest import load_manifest

NOTEBOOKS = pytest.mark.parametrize(
    "assignment, plots",
    [
        pytest.param(GRIDWORLD, False, id="without plots"),
        *(pytest.param(a, True, id=a.name, marks=pytest.mark.slow) for a in COURSE.assignments),
    ],
)


def validate(folder, assignment, notebook, plots):
    notebook = notebook.with_cells(c for c in notebook.cells if plots or "show(" not in c["source"])
    path = Desk(folder).root / assignment.notebook.relative_to(COURSE.root)
    path.write_bytes(bytes(notebook))
    return run(sys.executable, "-m", "nbgrader", "validate", path.name, cwd=path.parent)


@NOTEBOOKS
def test_a_solved_notebook_passes(tmp_path, assignment, plots):
    assert "Success!" in validate(tmp_path, assignment, solved(assignment.name), plots)


@NOTEBOOKS
def test_prose_alone_fails_every_graded_exercise(tmp_path, assignment, plots):
    notebook = solved(assignment.name)
    manifest = load_manifest(assignment)
    for name in manifest.names:
        notebook = notebook.answer(name, blank(assignment).source(name))
    graded = {case.exercise for case in manifest.cases if case.points}
    printed = validate(tmp_path, assignment, notebook, plots)
    assert f"VALIDATION FAILED ON {len(graded)} CELL(S)" in printed
    assert all(f"{name}: not started" in printed for name in graded)
