"""One exercise's use of a worker: loaded on the first call, and again if the worker dies."""

from __future__ import annotations

import math
import re
import signal
import sys
import time
from collections.abc import Collection
from typing import Any

from labgrade.model.course import Assignment
from labgrade.model.errors import Fault
from labgrade.sandbox.guest.calls import Reply
from labgrade.sandbox.guest.serve import Load, Step
from labgrade.sandbox.host.job import Job
from labgrade.sandbox.host.link import Hangup, Link, Overrun
from labgrade.sandbox.host.process import Launcher, Process
from labgrade.submission.statements import Statement

SCRATCH_SECONDS = 1
_START_SECONDS = 120


class Session:
    def __init__(self, launcher: Launcher, assignment: Assignment, job: Job) -> None:
        self._launcher, self._assignment, self._job = launcher, assignment, job
        self._limits = assignment.course.limits
        self._link: Link | None = None
        # Hearing of each statement takes time, so plain definitions are first tried in one go.
        kinds = {statement.kind for statement in job.plan.statements}
        self._stepwise = "other" in kinds or bool(job.plan.helpers)

    def call(self, payload: bytes, names: Collection[str], seed: int | None) -> Reply:
        """A seed marks a test's first call, which starts its time limit."""
        return self._ask("call", payload, names, seed, new_test=seed is not None)

    def changed(self) -> Reply:
        return self._ask("changed") if self._link else {}

    def close(self) -> None:
        """The process stays, for the next exercise to use if it can."""

    def _ask(self, *request: Any, new_test: bool = False) -> Reply:
        while self._link is None:
            if error := self._load():
                return {"error": error}
            new_test = True
        if new_test:
            self._link.allow(self._limits.test_seconds)
        try:
            self._link.send(*request)
            return self._link.receive()
        except (Overrun, Hangup) as ending:
            return {"error": self._end(ending)}

    def _load(self) -> Reply | None:
        """Return an error that another try would not get past."""
        process = self._launcher.start()
        if not process.ready:
            _await_start(process)
        link = Link(process, self._limits.memory_mb, self._job.deadline)
        link.allow(self._limits.test_seconds)
        statements, index = self._job.plan.statements, -1
        try:
            link.send("load", self._describe())
            while (step := link.receive().get("step")) is not None:
                if not (isinstance(step, int) and index < step < len(statements)):
                    raise Hangup
                index = step
                optional = statements[index] in self._job.plan.optional
                link.allow(SCRATCH_SECONDS if optional else self._limits.test_seconds)
        except (Overrun, Hangup) as ending:
            error = self._end(ending)
            if not self._stepwise:
                self._stepwise = True
                return None
            if (
                index < 0
                or statements[index] in self._job.fatal
                or time.monotonic() > self._job.deadline
            ):
                return error
            statement = statements[index]
            frames = [(statement.filename, statement.node.lineno, "", "")]
            self._job.fatal[statement] = {**error, "frames": frames}
            return None
        self._link = link
        return None

    def _describe(self) -> Load:
        plan, packages = self._job.plan, self._assignment.packages
        taken = {*packages, *sys.stdlib_module_names}  # no helper may stand in for these
        return Load(
            steps=[self._step(statement) for statement in plan.statements],
            stepwise=self._stepwise,
            cells={statement.filename: statement.cell for statement in plan.statements},
            protected=plan.protected,
            helpers=[each for each in plan.helpers if re.split(r"[/.]", each[0])[0] not in taken],
            packages=packages,
            reference=[each.code for each in self._job.reference.statements],
            supplied=self._job.supplied,
        )

    def _step(self, statement: Statement) -> Step:
        error = self._job.fatal.get(statement)
        if problem := statement.problem:
            frames = [(statement.filename, problem.line, "", "")]
            error = {
                "type": "SyntaxError",
                "message": problem.message,
                "name": "",
                "frames": frames,
            }
        optional = statement in self._job.plan.optional
        return Step(
            b"" if error else statement.code, statement.kind, statement.binds, optional, error
        )

    def _end(self, ending: Overrun | Hangup) -> Reply:
        self._link = None
        code = self._launcher.kill()
        if isinstance(ending, Overrun):
            kind, message = "Timeout" if ending.timed_out else "Stopped", str(ending)
        elif code == -signal.SIGSEGV:
            kind, message = "Stopped", "crashed Python with a segmentation fault"
        else:
            kind, message = "Stopped", "ended or crashed the process that it ran in"
        return {"type": kind, "message": message, "name": "", "frames": []}


def _await_start(process: Process) -> None:
    link = Link(process, math.inf, math.inf)  # its start-up is no cost of the student's
    try:
        link.allow(_START_SECONDS)
        link.send("hello")
        link.receive()
    except (Overrun, Hangup) as ending:
        raise Fault("A worker failed before it had run any of the student's code.") from ending
    process.ready = True
