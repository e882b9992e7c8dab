"""Tell a syntax error from syntax that only a newer Python than this one can read."""

from __future__ import annotations

import importlib.util
import re
import subprocess
import sys
from collections.abc import Collection, Iterator
from itertools import islice

from labgrade.model.course import NEWEST_PYTHON
from labgrade.model.errors import Fault
from labgrade.submission.parsing import statements_of
from labgrade.submission.program import Program
from labgrade.submission.statements import SyntaxProblem

_MAX_EXAMINED = 20


def require_new_enough_python(program: Program, failed: Collection[str]) -> None:
    """Raise `Fault` if the `failed` exercises depend on syntax that is only too new for here.

    Only ruff can tell, and only staff have it. A student sees the syntax error.
    """
    running = sys.version_info[:2]
    if running >= NEWEST_PYTHON:
        return
    for place, problem in islice(_problems_behind(program, failed), _MAX_EXAMINED):
        if importlib.util.find_spec("ruff") is None:
            return
        if _is_valid(problem.source, NEWEST_PYTHON) and not _is_valid(problem.source, running):
            raise Fault(
                f"The syntax in {place} is too new for Python "
                f"{running[0]}.{running[1]}, so no score was given. Grade it with Python "
                f"{NEWEST_PYTHON[0]}.{NEWEST_PYTHON[1]}, as the Gradescope bundle does."
            )


def _problems_behind(
    program: Program, failed: Collection[str]
) -> Iterator[tuple[str, SyntaxProblem]]:
    """Yield each syntax error that the exercises may have run into, and where it is."""
    broken = [(each, each.problem) for each in program.statements if each.problem]
    if not (failed and (broken or program.modules.files)):
        return
    used = program.names_used(
        [name for each in failed for name in program.manifest.answers_of(each)]
    )
    variables = {name for name in used for each in program.binders(name) if each.kind == "other"}
    for statement, problem in broken:
        if statement.binds & used or variables.intersection(re.findall(r"\w+", problem.source)):
            yield program.place(statement), problem
    for path, source in program.modules.files.items():
        for statement in statements_of(source):
            if statement.problem:
                yield f"{path}, line {statement.problem.line}", statement.problem


def _is_valid(source: str, version: tuple[int, int]) -> bool:
    from ruff import find_ruff_bin

    target = "py{}{}".format(*version)
    options = ["--isolated", "--no-cache", "--select=E9", f"--target-version={target}"]
    command = [find_ruff_bin(), "check", *options, "-"]
    done = subprocess.run(command, input=source.encode(errors="replace"), capture_output=True)
    return done.returncode == 0
