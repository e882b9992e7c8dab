"""Write the student's guide, assignments/README.md, from the course's settings and releases."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from labgrade.authoring.project import project_files
from labgrade.model.course import Assignment, Course
from labgrade.model.documents import write_atomically
from labgrade.model.errors import Refusal
from labgrade.model.given import shipped_packages
from labgrade.model.manifest import load_manifest
from labgrade.model.result import total
from labgrade.model.words import counted, in_words, rounded

GUIDE = "assignments/README.md"
_GENERATED = (
    "<!-- Written by `labgrade release`, which replaces any edit while this line is here. -->\n"
)
_TEMPLATES = Path(__file__).with_name("templates")
_OWN_PARTS = "guide.md"  # in solutions/, where it extends the engine's template


def guide(course: Course, assignments: Sequence[Assignment]) -> bytes:
    """Return the guide to some released assignments.

    One that staff wrote themselves, or that a student's copy came with, is returned as it is.
    """
    path = course.root / GUIDE
    if path.is_file() and not (course.is_staff_copy and _GENERATED.strip() in _read(path)):
        return path.read_bytes()
    return (_GENERATED + _render(course, assignments)).encode()


def release_guide(course: Course, *, write: bool = True) -> bool:
    """Return whether the guide is stale and, if `write` is set, replace it."""
    path = course.root / GUIDE
    released = [each for each in course.assignments if each.manifest_file.is_file()]
    if not released:
        return False
    content = guide(course, released)
    if path.is_file() and path.read_bytes().splitlines() == content.splitlines():
        return False
    if write:
        write_atomically(path, content)
    return True


def _render(course: Course, assignments: Sequence[Assignment]) -> str:
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([course.solutions, _TEMPLATES], encoding="utf-8-sig"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    templates.filters["words"] = in_words
    try:
        template = templates.select_template([_OWN_PARTS, "guide.md.txt"])
        return template.render(_facts(course, assignments))
    except jinja2.TemplateError as error:
        line = getattr(error, "lineno", 1)
        raise Refusal(f"{course.solutions / _OWN_PARTS}:{line}: {error.message}") from None


def _facts(course: Course, assignments: Sequence[Assignment]) -> dict[str, Any]:
    described = {each.name: _describe(each) for each in assignments}
    users: dict[str, list[str]] = {}
    unshipped = course.given_packages.keys() - shipped_packages(course)
    for each in assignments:
        for package in dict.fromkeys(each.packages):
            if package not in unshipped:
                users.setdefault(package, []).append(described[each.name]["short"])
    shared = [package for package, names in users.items() if len(names) == len(assignments)]
    quickest = min(assignments, key=lambda each: len(each.imports))
    return {
        "course": course,
        "names": list(described),
        "assignments": list(described.values()),
        "example": described[quickest.name],
        "packages": shared,
        "own_packages": {name: users[name] for name in users if name not in shared},
        "torch": "torch" in users,
        "has_changelog": (course.root / "CHANGELOG.md").is_file(),
        "conda": _conda_environment(course),
        "seconds": counted(course.limits.test_seconds, "second"),
    }


def _describe(assignment: Assignment) -> dict[str, Any]:
    manifest = load_manifest(assignment)
    public, hidden = manifest.public_points, manifest.hidden_points
    points = {"total": manifest.total_points, "public": public, "hidden": hidden}
    return {
        "name": assignment.name,
        "short": _short_name(assignment),
        "about": " ".join((assignment.about or assignment.title).split()).replace("|", r"\|"),
        "exercise": next(name for name in manifest.names if name not in manifest.optional_names),
        "bonus": manifest.bonus_names,
        "points": {key: rounded(value) for key, value in points.items()},
        "points_of": {
            each.name: (
                total(case.points for case in manifest.cases if case.exercise == each.name),
                each.hidden_points,
            )
            for each in manifest.exercises
        },
    }


def _short_name(assignment: Assignment) -> str:
    """Return the first word of its name, such as a3, if no other assignment starts that way."""
    word = assignment.name.partition("_")[0]
    if sum(each.name.startswith(word) for each in assignment.course.assignments) == 1:
        return word
    return assignment.name


def _conda_environment(course: Course) -> str:
    environment = project_files(course, course.assignments)["environment.yml"].decode()
    found = re.search(r"(?m)^name: *(\S+)", environment)
    if found:
        return found[1]
    return ""


def _read(path: Path) -> str:
    if not path.is_file():
        return ""
    return path.read_text(encoding="utf-8", errors="replace")
