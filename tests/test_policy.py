"""course.toml, due dates and void tests."""

from datetime import datetime, timedelta

import pytest
from support import ROOT

from labgrade.grading.lateness import apply_late_policy
from labgrade.model.course import Late, load_course
from labgrade.model.errors import Refusal
from labgrade.model.result import Result
from labgrade.platforms.gradescope.metadata import dates_in

SETTINGS = (ROOT / "course.toml").read_text(encoding="utf-8")
DUE = "2027-03-13T23:59:00.000000-08:00"


def load(folder, content):
    (folder / "course.toml").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return load_course(folder)


def test_settings_saved_by_notepad_are_the_same(tmp_path):
    assert load(tmp_path, "\ufeff" + SETTINGS.replace("\n", "\r\n")) == load(tmp_path, SETTINGS)


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        ("[late]\ngrace_day = 2", "unknown key late.grace_day"),
        ("[limit]\ntest_seconds = 2", "unknown key limit."),
        ('[late]\ngrace_days = "2"', "late.grace_days must be a number"),
        ("[late]\npenalty_percent_per_day = -1", "late.penalty_percent_per_day must be"),
        ("[limits]\nmemory_mb = 0", "limits.memory_mb must be a number above 0"),
        ('[assignments.a1]\nvoid = "test_x"', "assignments.a1.void must be a list"),
        ("[assignments.a1]\ndue = 2027-02-01T23:59:00", "assignments.a1.due must be a time with"),
        ("title = “Labs”", "line 1"),
        (SETTINGS.encode("utf-16"), "UTF-8"),
        ("", "lists no assignment"),
    ],
)
def test_a_mistyped_setting_is_refused_by_name(tmp_path, content, phrase):
    with pytest.raises(Refusal, match=phrase):
        load(tmp_path, content)


@pytest.mark.parametrize(
    ("late", "percent"),
    [
        (timedelta(hours=-5), 0),
        (timedelta(days=2), 0),
        (timedelta(days=2, seconds=1), 10),
        (timedelta(days=3), 10),
        (timedelta(days=4, hours=1), 30),
        (timedelta(days=40), 100),
    ],
)
def test_each_day_begun_after_the_grace_period_costs_the_penalty(late, percent):
    due = datetime.fromisoformat(DUE)
    result = apply_late_policy(Result("a1"), Late(2, 10), due + late, due)
    assert result.late_percent == percent
    assert bool(result.notes) == (late > timedelta())


@pytest.mark.parametrize(
    "metadata", [None, [], {}, {"users": None}, {"users": [3], "created_at": "2027-01-01T00:00:00"}]
)
def test_metadata_of_another_form_gives_no_dates(metadata):
    assert dates_in(metadata) == (None, None)


def metadata(submitted, *own_due_dates):
    users = [{"assignment": {"due_date": each}} for each in own_due_dates]
    return {"created_at": submitted, "assignment": {"due_date": DUE}, "users": [{}, *users]}


def test_a_late_submission_is_told_what_was_deducted(toy, gradescope):
    gradescope.configure("[limits]", "[late]\npenalty_percent_per_day = 10\n[limits]")
    # The clocks went forward in between, so this is 48 hours and one minute late.
    results = gradescope.grade(toy.solved, metadata("2027-03-16T01:00:00.000000-07:00"))
    assert results.score == 90
    assert "2 days 1 minute after your due date" in results.visible
    assert "10% of your score is deducted" in results.visible
    assert gradescope.grade(toy.solved, metadata("2027-03-16T07:59:00Z")).score == 100


def test_an_extension_counts_for_the_whole_group(toy, gradescope):
    gradescope.configure("[limits]", "[late]\npenalty_percent_per_day = 10\n[limits]")
    extended = metadata("2027-03-25T12:00:00-07:00", None, "2027-03-24T23:59:00-07:00")
    assert gradescope.grade(toy.solved, extended).score == 100


def test_a_void_test_and_its_twin_pay_everyone(toy, gradescope):
    gradescope.configure("[assignments.t1_rows]", '[assignments.t1_rows]\nvoid = ["test_hinge"]')
    results = gradescope.grade(toy.blank)
    assert results.score == 30
    assert "withdrawn" in results.visible


def test_a_mistyped_void_gives_no_score(toy, gradescope):
    gradescope.configure("[assignments.t1_rows]", '[assignments.t1_rows]\nvoid = ["test_hing"]')
    results = gradescope.grade(toy.solved)
    assert results.is_fault
    assert "assignments.t1_rows.void" in gradescope.log.stderr
