"""A worker process, what starts one, and the state that it starts in."""

from __future__ import annotations

import gc
import importlib
import os
import socket
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from labgrade.model.errors import Fault

ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "TORCHDYNAMO_DISABLE": "1",  # torch.compile needs a compiler
    "MPLBACKEND": "agg",
}


@dataclass(frozen=True)
class WorkerSettings:
    """All that is known to a new worker. None of it is secret."""

    imports: tuple[str, ...]  # imported before any student's code arrives
    readable: tuple[Path, ...]
    memory_mb: float
    confined: bool = False


@dataclass
class Process:
    """A running worker."""

    channel: socket.socket
    pid: int
    written: Callable[[], list[str]]  # the files and folders that it may have filled
    has_answered: bool = False
    first_memory: int = 0  # in bytes, when it was first measured


class Launcher(Protocol):
    """Runs one worker at a time."""

    is_quick: bool  # whether a new worker costs milliseconds, and not the time of its imports
    memory_mb: float  # the limit of the next worker to start

    def current(self) -> Process:
        """Return the worker, starting one if there is none."""

    def exit_code(self) -> int | None:
        """Wait briefly for the worker to end by itself. A signal gives its negative number."""

    def discard(self) -> None:
        """End the worker, if there is one, and remove its files."""

    def close(self) -> None:
        """End every process."""


def preload(imports: Sequence[str]) -> None:
    """Import what every worker needs, set up for one thread and no GPU."""
    os.environ.update(ENVIRONMENT)
    gc.disable()  # these imports make many objects and next to no garbage
    try:
        for name in (*imports, "numpy.random", "cloudpickle", "labgrade.sandbox.guest.server"):
            importlib.import_module(name)
    except ImportError as error:
        raise Fault(
            f"The grader's environment is incomplete ({error}). Install that package with "
            f"`{sys.executable} -m pip install`."
        ) from error
    finally:
        gc.freeze()  # or each worker's first collection would copy every page
        gc.enable()
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)  # a child hangs after a parallel operation


def silence() -> None:
    """Cut the process off from the terminal, and from the log that Gradescope keeps."""
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)
    os.close(null)
