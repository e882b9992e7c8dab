"""Tell the student's code from ours and from libraries, on the stack and in tracebacks."""

from __future__ import annotations

import linecache
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from types import FrameType
from typing import Any, TypeVar

from labgrade.sandbox.protocol import MAX_FRAMES, Error, Frame

T = TypeVar("T")
_ABSENT = object()


class StudentCode:
    """A notebook's namespace, and the modules in its folder."""

    def __init__(self, namespace: dict[str, Any], folder: str, is_helper: Callable[[str], bool]):
        """`is_helper` takes a path under `folder`, relative and with forward slashes."""
        self.namespace, self.folder, self._is_helper = namespace, folder, is_helper

    def run(self, function: Callable[[], T]) -> T:
        """Call a function that leads into the student's code. `on_stack` looks no further back."""
        return function()

    def owns(self, module_globals: Mapping[str, Any]) -> bool:
        """Whether these are the globals of the notebook or of a helper file."""
        if module_globals is self.namespace:
            return True
        return bool(self.helper_path(module_globals.get("__file__")))

    def helper_path(self, file: object) -> str:
        """Return a helper file's path from the notebook's folder, and "" for any other file."""
        if not isinstance(file, str):
            return ""
        absolute = os.path.normpath(os.path.join(self.folder, file))
        relative = absolute.removeprefix(self.folder + os.sep).replace(os.sep, "/")
        if absolute.startswith(self.folder + os.sep) and self._is_helper(relative):
            return relative
        return ""

    def helper_modules(self, packages: Iterable[str] = ()) -> dict[str, dict[str, Any]]:
        """Return the globals of each helper file that has been imported, by module name."""
        skipped = {*packages, *sys.stdlib_module_names}  # thousands, so not worth a look each
        return {
            name: vars(module)
            for name, module in list(sys.modules.items())
            if name.partition(".")[0] not in skipped
            and self.helper_path(getattr(module, "__dict__", {}).get("__file__"))
        }

    def on_stack(self, frame: FrameType | None) -> list[FrameType]:
        """Return the student's frames from `frame` back to the last `run`, innermost first."""
        frames = []
        while frame and frame.f_code is not StudentCode.run.__code__:
            if self.owns(frame.f_globals):
                frames.append(frame)
            frame = frame.f_back
        return frames

    def describe(self, error: BaseException) -> Error:
        """Return an exception as plain data, with the student's own frames and none of ours."""
        try:
            message = str(error)
        except Exception:
            message = ""
        name = str(error.name) if isinstance(error, NameError) else ""
        lines = traceback.walk_tb(error.__traceback__)
        return Error(type(error).__name__, message[:2000], self.frames(lines), name)

    def frames(self, lines: Iterable[tuple[FrameType, int]]) -> tuple[Frame, ...]:
        """Return the last few distinct lines that are the student's."""
        frames = []
        for frame, line in lines:
            if self.owns(frame.f_globals):
                filename, function = frame.f_code.co_filename, frame.f_code.co_name
                text = linecache.getline(filename, line or 0).strip()[:200]
                if filename.endswith(".py"):
                    filename = self.helper_path(filename) or filename
                frames.append(Frame(filename, line or 0, function, text))
        return tuple(dict.fromkeys(frames))[-MAX_FRAMES:]


@contextmanager
def swapped(namespace: dict[str, Any], name: str, value: object) -> Iterator[None]:
    """Give a name another value for a while, unless the code that runs meanwhile rebinds it."""
    original = namespace.get(name, _ABSENT)
    namespace[name] = value
    try:
        yield
    finally:
        if namespace.get(name) is value:
            namespace[name] = original
            if original is _ABSENT:
                del namespace[name]
