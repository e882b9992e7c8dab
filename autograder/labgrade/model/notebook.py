"""A notebook's cells, as plain data."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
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
    attachments: tuple[tuple[str, str], ...] = ()  # each pasted picture's name and data: URI
    script: str = ""  # the script whose lines it holds one for one, if any
    first_line: int = 1  # within that script

    def place(self, line: int) -> str:
        """Return where the student finds one of the cell's lines, such as "cell 8, line 2"."""
        if self.script:
            return f"{self.script}, line {self.first_line + line - 1}"
        return f"{self.label}, line {line}"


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


def stamp_in(document: dict[str, Any]) -> str:
    """Return the stamp of the release that a notebook says it came from, or ""."""
    return str(dig(document, "metadata", "labgrade", "release") or "")


def notebook_text(document: dict[str, Any]) -> str:
    """Return a notebook's JSON, laid out as Jupyter lays it out."""
    return json.dumps(document, indent=1, sort_keys=True, ensure_ascii=False) + "\n"


def id_of_given_cell(source: str) -> str:
    """Return the id that a release gives a cell with no role, which shows if it is edited later."""
    return hashlib.sha256(source.encode(errors="replace")).hexdigest()[:8]


def cells_of(document: dict[str, Any]) -> tuple[Cell, ...]:
    """Return the cells of a notebook's JSON, in any version of the format."""
    return tuple(
        Cell(
            kind=str(cell.get("cell_type")),
            source=_source(cell),
            label=f"cell {number}",
            id=str(cell.get("id") or dig(cell, "metadata", "id") or ""),
            attachments=tuple(_pictures(cell.get("attachments"))),
        )
        for number, cell in enumerate(raw_cells(document), start=1)
    )


def raw_cells(document: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the cells as the JSON holds them."""
    sheets = document.get("worksheets") or [document]  # format 3 has worksheets
    return [cell for sheet in sheets for cell in sheet["cells"]]


def _source(cell: dict[str, Any]) -> str:
    text = _joined(cell.get("source") or cell.get("input") or "")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _pictures(attachments: Any) -> Iterator[tuple[str, str]]:
    """Yield the attached pictures. Damaged ones are left out, as they must not cost a grade."""
    with suppress(AttributeError, TypeError):
        for name, formats in attachments.items():
            for media_type, data in formats.items():
                if media_type.startswith("image/"):
                    yield name, f"data:{media_type};base64,{''.join(_joined(data).split())}"
                    break


def _joined(text: str | list[str]) -> str:
    """Return text that the format stores either whole or as a list of lines."""
    if isinstance(text, str):
        return text
    return "".join(text)
