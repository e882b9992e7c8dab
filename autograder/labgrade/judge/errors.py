"""Put an error from the student's code into words, and point at their line."""

from __future__ import annotations

import zlib

from labgrade.judge.hints import hint_for_error
from labgrade.model.result import NOT_STARTED, Evidence, Failure, not_defined
from labgrade.sandbox.protocol import Error, Frame
from labgrade.submission.program import Program


def failure_from(error: Error, program: Program, exercise: str, call: str) -> Failure:
    """Return the failure of a test of `exercise`. `call` describes the call that raised."""
    where = "\n".join(_locate(frame, program) for frame in error.frames)
    if error.missing_name in program.manifest.names and not program.defines(error.missing_name):
        return not_defined(error.missing_name)
    if error.type == "Banned":
        name = error.message
        summary = f"This exercise is to write what `{name}` does, so it may not use `{name}`."
        return Failure(summary, "banned", where)
    if _is_from_a_stub(error):
        function = error.frames[-1].function
        is_own_stub = function == exercise and not program.definitions(exercise)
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
    if any(error.missing_name in experiment.binds for experiment in program.experiments):
        return (
            f"`{error.missing_name}` is made by an experiment, and the grader runs none. "
            "An answer should work from its arguments."
        )
    return ""


def _locate(frame: Frame, program: Program) -> str:
    cell = program.cells.get(frame.filename)
    if cell:
        place, source = cell.place(frame.line), cell.source
    elif frame.filename in program.modules.files:
        place = f"{frame.filename}, line {frame.line}"
        source = program.modules.files[frame.filename]
    else:  # a live kernel has its own names for cells
        return f"line {frame.line} of its cell, in {frame.function}:\n    {frame.text}"
    if frame.function.isidentifier():
        place += f", in {frame.function}"
    lines = source.split("\n")
    text = frame.text
    if not text and 0 < frame.line <= len(lines):
        text = lines[frame.line - 1].strip()[:200]
    return f"{place}:\n    {text}".rstrip()
