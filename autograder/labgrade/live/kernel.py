"""Read what a live kernel has run, which is all that it knows of its notebook."""

from __future__ import annotations

import linecache
import math
import re
import sys
import time
import traceback
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

from labgrade.model.manifest import Manifest
from labgrade.model.notebook import Cell, Notebook
from labgrade.submission.helpers import helpers_in
from labgrade.submission.program import Program
from labgrade.submission.statements import Statement

_RESET = re.compile(r"\s*%reset( +-[sf]+)?\s*")


class History:
    """What IPython's own history leaves out: when each cell ran, and how far it got."""

    def __init__(self) -> None:
        self.ran_at: dict[str, float] = {}
        self.stopped_at: dict[str, int] = {}  # the line, for a cell whose last run failed
        self.imported_at: dict[str, float] = {}

    def starting(self, info: Any) -> None:
        source = info.raw_cell.rstrip("\n")
        self.ran_at[source] = time.time()
        self.stopped_at.pop(source, None)

    def finished(self, result: Any) -> None:
        new = sys.modules.keys() - self.imported_at.keys()
        self.imported_at.update(dict.fromkeys(new, time.time()))
        if result is not None and not result.success:
            frames = traceback.extract_tb(getattr(result.error_in_exec, "__traceback__", None))
            lines = [frame.lineno or 0 for frame in frames if frame.name.startswith("<")]
            self.stopped_at[result.info.raw_cell.rstrip("\n")] = lines[0] if lines else 0


def current_shell() -> Any:
    """IPython's shell, or None in a script."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


@cache
def history_of(shell: Any) -> History:
    history = History()
    if shell:
        shell.events.register("pre_run_cell", history.starting)
        shell.events.register("post_run_cell", history.finished)
    return history


class KernelProgram(Program):
    """The cells in the order in which they were last run, beside the objects that they left."""

    def __init__(self, namespace: dict[str, Any], manifest: Manifest) -> None:
        shell = current_shell()
        self.namespace, self.history = namespace, history_of(shell)
        if shell and shell.user_ns is namespace:
            sources = shell.history_manager.input_hist_raw
        else:
            sources = ["".join(linecache.getlines(namespace.get("__file__", "")))]
        since_reset = takewhile(lambda source: not _RESET.fullmatch(source), reversed(sources))
        latest = list(dict.fromkeys(since_reset))[::-1]
        cells = tuple(Cell("code", source, "its cell") for source in latest if source)
        super().__init__(cells, manifest, helpers_in(Path(), Notebook(cells).code))

    def defines(self, name: str) -> bool:
        return name in self.exercises or super().defines(name)

    def started(self, name: str) -> bool:
        if not self.cells:  # at Python's own prompt, the only way to tell is to call it
            return name in self.namespace
        return super().started(name) and not any(map(self._is_stub, self._binders[name][-1:]))

    def definitions(self, name: str) -> list[Statement]:
        """Earlier runs are drafts, which the notebook may no longer hold."""
        return sorted(super().definitions(name), key=self._binders[name].index)[-1:]

    def overwriter(self, name: str) -> Statement | None:
        """A stub or a scratch line that ran after the definition which the grader would take."""
        definitions, binders = self.definitions(name), self._binders[name]
        return binders[-1] if definitions and definitions[-1] is not binders[-1] else None

    def is_own_variable(self, name: str) -> bool:
        """Whether it is one of the student's that any line might have changed."""
        added = any(map(self._is_added, self._binders[name]))
        return added and not self._is_settled(name)

    def was_reached(self, statement: Statement) -> bool:
        end = getattr(statement.node, "end_lineno", None) or 0
        return end < self.history.stopped_at.get(statement.cell, math.inf)


def standing(program: Program, name: str) -> list[Statement]:
    """The statements that make a name what it is in the end, without its earlier drafts."""
    sources = program.sources(name)
    binders = program.definitions(name) or [each for each in sources if name in each.binds]
    changers = {each.text: each for each in sources if name not in each.binds}
    return [*binders[-1:], *changers.values()]
