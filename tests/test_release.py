"""`release` keeps the generated files current, and never touches anyone's work."""

import shutil

import pytest
from support import labgrade


@pytest.fixture
def course(toy, tmp_path):
    return shutil.copytree(toy.root, tmp_path / "course", ignore=shutil.ignore_patterns("build"))


def generated(root):
    files = [path for path in root.rglob("*") if path.suffix in (".json", ".ipynb")]
    return {path: path.read_bytes() for path in files if "t1_rows" in path.parts}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_release_from_nothing_gives_the_same_bytes(course):
    before = generated(course)
    for path in before:
        path.unlink()
    labgrade("release", "t1", cwd=course)
    assert generated(course) == before and len(before) == 5


def test_a_changed_source_is_stale_until_it_is_released(course):
    edit(course / "solutions/t1_rows/t1_rows.py", "# # Rows", "# # Columns")
    before = generated(course)
    checked = labgrade("release", "t1", "--check", cwd=course, check=False)
    assert checked.returncode == 1 and "t1_rows.ipynb" in checked.stdout
    assert generated(course) == before
    labgrade("release", "t1", cwd=course)
    assert "# Columns" in (course / "assignments/t1_rows/t1_rows.ipynb").read_text()


@pytest.mark.parametrize(
    "work", [lambda t: t.solved, lambda t: t.blank.add("x = 1"), lambda t: b"{"]
)
def test_a_notebook_that_was_worked_in_is_neither_stale_nor_overwritten(toy, course, work):
    notebook = course / "assignments/t1_rows/t1_rows.ipynb"
    notebook.write_bytes(bytes(work(toy)))
    assert "worked in" in labgrade("release", "t1", "--check", cwd=course).stdout
    edit(course / "solutions/t1_rows/t1_rows.py", "# # Rows", "# # Columns")
    labgrade("release", "t1", cwd=course)
    assert notebook.read_bytes() == bytes(work(toy))


def test_a_value_that_cannot_be_recorded_is_refused_with_its_test(course):
    edit(course / "solutions/t1_rows/t1_rows.py", "centred / (", "1j * centred / (")
    refused = labgrade("release", "t1", cwd=course, check=False)
    assert refused.returncode == 1 and "test_whiten" in refused.stderr


def test_no_bundle_is_built_from_tests_that_have_moved(course):
    edit(course / "autograder/hidden/t1_rows/test_t1_rows_hidden.py", "2.0))", "3.0))")
    refused = labgrade("gradescope", "t1", cwd=course, check=False)
    assert refused.returncode == 1 and "labgrade release" in refused.stderr
    assert not (course / "build").exists()


@pytest.mark.parametrize("rows", ["[]", "[*(x - x.mean(1, True))] * 2"])
def test_a_test_that_loops_over_the_result_needs_every_value_and_no_more(toy, course, rows):
    whole = "expect(student.centre(draw.normal(3, 5)))"
    by_row = "for row in student.centre(draw.normal(3, 5)):\n        expect(row)"
    edit(course / "assignments/t1_rows/test_t1_rows.py", whole, by_row)
    labgrade("release", "t1", cwd=course)
    notebook = toy.solved.answer("centre", f"def centre(x):\n    return {rows}")
    (course / "assignments/t1_rows/t1_rows.ipynb").write_bytes(bytes(notebook))
    assert (
        "0 of 10 public points"
        in labgrade("grade", "-k", "centre", cwd=course).stdout.split("\n\n")[-1][:21]
    )


def test_the_audit_fails_a_harmless_mistake_a_wrong_alternative_and_a_weak_test(course):
    edit(course / "solutions/t1_rows/mistakes.py", '".mean()"', '".sum() + 0"')
    (course / "solutions/t1_rows/alternatives.py").write_text(
        "@alternative('centre')\ndef wrong(x):\n    return x\n"
    )
    edit(course / "autograder/hidden/t1_rows/test_t1_rows_hidden.py", "2.0))", "-99.0))")
    labgrade("release", "t1", cwd=course)
    audit = labgrade("audit", "t1", cwd=course, check=False)
    assert audit.returncode == 1
    assert "mistakes.py:5: this mistake loses no points" in audit.stdout
    assert "alternatives.py:2: this right answer fails" in audit.stdout
    assert "`hinge`: the constant 0 passes hidden:test_other_margins" in audit.stdout
    assert "`whiten` has 0 mistakes" in audit.stdout
