"""Read a new handout from a zip or from the folder that a zip was unpacked into."""

from __future__ import annotations

import os
import re
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from labgrade.model.errors import Refusal
from labgrade.update.notebook import Document, is_as_released, parse

_NOTEBOOK = re.compile(r"assignments/(\w+)/\1\.ipynb")
_LITTER = re.compile(r"\..*|__MACOSX|__pycache__|.*[:/].*")
_GIT_SETTINGS = (".gitignore", ".gitattributes")


class WorkedIn(Refusal):
    """What was taken for a handout is a copy that somebody has worked in."""


@dataclass(frozen=True)
class Handout:
    """What an update brings. Files are named by their paths from the course folder."""

    notebooks: Mapping[str, Document]  # as released, by assignment
    files: Mapping[str, bytes] = field(default_factory=dict)  # the others that may have changed
    names: frozenset[str] = frozenset()  # of all that it holds
    withdrawn: tuple[str, ...] = ()


def split_handout(files: Mapping[str, bytes], source: str) -> Handout:
    """Set a handout's notebooks apart from its other files, or refuse one that holds work."""
    if "course.toml" not in files:
        raise Refusal(f"{source} is not a handout: it has no course.toml.")
    if any(name.startswith("autograder/hidden/") for name in files):
        raise Refusal(f"{source} is the staff's repository, and not a handout.")
    notebooks, others = {}, {}
    for name, content in files.items():
        notebook = _NOTEBOOK.fullmatch(name)
        if notebook is None:
            others[name] = content
            continue
        notebooks[notebook[1]] = parse(f"{name} in {source}", content)
        if not is_as_released(notebooks[notebook[1]]):
            raise WorkedIn(f"{source} is not the staff's handout: {name} has been edited in it.")
    return Handout(notebooks, others, frozenset(files))


def read_handout(path: Path) -> Handout:
    """Return the handout in a zip or a folder."""
    if not path.exists():
        raise Refusal(f"{path} does not exist. Check the name and the folder.")
    if path.is_dir():
        return split_handout(_read_folder(path), str(path))
    try:
        files = _unzip(path)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise Refusal(f"{path} is cut short or not a zip. Download it again.") from None
    return split_handout(files, str(path))


def _unzip(path: Path) -> dict[str, bytes]:
    """Return the files of a zip, by their paths from the folder that holds course.toml."""
    with zipfile.ZipFile(path) as archive:
        entries = {
            PurePosixPath(entry.filename.replace("\\", "/")): entry
            for entry in archive.infolist()
            if not entry.is_dir()
        }
        tops = [name.parent for name in entries if name.name == "course.toml"]
        top = min(tops, key=lambda folder: len(folder.parts), default=PurePosixPath())
        return {
            str(name.relative_to(top)): archive.read(entry)
            for name, entry in entries.items()
            if top in name.parents and _is_given(name.relative_to(top).parts)
        }


def _read_folder(folder: Path) -> dict[str, bytes]:
    if not (folder / "course.toml").is_file():
        return {}  # it could be huge
    files = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if _is_given((name,))]
        for path in (Path(parent, name) for name in names if _is_given((name,))):
            files[path.relative_to(folder).as_posix()] = path.read_bytes()
    return files


def _is_given(parts: tuple[str, ...]) -> bool:
    """Hidden files are the student's or their tools', and `..` or a drive would lead outside."""
    if parts[-1] in _GIT_SETTINGS:
        parts = parts[:-1]
    return not any(_LITTER.fullmatch(part) for part in parts)
