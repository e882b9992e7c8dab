from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest

from labgrade.course import load_course
from labgrade.grading import Grader
from labgrade.worker.inline import namespace_of

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def reference():
    """`reference(name)` gives a solved notebook's definitions, without running its experiments."""

    @cache
    def load(name):
        program = Grader(load_course(ROOT).assignment(name)).reference
        return SimpleNamespace(**namespace_of(program.plan([*program.exercises, *program.settled_names()])))

    return load
