"""The one way to get workers."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from labgrade.model.course import Assignment, Course
from labgrade.model.errors import Fault
from labgrade.sandbox.host.process import Launcher, WorkerSettings
from labgrade.sandbox.paths import readable_paths

if TYPE_CHECKING:
    from labgrade.sandbox.session import Session


# "always" is for anyone else's code, and is verified. The others are for one's own.
Confined = Literal["always", "if possible", "never"]


def confinement_needed(assignment: Assignment, path: Path) -> Confined:
    """Say how to run the public tests on a path. Beside solutions, only one's own work is safe."""
    if not assignment.course.is_staff_copy:
        return "never"
    build, notebook = assignment.course.build, assignment.notebook
    own = [notebook, notebook.parent, build / "submissions" / f"{assignment.name}.zip"]
    own += [build / folder / notebook.name for folder in ("solutions", "demo")]
    return "if possible" if path.resolve() in map(Path.resolve, own) else "always"


class Sandbox:
    """Runs submissions one at a time. Nothing is started or imported until it is needed."""

    def __init__(
        self,
        course: Course,
        imports: Sequence[str],
        confined: Confined,
        secrets: Iterable[Path] = (),
    ) -> None:
        """Workers start with `imports` done. `secrets` join the staff's files in being verified."""
        self._course, self._imports, self._confined = course, tuple(imports), confined
        self._secrets = tuple(secrets)
        self._verified: set[str] = set()  # assignments' names
        self._launcher: Launcher | None = None
        self.is_confined = False  # known once it has started

    def __enter__(self) -> Sandbox:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._launcher:
            self._launcher.close()

    def start(self, assignment: Assignment) -> Launcher:
        """Get ready for an assignment, which is quickest before any secret has been read.

        Raise `Fault` if workers must be confined and cannot be.
        """
        if self._launcher is None:
            self._launcher = self._new_launcher()
        if self._confined == "always" and assignment.name not in self._verified:
            self._verify_confinement(self._launcher, assignment)
            self._verified.add(assignment.name)
        return self._launcher

    @contextmanager
    def session(self, assignment: Assignment, files: Sequence[str] = ()) -> Iterator[Session]:
        """Give one submission its workers, with these `files`. No forked worker meets another."""
        launcher = self.start(assignment)
        from labgrade.sandbox.host.session import WorkerSession  # NumPy comes after `start`

        session = WorkerSession(launcher, assignment, files)
        try:
            yield session
        finally:
            session.refresh()

    def _verify_confinement(self, launcher: Launcher, assignment: Assignment) -> None:
        from labgrade.sandbox.host.session import greet
        from labgrade.sandbox.protocol import Hello

        course = self._course
        staff = [assignment.hidden_tests, assignment.hidden_expected, course.secret_seed]
        staff += [assignment.source, assignment.solved_notebook]
        staff += [course.build / "gradescope", course.root / ".git"]
        secrets = tuple(str(path.resolve()) for path in (*staff, *self._secrets))
        launcher.discard()
        opened = greet(launcher, Hello(secrets, imports=(*course.given_packages, "colorsys")))
        if opened:
            raise Fault(
                f"Students' code could read {opened[0]}, so nothing was graded. Close it to other "
                "users (`chmod -R go= PATH`), and keep it out of Python's and the system's "
                "library folders."
            )

    def _new_launcher(self) -> Launcher:
        for folder in self._course.given_packages.values():
            if str(folder.parent) not in sys.path:  # the course need not be installed
                sys.path.append(str(folder.parent))
        readable, memory_mb = readable_paths(self._course), self._course.limits.memory_mb
        settings = WorkerSettings(self._imports, readable, memory_mb)
        can_fork = sys.platform == "linux" and os.environ.get("LABGRADE_WORKERS") != "spawn"
        if self._confined == "always":
            if sys.platform != "linux":
                raise Fault(
                    "Hidden tests, and anyone else's notebook in the staff's repository, run only "
                    "confined, which needs Linux. docs/security.md has a container recipe."
                )
            return self._confined_launcher(settings)
        if not can_fork:
            from labgrade.sandbox.host.spawn import SpawnLauncher

            return SpawnLauncher(settings)
        if self._confined == "if possible":
            with suppress(Fault):
                return self._confined_launcher(settings)
        return _fork_launcher(settings)

    def _confined_launcher(self, settings: WorkerSettings) -> Launcher:
        launcher = _fork_launcher(replace(settings, confined=True))
        self.is_confined = True
        return launcher


def _fork_launcher(settings: WorkerSettings) -> Launcher:
    from labgrade.sandbox.host.fork import ForkLauncher  # Windows lacks its modules

    return ForkLauncher(settings)
