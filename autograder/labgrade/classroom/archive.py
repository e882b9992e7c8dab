"""Unpack a zipped class to disk, a file at a time. It may be far larger than any one upload."""

from __future__ import annotations

import errno
import shutil
import zipfile
from pathlib import Path

from labgrade.model.errors import Refusal
from labgrade.platforms.gradescope.export import METADATA
from labgrade.submission.files import DAMAGED, MAX_FILE_BYTES, ignored, member_parts

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


def unpack(path: Path, folder: Path) -> dict[Path, str]:
    """Unpack a zip into a new folder, and return what went wrong with each file that would not.

    A full disk is no one file's problem, so its OSError is raised.
    """
    try:
        archive = zipfile.ZipFile(path)
    except (*DAMAGED, NotImplementedError):
        raise Refusal(f"{path} is empty, cut short or not a zip. Download it again.") from None
    problems = {}
    folder.mkdir()
    with archive:
        for member in archive.infolist():
            parts = member_parts(member)
            if not parts or any(map(ignored, parts)):
                continue
            target = folder.joinpath(*parts)
            try:
                _extract(archive, member, target)
            except (*DAMAGED, RuntimeError) as error:  # RuntimeError: it has a password
                if isinstance(error, OSError) and error.errno in DISK_FULL:
                    raise
                problems[target] = f"{target.name} could not be unpacked ({error})."
    return problems


def _extract(archive: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path) -> None:
    if member.filename.endswith(("/", "\\")):
        target.mkdir(parents=True, exist_ok=True)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("xb") as copy:  # two files of one name must not become one unnoticed
        if member.file_size > MAX_FILE_BYTES and target.name != METADATA:
            copy.truncate(member.file_size)  # grading goes by its size alone; this takes no disk
        else:
            with archive.open(member) as original:
                shutil.copyfileobj(original, copy)
