"""Keep the files in a kernel's folder like those that the grader gives an answer."""

from __future__ import annotations

import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from labgrade.model.course import Assignment
from labgrade.model.given import notebook_files
from labgrade.report.feedback import Caveat


def restore_missing_files(assignment: Assignment) -> None:
    """Copy into the working folder the given files that it lacks, as it lacks all on Colab."""
    for name, original in notebook_files(assignment).items():
        with suppress(OSError):  # the cell that opens it will say that it is missing
            if not Path(name).exists():
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(original, name)


def caveats_on_files(assignment: Assignment, read: Collection[str], code: str) -> Iterator[Caveat]:
    """Warn of each file that the grader lacks, or has in another version.

    `read` holds what the tests saw being read. `code` may have read more before they ran.
    """
    given = notebook_files(assignment)
    for name in read:
        if name not in given:
            has = "the notebook, its given files" if given else "the notebook"
            yield Caveat(f"This reads {name}. The grader has only {has} and its .py files.")
    for name, original in given.items():
        if (name in read or original.name in code) and _differ(Path(name), original):
            yield Caveat(
                f"Your {name} is not the staff's copy, which is the one that the grader reads. "
                "To get that back, rename or delete yours and run the first cell."
            )


def _differ(own: Path, original: Path) -> bool:
    try:
        # Git and editors on Windows change the ends of lines.
        return own.read_bytes().splitlines() != original.read_bytes().splitlines()
    except OSError:
        return True
