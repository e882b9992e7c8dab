"""Read the cells of a notebook, or of a script exported from one."""

from __future__ import annotations

import json
import re
from importlib.util import decode_source
from pathlib import Path

from labgrade.model.documents import dig
from labgrade.model.errors import Refusal
from labgrade.model.notebook import Cell, Notebook, cells_of, raw_cells, stamp_of

MAX_JSON_ITEMS = 3_000_000
MAX_CELLS = 5_000
MAX_CODE_CHARACTERS = 1_000_000

CONFLICT = re.compile(r"^<{7}( |\r?$)", re.MULTILINE)
_COLAB_CELL_MAGIC = re.compile(
    r"^# Commented out IPython magic.*\n# %%(?:time|capture)\b.*\n((?:#.*\n?)*)", re.MULTILINE
)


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
    stamp = dig(document, "metadata", "labgrade", "release")
    has_output = any(cell.get("outputs") for cell in raw_cells(document))
    return _within_limits(name, Notebook(cells, str(stamp or ""), has_output))


def read_script(name: str, content: bytes) -> Notebook:
    def uncomment(match: re.Match[str]) -> str:
        return "\n\n" + re.sub(r"(?m)^# ?", "", match[1])

    try:
        source = _COLAB_CELL_MAGIC.sub(uncomment, decode_source(content))
    except (SyntaxError, ValueError, LookupError):
        raise Refusal(f"{name} is not UTF-8 text. Save it again as UTF-8.") from None
    return _within_limits(name, Notebook((Cell("code", source, name),)))


def _within_limits(name: str, notebook: Notebook) -> Notebook:
    if len(notebook.cells) > MAX_CELLS or len(notebook.code) > MAX_CODE_CHARACTERS:
        raise Refusal(
            f"{name} has over {MAX_CELLS:,} cells or {MAX_CODE_CHARACTERS:,} characters of code. "
            "Remove pasted data and scratch cells."
        )
    return notebook
