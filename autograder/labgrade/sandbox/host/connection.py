"""The host's line to a worker, which never waits past the worker's limits."""

from __future__ import annotations

import math
import pickle
import sys
import time

from labgrade.sandbox import wire
from labgrade.sandbox.host import disk
from labgrade.sandbox.host.deadline import Deadline
from labgrade.sandbox.host.process import Process
from labgrade.sandbox.protocol import (
    PAST_DEADLINE,
    Error,
    Message,
    decode_reply,
    out_of_memory,
    timeout,
)

_POLL_SECONDS = 0.03
_IDLE_SECONDS = 0.2  # without any CPU time, after which a process counts as asleep


class Stopped(Exception):
    """The worker went past a limit or sent nonsense, and must be ended."""

    def __init__(self, error: Error) -> None:
        self.error = error


class Hangup(Exception):
    """The worker has closed its end, most likely by dying."""


CRASHED = Error("Stopped", "ended or crashed the process that it ran in")


class Connection:
    """Time counts when the worker runs or sleeps, and not when it is paused or waits for a CPU."""

    def __init__(self, process: Process, deadline: Deadline, memory_mb: float = math.inf) -> None:
        self._process, self._deadline, self._memory_mb = process, deadline, memory_mb
        self._buffer = bytearray()
        process.channel.settimeout(_POLL_SECONDS)
        self.allow(math.inf)

    def start_measuring(self) -> None:
        """Count memory from now, and not only once the worker has been slow to answer."""
        self._measure()

    def allow(self, seconds: float, grace: float = 0) -> None:
        """Start a new time limit, which is enforced only after a further `grace` seconds."""
        self._seconds, self._grace, self._used = seconds, grace, 0.0
        self._checked = self._last_busy = time.monotonic()
        self._cpu: float | None = None

    def send(self, request: object) -> None:
        """Send a request. Raise `Stopped` or `Hangup`."""
        unsent = memoryview(pickle.dumps(request))
        while unsent:
            try:
                unsent = unsent[self._process.channel.send(unsent) :]
            except TimeoutError:
                pass
            except OSError as error:
                raise Hangup from error
            self._enforce_limits()

    def receive(self) -> Message:
        """Wait for the next message. Raise `Stopped` or `Hangup`."""
        (length,) = wire.LENGTH.unpack(self._read(wire.LENGTH.size))
        if length > wire.MAX_BYTES + wire.LENGTH.size:
            raise Stopped(CRASHED)
        try:
            return decode_reply(self._read(length))
        except ValueError:
            raise Stopped(CRASHED) from None

    def _read(self, size: int) -> bytes:
        while len(self._buffer) < size:
            try:
                chunk = self._process.channel.recv(1 << 16)
                if not chunk:
                    raise Hangup
                self._buffer += chunk
            except TimeoutError:
                pass
            except OSError as error:
                raise Hangup from error
            self._enforce_limits()
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data

    def _enforce_limits(self) -> None:
        if time.monotonic() - self._checked < _POLL_SECONDS:
            return  # quick calls are not measured, so they cost nothing
        memory = self._measure()
        if self._used > self._seconds + self._grace:
            raise Stopped(timeout(self._seconds))
        if self._deadline.has_passed():
            raise Stopped(PAST_DEADLINE)
        if memory > self._memory_mb * 1e6:
            raise Stopped(out_of_memory(self._memory_mb))
        if disk.exceeds_limit(self._process.written()):
            limit = f"{disk.MAX_DISK_BYTES // 10**6} MB of files"
            raise Stopped(Error("Stopped", f"wrote more than the limit of {limit}"))

    def _measure(self) -> int:
        """Count the time since the last measurement, and return the bytes that it has taken."""
        import psutil

        try:
            process = psutil.Process(self._process.pid)
            with process.oneshot():
                cpu, memory = sum(process.cpu_times()[:2]), process.memory_info().rss
                status = process.status()
        except psutil.Error:
            return 0  # it has died, which the next read shows
        now = time.monotonic()
        spent = 0.0 if self._cpu is None else cpu - self._cpu
        if spent:
            self._last_busy = now
        is_asleep = status == psutil.STATUS_SLEEPING
        if sys.platform != "linux":  # elsewhere a process is "running" even then
            is_asleep = now - self._last_busy > _IDLE_SECONDS
        if is_asleep:
            spent += min(now - self._checked, 2 * _POLL_SECONDS)  # a longer gap was a pause
        self._used, self._cpu, self._checked = self._used + spent, cpu, now
        self._deadline.charge(spent)
        if self._process.has_answered:  # until then it is still importing
            self._process.first_memory = self._process.first_memory or memory
            return int(memory - self._process.first_memory)
        return 0
