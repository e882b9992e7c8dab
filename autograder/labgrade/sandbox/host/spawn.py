"""Spawn workers where there is no fork, as on Windows and macOS."""

from __future__ import annotations

import multiprocessing
import os
import shutil
import socket
import tempfile
from collections.abc import Sequence
from typing import NoReturn

from labgrade.sandbox.host.process import Process, preload, silence


class Spawner:
    """Without fork each start costs the imports, so one worker is used until it dies."""

    secondhand = False

    def __init__(self, imports: Sequence[str]) -> None:
        self._imports = imports
        self._scratch = tempfile.mkdtemp(prefix="labgrade-")
        self._process: Process | None = None

    def start(self) -> Process:
        if self._process is None:
            ours, theirs = socket.socketpair()
            context = multiprocessing.get_context("spawn")
            self._child = context.Process(
                target=_spawned, args=(theirs, self._imports, self._scratch), daemon=True
            )
            # Python imports first from the folder that it starts in, which may hold a random.py.
            folder = os.getcwd()
            os.chdir(self._scratch)
            try:
                self._child.start()
            finally:
                os.chdir(folder)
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
    from labgrade.sandbox.guest.serve import serve  # NumPy must see the environment first

    silence()
    serve(channel, scratch)
