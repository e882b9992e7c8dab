"""Read what a live kernel has run, which is all that it knows of its notebook."""

from __future__ import annotations

import linecache
import math
import os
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
    """What IPython's own history leaves out. Cells are known by their source."""

    def __init__(self) -> None:
        self.ran_at: dict[str, float] = {}
        self.cell_ids: dict[str, str] = {}  # where the front end gives them
        self.stopped_at: dict[str, int] = {}  # the line, for a cell whose last run failed
        self.imported_at: dict[str, float] = {}  # by module

    def cell_is_starting(self, info: Any) -> None:
        """Handle IPython's `pre_run_cell`."""
        source = info.raw_cell.rstrip("\n")
        self.ran_at[source] = time.time()
        self.cell_ids[source] = getattr(info, "cell_id", None) or ""
        self.stopped_at.pop(source, None)

    def cell_has_finished(self, result: Any) -> None:
        """Handle IPython's `post_run_cell`."""
        new = sys.modules.keys() - self.imported_at.keys()
        self.imported_at.update(dict.fromkeys(new, time.time()))
        if result is not None and not result.success:
            frames = traceback.extract_tb(getattr(result.error_in_exec, "__traceback__", None))
            lines = [frame.lineno or 0 for frame in frames if frame.name.startswith("<")]
            self.stopped_at[result.info.raw_cell.rstrip("\n")] = lines[0] if lines else 0

    def was_reached(self, statement: Statement) -> bool:
        """Whether the last run of a statement's cell got past it."""
        return (statement.node.end_lineno or 0) < self.stopped_at.get(statement.cell, math.inf)


def current_shell() -> Any:
    """Return IPython's shell, or None in a script."""
    if "IPython" not in sys.modules:
        return None
    return sys.modules["IPython"].get_ipython()


@cache
def history_of(shell: Any) -> History:
    """Return a shell's history, which is recorded from the first call of this on."""
    history = History()
    if shell:
        shell.events.register("pre_run_cell", history.cell_is_starting)
        shell.events.register("post_run_cell", history.cell_has_finished)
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
        super().__init__(cells, manifest, helpers_in(Path.cwd(), Notebook(cells).code))

    @property
    def notebook_file(self) -> Path | None:
        """The file that the front end opened this kernel for, if that is known and still there."""
        name = self.namespace.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME")
        if isinstance(name, str) and os.path.isfile(name):
            return Path(name).resolve()
        return None

    def defines(self, name: str) -> bool:
        """An exercise whose cell has not been run yet is not missing from the notebook."""
        return name in self.manifest.answers or super().defines(name)

    def has_written(self, name: str) -> bool:
        """Whether the kernel visibly holds more than the stub."""
        if not self.cells:  # at Python's own prompt, the only way to tell is to call it
            return self.namespace.get(name, ...) is not ...
        return super().has_written(name) and not self.stub_ran_last(name)

    def is_worth_running(self, exercise: str, *, whole: bool) -> bool:
        """The objects are there whatever the plan, so one run is enough."""
        if whole:
            return False
        defined = [name for name in self.manifest.answers_of(exercise) if name in self.namespace]
        return self.started(exercise) or any(map(self.mentions, defined))

    def stub_ran_last(self, name: str) -> bool:
        """Whether nothing has visibly bound or changed an answer since its stub was run."""
        touching = {*self.binders(name), *self.changers(name)}
        in_order = [statement for statement in self.statements if statement in touching]
        return any(map(self.given.is_stub, in_order[-1:]))
