"""Grade a submission. `make grade`, Gradescope, a class regrade and the audit all come here."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from labgrade.grading.attempt import Attempt
from labgrade.grading.rig import Rig
from labgrade.model.errors import Fault, Refusal
from labgrade.model.result import Result
from labgrade.submission.finding import Submission, find_submission
from labgrade.submission.program import Program
from labgrade.submission.questions import written_answers

_OLDER_RELEASE = (
    "This notebook comes from an older release of the assignment. It was graded all the same; "
    "see the current notebook for corrections."
)


class Grader(Rig):
    """Grades any number of submissions to one assignment."""

    def grade(
        self,
        path: Path,
        *,
        only: Collection[str] = (),
        alone: bool = False,
        progress: Callable[[Callable[[], Result]], None] = lambda so_far: None,
    ) -> Result:
        """Grade a notebook, folder or zip. `progress` can ask for the result so far."""
        try:
            submission = find_submission(path, self.assignment, alone=alone)
        except Refusal as refusal:
            return Result(self.assignment.name, refusal=str(refusal))
        cover, attempt = self._cover(submission, only), Attempt(self, submission.program, only)

        def so_far() -> Result:
            return replace(cover, exercises=attempt.results())

        attempt.run(lambda: progress(so_far))
        return so_far()

    def grade_program(self, program: Program, only: Collection[str] = ()) -> Result:
        attempt = Attempt(self, program, only)
        attempt.run()
        return Result(self.assignment.name, attempt.results())

    def require_current_release(self) -> None:
        """Tests that have moved away from their expected values would fail right answers."""
        failed = [each for each in self.grade_program(self.reference).outcomes if not each.passed]
        if failed:
            raise Fault(
                f"The reference fails {failed[0].case.id} of {self.assignment.name}. If the tests "
                "or the solution have changed, run `labgrade release`."
            )

    def _cover(self, submission: Submission, only: Collection[str]) -> Result:
        notebook, manifest = submission.notebook, self.manifest
        older = notebook.stamp not in ("", manifest.stamp)
        withheld = sum(each.hidden_points for each in manifest.select(only))
        return Result(
            self.assignment.name,
            file=str(submission.file.path),
            saved=submission.file.saved,
            notes=(*submission.notes, *([_OLDER_RELEASE] if older else [])),
            answers=() if only else written_answers(notebook.cells, manifest.cells),
            withheld_points=0 if self.hidden else withheld,
        )
