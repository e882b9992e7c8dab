"""A student's grade: one row of grades.csv, and the source of every score on a page."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from labgrade.classroom.overrides import Override
from labgrade.classroom.records import LastScore, Move, RecoveredRow, Student, SubmissionRecord
from labgrade.classroom.roster import RosterEntry
from labgrade.model.result import Result, total

TOLERANCE = 1e-4  # scores are rounded to four places
NOT_REGRADED = "Not graded with the current tests, since this folder has no copy of the files."
GRADESCOPE_FAULT = "Gradescope's autograder failed on it, so the 0 there is not a grade."


@dataclass(frozen=True)
class Grade:
    """It is small enough that a whole class's can be kept in memory, which results are not."""

    entry: RosterEntry
    override: Override | None
    last: LastScore | None  # from an earlier run
    autograded: float | None = None  # with any late penalty; None after a fault, never 0
    exercises: Mapping[str, float] = field(default_factory=dict)
    late_percent: float = 0.0
    refused: bool = False  # it holds no readable notebook
    problem: str = ""  # why it was refused, or what the fault was

    def with_result(self, result: Result) -> Grade:
        """Return this grade with a result's scores."""
        return replace(
            self,
            autograded=result.score,
            exercises={exercise.name: exercise.score for exercise in result.exercises},
            late_percent=result.late_percent,
            refused=bool(result.refusal),
            problem=result.refusal,
        )

    def with_row(self, row: RecoveredRow) -> Grade:
        """Return this grade with the scores of a recovered row."""
        problem = row.remarks
        for remark in (*self.entry.remarks, NOT_REGRADED):  # these are added afresh
            problem = problem.replace(remark, "")
        return replace(
            self,
            autograded=row.autograded,
            exercises=row.exercises,
            late_percent=row.late_percent,
            refused=row.refused,
            problem=" ".join(problem.split()),
        )

    @property
    def student(self) -> Student:
        """Whose grade it is."""
        return self.entry.student

    @property
    def submission(self) -> SubmissionRecord:
        """The submission that counts."""
        return self.entry.submission

    @property
    def recovered(self) -> RecoveredRow | None:
        """The row that stands in for the submission's files, if there are none."""
        if not self.submission.recovered:
            return None
        return self.submission.recovered[self.submission.students.index(self.student)]

    @property
    def earned(self) -> float:
        """The exercises' points, before any late penalty."""
        return total(self.exercises.values())

    @property
    def score(self) -> float | None:
        """The final score, or None if there is neither an autograded one nor an override."""
        if self.override:
            return self.override.score
        return self.autograded

    @property
    def override_reason(self) -> str:
        """Why staff set the score, or empty if they did not."""
        return self.override.reason if self.override else ""

    @property
    def status(self) -> str:
        """The `status` column."""
        if self.override:
            return "overridden"
        if self.autograded is None:
            return "no score"
        if self.refused:
            return "refused"
        return "graded"

    @property
    def remarks(self) -> str:
        """What staff should check by hand."""
        remarks = [*self.entry.remarks, self.problem]
        if self.autograded is None and self.last:
            remarks.append(f"The last autograded score was {self.last.score:.10g}.")
        if self.recovered:
            remarks.append(NOT_REGRADED)
        if self.submission.gradescope_fault:
            remarks.append(GRADESCOPE_FAULT)
            if self.late_percent and self.submission.due is None:
                remarks.append("The late penalty goes by course.toml: check for an extension.")
        return " ".join(filter(None, remarks))

    @property
    def before(self) -> float | None:
        """The score to compare with: an earlier run's, or else Gradescope's."""
        if self.last:
            return self.last.score
        return self.submission.gradescope_score

    def move(self, when: str) -> Move | None:
        """Return how the autograded score differs from `before`, if it does."""
        if self.before is None or self.autograded is None:
            return None
        if abs(self.before - self.autograded) < TOLERANCE:
            return None
        if self.last is None:
            why = "differs from Gradescope"
        elif not self.last.fingerprint:
            why = "graded again"
        elif self.last.fingerprint == self.submission.fingerprint:
            why = "same work"
        else:
            why = "new work"
        if self.override:
            why += ", but the override stands"
        who = self.student.name, self.student.email, self.student.sid, self.submission.name
        return Move(*who, self.before, self.autograded, why, when)
