"""`labgrade update` and `labgrade init`: keep a student's course folder up to date, or make one."""

from __future__ import annotations

import os
from pathlib import Path

from labgrade.authoring.handout import handout
from labgrade.cli.targets import course_folder
from labgrade.model.course import ENGINE, Course, find_course, installed_course, load_course
from labgrade.model.words import counted
from labgrade.report.text import clean
from labgrade.submission.finding import identify
from labgrade.update.cells import NOTE_TITLE
from labgrade.update.clone import Clone
from labgrade.update.folder import (
    Update,
    install,
    releases_of,
    require_students_folder,
    update_folder,
    update_notebook,
)
from labgrade.update.handout import Handout, read_handout, split_handout

_MOST_NAMED = 8  # files


def update(path: str | None) -> int:
    """Update from a handout, or else from git, or update one notebook.

    Return 1 if a notebook could not be read, and so was left as it is.
    """
    if path and path.lower().endswith(".ipynb"):
        notebook = Path(os.path.expanduser(path))
        done = update_notebook(notebook, identify(notebook, find_course())[0])
        _print_update(done, f"{notebook.name} is up to date.")
        return int(bool(done.problems))

    course = course_folder()
    require_students_folder(course.root)
    if path:
        done = update_folder(course, read_handout(Path(os.path.expanduser(path))))
        _print_update(done, f"Everything is up to date with {path}.")
    else:
        done = _update_from_git(course)
    _print_what_is_gone(course)
    _print_what_to_install(done, course)
    return int(bool(done.problems))


def init(folder: str) -> None:
    """Write the installed course into a folder, leaving alone any notebook that holds work."""
    root = Path(os.path.expanduser(folder))
    done = install(split_handout(handout(installed_course()), "The installed course"), root)
    if done.written:
        print(f"Wrote {counted(len(done.written), 'file')} to {root}.", end=" ")
    else:
        print(f"{root} is up to date.", end=" ")
    print("Its README.md says how to start.")
    for name in done.kept:
        print(f"Kept your work in {name}.")
    if done.kept:
        print("To carry it into the new notebooks, run `labgrade update` in that folder.")


def _update_from_git(course: Course) -> Update:
    fetched = None
    if (course.root / ".git").exists():
        fetched = Clone(course.root).fetch()
    # Even with nothing new, a notebook may be older than the rest of the folder.
    present = Handout(releases_of(course))
    if fetched is None:
        done = update_folder(course, present)
        _print_update(done, "Your notebooks are up to date with this folder.")
        print(
            "This folder was not cloned, so nothing was fetched. To take a new handout, name it:\n"
            "`make update FROM=PATH/TO/handout.zip`, or `labgrade update PATH/TO/handout.zip`."
        )
        return done
    done = update_folder(course, fetched.handout() or present)
    _print_update(done, f"Everything is up to date with the git remote '{fetched.remote}'.")
    fetched.record()
    return done


def _print_update(done: Update, if_unchanged: str) -> None:
    lines = []
    refreshed = [name for name in done.written if name not in done.merged]
    for verb, names in (("Refreshed", refreshed), ("Removed", done.removed)):
        if len(names) > _MOST_NAMED:
            lines.append(f"{verb} {len(names)} given files.")
        else:
            lines += [f"{verb} {name}." for name in names]
    for name, notes in done.merged.items():
        lines.append(f"Updated {name}, with your work carried in.")
        if notes:
            lines.append(
                f"  {counted(notes, 'cell')} could not take the staff's change. "
                f"Search the notebook for '{NOTE_TITLE}'."
            )
    if done.backup:
        lines.append(f"The old files are in {os.path.relpath(done.backup)}.")
    if any(name.endswith(".ipynb") for name in done.written):
        lines.append("If a notebook is open, close it without saving, and open it again.")
    lines += [f"Not updated: {problem}" for problem in done.problems]
    print(clean("\n".join(lines) or if_unchanged))


def _print_what_is_gone(before: Course) -> None:
    names = [each.name for each in load_course(before.root).assignments]
    for each in before.assignments:
        if each.name not in names:
            print(
                f"This handout has no {each.name}. Your work on it is kept, but to grade it "
                "here you need to update from a handout that has it."
            )


def _print_what_to_install(done: Update, course: Course) -> None:
    if not any(name.endswith((".py", ".toml")) for name in done.written):
        return
    if ENGINE.resolve().parents[1] != course.root.resolve():
        print("Last, run `pip install -e .` in the course folder, so that its new code is used.")
    elif "pyproject.toml" in done.written:
        print("If you do not use `make`, run `pip install -e .` to get any new package.")
