"""Start workers by asking a fork server for them. Linux only."""

from __future__ import annotations

import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from labgrade.model.course import secrets_may_be_in_memory
from labgrade.model.errors import Fault
from labgrade.sandbox.host import fork_server
from labgrade.sandbox.host.process import Process, WorkerSettings, preload


class ForkLauncher:
    """A `Launcher` whose workers never hold a copy of a secret.

    Forking the server from this process saves a second import of torch. If this process has so
    much as asked where a secret is, the server is a new interpreter instead.
    """

    is_quick = True

    def __init__(self, settings: WorkerSettings) -> None:
        self._confinement = fork_server.confinement_for(settings)
        self._process: Process | None = None
        self.memory_mb = settings.memory_mb
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            if secrets_may_be_in_memory():
                self._wait_for_server = self._start_interpreter(theirs, settings)
            else:
                self._wait_for_server = self._fork(theirs, settings)

    def current(self) -> Process:
        """Return the worker, starting one if there is none."""
        if self._process is None:
            with _server_is_alive():
                self._control.send(fork_server.START + repr(self.memory_mb).encode())
                size = fork_server.MAX_MESSAGE_BYTES
                reply, descriptors, _, _ = socket.recv_fds(self._control, size, 1)
                if not reply:
                    raise EOFError
            if not descriptors:
                raise Fault(f"No worker could be started: {os.fsdecode(reply)}.")
            pid, _, workdir = os.fsdecode(reply).partition(" ")
            written = partial(fork_server.written_by, int(pid), workdir, self._confinement)
            self._process = Process(socket.socket(fileno=descriptors[0]), int(pid), written)
        return self._process

    def exit_code(self) -> int | None:
        """Wait briefly for the worker to end by itself. A signal gives its negative number."""
        with _server_is_alive():
            self._control.send(fork_server.WAIT)
            reply = self._control.recv(64)
            if not reply:
                raise EOFError
        return None if reply == b"None" else int(reply)

    def discard(self) -> None:
        """End the worker, if there is one, and remove its files."""
        if self._process:
            with suppress(OSError):  # a lost server shows at the next request
                self._control.send(fork_server.STOP)
            self._process.channel.close()
            self._process = None

    def close(self) -> None:
        """End every process."""
        self.discard()
        self._control.close()
        self._wait_for_server()

    def _fork(self, control: socket.socket, settings: WorkerSettings) -> Callable[[], object]:
        preload(settings.imports)
        pid = os.fork()
        if pid == 0:
            fork_server.ForkServer(control, settings, self._confinement).run()
        return partial(os.waitpid, pid, 0)

    def _start_interpreter(
        self, control: socket.socket, settings: WorkerSettings
    ) -> Callable[[], object]:
        self._control.send(pickle.dumps(settings))
        server = subprocess.Popen(
            [sys.executable, "-m", fork_server.__name__, str(control.fileno())],
            pass_fds=[control.fileno()],
            cwd="/",
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        preload(settings.imports)  # the judge needs them too
        return server.wait


@contextmanager
def _server_is_alive() -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError) as error:
        raise Fault(
            "The process that starts workers was killed, by a person or for lack of memory."
        ) from error
