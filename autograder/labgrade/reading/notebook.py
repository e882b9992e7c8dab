"""Read the cells of a notebook, or of a script exported from one."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from labgrade.errors import Refusal

MAX_JSON_ITEMS = 3_000_000
MAX_CELLS = 5_000
MAX_CODE_CHARACTERS = 1_000_000

CONFLICT = re.compile(r"^<{7}( |\r?$)", re.MULTILINE)
_COLAB_CELL_MAGIC = re.compile(
    r"^# Commented out IPython magic.*\n# %%(?:time|capture)\b.*\n((?:#.*\n?)*)", re.MULTILINE
)


@dataclass(frozen=True)
class Cell:
    kind: str
    source: str
    label: str = ""  # how a message refers to it
    id: str = ""


@dataclass(frozen=True)
class Notebook:
    cells: tuple[Cell, ...]
    stamp: str = ""  # of the release that it came from, unless a front end dropped it
    has_output: bool = False

    @property
    def code(self) -> str:
        return "\n".join(cell.source for cell in self.cells if cell.kind == "code")


def stamp_of(cells: Iterable[Cell]) -> str:
    content = json.dumps([(cell.kind, cell.source) for cell in cells])
    return hashlib.sha256(content.encode()).hexdigest()[:12]


def worked_in(path: Path) -> bool:
    """Whether the file holds anything but a release, of any date, just as it was given."""
    if not path.exists():
        return False
    try:
        notebook = read_notebook(path.name, path.read_bytes())
    except Refusal:
        return True
    return notebook.has_output or notebook.stamp != stamp_of(notebook.cells)


def read_notebook(name: str, content: bytes) -> Notebook:
    """Read any version of the format, and ask no more of it than grading needs."""
    if not content.strip():
        raise Refusal(f"{name} is empty. Save or download your notebook again.")
    if sum(map(content.count, (b",", b"[", b"{"))) > MAX_JSON_ITEMS:
        raise Refusal(f"{name} holds millions of lines of output. Clear its outputs and save it.")
    try:
        document = json.loads(content)
        cells = cells_of(document)
    except UnicodeDecodeError:
        raise Refusal(f"{name} is not UTF-8 text. Save it again from Jupyter.") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        if b"\n<<<<<<<" in content or content.startswith(b"<<<<<<<"):
            raise Refusal(
                f"{name} has git conflict markers (<<<<<<<) in it. Resolve the conflict, "
                "check that the notebook opens, and save it."
            ) from None
        raise Refusal(
            f"{name} is cut short, damaged or not a notebook. "
            "Open your notebook in Jupyter or Colab, and save or download it again as .ipynb."
        ) from None
    stamp = _dig(document, "metadata", "labgrade", "release")
    has_output = any(cell.get("outputs") for cell in _raw_cells(document))
    return _within_limits(name, Notebook(cells, str(stamp or ""), has_output))


def read_script(name: str, content: bytes) -> Notebook:
    def uncomment(match: re.Match[str]) -> str:
        return "\n\n" + re.sub(r"(?m)^# ?", "", match[1])

    try:
        source = _COLAB_CELL_MAGIC.sub(uncomment, decode_source(content))
    except (SyntaxError, ValueError, LookupError):
        raise Refusal(f"{name} is not UTF-8 text. Save it again as UTF-8.") from None
    return _within_limits(name, Notebook((Cell("code", source, name),)))


def cells_of(document: dict[str, Any]) -> tuple[Cell, ...]:
    return tuple(
        Cell(
            kind=str(cell.get("cell_type")),
            source=re.sub(r"\r\n?", "\n", "".join(cell.get("source") or cell.get("input") or "")),
            label=f"cell {number}",
            id=str(cell.get("id") or _dig(cell, "metadata", "id") or ""),
        )
        for number, cell in enumerate(_raw_cells(document), start=1)
    )


def _raw_cells(document: dict[str, Any]) -> list[dict[str, Any]]:
    sheets = document.get("worksheets") or [document]  # format 3 has worksheets
    return [cell for sheet in sheets for cell in sheet["cells"]]


def _dig(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _within_limits(name: str, notebook: Notebook) -> Notebook:
    if len(notebook.cells) > MAX_CELLS or len(notebook.code) > MAX_CODE_CHARACTERS:
        raise Refusal(
            f"{name} has over {MAX_CELLS:,} cells or {MAX_CODE_CHARACTERS:,} characters of code. "
            "Remove pasted data and scratch cells."
        )
    return notebook
