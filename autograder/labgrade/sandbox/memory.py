"""Measure the memory that code takes in a process which cannot be given a limit, as a kernel."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SAMPLE_SECONDS = 0.002  # less than it takes to fill a few megabytes


class PeakMemory:
    """The most by which this process grew while it was watched."""

    def __init__(self) -> None:
        self.megabytes = 0.0

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Sample the resident memory from another thread."""
        import psutil

        process, done = psutil.Process(), threading.Event()
        start = process.memory_info().rss

        def sample() -> None:
            while not done.wait(_SAMPLE_SECONDS):
                self.megabytes = max(self.megabytes, (process.memory_info().rss - start) / 1e6)

        thread = threading.Thread(target=sample, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
