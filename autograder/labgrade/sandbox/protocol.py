"""The messages between the host and a worker.

Requests are pickled, since the host is trusted. Replies travel as plain data, and `decode_reply`
checks the type and size of every field, since the student's code may have written them.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from labgrade.sandbox import wire

MAX_PRINTED = 2_000
MAX_FRAMES = 4
_MAX_TEXT = 600


class Frame(NamedTuple):
    """A line of the student's code in a traceback."""

    filename: str
    line: int
    function: str = ""
    text: str = ""


class Error(NamedTuple):
    """An exception, or what else stopped the code: "Timeout", "Stopped" or "Banned"."""

    type: str
    message: str
    frames: tuple[Frame, ...] = ()
    missing_name: str = ""  # for a NameError
    classes: tuple[str, ...] = ()  # its class and that one's bases, if the call itself raised it


PAST_DEADLINE = Error("Timeout", "was still running when the submission's time ran out")


def timeout(seconds: float, frames: tuple[Frame, ...] = ()) -> Error:
    """Return the error for code that used up its time. The message completes "Your code ..."."""
    return Error("Timeout", f"ran past the time limit of {seconds:g} s", frames)


def out_of_memory(megabytes: float) -> Error:
    """Return the error for code that took too much memory, with a message like `timeout`'s."""
    return Error("Stopped", f"used more than the limit of {megabytes:g} MB of memory")


class Hello(NamedTuple):
    """The first request. The reply's value lists those of the `secrets` that it could open."""

    secrets: tuple[str, ...] = ()  # paths
    imports: tuple[str, ...] = ()  # modules that it must be able to import


class Step(NamedTuple):
    """One statement to run, or the error that stands in for it."""

    code: bytes
    error: Error | None
    place: Frame
    kind: str  # "import", "definition" or "other"
    binds: frozenset[str]
    changes: frozenset[str]
    is_stub: bool
    seconds: float  # its time limit


class Load(NamedTuple):
    """Asks for a notebook's statements to be run in a new namespace. The reply is `Loaded`."""

    steps: tuple[Step, ...]
    is_whole: bool  # run them exactly as IPython would
    cells: dict[str, str]  # the source, by filename
    unparsable_cells: frozenset[str]  # IPython runs no part of these
    made_by_experiments: frozenset[str]  # names that would be defined in IPython
    attributes_used: frozenset[tuple[str, str]]
    helpers: tuple[tuple[str, str], ...]
    files: dict[str, bytes]  # that the staff gave with the notebook, by path
    extra_seconds: float  # by which the exercise's time limit exceeds the course's
    packages: tuple[str, ...]  # what may be imported, beside the standard library
    reference: tuple[bytes, ...]  # statements that define those names
    from_reference: frozenset[str]  # these are the reference's, whatever the notebook does


class Call(NamedTuple):
    """Asks for a probe to be called. The reply is a `Reply`."""

    payload: bytes  # the probe or an exercise's name, and its arguments, pickled
    names: tuple[str, ...] = ()  # what it may look up
    answers: tuple[str, ...] = ()  # those of them that are under test
    bans: tuple[str, ...] = ()
    seed: int = 0
    starts_test: bool = True  # if so, the generators are seeded and the time limit starts anew


class ChangedArguments(NamedTuple):
    """Asks which arguments the last call changed in place. The reply's value lists positions."""


class StepStarted(NamedTuple):
    """Sent during a load, so that the host knows which step to blame if the worker is lost."""

    step: int
    seconds: float


class Loaded(NamedTuple):
    """The end of a load."""

    timed_out: dict[int, float]  # the steps that were interrupted, and after how long
    origins: dict[str, int]  # the step that gave each name in `attributes_used` its value


class Reply(NamedTuple):
    """What a call gave."""

    value: Any = None
    error: Error | None = None
    printed: str = ""
    used: tuple[str, ...] = ()  # the names that the probe looked up


class CannotContinue(NamedTuple):
    """Sent by a worker that fails for a reason of the machine's, just before it ends."""

    reason: str


Message = StepStarted | Loaded | Reply | CannotContinue


def encode_reply(reply: Message) -> bytes:
    """Return the bytes to send. Raise `wire.TooBig` for a value past the limits."""
    return wire.encode((type(reply).__name__, *reply))


def decode_reply(message: bytes) -> Message:
    """Return the reply that the bytes hold, or raise ValueError."""
    match wire.decode(message):
        case ("Reply", value, error, str(printed), tuple(used)):
            return Reply(value, _error(error), printed[:MAX_PRINTED], tuple(map(_text, used)))
        case ("CannotContinue", reason):
            return CannotContinue(_text(reason))
        case ("StepStarted", int(step), int(seconds) | float(seconds)):
            return StepStarted(step, seconds)
        case ("Loaded", dict(timed_out), dict(origins)):
            steps, limits = [*timed_out, *origins.values()], timed_out.values()
            if set(map(type, steps)) <= {int} and set(map(type, limits)) <= {int, float}:
                return Loaded(timed_out, origins)
    raise ValueError("not a reply")


def _error(fields: object) -> Error | None:
    match fields:
        case None:
            return None
        case (kind, message, tuple(frames), name, tuple(classes)):
            last, names = tuple(map(_frame, frames[-MAX_FRAMES:])), tuple(map(_text, classes[:32]))
            return Error(_text(kind)[:80], _text(message), last, _text(name), names)
    raise ValueError("not an error")


def _frame(fields: object) -> Frame:
    match fields:
        case (filename, int(line), function, text) if 0 <= line < 10**9:
            return Frame(_text(filename), line, _text(function)[:80], _text(text)[:200])
    raise ValueError("not a frame")


def _text(field: object) -> str:
    if not isinstance(field, str):
        raise ValueError("not text")
    return field[:_MAX_TEXT]
