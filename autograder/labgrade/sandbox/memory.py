"""Measure the memory that code takes in a process which cannot be given a limit, as a kernel."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

_SAMPLE_SECONDS = 0.002  # less than it takes to fill a few megabytes


class PeakMemory:
    """The most by which this process has been seen to grow since this was made."""

    def __init__(self) -> None:
        self._process = psutil.Process()
        self._start = self._process.memory_info().rss
        self.megabytes = 0.0
        self._sampling_seconds = 0.0

    def cpu_time(self) -> float:
        """Return the process's CPU time without the sampling, which would make sleep look busy."""
        return time.process_time() - self._sampling_seconds

    def sample(self) -> None:
        """Look at the resident memory now."""
        growth = self._process.memory_info().rss - self._start
        self.megabytes = max(self.megabytes, growth / 1e6)

    @contextmanager
    def sampling_often(self) -> Iterator[None]:
        """Sample from another thread, which a limit of a few megabytes needs."""

        def keep_sampling() -> None:
            earlier = self._sampling_seconds
            while not done.wait(_SAMPLE_SECONDS):
                self.sample()
                self._sampling_seconds = earlier + time.thread_time()

        done, thread = threading.Event(), threading.Thread(target=keep_sampling, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
