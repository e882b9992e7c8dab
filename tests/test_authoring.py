"""`labgrade new` gives an assignment that works, and a slip in one is refused by file and line."""

import json
import shutil

import pytest
from support import Gradescope, labgrade

from labgrade.cli import main
from labgrade.model.course import load_course

NAME = "a6_spread"
SOURCE, MISTAKES = f"solutions/{NAME}/{NAME}.py", f"solutions/{NAME}/mistakes.py"
PUBLIC = f"assignments/{NAME}/test_{NAME}.py"
HIDDEN = f"autograder/hidden/{NAME}/test_{NAME}_hidden.py"


@pytest.fixture
def course(tmp_path, monkeypatch, capsys):
    (tmp_path / "solutions").mkdir()
    (tmp_path / "course.toml").write_text('title = "Course"\n[assignments.a1_first]')
    monkeypatch.chdir(tmp_path)
    assert main(["new", NAME]) == 0
    capsys.readouterr()
    return tmp_path


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_a_new_assignment_gets_through_release_audit_and_the_bundle(course):
    for command in ("release", "audit", "gradescope"):
        labgrade(command, "a6", cwd=course)
    assignment = load_course(course).assignment("a6")
    assert assignment.title == "Spread"
    assert "x.mean" not in json.dumps(json.loads(assignment.notebook.read_bytes()))
    with Gradescope(course / "build" / "gradescope" / f"{NAME}.zip") as machine:
        upload = {assignment.notebook.name: assignment.solved_notebook.read_bytes()}
        assert machine.grade(upload).score == 100


@pytest.mark.parametrize("name", [NAME, "A7", "7up", "a7-dash", "../a7", "", "a7_left_over"])
def test_a_name_that_is_bad_or_taken_changes_nothing(course, capsys, name):
    (course / "assignments" / "a7_left_over").mkdir()
    before = contents(course)
    assert main(["new", name]) == 1
    assert name in capsys.readouterr().err
    assert contents(course) == before


def test_nothing_is_scaffolded_in_a_students_folder(course, capsys):
    shutil.rmtree(course / "solutions")
    assert main(["new", "a7"]) == 1
    assert "staff's repository" in capsys.readouterr().err


# The file, an edit to it, the file that is blamed, text on the line that is blamed, the message.
SLIPS = {
    "an unclosed marker": (
        SOURCE, "axis=0)\n    ### END SOLUTION", "axis=0)", SOURCE, "### BEGIN", "never closed",
    ),
    "a mistyped marker": (
        SOURCE, "### BEGIN SOLUTION", "### begin solution", SOURCE, "### begin", "mistyped",
    ),
    "a syntax error": (SOURCE, "x - x.mean(axis=0)", "x - * 2", SOURCE, "x - * 2", "syntax"),
    "no check cell": (SOURCE, 'check("centre")', "pass", SOURCE, "def centre", "needs one cell"),
    "another's checker": (SOURCE, f'checker("{NAME}")', 'checker("a1")', SOURCE, '"a1"', NAME),
    "a misspelt exercise": (
        SOURCE, 'ready("centre"', 'ready("center"', SOURCE, '"center"', "not an exercise",
    ),
    "a question without its answer": (
        SOURCE, ' tags=["answer"]', "", SOURCE, "### Question 1", 'tags=["answer"]',
    ),
    "a reference that fails": (
        SOURCE, "axis=0", "axis=7", PUBLIC, '@exercise("centre")', "the reference fails",
    ),
    "public points": (PUBLIC, "weight(20)", "weight(25)", PUBLIC, "Public tests", "45, not 40"),
    "hidden points": (HIDDEN, "weight(10)", "weight(5)", HIDDEN, "Hidden tests", "must make 60"),
    "a weight in quotes": (PUBLIC, "weight(20)", 'weight("20")', PUBLIC, '"20"', "a number"),
    "an exercise with no test": (
        PUBLIC, "def test_cov", "def tset_cov", SOURCE, "def covariance", "no public test",
    ),
    "a test of no exercise": (
        HIDDEN, '("centre")', '("center")', HIDDEN, '"center"', "not an exercise",
    ),
    "a test that is not Python": (PUBLIC, "expect):", "expect)", PUBLIC, "def test_each", "':'"),
    "a test that hides another": (
        HIDDEN, "def test_two_rows_far_from_zero(student", "def test_a_square_table( student",
        HIDDEN, "( student", "hides an earlier",
    ),
    "an undeclared need": (
        PUBLIC, ' needs=["centre"],', "", SOURCE, "def covariance", "calls `centre`",
    ),
    "a ban that is no list": (PUBLIC, '["cov"]', '"cov"', PUBLIC, 'bans="cov"', 'bans=["cov"]'),
    "a probe that asserts": (
        HIDDEN, "    return work", "    assert x\n    return work", HIDDEN, "assert x", "probe",
    ),
    "a probe that asserts under another name": (
        HIDDEN, "(work, x):", "(w, x):\n    assert x.ndim", HIDDEN, "assert x", "probe",
    ),
    "an edit that matches nothing": (
        MISTAKES, '{"axis=0": "axis=1', '{"axis=9": "axis=1', MISTAKES, "Mistake(", "0 times",
    ),
    "a catalogue that fails": (
        MISTAKES, '{"centre(x)": "x"}', "edits_here", MISTAKES, "edits_here", "NameError",
    ),
}  # fmt: skip


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_is_refused_with_its_file_and_line(course, capsys, slip):
    edited, old, new, blamed, landmark, message = SLIPS[slip]
    text = (course / edited).read_text()
    assert old in text
    (course / edited).write_text(text.replace(old, new, 1))
    lines = (course / blamed).read_text().split("\n")
    line = next(number for number, each in enumerate(lines, start=1) if landmark in each)

    assert main(["release", "a6"]) == 1
    said = capsys.readouterr().err
    assert said.startswith(f"{course / blamed}:{line}: ")
    assert message in said
    assert not list(course.rglob("*.json"))
