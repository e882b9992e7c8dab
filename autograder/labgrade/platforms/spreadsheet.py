"""Write CSV that a spreadsheet shows as it is, and runs nothing of."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Sequence

from labgrade.report.text import clean

Cell = str | float | None
_FORMULA_STARTS = ("=", "+", "-", "@")


def to_csv(rows: Iterable[Sequence[Cell]]) -> str:
    """Return a table's text. None is an empty cell."""
    text = io.StringIO()
    text.write("\ufeff")  # without this mark, Excel garbles accents
    csv.writer(text).writerows(map(_shown, row) for row in rows)
    return text.getvalue()


def as_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if text.lstrip().startswith(_FORMULA_STARTS):
        return f"'{clean(text)}"
    return clean(text)


def from_text(cell: str) -> str:
    """Remove the apostrophe that `as_text` adds."""
    if cell.startswith("'") and cell[1:].lstrip().startswith(_FORMULA_STARTS):
        return cell[1:]
    return cell


def _shown(cell: Cell) -> str:
    if cell is None:
        return ""
    if isinstance(cell, str):
        return as_text(cell)
    return f"{cell:.10g}"
