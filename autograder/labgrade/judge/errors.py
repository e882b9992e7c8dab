"""Put an error from the student's code into words, and point at their line."""

from __future__ import annotations

import builtins
import zlib
from dataclasses import replace

from labgrade.judge.hints import hint_for_error
from labgrade.model.result import NOT_STARTED, Evidence, Failure, not_defined
from labgrade.sandbox.protocol import Error, Frame
from labgrade.submission.program import Program

ACCIDENTS = frozenset(["NotImplementedError", "NameError", "RecursionError", "MemoryError"])


def is_accident(error: Error) -> bool:
    """Whether no test can want it: a stub or a slip raised it, or the student's code did not."""
    if not error.frames or ACCIDENTS.intersection(error.classes):
        return True
    return error.type == "MemoryError" or "can't allocate memory" in error.message


def failure_from(error: Error, program: Program, exercise: str, call: str) -> Failure:
    """Return the failure of a test of `exercise`. `call` describes the call that raised."""
    failure = _failure(error, program, exercise, call)
    if failure is NOT_STARTED:
        return failure
    return replace(failure, outline=_outline(error, failure, program))


def _outline(error: Error, failure: Failure, program: Program) -> str:
    """Code could put a hidden test's inputs in any text that it sends, so none of that is used."""
    if failure.cause == "time":
        what = "Your code ran out of time."
    elif failure.cause == "banned":
        what = "Your code used a library function that this exercise bans."
    elif error.type.endswith("Error") and hasattr(builtins, error.type):
        what = f"Your code raised {error.type}."
    else:
        what = "Your code stopped at an error."
    own = [frame for frame in error.frames if _line_of(frame, program)]
    return "\n".join([what, *(_locate(Frame(*frame[:2]), program) for frame in own[-1:])])


def _failure(error: Error, program: Program, exercise: str, call: str) -> Failure:
    where = "\n".join(_locate(frame, program) for frame in error.frames)
    missing = error.missing_name
    if missing in program.manifest.answers and not program.defines(missing):
        return not_defined(missing)
    if missing in program.manifest.values:
        if not program.started(exercise):
            return NOT_STARTED
        hint = "Put your answer in place of the `...`, and run that cell."
        return Failure(f"`{missing}` has no value yet.", "error", where, hint=hint)
    if error.type == "Banned":
        name = error.message
        summary = f"This exercise is to write what `{name}` does, so it may not use `{name}`."
        return Failure(summary, "banned", where)
    if _is_from_a_stub(error):
        function = error.frames[-1].function
        is_only_answer = program.manifest.answers_of(exercise) == (function,)
        is_own_stub = is_only_answer and not program.definitions(function)
        if is_own_stub or not program.started(exercise):
            return NOT_STARTED
        summary = f"`{function}` still raises NotImplementedError."
        return Failure(
            summary, "error", where, hint="Write that part, and delete the `raise` line."
        )
    summary = _summary(error)
    return Failure(
        summary,
        cause="time" if error.type == "Timeout" else "error",
        where=where,
        details="" if error.type == "SyntaxError" else call,
        hint=_experiment_hint(error, program) or hint_for_error(error.type, error.message),
        evidence=Evidence("error", f"{zlib.crc32(summary.encode(errors='replace')):x}"),
    )


def _summary(error: Error) -> str:
    if error.type in ("Timeout", "Stopped"):
        return f"Your code {error.message}."
    if error.message:
        return f"{error.type}: {error.message}"
    return error.type


def _is_from_a_stub(error: Error) -> bool:
    if error.type != "NotImplementedError" or not error.frames:
        return False
    return error.frames[-1].text.startswith("raise NotImpl")


def _experiment_hint(error: Error, program: Program) -> str:
    if error.missing_name and error.missing_name in program.made_by_experiments:
        return (
            f"`{error.missing_name}` is made by an experiment, and the grader runs none. "
            "An answer should work from its arguments."
        )
    return ""


def _locate(frame: Frame, program: Program) -> str:
    cell = program.cells.get(frame.filename)
    if cell:
        place = cell.place(frame.line)
    elif frame.filename in program.modules.files:
        place = f"{frame.filename}, line {frame.line}"
    else:  # a live kernel has its own names for cells
        place = f"line {frame.line} of its cell"
    if frame.function.isidentifier():
        place += f", in {frame.function}"
    return f"{place}:\n    {frame.text or _line_of(frame, program)}".rstrip()


def _line_of(frame: Frame, program: Program) -> str:
    """Return a frame's line as it was handed in, or "" if there is no such line."""
    cell = program.cells.get(frame.filename)
    source = cell.source if cell else program.modules.files.get(frame.filename, "")
    lines = source.split("\n")
    return lines[frame.line - 1].strip()[:200] if 0 < frame.line <= len(lines) else ""
