"""Work out which assignments a command's argument stands for, and where their notebooks are."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from labgrade.model.course import WHEEL_CONTENT, Assignment, Course, find_course
from labgrade.model.errors import Refusal
from labgrade.model.manifest import load_manifest
from labgrade.submission.finding import identify


class Target(NamedTuple):
    """An assignment, and the notebook, folder or zip to grade for it."""

    assignment: Assignment
    path: Path


def course_folder() -> Course:
    """Return the course whose folder we are in, or refuse if there is none."""
    course = find_course()
    if course.root == WHEEL_CONTENT:  # it has no notebooks
        raise Refusal(
            "This is not a course folder. Go to yours, or make one with `labgrade init DIR`."
        )
    return course


def find_targets(what: str | None) -> list[Target]:
    """Return the targets for an assignment's prefix or a path. None stands for every assignment."""
    course = find_course()
    if what and _is_path(what, course):
        path = Path(os.path.expanduser(what))
        return [Target(each, path) for each in identify(path, course)]
    return [Target(each, each.folder) for each in course_folder().select(what)]


def with_exercises(targets: list[Target], exercises: Sequence[str]) -> list[Target]:
    """Return the targets that have these exercises, or refuse if none has."""
    if not exercises:
        return targets
    having = [each for each in targets if exercises[0] in load_manifest(each.assignment).names]
    if not having and len(targets) > 1:
        raise Refusal(f"No assignment has an exercise called '{exercises[0]}'.")
    for each in having or targets:
        load_manifest(each.assignment).require(exercises)
    return having


def _is_path(what: str, course: Course) -> bool:
    # A bare `a3` is the assignment, even beside a folder of that name.
    if any(each.name.startswith(what.strip().lower()) for each in course.assignments):
        return False
    # A file that is not there must never be stood in for by the course's own copy.
    return os.path.exists(os.path.expanduser(what)) or bool(re.search(r"[/\\.]", what))
