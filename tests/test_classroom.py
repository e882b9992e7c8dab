"""`labgrade grade-class`, run for real on the assignment that `labgrade new` writes."""

import csv
import json
import os
import runpy
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
import yaml
from support import ROOT, Gradescope, Notebook, labgrade, zipped

from labgrade.model.course import load_course

NAME = "a6_spread"
FILE = f"{NAME}.ipynb"
DUE, LATE = "2027-02-01T23:59:00-08:00", "2027-02-05 09:00:00.000000000 Z"  # 3 days and 1 hour
MARKUP = '=1+1<script>alert("é")</script>\x1b[2J'


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    root = tmp_path_factory.mktemp("course")
    (root / "solutions").mkdir()
    settings = "[limits]\ntest_seconds = 1\n[late]\npenalty_percent_per_day = 10\n"
    (root / "course.toml").write_text(f"{settings}[assignments.a1_first]\n")
    labgrade("new", NAME, cwd=root)
    labgrade("release", NAME, cwd=root)
    return root


@pytest.fixture(scope="module")
def solved(released):
    return Notebook(json.loads((released / "build" / "solutions" / FILE).read_bytes()))


def centre(solved, *lines):
    return solved.answer("centre", "\n    ".join(["def centre(x):", *lines]))


@pytest.fixture(scope="module")
def graded(released, solved):
    """The course, with a zipped export that has been graded once into `out`."""
    recorded = json.loads((released / "autograder/public" / NAME / "expected.json").read_bytes())
    (public,) = recorded["values"]["test_each_column_is_centred"]
    uploads = {
        1: solved,
        2: solved,
        3: centre(solved, "return x - x.mean()"),
        4: centre(solved, "return x * 3"),
        5: centre(solved, "return x + x + x"),
        6: centre(solved, f"return np.reshape({public['flat']}, (5, 3))"),
        7: centre(solved, "while True: pass"),
        8: bytes(solved)[:100],
        9: centre(solved, f"raise ValueError({MARKUP!r})"),
        10: centre(solved, "return x * (len(x) == 4) - x.mean(0)"),
    }
    metadata = {
        f"submission_{number}": {
            ":submitters": [{":name": f"Generated {number}", ":email": f"{number}@x.invalid"}],
            ":created_at": LATE if number == 2 else "2027-02-01 09:00:00.000000000 -08:00",
            ":results": {"extra_data": {"due": DUE}},
        }
        for number in uploads
    }
    metadata["submission_1"][":submitters"].append({":name": "Generated partner", ":sid": "007"})
    metadata["submission_3"][":results"]["score"] = 100
    metadata["submission_9"][":submitters"][0][":name"] = MARKUP
    files = {f"assignment_1_export/submission_{n}/{FILE}": each for n, each in uploads.items()}
    files["assignment_1_export/submission_metadata.yml"] = yaml.safe_dump(metadata)
    (released / "export.zip").write_bytes(zipped(files))
    (released / "said.txt").write_text(grade_class(released).stdout)
    return released


@pytest.fixture
def course(graded, tmp_path):
    return Path(shutil.copytree(graded, tmp_path / "course"))


def grade_class(root, *options, path="export.zip", out="out", check=True):
    return labgrade("grade-class", NAME, path, "--out", out, *options, cwd=root, check=check)


def table(path, key="name"):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row[key]: row for row in csv.DictReader(file)}


def scores(path):
    return {name: row["score"] for name, row in table(path, "submission").items()}


def plain_folder(root, files):
    (root / "class").mkdir()
    for name, content in files.items():
        (root / "class" / name).write_bytes(bytes(content))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_every_student_has_a_row_and_one_accident_costs_one_exercise(graded):
    assert scores(graded / "out" / "grades.csv") == {
        f"submission_{number}": score
        for number, score in enumerate(
            ["100", "80", "50", "50", "50", "70", "50", "0", "50", "60"], 1
        )
    }
    rows = table(graded / "out" / "grades.csv")
    assert len(rows) == 11
    assert rows["Generated partner"]["group"] == "Generated 1"
    assert (rows["Generated 7"]["centre"], rows["Generated 7"]["covariance"]) == ("0", "50")
    assert rows["Generated 8"]["status"] == "refused"
    assert len({row["feedback"] for row in rows.values()}) == 11
    assert all((graded / "out" / row["feedback"]).is_file() for row in rows.values())


def test_a_late_score_is_the_bundles(course, solved):
    labgrade("gradescope", NAME, cwd=course)
    with Gradescope(course / "build" / "gradescope" / f"{NAME}.zip") as machine:
        dates = {"created_at": "2027-02-05T09:00:00Z", "assignment": {"due_date": DUE}}
        results = machine.grade({FILE: solved}, dates)
    assert results.report["extra_data"]["due"] == DUE
    assert results.score == float(scores(course / "out" / "grades.csv")["submission_2"]) == 80


def test_the_report_says_where_the_class_struggles(graded):
    sections = (graded / "out" / "report.html").read_text(encoding="utf-8").split("<h2>")
    mistakes, clusters, suspects, moved = sections[3:7]
    assert "one mean for the whole table" in mistakes
    assert clusters.count("<summary>") == 1
    assert "<b>2</b> in <code>centre</code>" in clusters
    assert "return x * 3" in clusters
    assert suspects.count("<a ") == 1
    assert "Generated 6" in suspects
    assert "Generated 3" in moved
    assert "differs from Gradescope" in moved


def test_a_students_text_stays_text(graded):
    assert (graded / "out" / "grades.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    row = table(graded / "out" / "grades.csv", "submission")["submission_9"]
    assert row["name"] == "'" + MARKUP.replace("\x1b", r"\x1b")
    assert "&lt;script&gt;" in (graded / "out" / row["feedback"]).read_text(encoding="utf-8")
    for path in (*(graded / "out").rglob("*.html"), graded / "said.txt"):
        assert b"<script" not in path.read_bytes() or path.suffix == ".txt"
        assert b"\x1b" not in path.read_bytes()


def test_feedback_shows_no_hidden_input_and_no_classmate(graded):
    row = table(graded / "out" / "grades.csv")["Generated 4"]
    page = (graded / "out" / row["feedback"]).read_text(encoding="utf-8")
    assert "A square table is centred by columns too." in page
    assert page.count("Called centre with") == 1  # for the one public test
    assert "Generated 5" not in page


def test_a_changed_test_lists_who_moved_and_an_override_survives(course):
    with (course / "out" / "overrides.csv").open("a") as overrides:
        overrides.write("8@x.invalid,87.5,Upload failed\n")
    assert "0 graded in this run" in grade_class(course).stdout

    edit(course / "autograder" / "hidden" / NAME / f"test_{NAME}_hidden.py", "(4, 4)", "(3, 3)")
    before = (course / "out" / "grades.csv").read_bytes()
    stale = grade_class(course, check=False)
    assert stale.returncode == 1
    assert "labgrade release" in stale.stderr
    assert (course / "out" / "grades.csv").read_bytes() == before

    labgrade("release", NAME, cwd=course)
    assert "Generated 10 (submission_10): 60 -> 50 (same work)" in grade_class(course).stdout
    assert list(table(course / "out" / "moved.csv")) == ["Generated 10"]
    row = table(course / "out" / "grades.csv")["Generated 8"]
    assert (row["score"], row["autograded"], row["status"]) == ("87.5", "0", "overridden")


def test_nbgrader_exports_the_same_scores(course):
    with (course / "out" / "overrides.csv").open("a") as overrides:
        overrides.write("submission_1,90,Shared code\n")
    grade_class(course, "--gradebook", "gradebook.db")
    command = [sys.executable, "-m", "nbgrader", "export", "--to", "exported.csv"]
    subprocess.run(command, cwd=course, check=True, capture_output=True)
    exported = table(course / "exported.csv", "student_id")
    assert {key: (float(row["score"]), row["max_score"]) for key, row in exported.items()} == {
        row["sid"] or row["email"]: (float(row["score"]), "100.0")
        for row in table(course / "out" / "grades.csv").values()
    }
    assert exported["007"]["score"] == "90.0"
    assert exported["2@x.invalid"]["late_submission_penalty"] == "20.0"


def test_a_plain_folder_shares_no_helpers_and_has_no_dates(course, solved):
    helper = b"def centred(x):\n    return x - x.mean(axis=0)\n"
    user = centre(solved, "from helper import centred", "return centred(x)")
    together = zipped({FILE: user, "helper.py": helper})
    plain_folder(course, {"one.ipynb": user, "helper.py": helper, "two.zip": together})
    (course / "class" / "three.ipynb").symlink_to(course / "build" / "solutions" / FILE)
    done = grade_class(
        course, "--gradebook", "gradebook.db", path="class", out="plain", check=False
    )
    assert scores(course / "plain" / "grades.csv") == {
        "one.ipynb": "50",
        "helper.py": "0",
        "two.zip": "100",
        "three.ipynb": "",
    }
    assert "The late policy was not applied" in done.stdout
    assert done.returncode == 1
    assert not (course / "gradebook.db").exists()  # it would give the unscored a zero


def slow_run(course, solved):
    """Start a run, and return it once two results are stored."""
    sleeper = "import time; time.sleep(0.05)", "return x - x.mean(axis=0)"
    plain_folder(course, {f"{n}.ipynb": centre(solved, f"_ = {n}", *sleeper) for n in range(6)})
    command = ["grade-class", NAME, "class", "--out", "slow", "--jobs", "1"]
    run = psutil.Popen([sys.executable, "-m", "labgrade", *command], cwd=course)
    database, deadline = course / "slow" / ".labgrade" / "results.db", time.monotonic() + 120
    while time.monotonic() < deadline:
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(f"file:{database}?immutable=1", uri=True)) as db,
        ):
            if db.execute("SELECT count(*) FROM results").fetchone()[0] >= 2:
                return run
        time.sleep(0.02)
    run.kill()
    raise AssertionError("The run stored no result.")


def test_a_killed_run_leaves_no_process_and_resumes(course, solved):
    run = slow_run(course, solved)
    family = run.children(recursive=True)
    run.kill()
    run.wait()
    assert all(p.status() == psutil.STATUS_ZOMBIE for p in psutil.wait_procs(family, timeout=3)[1])
    said = grade_class(course, path="class", out="slow").stdout
    assert 1 <= int(said.partition(" graded in this run")[0].split()[-1]) <= 5
    assert list(scores(course / "slow" / "grades.csv").values()) == ["100"] * 6


def test_a_grader_that_dies_gives_no_zero_and_stops_no_one_else(course, solved):
    run = slow_run(course, solved)
    next(each for each in run.children() if "spawn_main" in " ".join(each.cmdline())).kill()
    assert run.wait(timeout=120) == 1
    assert sorted(scores(course / "slow" / "grades.csv").values()) == ["", *["100"] * 5]
    assert "1 graded in this run" in grade_class(course, path="class", out="slow").stdout
    assert list(scores(course / "slow" / "grades.csv").values()) == ["100"] * 6


def test_a_generated_class_is_all_different_and_repeatable(released, tmp_path):
    generate = runpy.run_path(os.fspath(ROOT / "benchmarks" / "generate.py"))["generate_class"]
    assignment = load_course(released).assignment(NAME)

    def uploads(count):
        folders = generate(assignment, count, tmp_path / str(count))
        return [b"".join(p.read_bytes() for p in each.rglob("*.*")) for each in folders]

    larger = uploads(20)
    assert len(set(larger)) == 20
    assert uploads(5) == larger[:5]
