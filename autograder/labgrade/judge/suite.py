"""An assignment's pytest files, collected once and then run against any number of workers."""

from __future__ import annotations

import hashlib
import inspect
import os
import sys
import traceback
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
import pytest

from labgrade.judge.diagnosis import diagnose
from labgrade.judge.display import show
from labgrade.judge.draw import Draw
from labgrade.judge.expect import Expect
from labgrade.judge.recording import Recording, load_recording
from labgrade.judge.student import Calls, Failed, Student, Worker
from labgrade.model.course import Assignment
from labgrade.model.errors import Fault
from labgrade.model.result import Case, Evidence, Failure, Outcome
from labgrade.submission.program import Program
from labgrade.testing import Declaration

_UNUSED_PLUGINS = """terminal debugging unittest capture skipping legacypath tmpdir monkeypatch
    recwarn pastebin assertion junitxml doctest cacheprovider setuponly setupplan stepwise
    unraisableexception threadexception warnings logging faulthandler subtests"""


@dataclass(frozen=True)
class Test:
    case: Case
    item: pytest.Function
    declaration: Declaration

    @property
    def place(self) -> str:
        return _place(self.item)


class Suite:
    def __init__(self, assignment: Assignment, *, hidden: bool) -> None:
        self._tensors = "torch" in assignment.imports
        self._plugin = _Plugin()
        self.secret = ""
        files = [assignment.public_tests]
        if hidden:
            if not (assignment.hidden_tests.is_file() and assignment.course.secret_seed.is_file()):
                raise Fault(
                    f"There are no hidden tests here: {assignment.hidden_tests} is for staff."
                )
            self.secret = assignment.course.secret_seed.read_text(encoding="utf-8").strip()
            files.append(assignment.hidden_tests)
        self.tests = _tests(self._plugin.collect(files), assignment.public_tests, hidden)
        self._by_id = {test.case.id: test for test in self.tests}
        self.recordings = {
            False: load_recording(assignment.public_expected),
            True: load_recording(assignment.hidden_expected) if hidden else Recording(),
        }
        self.recording = False  # set by release, which runs the reference
        self.used: dict[str, set[str]] = defaultdict(set)  # noted while recording
        self.worker_seed = 0  # other values try a random answer on other draws

    def run(self, case: Case, worker: Worker, program: Program, names: tuple[str, ...]) -> Outcome:
        secret, recorded = self.secret if case.hidden else "", self.recordings[case.hidden].values
        test = self._by_id.get(case.id)
        if test is None or not (self.recording or case.id in recorded):
            raise Fault("The tests have changed since their last release. Run `labgrade release`.")
        calls = Calls(worker, program, names, _seed("worker", self.worker_seed, secret, case.id))
        expect = Expect(calls, recorded.get(case.id, []), recording=self.recording)
        # A test with no recorded value may hand a drawn seed to the student's generator.
        shift = 0 if recorded.get(case.id) else self.worker_seed
        draw = partial(Draw, (_seed("draw", secret, case.id) + shift) % 2**32, self._tensors)
        error = self._plugin.run(test.item, student=Student(calls), expect=expect, draw=draw)
        if self.recording:
            recorded[case.id] = expect.values
            self.used[case.exercise].update(calls.used)
        # A test that loops over the student's result must not pass because that is empty.
        if error is None and len(expect.values) < len(recorded[case.id]):
            error = LookupError("fewer values than the reference gave")
        if error is None:
            return Outcome(case)
        if isinstance(error, Failed):
            failure = error.failure
        elif isinstance(error, Fault) or not isinstance(error, Exception | pytest.fail.Exception):
            raise error
        elif calls.last is None:
            raise Fault(f"{_origin(error, test)}: the test itself failed: {error!r}") from error
        elif isinstance(error, AssertionError | pytest.fail.Exception):
            summary = str(error) or "The claim does not hold."
            failure = Failure(summary, details=calls.describe(), evidence=Evidence("assertion"))
        else:
            cause = f"\n{_origin(error, test)}: {error!r}" if self.recording else ""
            failure = Failure(
                "The result is not of the form that the docstring describes.",
                details=f"{calls.describe()}\ngot      {show(calls.value)}{cause}",
                evidence=Evidence("form"),
            )
        return Outcome(case, replace(failure, printed=calls.printed))

    def diagnose(self, outcomes: list[Outcome]) -> str:
        hidden = any(outcome.case.hidden for outcome in outcomes)
        return diagnose(outcomes, self.recordings[hidden].mistakes)


class _Plugin:
    """Supplies the fixtures, and takes each test's exception in place of pytest's report."""

    def __init__(self) -> None:
        self._items: list[pytest.Function] = []
        self._fixtures: dict[str, Any] = {}
        self._error: BaseException | None = None
        self._problems: list[str] = []

    def collect(self, files: list[Path]) -> list[pytest.Function]:
        for file in files:
            sys.modules.pop(file.stem, None)  # it may have changed, or be another course's
        root = os.path.commonpath([file.parent for file in files])
        options = ["-c", os.devnull, "--rootdir", root, "--noconftest", "--collect-only"]
        options += ["--import-mode=append", *(f"-pno:{name}" for name in _UNUSED_PLUGINS.split())]
        with _isolated():
            code = pytest.main([*map(str, files), *options], plugins=[self])
        if self._problems or code not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            raise Fault(
                "\n".join([f"The tests in {files[0].parent} do not load.", *self._problems])
            )
        for file in files:
            cloudpickle.register_pickle_by_value(sys.modules[file.stem])  # workers cannot read it
        return self._items

    def run(self, item: pytest.Function, **fixtures: Any) -> BaseException | None:
        self._fixtures, self._error = fixtures, None
        item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        return self._error

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        parser.addoption("--tb", dest="tbstyle", default="short")  # the terminal plugin's

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._problems.append(str(report.longrepr))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._items = [
            item
            for item in session.items
            if isinstance(item, pytest.Function) and item.function.__module__ == item.path.stem
        ]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Any:
        if call.excinfo and self._error is None:
            self._error = call.excinfo.value
        outcome: Any = "failed" if call.excinfo else "passed"
        return pytest.TestReport(item.nodeid, ("", None, ""), {}, outcome, None, call.when)  # type: ignore[arg-type,unused-ignore]

    @pytest.fixture
    def student(self) -> Any:
        return self._fixtures["student"]

    @pytest.fixture
    def expect(self) -> Any:
        return self._fixtures["expect"]

    @pytest.fixture
    def draw(self) -> Any:
        return self._fixtures["draw"]()


def _tests(items: list[pytest.Function], public_file: Path, twins: bool) -> list[Test]:
    runs = Counter(item.function for item in items)
    tests, repeats = [], []
    for item in items:
        function, hidden = item.function, item.path.name != public_file.name
        declaration, claim = getattr(function, "__exercise__", None), inspect.getdoc(function)
        if declaration is None or not claim or not hasattr(function, "__weight__"):
            raise Fault(f"{_place(item)}: a test needs @exercise, @weight and a docstring.")
        case = Case(
            id=f"hidden:{item.name}" if hidden else item.name,
            exercise=declaration.name,
            claim=" ".join(claim.partition("\n\n")[0].split()),
            points=function.__weight__ / runs[function],
            hidden=hidden,
        )
        tests.append(Test(case, item, declaration))
        if twins and case.points and not hidden and "draw" in item.fixturenames:
            twin = replace(case, id=f"twin:{case.id}", hidden=True, twin_of=case.id)
            repeats.append(Test(twin, item, declaration))
    return sorted(repeats + tests, key=lambda test: test.case.hidden)


@contextmanager
def _isolated() -> Iterator[None]:
    """Keep the user's pytest settings out of the grading, and the tests' folders off the path."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        patch.delenv("PYTEST_ADDOPTS", raising=False)
        patch.delenv("PYTEST_PLUGINS", raising=False)
        patch.setattr(sys, "path", list(sys.path))
        patch.setattr(sys, "dont_write_bytecode", True)  # an edit within a second would be missed
        yield


def _seed(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4], "big")


def _place(item: pytest.Function) -> str:
    return f"{item.path}:{item.function.__code__.co_firstlineno}"


def _origin(error: BaseException, test: Test) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    inside = [frame for frame in frames if Path(frame.filename).name.startswith("test_")]
    return f"{inside[-1].filename}:{inside[-1].lineno}" if inside else test.place
