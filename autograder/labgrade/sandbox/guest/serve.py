"""The worker's own side: define what an exercise needs, then answer the judge's calls."""

from __future__ import annotations

import builtins
import importlib
import io
import linecache
import marshal
import os
import pickle
import socket
import sys
import tempfile
import time
import types
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from labgrade.sandbox import wire
from labgrade.sandbox.guest.calls import Caller, Reply, capture, seed_everything

OPTIONAL_SECONDS = 2  # for all the statements together that are run only in case they matter
_IMPORT = builtins.__import__


class Step(NamedTuple):
    """A statement to run, or the error that stands in for it."""

    code: bytes
    kind: str
    binds: frozenset[str]
    optional: bool
    error: Reply | None


class Load(NamedTuple):
    steps: Sequence[Step]
    stepwise: bool  # announce each step, so that the judge knows which one hangs
    cells: Mapping[str, str]
    protected: frozenset[str]
    helpers: Sequence[tuple[str, str]]
    packages: Sequence[str]
    reference: Sequence[bytes]  # statements that define the supplied names
    supplied: frozenset[str]


class Workspace(Caller):
    def __init__(self, load: Load, scratch: str) -> None:
        module = sys.modules["__main__"] = types.ModuleType("__main__")
        super().__init__(vars(module), catching=(BaseException,))
        self.namespace.update(get_ipython=_NoShell, display=print)
        self._load = load
        self._errors: dict[str, Reply] = {}
        os.chdir(scratch)
        for filename, source in load.cells.items():
            linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
        self._install_helpers(scratch)
        builtins.__import__ = self._import  # type: ignore[assignment]

    def define(self, announce: Callable[[int], None]) -> None:
        seed_everything(0)
        reference: dict[str, Any] = {"__name__": "__main__"}
        for code in self._load.reference:
            exec(marshal.loads(code), reference)
        supplied = {name: reference[name] for name in self._load.supplied}
        self.namespace.update(supplied)
        optional_seconds = 0.0
        early: list[Step] = []
        for index, step in enumerate(self._load.steps):
            if step.optional and optional_seconds > OPTIONAL_SECONDS:
                continue
            if self._load.stepwise:
                announce(index)
            start = time.process_time()
            early = [each for each in early if each.binds.isdisjoint(step.binds)]
            if (error := self._run(step)) and error["name"] and step.kind != "other":
                early.append(step)
            self.namespace.update(supplied)
            optional_seconds += step.optional * (time.process_time() - start)
        # Reordered cells can put a class before its base, or a default before its constant.
        while len(remaining := [step for step in early if self._run(step)]) < len(early):
            early = remaining

    def describe(self, error: BaseException) -> Reply:
        """A name that is missing because its statement failed is reported as that failure."""
        described = super().describe(error)
        return self._errors.get(described["name"], described)

    def _run(self, step: Step) -> Reply | None:
        guarded = self._load.protected & self.namespace.keys() if step.kind == "other" else ()
        kept = {name: self.namespace[name] for name in guarded}
        error = step.error
        try:
            with capture():
                if not error:
                    exec(marshal.loads(step.code), self.namespace)
        except BaseException as raised:
            error = self.describe(raised)
        self.namespace.update(kept)
        for name in step.binds:
            if error:
                self._errors[name] = error
            if error and step.kind == "definition":
                self.namespace.pop(name, None)  # an older draft must not stand in
        return error

    def _install_helpers(self, scratch: str) -> None:
        self._helper_names = {
            Path(path).parts[0].removesuffix(".py") for path, _ in self._load.helpers
        }
        if self._load.helpers:
            self.helper_folder = tempfile.mkdtemp(dir=scratch)
            for name, source in self._load.helpers:
                path = Path(self.helper_folder, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(source, encoding="utf-8", errors="replace")
            sys.path.insert(0, self.helper_folder)
            importlib.invalidate_caches()

    def close(self) -> None:
        """Forget the helpers, for a worker that is used again."""
        if self.helper_folder:
            sys.path.remove(self.helper_folder)
            for name, module in list(sys.modules.items()):
                if name.partition(".")[0] in self._helper_names and self.is_students(vars(module)):
                    del sys.modules[name]

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Collection[str] = (),
        level: int = 0,
    ) -> Any:
        """Offer only what Gradescope has, so that a local pass predicts the real one."""
        top = name.partition(".")[0]
        known = top in sys.stdlib_module_names or top in (*self._load.packages, *self._helper_names)
        # A list marks an import by C code on its caller's behalf.
        if not (known or level or isinstance(fromlist, list)) and self.is_students(globals or {}):
            raise ModuleNotFoundError(not_offered(top, self._load.packages))
        return _IMPORT(name, globals, locals, fromlist, level)  # type: ignore[arg-type]


def not_offered(module: str, packages: Sequence[str]) -> str:
    return (
        f"the grader does not have `{module}`. It has {', '.join(packages)}, the "
        "standard library and any .py files beside your notebook."
    )


class _NoShell:
    """What `get_ipython()` gives, so that magics and `!` lines do nothing."""

    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda *args, **kwargs: None


def serve(channel: socket.socket, scratch: str) -> NoReturn:
    def send(message: bytes) -> None:
        channel.sendall(wire.LENGTH.pack(len(message)) + message)

    def no_debugger(*args: object, **kwargs: object) -> NoReturn:
        raise RuntimeError("nobody is there to use breakpoint() while grading. Remove it.")

    sys.stdin, sys.breakpointhook, sys.dont_write_bytecode = io.StringIO(), no_debugger, True
    os.environ["TMPDIR"] = os.environ["HOME"] = os.environ["MPLCONFIGDIR"] = tempfile.tempdir = (
        scratch
    )
    stream, workspace = channel.makefile("rb"), None
    try:
        while True:
            request, *args = pickle.load(stream)
            if request == "hello":
                send(wire.encode({}))
            elif request == "load":
                if workspace:
                    workspace.close()
                workspace = Workspace(args[0], scratch)
                workspace.define(lambda index: send(wire.encode({"step": index})))
                send(wire.encode({}))
            elif workspace and request == "call":
                payload, names, seed = args
                if seed is not None:
                    seed_everything(seed)
                send(workspace.call(payload, names))
            elif workspace:
                send(workspace.changed())
    finally:
        os._exit(1)
