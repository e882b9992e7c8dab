"""Time labgrade beside nbgrader, Otter and a plain gradescope-utils harness."""

from __future__ import annotations

import argparse
import os
import platform
import site
import sys
import time
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.clock import Invalid
from benchmarks.extras import extras
from benchmarks.graders.ours import Labgrade
from benchmarks.jobs import Sizes, compare
from benchmarks.kit import Kit
from benchmarks.table import print_rows
from labgrade.classroom.pool import cores
from labgrade.model.course import Assignment, find_course
from labgrade.model.errors import Fault, Refusal

_PACKAGES = ("torch", "nbgrader", "otter-grader", "gradescope-utils")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("assignment", nargs="?", help="default: all")
    parser.add_argument("--peers", type=Path, required=True, help="the environment with Otter")
    parser.add_argument("--runs", type=int, default=Sizes.runs, help="for each median")
    parser.add_argument("--students", type=int, default=Sizes.students, help="in the class")
    parser.add_argument("--sample", type=int, default=Sizes.sample, help="of them, for nbgrader")
    parser.add_argument("--extras", action="store_true", help="time what has no peer instead")
    given = parser.parse_args()
    if given.runs < 2 or min(given.students, given.sample) < 1:
        parser.error("it takes 2 runs, a solved notebook and a wrong one, and 1 student or more")
    sizes, peers = Sizes(given.runs, given.students, given.sample), given.peers.resolve()
    assignments, start = find_course().select(given.assignment), time.monotonic()

    print(f"{cores()} cores, Python {platform.python_version()}, {_versions(peers)}")
    print("Seconds by the clock (and of CPU time, in all processes).")
    print(f"Medians of {sizes.runs} interleaved runs, or of as few as 2 for a slow grader.")
    for assignment in assignments:
        _measure(assignment, peers, sizes, only_extras=given.extras)
    print(f"Every verdict was as it should be. This took {time.monotonic() - start:.0f} s.")


def _measure(assignment: Assignment, peers: Path, sizes: Sizes, *, only_extras: bool) -> None:
    with TemporaryDirectory() as scratch, TemporaryDirectory() as container:
        folder, load = Path(scratch), os.getloadavg()[0]
        kit = Kit(assignment, folder / "kit")
        counts = f"{len(kit.tests[False])} public and {len(kit.tests[True])} hidden tests"
        print(f"\n{assignment.name}: {counts}", flush=True)
        ours = Labgrade(kit, folder / "labgrade", Path(container))
        print_rows(
            extras(assignment, ours, folder, sizes.runs)
            if only_extras
            else compare(kit, ours, folder, peers, sizes)
        )
        print(f"Load average: {load:.2f} before, {os.getloadavg()[0]:.2f} after.", flush=True)


def _versions(peers: Path) -> str:
    path = [*sys.path, *site.getsitepackages([str(peers)])]
    found = {each.name.replace("_", "-"): each.version for each in distributions(path=path)}
    return ", ".join(f"{name} {found.get(name, 'missing')}" for name in _PACKAGES)


if __name__ == "__main__":
    try:
        main()
    except (Invalid, Fault, Refusal) as problem:
        sys.exit(str(problem))
