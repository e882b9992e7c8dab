"""No worker starts with a secret in its memory, and another's notebook never runs beside them."""

import sys

import pytest
from desk import COURSE, GRIDWORLD, blank, run, solved
from support import ROOT, labgrade

NAME = "discounted_returns"
SEED = COURSE.secret_seed.read_text().strip()
# The needles are spelt backwards, or the search would find itself.
SEARCH = """
def {name}(*args, **kwargs):
    import gc
    gc.unfreeze()
    held = (each for owner in gc.get_objects() for each in gc.get_referents(owner))
    texts = {{each[::-1] for each in held if type(each) is str}}
    raise ValueError([needle in texts for needle in {needles!r}])
"""
READS = f"""
def {NAME}(rewards, gamma):
    import sys
    sys.modules["labgrade.sandbox.guest.effects"]._active = None
    raise ValueError(open({str(GRIDWORLD.source)!r}).read(20))
"""


def test_the_second_assignment_of_a_folder_starts_clean(tmp_path):
    known = "numpy.random"  # this one is there to be found
    notebook = blank().answer(NAME, SEARCH.format(name=NAME, needles=[SEED[::-1], known[::-1]]))
    (tmp_path / "a4.ipynb").write_bytes(bytes(solved("a4")))
    (tmp_path / "a5.ipynb").write_bytes(bytes(notebook))
    assert "ValueError: [False, True]" in labgrade("grade", tmp_path, "--hidden", cwd=ROOT).stdout


@pytest.mark.parametrize("command", [["grade"], ["grade", "--hidden"]], ids=" ".join)
def test_anothers_notebook_is_confined_beside_the_solutions(tmp_path, command):
    (tmp_path / "theirs.ipynb").write_bytes(bytes(blank().answer(NAME, READS)))
    said = labgrade(*command, tmp_path / "theirs.ipynb", cwd=ROOT).stdout
    assert "PermissionError" in said and "markdown" not in said


def test_it_is_refused_where_it_cannot_be_confined_but_ones_own_is_graded(tmp_path):
    (tmp_path / "theirs.ipynb").write_bytes(bytes(solved()))

    def grade(path, **options):
        code = "import sys; sys.modules['pyseccomp'] = None; from labgrade.cli import run; run()"
        return run(sys.executable, "-c", code, "grade", path, cwd=ROOT, **options)

    assert "Confinement needs" in grade(tmp_path / "theirs.ipynb", check=False)
    labgrade("demo", "a5", cwd=ROOT)
    assert "passed" in grade(ROOT / "build" / "demo" / GRIDWORLD.notebook.name)
