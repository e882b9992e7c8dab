"""One submission's use of workers: load its code, call it, and say whose fault an ending is."""

from __future__ import annotations

import math
import signal
from collections.abc import Sequence
from contextlib import suppress

from labgrade.model.course import Assignment, Limits
from labgrade.model.errors import Fault
from labgrade.model.manifest import Exercise
from labgrade.sandbox.host import disk
from labgrade.sandbox.host.connection import CRASHED, Connection, Hangup, Stopped
from labgrade.sandbox.host.deadline import Deadline
from labgrade.sandbox.host.process import Launcher
from labgrade.sandbox.protocol import (
    PAST_DEADLINE,
    Call,
    CannotContinue,
    ChangedArguments,
    Error,
    Frame,
    Hello,
    Load,
    Loaded,
    Reply,
    Step,
    StepStarted,
    timeout,
)
from labgrade.sandbox.session import Job
from labgrade.submission.statements import Statement

SCRATCH_SECONDS = 2  # for a statement on which no answer visibly depends
_GRACE_SECONDS = 0.5  # in which a worker can interrupt a statement itself, and so survive it
_START_SECONDS = 120
_SIGNALS_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGQUIT")  # a worker can send none


class WorkerSession:
    """A `Session` in worker processes. A fault of the machine's raises `Fault`."""

    def __init__(self, launcher: Launcher, assignment: Assignment, files: Sequence[str]) -> None:
        self._launcher, self._packages = launcher, assignment.packages
        self._limits = self._course_limits = assignment.course.limits
        self._files = _read_files(assignment, files)
        self._deadline = Deadline(self._limits.submission_seconds)
        self._job = Job()
        self._connection: Connection | None = None  # to a worker that has loaded the job
        self._origins: dict[str, Statement] = {}
        self._dropped_under: dict[Limits, dict[Statement, Error]] = {}
        self.is_fresh = True

    @property
    def _dropped(self) -> dict[Statement, Error]:
        """The statements that hung or crashed, and are not run again under the same limits."""
        return self._dropped_under.setdefault(self._limits, {})

    @property
    def _load_seconds(self) -> float:
        """A statement's limit. An exercise's lower one is for its answer, and not its imports."""
        return max(self._limits.test_seconds, self._course_limits.test_seconds)

    @property
    def is_out_of_time(self) -> bool:
        """Whether the time for the whole submission has been used."""
        return self._deadline.has_passed()

    def refresh(self) -> None:
        """Forget all that earlier code did to the process."""
        if not self.is_fresh:
            self._discard_worker()

    def prepare(self, job: Job, exercise: Exercise) -> None:
        """Make later calls on this job, under this exercise's limits. The first call loads it."""
        limits = exercise.limits(self._course_limits)
        if limits.memory_mb != self._launcher.memory_mb:
            self._discard_worker()
            self._launcher.memory_mb = limits.memory_mb
        if (job, limits) != (self._job, self._limits):
            self._job, self._limits, self._connection = job, limits, None

    def call(self, request: Call) -> Reply:
        """Call a probe. Whatever the student's code does comes back as a reply."""
        reply = self._call(request)
        if reply.error:
            disk.require_free_space()
            if "No space left on device" in reply.error.message:  # there is now
                self._discard_worker()
                reply = self._call(request)
        return reply

    def changed_arguments(self) -> list[int]:
        """Return the positions of the arguments that the last call changed in place."""
        if self._connection is None:
            return []
        positions = self._ask(self._connection, ChangedArguments()).value
        if not isinstance(positions, list):
            return []
        return [position for position in positions if type(position) is int]

    def origin(self, answer: str) -> Statement | None:
        """Return the statement that gave an answer its value in the last load."""
        return self._origins.get(answer)

    def _call(self, request: Call) -> Reply:
        is_new = self._connection is None
        while self._connection is None:  # each failed load drops a statement, or renews the worker
            error = self._load()
            if error:
                return Reply(error=error)
        if request.starts_test or is_new:
            self._connection.allow(self._limits.test_seconds)
        return self._ask(self._connection, request)

    def _ask(self, connection: Connection, request: Call | ChangedArguments) -> Reply:
        try:
            connection.send(request)
            reply = connection.receive()
            if not isinstance(reply, Reply):
                raise Stopped(CRASHED)
        except (Stopped, Hangup) as ending:
            return Reply(error=self._end_worker(ending))
        return reply

    def _load(self) -> Error | None:
        """Try once to load the job, which sets `_connection`. Return an error if no retry can."""
        if self._deadline.has_passed():
            return PAST_DEADLINE
        greet(self._launcher)
        connection = self._connect()
        statements, running = self._job.plan.statements, -1
        was_fresh = self.is_fresh
        # Where a new worker is slow to start, it is treated as fresh until it runs scratch code.
        if self._launcher.is_quick or self._job.plan.is_whole:
            self.is_fresh = False
        try:
            connection.allow(self._load_seconds)
            connection.send(self._load_request())
            message = connection.receive()
            if isinstance(message, CannotContinue) and was_fresh:
                self._discard_worker()
                raise Fault(f"A worker could not be set up: {message.reason}.")
            for _ in range(2 * len(statements)):  # a step can be tried twice
                if not (isinstance(message, StepStarted) and 0 <= message.step < len(statements)):
                    break
                running = message.step
                connection.allow(min(self._load_seconds, message.seconds), _GRACE_SECONDS)
                message = connection.receive()
            if not isinstance(message, Loaded):
                raise Stopped(CRASHED)
        except (Stopped, Hangup) as ending:
            error = self._end_worker(ending)
            if not was_fresh:
                return None  # earlier code may be to blame
            if running < 0 or statements[running] in self._dropped:
                return error
            self._drop(statements[running], error)
            return None
        self._finish_load(connection, message, statements)
        return None

    def _connect(self) -> Connection:
        process, memory_mb = self._launcher.current(), self._limits.memory_mb
        if self._launcher.is_quick:
            # A forked worker has an exact limit too. The measured one counts the libraries' pages
            # that it touches, so a low one would stop it by chance.
            return Connection(
                process, self._deadline, max(memory_mb, self._course_limits.memory_mb)
            )
        connection = Connection(process, self._deadline, memory_mb)
        if memory_mb < self._course_limits.memory_mb:
            connection.start_measuring()
        return connection

    def _finish_load(
        self, connection: Connection, loaded: Loaded, statements: Sequence[Statement]
    ) -> None:
        by_step, dropped = dict(enumerate(statements)), len(self._dropped)
        for step in loaded.timed_out.keys() & by_step.keys():
            self._drop(by_step[step], timeout(loaded.timed_out[step]))
        if len(self._dropped) > dropped:  # load again, without what those left half done
            self.refresh()
            return
        self._connection = connection
        self._origins = {
            name: by_step[step] for name, step in loaded.origins.items() if step in by_step
        }

    def _drop(self, statement: Statement, error: Error) -> None:
        place = Frame(statement.filename, statement.node.lineno)
        self._dropped[statement] = error._replace(frames=(place,))

    def _load_request(self) -> Load:
        plan = self._job.plan
        return Load(
            steps=tuple(map(self._step, plan.statements)),
            is_whole=plan.is_whole,
            cells={statement.filename: statement.cell for statement in plan.statements},
            unparsable_cells=frozenset(each.filename for each in plan.statements if each.problem),
            made_by_experiments=plan.made_by_experiments,
            attributes_used=plan.attributes_used,
            helpers=plan.helpers,
            files=self._files,
            extra_seconds=self._load_seconds - self._course_limits.test_seconds,
            packages=self._packages,
            reference=tuple(statement.code for statement in self._job.reference.statements),
            from_reference=self._job.from_reference,
        )

    def _step(self, statement: Statement) -> Step:
        plan, error = self._job.plan, self._dropped.get(statement)
        place = Frame(statement.filename, statement.node.lineno)
        if statement.problem:
            error = Error("SyntaxError", statement.problem.message, (place,))
        seconds = self._load_seconds
        if statement in plan.scratch:
            seconds = min(seconds, SCRATCH_SECONDS)
        return Step(
            code=b"" if error else statement.code,
            error=error,
            place=place,
            kind=statement.kind,
            binds=statement.binds,
            changes=statement.changes if plan.is_whole else frozenset(),
            is_stub=statement in plan.stubs,
            seconds=seconds,
        )

    def _end_worker(self, ending: Stopped | Hangup) -> Error:
        """Return what the student's code did to end it, or raise `Fault` if it did nothing."""
        if isinstance(ending, Stopped):
            self._discard_worker()
            return ending.error
        code = self._launcher.exit_code()
        self._discard_worker()
        for name in _SIGNALS_FROM_OUTSIDE:
            if hasattr(signal, name) and code == -getattr(signal, name):
                raise Fault(f"A worker was killed ({name}), by a person or for lack of memory.")
        if code == -signal.SIGSEGV:
            return Error("Stopped", "crashed Python with a segmentation fault")
        return CRASHED

    def _discard_worker(self) -> None:
        self._launcher.discard()
        self._connection, self.is_fresh = None, True


def _read_files(assignment: Assignment, names: Sequence[str]) -> dict[str, bytes]:
    try:
        return {name: (assignment.files_folder / name).read_bytes() for name in names}
    except OSError as error:
        raise Fault(
            f"{error.filename} is missing. Students: restore it from the handout. Staff: run "
            "`labgrade release`."
        ) from error


def greet(launcher: Launcher, hello: Hello | None = None) -> list[str]:
    """Wait for a new worker to be ready, and return the secrets that it could open."""
    process = launcher.current()
    if process.has_answered:
        return []
    connection = Connection(process, Deadline(math.inf))  # its start is no cost of the student's
    connection.allow(_START_SECONDS)
    try:
        with suppress(Hangup):  # it may have said why
            connection.send(hello or Hello())
        reply = connection.receive()
    except (Stopped, Hangup):
        reply = CannotContinue("it was killed, by a person or for lack of memory")
    if not isinstance(reply, Reply):
        launcher.discard()
        raise Fault(f"A worker failed before it had run any of the student's code: {reply[0]}.")
    process.has_answered = True
    return list(reply.value)
