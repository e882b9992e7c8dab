"""A worker process, what starts one, and the state that it starts in."""

from __future__ import annotations

import gc
import importlib
import os
import socket
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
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


@dataclass
class Process:
    channel: socket.socket
    pid: int
    written: Callable[[], list[str]]  # the files and folders that it may have filled
    ready: bool = False  # it has answered once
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


def preload(imports: Sequence[str]) -> None:
    os.environ.update(ENVIRONMENT)
    gc.disable()  # these imports make many objects and next to no garbage
    try:
        for name in (*imports, "numpy.random", "cloudpickle", "labgrade.sandbox.guest.serve"):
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


def silence() -> None:
    """Cut the process off from the terminal, and from the log that Gradescope keeps."""
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)
    os.close(null)
