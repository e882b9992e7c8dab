"""Points follow course.toml: in the arithmetic, the notebook, and every report."""

import csv
import json
import os
import shutil
import sys
from dataclasses import replace

import pytest
from desk import COURSE, kernel_in, own_code, run
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, Notebook, labgrade

from labgrade.authoring.notebooks import with_answers
from labgrade.authoring.release import _manifest
from labgrade.authoring.source import Source
from labgrade.classroom.overrides import _score
from labgrade.cli import main
from labgrade.grading.grader import open_grader
from labgrade.judge.suite import load_suite
from labgrade.model.course import Assignment, load_course
from labgrade.model.errors import Refusal
from labgrade.model.manifest import load_manifest
from labgrade.model.notebook import cells_of
from labgrade.model.points import with_points
from labgrade.model.result import Case, total
from labgrade.platforms.gradescope.results import to_gradescope
from labgrade.submission.program import Program


def cases_of(**weights):
    """Each exercise has a public test, its twin, and a hidden test, with these weights."""
    return [
        case
        for name, (public, hidden) in weights.items()
        for case in (
            Case(name, name, "", public),
            Case(f"twin:{name}", name, "", public, hidden=True, twin_of=name),
            Case(f"hidden:{name}", name, "", hidden, hidden=True),
        )
    ]


def points_by(cases, **keys):
    """Return each exercise's public and hidden points under some settings."""
    priced = with_points(cases, Assignment(COURSE, "a1", "", **keys))
    return {
        name: tuple(
            total(case.points for case in priced if (case.exercise, case.hidden) == (name, hidden))
            for hidden in (False, True)
        )
        for name in dict.fromkeys(case.exercise for case in cases)
    }


EVEN = cases_of(a=(20, 10), b=(12, 6), c=(8, 4), extra=(0, 0))


@pytest.mark.parametrize(
    "keys, expected",
    [
        ({}, [(20, 30), (12, 18), (8, 12), (0, 0)]),
        ({"drop": ("a",)}, [(0, 0), (24, 36), (16, 24), (0, 0)]),
        ({"drop": ("extra",)}, [(20, 30), (12, 18), (8, 12), (0, 0)]),
        ({"total": 10}, [(2, 3), (1.2, 1.8), (0.8, 1.2), (0, 0)]),
        ({"public_percent": 10}, [(5, 45), (3, 27), (2, 18), (0, 0)]),
        ({"points": {"a": 75}}, [(30, 45), (6, 9), (4, 6), (0, 0)]),
        ({"points": {"extra": 50}}, [(10, 15), (6, 9), (4, 6), (20, 30)]),
        ({"bonus": {"extra": 5}}, [(20, 30), (12, 18), (8, 12), (2, 3)]),
        ({"bonus": {"a": 5}, "public_percent": 20}, [(1, 4), (12, 48), (8, 32), (0, 0)]),
    ],
    ids=str,
)
def test_points_worked_out_by_hand(keys, expected):
    assert list(points_by(EVEN, **keys).values()) == expected


def test_weights_that_add_up_are_kept_and_any_others_are_rescaled():
    thirds = cases_of(a=(100 / 9, 100 / 9), b=(200 / 9, 200 / 9))
    assert with_points(thirds, Assignment(COURSE, "a1", "")) == thirds
    assert points_by(cases_of(a=(1, 1), b=(1, 0))) == {"a": (20, 40), "b": (20, 20)}


def test_a_drop_keeps_the_public_share_though_the_exercises_differ_in_theirs():
    points = points_by(cases_of(a=(30, 0), b=(5, 15), c=(5, 5)), drop=("a",))
    assert [sum(pair) for pair in points.values()] == [0, 62.5, 37.5]
    assert total(public for public, _ in points.values()) == 40


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    weights=st.lists(st.tuples(st.integers(1, 9), st.integers(0, 9)), min_size=3, max_size=12),
    hundredths=st.integers(2000, 50_000),
    percent=st.integers(10, 90),
)
def test_points_add_up_exactly(weights, hundredths, percent):
    cases = cases_of(**{f"e{index}": pair for index, pair in enumerate(weights)})
    keys = {"total": hundredths / 100, "public_percent": percent}
    points = points_by(cases, drop=("e0",), points={"e1": 7.77}, **keys)
    assert all(round(part, 2) == part for pair in points.values() for part in pair)
    assert (total(points["e0"]), total(points["e1"])) == (0, 7.77)
    assert total(map(sum, points.values())) == hundredths / 100
    assert abs(sum(pair[0] for pair in points.values()) - hundredths * percent / 1e4) < 0.00501


@pytest.mark.parametrize(
    "cases, keys, said",
    [
        (EVEN, {"drop": ("d",)}, "drop names 'd', which is not an exercise. Choose from a, b"),
        (EVEN, {"drop": ("a",), "bonus": {"a": 1}}, "bonus names 'a', and so does `drop`"),
        (EVEN, {"drop": ("a", "b", "c")}, "total has no exercise to go to"),
        (EVEN, {"points": {"a": 100}}, "points adds up to 100, .* leaves none for b, c"),
        (EVEN, {"points": {"a": 1, "b": 1, "c": 1}}, "points adds up to 3, and `total` is 100"),
        (EVEN, {"bonus": {"a": 0.01}}, "bonus leaves too few points for the tests of `a`"),
        (EVEN[:-2], {"points": {"extra": 5}}, "points counts `extra`, whose public answers"),
        (EVEN[:4], {"public_percent": 10}, "public_percent cannot be met"),
    ],
)
def test_settings_that_cannot_be_met_are_refused_by_key(cases, keys, said):
    with pytest.raises(Refusal, match=f"course.toml: assignments.a1.{said}"):
        points_by(cases, **keys)


@pytest.mark.parametrize(
    "line, key",
    [
        ('drop = "a"', "drop"),
        ("total = 0", "total"),
        ("total = 33.333", "total"),
        ("total = true", "total"),
        ("public_percent = 0.4", "public_percent"),
        ("points = 50", "points"),
        ("points = { a = -1 }", "points.a"),
        ('bonus = ["a"]', "bonus"),
        ('bonus.a = "5"', "bonus.a"),
    ],
)
def test_a_value_of_the_wrong_kind_is_refused_by_key(tmp_path, line, key):
    (tmp_path / "course.toml").write_text(f"[assignments.a1]\n{line}\n")
    with pytest.raises(Refusal, match=f"assignments.a1.{key} must be"):
        load_course(tmp_path)


NAME = "a1_rows"
SOURCE = """
# %% [markdown]
# {{ graded|capitalize }} of them: {{ public }} + {{ hidden }} = {{ total }}, {{ points(1, 2) }}.
# $\\frac{{a}}{#b}{%c}$ Last{{ " (extra)" if extra(4) }}.

# %% tags=["setup"]
from labgrade import checker

check = checker("a1_rows")
"""
EXERCISE = """
# %%
def {name}(x):
    ### BEGIN SOLUTION
    return {answer}
    ### END SOLUTION


# %%
check("{name}")
"""
TEST = '''
@exercise("{name}", needs={needs})
@weight({weight})
def test_{name}(student, draw, expect):
    """It is right."""
    expect(student.{name}(draw.normal(3)))
'''
ANSWERS = {"double": "2 * x", "odd": "double(x) + 1", "square": "x * x", "cube": "x**3"}
SETTINGS = 'total = 50\npublic_percent = 20\ndrop = ["double"]\nbonus = { cube = 5 }\n'


def write_course(root, keys):
    (root / "course.toml").write_text(f"[assignments.{NAME}]\n{keys}")
    assignment = load_course(root).assignment(NAME)
    tests = "from labgrade.testing import exercise, weight\n"
    source = SOURCE.lstrip()
    for (name, answer), weight in zip(ANSWERS.items(), (1, 3, 2, 0), strict=True):
        source += EXERCISE.format(name=name, answer=answer)
        tests += TEST.format(name=name, weight=weight, needs=["double"] if name == "odd" else [])
    files = {assignment.source: source, assignment.public_tests: tests, assignment.hidden_tests: ""}
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return assignment


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """A released assignment, in which `odd` calls the dropped `double`, and `cube` is a bonus."""
    root = tmp_path_factory.mktemp("points")
    assignment = write_course(root, SETTINGS)
    said = labgrade("release", cwd=root).stdout
    assert "10 public points and 40 hidden.\n  A bonus of 5 comes on top." in said
    return assignment


def answered(assignment, *names):
    notebook = Notebook(load_manifest(assignment).notebook)
    for name in names:
        notebook = notebook.answer(name, f"def {name}(x):\n    return {ANSWERS[name]}")
    return notebook


def test_the_notebook_and_the_guide_state_the_points(rows):
    notebook = answered(rows)
    assert (
        notebook.cells[0]["source"] == "Two of them: 10 + 40 = 50, 30.\n$\\frac{{a}}{#b}{%c}$ Last."
    )
    above = {name: notebook.cells[notebook.index(name) - 1]["source"] for name in ANSWERS}
    assert "carries no points.** You need it to check these here: `odd`." in above["double"]
    assert above["cube"] == "**`cube` is optional, for 5 bonus points.**"
    checks = [notebook.cells[notebook.index(f"check-{name}")] for name in ANSWERS]
    assert [cell["metadata"]["nbgrader"]["points"] for cell in checks] == [0, 30, 20, 5]
    guide = (rows.course.root / "assignments/README.md").read_text()
    assert "has 50 autograded points" in guide and "give 10." in guide and "`bonus`" in guide


def test_gradescope_gives_full_marks_without_the_optional_and_more_with_a_bonus(rows, grade):
    skipped = to_gradescope(grade(rows, answered(rows, "odd", "square")))
    assert skipped["score"] == 50
    assert "Public tests: 4 of 10 points. Hidden tests decide the other 40" in skipped["output"]
    assert "Skipping what is optional (double) costs you nothing on odd" in skipped["output"]
    everything = to_gradescope(grade(rows, answered(rows, *ANSWERS)))
    assert everything["score"] == 55 and "cube can earn a bonus of 5" in everything["output"]
    for report in (skipped, everything):
        assert total(test["max_score"] for test in report["tests"]) == 50
        assert total(test["score"] for test in report["tests"]) == report["score"]


def test_skipping_a_dropped_exercise_does_not_excuse_a_wrong_answer(rows, grade):
    wrong = answered(rows, "square").answer("odd", "def odd(x):\n    return double(x) - 1")
    assert grade(rows, wrong).score == 20


def test_hard_coding_a_counted_extra_earns_only_its_public_share(rows, grade):
    (value,) = json.loads(rows.public_expected.read_bytes())["values"]["test_cube"]
    code = f"def cube(x):\n    import numpy\n    return numpy.array({value['flat']})"
    assert grade(rows, answered(rows).answer("cube", code)).score == 1


def test_a_void_test_is_worth_its_rescaled_points(rows, graders):
    grader = replace(graders(rows), assignment=replace(rows, void=("test_square", "test_double")))
    assert grader.grade(rows.notebook).score == 20


def test_submit_says_why_points_come_later_and_warns_of_nothing_optional(rows, tmp_path):
    root = shutil.copytree(rows.course.root, tmp_path / "course")
    load_course(root).assignment(NAME).notebook.write_bytes(bytes(answered(rows, "odd")))
    said = " ".join(labgrade("submit", "a1", cwd=root).stdout.split())
    assert "not started double extra failed odd 0/6 uses optional double" in said
    assert "not started cube 0/1 bonus" in said and "(double) costs you nothing on odd" in said
    assert "0 of 10 public points, and 0 of 1 as a bonus. Hidden tests" in said
    assert "the other 40." in said and "Next: write square." in said
    assert "Warning: not started: square." in said


def test_check_explains_a_dropped_exercise_and_honours_void(rows, tmp_path):
    root = shutil.copytree(rows.course.root, tmp_path / "course")
    with (root / "course.toml").open("a") as file:
        file.write('void = ["test_square"]\n')
    notebook = answered(rows, "odd", "cube")
    with kernel_in(root) as kernel:

        def shown(code):
            return " ".join(kernel.run(code).text.split())

        kernel.run(*map(notebook.source, ["setup", *ANSWERS]))
        assert "uses `double`, which is optional" in shown("check('odd')")
        assert "(1/1 bonus points)" in shown("check('cube')")
        assert "4 of 10 public points, and 1 of 1 as a bonus." in shown("check()")
        waiting = shown("check.ready('odd')")
    assert "once these pass: double, odd. Full marks do not need double" in waiting


def test_a_class_is_graded_out_of_the_total_and_an_override_may_include_the_bonus(rows, tmp_path):
    from nbgrader.api import Gradebook

    uploads, out = tmp_path / "class", tmp_path / "out"
    uploads.mkdir()
    (uploads / "all.ipynb").write_bytes(bytes(answered(rows, *ANSWERS)))
    (uploads / "skipper.ipynb").write_bytes(bytes(answered(rows, "odd", "square")))
    command = ["grade-class", "a1", uploads, "--out", out, "--jobs", "1"]
    labgrade(*command, "--gradebook", tmp_path / "book.db", cwd=rows.course.root)
    with (out / "grades.csv").open(encoding="utf-8-sig") as file:
        table = [[float(row[key]) for key in ("score", *ANSWERS)] for row in csv.DictReader(file)]
    assert table == [[55, 0, 30, 20, 5], [50, 0, 30, 20, 0]]
    assert "<b>2</b>with full marks" in (out / "report.html").read_text(encoding="utf-8")
    assert any("55 of 50" in page.read_text(encoding="utf-8") for page in out.rglob("*.html"))
    with Gradebook(f"sqlite:///{tmp_path / 'book.db'}") as book:
        scores = [(each.score, each.max_score) for each in book.assignment_submissions(NAME)]
    assert sorted(scores) == [(50, 50), (55, 50)]
    (out / "overrides.csv").write_text("student,score,reason\nskipper,55.5,generated\n")
    assert "from 0 to 55," in labgrade(*command, cwd=rows.course.root, check=False).stderr


def test_an_override_that_could_be_thousands_is_refused_where_scores_reach_them():
    assert (_score("1,000", 100, "here"), _score("1000", 1000, "here")) == (1, 1000)
    with pytest.raises(Refusal, match="thousands or a decimal"):
        _score("1,000", 1000, "here")


@pytest.mark.parametrize("command", ["handout", "gradescope", "grade a1 --hidden"])
def test_points_that_changed_since_the_release_are_refused(rows, tmp_path, command):
    root = shutil.copytree(rows.course.root, tmp_path / "course")
    (root / "course.toml").write_text(f"[assignments.{NAME}]\n{SETTINGS.replace('50', '60')}")
    assert (
        "Run `labgrade release a1_rows`" in labgrade(*command.split(), cwd=root, check=False).stderr
    )


@pytest.mark.parametrize(
    "keys, old, new, said",
    [
        ('drop = ["tripel"]', "", "", "assignments.a1_rows.drop names 'tripel'"),
        ("", "{{ total }}", "{{ totl }}", "a1_rows.py:2: this `{{ ... }}` cannot be filled in"),
        ("", "extra(4)", "extra(5)", "a1_rows.py:3: "),
    ],
)
def test_a_bad_setting_or_text_writes_nothing(
    rows, tmp_path, monkeypatch, capsys, keys, old, new, said
):
    root = shutil.copytree(rows.course.root, tmp_path / "course")
    source = write_course(root, keys).source
    source.write_text(source.read_text().replace(old, new))
    before = {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}
    monkeypatch.chdir(root)
    assert main(["release"]) == 1 and said in capsys.readouterr().err
    assert {path: path.read_bytes() for path in root.rglob("*") if path.is_file()} == before


@pytest.mark.slow
@pytest.mark.parametrize("assignment", COURSE.assignments, ids=lambda each: each.name)
def test_whichever_exercise_is_dropped_skipping_it_earns_full_marks(assignment):
    """A drop changes no test and no recorded value, so only the manifest is made again."""
    source, released = Source(assignment), load_manifest(assignment)
    with open_grader(assignment, hidden=True) as grader:
        for name in released.graded_names:
            dropped = replace(assignment, drop=(name,))
            suite = load_suite(dropped, hidden=True)
            assert list(suite.tests) == list(grader.suite().tests)
            manifest = _manifest(dropped, Source(dropped), list(suite.tests.values()))
            assert (manifest.public_points, manifest.hidden_points) == (40, 60)
            assert manifest.points[name] == 0
            stubs = {cell.id: cell.source for cell in manifest.cells}
            notebook = with_answers(source.solved(manifest.notebook), {name: stubs[name]})
            program = Program(cells_of(notebook), manifest)
            result = replace(grader, manifest=manifest).with_suite(suite).grade_program(program)
            assert result.score == 100, name


def released_with(tmp_path, assignment, line):
    """Release a copy of our course with one more line in an assignment's table."""
    ignored = shutil.ignore_patterns(".*", "build", "tests", "__pycache__")
    root = shutil.copytree(ROOT, tmp_path / "course", ignore=ignored)
    header, path = f"[assignments.{assignment.name}]\n", root / "course.toml"
    path.write_text(path.read_text().replace(header, f"{header}{line}\n"))
    copy = load_course(root).assignment(assignment.name)
    assert "40 public points and 60 hidden" in run_on(copy, "release")
    return copy


def run_on(assignment, command):
    """Run a command that must succeed, with the code in the assignment's own course folder."""
    root = assignment.course.root
    env = {**os.environ, "PYTHONPATH": own_code(root)}
    return run(sys.executable, "-m", "labgrade", command, assignment.name, cwd=root, env=env)


PREREQUISITES = ["attention", "margin_loss", "window_partition", "kl_divergence"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "assignment, name",
    [
        pytest.param(each, name, id=f"{each.name[:2]}-{name}")
        for each in COURSE.assignments
        for name in load_manifest(each).graded_names
        if name in PREREQUISITES or "torch" not in each.imports
    ],
)
def test_a_drop_is_one_line_that_passes_release_and_audit(tmp_path, assignment, name):
    dropped = released_with(tmp_path, assignment, f'drop = ["{name}"]')
    assert load_manifest(dropped).points[name] == 0
    assert dropped.hidden_expected.read_bytes() == assignment.hidden_expected.read_bytes()
    run_on(dropped, "audit")


@pytest.mark.slow
@pytest.mark.parametrize("assignment", COURSE.assignments, ids=lambda each: each.name)
def test_every_extra_can_be_made_to_count(tmp_path, assignment):
    points = ", ".join(f"{name} = 5" for name in load_manifest(assignment).optional_names)
    counted = released_with(tmp_path, assignment, f"points = {{ {points} }}")
    text = "\n".join(
        cell.source for cell in load_manifest(counted).cells if cell.kind == "markdown"
    )
    for words in ("(extra", "# Extra", "'s extra", "but no points", "lines, no points"):
        assert words not in text
    run_on(counted, "audit")
