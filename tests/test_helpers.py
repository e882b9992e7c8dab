"""Helper files are found by one rule, wherever the notebook lies and however it loads them."""

import os
import time

import pytest
from support import NAME, as_bytes, zipped

from labgrade.submission.finding import find_submission
from labgrade.submission.helpers import MAX_HELPER_BYTES, helpers_in

UNRELATED = {"unused.py": "", "notes/ops.py": "", "util/unused.py": "", "util/ops.txt": ""}
COURSE_TEST = "from labgrade.testing import exercise\n\n@exercise('hinge')\ndef test_hinge(): ..."


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def everywhere(toy, tmp_path, code, files):
    """Return the helpers, having checked that each way of grading finds the same."""
    notebook = toy.solved.add(code)
    files = {NAME: notebook, **files}
    folder = write(tmp_path / "work", files)
    lone = find_submission(folder / NAME, toy.assignment)
    nested = zipped({f"week 1/{name}": content for name, content in files.items()})
    write(tmp_path, {"work.zip": nested, "submitted.zip": zipped(lone.packed("t1_rows"))})
    for path in (folder, tmp_path / "work.zip", tmp_path / "submitted.zip"):
        assert find_submission(path, toy.assignment).helpers == lone.helpers, path.name
    assert helpers_in(folder, lone.notebook.code) == lone.helpers
    return lone.helpers


USES = {
    "import util.ops": {"util/ops.py": "a = 1"},
    "from util import ops": {"util/__init__.py": "", "util/ops.py": "a = 1"},
    "from util import (\n    ops,\n)": {"util/ops.py": "a = 1"},
    "import one.two.three.deep": {"one/two/three/deep.py": "a = 1"},
    "import sys; sys.path.append('src')\nimport mine": {"src/mine.py": "a = 1"},
    "sys.path.append('my code')\nimport mine": {"my code/mine.py": "a = 1"},
    "%run my-helper.py": {"my-helper.py": "a = 1"},
    "exec(open('h.py').read())": {"h.py": "a = 1"},
    "importlib.import_module('h')": {"h.py": "a = 1"},
    "import first": {"first.py": "import lib.second", "lib/second.py": "import first"},
    "import package": {"package/__init__.py": "from .inner import *", "package/inner.py": "a = 1"},
    "import données": {"données.py": "a = 'é'"},
    "import cells": {"cells.py": '# %%\n"""Text."""\n\n# %%\n# %%time\na = 1\n'},
}


@pytest.mark.parametrize("code", USES)
def test_named_files_are_found_unaltered_and_no_others(toy, tmp_path, code):
    assert everywhere(toy, tmp_path, code, {**UNRELATED, **USES[code]}) == USES[code]


def test_a_helper_keeps_the_encoding_that_it_declares(toy, tmp_path):
    source = "# coding: latin-1\na = 'é'"
    files = {"mine.py": source.encode("latin-1")}
    assert everywhere(toy, tmp_path, "import mine", files) == {"mine.py": source}


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("a = 1".encode("utf-16"), "not UTF-8"),
        ("#" * (MAX_HELPER_BYTES + 1), "limit of 2 MB"),
        ("a = 1\n" * 20_000, "limit of 20,000 lines"),
    ],
    ids=["UTF-16", "too large", "too long"],
)
def test_an_unreadable_helper_says_why_when_it_is_imported(toy, tmp_path, content, reason):
    helpers = everywhere(toy, tmp_path, "import bad, good", {"bad.py": content, "good.py": "a = 1"})
    assert helpers["good.py"] == "a = 1"
    with pytest.raises(ImportError, match=reason):
        exec(helpers["bad.py"])


def test_the_staffs_folders_and_tests_are_never_helpers(toy, tmp_path):
    files = {f"{name}/mine.py": "" for name in ("solutions", "autograder", "build", "lib/build")}
    files.update({"course.toml": "", "test_t1_rows.py": COURSE_TEST})
    code = "# solutions autograder build lib mine test_t1_rows"
    assert list(everywhere(toy, tmp_path, code, files)) == ["lib/build/mine.py"]


def test_links_are_not_followed(toy, tmp_path):
    secret = write(tmp_path / "secret", {"mine.py": "a = 1"})
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "mine.py").symlink_to(secret / "mine.py")
    (tmp_path / "work" / "lib").symlink_to(secret)
    assert everywhere(toy, tmp_path, "import mine, lib.mine", {}) == {}


def test_a_lone_notebook_cannot_name_another_students_folder(toy, tmp_path):
    files = {
        "mine.ipynb": toy.solved.add("import other.answers, spare.answers"),
        "other/handed in": toy.solved,
        "other/answers.py": "",
        f"spare/{NAME}": toy.blank,
        "spare/answers.py": "",
    }
    notebook = write(tmp_path, files) / "mine.ipynb"
    assert list(find_submission(notebook, toy.assignment).helpers) == ["spare/answers.py"]
    assert find_submission(notebook, toy.assignment, alone=True).helpers == {}


def test_only_named_folders_are_listed(toy, tmp_path, monkeypatch):
    files = {NAME: toy.solved.add("import lib.mine"), "lib/mine.py": "", "drive/lib/mine.py": ""}
    write(tmp_path, files)
    listed, scandir = set(), os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.add(path) or scandir(path))
    find_submission(tmp_path / NAME, toy.assignment)
    assert listed == {tmp_path, tmp_path / "lib"}


def test_a_long_chain_of_helpers_takes_linear_time(tmp_path):
    write(tmp_path, {f"m{n}.py": f"import m{n + 1}" for n in range(5_000)})
    started = time.process_time()
    assert len(helpers_in(tmp_path, "import m0")) == 5_000
    assert time.process_time() - started < 3
