"""What the engine's tests share: notebooks to hand in, and a stand-in for Gradescope."""

import ast
import copy
import io
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import pytest

from labgrade.grading.grader import load_reference
from labgrade.model.manifest import load_manifest
from labgrade.report.text import explain

ROOT = Path(__file__).parents[1]
NAME = "t1_rows.ipynb"
POINTS = {"centre": 30, "whiten": 20, "hinge": 50}


def labgrade(*arguments, cwd, check=True):
    command = [sys.executable, "-m", "labgrade", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=900)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done


def definitions_plan(assignment):
    """Plan a reference's imports, definitions and constants, without its data or experiments."""
    program = load_reference(assignment, load_manifest(assignment))
    names = {name for statement in program.statements for name in statement.binds}

    def calls_nothing(name):
        statements = program.short_plan([name]).statements
        assignments = [each.node for each in statements if each.kind == "other"]
        return not any(isinstance(n, ast.Call) for node in assignments for n in ast.walk(node))

    return program.short_plan([*program.manifest.names, *filter(calls_nothing, names)])


def told(result):
    """All that a result's failures and notes say."""
    failures = [explain(outcome.failure) for outcome in result.outcomes if outcome.failure]
    return "\n".join([*failures, *(note for each in result.exercises for note in each.notes)])


class Notebook:
    """Each edit returns a new notebook."""

    def __init__(self, document):
        self.document = copy.deepcopy(document)
        for cell in self.cells:
            cell["source"] = "".join(cell["source"])

    @property
    def cells(self):
        return self.document["cells"]

    def source(self, name):
        return self.cells[self.index(name)]["source"]

    def index(self, name):
        return [cell.get("id") for cell in self.cells].index(name)

    def with_cells(self, cells):
        return Notebook({**self.document, "cells": list(cells)})

    def answer(self, name, code):
        changed = Notebook(self.document)
        changed.cells[self.index(name)]["source"] = dedent(code).strip("\n")
        return changed

    def insert(self, index, *codes):
        cells = [
            {"cell_type": "code", "metadata": {}, "outputs": [], "source": dedent(code).strip("\n")}
            for code in codes
        ]
        return self.with_cells([*self.cells[:index], *cells, *self.cells[index:]])

    def add(self, *codes):
        return self.insert(len(self.cells), *codes)

    def hinge_after(self, *lines):
        """A right `hinge` that first does something else."""
        body = "".join(f"    {line}\n" for line in lines)
        return self.answer(
            "hinge", f"def hinge(x, margin):\n{body}    return (margin - x).relu().sum()"
        )

    def __bytes__(self):
        return json.dumps(self.document, indent=1).encode()


class Toy:
    def __init__(self, assignment):
        self.assignment, self.root = assignment, assignment.course.root
        self.bundle = assignment.course.build / "gradescope" / f"{assignment.name}.zip"
        self.blank = Notebook(load_manifest(assignment).notebook)
        self.solved = Notebook(json.loads(assignment.solved_notebook.read_bytes()))


def as_bytes(content):
    return content.encode() if isinstance(content, str) else bytes(content)


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return buffer.getvalue()


@dataclass
class Results:
    """The content of a results.json, which must be valid by Gradescope's specification."""

    report: dict

    def __post_init__(self):
        assert type(self.report["score"]) in (int, float) and math.isfinite(self.report["score"])
        for entry in [self.report, *self.report["tests"]]:
            assert isinstance(entry["output"], str) and len(entry["output"]) <= 100_000
            assert entry.get("visibility", "visible") in ("visible", "after_published", "hidden")
            assert entry.get("output_format", "text") in ("text", "html")

    @property
    def is_fault(self):
        """Whether it is flagged as no grade, in which case it must say so before all else."""
        if not self.report["extra_data"].get("fault"):
            return False
        assert self.report["output"].startswith("This is not a grade")
        assert (self.report["score"], self.report["tests"]) == (0, [])
        return True

    @property
    def score(self):
        """The grade. A fault's placeholder is none, so that no test takes it for a real 0."""
        assert not self.is_fault
        return self.report["score"]

    @property
    def lost(self):
        """The exercises that have less than full marks."""
        balance = {}
        for test in self.report["tests"]:
            for tag in test.get("tags", []):
                balance[tag] = balance.get(tag, 0) + test["max_score"] - test["score"]
        return {name for name, missing in balance.items() if missing > 1e-3}

    @property
    def visible(self):
        """All that a student sees before grades are published."""
        tests = [test for test in self.report["tests"] if test["visibility"] == "visible"]
        return "\n".join([self.report["output"], *(f"{t['name']}\n{t['output']}" for t in tests)])

    @property
    def everything(self):
        """All that anyone sees."""
        return json.dumps(self.report)


class Gradescope:
    """Lays out an unpacked bundle as Gradescope does, and runs its real script."""

    def __init__(self, bundle):
        # Not under pytest's own folder, which other users cannot enter.
        self.root = Path(tempfile.mkdtemp(prefix="autograder-"))
        with zipfile.ZipFile(bundle) as archive:
            archive.extractall(self.root / "source")
        shutil.copy(self.root / "source" / "run_autograder", self.root)
        (self.root / "run_autograder").chmod(0o755)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.environment = {**os.environ, "PATH": path, "AUTOGRADER_ROOT": str(self.root)}
        self.user = None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        shutil.rmtree(self.root)

    def configure(self, old, new):
        """Replace a piece of the bundle's course.toml."""
        settings = self.root / "source" / "course.toml"
        assert old in settings.read_text()
        settings.write_text(settings.read_text().replace(old, new, 1))

    def submit(self, upload, metadata=None):
        """Hand in a notebook, or a dict of files by name."""
        submission = self.root / "submission"
        shutil.rmtree(submission, ignore_errors=True)
        submission.mkdir()
        for name, content in (upload if isinstance(upload, dict) else {NAME: upload}).items():
            (submission / name).parent.mkdir(parents=True, exist_ok=True)
            (submission / name).write_bytes(as_bytes(content))
        if metadata is not None:
            (self.root / "submission_metadata.json").write_text(json.dumps(metadata))
        if self.user:
            subprocess.run(["chown", "-R", str(self.user), self.root], check=True)

    def results(self):
        """Return what results.json holds at this moment."""
        return Results(json.loads((self.root / "results" / "results.json").read_bytes()))

    def grade(self, upload, metadata=None):
        """Submit, run the autograder and return its results. `log` is then what staff see."""
        self.submit(upload, metadata)
        self.log = subprocess.run(
            ["./run_autograder"],
            cwd=self.root,
            env=self.environment,
            user=self.user,
            capture_output=True,
            text=True,
            timeout=600,
        )
        results = self.results()
        if not results.is_fault:
            assert (self.log.returncode, self.log.stdout + self.log.stderr) == (0, "")
        return results


class SmallDisk:
    """A file system of a few megabytes, in memory, that a test can fill. Mounting it needs root."""

    def __init__(self, megabytes=8):
        self.path = Path(tempfile.mkdtemp(prefix="disk-"))
        command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", self.path]
        if subprocess.run(command, capture_output=True).returncode:
            self.path.rmdir()
            pytest.skip("a file system cannot be mounted here")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        subprocess.run(["umount", "--lazy", self.path], check=True)
        self.path.rmdir()

    def fill(self, leaving=0):
        size = shutil.disk_usage(self.path).free - leaving
        with suppress(OSError), (self.path / "filler").open("ab", buffering=0) as filler:
            filler.write(bytes(max(size, 0)))

    def empty(self):
        (self.path / "filler").unlink()
