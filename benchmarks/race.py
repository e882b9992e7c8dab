"""Give graders the same submissions in turn, and believe a time only if the verdict is right."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.clock import Invalid, Time, median
from benchmarks.submissions import Submission
from labgrade.authoring.notebooks import Document

_SECONDS_A_RUN = 2  # so --runs 20 gives a slow peer 40 s


class Run(NamedTuple):
    time: Time
    full_marks: bool | None  # None from a command that grades nothing


Entrant = Callable[[Document], Run]


def race(entrants: Mapping[str, Entrant], submissions: Sequence[Submission]) -> dict[str, Time]:
    """Runs are interleaved, so that a change in the machine's load falls on all alike.

    After the solved and the wrong notebook, an entrant stops once it has had its share of time.
    """
    times: dict[str, list[Time]] = {name: [] for name in entrants}
    share = _SECONDS_A_RUN * len(submissions)
    for number, (notebook, right) in enumerate(submissions):
        for name, entrant in entrants.items():
            if number >= 2 and sum(each.clock for each in times[name]) > share:
                continue
            time, full_marks = entrant(notebook)
            if full_marks not in (right, None):
                verdict = "failed a solved notebook" if right else "passed a wrong notebook"
                raise Invalid(f"{name} {verdict}.")
            times[name].append(time)
    return {name: median(each) for name, each in times.items()}


def has_full_marks(results: Path, points: float) -> bool:
    """Read Gradescope's results.json, and remove it so that it cannot stand for the next run."""
    tests = json.loads(results.read_bytes()).get("tests", [])
    results.unlink()
    score = sum(test.get("score", 0) for test in tests)
    if not score:  # no submission here is that bad
        raise Invalid(f"{results} gave no points at all: {str(tests)[:3000]}")
    return math.isclose(score, points, abs_tol=0.01)
