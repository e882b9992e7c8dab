"""Choose the pictures and data files that go with a notebook. Only what course.toml names goes."""

from __future__ import annotations

import re
from pathlib import Path, PurePosixPath

from labgrade.model.course import Assignment
from labgrade.model.errors import Refusal

# Each worker gets a copy, which must be quick to write and leave room on its disk.
MAX_MEGABYTES, MAX_FILES = 10, 500

_PATTERN_WITH_A_TYPE = re.compile(r".*\.\w+")
_BACKUP = re.compile(r"(?i).*(~|#|\.(bak|orig|old|tmp|swp))")
# A handout is unpacked on Windows too.
_UNPORTABLE = re.compile(r'[<>:"\\|?*\x00-\x1f]')


def files_to_ship(assignment: Assignment) -> dict[str, Path]:
    """Return what `files` matches beside the notebook, by path from there, or refuse the key."""
    files = {}
    for entry in assignment.files:
        for path in _matches(assignment, entry):
            name = path.relative_to(assignment.folder).as_posix()
            problem = _problem_with(assignment, name)
            if problem:
                raise _refusal(assignment, f"takes in {name}, {problem}")
            files[name] = path
    megabytes = sum(path.stat().st_size for path in files.values()) / 1e6
    if megabytes > MAX_MEGABYTES or len(files) > MAX_FILES:
        raise _refusal(
            assignment,
            f"comes to {megabytes:.1f} MB in {len(files)} files, and the limit is {MAX_MEGABYTES} "
            f"MB in {MAX_FILES}. Larger data goes in data/, to be read by given code",
        )
    return dict(sorted(files.items()))


def _matches(assignment: Assignment, entry: str) -> list[Path]:
    folder, pattern = assignment.folder, PurePosixPath(entry)
    if pattern.is_absolute() or ".." in pattern.parts or re.search(r"[\\:]|\w\*\*|\*\*[^/]", entry):
        raise _refusal(assignment, f'has "{entry}". Write a path from the notebook, like "a/b.csv"')
    if (folder / entry).is_file():
        return [folder / entry]
    if (folder / entry).is_dir() or ("*" in entry and not _PATTERN_WITH_A_TYPE.fullmatch(entry)):
        problem = f'has "{entry}", which would take whatever lies there'
        raise _refusal(assignment, f'{problem}. Name a type of file, as in "pictures/*.png"')
    found = [
        path
        for path in folder.glob(entry)
        if path.is_file() and not _is_hidden(path.relative_to(folder).as_posix())
    ]
    if not found:
        raise _refusal(assignment, f'has "{entry}", and there is no such file in {folder}')
    return found


def _problem_with(assignment: Assignment, name: str) -> str:
    path = assignment.folder / name
    if _is_hidden(name) or _BACKUP.fullmatch(name):
        return "which is a hidden file or a backup"
    if path.suffix.lower() in (".py", ".pyc"):
        return "which is code. Put it in the notebook or in a package of given code"
    if path.suffix.lower() == ".ipynb" or _holds_a_notebook(path):
        return "which is a notebook, and may hold answers"
    if not path.resolve().is_relative_to(assignment.folder.resolve()):
        return "which is a link to somewhere else. Put a copy there"
    if _UNPORTABLE.search(name):
        return "which is no name for a file on Windows"
    return ""


def _holds_a_notebook(path: Path) -> bool:
    with path.open("rb") as file:
        return b'"cell_type"' in file.read(4096)


def _is_hidden(name: str) -> bool:
    return any(part.startswith((".", "~$", "__pycache__")) for part in name.split("/"))


def _refusal(assignment: Assignment, problem: str) -> Refusal:
    return Refusal(f"course.toml: assignments.{assignment.name}.files {problem}.")
