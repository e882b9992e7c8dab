"""Fork workers from a process that has done the imports and read no secret. Linux only."""

from __future__ import annotations

import gc
import os
import resource
import signal
import socket
import tempfile
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from labgrade.model.course import Limits
from labgrade.model.errors import Fault
from labgrade.sandbox.guest.serve import serve
from labgrade.sandbox.host.disk import remove
from labgrade.sandbox.host.process import ENVIRONMENT, Process, silence

if TYPE_CHECKING:
    from labgrade.sandbox.host.confine import Confinement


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
            written = partial(_written, int(pid), scratch, self._confinement)
            self._process = Process(channel, int(pid), written)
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
        for path in _written(pid, living.pop(pid), confinement):
            remove(path)
        return os.waitstatus_to_exitcode(status)

    try:
        os.setsid()  # Ctrl-C is for the judge, whose end closes `control`
        signal.set_wakeup_fd(-1)
        silence()
        os.closerange(3, control.fileno())
        os.closerange(control.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        tempfile.gettempdir()
        os.environ.clear()
        os.environ.update(ENVIRONMENT)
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
        with open("/proc/self/statm") as statm:
            data = int(statm.read().split()[5]) * resource.getpagesize()
        data += int(limits.memory_mb * 1e6)
        resource.setrlimit(resource.RLIMIT_DATA, (data, data))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if confinement:
            confinement.enter(scratch)
        serve(channel, scratch)
    finally:
        os._exit(1)


def _written(pid: int, scratch: str, confinement: Confinement | None) -> list[str]:
    return list({scratch, *(confinement.litter(pid) if confinement else [])})
