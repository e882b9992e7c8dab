"""What the judge needs from wherever a student's code runs: a worker process or a live kernel."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from labgrade.model.manifest import Exercise
from labgrade.submission.program import Plan
from labgrade.submission.statements import Statement

if TYPE_CHECKING:  # the protocol needs NumPy, which a blank notebook should not wait for
    from labgrade.sandbox.protocol import Call, Reply


@dataclass(frozen=True)
class Job:
    """What must be defined before the tests are run."""

    plan: Plan = Plan()
    from_reference: frozenset[str] = frozenset()  # on a second chance, the names to take from it
    reference: Plan = Plan()  # defines those names


class Session(Protocol):
    """Runs one submission's code."""

    @property
    def is_fresh(self) -> bool:
        """Whether `refresh` would change nothing."""

    @property
    def is_out_of_time(self) -> bool:
        """Whether the time for the whole submission has been used."""

    def refresh(self) -> None:
        """Forget all that earlier code did to the process."""

    def prepare(self, job: Job, exercise: Exercise) -> None:
        """Make later calls on this job, under this exercise's limits. The first call loads it."""

    def call(self, request: Call) -> Reply:
        """Call a probe. Whatever the student's code does comes back as a reply."""

    def changed_arguments(self) -> list[int]:
        """Return the positions of the arguments that the last call changed in place."""

    def origin(self, answer: str) -> Statement | None:
        """Return the statement that gave an answer its value in the last load."""
