"""Find the saved notebook that `make grade` would read, and whether it is this kernel's."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from labgrade.live.kernel import KernelProgram
from labgrade.model.course import Assignment
from labgrade.model.errors import Refusal
from labgrade.report.feedback import Caveat
from labgrade.submission.finding import Submission, find_submission
from labgrade.submission.program import Program


class Saved(NamedTuple):
    """The notebook to compare the kernel with, or why there is none. On Colab there is neither."""

    submission: Submission | None = None
    caveat: Caveat | None = None


def find_saved(assignment: Assignment, kernel: KernelProgram) -> Saved:
    """Look in the assignment's folder, if the kernel runs inside the course."""
    if not Path.cwd().is_relative_to(assignment.course.root):
        return Saved()
    try:
        submission = find_submission(assignment.folder, assignment)
    except Refusal as refusal:
        return Saved(caveat=Caveat(f"`make grade` would refuse this folder. {refusal}"))
    except OSError:  # it is being saved just now
        return Saved()
    graded = (assignment.folder / submission.file.path).resolve()
    copy = _copy_in_use(assignment, kernel, submission, graded)
    if copy is None:
        return Saved(submission)
    sentence = (
        f"This is {copy.name}, a copy that is not the one graded: `make grade` and `make submit` "
        f"take {submission.file.path}. Put your answers there, or have this copy replace that file."
    )
    return Saved(caveat=Caveat(sentence))


def _copy_in_use(
    assignment: Assignment, kernel: KernelProgram, submission: Submission, graded: Path
) -> Path | None:
    opened = kernel.notebook_file
    if opened and opened != graded:
        # A filled-in copy beside the blank original is graded as soon as it is saved.
        is_beside_blank = opened.parent == graded.parent and not submission.started
        return None if is_beside_blank else opened
    # After "Save as" the kernel keeps its old name, so go by which file holds what it has run.
    missing = _answers(kernel, latest=True) - _answers(submission.program)
    for path in sorted(Path.cwd().glob("*.ipynb")) if missing else ():
        if path.resolve() != graded and path.stat().st_mtime > graded.stat().st_mtime:
            with suppress(Refusal, OSError):
                if missing <= _answers(find_submission(path, assignment, alone=True).program):
                    return path
    return None


def _answers(program: Program, *, latest: bool = False) -> set[str]:
    texts: set[str] = set()
    for name in program.manifest.answers:
        definitions = program.definitions(name)
        if name in program.manifest.values:
            definitions = list(filter(program.is_added, program.binders(name)))
        texts.update(each.text for each in (definitions[-1:] if latest else definitions))
    return texts
