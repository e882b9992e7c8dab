"""Choose the parts of the engine, the given code and the data that one assignment needs."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.util import resolve_name
from pathlib import Path, PurePosixPath

from labgrade.authoring.usage import unused_files
from labgrade.model.course import Assignment
from labgrade.model.given import library_files, written_files

_ENTRY_POINT = "labgrade.platforms.gradescope.autograder"


def needed_library_files(assignment: Assignment) -> dict[str, Path]:
    """Return those of `library_files` that grading an assignment can use."""
    files = library_files(assignment.course)
    engine = {name: path for name, path in files.items() if name.startswith("autograder/")}
    # An answer may import any given module, and would have passed with it at home.
    unused = {name for name in unused_files(assignment) if not name.endswith(".py")}
    given = {name: files[name] for name in files.keys() - engine.keys() - unused}
    modules = _modules(engine)
    users = [*written_files(assignment), *_modules(given).values(), modules[_ENTRY_POINT]]
    imported = _imported_by(users, modules)
    folders = {path.parent for path in imported}
    return given | {
        name: path
        for name, path in engine.items()
        if path in imported or (path.suffix != ".py" and path.parent in folders)
    }


def _modules(files: Mapping[str, Path]) -> dict[str, Path]:
    """Return the Python files among some of `library_files`, by the names that import them."""
    return {
        ".".join(PurePosixPath(name).with_suffix("").parts[1:]).removesuffix(".__init__"): path
        for name, path in files.items()
        if name.endswith(".py") and not name.startswith("data/")
    }


def _imported_by(files: Iterable[Path], modules: Mapping[str, Path]) -> set[Path]:
    """Return the files, and those of `modules` that they import, directly or not."""
    names = {path: name for name, path in modules.items()}
    found, waiting = set(), list(files)
    while waiting:
        path = waiting.pop()
        if path in found:
            continue
        found.add(path)
        package = names.get(path, "")
        if path.name != "__init__.py":
            package = package.rpartition(".")[0]
        for name in (package, *_imports(path, package)):
            while name:  # each package above a module is imported too
                if name in modules:
                    waiting.append(modules[name])
                name = name.rpartition(".")[0]
    return found


def _imports(path: Path, package: str) -> Iterator[str]:
    with suppress(SyntaxError, ImportError):  # a given module that nothing imports may be a draft
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)
