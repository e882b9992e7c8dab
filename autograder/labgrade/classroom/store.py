"""The output folder's database: each result as it arrives, and the class's record at the end."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from labgrade.classroom.encoding import decode, encode
from labgrade.classroom.records import ClassRecord, LastScore
from labgrade.model.errors import Refusal
from labgrade.model.result import Result

VERSION = 2  # version 1 set no number. Its `results` are pickles, which are never loaded.
_SCHEMA = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS assignment (name);
DROP TABLE IF EXISTS results;
CREATE TABLE results (grader, submission, result, PRIMARY KEY (grader, submission));
CREATE TABLE record (record);
PRAGMA user_version = {VERSION};
"""


class Store:
    """One assignment's database, which no other run can open until this one is closed.

    Results are found by the submission's fingerprint, under the grader's. Opening and reading
    change nothing, and each write is whole or not at all.
    """

    def __init__(self, path: Path, assignment: str, grader: str) -> None:
        self._path, self._assignment, self._grader = path, assignment, grader
        self._db = sqlite3.connect(path, timeout=1)
        try:
            self._lock()
            self._check()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Let other runs in."""
        self._db.close()

    def graded(self) -> set[str]:
        """Return the fingerprints of the submissions that have a result."""
        if self._version() < VERSION:
            return set()
        rows = self._db.execute("SELECT submission FROM results WHERE grader = ?", [self._grader])
        return {fingerprint for (fingerprint,) in rows}

    def load_result(self, fingerprint: str) -> Result:
        """Return the result of a submission that is among `graded`."""
        query = "SELECT result FROM results WHERE grader = ? AND submission = ?"
        (encoded,) = self._db.execute(query, [self._grader, fingerprint]).fetchone()
        return decode(encoded, Result)

    def save_result(self, fingerprint: str, result: Result) -> None:
        """Store a submission's result."""
        with self._writing():
            row = self._grader, fingerprint, encode(result)
            self._db.execute("REPLACE INTO results VALUES (?, ?, ?)", row)

    def load_record(self) -> ClassRecord | None:
        """Return what the last run recorded, or None if none of this version has."""
        if self._version() < VERSION:
            return None
        row = self._db.execute("SELECT record FROM record").fetchone()
        if row is None:
            return None
        return decode(row[0], ClassRecord)

    def save_record(self, record: ClassRecord) -> None:
        """Replace the class's record."""
        with self._writing():
            self._db.execute("REPLACE INTO record (rowid, record) VALUES (1, ?)", [encode(record)])

    def version_1_scores(self) -> dict[str, LastScore]:
        """Return by student's key the scores that version 1 stored, if it made this database."""
        if not self._has_table("scores"):
            return {}
        rows = self._db.execute("SELECT student, content, score FROM scores")
        return {key: LastScore(fingerprint, score) for key, fingerprint, score in rows}

    def _lock(self) -> None:
        try:
            # In this mode the lock outlasts the transaction, until the process ends in any way.
            self._db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK;")
        except sqlite3.OperationalError as error:
            if "locked" not in str(error):
                raise
            raise Refusal("Another run is using the --out folder. Wait for it to end.") from None
        except sqlite3.DatabaseError as error:
            raise Refusal(
                f"{self._path} is damaged ({error}). Delete it, and the next run takes the class "
                "from grades.csv."
            ) from None

    def _check(self) -> None:
        if self._version() > VERSION:
            raise Refusal("A newer labgrade wrote the --out folder. Update this one.")
        if self._has_table("assignment"):
            for (owner,) in self._db.execute("SELECT name FROM assignment"):
                if owner != self._assignment:  # or its overrides would be applied to this one
                    raise Refusal(f"The --out folder holds the grades of {owner}. Choose another.")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._db:
            if self._version() < VERSION:
                self._db.executescript(_SCHEMA)
                name = "REPLACE INTO assignment (rowid, name) VALUES (1, ?)"
                self._db.execute(name, [self._assignment])
            yield

    def _version(self) -> int:
        return int(self._db.execute("PRAGMA user_version").fetchone()[0])

    def _has_table(self, name: str) -> bool:
        query = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?"
        return self._db.execute(query, [name]).fetchone() is not None
