"""Grades generated notebooks, and compares the grades with what IPython left."""

import multiprocessing
import tempfile
import traceback
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent, shorten

from differential.catalogue import Habit
from differential.generator import NUMPY_LAB, TORCH_LAB, Notebook
from differential.labs import ROOT
from differential.oracle import Verdict, run_in_ipython
from labgrade.grading.grader import open_grader
from labgrade.model.course import load_course
from labgrade.model.result import Result

BATCH = 150  # notebooks for one grader
_SHOWN_LINES = 70  # of a cell


@dataclass(frozen=True)
class Comparison:
    """One notebook's verdicts from IPython, and the ways in which the grader disagrees."""

    notebook: Notebook
    verdicts: dict[str, Verdict]
    disagreements: list[str]

    def as_meant(self, exercise: str) -> bool:
        """Return whether IPython left what the exercise's habits were meant to leave."""
        state = self.verdicts[exercise].state
        if exercise in self.notebook.exercises_with("wrong"):
            return state == "wrong"
        if exercise in self.notebook.exercises_with("accident"):
            return state != "right"
        return state == "right"

    def working_habits(self) -> set[Habit]:
        """Return the habits whose exercise came out as meant."""
        return {habit for habit, exercise in self.notebook.habits if self.as_meant(exercise)}

    def describe(self) -> str:
        """Return the seed, the disagreements, the habits, and the student's cells and files."""
        notebook = self.notebook
        lines = [f"==== seed {notebook.seed}, {notebook.lab.name}", *self.disagreements, "Habits:"]
        lines += [f"  {exercise}, {habit}" for habit, exercise in notebook.habits]
        cells = {f"cell {i}": c.source for i, c in enumerate(notebook.cells, 1) if c.changed}
        for title, text in {**cells, **notebook.files}.items():
            rows = text.splitlines()
            if len(rows) > _SHOWN_LINES:
                rows[_SHOWN_LINES - 10 : -10] = [f"[{len(rows) - _SHOWN_LINES} lines left out]"]
            lines += [f"---- {title}", indent("\n".join(rows), "    ")]
        return "\n".join(lines)


def disagreements(notebook: Notebook, verdicts: dict[str, Verdict], result: Result) -> list[str]:
    """List the right answers that lost points, and the deliberately wrong ones that lost none.

    An answer that was spoilt by accident may get any grade, since the grader forgives some.
    """
    if result.refusal:
        return [f"The grader refused the notebook: {result.refusal}"]
    graded = {exercise.name: exercise for exercise in result.exercises}
    found = []
    for name, verdict in verdicts.items():
        exercise = graded[name]
        assert exercise.points and any(outcome.case.hidden for outcome in exercise.outcomes)
        grade = f"but gets {exercise.score:g} of {exercise.points:g}"
        if verdict.state == "right" and exercise.score < exercise.points:
            reason = shorten(exercise.failures[0].failure.summary, 200)
            found.append(
                f"{name} is right in IPython {verdict.note}".strip() + f", {grade}: {reason}"
            )
        meant_wrong = verdict.state == "wrong" and name in notebook.exercises_with("wrong")
        if meant_wrong and exercise.score == exercise.points:
            found.append(f"{name} is wrong in IPython, {grade}")
    return found


def compare(notebooks: Iterable[Notebook], processes: int) -> Iterator[Comparison]:
    """Run each notebook in IPython and through the grader. The results come lab by lab."""
    notebooks = list(notebooks)
    for lab in (NUMPY_LAB, TORCH_LAB):
        own = [notebook for notebook in notebooks if notebook.lab.name == lab]
        count = min(len(own), processes * (1 + len(own) // (processes * BATCH)))
        batches = [own[start::count] for start in range(count)]
        with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
            for comparisons in pool.map(_compare_batch, batches):
                yield from comparisons


def _compare_batch(notebooks: list[Notebook]) -> list[Comparison]:
    comparisons = []
    assignment = load_course(ROOT).assignment(notebooks[0].lab.name)
    with open_grader(assignment, hidden=True) as grader:
        for notebook, verdicts in zip(notebooks, run_in_ipython(notebooks), strict=True):
            with tempfile.TemporaryDirectory(prefix="differential-") as folder:
                path = notebook.save(Path(folder))
                try:
                    result = grader.grade(path)
                except Exception:
                    found = [f"The grader crashed:\n{traceback.format_exc(limit=-3)}"]
                else:
                    found = disagreements(notebook, verdicts, result)
            comparisons.append(Comparison(notebook, verdicts, found))
    return comparisons


def share_as_meant(comparisons: list[Comparison]) -> float:
    """Return the share of the exercises with habits that IPython left as they were meant."""
    outcomes = [
        comparison.as_meant(exercise)
        for comparison in comparisons
        for exercise in {exercise for _, exercise in comparison.notebook.habits}
    ]
    return sum(outcomes) / len(outcomes)
