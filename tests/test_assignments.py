"""The real assignments, along the whole path."""

import json
import shutil

import pytest
from support import ROOT, Gradescope, labgrade

from labgrade.authoring.experiments import execute
from labgrade.authoring.notebooks import with_answers
from labgrade.authoring.source import Source
from labgrade.model.course import load_course
from labgrade.model.manifest import load_manifest

NAMES = [each.name for each in load_course(ROOT).assignments]
every_assignment = pytest.mark.parametrize("name", NAMES)


@pytest.fixture
def course(tmp_path):
    """A copy, so that nobody's own work in the checkout is touched or graded."""
    for folder in ("assignments", "solutions", "autograder/public", "autograder/hidden"):
        shutil.copytree(
            ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("labkit", "*.ipynb")
        )
    shutil.copy(ROOT / "course.toml", tmp_path)
    return load_course(tmp_path)


def notebooks(assignment):
    blank = load_manifest(assignment).notebook
    return blank, Source(assignment).solved(blank)


@every_assignment
def test_the_generated_files_are_not_stale(name):
    assert "up to date" in labgrade("release", name, "--check", cwd=ROOT).stdout


@every_assignment
def test_submit_and_the_bundle_give_100_when_solved_and_0_when_blank(course, name):
    assignment = course.assignment(name)
    labgrade("gradescope", name, cwd=course.root)
    with Gradescope(course.build / "gradescope" / f"{name}.zip") as gradescope:
        for notebook, score in zip(notebooks(assignment), (0, 100), strict=True):
            assignment.notebook.write_text(json.dumps(notebook))
            said = labgrade("submit", name, cwd=course.root).stdout
            assert ("not started" in said, "unanswered" in said) == (not score, not score)
            upload = (course.build / "submissions" / f"{name}.zip").read_bytes()
            assert gradescope.grade({f"{name}.zip": upload}).score == score


@every_assignment
@pytest.mark.parametrize("solved", [False, True], ids=["blank", "solved"])
def test_the_notebook_runs_from_top_to_bottom(course, name, solved):
    assignment = course.assignment(name)
    settings = {"LABKIT_QUICK": "1", "OMP_NUM_THREADS": "1"}
    executed = execute(notebooks(assignment)[solved], assignment, settings)
    outputs = json.dumps([cell.get("outputs") for cell in executed.cells])
    assert ("once these pass" in outputs, "not started" in outputs) == (not solved, not solved)
    assert '"stderr"' not in outputs


def test_a_wrong_bellman_update_loses_points_there_and_is_told_why(course):
    assignment = course.assignment("a5")
    undiscounted = "def bellman_update(v, t, r, gamma):\n    return (t * (r + v)).sum(2).max(1)"
    for notebook in notebooks(assignment):
        wrong = with_answers(notebook, {"bellman_update": undiscounted})
        assignment.notebook.write_text(json.dumps(wrong))
        report = json.loads(labgrade("grade", "a5", "--json", "--hidden", cwd=course.root).stdout)
        own = [test for test in report["tests"] if test.get("tags") == ["bellman_update"]]
        assert "discount" in own[0]["output"].partition("\n")[0]
    assert report["score"] == pytest.approx(100 - sum(t["max_score"] - t["score"] for t in own))
    assert report["score"] < 100


def test_the_demo_shows_every_kind_of_verdict(course):
    lines = labgrade("demo", cwd=course.root).stdout.split("\n")
    verdicts = [line[:13].strip() for line in lines]
    assert verdicts.count("failed") == 1 and {"passed", "not started"} < set(verdicts)
