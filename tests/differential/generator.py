"""Composes a notebook from habits. The same seed and catalogue give the same notebook."""

import json
import random
from dataclasses import dataclass, field
from pathlib import Path

from differential.catalogue import Habit, all_habits, fields_for, fill, with_lines_inside
from differential.labs import Exercise, Lab, load_lab

NUMPY_LAB, TORCH_LAB = "a5_gridworld", "a4_distillation"
TORCH_SHARE = 0.15
SLOW_EVERY = 50  # one notebook in this many has a slow habit
JOIN_CHANCE = 0.25
# The kinds of habit in the order that they build on one another, and a chance for each draw.
CHANCES = {
    "dependency": (0.7, 0.3),
    "draft": (0.3,),
    "definition": (0.75,),
    "rebinding": (0.4, 0.15),
    "wrong": (0.2,),
    "accident": (0.05,),
    "scribble": (0.8, 0.5, 0.2),
}
# IPython is spared the given cells that draw pictures or load data.
_COSTLY = ("figure, panels = ", "show(", "train_images, ")


@dataclass(eq=False)
class Cell:
    """A given or added cell."""

    source: str
    given: dict = field(default_factory=dict)  # the released cell, if it began as one
    flag: str = ""
    changed: bool = True
    runs: bool = True  # in the oracle


@dataclass
class Notebook:
    """A generated notebook, and the files beside it."""

    seed: int
    lab: Lab
    cells: list[Cell]
    files: dict[str, str] = field(default_factory=dict)
    habits: list[tuple[Habit, str]] = field(default_factory=list)  # each with its exercise
    keeps_ids: bool = True
    named_by_file: bool = False  # whether the grader is given the notebook's path, or its folder's

    def exercises_with(self, kind: str) -> set[str]:
        """Return the exercises that have a habit of this kind."""
        return {name for habit, name in self.habits if habit.kind == kind}

    def save(self, folder: Path) -> Path:
        """Write the notebook and its files, and return the path to grade."""
        cells = []
        for number, cell in enumerate(self.cells):
            saved = {"cell_type": "code", "id": f"added-{number}", "metadata": {}}
            saved |= {**cell.given, "source": cell.source}
            if saved["cell_type"] == "code":
                saved |= {"execution_count": None, "outputs": []}
            if not self.keeps_ids:
                saved |= {"id": f"cell-{number}", "metadata": {}}
            cells.append(saved)
        path = folder / f"{self.lab.name}.ipynb"
        document = json.dumps({**self.lab.document, "cells": cells}, indent=1)
        for name, text in {**self.files, path.name: document}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text + "\n", encoding="utf-8")
        return path if self.named_by_file else folder


def generate(seed: int) -> Notebook:
    """Return a solved notebook with several habits on each of several exercises."""
    rng = random.Random(seed)
    lab = load_lab(TORCH_LAB if rng.random() < TORCH_SHARE else NUMPY_LAB)
    exercises = list(lab.exercises.values())
    # The class has habits of its own, so it is picked more often.
    weights = [3 if "class" in each.traits else 1 for each in exercises]
    picked = rng.choices(exercises, weights, k=rng.randint(2, 5))
    plan = {exercise: _draw_habits(rng, exercise) for exercise in dict.fromkeys(picked)}
    if seed % SLOW_EVERY == SLOW_EVERY - 1:
        slow = [habit for habit in all_habits() if habit.slow]
        habit = slow[seed // SLOW_EVERY % len(slow)]
        if habit.suits(picked[0]):
            plan[picked[0]] = [habit]
    writer = _Writer(seed, lab, rng)
    for exercise, habits in plan.items():
        writer.apply(exercise, habits)
    writer.join_cells()
    writer.notebook.keeps_ids = rng.random() < 0.85
    writer.notebook.named_by_file = rng.random() < 0.3
    return writer.notebook


def generate_single(seed: int) -> Notebook:
    """Return a solved notebook with one habit. Successive seeds go through the catalogue."""
    rng = random.Random(seed)
    habit = all_habits()[seed % len(all_habits())]
    lab = load_lab(TORCH_LAB if "a4" in habit.tags else NUMPY_LAB)
    writer = _Writer(seed, lab, rng)
    writer.apply(rng.choice([e for e in lab.exercises.values() if habit.suits(e)]), [habit])
    return writer.notebook


def _draw_habits(rng: random.Random, exercise: Exercise) -> list[Habit]:
    suitable = [habit for habit in all_habits() if habit.suits(exercise) and not habit.slow]
    habits = []
    for kind, chances in CHANCES.items():
        choices = [habit for habit in suitable if habit.kind == kind]
        # A habit that few exercises can have would otherwise be rare.
        weights = [1 if habit.tags <= {"function"} else 3 for habit in choices]
        count = sum(rng.random() < chance for chance in chances)
        habits += rng.choices(choices, weights, k=count)
    if any(habit.kind == "definition" and habit.mentions("$module") for habit in habits):
        # An answer in a file cannot see the notebook's names.
        habits = [habit for habit in habits if habit.kind != "dependency"]
    if any(habit.kind == "wrong" for habit in habits):
        habits = [habit for habit in habits if habit.kind != "accident"]
    return habits


class _Writer:
    """Starts from the solved notebook, and puts each habit's parts in their places."""

    def __init__(self, seed: int, lab: Lab, rng: random.Random) -> None:
        self.lab, self.rng = lab, rng
        self.cells: list[Cell] = []
        for given in lab.document["cells"]:
            source = "".join(given["source"])
            if given["id"] in lab.exercises:
                source = lab.exercises[given["id"]].right
            runs = given["cell_type"] == "code" and not source.startswith(_COSTLY)
            self.cells.append(Cell(source, given, changed=False, runs=runs))
        self.imports = next(cell for cell in self.cells if cell.source == lab.imports)
        self.notebook = Notebook(seed, lab, self.cells)

    def apply(self, exercise: Exercise, habits: list[Habit]) -> None:
        """Give an exercise its habits, which come in the order of their kinds."""
        own = next(cell for cell in self.cells if cell.given.get("id") == exercise.name)
        right, latest = exercise.right, own
        for habit in habits:
            self.notebook.habits.append((habit, exercise.name))
            fields = {**fields_for(self.lab, exercise, right), "n": str(len(self.notebook.habits))}
            if habit.kind == "definition":
                own.source = exercise.stub
            previous = self.imports
            for part in habit.parts:
                text = fill(part.text, fields)
                flag = "alone" if text.startswith("%%") else part.detail
                if part.place == "file":
                    self.notebook.files[fill(part.detail, fields)] = text
                elif part.place == "inside":
                    right = with_lines_inside(right, text)
                    own.source, own.changed = right, True
                elif part.place == "here":
                    own.source, own.flag, own.changed = text, flag, True
                    previous = own
                else:
                    cell = Cell(text, flag=flag)
                    self.cells.insert(self._position(part.place, previous, own, latest), cell)
                    previous = cell
            if habit.kind != "dependency":
                latest = max(latest, previous, key=self.cells.index)

    def _position(self, place: str, previous: Cell, own: Cell, latest: Cell) -> int:
        start, end = self.cells.index(previous) + 1, len(self.cells)
        if place == "above":
            return self._near(self.cells.index(own), start)
        if place == "below":
            return self._near(max(start, self.cells.index(latest) + 1), end)
        if place == "anywhere":
            return self.rng.randint(start, end)
        return {"first": 0, "next": start, "last": end}[place]

    def _near(self, nearest: int, farthest: int) -> int:
        """Return `nearest` half of the time, and otherwise any position up to `farthest`."""
        if self.rng.random() < 0.5:
            return nearest
        return self.rng.randint(*sorted([nearest, farthest]))

    def join_cells(self) -> None:
        """Join some of the student's cells to their neighbours, given ones included."""
        for index in reversed(range(len(self.cells) - 1)):
            upper, lower = self.cells[index : index + 2]
            allowed = upper.runs and lower.runs and not upper.flag and lower.flag != "alone"
            if allowed and (upper.changed or lower.changed) and self.rng.random() < JOIN_CHANCE:
                source = upper.source + self.rng.choice(["\n", "\n\n\n"]) + lower.source
                self.cells[index : index + 2] = [
                    Cell(source, upper.given or lower.given, lower.flag)
                ]
