"""Tell whether a release is stale, from digests of what it was made from and what it wrote.

This runs nothing and imports only the standard library, so that a wheel's build can use it.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import astuple
from pathlib import Path

from labgrade.authoring.files import files_to_ship
from labgrade.model.course import Assignment
from labgrade.model.errors import Refusal
from labgrade.model.given import library_files, notebook_files
from labgrade.model.manifest import GENERATED

_SETTINGS = "course.toml (repository, packages, limits or imports)"
_POINTS = "course.toml (total, public_percent, drop, points or bonus)"
_GIVEN_CODE = "the given code or its data"
_FILES, _COPIES = "the files beside the notebook", "their copies in autograder/public"


def require_released(assignment: Assignment) -> None:
    """Refuse if anything that the release depends on has changed since `labgrade release`.

    A student's copy of an assignment passes, since it has nothing to be released from.
    """
    if not is_staff_copy(assignment):
        return
    advice = f"Run `labgrade release {assignment.name}` first."
    try:
        recorded = dict(json.loads(digests_file(assignment).read_bytes())["digests"])
    except (OSError, ValueError, LookupError, TypeError):
        raise Refusal(f"{assignment.name} has no record of its release. {advice}") from None
    current = input_digests(assignment)
    for path in _outputs(assignment):
        current[_name(assignment, path)] = _digest([_read(path)])
    if _FILES in recorded:
        current.setdefault(_FILES, "")
        current[_COPIES] = _files_digest(notebook_files(assignment))
        recorded[_COPIES] = recorded[_FILES]
    changed = [name for name, digest in current.items() if recorded.get(name) != digest]
    if changed:
        raise Refusal(
            f"{assignment.name} has changed since its release: {', '.join(changed)}. {advice}"
        )


def is_staff_copy(assignment: Assignment) -> bool:
    """Whether the files that a release is made from are here."""
    return assignment.source.exists() or assignment.hidden_tests.exists()


def digests_file(assignment: Assignment) -> Path:
    """Return where the digests are kept, which is among the files that students never get."""
    return assignment.hidden_tests.with_name("digests.json")


def input_digests(assignment: Assignment) -> dict[str, str]:
    """Return a digest of each thing that a release is made from, by its name in a message."""
    course = assignment.course
    written = [assignment.source, assignment.public_tests, assignment.hidden_tests]
    paths = [*written, assignment.mistakes_file, course.secret_seed]
    digests = {_name(assignment, path): _digest([_read(path)]) for path in paths}
    # A void test, a due date and the late policy apply to a release as it is.
    limits = [float(limit) for limit in astuple(course.limits)]
    settings = [course.repository, course.packages, limits, assignment.imports]
    digests[_SETTINGS] = _digest([json.dumps(settings).encode()])
    numbers = {"total": assignment.total, "public_percent": assignment.public_percent}
    tables = [sorted(table.items()) for table in (numbers, assignment.points, assignment.bonus)]
    points = [[f"{name}={value:g}" for name, value in table] for table in tables]
    digests[_POINTS] = _digest([json.dumps([points, sorted(assignment.drop)]).encode()])
    digests[_GIVEN_CODE] = _digest(map(_read, _given_files(assignment, written)))
    if assignment.files:
        digests[_FILES] = _files_digest(files_to_ship(assignment))
    return digests


def digests_json(
    assignment: Assignment, inputs: Mapping[str, str], files: Mapping[Path, str]
) -> str:
    """Return the text of `digests_file`, for a release that made `files` from `inputs`."""
    digests = dict(inputs)
    for path in _outputs(assignment):
        digests[_name(assignment, path)] = _digest([files[path].encode()])
    return json.dumps({**GENERATED, "digests": digests}, indent=1) + "\n"


def _outputs(assignment: Assignment) -> list[Path]:
    # Not the notebook: staff may have worked in it, and the one that ships is the manifest's.
    return [assignment.manifest_file, assignment.public_expected, assignment.hidden_expected]


def _given_files(assignment: Assignment, written: Iterable[Path]) -> list[Path]:
    """Return the given modules and the data, unless no written file names a given package."""
    text = b"".join(map(_read, written))
    if not any(name.encode() in text for name in assignment.course.given_packages):
        return []
    return [
        path
        for name, path in sorted(library_files(assignment.course).items())
        if name.startswith("data/") or (name.startswith("assignments/") and name.endswith(".py"))
    ]


def _files_digest(files: Mapping[str, Path]) -> str:
    return _digest(part for name, path in files.items() for part in (name.encode(), _read(path)))


def _name(assignment: Assignment, path: Path) -> str:
    return path.relative_to(assignment.course.root).as_posix()


def _read(path: Path) -> bytes:
    if not path.is_file():
        return b""
    return path.read_bytes()


def _digest(contents: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for content in contents:
        # Git and editors on Windows add these, and Python reads past them.
        plain = content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
        digest.update(hashlib.sha256(plain).digest())
    return digest.hexdigest()[:16]
