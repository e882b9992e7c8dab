"""overrides.csv: the scores that staff set by hand. A run reads it and never rewrites it."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from labgrade.classroom.records import folded
from labgrade.classroom.roster import Roster
from labgrade.model.errors import Refusal

COLUMNS = ("student", "score", "reason")


@dataclass(frozen=True)
class Override:
    """A final score, the reason that the student is given, and the line that sets it."""

    score: float
    reason: str
    line: int


def read_overrides(path: Path, roster: Roster, most: float) -> dict[str, Override]:
    """Return the overrides by student's key. A row that is unclear is refused with its line."""
    overrides: dict[str, Override] = {}
    for line, (who, score, reason) in _rows(path):
        place = f"{path}:{line}"
        students = roster.find(who, place)
        if not students:
            raise Refusal(f"{place}: '{who}' is no email, id, name or submission in this class.")
        if not reason:
            raise Refusal(f"{place}: give a reason for the score of '{who}'.")
        for student in students:
            if student.key in overrides:
                earlier = overrides[student.key].line
                raise Refusal(f"{place}: line {earlier} sets the score of '{who}' too.")
            overrides[student.key] = Override(_score(score, most, place), reason, line)
    return overrides


def _score(text: str, most: float, place: str) -> float:
    if most >= 1000 and re.fullmatch(r"[1-9][,.]\d{3}", text):
        raise Refusal(f"{place}: '{text}' could be thousands or a decimal. Write it another way.")
    # Any other comma can only be a decimal one.
    number = text.replace(",", ".")
    if not re.fullmatch(r"\d+\.?\d*|\.\d+", number) or float(number) > most:
        raise Refusal(f"{place}: the score must be a number from 0 to {most:g}, not '{text}'.")
    return float(number)


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's line, and its cells in the order of COLUMNS."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return
    except UnicodeDecodeError:
        raise Refusal(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    if not text.strip():
        return
    for delimiter in ",;\t":  # the one that reveals the header
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        header = _find_header(reader)
        if header:
            break
    else:
        raise Refusal(f"{path}:1: the header must name the columns {', '.join(COLUMNS)}.")
    line = reader.line_num + 1
    for row in reader:
        cells = [cell.strip() for cell in row] + [""] * len(header)
        if any(cells[len(header) :]):
            raise Refusal(f"{path}:{line}: too many cells. Quote any that holds a '{delimiter}'.")
        if any(re.search(rf"\n.*{delimiter} *[\d.,]+ *{delimiter}", cell) for cell in cells):
            raise Refusal(f"{path}:{line}: a quote is not closed, so it hides the next rows.")
        if any(cells) and not cells[0].startswith("#"):
            yield line, [" ".join(cells[header.index(name)].split()) for name in COLUMNS]
        line = reader.line_num + 1


def _find_header(rows: Iterator[list[str]]) -> list[str]:
    """Read past any title to the row that names the columns. Return it, or nothing."""
    for row in rows:
        names = [folded(cell) for cell in row]
        if set(COLUMNS) <= set(names):
            return names
    return []
