"""overrides.csv: the scores that staff set by hand. A regrade reads it and never rewrites it."""

from __future__ import annotations

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from labgrade.classroom.roster import Seat, folded
from labgrade.model.errors import Refusal

COLUMNS = ("student", "score", "reason")


@dataclass(frozen=True)
class Override:
    score: float
    reason: str
    line: int


def read_overrides(path: Path, seats: Sequence[Seat], most: float) -> dict[str, Override]:
    """Return them by seat. A row that is unclear is refused, since it would be a wrong grade."""
    if not path.exists():
        path.write_text(",".join(COLUMNS) + "\n", encoding="utf-8-sig")
    groups, people = defaultdict(list), defaultdict(list)
    for seat in seats:
        groups[seat.entry.name].append(seat)
        for label in set(map(_label, (*astuple(seat.student), seat.entry.name))):
            people[label].append(seat)
    overrides: dict[str, Override] = {}
    for line, (who, score, reason) in _rows(path):
        place, label = f"{path}:{line}", _label(who)
        matches = groups.get(who) or people.get(label)
        if not (label and matches):
            raise Refusal(f"{place}: '{who}' is no email, id, name or submission in this class.")
        if len(matches) > 1 and who not in groups:
            choices = " or ".join(each.student.email or each.entry.name for each in matches)
            raise Refusal(f"{place}: '{who}' could be several students. Write {choices}.")
        if not reason:
            raise Refusal(f"{place}: give a reason for the score of '{who}'.")
        for seat in matches:
            if earlier := overrides.get(seat.key):
                raise Refusal(f"{place}: line {earlier.line} sets the score of '{who}' too.")
            overrides[seat.key] = Override(_score(score, most, place), reason, line)
    return overrides


def _label(text: str) -> str:
    return folded(text).lstrip("'")  # as copied from grades.csv, which marks text in this way


def _score(text: str, most: float, place: str) -> float:
    # No score reaches a thousand, so a comma can only be a decimal one.
    number = text.replace(",", ".")
    if not re.fullmatch(r"\d+\.?\d*|\.\d+", number) or float(number) > most:
        raise Refusal(f"{place}: the score must be a number from 0 to {most:g}, not '{text}'.")
    return float(number)


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Refusal(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    for delimiter in ",;\t":  # the one that reveals the header
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        header = next((h for row in reader if {*COLUMNS} <= {*(h := list(map(folded, row)))}), None)
        if header:
            break
    else:
        if text.strip():
            raise Refusal(f"{path}:1: the header must name the columns {', '.join(COLUMNS)}.")
        return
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
