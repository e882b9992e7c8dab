"""Run a notebook's statements in a worker, in order, forgiving their accidents."""

from __future__ import annotations

import builtins
import inspect
import io
import linecache
import marshal
import operator
import os
import sys
import tempfile
import types
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from labgrade.sandbox.guest.calls import Caller, captured_output, seed_everything
from labgrade.sandbox.guest.imports import Importer, Placeholder
from labgrade.sandbox.guest.rebinding import UsedNames
from labgrade.sandbox.guest.shell import Shell
from labgrade.sandbox.guest.student_code import StudentCode, swapped
from labgrade.sandbox.guest.timer import Timer
from labgrade.sandbox.protocol import Call, Error, Load, Loaded, Step, StepStarted, timeout

# Once a load has taken this long, a statement that defines nothing gets only the shorter time.
LOAD_SECONDS, SHORT_SECONDS = 20, 0.2
# Errors that the student's own kernel need not have met: it has their files, packages and shell.
_GRADERS_DOING = (ImportError, OSError, LookupError, EOFError, MemoryError)
_GPU_WORDS = ("cuda", "nvidia", "mps")


class Workspace:
    """One load of a notebook: its namespace, and a folder that holds its helper files."""

    def __init__(self, load: Load, workdir: str) -> None:
        self._load = load
        module = sys.modules["__main__"] = types.ModuleType("__main__")
        self._namespace = vars(module)
        folder = os.path.realpath(tempfile.mkdtemp(dir=workdir))
        self._student = StudentCode(self._namespace, folder, is_helper=lambda path: True)
        self._importer = Importer(self._student, load.packages)
        self.caller = Caller(self._student, load.packages, self._describe)
        self._errors: dict[str, Error] = {}  # why each of these names was not bound
        self._withdrawn: set[str] = set()  # the names that were unbound after such a failure
        self._stubs: dict[str, list[object]] = {}
        self._before_stubs: dict[str, object] = {}  # the answers that a stub has replaced
        self._timed_out: dict[int, float] = {}
        self._seconds_used = 0.0
        self._cell_has_stopped = False
        self._last_value: object = None

    @contextmanager
    def opened(self) -> Iterator[Workspace]:
        """Set the process up as a kernel in the notebook's folder, and afterwards undo that."""
        folder, shell = self._student.folder, Shell(self._namespace)
        os.chdir(folder)
        self._write_helpers()
        files = {Path(folder, name): content for name, content in self._load.files.items()}
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        for filename, source in self._load.cells.items():
            linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
        with ExitStack() as stack:
            stack.enter_context(self._importer.installed())
            stack.enter_context(swapped(vars(sys), "stdin", io.StringIO()))
            stack.enter_context(swapped(vars(builtins), "display", print))
            stack.enter_context(swapped(vars(builtins), "get_ipython", lambda: shell))
            stack.callback(setattr, sys, "path", sys.path)
            sys.path = [folder, *sys.path]
            yield self
            self._forget_helpers()
        for path in files:  # or each load would count them against the limit on disk space
            with suppress(OSError):
                path.unlink()

    def define(self, announce: Callable[[StepStarted], None]) -> Loaded:
        """Run the steps. One that fails, exits or runs out of time stops only itself."""
        load, from_reference = self._load, self._reference_answers()
        used_names = UsedNames(self._namespace, load.attributes_used, exact=load.is_whole)
        too_early, cell = [], ""
        seed_everything(0)
        self._use_reference(from_reference)
        for index, step in enumerate(load.steps):
            if step.place.filename != cell:
                cell = step.place.filename
                self._start_cell(cell)
            if not self._should_skip(step):
                error = self._run(index, announce)
                if error and error.missing_name:
                    too_early.append(index)
                self._use_reference(from_reference)
                used_names.observe(index, is_stub=step.is_stub)
        for name, answer in self._before_stubs.items():
            if not self._is_defined(name):  # nothing was built on the stub
                self._namespace[name] = answer
        # A definition that failed is reported as that failure, and no earlier draft stands in.
        used_names.restore(except_for=self._withdrawn)
        self._run_again(too_early, announce, used_names)
        self._importer.in_test = True
        return Loaded(self._timed_out, used_names.origins)

    def call(self, request: Call) -> bytes:
        """Answer a call. The host keeps its time."""
        return self.caller.call(request, self._student.run)

    def _start_cell(self, filename: str) -> None:
        self._cell_has_stopped = filename in self._load.unparsable_cells
        if self._last_value is not None:
            vars(builtins)["_"] = self._last_value  # what the last cell showed

    def _should_skip(self, step: Step) -> bool:
        if step.is_stub and not self._load.is_whole:
            if step.kind == "other":
                return any(map(self._is_defined, step.binds))
            return any(callable(self._namespace.get(name)) for name in step.binds)
        if self._load.is_whole and self._cell_has_stopped:  # IPython would not get this far
            return any(map(self._is_defined, step.binds | step.changes))
        return False

    def _is_defined(self, name: str) -> bool:
        """Whether the name has a value other than its untouched stub."""
        if name not in self._namespace:
            return False
        stub, now = self._stubs.get(name, []), _contents(self._namespace[name])
        return len(stub) != len(now) or not all(map(operator.is_, stub, now))

    def _run(self, index: int, announce: Callable[[StepStarted], None]) -> Error | None:
        step = self._load.steps[index]
        earlier = {name: self._namespace[name] for name in step.binds if self._is_defined(name)}
        error = step.error or self._execute(index, announce)
        if step.is_stub:
            self._before_stubs.update(earlier)
        for name, value in earlier.items():
            if type(self._namespace.get(name)) is Placeholder:
                self._namespace[name] = value  # the import may have failed in IPython too
        for name in step.binds:
            self._errors.pop(name, None)
            self._withdrawn.discard(name)
            if step.is_stub:
                self._stubs[name] = _contents(self._namespace.get(name))
            if error:
                self._errors[name] = error
                replaces_draft = step.kind == "definition" and not self._load.is_whole
                if replaces_draft or not self._is_defined(name):
                    self._namespace.pop(name, None)
                    self._withdrawn.add(name)
        return error

    def _execute(self, index: int, announce: Callable[[StepStarted], None]) -> Error | None:
        step = self._load.steps[index]
        seconds = step.seconds
        if step.kind == "other" and self._seconds_used > LOAD_SECONDS + self._load.extra_seconds:
            seconds = min(seconds, SHORT_SECONDS)
        announce(StepStarted(index, seconds))
        timer, error, self._last_value = Timer(seconds, self._student), None, None
        try:
            with captured_output():
                self._last_value = timer.run(partial(_evaluate, step.code, self._namespace))
        except BaseException as raised:
            error = self._describe(raised)
            if not (timer.has_interrupted or self._may_be_graders_doing(raised)):
                self._cell_has_stopped = True
        self._seconds_used += timer.used
        if timer.has_interrupted:
            self._timed_out[index] = seconds
            return timeout(seconds, (step.place,))
        return error

    def _may_be_graders_doing(self, error: BaseException) -> bool:
        if isinstance(error, NameError):
            return error.name in self._errors or error.name in self._load.made_by_experiments
        message = self._student.describe(error).message.lower()
        return isinstance(error, _GRADERS_DOING) or any(word in message for word in _GPU_WORDS)

    def _run_again(
        self, waiting: list[int], announce: Callable[[StepStarted], None], used_names: UsedNames
    ) -> None:
        """Moved cells can put a class before its base, or a default before its constant."""
        for _ in range(5):  # deeper chains than this would make the time quadratic
            for index in waiting:
                names = self._load.steps[index].binds
                if names and not any(map(self._is_defined, names)):
                    errors = [self._errors[name] for name in names if name in self._errors]
                    if any(self._is_defined(error.missing_name) for error in errors):
                        self._run(index, announce)
                        used_names.observe(index)

    def _describe(self, error: BaseException) -> Error:
        """A name that is missing because its statement failed is reported as that failure."""
        described = self._student.describe(error)
        return self._errors.get(described.missing_name, described)

    def _reference_answers(self) -> dict[str, Any]:
        reference: dict[str, Any] = {"__name__": "__main__"}
        for code in self._load.reference:
            exec(marshal.loads(code), reference)
        return {name: reference[name] for name in self._load.from_reference}

    def _use_reference(self, from_reference: dict[str, Any]) -> None:
        """Put the reference's answers in place of the student's, in helper files too."""
        self._namespace.update(from_reference)
        if from_reference and self._load.helpers:
            for module in self._student.helper_modules(self._load.packages).values():
                module.update(
                    {name: from_reference[name] for name in from_reference.keys() & module.keys()}
                )

    def _write_helpers(self) -> None:
        libraries = {*self._load.packages, *sys.stdlib_module_names}
        for name, source in self._load.helpers:
            if Path(name).parts[0].removesuffix(".py") not in libraries:  # none is stood in for
                path = Path(self._student.folder, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(source, encoding="utf-8", errors="replace")

    def _forget_helpers(self) -> None:
        if os.listdir(self._student.folder):
            helpers = self._student.helper_modules(self._load.packages)
            packages = {name.partition(".")[0] for name in helpers}
            for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
                del sys.modules[name]
            sys.path_importer_cache.clear()  # it holds relative entries of sys.path too


def _contents(value: object) -> list[object]:
    """Return a value with the parts of it that a student may replace: its methods, or its code."""
    if isinstance(value, type):
        return [value, *vars(value).values()]
    return [value, value.__code__ if inspect.isfunction(value) else None]


def _evaluate(marshalled: bytes, namespace: dict[str, Any]) -> object:
    code = marshal.loads(marshalled)
    value = eval(code, namespace)
    if not code.co_flags & inspect.CO_COROUTINE:
        return value
    try:  # it has an `await`, and an event loop would need sockets
        while True:
            value.send(None)
    except StopIteration as end:
        return end.value
