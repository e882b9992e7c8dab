"""Grade many submissions in a process for each core.

The standard pools will not do: when a process dies, one hangs and the other drops all the work.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from labgrade.classroom import fingerprints
from labgrade.grading.grader import Grader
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
) -> Iterator[tuple[str, Result | Fault]]:
    """Yield each key as its submission is done. Raise if a grader cannot start."""
    # Spawned, since a worker inherits its grader's memory, and this process has read the class.
    context = multiprocessing.get_context("spawn")
    waiting = list(reversed(list(paths)))
    processes: dict[Any, Any] = {}  # by connection
    working: dict[Any, str] = {}
    given = Counter[Any]()

    def start() -> None:
        ours, theirs = context.Pipe()
        arguments = theirs, assignment, fingerprint, secrets
        processes[ours] = context.Process(target=_serve, args=arguments)
        processes[ours].start()
        theirs.close()

    def stop(connection: Any) -> None:
        connection.close()
        process = processes.pop(connection)
        process.kill()  # its workers end when it does
        process.join()

    try:
        for _ in range(min(jobs, len(waiting))):
            start()
        while processes:
            connection: Any = wait(list(processes))[0]
            reply = _receive(connection)
            if connection in working:
                yield working.pop(connection), reply
            elif reply is not None:
                raise reply
            given[connection] += 1
            worn = given[connection] > _SUBMISSIONS_PER_PROCESS
            if waiting and not (worn or isinstance(reply, Fault)):
                working[connection] = waiting.pop()
                with suppress(OSError):  # it has just died, which the next read shows
                    connection.send(paths[working[connection]])
            else:
                stop(connection)  # after a fault, nothing is known of its state
                if waiting:
                    start()
    finally:
        for connection in list(processes):
            stop(connection)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1


def _receive(connection: Connection) -> Any:
    try:
        return connection.recv()
    except (EOFError, OSError):
        return Fault("The grading process died. Is the machine out of memory?")


def _serve(
    connection: Connection, assignment: Assignment, fingerprint: str, secrets: Sequence[Path]
) -> None:
    """Send None when ready, then a result for each path. An error is the last thing sent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    try:
        with Grader(assignment, hidden=True, secrets=secrets) as grader:
            import pyprctl  # on Linux only, as the grader has just made sure

            pyprctl.set_pdeathsig(signal.SIGKILL)
            grader.require_current_release()
            if fingerprints.of_grader(assignment) != fingerprint:
                raise Fault("The course's files changed during the run. Run it again.")
            connection.send(None)
            while True:
                connection.send(_portable(grader.grade(connection.recv(), alone=True)))
    except Exception as error:
        known = isinstance(error, Fault | Refusal)
        with suppress(OSError):  # the parent has gone
            connection.send(Fault(str(error) if known else f"The grader failed: {error!r}"))


def _portable(result: Result) -> Result:
    """A picture is a test's own function, which no other process can load."""
    exercises = tuple(
        replace(
            exercise,
            outcomes=tuple(
                replace(each, failure=replace(each.failure, picture=None)) if each.failure else each
                for each in exercise.outcomes
            ),
        )
        for exercise in result.exercises
    )
    return replace(result, exercises=exercises)
