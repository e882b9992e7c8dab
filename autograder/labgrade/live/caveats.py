"""Find where the grader, which runs the saved notebook afresh, would differ from a live kernel."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from labgrade.live.kernel import KernelProgram
from labgrade.model.manifest import Exercise
from labgrade.report.feedback import Caveat
from labgrade.sandbox.protocol import Error, Frame
from labgrade.submission.advice import notes_on
from labgrade.submission.finding import Submission
from labgrade.submission.program import Program
from labgrade.submission.statements import Statement

_NAMES_A_GPU = re.compile(r"\.cuda\(|'cuda(:\d)?'|'mps'")


class Comparison:
    """Compares what one exercise uses in the kernel with what the grader would give it."""

    def __init__(self, kernel: KernelProgram, saved: Submission | None, exercise: Exercise) -> None:
        """`saved` is what `make grade` would read. A hosted kernel has no such file."""
        self._kernel, self._saved, self._exercise = kernel, saved, exercise
        # The latest statements behind each name that is used, leaving out earlier drafts.
        self._sources: dict[str, list[Statement]] = {}
        waiting = list(reversed(exercise.roots))
        while waiting:
            name = waiting.pop()
            if name not in self._sources:
                self._sources[name] = _latest_sources(kernel, name)
                waiting += sorted(read for each in self._sources[name] for read in each.reads)
        self._statements = [each for sources in self._sources.values() for each in sources]

    def syntax_error(self) -> Error | None:
        """Return the error in a definition whose older version lives on in the kernel alone."""
        for name, sources in self._sources.items():
            for statement in sources:
                if statement.problem and not self._saved_has_working_version(name):
                    frame = Frame(statement.filename, statement.problem.line)
                    return Error("SyntaxError", statement.problem.message, (frame,))
        return None

    def caveats(self) -> Iterator[Caveat]:
        """Yield each reason to doubt the verdict, and each reminder."""
        if self._kernel.cells:
            for name, sources in self._sources.items():
                yield from map(Caveat, self._about_kernel(name, sources))
                if self._saved:
                    yield from self._about_saved_file(self._saved, name, sources)
        for name in self._exercise.values:
            if any(statement.reads for statement in self._sources[name]):
                reminder = (
                    f"The grader works `{name}` out again, within its time limit. If that takes "
                    "more than a moment, type in the result."
                )
                yield Caveat(reminder, False)
        yield from self._about_helper_files()
        texts = [statement.text for statement in self._statements]
        if any(_NAMES_A_GPU.search(text) and "is_available" not in text for text in texts):
            yield Caveat("The grader has no GPU. Use the input's device, such as `x.device`.")

    def _saved_has_working_version(self, name: str) -> bool:
        if self._saved is None:
            return False
        working = [each for each in self._kernel.definitions(name) if not each.problem]
        return bool(working) and working[-1].text in _texts(self._saved.program.definitions(name))

    def _about_kernel(self, name: str, sources: Sequence[Statement]) -> Iterator[str]:
        kernel = self._kernel
        if any(statement.problem for statement in sources):
            return
        if sources and kernel.binders(name)[-1:] not in ([], sources[:1]):
            if name in kernel.manifest.answers or sources[0].kind != "other":
                is_stub = kernel.given.is_stub(kernel.binders(name)[-1])
                yield (
                    f"In this kernel {'its stub' if is_stub else 'a later line'} has replaced "
                    f"`{name}`, but the grader takes your definition if the notebook still has it. "
                    "Run that cell again."
                )
        elif not all(map(kernel.history.was_reached, sources)):
            yield f"The cell that defines `{name}` stopped at an error. Fix it, and run it."
        elif sources and name not in kernel.namespace and kernel.started(self._exercise.name):
            yield f"`{name}` is not defined in this kernel. Run the cell that defines it."
        elif not sources and name in kernel.made_by_experiments:
            yield (
                f"This reads `{name}`, which an experiment makes, and the grader runs no "
                "experiment. An answer should work from its arguments."
            )

    def _about_saved_file(
        self, saved: Submission, name: str, here: Sequence[Statement]
    ) -> Iterator[Caveat]:
        file, there = saved.file.path.name, _latest_sources(saved.program, name)
        if name in self._exercise.answers and there and _texts(here) == _texts(there):
            for note in notes_on(saved.program, name, None if there[0].problem else there[0]):
                yield Caveat(note, False)
        if _texts(here) == _texts(there) or not (here or saved.program.has_written(name)):
            return
        history = self._kernel.history
        ran_at = max((history.ran_at.get(statement.cell, 0) for statement in here), default=0)
        is_unsaved = saved.file.saved is None or ran_at > saved.file.saved.timestamp()
        in_file = _texts([*saved.program.binders(name), *saved.program.changers(name)])
        if here and set(_texts(here)) <= set(in_file):
            place = saved.program.place(there[-1])
            yield Caveat(
                f"{file} sets `{name}` again further down, in {place}, and the last one counts."
            )
        elif is_unsaved:
            yield from self._about_later_draft(saved, name, here)
            yield Caveat(f"Save before `make grade`: {file} on disk was older than this.", False)
        elif there:
            yield Caveat(
                f"The saved {file} has another version of `{name}` than the one that was last "
                "run here, and the grader takes that one. Run its cell, and save."
            )
        else:
            yield from map(Caveat, notes_on(saved.program, name, None))
            yield Caveat(f"The saved {file} no longer defines `{name}`, and this needs it.")

    def _about_later_draft(
        self, saved: Submission, name: str, here: Sequence[Statement]
    ) -> Iterator[Caveat]:
        """Saving will not help if the cell that was just edited is not the last to define it."""
        definitions = saved.program.definitions(name)
        if len(definitions) > 1 and here:
            last = saved.program.cells[definitions[-1].filename]
            if not last.id or last.id != self._kernel.history.cell_ids.get(here[0].cell):
                yield Caveat(
                    f"{saved.file.path.name} defines `{name}` again further down, in {last.label}, "
                    "and the last one counts. Keep only one."
                )

    def _about_helper_files(self) -> Iterator[Caveat]:
        modules = self._kernel.modules
        for statement in self._statements:
            for word in sorted(statement.words):
                for path in modules.paths_of(word):
                    imported_at = self._kernel.history.imported_at.get(word, math.inf)
                    if Path(path).is_file() and Path(path).stat().st_mtime > imported_at:
                        yield Caveat(
                            f"{path} has changed since this kernel imported it. Restart the kernel."
                        )
                    if self._saved is None and path not in modules.written:
                        reminder = f"This uses {path}, so hand that in together with the notebook."
                        yield Caveat(reminder, False)


def _latest_sources(program: Program, name: str) -> list[Statement]:
    """Return the last statement that gives a name its meaning, then those that change it."""
    binders = [each for each in program.binders(name) if not program.given.is_stub(each)]
    is_function = any(each.kind == "definition" for each in program.binders(name))
    meant = [each for each in binders if not (is_function and _only_reuses(each, name))]
    changers = {each.text: each for each in program.changers(name) if name not in each.binds}
    return [*meant[-1:], *changers.values()]


def _only_reuses(statement: Statement, function: str) -> bool:
    """Whether it is a line such as `attention = attention(q, k, v)`, which the grader forgives."""
    match statement.node:
        case ast.Assign(value=ast.Constant()) | ast.Delete():
            return True
        case ast.Assign(value=value):
            calls = [node.func for node in ast.walk(value) if isinstance(node, ast.Call)]
            return any(isinstance(call, ast.Name) and call.id == function for call in calls)
    return False


def _texts(statements: Sequence[Statement]) -> list[str]:
    return [statement.text for statement in statements]
