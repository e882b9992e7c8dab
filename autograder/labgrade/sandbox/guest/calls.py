"""Call a probe on the student's objects and say what happened, in a worker or a live kernel."""

from __future__ import annotations

import io
import pickle
import random
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout
from functools import partial
from typing import Any

import numpy as np

from labgrade.sandbox import wire
from labgrade.sandbox.guest.bans import BanWatcher
from labgrade.sandbox.guest.student_code import StudentCode
from labgrade.sandbox.protocol import MAX_PRINTED, Call, Error, Reply, encode_reply


class Work:
    """The `work` that a probe receives: the exercise and what it declares that it needs."""

    def __init__(self, namespace: Mapping[str, Any], names: Collection[str]) -> None:
        self._namespace, self._names = namespace, names
        self._used: set[str] = set()

    def __getattr__(self, name: str) -> Any:
        if name not in self._names:
            raise AttributeError(f"the test reads work.{name} without listing it in needs=")
        if self._namespace.get(name, ...) is ...:  # a value that is still blank has none
            raise NameError(f"name '{name}' is not defined", name=name)
        self._used.add(name)
        return self._namespace[name]


class Caller:
    """Answers `Call` and `ChangedArguments`, with encoded replies."""

    def __init__(
        self,
        student: StudentCode,
        packages: tuple[str, ...],
        describe: Callable[[BaseException], Error],
    ) -> None:
        """`describe` turns what the code raised into an `Error`, or raises it again."""
        self._student, self._packages, self._describe = student, packages, describe
        self._last_payload = b""
        self._last_arguments: list[Any] = []

    def call(self, request: Call, run: Callable[[Callable[[], Any]], Any]) -> bytes:
        """Make the call inside `run`, which is `StudentCode.run` or a timer's."""
        if request.starts_test:
            seed_everything(request.seed)
        work = Work(self._student.namespace, request.names)
        watcher = None
        if request.bans:
            watcher = BanWatcher(request.bans, request.answers, self._student, self._packages)
        with captured_output() as printed:
            try:
                function = self._unpack(request.payload, work)
                with watcher.watching() if watcher else nullcontext():
                    value = run(function)
                reply = encode_reply(Reply(value, None, printed.text, tuple(work._used)))
            except BaseException as error:
                classes = tuple(each.__name__ for each in type(error).__mro__)
                described = self._describe(error)._replace(classes=classes)
                reply = encode_reply(Reply(None, described, printed.text, tuple(work._used)))
        if watcher and watcher.violation:
            return encode_reply(Reply(error=watcher.violation))
        return reply

    def changed_arguments(self) -> bytes:
        """Say which arguments of the last call are no longer as they were sent."""
        _, args, kwargs = pickle.loads(self._last_payload)
        pairs = zip([*args, *kwargs.values()], self._last_arguments, strict=True)
        return encode_reply(Reply([index for index, pair in enumerate(pairs) if not _same(*pair)]))

    def _unpack(self, payload: bytes, work: Work) -> Callable[[], Any]:
        """Unpickling gives the probe its own copy of every argument."""
        probe, args, kwargs = pickle.loads(payload)
        self._last_payload, self._last_arguments = payload, [*args, *kwargs.values()]
        if isinstance(probe, str):
            return lambda: getattr(work, probe)(*args, **kwargs)
        return partial(probe, work, *args, **kwargs)


class Printed(io.TextIOBase):
    """Keeps the start of what is written to it."""

    text = ""
    encoding = "utf-8"

    def write(self, text: str) -> int:
        """Keep as much of the text as there is room for."""
        self.text += text[: MAX_PRINTED - len(self.text)]
        if len(self.text) >= MAX_PRINTED:
            self.write = len  # type: ignore[method-assign,assignment]  # a flood costs no time
        return len(text)


@contextmanager
def captured_output() -> Iterator[Printed]:
    """Collect what is printed, on either stream."""
    printed = Printed()
    with redirect_stdout(printed), redirect_stderr(printed):  # type: ignore[type-var]
        yield printed


def seed_everything(seed: int) -> None:
    """Start a test from the same state, whatever an earlier one did."""
    random.seed(seed)
    np.random.seed(seed)
    torch = sys.modules.get("torch")
    if torch:
        torch.default_generator.manual_seed(seed)
        torch.set_default_dtype(torch.float32)
        torch.set_grad_enabled(True)


def _same(before: object, after: object) -> bool:
    try:
        return wire.encode(before) == wire.encode(after)
    except Exception:
        return False
