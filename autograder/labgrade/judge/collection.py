"""Have pytest collect an assignment's tests, and run one of them with our fixtures."""

from __future__ import annotations

import inspect
import math
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any

import cloudpickle
import pytest

from labgrade.model.errors import Fault
from labgrade.model.result import Case
from labgrade.testing import Declaration

_UNUSED_PLUGINS = """terminal debugging unittest capture skipping legacypath tmpdir monkeypatch
    recwarn pastebin assertion junitxml doctest cacheprovider setuponly setupplan stepwise
    unraisableexception threadexception warnings logging faulthandler subtests"""


@dataclass(frozen=True)
class Test:
    """A case, with the pytest item that runs it."""

    case: Case
    item: pytest.Function
    declaration: Declaration

    @property
    def place(self) -> str:
        """Its file and line."""
        return _place(self.item)

    def run(self, **fixtures: Callable[[], Any]) -> BaseException | None:
        """Run it with the fixtures that these functions make, and return what it raised."""
        self.item.stash[_FIXTURES], self.item.stash[_RAISED] = fixtures, None
        self.item.ihook.pytest_runtest_protocol(item=self.item, nextitem=None)
        raised = self.item.stash[_RAISED]
        self.item.stash[_FIXTURES], self.item.stash[_RAISED] = {}, None
        return raised


_FIXTURES = pytest.StashKey[dict[str, Callable[[], Any]]]()
_RAISED = pytest.StashKey[BaseException | None]()


def collect(public_file: Path, hidden_file: Path | None = None) -> list[Test]:
    """Return the tests, public ones first. With a hidden file, the public ones' twins come too."""
    items = _collect_items([public_file, hidden_file] if hidden_file else [public_file])
    runs = Counter(item.function for item in items)
    public, twins, hidden = [], [], []
    for item in items:
        function, is_hidden = item.function, item.path.name != public_file.name
        declaration, claim = getattr(function, "__exercise__", None), inspect.getdoc(function)
        if declaration is None or not claim or not hasattr(function, "__weight__"):
            raise Fault(f"{_place(item)}: a test needs @exercise, @weight and a docstring.")
        weight = function.__weight__
        if not (isinstance(weight, Real) and 0 <= float(weight) < math.inf):
            raise Fault(f"{_place(item)}: a weight is a number, 0 or more.")
        case = Case(
            id=item.name,
            exercise=declaration.name,
            claim=" ".join(claim.partition("\n\n")[0].split()),
            points=float(weight) / runs[function],
        )
        if is_hidden:
            hidden.append(
                Test(replace(case, id=f"hidden:{case.id}", hidden=True), item, declaration)
            )
            continue
        public.append(Test(case, item, declaration))
        if hidden_file and "draw" in item.fixturenames:
            twin = replace(case, id=f"twin:{case.id}", hidden=True, twin_of=case.id)
            twins.append(Test(twin, item, declaration))
    _require_own_ids([*public, *hidden])
    return [*public, *twins, *hidden]


def _require_own_ids(tests: Sequence[Test]) -> None:
    first: dict[str, Test] = {}
    for test in tests:
        other = first.setdefault(test.case.id, test)
        if other is not test:
            raise Fault(
                f"{test.place}: the id `{test.item.name}` is taken by the test at {other.place}. "
                "Rename one of them."
            )


def _collect_items(files: Sequence[Path]) -> list[pytest.Function]:
    for file in files:
        sys.modules.pop(file.stem, None)  # it may have changed, or be another course's
    plugin = _Plugin(files)
    options = ["-c", os.devnull, "--rootdir", files[0].anchor, "--noconftest", "--collect-only"]
    options += ["--import-mode=append", *(f"-pno:{name}" for name in _UNUSED_PLUGINS.split())]
    with _isolated():
        code = pytest.main(options, plugins=[plugin])
    if plugin.problems or code not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        raise Fault("\n".join([f"The tests in {files[0].parent} do not load.", *plugin.problems]))
    for file in files:
        cloudpickle.register_pickle_by_value(sys.modules[file.stem])  # workers cannot read it
    return plugin.items


class _Plugin:
    """Supplies the fixtures, and takes each test's exception in place of pytest's report."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._files = files
        self.items: list[pytest.Function] = []
        self.problems: list[str] = []

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        parser.addoption("--tb", dest="tbstyle", default="short")  # the terminal plugin's

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool:
        """As arguments, paths could hold no `[`, and every folder above them would be listed."""
        for file in self._files:
            for item in session.genitems(pytest.Module.from_parent(session, path=file)):
                # One that a hidden file imports from the public file is not a test of its own.
                if isinstance(item, pytest.Function) and item.function.__module__ == file.stem:
                    self.items.append(item)
        return True

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.problems.append(str(report.longrepr))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Any:
        if call.excinfo and item.stash[_RAISED] is None:
            item.stash[_RAISED] = call.excinfo.value
        outcome: Any = "failed" if call.excinfo else "passed"
        return pytest.TestReport(item.nodeid, ("", None, ""), {}, outcome, None, call.when)  # type: ignore[arg-type,unused-ignore]

    @pytest.fixture
    def student(self, request: pytest.FixtureRequest) -> Any:
        return request.node.stash[_FIXTURES]["student"]()

    @pytest.fixture
    def expect(self, request: pytest.FixtureRequest) -> Any:
        return request.node.stash[_FIXTURES]["expect"]()

    @pytest.fixture
    def draw(self, request: pytest.FixtureRequest) -> Any:
        return request.node.stash[_FIXTURES]["draw"]()

    @pytest.fixture
    def files(self, request: pytest.FixtureRequest) -> Any:
        return request.node.stash[_FIXTURES]["files"]()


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


def _place(item: pytest.Function) -> str:
    return f"{item.path}:{inspect.unwrap(item.function).__code__.co_firstlineno}"
