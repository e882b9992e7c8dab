"""What users stored with an earlier release still opens whole.

Each archive in stored/ was written by that release's own commands, and is never regenerated.
Its submissions are generated.
"""

import csv
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from support import ROOT, Gradescope, labgrade

from labgrade.model.course import load_course

NAME = "a6_spread"
SCORES = {"001": "100", "002": "80", "003": "60", "004": "87.5"}


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "stored" / "version_1.zip", tmp_path)
    return tmp_path


def graded(path, cwd=ROOT):
    return json.loads(labgrade("grade", path, "--hidden", "--json", cwd=cwd).stdout)


def column(path, key, value):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row[key]: row[value] for row in csv.DictReader(file)}


def exported(course):
    command = [sys.executable, "-m", "nbgrader", "export", "--to", "exported.csv"]
    subprocess.run(command, cwd=course, check=True, capture_output=True)
    return column(course / "exported.csv", "student_id", "score")


@pytest.mark.parametrize(
    "path",
    [
        "notebooks/a1_masked_lm.ipynb",
        "notebooks/a2_embeddings.ipynb",
        "notebooks/a3_vision_transformer.ipynb",
        "notebooks/a4_distillation.ipynb",
        "notebooks/a5_gridworld.ipynb",
        "submission.zip",
    ],
)
def test_filled_in_work_gets_full_marks_and_keeps_its_written_answers(stored, path):
    report = graded(stored / path)
    assert report["score"] == 100
    answers = [test["output"] for test in report["tests"] if test["name"].startswith("Question")]
    assert len(answers) == 3
    assert not any(answer.endswith("(none)") for answer in answers)


def test_the_settings_mean_what_they_meant(stored):
    ours, theirs = load_course(stored), load_course(stored / "course")
    assert [each.name[:2] for each in ours.assignments] == ["a1", "a2", "a3", "a4", "a5"]
    assert ours.packages == ("matplotlib", "tqdm")
    assert ours.assignment("a4").imports == ("numpy", "torch")
    assert (theirs.limits.test_seconds, theirs.limits.memory_mb) == (2, 300)
    assert theirs.limits.submission_seconds == 500
    assert (theirs.late.grace_days, theirs.late.penalty_percent_per_day) == (1, 10)
    assert theirs.assignment(NAME).void == ("hidden:test_a_square_table",)
    assert theirs.assignment(NAME).due.isoformat() == "2027-02-01T23:59:00-08:00"


def test_an_assignment_is_graded_as_it_lies(stored):
    shutil.unpack_archive(stored / "course" / "export.zip", stored)
    assert graded(stored / "export" / "submission_3", cwd=stored / "course")["score"] == 60


def test_an_assignment_is_released_again_before_it_ships(stored):
    refused = labgrade("gradescope", cwd=stored / "course", check=False)
    assert refused.returncode == 1 and f"Run `labgrade release {NAME}`" in refused.stderr


def assert_migrated(assignment):
    assert set(assignment.folder.iterdir()) == {assignment.notebook, assignment.public_tests}
    for path in (assignment.manifest_file, assignment.public_expected):
        assert path.parent == assignment.course.root / "autograder" / "public" / assignment.name
        assert next(iter(json.loads(path.read_bytes()))) == "generated"


def test_a_release_moves_the_generated_files_out_of_the_students_folder(stored):
    labgrade("release", cwd=stored / "course")
    assert_migrated(load_course(stored / "course").assignment(NAME))


def test_an_update_moves_the_generated_files_out_of_the_students_folder(stored):
    student, name = stored / "student", "a5_gridworld"
    shutil.copytree(ROOT / "autograder" / "public" / name, student / "assignments" / name)
    shutil.copy(stored / "course.toml", student)
    labgrade("init", student, cwd=ROOT)
    assert_migrated(load_course(student).assignment(name))


def test_an_assignment_is_released_audited_and_bundled(stored):
    course = stored / "course"
    shutil.unpack_archive(course / "export.zip", stored)
    for command in ("release", "audit", "gradescope"):
        labgrade(command, NAME, cwd=course)
    notebook = (stored / "export" / "submission_1" / f"{NAME}.ipynb").read_bytes()
    with Gradescope(course / "build" / "gradescope" / f"{NAME}.zip") as machine:
        assert machine.grade({f"{NAME}.ipynb": notebook}).score == 100


def test_a_class_keeps_its_grades_overrides_moves_and_gradebook(stored):
    course = stored / "course"
    out, before = course / "out", exported(course)
    overrides, pages = (out / "overrides.csv").read_bytes(), set((out / "feedback").iterdir())
    options = "--out", "out", "--gradebook", "gradebook.db"
    said = labgrade("grade-class", NAME, "export.zip", *options, cwd=course).stdout
    assert "Scores that moved: none" in said
    assert column(out / "grades.csv", "sid", "score") == SCORES
    assert (out / "overrides.csv").read_bytes() == overrides
    assert set((out / "feedback").iterdir()) == pages
    assert exported(course) == before == {sid: str(float(score)) for sid, score in SCORES.items()}


def test_a_class_keeps_its_records_when_the_first_run_is_a_straggler(stored):
    course = stored / "course"
    out, before = course / "out", exported(course)
    pages = {page: page.read_bytes() for page in (out / "feedback").iterdir()}
    moves = column(out / "moved.csv", "sid", "why")
    with closing(sqlite3.connect(out / ".labgrade" / "results.db")) as database, database:
        database.execute("UPDATE results SET result = 'loading this would fail'")
    shutil.unpack_archive(course / "export.zip", stored)
    shutil.copy(stored / "export" / "submission_3" / f"{NAME}.ipynb", course / "late.ipynb")

    def grade(path):
        options = "--out", "out", "--gradebook", "gradebook.db"
        said = labgrade("grade-class", NAME, path, *options, cwd=course).stdout
        assert column(out / "moved.csv", "sid", "why") == moves
        return said

    assert "4 of 5 students keep their row" in grade("late.ipynb")
    assert column(out / "grades.csv", "sid", "score") == {**SCORES, "": "60"}
    assert all(page.read_bytes() == content for page, content in pages.items())
    assert exported(course) == {**before, "late": "60.0"}

    with (out / "overrides.csv").open("a") as overrides:
        overrides.write("003,75,Appeal\n")
    said = labgrade("grade-class", NAME, "late.ipynb", "--out", "out", cwd=course).stdout
    assert "0 graded in this run" in said
    page = out / column(out / "grades.csv", "sid", "feedback")["003"]
    assert "75 of 100" in page.read_text(encoding="utf-8")

    assert "keep their row" not in grade("export.zip")
    assert column(out / "grades.csv", "sid", "score") == {**SCORES, "003": "75", "": "60"}
