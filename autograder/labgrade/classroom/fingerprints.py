"""Digests of the two things that a grade depends on: the submission, and what grades it."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Iterable
from functools import partial
from importlib import metadata
from pathlib import Path

from labgrade.model.course import Assignment
from labgrade.model.errors import Fault
from labgrade.model.given import library_files
from labgrade.model.packages import pip_requirements, project_of
from labgrade.platforms.gradescope.bundle import course_files
from labgrade.submission.files import MAX_FILE_BYTES, walk


def of_submission(path: Path) -> str:
    """Return a digest of the names and contents of a submission's files."""
    if not path.is_dir():
        return _digest([(path.name, path)])
    return _digest((file.relative_to(path).as_posix(), file) for file in walk(path))


def of_grader(assignment: Assignment) -> str:
    """Return a digest of what the bundle holds, and of the versions that an answer can import."""
    files = {**course_files(assignment), **library_files(assignment.course)}
    wanted = {*map(project_of, pip_requirements([assignment]).values()), "numpy", "pytest"}
    versions = [
        (name, package.version)
        for name in sorted(wanted)
        for package in metadata.distributions(name=name)
    ]
    try:
        return _digest(files.items(), assignment.name, sys.version, versions)
    except FileNotFoundError as error:
        raise Fault(
            f"{error.filename} is missing. Run this in the staff's repository, after "
            "`labgrade release`."
        ) from None


def _digest(files: Iterable[tuple[str, Path]], *more: object) -> str:
    digest = hashlib.sha256(ascii(more).encode())
    for name, path in files:
        size = path.stat().st_size
        digest.update(ascii((name, size)).encode())
        if size <= MAX_FILE_BYTES:  # a larger file is refused unread
            with path.open("rb") as stream:
                for block in iter(partial(stream.read, 1 << 20), b""):
                    digest.update(block)
    return digest.hexdigest()
