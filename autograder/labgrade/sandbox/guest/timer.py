"""Interrupt the student's code when its time is up, from inside its own process."""

from __future__ import annotations

import _thread
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, TypeVar

from labgrade.sandbox.guest.student_code import StudentCode

T = TypeVar("T")
_TICK_SECONDS = 0.05
_IDLE_SECONDS = 0.001  # a tick with less CPU time than this was spent asleep


class TimeUp(BaseException):
    """Raised inside code that has used up its time."""

    def __init__(self, timer: Timer) -> None:
        self._timer = timer

    def __del__(self) -> None:
        # If the code is still running, a bare `except` has just swallowed this.
        self._timer.stop_at_next_line(sys._getframe().f_back)


class Timer:
    """Counts CPU time and sleep, and not a pause or a wait for a busy machine."""

    def __init__(
        self,
        seconds: float,
        student: StudentCode,
        on_tick: Callable[[], None] = lambda: None,
        cpu_time: Callable[[], float] = time.process_time,
    ) -> None:
        self._on_tick, self._cpu_time = on_tick, cpu_time
        self.seconds, self.used, self._student = seconds, 0.0, student
        self._cpu = 0.0
        self._running = self.has_interrupted = False

    def run(self, function: Callable[[], T]) -> T:
        """Call a function, and raise `TimeUp` inside it if the time runs out."""
        tracer, self._cpu = sys.gettrace(), self._cpu_time()
        ticking = self._alarm_signals if hasattr(signal, "setitimer") else self._timer_thread
        if threading.current_thread() is not threading.main_thread():
            return self._student.run(function)  # only the main thread can be interrupted
        with ticking():
            try:
                self._running = True
                return self._student.run(function)
            finally:
                self._running = False
                self.used += self._cpu_time() - self._cpu
                if self.has_interrupted:
                    sys.settrace(tracer)

    def stop_at_next_line(self, frame: FrameType | None) -> None:
        """Have the student's next line raise, which lies outside the `try` that caught the last."""
        if self._running:
            for caller in self._student.on_stack(frame):
                caller.f_trace = self._on_line
                sys.settrace(lambda *event: None)

    def _on_line(self, frame: FrameType, event: str, argument: object) -> Any:
        if event == "line" and self._running:
            raise TimeUp(self)
        return self._on_line

    def _tick(self) -> bool:
        """Count the time since the last tick, and return whether it is all used."""
        self._on_tick()
        cpu = self._cpu_time()
        spent, self._cpu = cpu - self._cpu, cpu
        self.used += spent if spent > _IDLE_SECONDS else _TICK_SECONDS
        return self.used > self.seconds

    def _interrupt(self, frame: FrameType | None) -> None:
        if self._running and self._student.on_stack(frame):
            if self.has_interrupted:  # the first was caught, and perhaps kept
                self.stop_at_next_line(frame)
            self.has_interrupted = True
            raise TimeUp(self)

    @contextmanager
    def _alarm_signals(self) -> Iterator[None]:
        def on_alarm(number: int, frame: FrameType | None) -> None:
            if self._tick():
                self._interrupt(frame)

        previous = signal.signal(signal.SIGALRM, on_alarm)
        signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS, _TICK_SECONDS)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous or signal.SIG_DFL)

    @contextmanager
    def _timer_thread(self) -> Iterator[None]:
        """Windows has no alarm signal, so a thread counts, and imitates Ctrl-C."""

        def count() -> None:
            while not done.wait(_TICK_SECONDS):
                if self._tick():
                    _thread.interrupt_main()

        def on_interrupt(number: int, frame: FrameType | None) -> None:
            if self.used <= self.seconds:
                raise KeyboardInterrupt  # the user's own
            self._interrupt(frame)

        done, thread = threading.Event(), threading.Thread(target=count, daemon=True)
        previous = signal.signal(signal.SIGINT, on_interrupt)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            signal.signal(signal.SIGINT, previous or signal.SIG_DFL)
