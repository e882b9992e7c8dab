"""`check` in a real kernel, beside what `labgrade grade` says of the saved notebook."""

import os
import sys
import threading
import time

import pytest
from desk import COURSE, Desk, blank, kernel_in, points_of, run, solved, with_answers
from support import definitions_plan, labgrade

from labgrade.authoring.source import Source
from labgrade.authoring.variants import mistakes
from labgrade.model.manifest import load_manifest

NAME = "discounted_returns"
CHECK = f'check("{NAME}")'
HEAD = f"def {NAME}(rewards, gamma):\n"
BODY = "    return [sum(gamma**k * r for k, r in enumerate(rewards[t:])) * 1.0 for t in STEPS]"
RIGHT = HEAD + BODY.replace("STEPS", "range(len(rewards))")
WRONG = HEAD + "    return np.cumsum(rewards) * gamma"
STUB = blank().source(NAME)
DOUBT = "passed here, but the grader may differ"


def right_after(line):
    return RIGHT.replace(HEAD, f"{HEAD}    {line}\n")


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    return Desk(tmp_path_factory.mktemp("desk"))


@pytest.fixture(scope="module")
def one_kernel(desk):
    with kernel_in(desk.folder) as kernel:
        yield kernel


@pytest.fixture
def kernel(desk, one_kernel):
    """As after a restart and the first two cells."""
    desk.save(blank())
    (desk.folder / "my_sums.py").unlink(missing_ok=True)
    one_kernel.run("%reset -f", blank().source("setup"), "import numpy as np")
    return one_kernel


def passes_when_graded(desk):
    return desk.score("-k", NAME) == points_of(NAME)


def test_an_unstarted_stub_is_calm(kernel):
    before, after = kernel.run(CHECK), kernel.run(STUB, CHECK)
    assert before == after
    assert (
        after.text == f"{NAME}: not started. Write your answer above, run that cell, then this one."
    )
    assert after.html and not after.error


def test_a_saved_right_answer_passes_with_nothing_more_to_say(kernel, desk):
    desk.save(blank().answer(NAME, RIGHT))
    shown = kernel.run(STUB, WRONG, RIGHT, CHECK)
    assert shown.text.startswith(f"{NAME}: passed.") and "\n" not in shown.text
    assert passes_when_graded(desk)


def test_going_back_to_an_earlier_answer_counts(kernel):
    assert f"{NAME}: passed." in kernel.run(RIGHT, WRONG, RIGHT, CHECK).text
    assert f"{NAME}: failed." in kernel.run(WRONG, CHECK).text


def test_an_unsaved_answer_brings_a_reminder(kernel):
    shown = kernel.run(RIGHT, CHECK).text
    assert f"{NAME}: passed." in shown and "Save before `make grade`" in shown


def test_a_cell_that_was_edited_and_saved_but_not_run(kernel, desk):
    kernel.run(RIGHT)
    time.sleep(0.05)  # files are dated by a coarser clock
    desk.save(blank().answer(NAME, WRONG))
    shown = kernel.run(CHECK).text
    assert DOUBT in shown and f"another version of `{NAME}`" in shown
    assert not passes_when_graded(desk)


def test_a_saved_answer_that_was_not_run_after_a_restart(kernel, desk):
    desk.save(blank().answer(NAME, RIGHT))
    shown = kernel.run(CHECK).text
    assert "not started here" in shown and "Run its cell" in shown


def test_a_draft_further_down_the_notebook(kernel, desk):
    desk.save(blank().answer(NAME, RIGHT).add(WRONG))
    shown = kernel.run(RIGHT, CHECK).text
    assert DOUBT in shown and "again further down" in shown
    assert not passes_when_graded(desk)


def test_a_function_that_was_deleted_but_lives_on(kernel, desk):
    answer = right_after("tidy()")
    kernel.run("def tidy(): pass", answer)
    time.sleep(0.05)
    desk.save(blank().answer(NAME, answer))
    shown = kernel.run(CHECK).text
    assert DOUBT in shown and "no longer defines `tidy`" in shown
    assert not passes_when_graded(desk)


def test_a_syntax_error_is_not_covered_by_the_older_answer(kernel, desk):
    broken = RIGHT.replace("gamma):", "gamma)")
    desk.save(blank().answer(NAME, broken))
    shown = kernel.run(RIGHT, broken, CHECK).text
    assert f"{NAME}: failed. 0 of" in shown and "SyntaxError" in shown and "line 1" in shown
    assert desk.score() == 0
    assert f"{NAME}: passed." in kernel.run(RIGHT, CHECK).text


@pytest.mark.parametrize("accident", ["1 / 0\n" + WRONG, WRONG + "\nx = = 1"])
def test_a_cell_that_stopped_before_its_definition(kernel, desk, accident):
    desk.save(blank().answer(NAME, accident))
    shown = kernel.run(RIGHT, accident, CHECK).text
    assert DOUBT in shown and "stopped at an error" in shown
    assert not passes_when_graded(desk)


def test_an_error_below_the_definition_is_no_matter(kernel):
    assert f"{NAME}: passed." in kernel.run(RIGHT + "\n1 / 0", CHECK).text


@pytest.mark.parametrize(
    "later, culprit", [(STUB, "its stub"), (f"{NAME} = {NAME}([1], 1)", "a later line")]
)
def test_an_answer_that_was_overwritten_in_the_kernel(kernel, desk, later, culprit):
    desk.save(blank().answer(NAME, RIGHT).add(later))
    shown = kernel.run(RIGHT, later, CHECK).text
    assert "passed" not in shown and f"{culprit} has replaced `{NAME}`" in shown
    assert passes_when_graded(desk)


def test_a_given_cell_that_was_not_run(kernel):
    shown = kernel.run(right_after("len(MOVES)"), CHECK).text
    assert "`MOVES` is not defined in this kernel" in shown


def test_an_import_that_the_grader_lacks(kernel, desk):
    answer = "import psutil\n" + right_after("psutil.POSIX")
    desk.save(blank().answer(NAME, answer))
    shown = kernel.run(answer, CHECK).text
    assert f"{NAME}: failed. 0 of" in shown and "the grader does not have `psutil`" in shown
    assert desk.score() == 0
    assert f"{NAME}: passed." in kernel.run(RIGHT, CHECK).text  # an unused import is harmless


@pytest.mark.parametrize(
    "before, line, said",
    [
        ("pass", "import psutil", ""),
        ("exec('SCALE = 1')", "SCALE", ""),
        ("table = {}", "table.get(0)", ""),
        ("try:\n    import psutil\nexcept ImportError:\n    psutil = None", "psutil", ""),
        ("pass", "open('log.txt', 'w').close()", ""),
        ("pass", "import psutil; psutil.POSIX", "the grader does not have `psutil`"),
        ("import psutil\nnow = psutil.boot_time", "now()", "the grader does not have `psutil`"),
        ("import multiprocessing", "multiprocessing.Pool(1)", "lets no code start"),
        ("import subprocess", "subprocess.run(['true'])", "lets no code start"),
        ("import time", "kept = np.ones(60 * 10**6); time.sleep(0.1)", "memory"),
        ("pass", "open('/usr/log.txt', 'w')", "write only in its own folder"),
    ],
)
def test_check_and_the_grader_give_one_verdict(kernel, desk, before, line, said):
    desk.save(blank().answer(NAME, f"{before}\n{right_after(line)}"))
    shown = kernel.run(before, right_after(line), CHECK).text
    assert shown.startswith(f"{NAME}: failed." if said else f"{NAME}: passed.")
    assert said in shown and ("\n" in shown) == bool(said)
    graded = " ".join(labgrade("grade", "a5", "-k", NAME, cwd=desk.root).stdout.split())
    assert f"{'failed' if said else 'passed'} {NAME}" in graded and said in graded


@pytest.mark.parametrize(
    "before, line, said",
    [
        ("pass", "if False: rewards.cuda()", "no GPU"),
        ("if check.ready('rollout') or 1: made = 1", "made", "which an experiment makes"),
        ("pass", "open('test_a5_gridworld.py').close(), open('notes.txt').close()", "notes.txt"),
    ],
)
def test_what_may_go_otherwise_on_the_grader(kernel, desk, before, line, said):
    (desk.folder / "notes.txt").touch()
    shown = kernel.run(before, right_after(line), CHECK).text
    assert DOUBT in shown and said in shown


def test_the_usual_choice_of_device_brings_no_doubt(kernel):
    choice = "import torch\ndevice = 'cuda' if torch.cuda.is_available() else 'cpu'"
    assert f"{NAME}: passed." in kernel.run(choice, right_after("device"), CHECK).text


@pytest.fixture
def copies(desk):
    """Save a notebook under another name beside the released one, for this test alone."""
    paths = []

    def save(name, notebook):
        time.sleep(0.05)
        paths.append(desk.folder / name)
        paths[-1].write_bytes(bytes(notebook))
        return paths[-1]

    yield save
    for path in paths:
        path.unlink()


def test_a_copy_of_the_notebook_says_that_it_is_not_graded(desk, copies):
    desk.save(blank().answer(NAME, WRONG))
    copy = copies("a5_gridworld-Copy1.ipynb", blank().answer(NAME, WRONG))
    with kernel_in(desk.folder, {**os.environ, "JPY_SESSION_NAME": str(copy)}) as kernel:
        shown = kernel.run(blank().source("setup"), RIGHT, CHECK).text
    assert DOUBT in shown and f"This is {copy.name}, a copy that is not the one graded" in shown
    assert "Save before" not in shown


def test_a_copy_is_also_known_by_what_it_holds(kernel, desk, copies):
    desk.save(blank().answer(NAME, WRONG))
    copies("mine.ipynb", blank().answer(NAME, RIGHT))
    assert "This is mine.ipynb, a copy" in kernel.run(RIGHT, CHECK).text


def test_two_copies_that_the_grader_cannot_choose_between(kernel, copies):
    copies("one.ipynb", blank().answer(NAME, RIGHT))
    copies("two.ipynb", blank().answer(NAME, WRONG))
    shown = kernel.run(RIGHT, CHECK).text
    assert DOUBT in shown and "different filled-in copies: one.ipynb, two.ipynb" in shown


def test_a_saved_draft_further_down_is_named_before_the_fix_is_saved(kernel, desk):
    desk.save(blank().answer(NAME, right_after("mistake")).add(WRONG))
    shown = kernel.run(RIGHT, CHECK).text
    assert DOUBT in shown and f"further down, in cell {len(blank().cells) + 1}" in shown


def test_two_definitions_say_which_counted(kernel, desk):
    desk.save(blank().answer(NAME, WRONG).add(RIGHT))
    shown = kernel.run(WRONG, RIGHT, CHECK).text
    assert f"{NAME}: passed." in shown
    assert f"The one in cell {len(blank().cells) + 1}, line 1 counted" in shown


def test_a_definition_under_timeit_names_the_magic(kernel):
    assert "under `%%timeit`" in kernel.run(STUB, f"%%timeit -n1 -r1\n{RIGHT}", CHECK).text


def test_methods_attached_by_a_function(kernel):
    whole = solved().source("Environment").replace("class Environment", "class Mine")
    attach = "def attach(target, source):\n    for name, value in vars(source).items():\n"
    attach += "        if callable(value): setattr(target, name, value)"
    cells = blank().source("Environment"), whole, attach, "attach(Environment, Mine)"
    assert "Environment: passed" in kernel.run(*cells, 'check("Environment")').text


def test_a_helper_file(kernel, desk):
    helper, line = desk.folder / "my_sums.py", f"from my_sums import {NAME}"
    helper.write_text(RIGHT)
    desk.save(blank().answer(NAME, line))
    shown = kernel.run("import importlib; importlib.invalidate_caches()", line, CHECK).text
    assert f"{NAME}: passed." in shown and "\n" not in shown
    assert passes_when_graded(desk)

    helper.write_text(WRONG)
    shown = kernel.run(line, CHECK).text
    assert DOUBT in shown and "my_sums.py has changed" in shown
    helper.write_text("import psutil\n" + right_after("psutil.POSIX"))
    shown = kernel.run("importlib.reload(sys.modules['my_sums'])", line, CHECK).text
    assert "does not have `psutil`" in shown and "my_sums.py, line 3" in shown
    assert desk.score() == 0


def test_a_cell_that_ipython_cannot_read_does_not_break_the_check(kernel):
    assert f"{NAME}: passed." in kernel.run("x = %\\", "!echo hi\n" * 501, RIGHT, CHECK).text


def test_an_error_shows_the_students_line_as_text(kernel):
    shown = kernel.run(right_after("raise ValueError('<script>')"), CHECK)
    assert "line 2" in shown.text and "ValueError: <script>" in shown.text
    assert "<script>" not in shown.html and "labgrade" not in shown.text and not shown.error


def test_a_failure_is_put_down_to_its_prerequisite(kernel):
    wrong = "def q_values(values, transitions, rewards, gamma): return transitions[..., 0]"
    shown = kernel.run(wrong, solved().source("bellman_update"), 'check("bellman_update")')
    assert "Fix `q_values` first" in shown.text


def test_an_interrupt_gives_no_verdict_and_spoils_no_later_one(kernel, desk):
    signal = desk.folder / "running"
    endless = right_after(f"open({str(signal)!r}, 'w').close()\n    while True: pass")

    def interrupt():
        while not signal.exists():
            time.sleep(0.01)
        kernel.manager.interrupt_kernel()

    threading.Thread(target=interrupt, daemon=True).start()
    shown = kernel.run(endless, "np.random.seed(1)", CHECK)
    assert (shown.text, shown.error) == ("", "Interrupted, so there is no verdict.")
    assert kernel.run("np.random.rand() == np.random.RandomState(1).rand()").text == "True"
    assert f"{NAME}: passed." in kernel.run(RIGHT, CHECK).text
    assert f"{NAME}: failed." in kernel.run(WRONG, CHECK).text


SWALLOWING = "while True:\n        try:\n            {}\n        except: pass"


@pytest.mark.parametrize(
    "loop",
    [
        "while True: pass",
        "import time; time.sleep(999)",
        SWALLOWING.format("while True: pass"),
        SWALLOWING.format(SWALLOWING.format("while True: pass").replace("\n", "\n        ")),
        "kept = []\n    "
        + SWALLOWING.format("while 1: 1").replace(": pass", " BaseException as e: kept.append(e)"),
    ],
)
def test_an_endless_loop_is_stopped(kernel, desk, loop):
    settings = desk.root / "course.toml"
    original = settings.read_text()
    settings.write_text(original.replace("test_seconds = 5", "test_seconds = 0.3"))
    try:
        shown = kernel.run(blank().source("setup"), right_after(loop), CHECK)
    finally:
        settings.write_text(original)
    assert "ran past the time limit of 0.3 s" in shown.text and not shown.error


def test_a_mistyped_name_is_one_sentence(kernel):
    error = kernel.run('check("discount")').error
    assert error.startswith("'discount' is not an exercise") and "\n" not in error


def test_progress_and_readiness(kernel, desk):
    desk.save(with_answers(NAME))
    shown = kernel.run(solved().source(NAME), "check()").text.split("\n")
    assert shown[-1].startswith(f"{points_of(NAME):g} of 40 public points")
    assert [line.split()[1] for line in shown if line.startswith("passed")] == [NAME]
    assert kernel.run(f"check.ready('{NAME}')").text == "True"
    assert kernel.run(f"check.ready('{NAME}', 'rollout')").text.endswith(": rollout.\nFalse")


def test_updated_tests_are_used_at_once(kernel, desk):
    tests = desk.folder / f"test_{desk.folder.name}.py"
    original = tests.read_text(encoding="utf-8")
    kernel.run(RIGHT, CHECK)
    tests.write_text(original.replace(f"student.{NAME}(", f"1 + 2 * student.{NAME}("), "utf-8")
    try:
        assert f"{NAME}: failed." in kernel.run(CHECK).text
    finally:
        tests.write_text(original, encoding="utf-8")


def test_random_state_and_settings_come_back(kernel):
    seed = "random.seed(3); np.random.seed(3); torch.manual_seed(3)"
    draws = "random.random(), np.random.rand(), torch.rand(1).item()"
    settings = "torch.get_default_dtype(), torch.is_grad_enabled(), torch.get_num_threads()"
    state = f"print({draws}, {settings})"
    kernel.run("import random, torch", right_after("random.random(), np.random.rand()"))
    kernel.run("torch.set_default_dtype(torch.float64); torch.set_grad_enabled(False)")
    try:
        expected = kernel.run(seed, state).text
        assert f"{NAME}: passed." in kernel.run(seed, CHECK).text
        assert kernel.run(state).text == expected
    finally:
        kernel.run("torch.set_default_dtype(torch.float32); torch.set_grad_enabled(True)")


def load_definitions(kernel, desk, assignment):
    """Run a solved notebook's imports and definitions, without its experiments."""
    plan = definitions_plan(assignment)
    notebook = solved(assignment.name)
    (desk.root / assignment.notebook.relative_to(COURSE.root)).write_bytes(bytes(notebook))
    kernel.run(notebook.source("setup"), *(each.text for each in plan.statements))


@pytest.mark.parametrize("assignment", COURSE.assignments, ids=lambda each: each.name)
def test_every_reference_passes_without_a_caveat(kernel, desk, assignment):
    load_definitions(kernel, desk, assignment)
    *rows, closing = kernel.run("check()").text.split("\n")
    assert [row.split()[:2] for row in rows] == [
        ["passed", name] for name in load_manifest(assignment).names
    ]
    assert closing.startswith("40 of 40")


def test_a_ban_is_watched_in_the_kernel_too(kernel, desk):
    load_definitions(kernel, desk, COURSE.assignment("a2"))
    alias = "from functools import partial\ncosine = partial(F.cosine_similarity, dim=-1)"
    answer = "def edge_score(source, relation, target): return cosine(source + relation, target)"
    shown = kernel.run(alias, answer, 'check("edge_score")').text
    assert "failed. 0 of" in shown and "may not use `cosine_similarity`" in shown
    assert kernel.run("type(cosine), type(F.cosine_similarity)").text == (
        "(functools.partial, builtin_function_or_method)"
    )


@pytest.mark.parametrize(
    "prefix, exercise",
    [("a1", "mask_tokens"), ("a3", "patchify"), ("a3", "shifted_window_mask"), ("a5", "q_values")],
)
def test_a_wrong_answer_is_drawn(kernel, desk, prefix, exercise):
    assignment = COURSE.assignment(prefix)
    load_definitions(kernel, desk, assignment)
    wrong = [each for each in mistakes(assignment, Source(assignment)) if each.exercise == exercise]
    shown = (kernel.run(each.code, f"check('{exercise}')") for each in wrong)
    assert any(each.html.count("data:image/png") == 1 for each in shown)


@pytest.mark.slow
@pytest.mark.parametrize("assignment", COURSE.assignments, ids=lambda each: each.name)
def test_the_experiments_leave_nothing_that_brings_a_caveat(tmp_path, assignment):
    notebook = solved(assignment.name).add("check()")
    path = Desk(tmp_path).root / assignment.notebook.relative_to(COURSE.root)
    path.write_bytes(bytes(notebook))
    cells = [cell["source"] for cell in notebook.cells if cell["cell_type"] == "code"]
    with kernel_in(path.parent, {**os.environ, "LABKIT_QUICK": "1"}) as kernel:
        shown = [(cell, kernel.run(cell)) for cell in cells]
    *verdicts, overview = [output.text for cell, output in shown if cell.startswith("check(")]
    assert [each for each in verdicts if ": passed." not in each or "\n" in each] == []
    assert overview.split("\n")[-1].startswith("40 of 40")


def test_a_script_gets_plain_text(desk):
    script = desk.root / "script.py"
    script.write_text(f"from labgrade import checker\ncheck = checker('a5')\n{RIGHT}\n{CHECK}")
    for arguments in ([script], ["-c", script.read_text()]):
        printed = run(sys.executable, *arguments, cwd=desk.root)
        assert printed.startswith(f"{NAME}: passed")
