"""`make grade` repeats no effect of a scratch cell on the student's machine, and no experiment."""

import json
import os
import re
import sys

import pytest
from desk import COURSE, GRIDWORLD, Desk, run, solved
from support import ROOT

from labgrade.model.manifest import load_manifest
from labgrade.model.notebook import cells_of
from labgrade.submission.program import Program

EFFECTS = """
!touch {home}/made
get_ipython().system('touch {home}/made')
os.system('touch {home}/made')
subprocess.run(['touch', '{home}/made'])
multiprocessing.get_context('spawn').Process(target=os.mkdir, args=['{home}/made']).start()
os.fork() or open('{home}/made', 'w')
os.remove('{home}/model.pt')
shutil.rmtree('{home}/runs', ignore_errors=True)
shutil.move('{home}/model.pt', 'here')
shutil.copy(os.__file__, '{home}/model.pt')
os.truncate('{home}/model.pt', 0)
os.chmod('{home}/model.pt', 0)
open('{home}/model.pt', 'a').write('more')
os.open('{home}/model.pt', os.O_TRUNC)
pathlib.Path('{home}/made').mkdir()
pathlib.Path('{home}/runs/log').unlink()
sqlite3.connect('{home}/made').execute('create table t (x)')
np.save('{home}/made.npy', np.ones(1))
np.ones(1).tofile('{home}/model.pt')
torch.save(torch.ones(1), '{home}/model.pt')
torch.save(torch.ones(1), pathlib.Path('{home}/model.pt'))
torch.jit.trace(torch.neg, torch.ones(1)).save('{home}/model.pt')
torch.from_file('{home}/model.pt', shared=True, size=9).zero_()
shelve.open('{home}/made')
os.mkfifo('{home}/made')
os.symlink('{home}', 'link'); open('link/made', 'w')
threading.Thread(target=os.remove, args=['{home}/model.pt']).start()
os.chdir('{home}'); os.remove('model.pt')
%%writefile {home}/model.pt
"""
IMPORTS = """
import multiprocessing, os, pathlib, shelve, shutil, sqlite3, subprocess, threading
import numpy as np
"""


def state_of(folder):
    paths = sorted(folder.rglob("*"))
    return [(p, p.stat().st_mode, p.is_file() and p.read_bytes()) for p in paths]


@pytest.mark.parametrize("workers", ["fork", "spawn"])
def test_scratch_cells_run_and_change_nothing(tmp_path, workers):
    home, desk = tmp_path / "home", Desk(tmp_path / "desk")
    (home / "runs").mkdir(parents=True)
    (home / "runs" / "log").write_text("log")
    (home / "model.pt").write_text("weights")
    before = state_of(home)
    # The answer passes only if the last cell is run, and so every cell before it.
    answer = "def soft_targets(x, t):\n    return (x / t * torch.ONE).softmax(-1)"
    effects = EFFECTS.format(home=home).strip().split("\n")
    notebook = solved("a4").answer("soft_targets", answer).add(IMPORTS, *effects, "torch.ONE = 1")
    path = desk.root / COURSE.assignment("a4").notebook.relative_to(ROOT)
    path.write_bytes(bytes(notebook))
    command = [sys.executable, "-m", "labgrade", "grade", "a4", "-k", "soft_targets", "--json"]
    printed = run(*command, cwd=desk.root, env={**os.environ, "LABGRADE_WORKERS": workers})
    assert {test["status"] for test in json.loads(printed)["tests"]} == {"passed"}
    assert state_of(home) == before


@pytest.mark.parametrize("assignment", COURSE.assignments, ids=lambda each: each.name)
def test_no_experiment_is_planned_even_with_its_settings_edited(assignment):
    def planned(notebook):
        program = Program(cells_of(notebook.add("scratch = 1").document), load_manifest(assignment))
        texts = [each.text for each in program.whole_plan.statements if each.kind == "other"]
        return [text for text in texts if re.search(r"\w\(", text)]  # those that call something

    notebook = solved(assignment.name)
    edited = [
        {**cell, "source": cell["source"].replace("000", "500").replace("= False", "= True")}
        for cell in notebook.cells
    ]
    assert edited != notebook.cells
    assert planned(notebook.with_cells(edited)) == planned(notebook)
    assert not any(
        word in text for text in planned(notebook) for word in ("show(", "load", "train")
    )


def test_a_statement_that_hangs_leaves_nothing_half_done(toy, grade):
    spoil = "while True:\n    TABLE.append(1)\n    time.sleep(0.01)"
    notebook = toy.solved.hinge_after("assert not TABLE").add("import time\nTABLE = []", spoil)
    assert grade(toy.assignment, notebook).score == 100


def test_slow_cells_do_not_starve_a_quick_one(toy, grade):
    hanging = [f"while {n}: pass" for n in (1, 2)] + ["max(iter(int, 1))", "import os; os.abort()"]
    notebook = toy.solved.hinge_after("torch.ONE").add(*hanging, "torch.ONE = 1")
    assert grade(toy.assignment, notebook).score == 100


def test_the_course_works_under_any_path(tmp_path):
    desk = Desk(tmp_path / "closed" / "[CS7] labs $HOME::x")
    desk.save(solved(GRIDWORLD.name))
    watch = "import sys\nsys.addaudithook(lambda event, a: event in ('os.scandir', 'os.listdir')"
    watch += f" and str(a[0]) == {str(tmp_path / 'closed')!r} and print('LISTED'))\n"
    code = f"{watch}from labgrade.cli import main\nmain(['grade', 'a5'])"
    printed = run(sys.executable, "-c", code, cwd=desk.root)
    assert "40 of 40" in printed and "LISTED" not in printed  # its mode may forbid that
