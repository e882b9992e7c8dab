"""What a class's run reads: exports, folders, zips and overrides. Nothing here is graded."""

import tracemalloc
import zipfile
from contextlib import closing
from datetime import datetime, timezone

import pytest
from support import ROOT, zipped

from labgrade.classroom.entries import Student, find_entries
from labgrade.classroom.overrides import read_overrides
from labgrade.classroom.roster import seat_students
from labgrade.classroom.store import Store
from labgrade.model.course import load_course
from labgrade.model.errors import Refusal
from labgrade.platforms.gradescope.export import METADATA, read_metadata
from labgrade.submission.files import MAX_FILE_BYTES

ASSIGNMENT = load_course(ROOT).assignment("a5")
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
def entries(tmp_path):
    def find(files):
        (tmp_path / "class.zip").write_bytes(files if isinstance(files, bytes) else zipped(files))
        found = find_entries(tmp_path / "class.zip", ASSIGNMENT, tmp_path / "out", tmp_path / "tmp")
        return {each.name: each for each in found}

    return find


@pytest.fixture
def seats(entries):
    files = {f"export/submission_{number}/work.ipynb": "" for number in (1, 2, 3)}
    return seat_students(list(entries({f"export/{METADATA}": EXPORT, **files}).values()))


def test_rubys_yaml_is_read_as_it_was_meant(entries):
    first, second, _ = entries({METADATA: EXPORT}).values()
    assert first.students == (
        Student("Generated Å", "a@x.invalid", "0123"),
        Student("No", "b@x.invalid"),
    )
    assert first.submitted == datetime(2027, 2, 1, 10, 0, 0, 123456, timezone.utc)
    assert first.due == datetime(2027, 2, 2, 7, 59, tzinfo=timezone.utc)
    assert (first.gradescope_score, first.attempts) == (80.5, 2)
    assert (second.students[0].name, second.submitted) == ("Generated Å", first.submitted)


def test_results_are_not_held_in_memory(tmp_path):
    tests = f"    - output: {'x' * 10_000}\n" * 500
    (tmp_path / METADATA).write_text(f"submission_1:\n  :results:\n    tests:\n{tests}")
    tracemalloc.start()
    records = list(read_metadata(tmp_path / METADATA))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert records == [("submission_1", {"results": {}})]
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
def test_damaged_metadata_is_refused(entries, text, message):
    with pytest.raises(Refusal, match=message):
        entries({METADATA: text})


def test_a_folder_or_a_record_on_its_own_is_never_dropped(entries):
    found = entries({METADATA: EXPORT, "submission_1/a.ipynb": "", "submission_9/a.ipynb": ""})
    assert not found["submission_1"].problem
    assert "missing" in found["submission_2"].problem
    assert METADATA in found["submission_9"].remark


def test_groups_repeats_and_namesakes(seats):
    assert [(each.student.email, each.entry.name) for each in seats] == [
        ("a@x.invalid", "submission_1"),
        ("c@x.invalid", "submission_2"),
        ("b@x.invalid", "submission_1"),
    ]
    assert seats[0].partners == ["No"]
    assert seats[1].remarks == (
        "Also handed in submission_3; the latest counts.",
        "Another row has the same name.",
    )
    assert seats[0].page != seats[1].page


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["class/one.ipynb", "class/two/x.ipynb", "__MACOSX/class/._one"], ["one.ipynb", "two"]),
        ([f"one/{ASSIGNMENT.notebook.name}", "one/helper.py"], ["one"]),
        (["../../one.ipynb", "/two.zip", "Thumbs.db"], ["one.ipynb", "two.zip"]),
    ],
)
def test_the_submissions_of_a_plain_zip(entries, tmp_path, files, names):
    found = entries(dict.fromkeys(files, ""))
    assert list(found) == names
    assert all(each.path.is_relative_to(tmp_path / "tmp") for each in found.values())


def test_damage_to_the_class_zip_is_one_submissions_problem(entries, tmp_path):
    with zipfile.ZipFile(tmp_path / "whole.zip", "w") as archive:
        archive.writestr("one/a.ipynb", "first")
        archive.writestr("two/a.ipynb", "second")
    found = entries((tmp_path / "whole.zip").read_bytes().replace(b"first", b"worst"))
    assert "could not be unpacked" in found["one"].problem
    assert not found["two"].problem


def test_a_file_past_the_limit_keeps_its_size_and_takes_no_disk(entries):
    size = MAX_FILE_BYTES + 1
    status = entries({"one.ipynb": bytes(size), "two.ipynb": ""})["one.ipynb"].path.stat()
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
def test_overrides_as_people_and_spreadsheets_write_them(seats, tmp_path, text):
    (tmp_path / "overrides.csv").write_bytes(text.encode())
    ((key, override),) = read_overrides(tmp_path / "overrides.csv", seats, 100).items()
    assert (key, override.score, override.reason) == (seats[0].key, 87.5, "Appeal")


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
def test_an_unclear_override_is_refused_with_its_line(seats, tmp_path, rows, message):
    (tmp_path / "overrides.csv").write_bytes(f"student,score,reason\n{rows}\n".encode())
    with pytest.raises(Refusal, match=message):
        read_overrides(tmp_path / "overrides.csv", seats, 100)


def test_an_out_folder_serves_one_run_at_a_time_and_one_assignment(tmp_path):
    with closing(Store(tmp_path / "db", "a5", "")), pytest.raises(Refusal, match="other run"):
        Store(tmp_path / "db", "a5", "")
    with pytest.raises(Refusal, match="grades of a5"):
        Store(tmp_path / "db", "a4", "")
