"""Grade again on every save, running only the exercises whose code has changed."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path

import watchfiles
from rich.console import Console

from labgrade.cli.targets import Target
from labgrade.grading.grader import Grader, suite_loader
from labgrade.model.course import Assignment
from labgrade.model.errors import Fault
from labgrade.model.given import tests_version
from labgrade.model.manifest import load_manifest
from labgrade.model.result import Result
from labgrade.report.terminal import print_result
from labgrade.sandbox.host.sandbox import Sandbox, confinement_needed

_SETTLE_SECONDS = 0.3


class Watched:
    """One assignment's notebook, and a grader that remembers what it has already run."""

    def __init__(self, assignment: Assignment, path: Path, sandbox: Sandbox) -> None:
        self.assignment, self._path, self._sandbox = assignment, path, sandbox
        self.folder = path.resolve()
        if not path.is_dir():
            self.folder = self.folder.parent
        self._load_tests()

    def grade(self, only: Sequence[str]) -> Result:
        """Grade what is saved now. A file that cannot be read gives a refusal, not an error."""
        result = self._try(only)
        if result.refusal:  # perhaps the file is still being written
            time.sleep(_SETTLE_SECONDS)
            result = self._try(only)
        return result

    def last_saved(self) -> float:
        """Return when a notebook in the folder was last saved, in seconds since the epoch."""
        return max((path.lstat().st_mtime for path in self.folder.glob("*.ipynb")), default=0)

    def _try(self, only: Sequence[str]) -> Result:
        try:
            if self._version != tests_version(self.assignment):
                self._load_tests()
            return self._grader.grade(self._path, only=only)
        except (Fault, OSError) as problem:  # as when an editor swaps the file mid-read
            return Result(self.assignment.name, refusal=str(problem))

    def _load_tests(self) -> None:
        version = tests_version(self.assignment)
        suite = suite_loader(self.assignment, hidden=False)
        grader = Grader(
            self.assignment, load_manifest(self.assignment), self._sandbox, suite, cache={}
        )
        self._sandbox.start(self.assignment)  # pay for the imports now, and not on the first save
        grader.suite()
        self._grader, self._version = grader, version


def watch_and_grade(console: Console, targets: Sequence[Target], only: Sequence[str]) -> None:
    """Show the target that was saved last, and then each as it is saved, until Ctrl-C."""

    def show(each: Watched) -> None:
        result = each.grade(only)
        with console:  # one write, so that the screen does not flicker
            console.clear()
            print_result(console, result, each.assignment.title)
            console.print("Watching for saves. Ctrl-C stops.", style="dim")

    # One sandbox serves them all, since without fork each would hold its own copy of torch.
    imports = sorted({name for assignment, _ in targets for name in assignment.imports})
    with Sandbox(targets[0].assignment.course, imports, confinement_needed(*targets[0])) as sandbox:
        watched = [Watched(assignment, path, sandbox) for assignment, path in targets]
        saves = watchfiles.watch(
            *{each.folder for each in watched},
            watch_filter=_is_work,
            step=20,
            rust_timeout=200,
            yield_on_timeout=True,
            recursive=targets[0].path.is_dir(),  # a lone notebook may lie in a huge folder
            ignore_permission_denied=True,
        )
        next(saves)  # now it is listening, so no save is missed during the first run
        show(max(watched, key=Watched.last_saved))
        for changes in saves:
            for each in watched:
                if any(each.folder in Path(changed).parents for _, changed in changes):
                    show(each)


def _is_work(change: watchfiles.Change, path: str) -> bool:
    hidden = Path(path).name.startswith(".") or ".ipynb_checkpoints" in path
    return path.lower().endswith((".ipynb", ".py", ".zip", ".json")) and not hidden
