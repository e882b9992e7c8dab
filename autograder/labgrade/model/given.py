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
    packages = shipped_packages(course)
    for name, folder in packages.items():
        files.update(_files_under(folder, f"assignments/{name}"))
    if packages:
        # data/derive is for the staff's scripts that made the data.
        files.update(_files_under(course.data, "data", without="derive"))
    return files


def shipped_packages(course: Course) -> dict[str, Path]:
    """Return the given packages, unless they are another course's and this one names none."""
    if course.data.parent == course.root:
        return course.given_packages
    written = [path for each in course.assignments for path in written_files(each)]
    for path in (course.root / "course.toml", *written):
        if any(name.encode() in path.read_bytes() for name in course.given_packages):
            return course.given_packages
    return {}


def written_files(assignment: Assignment) -> list[Path]:
    """Return the Python files that staff wrote for an assignment and grading runs, if present."""
    paths = [assignment.source, assignment.hidden_tests, *public_test_files(assignment)]
    return [path for path in paths if path.suffix == ".py" and path.is_file()]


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
