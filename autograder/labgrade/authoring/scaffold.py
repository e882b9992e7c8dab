"""Write a small working assignment, for an instructor to edit into their own."""

from __future__ import annotations

import re
from pathlib import Path
from string import Template

from labgrade.model.course import Assignment, Course
from labgrade.model.errors import Refusal

_TEMPLATES = Path(__file__).with_name("templates")


def scaffold(course: Course, name: str) -> list[Path]:
    """Write an assignment, add it to course.toml, and return the files. None is overwritten."""
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,59}", name):
        raise Refusal(
            f"'{name}' cannot name an assignment. Use small letters, digits and underscores, "
            "as in a6_diffusion."
        )
    # Outside any course, `course` is the installed one, which is not the user's to change.
    if not (course.solutions.is_dir() and Path.cwd().is_relative_to(course.root)):
        raise Refusal("Run this in the staff's repository, the one with solutions/ in it.")
    if any(each.name == name for each in course.assignments):
        raise Refusal(f"course.toml already has {name}. Choose another name.")
    topic = re.sub(r"^[a-z]+\d+_(?=[a-z0-9])", "", name)  # without a prefix such as a6_
    title = topic.replace("_", " ").strip().capitalize()
    assignment = Assignment(course, name, title, imports=(), void=(), due=None)
    files = {
        "source.py": assignment.source,
        "mistakes.py": assignment.mistakes_file,
        "alternatives.py": assignment.alternatives_file,
        "public.py": assignment.public_tests,
        "hidden.py": assignment.hidden_tests,
    }
    for path in files.values():
        if path.parent.exists():
            raise Refusal(f"{path.parent} exists already. Remove it, or choose another name.")
    files["course.toml"] = course.root / "course.toml"  # last, once all that it names is there
    for template, path in files.items():
        text = Template((_TEMPLATES / f"{template}.txt").read_text(encoding="utf-8"))
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8", newline="\n") as file:
            file.write(text.safe_substitute(name=name, title=title))
    return list(files.values())
