"""Whatever a file has been through, work that is there is graded. All through run_autograder."""

import json

import pytest
from support import NAME, ROOT, Notebook, zipped

WRONG_HINGE = "def hinge(x, margin):\n    return x.sum()"


def script(notebook, cell_format="{}\n\n"):
    return "".join(
        cell_format.format(c["source"]) for c in notebook.cells if c["cell_type"] == "code"
    )


def colab_script(notebook):
    timed = notebook.source("hinge")
    commented = "".join(f"# {line}\n" for line in ["%%time", *timed.split("\n")])
    header = "# Commented out IPython magic to ensure Python compatibility.\n"
    return '"""# Rows"""\n\n!pip install einops\n\n' + script(notebook).replace(
        timed, header + commented
    )


def nbconvert_script(notebook):
    timed = notebook.source("hinge")
    call = f"get_ipython().run_cell_magic('time', '', {timed!r})"
    return script(notebook, "# In[ ]:\n\n\n{}\n\n\n").replace(timed, call)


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
    "as released": lambda t: {NAME: t.solved},
    "downloaded twice": lambda t: {"t1_rows (1).ipynb": t.solved},
    "a copy": lambda t: {"Copy of t1_rows.ipynb": t.solved},
    "upper case": lambda t: {"T1_ROWS.IPYNB": t.solved},
    "renamed by a browser": lambda t: {"t1_rows.ipynb.json": t.solved},
    "zipped on a Mac": lambda t: {
        "work.zip": zipped(
            {
                f"work/week 1/{NAME}": t.solved,
                f"__MACOSX/work/week 1/._{NAME}": b"\x00\x05\x16\x07",
                "work/week 1/.ipynb_checkpoints/t1_rows-checkpoint.ipynb": t.solved.add(
                    WRONG_HINGE
                ),
            }
        )
    },
    "zipped on Windows": lambda t: {"work.zip": zipped({f"work\\é\\{NAME}": t.solved})},
    "a zip in a zip": lambda t: {"outer.zip": zipped({"inner.zip": zipped({NAME: t.solved})})},
    "the whole workspace": lambda t: {
        f"course/assignments/t1_rows/{NAME}": t.solved,
        "course/assignments/a5_gridworld/a5_gridworld.ipynb": other_notebook(),
        "course/build/submissions/t1_rows.zip": zipped({NAME: t.solved.add(WRONG_HINGE)}),
        "course/.venv/lib/example.ipynb": "not a notebook",
    },
    "two identical copies": lambda t: {"one.ipynb": t.solved, "two.ipynb": t.solved},
    "a script": lambda t: {"t1_rows.py": script(t.solved)},
    "Colab's script": lambda t: {"t1_rows.py": colab_script(t.solved)},
    "nbconvert's script": lambda t: {"t1_rows.py": nbconvert_script(t.solved)},
    "a script from Notepad": lambda t: {
        "t1_rows.py": "\ufeff" + script(t.solved).replace("\n", "\r\n")
    },
    "byte-order mark and CRLF": lambda t: {
        NAME: b"\xef\xbb\xbf" + bytes(t.solved).replace(b"\n", b"\r\n").replace(b"\\n", b"\\r\\n")
    },
    "UTF-16 from PowerShell": lambda t: {NAME: bytes(t.solved).decode().encode("utf-16")},
    "50 MB of images": lambda t: {NAME: with_images(t.solved)},
    "no ids or metadata": lambda t: {NAME: stripped(t.solved)},
    "format 3": lambda t: {NAME: version_3(t.solved)},
}


@pytest.mark.parametrize("case", FULL)
def test_work_that_is_there_gets_full_marks(toy, gradescope, case):
    results = gradescope.grade(FULL[case](toy))
    assert results.score == 100, results.visible
    assert "older release" not in results.visible


def test_a_filled_copy_beats_a_blank_one_with_the_released_name(toy, gradescope):
    results = gradescope.grade({NAME: toy.blank, "mine.ipynb": toy.solved})
    assert results.score == 100
    assert f"Graded mine.ipynb, and not {NAME}." in results.visible


def test_the_released_name_settles_two_filled_copies(toy, gradescope):
    results = gradescope.grade({NAME: toy.solved.add(WRONG_HINGE), "a.ipynb": toy.solved})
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
    "nothing": (lambda t: {}, ["no files", NAME]),
    "only a PDF": (lambda t: {"t1_rows.pdf": b"%PDF-1.7"}, ["only t1_rows.pdf", NAME]),
    "only HTML": (lambda t: {"t1_rows.html": "<html>"}, ["only t1_rows.html", NAME]),
    "an empty file": (lambda t: {NAME: b""}, [f"{NAME} is empty"]),
    "a truncated file": (lambda t: {NAME: bytes(t.solved)[:900]}, ["cut short"]),
    "JSON of another kind": (lambda t: {NAME: "[1, 2]"}, ["not a notebook"]),
    "a truncated zip": (
        lambda t: {"t1.zip": zipped({NAME: t.solved})[:200]},
        ["t1.zip is empty, cut"],
    ),
    "another assignment": (
        lambda t: {NAME: other_notebook()},
        ["for a5_gridworld, but this is t1_rows"],
    ),
    "a git conflict": (lambda t: {NAME: conflicted(t.solved)}, ["git conflict"]),
    "two different copies": (
        lambda t: {"a.ipynb": t.solved, "b.ipynb": t.solved.add(WRONG_HINGE)},
        ["a.ipynb, b.ipynb", NAME],
    ),
    "a huge notebook": (
        lambda t: {"t1.zip": zipped({NAME: b" " * 101_000_000})},
        ["limit of 100 MB"],
    ),
    "a huge total": (
        lambda t: {"t1.zip": zipped({f"{n}.ipynb": b" " * 80_000_000 for n in range(4)})},
        ["unpacks to over 300 MB"],
    ),
    "endless lists": (lambda t: {NAME: b"[" + b"[]," * 20_000_000}, ["Clear its outputs"]),
    "too many files": (
        lambda t: {"t1.zip": zipped({f"{n}.txt": b"" for n in range(20_001)})},
        ["over 20,000 files"],
    ),
    "zips without end": (lambda t: {"t1.zip": nested(zipped({NAME: t.solved}), 5)}, ["deep"]),
    "too much code": (lambda t: {NAME: t.solved.add("x = 1\n" * 200_000)}, ["characters of code"]),
}


@pytest.mark.parametrize("case", REFUSED)
def test_an_upload_that_cannot_be_graded_is_told_why(toy, gradescope, case):
    make, phrases = REFUSED[case]
    results = gradescope.grade(make(toy))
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


def test_an_older_release_is_graded_and_told_so(toy, gradescope):
    older = Notebook(toy.solved.document)
    older.document["metadata"]["labgrade"]["release"] = "0123456789ab"
    results = gradescope.grade(older)
    assert results.score == 100
    assert "older release" in results.visible
