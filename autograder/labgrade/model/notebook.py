"""A notebook's cells, as plain data."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from labgrade.model.documents import dig


@dataclass(frozen=True)
class Cell:
    """One cell of a notebook, without its outputs."""

    kind: str  # "code", "markdown" or "raw"
    source: str
    label: str = ""  # how a message refers to it, such as "cell 8"
    id: str = ""


@dataclass(frozen=True)
class Notebook:
    """All that grading reads from a notebook."""

    cells: tuple[Cell, ...]
    stamp: str = ""  # of the release that it came from, unless a front end dropped it
    has_output: bool = False

    @property
    def code(self) -> str:
        """The code cells, joined."""
        return "\n".join(cell.source for cell in self.cells if cell.kind == "code")


def stamp_of(cells: Iterable[Cell]) -> str:
    """Return a short digest of the cells' text, by which a release is known."""
    content = json.dumps([(cell.kind, cell.source) for cell in cells])
    return hashlib.sha256(content.encode()).hexdigest()[:12]


def cells_of(document: dict[str, Any]) -> tuple[Cell, ...]:
    """Return the cells of a notebook's JSON, in any version of the format."""
    return tuple(
        Cell(
            kind=str(cell.get("cell_type")),
            source=re.sub(r"\r\n?", "\n", "".join(cell.get("source") or cell.get("input") or "")),
            label=f"cell {number}",
            id=str(cell.get("id") or dig(cell, "metadata", "id") or ""),
        )
        for number, cell in enumerate(raw_cells(document), start=1)
    )


def raw_cells(document: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the cells as the JSON holds them."""
    sheets = document.get("worksheets") or [document]  # format 3 has worksheets
    return [cell for sheet in sheets for cell in sheet["cells"]]
