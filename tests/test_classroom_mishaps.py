"""A class that is graded through kills, pauses and full disks gets the grades of a quiet run."""

import os
import random
import runpy
import shutil
import signal
import sqlite3
import sys
import time
from collections import Counter
from contextlib import closing, suppress

import psutil
import pytest
from support import ROOT, SmallDisk, labgrade

from labgrade.model.course import load_course

ASSIGNMENT = load_course(ROOT).assignment("a5")
KILLS = ("command", "grading process", "fork server", "worker")
MISHAPS = (*KILLS, "pause", "full TMPDIR", "full --out")
LONGEST_PAUSE = 65  # seconds: past every limit on one test


class Grading:
    """`grade-class` on disks of its own, started again whenever it has ended."""

    def __init__(self, export, out_disk, temporary_disk, log):
        self.out, self._log = out_disk.path / "out", log
        self._disks = {"full --out": out_disk, "full TMPDIR": temporary_disk}
        self._environment = {**os.environ, "TMPDIR": str(temporary_disk.path)}
        self._arguments = "grade-class", ASSIGNMENT.name, export, "--out", self.out, "--jobs", "2"
        self._pauses = self.runs = 0
        self._start()

    def wait_for(self, results):
        """Return once so many results are stored, and a run is going."""
        deadline = time.monotonic() + 600
        while time.monotonic() < deadline:
            if self._command.poll() is not None:
                self._start()
            if self._results() >= results:
                return
            time.sleep(0.02)
        raise AssertionError(f"The class never reached {results} results.")

    def suffer(self, mishap, rng):
        """Return whether the mishap found something to hit."""
        if self._command.poll() is not None:
            return False
        if mishap in KILLS:
            return self._kill(KILLS.index(mishap), rng)
        if mishap == "pause":
            self._pause(rng.uniform(1, 8) if self._pauses else LONGEST_PAUSE)
        else:
            self._disks[mishap].fill()
            time.sleep(rng.uniform(0.2, 1))
            self._disks[mishap].empty()
        return True

    def finish(self):
        """Let this run end. One more must then be enough."""
        if self._command.wait(timeout=900):
            self._start()
            assert self._command.wait(timeout=900) == 0

    def close(self):
        if self._command.poll() is None:
            self._command.kill()
            self._command.wait()

    def _start(self):
        self.runs += 1
        self._command = psutil.Popen(
            [sys.executable, "-m", "labgrade", *self._arguments],
            cwd=ROOT,
            env=self._environment,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,
        )

    def _results(self):
        address = f"file:{self.out}/.labgrade/results.db?immutable=1"  # the run has it locked
        try:
            with closing(sqlite3.connect(address, uri=True)) as database:
                return database.execute("SELECT count(*) FROM results").fetchone()[0]
        except sqlite3.Error:
            return 0

    def _kill(self, generation, rng):
        """Kill one of the command's descendants, so many generations down."""
        with suppress(psutil.NoSuchProcess):
            processes = [self._command]
            for _ in range(generation):
                children = [child for process in processes for child in process.children()]
                processes = [child for child in children if not is_bystander(child)]
            if processes:
                rng.choice(processes).kill()
                return True
        return False

    def _pause(self, seconds):
        self._pauses += 1
        os.killpg(self._command.pid, signal.SIGSTOP)
        try:
            time.sleep(seconds)
        finally:
            os.killpg(self._command.pid, signal.SIGCONT)


def is_bystander(process):
    if process.status() == psutil.STATUS_ZOMBIE:
        return True
    return "resource_tracker" in " ".join(process.cmdline())


@pytest.mark.slow
@pytest.mark.parametrize(("students", "count"), [(30, 7), (200, 50)])
def test_mishaps_change_no_grade(tmp_path, students, count):
    generate = runpy.run_path(os.fspath(ROOT / "benchmarks" / "generate.py"))["generate_class"]
    generate(ASSIGNMENT, students, tmp_path / "export")
    export = shutil.make_archive(tmp_path / "export", "zip", tmp_path / "export")
    labgrade("grade-class", ASSIGNMENT.name, export, "--out", tmp_path / "quiet", cwd=ROOT)

    rng = random.Random(0)
    mishaps = [MISHAPS[number % len(MISHAPS)] for number in range(count)]
    rng.shuffle(mishaps)
    # A moment is so many stored results. The last tenth is left, so that there is work to hit.
    moments = sorted(rng.randrange(int(0.9 * students)) for _ in mishaps)
    delivered = Counter()
    with (
        SmallDisk(megabytes=100) as out_disk,
        SmallDisk(megabytes=100) as temporary_disk,
        (tmp_path / "log.txt").open("w") as log,
        closing(Grading(export, out_disk, temporary_disk, log)) as grading,
    ):
        for moment, mishap in zip(moments, mishaps, strict=True):
            for _ in range(200):
                grading.wait_for(moment)
                time.sleep(rng.uniform(0, 0.3))
                if grading.suffer(mishap, rng):
                    delivered[mishap] += 1
                    break
        grading.finish()
        disturbed = (grading.out / "grades.csv").read_text(encoding="utf-8")

    print(f"{grading.runs} runs met {dict(delivered)}")
    assert delivered == Counter(mishaps)
    assert "Traceback" not in (tmp_path / "log.txt").read_text()
    quiet = (tmp_path / "quiet" / "grades.csv").read_text(encoding="utf-8")
    assert disturbed.splitlines() == quiet.splitlines()
