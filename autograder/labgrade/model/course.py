"""The course's settings (course.toml) and where its files live."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path

from labgrade.model.errors import Refusal
from labgrade.model.packages import import_name
from labgrade.model.settings import read_settings

NEWEST_PYTHON = (3, 13)  # the newest that students may use, and the one that a bundle installs

ENGINE = Path(__file__).parents[1]
# A wheel holds the course here, except for its given packages, which are installed beside the
# engine. Their names are in a file, one on each line.
WHEEL_CONTENT = ENGINE / "content"
WHEEL_PACKAGE_LIST = "given_packages.txt"

_secrets_located: set[Path] = set()


@dataclass(frozen=True)
class Limits:
    """What a test and a submission may use. docs/course-toml.md explains each setting."""

    test_seconds: float = 5
    memory_mb: float = 400
    submission_seconds: float = 540


@dataclass(frozen=True)
class Late:
    """The late policy."""

    grace_days: float = 2
    penalty_percent_per_day: float = 0


@dataclass(frozen=True)
class Assignment:
    """One assignment's settings, and where its files are. They need not all exist."""

    course: Course = field(repr=False, compare=False)
    name: str
    title: str
    imports: tuple[str, ...] = ("numpy",)
    void: tuple[str, ...] = ()
    due: datetime | None = None
    about: str = ""
    total: float = 100
    public_percent: float = 0  # 0 leaves it to the tests' weights
    drop: tuple[str, ...] = ()
    points: Mapping[str, float] = field(default_factory=dict, hash=False)  # by exercise
    bonus: Mapping[str, float] = field(default_factory=dict, hash=False)
    files: tuple[str, ...] = ()  # paths and patterns. The manifest lists what they matched.
    is_draft: bool = False  # while it is being released
    require_catalogues: bool = False

    @property
    def packages(self) -> tuple[str, ...]:
        """What an answer may import beside the standard library."""
        return (*self.imports, *map(import_name, self.course.packages), *self.course.given_packages)

    @property
    def folder(self) -> Path:
        """Where the student works."""
        return self.course.root / "assignments" / self.name

    @property
    def notebook(self) -> Path:
        """The student's notebook, under its released name."""
        return self.folder / f"{self.name}.ipynb"

    @property
    def public_tests(self) -> Path:
        """The tests that students can read and run."""
        return self.folder / f"test_{self.name}.py"

    @property
    def hidden_tests(self) -> Path:
        """The tests that only staff have."""
        return self.course.hidden / self.name / f"test_{self.name}_hidden.py"

    @property
    def public_folder(self) -> Path:
        """Where `release` writes the files that students get but never open."""
        return self.course.root / "autograder" / "public" / self.name

    @property
    def files_folder(self) -> Path:
        """Holds the staff's copy of the notebook's pictures and data, which grading uses."""
        if self.is_draft:
            return self.folder
        return self.public_folder / "files"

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
        """The file that the notebook is generated from, with the solutions in it."""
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
        """The notebook with the reference's answers, as `release` writes it."""
        return _secret(self.course.build / "solutions" / self.notebook.name)


@dataclass(frozen=True)
class Course:
    """A course's settings, and where its files are. They need not all exist."""

    root: Path
    title: str = ""
    repository: str = ""
    packages: tuple[str, ...] = ()
    pip: dict[str, str] = field(default_factory=dict)  # requirements, by the name that is imported
    limits: Limits = Limits()
    late: Late = Late()
    assignments: list[Assignment] = field(default_factory=list)

    @property
    def hidden(self) -> Path:
        """The folder of the hidden tests, which only staff have."""
        return _secret(self.root / "autograder" / "hidden")

    @property
    def secret_seed(self) -> Path:
        """The file whose text decides the hidden tests' inputs."""
        return self.hidden / "seed.txt"

    @property
    def solutions(self) -> Path:
        """The folder of the sources and the catalogues, which only staff have."""
        return _secret(self.root / "solutions")

    @property
    def is_staff_copy(self) -> bool:
        """Whether it holds solutions or hidden tests. Asking reveals no secret's path."""
        return (self.root / "solutions").is_dir() or (self.root / "autograder" / "hidden").is_dir()

    @property
    def build(self) -> Path:
        """The folder for what commands produce and git ignores."""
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
        """Return the assignment that a prefix stands for, or all of them for None."""
        if prefix:
            return [self.assignment(prefix)]
        return self.assignments


def secrets_may_be_in_memory() -> bool:
    """Whether this process has asked where a solution, a hidden test or the seed is.

    Every path to one comes from `Course` or `Assignment`, so none is read before this is true.
    """
    return bool(_secrets_located)


def _secret(path: Path) -> Path:
    _secrets_located.add(path)
    return path


def find_course() -> Course:
    """Walk up to a course.toml, or else use the content that came with the installed code."""
    root = enclosing_root()
    if root:
        return load_course(root)
    return installed_course()


def enclosing_root() -> Path | None:
    """Return the nearest folder with a course.toml, from the current one upwards."""
    folders = (Path.cwd(), *Path.cwd().parents)
    return next((folder for folder in folders if (folder / "course.toml").is_file()), None)


def installed_course() -> Course:
    """Return the course that came with the installed code, or refuse if none did."""
    if not (_installed_root() / "course.toml").is_file():
        raise Refusal(
            "labgrade was installed without a course. Use it in a folder that has a course.toml, "
            "or start a course in an empty one with `labgrade new NAME`."
        )
    return load_course(_installed_root())


def _installed_root() -> Path:
    if WHEEL_CONTENT.is_dir():
        return WHEEL_CONTENT
    return ENGINE.parents[1]


def load_course(root: Path) -> Course:
    """Return the course whose course.toml is in `root`, or refuse a setting by its key."""
    settings = read_settings(root / "course.toml")
    assignments = settings.pop("assignments")
    settings.update(limits=Limits(**settings["limits"]), late=Late(**settings["late"]))
    course = Course(root, **settings)
    for name, table in assignments.items():
        course.assignments.append(Assignment(course, name, **{"title": name, **table}))
    return course
