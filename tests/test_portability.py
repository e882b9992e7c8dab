"""What Windows and macOS would ask of the students' commands, as far as Linux can pose it."""

import json
import sys

import pytest
from desk import (
    COURSE,
    Desk,
    as_released,
    blank,
    kernel_in,
    like_windows,
    points_of,
    run,
    solved,
    with_answers,
)
from support import Notebook

from labgrade.authoring.handout import handout
from labgrade.model.documents import write_zip

ODD = "def q_values(values, transitions, rewards, gamma):\n    raise ValueError('γ → é')"


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("portable")
    desk = Desk(folder / "Mes cours d'été", unpack=False)
    desk.env = like_windows(folder, "nbgrader", "jupytext")
    desk.command = lambda *words: run(
        sys.executable, "-m", "labgrade", *words, cwd=desk.root, env=desk.env
    )
    desk.root.mkdir()
    desk.command("init", ".")
    return desk


def test_the_stand_in_is_in_force(desk):
    code = "import os, locale; print(hasattr(os, 'fork'), locale.getpreferredencoding())"
    forks, encoding = run(sys.executable, "-c", code, cwd=desk.root, env=desk.env).split()
    assert forks == "False" and "utf" not in encoding.lower()


def test_grade_and_submit_with_windows_files(desk):
    helper = "# résumé\nimport numpy as np\n" + solved().source("rollout")
    (desk.folder / "mine.py").write_text(helper, encoding="utf-8-sig", newline="\r\n")
    notebook = with_answers("discounted_returns").answer("q_values", ODD)
    notebook = notebook.answer("rollout", "from mine import rollout")
    desk.notebook.write_bytes(b"\xef\xbb\xbf" + bytes(notebook).replace(b"\n", b"\r\n"))
    for command in ("grade", "submit"):
        printed = desk.command(command, "a5")
        assert f"{points_of('rollout', 'discounted_returns'):g} of 40" in printed
        assert "ValueError: ? ?" in printed
    assert "mine.py" in printed


@pytest.mark.parametrize(
    "accident, said",
    [
        ("import os; os._exit(1)", "ended or crashed"),
        ("while True: pass", "ran past the time limit"),
    ],
)
def test_a_spawned_worker_is_replaced_after_an_accident(desk, accident, said):
    settings = desk.root / "course.toml"
    original = settings.read_text()
    settings.write_text(original.replace("test_seconds = 5", "test_seconds = 1"))
    desk.save(with_answers("q_values").answer("rollout", f"def rollout(*a, **k):\n    {accident}"))
    printed = desk.command("grade", "a5")
    settings.write_text(original)
    assert said in printed and f"{points_of('q_values'):g} of 40" in printed


def test_a_torch_assignment_gets_full_marks(desk):
    assignment = COURSE.assignment("a3")
    path = desk.root / assignment.notebook.relative_to(COURSE.root)
    path.write_bytes(bytes(solved(assignment.name)))
    assert "40 of 40" in desk.command("grade", "a3")


def test_update_from_a_zip(desk):
    older = as_released(blank().with_cells(blank().cells[1:]))
    desk.save(older.answer("q_values", ODD))
    write_zip(desk.root.parent / "handout.zip", handout(COURSE))
    assert "with your work carried in" in desk.command("update", desk.root.parent / "handout.zip")
    updated = Notebook(json.loads(desk.notebook.read_bytes()))
    assert updated.cells[0] == blank().cells[0] and updated.source("q_values") == ODD


def test_check_works(desk):
    with kernel_in(desk.folder, desk.env) as kernel:
        kernel.run(solved().source("setup"), "import numpy as np", solved().source("rollout"))
        assert "2 of 2 public tests pass" in kernel.run('check("rollout")').text
        assert "γ → é" in kernel.run(ODD, 'check("q_values")').html
