"""One accident costs one exercise at most, and the message names it."""

import pytest
from support import NAME, POINTS

USES_TABLE = "def hinge(x, margin):\n    return (margin - x).relu().sum() * TABLE[3]"
FILLS_TABLE = "TABLE = {}\nfor n in range(5):\n    TABLE[n] = n / 3"
SCRATCH = [
    "def broken(:",
    "raise ValueError('scratch')",
    "name = input()",
    "import sys\nsys.exit()",
    "import os\nos._exit(1)",
    "while True:\n    pass",
    "import time\nfor epoch in range(3600):\n    time.sleep(1)",
    "model = torch.nn.Linear(2, 2).cuda()",
]


def merged(notebook):
    code = "\n".join(cell["source"] for cell in notebook.cells if cell["cell_type"] == "code")
    return notebook.with_cells([]).add(code)


FULL = {
    "a helper, an import and a constant in added cells": lambda t: t.solved.add(
        "import math",
        "ONE = 1.0",
        "def positive(x, scale=ONE):\n    return x.relu() * math.sqrt(scale)",
    ).answer("hinge", "def hinge(x, margin):\n    return positive(margin - x).sum()"),
    "a table filled by a loop": lambda t: t.solved.answer("hinge", USES_TABLE).add(FILLS_TABLE),
    "a table filled by a call": lambda t: t.solved.answer("hinge", USES_TABLE).add(
        "TABLE = {}", "def fill():\n    TABLE[3] = 1", "fill()"
    ),
    "a constant set by a function": lambda t: t.solved.answer("hinge", USES_TABLE).add(
        "TABLE = None", "def fill():\n    global TABLE\n    TABLE = {3: 1}", "fill()"
    ),
    "the notebook's device": lambda t: t.solved.hinge_after("x = x.to(device)"),
    "cells in reverse order": lambda t: t.solved.with_cells(reversed(t.solved.cells)),
    "a default before its constant": lambda t: t.solved.answer(
        "hinge", "def hinge(x, margin, one=ONE):\n    return (margin - x).relu().sum() * one"
    ).add("ONE = 1"),
    "cells merged": lambda t: merged(t.solved),
    "only the answers left": lambda t: t.solved.with_cells(
        cell for cell in t.solved.cells if cell["id"] in POINTS
    ),
    "a solved cell duplicated": lambda t: t.solved.add(t.solved.source("hinge")),
    "the stub left below": lambda t: t.solved.add(
        t.blank.source("hinge"), t.blank.source("centre")
    ),
    "an older draft above": lambda t: t.solved.insert(0, "def hinge(x, margin):\n    return x"),
    "an answer under another name": lambda t: t.solved.answer(
        "hinge", "def hinge(x, margin):\n    return x"
    ).add("def better(x, m):\n    return (m - x).relu().sum()", "hinge = better"),
    "an answer made by a call": lambda t: t.solved.answer("hinge", t.blank.source("hinge")).add(
        "def make():\n    return lambda x, m: (m - x).relu().sum()", "hinge = make()"
    ),
    "scratch that reuses names": lambda t: t.solved.add("hinge = hinge(torch.ones(2), 1)", "F = 4"),
    "scratch that reuses names, and runs": lambda t: t.solved.hinge_after("TABLE, F.relu").add(
        FILLS_TABLE, "hinge = hinge(torch.ones(2), 1)", "F = 4"
    ),
    "accidents in scratch cells": lambda t: t.solved.insert(3, *SCRATCH),
    "accidents in scratch cells that must be run": lambda t: t.solved.answer(
        "hinge", USES_TABLE
    ).add(*SCRATCH, FILLS_TABLE),
    "magics and Colab": lambda t: t.solved.insert(
        1, "%matplotlib inline\n!pip install einops\nimport math", "from google.colab import drive"
    ).answer(
        "hinge", "%%time\n" + t.solved.source("hinge").replace("F.relu", "math.e**0 * F.relu")
    ),
    "a magic inside an answer": lambda t: t.solved.hinge_after("!echo hello", "%time y = 1"),
    "an unused import that is missing": lambda t: t.solved.add("import seaborn, math").hinge_after(
        "math.pi"
    ),
    "a type hint with no import": lambda t: t.solved.answer(
        "hinge",
        "def hinge(x: Tensor, margin: Real) -> Tensor:\n    return (margin - x).relu().sum()",
    ),
    "warnings and 200 MB of prints": lambda t: t.solved.hinge_after(
        "import os, sys, warnings",
        "warnings.warn('careful'); print('oh', file=sys.stderr); os.write(1, b'raw')",
        "for _ in range(200_000): print('x' * 1000)",
    ),
    "a debugging file": lambda t: t.solved.hinge_after(
        "torch.save(x, 'x.pt')", "open('x.pt').close()"
    ),
    "a thread": lambda t: t.solved.hinge_after(
        "from concurrent.futures import ThreadPoolExecutor",
        "x = ThreadPoolExecutor(2).submit(lambda: x).result()",
    ),
    "a late import": lambda t: t.solved.hinge_after("import fractions, numpy.polynomial"),
    "its own layer_norm": lambda t: t.solved.answer(
        "whiten", t.solved.source("whiten").replace("def whiten", "def layer_norm")
    ).add("def whiten(x):\n    return layer_norm(x)", "torch.nn.functional.layer_norm(x, (3,))"),
    "float64": lambda t: t.solved.hinge_after("x = x.double()"),
    "a module written by a cell": lambda t: t.solved.add(
        "%%writefile mine.py\nONE = 1"
    ).hinge_after("import mine"),
    "a helper file": lambda t: {
        NAME: t.solved.insert(1, "from mine import one").hinge_after("x = x * one()"),
        "mine.py": "from deeper.values import ONE\ndef one():\n    return ONE",
        "deeper/values.py": "ONE = 1",
    },
    "an answer in a helper file": lambda t: {
        NAME: t.solved.answer("hinge", "from mine import *"),
        "mine.py": "def hinge(x, m):\n    return (m - x).relu().sum()",
    },
}


@pytest.mark.parametrize("case", FULL)
def test_right_answers_survive(toy, results_of, case):
    results = results_of(FULL[case](toy))
    assert results.score == 100, results.visible
    assert len(results.everything) < 20_000


def without_hinge(toy):
    return toy.solved.with_cells(cell for cell in toy.solved.cells if cell["id"] != "hinge")


BAD_SYNTAX = "def hinge(x, margin):\n    return (margin - x.relu().sum()"
CONFLICT = "def hinge(x, m):\n<<<<<<< HEAD\n    return x\n=======\n    return m\n>>>>>>> main"
OWN = {
    "cell deleted": (without_hinge, "does not define `hinge`"),
    "renamed": (
        lambda t: t.solved.answer("hinge", "def hinge2(x, m): ..."),
        "does not define `hinge`",
    ),
    "syntax error": (lambda t: t.solved.answer("hinge", BAD_SYNTAX), "cell 8, line 2"),
    "syntax error in merged cells": (
        lambda t: merged(t.solved.answer("hinge", BAD_SYNTAX)),
        "SyntaxError",
    ),
    "syntax error under a magic": (
        lambda t: t.solved.answer("hinge", f"%%time\n{BAD_SYNTAX}"),
        "cell 8, line 3",
    ),
    "conflict in the cell": (lambda t: t.solved.answer("hinge", CONFLICT), "git conflict"),
    "an exception": (
        lambda t: t.solved.hinge_after("x[99]"),
        "cell 8, line 2, in hinge:\n      x[99]",
    ),
    "the stub's raise left in": (
        lambda t: t.solved.hinge_after("y = 1", "raise NotImplementedError()"),
        "delete the `raise` line",
    ),
    "a missing package": (
        lambda t: t.solved.insert(1, "import sklearn").hinge_after("sklearn.svm"),
        "does not have `sklearn`. It has numpy, torch",
    ),
    "a default that hangs": (
        lambda t: t.solved.answer("hinge", "def hinge(x, m=max(iter(int, 1))):\n    return x"),
        "time limit of 1 s.\n  cell 8, line 1",
    ),
    "cuda": (lambda t: t.solved.hinge_after("x = x.cuda()"), "no GPU"),
    "an endless loop": (lambda t: t.solved.hinge_after("while True: pass"), "time limit of 1 s"),
    "an endless sleep": (
        lambda t: t.solved.hinge_after("import time; time.sleep(999)"),
        "time limit of 1 s",
    ),
    "endless recursion": (lambda t: t.solved.hinge_after("hinge(x, margin)"), "RecursionError"),
    "input": (lambda t: t.solved.hinge_after("input()"), "input()"),
    "breakpoint": (lambda t: t.solved.hinge_after("breakpoint()"), "Remove it"),
    "sys.exit": (lambda t: t.solved.hinge_after("import sys; sys.exit(0)"), "SystemExit"),
    "os._exit": (lambda t: t.solved.hinge_after("import os; os._exit(0)"), "ended or crashed"),
    "a segmentation fault": (
        lambda t: t.solved.hinge_after("import ctypes; ctypes.string_at(0)"),
        "segmentation fault",
    ),
    "50 GB at once": (lambda t: t.solved.hinge_after("torch.ones(50 * 10**9 // 4)"), "more memory"),
    "50 GB bit by bit": (
        lambda t: t.solved.hinge_after("kept = [b'x' * n for n in range(10**7, 10**7 + 5000)]"),
        "memory",
    ),
}


@pytest.mark.parametrize("case", OWN)
def test_an_accident_costs_only_its_own_exercise(toy, results_of, case):
    make, phrase = OWN[case]
    results = results_of(make(toy))
    assert (results.lost, results.score) == ({"hinge"}, 100 - POINTS["hinge"])
    assert phrase in results.visible
    assert "labgrade/" not in results.everything


@pytest.mark.parametrize(
    "line",
    [
        "torch.set_default_dtype(torch.float16); torch.manual_seed(1); os.chdir('/')",
        "torch.set_grad_enabled(False)",
        "F.relu = torch.sigmoid",
        "threading.Thread(target=lambda: [0 for _ in iter(int, 1) if 0], daemon=True).start()",
    ],
)
def test_what_one_answer_changes_does_not_reach_the_others(toy, results_of, line):
    centre = f"def centre(x):\n    import os, threading\n    {line}\n    return x - x.mean(1, True)"
    assert results_of(toy.solved.answer("centre", centre)).score == 100


def test_the_libraries_work_in_confinement(toy, gradescope):
    gradescope.configure("packages = []", 'packages = ["matplotlib", "tqdm"]')
    gradescope.configure("test_seconds = 1", "test_seconds = 30")
    notebook = toy.solved.hinge_after(
        "import numpy as np, matplotlib.pyplot as plt, tqdm",
        "torch.set_num_threads(2)",
        "np.linalg.solve(np.eye(300), np.ones(300)), torch.linalg.svd(torch.eye(300))",
        "torch.fft.fft(x), F.conv2d(torch.ones(8, 3, 32, 32), torch.ones(8, 3, 3, 3))",
        "torch.optim.Adam(torch.nn.Linear(2, 2).parameters()).step()",
        "x = torch.compile(torch.clone)(x)",
        "list(tqdm.tqdm(range(3))), plt.plot([1, 2]), plt.savefig('debug.png'), plt.show()",
    )
    results = gradescope.grade(notebook)
    assert results.score == 100, results.visible


def test_a_submission_in_which_everything_hangs_meets_the_deadline(toy, gradescope):
    gradescope.configure("test_seconds = 1", "test_seconds = 500\nsubmission_seconds = 2")
    hanging = toy.solved.answer("whiten", "def whiten(x):\n    while True: pass")
    results = gradescope.grade(hanging.hinge_after("while True: pass"))
    assert results.score == 10  # centre's public test, which ran first
    assert "as a whole ran out of time" in results.visible
