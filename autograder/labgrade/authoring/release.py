"""Generate everything that follows from an assignment's source and its tests."""

from __future__ import annotations

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from labgrade.authoring.digests import digests_file, digests_json, input_digests
from labgrade.authoring.notebooks import Document, with_answers
from labgrade.authoring.rules import check_files, check_needs, check_tests
from labgrade.authoring.source import Source
from labgrade.authoring.variants import Variant, mistakes
from labgrade.grading.grader import Grader
from labgrade.model.course import Assignment
from labgrade.model.documents import write_atomically
from labgrade.model.errors import Refusal
from labgrade.model.manifest import Exercise, Manifest, migrate, parse_manifest
from labgrade.model.notebook import cells_of
from labgrade.model.result import total
from labgrade.report.text import explain
from labgrade.sandbox.host.launch import make_launcher
from labgrade.submission.notebook import worked_in
from labgrade.submission.program import Program

if TYPE_CHECKING:
    from labgrade.judge.suite import Test


@dataclass(frozen=True)
class Release:
    """What `release` made."""

    manifest: Manifest
    stale: list[Path]  # the generated files that were missing or out of date


def release(assignment: Assignment, *, write: bool = True) -> Release:
    """Generate an assignment's files and, if `write` is set, replace those that are stale.

    A slip in the source, the tests or the mistakes is refused before any of them is written.
    A notebook that has been worked in is left as it is.
    """
    source, seed = Source(assignment), assignment.course.secret_seed
    if write:
        migrate(assignment)
        if not seed.is_file():
            _write(seed, secrets.token_hex(16) + "\n")
    inputs = input_digests(assignment)  # first, so that an edit during the run shows as stale
    files, solved = _generate(replace(assignment, void=()), source)
    files[digests_file(assignment)] = digests_json(assignment, inputs, files)
    if worked_in(assignment.notebook):
        del files[assignment.notebook]
    stale = [path for path, text in files.items() if not _holds(path, text)]
    if write:
        for path in stale:
            _write(path, files[path])
        _write(assignment.solved_notebook, json.dumps(solved, indent=1, sort_keys=True) + "\n")
    return Release(parse_manifest(files[assignment.manifest_file].encode()), stale)


def require_passing_reference(assignment: Assignment) -> None:
    """Run every test on the reference, and raise `Fault` if one fails.

    This finds what the digests cannot: a change in the engine or in an installed library.
    """
    launcher = make_launcher(assignment.imports, assignment.course, confined=False)
    with Grader(assignment, hidden=True, launcher=launcher) as grader:
        grader.require_current_release()


def _generate(assignment: Assignment, source: Source) -> tuple[dict[Path, str], Document]:
    check_files(assignment)
    launcher = make_launcher(assignment.imports, assignment.course, confined=False)
    with Grader(assignment, hidden=True, launcher=launcher) as grader:
        tests = grader.suite.tests
        check_tests(assignment, source, tests)
        points = {
            name: total(test.case.points for test in tests if test.case.exercise == name)
            for name in source.exercises
        }
        blank = source.blank(points)
        solved = source.solved(blank)
        exercises = tuple(_exercise(name, tests) for name in source.exercises)
        public = tuple(test.case for test in tests if not test.case.hidden)
        manifest = grader.manifest = Manifest(exercises, public, blank)
        check_needs(source, manifest, grader.reference)
        used = _record_reference(grader, solved)
        exercises = tuple(
            replace(
                each, test_needs=tuple(need for need in each.test_needs if need in used[each.name])
            )
            for each in exercises
        )
        manifest = grader.manifest = replace(manifest, exercises=exercises)
        _record_mistakes(grader, solved, mistakes(assignment, source))
        recordings = grader.suite.recordings
        return {
            assignment.notebook: manifest.notebook_json(),
            assignment.manifest_file: manifest.to_json(),
            assignment.public_expected: recordings[False].to_json(),
            assignment.hidden_expected: recordings[True].to_json(),
        }, solved


def _exercise(name: str, tests: Sequence[Test]) -> Exercise:
    own = [test for test in tests if test.case.exercise == name]
    needs = tuple(sorted({need for test in own for need in test.declaration.needs}))
    return Exercise(
        name,
        test_needs=needs,  # as declared, until the reference has shown which the tests use
        bans=tuple(sorted({ban for test in own for ban in test.declaration.bans})),
        hidden_points=total(test.case.points for test in own if test.case.hidden),
    )


def _record_reference(grader: Grader, solved: Document) -> dict[str, set[str]]:
    """Return the names that each exercise's tests looked up."""
    suite, program = grader.suite, Program(cells_of(solved), grader.manifest)
    places = {test.case.id: test.place for test in suite.tests}
    # The second run, on other random draws, shows a test that has recorded one.
    for suite.recording, suite.worker_seed in ((True, 0), (False, 1)):
        for outcome in grader.grade_program(program).outcomes:
            if outcome.failure:
                again = "" if suite.recording else " when it draws other random numbers"
                problem = f"the reference fails {outcome.case.id}{again}"
                raise Refusal(f"{places[outcome.case.id]}: {problem}.\n{explain(outcome.failure)}")
    suite.worker_seed = 0
    for hidden, recording in suite.recordings.items():
        ids = [case.id for case in grader.cases if case.hidden == hidden]
        recording.values = {each: recording.values[each] for each in ids}
    return suite.used


def _record_mistakes(grader: Grader, solved: Document, variants: Sequence[Variant]) -> None:
    from labgrade.judge.diagnosis import KnownMistake, same_behaviour, signature_of

    recordings = grader.suite.recordings
    found: dict[bool, list[KnownMistake]] = {False: [], True: []}
    for variant in variants:
        cells = cells_of(with_answers(solved, {variant.exercise: variant.code}))
        (result,) = grader.grade_program(
            Program(cells, grader.manifest), [variant.exercise]
        ).exercises
        for hidden, outcomes in ((False, result.public), (True, result.outcomes)):
            signature = signature_of(outcomes)
            if signature:
                # The old record stays if it still fits, since last bits differ between machines.
                unchanged = (
                    old
                    for old in recordings[hidden].mistakes
                    if old.sentence == variant.sentence and same_behaviour(old.signature, signature)
                )
                fresh = KnownMistake(variant.exercise, variant.sentence, signature)
                found[hidden].append(next(unchanged, fresh))
    for hidden, recording in recordings.items():
        recording.mistakes = found[hidden]


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_text(encoding="utf-8", errors="replace") == text


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text.encode())
