"""Notebooks and exported scripts are read into cells."""

import ast
import json
import time
from contextlib import suppress
from unittest import mock

import pytest
from exports import COLAB_NOTICE, EXPORTERS, by_colab, by_nbconvert
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, Notebook

from labgrade.model.errors import Refusal
from labgrade.submission import text
from labgrade.submission.notebook import read_notebook, read_script

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=400)
KEYS = ["cells", "source", "cell_type", "metadata", "worksheets", "labgrade", "attachments"]
JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["code", "x = 1"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
)


@SEEDED
@given(JSON)
def test_any_json_is_read_or_refused(document):
    with suppress(Refusal):
        assert isinstance(read_notebook("a.ipynb", json.dumps(document).encode()).code, str)


AWKWARD = st.lists(st.sampled_from([*'"\\[]{}:, \n😀a', "outputs"])).map("".join)
OUTPUTS = st.recursive(
    AWKWARD | st.floats(), lambda inner: st.lists(inner) | st.dictionaries(AWKWARD, inner)
)
CELLS = st.fixed_dictionaries(
    {
        "outputs": st.lists(OUTPUTS, max_size=2),
        "cell_type": st.just("code"),
        "source": AWKWARD | st.lists(AWKWARD, max_size=3),
    }
)


@settings(SEEDED, max_examples=100)
@given(
    st.lists(CELLS, max_size=3),
    st.integers(1, 40),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.booleans(),
)
def test_reading_in_blocks_gives_what_reading_whole_does(cells, block, encoding, escaped):
    document = {"metadata": {"widgets": {"state": "." * 3_000}}, "cells": cells}
    content = json.dumps(document, indent=1, ensure_ascii=escaped).encode(encoding)
    whole = read_notebook("a.ipynb", content)
    with mock.patch.multiple(text, _BLOCK_BYTES=block, MAX_TEXT_CHARACTERS=3_000):
        assert read_notebook("a.ipynb", content) == whole


def cells_in(script):
    return read_script("mine.py", script.encode()).cells


def code_in(script):
    return [cell.source for cell in cells_in(script) if cell.kind == "code"]


def words(cells):
    return [word for cell in cells if cell.kind != "code" for word in cell.source.split()]


@pytest.mark.parametrize("export", EXPORTERS)
@pytest.mark.parametrize("path", sorted(ROOT.glob("assignments/*/*.ipynb")), ids=lambda p: p.stem)
def test_an_export_keeps_the_code_and_the_markdown(path, export):
    original = read_notebook(path.name, path.read_bytes())
    exported = read_script("mine.py", export(Notebook(json.loads(path.read_bytes()))).encode())
    assert ast.dump(ast.parse(exported.code)) == ast.dump(ast.parse(original.code))
    prose = words(original.cells)
    assert words(exported.cells)[-len(prose) :] == prose
    if export is not by_colab:
        written = {cell.source for cell in exported.cells}
        assert written >= {cell.source for cell in original.cells if cell.kind == "code"}


@pytest.mark.parametrize("export", EXPORTERS)
@pytest.mark.parametrize("magic", ["%%writefile mine.py", "%%writefile -a mine.py", "%%time"])
def test_a_cell_magic_comes_back_as_a_cell_of_its_own(toy, export, magic):
    cell = f"{magic}\ndef f():\n\n    # one\n    return 1"
    script = export(toy.solved.add("a = 1", cell, "# two\nb = 2"))
    assert cell in map(str.rstrip, code_in(script))


@pytest.mark.parametrize("export", EXPORTERS)
def test_a_line_magic_comes_back(toy, export):
    code = code_in(export(toy.solved.add("if True:\n    %run mine.py")))[-1]
    if export is by_nbconvert:
        assert code == "if True:\n    get_ipython().run_line_magic('run', 'mine.py')"
    else:
        assert code == "if True:\n    %run mine.py"


@pytest.mark.parametrize("export", EXPORTERS)
def test_each_line_is_placed_where_the_script_has_it(toy, export):
    script = export(toy.solved.add("%run mine.py\na = 1", "%%time\n\nb = 2"))
    lines = script.split("\n")
    for cell in cells_in(script):
        for number, line in enumerate(cell.source.split("\n"), start=1):
            if cell.script:
                assert line in lines[int(cell.place(number).removeprefix("mine.py, line ")) - 1]
            else:
                start = next(n for n, each in enumerate(lines, 1) if "run_cell_magic" in each)
                assert cell.place(number) == f"the cell at line {start} of mine.py, line {number}"


@pytest.mark.parametrize(
    "code",
    [
        'text = """\n\n"""\n\nother = """\n\n"""',
        'texts = [\n\n"""one"""\n\n]',
        'def f():\n    a = 1\n\n"""old"""\n\n    return a',
        "def f():\n    a = 1\n# %%\n    return a",
        "def f():\n    a = 1\n# ## Question 1\n    return a",
        f"text = '''\n{COLAB_NOTICE}\n# %%time\n'''",
        "# %%time\na = 1\n# %run old.py",
    ],
)
def test_what_only_looks_like_a_new_cell_is_left_as_it_is(code):
    assert code_in(code) == [code]


@pytest.mark.parametrize(
    "prose",
    [
        'It said "no"',
        "It ends in \\",
        "Don't\nuse \\N or \\x",
        'As in\n```\ndef f():\n    """Doc."""\n\n    return 1\n```',
        'As in\n```\ndef f():\n    """\n    Doc.\n    """\n\n    return 1\n```',
        'One """ alone\nand more',
    ],
)
def test_quotes_in_colabs_markdown_take_no_code_with_them(toy, prose):
    cells = [
        {"cell_type": "code", "source": "a = 1"},
        {"cell_type": "markdown", "source": prose},
        {"cell_type": "code", "source": "b = 2"},
        {"cell_type": "markdown", "source": "The\nend"},
    ]
    read = cells_in(by_colab(toy.blank.with_cells(cells)))
    assert [cell.source for cell in read[2:]] == [cell["source"] for cell in cells]


def test_a_students_own_string_in_colabs_export_takes_no_code_with_it(toy):
    script = by_colab(toy.blank.add('"""\nold = 1"""\na = 1', '"""\nb = 1\n"""', "c = 1"))
    assert code_in(script)[-2:] == ["a = 1", "c = 1"]


def test_code_under_a_markdown_marker_still_runs():
    assert code_in("# %% [markdown]\n# Text.\n\na = 1\n") == ["a = 1"]


PIECES = ["\n", "\n\n", '"""', "'", "\\", "# ", "# %%", " [markdown]", "# In[ ]:", COLAB_NOTICE,
          "%%time", "a = 1", "    ", "# ## Question 1", ")",
          "get_ipython().run_cell_magic("]  # fmt: skip


@SEEDED
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_splitting_any_text_loses_and_repeats_nothing(script):
    script = script.replace(COLAB_NOTICE, f"{COLAB_NOTICE}\n").replace("# %%", "# %%\n")
    kept = "".join(cell.source for cell in cells_in(script))
    assert kept.count("a = 1") == script.count("a = 1")


@pytest.mark.parametrize("start", ["", "# In[ ]:\n", "# %%\n"])
def test_no_text_takes_more_than_linear_time(start):
    for piece in [*PIECES, *(f"{piece}\n" for piece in PIECES), '"""a"""\n    b\n', "A" * 9_999]:
        started = time.process_time()
        with suppress(Refusal):
            cells_in(start + piece * (100_000 // len(piece)) + "\n    b")
        assert time.process_time() - started < 0.7, repr(piece[:40])
