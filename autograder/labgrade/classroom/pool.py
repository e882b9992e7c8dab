"""Grade many submissions in a process for each core.

Each process has a pipe of its own. The usual pools share one, behind a lock, so that a process
killed at the wrong moment hangs the others or takes all their work with it.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path

from labgrade.classroom import fingerprints
from labgrade.classroom.encoding import decode, encode
from labgrade.grading.grader import open_grader
from labgrade.model.course import Assignment
from labgrade.model.errors import Fault, Refusal
from labgrade.model.result import Result

_SUBMISSIONS_PER_PROCESS = 150  # a grader's memory creeps up, and a new one takes seconds


def grade_all(
    assignment: Assignment,
    paths: Mapping[str, Path],
    *,
    fingerprint: str,
    secrets: Sequence[Path],
    jobs: int,
) -> Generator[tuple[str, Result | Fault], None, None]:
    """Grade each of `paths`, and yield its key with its result or fault as soon as it is done.

    Raise a Fault if a grader cannot start, or if its fingerprint is no longer `fingerprint`.
    Students' code must be unable to read `secrets`.
    """
    waiting = deque(paths)
    processes: list[_GradingProcess] = []
    try:
        for _ in range(min(jobs, len(waiting))):
            processes.append(_GradingProcess(assignment, fingerprint, secrets))
        while processes:
            ready = wait([process.connection for process in processes])
            process = next(process for process in processes if process.connection in ready)
            reply = process.receive()
            if process.key is not None:
                assert reply is not None
                yield process.key, reply
            elif isinstance(reply, Fault):
                raise reply
            # After a fault, nothing is known of the process's state.
            fit = process.given < _SUBMISSIONS_PER_PROCESS and not isinstance(reply, Fault)
            if waiting and fit:
                key = waiting.popleft()
                process.give(key, paths[key])
                continue
            processes.remove(process)
            process.stop()
            if waiting:
                processes.append(_GradingProcess(assignment, fingerprint, secrets))
    finally:
        for process in processes:
            process.stop()


def cores() -> int:
    """Return how many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return 1


class _GradingProcess:
    """A process that grades one submission at a time, seen from the command's own."""

    def __init__(self, assignment: Assignment, fingerprint: str, secrets: Sequence[Path]) -> None:
        self.key: str | None = None  # of the submission in hand; None while it starts
        self.given = 0
        # Spawned, never forked: workers inherit memory, and this process has read the class.
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        arguments = theirs, assignment, fingerprint, secrets
        self._process = context.Process(target=_serve, args=arguments)
        self._process.start()
        theirs.close()

    def give(self, key: str, path: Path) -> None:
        self.key = key
        self.given += 1
        with suppress(OSError):  # it has just died, which the next read shows
            self.connection.send(path)

    def receive(self) -> Result | Fault | None:
        try:
            reply: bytes | Fault | None = self.connection.recv()
        except (EOFError, OSError):
            return Fault(self._cause_of_death())
        if isinstance(reply, bytes):
            return decode(reply, Result)
        return reply

    def stop(self) -> None:
        self.connection.close()
        self._process.kill()  # its workers end when it does
        self._process.join()

    def _cause_of_death(self) -> str:
        self._process.join(timeout=5)
        code = self._process.exitcode
        if code == -signal.SIGKILL:
            return "The grading process was killed, by someone or for want of memory."
        if code and code < 0:
            return f"The grading process was ended by a signal: {signal.strsignal(-code)}."
        return f"The grading process ended early, with status {code}."


def _serve(
    connection: Connection, assignment: Assignment, fingerprint: str, secrets: Sequence[Path]
) -> None:
    """Send None when ready, then an encoded result for each path. Any Fault is sent last."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    try:
        with open_grader(assignment, hidden=True, secrets=secrets) as grader:
            import pyprctl  # on Linux only, as the grader has just made sure

            pyprctl.set_pdeathsig(signal.SIGKILL)
            grader.require_current_release()
            if fingerprints.of_grader(assignment) != fingerprint:
                raise Fault("The course's files changed during the run. Run it again.")
            connection.send(None)
            while True:
                connection.send(encode(grader.grade(connection.recv(), alone=True)))
    except Exception as error:
        with suppress(OSError):  # the parent has gone
            connection.send(Fault(_describe(error)))


def _describe(error: Exception) -> str:
    if isinstance(error, Fault | Refusal):
        return str(error)
    return f"The grader failed with {type(error).__name__}: {error}"
