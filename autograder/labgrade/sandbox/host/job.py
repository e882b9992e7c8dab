"""What one worker is to define before the tests call it."""

import math
from dataclasses import dataclass, field
from typing import Any

from labgrade.submission.program import Plan
from labgrade.submission.statements import Statement


@dataclass(frozen=True)
class Job:
    plan: Plan = Plan()
    deadline: float = math.inf  # for the whole submission, by time.monotonic()
    # Gathers the statements that have ended a worker, so that each does so only once.
    fatal: dict[Statement, dict[str, Any]] = field(default_factory=dict)
    reference: Plan = Plan()  # defines the `supplied` names in place of the student's code
    supplied: frozenset[str] = frozenset()
