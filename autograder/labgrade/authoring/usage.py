"""Tell which given modules, pictures and data files an assignment uses, by reading its code."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from labgrade.model.course import Assignment, Course
from labgrade.model.given import library_files


def used_only_by_others(course: Course, assignments: Sequence[Assignment]) -> set[str]:
    """Return the names in `library_files` that the course's other assignments alone use.

    A file that no code names, such as a licence, is not among them.
    """
    given = {
        name: path
        for name, path in library_files(course).items()
        if not name.startswith("autograder/")
    }
    others = [each for each in course.assignments if each not in assignments]
    if not others:
        return set()
    return _used(others, given) - _used(assignments, given)


def _used(assignments: Iterable[Assignment], given: Mapping[str, Path]) -> set[str]:
    used = {name for name, path in given.items() if path.name == "__init__.py"}
    unread = [given[name] for name in used]
    for each in assignments:
        unread += [each.source, each.public_tests, each.hidden_tests]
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
