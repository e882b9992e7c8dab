"""The statements that the grader picks give what "Restart and Run All" would give."""

import itertools
import marshal
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from IPython.core.inputtransformer2 import TransformerManager

from labgrade.model.manifest import Exercise, Manifest
from labgrade.model.notebook import Cell
from labgrade.submission.parsing import statements_of
from labgrade.submission.program import Program

STUB = "def answer(x):\n    raise NotImplementedError()"
MANIFEST = Manifest(
    (Exercise("answer", (), (), 60),), (), {"cells": [{"cell_type": "code", "source": STUB}]}
)
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=400)

START = """\
import math
a = 1
b = 2
table = [1]
def helper(x):
    return x
class Box:
    size = 1
    def get(self):
        return self.size"""
VALUES = st.sampled_from(
    [
        "3",
        "a",
        "b",
        "a + b",
        "len(table)",
        "table[-1]",
        "helper(2)",
        "Box().get()",
        "math.floor(7.5)",
    ]
)
FORMS = [
    "a = {}",
    "b = {}",
    "a += {}",
    "a, b = b, {}",
    "table.append({})",
    "table[0] = {}",
    "table = [{}]",
    "alias = table\nalias.append({})",
    "for a in range(2):\n    table.append({})",
    "if a > 1:\n    b = {}",
    "def fill():\n    table.append({})\nfill()",
    "def reset():\n    global a\n    a = {}\nreset()",
    "def helper(x, k={}):\n    return x + k",
    "helper = lambda x, k={}: x * k",
    "def second(x, k={}):\n    return x - k\nhelper = second",
    "old = helper\ndef helper(x, old=old, k={}):\n    return old(x) + k",
    "Box.size = {}",
    "setattr(Box, 'size', {})",
    "def grow():\n    Box.size = {}\ngrow()",
    "class Box(Box):\n    size = {}",
    "unused = {}",
    "def answer(x, k={}):\n    return x + k",
    "def answer(x):\n    return x * ({})",
]
CELLS = st.builds(str.format, st.sampled_from(FORMS), VALUES)


def program_of(*sources):
    return Program([Cell("code", text, f"cell {n}") for n, text in enumerate(sources, 1)], MANIFEST)


@SEEDED
@given(st.lists(CELLS, max_size=6), VALUES, st.lists(CELLS, max_size=4))
def test_the_whole_plan_agrees_with_running_every_cell(before, value, after):
    cells = [START, *before, f"def answer(x):\n    return x + ({value})", *after]
    everything, planned = {}, {}
    for cell in cells:
        exec(cell, everything)
    for statement in program_of(*cells).whole_plan.statements:
        exec(marshal.loads(statement.code), planned)
    assert planned["answer"](10) == everything["answer"](10)


def test_training_is_not_run_for_an_answer_that_reads_only_definitions():
    program = program_of(START, "def answer(x):\n    return helper(x) + a", "model = train(table)")
    texts = [each.text.partition("\n")[0] for each in program.short_plan(["answer"]).statements]
    assert texts == ["a = 1", "def helper(x):", "def answer(x):"]


PIECES = ["def answer(x):", "    return x", "\n", "%%time\n", "!ls",
          "(", '"""', "@", "\\", "\x00", "?",
          "\t", "class ", "import ", "a = ", "\ud800", "\x0c",
          "%time ", "from a import *", "global a", "x = %", "%%writefile a.py", "%run a",
          ">>> ", "\r", "%%", "return", "yield", "nonlocal a", "await "]  # fmt: skip


@SEEDED
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_no_scratch_cell_breaks_the_reading(text):
    program = program_of("def answer(x):\n    return table", "table = []", text)
    assert program.started("answer")
    assert program.short_plan(["answer"]).statements and program.whole_plan.statements


@pytest.mark.parametrize(
    "cell",
    [
        "!ls -l",
        "files = !ls",
        "x = %time 1 + 1",
        "%matplotlib inline\nimport math",
        "for n in range(2):\n    !echo {n}\n    y = n",
        "y = (3\n% 2)\n!ls",
        "s = '''\n!ls\n%time\n'''\n!ls",
        "!echo it's \\\n  (\ny = 1",
        "len?\ny = 1",
        "\n\n%%time\ny = 1",
        "%%capture out\n!ls\ny = 1",
        "%%timeit\ny = 1",
        "%%bash\ny=1",
        "    y = 1\n    z = 2",
        ">>> def f():\n...     return 1\n>>> y = f()",
        "In [1]: def f():\n   ...:     return 1\n",
    ],
)
def test_a_cell_binds_the_names_that_it_binds_in_ipython(cell):
    transformed = TransformerManager().transform_cell(cell)
    ours, theirs = statements_of(cell), statements_of(transformed)
    assert not any(statement.problem for statement in (*ours, *theirs))
    assert [each.binds for each in ours if each.binds] == [
        each.binds for each in theirs if each.binds
    ]


@pytest.mark.parametrize("line", ["b = b", "!echo hi", "x = %\\", "epoch 3 (loss: 0.5", "f('"])
def test_the_work_of_reading_grows_with_the_notebook(line):
    def calls(lines):
        count = itertools.count()
        sys.setprofile(lambda *event: next(count))
        try:
            program = program_of("b = 1", "def answer(x): return b", f"{line}\n" * lines)
            assert program.short_plan(["answer"]).statements and program.whole_plan.statements
        finally:
            sys.setprofile(None)
        return next(count)

    assert calls(800) < 4.5 * calls(200)
