"""Keep a copy of every submission, so that a changed test reaches those not in a run's input."""

from __future__ import annotations

import shutil
from pathlib import Path

from labgrade.classroom import fingerprints
from labgrade.classroom.records import SubmissionRecord
from labgrade.submission.files import MAX_FILE_BYTES, walk


class Copies:
    """A folder of submissions' files, found by their fingerprints.

    A copy appears whole or not at all. Files in `scratch` are moved, since they are ours.
    """

    def __init__(self, folder: Path, scratch: Path) -> None:
        self._folder, self._scratch = folder, scratch

    def path(self, submission: SubmissionRecord) -> Path:
        """Return the file or folder to grade."""
        home = self._folder / submission.fingerprint
        if (home / "folder").is_dir():
            return home / "folder"
        return home / "file" / Path(submission.source).name

    def is_whole(self, submission: SubmissionRecord) -> bool:
        """Return whether there is a copy, with the very files that were handed in."""
        try:
            return fingerprints.of_submission(self.path(submission)) == submission.fingerprint
        except OSError:
            return False

    def keep(self, submission: SubmissionRecord, original: Path) -> None:
        """Copy a submission's files from `original`, unless a whole copy is there."""
        if self.is_whole(submission):
            return
        draft = self._scratch / "copy"
        if original.is_dir():
            target = draft / "folder"
            target.mkdir(parents=True)
            for file in walk(original):
                self._copy(file, target / file.relative_to(original))
        else:
            self._copy(original, draft / "file" / original.name)
        home = self._folder / submission.fingerprint
        shutil.rmtree(home, ignore_errors=True)
        self._folder.mkdir(exist_ok=True)
        draft.rename(home)

    def _copy(self, file: Path, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        size = file.stat().st_size
        if file.is_relative_to(self._scratch):
            file.rename(target)
        elif size > MAX_FILE_BYTES:
            with target.open("xb") as copy:
                copy.truncate(size)  # grading goes by its size alone, and this takes no disk
        else:
            shutil.copyfile(file, target)
