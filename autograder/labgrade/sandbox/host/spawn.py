"""Start workers where there is no fork, as on Windows and macOS."""

from __future__ import annotations

import multiprocessing
import shutil
import socket
import tempfile
from typing import NoReturn

from labgrade.model.errors import Fault
from labgrade.sandbox.host.process import Process, WorkerSettings, preload, silence
from labgrade.sandbox.paths import working_in


class SpawnLauncher:
    """A `Launcher` whose workers are new interpreters, each of which does the imports again."""

    is_quick = False

    def __init__(self, settings: WorkerSettings) -> None:
        self._settings, self.memory_mb = settings, settings.memory_mb
        self._process: Process | None = None
        self.current()  # it does its imports while this process does the same
        preload(settings.imports)

    def current(self) -> Process:
        """Return the worker, starting one if there is none."""
        if self._process is None:
            try:
                workdir = tempfile.mkdtemp(prefix="labgrade-")
                ours, theirs = socket.socketpair()
                self._child = multiprocessing.get_context("spawn").Process(
                    target=_become_worker, args=(theirs, self._settings, workdir), daemon=True
                )
                # Python imports first from where it starts, and a student may have a random.py.
                with working_in(workdir):
                    self._child.start()
            except OSError as error:
                raise Fault(f"No worker could be started: {error}.") from error
            theirs.close()
            self._process = Process(ours, self._child.pid or 0, lambda: [workdir])
        return self._process

    def exit_code(self) -> int | None:
        """Wait briefly for the worker to end by itself. A signal gives its negative number."""
        self._child.join(2)
        return self._child.exitcode

    def discard(self) -> None:
        """End the worker, if there is one, and remove its files."""
        if self._process:
            self._child.kill()
            self._child.join()
            self._process.channel.close()
            for path in self._process.written():
                shutil.rmtree(path, ignore_errors=True)
            self._process = None

    def close(self) -> None:
        """End every process."""
        self.discard()


def _become_worker(channel: socket.socket, settings: WorkerSettings, workdir: str) -> NoReturn:
    preload(settings.imports)
    from labgrade.sandbox.guest.server import serve  # NumPy must see the environment first

    silence()
    serve(channel, workdir, settings.readable)
