"""A student's desk: an unpacked handout, its notebooks, and a real kernel to run them in."""

import json
import os
import re
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from textwrap import dedent

from jupyter_client.manager import start_new_kernel
from support import ROOT, Notebook, labgrade

from labgrade.authoring.handout import handout
from labgrade.authoring.source import Source
from labgrade.model.course import load_course
from labgrade.model.manifest import load_manifest
from labgrade.model.notebook import cells_of, id_of_given_cell, stamp_of
from labgrade.update.folder import install
from labgrade.update.handout import split_handout

COURSE = load_course(ROOT)
GRIDWORLD = COURSE.assignment("a5")  # it needs no torch, so its tests start quickly
# Runs at the start of every Python process, the spawned workers included.
WITHOUT_POSIX = """
import os, signal, socket, sys
import psutil  # its Linux half needs `resource`; its other halves do not

del os.fork, os.setsid, os.killpg, socket.send_fds, socket.recv_fds
del signal.alarm, signal.setitimer
for name in ("resource", "py_landlock", "pyseccomp", "pyprctl", *{missing}):
    sys.modules[name] = None
"""


def blank(assignment=GRIDWORLD):
    return Notebook(load_manifest(assignment).notebook)


@cache
def solved(assignment_name=GRIDWORLD.name):
    assignment = COURSE.assignment(assignment_name)
    return Notebook(Source(assignment).solved(load_manifest(assignment).notebook))


def with_answers(*names):
    notebook = blank()
    for name in names:
        notebook = notebook.answer(name, solved().source(name))
    return notebook


def as_released(notebook):
    """Return a notebook with the ids and the stamp that a release would give it."""
    notebook = Notebook(notebook.document)
    for cell in notebook.cells:
        if not cell["metadata"] and cell.get("id") != "setup":
            cell["id"] = id_of_given_cell(cell["source"])
    notebook.document["metadata"]["labgrade"]["release"] = stamp_of(cells_of(notebook.document))
    return notebook


def without_ids(notebook):
    """Return a notebook as a front end saves it that keeps no id and no metadata."""
    cells = [{**cell, "metadata": {}} for cell in notebook.cells]
    for cell in cells:
        cell.pop("id", None)
    return Notebook({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 0})


def points_of(*names):
    return round(sum(c.points for c in load_manifest(GRIDWORLD).cases if c.exercise in names), 4)


class Desk:
    def __init__(self, root, unpack=True):
        if unpack:
            install(split_handout(handout(COURSE), "The handout"), root)
        self.root = root
        self.folder = root / "assignments" / GRIDWORLD.name
        self.notebook = self.folder / GRIDWORLD.notebook.name

    def save(self, notebook):
        self.notebook.write_bytes(bytes(notebook))

    def score(self, *arguments):
        done = labgrade("grade", "a5", "--json", *arguments, cwd=self.root)
        return json.loads(done.stdout)["score"]


def unpacked_wheel(wheel, folder):
    """Return an environment whose `labgrade` is the wheel's, with no need for a new one."""
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return {**os.environ, "PYTHONPATH": str(folder)}


def run(*command, cwd, env=None, check=True):
    """Return all that the command printed."""
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    printed = done.stdout.decode(errors="replace")
    assert "Traceback" not in printed, printed
    assert (done.returncode == 0) == check, printed
    return printed


def make_environment(desk):
    """Let `make` take this interpreter for the desk's own .venv."""
    folder = desk.root / ".venv"
    (folder / "bin").mkdir(parents=True)
    (folder / "bin" / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (folder / "bin" / "python").chmod(0o755)
    for stamp in (".installed", ".installed-lab"):
        (folder / stamp).touch()
    return {**outside_make(), "PYTHONPATH": own_code(desk.root)}


def own_code(root):
    """Return the PYTHONPATH under which a course folder's own copy of the code is what runs."""
    return os.pathsep.join([str(root / "autograder"), str(root / "assignments")])


def files_in(folder):
    """Return the contents of the files under a folder, without hidden folders and bytecode."""
    names = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    return {
        name.as_posix(): (folder / name).read_bytes()
        for name in names
        if not any(part.startswith((".", "__pycache__")) for part in name.parent.parts)
    }


def outside_make():
    """The environment of a new terminal, even if `make test` is running in conda."""
    inherited = {"CONDA_PREFIX", "COURSE_CONDA", "PYTHONPATH"}
    inherited |= {"MAKEFLAGS", "MAKELEVEL", "MFLAGS", "A", "K", "FROM"}
    return {name: value for name, value in os.environ.items() if name not in inherited}


def like_windows(folder, *missing):
    """Return an environment as near to Windows as Linux can pose, and without some modules."""
    (folder / "sitecustomize.py").write_text(WITHOUT_POSIX.format(missing=missing))
    (folder / "données temporaires").mkdir()
    return {
        **os.environ,
        "PYTHONPATH": str(folder),
        "TMPDIR": str(folder / "données temporaires"),
        "LABGRADE_WORKERS": "spawn",
        # Files default to ASCII, which is stricter than any code page.
        "LC_ALL": "C",
        "PYTHONCOERCECLOCALE": "0",
        "PYTHONUTF8": "0",
        "PYTHONIOENCODING": "cp437",
    }


@dataclass
class Output:
    text: str = ""
    html: str = ""
    error: str = ""  # the traceback, as it is shown


class Kernel:
    def __init__(self, manager, client):
        self.manager, self._client = manager, client

    def run(self, *cells, on_output=lambda: None):
        """Run cells in order, and return what the last one showed."""

        def collect(message):
            content = message["content"]
            output.text += content.get("text", "") + content.get("data", {}).get("text/plain", "")
            output.html += content.get("data", {}).get("text/html", "")
            output.error += re.sub(r"\x1b\[[\d;]*m", "", "\n".join(content.get("traceback", [])))
            if "text" in content:
                on_output()

        for cell in cells:
            output = Output()
            self._client.execute_interactive(
                dedent(cell).strip("\n"), output_hook=collect, stop_on_error=False, timeout=900
            )
        return output


@contextmanager
def kernel_in(folder, env=None, **options):
    manager, client = start_new_kernel(cwd=str(folder), env=env or dict(os.environ), **options)
    try:
        yield Kernel(manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
