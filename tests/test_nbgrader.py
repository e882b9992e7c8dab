"""The released notebooks are nbgrader's too: its own `validate` agrees with our grader."""

import sys

import pytest
from desk import COURSE, GRIDWORLD, Desk, blank, run, solved

from labgrade.manifest import load_manifest

QUICKEST = [
    pytest.param(each, id=each.name, marks=[] if each == GRIDWORLD else [pytest.mark.slow])
    for each in COURSE.assignments
]


def validate(folder, assignment, notebook):
    path = Desk(folder).root / assignment.notebook.relative_to(COURSE.root)
    path.write_bytes(bytes(notebook))
    return run(sys.executable, "-m", "nbgrader", "validate", path.name, cwd=path.parent)


@pytest.mark.parametrize("assignment", QUICKEST)
def test_a_solved_notebook_passes(tmp_path, assignment):
    assert "Success!" in validate(tmp_path, assignment, solved(assignment.name))


@pytest.mark.parametrize("assignment", QUICKEST)
def test_prose_alone_fails_every_graded_exercise(tmp_path, assignment):
    notebook = solved(assignment.name)
    manifest = load_manifest(assignment)
    for name in manifest.names:
        notebook = notebook.answer(name, blank(assignment).source(name))
    graded = {case.exercise for case in manifest.cases if case.points}
    printed = validate(tmp_path, assignment, notebook)
    assert f"VALIDATION FAILED ON {len(graded)} CELL(S)" in printed
    assert all(f"{name}: not started" in printed for name in graded)
