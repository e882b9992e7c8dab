"""What a student is told, in the terminal and on Gradescope."""

import json
import subprocess
import sys

import pytest
from support import NAME, labgrade

MEAN = "def hinge(x, m):\n    return sum(max(m - v, 0 * v) for v in x.flatten()) / x.numel()"
COLUMNS = "def centre(x):\n    return x - x.sum(0) / len(x)"


@pytest.fixture
def grade(toy, tmp_path):
    def run(notebook, *options):
        (tmp_path / NAME).write_bytes(bytes(notebook))
        return " ".join(labgrade("grade", tmp_path / NAME, *options, cwd=toy.root).stdout.split())

    return run


def test_a_blank_notebook_is_not_started_and_imports_nothing_heavy(toy):
    code = "from labgrade.cli import main; import sys; main(['grade', 't1']); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=toy.root, capture_output=True, text=True
    )
    assert done.stdout.count("not started") == 3
    assert (
        "last saved" in done.stdout
        and "Hidden tests on Gradescope decide the other 60" in done.stdout
    )
    assert not {"torch", "numpy", "pytest"} & set(done.stdout.split())


def test_a_failure_gives_the_claim_the_input_both_values_and_the_mistake(toy, grade):
    shown = grade(toy.solved.answer("hinge", MEAN))
    for phrase in (
        "failed hinge 0/20",
        "This is the mean, not the sum.",  # though it is spelt unlike the catalogue's entry
        "Failed: Shortfalls from the margin add up.",
        "Called hinge with x = [",
        "margin = 0.5 expected ",
        " got ",
        "20 of 40 public points",
        "Next: fix hinge.",
    ):
        assert phrase in shown


@pytest.mark.parametrize(
    ("body", "phrase"),
    [
        ("(margin - x).relu().sum()", "returned None"),
        ("return -(margin - x).relu().sum()", "sign is the wrong way round"),
        ("return (margin - x).relu().sum().detach()", "gradient is cut"),
        (
            "return (gap - x).relu().sum()",
            "reads the notebook variable `gap` and never uses its argument `margin`",
        ),
    ],
)
def test_a_slip_in_no_catalogue_is_recognised_and_not_misnamed(toy, grade, body, phrase):
    shown = grade(toy.solved.answer("hinge", f"def hinge(x, margin):\n    {body}").add("gap = 2"))
    assert phrase in shown
    assert "the mean, not the sum" not in shown


def test_an_argument_changed_in_place_is_named(toy, grade):
    in_place = "def centre(x):\n    x -= x.mean(1, True)\n    return x"
    assert "The argument `x` was changed in place." in grade(toy.solved.answer("centre", in_place))


def test_a_banned_call_is_named_and_earns_nothing(toy, results_of):
    ready_made = "def whiten(x):\n    return F.layer_norm(x, x.shape[1:])"
    results = results_of(toy.solved.answer("whiten", ready_made).answer("centre", COLUMNS))
    assert (results.lost, results.score) == ({"centre", "whiten"}, 50)
    assert "may not use `layer_norm`" in results.visible


@pytest.mark.parametrize(
    "centre",
    [
        COLUMNS,
        "def centre(x):\n    raise NotImplementedError",
        "def centre(:",
        "",
        "def centre(x):\n    while True: pass",
    ],
)
def test_no_mistake_is_paid_for_twice(toy, results_of, centre):
    results = results_of(toy.solved.answer("centre", centre))
    assert (results.lost, results.score) == ({"centre"}, 70)
    assert "Fix `centre` first" in results.visible
    assert "Public tests: 20 of 40" in results.visible and "won back" not in results.visible


def test_the_terminal_says_why_a_failed_exercise_has_its_points(toy, grade):
    shown = grade(toy.solved.answer("centre", COLUMNS), "--hidden")
    assert "failed whiten 20/20" in shown and "20 points won back. These pass with" in shown


def test_a_prerequisite_that_passes_cannot_cost_points_either(toy, results_of):
    wide = "def centre(x):\n    return x.double() - x.mean(1, True)"
    narrow = toy.solved.source("whiten").replace("centre(x)", "centre(x) @ torch.eye(x.shape[1])")
    results = results_of(toy.solved.answer("centre", wide).answer("whiten", narrow))
    assert results.score == 100
    assert "same dtype" in results.visible


def test_an_answer_that_does_without_its_prerequisite_gets_its_own_feedback(toy, grade):
    shown = grade(toy.blank.answer("whiten", "def whiten(x):\n    return x / x.std()"))
    assert "Failed: Each row gets unit variance." in shown
    assert "first" not in shown


def test_hidden_results_wait_and_show_no_test_data(toy, results_of):
    results = results_of(toy.solved.answer("hinge", MEAN).answer("centre", COLUMNS))
    tests = [test for test in results.report["tests"] if "score" in test]
    later = [test for test in tests if test["visibility"] == "after_published"]
    assert sum(test["max_score"] for test in tests) == 100
    assert sum(test["max_score"] for test in later) == 60
    assert sum(test["score"] for test in tests) == results.score == 20
    (margins,) = (test["output"] for test in later if "The margin is" in test["name"])
    assert (
        margins
        == "This does not hold: The margin is the one given.\nThis is the mean, not the sum."
    )
    assert "31337" not in results.everything


def test_hard_coded_public_answers_earn_no_hidden_point_and_are_flagged(toy, results_of):
    expected = json.loads(toy.assignment.public_expected.read_bytes())
    (value,) = expected["values"]["test_hinge"][0]["flat"]
    results = results_of(toy.blank.answer("hinge", f"def hinge(x, m):\n    return {value}"))
    assert results.score == 15
    (flag,) = (test for test in results.report["tests"] if test["visibility"] == "hidden")
    assert flag["output"].startswith("hinge: a public test passes")


def test_staff_see_each_written_answer_under_its_question(toy, results_of):
    shown = results_of(toy.solved).visible
    assert "Say what centring throws away.\n\nANSWER\nThe mean of each row." in shown
    assert "Question 1: what is lost? has no answer" in results_of(toy.blank).visible


def test_terminal_escapes_and_markup_are_shown_as_text(toy, grade):
    shown = grade(toy.solved.hinge_after("raise ValueError('[red]\\x1b[2J')"))
    assert "ValueError: [red]\\x1b[2J" in shown


def test_json_is_gradescopes_format_for_one_exercise(toy, grade):
    report = json.loads(grade(toy.solved, "--json", "--hidden", "-k", "whiten"))
    assert report["score"] == 20
    assert [test["tags"] for test in report["tests"]] == [["whiten"], ["whiten"]]
