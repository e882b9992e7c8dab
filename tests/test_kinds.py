"""Several definitions, values, exceptions, files, limits and partial credit, in each interface.

The course is tests/kinds_course. Its `settings` are worth 10 public and 10 hidden points, and one
step of size `best_lr` leaves an error of 3 |1 - 10 best_lr|, with credit from 3 down to 0.
"""

import csv
import json
import os
import shutil
from dataclasses import replace

import pytest
from desk import as_released, kernel_in
from support import ROOT, Gradescope, Notebook, Results, Toy, labgrade, told

from labgrade.authoring.audit import audit
from labgrade.authoring.handout import handout
from labgrade.classroom.encoding import decode, encode
from labgrade.cli.watch import Watched
from labgrade.grading.grader import open_grader
from labgrade.grading.runner import Run
from labgrade.judge.suite import Suite
from labgrade.model.course import load_course
from labgrade.model.manifest import load_manifest, parse_manifest
from labgrade.model.result import Case, Failure, Measurement, Outcome, Result
from labgrade.platforms.gradescope.results import to_gradescope
from labgrade.report.feedback import feedback_on
from labgrade.sandbox.host.sandbox import Sandbox
from labgrade.update.folder import install, update_folder
from labgrade.update.handout import split_handout

NAME = "k1_fit"
BACKWARD = "def backward(x, upstream):\n    return x @ upstream\n"
TOTAL = "    return n * (n - 1) // 2"
SLOW_TOTAL = f"def total(n):\n    __import__('time').sleep(0.8)\n{TOTAL}"


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    root = tmp_path_factory.mktemp("kinds") / "course"
    shutil.copytree(ROOT / "tests" / "kinds_course", root)
    (root / "autograder" / "hidden" / "seed.txt").write_text("seed of the course of kinds\n")
    for litter in (
        "solved.ipynb",
        "points.csv~",
        "key.csv",
        "pictures/.line.svg",
        "pictures/a.bak",
    ):
        (root / "assignments" / NAME / litter).write_text("litter")
    labgrade("release", cwd=root)
    return Toy(load_course(root).assignment(NAME))


@pytest.fixture
def graded(course, grade):
    """`graded(notebook, "name")` gives one exercise's result, with the hidden tests."""

    def exercise(notebook, name, files=None):
        (result,) = grade(course.assignment, notebook, files, only=[name]).exercises
        return result

    return exercise


def said(result):
    return told(Result(NAME, (result,)))


def with_settings(course, best_lr, steps=3):
    return course.solved.answer("settings", f"best_lr = {best_lr}\nsteps = {steps}")


def starting_with(notebook, name, line):
    """Return the notebook with more code at the start of a function that has one argument."""
    heading, rest = notebook.source(name).split("\n", 1)
    return notebook.answer(name, f"{heading}\n{line}\n{rest}")


def scores(result):
    return {exercise.name: exercise.score for exercise in result.exercises}


def test_blank_is_not_started_and_solved_is_full_marks(course, grade):
    blank = grade(course.assignment, course.blank)
    assert {exercise.status for exercise in blank.exercises} == {"not started"}
    assert grade(course.assignment, course.solved).score == 100
    assert course.blank.source("settings").endswith("best_lr: float = ...\nsteps = ...")
    assert "curvature" not in course.assignment.manifest_file.read_text()


def test_a_manifest_leaves_out_what_it_does_not_use_and_reads_back_whole(course):
    manifest = load_manifest(course.assignment)
    stored = json.loads(manifest.to_json())
    assert stored["exercises"][1].keys() == {"name", "test_needs", "bans", "hidden_points"}
    assert parse_manifest(manifest.to_json().encode()) == manifest
    assert manifest.exercises[0].answers == ("forward", "backward")


# Several definitions


def test_the_second_definition_alone_starts_the_exercise_and_earns_its_tests(course, graded):
    result = graded(course.blank.add(BACKWARD), "scale")
    assert (result.status, result.score) == ("failed", 10)
    assert "`forward` still raises NotImplementedError" in said(result)


@pytest.mark.parametrize(("version", "score"), [("blank", 0), ("solved", 25)])
def test_a_lost_second_definition_is_named(course, graded, version, score):
    notebook = getattr(course, version)
    renamed = notebook.answer("scale", notebook.source("scale").replace("backward", "back"))
    result = graded(renamed, "scale")
    assert result.score == score
    assert "does not define `backward`" in said(result)


def test_each_definition_survives_its_stub_and_a_scratch_line(course, graded):
    notebook = course.solved.add(
        course.blank.source("scale"), "backward = backward(POINTS, POINTS)"
    )
    assert graded(notebook, "scale").score == 35


def test_a_wrong_second_definition_is_a_prerequisite_and_is_paid_for_once(course, grade):
    notebook = course.solved.add("def backward(x, upstream):\n    return 0.0")
    result = grade(course.assignment, notebook)
    assert scores(result) == {"scale": 25, "Line": 10, "settings": 20, "fit": 20, "total": 15}
    assert result.exercises[3].fix_first == "scale"
    assert "`backward` is defined more than once" in told(result)


def test_a_module_with_only_its_init_written(course, graded):
    code = course.blank.source("Line").replace("raise NotImplementedError()", "self.w = w", 1)
    result = graded(course.solved.answer("Line", code), "Line")
    assert result.score == 4
    assert "`__call__` still raises NotImplementedError" in said(result)


# Values


@pytest.mark.parametrize(
    "cells",
    [
        ["best_lr = 0.1\nsteps = 3"],
        ["best_lr, steps = np.float32(0.1), 3"],
        ["best_lr = 0.1\nsteps = 3", "best_lr: float = ...\nsteps = ..."],
        ["best_lr = 0.1\nsteps = 3", "best_lr = ...  # try again"],
        ["best_lr = 5\nsteps = 3", "best_lr = 0.1"],
        ["best_lr = 0.1\nsteps = 3", "best_lr = 1 / 0"],
        [
            "grid = []",
            "for k in range(1, 9): grid += [1 / (2 + k)]",
            "best_lr, steps = min(grid), 3",
        ],
        ["def tune():\n    global best_lr, steps\n    best_lr, steps = 0.1, 3", "tune()"],
        ["globals().update({'best_' + 'lr': 0.1, 'steps': 3})"],
    ],
)
def test_a_right_value_however_it_is_set(course, graded, cells):
    result = graded(course.blank.add(*cells), "settings")
    assert result.score == 20, said(result)


@pytest.mark.parametrize(
    ("code", "status", "message"),
    [
        ("best_lr = ...\nsteps = ...\nprint(best_lr)", "not started", "Not started"),
        ("best_lr = ...\nsteps = 3", "failed", "`best_lr` has no value yet"),
        ("lr = 0.1\nsteps = 3", "failed", "does not define `best_lr`"),
        ("best_lr = 0.1 +\nsteps = 3", "failed", "SyntaxError"),
        ("best_lr = ...\nsteps = 3\nbest_lr = 1 / 0", "failed", "ZeroDivisionError"),
        ("best_lr = __import__('time').sleep(9)\nsteps = 3", "failed", "time limit of 1 s"),
        ("best_lr = None\nsteps = 3", "failed", "not of the form"),
    ],
)
def test_a_missing_value_says_why(course, graded, code, status, message):
    result = graded(course.blank.answer("settings", code), "settings")
    assert (result.status, result.score) == (status, 0)
    assert message in said(result)


def test_a_blank_value_costs_nothing_in_the_exercise_that_reads_it(course, grade):
    notebook = course.solved.answer("settings", course.blank.source("settings"))
    result = grade(course.assignment, notebook)
    assert (result.score, result.exercises[3].fix_first) == (80, "settings")


def test_a_notebook_of_values_alone_is_recognised(course, graded):
    assert (
        graded(course.blank.with_cells([]).add("best_lr = 0.1\nsteps = 3"), "settings").score == 20
    )


# Expected exceptions


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("raise ValueError", ""),
        ("raise UnicodeError('a subclass')", ""),
        ("x.max()", ""),
        ("pass", "Expected ValueError, and nothing was raised"),
        ("return", "Expected ValueError, and nothing was raised"),
        ("raise KeyError('x')", "Expected ValueError, and got KeyError"),
        ("raise NotImplementedError()", "still raises NotImplementedError"),
        ("raise type('Both', (ValueError, NotImplementedError), {})", "Both"),
        ("__import__('os')._exit(1)", "ended or crashed"),
        ("__import__('time').sleep(9)", "ran past the time limit"),
    ],
)
def test_only_the_expected_exception_counts(course, graders, line, message):
    forward = f"def forward(x, w):\n    if not len(x):\n        {line}\n    return w * x\n"
    grader = replace(graders(course.assignment), reference=None)
    path = course.root.parent / "raising.ipynb"
    path.write_bytes(bytes(course.blank.answer("scale", forward + BACKWARD)))
    result = grader.grade(path, only=["scale"])
    assert result.score == (10 if message else 15)
    assert message in told(result)


def test_the_same_exception_while_defining_does_not_count(course, graded):
    code = "def forward(x, w=int('a')):\n    return w * x\n" + BACKWARD
    result = graded(course.blank.answer("scale", code), "scale")
    assert result.outcomes[2].failure.summary.startswith("ValueError: invalid literal")


# Files


def test_the_grader_reads_the_staffs_copy_and_not_the_one_handed_in(course, graded):
    assert graded(course.solved, "settings", {"points.csv": "x,y\n1,1\n2,2\n"}).score == 20


def test_an_answer_that_overwrites_a_file_harms_no_other(course, grade):
    notebook = starting_with(course.solved, "fit", "    open('points.csv', 'w').close()")
    assert grade(course.assignment, notebook).score == 100


def test_only_the_listed_files_ship(course):
    names = {name for name in handout(course.assignment.course) if NAME in name}
    folder, public = f"assignments/{NAME}/", f"autograder/public/{NAME}/"
    beside = ["points.csv", "pictures/line.svg"]
    assert names == {
        *(folder + name for name in [*beside, f"{NAME}.ipynb", f"test_{NAME}.py"]),
        *(f"{public}files/{name}" for name in beside),
        *(public + name for name in ["manifest.json", "expected.json"]),
    }


# Limits


def test_a_raised_time_limit_holds_for_that_exercise_alone(course, graders):
    grader, path = (
        replace(graders(course.assignment), reference=None),
        course.root.parent / "a.ipynb",
    )
    path.write_bytes(
        bytes(starting_with(course.solved, "fit", "    __import__('time').sleep(1.3)"))
    )
    assert grader.grade(path, only=["fit"]).score == 10


def test_a_lowered_time_limit(course, graded):
    result = graded(course.solved.answer("total", SLOW_TOTAL), "total")
    assert result.score == 0 and "time limit of 0.2 s" in said(result)


def test_a_lowered_time_limit_is_not_for_what_the_answer_needs(course, graded):
    code = f"import time\nTWO = time.sleep(0.4) or 2\ndef total(n):\n{TOTAL.replace('2', 'TWO')}"
    assert graded(course.solved.answer("total", code), "total").score == 15


def test_each_exercise_has_its_own_memory_limit(course, grade):
    def taking(megabytes):
        return f"    np.empty({megabytes} * 10**6, np.uint8)"

    notebook = starting_with(course.solved, "fit", taking(300))
    notebook = starting_with(notebook, "total", taking(100))
    notebook = notebook.add(BACKWARD.replace("\n", f"\n{taking(100)}\n", 1))
    result = grade(course.assignment, notebook)
    assert scores(result) == {"scale": 35, "Line": 10, "settings": 20, "fit": 20, "total": 0}
    assert "more memory than the grader allows" in told(result)
    notebook = course.solved.add(BACKWARD.replace("\n", f"\n{taking(300)}\n", 1))
    assert scores(grade(course.assignment, notebook))["scale"] == 25


def test_an_exercise_with_its_own_time_limit_waits_for_the_others(course, grade, monkeypatch):
    """Were it to hang until the deadline, even their hidden tests would have been run."""
    order, run = [], Suite.run

    def noting(suite, case, exercise, session, program):
        order.append((case.exercise, case.hidden, session.is_fresh))
        return run(suite, case, exercise, session, program)

    monkeypatch.setattr(Suite, "run", noting)
    assert grade(course.assignment, course.solved).score == 100
    assert {name for name, _, _ in order[:-5]} == {"scale", "Line", "settings"}
    assert order[-5:-3] == [("total", False, True), ("fit", False, True)]


# Partial credit


@pytest.mark.parametrize(
    ("best_lr", "score"),
    [
        *[(0, 0), (0.025, 2.5), (0.05, 5), (0.1, 10), (0.12, 8), (0.2, 0), (7, 0)],
        *[("float('nan')", 0), ("float('inf')", 0), ("'0.1'", 0), ("np.full(2, 0.1)", 0)],
        ("type('Sly', (), {'__mul__': lambda *a: 3.0, '__float__': lambda a: 0.1})()", 0),
    ],
)
def test_credit_where_lower_is_better(course, graded, best_lr, score):
    assert graded(with_settings(course, best_lr), "settings").public[0].score == pytest.approx(
        score
    )


def test_credit_needs_the_rest_of_the_test_to_hold(course, graded):
    result = graded(with_settings(course, 0.05, steps=2), "settings")
    assert result.score == 0 and "Take 3 steps" in said(result)


@pytest.mark.parametrize(("share", "score"), [(0.4, 0), (0.7, 10), (0.97, 19), (1, 20)])
def test_credit_where_higher_is_better_and_on_the_twin(course, graded, share, score):
    result = graded(course.solved.answer("fit", f"def fit(y):\n    return {share} * y[3]"), "fit")
    assert result.score == score
    assert not result.suspect


def test_a_second_chance_makes_up_only_the_difference(course, grade):
    notebook = with_settings(course, 0.05)  # three such steps get 7/8 of the way
    notebook = notebook.answer("fit", notebook.source("fit").replace("return w", "return 0.8 * w"))
    result = grade(course.assignment, notebook)
    fit = result.exercises[3]
    assert [outcome.credit for outcome in fit.outcomes] == [0.5, 0.5]
    assert (fit.score, fit.fix_first) == (13.334, "")
    report = Results(to_gradescope(result))
    assert report.score == sum(test["score"] for test in report.report["tests"]) == 78.334
    assert "The error is 1.5, which earns 50% of this test's points" in report.visible
    assert "The closeness is 0.7," in report.visible and "0.8," not in report.everything
    assert "Public tests: 35 of 45" in report.visible
    assert decode(encode(result), Result) == result


def test_a_void_test_gives_all_of_its_points(course, graders):
    voided = replace(course.assignment, void=("test_one_step",))
    path = course.root.parent / "void.ipynb"
    path.write_bytes(bytes(with_settings(course, 0.05)))
    result = replace(graders(course.assignment), assignment=voided).grade(path, only=["settings"])
    assert result.score == 10 and "earns" not in json.dumps(to_gradescope(result))


def test_the_run_with_more_credit_is_the_better():
    def run(value):
        measurement = Measurement("it", value, 0, 1)
        return Run((Outcome(Case("a", "a", "", 5), Failure("Short."), measurement=measurement),))

    assert run(0.6).merit > run(0.5).merit


def test_the_next_step_puts_a_shortfall_last(course, grade):
    notebook = course.solved.answer("fit", "def fit(y):\n    return 0.9 * y[3]")
    assert feedback_on(grade(course.assignment, notebook)).next_step == "Next: improve fit."
    notebook = notebook.answer("total", course.blank.source("total"))
    assert feedback_on(grade(course.assignment, notebook)).next_step == "Next: write total."


@pytest.mark.parametrize(
    ("name", "voided"),
    [
        ("test_forward", {"test_forward", "twin:test_forward"}),
        ("hidden:test_forward", {"hidden:test_forward[-1.5]", "hidden:test_forward[0.25]"}),
        ("hidden:test_forward[0.25]", {"hidden:test_forward[0.25]"}),
        ("test_a_short_range", {"hidden:test_a_short_range"}),
    ],
)
def test_void_tells_a_public_test_from_a_hidden_one_of_its_name(course, graders, name, voided):
    grader = replace(
        graders(course.assignment), assignment=replace(course.assignment, void=(name,))
    )
    result = grader.grade(course.assignment.notebook, alone=True)
    assert {outcome.case.id for outcome in result.outcomes if outcome.void} == voided


# The other interfaces


@pytest.fixture
def desk(course, tmp_path):
    """A student's copy of the assignment."""
    install(split_handout(handout(course.assignment.course), "The handout"), tmp_path / "desk")
    return load_course(tmp_path / "desk").assignment(NAME)


def test_check_in_a_kernel_that_starts_without_the_files(course, desk):
    (desk.folder / "points.csv").unlink()  # as on Colab
    notebook = with_settings(course, 0.05)
    desk.notebook.write_bytes(bytes(notebook))
    code = [cell["source"] for cell in course.blank.cells if cell["cell_type"] == "code"]
    with kernel_in(desk.folder) as kernel:
        for cell in code:
            assert not kernel.run(cell).error
        assert kernel.run("check()").text.count("not started") == 5
        assert "`forward` still raises" in kernel.run(BACKWARD, "check(backward)").text
        assert "`best_lr` has no value yet" in kernel.run("steps = 3", 'check("settings")').text

        kernel.run(
            *(notebook.source(name) for name in ("scale", "Line", "settings", "fit", "total"))
        )
        shown = kernel.run('check("settings")').text
        assert shown.startswith("settings: partial.") and "(5/10 points)" in shown
        assert "The error is 1.5, which earns 50%" in shown
        assert kernel.run('check.ready("settings")').text == "True"
        assert "type in the result" not in shown
        assert "type in the result" in kernel.run("best_lr = min(1, 0.1)", 'check("settings")').text
        assert "its stub has replaced `best_lr`" in kernel.run("best_lr = ...", "check()").text

        reading = starting_with(course.solved, "fit", "    open('points.csv').close()")
        desk.notebook.write_bytes(bytes(reading))
        shown = kernel.run(reading.source("settings"), reading.source("fit"), 'check("fit")').text
        assert shown.startswith("fit: passed.") and "points.csv" not in shown
        assert "The closeness is 1, which earns 100%" in shown
        (desk.folder / "points.csv").write_text("x,y\n")
        assert "not the staff's copy" in kernel.run('check("fit")').text

        assert "time limit of 0.2 s" in kernel.run(SLOW_TOTAL, 'check("total")').text
        large = f"def total(n):\n    ones = np.ones(n)\n    time.sleep(0.02)\n{TOTAL}"
        assert "limit of 30 MB" in kernel.run("import time", large, 'check("total")').text


def test_watching_follows_a_value_and_ignores_the_students_copy_of_a_file(course, desk):
    (desk.folder / "points.csv").write_text("x,y\n")
    with Sandbox(desk.course, desk.imports, "never") as sandbox:
        watched = Watched(desk, desk.folder, sandbox)
        for best_lr, score in ((0.02, 2), (0.1, 10), ("...", 0)):
            desk.notebook.write_bytes(bytes(with_settings(course, best_lr)))
            assert watched.grade(["settings"]).score == score


def test_an_update_keeps_a_value_and_brings_a_new_file(course, desk):
    desk.notebook.write_bytes(bytes(course.blank.answer("settings", "best_lr = 0.1\nsteps = 3")))
    files = handout(course.assignment.course)
    edited = course.blank.source("settings") + "\nprint('Now run the check.')"
    newer = as_released(course.blank.answer("settings", edited))
    files[f"assignments/{NAME}/{NAME}.ipynb"] = bytes(newer)
    for folder in (f"assignments/{NAME}", f"autograder/public/{NAME}/files"):
        files[f"{folder}/points.csv"] += b"0,0\n"
    update_folder(desk.course, split_handout(files, "The handout"))
    merged = Notebook(json.loads(desk.notebook.read_bytes()))
    assert merged.source("settings") == "best_lr = 0.1\nsteps = 3\nprint('Now run the check.')"
    assert len(merged.cells) == len(newer.cells)
    for folder in (desk.folder, desk.files_folder):
        assert (folder / "points.csv").read_text().endswith("2,6\n0,0\n")


@pytest.mark.slow
def test_spawned_workers_have_the_files_and_the_limits(course, desk, monkeypatch):
    monkeypatch.setitem(os.environ, "LABGRADE_WORKERS", "spawn")
    line = "    ones = np.ones(n); __import__('time').sleep(0.1)"
    desk.notebook.write_bytes(bytes(starting_with(course.solved, "total", line)))
    with open_grader(desk, confined="never") as grader:
        result = grader.grade(desk.folder)
    assert result.score == 40 and "limit of 30 MB" in told(result)


@pytest.mark.slow
def test_the_bundle_and_a_class_agree(course, tmp_path):
    notebook = with_settings(course, 0.05)
    labgrade("gradescope", NAME, cwd=course.root)
    with Gradescope(course.bundle) as machine:
        assert machine.grade({"k1_fit.ipynb": notebook}).score == 85
        assert machine.grade({"k1_fit.ipynb": course.solved}).score == 100
    (tmp_path / "class").mkdir()
    (tmp_path / "class" / "generated.ipynb").write_bytes(bytes(notebook))
    for _ in range(2):  # the second run reads the stored result
        labgrade(
            "grade-class", NAME, tmp_path / "class", "--out", tmp_path / "out", cwd=course.root
        )
        with (tmp_path / "out" / "grades.csv").open(encoding="utf-8-sig") as table:
            (row,) = csv.DictReader(table)
        assert (float(row["score"]), float(row["settings"]), float(row["fit"])) == (85, 5, 20)
        (page,) = (tmp_path / "out" / "feedback").iterdir()
        assert "The error is 1.5, which earns 50%" in page.read_text()


@pytest.mark.slow
def test_the_audit_proves_every_kind(course):
    findings = audit(course.assignment)
    assert findings.problems == []
    assert (findings.figures["caught"], findings.figures["alternatives"]) == ("10", "10/10")
    assert findings.figures["shortcuts"] == "35/35"
    assert audit(course.assignment, mutate=True).problems == ["Survives: 'fit: w = 1.0'"]
