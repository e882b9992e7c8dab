"""Start workers: forked from a process that has done the imports, or else spawned."""

from __future__ import annotations

import gc
import importlib
import os
import shutil
import signal
import socket
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn, Protocol

from labgrade.course import Limits
from labgrade.errors import Fault

if TYPE_CHECKING:
    from labgrade.worker.confine import Confinement

MAX_DISK_BYTES = 50_000_000
_ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "TORCHDYNAMO_DISABLE": "1",  # torch.compile needs a compiler
    "MPLBACKEND": "agg",
}


@dataclass
class Process:
    channel: socket.socket
    pid: int
    written: Callable[[], list[str]]  # the files and folders that it may have filled
    first_memory: int = 0  # when it was first measured


class Launcher(Protocol):
    """Runs one worker at a time."""

    @property
    def secondhand(self) -> bool:
        """Whether `retire` would swap a worker that has run code for one that has not."""

    def start(self) -> Process:
        """Return the current worker, or a new one if there is none."""

    def retire(self) -> None: ...

    def kill(self) -> int:
        """End the worker, and return its exit code."""

    def close(self) -> None: ...


def make_launcher(imports: Sequence[str], limits: Limits, *, confined: bool) -> Launcher:
    """Call this before reading any secret: a forked worker starts with this process's memory."""
    if confined and sys.platform != "linux":
        raise Fault("Confined grading needs Linux. docs/security.md has a container recipe.")
    preload(imports)
    if confined:
        from labgrade.worker.confine import Confinement

        return Forker(limits, Confinement())
    if sys.platform == "linux" and os.environ.get("LABGRADE_WORKERS") != "spawn":
        return Forker(limits, None)
    return Spawner(imports)


def preload(imports: Sequence[str]) -> None:
    os.environ.update(_ENVIRONMENT)
    gc.disable()  # these imports make many objects and next to no garbage
    try:
        for name in (*imports, "numpy.random", "cloudpickle", "labgrade.worker.serve"):
            importlib.import_module(name)
    except ImportError as error:
        raise Fault(
            f"The grader's environment is incomplete ({error}). Run `make setup`."
        ) from error
    finally:
        gc.freeze()  # or each worker's first collection would copy every page
        gc.enable()
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # a child hangs if its parent has run a parallel operation


class Forker:
    """Asks a process that was split off early to fork each worker."""

    def __init__(self, limits: Limits, confinement: Confinement | None) -> None:
        self._confinement = confinement
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._process: Process | None = None
        self._pid = os.fork()
        if not self._pid:
            _fork_server(theirs, limits, confinement)
        theirs.close()

    @property
    def secondhand(self) -> bool:
        return self._process is not None

    def start(self) -> Process:
        if self._process is None:
            try:
                self._control.send(b"start")
                reply, descriptors, _, _ = socket.recv_fds(self._control, 4096, 1)
                channel = socket.socket(fileno=descriptors[0])
            except (OSError, IndexError) as error:
                raise Fault("No worker could be started. Is the machine out of memory?") from error
            pid, _, scratch = os.fsdecode(reply).partition(" ")
            litter = self._confinement.litter if self._confinement else lambda pid: []
            self._process = Process(channel, int(pid), lambda: [scratch, *litter(int(pid))])
        return self._process

    def retire(self) -> None:
        if self._process:
            self._control.send(b"stop")
            self._process.channel.close()
            self._process = None

    def kill(self) -> int:
        self.retire()
        self._control.send(b"code")
        return int(self._control.recv(64) or 0)

    def close(self) -> None:
        self._control.close()
        os.waitpid(self._pid, 0)


def _fork_server(
    control: socket.socket, limits: Limits, confinement: Confinement | None
) -> NoReturn:
    from labgrade.worker.serve import silence

    living: dict[int, str] = {}

    def fork() -> tuple[int, socket.socket]:
        scratch = tempfile.mkdtemp(prefix="labgrade-")
        ours, theirs = socket.socketpair()
        if not (pid := os.fork()):
            control.close()
            ours.close()
            _become_worker(theirs, scratch, limits, confinement)
        theirs.close()
        living[pid] = scratch
        return pid, ours

    def stop(pid: int) -> int:
        os.kill(pid, signal.SIGKILL)
        status = os.waitpid(pid, 0)[1]
        with suppress(RecursionError):
            shutil.rmtree(living.pop(pid), ignore_errors=True)
        if confinement:
            confinement.sweep(pid)
        return os.waitstatus_to_exitcode(status)

    try:
        os.setsid()  # Ctrl-C is for the judge, whose end closes `control`
        signal.set_wakeup_fd(-1)
        silence()
        os.closerange(3, control.fileno())
        os.closerange(control.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        tempfile.gettempdir()
        os.environ.clear()
        os.environ.update(_ENVIRONMENT)
        gc.freeze()
        (spare, channel), current, code = fork(), 0, 0
        while request := control.recv(16):
            if request == b"start":
                reply = os.fsencode(f"{spare} {living[spare]}")
                socket.send_fds(control, [reply], [channel.fileno()])
                channel.close()
                current, (spare, channel) = spare, fork()  # the next one gets ready meanwhile
            elif request == b"stop":
                code = stop(current)
            else:
                control.send(str(code).encode())
    finally:
        try:
            for pid in list(living):
                stop(pid)
        finally:
            os._exit(0)


def _become_worker(
    channel: socket.socket, scratch: str, limits: Limits, confinement: Confinement | None
) -> NoReturn:
    try:
        import resource

        from labgrade.worker.serve import serve

        with open("/proc/self/statm") as statm:
            data = int(statm.read().split()[5]) * resource.getpagesize()
        data += int(limits.memory_mb * 1e6)
        resource.setrlimit(resource.RLIMIT_DATA, (data, data))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if confinement:
            confinement.enter(scratch, MAX_DISK_BYTES)
        serve(channel, scratch)
    finally:
        os._exit(1)


class Spawner:
    """Without fork each start costs the imports, so one worker is used until it dies."""

    secondhand = False

    def __init__(self, imports: Sequence[str]) -> None:
        self._imports = imports
        self._scratch = tempfile.mkdtemp(prefix="labgrade-")
        self._process: Process | None = None

    def start(self) -> Process:
        if self._process is None:
            import multiprocessing

            ours, theirs = socket.socketpair()
            context = multiprocessing.get_context("spawn")
            self._child = context.Process(
                target=_spawned, args=(theirs, self._imports, self._scratch), daemon=True
            )
            self._child.start()
            theirs.close()
            self._process = Process(ours, self._child.pid or 0, lambda: [self._scratch])
        return self._process

    def retire(self) -> None:
        pass

    def kill(self) -> int:
        if self._process is None:
            return 0
        self._child.join(0.05)
        self._child.kill()
        self._child.join()
        self._process.channel.close()
        self._process = None
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch = tempfile.mkdtemp(prefix="labgrade-")
        return self._child.exitcode or 0

    def close(self) -> None:
        self.kill()
        shutil.rmtree(self._scratch, ignore_errors=True)


def _spawned(channel: socket.socket, imports: Sequence[str], scratch: str) -> NoReturn:
    preload(imports)
    from labgrade.worker.serve import serve, silence

    silence()
    serve(channel, scratch)
