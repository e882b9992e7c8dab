"""A class's run: grade what has no result yet, then write every output from the store."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tqdm import tqdm

from labgrade.classroom import fingerprints
from labgrade.classroom.entries import Entry, find_entries
from labgrade.classroom.grades import Grade
from labgrade.classroom.insights import Insights
from labgrade.classroom.overrides import read_overrides
from labgrade.classroom.pages import class_report, feedback_page
from labgrade.classroom.pool import grade_all
from labgrade.classroom.roster import Seat, seat_students
from labgrade.classroom.store import Store
from labgrade.classroom.tables import grades_table, moved_table
from labgrade.grading.lateness import apply_late_policy
from labgrade.model.course import Assignment
from labgrade.model.errors import Fault, Refusal
from labgrade.model.manifest import load_manifest
from labgrade.model.result import Result, total


@dataclass(frozen=True)
class Summary:
    grades: list[Grade]
    points: dict[str, float]  # by exercise
    graded: int  # submissions that had no result yet
    warnings: list[str]


def regrade(assignment: Assignment, path: Path, out: Path, jobs: int) -> Summary:
    points, grader = _points(assignment), fingerprints.of_grader(assignment)
    most = total(points.values())
    with _workspace(path, out, assignment.name, grader) as (store, scratch):
        seats = seat_students(find_entries(path, assignment, out, scratch))
        overrides = read_overrides(out / "overrides.csv", seats, most)
        contents = {entry.path: _content(entry) for entry in {seat.entry for seat in seats}}
        pool = partial(grade_all, assignment, fingerprint=grader, secrets=[path, out], jobs=jobs)
        graded, faults = _grade_missing(contents, store, pool)

        grades, insights = [], Insights()
        for seat in seats:
            content, result = contents[seat.entry.path], None
            grade = Grade(seat, overrides.get(seat.key), store.past(seat.key))
            if isinstance(content, Fault) or content in faults:
                grade = replace(grade, problem=str(faults.get(content, content)))
            else:
                result = _dated(store.load(content), seat.entry, assignment)
                grade = grade.given(content, result)
                insights.add(seat, result)
            grades.append(grade)
            _write(out / seat.page, feedback_page(assignment, grade, result, most))

        warnings = _undated(seats, assignment)
        _write(out / "grades.csv", grades_table(grades, list(points)))
        _write(out / "moved.csv", moved_table(grades))
        _write(out / "report.html", class_report(assignment, grades, insights, most, warnings))
        _remove_old_pages(out, seats)
        # Last, so that a run killed before this point lists the same moves again.
        store.remember(
            (each.seat.key, each.content, each.autograded)
            for each in grades
            if each.autograded is not None
        )
    return Summary(grades, points, graded, warnings)


def _grade_missing(
    contents: Mapping[Path, str | Fault],
    store: Store,
    pool: Callable[[Mapping[str, Path]], Iterator[tuple[str, Result | Fault]]],
) -> tuple[int, dict[object, Fault]]:
    """Return how many were tried, and the faults. None is stored, so the next run tries again."""
    done, faults = store.graded(), dict[object, Fault]()
    missing = {
        content: path
        for path, content in sorted(contents.items())
        if isinstance(content, str) and content not in done
    }
    for content, found in tqdm(
        pool(missing), "grading", len(missing), disable=not missing, mininterval=1
    ):
        if isinstance(found, Fault):
            faults[content] = found
        else:
            store.save(content, found)
    return sum(content in missing for content in contents.values()), faults


@contextmanager
def _workspace(path: Path, out: Path, name: str, grader: str) -> Iterator[tuple[Store, Path]]:
    if not path.exists():
        raise Refusal(f"{path} does not exist. Check the name and the folder.")
    if out.is_relative_to(path) and out.parent != path:
        raise Refusal(f"{out} would be taken for a submission. Choose another --out folder.")
    state = out / ".labgrade"
    try:
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
        state.mkdir(mode=0o700, exist_ok=True)
        (out / "feedback").mkdir(exist_ok=True)
    except OSError as error:
        raise Refusal(f"{out} cannot be used as a folder: {error.strerror}.") from None
    with closing(Store(state / "results.db", name, grader)) as store:
        scratch = state / "unpacked"
        shutil.rmtree(scratch, ignore_errors=True)  # a killed run leaves it behind
        try:
            yield store, scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _points(assignment: Assignment) -> dict[str, float]:
    manifest = load_manifest(assignment)
    return {
        each.name: total(
            [each.hidden_points, *(c.points for c in manifest.cases if c.exercise == each.name)]
        )
        for each in manifest.exercises
    }


def _content(entry: Entry) -> str | Fault:
    try:
        return Fault(entry.problem) if entry.problem else fingerprints.of_submission(entry.path)
    except (OSError, RecursionError) as error:
        return Fault(f"It cannot be read ({error}).")


def _dated(result: Result, entry: Entry, assignment: Assignment) -> Result:
    due = entry.due or assignment.due
    return apply_late_policy(result, assignment.course.late, entry.submitted, due)


def _undated(seats: Sequence[Seat], assignment: Assignment) -> list[str]:
    if not assignment.course.late.penalty_percent_per_day:
        return []
    entries = [seat.entry for seat in seats]
    untimed = sum(not each.submitted for each in entries)
    undue = sum(not (each.due or assignment.due) for each in entries if each.submitted)
    table = f"[assignments.{assignment.name}]"
    counts = {
        "the time of submission is unknown. Only Gradescope's export has it": untimed,
        f"no due date is known. Set `due` under {table} in course.toml": undue,
    }
    return [
        f"The late policy was not applied to {count} of {len(seats)} students: {why}."
        for why, count in counts.items()
        if count
    ]


def _remove_old_pages(out: Path, seats: Sequence[Seat]) -> None:
    pages = out.glob(f"feedback/*-{'[0-9a-f]' * 10}.html")
    for page in set(pages) - {out / seat.page for seat in seats}:
        page.unlink()


def _write(path: Path, text: str) -> None:
    """Whole or not at all, whenever the run is killed."""
    draft = path.with_name(".draft")
    try:
        draft.write_text(text, encoding="utf-8", newline="")
        draft.replace(path)
    except OSError as error:
        raise Refusal(f"{path} cannot be written: {error.strerror}. Is it open?") from None
