"""The course's settings (course.toml) and where its files live."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from labgrade.model.errors import Refusal

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

NEWEST_PYTHON = (3, 13)  # the newest that students may use, and the one that a bundle installs

ENGINE = Path(__file__).parents[1]
# A wheel holds the course here, except for its given packages, which are installed beside the
# engine. Their names are in a file, one on each line.
WHEEL_CONTENT = ENGINE / "content"
WHEEL_PACKAGE_LIST = "given_packages.txt"


@dataclass(frozen=True)
class Limits:
    test_seconds: float = 5
    memory_mb: float = 400
    submission_seconds: float = 540


@dataclass(frozen=True)
class Late:
    grace_days: float = 2
    penalty_percent_per_day: float = 0


@dataclass(frozen=True)
class Assignment:
    course: Course = field(repr=False, compare=False)
    name: str
    title: str
    imports: tuple[str, ...]
    void: tuple[str, ...]
    due: datetime | None

    @property
    def packages(self) -> tuple[str, ...]:
        """What an answer may import beside the standard library."""
        return (*self.imports, *self.course.packages, *self.course.given_packages)

    @property
    def folder(self) -> Path:
        return self.course.root / "assignments" / self.name

    @property
    def notebook(self) -> Path:
        return self.folder / f"{self.name}.ipynb"

    @property
    def public_tests(self) -> Path:
        return self.folder / f"test_{self.name}.py"

    @property
    def hidden_tests(self) -> Path:
        return self.course.hidden / self.name / f"test_{self.name}_hidden.py"

    @property
    def public_folder(self) -> Path:
        """Where `release` writes the files that students get but never open."""
        return self.course.root / "autograder" / "public" / self.name

    @property
    def manifest_file(self) -> Path:
        """What the release says about the assignment."""
        return self._generated_folder() / "manifest.json"

    @property
    def public_expected(self) -> Path:
        """The recorded values of the public tests."""
        return self._generated_folder() / "expected.json"

    @property
    def hidden_expected(self) -> Path:
        """The recorded values of the hidden tests."""
        return self.hidden_tests.with_name("expected.json")

    def _generated_folder(self) -> Path:
        # Version 1 kept these files beside the notebook. `manifest.migrate` moves them.
        for folder in (self.public_folder, self.folder):
            if (folder / "manifest.json").is_file():
                return folder
        return self.public_folder

    @property
    def source(self) -> Path:
        return self.course.solutions / self.name / f"{self.name}.py"

    @property
    def mistakes_file(self) -> Path:
        """The catalogue of wrong answers."""
        return self.source.with_name("mistakes.py")

    @property
    def alternatives_file(self) -> Path:
        """The catalogue of right answers."""
        return self.source.with_name("alternatives.py")

    @property
    def solved_notebook(self) -> Path:
        return self.course.build / "solutions" / self.notebook.name


@dataclass(frozen=True)
class Course:
    root: Path
    title: str
    repository: str
    packages: tuple[str, ...]
    limits: Limits
    late: Late
    assignments: list[Assignment] = field(default_factory=list)

    @property
    def hidden(self) -> Path:
        return self.root / "autograder" / "hidden"

    @property
    def secret_seed(self) -> Path:
        return self.hidden / "seed.txt"

    @property
    def solutions(self) -> Path:
        return self.root / "solutions"

    @property
    def build(self) -> Path:
        return self.root / "build"

    @cached_property
    def given_packages(self) -> dict[str, Path]:
        """The folder of each package of given code, by the name that imports it."""
        return self._packages_under(self._given_root)

    @property
    def data(self) -> Path:
        """The folder of data files that go with the given code. It need not exist."""
        return self._given_root / "data"

    @cached_property
    def _given_root(self) -> Path:
        # A bundle keeps its given code with the engine, away from the secrets. Any other course
        # with no package of its own also has those that came with the engine.
        if self._packages_under(self.root):
            return self.root
        return _installed_root()

    def _packages_under(self, root: Path) -> dict[str, Path]:
        if root == WHEEL_CONTENT:
            names = (root / WHEEL_PACKAGE_LIST).read_text(encoding="utf-8").split()
            return {name: ENGINE.parent / name for name in names}
        folders = sorted(path.parent for path in root.glob("assignments/*/__init__.py"))
        assignments = {each.name for each in self.assignments}
        return {
            folder.name: folder
            for folder in folders
            if folder.name.isidentifier() and folder.name not in assignments
        }

    def assignment(self, prefix: str) -> Assignment:
        """Return the assignment that a name or an unambiguous prefix stands for."""
        wanted = prefix.strip().lower()
        exact = [each for each in self.assignments if each.name == wanted]
        matches = exact or [each for each in self.assignments if each.name.startswith(wanted)]
        if len(matches) != 1:
            problem = "could be several assignments" if matches else "is not an assignment"
            choices = ", ".join(each.name for each in matches or self.assignments)
            raise Refusal(f"'{prefix}' {problem}. Choose one of {choices}.")
        return matches[0]

    def select(self, prefix: str | None) -> list[Assignment]:
        return [self.assignment(prefix)] if prefix else self.assignments


def find_course() -> Course:
    """Walk up to a course.toml, or else use the content that came with the installed code."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "course.toml").is_file():
            return load_course(folder)
    return installed_course()


def installed_course() -> Course:
    """Return the course that came with the installed code."""
    return load_course(_installed_root())


def _installed_root() -> Path:
    if WHEEL_CONTENT.is_dir():
        return WHEEL_CONTENT
    return ENGINE.parents[1]


def load_course(root: Path) -> Course:
    try:
        settings = tomllib.loads((root / "course.toml").read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise Refusal("course.toml is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise Refusal(f"course.toml is not valid TOML: {error}.") from None
    top = _table(
        settings, "", title="", repository="", packages=(), limits={}, late={}, assignments={}
    )
    limits = _table(top.pop("limits"), "limits.", **vars(Limits()))
    for key, value in limits.items():
        if value == 0:
            raise Refusal(f"course.toml: limits.{key} must be more than 0.")
    late = _table(top.pop("late"), "late.", **vars(Late()))
    assignments = top.pop("assignments")
    if not assignments:
        raise Refusal("course.toml lists no assignment. Add an [assignments.NAME] table.")
    course = Course(root, limits=Limits(**limits), late=Late(**late), **top)
    for name, table in assignments.items():
        if not (name.isidentifier() and name == name.lower() and isinstance(table, dict)):
            raise Refusal(f"course.toml: assignments.{name} must be a table named like a1_topic.")
        keys = _table(
            table, f"assignments.{name}.", title=name, imports=("numpy",), void=(), due=None
        )
        course.assignments.append(Assignment(course, name, **keys))
    return course


def _table(table: dict[str, Any], path: str, /, **defaults: Any) -> dict[str, Any]:
    """Fill in a table's defaults, refusing unknown keys and values of another kind."""
    filled = dict(defaults)
    for key, value in table.items():
        if key not in defaults:
            known = ", ".join(defaults)
            raise Refusal(f"course.toml: unknown key {path}{key}. The keys here are {known}.")
        default = defaults[key]
        if isinstance(default, tuple):
            kind = "a list of quoted names"
            fits = isinstance(value, list) and all(isinstance(item, str) for item in value)
        elif default is None:
            kind = "a time with its offset and no quotes, like 2027-02-01T23:59:00-08:00"
            fits = isinstance(value, datetime) and value.tzinfo is not None
        elif isinstance(default, int):
            kind = "a number, 0 or more"
            fits = type(value) in (int, float) and 0 <= value < math.inf
        else:
            kind = "a table" if isinstance(default, dict) else "text in quotes"
            fits = isinstance(value, type(default))
        if not fits:
            raise Refusal(f"course.toml: {path}{key} must be {kind}, not {value!r}.")
        filled[key] = tuple(value) if isinstance(value, list) else value
    return filled
