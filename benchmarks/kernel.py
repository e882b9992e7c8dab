"""Time a check of each exercise in a live Jupyter kernel."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import nbformat

from benchmarks.clock import Time, median, timed
from benchmarks.kit import Kit
from benchmarks.submissions import save
from labgrade.authoring.notebooks import Document

_STOPWATCH = """\
import json as _json, pathlib as _pathlib, time as _time
_seconds = []
for _exercise in {names!r}:
    _start = _time.perf_counter()
    {check}
    _seconds.append(_time.perf_counter() - _start)
_pathlib.Path("seconds.json").write_text(_json.dumps(_seconds))
"""


def time_checks(
    kit: Kit,
    notebook: Document,
    folder: Path,
    *,
    setup: str,
    check: str,
    all_passed: str,
    python: str | Path = sys.executable,
    run: Callable[[Sequence[str | Path], Path], object] = timed,
) -> Time:
    """The median over the exercises, each checked once. `check` finds the name in `_exercise`."""
    stripped = kit.stripped(notebook)
    loop = _STOPWATCH.format(names=kit.manifest.names, check=check)
    first, *last = map(nbformat.v4.new_code_cell, [setup, loop, f"assert {all_passed}"])
    path = save({**stripped, "cells": [first, *stripped["cells"], *last]}, folder / "live.ipynb")
    run([python, "-c", "from nbclient.cli import main; main()", path], folder)
    path.unlink()
    return median([Time(each) for each in json.loads((folder / "seconds.json").read_bytes())])
