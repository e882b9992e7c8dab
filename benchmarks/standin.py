"""Run one of the course's tests inside a peer's process, directly on the student's objects.

It costs a peer as little as it can: no pytest, worker, limits or explanations, and the seeds and
expected values are worked out beforehand, by kit.py.
"""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from labgrade.judge.draw import Draw
from labgrade.judge.values import Tolerance, mismatch, plain
from labgrade.sandbox.guest.calls import Work, seed_everything
from labgrade.sandbox.wire import encode, is_tensor

_RECORDED: Any = object()


class Packed(NamedTuple):
    exercise: str
    points: float
    module: str
    function: str
    fixtures: tuple[str, ...]
    parameters: dict[str, Any]
    tensors: bool
    draw_seed: int
    worker_seed: int
    expected: list[Any]


def tests_path(kit: Path, hidden: bool) -> Path:
    return kit / ("hidden.pickle" if hidden else "public.pickle")


@cache
def packed_tests(hidden: bool) -> list[Packed]:
    return pickle.loads(tests_path(Path(os.environ["BENCH_KIT"]), hidden).read_bytes())


def run_test(hidden: bool, number: int, namespace: Mapping[str, Any]) -> None:
    """Raise unless the test passes."""
    test = packed_tests(hidden)[number]
    function = getattr(import_module(test.module), test.function)
    student = _Student(namespace)
    given = {"student": student, "expect": _Expect(student, test.expected), **test.parameters}
    if "draw" in test.fixtures:
        given["draw"] = Draw(test.draw_seed, test.tensors)
    seed_everything(test.worker_seed)
    function(**{name: given[name] for name in test.fixtures})


class _Student:
    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self._work = Work(namespace, namespace)
        self.sent: Any = None
        self.used: Any = None

    def run(self, probe: str | Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        call = getattr(self._work, probe) if isinstance(probe, str) else partial(probe, self._work)
        self.sent = args, kwargs
        self.used = args, kwargs = _copy(self.sent)  # tests rely on this, and use inputs again
        return call(*args, **kwargs)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self.run, name)


class _Expect:
    def __init__(self, student: _Student, recorded: list[Any]) -> None:
        self._student, self._recorded = student, iter(recorded)

    def __call__(
        self,
        got: Any,
        equals: Any = _RECORDED,
        *,
        atol: float = Tolerance.atol,
        rtol: float = Tolerance.rtol,
        what: str = "the result",
        picture: object = None,
    ) -> None:
        stated = equals is not _RECORDED
        want = plain(equals) if stated else next(self._recorded)
        typed = not stated or hasattr(equals, "dtype")
        assert not mismatch(want, got, Tolerance(atol, rtol), typed), f"Wrong value for {what}."

    def unchanged(self) -> None:
        assert encode(self._student.sent) == encode(self._student.used), "An argument changed."


def _copy(value: Any) -> Any:
    """Much quicker than `deepcopy` on tensors."""
    if is_tensor(value):
        return value.detach().clone().requires_grad_(value.requires_grad)
    if isinstance(value, np.ndarray):
        return value.copy()
    if type(value) in (list, tuple):
        return type(value)(map(_copy, value))
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return value
