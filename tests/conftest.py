import shutil
from functools import cache
from types import SimpleNamespace

import pytest
from support import ROOT, Gradescope, Toy, labgrade

from labgrade.grading.grader import Grader
from labgrade.model.course import load_course
from labgrade.sandbox.inline import namespace_of


@pytest.fixture(scope="session")
def reference():
    """`reference(name)` gives a solved notebook's definitions, without running its experiments."""

    @cache
    def load(name):
        program = Grader(load_course(ROOT).assignment(name)).reference
        return SimpleNamespace(
            **namespace_of(program.plan([*program.exercises, *program.settled_names()]))
        )

    return load


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """The toy course, released and bundled by the real commands."""
    root = tmp_path_factory.mktemp("toy") / "course"
    shutil.copytree(ROOT / "tests" / "toy_course", root)
    (root / "autograder" / "hidden" / "seed.txt").write_text("seed of the toy course\n")
    labgrade("release", cwd=root)
    # A second assignment, for uploads of the wrong notebook.
    other = load_course(ROOT).assignment("a5")
    (root / "assignments" / other.name).mkdir()
    shutil.copytree(other.public_folder, root / other.public_folder.relative_to(ROOT))
    with (root / "course.toml").open("a") as settings:
        settings.write(f"\n[assignments.{other.name}]\n")
    labgrade("gradescope", "t1", cwd=root)
    return Toy(load_course(root).assignment("t1"))


@pytest.fixture
def gradescope(toy):
    with Gradescope(toy.bundle) as machine:
        yield machine
