"""The notebooks that are handed in. No two hold the same code, so no cache can help."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.generate import CODE_ACCIDENTS, _starting_with, generate_class
from labgrade.authoring.markers import without_markers
from labgrade.authoring.notebooks import Document, with_answers
from labgrade.authoring.source import Source
from labgrade.authoring.variants import mistakes
from labgrade.judge.recording import load_recording
from labgrade.model.course import Assignment
from labgrade.model.manifest import load_manifest
from labgrade.model.notebook import cells_of


class Submission(NamedTuple):
    notebook: Document
    right: bool


class Submissions:
    def __init__(self, assignment: Assignment) -> None:
        source, manifest = Source(assignment), load_manifest(assignment)
        self._solved, self._numbers = source.solved(manifest.notebook), itertools.count()
        self._right = {name: without_markers(cell.text) for name, cell in source.exercises.items()}
        # A wrong answer has to cost points on the public tests alone.
        graded = {case.exercise for case in manifest.cases if case.points}
        public = load_recording(assignment.public_expected).mistakes
        caught = {each.sentence for each in public if each.signature}
        self._wrong = {
            each.exercise: each.code
            for each in reversed(mistakes(assignment, source))
            if each.exercise in graded and each.sentence in caught
        }

    def solved(self) -> Document:
        return self._with(self._solved, self._right)

    def in_turn(self, count: int) -> list[Submission]:
        """Solved, then with one mistake, and so on."""
        mistake = dict([next(iter(self._wrong.items()))])
        return [
            Submission(self._with(self.solved(), mistake), right=False)
            if number % 2
            else Submission(self.solved(), right=True)
            for number in range(count)
        ]

    def saves(self) -> Iterator[Submission]:
        """A solved notebook, in which each exercise in turn is broken and then put right."""
        notebook = self.solved()
        yield Submission(notebook, right=True)
        for name, wrong in self._wrong.items():
            for code, right in (wrong, False), (self._right[name], True):
                notebook = self._with(notebook, {name: code})
                yield Submission(notebook, right)

    def _with(self, notebook: Document, answers: dict[str, str]) -> Document:
        mark = f"_ = {next(self._numbers)}"
        marked = {name: _starting_with(mark, code, name) for name, code in answers.items()}
        return with_answers(notebook, marked)


def a_class(assignment: Assignment, size: int, folder: Path) -> dict[str, Document]:
    """Generated work, right, wrong and unfinished, but without the accidents.

    An endless loop would time the graders' limits, and a peer cannot read a zip or a renamed file.
    """
    notebooks = {}
    for path in generate_class(assignment, 2 * size + 20, folder):
        with suppress(OSError, ValueError):
            notebook = json.loads((path / assignment.notebook.name).read_bytes())
            lines = {
                line.strip() for cell in cells_of(notebook) for line in cell.source.split("\n")
            }
            if lines.isdisjoint(CODE_ACCIDENTS):
                notebooks[path.name] = notebook
    return dict(itertools.islice(notebooks.items(), size))


def save(notebook: Document, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(".draft")  # or watch mode could see half a file
    draft.write_text(json.dumps(notebook, indent=1), encoding="utf-8")
    return draft.replace(path)
