"""A class's run: add to the record, grade what has no result, and write every output afresh."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from labgrade.classroom import fingerprints, merging
from labgrade.classroom.folder import OutputFolder, open_output
from labgrade.classroom.grades import Grade
from labgrade.classroom.inputs import (
    Found,
    find_submissions,
    require_assignment,
    single_submission,
)
from labgrade.classroom.insights import Insights
from labgrade.classroom.overrides import COLUMNS, read_overrides
from labgrade.classroom.pages import class_report, feedback_page
from labgrade.classroom.records import ClassRecord, LastScore, Move, SubmissionRecord
from labgrade.classroom.recovery import recover
from labgrade.classroom.results import Results
from labgrade.classroom.roster import Roster, students_named
from labgrade.classroom.tables import grades_table, moved_table
from labgrade.model.course import Assignment
from labgrade.model.errors import Refusal
from labgrade.model.manifest import load_manifest
from labgrade.model.result import total
from labgrade.platforms.spreadsheet import to_csv


@dataclass(frozen=True)
class Summary:
    """What a run has to tell staff."""

    grades: list[Grade]  # of everyone on record
    points: dict[str, float]  # what each exercise adds to the total, which a bonus does not
    graded: int  # how many submissions had no result yet
    added: list[Grade]  # of the students who joined a class that was on record
    moves: list[Move]  # those that no earlier run has reported
    warnings: list[str]


def regrade(
    assignment: Assignment,
    path: Path,
    out: Path,
    *,
    jobs: int,
    student: str | None = None,
    forget: Collection[str] = (),
) -> Summary:
    """Add the submissions at `path` to the class in `out`, and bring every grade up to date.

    With `student`, `path` is that student's work. `forget` names submissions to take off the
    record. Input that is refused changes nothing, and a run that is stopped loses nothing.
    """
    if not path.exists():
        raise Refusal(f"{path} does not exist. Check the name and the folder.")
    if out.is_relative_to(path) and out.parent != path:
        raise Refusal(f"{out} would be taken for a submission. Choose another --out folder.")
    manifest = load_manifest(assignment)
    points, most = manifest.points, total([manifest.total_points, manifest.bonus_points])
    grader = fingerprints.of_grader(assignment)
    with open_output(out, assignment.name, grader) as folder:
        store = folder.store
        record = store.load_record() or recover(out, store.version_1_scores(), points)
        recorded = merging.forget(record.submissions, forget)
        found = _read_input(path, assignment, folder, recorded, student)
        found = [item for item in found if item.submission.name not in forget]
        submissions = merging.merge(recorded, [item.submission for item in found], assignment.name)
        roster = Roster(submissions)
        overrides = read_overrides(out / "overrides.csv", roster, most)

        # Nothing has been written so far.
        for item in found:
            if item.submission.has_files:
                folder.copies.keep(item.submission, item.path)
        results = Results(assignment, folder, grader)
        graded = results.grade_missing((entry.submission for entry in roster), [path, out], jobs)
        grades = []
        for entry in roster:
            key = entry.student.key
            grade = Grade(entry, overrides.get(key), record.last_scores.get(key))
            grades.append(results.fill_in(grade))
        # The record goes first, so that the outputs never show what the next run would not know.
        updated = _updated(record, submissions, grades)
        store.save_record(updated)

        folder.write("grades.csv", grades_table(grades, list(points)))
        folder.write("moved.csv", moved_table(updated.moves))
        if not (out / "overrides.csv").exists():
            folder.write("overrides.csv", to_csv([COLUMNS]))
        warnings = _warnings(assignment, grades)
        _write_pages(assignment, folder, grades, results, updated.moves, warnings)
        before = Roster(record.submissions)
        _remove_former_pages(out, before, roster)
        moves = updated.moves[record.moves_reported :]
        if moves:
            store.save_record(replace(updated, moves_reported=len(updated.moves)))

    known = {entry.student.key for entry in before}
    added = [grade for grade in grades if known and grade.student.key not in known]
    return Summary(grades, manifest.points_towards_total, graded, added, moves, warnings)


def _read_input(
    path: Path,
    assignment: Assignment,
    folder: OutputFolder,
    recorded: Sequence[SubmissionRecord],
    student: str | None,
) -> list[Found]:
    """Return the input's submissions, having made sure that they are for this assignment."""
    if student is None:
        found = find_submissions(path, assignment, folder.path, folder.scratch / "class")
    else:
        single = single_submission(path, folder.path)
        students = students_named(student, Roster(recorded))
        submission = replace(single.submission, origin="single", students=students, identified=True)
        found = [Found(submission, path)]
    known = {submission.fingerprint for submission in recorded if submission.fingerprint}
    if not all(item.submission.fingerprint in known for item in found):
        require_assignment(found, assignment, path)
    return found


def _write_pages(
    assignment: Assignment,
    folder: OutputFolder,
    grades: Sequence[Grade],
    results: Results,
    moves: Sequence[Move],
    warnings: Sequence[str],
) -> None:
    manifest = load_manifest(assignment)
    insights, most = Insights(manifest.points), manifest.total_points
    for grade in grades:
        result = results.load(grade.submission)
        insights.add(grade, result)
        folder.write(grade.student.page, feedback_page(assignment, grade, result, most))
    report = class_report(
        assignment, grades, insights, folder.copies, most=most, moves=moves, warnings=warnings
    )
    folder.write("report.html", report)


def _updated(
    record: ClassRecord, submissions: list[SubmissionRecord], grades: Sequence[Grade]
) -> ClassRecord:
    """Return the record after this run. Whoever has no score now keeps their last one in it."""
    now = datetime.now().astimezone().isoformat(timespec="seconds")
    last_scores, moves = dict(record.last_scores), list(record.moves)
    for grade in grades:
        if grade.autograded is not None:
            fingerprint = grade.submission.fingerprint
            last_scores[grade.student.key] = LastScore(fingerprint, grade.autograded)
        move = grade.move(now)
        if move:
            moves.append(move)
    return ClassRecord(submissions, last_scores, moves, record.moves_reported)


def _warnings(assignment: Assignment, grades: Sequence[Grade]) -> list[str]:
    warnings = []
    recovered = sum(grade.recovered is not None for grade in grades)
    if recovered:
        warnings.append(
            f"{recovered} of {len(grades)} students keep their row from grades.csv and were not "
            "graded with the current tests, since this folder has no copy of their files. Run "
            "this once on the whole class."
        )
    if assignment.course.late.penalty_percent_per_day:
        submissions = [grade.submission for grade in grades if not grade.recovered]
        timed = [submission for submission in submissions if submission.submitted]
        untimed = len(submissions) - len(timed)
        no_due_date = sum(not (submission.due or assignment.due) for submission in timed)
        table = f"[assignments.{assignment.name}]"
        for count, why in (
            (untimed, "the time of submission is unknown. Only Gradescope's export has it"),
            (no_due_date, f"no due date is known. Set `due` under {table} in course.toml"),
        ):
            if count:
                share = f"{count} of {len(grades)} students"
                warnings.append(f"The late policy was not applied to {share}: {why}.")
    return warnings


def _remove_former_pages(out: Path, before: Roster, after: Roster) -> None:
    """Remove the page of a student who was renamed, or whose only submission was forgotten."""
    current = {entry.student.page for entry in after}
    for entry in before:
        if entry.student.page not in current:
            (out / entry.student.page).unlink(missing_ok=True)
