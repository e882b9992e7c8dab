"""Whatever a file has been through, work that is there is graded."""

import json

import pytest
from exports import by_colab, by_jupytext, by_nbconvert
from support import NAME, ROOT, Notebook, zipped

WRONG_HINGE = "def hinge(x, margin):\n    return x.sum()"


def script(notebook):
    return "\n\n".join(cell["source"] for cell in notebook.cells if cell["cell_type"] == "code")


def with_magics(notebook):
    """One answer is timed, and another is imported from a file that a cell writes."""
    written = f"%%writefile mine.py\n{notebook.source('centre')}"
    notebook = notebook.answer("hinge", f"%%time\n{notebook.source('hinge')}")
    notebook = notebook.answer("centre", "from mine import centre")
    return notebook.insert(notebook.index("centre"), "!pip install einops", written)


def with_images(notebook):
    heavy = Notebook(notebook.document)
    output = {"output_type": "display_data", "metadata": {}, "data": {"image/png": "A" * 1_000_000}}
    heavy.cells[1]["outputs"] = [output] * 50
    return heavy


def stripped(notebook):
    cells = [{"cell_type": cell["cell_type"], "source": cell["source"]} for cell in notebook.cells]
    kernel = {"kernelspec": {"name": "conda-env-mine", "display_name": "Mine"}}
    return json.dumps({"nbformat": 4, "nbformat_minor": 0, "metadata": kernel, "cells": cells})


def version_3(notebook):
    cells = [
        {"cell_type": cell["cell_type"], "input" if "outputs" in cell else "source": cell["source"]}
        for cell in notebook.cells
    ]
    return json.dumps({"nbformat": 3, "metadata": {}, "worksheets": [{"cells": cells}]})


def other_notebook():
    return (ROOT / "assignments" / "a5_gridworld" / "a5_gridworld.ipynb").read_bytes()


FULL = {
    "as released": lambda toy: {NAME: toy.solved},
    "downloaded twice": lambda toy: {"t1_rows (1).ipynb": toy.solved},
    "a copy": lambda toy: {"Copy of t1_rows.ipynb": toy.solved},
    "upper case": lambda toy: {"T1_ROWS.IPYNB": toy.solved},
    "renamed by a browser": lambda toy: {"t1_rows.json": toy.solved},
    "a zip under another name": lambda toy: {"t1_rows": zipped({NAME: toy.solved})},
    "zipped on a Mac": lambda toy: {
        "work.zip": zipped(
            {
                f"work/week 1/{NAME}": toy.solved,
                f"__MACOSX/work/week 1/._{NAME}": b"\x00\x05\x16\x07",
                "work/week 1/.ipynb_checkpoints/t1_rows-checkpoint.ipynb": toy.solved.add(
                    WRONG_HINGE
                ),
            }
        )
    },
    "zipped on Windows": lambda toy: {"work.zip": zipped({f"work\\é\\{NAME}": toy.solved})},
    "a zip in a zip": lambda toy: {"outer.zip": zipped({"inner.zip": zipped({NAME: toy.solved})})},
    "the whole workspace": lambda toy: {
        f"course/assignments/t1_rows/{NAME}": toy.solved,
        "course/assignments/a5_gridworld/a5_gridworld.ipynb": other_notebook(),
        "course/build/submissions/t1_rows.zip": zipped({NAME: toy.solved.add(WRONG_HINGE)}),
        "course/.venv/lib/example.ipynb": "not a notebook",
    },
    "two identical copies": lambda toy: {"one.ipynb": toy.solved, "two.ipynb": toy.solved},
    "a script": lambda toy: {"t1_rows.py": script(toy.solved)},
    "Colab's script": lambda toy: {"t1_rows.py": by_colab(with_magics(toy.solved))},
    "nbconvert's script": lambda toy: {"t1_rows.py": by_nbconvert(with_magics(toy.solved))},
    "jupytext's script": lambda toy: {"t1_rows.py": by_jupytext(with_magics(toy.solved))},
    "a script renamed by a browser": lambda toy: {"t1_rows.py.html": script(toy.solved)},
    "a script from Notepad": lambda toy: {
        "t1_rows.py": "\ufeff" + script(toy.solved).replace("\n", "\r\n")
    },
    "byte-order mark and CRLF": lambda toy: {
        NAME: b"\xef\xbb\xbf" + bytes(toy.solved).replace(b"\n", b"\r\n").replace(b"\\n", b"\\r\\n")
    },
    "UTF-16 from PowerShell": lambda toy: {NAME: bytes(toy.solved).decode().encode("utf-16")},
    "50 MB of images": lambda toy: {NAME: with_images(toy.solved)},
    "no ids or metadata": lambda toy: {NAME: stripped(toy.solved)},
    "format 3": lambda toy: {NAME: version_3(toy.solved)},
}


@pytest.mark.parametrize("case", FULL)
def test_work_that_is_there_gets_full_marks(toy, results_of, case):
    results = results_of(FULL[case](toy))
    assert results.score == 100, results.visible
    assert "older release" not in results.visible


def test_a_filled_copy_beats_a_blank_one_with_the_released_name(toy, gradescope):
    results = gradescope.grade({NAME: toy.blank, "mine.ipynb": toy.solved})
    assert results.score == 100
    assert f"Graded mine.ipynb, and not {NAME}." in results.visible


def test_the_released_name_settles_two_filled_copies(toy, results_of):
    results = results_of({NAME: toy.solved.add(WRONG_HINGE), "a.ipynb": toy.solved})
    assert results.lost == {"hinge"}
    assert f"Graded {NAME}, and not a.ipynb." in results.visible


def conflicted(notebook):
    line = b' "nbformat": 4,\n'
    return bytes(notebook).replace(
        line, b"<<<<<<< HEAD\n%s=======\n%s>>>>>>> main\n" % (line, line)
    )


def nested(content, depth):
    return nested(zipped({"again.zip": content}), depth - 1) if depth else content


REFUSED = {
    "nothing": (lambda toy: {}, ["no files", NAME]),
    "only a PDF": (lambda toy: {"t1_rows.pdf": b"%PDF-1.7"}, ["only t1_rows.pdf", NAME]),
    "only HTML": (lambda toy: {"t1_rows.html": "<html>"}, ["only t1_rows.html", NAME]),
    "an empty file": (lambda toy: {NAME: b""}, [f"{NAME} is empty"]),
    "a truncated file": (lambda toy: {NAME: bytes(toy.solved)[:900]}, ["cut short"]),
    "JSON of another kind": (lambda toy: {NAME: "[1, 2]"}, ["not a notebook"]),
    "a truncated zip": (
        lambda toy: {"t1.zip": zipped({NAME: toy.solved})[:200]},
        ["t1.zip is empty, cut"],
    ),
    "another assignment": (
        lambda toy: {NAME: other_notebook()},
        ["for a5_gridworld, but this is t1_rows"],
    ),
    "a git conflict": (lambda toy: {NAME: conflicted(toy.solved)}, ["git conflict"]),
    "two different copies": (
        lambda toy: {"a.ipynb": toy.solved, "b.ipynb": toy.solved.add(WRONG_HINGE)},
        ["a.ipynb, b.ipynb", NAME],
    ),
    "a huge notebook": (
        lambda toy: {"t1.zip": zipped({NAME: b" " * 101_000_000})},
        ["limit of 100 MB"],
    ),
    "a huge total": (
        lambda toy: {"t1.zip": zipped({f"{n}.ipynb": b" " * 80_000_000 for n in range(4)})},
        ["unpacks to over 300 MB"],
    ),
    "endless lists": (lambda toy: {NAME: b"[" + b"[]," * 20_000_000}, ["Clear its outputs"]),
    "too many files": (
        lambda toy: {"t1.zip": zipped({f"{n}.txt": b"" for n in range(20_001)})},
        ["over 20,000 files"],
    ),
    "zips without end": (lambda toy: {"t1.zip": nested(zipped({NAME: toy.solved}), 5)}, ["deep"]),
    "too many lines": (
        lambda toy: {NAME: toy.solved.add("def f(): pass\n" + "x;x\n" * 10_000)},
        ["20,000 lines"],
    ),
    "too many numbers": (
        lambda toy: {NAME: toy.solved.add("def f(): " + "1," * 125_000)},
        ["words and symbols"],
    ),
    "too much text": (
        lambda toy: {NAME: toy.solved.answer("answer-1", "log " * 1_000_000)},
        ["characters of text"],
    ),
    "too much code": (lambda toy: {NAME: toy.solved.add("#" * 1_000_000)}, ["characters of code"]),
}


@pytest.mark.parametrize("case", REFUSED)
def test_an_upload_that_cannot_be_graded_is_told_why(toy, results_of, case):
    make, phrases = REFUSED[case]
    results = results_of(make(toy))
    assert results.score == 0
    for phrase in phrases:
        assert phrase in results.report["output"]


def test_no_path_in_a_zip_escapes(toy, gradescope):
    outside = gradescope.root / "escaped.py"
    notebook = toy.solved.hinge_after("import escaped")
    files = {NAME: notebook, "../../escaped.py": "", str(outside): ""}
    upload = zipped(files)
    assert gradescope.grade({"t1.zip": upload}).score == 100
    assert not list(gradescope.root.rglob("escaped.py"))


def test_an_older_release_is_graded_and_told_so(toy, results_of):
    older = Notebook(toy.solved.document)
    older.document["metadata"]["labgrade"]["release"] = "0123456789ab"
    results = results_of(older)
    assert results.score == 100
    assert "older release" in results.visible
