"""Unpack a zipped class to disk, a file at a time. It may be far larger than any one upload."""

from __future__ import annotations

import shutil
import zipfile
from pathlib import Path

from labgrade.model.errors import Refusal
from labgrade.platforms.gradescope.export import METADATA
from labgrade.submission.files import DAMAGED, MAX_FILE_BYTES, ignored, member_parts


def unpack(path: Path, folder: Path) -> dict[Path, str]:
    """Return what went wrong with each file that could not be unpacked."""
    try:
        archive = zipfile.ZipFile(path)
    except (*DAMAGED, NotImplementedError):
        raise Refusal(
            f"{path} is neither a folder nor a whole zip. Give Gradescope's export, or a folder "
            "with one file or folder for each student."
        ) from None
    problems = {}
    folder.mkdir()
    with archive:
        for entry in archive.infolist():
            parts = member_parts(entry)
            if parts and not any(map(ignored, parts)):
                target = folder.joinpath(*parts)
                try:
                    _extract(archive, entry, target)
                except (*DAMAGED, RuntimeError) as error:  # RuntimeError: it has a password
                    problems[target] = f"{target.name} could not be unpacked ({error})."
    return problems


def _extract(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, target: Path) -> None:
    if entry.filename.endswith(("/", "\\")):
        target.mkdir(parents=True, exist_ok=True)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("xb") as copy:  # two files of one name must not become one unnoticed
        if entry.file_size > MAX_FILE_BYTES and target.name != METADATA:
            copy.truncate(entry.file_size)  # grading goes by its size alone, and this takes no disk
        else:
            with archive.open(entry) as original:
                shutil.copyfileobj(original, copy)
