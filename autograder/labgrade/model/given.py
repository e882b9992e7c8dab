"""List the files that students are given to run: the engine, given code, data and public tests."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from labgrade.model.course import ENGINE, WHEEL_CONTENT, Assignment, Course
from labgrade.model.errors import Fault
from labgrade.model.manifest import load_manifest


def library_files(course: Course) -> dict[str, Path]:
    """Return the engine, the given packages and the data, by where they stand in a checkout."""
    files = _files_under(ENGINE, "autograder/labgrade", without=WHEEL_CONTENT.name)
    for name, folder in course.given_packages.items():
        files.update(_files_under(folder, f"assignments/{name}"))
    # data/derive is for the staff's scripts that made the data.
    files.update(_files_under(course.data, "data", without="derive"))
    return files


def public_test_files(assignment: Assignment) -> list[Path]:
    """Return the files that running an assignment's public tests reads."""
    tests = [assignment.manifest_file, assignment.public_tests, assignment.public_expected]
    return [*tests, *notebook_files(assignment).values()]


def notebook_files(assignment: Assignment) -> dict[str, Path]:
    """Return the staff's copy of each picture and data file, by its path from the notebook."""
    with suppress(Fault):  # whatever needs the manifest reports its loss
        return {name: assignment.files_folder / name for name in load_manifest(assignment).files}
    return {}


def tests_version(assignment: Assignment) -> list[float]:
    """Return a value that changes when an update replaces the public tests."""
    return [path.stat().st_mtime for path in public_test_files(assignment) if path.is_file()]


def _files_under(folder: Path, prefix: str, without: str = "") -> dict[str, Path]:
    files = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        litter = any(part.startswith((".", "__pycache__")) for part in name.parts)
        if path.is_file() and not litter and name.parts[0] != without:
            files[f"{prefix}/{name.as_posix()}"] = path
    return files
