"""Call a probe on the student's objects and say what happened, in a worker or a live kernel."""

from __future__ import annotations

import io
import linecache
import os
import pickle
import random
import sys
import traceback
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import numpy as np

from labgrade.sandbox import wire

MAX_PRINTED = 2_000
Reply = dict[str, Any]


class Work:
    """The `work` that a probe receives: the exercise and what it declares that it needs."""

    def __init__(self, namespace: Mapping[str, Any], names: Collection[str]) -> None:
        self._namespace, self._names = namespace, names
        self._used: set[str] = set()

    def __getattr__(self, name: str) -> Any:
        if name not in self._names:
            raise AttributeError(f"the test reads work.{name} without listing it in needs=")
        if name not in self._namespace:
            raise NameError(f"name '{name}' is not defined", name=name)
        self._used.add(name)
        return self._namespace[name]


class Printed(io.TextIOBase):
    """Keeps the start of what is written to it."""

    text = ""
    encoding = "utf-8"

    def write(self, text: str) -> int:
        self.text += text[: MAX_PRINTED - len(self.text)]
        if len(self.text) >= MAX_PRINTED:
            self.write = len  # type: ignore[method-assign,assignment]  # a flood costs no time
        return len(text)


@contextmanager
def capture() -> Iterator[Printed]:
    printed = Printed()
    with redirect_stdout(printed), redirect_stderr(printed):  # type: ignore[type-var]
        yield printed


class Caller:
    def __init__(
        self, namespace: dict[str, Any], catching: tuple[type[BaseException], ...]
    ) -> None:
        self.namespace = namespace
        self.helper_folder = ""
        self._catching = catching
        self._last: tuple[bytes, list[Any]] = (b"", [])

    def call(self, payload: bytes, names: Collection[str]) -> bytes:
        """Unpickling gives the probe its own copy of every argument."""
        with capture() as printed:
            try:
                probe, args, kwargs = pickle.loads(payload)
                self._last = payload, [*args, *kwargs.values()]
                work = Work(self.namespace, names)
                if isinstance(probe, str):
                    value = getattr(work, probe)(*args, **kwargs)
                else:
                    value = probe(work, *args, **kwargs)
                return wire.encode(
                    {"value": value, "printed": printed.text, "used": list(work._used)}
                )
            except self._catching as error:
                return wire.encode({"error": self.describe(error), "printed": printed.text})

    def changed(self) -> bytes:
        """Say which arguments of the last call are no longer as they were sent."""
        payload, used = self._last
        _, args, kwargs = pickle.loads(payload)
        pairs = enumerate(zip([*args, *kwargs.values()], used, strict=True))
        return wire.encode({"value": [index for index, pair in pairs if not _same(*pair)]})

    def describe(self, error: BaseException) -> Reply:
        """An exception with the student's own frames, and none of ours."""
        frames = []
        for frame, line in traceback.walk_tb(error.__traceback__):
            filename = frame.f_code.co_filename
            if self.is_students(frame.f_globals):
                text = linecache.getline(filename, line).strip()[:200]
                filename = filename.removeprefix(self.helper_folder + os.sep).replace("\\", "/")
                frames.append((filename, line, frame.f_code.co_name, text))
        try:
            message = str(error)[:600]
        except Exception:
            message = ""
        return {
            "type": type(error).__name__,
            "message": message,
            "name": str(error.name) if isinstance(error, NameError) else "",
            "frames": list(dict.fromkeys(frames))[-4:],
        }

    def is_students(self, module_globals: Mapping[str, Any]) -> bool:
        if module_globals is self.namespace:
            return True
        file = str(module_globals.get("__file__"))
        return bool(self.helper_folder) and file.startswith(self.helper_folder + os.sep)


def seed_everything(seed: int) -> None:
    """Start a test from the same state, whatever an earlier one did."""
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
        torch.set_default_dtype(torch.float32)
        torch.set_grad_enabled(True)


def _same(before: object, after: object) -> bool:
    try:
        return wire.encode(before) == wire.encode(after)
    except Exception:
        return False
