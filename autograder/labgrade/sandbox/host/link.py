"""The judge's line to a worker, which never waits past the worker's limits."""

from __future__ import annotations

import math
import pickle
import time
from contextlib import suppress
from typing import Any

from labgrade.sandbox import wire
from labgrade.sandbox.host.disk import MAX_DISK_BYTES, too_much
from labgrade.sandbox.host.process import Process

TIME_LIMIT = "ran past the time limit of {:g} s"
_POLL_SECONDS = 0.03
_CLOCK_FACTOR = 12  # a last resort, where a sleeping process cannot be told from a running one


class Overrun(Exception):
    """The worker went past a limit. The message completes "Your code ..."."""

    def __init__(self, message: str, *, timed_out: bool = False) -> None:
        super().__init__(message)
        self.timed_out = timed_out


class Hangup(Exception):
    """The worker died, or sent what is not a message."""


class Link:
    """Time counts when the worker runs or sleeps, and not when it waits for a busy machine."""

    def __init__(self, process: Process, memory_mb: float, deadline: float) -> None:
        self._process = process
        self._memory_mb, self._deadline = memory_mb, deadline
        self._buffer = bytearray()
        process.channel.settimeout(_POLL_SECONDS)
        self.allow(0)

    def allow(self, seconds: float) -> None:
        """Start a new time limit."""
        self._seconds, self._asleep = seconds, 0.0
        self._started = self._checked = time.monotonic()
        self._first_cpu: float | None = None

    def send(self, *request: object) -> None:
        unsent = memoryview(pickle.dumps(request))
        while unsent:
            try:
                unsent = unsent[self._process.channel.send(unsent) :]
            except TimeoutError:
                pass
            except OSError as error:
                raise Hangup from error
            self._check()

    def receive(self) -> dict[str, Any]:
        (length,) = wire.LENGTH.unpack(self._read(wire.LENGTH.size))
        if length <= wire.MAX_BYTES + wire.LENGTH.size:
            with suppress(ValueError):
                if isinstance(reply := wire.decode(self._read(length)), dict):
                    return reply
        raise Hangup

    def _read(self, size: int) -> bytes:
        while len(self._buffer) < size:
            try:
                if not (chunk := self._process.channel.recv(1 << 16)):
                    raise Hangup
                self._buffer += chunk
            except TimeoutError:
                pass
            except OSError as error:
                raise Hangup from error
            self._check()
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data

    def _check(self) -> None:
        """Measure only once a call is slow, so that quick ones cost nothing."""
        now = time.monotonic()
        if now - self._checked < _POLL_SECONDS:
            return
        import psutil

        try:
            process = psutil.Process(self._process.pid)
            with process.oneshot():
                cpu, memory = sum(process.cpu_times()[:2]), process.memory_info().rss
                sleeping = process.status() in (psutil.STATUS_SLEEPING, psutil.STATUS_STOPPED)
        except psutil.Error:
            return  # it has died, which the next read shows
        self._asleep += sleeping * min(now - self._checked, 2 * _POLL_SECONDS)
        self._checked = time.monotonic()
        self._first_cpu = cpu if self._first_cpu is None else self._first_cpu
        if self._memory_mb < math.inf:
            self._process.first_memory = self._process.first_memory or memory
        used = cpu - self._first_cpu + self._asleep
        if used > self._seconds or now - self._started > _CLOCK_FACTOR * self._seconds:
            raise Overrun(TIME_LIMIT.format(self._seconds), timed_out=True)
        if now > self._deadline:
            raise Overrun("was still running when the submission's time ran out", timed_out=True)
        if memory - self._process.first_memory > self._memory_mb * 1e6:
            raise Overrun(f"used more than the limit of {self._memory_mb:g} MB of memory")
        if too_much(self._process.written()):
            raise Overrun(f"wrote more than the limit of {MAX_DISK_BYTES // 10**6} MB of files")
