"""The statements that the grader picks give what "Restart and Run All" would give."""

import marshal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labgrade.model.manifest import Exercise, Manifest
from labgrade.model.notebook import Cell
from labgrade.submission.inspection import banned_use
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
def test_the_plan_agrees_with_running_every_cell(before, value, after):
    cells = [START, *before, f"def answer(x):\n    return x + ({value})", *after]
    everything, planned = {}, {}
    for cell in cells:
        exec(cell, everything)
    for statement in program_of(*cells).plan(["answer"]).statements:
        exec(marshal.loads(statement.code), planned)
    assert planned["answer"](10) == everything["answer"](10)


def test_training_is_not_run_for_an_answer_that_reads_only_definitions():
    program = program_of(START, "def answer(x):\n    return helper(x) + a", "model = train(table)")
    texts = [statement.text.partition("\n")[0] for statement in program.plan(["answer"]).statements]
    assert texts == ["a = 1", "def helper(x):", "def answer(x):"]


PIECES = ["def answer(x):", "    return x", "\n", "%%time\n", "!ls",
          "(", '"""', "@", "\\", "\x00", "?",
          "\t", "class ", "import ", "a = ", "\ud800", "\x0c",
          "%time ", "from a import *", "global a"]  # fmt: skip


@SEEDED
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_no_scratch_cell_breaks_the_reading(text):
    program = program_of("def answer(x):\n    return table", "table = []", text)
    assert program.started("answer")
    assert program.plan(["answer"]).statements


@pytest.mark.parametrize(
    ("cells", "banned"),
    [
        (["import torch.nn.functional as F", "def answer(x): return F.unfold(x)"], True),
        (["from torch.nn.functional import unfold as u", "def answer(x): return u(x)"], True),
        (["from torch.nn.functional import *", "def answer(x): return unfold(x)"], True),
        (["def answer(x):\n import torch\n return torch.nn.functional.unfold(x)"], True),
        (["import torch", "def answer(x): return getattr(torch.nn.functional, 'unfold')(x)"], True),
        (
            ["import torch", "cut = torch.nn.functional.unfold", "def answer(x): return cut(x)"],
            True,
        ),
        (["import torch", "nn = torch.nn", "def answer(x): return nn.functional.unfold(x)"], True),
        (["import torch", "def h(x): return torch.unfold(x)", "def answer(x): return h(x)"], True),
        (["def answer(x): return x.unfold(2, 4, 4)"], False),
        (["def unfold(x): return x", "def answer(x): return unfold(x)"], False),
        (
            ["import torch", "def answer(x):\n 'Not torch.unfold.'\n return x  # torch.unfold"],
            False,
        ),
        (
            ["import torch", "def answer(x): return torch.unfold(x)", "def answer(x): return x"],
            False,
        ),
    ],
)
def test_a_ban_covers_the_library_and_nothing_else(cells, banned):
    assert bool(banned_use(program_of(*cells), "answer", ["unfold"])) == banned


@pytest.mark.parametrize(
    ("use", "banned"),
    [
        ("from mine import cut as answer", True),
        ("import mine\ndef answer(x): return mine.cut(x)", True),
        ("from mine import *\ndef answer(x): return cut(x)", True),
        ("from mine import keep\ndef answer(x): return keep(x)", False),
    ],
)
def test_a_ban_follows_an_answer_into_a_helper_file(use, banned):
    mine = "import torch, mine\ndef cut(x): return torch.unfold(x)\ndef keep(x): return mine.keep"
    program = Program([Cell("code", use)], MANIFEST, {"mine.py": mine})
    assert bool(banned_use(program, "answer", ["unfold"])) == banned
