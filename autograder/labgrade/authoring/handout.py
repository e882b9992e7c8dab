"""The students' own repository: this tree without the staff's files."""

from __future__ import annotations

from pathlib import Path

from labgrade.authoring.digests import require_released
from labgrade.model.course import Course
from labgrade.model.given import library_files, public_test_files
from labgrade.model.manifest import load_manifest

_GUIDE, _SCREENSHOT = "assignments/README.md", "assignments/check.png"
_TOP = (
    "course.toml",
    "pyproject.toml",
    "hatch_build.py",
    "Makefile",
    "environment.yml",
    "LICENSE",
    ".gitignore",
    _GUIDE,
    _SCREENSHOT,
)


def given_files(course: Course) -> dict[str, Path]:
    """Return the files that students get as they are, by their paths from the course folder.

    They are named one by one, so that nothing left lying in a folder can leak.
    """
    for each in course.assignments:
        require_released(each)
    paths = [course.root / name for name in _TOP]
    paths += course.root.glob("CHANGELOG.md")  # if the course has one
    paths += [path for each in course.assignments for path in public_test_files(each)]
    files = library_files(course)
    files.update({path.relative_to(course.root).as_posix(): path for path in paths})
    return files


def handout(course: Course) -> dict[str, bytes]:
    """Return the contents of the students' repository, by path."""
    files = {name: path.read_bytes() for name, path in given_files(course).items()}
    files["README.md"] = files[_GUIDE].replace(b"](check.png)", f"]({_SCREENSHOT})".encode())
    for each in course.assignments:
        # From the manifest, since the notebook in the folder may have been worked in.
        name = each.notebook.relative_to(course.root).as_posix()
        files[name] = load_manifest(each).notebook_json().encode()
    return files
