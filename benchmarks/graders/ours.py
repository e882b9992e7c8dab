"""labgrade, through its real commands. It gets the whole notebook, experiments and all."""

from __future__ import annotations

import csv
import math
import re
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from benchmarks.clock import Invalid, Time, environment, median, reap, timed
from benchmarks.kernel import time_checks
from benchmarks.kit import Kit
from benchmarks.race import Run, has_full_marks
from benchmarks.submissions import Submission, save
from labgrade.authoring.notebooks import Document
from labgrade.sandbox.protocol import timeout

LABGRADE = [sys.executable, "-m", "labgrade"]
_WATCH_SECONDS = 300
_BETWEEN_SAVES = 0.1


class Labgrade:
    def __init__(self, kit: Kit, folder: Path, container: Path) -> None:
        """`container` stands for Gradescope's /autograder, which other users can enter."""
        self._kit, self._folder, self._container = kit, folder, container
        self._name, self._course = kit.assignment.name, kit.assignment.course
        self.home = folder / "student"
        self._notebook = self.home / kit.assignment.notebook.relative_to(self._course.root)
        self.staff("init", self.home)
        self.staff("gradescope", self._name)
        with zipfile.ZipFile(self._course.build / "gradescope" / f"{self._name}.zip") as bundle:
            bundle.extractall(container / "source")
        # On Gradescope, setup.sh has run the engine once while building the image.
        timed([sys.executable, "-m", "compileall", "-q", "source/lib"], container)

    def staff(self, *arguments: str | Path) -> Time:
        return timed([*LABGRADE, *arguments], self._course.root)[0]

    def check(self, notebook: Document, command: str = "grade", **settings: str) -> Run:
        save(notebook, self._notebook)
        took, screen = timed([*LABGRADE, command, self._name], self.home, **settings)
        return Run(took, _all_passed(screen))

    def idle(self, *arguments: str) -> Time:
        """Time a command that has no code to run, and so must not import torch."""
        save(self._kit.manifest.notebook, self._notebook)
        _, imports = timed([*LABGRADE, *arguments], self.home, PYTHONPROFILEIMPORTTIME="1")
        if re.search(r"\| +torch$", imports, re.MULTILINE):
            raise Invalid(f"`labgrade {' '.join(arguments)}` imported torch.")
        return median([timed([*LABGRADE, *arguments], self.home)[0] for _ in range(3)])

    def gradescope(self, notebook: Document) -> Run:
        root = self._container
        save(notebook, root / "submission" / self._notebook.name)
        took, _ = timed(["bash", "source/run_autograder"], root, AUTOGRADER_ROOT=str(root))
        return Run(took, has_full_marks(root / "results" / "results.json", self._kit.points))

    def grade_class(self, notebooks: Mapping[str, Document]) -> tuple[Time, dict[str, bool]]:
        """Return the time, with start-up and the reports, and whether each has full marks.

        Whoever runs into the time limit is left out, and the rest are graded afresh.
        """
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        work, out = folder / "class", folder / "grades"
        for student, notebook in notebooks.items():
            save(notebook, work / student / self._notebook.name)
        took = self.staff("grade-class", self._name, work, "--out", out)
        with (out / "grades.csv").open(encoding="utf-8-sig") as table:
            rows = {r["submission"]: r for r in csv.DictReader(table) if r["status"] == "graded"}
        if rows.keys() != notebooks.keys():
            raise Invalid(f"labgrade graded {len(rows)} of {len(notebooks)} submissions.")
        limit = timeout(self._course.limits.test_seconds).message
        in_time = {
            student: notebooks[student]
            for student, row in rows.items()
            if limit not in (out / row["feedback"]).read_text(encoding="utf-8")
        }
        if len(in_time) < len(notebooks):
            return self.grade_class(in_time)
        most = self._kit.points
        return took, {each: math.isclose(float(rows[each]["score"]), most) for each in notebooks}

    def live(self, notebook: Document) -> Time:
        save(notebook, self._notebook)  # `check` compares the kernel with the saved file
        return time_checks(
            self._kit,
            notebook,
            self.home,
            setup=f"from labgrade import checker\ncheck = checker({self._name!r})",
            check="check(_exercise)",
            all_passed=f"check.ready(*{self._kit.manifest.names})",
        )

    def watch(self, saves: Iterable[Submission], **settings: str) -> Time:
        """Each save changes the verdict, so an old screen cannot pass for the new one."""
        first, *edits = saves
        save(first.notebook, self._notebook)
        command, times = [*LABGRADE, "grade", self._name, "--watch"], []
        with subprocess.Popen(
            command, cwd=self.home, env=environment(**settings), stdout=subprocess.PIPE, text=True
        ) as process:
            deadline = threading.Timer(_WATCH_SECONDS, process.kill)
            deadline.start()
            try:
                verdicts = _verdicts(process.stdout or ())
                _await(verdicts, first.right)
                for notebook, right in edits:
                    time.sleep(_BETWEEN_SAVES)
                    save(notebook, self._notebook)
                    start = time.perf_counter()
                    _await(verdicts, right)
                    times.append(Time(time.perf_counter() - start))
            finally:
                deadline.cancel()
                process.terminate()
        reap()
        return median(times)


def _all_passed(screen: str) -> bool:
    statuses = set(re.findall(r"^  (passed|failed|not started) ", screen, re.MULTILINE))
    if "passed" not in statuses:
        raise Invalid(f"labgrade passed no exercise:\n{screen}")
    return statuses == {"passed"}


def _verdicts(lines: Iterable[str]) -> Iterator[bool]:
    screen = ""
    for line in lines:
        screen += line
        if line.startswith("Watching for saves"):
            yield _all_passed(screen)
            screen = ""


def _await(verdicts: Iterator[bool], wanted: bool) -> None:
    if wanted not in verdicts:
        raise Invalid("Watch mode never gave the verdict that a save called for.")
