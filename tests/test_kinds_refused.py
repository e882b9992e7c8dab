"""What an exercise cannot be is refused at release, by file and line and with nothing written."""

import shutil

import pytest
from support import ROOT

from labgrade.authoring.audit import audit
from labgrade.authoring.digests import require_released
from labgrade.cli import main
from labgrade.model.course import load_course
from labgrade.model.errors import Refusal

NAME = "k1_fit"
FOLDER, SOURCE = f"assignments/{NAME}", f"solutions/{NAME}/{NAME}.py"
PUBLIC, HIDDEN = f"{FOLDER}/test_{NAME}.py", f"autograder/hidden/{NAME}/test_{NAME}_hidden.py"
CREDIT = 'expect.credit(error, baseline=3, target=0, what="the error")'


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = shutil.copytree(ROOT / "tests" / "kinds_course", tmp_path / "course")
    (root / "autograder" / "hidden" / "seed.txt").write_text("a seed\n")
    (root / FOLDER / "key.csv").write_text("0.1\n")
    monkeypatch.chdir(root)
    return root


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def refusal(root, capsys):
    assert main(["release"]) == 1
    assert not (root / "autograder" / "public").exists()
    return " ".join(capsys.readouterr().err.split())


# The file, an edit to it, text on the line that is blamed, and the message.
IN_THE_TEXT = {
    "a whole function": (
        SOURCE,
        "steps = 3\n",
        "steps = 3\ndef f(): pass\n",
        "def f()",
        "heading of `f`",
    ),
    "no value": (
        SOURCE,
        "best_lr: float = 1 / _curvature\nsteps = 3",
        "",
        "### BEGIN SOLUTION\n_c",
        "must set a value",
    ),
    "part of a statement": (
        SOURCE,
        "# Set the step size, and the number of steps to 3.\n### BEGIN SOLUTION\n_c",
        "if True:\n### BEGIN SOLUTION\n    pass\n_c",
        "### BEGIN SOLUTION\n    pass",
        "whole statements",
    ),
    "a whole method": (
        SOURCE,
        "    def __call__(self, x):\n        ### BEGIN SOLUTION",
        "    ### BEGIN SOLUTION\n    def __call__(self, x):",
        "BEGIN SOLUTION\n    def __call__",
        "inside one function or method",
    ),
    "a given line that sets the value": (
        SOURCE,
        "POINTS = ",
        "steps = 1\nPOINTS = ",
        "steps = 1",
        "sets `steps`",
    ),
    "an exercise named like given code": (
        SOURCE,
        "POINTS = ",
        "scale = 1\nPOINTS = ",
        "scale = 1",
        "sets `scale`",
    ),
    "an answer in two cells": (
        SOURCE,
        "def backward",
        "def total",
        "def total(n)",
        "belongs to the exercise `scale`",
    ),
    "a missing picture": (
        SOURCE,
        "line.svg",
        "curve.png",
        "curve.png",
        'not get "pictures/curve.png"',
    ),
    "a picture in HTML": (
        SOURCE,
        "![A line](pictures/line.svg)",
        '<img src="a%20b.png">',
        "<img",
        'not get "a b.png"',
    ),
    "a link to an unlisted file": (
        SOURCE,
        "![A line](pictures/line.svg)",
        "[Key](key.csv)",
        "[Key]",
        'not get "key.csv"',
    ),
    "an unlisted file in code": (
        SOURCE,
        "POINTS = ",
        'KEY = "./key.csv"\nPOINTS = ',
        "KEY =",
        'not get "./key.csv"',
    ),
    "a missing file in code": (
        SOURCE,
        '"points.csv"',
        '"Point.csv"',
        "Point.csv",
        'not get "Point.csv"',
    ),
    "an unlisted file in a test": (
        HIDDEN,
        "import pytest",
        'import pytest\nKEY = "key.csv"',
        "KEY =",
        "would not have",
    ),
    "a file beside the tests": (PUBLIC, "files / ", "__file__ + ", "__file__", "`files` fixture"),
    "pytest.raises": (PUBLIC, "expect.raises", "pytest.raises", "pytest.raises", "expect.raises"),
}
WHEN_COLLECTED = {
    "a weight that is no number": (
        PUBLIC,
        '@exercise("scale")\n@weight(5)',
        'W = "5"\n@exercise("scale")\n@weight(W)',
        '@exercise("scale")\n@weight(W)',
        "a weight is a number",
    ),
    "a limit of 0": (PUBLIC, "seconds=0.2", "seconds=0", "seconds=0", "above 0"),
    "a limit in quotes": (PUBLIC, "memory_mb=30", 'memory_mb="30"', 'mb="30"', "above 0"),
    "two limits": (HIDDEN, '"total")', '"total", seconds=3)', "seconds=3", "seconds=0.2"),
    "a limit past the deadline": (PUBLIC, "seconds=2", "seconds=136", "seconds=136", "a quarter"),
}
WHEN_RUN = {
    "a value shown in public": (
        PUBLIC,
        CREDIT,
        "expect([student.best_lr])",
        "expect([student",
        "show students the right value",
    ),
    "a number from the worker": (
        PUBLIC,
        "credit(error",
        "credit(float(student.best_lr)",
        "credit(float",
        "could forge",
    ),
    "no scale": (PUBLIC, "baseline=3", "baseline=0", "baseline=0,", "two different finite numbers"),
    "two numbers": (
        PUBLIC,
        CREDIT,
        f"{CREDIT}\n    {CREDIT}  # again",
        "# again",
        "one number only",
    ),
    "a target out of reach": (
        PUBLIC,
        "target=0",
        "target=-1",
        '@exercise("settings")',
        "earns 75%",
    ),
    "any exception": (
        PUBLIC,
        "raises(ValueError)",
        "raises(Exception)",
        "raises(Exception)",
        "no stub or accident",
    ),
    "an exception that the test swallows": (
        PUBLIC,
        "expect.raises(ValueError)",
        '__import__("contextlib").suppress(Exception)',
        '@exercise("scale")\n@weight(5)\ndef test_an_empty',
        "ValueError: x is empty",
    ),
    "a value that no test reads": (
        SOURCE,
        "steps = 3\n",
        "steps = spare = 3\n",
        "# Set the step",
        "asked for `spare`",
    ),
}
SLIPS = {**IN_THE_TEXT, **WHEN_COLLECTED, **WHEN_RUN}


@pytest.mark.parametrize(
    "slip",
    [*IN_THE_TEXT, *(pytest.param(n, marks=pytest.mark.slow) for n in WHEN_COLLECTED | WHEN_RUN)],
)
def test_a_slip_is_refused_with_its_line(root, capsys, slip):
    file, old, new, blamed, message = SLIPS[slip]
    edit(root / file, old, new)
    text = (root / file).read_text()
    line = text.count("\n", 0, text.index(blamed)) + 1
    said = refusal(root, capsys)
    assert f"{file}:{line}:" in said and message in said


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("nothing.csv", "no such file"),
        ("../../course.toml", "a path from the notebook"),
        ("pictures\\\\line.svg", "a path from the notebook"),
        ("pictures", "whatever lies there"),
        ("*", "whatever lies there"),
        ("points.*", "whatever lies there"),
        ("*.ipynb", "is a notebook"),
        ("*.json", "is a notebook"),
        ("*.py", "is code"),
        ("*.bak", "a backup"),
        ("link.txt", "a link to somewhere else"),
        ("large.npy", "10.1 MB in 3 files, and the limit is 10 MB"),
    ],
)
def test_a_file_that_may_not_ship_is_refused_by_its_key(root, capsys, entry, message):
    folder = root / FOLDER
    for name in ("solved.ipynb", "solved.json", "points.csv.bak"):
        (folder / name).write_text('{"cells": [{"cell_type": "code"}]}')
    (folder / "link.txt").symlink_to(root / SOURCE)
    with (folder / "large.npy").open("wb") as large:
        large.truncate(10_100_000)
    edit(root / "course.toml", "files = [", f'files = ["{entry}", ')
    said = refusal(root, capsys)
    assert f"assignments.{NAME}.files" in said and message in said


@pytest.mark.slow
def test_a_change_to_the_files_needs_a_new_release(root):
    def assignment():
        return load_course(root).assignment(NAME)

    edit(root / "course.toml", "files = [", 'files = ["key.csv", ')
    assert main(["release"]) == 0
    changes = [
        lambda: edit(root / FOLDER / "key.csv", "0.1", "0.2"),
        lambda: edit(assignment().files_folder / "key.csv", "0.2", "0.3"),
        lambda: (root / FOLDER / "pictures" / "new.svg").write_text("<svg/>"),
        lambda: edit(root / "course.toml", '"key.csv", ', ""),
    ]
    for change in changes:
        require_released(assignment())
        change()
        with pytest.raises(Refusal, match="has changed since its release"):
            require_released(assignment())
        assert main(["release"]) == 0
    assert not (assignment().files_folder / "key.csv").exists()


@pytest.mark.slow
def test_a_value_may_be_left_to_the_hidden_tests(root):
    edit(root / PUBLIC, CREDIT, 'assert 0 < error + 1 < 9 and student.best_lr, "It is a number."')
    assert main(["release"]) == 0
    findings = audit(load_course(root).assignment(NAME))
    assert (findings.figures["caught"], findings.figures["public"]) == ("10", "8")
    assert findings.problems == []


@pytest.mark.slow
def test_the_audit_finds_tests_that_do_not_need_the_work(root):
    edit(root / PUBLIC, "    expect(student.forward(draw.normal(1), 2.0))\n", "")
    edit(root / PUBLIC, "work.Line(w).w", "bool(work.Line(w))")
    edit(root / PUBLIC, "baseline=3", "baseline=4")
    edit(root / PUBLIC, "steps == 3", "steps >= 0")
    assert main(["release"]) == 0
    problems = "\n".join(audit(load_course(root).assignment(NAME)).problems)
    assert "`scale`: always raising ValueError passes test_an_empty_input" in problems
    assert "`Line`: an empty `__init__` passes test_the_slope_is_kept" in problems
    assert "`settings`: the constant 0 passes test_one_step" in problems
