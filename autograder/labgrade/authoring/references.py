"""Refuse a notebook or a test that refers to a file which students or the grader would not have."""

from __future__ import annotations

import ast
import os
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from urllib.parse import unquote

from labgrade.authoring.parsing import parse_file
from labgrade.authoring.source import Source
from labgrade.model.course import Assignment
from labgrade.model.errors import Refusal

_TARGET = r"\]\(\s*(?:<([^>]+)>|([^)\s]+))"
_PICTURE = re.compile(rf"""!\[[^\]]*{_TARGET}|<(?:img|video|audio)\b[^>]*\bsrc=["']([^"']+)""")
_LINK = re.compile(rf"""{_TARGET}|\bhref=["']([^"']+)|^\[[^\]]+\]:\s*(\S+)""")
_NOT_A_PATH = re.compile(r"(?i)[a-z][a-z\d+.-]+:|//|#")
_READER = re.compile(r"open|load|loadtxt|genfromtxt|fromfile|imread|read_\w+")
_LIBRARIES = ("np.", "numpy.", "pd.", "pandas.", "torch.", "plt.", "Image.")


def check_references(assignment: Assignment, source: Source, files: Collection[str]) -> None:
    """Refuse, with its line, the first mention of a file that is not among `files`."""
    shipped = {*files, assignment.notebook.name, assignment.public_tests.name}
    shipped.update(parent.as_posix() for name in files for parent in Path(name).parents)
    references = [*_in_text(assignment, source), *_in_code(assignment)]
    for line, name in sorted(references):
        if posixpath.normpath(name) not in shipped and not _is_given_code(assignment, name):
            raise Refusal(
                f'{assignment.source}:{line}: students would not get "{name}". If it is theirs, '
                f"keep it in {assignment.folder} and list it in course.toml under "
                f"assignments.{assignment.name}.files. If the notebook makes it, delete it there."
            )
    for path in (assignment.public_tests, assignment.hidden_tests):
        _check_test_file(assignment, path, shipped, has_files=bool(files))


def _in_text(assignment: Assignment, source: Source) -> Iterator[tuple[int, str]]:
    """Yield each picture, and each link to something in the notebook's folder."""
    for cell in source.cells:
        if cell.kind == "markdown" and not cell.is_answer:
            for line, text in enumerate(cell.text.split("\n"), start=cell.line):
                prose = re.sub(r"`[^`]*`", "", text)
                for name in _targets(_PICTURE, prose):
                    yield line, name
                for name in _targets(_LINK, prose):
                    if not name.startswith("..") and _exists(assignment.folder, name):
                        yield line, name


def _targets(pattern: re.Pattern[str], text: str) -> Iterator[str]:
    for groups in pattern.findall(text):
        target = "".join(groups)
        if not _NOT_A_PATH.match(target):
            yield unquote(re.split("[#?]", target)[0])


def _in_code(assignment: Assignment) -> Iterator[tuple[int, str]]:
    """Yield each string that names something in the folder, or that is read and never written."""
    tree = parse_file(assignment.source)[1]
    strings, read = list(_strings(tree)), Counter(_paths_read(tree))
    mentions = Counter(text for _, text in strings)
    for line, text in strings:
        is_only_read = read[text] == mentions[text] and not _NOT_A_PATH.match(text)
        if is_only_read or _exists(assignment.folder, text):
            yield line, text


def _paths_read(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name), [ast.Constant(str(path)), *_]):
                options = [*node.args[1:2], *(k.value for k in node.keywords if k.arg == "mode")]
                writes = name == "open" and any(set("wax") & set(ast.unparse(k)) for k in options)
                # A function of the given code, such as `load("words.tsv")`, has its own folder.
                is_library = name == "open" or ast.unparse(node.func).startswith(_LIBRARIES)
                if _READER.fullmatch(name) and is_library and not writes:
                    yield path


def _check_test_file(
    assignment: Assignment, path: Path, shipped: Collection[str], *, has_files: bool
) -> None:
    tree = parse_file(path)[1]
    for line, text in _strings(tree):
        is_here = _exists(path.parent, text) or _exists(assignment.folder, text)
        if is_here and posixpath.normpath(text) not in shipped:
            raise Refusal(
                f'{path}:{line}: the grader would not have "{text}". A test can read only what '
                f"assignments.{assignment.name}.files lists in course.toml, which students get too."
            )
    for node in ast.walk(tree):
        if has_files and isinstance(node, ast.Name) and node.id == "__file__":
            raise Refusal(
                f"{path}:{node.lineno}: on Gradescope no file lies beside the tests. Take the "
                '`files` fixture, and open files / "NAME".'
            )


def _strings(tree: ast.Module) -> Iterator[tuple[int, str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.lineno, node.value


def _exists(folder: Path, name: str) -> bool:
    is_relative = bool(re.search(r"\w", name)) and not os.path.isabs(name)
    return is_relative and os.path.exists(folder / name)


def _is_given_code(assignment: Assignment, name: str) -> bool:
    """Whether it is in a given package, which the handout has in the same place."""
    path, packages = (assignment.folder / name).resolve(), assignment.course.given_packages.values()
    return path.exists() and any(path.is_relative_to(each.resolve()) for each in packages)
