"""The `student` fixture: the only way from a test to the student's code."""

from __future__ import annotations

import inspect
import io
import pickle
import zlib
from collections.abc import Callable, Collection
from functools import lru_cache, partial
from typing import Any, Protocol

import cloudpickle

from labgrade.judge.display import show
from labgrade.judge.hints import RETURNED_NONE, slip_in_error
from labgrade.model.result import NOT_STARTED, Evidence, Failure, missing
from labgrade.sandbox.guest.calls import MAX_PRINTED, Reply
from labgrade.sandbox.wire import is_tensor
from labgrade.submission.program import Program

Probe = Callable[..., Any]


class Failed(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.summary)
        self.failure = failure


class Worker(Protocol):
    def call(self, payload: bytes, names: Collection[str], seed: int | None) -> Reply: ...

    def changed(self) -> Reply: ...

    def close(self) -> None: ...


class Calls:
    """One test's calls to a worker. A reply is the student's word, so none of it is trusted."""

    def __init__(self, worker: Worker, program: Program, names: tuple[str, ...], seed: int) -> None:
        self._worker, self._program, self._names = worker, program, names
        self._seed: int | None = seed
        self.last: tuple[str | Probe, tuple[Any, ...], dict[str, Any]] | None = None
        self.value: Any = None
        self.printed = ""
        self.used: list[Any] = []  # the names that probes looked up

    def make(self, probe: str | Probe, /, *args: Any, **kwargs: Any) -> Any:
        payload = io.BytesIO()
        _Pickler(payload, pickle.HIGHEST_PROTOCOL).dump((probe, args, kwargs))
        reply = self._worker.call(payload.getvalue(), self._names, self._seed)
        self._seed, self.last, self.value = None, (probe, args, kwargs), reply.get("value")
        self.printed = (self.printed + _text(reply.get("printed")))[:MAX_PRINTED]
        self.used += used if isinstance(used := reply.get("used"), list) else []
        if "error" in reply:
            raise Failed(self._explain(reply["error"]))
        if self.value is None and isinstance(probe, str):
            summary = f"`{probe}` returned None."
            raise Failed(Failure(summary, details=self.describe(), hint=RETURNED_NONE))
        return self.value

    def changed(self) -> list[str]:
        """The arguments that the last call changed in place."""
        indices = self._worker.changed().get("value")
        indices = [each for each in indices if type(each) is int] if type(indices) is list else []
        return [name for index, name in enumerate(self._arguments()) if index in indices]

    def describe(self) -> str:
        if self.last is None:
            return ""
        probe, arguments = self.last[0], self._arguments()
        if isinstance(probe, str):
            heading = f"Called {probe} with" if arguments else f"Called {probe}()"
        else:
            purpose = (inspect.getdoc(probe) or "").partition("\n")[0] or "Ran your code."
            heading = f"{purpose} Inputs:" if arguments else purpose
        return "\n".join(
            [heading, *(f"  {name} = {show(each)}" for name, each in arguments.items())]
        )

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

    def _explain(self, error: Any) -> Failure:
        error = error if isinstance(error, dict) else {}
        kind, message, name = (_text(error.get(key)) for key in ("type", "message", "name"))
        frames = _frames(error.get("frames"))
        where = "\n".join(self._locate(*frame) for frame in frames)
        program, exercise = self._program, self._names[0]
        if kind == "NameError" and name in program.exercises and not program.defines(name):
            return missing(name)
        if kind == "NotImplementedError" and frames and frames[-1][3].startswith("raise NotImpl"):
            inner = frames[-1][2]
            if inner == exercise and not program.definitions(exercise):
                return NOT_STARTED
            summary = f"`{inner}` still raises NotImplementedError."
            hint = "Write that part, and delete the `raise` line."
            return Failure(summary, "error", where, hint=hint)
        if kind in ("Timeout", "Stopped"):
            summary = f"Your code {message}."
        else:
            summary = f"{kind[:80]}: {message}" if message else kind[:80]
        return Failure(
            summary,
            cause="time" if kind == "Timeout" else "error",
            where=where,
            details="" if kind == "SyntaxError" else self.describe(),
            hint=slip_in_error(kind, message),
            evidence=Evidence("error", f"{zlib.crc32(summary.encode(errors='replace')):x}"),
        )

    def _locate(self, filename: str, line: int, function: str, text: str) -> str:
        if filename in self._program.cells or filename in self._program.helpers:
            return self._program.locate(filename, line, function)
        return f"line {line} of its cell, in {function}:\n    {text}"  # in a live kernel


class Student:
    def __init__(self, calls: Calls) -> None:
        self.run = calls.make

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("__"):
            raise AttributeError(name)
        return partial(self.run, name)


def _text(value: object) -> str:
    return value[:MAX_PRINTED] if isinstance(value, str) else ""


def _frames(frames: object) -> list[tuple[str, int, str, str]]:
    return [
        (frame[0][:200], frame[1], frame[2][:80], frame[3][:200])
        for frame in (frames[-4:] if isinstance(frames, list) else [])
        if isinstance(frame, tuple) and tuple(map(type, frame)) == (str, int, str, str)
    ]


class _Pickler(cloudpickle.Pickler):
    """Gives the same objects as cloudpickle, many times sooner."""

    def reducer_override(self, value: Any) -> Any:
        is_top_level = inspect.isfunction(value) and value.__qualname__.isidentifier()
        if is_top_level and value.__module__.startswith("test_"):
            return pickle.loads, (_pickled(value),)
        if is_tensor(value) and not value.requires_grad and value.is_contiguous():
            import torch

            common = (torch.float32, torch.float64, torch.int64, torch.bool)
            if type(value) is torch.Tensor and value.dtype in common:
                return torch.tensor, (value.numpy(),)
        return super().reducer_override(value)


@lru_cache(maxsize=512)
def _pickled(top_level_function: Probe) -> bytes:
    return bytes(cloudpickle.dumps(top_level_function))
