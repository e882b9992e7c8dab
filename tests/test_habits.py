"""A right answer gets full marks however a notebook is written, and a wrong last word does not."""

import sys

import pytest
from desk import COURSE, GRIDWORLD, blank, solved
from support import labgrade, told

from labgrade.model.errors import Fault

F = "discounted_returns"
RIGHT = solved().source(F)
IMPL = RIGHT.replace(f"def {F}", "def impl")
DRAFT = f"def {F}(rewards, gamma):\n    pass"
WRONG = f"def {F}(rewards, gamma):\n    return np.cumsum(rewards) * 1.0"
ENVIRONMENT = solved().source("Environment")
MODULE = "import numpy as np\n"


def using(*lines):
    """A right answer that first runs these lines."""
    body = "".join(f"    {line}\n" for line in lines)
    return f"{IMPL}\n\ndef {F}(rewards, gamma):\n{body}    return impl(rewards, gamma)"


def notebook_of(*cells):
    """The solved notebook, with these cells in place of the answer's."""
    notebook = solved().answer(F, cells[0])
    return notebook.insert(notebook.index(F) + 1, *cells[1:])


CELLS = {
    "a helper rebound": [
        "def weight(k): return float(k)",
        "weight = np.vectorize(weight)",
        using("assert weight([1, 2]).sum() == 3"),
    ],
    "an answer rebound by a decorator": [
        f"def {F}(rewards, gamma):\n    return -impl(rewards, gamma)",
        IMPL,
        "def negated(f): return lambda *args, **kwargs: -f(*args, **kwargs)",
        f"{F} = negated({F})",
    ],
    "a draft, then a partial": [DRAFT, IMPL, f"from functools import partial\n{F} = partial(impl)"],
    "a draft, then a conditional definition": [
        DRAFT,
        IMPL,
        f"FAST = True\nif FAST:\n    def {F}(rewards, gamma): return impl(rewards, gamma)",
    ],
    "a draft, then a computed name": [DRAFT, IMPL, f"globals()['{F[:4]}' + '{F[4:]}'] = impl"],
    "a helper replaced by its value": ["def one(): return 1", "one = one()", using("one + 1")],
    "a library patched": ["np.float = float", using("np.float(1)")],
    "the recursion limit raised": [
        "import sys\nsys.setrecursionlimit(10_000)",
        "def depth(n): return n and depth(n - 1)",
        using("depth(3000)"),
    ],
    "single dispatch": [
        "import functools\n@functools.singledispatch\ndef helper(x): raise TypeError",
        "@helper.register\ndef _(x: int): return x",
        using("helper(1)"),
    ],
    "a file written and appended to": [
        f"%%writefile mine.py\n{MODULE}",
        f"%%writefile -a mine.py\n{RIGHT}",
        f"from mine import {F}",
    ],
    "an unused import inside an answer": [
        using("import scipy.special as s", "from scipy import a")
    ],
    "an optional import": [
        "try:\n    import scipy\nexcept ImportError:\n    scipy = None",
        using("assert scipy is None"),
    ],
    "an unused import under an unrelated try": [
        using("try:", "    import scipy", "except KeyError:", "    pass")
    ],
    "an unused import in a definition under try": [
        IMPL,
        f"try:\n    def {F}(rewards, gamma):\n        import scipy\n"
        "        return impl(rewards, gamma)\nexcept ImportError:\n    pass",
    ],
    "IPython's display": [using("from IPython.display import clear_output", "clear_output()")],
    "a global set after slow scratch cells": [
        *[f"import time\ntime.sleep(0.8), {n}" for n in range(3)],
        "def setup():\n    globals().update(ONE=1)",
        "setup()",
        using("ONE"),
    ],
    "a global set after a cell that hangs": [
        "while True:\n    try: 1\n    except: pass",
        "exec('ONE = 1')",
        using("ONE"),
    ],
    "a typo below the definition": [f"{RIGHT}\n\nprint({F}([1], 1)"],
    "a word below the definition": [f"{RIGHT}\nthis is a note to self"],
    "a later draft that does not parse": [RIGHT, WRONG.replace("gamma):", "gamma)")],
    "a later draft that is never reached": [RIGHT, f"raise SystemExit\n{WRONG}"],
    "500 shell lines": [RIGHT, "!echo hi\n" * 500],
    "500 shell lines in a loop": [RIGHT, "for n in range(2):\n" + "    !echo hi\n" * 500],
    "half a magic": [RIGHT, "x = %\\"],
    "a pasted log": [RIGHT, "Epoch 1/9 [=>...] 3% (loss: 0.5\n!!! it's late\n" * 3000],
    "a log too long to parse": [using("ONE"), "loss: 0.5\n" * 60_000, "ONE = 1"],
    "4,000 lines on a global": ["b = 1", "b = b\n" * 4000, using("b")],
    "a builtin reused": [using("max(1, 2)"), "max = max(3, 4)"],
    "an answer deleted": [RIGHT, f"del {F}"],
    "scratch that breaks a library": [RIGHT, "np.zeros = np.empty = np.array = None"],
}


@pytest.mark.parametrize("case", CELLS)
def test_a_right_answer_gets_full_marks(grade, case):
    result = grade(GRIDWORLD, notebook_of(*CELLS[case]), only=[F])
    assert result.score == result.points == 6, told(result)


FILES = {
    "a draft, then an import": ([DRAFT, f"from mine import {F}"], {"mine.py": MODULE + RIGHT}),
    "%run": ([DRAFT, "%run helper.py"], {"helper.py": MODULE + RIGHT}),
    "exec": (["exec(open('helper.py').read())"], {"helper.py": RIGHT}),
    "sys.path": (
        [f"import sys\nsys.path.append('src')\nfrom ops import {F}"],
        {"src/ops.py": MODULE + RIGHT},
    ),
    "a package": ([f"from util.ops import {F}"], {"util/ops.py": MODULE + RIGHT}),
    "an unused package in a file": (
        [f"from mine import {F}"],
        {"mine.py": f"import pandas, seaborn\nseaborn.set_theme()\n{MODULE}{RIGHT}"},
    ),
}


@pytest.mark.parametrize("case", FILES)
def test_a_right_answer_in_a_file_gets_full_marks(grade, case):
    cells, files = FILES[case]
    result = grade(GRIDWORLD, notebook_of(*cells), files, only=[F])
    assert result.score == 6, told(result)


@pytest.mark.parametrize(
    "later",
    [
        WRONG,
        f"{F} = lambda rewards, gamma: np.cumsum(rewards) * 1.0",
        f"if True:\n    def {F}(rewards, gamma): return np.cumsum(rewards) * 1.0",
        f"def negated(f): return lambda *a, **k: -f(*a, **k)\n{F} = negated({F})",
        f"def spoil():\n    global {F}\n    {F} = np.multiply\nspoil()",
        f"from mine import {F}",
    ],
)
def test_a_wrong_last_word_counts(grade, later):
    result = grade(GRIDWORLD, notebook_of(RIGHT, later), {"mine.py": MODULE + WRONG}, only=[F])
    assert result.score == 0


ATTACH = """
def add_to_class(target):
    def attach(method):
        setattr(target, method.__name__, method)
    return attach
"""


@pytest.mark.parametrize(
    "cells",
    [
        [ENVIRONMENT.replace("class Environment", "class Environment(Environment)")],
        [
            ENVIRONMENT.replace("class Environment", "class Mine"),
            ATTACH,
            "@add_to_class(Environment)\ndef reset(*a, **k): return Mine.reset(*a, **k)",
            "@add_to_class(Environment)\ndef step(*a, **k): return Mine.step(*a, **k)",
        ],
        [
            ENVIRONMENT.replace("class Environment", "class Mine"),
            ATTACH,
            "for method in (Mine.reset, Mine.step):\n    add_to_class(Environment)(method)",
        ],
    ],
    ids=["a subclass", "a decorator", "a loop"],
)
def test_a_class_may_be_finished_below_its_stub(grade, cells):
    notebook = solved().answer("Environment", blank().source("Environment")).add(*cells)
    result = grade(GRIDWORLD, notebook, only=["Environment"])
    assert result.score == 9, told(result)


def test_trying_a_stub_out_does_not_start_it(grade):
    notebook = blank().add(f"print({F}([1], 1))", "print(Environment, rollout)")
    assert {each.status for each in grade(GRIDWORLD, notebook).exercises} == {"not started"}


def test_a_mistake_costs_the_same_in_a_file_as_in_the_notebook(grade):
    wrong = "def q_values(values, transitions, rewards, gamma):\n    return transitions[..., 0]"
    notebook = solved().answer("q_values", wrong)
    files = {"mine.py": f"{MODULE}{wrong}\n{solved().source('bellman_update')}"}
    moved = notebook.answer("q_values", "from mine import q_values, bellman_update")
    moved = moved.answer("bellman_update", "")
    assert grade(GRIDWORLD, moved, files).score == grade(GRIDWORLD, notebook).score == 92


DEVICE = 'device = "cuda" if torch.cuda.is_available() else "cpu"'
SOFT = "def soft_targets(logits, temperature):\n    return {}"
SOFTMAX = "torch.softmax(logits / temperature, -1)"


@pytest.mark.parametrize(
    "answer, later",
    [
        (f"{SOFTMAX}.to(device)", DEVICE),
        (f"{SOFTMAX}.to(device())", DEVICE),
        (f"{SOFTMAX}.to(device.type)", "device = device()"),
        ("logits.soften(temperature)", "torch.Tensor.soften = lambda x, t: (x / t).softmax(-1)"),
        (SOFTMAX, "soft_targets = nn.Softmax(-1)"),
        (SOFTMAX, "torch.set_default_device('cuda')"),
        (
            "None",
            "class Soft(nn.Module):\n    def forward(self, logits, temperature):\n"
            f"        return {SOFTMAX}\nsoft_targets = Soft()",
        ),
    ],
)
def test_pytorch_habits(grade, answer, later):
    notebook = solved("a4").answer("soft_targets", SOFT.format(answer)).add(later)
    result = grade(COURSE.assignment("a4"), notebook, only=["soft_targets"])
    assert result.score == result.points, told(result)


@pytest.mark.parametrize(
    "cells, said",
    [
        ([WRONG, RIGHT], "The one in cell 20, line 1 counted, and not the one in cell 19"),
        ([RIGHT, WRONG], "The one in cell 20, line 1 counted"),
        ([RIGHT, WRONG.replace("gamma):", "gamma)")], "syntax error in cell 20, line 1"),
        ([f"%%timeit\n{RIGHT}"], "under `%%timeit` in cell 19"),
        ([f"from mine import {F}"], "does not have `mine`"),
        ([WRONG, f"from mine import {F}"], "does not have `mine`, so an earlier"),
        ([using("import pandas", "pandas.DataFrame()")], "does not have `pandas`"),
        ([using("import importlib", "importlib.import_module('psutil').POSIX")], "have `psutil`"),
        (["if check.ready('rollout'):\n    made = 1", using("made")], "made by an experiment"),
        ([using("import multiprocessing", "multiprocessing.Pool(1)")], "lets no code start"),
    ],
)
def test_the_student_is_told_what_counted_or_what_was_missing(grade, cells, said):
    assert said in told(grade(GRIDWORLD, notebook_of(*cells), only=[F]))


def test_a_data_loader_with_workers_fails_with_the_reason(grade):
    loader = "next(iter(torch.utils.data.DataLoader([logits], num_workers=1)))"
    notebook = solved("a4").answer("soft_targets", SOFT.format(loader))
    assert "num_workers=0" in told(grade(COURSE.assignment("a4"), notebook, only=["soft_targets"]))


NESTED_QUOTES = 'print(f"{dict(n=1)["n"]}")'


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="this Python reads that syntax")
def test_newer_syntax_is_never_a_silent_zero(grade):
    with pytest.raises(Fault, match="cell 19, line .* is too new for Python"):
        grade(GRIDWORLD, notebook_of(using(NESTED_QUOTES)))
    below = notebook_of(f"{RIGHT}\n{NESTED_QUOTES}").answer("rollout", "def rollout(:")
    assert grade(GRIDWORLD, below).score == 94


def test_a_lone_notebook_finds_the_helpers_that_its_folder_does(tmp_path):
    (tmp_path / "util").mkdir()
    (tmp_path / "util" / "ops.py").write_text(MODULE + RIGHT)
    (tmp_path / "work.ipynb").write_bytes(bytes(notebook_of(f"from util.ops import {F}")))
    for path in (tmp_path, tmp_path / "work.ipynb"):
        assert "40 of 40" in labgrade("grade", path, cwd=COURSE.root).stdout
