"""The parts of `make bench` that need neither nbgrader nor Otter."""

import subprocess
import sys
from textwrap import dedent

from support import ROOT

# In a process of its own, since the clock adopts orphans and waits for every child.
SCRIPT = """
    import sys
    from functools import partial
    from pathlib import Path

    import pytest

    from benchmarks.clock import Invalid, Time, timed
    from benchmarks.graders import plain
    from benchmarks.kit import Kit
    from benchmarks.race import Run, race
    from benchmarks.submissions import Submissions
    from benchmarks.table import Row
    from labgrade.model.course import find_course

    folder, assignment = Path(sys.argv[1]), find_course().assignment("a5")

    orphan = "import os, time\\nif not os.fork():\\n    while time.process_time() < 0.3: pass"
    assert timed([sys.executable, "-c", orphan], folder)[0].cpu >= 0.29

    work = Submissions(assignment).in_turn(3)
    assert len({str(each.notebook) for each in work}) == 3
    harness = partial(plain.gradescope, Kit(assignment, folder / "kit"), folder)
    assert race({"plain": harness}, work[:2])["plain"].cpu > 0
    with pytest.raises(Invalid, match="lenient passed a wrong notebook"):
        race({"lenient": lambda notebook: Run(Time(1), True)}, work)

    row = Row("job", Time(1, 2), {"slow": Time(9, 9), "fast": Time(1.5, 1)}, times_faster=2)
    assert (row.ratio, row.target) == ("1.50x (0.50x) as fast", ("2x as fast", False))
"""


def test_it_counts_orphans_checks_verdicts_and_judges_by_the_fastest_peer(tmp_path):
    command = [sys.executable, "-c", dedent(SCRIPT), tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
