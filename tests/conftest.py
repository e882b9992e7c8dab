import json
import shutil
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import NAME, ROOT, Gradescope, Results, Toy, as_bytes, definitions_plan, labgrade

from labgrade.authoring.guide import release_guide
from labgrade.grading.grader import open_grader
from labgrade.model.course import load_course
from labgrade.platforms.gradescope.results import to_gradescope
from labgrade.sandbox.inline import namespace_of


@pytest.fixture(scope="session")
def reference():
    """`reference(name)` gives a solved notebook's definitions, without running its experiments."""

    @cache
    def load(name):
        return SimpleNamespace(**namespace_of(definitions_plan(load_course(ROOT).assignment(name))))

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
    release_guide(load_course(root))
    labgrade("gradescope", "t1", cwd=root)
    return Toy(load_course(root).assignment("t1"))


@pytest.fixture(scope="session")
def graders():
    """`graders(assignment)` gives a confined grader with the hidden tests, started only once."""
    with ExitStack() as stack:

        @cache
        def grader_of(root, name):
            assignment = load_course(root).assignment(name)
            return stack.enter_context(open_grader(assignment, hidden=True))

        yield lambda assignment: grader_of(assignment.course.root, assignment.name)


@pytest.fixture
def upload(tmp_path):
    """`upload(files)` gives a new folder that holds them."""

    def write(files):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(as_bytes(content))
        return folder

    return write


@pytest.fixture
def grade(graders, upload):
    """`grade(assignment, notebook, files)` gives the Result of a folder that holds them."""

    def grade_folder(assignment, notebook, files=None, only=()):
        folder = upload({assignment.notebook.name: notebook, **(files or {})})
        return graders(assignment).grade(folder, only=only)

    return grade_folder


@pytest.fixture
def results_of(toy, graders, upload):
    """Gives what `gradescope.grade` does for the toy course, without a new grader each time."""

    def grade_toy(files):
        folder = upload(files if isinstance(files, dict) else {NAME: files})
        report = to_gradescope(graders(toy.assignment).grade(folder))
        return Results(json.loads(json.dumps(report)))

    return grade_toy


@pytest.fixture
def gradescope(toy):
    with Gradescope(toy.bundle) as machine:
        yield machine
