"""No command ships a release that is stale, or that its own reference fails."""

import shutil
import subprocess
import sys
import zipfile

import pytest
from support import ROOT, labgrade

from labgrade.authoring.handout import handout
from labgrade.cli import main
from labgrade.model.course import load_course

NAME = "a6_spread"
SOURCE, PUBLIC = f"solutions/{NAME}/{NAME}.py", f"assignments/{NAME}/test_{NAME}.py"
HIDDEN = f"autograder/hidden/{NAME}/test_{NAME}_hidden.py"
EXPECTED = f"autograder/public/{NAME}/expected.json"
DIGESTS = f"autograder/hidden/{NAME}/digests.json"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A staff repository with one scaffolded assignment, whose tests use given code and data."""
    root = tmp_path_factory.mktemp("released")
    ours = load_course(ROOT)
    left_out = ("data/", "assignments/labkit/", *(each.name for each in ours.assignments))
    for name, content in handout(ours).items():
        if not any(part in name for part in left_out):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
    for folder in ("solutions", "data", "assignments/kit"):
        (root / folder).mkdir()
    (root / "assignments/kit/__init__.py").write_text("SIZE = 1\n")
    (root / "data/table.csv").write_text("1,2\n")
    (root / "course.toml").write_text("[assignments.placeholder]\n")
    labgrade("new", NAME, cwd=root)
    edit(root / "course.toml", "[assignments.placeholder]", "[limits]\ntest_seconds = 5\n")
    edit(root / SOURCE, "# You will centre", "# See the `kit` package. You will centre")
    labgrade("release", cwd=root)
    shutil.rmtree(root / "build")
    return root


@pytest.fixture
def course(released, tmp_path, monkeypatch):
    root = shutil.copytree(released, tmp_path / "course")
    monkeypatch.chdir(root)
    return root


def build(course, *options):
    command = [sys.executable, "-m", "hatchling", "build", "-d", "build", *options]
    return subprocess.run(command, cwd=course, capture_output=True, text=True)


# The file, an edit to it, and what the refusal names.
CHANGES = {
    "a public test": (PUBLIC, "normal(5, 3)", "normal(6, 3)", PUBLIC),
    "a weight": (PUBLIC, "weight(20)", "weight(21)", PUBLIC),
    "a hidden test": (HIDDEN, "x + 10", "x + 11", HIDDEN),
    "the notebook's text": (SOURCE, "You will centre", "You centre", SOURCE),
    "a hint": (f"solutions/{NAME}/mistakes.py", "dividing by N", "using N", "mistakes.py"),
    "the seed": ("autograder/hidden/seed.txt", "\n", "0\n", "seed.txt"),
    "the repository": ("course.toml", "[limits]", 'repository = "x"\n[limits]', "course.toml"),
    "a limit": ("course.toml", "test_seconds = 5", "test_seconds = 1", "course.toml"),
    "the imports": ("course.toml", '["numpy"]', '["numpy", "torch"]', "course.toml"),
    "given code": ("assignments/kit/__init__.py", "1", "2", "given code"),
    "data": ("data/table.csv", "1", "2", "its data"),
    "a generated file": (EXPECTED, '"flat":[', '"flat":[1,', EXPECTED),
    "the digests": (DIGESTS, "{", "<<<<<<<", "no record"),
}


@pytest.mark.parametrize("command", ["handout", "gradescope"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_stale_release_is_refused_with_nothing_written(course, capsys, command, change):
    path, old, new, named = CHANGES[change]
    edit(course / path, old, new)
    assert main([command]) == 1
    said = capsys.readouterr().err
    assert named in said and f"Run `labgrade release {NAME}`" in said
    assert not (course / "build").exists()


def test_no_bundle_is_written_if_a_later_assignment_is_unreleased(course, capsys):
    assert main(["new", "a7_next"]) == 0
    assert main(["gradescope"]) == 1
    assert "labgrade release a7_next" in capsys.readouterr().err
    assert not (course / "build").exists()


def test_no_students_folder_is_written_from_a_stale_release(course, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(course / "autograder"))  # `init` ships its own course
    edit(course / PUBLIC, "normal(5, 3)", "normal(6, 3)")
    refused = labgrade("init", tmp_path / "student", cwd=course, check=False)
    assert refused.returncode == 1 and f"Run `labgrade release {NAME}`" in refused.stderr
    assert not (tmp_path / "student").exists()


@pytest.mark.parametrize("target", ["wheel", "sdist"])
def test_no_package_is_built_from_a_stale_release(course, target):
    edit(course / PUBLIC, "normal(5, 3)", "normal(6, 3)")
    refused = build(course, "-t", target)
    assert refused.returncode and f"Run `labgrade release {NAME}`" in refused.stderr
    assert not list(course.glob("build/*"))


def test_a_change_ships_once_it_is_released_and_the_digests_stay_with_staff(course, tmp_path):
    edit(course / PUBLIC, "normal(5, 3)", "normal(6, 3)")
    for command in ("release", "handout"):
        labgrade(command, cwd=course)
    with zipfile.ZipFile(course / "build" / "handout.zip") as archive:
        assert b"normal(6, 3)" in archive.read(PUBLIC)
        assert DIGESTS not in archive.namelist()
        archive.extractall(tmp_path / "student")
    # Colab installs from the students' repository.
    assert build(tmp_path / "student", "-t", "wheel").returncode == 0


def test_line_endings_and_settings_that_no_release_reads_leave_it_current(course):
    edit(course / "course.toml", "= 5", "= 5.0  # a comment\n[late]\ngrace_days = 9")
    edit(course / "course.toml", "title", 'void = ["test_covariance"]\ntitle')
    edit(course / f"solutions/{NAME}/alternatives.py", "with_a_sum", "summed")
    (course / f"assignments/{NAME}/{NAME}.ipynb").write_text("worked in")
    for pattern in ("*.py", "*.json", "*.toml", "*.txt", "*.csv"):
        for path in course.rglob(pattern):
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    (course / SOURCE).write_bytes(b"\xef\xbb\xbf" + (course / SOURCE).read_bytes())
    assert "Wrote" in labgrade("gradescope", cwd=course).stdout
    assert "up to date" in labgrade("release", "--check", cwd=course).stdout


@pytest.mark.parametrize("command", ["handout", "gradescope"])
def test_a_reference_that_fails_for_a_reason_outside_the_files_is_not_shipped(
    course, monkeypatch, command
):
    rows = "int(__import__('os').environ.get('ROWS', 5))"  # as an upgraded library might change
    edit(course / PUBLIC, "normal(5, 3)", f"normal({rows}, 3)")
    labgrade("release", cwd=course)
    monkeypatch.setenv("ROWS", "6")
    refused = labgrade(command, cwd=course, check=False)
    assert refused.returncode == 1 and "reference fails test_each_column" in refused.stderr
    assert not list(course.rglob("*.zip"))
