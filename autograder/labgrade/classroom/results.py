"""Get a result for each submission: from the store if it has one, or else by grading."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from labgrade.classroom.folder import OutputFolder
from labgrade.classroom.grades import Grade
from labgrade.classroom.pool import grade_all
from labgrade.classroom.records import SubmissionRecord
from labgrade.grading.lateness import apply_late_policy
from labgrade.model.course import Assignment
from labgrade.model.errors import Fault
from labgrade.model.result import Result

_DAMAGED_COPY = "The output folder's copy of it is missing or damaged. Give its path again."


class Results:
    """A class's results under the grader with one fingerprint. They are loaded one at a time."""

    def __init__(self, assignment: Assignment, folder: OutputFolder, grader: str) -> None:
        self._assignment, self._folder, self._grader = assignment, folder, grader
        self._faults: dict[str, str] = {}  # by fingerprint; never stored, so the next run retries

    def grade_missing(
        self, submissions: Iterable[SubmissionRecord], secrets: Sequence[Path], jobs: int
    ) -> int:
        """Grade those that have files and no result, storing each at once. Return how many."""
        store, copies = self._folder.store, self._folder.copies
        done = store.graded()
        missing = {
            submission.name: submission
            for submission in submissions
            if submission.has_files and submission.fingerprint not in done
        }
        paths = {}
        for submission in missing.values():
            if copies.is_whole(submission):
                paths[submission.fingerprint] = copies.path(submission)
            else:
                self._faults[submission.fingerprint] = _DAMAGED_COPY
        replies = grade_all(
            self._assignment, paths, fingerprint=self._grader, secrets=secrets, jobs=jobs
        )
        progress = tqdm(replies, "grading", len(paths), disable=not paths, mininterval=1)
        with closing(replies), progress:
            for fingerprint, reply in progress:
                if isinstance(reply, Fault):
                    self._faults[fingerprint] = str(reply)
                else:
                    store.save_result(fingerprint, reply)
        return len(missing)

    def load(self, submission: SubmissionRecord) -> Result | None:
        """Return a submission's result with the late policy applied, or None if it has none."""
        if not submission.has_files or submission.fingerprint in self._faults:
            return None
        result = self._folder.store.load_result(submission.fingerprint)
        due = submission.due or self._assignment.due
        return apply_late_policy(result, self._assignment.course.late, submission.submitted, due)

    def fill_in(self, grade: Grade) -> Grade:
        """Return a grade with its submission's scores, or with why there are none."""
        result = self.load(grade.submission)
        if result:
            return grade.with_result(result)
        if grade.recovered:
            return grade.with_row(grade.recovered)
        submission = grade.submission
        return replace(grade, problem=submission.problem or self._faults[submission.fingerprint])
