"""Offer students' code only the packages that Gradescope has, wherever it runs.

Importing any other package succeeds, and gives a placeholder that fails when an answer uses it. So
an import costs nothing by itself, and a local pass predicts the real one.
"""

from __future__ import annotations

import builtins
import importlib.util
import linecache
import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from types import FrameType
from typing import Any, NoReturn

from labgrade.sandbox.guest.student_code import StudentCode, swapped

_ALWAYS_OFFERED = ("IPython", "__main__")
_CATCHES = re.compile(r"^except\s*:|\b(ImportError|ModuleNotFoundError|(Base)?Exception)\b")


class Importer:
    """Stands in for Python's import, for the student's code only."""

    def __init__(self, student: StudentCode, packages: Collection[str]) -> None:
        self._student, self._packages = student, packages
        self._libraries = {*packages, *_ALWAYS_OFFERED, *sys.stdlib_module_names}
        self._import, self._import_module = builtins.__import__, importlib.import_module
        self._find_spec = importlib.util.find_spec
        self.in_test = False

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Take over `import`, and importlib's `import_module` and `find_spec`."""
        with (
            swapped(vars(builtins), "__import__", self._on_import),
            swapped(vars(importlib), "import_module", self._on_import_module),
            swapped(vars(importlib.util), "find_spec", self._on_find_spec),
        ):
            yield

    def offers(self, module: str) -> bool:
        """Whether a module is a library that the grader has, or a file of the student's."""
        package = module.partition(".")[0]
        if package in self._libraries:
            return True
        if package in sys.modules and getattr(sys.modules[package], "__spec__", None) is None:
            return True  # made by hand
        for folder in sys.path:
            path = os.path.abspath(os.path.join(folder, package))
            if self._student.helper_path(f"{path}.py") and os.path.exists(f"{path}.py"):
                return True
            if self._student.helper_path(path) and os.path.isdir(path):
                return True
        return False

    def refuse(self, package: str) -> NoReturn:
        """Raise the error for a package that is not offered."""
        raise ModuleNotFoundError(
            f"the grader does not have `{package}`. It has {', '.join(self._packages)}, the "
            "standard library and any .py files beside your notebook.",
            name=package,
        )

    def _on_import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Any = (),
        level: int = 0,
    ) -> Any:
        # A list marks an import by C code on its caller's behalf.
        if not (level or isinstance(fromlist, list)):
            placeholder = self._placeholder(name, fromlist or (), sys._getframe(1))
            if placeholder is not None:
                return placeholder
        return self._import(name, globals, locals, fromlist, level)

    def _on_import_module(self, name: str, package: str | None = None) -> Any:
        if not name.startswith("."):
            placeholder = self._placeholder(name, (), sys._getframe(1))
            if placeholder is not None:
                return placeholder
        return self._import_module(name, package)

    def _on_find_spec(self, name: str, package: str | None = None) -> Any:
        is_students = self._student.owns(sys._getframe(1).f_globals)
        if is_students and not (name.startswith(".") or self.offers(name)):
            return None
        return self._find_spec(name, package)

    def _placeholder(self, module: str, names: Collection[str], caller: FrameType) -> Any:
        """Return what to give in place of a module, or None to import it."""
        package, *submodules = module.split(".")
        if package in self._libraries or not self._student.owns(caller.f_globals):
            return None
        if self.offers(module):
            if module not in sys.modules:
                importlib.invalidate_caches()  # a cell may have written it just now
            return None
        if any(map(_catches_import_error, self._student.on_stack(caller))):
            self.refuse(package)  # the code has a way to do without it
        placeholder = Placeholder(self, package)
        vars(placeholder).update(dict.fromkeys([*submodules, *names], placeholder))
        return placeholder


class Placeholder:
    """Stands for a package that is not offered, and for whatever is made from it."""

    __all__ = ()

    def __init__(self, importer: Importer, package: str) -> None:
        self.__importer, self.__package = importer, package

    def __getattr__(self, name: str) -> Placeholder:
        if name.startswith("__") and name != "__version__":
            raise AttributeError(name)
        return self._derive()

    def _derive(self, *arguments: object, **keywords: object) -> Placeholder:
        """Outside a test, as in `seaborn.set()`, it is too early to say that anything needs it."""
        if self.__importer.in_test:
            self._refuse()
        return self

    def _refuse(self, *arguments: object, **keywords: object) -> NoReturn:
        self.__importer.refuse(self.__package)

    __call__ = __getitem__ = __neg__ = __pow__ = __matmul__ = __rmatmul__ = _derive
    __add__ = __radd__ = __sub__ = __rsub__ = _derive
    __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _derive
    __bool__ = __iter__ = __len__ = __index__ = __float__ = __array__ = _refuse
    __enter__ = __exit__ = __instancecheck__ = __mro_entries__ = _refuse


def _catches_import_error(frame: FrameType) -> bool:
    """Whether a frame's line lies in a `try` or `suppress`, of its own function, that would.

    This goes by indentation, since a cell with magics in it has no syntax tree.
    """
    lines = linecache.getlines(frame.f_code.co_filename)
    indent = sys.maxsize
    for index in reversed(range(min(frame.f_lineno, len(lines)))):
        code = lines[index].lstrip()
        if not code or code.startswith(("#", ")")) or _indent(lines[index]) >= indent:
            continue
        indent = _indent(lines[index])
        if code.startswith(("def ", "async def ")):
            return False
        if code.startswith("with ") and _CATCHES.search(code):
            return True
        if re.match(r"try\s*:", code) and any(map(_CATCHES.search, _handlers(lines, index))):
            return True
    return False


def _handlers(lines: list[str], start: int) -> Iterator[str]:
    """Yield the `except` lines of the `try` at `start`."""
    for line in lines[start + 1 :]:
        code = line.lstrip()
        if code and not code.startswith("#") and _indent(line) <= _indent(lines[start]):
            if not code.startswith("except"):
                return
            yield code


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
