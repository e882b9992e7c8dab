"""The process that forks each worker. It has done the imports, and never reads a secret."""

from __future__ import annotations

import gc
import os
import pickle
import resource
import signal
import socket
import sys
import tempfile
import time
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from labgrade.sandbox.host.disk import remove
from labgrade.sandbox.host.process import ENVIRONMENT, WorkerSettings, preload, silence

if TYPE_CHECKING:
    from labgrade.sandbox.host.confine import Confinement

# START comes with a memory limit. It is answered with a worker's id, folder and socket, or with the
# reason why there is none.
START, WAIT, STOP = b"start", b"wait", b"stop"
MAX_MESSAGE_BYTES = 1 << 16
_WAIT_SECONDS = 2


def confinement_for(settings: WorkerSettings) -> Confinement | None:
    """Return the confinement that the settings ask for, or raise `Fault`."""
    if not settings.confined:
        return None
    from labgrade.sandbox.host.confine import Confinement  # students lack its libraries

    return Confinement(settings.readable)


def written_by(pid: int, workdir: str, confinement: Confinement | None) -> list[str]:
    """Return a worker's folder, and whatever it has made elsewhere."""
    if confinement is None:
        return [workdir]
    return list({workdir, *confinement.left_outside(pid)})


class _Worker(NamedTuple):
    pid: int
    workdir: str
    channel: socket.socket


class ForkServer:
    """Answers requests on `control` until that closes, and then ends its workers."""

    def __init__(
        self, control: socket.socket, settings: WorkerSettings, confinement: Confinement | None
    ) -> None:
        self._control, self._settings, self._confinement = control, settings, confinement
        self._current: _Worker | None = None
        self._spare: _Worker | None = None  # it gets ready while the current one works
        self._has_stopped_one = False

    def run(self) -> NoReturn:
        """Become the server."""
        try:
            self._detach()
            self._prepare_spare(self._settings.memory_mb)
            for request in iter(lambda: self._control.recv(64), b""):
                if request.startswith(START):
                    self._start(float(request.removeprefix(START)))
                elif request == WAIT:
                    self._control.send(repr(self._exit_code()).encode())
                else:
                    self._stop(self._current)
                    self._current, self._has_stopped_one = None, True
        finally:
            try:
                self._stop(self._current)
                self._stop(self._spare)
            finally:
                os._exit(0)

    def _detach(self) -> None:
        os.setsid()  # Ctrl-C is for the judge, whose end closes `control`
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        silence()
        os.closerange(3, self._control.fileno())
        os.closerange(self._control.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        tempfile.gettempdir()  # while TMPDIR is still set
        os.environ.clear()
        os.environ.update(ENVIRONMENT)
        gc.freeze()

    def _start(self, memory_mb: float) -> None:
        if memory_mb != self._settings.memory_mb:  # a confined worker's limit cannot be changed
            self._stop(self._spare)
            self._spare = None
        problem = "" if self._spare else self._prepare_spare(memory_mb)
        if self._spare is None:
            self._control.send(os.fsencode(problem))
            return
        worker = self._current = self._spare
        reply = os.fsencode(f"{worker.pid} {worker.workdir}")
        socket.send_fds(self._control, [reply], [worker.channel.fileno()])
        worker.channel.close()
        self._spare = None
        if self._has_stopped_one:  # right answers need only the one
            self._prepare_spare(self._settings.memory_mb)

    def _prepare_spare(self, memory_mb: float) -> str:
        """Return what went wrong, if anything."""
        self._spare = None
        try:
            workdir = tempfile.mkdtemp(prefix="labgrade-")
            ours, theirs = socket.socketpair()
            pid = os.fork()
        except OSError as error:
            return str(error)
        if pid == 0:
            ours.close()
            self._become_worker(theirs, workdir, memory_mb)
        theirs.close()
        self._spare = _Worker(pid, workdir, ours)
        return ""

    def _become_worker(self, channel: socket.socket, workdir: str, memory_mb: float) -> NoReturn:
        from labgrade.sandbox.guest.server import report_failure, serve

        try:
            self._control.close()
            _limit_memory(memory_mb)
            if self._confinement:
                self._confinement.enter(workdir)
            serve(channel, workdir, self._settings.readable)
        except Exception as error:
            report_failure(channel, error)
        finally:
            os._exit(1)

    def _exit_code(self) -> int | None:
        give_up = time.monotonic() + _WAIT_SECONDS
        while self._current and time.monotonic() < give_up:
            ended = os.waitid(os.P_PID, self._current.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            if ended:
                return ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status
            time.sleep(0.002)
        return None

    def _stop(self, worker: _Worker | None) -> None:
        if worker:
            os.kill(worker.pid, signal.SIGKILL)
            os.waitpid(worker.pid, 0)
            for path in written_by(worker.pid, worker.workdir, self._confinement):
                remove(path)


def _limit_memory(megabytes: float) -> None:
    with open("/proc/self/statm") as statm:
        in_use = int(statm.read().split()[5]) * resource.getpagesize()
    limit = in_use + int(megabytes * 1e6)
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


if __name__ == "__main__":  # as a new interpreter, with the socket's number as its argument
    inherited = socket.socket(fileno=int(sys.argv[1]))
    sent: WorkerSettings = pickle.loads(inherited.recv(MAX_MESSAGE_BYTES))
    preload(sent.imports)
    ForkServer(inherited, sent, confinement_for(sent)).run()
