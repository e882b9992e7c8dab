"""A pause, a kill, a full disk or a missing capability is never charged to the student."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest
from desk import GRIDWORLD, solved
from support import ROOT
from test_guards import use_system_python

from labgrade.model.errors import Fault
from labgrade.sandbox.host import deadline

NAME = "discounted_returns"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def after(line):
    right = solved().source(NAME).replace(f"def {NAME}", "def right")
    answer = f"def {NAME}(rewards, gamma):\n    {line}\n    return right(rewards, gamma)"
    return solved().answer(NAME, f"import os, time\n{right}\n{answer}")


@contextmanager
def grading(tmp_path, notebook, temporary=None, course=ROOT):
    """Yield `labgrade grade` and its worker, once that is inside the answer."""
    temporary = temporary or tmp_path / "temporary"
    temporary.mkdir(exist_ok=True)
    (tmp_path / "work.ipynb").write_bytes(bytes(notebook))
    command = ["grade", tmp_path / "work.ipynb", "-k", NAME, "--hidden", "--json"]
    judge = psutil.Popen(
        [sys.executable, "-m", "labgrade", *command],
        cwd=course,
        env={**os.environ, "TMPDIR": str(temporary)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    try:
        while not (marks := list(temporary.glob("*/*/*.pid"))):
            assert judge.poll() is None, judge.stdout.read()
            time.sleep(0.01)
        yield judge, psutil.Process(int(marks[0].stem))
    finally:
        judge.stdout.close()
        judge.wait()


# It waits only in its first call.
WAITS = "os.listdir() or (open(f'{os.getpid()}.pid', 'w').close(), time.sleep(0.5))"


def test_a_pause_longer_than_every_limit_costs_nothing(tmp_path):
    course = tmp_path / "course"
    for folder in ("assignments", "solutions", "autograder/hidden", "autograder/public"):
        shutil.copytree(ROOT / folder / GRIDWORLD.name, course / folder / GRIDWORLD.name)
    shutil.copy(GRIDWORLD.course.secret_seed, course / "autograder" / "hidden")
    limits = "[limits]\ntest_seconds = 1\nsubmission_seconds = 6\n"
    (course / "course.toml").write_text(f"{limits}[assignments.{GRIDWORLD.name}]\n")
    with grading(tmp_path, after(WAITS), course=course) as (judge, _):
        family = [judge, *judge.children(recursive=True)]
        for process in family:
            process.suspend()
        time.sleep(7)
        for process in family:
            process.resume()
        assert json.loads(judge.stdout.read())["score"] == 6


@pytest.mark.parametrize("victim", ["worker", "fork server"])
def test_a_killed_process_gives_no_score(tmp_path, victim):
    with grading(tmp_path, after(WAITS)) as (judge, worker):
        (worker if victim == "worker" else worker.parent()).send_signal(signal.SIGKILL)
        said = judge.stdout.read()
    assert "was killed" in said and "score" not in said and "Traceback" not in said
    assert judge.returncode == 1


@needs_root
def test_a_full_disk_gives_no_score(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "none", disk]).returncode:
        pytest.skip("cannot mount a disk of its own")
    try:
        notebook = after(f"{WAITS}; os.write(os.open('log', os.O_CREAT | os.O_WRONLY), bytes(9))")
        with grading(tmp_path, notebook, disk) as (judge, _):
            subprocess.run(["cp", "/dev/zero", disk], capture_output=True)
            said = judge.stdout.read()
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
    assert f"The disk that holds {disk} is full" in said and "score" not in said


def test_code_that_claims_a_full_disk_is_still_graded(grade):
    result = grade(GRIDWORLD, after("raise OSError(28, 'No space left on device')"), only=[NAME])
    assert (result.score, result.points) == (0, 6)


def test_time_that_a_busy_machine_took_is_not_the_students(monkeypatch):
    clock = iter(range(1000))
    monkeypatch.setattr(deadline.time, "monotonic", lambda: next(clock))
    starved, spinning = deadline.Deadline(10), deadline.Deadline(10)
    with pytest.raises(Fault, match="too busy"):
        while not starved.has_passed():
            starved.charge(0.1)
    while not spinning.has_passed():
        spinning.charge(0.5)


@needs_root
@pytest.mark.parametrize("capability", ["setuid", "chown", "kill"])
def test_a_missing_capability_is_named_for_staff(toy, gradescope, capability):
    use_system_python(gradescope)
    gradescope.environment["LABGRADE_LANDLOCK"] = "off"
    script = gradescope.root / "run_autograder"
    script.rename(gradescope.root / "inner")
    script.write_text(f"#!/bin/sh\nexec setpriv --bounding-set -{capability} ./inner\n")
    script.chmod(0o755)
    assert gradescope.grade(toy.solved).report["extra_data"]["fault"]
    assert f"lacks CAP_{capability.upper()}" in gradescope.log.stderr
