"""Find where the grader, which reads the saved notebook afresh, would differ from a live kernel."""

from __future__ import annotations

import ast
import math
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from labgrade.live.kernel import KernelProgram, standing
from labgrade.model.course import Assignment
from labgrade.report.feedback import Caveat
from labgrade.sandbox.guest.calls import Reply
from labgrade.sandbox.guest.serve import not_offered
from labgrade.submission.finding import Submission
from labgrade.submission.statements import Statement, statements_of


class Drift:
    """For one exercise: `roots` are its name and the others that its tests use."""

    def __init__(
        self, kernel: KernelProgram, assignment: Assignment, roots: Collection[str]
    ) -> None:
        self._kernel, self._packages = kernel, assignment.packages
        self._names, self._statements = list(roots), list[Statement]()
        for name in self._names:  # which grows by what each one reads
            for statement in standing(kernel, name):
                self._statements.append(statement)
                self._names += sorted(statement.reads.difference(self._names))
        self._helpers: list[str] = []
        for statement in self._statements:  # and this by the helpers' statements
            for path, source in kernel.helpers.items():
                if _module(path) in statement.modules and path not in self._helpers:
                    self._helpers.append(path)
                    self._statements += statements_of(source)

    def error(self) -> Reply | None:
        """What would stop the grader before it reached objects that the kernel has."""
        for statement in self._statements:
            if problem := statement.problem:
                frame = (self._file(statement), problem.line, "", "")
                return {"type": "SyntaxError", "message": problem.message, "frames": [frame]}
            if (lacking := self._lacking(statement)) and statement.kind == "import":
                frame = (self._file(statement), statement.node.lineno, "", "")
                return {"type": "ModuleNotFoundError", "message": lacking, "frames": [frame]}
        return None

    def caveats(self, saved: Submission | None) -> list[Caveat]:
        found = [Caveat(each) for each in (*self._in_kernel(), *self._in_code())]
        if saved:
            found += self._in_file(saved)
        else:
            found += [
                Caveat(f"This uses {path}, so hand that in together with the notebook.", False)
                for path in self._helpers
                if not any(
                    f"writefile {path}" in each.source for each in self._kernel.cells.values()
                )
            ]
        return found

    def _in_kernel(self) -> Iterator[str]:
        kernel = self._kernel
        starred = any(each.imports_everything for each in kernel.plan([]).statements)
        for name in self._names if kernel.cells else ():
            present, statements = name in kernel.namespace, standing(kernel, name)
            if any(each.problem for each in statements):
                continue
            if overwriter := kernel.overwriter(name):
                culprit = "its stub" if overwriter.kind == "definition" else "a later line"
                yield (
                    f"In this kernel {culprit} has replaced `{name}`, but the grader takes your "
                    "definition if the notebook still has it. Run that cell again."
                )
            elif not all(map(kernel.was_reached, statements)):
                yield f"The cell that defines `{name}` stopped at an error. Fix it, and run it."
            elif statements and not present and kernel.started(self._names[0]):
                yield f"`{name}` is not defined in this kernel. Run the cell that defines it."
            elif present and not (statements or starred or name.startswith(("__", "get_ipython"))):
                yield (
                    f"`{name}` exists in this kernel, but the grader will not have it: "
                    "no cell defines or imports it."
                )
            elif kernel.is_own_variable(name):
                yield (
                    f"This reads your variable `{name}`, which the grader builds afresh from the "
                    "saved notebook. Restart the kernel and run all cells to see what it gets."
                )
        for path in self._helpers:
            imported = kernel.history.imported_at.get(_module(path), math.inf)
            if Path(path).is_file() and Path(path).stat().st_mtime > imported:
                yield f"{path} has changed since this kernel imported it. Restart the kernel."

    def _in_code(self) -> Iterator[str]:
        """What fails on the grader only if the tests reach that line."""
        for statement in self._statements:
            if (lacking := self._lacking(statement)) and statement.kind != "import":
                yield f"This has an import in it, but {lacking}"
            for node in ast.walk(statement.node) if "cuda" in statement.text else ():
                match node:
                    case ast.Call(ast.Attribute(attr="cuda")) | ast.Constant("cuda" | "cuda:0"):
                        yield "The grader has no GPU. Use the input's device, such as `x.device`."

    def _in_file(self, saved: Submission) -> Iterator[Caveat]:
        kernel, file = self._kernel, saved.file.path.name
        saved_at = saved.file.saved.timestamp() if saved.file.saved else 0
        for name in self._names if kernel.cells else ():
            here, there = standing(kernel, name), standing(saved.program, name)
            if _texts(here) == _texts(there):
                continue
            if name in kernel.exercises and not (here or saved.program.started(name)):
                continue
            ran_at = max((kernel.history.ran_at.get(each.cell, 0) for each in here), default=0)
            if here and set(_texts(here)) <= set(_texts(saved.program.sources(name))):
                yield Caveat(
                    f"{file} defines `{name}` again further down, and the last one counts."
                )
            elif ran_at > saved_at:
                yield Caveat(
                    f"Save before `make grade`: {file} on disk was older than this.", False
                )
            elif there:
                yield Caveat(
                    f"The saved {file} has another version of `{name}` than the one that was last "
                    "run here, and the grader takes that one. Run its cell, and save."
                )
            else:
                yield Caveat(f"The saved {file} no longer defines `{name}`, and this needs it.")

    def _lacking(self, statement: Statement) -> str:
        offered = {
            "",
            *sys.stdlib_module_names,
            *self._packages,
            *map(_module, self._kernel.helpers),
        }
        lacking = sorted(statement.modules - offered)
        return not_offered(lacking[0], self._packages) if lacking else ""

    def _file(self, statement: Statement) -> str:
        helpers = self._kernel.helpers.items()
        return next((path for path, text in helpers if text == statement.cell), statement.filename)


def _texts(statements: Collection[Statement]) -> list[str]:
    return [each.text for each in statements]


def _module(path: str) -> str:
    return path.removesuffix(".py").partition("/")[0]
