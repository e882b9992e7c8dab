"""Run probes in this process, on objects that are already here, as in a live notebook."""

from __future__ import annotations

import marshal
import os
import random
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from labgrade.model.course import Assignment
from labgrade.model.manifest import Exercise
from labgrade.sandbox.guest.calls import Caller, seed_everything
from labgrade.sandbox.guest.effects import Rules
from labgrade.sandbox.guest.imports import Importer, Placeholder
from labgrade.sandbox.guest.student_code import StudentCode, swapped
from labgrade.sandbox.guest.timer import Timer
from labgrade.sandbox.memory import PeakMemory
from labgrade.sandbox.paths import readable_paths
from labgrade.sandbox.protocol import Call, Error, Reply, decode_reply, out_of_memory, timeout
from labgrade.sandbox.session import Job
from labgrade.submission.parsing import statements_of
from labgrade.submission.program import Plan
from labgrade.submission.statements import Statement


class InlineSession:
    """A `Session` on the user's own objects. Use it inside `state_restored`.

    There is no confinement, but a call meets a worker's rules, packages and lack of a GPU.
    """

    is_fresh, is_out_of_time = True, False

    def __init__(
        self,
        namespace: dict[str, Any],
        assignment: Assignment,
        helpers: Mapping[str, str],
        obstacle: Callable[[str], Error | None] = lambda exercise: None,
    ) -> None:
        """`obstacle` gives the error, if any, that would keep the grader from an exercise."""
        self._helpers, self._obstacle, self._packages = helpers, obstacle, assignment.packages
        paths = {str(each) for path in helpers for each in (path, *PurePosixPath(path).parents)}
        self._student = StudentCode(namespace, os.getcwd(), is_helper=paths.__contains__)
        self._importer = Importer(self._student, self._packages)
        self._importer.in_test = True
        self._caller = Caller(self._student, self._packages, self._describe)
        writable = [self._student.folder, tempfile.gettempdir()]
        self._rules = Rules(writable, _readable(assignment))
        self._limits = assignment.course.limits
        self._timer, self._plan = Timer(self._limits.test_seconds, self._student), Plan()
        self._exercise, self._memory = Exercise("", (), (), 0), PeakMemory()

    @property
    def files_read(self) -> list[str]:
        """The user's own files, other than code, that the calls read without writing them first."""
        paths = [path for path, was_read in self._rules.opened.items() if was_read]
        return [
            _from_folder(path, self._student.folder)
            for path in paths
            if os.path.isfile(path) and not path.endswith((".py", ".pyc"))
        ]

    def refresh(self) -> None:
        """Do nothing, as there is only the one process."""

    def prepare(self, job: Job, exercise: Exercise) -> None:
        """Note the limits, and which imports the objects depend on. Nothing is run."""
        self._plan, self._exercise = job.plan, exercise

    def call(self, request: Call) -> Reply:
        """Call a probe. Whatever the code does comes back as a reply, but Ctrl-C is raised."""
        limits = self._exercise.limits(self._limits)
        if request.starts_test:
            error = self._obstacle(self._exercise.name)
            if error:
                return Reply(error=error)
            memory = self._memory = PeakMemory()
            self._timer = Timer(limits.test_seconds, self._student, memory.sample, memory.cpu_time)
        with (
            self._memory.sampling_often() if self._exercise.memory_mb else nullcontext(),
            self._as_in_a_worker(),
        ):
            message = self._caller.call(request, self._timer.run)
        # Memory comes first, since a worker is stopped before it spends time on filling too much.
        if self._memory.megabytes > limits.memory_mb:
            return Reply(error=out_of_memory(limits.memory_mb))
        if self._timer.used > limits.test_seconds:
            return Reply(error=timeout(limits.test_seconds))
        return _reply(message)

    def changed_arguments(self) -> list[int]:
        """Return the positions of the arguments that the last call changed in place."""
        return list(_reply(self._caller.changed_arguments()).value)

    def origin(self, answer: str) -> Statement | None:
        """Return None, since the objects were not made here."""
        return None

    def _describe(self, error: BaseException) -> Error:
        if isinstance(error, KeyboardInterrupt):
            raise error
        return self._student.describe(error)

    @contextmanager
    def _as_in_a_worker(self) -> Iterator[None]:
        scopes = [(self._student.namespace, self._plan.statements)]
        for module in (
            self._student.helper_modules(self._packages).values() if self._helpers else ()
        ):
            source = self._helpers.get(self._student.helper_path(module["__file__"]), "")
            scopes.append((module, statements_of(source)))
        with ExitStack() as stack:
            for namespace, statements in scopes:
                for name, value in self._replacements(namespace, statements).items():
                    stack.enter_context(swapped(namespace, name, value))
            if "torch" in sys.modules:
                for gpu in (sys.modules["torch"].cuda, sys.modules["torch"].backends.mps):
                    stack.enter_context(swapped(vars(gpu), "is_available", lambda: False))
            stack.enter_context(self._importer.installed())
            stack.enter_context(self._rules.enforced(this_thread_only=True))
            yield

    def _replacements(
        self, namespace: dict[str, Any], statements: tuple[Statement, ...]
    ) -> dict[str, object]:
        """Return the globals that would have another value in a worker, with that value."""
        values: dict[str, object] = {}
        for statement in statements:
            value: object = None
            if statement.module and not self._importer.offers(statement.module):
                value = Placeholder(self._importer, statement.module.partition(".")[0])
            elif statement.kind == "other":
                inputs = [values.get(name) for name in statement.reads]
                value = next((each for each in inputs if isinstance(each, Placeholder)), None)
            for name in statement.binds & namespace.keys():
                values[name] = _on_cpu(namespace[name]) if value is None else value
        return {name: value for name, value in values.items() if value is not namespace[name]}


def _from_folder(path: str, folder: str) -> str:
    """Return the path of a file below the folder from there, and the name of any other file."""
    inside = Path(os.path.realpath(folder))
    if Path(path).is_relative_to(inside):
        return Path(path).relative_to(inside).as_posix()
    return Path(path).name


def _on_cpu(value: object) -> object:
    torch = sys.modules.get("torch")
    if torch is None:
        return value
    if isinstance(value, str) and value.partition(":")[0] in ("cuda", "mps"):
        return "cpu"
    if isinstance(value, torch.device) and value.type != "cpu":
        return torch.device("cpu")
    if isinstance(value, torch.Tensor) and value.device.type in ("cuda", "mps"):
        return value.cpu()
    return value


@lru_cache(maxsize=8)
def _readable(assignment: Assignment) -> list[str]:
    return list(map(str, readable_paths(assignment.course)))


def _reply(message: bytes) -> Reply:
    reply = decode_reply(message)
    assert isinstance(reply, Reply)
    return reply


def namespace_of(plan: Plan) -> dict[str, Any]:
    """Run trusted statements, such as the reference's, and return what they define."""
    namespace: dict[str, Any] = {"__name__": "__main__"}
    for statement in plan.statements:
        exec(marshal.loads(statement.code), namespace)
    return namespace


@contextmanager
def state_restored() -> Iterator[None]:
    """Start from a worker's state. Afterwards the next cell draws what it would have drawn."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        torch = sys.modules.get("torch")
        if torch:
            stack.callback(torch.set_rng_state, torch.get_rng_state())
            stack.callback(torch.set_default_dtype, torch.get_default_dtype())
            stack.callback(torch.set_grad_enabled, torch.is_grad_enabled())
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        seed_everything(0)
        yield
