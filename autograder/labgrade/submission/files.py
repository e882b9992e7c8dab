"""List the files of an upload, whether it is a file, a folder or zips within zips.

Nothing is ever unpacked to disk, so no path in a zip can escape.
"""

from __future__ import annotations

import io
import lzma
import os
import weakref
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import IO

from labgrade.model.errors import Refusal
from labgrade.submission.text import decode_head

MB = 1_000_000
MAX_FILE_BYTES = 100 * MB
MAX_UNPACKED_BYTES = 300 * MB
MAX_INNER_ZIP_BYTES = 50 * MB  # for all of them together, since they are held in memory
MAX_FILES = 20_000
MAX_ZIP_ENTRIES = 100_000  # counting ignored folders, such as a virtual environment
MAX_ZIP_DEPTH = 4
HEAD_BYTES = 16_384
ZIP_START = b"PK\x03\x04"

DAMAGED = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError)
ADVICE = "Upload only your notebook, or the zip that `make submit` writes."

_IGNORED_FOLDERS = {"__MACOSX", "__pycache__", "site-packages", "node_modules"}
_MAX_ZIP_INDEX_BYTES = 20 * MB
_MAX_PATH_CHARACTERS = 500
_ZIP_INDEX_ENTRY = b"PK\x01\x02"


class TooLarge(Refusal):
    """The upload is past a limit, so nothing in it is read any further."""


@dataclass(frozen=True, eq=False)
class File:
    """A file on disk or in a zip, which is read only on request."""

    path: PurePosixPath  # within the upload
    depth: int  # how many zips it is inside
    size: int
    opener: Callable[[], IO[bytes]]
    saved: datetime | None = None

    @property
    def suffix(self) -> str:
        """The end of its name, in lower case."""
        return self.path.suffix.lower()

    @property
    def content(self) -> bytes:
        """All of the file. It is read again at each use, and refused as `open` refuses it."""
        with self.open() as stream:
            return _in_memory(stream).getvalue()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the file. Raise a `Refusal` if it is too large, or if reading it fails."""
        if self.size > MAX_FILE_BYTES:
            raise Refusal(
                f"{self.path.name} is {self.size // MB:,} MB, over the limit of "
                f"{MAX_FILE_BYTES // MB} MB. "
                "Clear the notebook's outputs, and leave out data and models."
            )
        try:
            with self.opener() as stream:
                yield stream
        except DAMAGED:
            raise Refusal(
                f"{self.path.name} is damaged or cannot be opened. Save it again."
            ) from None

    def head(self) -> bytes:
        """Return enough of its start to tell what it is, or nothing if it will not open."""
        try:
            with self.opener() as stream:
                return stream.read(HEAD_BYTES)
        except (*DAMAGED, Refusal):
            return b""


@dataclass(frozen=True, eq=False)
class Folder:
    """A folder on disk or in a zip, which is listed only on request."""

    path: PurePosixPath  # within the upload
    entries: Callable[[], list[File | Folder]]


class Upload:
    """The files under a path, and the reasons why any zip among them would not open.

    Use it in a `with` block, at whose end its zips are let go. Its files stay readable.
    """

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise Refusal(f"{path} does not exist. Check the name and the folder.")
        self.files: list[File] = []
        self.problems: list[str] = []
        self._unpacked_bytes = self._inner_zip_bytes = self._zip_entries = 0
        self._archive = lru_cache(maxsize=MAX_ZIP_DEPTH)(_open_zip)
        if path.is_dir():
            for each in walk(path):
                self._add(_file_on_disk(each, PurePosixPath(each.relative_to(path).as_posix())))
        else:
            self._add(_file_on_disk(path, PurePosixPath(path.name)))

    def __enter__(self) -> Upload:
        return self

    def __exit__(self, *exception: object) -> None:
        self._archive.cache_clear()

    def count_as_read(self, file: File) -> None:
        """Count a file towards all that may be read, and raise `TooLarge` past that."""
        if file.size <= MAX_FILE_BYTES:  # a larger one is refused unread
            self._unpacked_bytes += file.size
        if self._unpacked_bytes > MAX_UNPACKED_BYTES:
            raise TooLarge(f"The upload unpacks to over {MAX_UNPACKED_BYTES // MB} MB. {ADVICE}")

    def open_renamed_zips(self) -> list[File]:
        """Add, and return, the files of the zips that have other names.

        Checkpoints and documents are zips too, so one that will not open is no problem.
        """
        listed = len(self.files)
        for file in self.files:  # which grows
            if file.suffix != ".zip" and file.head().startswith(ZIP_START):
                with suppress(Refusal):
                    self._add_members(file)
        return self.files[listed:]

    def folder_of(self, file: File) -> Folder:
        """Return the folder that holds one of the files, without looking into zips."""
        parts = file.path.parent.parts
        below = [
            each
            for each in self.files
            if each.depth == file.depth and each.path.parts[: len(parts)] == parts
        ]
        return _folder_of_files(file.path.parent, below)

    def _add(self, file: File) -> None:
        if len(self.files) >= MAX_FILES:
            raise TooLarge(f"The upload has over {MAX_FILES:,} files. {ADVICE}")
        self.files.append(file)
        if file.suffix == ".zip":
            try:
                self._add_members(file)
            except TooLarge:
                raise
            except Refusal as refusal:
                # A notebook may have been renamed to get past an upload form.
                if not decode_head(file.head()).lstrip().startswith("{"):
                    self.problems.append(str(refusal))

    def _add_members(self, file: File) -> None:
        if file.depth >= MAX_ZIP_DEPTH:
            raise TooLarge(f"The upload has zips over {MAX_ZIP_DEPTH} deep. {ADVICE}")
        if file.depth:
            if self._inner_zip_bytes + file.size > MAX_INNER_ZIP_BYTES:
                raise Refusal(
                    f"{file.path.name} is past the limit of {MAX_INNER_ZIP_BYTES // MB} MB for "
                    f"zips inside zips. {ADVICE}"
                )
            self._inner_zip_bytes += file.size
        archive = self._archive(file)
        self._zip_entries += archive.entry_count
        if self._zip_entries > MAX_ZIP_ENTRIES:
            raise _too_many_entries()
        for entry in archive.infolist():
            path = file.path.joinpath(*member_parts(entry))
            opener = partial(self._open_member, file, entry)
            self._add(File(path, file.depth + 1, entry.file_size, opener))

    def _open_member(self, archive: File, entry: zipfile.ZipInfo) -> IO[bytes]:
        if entry.flag_bits & 1:
            raise Refusal("The zip has a password. Make it again without one.")
        # zipfile cannot bound what bzip2 and LZMA expand to, and no desktop uses them by default.
        if entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            with suppress(NotImplementedError):
                return self._archive(archive).open(entry)
        raise Refusal(f"The zip uses an unusual kind of compression. {ADVICE}")


def folder_on_disk(location: Path, path: PurePosixPath | None = None) -> Folder:
    """Return a folder whose entries leave out links, ignored names and what cannot be listed."""
    own_path = path or PurePosixPath()

    def entries() -> list[File | Folder]:
        found: list[File | Folder] = []
        with suppress(OSError):
            for entry in _listed(location):
                with suppress(OSError):  # it may have gone since
                    if entry.is_dir():
                        found.append(folder_on_disk(Path(entry), own_path / entry.name))
                    elif entry.is_file():
                        found.append(_file_on_disk(Path(entry), own_path / entry.name))
        return found

    return Folder(own_path, entries)


def walk(folder: Path) -> Iterator[Path]:
    """Yield every file below a folder, in order of name, except links and ignored names."""
    for entry in _listed(folder):
        if entry.is_dir():
            yield from walk(Path(entry))
        elif entry.is_file():
            yield Path(entry)


def ignored(name: str) -> bool:
    """Whether a file or folder of this name is hidden, or is a tool's and not the student's."""
    return name.startswith(".") or name in _IGNORED_FOLDERS


def member_parts(entry: zipfile.ZipInfo) -> list[str]:
    """Return a zipped file's path, without any part that could lead outside the zip."""
    return [part for part in entry.filename.replace("\\", "/").split("/") if part.strip(".")]


def _listed(folder: Path) -> list[os.DirEntry[str]]:
    entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    # A link could point at the solutions.
    return [entry for entry in entries if not ignored(entry.name) and not entry.is_symlink()]


def _file_on_disk(location: Path, path: PurePosixPath) -> File:
    status = location.stat()
    saved = datetime.fromtimestamp(status.st_mtime).astimezone()
    return File(path, 0, status.st_size, lambda: location.open("rb"), saved)


def _folder_of_files(path: PurePosixPath, below: Iterable[File]) -> Folder:
    def entries() -> list[File | Folder]:
        level = len(path.parts)
        found: list[File | Folder] = []
        deeper = defaultdict(list)
        for file in below:
            if len(file.path.parts) == level + 1:
                found.append(file)
            else:
                deeper[file.path.parts[level]].append(file)
        found.extend(_folder_of_files(path / name, files) for name, files in deeper.items())
        return sorted(found, key=lambda entry: entry.path.name)

    return Folder(path, entries)


class _GuardedZip(io.BufferedReader):
    """Stops zipfile, which reads a zip's whole index at once, before an index fills the memory."""

    def read(self, size: int | None = -1) -> bytes:
        if size and size > _MAX_ZIP_INDEX_BYTES:
            raise _too_many_entries()
        content = super().read(size)
        if content.count(_ZIP_INDEX_ENTRY) > MAX_ZIP_ENTRIES:
            raise _too_many_entries()
        return content


class _Archive(zipfile.ZipFile):
    """A zip that forgets its folders and ignored files, of which there can be very many."""

    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream)
        self.entry_count = len(self.filelist)
        self.filelist = [entry for entry in self.filelist if _is_listed(entry)]
        self.NameToInfo = {entry.filename: entry for entry in self.filelist}


def _is_listed(entry: zipfile.ZipInfo) -> bool:
    if entry.filename.endswith(("/", "\\")) or len(entry.filename) > _MAX_PATH_CHARACTERS:
        return False
    parts = member_parts(entry)
    return bool(parts) and not any(map(ignored, parts))


def _open_zip(file: File) -> _Archive:
    with file.open() as source:
        if file.depth:  # a compressed stream can seek only by starting again
            stream = _GuardedZip(_in_memory(source))
        else:
            stream = _GuardedZip(io.FileIO(os.dup(source.fileno())))
    try:
        archive = _Archive(stream)
    except TooLarge:
        stream.close()
        raise
    except (*DAMAGED, NotImplementedError):
        stream.close()
        raise Refusal(f"{file.path.name} is empty, cut short or not a zip. {ADVICE}") from None
    weakref.finalize(archive, stream.close)
    return archive


def _in_memory(source: IO[bytes]) -> io.BytesIO:
    copy = io.BytesIO()
    copy.writelines(iter(partial(source.read, MB), b""))  # one read would need twice the memory
    return copy


def _too_many_entries() -> TooLarge:
    return TooLarge(f"The upload's zips have over {MAX_ZIP_ENTRIES:,} files. {ADVICE}")
