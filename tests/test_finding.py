"""A notebook is known by its content, whatever it is called and whatever lies beside it."""

import json
import os
from pathlib import Path

import psutil
import pytest
from exports import EXPORTERS, by_colab
from support import NAME, as_bytes, zipped

from labgrade.model.errors import Refusal
from labgrade.model.manifest import load_manifest
from labgrade.submission.finding import find_submission, identify

DRAFT = "def hinge(x, margin):\n    return x.sum()"


@pytest.fixture
def find(toy, tmp_path):
    """`find(files)` writes them in a folder, and returns the submission that is found there."""

    def write_and_find(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(as_bytes(content))
        return find_submission(tmp_path, toy.assignment)

    return write_and_find


def colab_order(notebook):
    """Colab writes the metadata first, and widgets can make it very long."""
    metadata = {"widgets": {"state": "." * 100_000}}
    return json.dumps({"nbformat": 4, "metadata": metadata, "cells": notebook.cells})


@pytest.mark.parametrize(
    "name", ["t1.json", "t1", "t1.txt", "t1.py", "t1.html", "t1.zip", "test_1"]
)
@pytest.mark.parametrize("save", [bytes, colab_order, lambda n: bytes(n).decode().encode("utf-16")])
def test_a_notebook_under_any_name(toy, tmp_path, find, name, save):
    found = find({name: save(toy.solved), NAME: toy.blank})
    assert found.notes == (f"Graded {name}, and not {NAME}.",)
    assert found.packed("t1_rows") == {NAME: as_bytes(save(toy.solved))}
    assert identify(tmp_path / name, toy.assignment.course) == [toy.assignment]


@pytest.mark.parametrize("name", ["t1.py.html", "t1", "t1.txt", "t1.ipynb", "test_1.py"])
@pytest.mark.parametrize("export", EXPORTERS)
def test_a_script_under_any_name(toy, tmp_path, find, name, export):
    script = export(toy.solved)
    found = find({name: script})
    assert found.started and not found.notes
    assert found.packed("t1_rows") == {"t1_rows.py": script.encode()}
    assert identify(tmp_path / name, toy.assignment.course) == [toy.assignment]


@pytest.mark.parametrize("name", ["work", "work.zip.txt", "work.ipynb", "work.rar"])
def test_a_zip_under_any_name(toy, find, name):
    found = find({name: zipped({"inner.bin": zipped({"mine": toy.solved})})})
    assert (str(found.file.path), found.notes) == (f"{name}/inner.bin/mine", ())


def test_the_courses_files_and_notes_are_not_submissions(toy, find):
    tests = toy.assignment.public_tests.read_text() + DRAFT
    files = {
        "manifest.json": load_manifest(toy.assignment).to_json(),
        "test_t1_rows.py": tests,
        "tests.txt": tests,
        "test_mine.py": "from mine import hinge\n\ndef test_hinge(): ...",
        "notes.md": f"# Notes\nI tried this:\n```\n{DRAFT}\n```",
        "page.html": f"<html><pre>\n{DRAFT}\n</pre>",
        "index.json": '{"metadata": {"size": 1}}',
        "model.pt": zipped({"data.pkl": b"\x80"})[:-10],
    }
    with pytest.raises(Refusal, match="There is no notebook"):
        find(files)
    found = find({NAME: toy.blank})
    assert (found.started, found.notes) == (False, ())


def test_the_other_filled_in_copies_are_listed(toy, find):
    found = find({NAME: toy.solved, "copy.json": toy.solved.add(DRAFT), "blank.ipynb": toy.blank})
    assert [str(file.path) for file in found.other_copies] == ["copy.json"]


def test_a_renamed_copy_is_not_passed_over_in_silence(toy, find):
    with pytest.raises(Refusal, match="different filled-in copies: a.ipynb, b.json"):
        find({"a.ipynb": toy.solved.add(DRAFT), "b.json": toy.solved})


def test_an_editors_backup_does_not_compete(toy, find):
    found = find({"a.ipynb": toy.solved, "a.ipynb~": toy.solved.add(DRAFT)})
    assert found.file.path.name == "a.ipynb"


def test_a_scripts_helper_is_no_second_copy(toy, find):
    script = by_colab(toy.solved.answer("hinge", "from answers import hinge"))
    found = find({"mine.py": script, "answers.py": DRAFT})
    assert (found.file.path.name, found.helpers) == ("mine.py", {"answers.py": DRAFT})
    assert (found.other_copies, found.notes) == ((), ())


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="counts bytes as Linux does")
def test_large_unrelated_files_are_not_read(toy, tmp_path, find):
    noise = os.urandom(3_000_000)
    files = {"model.pt": zipped({"data": noise}), "data.zip": zipped({"data": noise})}
    files.update({"data.json": json.dumps({"metadata": noise.hex()}), "log.txt": noise.hex()})
    find({NAME: toy.blank, **files})
    before = psutil.Process().io_counters().read_chars
    find_submission(tmp_path, toy.assignment)
    assert psutil.Process().io_counters().read_chars - before < 1_000_000


@pytest.mark.skipif(os.name == "nt", reason="counts file descriptors")
def test_no_zip_is_left_open(toy, find):
    before = psutil.Process().num_fds()
    found = find({f"{n}.zip": zipped({NAME: toy.solved}) for n in range(10)})
    assert psutil.Process().num_fds() <= before
    assert found.file.content == bytes(toy.solved)


def test_copies_that_are_too_long_together_are_refused(toy, find):
    with pytest.raises(Refusal, match="too many copies"):
        find({f"{n}.ipynb": toy.solved.add(f"# {n}\n" * 15_000) for n in range(2)})


def test_a_zip_inside_a_zip_that_would_not_fit_in_memory_is_passed_over(toy, find):
    files = {"a.zip": bytes(30_000_000), "b.zip": bytes(30_000_000), NAME: toy.solved}
    assert "b.zip is past the limit of 50 MB" in find({"all.zip": zipped(files)}).notes[1]


def test_a_zip_with_too_many_entries_is_refused_before_they_are_listed(find):
    index = b"PK\x01\x02".ljust(46, b"\0") * 100_001
    end = b"PK\x05\x06" + bytes(8) + len(index).to_bytes(4, "little") + bytes(6)
    with pytest.raises(Refusal, match="over 100,000 files"):
        find({"all.zip": index + end})


def test_endless_copies_are_refused(toy, find):
    with pytest.raises(Refusal, match="too many copies"):
        find({"all.zip": zipped({f"{n}.ipynb": toy.solved for n in range(201)})})
