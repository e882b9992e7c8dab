"""Generate everything that follows from an assignment's source and its tests."""

from __future__ import annotations

import json
import secrets
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from labgrade.authoring.digests import digests_file, digests_json, input_digests
from labgrade.authoring.files import files_to_ship
from labgrade.authoring.notebooks import Document, with_answers
from labgrade.authoring.references import check_references
from labgrade.authoring.rules import check_files, check_needs, check_tests, check_values_are_used
from labgrade.authoring.source import Source
from labgrade.authoring.variants import Variant, mistakes
from labgrade.grading.grader import Grader, load_reference, open_grader, suite_loader
from labgrade.model.course import Assignment
from labgrade.model.documents import write_atomically
from labgrade.model.errors import Refusal
from labgrade.model.manifest import Exercise, Manifest, migrate, parse_manifest
from labgrade.model.notebook import cells_of
from labgrade.model.result import total
from labgrade.report.text import explain
from labgrade.sandbox.host.sandbox import Sandbox
from labgrade.submission.notebook import worked_in
from labgrade.submission.program import Program

if TYPE_CHECKING:
    from labgrade.judge.collection import Test
    from labgrade.judge.suite import Suite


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
    shipped = files_to_ship(assignment)
    check_references(assignment, source, shipped)
    copies = {assignment.files_folder / name: path.read_bytes() for name, path in shipped.items()}
    files, solved = _generate(replace(assignment, void=(), is_draft=True), source, shipped)
    files[digests_file(assignment)] = digests_json(assignment, inputs, files)
    if worked_in(assignment.notebook):
        del files[assignment.notebook]
    stale = [path for path, text in files.items() if not _holds(path, text)]
    if write:
        for path in stale:
            _write(path, files[path])
        _write(assignment.solved_notebook, json.dumps(solved, indent=1, sort_keys=True) + "\n")
    stale += _refresh_copies(assignment, copies, write=write)
    return Release(parse_manifest(files[assignment.manifest_file].encode()), stale)


def require_passing_reference(assignment: Assignment) -> None:
    """Run every test on the reference, and raise `Fault` if one fails.

    This finds what the digests cannot: a change in the engine or in an installed library.
    """
    with open_grader(assignment, hidden=True, confined="never") as grader:
        grader.require_current_release()


def _refresh_copies(
    assignment: Assignment, copies: Mapping[Path, bytes], *, write: bool
) -> list[Path]:
    """Return the folder of the staff's copies if it is stale, and if `write` is set renew it."""
    folder = assignment.files_folder
    if copies == {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}:
        return []
    if write:
        shutil.rmtree(folder, ignore_errors=True)
        for path, content in copies.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, content)
    return [folder]


def _generate(
    assignment: Assignment, source: Source, files: Collection[str]
) -> tuple[dict[Path, str], Document]:
    check_files(assignment)
    with Sandbox(assignment.course, assignment.imports, confined="never") as sandbox:
        sandbox.start(assignment)
        load_suite = suite_loader(assignment, hidden=True)
        tests = list(load_suite().tests.values())
        check_tests(assignment, source, tests)
        manifest = replace(_manifest(assignment, source, tests), files=tuple(files))
        reference, solved = load_reference(assignment, manifest), source.solved(manifest.notebook)
        check_needs(source, manifest, reference)
        grader = Grader(assignment, manifest, sandbox, load_suite, reference)
        grader = _record_reference(grader, source, solved)
        suite = _record_mistakes(grader, solved, mistakes(assignment, source))
    return {
        assignment.notebook: manifest.notebook_json(),
        assignment.manifest_file: grader.manifest.to_json(),
        assignment.public_expected: suite.public.to_json(),
        assignment.hidden_expected: suite.hidden.to_json(),
    }, solved


def _manifest(assignment: Assignment, source: Source, tests: Sequence[Test]) -> Manifest:
    exercises = tuple(
        replace(_exercise(name, source, tests), is_bonus=name in assignment.bonus)
        for name in source.exercises
    )
    public = tuple(test.case for test in tests if not test.case.hidden)
    manifest = Manifest(exercises, public, notebook={})
    return replace(manifest, notebook=source.blank(manifest))


def _exercise(name: str, source: Source, tests: Sequence[Test]) -> Exercise:
    own = [test for test in tests if test.case.exercise == name]
    declarations, answers = [test.declaration for test in own], source.exercises[name].answers
    needs: set[str] = set()
    for need in {need for each in declarations for need in each.needs}:
        needs.update(source.exercises[need].answers.names if need in source.exercises else [need])
    return Exercise(
        name,
        # As declared, until the reference has shown which the tests use.
        test_needs=tuple(sorted(needs - set(answers.names))),
        bans=tuple(sorted({ban for test in own for ban in test.declaration.bans})),
        hidden_points=total(test.case.points for test in own if test.case.hidden),
        definitions=() if answers.names == (name,) else answers.definitions,
        values=answers.values,
        seconds=next((each.seconds for each in declarations if each.seconds), None),
        memory_mb=next((each.memory_mb for each in declarations if each.memory_mb), None),
    )


def _record_reference(grader: Grader, source: Source, solved: Document) -> Grader:
    """Return a grader that expects the reference's values, and loads only what the tests use."""
    from labgrade.judge.suite import Recorder

    suite, recorder = grader.suite(), Recorder()
    _require_pass(grader.with_suite(replace(suite, recorder=recorder)), solved)
    assert grader.reference
    check_values_are_used(source, grader.manifest, grader.reference, recorder.names_used)

    def values(hidden: bool) -> dict[str, list[object]]:
        return {case.id: recorder.values[case.id] for case in suite.cases if case.hidden == hidden}

    public, hidden = (
        replace(suite.public, values=values(False)),
        replace(suite.hidden, values=values(True)),
    )
    suite = replace(suite, public=public, hidden=hidden)
    # Other random draws show a test that has recorded one.
    other_draws = grader.with_suite(replace(suite, seed_offset=1))
    _require_pass(other_draws, solved, " when it draws other random numbers")
    exercises = []
    for exercise in grader.manifest.exercises:
        used = recorder.names_used[exercise.name]
        needs = tuple(need for need in exercise.test_needs if need in used)
        exercises.append(replace(exercise, test_needs=needs))
    manifest = replace(grader.manifest, exercises=tuple(exercises))
    return replace(grader, manifest=manifest).with_suite(suite)


def _require_pass(grader: Grader, solved: Document, circumstance: str = "") -> None:
    for outcome in grader.grade_program(Program(cells_of(solved), grader.manifest)).outcomes:
        if outcome.failure:
            place = grader.suite().tests[outcome.case.id].place
            problem = f"the reference fails {outcome.case.id}{circumstance}"
            raise Refusal(f"{place}: {problem}.\n{explain(outcome.failure)}")


def _record_mistakes(grader: Grader, solved: Document, variants: Sequence[Variant]) -> Suite:
    """Return the grader's suite, knowing how each catalogued mistake behaves."""
    from labgrade.judge.diagnosis import known_mistakes

    suite, public, hidden = grader.suite(), [], []
    for variant in variants:
        cells = cells_of(with_answers(solved, {variant.exercise: variant.code}))
        program = Program(cells, grader.manifest)
        (result,) = grader.grade_program(program, [variant.exercise]).exercises
        public.append((variant.sentence, result.public))
        hidden.append((variant.sentence, list(result.outcomes)))
    return replace(
        suite,
        public=replace(suite.public, mistakes=known_mistakes(public, suite.public.mistakes)),
        hidden=replace(suite.hidden, mistakes=known_mistakes(hidden, suite.hidden.mistakes)),
    )


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_text(encoding="utf-8", errors="replace") == text


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text.encode())
