"""The jobs that the graders are compared on, and labgrade's target for each."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from benchmarks.clock import Invalid, timed
from benchmarks.graders import plain
from benchmarks.graders.nbgrader import Nbgrader
from benchmarks.graders.otter import Otter
from benchmarks.graders.ours import Labgrade
from benchmarks.kit import Kit
from benchmarks.race import Entrant, Run, race
from benchmarks.submissions import Submissions, a_class
from benchmarks.table import Row

_SPAWN = {"LABGRADE_WORKERS": "spawn"}


@dataclass(frozen=True)
class Sizes:
    runs: int = 3
    students: int = 200
    sample: int = 8  # of the class, for nbgrader


def compare(kit: Kit, ours: Labgrade, folder: Path, peers: Path, sizes: Sizes) -> Iterator[Row]:
    name, work = kit.assignment.name, Submissions(kit.assignment)
    nbgrader = Nbgrader(kit, folder / "nbgrader", work.solved())
    otter = Otter(kit, folder / "otter", peers)

    checkers: dict[str, Entrant] = {
        "import torch": lambda _: Run(
            timed([sys.executable, "-c", "import torch"], folder)[0], None
        ),
        "labgrade": ours.check,
        "spawned": lambda notebook: ours.check(notebook, **_SPAWN),
        "nbgrader": nbgrader.check,
        "Otter": otter.check,
    }
    checks = race(checkers, work.in_turn(sizes.runs))
    cold, spawned, torch = map(checks.pop, ["labgrade", "spawned", "import torch"])
    yield Row("a student's check, cold", cold, checks, times_faster=2)
    yield Row("the same, beside the import", cold, {"import torch": torch}, times_as_long=1.4)

    autograders: dict[str, Entrant] = {
        "labgrade": ours.gradescope,
        "gradescope-utils": partial(plain.gradescope, kit, folder / "plain"),
        "nbgrader": nbgrader.gradescope,
        "Otter": otter.gradescope,
    }
    uploads = race(autograders, work.in_turn(sizes.runs))
    yield Row(
        "one Gradescope submission, confined", uploads.pop("labgrade"), uploads, times_faster=2
    )

    yield _class_row(kit, ours, nbgrader, folder, sizes)
    yield Row("save to verdict in watch mode", ours.watch(work.saves()), seconds=0.3)
    solved = work.solved()
    yield Row(
        "check() in a notebook", ours.live(solved), {"Otter": otter.live(solved)}, seconds=0.05
    )
    yield Row("a blank notebook, without torch", ours.idle("grade", name), seconds=0.4)
    yield Row("--help, without torch", ours.idle("--help"), seconds=0.4)
    yield Row("spawned workers: a check, cold", spawned, checks)
    yield Row("spawned workers: save to verdict", ours.watch(work.saves(), **_SPAWN))


def _class_row(kit: Kit, ours: Labgrade, nbgrader: Nbgrader, folder: Path, sizes: Sizes) -> Row:
    notebooks = a_class(kit.assignment, sizes.students, folder / "generated")
    our_time, our_verdicts = ours.grade_class(notebooks)
    sample = {student: notebooks[student] for student in islice(our_verdicts, sizes.sample)}
    whole, verdicts = nbgrader.grade_class(sample)
    # The other way round is no fault: only labgrade retries on the reference's prerequisites.
    if lucky := [student for student in sample if verdicts[student] and not our_verdicts[student]]:
        raise Invalid(f"nbgrader passed {', '.join(lucky)}, which labgrade did not.")
    # Its start-up would weigh more on a sample than on a class, so it is not charged at all.
    theirs = (whole - nbgrader.start_up()).per(len(sample))
    return Row(
        f"a class of {len(our_verdicts)}, per submission",
        our_time.per(len(our_verdicts)),
        {f"nbgrader on {len(sample)}": theirs},
        times_faster=20,
    )
