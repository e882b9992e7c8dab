"""List the files of an upload, whether it is a file, a folder or zips within zips.

Nothing is ever unpacked to disk, so no path in a zip can escape.
"""

from __future__ import annotations

import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO

from labgrade.model.errors import Refusal

MB = 1_000_000
MAX_FILE_BYTES = 100 * MB
MAX_UNPACKED_BYTES = 300 * MB
MAX_FILES = 20_000
MAX_ZIP_ENTRIES = 100_000  # counting ignored folders, such as a virtual environment
MAX_ZIP_DEPTH = 4

_IGNORED_FOLDERS = {"__MACOSX", "__pycache__", "site-packages", "node_modules"}
DAMAGED = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError)
_ADVICE = "Upload only your notebook, or the zip that `make submit` writes."


@dataclass(frozen=True)
class File:
    path: PurePosixPath
    depth: int  # how many zips it is inside
    load: Callable[[], bytes]
    saved: datetime | None = None

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @cached_property
    def content(self) -> bytes:
        return self.load()


class TooLarge(Refusal):
    """The upload is past a limit, so nothing in it is read any further."""


class Upload:
    """The files under a path, and the reasons why any zip among them would not open."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise Refusal(f"{path} does not exist. Check the name and the folder.")
        self.files: list[File] = []
        self.problems: list[str] = []
        self._unpacked = 0
        root = path if path.is_dir() else path.parent
        for each in walk(path) if path.is_dir() else [path]:
            self._add(self.on_disk(each, root))

    def on_disk(self, path: Path, root: Path) -> File:
        name, status = PurePosixPath(path.relative_to(root).as_posix()), path.stat()
        load = partial(self._read, name, status.st_size, lambda: path.open("rb"))
        return File(name, 0, load, datetime.fromtimestamp(status.st_mtime).astimezone())

    def _add(self, file: File) -> None:
        if len(self.files) >= MAX_FILES:
            raise TooLarge(f"The upload has over {MAX_FILES:,} files. {_ADVICE}")
        self.files.append(file)
        if file.suffix == ".zip":
            try:
                self._open_zip(file)
            except TooLarge:
                raise
            except Refusal as refusal:
                self.problems.append(str(refusal))

    def _open_zip(self, file: File) -> None:
        if file.depth >= MAX_ZIP_DEPTH:
            raise TooLarge(f"The upload has zips over {MAX_ZIP_DEPTH} deep. {_ADVICE}")
        if file.content.count(b"PK\x01\x02") > MAX_ZIP_ENTRIES:  # each entry's signature
            raise TooLarge(f"{file.path.name} has over {MAX_ZIP_ENTRIES:,} files. {_ADVICE}")
        try:
            archive = zipfile.ZipFile(io.BytesIO(file.content))
        except (*DAMAGED, NotImplementedError):
            raise Refusal(f"{file.path.name} is empty, cut short or not a zip. {_ADVICE}") from None
        for entry in archive.infolist():
            parts = member_parts(entry)
            if parts and not entry.is_dir() and not any(map(ignored, parts)):
                name = file.path.joinpath(*parts)
                load = partial(self._read, name, entry.file_size, partial(_member, archive, entry))
                self._add(File(name, file.depth + 1, load))

    def _read(self, name: PurePosixPath, size: int, opener: Callable[[], IO[bytes]]) -> bytes:
        if size > MAX_FILE_BYTES:
            raise Refusal(
                f"{name.name} is {size // MB:,} MB, over the limit of {MAX_FILE_BYTES // MB} MB. "
                "Clear the notebook's outputs, and leave out data and models."
            )
        self._unpacked += size
        if self._unpacked > MAX_UNPACKED_BYTES:
            raise TooLarge(f"The upload unpacks to over {MAX_UNPACKED_BYTES // MB} MB. {_ADVICE}")
        try:
            with opener() as stream:
                return stream.read(size)
        except DAMAGED:
            raise Refusal(f"{name.name} is damaged or cannot be opened. Save it again.") from None


def member_parts(entry: zipfile.ZipInfo) -> list[str]:
    """A zipped file's path, without any part that could lead outside the zip."""
    return [part for part in entry.filename.replace("\\", "/").split("/") if part.strip(".")]


def _member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    if entry.flag_bits & 1:
        raise Refusal("The zip has a password. Make it again without one.")
    # zipfile cannot bound what bzip2 and LZMA expand to, and no desktop uses them by default.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Refusal(f"The zip uses an unusual kind of compression. {_ADVICE}")
    return archive.open(entry)


def walk(folder: Path) -> Iterator[Path]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        # A link could point at the solutions.
        if ignored(entry.name) or entry.is_symlink():
            continue
        if entry.is_dir():
            yield from walk(Path(entry))
        elif entry.is_file():
            yield Path(entry)


def ignored(name: str) -> bool:
    return name.startswith(".") or name in _IGNORED_FOLDERS
