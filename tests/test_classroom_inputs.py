"""What a class's run reads: exports, folders, zips and overrides. Nothing here is graded."""

import math
import tracemalloc
import zipfile
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timezone

import pytest
from support import ROOT, as_bytes, zipped

from labgrade.classroom.encoding import decode, encode
from labgrade.classroom.grades import Grade
from labgrade.classroom.inputs import find_submissions
from labgrade.classroom.insights import exercise_status
from labgrade.classroom.merging import merge
from labgrade.classroom.overrides import read_overrides
from labgrade.classroom.records import Student
from labgrade.classroom.recovery import recover
from labgrade.classroom.roster import Roster
from labgrade.classroom.store import Store
from labgrade.model.course import load_course
from labgrade.model.errors import Refusal
from labgrade.model.result import Case, Evidence, ExerciseResult, Failure, Outcome, Result
from labgrade.platforms.gradescope.export import METADATA, read_export
from labgrade.submission.files import MAX_FILE_BYTES

ASSIGNMENT = load_course(ROOT).assignment("a5")
NOTEBOOK = ASSIGNMENT.notebook.name
EXPORT = """\
---
submission_1:
  :submitters:
  - :name: Generated Å
    :sid: 0123
    :email: a@x.invalid
  - :name: No
    :sid:
    :email: b@x.invalid
  :created_at: &1 2027-02-01 10:00:00.123456000 Z
  :score: 95.0
  :results:
    score: 80.5
    extra_data:
      due: '2027-02-01T23:59:00-08:00'
    tests:
    - name: centre
      extra_data: {due: never}
  :history:
  - :id: 0
submission_2:
  :submitters:
  - :name: !binary |-
      R2VuZXJhdGVkIMOF
    :email: c@x.invalid
  :created_at: *1
submission_3:
  :submitters:
  - :name: Generated Å
    :email: C@x.invalid
  :created_at: 2027-01-31 10:00:00.000000000 -08:00
"""


@pytest.fixture
def unzipped(tmp_path):
    """Return a function that zips files as class.zip, and gives what is found there by name."""

    def find(files):
        (tmp_path / "class.zip").write_bytes(files if isinstance(files, bytes) else zipped(files))
        found = find_submissions(
            tmp_path / "class.zip", ASSIGNMENT, tmp_path / "out", tmp_path / "tmp"
        )
        return {item.submission.name: item for item in found}

    return find


@pytest.fixture
def submissions(unzipped):
    return lambda files: {name: item.submission for name, item in unzipped(files).items()}


@pytest.fixture
def roster(submissions):
    files = {f"export/submission_{number}/work.ipynb": "" for number in (1, 2, 3)}
    return Roster(list(submissions({f"export/{METADATA}": EXPORT, **files}).values()))


@pytest.fixture
def run(tmp_path):
    """Return a function that writes files, merges a path into one record, and gives its rows."""
    record = []

    def add(path, files=None):
        for name, content in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(as_bytes(content))
        scratch = tmp_path / f"tmp{len(list(tmp_path.iterdir()))}"
        found = find_submissions(tmp_path / path, ASSIGNMENT, tmp_path / "out", scratch)
        record[:] = merge(record, [item.submission for item in found], ASSIGNMENT.name)
        return {entry.student.name: entry.submission for entry in Roster(record)}

    return add


def export(folder, number, day, *history):
    """Return the files of an export that has one submission, by the student A."""
    attempts = ", ".join(f"{{':id': {other}}}" for other in history)
    return {
        f"{folder}/submission_{number}/{NOTEBOOK}": str(number),
        f"{folder}/{METADATA}": f"submission_{number}:\n"
        "  :submitters: [{':name': A, ':email': a@x.invalid}]\n"
        f"  :created_at: 2027-02-0{day} 10:00:00 Z\n  :history: [{attempts}]\n",
    }


@pytest.mark.parametrize(
    "text",
    [EXPORT, EXPORT.replace("\nsubmission_", "\n...\nsubmission_").replace("\n", "\r\n") + "..."],
    ids=["clean", "with end markers"],
)
def test_rubys_yaml_is_read_as_it_was_meant(submissions, text):
    first, second, _ = submissions({METADATA: text}).values()
    assert first.students == (
        Student("a@x.invalid", "Generated Å", "a@x.invalid", "0123"),
        Student("b@x.invalid", "No", "b@x.invalid"),
    )
    assert first.submitted == datetime(2027, 2, 1, 10, 0, 0, 123456, timezone.utc)
    assert first.due == datetime(2027, 2, 2, 7, 59, tzinfo=timezone.utc)
    assert (first.gradescope_score, first.attempts) == (80.5, 2)
    assert (second.students[0].name, second.submitted) == ("Generated Å", first.submitted)


def test_results_are_not_held_in_memory(tmp_path):
    tests = f"    - output: {'x' * 10_000}\n" * 500
    (tmp_path / METADATA).write_text(f"submission_1:\n  :results:\n    tests:\n{tests}")
    tracemalloc.start()
    records = read_export(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [record.folder for record in records] == ["submission_1"]
    assert peak < len(tests) / 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("submission_1:\n  a: [\n", f"{METADATA}:3"),
        ("- submission_1\n", "by name"),
        ("submission_1: text\n", "not a submission"),
        ("../solutions: {}\n", "not a folder's name"),
        ("submission_1: {}\nsubmission_1: {}\n", "twice"),
    ],
)
def test_damaged_metadata_is_refused(submissions, text, message):
    with pytest.raises(Refusal, match=message):
        submissions({METADATA: text})


def test_a_folder_or_a_record_on_its_own_is_never_dropped(submissions):
    found = submissions({METADATA: EXPORT, "submission_1/a.ipynb": "", "submission_9/a.ipynb": ""})
    assert not found["submission_1"].problem
    assert "missing" in found["submission_2"].problem
    assert METADATA in found["submission_9"].remark


def test_groups_repeats_and_namesakes(roster):
    entries = list(roster)
    assert [(entry.student.email, entry.submission.name) for entry in entries] == [
        ("a@x.invalid", "submission_1"),
        ("c@x.invalid", "submission_2"),
        ("b@x.invalid", "submission_1"),
    ]
    assert entries[0].partners == ["No"]
    assert entries[1].remarks == (
        "Also handed in submission_3, which does not count.",
        "Another row has the same name.",
    )
    assert entries[0].student.page != entries[1].student.page


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["class/one.ipynb", "class/two/x.ipynb", "__MACOSX/class/._one"], ["one.ipynb", "two"]),
        ([f"one/{ASSIGNMENT.notebook.name}", "one/helper.py"], ["one"]),
        (["../../one.ipynb", "/two.zip", "Thumbs.db"], ["one.ipynb", "two.zip"]),
    ],
)
def test_the_submissions_of_a_plain_zip(unzipped, tmp_path, files, names):
    found = unzipped(dict.fromkeys(files, ""))
    assert list(found) == names
    assert all(item.path.is_relative_to(tmp_path / "tmp") for item in found.values())


@pytest.mark.parametrize(
    "files",
    [
        [NOTEBOOK],
        ["homework.ipynb", "helper.py"],
        [f"Copy of {NOTEBOOK}", "report.pdf"],
        [f"{ASSIGNMENT.name} (1).ipynb"],
        [NOTEBOOK, f"{ASSIGNMENT.name}.zip", "util/ops.py"],
        [f"{ASSIGNMENT.name}/{NOTEBOOK}"],
        [f"labs/assignments/{ASSIGNMENT.name}/{NOTEBOOK}", "labs/assignments/a1/a1.ipynb"],
    ],
)
def test_one_students_folder_or_zip_is_one_submission(run, files):
    files = dict.fromkeys(files, "import helper")
    assert list(run("one", {f"one/{name}": text for name, text in files.items()})) == ["one"]
    assert list(run("two.zip", {"two.zip": zipped(files)})) == ["one", "two"]


@pytest.mark.parametrize(
    "files", [[NOTEBOOK, "two.ipynb"], ["one.ipynb", "two.py"], [NOTEBOOK, "two/two.ipynb"]]
)
def test_a_small_class_is_not_taken_for_one_student(run, files):
    assert len(run("class", {f"class/{name}": "" for name in files})) == 2


@pytest.mark.parametrize(
    ("first", "second", "given"),
    [
        (NOTEBOOK, NOTEBOOK, "{}"),
        ("one/work.ipynb", "two/work.ipynb", "{}"),
        ("one/work.ipynb", "two/work.ipynb", "{}/.."),
    ],
)
def test_two_stragglers_with_one_file_name_have_a_row_each(run, tmp_path, first, second, given):
    def add(name, content):
        return run((tmp_path / given.format(name)).resolve(), {name: content})

    before = add(first, "first")
    after = add(second, "second")
    assert before.items() < after.items()
    assert add(second, "second") == after


def test_a_file_in_a_class_follows_its_edits_and_yields_to_a_later_one(run):
    first = run("class", {"class/one.ipynb": "first", "class/two.ipynb": ""})
    assert run("class", {"class/one.ipynb": "edited"})["one"] != first["one"]
    assert run("class", {"class/one.ipynb": "first"}) == first
    late = run("late/one.ipynb", {"late/one.ipynb": "late"})
    assert late.keys() == first.keys()
    assert late["one"] != first["one"]
    assert run("class") == late


def test_a_link_leaves_no_row_once_it_is_removed(run, tmp_path):
    run("class", {"class/one.ipynb": "", "class/two.ipynb": ""})
    (tmp_path / "class" / "link.ipynb").symlink_to("one.ipynb")
    assert "link" in run("class")["link"].problem
    (tmp_path / "class" / "link.ipynb").unlink()
    assert list(run("class")) == ["one", "two"]


def test_the_active_attempt_counts_whatever_the_order_of_the_exports(run):
    run("old", export("old", 5, 1))
    assert run("new", export("new", 9, 2, 5))["A"].name == "submission_9"
    assert run("old")["A"].name == "submission_9"
    assert run("reverted", export("reverted", 5, 1, 9))["A"].name == "submission_5"


def test_an_exports_folder_keeps_its_student_when_given_alone(run):
    whole = run("export", export("export", 5, 1))
    assert run("export/submission_5") == whole
    mended = run("submission_5", {f"submission_5/{NOTEBOOK}": "mended"})
    assert list(mended) == ["A"]
    assert mended["A"].submitted == whole["A"].submitted
    assert mended["A"].fingerprint != whole["A"].fingerprint
    assert run("export") == mended


def test_damage_to_the_class_zip_is_one_submissions_problem(submissions, tmp_path):
    with zipfile.ZipFile(tmp_path / "whole.zip", "w") as archive:
        archive.writestr("one/a.ipynb", "first")
        archive.writestr("two/a.ipynb", "second")
    found = submissions((tmp_path / "whole.zip").read_bytes().replace(b"first", b"worst"))
    assert "could not be unpacked" in found["one"].problem
    assert not found["two"].problem


def test_a_file_past_the_limit_keeps_its_size_and_takes_no_disk(unzipped):
    size = MAX_FILE_BYTES + 1
    status = unzipped({"one.ipynb": bytes(size), "two.ipynb": ""})["one.ipynb"].path.stat()
    assert status.st_size == size
    assert status.st_blocks < 100


@pytest.mark.parametrize(
    "text",
    [
        "student,score,reason\na@x.invalid,87.5,Appeal\n",
        "\ufeffOverrides;;\r\n\r\nReason;Student;Score\r\nAppeal; A@X.invalid ;87,5\r\n;;\r\n",
        'student\tscore\treason\tby\n# none yet\n0123\t87.50\t"Appeal"\tstaff',
    ],
)
def test_overrides_as_people_and_spreadsheets_write_them(roster, tmp_path, text):
    (tmp_path / "overrides.csv").write_bytes(text.encode())
    ((key, override),) = read_overrides(tmp_path / "overrides.csv", roster, 100).items()
    assert (key, override.score, override.reason) == ("a@x.invalid", 87.5, "Appeal")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("nobody,80,Appeal", ":2: 'nobody' is no email"),
        (",80,Appeal", ":2: '' is no email"),
        ("Generated Å,80,Appeal", ":2: .* Write a@x.invalid or c@x.invalid"),
        ("0123,80,", ":2: give a reason"),
        ("0123,800,Appeal", ":2: the score must be"),
        ("0123,+5,Appeal", ":2: the score must be"),
        ("0123,nan,Appeal", ":2: the score must be"),
        ("0123,87,5,Appeal", ":2: too many cells"),
        ('0123,80,"Appeal\nNo,70,Appeal', ":2: a quote is not closed"),
        ("submission_1,80,Appeal\nNo,70,Appeal", ":3: line 2 sets"),
    ],
)
def test_an_unclear_override_is_refused_with_its_line(roster, tmp_path, rows, message):
    (tmp_path / "overrides.csv").write_bytes(f"student,score,reason\n{rows}\n".encode())
    with pytest.raises(Refusal, match=message):
        read_overrides(tmp_path / "overrides.csv", roster, 100)


def test_an_out_folder_serves_one_run_at_a_time_and_one_assignment(tmp_path):
    with closing(Store(tmp_path / "db", "a5", "")), pytest.raises(Refusal, match="other run"):
        Store(tmp_path / "db", "a5", "")
    with closing(Store(tmp_path / "db", "a5", "")) as store:
        store.save_result("", Result("a5"))
        with pytest.raises(Refusal, match="other run"):
            Store(tmp_path / "db", "a5", "")
    with pytest.raises(Refusal, match="grades of a5"):
        Store(tmp_path / "db", "a4", "")


def test_a_grades_file_of_someone_elses_is_not_written_over(tmp_path):
    (tmp_path / "grades.csv").write_text("student,total\nGenerated,80\n")
    with pytest.raises(Refusal, match="not as grade-class wrote it"):
        recover(tmp_path, {}, ["centre"])


def test_a_result_is_stored_as_plain_data_without_its_picture():
    evidence = Evidence("value", sketch=(0.1, math.inf))
    failure = Failure("Half a pair: \ud83d", evidence=evidence, picture=lambda: None)
    outcome = Outcome(Case("test", "centre", "It holds.", 1 / 3), failure)
    result = Result("a5", (ExerciseResult("centre", (outcome,)),), due=datetime.now().astimezone())
    loaded = decode(encode(result), Result)
    assert loaded == result
    assert loaded.outcomes[0].failure.picture is None


def test_lateness_is_flagged_when_gradescope_failed_to_record_the_due_date(submissions):
    text = EXPORT.replace("due: '2027-02-01T23:59:00-08:00'", "fault: true")
    entry, _ = Roster([submissions({METADATA: text})["submission_1"]])
    assert "extension" in Grade(entry, None, None, autograded=80, late_percent=20).remarks
    assert "extension" not in Grade(entry, None, None, autograded=100).remarks


def test_an_exercise_passes_by_its_points_unless_it_has_none():
    scored = Outcome(Case("scored", "step", "", 5), Failure("Wrong."), second_chance_credit=1.0)
    unscored = Outcome(Case("unscored", "step", "", 0), Failure("Wrong."))
    assert exercise_status(5, 5, ExerciseResult("step", (scored, unscored))) == "passed"
    assert exercise_status(0, 0, ExerciseResult("step", (unscored,))) == "failed"
    second_chance = replace(unscored, second_chance_credit=1.0)
    assert exercise_status(0, 0, ExerciseResult("step", (second_chance,))) == "passed"
