"""`labgrade grade-class`, run for real on the assignment that `labgrade new` writes."""

import csv
import json
import os
import re
import runpy
import shutil
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
import yaml
from support import ROOT, Gradescope, Notebook, SmallDisk, labgrade, zipped

from labgrade.classroom import regrade, results
from labgrade.model.course import load_course
from labgrade.model.errors import Fault

NAME = "a6_spread"
FILE = f"{NAME}.ipynb"
DUE, LATE = "2027-02-01T23:59:00-08:00", "2027-02-05 09:00:00.000000000 Z"  # 3 days and 1 hour
FOUR_ROWS_ONLY = "return x * (len(x) == 4) - x.mean(0)"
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
        10: centre(solved, FOUR_ROWS_ONLY),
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
    metadata["submission_5"][":results"].update(score=0, extra_data={"due": DUE, "fault": True})
    metadata["submission_9"][":submitters"][0][":name"] = MARKUP
    files = {f"assignment_1_export/submission_{n}/{FILE}": work for n, work in uploads.items()}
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


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(bytes(content))


def override(root, row):
    with (root / "out" / "overrides.csv").open("a") as overrides:
        overrides.write(f"{row}\n")


def snapshot(folder, pattern="**/*"):
    return {path: path.read_bytes() for path in folder.glob(pattern) if path.is_file()}


def change_a_hidden_test(root):
    """After this, a `centre` that is right only for four rows has 50 points, and not 60."""
    edit(root / "autograder" / "hidden" / NAME / f"test_{NAME}_hidden.py", "(4, 4)", "(3, 3)")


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
        bundle = machine.grade({FILE: solved}, dates)
    assert bundle.report["extra_data"]["due"] == DUE
    assert bundle.score == float(scores(course / "out" / "grades.csv")["submission_2"]) == 80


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
    override(course, "8@x.invalid,87.5,Upload failed")
    assert "0 graded in this run" in grade_class(course).stdout

    change_a_hidden_test(course)
    before = (course / "out" / "grades.csv").read_bytes()
    stale = grade_class(course, check=False)
    assert stale.returncode == 1
    assert "labgrade release" in stale.stderr
    assert (course / "out" / "grades.csv").read_bytes() == before

    labgrade("release", NAME, cwd=course)
    assert "Generated 10 (submission_10): 60 -> 50 (same work)" in grade_class(course).stdout
    assert list(table(course / "out" / "moved.csv")) == ["Generated 3", "Generated 10"]
    row = table(course / "out" / "grades.csv")["Generated 8"]
    assert (row["score"], row["autograded"], row["status"]) == ("87.5", "0", "overridden")


def test_nbgrader_exports_the_same_scores_and_a_straggler_joins_them(course, solved):
    override(course, "submission_1,90,Shared code")
    grade_class(course, "--gradebook", "gradebook.db")
    save(course / "late.ipynb", solved)
    grade_class(course, "--gradebook", "gradebook.db", path="late.ipynb")
    command = [sys.executable, "-m", "nbgrader", "export", "--to", "exported.csv"]
    subprocess.run(command, cwd=course, check=True, capture_output=True)
    exported = table(course / "exported.csv", "student_id")
    assert {key: (float(row["score"]), row["max_score"]) for key, row in exported.items()} == {
        row["sid"] or row["email"] or row["name"]: (float(row["score"]), "100.0")
        for row in table(course / "out" / "grades.csv").values()
    }
    assert len(exported) == 12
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


def test_a_run_with_nothing_new_changes_no_output(course):
    before = snapshot(course / "out", "**/*.[ch][st]*")
    assert b"Generated 3" in before[course / "out" / "moved.csv"]
    assert "Scores that moved: none" in grade_class(course).stdout
    assert snapshot(course / "out", "**/*.[ch][st]*") == before


def test_stragglers_of_every_kind_are_added_and_outlast_the_full_export(course, solved):
    out = course / "out"
    override(course, "8@x.invalid,87.5,Upload failed")
    grade_class(course)
    rows, moved = table(out / "grades.csv"), (out / "moved.csv").read_bytes()
    pages = snapshot(out / "feedback")
    helper = b"def centred(x):\n    return x - x.mean(axis=0)\n"
    user = centre(solved, "from helper import centred", "return centred(x)")
    metadata = {"submission_11": {":submitters": [{":name": "Generated 11"}]}}
    metadata["submission_4"] = {":submitters": [{":name": "Generated 4", ":email": "4@x.invalid"}]}
    metadata["submission_4"][":created_at"] = "2027-02-01 09:00:00.000000000 -08:00"
    save(course / "late.ipynb", solved)
    save(course / "zipped.zip", zipped({FILE: user, "helper.py": helper}))
    save(course / "folder" / FILE, user)
    save(course / "folder" / "helper.py", helper)
    save(course / "partial" / "submission_11" / FILE, solved)
    save(course / "partial" / "submission_metadata.yml", yaml.safe_dump(metadata).encode())

    for path in ("late.ipynb", "zipped.zip", "folder", "partial"):
        assert "Added to the class: 1\n" in grade_class(course, path=path).stdout
        assert rows.items() <= table(out / "grades.csv").items()
    grade_class(course)
    added = {name: row for name, row in table(out / "grades.csv").items() if name not in rows}
    assert {name: row["score"] for name, row in added.items()} == dict.fromkeys(
        ("late", "zipped", "folder", "Generated 11"), "100"
    )
    assert rows.items() <= table(out / "grades.csv").items()
    assert pages.items() < snapshot(out / "feedback").items()
    assert (out / "moved.csv").read_bytes() == moved


def test_a_changed_test_reaches_those_whose_files_are_gone(course, solved):
    save(course / "first.ipynb", centre(solved, FOUR_ROWS_ONLY))
    grade_class(course, path="first.ipynb")
    (course / "first.ipynb").unlink()
    (course / "export.zip").unlink()
    change_a_hidden_test(course)
    labgrade("release", NAME, cwd=course)
    save(course / "second.ipynb", solved)
    said = grade_class(course, path="second.ipynb").stdout
    assert "Generated 10 (submission_10): 60 -> 50 (same work)" in said
    assert "first (first.ipynb): 60 -> 50 (same work)" in said


def test_emailed_work_counts_for_its_student_until_it_is_forgotten(course, solved):
    save(course / FILE, solved)
    assert "--student" in grade_class(course, path=FILE).stdout
    grade_class(course, "--student", "8@X.invalid", path=FILE)
    grade_class(course)
    rows = table(course / "out" / "grades.csv")
    assert len(rows) == len(list((course / "out" / "feedback").iterdir())) == 11
    assert (rows["Generated 8"]["submission"], rows["Generated 8"]["score"]) == (FILE, "100")
    assert "100 -> 0 (new work)" in grade_class(course, "--forget", FILE).stdout


def test_the_wrong_export_is_refused_before_anything_is_written(course, toy, solved):
    other = load_course(ROOT).assignment("a5")
    shutil.copytree(other.manifest_file.parent, course / "autograder" / "public" / other.name)
    with (course / "course.toml").open("a") as settings:
        settings.write(f"\n[assignments.{other.name}]\n")
    notebooks = {f"{number}.ipynb": other.notebook.read_bytes() for number in range(3)}
    save(course / "other.zip", zipped({**notebooks, "mistaken.ipynb": solved}))
    save(course / "foreign.zip", zipped({"one.ipynb": toy.solved, "two.ipynb": toy.blank}))
    before = snapshot(course)
    for path, cause in (("other.zip", f"work on {other.name}"), ("foreign.zip", "another assign")):
        for out in ("out", "new"):
            done = grade_class(course, "--gradebook", "book.db", path=path, out=out, check=False)
            assert done.returncode == 1
            assert cause in done.stderr
    assert snapshot(course) == before
    assert not (course / "new").exists()


def test_a_fault_on_gradescope_is_listed_and_its_zero_is_no_score(graded):
    listed = (graded / "said.txt").read_text().partition("NO GRADE ON GRADESCOPE")[2]
    assert listed.splitlines()[1:-1] == ["  Generated 5 (submission_5): 50"]
    assert table(graded / "out" / "grades.csv")["Generated 5"]["gradescope_score"] == ""
    assert "Generated 5" not in table(graded / "out" / "moved.csv")


def test_a_fault_shows_its_cause_keeps_the_last_score_and_is_retried(course, solved, monkeypatch):
    def paused(assignment, paths, **options):
        yield from ((key, Fault("The machine was paused.")) for key in paths)

    save(course / "fixed.ipynb", centre(solved, "return x - x.mean(0)"))
    monkeypatch.setattr(results, "grade_all", paused)
    assignment = load_course(course).assignment(NAME)
    regrade.regrade(
        assignment, course / "fixed.ipynb", course / "out", jobs=1, student="4@x.invalid"
    )
    row = table(course / "out" / "grades.csv")["Generated 4"]
    assert (row["score"], row["centre"], row["status"]) == ("", "", "no score")
    assert "The machine was paused. The last autograded score was 50." in row["remarks"]
    assert "Generated 4 (fixed.ipynb): 50 -> 100 (new work)" in grade_class(course).stdout


def test_a_damaged_copy_gives_no_zero_and_the_original_mends_it(course, solved):
    save(course / "late.ipynb", centre(solved, "return x - x.mean(0)"))
    grade_class(course, path="late.ipynb")
    next((course / "out" / ".labgrade").rglob("late.ipynb")).write_bytes(b"")
    edit(course / "course.toml", "test_seconds = 1", "test_seconds = 1.0")
    done = grade_class(course, check=False)
    assert (
        "missing or damaged. Give its path again. The last autograded score was 100" in done.stdout
    )
    assert scores(course / "out" / "grades.csv")["late.ipynb"] == ""
    grade_class(course, path="late.ipynb")
    assert scores(course / "out" / "grades.csv")["late.ipynb"] == "100"


def test_a_folder_that_lost_its_database_keeps_its_rows(course, solved):
    rows, pages = table(course / "out" / "grades.csv"), snapshot(course / "out" / "feedback")
    shutil.rmtree(course / "out" / ".labgrade")
    save(course / "late.ipynb", solved)
    assert "11 of 12 students keep their row" in grade_class(course, path="late.ipynb").stdout
    assert pages.items() < snapshot(course / "out" / "feedback").items()
    assert "Scores that moved: none" in grade_class(course).stdout
    assert rows.items() < table(course / "out" / "grades.csv").items()


def test_a_full_disk_is_one_sentence_and_loses_nothing(course, solved):
    """Each run has more room, so that it runs out while unpacking, storing and writing."""
    late = {f"late {number}.ipynb": solved.add(f"# {number}") for number in range(3)}
    save(course / "late.zip", zipped(late))
    rows = table(course / "out" / "grades.csv")
    with SmallDisk() as disk:
        out = Path(shutil.copytree(course / "out", disk.path / "out"))
        for room in range(0, 400_000, 12_288):
            disk.fill(leaving=room)
            done = grade_class(course, path="late.zip", out=out, check=False)
            disk.empty()
            after = table(out / "grades.csv")
            assert rows.items() <= after.items()
            if not done.returncode:
                break
            said = [line for line in done.stderr.splitlines() if line and "grading:" not in line]
            assert said == [
                f"The disk that holds {out} is full: nothing is lost, so make room and run this "
                "again."
            ]
        assert room > 0
        assert all((out / row["feedback"]).is_file() for row in after.values())
    assert [row["score"] for name, row in after.items() if name not in rows] == ["100"] * 3


def numbers(html):
    return [float(number) for number in re.findall(r"\d+\.?\d*", re.sub("<[^>]*>", " ", html))]


def test_every_number_on_the_pages_agrees_with_the_table(course):
    """The class has a group, a late student, a refusal, a void test and overrides."""
    heading = f"[assignments.{NAME}]\n"
    edit(course / "course.toml", heading, f'{heading}void = ["test_a_square_table"]\n')
    override(course, "8@x.invalid,87.5,Upload failed")
    override(course, "2@x.invalid,100,Extension")
    grade_class(course)
    rows = list(table(course / "out" / "grades.csv").values())
    finals = [float(row["score"]) for row in rows]
    report = (course / "out" / "report.html").read_text(encoding="utf-8")
    top, histogram, rates = report.split("<h2>")[:3]

    def close(expected):
        return pytest.approx(expected, abs=0.051)

    assert numbers(top.partition('<div class="figures">')[2]) == close(
        [11, statistics.median(finals), statistics.mean(finals), finals.count(100)]
    )
    assert [int(count) for count in re.findall(r"<div>(\d+)<i", histogram)] == [
        sum(min(score // 10, 9) == tenth for score in finals) for tenth in range(10)
    ]
    for name, line in zip(("centre", "covariance"), rates.split("<tr><td>")[1:], strict=True):
        column = [float(row[name]) for row in rows]
        counts = column.count(50), 10 - column.count(50), 1
        shown = [number for count in counts for number in (100 * count / 11, count)]
        assert numbers(line) == close([*shown, statistics.mean(column), 50])

    for row in rows:
        page = (course / "out" / row["feedback"]).read_text(encoding="utf-8")
        assert f"<b>{row['score']} of 100</b>" in page
        if row["status"] == "overridden":
            assert f"in place of the autograder's {row['autograded']}:" in page
        if row["late_percent"] != "0":
            assert f"Less {row['late_percent']}% for lateness" in page
        exercises = re.findall(
            r'<span class="number">([\d.]+)/50</span>(.*?)</details>', page, re.S
        )
        for name, (score, tests) in zip(("centre", "covariance"), exercises, strict=False):
            assert score == row[name]
            assert sum(map(float, re.findall(r'"dim number">\+?([\d.]+)', tests))) == float(score)
        assert len(exercises) == 2 or row["name"] == "Generated 8"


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
    next(child for child in run.children() if "spawn_main" in " ".join(child.cmdline())).kill()
    assert run.wait(timeout=120) == 1
    assert sorted(scores(course / "slow" / "grades.csv").values()) == ["", *["100"] * 5]
    assert "process was killed" in (course / "slow" / "grades.csv").read_text(encoding="utf-8")
    assert "1 graded in this run" in grade_class(course, path="class", out="slow").stdout
    assert list(scores(course / "slow" / "grades.csv").values()) == ["100"] * 6


def test_a_generated_class_is_all_different_and_repeatable(released, tmp_path):
    generate = runpy.run_path(os.fspath(ROOT / "benchmarks" / "generate.py"))["generate_class"]
    assignment = load_course(released).assignment(NAME)

    def uploads(count):
        folders = generate(assignment, count, tmp_path / str(count))
        return [b"".join(file.read_bytes() for file in folder.rglob("*.*")) for folder in folders]

    larger = uploads(20)
    assert len(set(larger)) == 20
    assert uploads(5) == larger[:5]
