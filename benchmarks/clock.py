"""Time a command by the clock, and by the CPU time of every process that descends from it."""

from __future__ import annotations

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyprctl

# labgrade's workers keep to one thread, which is quickest on such small inputs. So do the peers.
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
# Without cached bytecode, each run would time Python's compiler.
_IGNORED = ("PYTHONDONTWRITEBYTECODE", "LABGRADE_WORKERS")


class Invalid(Exception):
    """A grader failed or gave the wrong verdict, so its time would mean nothing."""


@dataclass(frozen=True)
class Time:
    clock: float
    cpu: float | None = None  # not taken for a process that keeps running

    def __sub__(self, other: Time) -> Time:
        return Time(self.clock - other.clock, self.cpu and other.cpu and self.cpu - other.cpu)

    def per(self, count: int) -> Time:
        return Time(self.clock / count, self.cpu and self.cpu / count)


def median(times: Sequence[Time]) -> Time:
    cpu = [each.cpu for each in times if each.cpu is not None]
    clock = statistics.median(each.clock for each in times)
    return Time(clock, statistics.median(cpu) if cpu else None)


def environment(**settings: str) -> dict[str, str]:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    inherited = {name: value for name, value in os.environ.items() if name not in _IGNORED}
    return {**inherited, **_ONE_THREAD, "PATH": path, **settings}


def timed(command: Sequence[str | Path], cwd: Path, **settings: str) -> tuple[Time, str]:
    """Return the time and the output. The caller may have no other child process."""
    # A kernel or worker that outlives its parent becomes our child, and so is counted too.
    pyprctl.set_child_subreaper(True)
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        cpu, start = _cpu_of_children(), time.perf_counter()
        code = subprocess.call(
            command,
            cwd=cwd,
            env=environment(**settings),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        clock = time.perf_counter() - start
        reap()
        log.seek(0)
        output = log.read()
    if code:
        raise Invalid(f"`{' '.join(map(str, command))}` exited with {code}:\n{output[-3000:]}")
    return Time(clock, _cpu_of_children() - cpu), output


def reap() -> None:
    """Wait for what a command left running, or its time would go to the next one."""
    with suppress(ChildProcessError):
        while True:
            os.wait()


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
