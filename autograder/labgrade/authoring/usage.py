"""Tell which given modules, pictures and data files an assignment uses, by reading its code."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from labgrade.model.course import Assignment, Course
from labgrade.model.given import library_files, written_files


def used_only_by_others(course: Course, assignments: Sequence[Assignment]) -> set[str]:
    """Return the names in `library_files` that the course's other assignments alone use.

    A file that no code names, such as a licence, is not among them.
    """
    given = _given_files(course)
    others = [each for each in course.assignments if each not in assignments]
    if not others:
        return set()
    return _used(others, given) - _used(assignments, given)


def unused_files(assignment: Assignment) -> set[str]:
    """Return those that the others alone use, and all of data/ if its code never looks there."""
    given = _given_files(assignment.course)
    used = _used([assignment], given)
    unused = used_only_by_others(assignment.course, [assignment])
    code = [*written_files(assignment), *map(given.__getitem__, used)]
    names_a_file = any(name.startswith("data/") for name in used)
    if not (names_a_file or any("data" in _names_in(path) for path in code)):
        unused.update(name for name in given if name.startswith("data/"))
    return unused


def _given_files(course: Course) -> dict[str, Path]:
    files = library_files(course)
    return {name: path for name, path in files.items() if not name.startswith("autograder/")}


def _used(assignments: Iterable[Assignment], given: Mapping[str, Path]) -> set[str]:
    used = {name for name, path in given.items() if path.name == "__init__.py"}
    unread = [given[name] for name in used]
    for each in assignments:
        unread += written_files(each)
    while unread:
        words = _names_in(unread.pop())
        for name, path in given.items():
            if name not in used and words & {path.name, path.name.partition(".")[0]}:
                used.add(name)
                unread.append(path)
    return used


def _names_in(path: Path) -> set[str]:
    """Return the modules that a Python file may import, and its strings, without any folders."""
    names: set[str] = set()
    if path.suffix != ".py":
        return names
    with suppress(FileNotFoundError, SyntaxError):  # an assignment that is still being written
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.ImportFrom(str(name)) | ast.alias(name) | ast.Attribute(attr=name):
                    names.update(f"{part}.py" for part in name.split("."))
                case ast.Constant(str(text)):
                    names.add(PurePosixPath(text).name)
    return names
