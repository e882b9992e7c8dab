"""Before any grading, have a confined worker try to open the secrets."""

import importlib
import pickle
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from labgrade.model.course import Assignment
from labgrade.model.errors import Fault
from labgrade.sandbox.host.job import Job
from labgrade.sandbox.host.process import Launcher
from labgrade.sandbox.host.session import Session


def verify_confinement(
    launcher: Launcher, assignment: Assignment, more: Iterable[Path] = ()
) -> None:
    """Refuse to go on if students' code could read a staff file, or anything in `more`."""
    course, tests = assignment.course, assignment.hidden_tests
    staff = [tests, assignment.hidden_expected, course.secret_seed, assignment.source]
    staff += [assignment.solved_notebook, course.build / "gradescope", course.root / ".git"]
    paths = [str(path.resolve()) for path in (*staff, *more)]
    with closing(Session(launcher, assignment, Job())) as worker:
        reply = worker.call(pickle.dumps((_readable, (paths, [*course.given_packages]), {})), (), 0)
    launcher.retire()
    if "error" in reply:
        raise Fault(f"A confined worker cannot run here: {reply['error']['message']}")
    if reply["value"]:
        raise Fault(
            f"Students' code could read {reply['value'][0]}, so nothing was graded. Close it to "
            "other users (`chmod -R go= PATH`), and keep it out of Python's and the system's "
            "library folders."
        )


def _readable(work: object, paths: list[str], given_packages: list[str]) -> list[str]:
    for name in (*given_packages, "colorsys"):  # a late import must still work
        importlib.import_module(name)
    found = []
    for path in map(Path, paths):
        with suppress(OSError):
            next(path.iterdir(), None) if path.is_dir() else path.open("rb").close()
            found.append(str(path))
    return found
