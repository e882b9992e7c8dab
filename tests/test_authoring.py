"""`labgrade new` gives an assignment that works, and a slip in one is refused by file and line."""

import json
import shutil

import pytest
from support import Gradescope, labgrade

from labgrade.cli import main
from labgrade.model.course import load_course
from labgrade.model.manifest import load_manifest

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
    "a marker after code": (
        SOURCE, "    ### BEGIN", "    y = 0  ### BEGIN", SOURCE, "y = 0", "a line of its own",
    ),
    "a magic in an exercise": (
        SOURCE, "def centre", "# %time x = 1\ndef centre", SOURCE, "%time", "plain Python",
    ),
    "markers in a model answer": (
        SOURCE, "# The column means.", "# BEGIN SOLUTION\n# END SOLUTION\n#", SOURCE,
        "\n# BEGIN SOLUTION", "no markers",
    ),
    "tags that are no list": (SOURCE, '["answer"]', '"answer"', SOURCE, 'tags="', "be read"),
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
    "a negative weight": (HIDDEN, "weight(10)", "weight(-10)", HIDDEN, '("centre")', "0 or more"),
    "a weight of None": (PUBLIC, "weight(20)", "weight(None)", PUBLIC, "None", "a number"),
    "a weight in quotes": (PUBLIC, "weight(20)", 'weight("20")', PUBLIC, '"20"', "a number"),
    "an exercise with no test": (
        PUBLIC, '("covariance"', '("centre"', SOURCE, "def covariance", "no public test",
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


def edit(path, old, new, count=1):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, count))


def append(path, text):
    path.write_text(f"{path.read_text()}\n\n{text}\n")


def assert_refused(course, capsys, blamed, landmark, message):
    """`release` writes nothing, and blames the first line of the file that holds `landmark`."""
    text = (course / blamed).read_text()
    line = text.count("\n", 0, text.index(landmark) + 1) + 1
    assert main(["release", "a6"]) == 1
    said = capsys.readouterr().err
    assert said.startswith(f"{course / blamed}:{line}: ")
    assert message in said
    assert not [*course.rglob("*.json"), *course.rglob("*.ipynb")]


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_is_refused_with_its_file_and_line(course, capsys, slip):
    edited, old, new, blamed, landmark, message = SLIPS[slip]
    edit(course / edited, old, new)
    assert_refused(course, capsys, blamed, landmark, message)


LEAK = "students would see"
LINE_MARKERS = [
    # nbgrader
    "### BEGIN HIDDEN TESTS",
    "### END HIDDEN TESTS",
    "# begin hidden tests",
    "# === BEGIN MARK SCHEME ===",
    "### AUTOTEST secret",
    "### HASHED AUTOTEST secret",
    # Otter
    "secret = 42 # SOLUTION",
    "secret = 42 #SOLUTION",
    "secret = 42 # SOLUTION NO PROMPT",
    "'' # BEGIN PROMPT",
    "seed = 42 # SEED",
    "## Seed ##",
    "secret = 42 # IGNORE",
    "# BEGIN IGNORE",
    "## Ignore ##",
    "# HIDDEN",
    "# HIDDEN TEST",
    "## Hidden Test ##",
    "## Test ##",
    "'' # BEGIN TEST CONFIG",
    "# BEGIN TESTS",
    "# BEGIN QUESTION",
    "# BEGIN PLUGIN",
    "# ASSIGNMENT CONFIG",
]
TEXT_MARKERS = [
    "=== BEGIN MARK SCHEME ===",
    "BEGIN QUESTION",
    "BEGIN ASSIGNMENT",
    "**SOLUTION:** 42",
    "**Solution**: 42",
    "<strong>solution</strong>",
    "<!-- begin solution -->",
    "```otter",
]


@pytest.mark.parametrize("marker", [*LINE_MARKERS, "secret = 42  # solution"])
@pytest.mark.parametrize("place", ["a code cell", "a stub", "the public tests"])
def test_another_tools_marker_in_code_is_refused(course, capsys, marker, place):
    blamed = SOURCE
    if place == "a code cell":
        append(course / SOURCE, f"# %%\nimport numpy as np\n{marker}")
    elif place == "a stub":
        edit(course / SOURCE, "    ### END SOLUTION\n", f"    ### END SOLUTION\n    {marker}\n")
    else:
        blamed = PUBLIC
        append(course / PUBLIC, marker)
    assert_refused(course, capsys, blamed, marker, LEAK)


@pytest.mark.parametrize("marker", [*LINE_MARKERS, *TEXT_MARKERS])
@pytest.mark.parametrize("kind", ["markdown", "raw"])
def test_another_tools_marker_in_text_is_refused(course, capsys, marker, kind):
    append(course / SOURCE, f"# %% [{kind}]\n# Some text.\n#\n# {marker}")
    assert_refused(course, capsys, SOURCE, f"# {marker}", LEAK)


@pytest.mark.parametrize(
    "cell, landmark, message",
    [
        ('# %% nbgrader={"solution": true, "grade_id": "q"}\nsecret = 42', "# %% nb", LEAK),
        ('# %% [markdown] nbgrader={"solution": true}\n# 42', "# %% [markdown] nb", LEAK),
        ('# %% [raw] {"nbgrader": {"solution": true}}\n# 42', "# %% [raw]", LEAK),
        ('# %% nbgrader={"solution": true\nsecret = 42', "# %% nb", "cannot be read"),
        ("# %% solution=true\nimport numpy as np", "# %% sol", LEAK),
        ('# %% tags=["solution"]\nsecret = 42', '# %% tags=["sol', LEAK),
        ('# %% tags=["remove-cell"]\nsecret = 42', '# %% tags=["rem', LEAK),
        ("# %%\n# ignore\nsecret = 42", "# ignore", LEAK),
        ("# %%\n# hidden\nassert secret == 42", "# hidden", LEAK),
        ("# %% [raw]\n# # BEGIN SOLUTION\n\n# %%\nsecret = 42", "# # BEGIN", "never closed"),
    ],
)
def test_a_cell_that_another_tool_would_strip_is_refused(course, capsys, cell, landmark, message):
    append(course / SOURCE, cell)
    assert_refused(course, capsys, SOURCE, landmark, message)


def test_solution_markers_in_the_public_tests_are_refused(course, capsys):
    append(course / PUBLIC, "### BEGIN SOLUTION\nsecret = 42\n### END SOLUTION")
    assert_refused(course, capsys, PUBLIC, "### BEGIN", "students get this file whole")


def test_what_is_stripped_may_hold_any_marker_and_ordinary_words_are_no_markers(course):
    source = course / SOURCE
    edit(source, "x.mean(axis=0)", "x.mean(axis=0)  # secret # SOLUTION")
    edit(source, "# %%\ndef centre", '# %% nbgrader={"solution": true}\ndef centre')
    append(source, "# === BEGIN MARK SCHEME ===\n# secret\n# === END MARK SCHEME ===")
    append(
        source, "# %% [markdown]\n# ## Solution\n# We end tests early, and begin questions late."
    )
    append(source, '# %% tags=["slow"]\nh = 3  # hidden\n# seed\n# test it\ny = h  # type: ignore')
    append(course / HIDDEN, "### BEGIN HIDDEN TESTS")
    assert main(["release", "a6"]) == 0
    assignment = load_course(course).assignment("a6")
    for path in (assignment.notebook, assignment.manifest_file):
        assert "secret" not in path.read_text() and "begin questions late" in path.read_text()


def a_test(name="test_more", *decorators, arguments="student", indent=""):
    """Return the source of a test that is right in itself, and worth no points."""
    lines = [*decorators, '@exercise("centre")', "@weight(0)", f"def {name}({arguments}):"]
    lines += ['    """A claim."""', "    student.centre(__import__('numpy').eye(2))"]
    return "".join(f"{indent}{line}\n" for line in lines)


def a_class(header, *decorators):
    method = a_test("test_more", *decorators, arguments="self, student", indent="    ")
    return f"class {header}:\n{method}"


UTILS = "gradescope_utils.autograder_utils.decorators"
DECORATORS = {
    "@partial_credit(0)": (f"from {UTILS} import partial_credit", "@partial_credit"),
    "@credit(0)": (f"from {UTILS} import partial_credit as credit", "@partial_credit"),
    '@visibility("hidden")': (f"from {UTILS} import *", "@visibility"),
    '@utils.number("1.1")': (f"import {UTILS} as utils", "@number"),
    "@easy": (f"from {UTILS} import tags\neasy = tags('easy')", "@tags"),
    "@hide_errors()": (f"from {UTILS} import hide_errors", "@hide_errors"),
    '@leaderboard("speed")': (f"from {UTILS} import leaderboard", "@leaderboard"),
    "@pytest.mark.skip": ("import pytest", "pytest.mark.skip"),
    '@mark.skipif(False, reason="")': ("from pytest import mark", "pytest.mark.skipif"),
    "@pytest.mark.xfail": ("import pytest", "pytest.mark.xfail"),
    "@pytest.mark.timeout(1)": ("import pytest", "pytest.mark.timeout"),
    '@unittest.skip("")': ("import unittest", "@unittest.skip"),
    "@unittest.expectedFailure": ("import unittest", "@unittest.expectedFailure"),
}


@pytest.mark.filterwarnings("ignore::pytest.PytestUnknownMarkWarning")
@pytest.mark.parametrize("decorator", DECORATORS)
def test_a_decorator_that_is_not_honoured_is_refused(course, capsys, decorator):
    imports, name = DECORATORS[decorator]
    append(course / HIDDEN, f"{imports}\n{a_test('test_more', decorator)}")
    assert_refused(course, capsys, HIDDEN, decorator, f"{name} is not supported")


def with_parameters(arguments):
    decorator = f'@pytest.mark.parametrize("n", {arguments})'
    return a_test("test_more", decorator, arguments="student, n")


MARKED = "@(lambda test: test)"  # changes nothing, and gives a test's first line a name
# What is added to the public tests, text on the line that is blamed, the message.
LOST_TESTS = {
    "two classes with one method name": (
        a_class("TestOne") + a_class("TestTwo", MARKED), MARKED, "`test_more` is taken",
    ),
    "a function and a method with one name": (
        a_test() + a_class("TestTwo", MARKED), MARKED, "`test_more` is taken",
    ),
    "a class that hides another": (
        a_class("TestOne") + a_class("TestOne()"), "class TestOne()", "hides an earlier",
    ),
    "a test hidden from inside an if": (
        a_test("test_more", MARKED) + "if True:\n" + a_test(indent="    "), MARKED, "never run",
    ),
    "a misspelt name": (a_test("tset_more", MARKED), MARKED, "`tset_more` would never run"),
    "a misspelt class": (a_class("Checks", MARKED), MARKED, "never run"),
    "a unittest class": (
        "import unittest\n" + a_class("TestOld(unittest.TestCase)", MARKED), MARKED, "never run",
    ),
    "a test inside a test": (
        a_test() + a_test("test_inner", MARKED, indent="    "), MARKED, "never run",
    ),
    "an async test": (a_test().replace("def ", "async def "), "async def", "plain function"),
    "a generator": (a_test() + "    yield", "def test_more", "plain function"),
    "an imported test": ("from os import getcwd as test_cwd", "test_cwd", "imported test"),
    "two weights": (a_test("test_more", "@weight(3)"), "@weight(3)", "only one @weight"),
    "two weights, one under an alias": (
        "from labgrade.testing import weight as w\n" + a_test("test_more", "@w(3)"), "@w(3)",
        "only one @weight",
    ),
    "a weight on a class": (f"@weight(3)\n{a_class('TestOne', MARKED)}", MARKED, "on each test"),
    "a skipped file": (
        "pytestmark = pytest.mark.skip", '@exercise("centre")', "pytest.mark.skip is not",
    ),
    "a skipped parameter": (
        with_parameters("[1, pytest.param(2, marks=pytest.mark.skip)]"), "@pytest", "mark.skip",
    ),
    "no parameters": (with_parameters("[]"), "@pytest", "empty"),
    "one id twice": (with_parameters('[1, 2], ids=["a", "a"]'), "@pytest", "have the id `a`"),
    "one id twice, by param": (
        with_parameters('[pytest.param(1, id="a"), pytest.param(2, id="a")]'), "@pytest", "id `a`",
    ),
    "a test that skips itself": (a_test() + "    pytest.skip()", "pytest.skip", "pytest.skip is"),
    "a file that skips itself": (
        "from pytest import importorskip as need\nneed('absent')", "need('", "importorskip is",
    ),
}  # fmt: skip


@pytest.mark.filterwarnings("ignore::pytest.PytestWarning")
@pytest.mark.parametrize("case", LOST_TESTS)
def test_a_test_that_would_not_run_as_written_is_refused(course, capsys, case):
    added, landmark, message = LOST_TESTS[case]
    append(course / PUBLIC, f"import pytest\n{added}")
    assert_refused(course, capsys, PUBLIC, landmark, message)


@pytest.mark.parametrize("name", ["test_more.py", "conftest.py"])
def test_a_test_file_that_is_never_read_is_refused(course, capsys, name):
    stray = (course / HIDDEN).with_name(name)
    stray.write_text(a_test())
    assert_refused(course, capsys, stray, "@exercise", "never read")


def test_classes_parameters_and_fixtures_are_released(course):
    fixture = "@pytest.fixture\ndef test_data(student):\n    yield 1\n"
    method = a_class("TestOne", '@pytest.mark.usefixtures("test_data")')
    parameters = with_parameters('[1, 2], ids=["a", "b"]').replace("test_more", "test_each")
    append(course / PUBLIC, f"import pytest\n{fixture}{method}{parameters}")
    assert main(["release", "a6"]) == 0
    cases = load_manifest(load_course(course).assignment("a6")).cases
    assert [case.id for case in cases[2:]] == ["test_more", "test_each[a]", "test_each[b]"]


def test_the_split_follows_from_the_weights(course):
    edit(course / PUBLIC, "weight(20)", "weight(5)", count=2)
    edit(course / HIDDEN, "weight(10)", "weight(40)", count=2)
    assert "10 public points and 90 hidden" in labgrade("release", "a6", cwd=course).stdout
    labgrade("audit", "a6", cwd=course)
    solved = load_course(course).assignment("a6").solved_notebook
    report = json.loads(labgrade("grade", solved, "--json", cwd=course).stdout)
    assert report["score"] == 10


def test_an_exercise_with_only_public_points_is_audited(course):
    edit(course / PUBLIC, "student, draw, expect", "student, expect")
    edit(course / PUBLIC, "draw.normal(5, 3)", "__import__('numpy').ones((5, 3))")
    edit(course / HIDDEN, '("centre")\n@weight(10)', '("centre")\n@weight(0)')
    edit(course / HIDDEN, "weight(10)", "weight(40)")
    labgrade("release", "a6", cwd=course)
    audit = labgrade("audit", "a6", cwd=course, check=False)
    assert "`centre`: zeros of the right shape passes test_each_column" in audit.stdout
