"""The example in docs/authoring.md, typed in as it stands, gives a course that works."""

import json
import re
import shutil
import sys

import pytest
from desk import kernel_in, run, unpacked_wheel
from support import ROOT, Gradescope, Notebook, labgrade

pytestmark = pytest.mark.slow

NAME = "hw1_layers"
PAGE = (ROOT / "docs" / "authoring.md").read_text(encoding="utf-8")
EXAMPLE = PAGE.partition("\n## A whole example\n")[2].partition("\n## ")[0]


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    root = tmp_path_factory.mktemp("course")
    labgrade("new", NAME, cwd=root)
    blocks = re.findall(r"(?ms)^`(\S+)`[^\n]*:\n\n```\w+\n(.*?)^```", EXAMPLE)
    assert len(blocks) == 7
    for name, text in blocks:
        with (root / name).open("a" if name == "course.toml" else "w", encoding="utf-8") as file:
            file.write(text)
    commands = re.findall(r"(?m)^labgrade (.*)", EXAMPLE)
    said = {line.split()[0]: labgrade(*line.split(), cwd=root).stdout for line in commands}
    assert "100 of 100 points" in said["grade"]
    assert said["audit"].splitlines()[1].split()[1:] == "0 100 4 4 4 4 4/4 13/13".split()  # noqa: SIM905
    return root


@pytest.fixture
def solved(course):
    return Notebook(json.loads((course / "build" / "solutions" / f"{NAME}.ipynb").read_bytes()))


def test_it_is_scored_through_its_bundle(course, solved):
    with Gradescope(course / "build" / "gradescope" / f"{NAME}.zip") as machine:
        assert machine.grade({"work.ipynb": solved}).score == 100
        untuned = machine.grade({"work.ipynb": solved.answer("best_lr", "best_lr = 0.02")})
    assert 95 < untuned.score < 99 and untuned.lost == {"best_lr"}


def test_its_wheel_brings_the_file_to_a_hosted_kernel(course, solved, tmp_path):
    shutil.unpack_archive(course / "build" / "handout.zip", tmp_path / "handout")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    run(*build, cwd=tmp_path / "handout")
    environment = unpacked_wheel(next(tmp_path.glob("*.whl")), tmp_path / "site")
    (tmp_path / "empty").mkdir()
    with kernel_in(tmp_path / "empty", environment) as kernel:
        code = [cell["source"] for cell in solved.cells if cell["cell_type"] == "code"]
        shown = [kernel.run(cell) for cell in code]
    assert [each.error for each in shown] == [""] * len(code)
    assert shown[-1].text.startswith("best_lr: passed.") and "points.csv" not in shown[-1].text
    assert (tmp_path / "empty" / "points.csv").is_file()
