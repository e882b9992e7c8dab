"""What a run keeps for the next: each result as it arrives, and the scores once all are out."""

from __future__ import annotations

import pickle
import sqlite3
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from labgrade.model.errors import Refusal
from labgrade.model.result import Result

_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;  -- held until this process ends, however it ends
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS assignment (name);
CREATE TABLE IF NOT EXISTS results (grader, content, result, PRIMARY KEY (grader, content));
CREATE TABLE IF NOT EXISTS scores (student PRIMARY KEY, content, score);
COMMIT;
"""


class Past(NamedTuple):
    content: str
    score: float


class Store:
    """Results are found by the submission's fingerprint, under the grader's."""

    def __init__(self, path: Path, assignment: str, grader: str) -> None:
        self._grader, self._db = grader, sqlite3.connect(path, timeout=1)
        try:
            self._db.executescript(_SCHEMA)
        except sqlite3.DatabaseError as error:
            self.close()
            busy = "locked" in str(error)
            advice = "Wait for the other run to end." if busy else "Delete it to start afresh."
            raise Refusal(f"{path} cannot be used ({error}). {advice}") from None
        owner = self._db.execute("SELECT name FROM assignment").fetchone()
        if owner is None:
            with self._db:
                self._db.execute("INSERT INTO assignment VALUES (?)", [assignment])
        elif owner[0] != assignment:  # or its overrides would be applied to this one
            self.close()
            raise Refusal(f"The --out folder holds the grades of {owner[0]}. Choose another.")

    def close(self) -> None:
        self._db.close()

    def graded(self) -> set[str]:
        rows = self._db.execute("SELECT content FROM results WHERE grader = ?", [self._grader])
        return {content for (content,) in rows}

    def save(self, content: str, result: Result) -> None:
        row = self._grader, content, zlib.compress(pickle.dumps(result))
        with self._db:
            self._db.execute("REPLACE INTO results VALUES (?, ?, ?)", row)

    def load(self, content: str) -> Result:
        query = "SELECT result FROM results WHERE grader = ? AND content = ?"
        (stored,) = self._db.execute(query, [self._grader, content]).fetchone()
        result: Result = pickle.loads(zlib.decompress(stored))
        return result

    def past(self, student: str) -> Past | None:
        query = "SELECT content, score FROM scores WHERE student = ?"
        row = self._db.execute(query, [student]).fetchone()
        return Past(*row) if row else None

    def remember(self, scores: Iterable[tuple[str, str, float]]) -> None:
        with self._db:
            self._db.executemany("REPLACE INTO scores VALUES (?, ?, ?)", scores)
