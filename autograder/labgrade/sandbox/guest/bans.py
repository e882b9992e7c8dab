"""Notice when an answer calls a banned library function or class, under whatever name."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from types import CodeType, FrameType, ModuleType
from typing import Any

from labgrade.sandbox.guest.student_code import StudentCode, swapped
from labgrade.sandbox.protocol import Error


class BanWatcher:
    """Watches one call. The student's own function of the same name is not banned, nor is a method.

    A profiler sees every function that is written in Python, and those in C that Python calls
    directly. Other callables, such as NumPy's ufuncs, are replaced by stand-ins for the while.
    """

    def __init__(
        self,
        bans: tuple[str, ...],
        answers: Collection[str],
        student: StudentCode,
        packages: tuple[str, ...],
    ) -> None:
        self._bans, self._student, self._packages = bans, student, packages
        self._libraries = {*packages, *sys.stdlib_module_names}
        self._verdicts: dict[CodeType, str] = {}
        self._answers = answers
        self.violation: Error | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Set `violation` at the first banned call. The call itself goes ahead."""
        with ExitStack() as stack:
            for namespace, name, ban in self._holders_of_compiled_functions():
                stand_in = _StandIn(namespace[name], partial(self._record, ban))
                stack.enter_context(swapped(namespace, name, stand_in))
            profiler = sys.getprofile()
            sys.setprofile(self._on_event)
            try:
                yield
            finally:
                sys.setprofile(profiler if callable(profiler) else None)

    def _on_event(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "call":
            code = frame.f_code
            ban = self._verdicts.get(code)
            if ban is None:
                ban = self._verdicts[code] = self._ban_on(code, frame.f_globals)
            if ban:
                self._record(ban, frame)
        elif event == "c_call" and function.__name__ in self._bans:
            is_method = not isinstance(function.__self__, ModuleType | None)
            if not is_method and self._student.owns(frame.f_globals):
                self._record(function.__name__, frame)

    def _ban_on(self, code: CodeType, module_globals: dict[str, Any]) -> str:
        """Return the banned function that this code is, or the banned class that it belongs to."""
        if str(module_globals.get("__name__")).partition(".")[0] not in self._libraries:
            return ""
        for ban in self._bans:
            banned = module_globals.get(ban)
            if isinstance(banned, type):
                methods = filter(inspect.isfunction, vars(banned).values())
                if any(inspect.unwrap(method).__code__ is code for method in methods):
                    return ban
            elif banned is not None and code.co_name == ban:
                return ban
        return ""

    def _record(self, ban: str, frame: FrameType) -> None:
        callers = self._student.on_stack(frame)
        # With none of the student's code on the stack it is the test's own call, unless the
        # answer is the library's function itself.
        if self.violation is None and (callers or not all(map(self._is_students, self._answers))):
            lines = [(caller, caller.f_lineno) for caller in reversed(callers)]
            self.violation = Error("Banned", ban, self._student.frames(lines))

    def _is_students(self, name: str) -> bool:
        answer = self._student.namespace.get(name)
        if not callable(answer):
            return True
        if isinstance(answer, type):
            return answer.__module__.partition(".")[0] not in self._libraries
        return self._student.owns(getattr(answer, "__globals__", {}))

    def _holders_of_compiled_functions(self) -> list[tuple[dict[str, Any], str, str]]:
        """Return each namespace and name under which one is known, and the ban that it is under."""
        holders = _library_holders(self._bans, self._packages, len(sys.modules))
        banned = {id(namespace[name]): name for namespace, name in holders}
        found = [(namespace, name, name) for namespace, name in holders]
        if not banned:
            return found
        helpers = self._student.helper_modules(self._packages).values()
        for namespace in (self._student.namespace, *helpers):
            for name, value in namespace.items():
                function = value.func if isinstance(value, partial) else value
                if id(function) in banned:
                    found.append((namespace, name, banned[id(function)]))
        return found


class _StandIn:
    def __init__(self, function: Any, on_call: Any) -> None:
        self._function, self._on_call = function, on_call

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        self._on_call(sys._getframe(1))
        return self._function(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)


@lru_cache(maxsize=64)
def _library_holders(
    bans: Collection[str], packages: Collection[str], modules_loaded: int
) -> list[tuple[dict[str, Any], str]]:
    """`modules_loaded` is there to renew the cache after an import."""
    holders = []
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in packages and isinstance(module, ModuleType):
            namespace = vars(module)
            for ban in namespace.keys() & bans:
                value = namespace[ban]
                if callable(value) and not inspect.isfunction(value) and not inspect.isclass(value):
                    holders.append((namespace, ban))
    return holders
