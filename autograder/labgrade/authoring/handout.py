"""The students' own repository: this tree without the staff's files."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from labgrade.authoring.digests import require_released
from labgrade.model.course import Course
from labgrade.model.errors import Refusal
from labgrade.model.given import library_files, public_test_files
from labgrade.model.manifest import load_manifest, migrate
from labgrade.submission.notebook import worked_in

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
    """Files are named one by one, so that nothing left lying in a folder can leak."""
    for each in course.assignments:
        require_released(each)
    paths = [course.root / name for name in _TOP]
    paths += [path for each in course.assignments for path in public_test_files(each)]
    return {
        **library_files(course),
        **{path.relative_to(course.root).as_posix(): path for path in paths},
    }


def handout(course: Course) -> dict[str, bytes]:
    """Notebooks come from the manifests, since those in the folders may have been worked in."""
    notebooks = {
        each.notebook.relative_to(course.root).as_posix(): load_manifest(each)
        .notebook_json()
        .encode()
        for each in course.assignments
    }
    files = {name: path.read_bytes() for name, path in given_files(course).items()}
    at_the_top = files[_GUIDE].replace(b"](check.png)", f"]({_SCREENSHOT})".encode())
    return {**files, **notebooks, "README.md": at_the_top}


def install_handout(course: Course, folder: Path) -> tuple[list[str], list[str]]:
    """Return the files that were written, and the notebooks that were kept."""
    files = handout(course)
    if folder.is_file() or replace(course, root=folder).hidden.exists():
        what = "a file" if folder.is_file() else "the staff's repository"
        raise Refusal(f"{folder} is {what}. Choose a new folder.")
    clashes = [name for name in files if (folder / name).exists()]
    if clashes and not (folder / "course.toml").exists():
        raise Refusal(f"{folder} has a {clashes[0]} of its own. Choose a new folder.")
    for each in course.assignments:
        migrate(replace(each, course=replace(course, root=folder)))
    written, kept = [], []
    # course.toml goes first, so that a run which is cut short can be repeated.
    for name in sorted(files, key=lambda name: name != "course.toml"):
        path = folder / name
        if path.suffix == ".ipynb" and worked_in(path):
            kept.append(name)
        elif not path.is_file() or path.read_bytes() != files[name]:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(files[name])
            written.append(name)
    return written, kept
