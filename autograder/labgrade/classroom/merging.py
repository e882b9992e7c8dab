"""Merge a run's submissions with those on record, so that no one's work displaces another's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from labgrade.classroom.inputs import MISSING, names_no_one
from labgrade.classroom.records import SubmissionRecord, make_student
from labgrade.model.errors import Refusal

_NO_OWNER = "Its name does not say whose it is. Grade it again on its own, with --student."


def merge(
    recorded: Sequence[SubmissionRecord], incoming: Sequence[SubmissionRecord], assignment: str
) -> list[SubmissionRecord]:
    """Return the recorded submissions, with the incoming ones added or brought up to date.

    Whatever is new, has changed or was given singly comes last, and so counts as the latest.
    """
    merged = dict(enumerate(_without_stale_problems(recorded, incoming)))
    by_file_name = defaultdict(list)
    for index, old in merged.items():
        by_file_name[Path(old.source).name].append(index)
    for last, new in enumerate(incoming, start=len(recorded)):
        positions = by_file_name[Path(new.source).name]
        namesakes = {position: merged[position] for position in positions if position in merged}
        position = _find(new, namesakes, assignment)
        if position is None:
            merged[last] = _added(new, list(namesakes.values()), assignment)
            continue
        old = merged[position]
        updated = _updated(old, new)
        if new.origin == "single" or updated.fingerprint != old.fingerprint:
            del merged[position]
            position = last
        merged[position] = updated
    return _mark_superseded(list(merged.values()), incoming)


def forget(recorded: Sequence[SubmissionRecord], names: Collection[str]) -> list[SubmissionRecord]:
    """Return the submissions that have none of these names. A name that none has is refused."""
    for name in names:
        if not any(submission.name == name for submission in recorded):
            raise Refusal(f"--forget: '{name}' is not in the submission column of grades.csv.")
    return [submission for submission in recorded if submission.name not in names]


def _without_stale_problems(
    recorded: Sequence[SubmissionRecord], incoming: Sequence[SubmissionRecord]
) -> list[SubmissionRecord]:
    """Drop links and the like, which never had files or an owner, when their folder is reread."""
    reread = {Path(new.source).parent for new in incoming if new.origin != "single"}
    return [
        old
        for old in recorded
        if old.identified or not old.problem or Path(old.source).parent not in reread
    ]


def _find(
    new: SubmissionRecord, namesakes: dict[int, SubmissionRecord], assignment: str
) -> int | None:
    """Return the position of the submission that `new` is another sighting or version of."""
    # The path is the better sign, so it goes first: a file may have gone back to an old content.
    by_path = sorted(namesakes, key=lambda position: namesakes[position].source != new.source)
    for position in by_path:
        if _is_same(namesakes[position], new, assignment):
            return position
    return None


def _is_same(old: SubmissionRecord, new: SubmissionRecord, assignment: str) -> bool:
    """Return whether two submissions with one file name are one. In doubt they are not."""
    same_files = new.has_files and old.fingerprint == new.fingerprint
    if new.origin == "export":
        return old.origin == "export" or not old.identified or bool(old.recovered)
    if new.identified:
        same_owner = old.origin == "single" and old.students == new.students
        return same_owner or (same_files and not old.identified)
    if same_files:
        return True
    if old.identified or (new.origin == "single" and names_no_one(Path(new.source), assignment)):
        return False
    return old.source == new.source or (new.origin == "folder" and bool(old.recovered))


def _updated(old: SubmissionRecord, new: SubmissionRecord) -> SubmissionRecord:
    if not new.has_files and old.recovered:
        return old
    if not new.has_files and old.has_files:
        kept = replace(new, fingerprint=old.fingerprint, problem="")
        if new.problem == MISSING:  # as in a partial export
            return kept
        return replace(kept, remark=f"{new.problem} The files from an earlier run were graded.")
    if new.origin == "export":
        return new
    if new.identified:
        return replace(new, name=old.name)
    return replace(old, fingerprint=new.fingerprint, problem=new.problem, recovered=())


def _added(
    new: SubmissionRecord, namesakes: Sequence[SubmissionRecord], assignment: str
) -> SubmissionRecord:
    """Return a submission that is not on record, under a name that confuses it with no other."""
    if new.origin == "export":
        return new
    for old in namesakes:
        if old.origin == "export" and not new.identified:  # its folder, copied and then mended
            new = replace(new, students=old.students, identified=True)
            new = replace(new, submitted=old.submitted, due=old.due)
    if not new.identified and names_no_one(Path(new.source), assignment):
        new = replace(new, remark=_NO_OWNER)
    elif not new.identified and any(_names_its_student(old, new) for old in namesakes):
        return new
    if not namesakes:
        return new
    taken = {old.name for old in namesakes}
    number = 2
    while f"{new.name} ({number})" in taken:
        number += 1
    name = f"{new.name} ({number})"
    if new.identified:
        return replace(new, name=name)
    student = make_student(f"{new.students[0].name} ({number})", "", "", name)
    return replace(new, name=name, students=(student,))


def _names_its_student(old: SubmissionRecord, new: SubmissionRecord) -> bool:
    """In a class's folder a file's name is a student's, but two stragglers may share one."""
    return not old.identified and "folder" in (old.origin, new.origin)


def _mark_superseded(
    merged: list[SubmissionRecord], incoming: Sequence[SubmissionRecord]
) -> list[SubmissionRecord]:
    """A student can make an older attempt the active one, so the time alone does not decide."""
    passed_over = {name for new in incoming for name in new.other_attempts}
    passed_over -= {new.name for new in incoming}
    return [
        replace(submission, superseded=True) if submission.name in passed_over else submission
        for submission in merged
    ]
