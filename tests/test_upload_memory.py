"""The largest uploads that are accepted fit, with the grader, in Gradescope's 768 MB."""

import json
import subprocess
import sys
import time
import zipfile
from contextlib import suppress

import psutil
import pytest
from exports import by_colab, by_jupytext
from support import NAME, Notebook, zipped

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="measures as Linux does")

MB = 1_000_000
EMOJI = "\U0001f600"
SHORT_LINES = "a = [1, 1, 1, 1, 1]\n" * 19_000  # near the limits on both lines and tokens
# Of the 768 MB, the rest is for the judge, the fork server and a worker, all with torch.
READING_MB = 300


def saved(notebook, encoding="utf-8"):
    return json.dumps(notebook.document, ensure_ascii=False).encode(encoding)


def with_output(notebook, text):
    heavy = Notebook(notebook.document)
    heavy.cells[1]["outputs"] = [{"output_type": "stream", "name": "stdout", "text": text}]
    return heavy


def with_pictures(notebook, megabytes, words=780_000):
    """An answer with as much text as is allowed, and pictures of 1 MB each."""
    picture = f"![a](data:image/png;base64,{'A' * MB})"
    return notebook.answer("answer-1", EMOJI + "word " * words + picture * megabytes)


def stored(files, path):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path.read_bytes()


def everything_at_once(toy, scratch):
    files = {f".venv/{n}": b"" for n in range(99_000)}
    files[NAME] = saved(with_pictures(toy.solved.add(SHORT_LINES), 35, words=700_000))
    return {"outer.zip": zipped({"inner.zip": stored(files, scratch)})}


SHAPES = {
    "one emoji in 99 MB of output": lambda toy, _: {
        NAME: saved(with_output(toy.solved, EMOJI + "a" * 99 * MB))
    },
    "UTF-16": lambda toy, _: {
        NAME: saved(with_output(toy.solved, EMOJI + "a" * 49 * MB), "utf-16")
    },
    "millions of items": lambda toy, _: {NAME: saved(with_output(toy.solved, [[]] * 2_900_000))},
    "millions of lines": lambda toy, _: {
        NAME: saved(with_output(toy.solved, ["ab\n"] * 5_900_000))
    },
    "a million cell tags": lambda toy, _: {
        NAME: saved(toy.solved).replace(
            b'"metadata": {}', b'"metadata": [%s{}]' % (b"{}," * 1_300_000), 1
        )
    },
    "a million lines of answer": lambda toy, _: {
        NAME: saved(toy.solved.answer("answer-1", "ab\n" * 990_000))
    },
    "a heading without end": lambda toy, _: {
        NAME: saved(toy.solved.answer("answer-1", "# Q1\n" * 650_000))
    },
    "a script of comments": lambda toy, _: {
        "t1.py": by_jupytext(toy.solved).replace("# The mean", "# a\n" * 990_000 + "#").encode()
    },
    "a cell of pasted numbers": lambda toy, _: {
        NAME: saved(toy.solved.add(f"a = {[1] * 124_000}"))
    },
    "a cell of short lines": lambda toy, _: {NAME: saved(toy.solved.add(SHORT_LINES))},
    "a helper of short lines": lambda toy, _: {
        NAME: saved(toy.solved.hinge_after("lambda: mine").add("from mine import *")),
        "mine.py": b"a = 1\n" * 330_000,
    },
    "pasted pictures": lambda toy, _: {NAME: saved(with_pictures(toy.solved, 95))},
    "a script with pictures": lambda toy, _: {
        "t1.py": by_colab(with_pictures(toy.solved, 95)).encode()
    },
    "many large copies": lambda toy, _: {
        "all.zip": zipped(dict.fromkeys(map(str, range(18)), saved(with_pictures(toy.solved, 12))))
    },
    "pictures and code in a full zip in a zip": everything_at_once,
}

READ = """
import sys
from pathlib import Path
from labgrade.model.course import load_course
from labgrade.submission.finding import find_submission
from labgrade.submission.questions import written_answers

def peak():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024

before = peak()
found = find_submission(Path(sys.argv[1]), load_course(Path(sys.argv[2])).assignment("t1"))
(answer,) = written_answers(found.notebook.cells, found.manifest.cells)
assert found.started and answer.text
print(peak() - before)
"""
QUICK = ("one emoji in 99 MB of output", "pasted pictures")


def shapes(quick):
    slow = pytest.mark.slow
    return [pytest.param(shape, marks=() if shape in quick else slow) for shape in SHAPES]


@pytest.mark.parametrize("shape", shapes(QUICK))
def test_reading_leaves_room_for_the_grader(toy, tmp_path, shape):
    folder = tmp_path / "upload"
    folder.mkdir()
    for name, content in SHAPES[shape](toy, tmp_path / "scratch").items():
        (folder / name).write_bytes(content)
    peak = int(subprocess.check_output([sys.executable, "-c", READ, folder, toy.root]))
    print(f"{shape}: reading took {peak // MB} MB")
    assert peak < READING_MB * MB


@pytest.mark.parametrize("shape", shapes(quick=()))
def test_the_whole_run_fits(toy, gradescope, tmp_path, shape):
    submission = gradescope.root / "submission"
    submission.mkdir()
    for name, content in SHAPES[shape](toy, tmp_path / "scratch").items():
        (submission / name).write_bytes(content)
    run = psutil.Popen(["./run_autograder"], cwd=gradescope.root, env=gradescope.environment)
    peak = 0
    while run.poll() is None:
        with suppress(psutil.Error):
            sizes = [each.memory_full_info() for each in (run, *run.children(recursive=True))]
            # The proportional size counts a page that forked processes share only once. It also
            # splits libraries with the rest of the machine, so they are added again in full.
            peak = max(peak, sum(size.pss for size in sizes) + max(size.shared for size in sizes))
        time.sleep(0.01)
    print(f"{shape}: the run took {peak // MB} MB")
    assert json.loads((gradescope.root / "results" / "results.json").read_bytes())["score"] == 100
    assert 100 * MB < peak < 768 * MB
