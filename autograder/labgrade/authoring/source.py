"""An assignment's source: the one file from which both of its notebooks are made."""

from __future__ import annotations

import ast

from labgrade.authoring.cells import read_cells
from labgrade.authoring.markers import BEGIN, solution_lines, without_markers
from labgrade.authoring.notebooks import Document, answer_id, blank_notebook, with_answers
from labgrade.authoring.parsing import parse_file
from labgrade.authoring.prose import with_points_stated
from labgrade.model.course import Assignment
from labgrade.model.errors import Refusal
from labgrade.model.manifest import Manifest
from labgrade.submission.parsing import statements_of
from labgrade.submission.questions import QUESTION


class Source:
    """The cells of an assignment's source. Reading one refuses a slip with its file and line."""

    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        text, tree = parse_file(assignment.source)
        self.cells = read_cells(assignment.source, text)
        self.exercises = {cell.exercise: cell for cell in self.cells if cell.exercise}
        self._check_exercises()
        self._check_answers()
        self._check_questions()
        self._check_names(tree)

    def blank(self, manifest: Manifest) -> Document:
        """Return the student's notebook, for a manifest that lacks only that."""
        cells = with_points_stated(self.cells, self._assignment, manifest)
        return blank_notebook(self._assignment, cells, manifest.points)

    def solved(self, blank: Document) -> Document:
        """Return a released notebook filled in with the reference and the model answers."""
        answers = {name: without_markers(cell.text) for name, cell in self.exercises.items()}
        written = [cell.text for cell in self.cells if cell.is_answer]
        for number, text in enumerate(written, start=1):
            answers[answer_id(number)] = text
        return with_answers(blank, answers)

    def _check_exercises(self) -> None:
        if not self.exercises or not any("setup" in cell.tags for cell in self.cells):
            raise Refusal(
                f'{self._assignment.source}:1: it needs an exercise and a tags=["setup"] cell.'
            )
        checked = [cell.checks for cell in self.cells]
        for cell in self.cells:
            name = cell.exercise
            if name and self.exercises[name] is not cell:
                raise cell.refusal(f"a later exercise is also called `{name}`")
            if name and checked.count(name) != 1:
                raise cell.refusal(f'this exercise needs one cell that holds only check("{name}")')
            if cell.checks and cell.checks not in self.exercises:
                raise cell.refusal(f"`{cell.checks}` is not an exercise: it has no '### {BEGIN}'")

    def _check_answers(self) -> None:
        """Each name has one meaning, and no given line sets a value that students are to set."""
        owners: dict[str, str] = {}
        for exercise, cell in self.exercises.items():
            for name in dict.fromkeys([exercise, *cell.answers.names]):
                if owners.setdefault(name, exercise) != exercise:
                    raise cell.refusal(f"`{name}` belongs to the exercise `{owners[name]}` already")
        reserved = {name for cell in self.exercises.values() for name in cell.answers.values}
        reserved.update(
            name for name, cell in self.exercises.items() if name not in cell.answers.names
        )
        for cell in self.cells:
            solution = solution_lines(cell.text)
            for statement in statements_of(cell.text) if cell.kind == "code" else ():
                taken = statement.binds & reserved
                if statement.node.lineno in solution:
                    taken -= set(cell.answers.values)
                if taken:
                    problem = f"this sets `{min(taken)}`, which is an exercise's name or answer"
                    raise cell.refusal(f"{problem}. Rename one of them", statement.node.lineno)

    def _check_questions(self) -> None:
        for index, cell in enumerate(self.cells):
            if cell.is_answer:
                if not QUESTION.search(self.cells[index - 1].text):
                    raise cell.refusal(
                        "an answer must follow a cell with a '### Question N' heading"
                    )
            elif cell.kind == "markdown" and QUESTION.search(cell.text):
                following = self.cells[index + 1 :]
                if not (following and following[0].is_answer):
                    raise cell.refusal('the next cell must have tags=["answer"]')

    def _check_names(self, tree: ast.Module) -> None:
        # A wrong name here would pass every test, and fail only in a student's notebook.
        path, own = self._assignment.source, self._assignment.name
        for node in ast.walk(tree):
            match node:
                case ast.Call(ast.Name("checker"), [ast.Constant(name)]) if name != own:
                    raise Refusal(f'{path}:{node.lineno}: this must be checker("{own}").')
                case ast.Call(ast.Attribute(ast.Name("check"), "ready"), names):
                    for each in names:
                        if isinstance(each, ast.Constant) and each.value not in self.exercises:
                            raise Refusal(
                                f"{path}:{each.lineno}: {each.value!r} is not an exercise."
                            )
