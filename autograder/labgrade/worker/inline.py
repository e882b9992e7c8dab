"""Run probes in this process, on objects that are already here, as in a live notebook."""

from __future__ import annotations

import marshal
import random
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from labgrade.reading.program import Plan
from labgrade.worker import wire
from labgrade.worker.calls import Caller, Reply, seed_everything


class InlineWorker:
    """There are no limits and no confinement: the code is the user's own."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._caller = Caller(namespace, catching=(Exception, SystemExit))
        self._state = ExitStack()

    def call(self, payload: bytes, names: Collection[str], seed: int | None) -> Reply:
        if seed is not None:
            self.close()
            self._state.enter_context(_state_restored())
            seed_everything(seed)
        reply: Reply = wire.decode(self._caller.call(payload, names))
        return reply

    def changed(self) -> Reply:
        reply: Reply = wire.decode(self._caller.changed())
        return reply

    def close(self) -> None:
        self._state.close()


def namespace_of(plan: Plan) -> dict[str, Any]:
    """Run trusted statements, such as the reference's."""
    namespace: dict[str, Any] = {"__name__": "__main__"}
    for statement in plan.statements:
        exec(marshal.loads(statement.code), namespace)
    return namespace


@contextmanager
def _state_restored() -> Iterator[None]:
    """A check must not change what the next cell's random draws give."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_rng_state, torch.get_rng_state())
            stack.callback(torch.set_default_dtype, torch.get_default_dtype())
            stack.callback(torch.set_grad_enabled, torch.is_grad_enabled())
        yield
