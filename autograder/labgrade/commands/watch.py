"""Grade again on every save, running only the exercises whose code has changed."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import watchfiles
from rich.console import Console

from labgrade.course import Assignment
from labgrade.grading import Grader
from labgrade.report.terminal import print_result

_SETTLE_SECONDS = 0.3


def watch_and_grade(
    console: Console, jobs: Sequence[tuple[Assignment, Path]], only: Sequence[str], *, hidden: bool
) -> None:
    def show(grader: Grader, path: Path) -> None:
        result = grader.grade(path, only=only)
        if result.refusal:  # perhaps the file is still being written
            time.sleep(_SETTLE_SECONDS)
            result = grader.grade(path, only=only)
        console.clear()
        print_result(console, result, grader.assignment.title)
        console.print("Watching for saves. Ctrl-C stops.", style="dim")

    with ExitStack() as stack:
        watched = []
        for assignment, path in jobs:
            grader = stack.enter_context(Grader(assignment, hidden=hidden, remember=True))
            grader.warm_up()
            watched.append(
                (grader, path, path.resolve() if path.is_dir() else path.resolve().parent)
            )
        saves = watchfiles.watch(
            *(folder for _, _, folder in watched),
            watch_filter=_is_work,
            step=20,
            rust_timeout=200,
            yield_on_timeout=True,
        )
        next(saves)  # now it is listening, so no save is missed during the first run
        show(*max(watched, key=lambda each: _last_saved(each[2]))[:2])
        for changes in saves:
            for grader, path, folder in watched:
                if any(folder in Path(changed).parents for _, changed in changes):
                    show(grader, path)


def _is_work(change: watchfiles.Change, path: str) -> bool:
    hidden = Path(path).name.startswith(".") or ".ipynb_checkpoints" in path
    return path.lower().endswith((".ipynb", ".py", ".zip")) and not hidden


def _last_saved(folder: Path) -> float:
    return max((path.stat().st_mtime for path in folder.glob("*.ipynb")), default=0)
