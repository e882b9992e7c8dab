"""Run probes in this process, on objects that are already here, as in a live notebook."""

from __future__ import annotations

import _thread
import marshal
import os
import random
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from labgrade.model.course import Limits
from labgrade.sandbox import wire
from labgrade.sandbox.guest.calls import Caller, Reply, seed_everything
from labgrade.sandbox.host.link import TIME_LIMIT
from labgrade.submission.program import Plan


class InlineWorker:
    """There is no confinement, as the code is the user's own. Use it inside `state_restored`.

    `obstacle` gives the error, if any, that would keep the grader from defining some names.
    """

    def __init__(
        self,
        namespace: dict[str, Any],
        test_seconds: float = Limits.submission_seconds,
        helpers: Collection[str] = (),
        obstacle: Callable[[Collection[str]], Reply | None] = lambda names: None,
    ) -> None:
        self._caller = _KernelCaller(namespace, helpers)
        self._limit = self._left = test_seconds
        self._obstacle = obstacle

    def call(self, payload: bytes, names: Collection[str], seed: int | None) -> Reply:
        if seed is not None:  # a test's first call
            if error := self._obstacle(names):
                return {"error": error}
            seed_everything(seed)
            self._left = self._limit
        start = time.monotonic()
        try:
            with _interrupted_after(self._left):
                reply: Reply = wire.decode(self._caller.call(payload, names))
        except KeyboardInterrupt:
            if time.monotonic() - start < self._left:
                raise  # the user's own
        self._left -= time.monotonic() - start
        if self._left <= 0:
            return {"error": {"type": "Timeout", "message": TIME_LIMIT.format(self._limit)}}
        return reply

    def changed(self) -> Reply:
        reply: Reply = wire.decode(self._caller.changed())
        return reply

    def close(self) -> None:
        pass


class _KernelCaller(Caller):
    def __init__(self, namespace: dict[str, Any], helpers: Collection[str]) -> None:
        super().__init__(namespace, catching=(Exception, SystemExit))
        self.helper_folder = os.getcwd()
        self._helpers = {str(Path(self.helper_folder, name)) for name in helpers}

    def is_students(self, module_globals: Mapping[str, Any]) -> bool:
        """The notebook's folder also holds the tests, so being in it is not enough."""
        return module_globals is self.namespace or module_globals.get("__file__") in self._helpers


def namespace_of(plan: Plan) -> dict[str, Any]:
    """Run trusted statements, such as the reference's."""
    namespace: dict[str, Any] = {"__name__": "__main__"}
    for statement in plan.statements:
        exec(marshal.loads(statement.code), namespace)
    return namespace


@contextmanager
def state_restored() -> Iterator[None]:
    """Start from a worker's state. Afterwards the next cell draws what it would have drawn."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_rng_state, torch.get_rng_state())
            stack.callback(torch.set_default_dtype, torch.get_default_dtype())
            stack.callback(torch.set_grad_enabled, torch.is_grad_enabled())
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        seed_everything(0)
        yield


@contextmanager
def _interrupted_after(seconds: float) -> Iterator[None]:
    """A timer thread, since Windows has no alarm signal. It can reach only the main thread."""
    timer = threading.Timer(seconds + 0.1, _thread.interrupt_main)  # late, so the clocks agree
    if threading.current_thread() is threading.main_thread():
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
