"""An assignment's tests with their expected values: run one, and say whether and why it failed."""

from __future__ import annotations

import hashlib
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

from labgrade.judge.collection import Test, collect
from labgrade.judge.diagnosis import diagnose
from labgrade.judge.display import show
from labgrade.judge.draw import Draw
from labgrade.judge.expect import Expect
from labgrade.judge.recording import Recording, load_recording
from labgrade.judge.student import Calls, Failed, Misuse, Student
from labgrade.model.course import Assignment
from labgrade.model.errors import Fault
from labgrade.model.manifest import Exercise
from labgrade.model.points import with_points
from labgrade.model.result import Case, Evidence, Failure, Outcome
from labgrade.sandbox.session import Session
from labgrade.submission.program import Program


@dataclass(frozen=True)
class Recorder:
    """Collects what the reference does during a release."""

    values: dict[str, list[object]] = field(default_factory=dict)  # by case id
    names_used: dict[str, set[str]] = field(default_factory=dict)  # by the probes, by exercise


@dataclass(frozen=True)
class Suite:
    """Collected once, and then run against any number of submissions."""

    tests: Mapping[str, Test]  # by case id, public ones first
    public: Recording
    hidden: Recording
    secret_seed: str
    draws_tensors: bool
    files_folder: Path
    recorder: Recorder | None = None  # if given, `expect` records values and does not compare them
    seed_offset: int = 0  # other values try a random answer on other draws

    @property
    def cases(self) -> list[Case]:
        """Every run of every test, public ones first."""
        return [test.case for test in self.tests.values()]

    def run(self, case: Case, exercise: Exercise, session: Session, program: Program) -> Outcome:
        """Run a test on whatever job the session has prepared. Raise `Fault` if the test is bad."""
        recorded = self.recording_of(case).values.get(case.id)
        if case.id not in self.tests or (recorded is None and not self.recorder):
            raise Fault("The tests have changed since their last release. Run `labgrade release`.")
        test, recorded = self.tests[case.id], recorded or []
        calls = Calls(session, program, exercise, self.worker_seed(case))
        expect = Expect(calls, recorded, is_recording=bool(self.recorder), public=not case.hidden)
        error = test.run(
            student=lambda: Student(calls),
            expect=lambda: expect,
            draw=lambda: Draw(self.draw_seed(case), self.draws_tensors),
            files=lambda: self.files_folder,
        )
        if error is None and calls.failures:
            error = calls.failures[0]
        if self.recorder:
            self.recorder.values[case.id] = expect.values
            self.recorder.names_used.setdefault(case.exercise, set()).update(calls.names_used)
        elif error is None and len(expect.values) < len(recorded):
            # A test that loops over the student's result must not pass because that is empty.
            error = LookupError("fewer values than the reference gave")
        if error is None:
            shortfall = expect.shortfall and replace(expect.shortfall, printed=calls.printed)
            return Outcome(case, shortfall, measurement=expect.measurement)
        return Outcome(case, replace(self._failure(error, test, calls), printed=calls.printed))

    def diagnose(self, outcomes: Sequence[Outcome]) -> str:
        """Return the sentence of the catalogued mistake that gives these outcomes, if any does."""
        has_hidden = any(outcome.case.hidden for outcome in outcomes)
        return diagnose(outcomes, self.hidden.mistakes if has_hidden else self.public.mistakes)

    def recording_of(self, case: Case) -> Recording:
        """Return the recording that holds a case's expected values."""
        return self.hidden if case.hidden else self.public

    def worker_seed(self, case: Case) -> int:
        """Return the seed of the student's own random draws."""
        return _seed("worker", self.seed_offset, self._secret(case), case.id)

    def draw_seed(self, case: Case) -> int:
        """Return the seed of the test's inputs."""
        seed = _seed("draw", self._secret(case), case.id)
        if self.recording_of(case).values.get(case.id):
            return seed
        # A test with no recorded value may hand a drawn seed to the student's generator.
        return (seed + self.seed_offset) % 2**32

    def _secret(self, case: Case) -> str:
        return self.secret_seed if case.hidden else ""

    def _failure(self, error: BaseException, test: Test, calls: Calls) -> Failure:
        if isinstance(error, Failed):
            return error.failure
        if isinstance(error, Misuse) and self.recorder:  # later, an odd result has caused it
            raise Fault(f"{_origin(error, test)}: {error}.") from error
        if isinstance(error, Fault) or not isinstance(error, Exception | pytest.fail.Exception):
            raise error
        if calls.last is None:
            raise Fault(f"{_origin(error, test)}: the test itself failed: {error!r}") from error
        if isinstance(error, AssertionError | pytest.fail.Exception):
            summary = str(error) or "The claim does not hold."
            return Failure(summary, details=calls.describe(), evidence=Evidence("assertion"))
        details = f"{calls.describe()}\ngot      {show(calls.value)}"
        if self.recorder:
            details += f"\n{_origin(error, test)}: {error!r}"
        summary = "The result is not of the form that the docstring describes."
        return Failure(summary, details=details, evidence=Evidence("form"))


def load_suite(assignment: Assignment, *, hidden: bool) -> Suite:
    """Collect the public tests and, with `hidden`, the twins and the hidden tests."""
    hidden_file, hidden_recording, secret_seed = None, Recording(), ""
    if hidden:
        hidden_file, seed_file = assignment.hidden_tests, assignment.course.secret_seed
        if not (hidden_file.is_file() and seed_file.is_file()):
            raise Fault(f"There are no hidden tests here: {hidden_file} is for staff.")
        hidden_recording = load_recording(assignment.hidden_expected)
        secret_seed = seed_file.read_text(encoding="utf-8").strip()
    tests = {test.case.id: test for test in collect(assignment.public_tests, hidden_file)}
    if hidden:  # without them there is no total to rescale, and the manifest has the points
        cases = with_points([test.case for test in tests.values()], assignment)
        tests = {case.id: replace(tests[case.id], case=case) for case in cases}
    return Suite(
        tests=tests,
        public=load_recording(assignment.public_expected),
        hidden=hidden_recording,
        secret_seed=secret_seed,
        draws_tensors="torch" in assignment.imports,
        files_folder=assignment.files_folder,
    )


def _seed(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4], "big")


def _origin(error: BaseException, test: Test) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    inside = [frame for frame in frames if Path(frame.filename).name.startswith("test_")]
    return f"{inside[-1].filename}:{inside[-1].lineno}" if inside else test.place
