"""The output folder: its tables and pages, and in .labgrade/ what the next run needs."""

from __future__ import annotations

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from labgrade.classroom.archive import DISK_FULL
from labgrade.classroom.copies import Copies
from labgrade.classroom.store import Store
from labgrade.model.documents import write_atomically
from labgrade.model.errors import Fault, Refusal


@dataclass(frozen=True)
class OutputFolder:
    """An output folder that this run has to itself."""

    path: Path
    store: Store
    copies: Copies
    scratch: Path  # emptied after each run

    def write(self, name: str, text: str) -> None:
        """Give a file this text, whole or not at all. One that has it already is left alone."""
        path, content = self.path / name, text.encode()
        try:
            if not path.is_file() or path.read_bytes() != content:
                path.parent.mkdir(exist_ok=True)
                write_atomically(path, content)
        except OSError as error:
            if error.errno in DISK_FULL:
                raise
            raise Refusal(f"{path} cannot be written: {error.strerror}. Is it open?") from None


@contextmanager
def open_output(path: Path, assignment: str, grader: str) -> Iterator[OutputFolder]:
    """Open an output folder, creating it if need be, for the grader with this fingerprint.

    A full disk, here or in the block, becomes a Fault. A run that stores nothing leaves nothing.
    """
    state, is_new = path / ".labgrade", not path.exists()
    database, scratch = state / "results.db", state / "unpacked"
    with _explaining_disk_errors(path):
        _create(path, state)
        with closing(Store(database, assignment, grader)) as store:
            shutil.rmtree(scratch, ignore_errors=True)  # a killed run leaves it behind
            try:
                scratch.mkdir()
                yield OutputFolder(path, store, Copies(state / "submissions", scratch), scratch)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
                if not database.stat().st_size:
                    shutil.rmtree(state, ignore_errors=True)
                    if is_new:
                        with suppress(OSError):
                            path.rmdir()


def _create(path: Path, state: Path) -> None:
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        state.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        if error.errno in DISK_FULL:
            raise
        raise Refusal(f"{path} cannot be used as a folder: {error.strerror}.") from None


@contextmanager
def _explaining_disk_errors(path: Path) -> Iterator[None]:
    full = f"The disk that holds {path} is full: nothing is lost, so make room and run this again."
    try:
        yield
    except OSError as error:
        if error.errno in DISK_FULL:
            raise Fault(full) from None
        raise
    except sqlite3.Error as error:
        if "full" in str(error):
            raise Fault(full) from None
        raise Fault(f"The database in {path} cannot be used ({error}). Is the disk full?") from None
