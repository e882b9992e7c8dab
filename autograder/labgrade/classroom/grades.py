"""A student's grade, small enough that a whole class of them can be kept in memory."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from labgrade.classroom.overrides import Override
from labgrade.classroom.roster import Seat
from labgrade.classroom.store import Past
from labgrade.model.result import Result


@dataclass(frozen=True)
class Grade:
    seat: Seat
    override: Override | None
    past: Past | None  # from the last finished run
    content: str = ""  # the submission's fingerprint
    autograded: float | None = None  # with any late penalty; None after a fault, never 0
    exercises: Mapping[str, float] = field(default_factory=dict)
    late_percent: float = 0.0
    problem: str = ""  # why nothing was graded

    def given(self, content: str, result: Result) -> Grade:
        return replace(
            self,
            content=content,
            autograded=result.score,
            exercises={each.name: each.score for each in result.exercises},
            late_percent=result.late_percent,
            problem=result.refusal,
        )

    @property
    def score(self) -> float | None:
        return self.override.score if self.override else self.autograded

    @property
    def status(self) -> str:
        if self.override:
            return "overridden"
        return "no score" if self.score is None else "refused" if self.problem else "graded"

    @property
    def remarks(self) -> str:
        return " ".join([*self.seat.remarks, self.problem]).strip()

    @property
    def before(self) -> float | None:
        return self.past.score if self.past else self.seat.entry.gradescope_score

    @property
    def movement(self) -> str:
        """Why the autograded score has moved, if it has."""
        if self.before is None or self.autograded is None:
            return ""
        if abs(self.before - self.autograded) < 1e-4:
            return ""
        if self.past is None:
            why = "differs from Gradescope"
        else:
            why = "same work" if self.past.content == self.content else "new work"
        return why + ", but the override stands" * bool(self.override)
