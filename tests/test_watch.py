"""`labgrade grade --watch`, while a notebook is saved under it."""

import os
import queue
import re
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
from desk import Desk, blank, points_of, solved, with_answers

PROMPT = "Watching for saves"


class Watch:
    def __init__(self, process):
        self.process, self._screens = process, queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        screen = ""
        for line in self.process.stdout:
            screen += line
            if PROMPT in line:
                self._screens.put(screen)
                screen = ""
        self._screens.put(f"It ended: {screen}")

    def wait_for(self, text):
        while text not in (screen := self._screens.get(timeout=120)):
            assert PROMPT in screen, screen
        return screen

    def wait_for_points(self, *names):
        return self.wait_for(f"\n{points_of(*names):g} of 40 public points")


@contextmanager
def watching(desk, *arguments, env=None):
    process = subprocess.Popen(
        [sys.executable, "-m", "labgrade", "grade", "--watch", *map(str, arguments)],
        cwd=desk.root,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        # A test run in the background would pass on that it ignores Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        yield Watch(process)
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path / "desk")


@pytest.mark.parametrize("workers", ["fork", "spawn"])
def test_a_save_runs_only_what_has_changed(desk, workers):
    stamped = "import os\ndef grid_mdp(*a, **k):\n    raise ValueError(f'<{os.urandom(8).hex()}>')"
    notebook = with_answers("q_values").answer("grid_mdp", stamped)
    with watching(desk, "a5", env={**os.environ, "LABGRADE_WORKERS": workers}) as watch:
        watch.wait_for_points()
        desk.save(notebook)
        stamps = re.findall(r"<\w{16}>", watch.wait_for_points("q_values"))
        assert stamps

        notebook = notebook.answer("rollout", solved().source("rollout"))
        desk.save(notebook)
        assert re.findall(r"<\w{16}>", watch.wait_for_points("q_values", "rollout")) == stamps

        notebook = notebook.answer("bellman_update", solved().source("bellman_update"))
        desk.save(notebook)
        watch.wait_for_points("q_values", "rollout", "bellman_update")
        desk.save(notebook.answer("q_values", "def q_values(*args): return 0"))
        assert "fix q_values first" in watch.wait_for_points("rollout")


def test_it_survives_accidents_and_stops_on_ctrl_c(desk):
    with watching(desk, "a5") as watch:
        watch.wait_for_points()
        whole = bytes(with_answers("rollout"))
        desk.notebook.write_bytes(whole[: len(whole) // 2])
        watch.wait_for("cut short")
        desk.notebook.unlink()
        watch.wait_for("There is no notebook")
        draft = desk.folder / ".draft"
        draft.write_bytes(whole)
        draft.rename(desk.notebook)
        watch.wait_for_points("rollout")
        watch.process.send_signal(signal.SIGINT)
        assert watch.wait_for("It ended") == "It ended: "
        assert watch.process.wait() == 130


def test_it_follows_helpers_and_updated_tests(desk):
    helper = desk.folder / "mine.py"
    helper.write_text("def rollout(env, policy, seed=None): return 0")
    desk.save(blank().answer("rollout", "from mine import rollout"))
    with watching(desk, desk.notebook) as watch:
        watch.wait_for_points()
        helper.write_text("import numpy as np\n" + solved().source("rollout"))
        watch.wait_for_points("rollout")
        tests = desk.folder / f"test_{desk.folder.name}.py"
        text = tests.read_text(encoding="utf-8")
        tests.write_text(text.replace("work.rollout(", "work.rollout(0, 0, "), encoding="utf-8")
        watch.wait_for_points()


def test_with_no_name_it_shows_whichever_assignment_was_saved(desk):
    with watching(desk) as watch:
        watch.wait_for(PROMPT)
        desk.save(with_answers("rollout"))
        assert watch.wait_for_points("rollout").startswith(desk.folder.name)
