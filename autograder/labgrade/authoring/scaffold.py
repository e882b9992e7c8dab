"""Write a small working assignment, for an instructor to edit into their own."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from labgrade.authoring.project import from_template
from labgrade.model.course import Assignment, Course, enclosing_root, load_course
from labgrade.model.errors import Refusal


def scaffold(name: str) -> list[Path]:
    """Write an assignment, add it to course.toml, and return the files. None is overwritten.

    Outside any course, the current folder becomes one.
    """
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,59}", name):
        raise Refusal(
            f"'{name}' cannot name an assignment. Use small letters, digits and underscores, "
            "as in a6_diffusion."
        )
    root = enclosing_root() or Path.cwd()
    settings = root / "course.toml"
    if (
        settings.exists()
        and (root / "assignments").exists()
        and not Course(root).solutions.is_dir()
    ):
        raise Refusal("Run this in the staff's repository, or in an empty folder for a new course.")
    topic = re.sub(r"^[a-z]+\d+_(?=[a-z0-9])", "", name)  # without a prefix such as a6_
    values = {"name": name, "title": _as_title(topic)}
    addition = from_template("assignment.toml", **values)
    files = {}
    if not settings.exists():
        title = json.dumps(_as_title(root.name), ensure_ascii=False)
        addition = from_template("course.toml", title=title) + addition
        if not (root / ".gitignore").exists():
            files[root / ".gitignore"] = from_template(".gitignore")
    assignment = _added(name, settings, addition)
    templates = {
        "source.py": assignment.source,
        "mistakes.py": assignment.mistakes_file,
        "alternatives.py": assignment.alternatives_file,
        "public.py": assignment.public_tests,
        "hidden.py": assignment.hidden_tests,
    }
    for template, path in templates.items():
        if path.parent.exists():
            raise Refusal(f"{path.parent} exists already. Remove it, or choose another name.")
        files[path] = from_template(template, **values)
    files[settings] = addition  # last, once all that it names is there
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8", newline="\n") as file:
            file.write(text)
    return list(files)


def _added(name: str, settings: Path, addition: str) -> Assignment:
    """Return the new assignment, or refuse if course.toml would be wrong with the addition."""
    present = b""
    if settings.exists():
        present = settings.read_bytes()
    if re.search(rf"(?m)^\[assignments\.{name}\]".encode(), present):
        raise Refusal(f"course.toml already has {name}. Choose another name.")
    with TemporaryDirectory() as folder:
        Path(folder, settings.name).write_bytes(present + addition.encode())
        assignment = load_course(Path(folder)).assignment(name)
    return replace(assignment, course=Course(settings.parent))


def _as_title(name: str) -> str:
    words = " ".join(re.findall(r"[^\W_]+", name))
    return words[:1].upper() + words[1:]
