"""Refuse, with the reason, what students' code may not do to the machine that it runs on.

This keeps scratch code from repeating its effects on a student's own machine, and makes an answer
fail there just as it would under confinement. It stops accidents; `host/confine.py` stops attacks.
"""

from __future__ import annotations

import errno
import importlib
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

from labgrade.sandbox.guest.student_code import swapped

_NO_PROCESSES = (
    "the grader lets no code start or signal a process. Do without `subprocess` and "
    "`multiprocessing`, and give a DataLoader num_workers=0"
)
_NO_NETWORK = "the grader lets no code open a socket or use the network"
_NO_METADATA = "the grader lets no code make a link, or change a file's mode, owner or time"
_PROCESS_EVENTS = """os.system os.exec os.fork os.forkpty os.posix_spawn os.spawn os.startfile
    os.kill os.killpg subprocess.Popen pty.spawn webbrowser.open _winapi.CreateProcess
    _winapi.TerminateProcess"""
_NETWORK_EVENTS = "socket.__new__ socket.getaddrinfo socket.gethostbyname socket.gethostbyaddr"
_METADATA_EVENTS = """os.chmod os.chown os.chflags os.utime os.link os.symlink os.setxattr
    os.removexattr _winapi.CreateJunction"""
_REFUSED_EVENTS = {
    **dict.fromkeys(_PROCESS_EVENTS.split(), _NO_PROCESSES),
    **dict.fromkeys(_NETWORK_EVENTS.split(), _NO_NETWORK),
    **dict.fromkeys(_METADATA_EVENTS.split(), _NO_METADATA),
}
# The positions of the paths that each event changes.
_WRITING_EVENTS = {
    "os.remove": [0],
    "os.rmdir": [0],
    "os.mkdir": [0],
    "os.truncate": [0],
    "os.rename": [0, 1],
    "shutil.rmtree": [0],
    "shutil.copyfile": [1],
    "_winapi.CopyFile2": [1],
    "sqlite3.connect": [0],
}
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_KERNEL_FILES = ("/proc", "/sys", "/dev")  # libraries look here, and cope without

_active: Rules | None = None


class Rules:
    """Where code may write and read. Once `enforced`, anything else raises PermissionError."""

    def __init__(self, writable: Iterable[str], readable: Iterable[str]) -> None:
        self._writable = _prefixes([*writable, os.devnull])
        self._readable = (*self._writable, *_prefixes([*readable, *_KERNEL_FILES]))
        self._thread: int | None = None
        self._patches = ExitStack()
        self.opened: dict[str, bool] = {}  # each writable file, and whether it was first read

    @contextmanager
    def enforced(self, *, this_thread_only: bool = False) -> Iterator[None]:
        """Hold code to these rules. A kernel's other threads are its own business."""
        global _active
        _install_hook()
        self._thread = threading.get_ident() if this_thread_only else None
        with self._patches:
            self._patch("_posixsubprocess", "fork_exec", _refuse_process)
            self._patch("_multiprocessing", "SemLock", _refuse_process)
            for name in ("mkfifo", "mknod"):  # these raise no audit event
                self._patch("os", name, self._check_first_paths)
            for name in ("_dbm", "_gdbm"):  # nor do these, and `shelve` can do without them
                self._patches.enter_context(swapped(sys.modules, name, None))
            if "torch" in sys.modules:
                self._patch_torch()
            _active = self
            try:
                yield
            finally:
                _active = None

    def applies(self) -> bool:
        """Whether the running code is held to these rules."""
        return _active is self and self._thread in (None, threading.get_ident())

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Check one of Python's audit events."""
        if event == "open":
            self._check(arguments[0], writes=bool(arguments[2] & _WRITE_FLAGS))
        elif event == "import":
            if arguments[0] == "torch.serialization":  # torch is being imported only now
                self._patch_torch()
        elif event in _WRITING_EVENTS:
            for position in _WRITING_EVENTS[event]:
                self._check(arguments[position], writes=True)
        else:
            raise PermissionError(_REFUSED_EVENTS[event])

    def _check(self, file: object, *, writes: bool) -> None:
        if not isinstance(file, str | bytes | os.PathLike):
            return  # a descriptor or a buffer
        path = os.path.normcase(os.path.realpath(os.fsdecode(file)))
        if (path + os.sep).startswith(self._writable):
            self.opened.setdefault(path, not writes)
        elif writes:
            reason = "the grader lets code write only in its own folder; use a relative path"
            raise PermissionError(errno.EACCES, reason, os.fsdecode(file))
        elif not (path + os.sep).startswith(self._readable) and os.path.exists(path):
            reason = "the grader has no such file, only the notebook and its .py files"
            raise PermissionError(errno.EACCES, reason, os.fsdecode(file))

    def _check_first_paths(self, *arguments: object) -> None:
        for path in arguments[:2]:  # it comes first, or after `self`
            self._check(path, writes=True)

    def _patch_torch(self) -> None:
        """torch writes files from C++, which raises no audit event."""
        self._patch("torch._C", "PyTorchFileWriter", self._check_first_paths)
        self._patch("torch", "from_file", self._check_first_paths)
        for scripted in ("ScriptModule", "ScriptFunction"):
            owner = getattr(sys.modules["torch._C"], scripted)
            self._patches.callback(setattr, owner, "save", vars(owner)["save"])
            owner.save = self._checked(owner.save, self._check_first_paths)

    def _patch(self, module: str, name: str, check: Callable[..., None]) -> None:
        with suppress(ImportError, KeyError):  # not on this platform
            namespace = vars(importlib.import_module(module))
            checked = self._checked(namespace[name], check)
            self._patches.enter_context(swapped(namespace, name, checked))

    def _checked(self, original: Any, check: Callable[..., None]) -> Callable[..., Any]:
        def checked(*arguments: Any, **keywords: Any) -> Any:
            if self.applies():
                check(*arguments, *keywords.values())
            return original(*arguments, **keywords)

        for name in dir(original):  # a class's constants and static methods
            if not name.startswith("__"):
                setattr(checked, name, getattr(original, name))
        return checked


@cache  # a hook cannot be removed, so there is one for the life of the process
def _install_hook() -> None:
    watched = {"open", "import", *_WRITING_EVENTS, *_REFUSED_EVENTS}

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in watched and _active and _active.applies():
            _active.on_event(event, arguments)

    sys.addaudithook(hook)


def _refuse_process(*arguments: object) -> None:
    raise PermissionError(_NO_PROCESSES)


def _prefixes(folders: Iterable[str]) -> tuple[str, ...]:
    return tuple(os.path.join(os.path.normcase(os.path.realpath(path)), "") for path in folders)
