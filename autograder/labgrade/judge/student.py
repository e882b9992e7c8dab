"""The `student` fixture: the only way from a test to the student's code."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from labgrade.judge.display import show
from labgrade.judge.errors import failure_from
from labgrade.judge.hints import RETURNED_NONE
from labgrade.judge.pickling import pickled
from labgrade.model.manifest import Exercise
from labgrade.model.result import Failure
from labgrade.sandbox.protocol import MAX_PRINTED, Call, Error
from labgrade.sandbox.session import Session
from labgrade.submission.program import Program

Probe = Callable[..., Any]


class Failed(Exception):
    """Ends a test, with the failure to report."""

    def __init__(self, failure: Failure, error: Error | None = None) -> None:
        """`error` is what stopped the student's code, if anything did."""
        super().__init__(failure.summary)
        self.failure, self.error = failure, error


class Misuse(Exception):
    """A test uses a fixture in a way that cannot be graded. The message is for its author."""


class Invocation(NamedTuple):
    """A call of a probe, or of the student's function of that name."""

    probe: str | Probe
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class Calls:
    """Makes one test's calls, and remembers the last for a failure's message."""

    def __init__(self, session: Session, program: Program, exercise: Exercise, seed: int) -> None:
        self._session, self._program, self._exercise, self._seed = session, program, exercise, seed
        self.last: Invocation | None = None
        self.value: Any = None  # what the last call returned
        self.returned: list[Any] = []  # by every call
        self.values_read: dict[str, Any] = {}  # the value answers that the test has read
        self.failures: list[Failed] = []  # each fails the test, even if the test catches it
        self.printed = ""
        self.names_used: set[str] = set()  # that the probes looked up

    def make(self, probe: str | Probe, /, *args: Any, **kwargs: Any) -> Any:
        """Return what the call returns. Raise `Failed` if the student's code fails."""
        exercise = self._exercise
        request = Call(
            payload=pickled((probe, args, kwargs)),
            names=exercise.roots,
            answers=exercise.answers,
            bans=exercise.bans,
            seed=self._seed,
            starts_test=self.last is None,
        )
        reply = self._session.call(request)
        self.last, self.value = Invocation(probe, args, kwargs), reply.value
        self.printed = (self.printed + reply.printed)[:MAX_PRINTED]
        self.names_used.update(reply.used)
        if reply.error:
            failure = failure_from(reply.error, self._program, exercise.name, self.describe())
            self.failures.append(Failed(failure, reply.error))
            raise self.failures[-1]
        if self.value is None and isinstance(probe, str):
            summary = f"`{probe}` returned None."
            raise Failed(Failure(summary, details=self.describe(), hint=RETURNED_NONE))
        self.returned.append(self.value)
        return self.value

    def look_up(self, name: str) -> Any:
        """Return the student's value of that name, or a function that calls their function."""
        if name not in self._program.manifest.values:
            return partial(self.make, name)

        def probe(work: Any) -> Any:
            return getattr(work, name)

        probe.__doc__ = f"Read {name}."
        self.values_read[name] = self.make(probe)
        return self.values_read[name]

    def changed_arguments(self) -> list[str]:
        """Return the names of the arguments that the last call changed in place."""
        positions = self._session.changed_arguments()
        return [name for position, name in enumerate(self._arguments()) if position in positions]

    def describe(self) -> str:
        """Return what the last call was, with its arguments."""
        if self.last is None:
            return ""
        probe, arguments = self.last.probe, self._arguments()
        if isinstance(probe, str):
            heading = f"Called {probe} with" if arguments else f"Called {probe}()"
        else:
            purpose = (inspect.getdoc(probe) or "").partition("\n")[0] or "Ran your code."
            heading = f"{purpose} Inputs:" if arguments else purpose
        lines = [f"  {name} = {show(value)}" for name, value in arguments.items()]
        return "\n".join([heading, *lines])

    def _arguments(self) -> dict[str, Any]:
        if self.last is None:
            return {}
        probe, args, kwargs = self.last
        if isinstance(probe, str):
            names = self._program.parameters(probe)
        else:
            names = list(inspect.signature(probe).parameters)[1:]
        names += [f"argument {number + 1}" for number in range(len(names), len(args))]
        return {**dict(zip(names, args, strict=False)), **kwargs}


class Student:
    """`student.name` is the student's function or value. `student.run(probe, ...)` is a probe."""

    def __init__(self, calls: Calls) -> None:
        self.run, self._look_up = calls.make, calls.look_up

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self._look_up(name)
