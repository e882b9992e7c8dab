"""Generate a class of different submissions, accidents among them, as a Gradescope export.

python benchmarks/generate.py a4 1000 build/class
"""

from __future__ import annotations

import argparse
import ast
import json
import random
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from hashlib import sha256
from pathlib import Path
from typing import Any

import yaml

from labgrade.authoring.markers import without_markers
from labgrade.authoring.mutants import mutants
from labgrade.authoring.notebooks import Document, with_answers
from labgrade.authoring.source import Source
from labgrade.authoring.variants import Variant, alternatives, mistakes
from labgrade.model.course import Assignment, find_course
from labgrade.model.documents import write_zip
from labgrade.model.manifest import load_manifest

DUE = datetime(2027, 2, 1, 23, 59, tzinfo=timezone.utc)
# What goes in front of an answer's own lines, and how often for each submission.
CODE_ACCIDENTS = {
    "while True: pass": 0.01,
    "import time; time.sleep(3600)": 0.003,
    "hoard = [bytearray(10**7) for _ in range(10**4)]": 0.005,
    "import os; os._exit(0)": 0.005,
    "raise SystemExit": 0.005,
    "input()": 0.005,
    "print('debugging ' * 10_000)": 0.02,
    "import a_package_that_is_not_installed": 0.01,
    "a_name_that_is_not_defined": 0.03,
    "this is not Python(": 0.02,
}
Files = dict[str, bytes]
FILE_ACCIDENTS: dict[str, Callable[[str, bytes], Files]] = {
    "cut short": lambda name, content: {name: content[: len(content) // 2]},
    "empty": lambda name, content: {name: b""},
    "only a PDF": lambda name, content: {"notebook.pdf": b"%PDF-1.7\n" + sha256(content).digest()},
    "a damaged zip": lambda name, content: {"work.zip": b"PK\x03\x04" + sha256(content).digest()},
    "renamed": lambda name, content: {f"Copy of {name}": content},
    "in a folder": lambda name, content: {f"course/assignments/{name}": content},
}
FILE_ACCIDENT_RATE, ZIP_RATE, GROUP_RATE = 0.04, 0.3, 0.05


def generate_class(assignment: Assignment, count: int, folder: Path, seed: int = 0) -> list[Path]:
    """Return the submissions' folders. A smaller class is the start of a larger one."""
    author, paths = _Author(assignment), []
    folder.mkdir(parents=True)
    with (folder / "submission_metadata.yml").open("w", encoding="utf-8") as metadata:
        for number in range(1, count + 1):
            rng, path = random.Random(f"{seed} {number}"), folder / f"submission_{100_000 + number}"
            content = json.dumps(author.notebook(rng, number), indent=1).encode()
            _upload(rng, path, assignment.notebook.name, content)
            dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
            yaml.dump({path.name: author.record(rng, number)}, metadata, dumper)
            paths.append(path)
    return paths


class _Author:
    def __init__(self, assignment: Assignment) -> None:
        self._source, self._manifest = Source(assignment), load_manifest(assignment)
        self._solved = self._source.solved(self._manifest.notebook)
        self._stubs = {cell.id: cell.source for cell in self._manifest.cells}
        self._right = alternatives(assignment, self._source)
        self._named = mistakes(assignment, self._source)
        self._unnamed = list(mutants(self._source))

    def notebook(self, rng: random.Random, number: int) -> Document:
        names, skill = self._manifest.names, rng.betavariate(6, 1)
        reached = len(names) if rng.random() < 0.85 else rng.randrange(len(names))
        answers = {name: self._answer(rng, name, skill) for name in names[:reached]}
        for line, rate in CODE_ACCIDENTS.items():
            if answers and rng.random() < rate:
                name = rng.choice(list(answers))
                answers[name] = _starting_with(line, self._reference(name), name)
        # No two answers are the same code, so nothing can be gained by remembering one.
        answers = {
            name: _starting_with(f"_ = {number}", code, name) for name, code in answers.items()
        }
        unstarted = {name: self._stubs[name] for name in names[reached:]}
        notebook = with_answers(self._solved, {**answers, **unstarted})
        return {**notebook, "metadata": {**notebook["metadata"], "title": f"Generated {number:04}"}}

    def record(self, rng: random.Random, number: int) -> dict[str, Any]:
        """The results have a real export's bulk but no score, since nothing has graded them."""
        labels = [f"{number:04}", f"{number:04}b"][: 1 + (rng.random() < GROUP_RATE)]
        submitted = DUE + timedelta(hours=round(rng.gauss(-24, 40)))
        tests = [
            {"name": case.claim, "output": "", "tags": [case.exercise], "max_score": case.points}
            for case in self._manifest.cases * 3
        ]
        return {
            ":submitters": [
                {":name": f"Generated {each}", ":email": f"{each}@example.invalid", ":sid": each}
                for each in labels
            ],
            ":created_at": submitted,
            ":results": {"extra_data": {"due": DUE.isoformat()}, "tests": tests},
            ":history": [
                {":id": attempt, ":created_at": submitted - timedelta(hours=attempt)}
                for attempt in range(1, rng.randint(1, 4))
            ],
        }

    def _answer(self, rng: random.Random, name: str, skill: float) -> str:
        if rng.random() < skill:
            return rng.choice([self._reference(name), *_codes(self._right, name)])
        wrong = _codes(self._named if rng.random() < 0.7 else self._unnamed, name)
        return rng.choice(wrong or [self._reference(name)])

    def _reference(self, name: str) -> str:
        return without_markers(self._source.exercises[name].text)


def _codes(variants: list[Variant], name: str) -> list[str]:
    return [each.code for each in variants if each.exercise == name]


def _starting_with(line: str, code: str, name: str) -> str:
    """Put a line at the start of the exercise's function, or of its class's last method."""
    try:
        node: Any = next(each for each in ast.parse(code).body if getattr(each, "name", "") == name)
    except SyntaxError:
        return code
    if isinstance(node, ast.ClassDef):
        node = [each for each in node.body if isinstance(each, ast.FunctionDef)][-1]
    first, lines = node.body[bool(ast.get_docstring(node))], code.split("\n")
    start = min(each.lineno for each in (first, *getattr(first, "decorator_list", ())))
    lines.insert(start - 1, " " * first.col_offset + line)
    return "\n".join(lines)


def _upload(rng: random.Random, folder: Path, name: str, content: bytes) -> None:
    files = {name: content}
    if rng.random() < FILE_ACCIDENT_RATE:
        files = rng.choice(list(FILE_ACCIDENTS.values()))(name, content)
    if rng.random() < ZIP_RATE:
        write_zip(folder / "submission.zip", files)
        return
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assignment")
    parser.add_argument("count", type=int)
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    generate_class(
        find_course().assignment(given.assignment), given.count, given.folder, given.seed
    )
