"""The time limit on a whole submission, which a pause or a slow machine must not use up."""

import time

from labgrade.model.errors import Fault

_LONGEST_STEP = 2.0  # the judge looks far more often than this, unless it has been stopped
_STUDENTS_SHARE = 0.25  # Gradescope gives half a CPU, so code that never ends gets about a half


class Deadline:
    """Counts time by the clock, leaving out any stretch in which the judge was stopped."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._elapsed, self._charged = seconds, 0.0, 0.0
        self._last_seen = time.monotonic()

    def charge(self, seconds: float) -> None:
        """Record time that the student's code spent running or asleep."""
        self._charged += seconds

    def has_passed(self) -> bool:
        """Whether the student's code has used the time up. Raise `Fault` if the machine did."""
        now = time.monotonic()
        if now - self._last_seen < _LONGEST_STEP:
            self._elapsed += now - self._last_seen
        self._last_seen = now
        if self._elapsed <= self._seconds:
            return False
        if self._charged < _STUDENTS_SHARE * self._seconds:
            raise Fault(
                f"Grading was stopped after {self._seconds:g} s, of which the student's code had "
                f"only {self._charged:.0f}. The machine is too busy; grade it again."
            )
        return True
