"""A quick sample of `make differential`, and checks that the comparison can fail."""

import sys
from dataclasses import replace

import pytest

from differential.catalogue import all_habits
from differential.comparison import compare, disagreements, share_as_meant
from differential.generator import NUMPY_LAB, TORCH_LAB, generate, generate_single
from differential.oracle import Verdict
from labgrade.model.result import Case, ExerciseResult, Failure, Outcome, Result

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Confinement needs Linux.")


def assert_agreement(comparisons):
    failed = [each.describe() for each in comparisons if each.disagreements]
    if failed:
        summary = f"The grader disagrees on {len(failed)} of {len(comparisons)} notebooks."
        pytest.fail("\n\n".join([summary, *failed[:3]]), pytrace=False)


def test_the_grader_agrees_with_ipython_on_a_sample():
    comparisons = list(compare(map(generate, range(16)), processes=1))
    assert {each.notebook.lab.name for each in comparisons} == {NUMPY_LAB, TORCH_LAB}
    assert share_as_meant(comparisons) > 0.9
    assert sum(v.state == "wrong" for each in comparisons for v in each.verdicts.values()) >= 5
    assert_agreement(comparisons)


@pytest.mark.slow
def test_each_habit_alone_works_in_ipython_and_the_grader_agrees():
    comparisons = list(compare(map(generate_single, range(len(all_habits()))), processes=2))
    assert set().union(*(each.working_habits() for each in comparisons)) == set(all_habits())
    assert_agreement(comparisons)


def test_every_habit_has_its_own_name_and_can_be_written_out():
    habits = all_habits()
    assert len({str(habit) for habit in habits}) == len(habits)
    for seed, habit in enumerate(habits):
        notebook = generate_single(seed)
        assert any(cell.changed for cell in notebook.cells), habit


def test_a_seed_fixes_the_notebook():
    first, again, other = ([cell.source for cell in generate(seed).cells] for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("kind", "state", "passes", "agrees"),
    [
        ("definition", "right", True, True),
        ("definition", "right", False, False),
        ("wrong", "wrong", True, False),
        ("wrong", "wrong", False, True),
        ("wrong", "right", False, False),
        ("accident", "broken", True, True),
        ("accident", "broken", False, True),
    ],
)
def test_what_counts_as_a_disagreement(kind, state, passes, agrees):
    habit = next(habit for habit in all_habits() if habit.kind == kind)
    notebook = replace(generate(0), habits=[(habit, "f")])
    public = Outcome(Case("public", "f", "It works.", 2))
    hidden = Outcome(Case("hidden", "f", "It works.", 3, hidden=True))
    if not passes:
        hidden = replace(hidden, failure=Failure("Wrong values."))
    result = Result("lab", (ExerciseResult("f", (public, hidden)),))
    assert (not disagreements(notebook, {"f": Verdict(state)}, result)) == agrees
