"""Given code is whichever packages lie in assignments/, wherever the course is."""

import json
import shutil
import zipfile

from support import ROOT, Gradescope, Toy, labgrade

from labgrade.model.course import ENGINE, load_course

KIT = """from pathlib import Path

ZERO = float((Path(__file__).parents[2] / "data" / "zero.txt").read_text())
"""


def test_the_engine_never_names_this_courses_given_code_or_data():
    course = load_course(ROOT)
    names = [*course.given_packages, *(path.name for path in course.data.glob("*.xz"))]
    assert "labkit" in names and "msweb.tsv.xz" in names
    for path in [*ENGINE.rglob("*.py"), *ENGINE.glob("authoring/templates/*")]:
        text = path.read_text(encoding="utf-8")
        assert [name for name in names if name in text] == [], path


def test_a_course_with_no_package_has_the_installed_ones():
    course = load_course(ROOT / "tests" / "toy_course")
    assert course.given_packages == {"labkit": ROOT / "assignments" / "labkit"}
    assert course.data == ROOT / "data"


def test_an_assignments_folder_is_never_given_code(tmp_path):
    (tmp_path / "course.toml").write_text("[assignments.a1_topic]")
    for name in ("a1_topic", "kit", "kit copy"):
        (tmp_path / "assignments" / name).mkdir(parents=True)
        (tmp_path / "assignments" / name / "__init__.py").touch()
    assert list(load_course(tmp_path).given_packages) == ["kit"]


def test_another_package_is_given_with_its_data_locally_and_in_the_bundle(toy, tmp_path):
    root = shutil.copytree(toy.root, tmp_path / "course")
    for name, text in {"assignments/kit/__init__.py": KIT, "data/zero.txt": "0"}.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    other = Toy(load_course(root).assignment("t1"))
    assert other.assignment.course.given_packages == {"kit": root / "assignments" / "kit"}

    notebook = toy.solved.hinge_after("import kit", "x = x + kit.ZERO")
    other.assignment.notebook.write_bytes(bytes(notebook))
    assert json.loads(labgrade("grade", "t1", "--json", cwd=root).stdout)["score"] == 40

    labgrade("gradescope", "t1", cwd=root)
    with zipfile.ZipFile(other.bundle) as archive:
        assert [name for name in archive.namelist() if "labkit" in name or ".xz" in name] == []
    with Gradescope(other.bundle) as machine:
        assert machine.grade(notebook).score == 100
